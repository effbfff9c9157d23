//! Editing a message. The discarded answers' writes still happened, so the model is told of them,
//! and gets their stored results if it repeats them.

use std::ops::Range;

use super::{compaction, hold};
use crate::domain::{ActionRef, Fact, Outcome, Part, Seq};
use crate::engine::commit::Transaction;
use crate::engine::context::{ModelView, checkpoint};
use crate::engine::error::LogResult;
use crate::engine::read::SessionView;
use crate::engine::state::{Action, LogView, Task};

/// Discards the conversation from entry `from` up to the turn that `task` is about to begin.
pub fn rewind(tx: &mut Transaction, task: &mut Task, from: Seq) -> LogResult {
    let writes = writes_in(tx.log(), from..tx.entry_for(task))?;
    if !writes.is_empty() {
        tx.record(task, Fact::Inherited(writes));
    }
    let checkpoint = checkpoint::rewound(tx.log(), from..tx.entry_for(task))?;
    let view = ModelView::through(tx.log(), checkpoint)?;
    compaction::set_view(tx, task, view);
    Ok(())
}

/// The writes made in `entries`, and those that the first entry inherited.
fn writes_in(log: LogView, entries: Range<Seq>) -> LogResult<Vec<ActionRef>> {
    let mut writes: Vec<ActionRef> = Vec::new();
    for entry in log.entries(entries.clone()) {
        let entry = entry?;
        for fact in entry.facts.iter().filter(|_| log.is_current(entry.task)) {
            let write = |action: &usize| ActionRef { task: entry.task, action: *action };
            match fact {
                // What a later edit inherited is also in `entries`, or rejoins the conversation.
                Fact::Inherited(earlier) if entry.seq == entries.start => writes.extend(earlier),
                Fact::Deferred { action, result, .. } | Fact::Settled { action, result, .. }
                    if result.wrote.is_some() && !result.outcome.did_nothing() =>
                {
                    writes.push(write(action))
                }
                // A late result may yet overturn an absent one.
                Fact::SettledLate { action, result, .. }
                    if result.outcome.did_nothing() && result.outcome != Outcome::Absent =>
                {
                    writes.retain(|it| *it != write(action))
                }
                _ => {}
            }
        }
    }
    Ok(writes)
}

/// If `write` repeats an inherited write: the original, and the result to give the model.
pub fn repeated(
    view: SessionView,
    task: &Task,
    write: &Action,
) -> LogResult<Option<(ActionRef, Outcome, Vec<Part>)>> {
    if !write.is_write() || write.has_begun() || write.last_result.is_some() {
        return Ok(None);
    }
    for first in task.inherited.iter().rev() {
        let earlier = view.task_at(first.task)?;
        let action = earlier.as_ref().and_then(|task| task.actions.get(first.action));
        let same = action.filter(|it| it.subject() == write.subject() && it.is_identical(write));
        let result = same.and_then(|it| it.last_result.as_ref());
        match result.map(|it| view.whole_result(it)).transpose()? {
            Some(it) if it.outcome == Outcome::Confirmed => {
                let edit = it.edit_note().map(|note| Part::Text(note + "\n"));
                return Ok(Some((*first, it.outcome, [edit.as_slice(), &it.parts].concat())));
            }
            Some(it) if !it.outcome.did_nothing() => {
                let notice = Part::Text(format!("{} Its result so far: ", hold::UNSETTLED));
                return Ok(Some((*first, Outcome::Rejected, [&[notice], &it.parts[..]].concat())));
            }
            _ => {}
        }
    }
    Ok(None)
}
