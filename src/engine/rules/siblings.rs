//! The writes of one model message: identical ones run once, and those on one subject in order.

use super::{hold, outcome};
use crate::domain::{Fact, Rejection};
use crate::engine::commit::Transaction;
use crate::engine::error::LogResult;
use crate::engine::state::{Action, ActionState, Task};

pub const DUPLICATE: &str = "This was not run: an earlier call in the same message is identical, and identical calls run once. That call's result stands for both.";

/// The calls that come before an action in its message, nearest first.
fn siblings(task: &Task, index: usize) -> impl Iterator<Item = (usize, &Action)> {
    let reply = task.actions.get(index).map(|action| action.reply);
    let earlier = task.actions.iter().enumerate().take(index).rev();
    earlier.take_while(move |(_, sibling)| Some(sibling.reply) == reply)
}

/// Whether a write cannot yet be compared with an earlier call, whose check is slower.
pub fn awaits_check(task: &Task, index: usize) -> bool {
    let Some(write) = task.actions.get(index).filter(|it| it.is_write()) else { return false };
    siblings(task, index).any(|(_, sibling)| {
        let may_matter = write.subject().is_some() || sibling.call.tool == write.call.tool;
        may_matter && sibling.terms().is_none() && sibling.outcome().is_none()
    })
}

/// Whether a write is identical to an earlier one of its message.
pub fn is_duplicate(task: &Task, index: usize) -> bool {
    let write = task.actions.get(index).filter(|it| it.is_write() && !it.has_begun());
    write.is_some_and(|write| {
        siblings(task, index).any(|(_, it)| it.is_write() && it.is_identical(write))
    })
}

/// Blocks a write while an earlier one in its message, on the same subject, is unsettled. Returns
/// whether the write was blocked or rejected.
pub fn keep_order(tx: &mut Transaction, task: &mut Task, index: usize) -> LogResult<bool> {
    let write = Some(task.action(index)?).filter(|it| !it.has_begun());
    let Some(subject) = write.and_then(Action::subject) else { return Ok(false) };
    let ahead =
        siblings(task, index).find(|(_, it)| it.subject() == Some(subject) && it.is_unsettled());
    match ahead.map(|(behind, action)| (behind, action.is_unknown())) {
        // Nothing says when an unknown outcome will be settled, and every wait needs a deadline.
        Some((_, true)) => outcome::reject(tx, task, index, Rejection::Held, hold::UNSETTLED)?,
        Some((behind, false)) => tx.record(task, Fact::Blocked { action: index, behind }),
        None => return Ok(false),
    }
    Ok(true)
}

/// The write that an action is blocked behind.
pub fn ahead_of<'a>(task: &'a Task, action: &Action) -> Option<&'a Action> {
    let ActionState::Blocked { behind } = action.state() else { return None };
    task.actions.get(behind)
}

/// Whether an action stalls its turn, blocked behind a write that waits on staff or a job.
pub fn is_behind_deferred(task: &Task, action: &Action) -> bool {
    action.last_result.is_none() && ahead_of(task, action).is_some_and(Action::is_waiting)
}
