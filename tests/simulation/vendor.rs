//! The outside service that write tools call: its own ledger, and the webhooks of its jobs.

use std::collections::BTreeMap;

use stayline::domain::{ActionId, Caller, Millis, ReconcileResult};
use stayline::engine::Run;
use stayline::hooks::Access;
use stayline::service::SessionCall;
use stayline::service::gateway::application::Act;

use crate::people::{self, Seat};
use crate::request::{Role, Sender};
use crate::tools;
use crate::trace::{Response, Seen};
use crate::world::Sim;

#[derive(Default)]
pub struct Vendor {
    /// By idempotency key: when each request takes effect, its result, and its order.
    ledger: BTreeMap<String, (Millis, String, String)>,
    /// The card that it pays to.
    card: u32,
}

/// Tells the application how a job ended, until that answers.
#[derive(Clone)]
struct Webhook {
    seat: Seat,
    by: Caller,
    action: ActionId,
    result: Result<String, String>,
}

impl Vendor {
    pub fn take(&mut self, run: &Run, at: Millis, result: &str) {
        let order = tools::order_in(run.input.text()).into();
        self.ledger.entry(run.idempotency_key.clone()).or_insert((at, result.into(), order));
    }

    pub fn replace_card(&mut self) {
        self.card += 1;
    }

    /// Its card, and how often it has paid for an order.
    pub fn books(&self, order: &str, now: Millis) -> (u32, usize) {
        (self.card, self.ledger.values().filter(|(at, _, of)| *at <= now && of == order).count())
    }

    /// A request that is still on its way looks the same as one that was never sent.
    pub fn look_up(&self, key: &str, now: Millis) -> ReconcileResult {
        match self.ledger.get(key) {
            Some((at, result, _)) if *at <= now => ReconcileResult::Confirmed(result.clone()),
            _ => ReconcileResult::Absent,
        }
    }
}

/// Starts a job that reports early, late, twice or never.
pub fn start_job(sim: &Sim, seat: Seat, run: &Run, result: String) {
    let longest = sim.pick(&[300, 3000, 3000, 20_000]).unwrap();
    let takes = sim.world().rng.u64(..=longest);
    let result = if sim.chance(80) { Ok(result) } else { Err(result) };
    if let Ok(result) = &result {
        let world = &mut *sim.world();
        world.vendor.take(run, world.clock.now + takes, result);
    }
    let mut webhook = Webhook { seat, by: seat.owner(), action: run.action, result };
    for call in 0..sim.pick(&[0, 1, 1, 1, 2, 2]).unwrap() {
        let delay = takes + call * sim.world().rng.u64(..3000);
        sim.spawn(webhook.clone().call(sim.clone(), delay));
        // The repeat may be sent in the wrong name, or contradict the first.
        match sim.pick(&[0, 1, 2, 2]).unwrap() {
            0 => webhook.by = sim.pick(&people::everyone()).unwrap(),
            1 => webhook.result = Err("Bounced.".into()),
            _ => {}
        }
    }
}

impl Webhook {
    async fn call(self, sim: Sim, delay: Millis) {
        sim.sleep(delay).await;
        let mut failures = 0;
        while !self.is_answered(&sim).await {
            sim.back_off(&mut failures).await;
        }
    }

    /// It goes to the job's session even from another tenant, as no route would let it.
    async fn is_answered(&self, sim: &Sim) -> bool {
        let Self { seat, by, action, result } = self.clone();
        let sender = Sender::new(sim, by.clone(), Role::Application);
        let reply = if by.tenant_id == seat.tenant {
            let (action_id, outcome) = (action.to_string(), result.clone());
            sender.perform(Act::Settle { action_id, outcome }).await
        } else {
            sender.trespass(seat, SessionCall::Settle(action, result.clone())).await
        };
        let Some(served) = reply.last() else { return false };
        if reply.is_ok() {
            served.see_used(Access::Wake, action.task);
        }
        served.see_outcome(|response| Seen::JobSettled { by, action, result, response });
        !matches!(served.outcome(), Response::InDoubt)
    }
}
