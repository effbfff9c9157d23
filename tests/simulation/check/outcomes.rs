//! The log says of each action what really happened, or that it does not know.

use stayline::domain::{
    ActionId, ActionRef, Answer, Caller, Fact, ItemId, Millis, Outcome, ReconcileResult, Rejection,
    Ruling, Seq, Settler, ToolEffect, ToolResult, text_of,
};
use stayline::engine::ToolOutcome;

use crate::evidence::Evidence;
use crate::task_log::{Settlement, TaskLog};
use crate::trace::{Observation, Refused, Response, Seen};

pub fn check(evidence: &Evidence) {
    for task in &evidence.tasks {
        for (id, ..) in task.actions() {
            let settlements = Vec::from_iter(task.settlements(id));
            for settlement in &settlements {
                let is_supported = is_supported(evidence, task, id, settlement);
                assert!(is_supported, "{id} has a result that nothing supports: {settlement:?}");
            }
            for pair in settlements.windows(2) {
                assert!(may_follow(&pair[0], &pair[1]), "the outcome of {id} changed: {pair:?}");
            }
        }
    }
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::ToolReported { action, ran, response: Response::Ok(()) } => {
                keeps_the_result(evidence, *action, ran, *stored);
            }
            Seen::JobSettled { by, action, result, response } => {
                answers_the_job(evidence, by, *action, result.is_ok(), response, *stored);
            }
            _ => {}
        }
    }
}

fn is_supported(evidence: &Evidence, task: &TaskLog, id: ActionId, it: &Settlement) -> bool {
    let Settlement { at, result, .. } = *it;
    if let Settler::Repeat(first) = it.by {
        return repeats(evidence, task, id, *first, it);
    }
    // `handoffs` judges how one closes.
    if task.handoff(id).is_some() {
        let is_its = |seen: &Seen| matches!(seen, Seen::ToolReported { action, ran: ToolOutcome::HandOff(_), .. } if *action == id);
        return result.outcome == Outcome::Confirmed && evidence.seen().any(is_its);
    }
    if let Settler::Rule(why) = it.by {
        let did_nothing = matches!(result.outcome, Outcome::Rejected | Outcome::Canceled);
        return did_nothing && !wrote(evidence, id) && is_the_reason(task, id, *why, at);
    }
    let absent_from = || absent_from(evidence, task, id);
    let finds = |found: &ReconcileResult, looked_at: Millis| match found {
        ReconcileResult::Confirmed(text) => tells(result, Outcome::Confirmed, text),
        ReconcileResult::Absent => result.outcome == Outcome::Absent && looked_at >= absent_from(),
        ReconcileResult::Unknown => false,
    };
    let needs_no_word = match result.outcome {
        Outcome::Unknown => task.is_write(id) && task.dispatches(id).count() == 1,
        Outcome::Confirmed | Outcome::Absent | Outcome::Waiting => false,
        _ => !wrote(evidence, id),
    };
    let mut moment = evidence.trace.iter().filter(|it| it.at == at);
    (*it.by == Settler::Tool && needs_no_word)
        || moment.any(|moment| match (it.by, &moment.seen) {
            (Settler::Tool, Seen::ToolReported { action, ran, .. }) => {
                *action == id && reports(result, ran)
            }
            (Settler::Reconcile, Seen::Reconciled { action, result: found, looked_at }) => {
                *action == id && finds(found, *looked_at)
            }
            (Settler::Host { actor }, Seen::JobSettled { by, action, result: sent, .. }) => {
                let told = match sent {
                    Ok(text) => tells(result, Outcome::Confirmed, text),
                    Err(why) => tells(result, Outcome::Failed, why),
                };
                *action == id && *actor == by.actor_id && may_settle(evidence, by) && told
            }
            (
                Settler::Operator { actor, .. },
                Seen::Decided { by, item, ruling: Ruling::Outcome(found), .. },
            ) => {
                let is_theirs = *actor == by.actor_id && evidence.is_operator(by);
                *item == ItemId::Unknown(id) && is_theirs && finds(found, at)
            }
            _ => false,
        })
}

/// Only a person's no is called a denial, and only a prompt that ran out of time is called expired.
fn is_the_reason(task: &TaskLog, id: ActionId, why: Rejection, at: Millis) -> bool {
    let last = task.prompts().filter(|it| it.action == id && it.question.key().is_none()).last();
    let denial = last.and_then(|prompt| {
        let denial = task.resolutions(prompt.id).find(|it| *it.answer == Answer::Deny)?;
        Some((denial.by.is_some(), at >= prompt.expires_at))
    });
    match (denial, why) {
        (Some((true, _)), _) => why == Rejection::Denied,
        (Some((false, true)), _) => why == Rejection::Expired,
        (Some((false, false)), _) => why == Rejection::Withdrawn,
        (None, Rejection::Denied | Rejection::Expired) => false,
        (None, _) => true,
    }
}

/// A repeat has the result of the same call, or is turned back while that is unsettled.
fn repeats(
    evidence: &Evidence,
    task: &TaskLog,
    id: ActionId,
    first: ActionRef,
    it: &Settlement,
) -> bool {
    let earlier =
        evidence.tasks.iter().rfind(|it| it.id().seq == first.task && it.first() < task.first());
    let earlier = earlier.unwrap();
    let first = earlier.action_id(first.action);
    // An approver may have edited the first, and the model asks for what it asked for before.
    let input = &task.terms(id).unwrap().0.input;
    let is_same = earlier
        .about(first)
        .any(|it| matches!(&it.fact, Fact::Prepared { terms, .. } if terms.input == *input));
    let result = earlier.settlements(first).filter(|theirs| theirs.seq <= it.seq).last();
    is_same
        && !wrote(evidence, id)
        && match result.map(|theirs| theirs.result) {
            Some(theirs) if theirs.outcome != Outcome::Unknown => {
                // The model is first told of an approver's edit.
                let parts = it.result.parts.get(usize::from(theirs.edited.is_some())..);
                (it.result.outcome, parts) == (Outcome::Confirmed, Some(&theirs.parts[..]))
                    && theirs.outcome == Outcome::Confirmed
            }
            _ => it.result.outcome == Outcome::Rejected,
        }
}

/// The end of the grace period, which follows the time-out of the tool or of its job.
fn absent_from(evidence: &Evidence, task: &TaskLog, id: ActionId) -> Millis {
    let deadline = task.about(id).rev().find_map(|record| match record.fact {
        Fact::Dispatched { deadline, .. } | Fact::Pending { deadline, .. } => Some(deadline),
        _ => None,
    });
    deadline.expect("it was never dispatched") + evidence.policy.limits.grace_ms
}

/// An unknown outcome gives way to any other, and an absent one to the real result.
fn may_follow(earlier: &Settlement, later: &Settlement) -> bool {
    match (earlier.result.outcome, later.result.outcome) {
        (Outcome::Unknown, Outcome::Confirmed | Outcome::Failed | Outcome::Absent) => true,
        (Outcome::Absent, Outcome::Confirmed | Outcome::Failed) => {
            matches!(later.by, Settler::Tool | Settler::Host { .. })
        }
        _ => false,
    }
}

/// A write's result is stored however late it comes, unless someone else gave one first.
fn keeps_the_result(evidence: &Evidence, id: ActionId, ran: &ToolOutcome, stored: Seq) {
    let task = evidence.task(id.task);
    if matches!(ran, ToolOutcome::Returned(_) | ToolOutcome::Refused(_))
        && wrote(evidence, id)
        && !task.is_deleted_by(stored)
    {
        let kept = task.settlements(id).filter(|it| it.seq <= stored).any(|it| match it.by {
            Settler::Tool => reports(it.result, ran),
            _ => it.result.outcome != Outcome::Absent,
        });
        assert!(kept, "{id} lost its result");
    }
}

fn answers_the_job(
    evidence: &Evidence,
    by: &Caller,
    id: ActionId,
    succeeded: bool,
    response: &Response<()>,
    stored: Seq,
) {
    let task = evidence.task(id.task);
    let (is_gone, outcome) = (task.is_deleted_by(stored), task.outcome_by(id, stored));
    let (sent, contrary) = match succeeded {
        true => (Outcome::Confirmed, Outcome::Failed),
        false => (Outcome::Failed, Outcome::Confirmed),
    };
    let is_right = match response {
        Response::InDoubt => true,
        Response::Refused(Refused::NotFound) => is_gone || !may_settle(evidence, by),
        _ if !may_settle(evidence, by) => false,
        _ if is_gone => true,
        Response::Ok(()) => outcome == Some(sent) || (outcome.is_some() && !task.is_write(id)),
        Response::Refused(_) => outcome == Some(contrary),
    };
    assert!(is_right, "{id} is {outcome:?}, and answered {response:?} to {sent:?} from {by:?}");
}

fn may_settle(evidence: &Evidence, caller: &Caller) -> bool {
    *caller == evidence.seat.owner() || evidence.is_operator(caller)
}

fn wrote(evidence: &Evidence, id: ActionId) -> bool {
    evidence.seen().any(|seen| {
        matches!(seen, Seen::ToolCalled { run, tool, .. }
            if run.action == id && tool.effect == ToolEffect::Write)
    })
}

fn reports(result: &ToolResult, ran: &ToolOutcome) -> bool {
    match ran {
        ToolOutcome::Returned(parts) => tells(result, Outcome::Confirmed, &text_of(parts)),
        ToolOutcome::Refused(why) => tells(result, Outcome::Failed, &text_of(why)),
        // It could not be opened, and the tool has run all the same.
        ToolOutcome::HandOff(_) => result.outcome == Outcome::Confirmed && result.wrote.is_some(),
        ToolOutcome::Threw
        | ToolOutcome::NeedsInput { .. }
        | ToolOutcome::NeedsTask(_)
        | ToolOutcome::Pending { .. } => false,
    }
}

/// Whether `result` has this outcome, and this text or the start of it.
fn tells(result: &ToolResult, outcome: Outcome, text: &str) -> bool {
    let kept = text_of(&result.parts);
    result.outcome == outcome && text.starts_with(kept.split("\n[cut").next().unwrap())
}
