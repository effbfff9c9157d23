//! Holds: no second write starts on a subject while the first is unsettled, and no caller has more
//! approvals waiting than it has slots.

use std::rc::Rc;

use super::outcome;
use crate::domain::{Fact, HoldClaim, HoldKind, KeyFate, OutboxMessage, Outcome, Release, TaskId};
use crate::engine::commit::{Effect, TaskScope, Transaction};
use crate::engine::error::LogResult;
use crate::engine::state::{Action, Claim, Task};
use crate::json;

/// How long a claim stays valid in transit. A later one is refused, so a directory need only
/// remember a release for this long.
pub const CLAIM_MS: u64 = 10_000;

/// With backoff, the tries take about a minute.
pub const TRIES: u32 = 8;

pub const UNSETTLED: &str = "This was not run: an earlier call for the same thing is not settled yet. Do not try it again until it is.";

/// Whether `action` may be a reworded repeat: a write with no subject, whose tool has an unsettled
/// call from an earlier message. Comparing arguments would not catch that.
pub fn may_be_reworded(tasks: &[Task], own: TaskId, action: &Action) -> bool {
    let is_rival = |task: &Task, other: &Action| {
        (task.id() != own || other.reply != action.reply)
            && other.call.tool == action.call.tool
            && other.is_write()
            && other.has_begun()
            && other.is_unsettled()
    };
    action.is_write()
        && action.subject().is_none()
        && !action.has_begun()
        && tasks.iter().any(|task| task.actions.iter().any(|it| is_rival(task, it)))
}

/// Claims the first of `kinds` that the action lacks. Returns whether it lacked any.
pub fn claim(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    kinds: &[HoldKind],
) -> LogResult<bool> {
    let action = task.action(index)?;
    let lacking = kinds.iter().find_map(|kind| {
        let subject = directory_of(task, action, *kind);
        match action.claims.iter().find(|claim| claim.subject == subject) {
            Some(claim) if claim.granted => None,
            earlier => Some((*kind, earlier.map_or(0, |claim| claim.tries), subject)),
        }
    });
    match lacking {
        Some((_, TRIES.., _)) => {
            let why = "This was not run: we could not make sure that it is not a repeat.";
            outcome::settle(tx, task, index, Outcome::Failed, why)?;
        }
        Some((kind, _, subject)) => send_claim(tx, task, index, kind, subject)?,
        None => return Ok(false),
    }
    Ok(true)
}

fn send_claim(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    kind: HoldKind,
    subject: Rc<str>,
) -> LogResult {
    let (action, is_slot, not_after) =
        (task.action(index)?, kind == HoldKind::Slot, tx.now + CLAIM_MS);
    let unsent = tx.outbox.messages().filter_map(|message| match message {
        OutboxMessage::Release(release) if release.subject == subject => Some(release.clone()),
        _ => None,
    });
    let claim = HoldClaim {
        subject: subject.clone(),
        name: action.subject().filter(|_| !is_slot).map(String::from),
        capacity: is_slot.then_some(tx.limits.waiting_actions),
        action: task.action_id(index),
        fingerprint: if is_slot { String::new() } else { request_hash(task, action) },
        moved_key: None,
        not_after,
        after: unsent.collect(),
    };
    // Stored first, so that whatever the directory grants, some fact leads to its release.
    tx.record(task, Fact::Claiming { action: index, kind, subject, not_after });
    let effect = tx.start(|id| Effect::Claim(id, TaskScope::of(task), claim));
    task.action_mut(index)?.effect =
        Some((effect, tx.now + tx.limits.tool_timeout_ms.max(CLAIM_MS)));
    Ok(())
}

/// Releases every hold that an action still has.
pub fn release_all(tx: &mut Transaction, task: &Task, index: usize) -> LogResult {
    release(tx, task, index, HoldKind::Subject)?;
    // A write gave its slot back when it was dispatched.
    if !task.action(index)?.is_dispatched_write() {
        release(tx, task, index, HoldKind::Slot)?;
    }
    Ok(())
}

pub fn release(tx: &mut Transaction, task: &Task, index: usize, kind: HoldKind) -> LogResult {
    let action = task.action(index)?;
    for Claim { subject, not_after, granted, .. } in
        action.claims.iter().filter(|it| it.kind == kind)
    {
        let key = match action.outcome() {
            // It was for the arguments before an edit.
            _ if !granted => KeyFate::Unused,
            Some(Outcome::Absent) => KeyFate::Reuse(task.idempotency_key(index)),
            _ if action.was_dispatched => KeyFate::Spent,
            _ => KeyFate::Unused,
        };
        let (subject, action) = (subject.clone(), task.action_id(index));
        tx.enqueue(OutboxMessage::Release(Release { subject, action, key, not_after: *not_after }));
    }
    Ok(())
}

/// The hash that names a hold's directory. A subject's is the same for every tool.
fn directory_of(task: &Task, action: &Action, kind: HoldKind) -> Rc<str> {
    let named = |name: &[&str]| json::digest(&json::encode(name));
    match (kind, action.subject()) {
        (HoldKind::Slot, _) => named(&["slots", "of", &task.accepted.caller.actor_id]),
        (HoldKind::Subject, Some(subject)) => named(&[subject]),
        (HoldKind::Subject, None) => request_hash(task, action),
    }
    .into()
}

fn request_hash(task: &Task, action: &Action) -> String {
    let input = action.terms().map(|terms| &terms.input);
    json::canonical_digest(&(&action.call.tool, &task.accepted.caller.actor_id, input))
        .unwrap_or_default()
}
