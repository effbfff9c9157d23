//! Approvals that take several steps, or several people.

use crate::harness::*;

/// The first step, which is a role's, is in the inbox, and the turn has ended.
fn waiting(session: Session, steps: &[Step]) -> Session {
    session.checking(&[PAY]).prepared(in_steps(steps)).granted().granted().replied("Wait")
}

#[test]
fn the_caller_confirms_and_only_then_are_staff_asked() {
    let terms = || in_steps(&[Step::caller(), staff(1)]);
    let mut s = Session::new().checking(&[PAY]);
    s.checked(A0, terms()).facts("A: prepared(0), prompted(0 permission)");
    let mut s = s.after(|s| s.answer(A0, ALLOW)).prepared(terms()).granted();
    s.claimed(A0, GRANTED)
        .facts("A: claimed(0), prompted(0 staff), deferred(0), attempted(reply)")
        .skip();
    s.approve(A1, true).skip();
    let output = s.checked(A0, terms()).effects("run(A0)").skip();
    assert_eq!(output.audited(), "approved ada, approved sam");
}

#[test]
fn a_count_needs_different_people() {
    let mut s = waiting(Session::new(), &[staff(2)]);
    let output = s
        .approve(A0, true)
        .facts("A: seconded(0 by sam)")
        .outbox("action(A0 awaiting_approval inbox)");
    let progress = output.report().item.clone().unwrap().progress.unwrap();
    assert_eq!((progress.needed, progress.approved_by), (1, vec!["sam".into()]));
    assert_eq!(s.verdict(&sam(), A0), Verdict::Waiting);
    s.approve(A0, true).nothing();
    s.restart().nothing();
    s.approve_as(&sue(), A0, true).facts("A: resolved(0 allow by sue)").effects("check(A0)").skip();
    assert_eq!(s.verdict(&sue(), A0), Verdict::Checking);
    s.checked(A0, in_steps(&[staff(2)])).effects("run(A0)").skip();
    assert_eq!([s.verdict(&sam(), A0), s.verdict(&sue(), A0)], [Verdict::Dispatched; 2]);
    assert_eq!(s.verdict(&person("sid", &["staff"]), A0), Verdict::Preempted);
}

#[test]
fn no_one_counts_in_two_steps_and_the_requester_in_none() {
    let steps = [staff(1), Step::role("manager")];
    let both = person("sam", &["staff", "manager"]);
    let mut s = waiting(Session::new(), &steps);
    s.approve_as(&person("ada", &["staff"]), A0, true).refused(Error::NotFound);
    s.approve_as(&both, A0, true).skip();
    s.checked(A0, in_steps(&steps)).facts("A: prompted(0 manager)").skip();
    s.approve_as(&both, A1, true)
        .refused(Error::Conflict("you have approved this call already, so it needs someone else"));
    s.approve_as(&max(), A1, true).skip();
    s.checked(A0, in_steps(&steps)).effects("run(A0)").skip();
}

#[test]
fn one_denial_ends_it_even_from_someone_who_had_approved() {
    for denier in [sam(), sue()] {
        let mut s = waiting(Session::new(), &[staff(2)]).after(|s| s.approve(A0, true));
        let output = s.approve_as(&denier, A0, false).tells("Staff denied this").skip();
        assert_eq!(output.rejection(), Some(Rejection::Denied));
        assert_eq!(s.verdict(&denier, A0), Verdict::Denied);
    }
}

#[test]
fn a_step_escalates_on_time_with_an_event_and_keeps_its_first_role() {
    let escalate = Some(Escalation { after_ms: MINUTE, role: "manager".into() });
    let steps = [Step { escalate, ..staff(2) }];
    let mut s = waiting(Session::with(|it| it.has_hook = true), &steps);
    s.approve_as(&max(), A0, true).refused(Error::NotFound);
    s.wait_exactly(MINUTE)
        .facts("A: escalated(0)")
        .outbox("action(A0 awaiting_approval inbox), event(approval.escalated)");
    s.restart().nothing();
    s.approve_as(&max(), A0, true).skip();
    s.approve(A0, true).skip();
    let output = s.checked(A0, in_steps(&steps)).effects("run(A0)").skip();
    assert_eq!(output.audited(), "escalated -, approved max, approved sam");
}

#[test]
fn each_step_has_its_own_time() {
    let steps = [staff(1), Step { expires_ms: Some(MINUTE), ..Step::role("manager") }];
    let mut s = waiting(Session::new(), &steps).after(|s| s.wait(10 * MINUTE));
    s.approve(A0, true).skip();
    s.checked(A0, in_steps(&steps)).skip();
    let output = s.wait_exactly(MINUTE).skip();
    assert_eq!(output.audited(), "approved sam, expired -");
    assert_eq!(output.rejection(), Some(Rejection::Expired));
}

#[test]
fn a_grant_covers_only_the_callers_step() {
    let terms = in_steps(&[Step::caller(), staff(1)]);
    let mut s = Session::new().checking(&[PAY]);
    s.check_gives(A0, CheckResult::Ready { terms: Box::new(terms), granted: true }).skip();
    s.granted()
        .claimed(A0, GRANTED)
        .facts("A: claimed(0), prompted(0 staff), deferred(0), attempted(reply)")
        .skip();
}

#[test]
fn the_audit_tells_withdrawn_held_and_refused_from_denied() {
    let canceled = Session::new().awaiting_staff().cancel(A).skip();
    let held = Session::new().checking(&[PAY]).prepared(write()).claimed(A0, Hold::Taken).skip();
    let refusal = Terms { approver: Approver::Refused("No".into()), ..write() };
    let refused = Session::new().checking(&[PAY]).checked(A0, refusal).skip();
    assert_eq!(
        [canceled, held, refused].map(|it| it.rejection().unwrap()),
        [Rejection::Withdrawn, Rejection::Held, Rejection::Refused]
    );
}
