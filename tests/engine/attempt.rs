//! Calling the model: attempts, what they cost, and how they end.

use crate::harness::*;

#[test]
fn the_request_holds_the_conversation_and_stores_nothing() {
    let mut s = Session::new().turn("One", "Two").calling();
    assert_eq!(s.ready(1000).nothing().request(), "One | Two | Hi");
}

#[test]
fn a_reply_with_no_calls_completes_its_task() {
    let mut s = Session::new().calling();
    s.reply("Hello")
        .facts("A: replied(Hello), turn_ended(completed), ended(completed)")
        .logs("task.ended");
    assert_eq!(s.deadline(), None);
}

#[test]
fn each_call_is_checked_and_the_model_goes_on_once_all_have_results() {
    let mut s = Session::new().calling();
    s.call(&[LOOK, LOOK]).facts("A: replied(look look)").effects("check(A0), check(A1)");
    s.check_gives(A1, CheckResult::Broken).facts("A: settled(1 rejected)");
    s.check_gives(A0, CheckResult::Broken)
        .facts("A: settled(0 rejected), attempted(reply)")
        .effects("model(A)");
}

#[test]
fn a_call_with_no_id_or_a_repeated_one_gets_its_own() {
    let mut s = Session::new().calling();
    let calls = ["a", "a", ""].map(|id| tool_call(id, LOOK)).into();
    s.complete(Completion { calls, ..completion(&[]) }).skip();
    let actions = &s.view().running().unwrap().actions;
    assert!(actions.iter().map(|it| &it.call.id).eq(["a", "call_2_1", "call_2_2"]));
}

#[test]
fn an_answer_that_does_not_fit_is_repaired_with_no_tool_and_then_fails() {
    let misfit = |calls| Completion { output: Some(Err("No.".into())), ..completion(calls) };
    let mut s = Session::with(|it| it.limits.repairs = 1).calling();
    s.draft(|it| it.push_text("One"));
    s.complete(misfit(&[])).facts("A: replied(One), repair, attempted(reply)").effects("model(A)");
    s.draft(|it| it.push_text("Two"));
    s.complete(misfit(&[LOOK]))
        .facts("A: replied(Two), turn_ended(failed output), ended(failed output)");
}

#[test]
fn an_empty_answer_is_asked_for_again() {
    Session::new().calling().reply(" \n").facts("A: attempt_failed(garbled retry)");
}

#[test]
fn an_empty_answer_at_the_output_limit_fails_the_turn() {
    Session::new()
        .calling()
        .complete(Completion { finish: Finish::Length, ..completion(&[]) })
        .facts("A: attempt_failed(length), turn_ended(failed length), ended(failed length)");
}

#[test]
fn a_failure_that_is_not_retried_keeps_the_words_that_readers_have_seen() {
    let mut s = Session::new().calling();
    s.draft(|it| it.push_text("Half"));
    s.fail(Cause::Oversize)
        .facts(
            "A: replied(Half interrupted), turn_ended(failed oversize), \
             ended(failed oversize)",
        )
        .effects("stop model(A)");
}

#[test]
fn a_failure_that_is_retried_drops_its_words() {
    let mut s = Session::new().calling();
    s.draft(|it| it.push_text("Half"));
    s.fail(Cause::Outage).facts("A: attempt_failed(outage retry)").effects("stop model(A)");
    assert!(!s.stores("Half"));
}

#[test]
fn a_request_that_is_turned_away_unread_is_free_and_any_other_is_estimated() {
    let cost = |cause| {
        let mut s = Session::new().submitted(message(&long("Hi", 96))).after(|s| s.ready(1000));
        s.fail(cause).skip().usage()
    };
    assert_eq!(cost(Cause::Quota), Usage::default());
    assert_eq!(cost(Cause::Outage), Usage { estimated: true, ..tokens(100, 0) });
}

#[test]
fn the_providers_count_is_stored_and_sets_how_full_the_context_is() {
    let mut s = Session::new().calling();
    let usage = Some(tokens(70, 5));
    assert_eq!(
        s.complete(Completion { usage, ..completion(&[LOOK]) }).skip().usage(),
        tokens(70, 5)
    );
    assert_eq!(s.view().context().used, 75);
}

#[test]
fn output_past_the_providers_last_count_is_estimated() {
    let mut s = Session::new().calling();
    s.draft(|it| it.counted = Some(tokens(70, 1)));
    assert_eq!(
        s.reply(&long("Hello", 20)).skip().usage(),
        Usage { estimated: true, ..tokens(70, 20) }
    );
}

#[test]
fn a_task_is_stopped_at_its_limit_of_model_calls() {
    let mut s = Session::with(|it| it.limits.model_calls = 1).reading();
    s.ran(A0, returned("Found")).facts(
        "A: settled(0 confirmed), turn_ended(stopped model_calls), \
             ended(stopped model_calls)",
    );
}

#[test]
fn a_task_is_stopped_at_its_limit_of_tokens() {
    let mut s = Session::with(|it| it.limits.task_tokens = 75).calling();
    s.complete(Completion { usage: Some(tokens(70, 5)), ..completion(&["look ["]) }).facts(
        "A: replied(look), settled(0 invalid), turn_ended(stopped tokens), \
             ended(stopped tokens)",
    );
}

#[test]
fn a_cancel_keeps_the_words_so_far() {
    let mut s = Session::new().calling();
    s.draft(|it| it.push_text("Half"));
    s.cancel(A)
        .facts(
            "A: replied(Half interrupted), cancel_requested, turn_ended(canceled), \
             ended(canceled)",
        )
        .effects("stop model(A)");
}

#[test]
fn a_cancel_before_the_first_word_still_counts_what_was_sent() {
    let mut s = Session::new().calling().after(|s| s.ready(1000));
    s.cancel(A)
        .facts("A: attempt_ended, cancel_requested, turn_ended(canceled), ended(canceled)")
        .effects("stop model(A)");
}

#[test]
fn news_of_an_abandoned_call_changes_nothing() {
    let mut s = Session::new().calling().after(|s| s.cancel(A));
    s.ready(1000).nothing();
    s.call(&[PAY]).nothing();
    s.fail(Cause::Outage).nothing();
}

#[test]
fn a_crash_loop_runs_out_of_attempts() {
    let mut s = Session::with(|it| it.limits.attempts = 2).calling();
    s.restart()
        .facts("A: attempt_failed(restarts), restarted, attempted(reply)")
        .effects("model(A)");
    s.restart().facts(
        "A: attempt_failed(restarts), restarted, turn_ended(failed restarts), \
             ended(failed restarts)",
    );
}
