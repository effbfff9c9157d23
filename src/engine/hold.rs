//! Holds: no second write starts on a subject while the first is unsettled.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::effect::{Effect, Job};
use super::fact::{Fact, Terms};
use super::ids::{ActionId, Millis};
use super::ledger::Action;
use super::letter::Letter;
use super::message::Outcome;
use super::step::Step;
use super::task::Task;
use super::transaction::{Transaction, backoff};
use crate::json;

/// How long a claim may be on its way. A later one is refused, so a directory need remember a
/// release for no longer than this.
const CLAIM_MS: u64 = 10_000;
/// With backoff, these take about a minute.
const TRIES: u32 = 8;

/// A request to a subject's directory. Repeating it changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldClaim {
    /// A hash, which names the directory within the tenant.
    pub subject: Rc<str>,
    pub action: ActionId,
    /// A hash of the tool, caller and arguments.
    pub fingerprint: String,
    pub not_after: Millis,
    /// This session's releases that are still in its outbox, which must not stand in its own way.
    pub after: Vec<Release>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hold {
    Granted {
        inherited_key: Option<String>,
    },
    /// Another action has it.
    Taken,
    /// The claim came too late, or the directory could not be reached.
    Undecided,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub subject: Rc<str>,
    pub action: ActionId,
    pub key: KeyFate,
    /// Until then, a copy of the action's claim may still arrive.
    pub not_after: Millis,
}

/// What the next action with the same fingerprint does with this one's idempotency key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeyFate {
    /// It was never sent.
    Unused,
    /// It got an answer, so the next action takes a key of its own.
    Spent,
    /// It seems never to have arrived. Reusing it makes the service catch us if we are wrong.
    Reuse(String),
}

impl Step<'_> {
    /// Reports what a subject's directory made of a claim.
    pub fn claimed(&mut self, job: Job, id: ActionId, hold: Hold) {
        let Some((task, tx)) = self.awaiting(job, id) else { return };
        match hold {
            Hold::Granted { inherited_key } => {
                tx.record(task, Fact::Claimed { action: id.index, inherited_key });
                // Only an action that needed nothing more from its caller makes a claim.
                task.proceed(tx, id.index, true);
            }
            Hold::Taken => task.settle(tx, id.index, Outcome::Rejected, UNSETTLED),
            Hold::Undecided => {
                if let Some(action) = task.actions.get_mut(id.index) {
                    action.rests_until =
                        tx.now + backoff(action.claim.as_ref().map_or(1, |claim| claim.tries));
                }
            }
        }
    }

    /// What else in this session keeps an action from starting.
    pub(super) fn obstacle(&self, id: ActionId, terms: &Terms) -> Option<String> {
        let action = self.tasks.iter().find(|task| task.id() == id.task)?.actions.get(id.index)?;
        if action.deadline.is_some() || action.claim.is_some() {
            return None;
        }
        let (mut waiting, mut blocked) = (0, false);
        for task in self.tasks.iter() {
            for other in task.actions.iter().filter(|other| other.is_unsettled()) {
                let earlier = task.id() != id.task || other.reply != action.reply;
                waiting += usize::from(other.told.is_some());
                blocked |= earlier && other.claim.is_some() && other.call.tool == action.call.tool;
            }
        }
        // With no subject, only the arguments tell two writes apart, and a model can reword those.
        if blocked && terms.writes() && terms.subject.is_none() {
            return Some(UNSETTLED.into());
        }
        let limit = self.tx.limits.waiting_actions;
        (waiting >= limit && action.told.is_none())
            .then(|| format!("This session is at its waitingActions limit of {limit}."))
    }
}

const UNSETTLED: &str = "This was not run: an earlier call for the same thing is not settled yet. Do not try it again until it is.";

impl Task {
    pub(super) fn claim(&mut self, tx: &mut Transaction, index: usize) {
        let Some(action) = self.actions.get(index) else { return };
        if action.claim.as_ref().is_some_and(|claim| claim.tries >= TRIES) {
            return self.settle(
                tx,
                index,
                Outcome::Failed,
                "This was not run: we could not make sure that it is not a repeat.",
            );
        }
        let fingerprint = self.fingerprint(action);
        let subject: Rc<str> = match action.terms().and_then(|terms| terms.subject.as_ref()) {
            Some(subject) => json::digest(&json::encode(&[&action.call.tool, subject])).into(),
            None => fingerprint.as_str().into(),
        };
        let (not_after, after) = (tx.now + CLAIM_MS, tx.outbox.releases(&subject));
        // Stored first, so that whatever the directory grants, some fact leads to its release.
        tx.record(self, Fact::Claiming { action: index, subject: subject.clone(), not_after });
        let claim =
            HoldClaim { subject, action: self.action_id(index), fingerprint, not_after, after };
        let job = tx.start(|job| Effect::Claim(job, self.scope(), claim));
        if let Some(action) = self.actions.get_mut(index) {
            action.job = Some((job, tx.now + tx.limits.tool_timeout_ms.max(CLAIM_MS)));
        }
    }

    pub(super) fn release(&self, tx: &mut Transaction, index: usize) {
        let Some(action) = self.actions.get(index) else { return };
        let Some(claim) = &action.claim else { return };
        let release = Release {
            subject: claim.subject.clone(),
            action: self.action_id(index),
            key: match action.outcome() {
                Some(Outcome::Absent) => KeyFate::Reuse(self.idempotency_key(index)),
                _ if action.deadline.is_some() => KeyFate::Spent,
                _ => KeyFate::Unused,
            },
            not_after: claim.not_after,
        };
        tx.post(Letter::Release(release));
    }

    fn fingerprint(&self, action: &Action) -> String {
        let input = action.terms().map(|terms| &terms.input);
        json::canonical_digest(&(&action.call.tool, &self.accepted.caller.actor_id, input))
            .unwrap_or_default()
    }
}
