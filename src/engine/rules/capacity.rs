//! Starting a session's actions, within its `parallelCalls` and `waitingActions` limits.

use super::{check, outcome, prompt, reconcile, siblings};
use crate::domain::Outcome;
use crate::engine::commit::{SessionWriter, Transaction};
use crate::engine::error::LogResult;
use crate::engine::state::{ActionState, Task};

const WAITING_BYTES: usize = 8 << 20;

/// How much of those limits is in use.
struct Load {
    /// Checks, claims, runs and reconciles in flight.
    effects: usize,
    waiting: usize,
    /// Calls in flight that have no result yet. Any of them may be deferred.
    may_wait: usize,
    /// The memory of the tasks that only wait. All are loaded whenever the session is.
    waiting_bytes: usize,
    is_handed_off: bool,
}

/// Starts each check and reconcile that is due and has room. Since a dispatch follows straight on
/// from its check, no tool's time-out runs while it is queued.
pub fn start_actions(session: &mut SessionWriter, is_handed_off: bool) -> LogResult {
    let SessionWriter { tasks, tx, .. } = session;
    let actions = || tasks.iter().flat_map(|task| &task.actions);
    let mut load = Load {
        effects: actions().filter(|it| it.effect.is_some()).count(),
        waiting: actions().filter(|it| it.is_waiting()).count(),
        may_wait: actions().filter(|it| it.effect.is_some() && it.last_result.is_none()).count(),
        waiting_bytes: tasks.iter().filter(|it| !it.has_turn()).map(|it| it.bytes).sum(),
        is_handed_off,
    };
    for start in [start_check, start_reconcile] {
        for task in tasks.iter_mut() {
            (0..task.actions.len()).try_for_each(|index| start(tx, task, index, &mut load))?;
        }
    }
    Ok(())
}

fn start_check(tx: &mut Transaction, task: &mut Task, index: usize, load: &mut Load) -> LogResult {
    task.action_mut(index)?.retry_at.take_if(|at| *at <= tx.now);
    let action = task.action(index)?;
    let (is_unanswered, limit) = (action.last_result.is_none(), tx.limits.waiting_actions);
    // Staff can speak only once the turn has ended, so it must not wait for the owner.
    let makes_way =
        load.is_handed_off && is_unanswered && action.state() == ActionState::AwaitingAnswer;
    let must_wait = makes_way || siblings::is_behind_deferred(task, action);
    let is_due = action.state() == ActionState::Checking
        && action.effect.is_none()
        && action.retry_at.is_none();
    if !must_wait && (!is_due || siblings::awaits_check(task, index)) {
        return Ok(());
    }
    if is_unanswered && load.waiting >= limit {
        let why = format!("This session is at its waitingActions limit of {limit}.");
        prompt::withdraw(tx, task, index);
        outcome::settle(tx, task, index, Outcome::Rejected, &why)?;
    } else if is_unanswered && task.has_turn() && load.waiting_bytes > WAITING_BYTES {
        let why = "This session's waiting actions are too large for it to take another.";
        prompt::withdraw(tx, task, index);
        outcome::settle(tx, task, index, Outcome::Rejected, why)?;
    } else if is_unanswered && load.waiting + load.may_wait >= limit {
        // Wait: whether there is room depends on how the calls in flight end.
    } else if must_wait {
        let why = match makes_way {
            true => "This waits for the user.",
            false => "This has not run yet: it waits for an earlier call to end.",
        };
        outcome::defer(tx, task, index, why)?;
        load.waiting += 1;
    } else if load.effects < tx.limits.parallel_calls && check::start(tx, task, index)? {
        load.effects += 1;
        load.may_wait += usize::from(is_unanswered);
    }
    Ok(())
}

/// Reconciles get only half of `parallelCalls`, so that a hung service cannot stall a turn.
fn start_reconcile(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    load: &mut Load,
) -> LogResult {
    task.action_mut(index)?.is_queued = false;
    if reconcile::due_at(task, task.action(index)?, tx.policy).is_none_or(|due| due > tx.now) {
        return Ok(());
    }
    if load.effects < tx.limits.parallel_calls.div_ceil(2) {
        reconcile::start(tx, task, index)?;
        load.effects += 1;
    } else {
        task.action_mut(index)?.is_queued = true;
    }
    Ok(())
}
