//! Delivers the outbox at least once. Each destination is served in order, and independently.

use super::effect::{Delivery, Effect};
use super::log_record::LogRecord;
use super::transaction::{Transaction, backoff};
use crate::domain::{Ack, Destination, Millis, OutboxEntry};
use crate::engine::state::{EffectId, Outbox, Route};

const BATCH: usize = 8;

const DELIVERY_MS: u64 = 30_000;

const LONGEST_WAIT_MS: u64 = 5 * 60 * 1000;

/// How long a hook or a webhook is retried. Our own destinations are retried for ever.
const HOOK_PATIENCE_MS: u64 = 24 * 60 * 60 * 1000;

/// Starts a delivery to each destination that has messages due and is not busy or backing off.
pub fn start_due(tx: &mut Transaction) {
    let now = tx.now;
    let overdue = tx.outbox.routes.iter().filter(|route| route.until <= now);
    for effect in Vec::from_iter(overdue.filter_map(|route| Some(route.flight.as_ref()?.0))) {
        tx.stop(effect);
        acknowledge(tx, effect, Ack::Failed);
    }
    while let Some((to, from)) =
        next_destination(tx.outbox, now).and_then(|to| Some((to, tx.owner.clone()?)))
    {
        let due =
            tx.outbox.entries.iter().filter(|it| it.due <= now && it.message.destination() == to);
        // Not batched: a hook or a caller's directory may ack each message differently.
        let singly = !to.is_ours() || to == Destination::Caller;
        let batch = due.take(if singly { 1 } else { BATCH });
        let (ids, messages): (Vec<_>, _) = batch.map(|it| (it.id, it.message.clone())).unzip();
        // Withdrawn before the last try, since a hook that kills the process reports nothing.
        let stale = |it: &OutboxEntry| ids.contains(&it.id) && it.due + HOOK_PATIENCE_MS < now;
        let is_last_try = !to.is_ours() && !tx.withdraw(&stale).is_empty();
        let effect =
            tx.start(|id| Effect::Deliver(id, Delivery { from, to: to.clone(), messages }));
        let earlier = tx.outbox.routes.extract_if(.., |route| route.to == to);
        let (failures, flight) = (earlier.map(|route| route.failures).sum(), Some((effect, ids)));
        tx.outbox.routes.push(Route {
            to,
            flight,
            is_last_try,
            failures,
            until: now + DELIVERY_MS,
        });
    }
}

fn next_destination(Outbox { entries, routes, .. }: &Outbox, now: Millis) -> Option<Destination> {
    let mut due = entries.iter().filter(|it| it.due <= now).map(|it| it.message.destination());
    due.find(|to| !routes.iter().any(|route| route.to == *to && route.until > now))
}

/// Ends a delivery. An ack that comes after the time-out is ignored.
pub fn acknowledge(tx: &mut Transaction, effect: EffectId, ack: Ack) {
    let is_its = |route: &mut Route| route.flight.as_ref().is_some_and(|(id, _)| *id == effect);
    let Some(mut route) = tx.outbox.routes.extract_if(.., is_its).next() else { return };
    let ids = route.flight.take().map(|(_, ids)| ids).unwrap_or_default();
    if ack != Ack::Failed {
        tx.withdraw(&|entry| ids.contains(&entry.id));
        return;
    }
    route.failures += 1;
    // A restart resets the failure count, so the backoff also grows with the messages' age.
    let oldest = tx.outbox.entries.iter().find(|entry| ids.contains(&entry.id));
    let age = oldest.map_or(0, |entry| tx.now.saturating_sub(entry.due));
    route.until = tx.now + backoff(route.failures).max(age / 4).min(LONGEST_WAIT_MS);
    let Route { to, failures, is_last_try, .. } = &route;
    tx.records.push(LogRecord::delivery_failed(tx.owner.as_ref(), to, *failures, *is_last_try));
    tx.outbox.routes.push(route);
}
