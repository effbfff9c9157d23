//! A `useChat` page that sends, resends, edits, regenerates and approves.

use serde_json::{Value, json};
use stayline::domain::{Answer, GrantScope};
use stayline::hooks::Access;

use crate::client;
use crate::people::Seat;
use crate::request::{Intent, Reply, Sender};
use crate::trace::{Glimpse, Seen, Target};
use crate::world::{Sim, World};

pub struct Client {
    seat: Seat,
    /// Even those that it has since replaced, as a page in another tab would have them.
    sent: Vec<Sent>,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub id: String,
    pub text: String,
    /// The id of the message that it edits.
    pub edits: Option<String>,
    pub regenerate: bool,
}

/// The answers to post, and what they mean.
#[derive(Default)]
struct Answers {
    approvals: Vec<Value>,
    asks: serde_json::Map<String, Value>,
    intent: Intent,
}

struct Page {
    sender: Sender,
    seat: Seat,
}

impl Client {
    pub fn new(seat: Seat) -> Self {
        Self { seat, sent: Vec::new() }
    }

    pub fn act(&mut self, sim: &Sim) {
        let page = Page { sender: Sender::owner(sim, self.seat), seat: self.seat };
        let choice = sim.world().rng.u32(..100);
        match choice {
            0..65 => {
                let message = self.message(&mut sim.world());
                sim.spawn(page.say(message));
            }
            65..80 => sim.spawn(async move { page.resume().await }),
            80..95 => sim.spawn(page.load()),
            _ => sim
                .spawn(async move { client::cancel(&page.sender, page.seat, Target::Chat).await }),
        }
    }

    fn message(&mut self, world: &mut World) -> Sent {
        let (serial, mark) = (self.sent.len(), world.marks.of(self.seat));
        let padding = " più".repeat(world.pick(&[0, 100]).unwrap());
        let (id, text) = (serial.to_string(), format!("<in chat {serial}>{mark}{padding}"));
        let new = Sent { id, text, edits: None, regenerate: false };
        // Sending an erased message again would bring its mark back.
        let old = world.pick(&self.sent[serial.saturating_sub(4)..]);
        let message = match (old.filter(|old| old.text.contains(&mark)), world.rng.u32(..10)) {
            (Some(old), 0) => Sent { regenerate: false, ..old },
            (Some(old), 1 | 2) => Sent { edits: None, regenerate: true, ..old },
            (Some(old), 3) => Sent { edits: Some(old.id.clone()), id: old.id, ..new },
            (Some(old), 4) => Sent { edits: Some(old.id), ..new },
            _ => new,
        };
        self.sent.push(message.clone());
        message
    }
}

impl Page {
    async fn post(&self, mut body: Value) -> Reply {
        body["id"] = self.seat.name().into();
        self.sender.post("chat".into(), &body).await
    }

    async fn say(self, sent: Sent) {
        let parts = json!([{ "type": "text", "text": sent.text }]);
        let body = json!({
            "message": { "id": sent.id, "role": "user", "parts": parts },
            "trigger": if sent.regenerate { "regenerate-message" } else { "submit-message" },
            "messageId": sent.edits,
        });
        let reply = self.post(body).await;
        let Some((served, nonce)) = reply.last().and_then(|it| Some((it, it.call.nonce?))) else {
            return;
        };
        served.see_outcome(|response| {
            let response = response.map(|()| served.admitted(reply.task_header()));
            Seen::Said { sent, nonce, response }
        });
        let waits = self.converse(reply).await;
        for _ in 0..if waits { 6 } else { 0 } {
            self.sender.sim.pause(1500).await;
            self.resume().await;
        }
    }

    async fn resume(&self) {
        let reply = self.sender.get(format!("chat/{}/stream", self.seat.name())).await;
        if let Some(served) = reply.last().filter(|_| reply.response.status == 200) {
            served.see_used(Access::Read, reply.task_header());
        }
        self.converse(reply).await;
    }

    /// Reads a turn from its start, and answers for as long as it asks. Says whether it left a
    /// long wait, of which a later turn will tell.
    async fn converse(&self, Reply { response, served, .. }: Reply) -> bool {
        let (sim, Some(served)) = (&self.sender.sim, served.last()) else { return false };
        let header = response.headers.iter().find(|(name, _)| *name == "x-task-id").cloned();
        let Some((mut chunks, moment)) = served.listen(response).await else { return false };
        // A message to staff has no answer to begin.
        let is_bare = chunks.len() == 1 && chunks[0]["finishReason"] == "stop";
        let id =
            if is_bare { &header.unwrap().1 } else { chunks[0]["messageId"].as_str().unwrap() };
        let (task, turn) = id.split_once("_turn_").unwrap_or((id, "0"));
        let (task, turn) = (task.parse().unwrap(), turn.parse().unwrap());
        served.see_at(moment, Seen::ShownInChat { task, turn, glimpse: glimpse(&chunks) });
        while chunks.last().unwrap()["finishReason"] == "tool-calls" {
            sim.pause(2500).await;
            let answers = answer(&mut sim.world(), &chunks);
            let Some(more) = self.reply(answers).await else { break };
            chunks = more;
        }
        chunks.iter().any(|chunk| chunk["type"] == "data-waiting")
    }

    async fn reply(&self, Answers { approvals, asks, intent }: Answers) -> Option<Vec<Value>> {
        if approvals.is_empty() && asks.is_empty() {
            return None;
        }
        let message = json!({ "id": "answer", "role": "assistant", "parts": approvals });
        let mut reply = self.post(json!({ "message": message, "answers": asks })).await;
        let served = reply.served.pop()?;
        intent.see_given(&served, &served.answer().map(drop));
        if reply.is_ok() {
            intent.see_taken(&served);
        }
        Some(served.listen(reply.response).await?.0)
    }

    async fn load(self) {
        let reply = self.sender.get(format!("chat/{}/messages", self.seat.name())).await;
        let (Value::Array(messages), Some(served)) = (reply.json(), reply.last()) else { return };
        let said = messages.iter().filter(|message| message["role"] == "user");
        let said = said.map(|message| message["parts"][0]["text"].as_str().unwrap().into());
        let parts = messages.iter().flat_map(|message| message["parts"].as_array().unwrap());
        let actions = parts.filter_map(|part| part["toolCallId"].as_str()?.parse().ok());
        served.see_at(served.last(), Seen::Transcript(said.collect(), actions.collect()));
    }
}

/// Answers most of what `chunks` ask, now and then under a wrong signature.
fn answer(world: &mut World, chunks: &[Value]) -> Answers {
    let mut answers = Answers::default();
    for chunk in chunks {
        let (id, answer) = match chunk["type"].as_str().unwrap() {
            _ if world.chance(15) => continue,
            "tool-approval-request" => {
                let (id, approved, fits) =
                    (&chunk["approvalId"], world.chance(75), world.chance(90));
                let signature = if fits { &chunk["signature"] } else { id };
                let approval = json!({ "id": id, "approved": approved, "signature": signature });
                let part =
                    json!({ "type": "tool", "state": "approval-responded", "approval": approval });
                answers.approvals.push(part);
                (
                    id,
                    fits.then_some(if approved {
                        Answer::Allow(GrantScope::Once)
                    } else {
                        Answer::Deny
                    }),
                )
            }
            "data-ask" if chunk["data"]["state"] == "open" => {
                let (id, response) = (&chunk["id"], json!({ "type": "answer", "values": ["a"] }));
                answers.asks.insert(id.as_str().unwrap().into(), response);
                (id, Some(Answer::Given { values: vec!["a".into()], text: None }))
            }
            _ => continue,
        };
        answers.intent.0.extend(answer.map(|it| (id.as_str().unwrap().parse().unwrap(), it)));
    }
    answers
}

fn glimpse(chunks: &[Value]) -> Glimpse {
    let deltas = chunks.iter().filter(|chunk| chunk["type"] == "text-delta");
    let last = chunks.last().unwrap();
    let state = match last["errorText"].as_str() {
        Some(why) if why.contains("resume it") => "cut",
        _ => last["finishReason"].as_str().or(last["type"].as_str()).unwrap(),
    };
    let text = deltas.map(|chunk| chunk["delta"].as_str().unwrap()).collect();
    Glimpse { state: state.into(), text: Some(text), is_error: false }
}
