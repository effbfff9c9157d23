//! Erasing standalone tasks once `retentionMs` has passed, and idle conversations after `sessionMs`.

use crate::harness::*;

const RETENTION: u64 = 30 * DAY;

fn paid(s: Session, result: &str) -> Session {
    s.writing_directly().finished(returned(result))
}

#[test]
fn the_last_task_takes_its_session_with_it() {
    let mut s = paid(Session::new(), "Paid").after(Session::restart);
    s.wait_exactly(RETENTION).outbox("session(deleted)");
    assert!(s.is_erased());
}

#[test]
fn each_task_is_erased_at_its_own_time() {
    let mut s = paid(paid(Session::new(), "First").after(|s| s.wait(DAY)), "Second");
    s.wait_exactly(RETENTION - DAY);
    assert!(!s.stores("First") && s.stores("Second"));
    s.restart().nothing();
    s.wait_exactly(DAY).outbox("session(deleted)");
}

#[test]
fn a_conversation_is_kept() {
    Session::new().turn("Hi", "Hello").wait(100 * RETENTION).nothing();
}

#[test]
fn a_conversation_goes_when_it_has_been_idle_for_session_ms() {
    let s = Session::with(|it| it.limits.session_ms = DAY).turn("Hi", "Hello");
    let mut s = s.after(|s| s.wait(DAY - 1)).turn("More", "Yes").after(Session::restart);
    s.wait_exactly(DAY).outbox("session(deleted)");
    assert!(s.is_erased());
}

#[test]
fn a_conversation_that_waits_for_anything_is_not_idle() {
    for stage in [Session::awaiting_staff, Session::handed_off, Session::unknown] {
        let mut s = stage(Session::with(|it| it.limits.session_ms = MINUTE));
        s.wait(10 * MINUTE).nothing();
        assert_ne!(s.deadline(), Some(0));
    }
}

#[test]
fn an_unknown_write_is_kept_until_it_is_settled_and_a_little_longer() {
    let mut s = Session::new().writing_directly().finished(ToolOutcome::Threw);
    s.wait(2 * RETENTION).nothing();
    assert_eq!(s.deadline(), None);
    s.rule(A0, confirmed()).skip();
    s.wait_exactly(10 * MINUTE).outbox("session(deleted)");
}

#[test]
fn nothing_expires_while_the_outbox_holds_a_message() {
    let mut s = Session::new().writing_directly();
    s.manual_delivery = true;
    let mut s = s.finished(returned("Paid")).after(|s| s.ack("subject", Ack::Taken));
    s.now += RETENTION;
    s.restart().effects("deliver(tenant 1)");
    s.ack("tenant", Ack::Taken).outbox("session(deleted)").effects("deliver(caller 1)");
}

#[test]
fn a_result_that_lies_among_later_tasks_goes_with_its_own() {
    let s = Session::new().writing_directly().finished(ToolOutcome::Threw).after(|s| s.wait(DAY));
    let mut s = s
        .submitted(direct(LOOK))
        .prepared(read())
        .finished(returned("Second"))
        .after(|s| s.rule(A0, confirmed()));
    s.wait_exactly(RETENTION - DAY);
    assert!(!s.stores("Found") && s.stores("Second"));
}

#[test]
fn a_write_from_before_a_deletion_keeps_its_entries_among_those_that_expire() {
    let s = Session::new().writing_directly().after(|s| s.delete(Depth::Messages));
    let s = s
        .submitted(direct(LOOK))
        .prepared(read())
        .finished(returned("Second"))
        .after(|s| s.ran(A0, ToolOutcome::Threw))
        .after(|s| s.wait(DAY));
    let mut s = paid(s, "Third").after(|s| s.wait(RETENTION - DAY));
    assert!(!s.stores("Second") && s.stores("Third"));
    s.restart().nothing();
    s.rule(A0, confirmed()).outbox("action(A0 confirmed), release(A0 subject spent)");
}
