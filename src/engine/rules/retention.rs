//! Erasing standalone tasks after `retentionMs`, an idle conversation after `sessionMs`, and a session
//! of unused uploads.

use super::{erasure, files};
use crate::domain::{Depth, Entry, Head, Millis, Owner};
use crate::engine::commit::SessionWriter;
use crate::engine::context::checkpoint;
use crate::engine::error::LogResult;
use crate::engine::read::TaskStatus;
use crate::engine::state::{Outbox, Task};
use crate::limits::Limits;

/// When the oldest task is to be erased. The task must have closed and the outbox be empty: outbox
/// messages hold arguments, and a caller's erasure cannot find an expired session.
pub fn expiry(head: &Head, tasks: &[Task], outbox: &Outbox) -> Option<Millis> {
    let is_open = || tasks.iter().any(|task| task.id().seq == head.first.max(1) && task.is_open());
    head.expires_at.filter(|_| outbox.entries.is_empty() && !is_open())
}

/// When a conversation is to be deleted. One that still waits for anything is not idle.
pub fn idle_expiry(owner: &Owner, head: &Head, tasks: &[Task], limits: &Limits) -> Option<Millis> {
    let is_idle = owner.listed && owner.name.is_some() && tasks.is_empty();
    (is_idle && limits.session_ms > 0).then_some(head.active_at.saturating_add(limits.session_ms))
}

/// Erases the oldest task if expired, and the session with the last. Returns whether it did.
pub fn expire(session: &mut SessionWriter) -> LogResult<bool> {
    let view = session.view();
    let idle = view.owner.and_then(|it| idle_expiry(it, view.log.head, view.tasks, view.limits()));
    if files::is_abandoned(view) || idle.is_some_and(|at| at <= view.now) {
        return erasure::delete(session, Depth::Messages).map(|()| true);
    }
    if expiry(view.log.head, view.tasks, view.outbox).is_none_or(|at| at > view.now) {
        return Ok(false);
    }
    let oldest = view.log.stored().start;
    let (due, own) = view
        .task_at(oldest)?
        .map(|it| (kept_until(it.status(), view.limits()), it.entries()))
        .unzip();
    if due.is_some_and(|due| due > view.now) {
        // Not stored, since the next wake-up recomputes it.
        session.tx.head.expires_at = due;
        return Ok(false);
    }
    let begins_task =
        |entry: &LogResult<Entry>| entry.as_ref().map_or(true, |it| it.task == it.seq);
    let next = view.log.stored_from(oldest + 1).find(begins_task).transpose()?;
    let Some(next) = next else { return erasure::delete(session, Depth::Messages).map(|()| true) };
    // A write from before an erasure may still be settling among these entries.
    let mut kept = Vec::new();
    let lingering = view.tasks.iter().filter(|task| !view.log.is_current(task.id().seq));
    lingering.flat_map(Task::entries).for_each(|range| checkpoint::insert(&mut kept, range));
    // A late result may lie among the entries of later tasks.
    let mut expired = own.unwrap_or_default();
    expired.extend(checkpoint::without(&kept, oldest..next.seq).filter(|range| !range.is_empty()));
    let SessionWriter { tx, closed, .. } = session;
    files::expire(tx, next.seq)?;
    tx.purge(expired);
    (tx.head.first, tx.head.expires_at) = (next.seq, Some(next.at + tx.limits.retention_ms));
    tx.head.checkpoint.take_if(|holder| *holder < next.seq);
    tx.head.recent.retain(|(task, _)| *task >= next.seq);
    closed.take();
    Ok(true)
}

/// A task that ends late is kept for `repeatMs` more, for its client to read or retry.
fn kept_until(status: TaskStatus, limits: &Limits) -> Millis {
    (status.created_at + limits.retention_ms).max(status.updated_at + limits.repeat_ms)
}
