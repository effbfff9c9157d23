//! The next turn always works: each request is one that a strict provider takes, and shows the
//! model what it must know.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use stayline::engine::{Cause, Ending, Fact, Message, Request, Seq, text_of};

use crate::agent::WINDOWS;
use crate::evidence::{Evidence, TaskLog};
use crate::model;
use crate::trace::{Observation, Seen};

pub fn check(evidence: &Evidence) {
    let mut cleared = 0;
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Cleared => cleared = *stored,
            Seen::ModelAsked { task, request, room } => {
                let shown: String = request.messages.iter().map(model::content).collect();
                is_well_formed(request);
                hides_what_it_must(evidence, &shown, cleared, *stored);
                if request.instructions.is_none() {
                    assert!(model::tokens(request) + room.overhead <= room.window, "it cannot fit");
                    let own = evidence.task(*task).text().unwrap();
                    assert_eq!(shown.matches(&own).count(), 1, "{task} must show its message once");
                    recalls_the_last_write(evidence, &shown, *stored);
                }
            }
            _ => {}
        }
    }
    for task in &evidence.tasks {
        overflows_only_with_cause(evidence, task);
    }
    let last = evidence.tasks.last().unwrap();
    assert_eq!(last.text().as_deref(), Some("<hello>"), "the last message was refused");
    assert_eq!(last.ending(), Some(Ending::Completed), "the last turn failed with all well");
}

fn is_well_formed(Request { messages, .. }: &Request) {
    assert!(matches!(messages.first(), Some(Message::User(_) | Message::Note(_))));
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

/// Neither a message from before a `clear` nor one that has not had its turn.
fn hides_what_it_must(evidence: &Evidence, shown: &str, cleared: Seq, stored: Seq) {
    for task in &evidence.tasks {
        let visible = task.began().is_some_and(|began| began > cleared && began <= stored);
        if let Some(text) = task.text().filter(|_| !visible) {
            assert!(!shown.contains(&text), "the model was shown the message of {}", task.id());
        }
    }
}

/// Whatever was cleared or compacted, the model must not be left to repeat its last write.
fn recalls_the_last_write(evidence: &Evidence, shown: &str, stored: Seq) {
    let records = evidence.tasks.iter().flat_map(|task| &task.records);
    let writes =
        records.filter(|record| record.seq <= stored).filter_map(|record| match &record.fact {
            Fact::Settled { result, .. } | Fact::SettledLate { result, .. } => {
                Some((record.seq, result.wrote.as_ref()?))
            }
            _ => None,
        });
    if let Some((_, arguments)) = writes.max_by_key(|(seq, _)| *seq) {
        let order = arguments.trim_matches(|c: char| !c.is_ascii_digit());
        assert!(shown.contains(order), "the model was not told of the write on {order}");
    }
}

/// Only its own size or the provider's word may fail a message for not fitting.
fn overflows_only_with_cause(evidence: &Evidence, task: &TaskLog) {
    let is_large = task.text().is_some_and(|text| text.len() as u64 / 4 > WINDOWS[0] / 2);
    let was_told = evidence.seen().any(|seen| {
        matches!(seen, Seen::ModelFailed { task: id, cause: Cause::Context } if *id == task.id())
    });
    let overflowed = task.ending() == Some(Ending::Failed(Cause::Context));
    assert!(
        !overflowed || is_large || was_told,
        "{} had room, and failed for lack of it",
        task.id()
    );
}
