//! Getting past a request that the provider refuses.
//!
//! Its error does not reliably say why, so the turn tries other views: without files, without
//! what was refused before, then with the older turns summarised, then without them. A view is kept
//! only if the model answers with it, so a wrong setting or an outage costs no history.

use std::ops::Range;
use std::rc::Rc;

use super::{compaction, turn};
use crate::domain::{Cause, Ending, Fact, Seq, Work};
use crate::engine::commit::{LogRecord, Transaction};
use crate::engine::context::ModelView;
use crate::engine::error::LogResult;
use crate::engine::state::Task;

/// How many requests may be refused on the way to one answer.
const REFUSALS: u32 = 6;

/// The fewest input tokens that make a useful summary.
const LEAST_SUMMARY_INPUT: u64 = 100;

const SUMMARY_REFUSALS: u32 = 3;

/// Sets up another view after a request for an answer was refused. Returns whether it found one.
pub fn work_around(tx: &mut Transaction, task: &mut Task, cause: Cause) -> LogResult<bool> {
    if task.tries.refusals >= REFUSALS {
        return Ok(false);
    }
    let view = compaction::view(tx, task)?;
    let is_overflow = cause == Cause::Context;
    let was_answered = view.last_answer().is_some() || view.checkpoint.summary.is_some();
    // Blame a content filter on the newest messages, unless it stopped the previous turn too.
    let is_repeated = view.checkpoint.filtered > view.last_answer();
    let may_be_older = is_overflow || was_answered && (cause != Cause::Filtered || is_repeated);
    let cut = compaction::choose_cut(tx, task, &view, is_overflow).filter(|_| may_be_older);
    match (view.unanswered(compaction::turn_start(task)), cut) {
        _ if has_one_try_left(task) => return try_least(tx, task, view),
        _ if let Some(entries) = suspect_media(tx, task, &view, is_overflow) => {
            compaction::try_without_media(tx, task, entries)?
        }
        (Some(entries), cut) if view.was_refused || cut.is_none() => {
            try_without(tx, task, view, entries)?
        }
        (_, Some(entries)) => tx.record(task, Fact::Compacting(entries)),
        _ if view.checkpoint.has_results() => try_without(tx, task, view, 0..0)?,
        _ if is_repeated || cause != Cause::Filtered => return try_least(tx, task, view),
        _ => return Ok(false),
    }
    Ok(true)
}

/// The entries whose files are likeliest to blame: the old ones for an overflow, and otherwise those
/// that the provider has never accepted. Failing that, all.
fn suspect_media(
    tx: &Transaction,
    task: &Task,
    view: &ModelView,
    is_overflow: bool,
) -> Option<Range<Seq>> {
    let end = tx.log().next_seq();
    let first =
        if is_overflow { Some(1..compaction::turn_start(task)) } else { view.unanswered(end) };
    [first, Some(1..end)].into_iter().flatten().find(|it| !view.media_in(it.clone()).is_empty())
}

/// Some servers crash on a file. So once a turn has failed, the next that fails the same way tries
/// without the files that were never answered. Returns whether there are any.
pub fn work_around_crash(tx: &mut Transaction, task: &mut Task) -> LogResult<bool> {
    if tx.head.files.is_none() {
        return Ok(false);
    }
    let view = compaction::view(tx, task)?;
    let entries = view.unanswered(compaction::turn_start(task));
    match entries.filter(|it| view.has_failed && !view.media_in(it.clone()).is_empty()) {
        Some(entries) => compaction::try_without_media(tx, task, entries).map(|()| true),
        None => Ok(false),
    }
}

fn has_one_try_left(task: &Task) -> bool {
    task.tries.refusals + 1 == REFUSALS
}

/// The last resort: only this turn, with earlier writes reduced to tool and outcome. Returns
/// whether that view is any smaller.
fn try_least(tx: &mut Transaction, task: &mut Task, mut view: ModelView) -> LogResult<bool> {
    let (items, start) = (view.items.len(), compaction::turn_start(task));
    view.omit(tx.log(), 1..start)?;
    let checkpoint = Rc::make_mut(&mut view.checkpoint);
    let is_less = checkpoint.drop_arguments() | checkpoint.summary.take().is_some();
    let is_less = is_less || view.items.len() < items;
    if is_less {
        compaction::try_view(tx, task, view);
    }
    Ok(is_less)
}

/// Handles a summary request that will not be retried unchanged.
pub fn give_up_summary(tx: &mut Transaction, task: &mut Task, cause: Cause) -> LogResult {
    let (view, entries) =
        (compaction::view(tx, task)?, task.compacting.clone().unwrap_or_default());
    let may_be_size =
        cause == Cause::Context || cause == Cause::Rejected && task.tries.refused.is_some();
    let can_shrink = task.tries.summary_refusals < SUMMARY_REFUSALS
        && task.tries.refusals + 1 < REFUSALS
        && compaction::summary_budget(task, &view, &entries, tx.head.context.window)
            > LEAST_SUMMARY_INPUT;
    match task.tries.refused {
        // The next attempt reads less.
        _ if may_be_size && can_shrink => {}
        _ if task.accepted.work == Work::Compact => turn::end(tx, task, Ending::Failed(cause)),
        Some(_) => do_without_summary(tx, task, view, entries, cause)?,
        None => tx.record(task, Fact::NotCompacted(cause)),
    }
    Ok(())
}

/// `view` cannot be sent, and the summary of its `entries` failed for `cause`.
pub fn do_without_summary(
    tx: &mut Transaction,
    task: &mut Task,
    view: ModelView,
    entries: Range<Seq>,
    cause: Cause,
) -> LogResult {
    if cause.is_refusal()
        && has_one_try_left(task)
        && try_least(tx, task, compaction::view(tx, task)?)?
    {
        return Ok(());
    }
    let start = compaction::turn_start(task);
    let earlier = view.unanswered(start).or(Some(entries).filter(|it| it.end <= start));
    match earlier.filter(|_| task.tries.refusals < REFUSALS) {
        // Only a refusal justifies omitting entries. After other failures a summary may work later.
        Some(entries) if cause.is_refusal() => try_without(tx, task, view, entries)?,
        _ if cause.is_refusal() => {
            turn::end(tx, task, Ending::Failed(task.tries.refused.unwrap_or(Cause::Context)))
        }
        _ => turn::end(tx, task, Ending::Failed(cause)),
    }
    Ok(())
}

fn try_without(
    tx: &mut Transaction,
    task: &mut Task,
    mut view: ModelView,
    entries: Range<Seq>,
) -> LogResult {
    view.omit(tx.log(), entries)?;
    compaction::try_view(tx, task, view);
    Ok(())
}

/// Fails the turn. Messages that a content filter stopped are never sent again.
pub fn fail_turn(tx: &mut Transaction, task: &mut Task, cause: Cause) -> LogResult {
    if cause == Cause::Filtered {
        let mut view = ModelView::read(tx.log())?;
        if let Some(entries) = view.unanswered(tx.log().next_seq()) {
            Rc::make_mut(&mut view.checkpoint).filtered = Some(tx.head.last);
            omit(tx, task, view, entries)?;
        }
    }
    turn::end(tx, task, Ending::Failed(cause));
    Ok(())
}

/// Hides `entries` for good, with no summary.
pub fn omit(
    tx: &mut Transaction,
    task: &mut Task,
    mut view: ModelView,
    entries: Range<Seq>,
) -> LogResult {
    view.omit(tx.log(), entries)?;
    compaction::set_view(tx, task, view);
    tx.records.push(LogRecord::omission(task));
    Ok(())
}
