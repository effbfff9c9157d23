//! Starting tasks.

use crate::harness::*;

fn exclusive() -> Submit {
    let mut submit = queued("Next");
    submit.options.exclusive = true;
    submit
}

#[test]
fn the_first_message_creates_and_lists_the_session_and_a_later_one_tells_no_directory() {
    let mut s = Session::new();
    let first = s
        .say("Hi")
        .facts("A: accepted, turn_began, user_message(Hi), attempted(reply)")
        .outbox("session(listed)")
        .effects("model(A)");
    assert_eq!(first.admitted(), Admitted { task: s.task(A), queued: false, repeated: false });
    assert_eq!(s.task(A).address, Address::of_session("ada", "default"));
    s.replied("Hello")
        .say("More")
        .facts("B: accepted, turn_began, user_message(More), attempted(reply)")
        .effects("model(B)");
}

#[test]
fn a_caller_who_may_not_start_a_task_stores_nothing() {
    let mut s = Session::new();
    s.may_start = false;
    s.say("Hi").refused(Error::Forbidden);
    assert!(s.is_erased());
}

#[test]
fn a_message_during_a_turn_is_refused_or_queued_within_the_limit() {
    let mut s = Session::with(|it| it.limits.queue = 1).calling();
    s.say("Next").refused(Error::Busy);
    assert!(s.submit(queued("Next")).facts("B: accepted, queued(Next)").admitted().queued);
    s.submit(queued("More")).refused(Error::QueueFull("queue", 1));
    assert_eq!(s.ready(1000).request(), "Hi");
}

#[test]
fn a_queued_message_is_attended_whatever_it_asked_for() {
    let mut s = Session::new()
        .calling()
        .submitted(Submit { attended: false, ..queued("Next") })
        .replied("Hello")
        .checking(&[PAY]);
    s.checked(B0, owner_write()).facts("B: prepared(0), prompted(0 permission)");
}

#[test]
fn a_direct_call_takes_no_turn_in_a_session_that_is_not_listed() {
    let mut s = Session::new();
    s.submit(direct(PAY))
        .facts("A: accepted(call), called(pay)")
        .outbox("session(unlisted)")
        .effects("check(A0)");
    assert_eq!(s.task(A).address, Address::of_standalone("ada", "default"));
}

#[test]
fn a_direct_calls_arguments_are_screened_too() {
    Session::new()
        .submit(direct("pay [1]"))
        .facts("A: accepted(call), called(pay), settled(0 invalid), ended(completed)")
        .outbox("session(unlisted)");
}

#[test]
fn a_session_takes_a_hundred_recent_calls() {
    let mut s = Session::new();
    for number in 0..100 {
        s.submit(standalone(NewWork::Call(direct_call(PAY)), &number.to_string())).skip();
    }
    s.submit(direct(PAY)).refused(Error::Conflict(
        "too many recent calls have these arguments; send an Idempotency-Key header with each",
    ));
}

#[test]
fn an_exclusive_message_refuses_the_prompts_of_the_turn_ahead_now_and_later() {
    Session::new()
        .awaiting_owner()
        .submit(exclusive())
        .facts(
            "B: accepted, queued(Next); \
             A: unattended, resolved(0 deny), settled(0 rejected), attempted(reply)",
        )
        .outbox("action(A0 rejected)")
        .effects("model(A)")
        .tells("The user moved on");
    let mut s = Session::new().checking(&[PAY]);
    s.submit(exclusive()).facts("B: accepted, queued(Next); A: unattended");
    s.checked(A0, owner_write()).skip().tells("no one was there to ask");
}

#[test]
fn a_message_that_dismisses_prompts_touches_only_a_task_that_is_asking() {
    let dismissing = || Submit { dismisses_prompts: true, ..queued("Next") };
    Session::new().calling().submit(dismissing()).facts("B: accepted, queued(Next)");
    Session::new()
        .asking(&[ask("size")])
        .submit(dismissing())
        .facts("B: accepted, queued(Next); A: unattended, resolved(0 cancelled)")
        .effects("check(A0)");
}

#[test]
fn the_answers_that_come_with_a_message_are_taken_before_it_moves_on() {
    let mut s = Session::new().awaiting_owner();
    s.submit(Submit { answers: vec![s.given(A0, ALLOW), s.given(A1, ALLOW)], ..exclusive() })
        .facts("A: resolved(0 allow by ada); B: accepted, queued(Next); A: unattended")
        .effects("check(A0)");
}

#[test]
fn an_answer_is_skipped_if_its_own_edit_closed_the_prompt() {
    let mut s = Session::new().submitted(named("m1", "Typo")).awaiting_owner();
    s.submit(Submit { answers: vec![s.given(A0, ALLOW)], ..named("m1", "Edited") })
        .outbox("action(A0 rejected)")
        .effects("model(B)")
        .skip();
}

#[test]
fn clear_hides_the_conversation_from_the_model_and_keeps_it_stored() {
    let mut s = Session::new().turn("One", "Two");
    s.clear().facts(
        "B: accepted(clear), turn_began, checkpointed(1..3), turn_ended(completed), \
             ended(completed)",
    );
    s.clear().nothing();
    assert!(s.stores("One"));
    assert_eq!(s.calling().ready(1000).request(), "Hi");
}

#[test]
fn compact_starts_a_summary_of_the_whole_conversation() {
    Session::new()
        .turn("One", "Two")
        .compact()
        .facts("B: accepted(compact), turn_began, compacting(1..3), attempted(summary)")
        .effects("model(B)");
}

#[test]
fn clear_and_compact_need_a_conversation_no_running_turn_and_leave_to_start() {
    for command in [Session::clear, Session::compact] {
        command(&mut Session::new()).nothing();
        let mut s = Session::new().calling();
        command(&mut s).refused(Error::Busy);
        s.may_start = false;
        command(&mut s.replied("Hello")).refused(Error::Forbidden);
    }
}

#[test]
fn a_change_of_roles_reaches_the_callers_open_tasks_and_their_tools() {
    let mut s = Session::new().turn("One", "Two").calling();
    s.send_as(&sam(), CallerCommand::UpdateRoles).nothing();
    s.send_as(&person("ada", &["a", "b"]), CallerCommand::UpdateRoles).facts("B: roles(a b)");
    s.send_as(&person("ada", &["b", "a"]), CallerCommand::UpdateRoles).nothing();
    s.send_as(&person("ada", &["b"]), CallerCommand::UpdateRoles).facts("B: roles(b)");
    let s = s.checking(&[PAY]);
    assert!(matches!(s.effect("check"), Effect::Check(_, scope, _) if scope.caller.roles == ["b"]));
}
