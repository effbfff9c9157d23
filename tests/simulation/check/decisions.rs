//! An inbox item is decided once, by those entitled, and an approval only on its own hash.

use stayline::domain::{
    ActionId, Answer, Caller, ItemId, Outcome, PromptId, ReconcileResult, Ruling, Seq,
};

use crate::evidence::Evidence;
use crate::task_log::TaskLog;
use crate::trace::{Observation, Refused, Response, Seen};

pub fn check(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        let Seen::Decided { by, item, ruling, response, particulars } = seen else { continue };
        let task = evidence.task(item.task());
        let is_entitled = is_entitled(evidence, by, *item, *stored);
        let is_gone = task.is_deleted_by(*stored);
        let is_right = match (response, *item, ruling) {
            (Response::InDoubt, ..) => true,
            (Response::Refused(Refused::NotFound), ..) => !is_entitled || is_gone,
            _ if !is_entitled => false,
            (_, ItemId::Approval(id), Ruling::Approval { hash, approved }) => {
                let is_open = task.resolutions(id).all(|it| it.seq > *stored);
                let stands = stands(task, id, by, *approved, *stored);
                match response {
                    _ if hash != task.prompt(id).hash => response.ok().is_none(),
                    Response::Ok(()) => stands,
                    Response::Refused(Refused::Unfit) => particulars.edit.is_some(),
                    // Someone's approval stands, and is of other arguments.
                    _ if stands => particulars.edit.is_some(),
                    _ => !is_open || is_gone || *approved && has_approved(task, id, by, *stored),
                }
            }
            (_, ItemId::Unknown(id), Ruling::Outcome(found)) => {
                is_gone || is_ruled(task, id, found, response, *stored)
            }
            _ => matches!(response, Response::Refused(Refused::Unfit)),
        };
        assert!(is_right, "{item} answered {response:?} to {ruling:?} from {by:?}");
    }
    for task in &evidence.tasks {
        each_decision_was_sent(evidence, task);
    }
}

fn is_entitled(evidence: &Evidence, caller: &Caller, item: ItemId, stored: Seq) -> bool {
    match item {
        ItemId::Approval(id) => evidence.may_decide(caller, evidence.task(id.task), id, stored),
        ItemId::Unknown(_) => evidence.is_operator(caller),
        ItemId::Handoff(_) => evidence.is_staff(caller),
    }
}

/// Whether a person has decided the prompt this way, or `by` is among those who have so far.
fn stands(task: &TaskLog, id: PromptId, by: &Caller, approved: bool, stored: Seq) -> bool {
    let own = task.seconders(id).filter(|it| it.by == Some(&by.actor_id));
    let mut resolutions = task.resolutions(id).chain(own).filter(|it| it.seq <= stored);
    resolutions.any(|it| it.by.is_some() && (*it.answer != Answer::Deny) == approved)
}

/// Whether `by` may count for another step of the same terms.
fn has_approved(task: &TaskLog, id: PromptId, by: &Caller, stored: Seq) -> bool {
    let prompt = task.prompt(id);
    prompt.question.role().is_some() && task.has_approved(prompt.action, &by.actor_id, stored)
}

fn is_ruled(
    task: &TaskLog,
    id: ActionId,
    found: &ReconcileResult,
    response: &Response<()>,
    stored: Seq,
) -> bool {
    let ruled =
        if *found == ReconcileResult::Absent { Outcome::Absent } else { Outcome::Confirmed };
    match (response, task.outcome_by(id, stored).unwrap()) {
        (Response::Ok(()), outcome) => outcome == ruled,
        (Response::Refused(Refused::TooSoon), Outcome::Unknown) => ruled == Outcome::Absent,
        (Response::Refused(Refused::Conflict(_)), outcome) => {
            outcome != ruled && outcome != Outcome::Unknown
        }
        _ => false,
    }
}

fn each_decision_was_sent(evidence: &Evidence, task: &TaskLog) {
    for prompt in task.prompts().filter(|prompt| prompt.question.role().is_some()) {
        let id = prompt.id;
        for decision in task.resolutions(id).chain(task.seconders(id)).filter(|it| it.by.is_some())
        {
            assert!(decision.at < prompt.expires_at, "{id} was decided after it expired");
            let sent = evidence.trace.iter().filter(|it| it.at == decision.at).any(|it| {
                matches!(&it.seen, Seen::Decided { by, item, ruling: Ruling::Approval { hash, approved }, response, .. }
                    if *item == ItemId::Approval(id)
                        && response.may_have_happened()
                        && decision.by == Some(&by.actor_id)
                        && evidence.may_decide(by, task, id, decision.seq)
                        && hash == prompt.hash
                        && *approved == (*decision.answer != Answer::Deny))
            });
            assert!(sent, "{id} has a decision that no one entitled sent: {decision:?}");
        }
    }
}
