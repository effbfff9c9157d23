//! Facts, outbox messages and effects, written briefly.

use std::fmt::Debug;
use std::ops::Range;
use std::rc::Rc;

use super::*;

#[derive(Default)]
pub struct Notation {
    pub tasks: Vec<TaskId>,
    /// The directories that were asked for a slot, and not for a subject.
    slots: Vec<Rc<str>>,
}

pub fn letter(task: usize) -> char {
    char::from(b'A' + task as u8)
}

/// `Failed(Outage)` as `failed(outage)`.
fn name(value: &impl Debug) -> String {
    let mut name = String::new();
    for c in format!("{value:?}").chars() {
        if c.is_uppercase() && name.ends_with(char::is_alphabetic) {
            name.push('_');
        }
        name.push(c.to_ascii_lowercase());
    }
    name
}

/// The same, without its fields.
fn variant(value: &impl Debug) -> String {
    name(value).split(['(', ' ']).next().unwrap().into()
}

/// The first word of a text.
pub fn start(text: &str) -> String {
    text.split_whitespace().next().unwrap_or_default().into()
}

pub fn parts(parts: &[Part]) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => start(text),
        Part::Call(call) => call.tool.clone(),
        other => variant(other),
    };
    Vec::from_iter(parts.iter().map(part)).join(" ")
}

fn ranges(ranges: &[Range<Seq>]) -> String {
    Vec::from_iter(ranges.iter().map(name)).join(" ")
}

fn flag(is_set: bool, word: &str) -> &str {
    if is_set { word } else { "" }
}

impl Notation {
    fn task(&self, seq: Seq) -> usize {
        self.tasks.iter().rposition(|task| task.seq == seq).unwrap()
    }

    fn action(&self, id: ActionId) -> Place {
        Place(self.task(id.task.seq), id.index)
    }

    fn earlier(&self, action: &ActionRef) -> String {
        Place(self.task(action.task), action.action).to_string()
    }

    pub fn entries(&mut self, entries: &[Entry]) -> String {
        let facts = entries.iter().flat_map(|entry| entry.facts.iter().map(|it| (entry.task, it)));
        let (mut text, mut last) = (String::new(), None);
        for (task, fact) in facts {
            match fact {
                Fact::Accepted(accepted) => self.tasks.push(accepted.id),
                Fact::Claiming { kind: HoldKind::Slot, subject, .. } => {
                    self.slots.push(subject.clone())
                }
                _ => {}
            }
            text += &match last.replace(task) {
                Some(last) if last == task => ", ".into(),
                last => format!("{}{}: ", flag(last.is_some(), "; "), letter(self.task(task))),
            };
            text += &match self.fields(fact).trim() {
                "" => variant(fact),
                fields => format!("{}({fields})", variant(fact)),
            };
        }
        text
    }

    fn fields(&self, fact: &Fact) -> String {
        let fields = match fact {
            Fact::Accepted(it) if it.work != Work::Message => name(&it.work),
            Fact::Queued(input) | Fact::UserMessage(input) | Fact::FollowedUp { input, .. } => {
                start(&input.text())
            }
            Fact::Called(direct) => direct.call.tool.clone(),
            Fact::Inherited(writes) => {
                Vec::from_iter(writes.iter().map(|it| self.earlier(it))).join(" ")
            }
            Fact::Reporting(late) => self.action(late.action).to_string(),
            Fact::Relayed(place) => place.to_string(),
            Fact::Attempted(goal) => name(goal),
            Fact::AttemptFailed { cause, retry_at, .. } => {
                format!("{} {}", name(cause), flag(retry_at.is_some(), "retry"))
            }
            Fact::Replied(reply) if reply.finish == Finish::Stop => parts(&reply.parts),
            Fact::Replied(reply) => format!("{} {}", parts(&reply.parts), name(&reply.finish)),
            Fact::Compacting(entries) => name(entries),
            Fact::NotCompacted(cause) => name(cause),
            Fact::Trying(checkpoint) | Fact::Checkpointed { checkpoint, .. } => {
                ranges(&checkpoint.hidden)
            }
            Fact::Handoff { step, .. } => variant(step),
            Fact::Blocked { behind, .. } => format!("behind {behind}"),
            Fact::Claiming { kind, .. } => name(kind),
            Fact::Prompted { question, .. } => {
                question.role().map_or(variant(question), Into::into)
            }
            Fact::Resolved { prompt, answer, by, .. } => {
                let by = by.as_ref().map(|by| format!("by {by}")).unwrap_or_default();
                format!("{prompt} {} {by}", variant(answer))
            }
            Fact::Settled { result, by, .. } | Fact::SettledLate { result, by, .. } => {
                let by = match by {
                    Settler::Tool | Settler::Rule(_) => String::new(),
                    Settler::Repeat(first) => format!("as {}", self.earlier(first)),
                    _ => format!("by {}", variant(by)),
                };
                format!("{} {by}", result.outcome.name())
            }
            Fact::Seconded(prompt, it) => format!("{prompt} by {}", it.by),
            Fact::Escalated(prompt) => prompt.to_string(),
            Fact::Roles(roles) => roles.join(" "),
            Fact::StageChanged(stage) => name(stage),
            Fact::TurnEnded { ending, .. } | Fact::Ended(ending) => {
                name(ending).replace('(', " ").replace(')', "")
            }
            _ => String::new(),
        };
        fact.action().map_or(fields.clone(), |action| format!("{action} {fields}"))
    }

    pub fn message(&self, message: &OutboxMessage) -> String {
        match message {
            OutboxMessage::Session(it) if it.name.is_none() => "session(deleted)".into(),
            OutboxMessage::Session(it) => format!("session({}listed)", flag(!it.listed, "un")),
            OutboxMessage::Action(it) => {
                let audit = it.audit.as_ref().map_or("unaudited", |row| &row.outcome);
                let inbox = flag(it.item.is_some(), " inbox");
                format!("action({} {audit}{inbox})", self.action(it.action))
            }
            OutboxMessage::Discard(it) => {
                format!("discard({} {})", it.blob.number, variant(&it.what))
            }
            OutboxMessage::Release(it) => {
                let kind = if self.slots.contains(&it.subject) { "slot" } else { "subject" };
                format!("release({} {kind} {})", self.action(it.action), variant(&it.key))
            }
            OutboxMessage::Correction(it) => {
                let amounts = it.charges.iter().map(|charge| charge.amount.to_string());
                format!("correction({})", Vec::from_iter(amounts).join(" "))
            }
            OutboxMessage::Usage(it) => format!("usage({})", it.spends.len()),
            OutboxMessage::Event(it) => {
                let outcome = it.outcome.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
                format!("event({}{outcome})", it.kind)
            }
            OutboxMessage::Task(it) => {
                format!("task({} {})", letter(self.task(it.task.seq)), name(&it.stage))
            }
            OutboxMessage::Push(it) => {
                format!("push({} {})", it.webhook.id, name(&it.update.report.stage))
            }
        }
    }

    pub fn effect(&self, effect: &Effect, started: &[(String, Effect)]) -> String {
        match effect {
            Effect::CallModel(_, scope) => {
                format!("model({})", letter(self.task(scope.task.id.seq)))
            }
            Effect::Trace(_, scope, _) => {
                format!("trace({})", letter(self.task(scope.task.id.seq)))
            }
            Effect::Check(.., check) => format!("check({})", self.action(check.action)),
            Effect::Claim(.., claim) => {
                let kind = if claim.capacity.is_some() { "slot" } else { "subject" };
                format!("claim({} {kind})", self.action(claim.action))
            }
            Effect::Reserve(.., action, claim) => {
                format!("reserve({} {})", self.action(*action), name(&claim.mode))
            }
            Effect::Run(.., run) | Effect::Reconcile(.., run) => {
                format!("{}({})", variant(effect), self.action(run.action))
            }
            Effect::Deliver(_, it) => format!("deliver({} {})", variant(&it.to), it.messages.len()),
            Effect::Stop(id) => {
                let is_it = |it: &Effect| it.id() == *id && !matches!(it, Effect::Stop(_));
                format!("stop {}", started.iter().rfind(|(_, it)| is_it(it)).unwrap().0)
            }
        }
    }
}
