//! Keeping the model's view inside its window.

use crate::harness::*;

/// Task `C` is calling the model, with 821 tokens in view. The first turn is entries `1..3`.
fn full() -> Session {
    Session::new()
        .turn(&long("Old", 300), &long("Older", 300))
        .turn(&long("New", 100), &long("Newer", 100))
        .calling()
}

fn summarising() -> Session {
    full().after(|s| s.ready(1000)).after(|s| s.ready(1000))
}

#[test]
fn nothing_is_compacted_up_to_four_fifths_of_the_window() {
    assert_eq!(full().ready(1027).nothing().request(), "Old | Older | New | Newer | Hi");
}

#[test]
fn past_that_the_oldest_turns_are_summarised_and_the_newest_kept() {
    let mut s = full();
    s.ready(1026).facts("C: compacting(1..3), attempted(summary)").effects("model(C)");
    let request = s.ready(1026).nothing().model_request().clone();
    let [Message::User(transcript)] = &request.messages[..] else { panic!("{request:?}") };
    assert!(request.instructions.is_some());
    assert!(transcript.text().contains("Older") && !transcript.text().contains("New"));
}

#[test]
fn the_providers_count_starts_a_compaction_where_our_guess_would_not() {
    let mut s = Session::new().calling();
    s.draft(|it| it.push_text("Hello"));
    s.complete(Completion { usage: Some(tokens(900, 1)), ..completion(&[]) }).skip();
    s.calling().ready(1000).facts("B: compacting(1..3), attempted(summary)").effects("model(B)");
}

#[test]
fn a_summary_stands_once_the_model_has_answered_with_it() {
    let mut s = summarising();
    s.reply("Gist").facts("C: attempt_ended, trying(1..3), attempted(reply)").effects("model(C)");
    let request = s.ready(1000).nothing();
    assert_eq!(request.request(), "note | New | Newer | Hi");
    assert_eq!(request.note(), "Summary of earlier messages:\nGist");
    s.reply("Hello")
        .facts("C: replied(Hello), checkpointed(1..3), turn_ended(completed), ended(completed)");
    assert!(s.stores("Older"));
}

#[test]
fn a_summary_is_dropped_if_the_model_never_answers_with_it() {
    let mut s = summarising().replied("Gist").after(|s| s.fail(Cause::Quota)).calling();
    assert_eq!(s.ready(9000).request(), "Old | Older | New | Newer | Hi | Hi");
}

#[test]
fn a_summary_that_is_too_long_is_cut_and_the_model_and_the_log_are_told() {
    let mut s = summarising().replied(&long("Gist", 500));
    let note = s.ready(1000).note();
    assert!(note.len() < 700 && note.contains("have no summary"), "{note}");
    s.reply("Hello").skip().logs("view.omitted");
}

#[test]
fn a_turn_too_long_by_itself_has_its_earlier_steps_summarised() {
    let mut s = Session::new()
        .reading()
        .finished(returned(&long("Found", 800)))
        .checking(&[LOOK])
        .after(|s| s.check_gives(A1, CheckResult::Broken));
    s.ready(1000).facts("A: compacting(2..5), attempted(summary)").effects("model(A)");
}

#[test]
fn the_newest_step_is_summarised_only_if_nothing_else_would_fit() {
    let read = || Session::new().reading().finished(returned(&long("Found", 900)));
    assert_eq!(read().ready(1000).nothing().request(), "Hi | look | confirmed");
    read().ready(900).facts("A: compacting(2..5), attempted(summary)").effects("model(A)");
}

#[test]
fn a_message_that_can_never_fit_fails_its_turn_and_leaves_the_view() {
    let mut s = Session::new().turn("One", "Two").submitted(message(&long("Huge", 1000)));
    s.ready(1000)
        .facts("B: checkpointed(3..4), turn_ended(failed context), ended(failed context)")
        .logs("view.omitted");
    assert_eq!(s.calling().ready(1000).request(), "note | One | Two | Hi");
}

#[test]
fn a_window_with_no_room_for_any_message_fails_the_turn_and_hides_nothing() {
    let mut s = Session::new().calling();
    s.report(
        "model",
        Report::ModelReady(TokenBudget { window: 1000, overhead: 1000, ..TokenBudget::default() }),
    )
    .facts("A: turn_ended(failed context), ended(failed context)");
}

#[test]
fn the_summary_of_a_compact_command_stands_at_once_and_restates_writes() {
    let mut s = Session::new()
        .writing()
        .finished(returned("Paid"))
        .replied("Done")
        .after(Session::compact)
        .after(|s| s.ready(1000));
    s.reply("Gist").facts(
        "B: attempt_ended, trying(1..7), checkpointed(1..7), turn_ended(completed), \
             ended(completed)",
    );
    assert!(s.calling().ready(1000).note().contains(r#"pay({"cents":100}) succeeded: "Paid""#));
}

#[test]
fn a_standalone_message_sees_nothing_of_the_one_before_it() {
    let alone = |words| standalone(NewWork::Message(input(words)), words);
    let mut s = Session::new().submitted(alone("One")).replied("Two");
    s.submit(alone("Three"))
        .facts(
            "B: accepted, checkpointed(1..3), turn_began, user_message(Three), \
             attempted(reply)",
        )
        .effects("model(B)");
    assert_eq!(s.ready(1000).request(), "Three");
}

#[test]
fn a_message_that_does_not_fit_beside_the_summary_fails_its_turn() {
    let s = Session::new()
        .turn("One", "Two")
        .after(Session::compact)
        .after(|s| s.ready(1000))
        .replied(&long("Gist", 100));
    s.submitted(message(&long("Huge", 990)))
        .ready(1000)
        .facts("C: checkpointed(1..3 5..6), turn_ended(failed context), ended(failed context)");
}
