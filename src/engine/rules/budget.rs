//! Budgets: a model call is made only under a lease that covers its worst case.
//!
//! A lease lives in the head, so spending from it adds no row. One that a restart leaves in doubt
//! is never corrected, and so counts whole.

use super::hold::CLAIM_MS;
use super::{attempt, quota, turn};
use crate::domain::{
    Cause, Charge, ClaimMode, Ending, Lease, LeasedCall, MeterClaim, Millis, OutboxMessage, Price,
    Reservation, Reserved, StopCause, Usage,
};
use crate::engine::command::Handled;
use crate::engine::commit::{Quote, SessionWriter, Transaction};
use crate::engine::error::LogResult;
use crate::engine::state::{EffectId, Phase, SessionState, Task};

/// The longest that a session keeps what it has not spent.
const LEASE_MS: u64 = 10 * 60 * 1000;

/// Clears a model call if the session's lease covers it, and otherwise gives the claim for another.
pub fn quoted(
    SessionWriter { tasks, tx, .. }: &mut SessionWriter,
    effect: EffectId,
    quote: &Quote,
) -> Handled {
    let Some(task) = attempt::find_calling(tasks, effect) else { return Handled::Done };
    let (call, charges) = worst_case(tx, task, quote);
    if let Some(lease) = tx.head.lease.as_mut().filter(|it| covers(it, &charges, tx.now)) {
        lease.call = Some(call);
        return Handled::Cleared;
    }
    let mut after = quota::unsent_corrections(tx);
    after.extend(tx.head.lease.take().map(|lease| lease.closed()));
    // A lease counts for a window after its end, so it is short beside that.
    let lifetime = charges.iter().map(|it| it.window_ms / 10).fold(LEASE_MS, u64::min);
    let reservation = Reservation {
        holder: format!("{} {}", task.id(), task.journal.len()),
        ends_at: tx.now + lifetime.max(CLAIM_MS),
        version: 0,
        charges,
    };
    Handled::Claim(MeterClaim { reservation, mode: ClaimMode::Slice, after })
}

/// No token is shorter than a byte, and what the provider has counted before is known exactly.
fn worst_case(tx: &Transaction, task: &mut Task, quote: &Quote) -> (LeasedCall, Vec<Charge>) {
    let continues = task.compacting.is_none() && task.trial.is_none();
    let spare = if continues { tx.head.spare_bytes } else { 0 };
    let estimate = task.calling().map_or(0, |calling| calling.input_tokens);
    let input =
        Usage { input: quote.bytes.saturating_sub(spare).max(estimate), ..Usage::default() };
    let price = quote.price.map(Price::dearest);
    let worst = Usage { output: quote.output_tokens, ..input }.priced(price);
    let mut charges = quote.meters.clone();
    charges.iter_mut().for_each(|charge| charge.amount = charge.unit.of(worst));
    (LeasedCall { input: input.priced(price), bytes: continues.then_some(quote.bytes) }, charges)
}

fn covers(lease: &Lease, charges: &[Charge], now: Millis) -> bool {
    let Reservation { ends_at, charges: held, .. } = &lease.reservation;
    let fits = |(held, wanted): (&Charge, &Charge)| {
        held.is_on_meter_of(wanted)
            && held.max == wanted.max
            && held.unit.of(lease.spent) + wanted.amount <= held.amount
    };
    now < *ends_at && held.len() == charges.len() && held.iter().zip(charges).all(fits)
}

/// Handles the directory's answer to a claim, even if its call has been abandoned since.
pub fn leased(
    SessionWriter { tasks, tx, .. }: &mut SessionWriter,
    effect: EffectId,
    quote: &Quote,
    MeterClaim { reservation: mut asked, after, .. }: MeterClaim,
    answer: Reserved,
) -> LogResult<Handled> {
    let task = attempt::find_calling(tasks, effect);
    let is_undecided = answer == Reserved::Undecided;
    match (answer, task) {
        (Reserved::Granted(amounts), Some(task)) if tx.now < asked.ends_at => {
            let mut is_brief = task.accepted.options.standalone;
            for (charge, amount) in asked.charges.iter_mut().zip(amounts) {
                is_brief |= amount < charge.amount + charge.amount / 4;
                charge.amount = amount;
            }
            let (call, spent) = (Some(worst_case(tx, task, quote).0), Usage::default());
            tx.head.lease = Some(Box::new(Lease { reservation: asked, spent, is_brief, call }));
            return Ok(Handled::Cleared);
        }
        (Reserved::Over(_), Some(task)) => turn::end(tx, task, Ending::Stopped(StopCause::Budget)),
        (Reserved::Over(_), None) => {}
        (_, task) => {
            let unapplied = after.into_iter().filter(|_| is_undecided);
            let unsent = quota::unsent_corrections(tx);
            for correction in unapplied.chain([asked.corrected(1, &|_| 0)]) {
                if tx.owner.is_some() && !unsent.contains(&correction) {
                    tx.enqueue(OutboxMessage::Correction(correction));
                }
            }
            task.map(|task| attempt::fail(tx, task, Cause::Meters, None)).transpose()?;
        }
    }
    Ok(Handled::Done)
}

/// Gives back the rest of a lease that has ended.
pub fn expire(tx: &mut Transaction, tasks: &[Task]) {
    let Some(lease) = tx.head.lease.as_ref().filter(|_| !is_calling(tasks)) else { return };
    if tx.now >= lease.reservation.ends_at || lease.is_brief && !tasks.iter().any(Task::has_turn) {
        close(tx);
    }
}

pub fn close(tx: &mut Transaction) {
    let Some(lease) = tx.head.lease.take() else { return };
    tx.enqueue(OutboxMessage::Correction(lease.closed()));
    if tx.changes.entries.is_empty() {
        tx.store_head();
    }
}

pub fn deadline(SessionState { head, tasks, .. }: &SessionState) -> Option<Millis> {
    head.lease.as_ref().filter(|_| !is_calling(tasks)).map(|lease| lease.reservation.ends_at)
}

fn is_calling(tasks: &[Task]) -> bool {
    tasks.iter().any(|task| matches!(task.phase, Phase::Calling(_)))
}
