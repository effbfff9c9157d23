//! Recovering from a restart, doing what is due, and knowing when more will be.

use crate::harness::*;

/// A journal in which the model has made one call, with these terms, and then `more`.
fn after_call(terms: Terms, more: impl IntoIterator<Item = Fact>) -> Session {
    let parts = vec![Part::Call(tool_call("c0", PAY).into())];
    let reply =
        Reply { parts, finish: Finish::Stop, usage: Usage::default(), model: None, opaque: None };
    let facts = [
        Fact::TurnBegan,
        Fact::UserMessage(input("Hi").into()),
        Fact::Attempted(Goal::Reply),
        Fact::Replied(reply.into()),
        Fact::Prepared { action: 0, terms: terms.into(), hash: "hash".into() },
    ];
    Session::new().journal(facts.into_iter().chain(more))
}

const DISPATCHED: Fact = Fact::Dispatched { action: 0, deadline: START + MINUTE };

#[test]
fn a_restart_makes_a_cut_off_attempt_again() {
    let mut s = Session::new().journal([
        Fact::TurnBegan,
        Fact::UserMessage(input("Hi").into()),
        Fact::Attempted(Goal::Reply),
    ]);
    s.restart()
        .facts("A: attempt_failed(restarts), restarted, attempted(reply)")
        .effects("model(A)")
        .logs("task.restarted");
}

#[test]
fn a_restart_runs_a_read_again() {
    let mut s = after_call(read(), [DISPATCHED]);
    s.restart().facts("A: restarted").effects("check(A0)");
    s.checked(A0, read()).facts("A: dispatched(0)").effects("run(A0)");
}

#[test]
fn a_restart_makes_a_running_write_unknown_and_never_runs_it_again() {
    after_call(write(), [DISPATCHED])
        .restart()
        .facts("A: restarted, settled(0 unknown), attempted(reply)")
        .outbox("action(A0 unknown inbox)")
        .effects("model(A)")
        .tells("The server restarted");
}

#[test]
fn a_restart_leaves_an_open_prompt_as_it_is() {
    let question = Question::Permission.into();
    let mut s = after_call(
        owner_write(),
        [Fact::Prompted { action: 0, question, expires_at: START + 7, step: 0 }],
    );
    s.restart().nothing();
    assert_eq!(s.deadline(), Some(7));
}

#[test]
fn an_acknowledged_approval_is_not_asked_for_again() {
    let mut s =
        Session::new().awaiting_owner().after(|s| s.answer(A0, ALLOW)).after(Session::restart);
    s.checked(A0, owner_write()).facts("A: claiming(0 subject)").effects("claim(A0 subject)");
}

#[test]
fn work_in_flight_has_a_watchdog_and_a_wait_has_only_its_own_deadline() {
    for s in [Session::new().calling(), Session::new().checking(&[PAY]), Session::new().writing()] {
        assert_eq!(s.deadline(), Some(30 * SECOND));
    }
    for mut s in [Session::new().awaiting_staff(), Session::new().awaiting_job()] {
        s.restart().nothing();
        assert_eq!(s.deadline(), Some(DAY));
    }
}

#[test]
fn one_tick_does_all_that_is_overdue() {
    let mut s = Session::new().awaiting_job().awaiting_owner();
    s.wait(2 * DAY)
        .facts(
            "A: settled_late(0 unknown); \
             B: resolved(0 deny), settled(0 rejected), attempted(reply)",
        )
        .outbox("session(listed), action(A0 unknown inbox), action(B0 rejected)")
        .effects("model(B)");
    assert!(!s.engine.is_due(s.now));
}

#[test]
fn the_alarm_only_moves_earlier_and_is_never_in_the_past() {
    let mut s = Session::new().awaiting_owner();
    let far = s.engine.alarm(s.now, None);
    assert_eq!(far.unwrap().at, START + DAY);
    assert_eq!(s.engine.alarm(START + 2 * DAY, None).unwrap().at, START + 2 * DAY + 1);
    s.answer(A0, ALLOW).skip();
    let near = s.engine.alarm(s.now, far);
    assert_eq!(near.unwrap().at, START + 30 * SECOND);
    assert!(s.engine.alarm(s.now + SECOND, near).is_none());
}

#[test]
fn the_oldest_task_that_wants_a_turn_gets_it() {
    let mut s = Session::new()
        .awaiting_job()
        .calling()
        .submitted(queued("Next"))
        .after(|s| s.settle(A0, Ok("Paid")));
    s.reply("Hello")
        .facts(
            "B: replied(Hello), turn_ended(completed), ended(completed); \
             A: turn_began, reported(0), resumed, attempted(reply)",
        )
        .effects("model(A)");
}

#[test]
fn a_report_turn_cannot_ask_its_owner_while_an_exclusive_message_waits() {
    let mut next = queued("Next");
    next.options.exclusive = true;
    let mut s =
        Session::new().awaiting_job().calling().submitted(next).after(|s| s.settle(A0, Ok("Paid")));
    s.reply("Hello")
        .facts(
            "B: replied(Hello), turn_ended(completed), ended(completed); \
             A: unattended, turn_began, reported(0), resumed, attempted(reply)",
        )
        .effects("model(A)");
}

#[test]
#[should_panic = "invariant.broken"]
fn a_step_that_the_lifecycle_does_not_have_is_logged_and_fails_its_test() {
    // No rule leaves a prompt open on an action that has ended.
    let question = Question::Permission.into();
    let (call_id, tool, parts, wrote, edited) = Default::default();
    let result =
        ToolResult { call_id, tool, outcome: Outcome::Rejected, parts, wrote, edited }.into();
    let prompted = Fact::Prompted { action: 0, question, expires_at: START, step: 0 };
    after_call(write(), [prompted, Fact::Settled { action: 0, result, by: Settler::Tool }])
        .restart()
        .skip();
}
