//! A command is refused whole or stored whole, and its effects wait for the commit.

use crate::harness::*;

#[test]
fn a_refusal_stores_none_of_what_its_command_also_asked_for() {
    let mut s = Session::new().submitted(named("m1", "Hi")).awaiting_owner();
    let (answers, webhook) = (vec![s.given(A0, ALLOW)], Some(webhook("w")));
    s.submit(Submit { answers, webhook, ..named("m1", "Edited") }).refused(Error::NotIndexed);
    // Nor is any of it left in memory.
    s.answer(A0, ALLOW).facts("A: resolved(0 allow by ada)").effects("check(A0)");
}

#[test]
fn what_was_due_is_stored_though_the_command_is_refused() {
    let mut s = Session::new().awaiting_owner();
    s.now += DAY;
    let output = s
        .answer(A0, ALLOW)
        .facts("A: resolved(0 deny), settled(0 rejected), attempted(reply)")
        .outbox("session(listed), action(A0 rejected)")
        .effects("model(A)");
    assert!(matches!(output.error(), Error::NotOpen));
}

#[test]
fn another_callers_session_looks_nonexistent_to_every_command_of_an_owners() {
    let mut s = Session::new().submitted(indexed("Hi"));
    let (task, origin) = (s.task(A), s.origin());
    for stranger in [sam(), Caller { tenant_id: "other".into(), ..ada() }] {
        for command in [
            CallerCommand::Submit(origin.clone(), queued("Hi").into()),
            CallerCommand::Answer(Answers::default()),
            CallerCommand::Cancel(Target::All),
            CallerCommand::Clear(origin.clone()),
            CallerCommand::Compact(origin.clone()),
            CallerCommand::Subscribe(task, webhook("w")),
            CallerCommand::Unsubscribe(task, "w".into()),
            CallerCommand::Delete(Depth::Tenant),
        ] {
            s.send_as(&stranger, command).refused(Error::NotFound);
        }
    }
}

#[test]
fn a_write_whose_dispatch_cannot_be_stored_does_not_run() {
    let mut s = Session::new().checking(&[PAY]).prepared(write());
    s.break_disk(true);
    assert!(matches!(s.claimed(A0, GRANTED).nothing().error(), Error::Log(LogError::Storage(_))));
    s.break_disk(false);
    s.wait(0).facts("A: restarted").effects("check(A0)");
}

#[test]
fn a_failed_commit_stops_the_model_and_recovers_as_a_restart_does() {
    let mut s = Session::new().calling();
    s.break_disk(true);
    s.submit(queued("Next")).effects("stop model(A)").error();
    s.break_disk(false);
    s.wait(0).facts("A: attempt_failed(restarts), restarted, attempted(reply)").effects("model(A)");
}

#[test]
fn a_failed_commit_leaves_a_running_write_its_time_and_takes_its_result() {
    let mut s = Session::new().writing();
    s.break_disk(true);
    s.submit(queued("Next")).nothing().error();
    s.break_disk(false);
    s.ran(A0, returned("Paid"))
        .facts("A: restarted, settled(0 unknown), attempted(reply), settled_late(0 confirmed)")
        .outbox("action(A0 unknown inbox), action(A0 confirmed), release(A0 subject spent)")
        .effects("model(A)");
}

#[test]
fn a_failed_commit_stops_a_running_read() {
    let mut s = Session::new().reading();
    s.break_disk(true);
    s.submit(queued("Next")).effects("stop run(A0)").error();
}
