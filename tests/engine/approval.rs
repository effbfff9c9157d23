//! From a checked action to its dispatch: who must agree, and what it must hold first.

use crate::harness::*;

#[test]
fn a_read_that_needs_no_approval_is_dispatched_at_once() {
    let mut s = Session::new().checking(&[LOOK]);
    s.checked(A0, read()).facts("A: prepared(0), dispatched(0)").effects("run(A0)");
}

#[test]
fn a_write_is_dispatched_with_its_validated_arguments_once_it_holds_its_subject() {
    let mut s = Session::new().checking(&[PAY]);
    s.checked(A0, other_write())
        .facts("A: prepared(0), claiming(0 subject)")
        .effects("claim(A0 subject)");
    s.claimed(A0, GRANTED)
        .facts("A: claimed(0), dispatched(0)")
        .outbox("action(A0 executing)")
        .effects("run(A0)");
    assert_eq!(s.run(A0).input, other_write().input);
    assert_eq!(s.run(A0).idempotency_key, s.action(A0).to_string());
}

#[test]
fn a_write_holds_nothing_until_its_owner_has_allowed_it() {
    let mut s = Session::new().checking(&[PAY]);
    s.checked(A0, owner_write()).facts("A: prepared(0), prompted(0 permission)");
    s.answer(A0, ALLOW).skip();
    s.checked(A0, owner_write()).facts("A: claiming(0 subject)").effects("claim(A0 subject)");
}

#[test]
fn a_grant_in_the_callers_directory_stands_in_for_its_prompt_but_never_for_staff() {
    let granted = |terms| CheckResult::Ready { terms: Box::new(terms), granted: true };
    Session::new()
        .checking(&[PAY])
        .check_gives(A0, granted(owner_write()))
        .facts("A: prepared(0), claiming(0 subject)")
        .effects("claim(A0 subject)");
    Session::new()
        .checking(&[PAY])
        .check_gives(A0, granted(staff_write()))
        .facts("A: prepared(0), claiming(0 slot)")
        .effects("claim(A0 slot)");
}

#[test]
fn staff_are_asked_once_a_slot_and_the_subject_are_held_and_the_turn_goes_on() {
    let mut s = Session::new().checking(&[PAY]).prepared(staff_write());
    s.claimed(A0, GRANTED).facts("A: claimed(0), claiming(0 subject)").effects("claim(A0 subject)");
    s.claimed(A0, GRANTED)
        .facts("A: claimed(0), prompted(0 staff), deferred(0), attempted(reply)")
        .outbox("action(A0 awaiting_approval inbox)")
        .effects("model(A)")
        .tells("it waits for a member of staff");
}

#[test]
fn an_approved_write_gives_back_its_slot_as_it_is_dispatched() {
    let mut s = Session::new().awaiting_staff().after(|s| s.approve(A0, true));
    s.checked(A0, staff_write())
        .facts("A: dispatched(0)")
        .outbox("release(A0 slot unused), action(A0 executing)")
        .effects("run(A0)");
}

#[test]
fn a_single_user_is_asked_in_place_of_staff() {
    let mut s = Session::with(|it| it.single_user = true).checking(&[PAY]);
    s.checked(A0, staff_write()).facts("A: prepared(0), prompted(0 permission)");
}

#[test]
fn an_approval_is_void_once_its_arguments_version_or_approver_change() {
    let allowed = || Session::new().awaiting_owner().after(|s| s.answer(A0, ALLOW));
    let input = other_write().input;
    for terms in
        [Terms { input, ..owner_write() }, Terms { version: Some("2".into()), ..owner_write() }]
    {
        allowed().checked(A0, terms).facts("A: prepared(0), prompted(0 permission)");
    }
    allowed()
        .checked(A0, staff_write())
        .facts("A: prepared(0), claiming(0 slot)")
        .effects("claim(A0 slot)");
}

#[test]
fn an_approval_outlives_a_change_that_its_hash_does_not_cover() {
    let mut s = Session::new().awaiting_owner().after(|s| s.answer(A0, ALLOW));
    s.checked(A0, Terms { timeout_ms: Some(5), ..owner_write() })
        .facts("A: prepared(0), claiming(0 subject)")
        .effects("claim(A0 subject)");
}

#[test]
fn a_write_whose_subject_is_taken_is_rejected() {
    let mut s = Session::new().checking(&[PAY]).prepared(write());
    s.claimed(A0, Hold::Taken)
        .facts("A: settled(0 rejected), attempted(reply)")
        .outbox("action(A0 rejected), release(A0 subject unused)")
        .effects("model(A)")
        .tells("an earlier call for the same thing is not settled yet");
}

#[test]
fn a_caller_with_no_free_slot_is_rejected_before_it_holds_the_subject() {
    let mut s = Session::new().checking(&[PAY]).prepared(staff_write());
    s.claimed(A0, Hold::Taken)
        .facts("A: settled(0 rejected), attempted(reply)")
        .outbox("action(A0 rejected), release(A0 slot unused)")
        .effects("model(A)")
        .tells("waitingActions limit of 100");
}

#[test]
fn an_undecided_claim_starts_again_from_the_check_after_a_wait() {
    let mut s = Session::new().checking(&[PAY]).prepared(write());
    s.claimed(A0, Hold::Undecided).nothing();
    s.wait_exactly(500).effects("check(A0)");
    s.checked(A0, write()).facts("A: claiming(0 subject)").effects("claim(A0 subject)");
}

#[test]
fn a_write_takes_the_key_that_its_hold_kept_from_an_absent_one() {
    let mut s = Session::new().checking(&[PAY]).prepared(write());
    s.claimed(A0, Hold::Granted { inherited_key: Some("earlier".into()) }).skip();
    assert_eq!(s.run(A0).idempotency_key, "earlier");
}
