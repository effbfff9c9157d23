//! Opening and closing prompts.

use crate::harness::*;

fn unattended() -> Session {
    Session::new().submitted(Submit { attended: false, ..message("Hi") })
}

#[test]
fn a_read_runs_again_with_its_state_once_all_its_questions_are_answered() {
    let state = Some(json(r#"{"step":2}"#));
    let asks =
        ToolOutcome::NeedsInput { questions: vec![ask("a"), ask("b")], state: state.clone() };
    let mut s = Session::new().reading();
    s.ran(A0, asks).facts("A: paused(0), prompted(0 ask), prompted(0 ask)");
    s.answer(A1, typed("Blue")).facts("A: resolved(1 given by ada)");
    s.answer(A0, Answer::Cancelled).facts("A: resolved(0 cancelled by ada)").effects("check(A0)");
    s.checked(A0, read()).facts("A: dispatched(0)").effects("run(A0)");
    assert_eq!(s.run(A0).answers, [("a".into(), Answer::Cancelled), ("b".into(), typed("Blue"))]);
    assert_eq!(s.run(A0).state, state);
}

#[test]
fn a_permission_that_no_one_answers_is_denied() {
    Session::new()
        .awaiting_owner()
        .wait_exactly(DAY)
        .facts("A: resolved(0 deny), settled(0 rejected), attempted(reply)")
        .outbox("session(listed), action(A0 rejected)")
        .effects("model(A)")
        .tells("No one approved this in time.");
}

#[test]
fn an_ask_that_no_one_answers_is_cancelled() {
    Session::new()
        .asking(&[ask("size")])
        .wait_exactly(DAY)
        .facts("A: resolved(0 cancelled)")
        .outbox("session(listed)")
        .effects("check(A0)");
}

#[test]
fn an_approval_that_staff_leave_lapses_and_frees_its_holds() {
    Session::with(|it| it.has_hook = true)
        .awaiting_staff()
        .wait_exactly(DAY)
        .facts(
            "A: resolved(0 deny), settled_late(0 rejected), turn_began, reported(0), \
             resumed, attempted(reply)",
        )
        .outbox(
            "session(listed), event(approval.closed lapsed), action(A0 rejected), \
             release(A0 subject unused), release(A0 slot unused)",
        )
        .effects("model(A)");
}

#[test]
fn an_unattended_task_refuses_its_owners_prompts_at_once() {
    unattended()
        .checking(&[PAY])
        .checked(A0, owner_write())
        .facts(
            "A: prepared(0), prompted(0 permission), resolved(0 deny), settled(0 rejected), \
             attempted(reply)",
        )
        .outbox("action(A0 rejected)")
        .effects("model(A)")
        .tells("no one was there to ask");
    unattended()
        .reading()
        .ran(A0, needs(&[ask("size")]))
        .facts("A: paused(0), prompted(0 ask), resolved(0 cancelled)")
        .effects("check(A0)");
}

#[test]
fn an_unattended_task_still_asks_staff() {
    assert_eq!(unattended().awaiting_staff().deadline(), Some(DAY));
}

#[test]
fn an_owners_approval_goes_to_the_inbox_if_its_task_says_so() {
    let mut call = direct(PAY);
    call.options.approvals_in_inbox = true;
    Session::new()
        .submitted(call)
        .checked(A0, owner_write())
        .facts("A: prepared(0), prompted(0 permission)")
        .outbox("action(A0 awaiting_approval inbox)");
}

#[test]
fn a_cancel_rejects_its_owners_permission() {
    Session::new()
        .awaiting_owner()
        .cancel(A)
        .facts(
            "A: cancel_requested, resolved(0 deny), settled(0 rejected), \
             turn_ended(canceled), ended(canceled)",
        )
        .outbox("action(A0 rejected)")
        .tells("stopped before this was approved");
}

#[test]
fn a_withdrawn_approval_is_audited_as_canceled_and_not_as_denied_by_staff() {
    Session::new()
        .awaiting_staff()
        .cancel(A)
        .facts("A: cancel_requested, resolved(0 deny), settled_late(0 canceled), ended(canceled)")
        .outbox("action(A0 canceled), release(A0 subject unused), release(A0 slot unused)");
}

#[test]
fn a_task_that_is_unattended_already_is_not_marked_again() {
    let mut next = queued("Next");
    next.options.exclusive = true;
    unattended().submit(next).facts("B: accepted, queued(Next)");
}
