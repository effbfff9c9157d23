//! The support desk: staff who race to claim a conversation, read it, speak, release it or go quiet,
//! and an application that appends messages.
//!
//! A fifth of the seeds have one. It is drawn apart from a seed's other choices.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use fastrand::Rng;
use serde_json::{Value, json};
use stayline::domain::{ActionId, Caller, InboxItem, ItemId};
use stayline::engine::HandoffCommand;
use stayline::hooks::Access;
use stayline::json::Json;
use stayline::limits::Limits;
use stayline::service::SessionCall;
use stayline::service::gateway::application::Act;

use crate::people::{self, Seat};
use crate::request::{Http, Role, Sender};
use crate::staff;
use crate::trace::{Response, Seen};
use crate::world::Sim;

/// The role that every handoff asks for.
pub const ROLE: &str = "staff";

/// What one of the staff sends about a handoff.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Claim,
    /// Each has a text of its own, which a retry repeats.
    Say(String),
    Release,
}

/// One call of `append`.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The author and the text of each message.
    pub posts: Vec<(&'static str, String)>,
    key: Option<String>,
}

#[derive(Default)]
pub struct Desk {
    messages: Cell<u32>,
    /// Every handoff that anyone was shown, open or not.
    shown: RefCell<Vec<(Seat, ActionId)>>,
    keyed: RefCell<Vec<(Seat, Batch)>>,
}

/// The limits of a seed that has a desk.
pub fn limits(seed: u64, limits: &Limits) -> Option<Limits> {
    let rng = &mut Rng::with_seed(seed.rotate_left(32) ^ 2);
    (rng.u32(..5) == 0).then(|| Limits {
        claim_ms: rng.choice([2500, 8000, 600_000]).unwrap(),
        quiet_ms: rng.choice([1000, 5000]).unwrap(),
        ..limits.clone()
    })
}

impl Desk {
    pub fn act(self: &Rc<Self>, sim: &Sim, seat: Seat) {
        let is_alone = sim.world().agent.deployed().policy.single_user;
        let staff = if is_alone { [seat.actor; 2] } else { ["sam", "fay"] };
        for actor in staff.into_iter().filter(|_| sim.chance(35)) {
            sim.spawn(self.clone().work(sim.clone(), people::person(seat.tenant, actor)));
        }
        if sim.chance(12) {
            sim.spawn(self.clone().append(sim.clone(), seat));
        }
        if sim.chance(15) {
            sim.spawn(self.clone().meddle(sim.clone()));
        }
    }

    async fn work(self: Rc<Self>, sim: Sim, caller: Caller) {
        sim.pause(200).await;
        let sender = Sender::new(&sim, caller, Role::Staff);
        for (seat, InboxItem { id, .. }) in staff::inbox(&sim, &sender.caller).await {
            let ItemId::Handoff(id) = id else { continue };
            self.shown.borrow_mut().push((seat, id));
            sim.pause(300).await;
            if send(&sender, seat, id, Move::Claim, None).await.ok().is_none() {
                continue;
            }
            for _ in 0..sim.pick(&[0, 1, 1, 2]).unwrap() {
                sim.pause(1200).await;
                read(&sender, id).await;
                self.say(&sender, seat, id).await;
            }
            if sim.chance(45) {
                sim.pause(1200).await;
                send(&sender, seat, id, Move::Release, None).await;
            }
        }
    }

    /// Anyone at all acts on a handoff, whoever has it and whether or not it is open.
    async fn meddle(self: Rc<Self>, sim: Sim) {
        let Some((seat, id)) = self.shown.borrow().last().copied() else { return };
        let sender = Sender::new(&sim, sim.pick(&people::everyone()).unwrap(), Role::Staff);
        match sim.pick(&[None, None, Some(Move::Claim), Some(Move::Release)]).unwrap() {
            _ if sim.chance(25) => read(&sender, id).await,
            Some(sent) => drop(send(&sender, seat, id, sent, None).await),
            None => self.say(&sender, seat, id).await,
        }
    }

    async fn say(&self, sender: &Sender, seat: Seat, id: ActionId) {
        let (sim, text) = (&sender.sim, self.text(&sender.sim, seat));
        let key = sim.chance(70).then(|| format!("key {}", self.messages.get()));
        loop {
            let response = send(sender, seat, id, Move::Say(text.clone()), key.clone()).await;
            let retries = if let Response::InDoubt = response { 80 } else { 25 };
            if key.is_none() || !sim.chance(retries) {
                return;
            }
            sim.pause(1500).await;
        }
    }

    async fn append(self: Rc<Self>, sim: Sim, seat: Seat) {
        let old = sim.pick(&self.keyed.borrow()).filter(|_| sim.chance(25));
        let (seat, batch) = old.unwrap_or_else(|| (seat, self.batch(&sim, seat)));
        while let Response::InDoubt = append(&sim, seat, &batch).await
            && batch.key.is_some()
            && sim.chance(70)
        {
            sim.pause(1500).await;
        }
    }

    fn batch(&self, sim: &Sim, seat: Seat) -> Batch {
        let post =
            |_| (sim.pick(&["user", "agent", "staff", "host"]).unwrap(), self.text(sim, seat));
        let posts = Vec::from_iter((0..sim.pick(&[1, 1, 3]).unwrap()).map(post));
        let batch =
            Batch { posts, key: sim.chance(70).then(|| format!("key {}", self.messages.get())) };
        self.keyed.borrow_mut().extend(batch.key.is_some().then(|| (seat, batch.clone())));
        batch
    }

    /// It quotes the owner's mark, so erasing the owner must take it too.
    fn text(&self, sim: &Sim, seat: Seat) -> String {
        self.messages.update(|messages| messages + 1);
        format!("<post {}>{}", self.messages.get(), sim.world().marks.of(seat))
    }
}

/// It goes to the handoff's session even from another tenant, as no route would let it.
async fn send(
    sender: &Sender,
    seat: Seat,
    id: ActionId,
    sent: Move,
    key: Option<String>,
) -> Response<()> {
    let (route, body) = match &sent {
        Move::Claim => ("claim", json!({ "name": sender.caller.actor_id })),
        Move::Say(text) => ("messages", json!({ "text": text })),
        Move::Release => ("release", json!({})),
    };
    let (sent, reply) = if sender.caller.tenant_id == seat.tenant {
        let (path, body) = (format!("inbox/{}/{route}", ItemId::Handoff(id)), body.to_string());
        let headers = Vec::from_iter(key.map(|key| ("idempotency-key", key)));
        (sent, sender.send(Http { method: "POST", path, headers, body, ..Http::default() }).await)
    } else {
        let claim = SessionCall::Handoff(id, HandoffCommand::Claim(None));
        (Move::Claim, sender.trespass(seat, claim).await)
    };
    let Some(served) = reply.last() else { return Response::InDoubt };
    if reply.is_ok() {
        served.see_used(Access::Input, id.task);
    }
    let by = sender.caller.clone();
    served.see_outcome(|response| Seen::Handled { by, id, sent, response });
    served.outcome()
}

async fn read(sender: &Sender, id: ActionId) {
    let reply = sender.get(format!("inbox/{}?limit=1000", ItemId::Handoff(id))).await;
    let (Value::Array(messages), Some(served)) = (&reply.json()["messages"], reply.last()) else {
        return;
    };
    let shown = messages.iter().map(|message| {
        let author = serde_json::from_value(message["author"].clone()).unwrap();
        (message["content"].as_str().unwrap().into(), author)
    });
    let by = sender.caller.clone();
    served.see_at(served.last(), Seen::Briefed { by, id, shown: shown.collect() });
}

async fn append(sim: &Sim, seat: Seat, batch: &Batch) -> Response<()> {
    let message =
        |(author, text): &(&str, String)| -> Value { json!({ "author": author, "text": text }) };
    let messages = batch.posts.iter().map(|post| Json::of(&message(post))).collect();
    let (session, idempotency_key) = (seat.name().into(), batch.key.clone());
    let act = Act::Append { session, messages, idempotency_key };
    let reply = Sender::owner(sim, seat).perform(act).await;
    let Some(served) = reply.last() else { return Response::InDoubt };
    let (batch, nonce) = (batch.clone(), served.call.nonce);
    served.see_outcome(|response| Seen::Appended { batch, nonce, response });
    served.outcome()
}
