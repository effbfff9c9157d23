//! Nothing is forgotten in silence: each message is in the model's view, or was read for a summary
//! that is, or is left out for a reason of which the model is told.

use stayline::domain::{Cause, Ending, Fact, Finish, Message, Seq, TaskId, Work};
use stayline::engine::ModelRequest;

use crate::evidence::Evidence;
use crate::model;
use crate::task_log::TaskLog;
use crate::trace::{Observation, Seen};

pub fn check(evidence: &Evidence) {
    // Each task over MCP begins with an empty view.
    if !evidence.seat.is_standalone() {
        accounts_for_each_message(evidence);
    }
    evidence.kept_tasks().for_each(changes_the_view_only_with_cause);
}

fn accounts_for_each_message(evidence: &Evidence) {
    let (mut cleared, mut was_refused) = (0, false);
    let (mut summarised, mut reading) = (Vec::new(), None);
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Cleared => cleared = *stored,
            Seen::ModelAsked { task, request, .. } if request.instructions.is_some() => {
                reading = Some((*task, shown(request)));
            }
            Seen::ModelAnswered { task, .. } => {
                summarised.extend(reading.take_if(|(of, _)| of == task).map(|(_, text)| text));
            }
            Seen::ModelFailed { cause, .. } => {
                was_refused |= model::is_refusal(*cause);
            }
            Seen::ModelAsked { request, .. } => {
                reading = None;
                let was_cut = summarised.iter().any(|read| read.contains("…\n\n"));
                let has_reason = was_refused || was_cut || has_overflowed(evidence, *stored);
                let messages = evidence.remembered_at(*stored, cleared).filter_map(label);
                for (id, label) in messages.chain(posts(evidence, *stored, cleared)) {
                    let is_summarised = notes(request, "Summary of earlier messages")
                        && summarised.iter().any(|read| read.contains(&label));
                    let is_omitted = notes(request, "could not be sent to you") && has_reason;
                    let is_known = shown(request).contains(&label) || is_summarised || is_omitted;
                    assert!(is_known, "the message of {id} was forgotten by entry {stored}");
                }
            }
            _ => {}
        }
    }
}

/// The start of its message, which no other has.
fn label(task: &TaskLog) -> Option<(TaskId, String)> {
    Some((task.id(), task.text()?.split_inclusive('>').next()?.to_owned()))
}

/// The label of each post that no `clear` and no edit has followed, by entry `stored`.
fn posts(evidence: &Evidence, stored: Seq, cleared: Seq) -> Vec<(TaskId, String)> {
    let tasks = || evidence.tasks.iter().filter(|task| !task.is_deleted_by(stored));
    let posts = tasks().flat_map(|task| task.posts().map(|(it, post)| (task.id(), it.seq, post)));
    let is_hidden = |seq| {
        let mut since =
            tasks().filter(|it| it.began().is_some_and(|at| (seq..=stored).contains(&at)));
        seq <= cleared
            || since.any(|it| it.accepted.work == Work::Clear || it.accepted.rewinds.is_some())
    };
    let posts = posts.filter(|(_, seq, _)| *seq <= stored && !is_hidden(*seq));
    posts.map(|(id, _, post)| (id, post.text().split_inclusive('>').take(1).collect())).collect()
}

fn shown(request: &ModelRequest) -> String {
    request.messages.iter().map(model::content).collect()
}

fn notes(request: &ModelRequest, words: &str) -> bool {
    matches!(request.messages.first(), Some(Message::Note(note, _)) if note.contains(words))
}

fn has_overflowed(evidence: &Evidence, stored: Seq) -> bool {
    let ends = evidence.turns().into_iter().filter_map(|turn| turn.end());
    ends.into_iter().any(|(seq, ending)| seq <= stored && ending == Ending::Failed(Cause::Context))
}

/// Within a turn, a checkpoint is stored with the answer that it got, or else as the turn fails for what
/// can never be sent. An outage or a wrong setting stores none.
fn changes_the_view_only_with_cause(task: &TaskLog) {
    if task.accepted.work != Work::Message {
        return;
    }
    let facts = Vec::from_iter(task.facts());
    for (place, _) in
        facts.iter().enumerate().filter(|it| matches!(it.1, Fact::Checkpointed { .. }))
    {
        let (before, after) = (&facts[..place], &facts[place + 1..]);
        let is_at_start = !before.iter().any(|fact| matches!(fact, Fact::UserMessage(_)));
        let is_answered =
            matches!(before.last(), Some(Fact::Replied(it)) if it.finish != Finish::Interrupted);
        let is_abandoned = matches!(
            after.first(),
            Some(Fact::TurnEnded { ending: Ending::Failed(Cause::Context | Cause::Filtered), .. })
        );
        assert!(is_at_start || is_answered || is_abandoned, "{} changed the view", task.id());
    }
}
