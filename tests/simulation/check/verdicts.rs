//! The status in a decision's answer was true at some moment between the decision and that answer.

use stayline::domain::{ActionId, Answer, Fact, ItemId, Millis, PromptId, Seq, Settler};

use crate::decision::Told;
use crate::evidence::Evidence;
use crate::task_log::TaskLog;
use crate::trace::{Observation, Seen};

/// How long an answer waits for the terms to be read again.
const PATIENCE_MS: Millis = 5000;

pub fn check(evidence: &Evidence) {
    for sent in &evidence.trace {
        let Seen::Decided { by, item, particulars, .. } = &sent.seen else { continue };
        let (task, Some(told)) = (evidence.task(item.task()), &particulars.told) else { continue };
        let is_true = match *item {
            // The commit that closes a deleted task is never stored.
            _ if task.is_deleted_by(told.stored) && told.status != "dispatched" => true,
            _ if told.status == "checking" && has_faltered(evidence, sent, told) => true,
            ItemId::Approval(id) => of_approval(evidence, id, &by.actor_id, sent, told),
            ItemId::Unknown(id) | ItemId::Handoff(id) => {
                of_outcome(task, id, &by.actor_id, sent.stored, told)
            }
        };
        assert!(is_true, "{} was told {told:?} of {item}", by.actor_id);
    }
}

/// Whether storage failed meanwhile, so that the session could not tell.
fn has_faltered(evidence: &Evidence, sent: &Observation, told: &Told) -> bool {
    let mut meanwhile = evidence.trace.iter().filter(|it| (sent.at..=told.at).contains(&it.at));
    meanwhile.any(|it| matches!(it.seen, Seen::Fault(_) | Seen::Faltered))
}

fn of_approval(
    evidence: &Evidence,
    id: PromptId,
    by: &str,
    sent: &Observation,
    told: &Told,
) -> bool {
    let (task, end) = (evidence.task(id.task), told.stored);
    let (prompt, closed) = (task.prompt(id), task.resolutions(id).find(|it| it.seq <= end));
    let own = closed.filter(|it| it.by == Some(by));
    let has_denied = |seq| own.is_some_and(|it| it.seq <= seq && *it.answer == Answer::Deny);
    let has_part = own.is_some() || task.seconders(id).any(|it| it.seq <= end && it.by == Some(by));
    let action = prompt.action;
    let is_dispatched = |seq| task.dispatches(action).any(|it| it.seq <= seq);
    let is_settled = |seq| task.outcome_by(action, seq).is_some();
    let stands = (sent.stored..=end).any(|seq| task.has_approved(action, by, seq));
    match &*told.status {
        "preempted" => !has_part && closed.is_some_and(|it| it.by == told.decided_by.as_deref()),
        "denied" => has_denied(end),
        _ if !has_part || has_denied(sent.stored) => false,
        "checking" => told.at >= sent.at + PATIENCE_MS && !is_settled(sent.stored),
        "waiting" => !is_dispatched(sent.stored) && !is_settled(sent.stored) && stands,
        "dispatched" => is_dispatched(end) && stands,
        "rejected" => is_settled(end) && !(is_dispatched(end) && task.is_write(action)),
        "void" => task.about(action).any(|it| {
            (prompt.opened..=end).contains(&it.seq)
                && match &it.fact {
                    Fact::Prepared { hash, .. } => **hash != *prompt.hash,
                    // An edit that the validator transforms is no one's approval, whatever it comes to.
                    fact => matches!(fact, Fact::Edited(_, edit) if edit.consent.is_none()),
                }
        }),
        _ => false,
    }
}

fn of_outcome(task: &TaskLog, id: ActionId, by: &str, start: Seq, told: &Told) -> bool {
    let settlements = Vec::from_iter(task.settlements(id).filter(|it| it.seq <= told.stored));
    let current = settlements.iter().rposition(|it| it.seq <= start).unwrap_or(0);
    settlements[current..].iter().any(|it| match (it.by, &*told.status) {
        (Settler::Operator { actor, .. }, status) if actor == by => status == "settled",
        (Settler::Operator { actor, .. } | Settler::Host { actor }, "preempted") => {
            told.decided_by.as_ref() == Some(actor)
        }
        (_, status) => status == "preempted" && told.decided_by.is_none(),
    })
}
