//! People who work the inbox: they approve, edit, deny, repeat, race, misquote and overreach.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::json;
use stayline::domain::{Caller, Decision, InboxItem, ItemKind, ReconcileResult, Ruling};
use stayline::hooks::Access;
use stayline::json::Json;
use stayline::protocol::http::Body;
use stayline::service::SessionCall;

use crate::client;
use crate::decision::{Particulars, Shown};
use crate::people::{self, Seat, TENANTS};
use crate::request::{Role, Sender};
use crate::trace::{Seen, Target};
use crate::world::Sim;

#[derive(Default)]
pub struct Staff {
    /// Every item that anyone was shown, open or not.
    shown: RefCell<Vec<(Seat, InboxItem)>>,
}

#[derive(serde::Deserialize)]
struct Page {
    items: Vec<InboxItem>,
}

impl Staff {
    pub async fn act(self: Rc<Self>, sim: Sim) {
        let tenant = sim.pick(&["shop", "shop", "shop", "mall"]).unwrap();
        let actor = sim.pick(&["ada", "bob", "sam", "fay", "fay", "olga"]).unwrap();
        let caller = people::person(tenant, actor);
        for (seat, item) in inbox(&sim, &caller).await {
            let choice = sim.world().rng.u32(..20);
            match choice {
                _ if sim.world().is_deserted => return,
                0..4 => {}
                4..8 => race(&sim, seat, &item),
                // The approval is then for a tool that may no longer be the one deployed.
                8..12 => {
                    sim.world().deploy(&item.tool_name);
                    decide(&sim, seat, caller.clone(), &item);
                }
                _ => decide(&sim, seat, caller.clone(), &item),
            }
            self.shown.borrow_mut().push((seat, item));
            sim.pause(10).await;
        }
        if let Some((seat, item)) = sim.pick(&self.shown.borrow()).filter(|_| sim.chance(30)) {
            decide(&sim, seat, sim.pick(&people::everyone()).unwrap(), &item);
        }
    }

    /// One who has a role mostly approves what waits for them, and may press the button twice.
    pub async fn work(self: Rc<Self>, sim: Sim, caller: Caller) {
        sim.pause(600).await;
        for (seat, item) in inbox(&sim, &caller).await {
            if item.kind != ItemKind::Approval {
                continue;
            }
            // One whose approval counts already hears of it from this one, and tries again.
            let earlier = item.progress.as_ref().and_then(|it| sim.pick(&it.approved_by));
            if let Some(actor) = earlier.filter(|_| sim.chance(30)) {
                let is_named = |it: &Caller| it.tenant_id == seat.tenant && it.actor_id == actor;
                for by in people::everyone().into_iter().filter(is_named) {
                    decide(&sim, seat, by, &item);
                }
            }
            for _ in 0..sim.pick(&[1, 1, 2]).unwrap() {
                let hash = item.prepared_hash.to_string();
                let approved = sim.chance(96) && is_legible(&item);
                let sender = Sender::new(&sim, caller.clone(), Role::Staff);
                sim.spawn(send(sender, seat, item.clone(), Ruling::Approval { hash, approved }));
                sim.pause(100).await;
            }
            self.shown.borrow_mut().push((seat, item));
        }
    }
}

/// The operators settle every unknown outcome that their inboxes show.
pub async fn clear_inboxes(sim: Sim) {
    for operator in TENANTS.map(|tenant| people::person(tenant, "olga")) {
        for (seat, item) in inbox(&sim, &operator).await {
            let ruling = Ruling::Outcome(look_up(&sim, &item));
            send(Sender::new(&sim, operator.clone(), Role::Staff), seat, item, ruling).await;
        }
    }
}

pub async fn inbox(sim: &Sim, caller: &Caller) -> Vec<(Seat, InboxItem)> {
    let reply = Sender::new(sim, caller.clone(), Role::Staff).get("inbox?limit=200".into()).await;
    let (true, Body::Json(text)) = (reply.is_ok(), &reply.response.body) else { return Vec::new() };
    let Page { items } = serde_json::from_str(text).unwrap();
    let seat_of = |item: &InboxItem| sim.world().seat_at(&caller.tenant_id, item.task_id.address);
    items.into_iter().map(|item| (seat_of(&item).unwrap(), item)).collect()
}

/// Decisions from all sides, and cancels, in one instant.
fn race(sim: &Sim, seat: Seat, item: &InboxItem) {
    let count = sim.world().rng.u32(3..12);
    for _ in 0..count {
        if sim.chance(8) {
            let (owner, target) = (Sender::owner(sim, seat), Target::Task(item.task_id));
            sim.spawn(async move { client::cancel(&owner, seat, target).await });
        } else {
            decide(sim, seat, sim.pick(&people::everyone()).unwrap(), item);
        }
    }
}

fn decide(sim: &Sim, seat: Seat, by: Caller, item: &InboxItem) {
    let mistakes_kind = sim.chance(3);
    let ruling = if (item.kind == ItemKind::Approval) != mistakes_kind {
        let hash = if sim.chance(10) { "0".repeat(64) } else { item.prepared_hash.to_string() };
        Ruling::Approval { hash, approved: sim.chance(75) && is_legible(item) }
    } else {
        Ruling::Outcome(look_up(sim, item))
    };
    sim.spawn(send(Sender::new(sim, by, Role::Staff), seat, item.clone(), ruling));
}

/// An erasure may have stripped it of its arguments, and no one approves those unseen.
fn is_legible(item: &InboxItem) -> bool {
    item.tool_args.is_some()
}

fn look_up(sim: &Sim, item: &InboxItem) -> ReconcileResult {
    let world = sim.world();
    world.vendor.look_up(item.idempotency_key.as_deref().unwrap_or_default(), world.clock.now)
}

/// It goes to the item's session even from another tenant, as no route would let it.
async fn send(sender: Sender, seat: Seat, item: InboxItem, ruling: Ruling) {
    let reason = item.tool_args.as_ref().map(|arguments| format!("See {}", arguments.text()));
    let shown = Shown::of(&item);
    let is_yes = matches!(ruling, Ruling::Approval { approved: true, .. });
    let edit = is_yes.then(|| shown.maybe_edit(&mut sender.sim.world())).flatten();
    let reply = if sender.caller.tenant_id == seat.tenant {
        let mut body = match &ruling {
            Ruling::Approval { hash, approved } => {
                json!({ "preparedHash": hash, "approved": approved })
            }
            Ruling::Outcome(ReconcileResult::Confirmed(result)) => {
                json!({ "outcome": "confirmed", "result": result })
            }
            Ruling::Outcome(_) => json!({ "outcome": "absent" }),
        };
        body["reason"] = reason.into();
        if let Some(edit) = &edit {
            body["input"] = edit.clone();
        }
        sender.post(format!("inbox/{}", item.id), &body).await
    } else {
        let decision =
            Decision { reason, input: edit.as_ref().map(Json::of), ..ruling.clone().into() };
        sender.trespass(seat, SessionCall::Decide(item.id, decision)).await
    };
    let Some(served) = reply.last() else { return };
    if reply.is_ok() {
        served.see_used(Access::Input, item.task_id);
    }
    let (by, item) = (sender.caller, item.id);
    let particulars = Particulars::new(shown, edit, &reply, served);
    served.see_outcome(|response| Seen::Decided { by, item, ruling, response, particulars });
}
