//! Decisions on an action by an approver, an operator, or the code that runs its outside job.

use super::change::{Change, change, unchanged};
use super::{amend, outcome, prompt, reconcile};
use crate::domain::{
    ActionId, Answer, Caller, Decider, Decision, GrantScope, ItemId, Outcome, Part,
    ReconcileResult, Ruling, Settler,
};
use crate::engine::command::Handled;
use crate::engine::error::{Error, Result};
use crate::engine::read::SessionView;
use crate::engine::state::{Action, ActionState, Task};
use crate::text;

/// A reason must fit in one audit row together with the arguments.
const REASON_BYTES: usize = 64 * 1024;

pub fn decide<'a>(
    view: SessionView,
    caller: &'a Caller,
    id: ItemId,
    decision: Decision,
) -> Result<Change<'a>> {
    let (task, _) = view.decidable(caller, id)?;
    let decider = decider(&task, caller, &decision);
    match (id, decision.ruling) {
        (ItemId::Approval(id), Ruling::Approval { hash, approved }) => {
            let is_decided = is_decided(&task, id.index, caller, &hash, approved)?;
            if let Some(input) = &decision.input {
                amend::check_unchanged(&task, id.index, input)?;
            }
            if is_decided {
                return unchanged(Handled::Done);
            }
            let answer = if approved { Answer::Allow(GrantScope::Once) } else { Answer::Deny };
            change(move |session| {
                let (tx, task) = session.task(id.task)?;
                prompt::answer(tx, task, id.index, answer, decider)
            })
        }
        (ItemId::Unknown(id), Ruling::Outcome(result)) => {
            if is_settled(view, task.action(id.index)?, &result)? {
                return unchanged(Handled::Done);
            }
            let by = Settler::Operator { actor: decider.by, reason: decider.reason };
            change(move |session| {
                let (tx, task) = session.task(id.task)?;
                reconcile::conclude(tx, task, id.index, result, by)
            })
        }
        (ItemId::Approval(_), _) => {
            Err(Error::Unfit("this is an approval: send preparedHash and approved".into()))
        }
        (ItemId::Handoff(_), _) => {
            Err(Error::Unfit("this is a handoff: claim it, send messages, and release it".into()))
        }
        (ItemId::Unknown(_), _) => {
            Err(Error::Unfit("this is an unknown outcome: send outcome".into()))
        }
    }
}

pub fn decider(task: &Task, caller: &Caller, decision: &Decision) -> Decider {
    let reason = decision.reason.as_ref().filter(|_| !task.erased);
    let reason = reason.map(|reason| text::cut(reason, REASON_BYTES).into());
    Decider { by: caller.actor_id.clone(), reason, surface: decision.surface.clone() }
}

/// Whether the approval already has this decision. Fails if the decision conflicts with it.
pub fn is_decided(
    task: &Task,
    index: usize,
    caller: &Caller,
    hash: &str,
    approved: bool,
) -> Result<bool> {
    let prompt = task.prompt(index)?;
    if prompt.prepared.as_ref().is_none_or(|prepared| *prepared.hash != *hash) {
        return Err(Error::Conflict("preparedHash is not that of this approval"));
    }
    let prepared = task.action(prompt.action)?.prepared.as_ref();
    let counts = || {
        prompt.question.role().is_some() && prepared.is_some_and(|it| it.counts(&caller.actor_id))
    };
    match &prompt.resolution {
        _ if approved && prompt.seconders.contains(&caller.actor_id) => Ok(true),
        None if approved && counts() => {
            Err(Error::Conflict("you have approved this call already, so it needs someone else"))
        }
        None => Ok(false),
        Some(it) if it.by.is_none() => {
            Err(Error::Conflict("this approval expired, or was withdrawn"))
        }
        Some(it) if (it.answer != Answer::Deny) == approved => Ok(true),
        Some(_) => Err(Error::Conflict("this approval was decided otherwise")),
    }
}

/// Whether the unknown outcome is already settled this way. Fails on a conflict, or if too soon.
fn is_settled(view: SessionView, action: &Action, result: &ReconcileResult) -> Result<bool> {
    match (action.state(), result) {
        (ActionState::Unknown { deadline, .. }, ReconcileResult::Absent) => {
            match reconcile::absent_from(deadline, view.limits()).saturating_sub(view.now) {
                0 => Ok(false),
                wait => Err(Error::TooSoon(wait.div_ceil(1000))),
            }
        }
        (ActionState::Unknown { .. }, _) => Ok(false),
        (ActionState::Settled(Outcome::Confirmed), ReconcileResult::Confirmed(_))
        | (ActionState::Settled(Outcome::Absent), ReconcileResult::Absent) => Ok(true),
        _ => Err(Error::Conflict("this outcome was settled otherwise")),
    }
}

/// Records the result of an outside job, from the task's owner or an operator.
pub fn settle_job<'a>(
    view: SessionView,
    caller: &'a Caller,
    id: ActionId,
    result: Result<String, String>,
) -> Result<Change<'a>> {
    let (outcome, text) =
        result.map_or_else(|why| (Outcome::Failed, why), |text| (Outcome::Confirmed, text));
    let task = view.any_task(id.task)?;
    let owner = &task.accepted.caller;
    let is_entitled = owner.is(caller) || view.policy.is_operator_for(caller, owner);
    let action = task.actions.get(id.index).filter(|_| is_entitled).ok_or(Error::NotFound)?;
    match action.outcome().filter(|_| !action.takes_late_result()) {
        _ if !action.was_dispatched => {
            return Err(Error::Conflict("this action was never dispatched"));
        }
        Some(settled) if settled == outcome || !action.is_write() => {
            return unchanged(Handled::Done);
        }
        Some(_) => return Err(Error::Conflict("this action was settled otherwise")),
        None => {}
    }
    change(move |session| {
        let (tx, task) = session.task(id.task)?;
        let action = task.action_mut(id.index)?;
        // The tool may still be running, and must not be aborted before its time-out.
        if action.is_running()
            && let Some((effect, deadline)) = action.effect.take()
        {
            tx.stop_at(deadline, effect);
        }
        prompt::withdraw(tx, task, id.index);
        let by = Settler::Host { actor: caller.actor_id.clone() };
        outcome::settle_as(tx, task, id.index, outcome, vec![Part::Text(text)], by)
    })
}
