//! What others say of an action: an approver, an operator, or the code that runs its job.

use crate::harness::*;

fn approval(s: &Session) -> (ItemId, Ruling) {
    (ItemId::Approval(s.prompt(A0)), Ruling::Approval { hash: s.hash(A0), approved: true })
}

#[test]
fn an_approval_leaves_the_inbox_and_its_call_is_checked_again() {
    let mut s = Session::with(|it| it.has_hook = true).awaiting_staff();
    s.approve(A0, true)
        .facts("A: resolved(0 allow by sam)")
        .outbox("action(A0 prepared), event(approval.closed approved)")
        .effects("check(A0)");
}

#[test]
fn a_denial_releases_the_holds_and_is_reported_with_its_reason() {
    Session::new()
        .awaiting_staff()
        .approve(A0, false)
        .facts(
            "A: resolved(0 deny by sam), settled_late(0 rejected), turn_began, reported(0), \
             resumed, attempted(reply)",
        )
        .outbox("action(A0 rejected), release(A0 subject unused), release(A0 slot unused)")
        .effects("model(A)")
        .tells("Staff denied this. Because");
}

#[test]
fn only_another_caller_of_the_tenant_with_the_role_may_decide() {
    let mut s = Session::new().awaiting_staff();
    let (item, ruling) = approval(&s);
    let foreigner = Caller { tenant_id: "other".into(), ..sam() };
    for caller in [person("bob", &[OPERATOR]), person("ada", &["staff"]), foreigner] {
        s.decide(&caller, item, ruling.clone()).refused(Error::NotFound);
    }
}

#[test]
fn only_the_owner_may_decide_its_own_permission() {
    let mut s = Session::new().awaiting_owner();
    let (item, ruling) = approval(&s);
    s.decide(&sam(), item, ruling.clone()).refused(Error::NotFound);
    s.decide(&ada(), item, ruling).facts("A: resolved(0 allow by ada)").effects("check(A0)");
}

#[test]
fn a_decision_must_name_the_prepared_hash() {
    let mut s = Session::new().awaiting_staff();
    s.decide(&sam(), approval(&s).0, Ruling::Approval { hash: "other".into(), approved: true })
        .refused(Error::Conflict("preparedHash is not that of this approval"));
}

#[test]
fn the_same_decision_may_come_again_and_another_may_not() {
    let mut s = Session::new().awaiting_staff().after(|s| s.approve(A0, true));
    s.approve(A0, true).nothing();
    s.approve(A0, false).refused(Error::Conflict("this approval was decided otherwise"));
}

#[test]
fn an_approval_that_has_lapsed_cannot_be_decided() {
    let mut s = Session::new().awaiting_staff().after(|s| s.cancel(A));
    s.approve(A0, false).refused(Error::Conflict("this approval expired, or was withdrawn"));
}

#[test]
fn a_ruling_must_be_of_its_items_kind() {
    let mut s = Session::new().awaiting_staff().unknown();
    let (item, ruling) = approval(&s);
    s.decide(&sam(), item, Ruling::Outcome(confirmed()))
        .refused(Error::Unfit("this is an approval: send preparedHash and approved".into()));
    s.decide(&sam(), ItemId::Unknown(s.action(B0)), ruling)
        .refused(Error::Unfit("this is an unknown outcome: send outcome".into()));
}

#[test]
fn a_long_reason_is_cut() {
    let mut s = Session::new().awaiting_staff();
    let ((item, ruling), reason) = (approval(&s), Some("x".repeat(70_000)));
    s.send_as(&sam(), CallerCommand::Decide(item, Decision { reason, ..ruling.into() })).skip();
    assert!(s.stores("only the first 65536 bytes") && !s.stores(&"x".repeat(65_537)));
}

#[test]
fn only_an_operator_settles_and_only_what_was_unknown() {
    let mut s = Session::new().unknown().writing();
    s.decide(
        &person("bob", &["staff"]),
        ItemId::Unknown(s.action(A0)),
        Ruling::Outcome(confirmed()),
    )
    .refused(Error::NotFound);
    s.rule(B0, confirmed()).refused(Error::NotFound);
}

#[test]
fn an_operator_may_repeat_an_outcome_but_not_change_it() {
    let mut s = Session::new().unknown().after(|s| s.rule(A0, confirmed()));
    s.rule(A0, confirmed()).nothing();
    s.rule(A0, ReconcileResult::Absent)
        .refused(Error::Conflict("this outcome was settled otherwise"));
}

#[test]
fn no_one_can_say_absent_until_the_grace_after_the_time_out() {
    let mut s = Session::new().writing_directly().finished(ToolOutcome::Threw);
    s.rule(A0, ReconcileResult::Absent).refused(Error::TooSoon(120));
    s.now += 2 * MINUTE - 1;
    s.rule(A0, ReconcileResult::Absent).refused(Error::TooSoon(1));
    s.now += 1;
    s.rule(A0, ReconcileResult::Absent)
        .facts("A: settled_late(0 absent by operator)")
        .outbox("action(A0 absent), release(A0 subject reuse)");
}

#[test]
fn a_jobs_result_or_error_settles_its_action() {
    for (result, outcome) in [(Ok("Word"), "confirmed"), (Err("Word"), "failed")] {
        Session::new()
            .awaiting_job()
            .settle(A0, result)
            .facts(&format!(
                "A: settled_late(0 {outcome} by host), turn_began, reported(0), resumed, \
                 attempted(reply)"
            ))
            .outbox(&format!("action(A0 {outcome}), release(A0 subject spent)"))
            .effects("model(A)")
            .tells("Word");
    }
}

#[test]
fn a_job_may_report_twice_but_cannot_contradict_a_settled_write() {
    let mut s = Session::new().awaiting_job().after(|s| s.settle(A0, Ok("Paid")));
    s.settle(A0, Ok("Paid")).nothing();
    s.settle(A0, Err("No")).refused(Error::Conflict("this action was settled otherwise"));
    Session::new().reading().finished(returned("Found")).settle(A0, Err("No")).nothing();
}

#[test]
fn a_job_that_ends_before_its_tool_returns_leaves_the_tool_its_time() {
    let mut s = Session::new().writing_directly();
    s.settle(A0, Ok("Paid"))
        .facts("A: settled(0 confirmed by host), ended(completed)")
        .outbox("action(A0 confirmed), release(A0 subject spent)");
    s.wait_exactly(MINUTE).effects("stop run(A0)");
    s.ran(A0, ToolOutcome::Pending { timeout_ms: DAY }).nothing();
}

#[test]
fn a_jobs_result_withdraws_its_tools_questions() {
    Session::new()
        .asking(&[ask("size")])
        .settle(A0, Ok("Found"))
        .facts("A: resolved(0 cancelled), settled(0 confirmed by host), attempted(reply)")
        .effects("model(A)");
}

#[test]
fn an_action_that_never_ran_has_no_job_to_settle() {
    Session::new()
        .awaiting_staff()
        .settle(A0, Ok("Paid"))
        .refused(Error::Conflict("this action was never dispatched"));
}

#[test]
fn a_job_is_settled_by_its_owner_or_an_operator_alone() {
    let mut s = Session::new().awaiting_job();
    s.settle(A1, Ok("Paid")).refused(Error::NotFound);
    s.caller = person("bob", &["staff"]);
    s.settle(A0, Ok("Paid")).refused(Error::NotFound);
    s.caller = sam();
    s.settle(A0, Ok("Paid")).skip().tells("Paid");
}
