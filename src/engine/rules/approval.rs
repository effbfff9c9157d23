//! From a checked action to its dispatch: who must agree, and what it must hold first.

use super::{hold, outcome, prompt, quota, siblings};
use crate::domain::{
    ActionId, Fact, Hold, HoldKind, Outcome, Question, Rejection, Step, ToolVersion,
};
use crate::engine::commit::{Effect, Run, SessionWriter, TaskScope, Transaction, backoff};
use crate::engine::error::{LogError, LogResult};
use crate::engine::state::{Action, Task};

pub const NOT_PREPARED: LogError = LogError::Invariant("an action went on without its terms");

/// Dispatches the action if these exact terms have every approval they need, or else asks for the
/// next.
pub fn proceed(tx: &mut Transaction, task: &mut Task, index: usize) -> LogResult {
    let action = task.action(index)?;
    let next = next_step(tx, action)?;
    let role = next.as_ref().and_then(|(_, step)| step.role.clone());
    let role = role.filter(|_| !tx.policy.single_user);
    // The slot comes first, so that a caller who is past the limit holds no subject.
    let slot = role.as_ref().map(|_| HoldKind::Slot);
    let holds =
        Vec::from_iter(slot.into_iter().chain(action.is_write().then_some(HoldKind::Subject)));
    match (next, role) {
        (Some(_), _) if quota::peek(tx, task, index)? => Ok(()),
        // The caller's own prompt takes no hold, since it may stay open for a day.
        (Some(step), None) => prompt::open_step(tx, task, index, Question::Permission, step),
        _ if siblings::keep_order(tx, task, index)? || hold::claim(tx, task, index, &holds)? => {
            Ok(())
        }
        (Some(step), Some(role)) => {
            prompt::open_step(tx, task, index, Question::Approval { role }, step)?;
            let why = "This has not run yet: it waits for a member of staff to approve it.";
            outcome::defer(tx, task, index, why)
        }
        _ if quota::reserve(tx, task, index)? => Ok(()),
        _ => dispatch(tx, task, index),
    }
}

/// The first step that lacks an approval, and its place.
fn next_step(tx: &Transaction, action: &Action) -> LogResult<Option<(usize, Step)>> {
    let prepared = action.prepared.as_ref().ok_or(NOT_PREPARED)?;
    // A single user has every role, and so answers for all the steps at once.
    let is_informed = prepared.consents.iter().any(|it| it.excesses == prepared.excesses.len());
    if tx.policy.single_user && is_informed {
        return Ok(None);
    }
    let is_its_grant = |grant: &ToolVersion| grant.covers(&action.call.tool, &prepared.terms);
    let is_granted = action.clearance.is_granted || tx.head.grants.iter().any(is_its_grant);
    let lacks = |step: &Step, approvals: usize| {
        approvals < step.count && (step.role.is_some() || !is_granted)
    };
    let mut steps = prepared.steps().into_iter().enumerate();
    Ok(steps.find(|(_, (step, by))| lacks(step, by.len())).map(|(place, (step, _))| (place, step)))
}

/// Handles a directory's answer to an action's claim.
pub fn claimed(session: &mut SessionWriter, id: ActionId, hold: Hold) -> LogResult {
    let (tx, task) = session.task(id.task)?;
    let action = task.action_mut(id.index)?;
    let claim = action.claims.last().ok_or(LogError::Invariant("an action made no claim"))?;
    match (hold, claim.kind) {
        (Hold::Granted { inherited_key }, kind) => {
            let was_shown = action.prepared.as_ref().is_some_and(|prepared| {
                prepared.terms.preview.is_some() && !prepared.consents.is_empty()
            });
            tx.record(task, Fact::Claimed { action: id.index, inherited_key });
            // Another write may have changed the facts before the hold was ours, so the action is
            // left to be checked again.
            if was_shown && kind == HoldKind::Subject {
                Ok(())
            } else {
                proceed(tx, task, id.index)
            }
        }
        (Hold::Undecided, _) => {
            action.retry_at = Some(tx.now + backoff(claim.tries));
            Ok(())
        }
        (Hold::Taken, HoldKind::Subject) => {
            outcome::reject(tx, task, id.index, Rejection::Held, hold::UNSETTLED)
        }
        (Hold::Taken, HoldKind::Slot) => {
            let why = format!(
                "This user is at the waitingActions limit of {} approvals that wait on staff.",
                tx.limits.waiting_actions
            );
            outcome::settle(tx, task, id.index, Outcome::Rejected, &why)
        }
    }
}

fn dispatch(tx: &mut Transaction, task: &mut Task, index: usize) -> LogResult {
    let (run, terms) = (run_of(task, index)?, task.action(index)?.terms().ok_or(NOT_PREPARED)?);
    let deadline = tx.now.saturating_add(terms.timeout_ms.unwrap_or(tx.limits.tool_timeout_ms));
    if terms.writes() {
        hold::release(tx, task, index, HoldKind::Slot)?;
    }
    tx.record(task, Fact::Dispatched { action: index, deadline });
    let effect = tx.start(|id| Effect::Run(id, TaskScope::of(task), run));
    task.action_mut(index)?.effect = Some((effect, deadline));
    Ok(())
}

/// What an action's tool is given.
pub fn run_of(task: &Task, index: usize) -> LogResult<Run> {
    let action = task.action(index)?;
    let prompts = task.prompts.iter().filter(|prompt| prompt.action == index);
    let answered = prompts.filter_map(|prompt| {
        Some((prompt.question.key()?.to_owned(), prompt.resolution.as_ref()?.answer.clone()))
    });
    Ok(Run {
        action: task.action_id(index),
        tool: action.call.tool.clone(),
        input: action.terms().ok_or(NOT_PREPARED)?.input.clone(),
        idempotency_key: task.idempotency_key(index),
        answers: action.given.iter().cloned().chain(answered).collect(),
        state: action.saved.clone(),
    })
}
