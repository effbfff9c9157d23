//! The next turn always works: each request is one that a strict provider takes, and shows the
//! model what it must know.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use stayline::domain::{Cause, Ending, Fact, Message, Seq, StopCause, TaskId, text_of};
use stayline::engine::ModelRequest;

use crate::agent::WINDOWS;
use crate::evidence::Evidence;
use crate::task_log::{TaskLog, Turn, tokens};
use crate::trace::{Observation, Seen};
use crate::{model, tools};

pub fn check(evidence: &Evidence) {
    let mut cleared = 0;
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Cleared => cleared = *stored,
            Seen::ModelAsked { task, request, budget } => {
                let shown: String = request.messages.iter().map(model::content).collect();
                is_well_formed(request);
                hides_what_it_must(evidence, &shown, cleared, *stored);
                if request.instructions.is_none() {
                    assert!(
                        model::tokens(request) + budget.overhead <= budget.window,
                        "it cannot fit"
                    );
                    let turn = evidence.turn_at(*stored).filter(|turn| turn.task.id() == *task);
                    let own = turn.expect("the model was asked outside a turn").opening().unwrap();
                    shows_its_opening(&shown, &own);
                    recalls_the_last_write(evidence, *task, &shown, *stored);
                }
            }
            _ => {}
        }
    }
    for turn in evidence.turns() {
        overflows_only_with_cause(evidence, turn);
    }
    if !evidence.seat.is_standalone() {
        the_last_turn_works(evidence.tasks.last().unwrap(), evidence.policy.limits.task_tokens);
    }
}

fn the_last_turn_works(last: &TaskLog, budget: u64) {
    assert_eq!(last.text().as_deref(), Some("<hello>"), "the last message was refused");
    // A summary counts, and can take the whole of a budget that is far smaller than the window.
    let is_spent = tokens(last.facts().filter(|fact| !matches!(fact, Fact::Replied(_)))) >= budget;
    let ending = if is_spent { Ending::Stopped(StopCause::Tokens) } else { Ending::Completed };
    assert_eq!(last.ending(), Some(ending), "the last turn failed with all well");
}

fn is_well_formed(ModelRequest { messages, .. }: &ModelRequest) {
    assert!(matches!(messages.first(), Some(Message::User(_) | Message::Note(..))));
    assert!(!matches!(messages.last(), Some(Message::Assistant(_))), "it asks for nothing");
    let mut ids = BTreeSet::new();
    let mut messages = messages.iter();
    while let Some(message) = messages.next() {
        assert!(!matches!(message, Message::Tool(_)), "a result follows no call");
        let Message::Assistant(reply) = message else { continue };
        let is_blank = text_of(&reply.parts).trim().is_empty() && reply.calls().count() == 0;
        assert!(!is_blank, "a reply is empty");
        for call in reply.calls() {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
            assert!(!call.id.is_empty() && ids.insert(&call.id), "{call:?} has no id of its own");
            assert!(
                !call.tool.is_empty() && call.tool.chars().all(allowed),
                "{call:?} is misnamed"
            );
            assert!(
                serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok(),
                "{call:?}"
            );
            let answered =
                matches!(messages.next(), Some(Message::Tool(it)) if it.call_id == call.id);
            assert!(answered, "{call:?} is not followed by its result");
        }
    }
}

/// No two messages are alike, but two reports may be.
fn shows_its_opening(shown: &str, opening: &str) {
    let times = shown.matches(opening).count();
    let is_message = opening.starts_with('<');
    assert!(times == 1 || (times > 1 && !is_message), "{opening} is shown {times} times");
}

/// Neither a message from before a `clear` or a deletion, nor one that an edit replaced, nor one
/// that has not had its turn.
fn hides_what_it_must(evidence: &Evidence, shown: &str, cleared: Seq, stored: Seq) {
    let visible = Vec::from_iter(evidence.remembered_at(stored, cleared).map(TaskLog::text));
    for task in &evidence.tasks {
        if let Some(text) = task.text().filter(|_| !visible.contains(&task.text())) {
            assert!(!shown.contains(&text), "the model was shown the message of {}", task.id());
        }
    }
}

/// Whatever was cleared or compacted, the model must not be left to repeat its last write.
fn recalls_the_last_write(evidence: &Evidence, asking: TaskId, shown: &str, stored: Seq) {
    let is_related = |task: &TaskLog| task.id() == asking || !task.is_over_mcp();
    let tasks = evidence.tasks.iter().filter(|it| is_related(it) && !it.is_deleted_by(stored));
    let records = tasks.flat_map(|task| &task.records).filter(|record| record.seq <= stored);
    let writes = records.filter_map(|record| match &record.fact {
        Fact::Deferred { result, .. }
        | Fact::Settled { result, .. }
        | Fact::SettledLate { result, .. } => Some((record.seq, result.wrote.as_ref()?)),
        _ => None,
    });
    if let Some((_, arguments)) = writes.max_by_key(|(seq, _)| *seq) {
        let order = tools::order_in(arguments);
        // The arguments go only as the last resort, after a refusal.
        let refusals = evidence.seen().filter(
            |seen| matches!(seen, Seen::ModelFailed { cause, .. } if model::is_refusal(*cause)),
        );
        let is_bare = shown.contains("(…)") && refusals.count() > 0;
        assert!(shown.contains(order) || is_bare, "the model was not told of the write on {order}");
    }
}

/// Only the size of its opening or the provider's word may fail a turn for not fitting.
fn overflows_only_with_cause(evidence: &Evidence, turn: Turn) {
    let id = turn.task.id();
    let is_large = turn.opening().is_some_and(|text| text.len() as u64 / 4 > WINDOWS[0] / 2);
    let was_told = evidence.seen().any(
        |seen| matches!(seen, Seen::ModelFailed { task, cause } if *task == id && model::is_refusal(*cause)),
    );
    let overflowed = matches!(turn.end(), Some((_, Ending::Failed(Cause::Context))));
    assert!(!overflowed || is_large || was_told, "{id} had room, and failed for lack of it");
}
