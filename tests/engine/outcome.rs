//! How an action ends: with its tool's result, or with none.

use crate::harness::*;

/// Each way for a tool to end, with the outcome of a read and of a write.
fn endings() -> [(ToolOutcome, &'static str, &'static str); 3] {
    [
        (returned("Done"), "confirmed", "confirmed"),
        (ToolOutcome::Refused(text("No")), "failed", "failed"),
        (ToolOutcome::Threw, "failed", "unknown"),
    ]
}

#[test]
fn a_read_is_confirmed_or_failed_and_is_not_audited() {
    for (ran, outcome, _) in endings() {
        Session::new()
            .reading()
            .ran(A0, ran)
            .facts(&format!("A: settled(0 {outcome}), attempted(reply)"))
            .effects("model(A)");
    }
}

#[test]
fn a_write_is_audited_and_keeps_its_hold_only_if_it_is_unknown() {
    for (ran, _, outcome) in endings() {
        let outbox = match outcome {
            "unknown" => "action(A0 unknown inbox)".into(),
            _ => format!("action(A0 {outcome}), release(A0 subject spent)"),
        };
        Session::new()
            .writing()
            .ran(A0, ran)
            .facts(&format!("A: settled(0 {outcome}), attempted(reply)"))
            .outbox(&outbox)
            .effects("model(A)");
    }
}

#[test]
fn a_write_that_asks_a_question_is_unknown_and_never_runs_again() {
    for ran in [needs(&[ask("size")]), ToolOutcome::NeedsTask(None)] {
        Session::new()
            .writing()
            .ran(A0, ran)
            .facts("A: settled(0 unknown), attempted(reply)")
            .outbox("action(A0 unknown inbox)")
            .effects("model(A)")
            .logs("action.unknown");
    }
}

#[test]
fn a_read_fails_at_its_own_time_out_and_its_late_result_is_ignored() {
    let mut s = Session::new().checking(&[LOOK]).prepared(Terms { timeout_ms: Some(5), ..read() });
    s.wait_exactly(5)
        .facts("A: settled(0 failed), attempted(reply)")
        .effects("stop run(A0), model(A)")
        .tells("timed out");
    s.ran(A0, returned("Found")).nothing();
}

#[test]
fn a_write_that_times_out_is_unknown_until_its_late_result() {
    let mut s = Session::new().writing();
    s.wait_exactly(MINUTE)
        .facts("A: settled(0 unknown), attempted(reply)")
        .outbox("action(A0 unknown inbox)")
        .effects("stop run(A0), model(A)")
        .tells("Do not try it again");
    s.ran(A0, ToolOutcome::Threw).nothing();
    s.ran(A0, returned("Paid"))
        .facts("A: settled_late(0 confirmed)")
        .outbox("action(A0 confirmed), release(A0 subject spent)");
}

#[test]
fn a_late_result_overturns_absent_and_releases_nothing_twice() {
    let mut s = Session::new()
        .writing_directly()
        .after(|s| s.wait(2 * MINUTE))
        .after(|s| s.rule(A0, ReconcileResult::Absent))
        .after(Session::restart);
    s.ran(A0, returned("Paid"))
        .facts("A: settled_late(0 confirmed)")
        .outbox("action(A0 confirmed)");
    s.ran(A0, ToolOutcome::Refused(text("No"))).nothing();
}

#[test]
fn a_job_lets_the_turn_go_on_and_keeps_the_task_open() {
    let mut s = Session::new().writing();
    s.ran(A0, ToolOutcome::Pending { timeout_ms: DAY })
        .facts("A: pending(0), deferred(0), attempted(reply)")
        .effects("model(A)")
        .tells("its result will come later");
    s.reply("Wait").facts("A: replied(Wait), turn_ended(completed)");
}

#[test]
fn a_writes_job_that_times_out_is_unknown() {
    Session::new()
        .awaiting_job()
        .wait_exactly(DAY)
        .facts("A: settled_late(0 unknown), turn_began, reported(0), resumed, attempted(reply)")
        .outbox("session(listed), action(A0 unknown inbox)")
        .effects("model(A)");
}

#[test]
fn a_reads_job_fails_at_the_longest_wait_at_the_latest() {
    let mut s = Session::new()
        .reading()
        .finished(ToolOutcome::Pending { timeout_ms: u64::MAX })
        .replied("Wait");
    s.wait_exactly(366 * DAY)
        .facts("A: settled_late(0 failed), turn_began, reported(0), resumed, attempted(reply)")
        .outbox("session(listed)")
        .effects("model(A)");
}

#[test]
fn a_large_result_is_cut_and_still_confirmed() {
    let mut s = Session::with(|it| it.limits.tool_result_bytes = 64).reading();
    s.ran(A0, returned(&long("Found", 100)))
        .facts("A: settled(0 confirmed), attempted(reply)")
        .effects("model(A)")
        .tells("only the first 64 bytes");
}

#[test]
fn only_a_write_that_may_have_run_is_restated() {
    let wrote = |output: Output| output.skip().result().wrote.clone();
    assert_eq!(
        wrote(Session::new().writing().ran(A0, returned("Paid"))).unwrap(),
        r#"{"cents":100}"#
    );
    assert_eq!(wrote(Session::new().reading().ran(A0, returned("Found"))), None);
    assert_eq!(wrote(Session::new().awaiting_owner().answer(A0, Answer::Deny)), None);
}

#[test]
fn a_masked_answer_and_its_tools_state_are_erased_when_the_tool_ends() {
    let asks = ToolOutcome::NeedsInput {
        questions: vec![masked("pin")],
        state: Some(json(r#""carried""#)),
    };
    let mut s = Session::new()
        .reading()
        .finished(asks)
        .after(|s| s.answer(A0, typed("sesame")))
        .prepared(read());
    assert!(s.stores("sesame") && s.stores("carried"));
    s.ran(A0, returned("Open"))
        .facts("A: settled(0 confirmed), attempted(reply)")
        .effects("model(A)");
    assert!(!s.stores("sesame") && !s.stores("carried"));
}

#[test]
fn an_approved_write_that_starts_a_job_is_not_deferred_a_second_time() {
    let mut s =
        Session::new().awaiting_staff().after(|s| s.approve(A0, true)).prepared(staff_write());
    s.ran(A0, ToolOutcome::Pending { timeout_ms: DAY }).facts("A: pending(0)");
}

#[test]
fn a_cancel_that_came_while_a_write_ran_leaves_its_job_to_finish() {
    let mut s = Session::new().writing().after(|s| s.cancel(A));
    s.ran(A0, ToolOutcome::Pending { timeout_ms: DAY })
        .facts("A: pending(0), deferred(0), turn_ended(canceled)");
}
