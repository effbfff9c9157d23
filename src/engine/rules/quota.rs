//! Quotas: looked at before anyone is asked, reserved just before a dispatch, and given back by a
//! write that changed nothing.

use std::rc::Rc;

use super::approval::{self, NOT_PREPARED};
use super::hold::{CLAIM_MS, TRIES};
use super::outcome;
use crate::domain::{
    ActionId, Charge, ClaimMode, Excess, Fact, MeterClaim, OutboxMessage, Outcome, Quota,
    Rejection, Reservation, Reserved,
};
use crate::engine::commit::{Effect, SessionWriter, TaskScope, Transaction, backoff};
use crate::engine::error::LogResult;
use crate::engine::state::Task;

/// Asks whether the action's quotas have room, unless that is known. Returns whether it asked.
pub fn peek(tx: &mut Transaction, task: &mut Task, index: usize) -> LogResult<bool> {
    let is_known = task.action(index)?.clearance.is_peeked;
    let Some(claim) = claim(tx, task, index, ClaimMode::Peek)?.filter(|_| !is_known) else {
        return Ok(false);
    };
    send(tx, task, index, claim).map(|()| true)
}

/// Reserves the action's quotas, unless it has them. Returns whether it lacked them.
pub fn reserve(tx: &mut Transaction, task: &mut Task, index: usize) -> LogResult<bool> {
    let action = task.action(index)?;
    let (is_reserved, tries) = (action.clearance.is_reserved, action.reservations.len());
    let Some(claim) = claim(tx, task, index, ClaimMode::Exact)?.filter(|_| !is_reserved) else {
        return Ok(false);
    };
    if tries >= TRIES as usize {
        let why = "This was not run: we could not make sure that it is within its quota.";
        return outcome::settle(tx, task, index, Outcome::Failed, why).map(|()| true);
    }
    tx.record(task, Fact::Reserving(index, Rc::new(claim.reservation.clone())));
    send(tx, task, index, claim).map(|()| true)
}

/// None if the action has no quota. Each claim gives back the action's earlier ones.
fn claim(
    tx: &Transaction,
    task: &Task,
    index: usize,
    mode: ClaimMode,
) -> LogResult<Option<MeterClaim>> {
    let action = task.action(index)?;
    let prepared = action.prepared.as_ref().ok_or(NOT_PREPARED)?;
    if prepared.terms.quotas.is_empty() {
        return Ok(None);
    }
    let charge = |quota: &Quota| Charge {
        is_forced: prepared.excesses.iter().any(|it| it.quota == *quota),
        ..quota.into()
    };
    let reservation = Reservation {
        holder: format!("{} {}", task.action_id(index), action.reservations.len()),
        ends_at: tx.now + CLAIM_MS,
        version: 0,
        charges: prepared.terms.quotas.iter().map(charge).collect(),
    };
    let mut after = unsent_corrections(tx);
    after.extend(action.reservations.iter().map(|it| it.corrected(1, &|_| 0)));
    Ok(Some(MeterClaim { reservation, mode, after }))
}

pub fn unsent_corrections(tx: &Transaction) -> Vec<Reservation> {
    let unsent = tx.outbox.messages().filter_map(|message| match message {
        OutboxMessage::Correction(correction) => Some(correction.clone()),
        _ => None,
    });
    unsent.collect()
}

fn send(tx: &mut Transaction, task: &mut Task, index: usize, claim: MeterClaim) -> LogResult {
    let action = task.action_id(index);
    let effect = tx.start(|id| Effect::Reserve(id, TaskScope::of(task), action, claim));
    task.action_mut(index)?.effect =
        Some((effect, tx.now + tx.limits.tool_timeout_ms.max(CLAIM_MS)));
    Ok(())
}

/// Handles the directory's answer to a claim.
pub fn reserved(
    session: &mut SessionWriter,
    id: ActionId,
    claim: &MeterClaim,
    answer: Reserved,
) -> LogResult {
    let (tx, task) = session.task(id.task)?;
    let action = task.action_mut(id.index)?;
    match answer {
        Reserved::Over(found) => return exceed(tx, task, id.index, &found),
        // The quotas are enforced before the dispatch, so a look that fails stops nothing.
        _ if claim.mode == ClaimMode::Peek => action.clearance.is_peeked = true,
        Reserved::Granted(_) if tx.now <= claim.reservation.ends_at => {
            action.clearance.is_reserved = true
        }
        _ => {
            action.retry_at = Some(tx.now + backoff(action.reservations.len() as u32));
            return Ok(());
        }
    }
    approval::proceed(tx, task, id.index)
}

fn exceed(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    found: &[(usize, u64)],
) -> LogResult {
    let quotas = &task.action(index)?.terms().ok_or(NOT_PREPARED)?.quotas;
    let excess =
        |&(place, used)| Some(Excess { quota: <[Quota]>::get(quotas, place).cloned()?, used });
    let excesses: Vec<Excess> = found.iter().filter_map(excess).collect();
    let may_be_approved = !excesses.is_empty() && excesses.iter().all(|it| it.quota.over.is_some());
    tx.record(task, Fact::OverQuota(index, excesses));
    if may_be_approved {
        return approval::proceed(tx, task, index);
    }
    let why = "This was not run: it would pass a limit on how much may be done for now.";
    outcome::reject(tx, task, index, Rejection::OverQuota, why)
}

/// Corrects the reservations of an action that has just been settled. `before` is the outcome that
/// it had until then.
pub fn settle(
    tx: &mut Transaction,
    task: &Task,
    index: usize,
    before: Option<Outcome>,
) -> LogResult {
    let action = task.action(index)?;
    let counts = |outcome: Option<Outcome>| outcome.is_none_or(|it| !it.did_nothing());
    let counts_now = counts(action.outcome()) && action.was_dispatched;
    if counts_now == counts(before) {
        return Ok(());
    }
    // The claim that led to a dispatch gave back all the earlier ones.
    let first = if action.was_dispatched { action.reservations.len().saturating_sub(1) } else { 0 };
    let version = task.journal.len() as u64;
    for reservation in action.reservations.iter().skip(first) {
        let amount = |charge: &Charge| if counts_now { charge.amount } else { 0 };
        tx.enqueue(OutboxMessage::Correction(reservation.corrected(version, &amount)));
    }
    Ok(())
}
