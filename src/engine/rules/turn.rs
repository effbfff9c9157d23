//! How tasks take turns in the conversation, are cancelled, and end.

use std::rc::Rc;

use super::{attempt, edit, handoff, outcome, prompt};
use crate::domain::{Accepted, Cause, Ending, Fact, Input, Part, StopCause, TaskId, Work};
use crate::engine::commit::{SessionWriter, Transaction};
use crate::engine::context::checkpoint::RESTATED_RESULT_BYTES;
use crate::engine::error::LogResult;
use crate::engine::state::{Action, Phase, Task};

pub fn create(tx: &mut Transaction, accepted: Accepted) -> Task {
    let accepted = Rc::new(accepted);
    let mut task = Task::new(accepted.clone());
    tx.record(&mut task, Fact::Accepted(accepted));
    task
}

/// Begins a task's first turn. An edit takes effect only now, when all that it discards is known.
pub fn begin(tx: &mut Transaction, task: &mut Task, input: Rc<Input>) -> LogResult {
    if let Some(from) = task.accepted.rewinds {
        edit::rewind(tx, task, from)?;
    }
    tx.record(task, Fact::TurnBegan);
    tx.record(task, Fact::UserMessage(input));
    Ok(())
}

/// Gives a post its turn, which ends at once.
pub fn post(tx: &mut Transaction, task: &mut Task, input: Rc<Input>) {
    tx.record(task, Fact::TurnBegan);
    tx.record(task, Fact::UserMessage(input));
    end(tx, task, Ending::Completed);
}

/// Begins a turn: with a queued message, or to tell the user how a deferred action ended.
pub fn take(tx: &mut Transaction, task: &mut Task) -> LogResult {
    if let Some(queued) = task.queued() {
        let input = tx.log().whole_input(queued)?;
        if input.byline.is_none() {
            return begin(tx, task, input);
        }
        post(tx, task, input);
        return Ok(());
    }
    tx.record(task, Fact::TurnBegan);
    let bytes = reported_bytes(tx, task);
    let mut request = String::from("Tell the user how this ended:");
    for (place, late) in task.late_results.clone().iter().enumerate().skip(task.relayed) {
        request.extend(["\n- ", &late.result.restated(bytes)]);
        tx.record(task, Fact::Relayed(place));
    }
    for action in task.unreported.clone() {
        if let Some(result) = &task.action(action)?.last_result {
            request.extend(["\n- ", &result.restated(bytes)]);
        }
        tx.record(task, Fact::Reported { action });
    }
    tx.record(task, Fact::Resumed(request));
    Ok(())
}

/// How much of each result a report quotes. A turn's opening cannot be compacted, so the results
/// share a byte for each token of the window, which is about a quarter of it.
fn reported_bytes(tx: &Transaction, task: &Task) -> usize {
    let results = task.late_results.len().saturating_sub(task.relayed) + task.unreported.len();
    let window = usize::try_from(tx.head.context.window).ok().filter(|window| *window > 0);
    window.and_then(|it| it.checked_div(results)).unwrap_or(usize::MAX).min(RESTATED_RESULT_BYTES)
}

pub fn cancel_all(
    SessionWriter { tasks, tx, .. }: &mut SessionWriter,
    ids: &[TaskId],
) -> LogResult {
    tasks.iter_mut().filter(|task| ids.contains(&task.id())).try_for_each(|task| cancel(tx, task))
}

/// Stops all that can be stopped. A dispatched write cannot, so the task may end later.
pub fn cancel(tx: &mut Transaction, task: &mut Task) -> LogResult {
    if task.ending().is_some() || task.cancel_requested {
        return Ok(());
    }
    attempt::interrupt(tx, task);
    tx.record(task, Fact::CancelRequested);
    prompt::refuse(tx, task, "The task was stopped before this was approved.", &|_| true)?;
    handoff::withdraw(tx, task)?;
    outcome::cancel_actions(tx, task)?;
    if task.is_answered() {
        end(tx, task, Ending::Canceled);
    }
    Ok(())
}

/// Stops every effect in flight. A write runs until its deadline, since it may yet report.
pub fn stop_effects(tx: &mut Transaction, task: &Task) {
    if let Phase::Calling(Some(calling)) = &task.phase {
        tx.stop(calling.effect);
    }
    for action in &task.actions {
        match action.effect {
            Some((id, deadline)) if action.is_running() && action.is_write() => {
                tx.stop_at(deadline, id)
            }
            Some((id, _)) => tx.stop(id),
            None => {}
        }
    }
}

/// Ends the turn. The task ends too, unless an action still waits.
pub fn end(tx: &mut Transaction, task: &mut Task, ending: Ending) {
    if task.has_turn() {
        let context = tx.head.context;
        tx.record(task, Fact::TurnEnded { ending, context });
    }
    conclude(tx, task);
}

/// Ends a task that has nothing left to wait for or to tell.
pub fn conclude(tx: &mut Transaction, task: &mut Task) {
    let call = task.actions.first().filter(|_| task.accepted.work == Work::Call);
    // A cancel cannot hide a write that ran.
    let call = call.filter(|action| !task.cancel_requested || action.is_dispatched_write());
    let ending = match task.phase {
        Phase::Idle(_) if let Some(action) = call => ending_of_call(action),
        Phase::Idle(_) | Phase::Queued(_) if task.cancel_requested => Ending::Canceled,
        Phase::Idle(ending) if !task.wants_turn() => ending,
        _ => return,
    };
    if task.actions.iter().all(|action| action.outcome().is_some()) {
        tx.record(task, Fact::Ended(ending));
    }
}

fn ending_of_call(action: &Action) -> Ending {
    let mut parts = action.last_result.iter().flat_map(|result| &result.parts);
    if action.is_unknown() {
        Ending::Stopped(StopCause::UnknownOutcome)
    } else if parts.any(|part| matches!(part, Part::Fault(_))) {
        Ending::Failed(Cause::Tool)
    } else {
        Ending::Completed
    }
}
