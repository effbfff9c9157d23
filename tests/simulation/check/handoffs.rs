//! While staff have a conversation no model is called, one of them at a time holds it and is shown all
//! that is said, and approvals go on. Then it comes back, and the agent answers whatever they left.

use stayline::domain::{
    ActionId, Answer, Author, AuthorKind, Caller, Ending, Fact, Goal, HandoffStep, ItemKind,
    Millis, Seq, Work,
};

use crate::desk::Move;
use crate::evidence::{Case, Evidence};
use crate::handoff_log::Handoff;
use crate::task_log::Record;
use crate::trace::{Observation, Refused, Response, Seen};

/// Long enough for an approved call to be checked again, whatever hangs.
const PATIENCE_MS: Millis = 120_000;

pub fn check(case: &Case) {
    for evidence in &case.sessions {
        for handoff in evidence.handoffs() {
            let is_closed = handoff.closed.is_some() || handoff.task.deleted.is_some();
            assert!(is_closed, "{} never closed", handoff.id);
            calls_no_model(evidence, handoff);
            has_one_holder(evidence, handoff);
            approvals_go_on(evidence, handoff);
            the_agent_takes_over(evidence, handoff);
        }
        for Observation { stored, seen, .. } in &evidence.trace {
            match seen {
                Seen::Handled { by, id, sent, response } => {
                    let is_right = is_true(evidence, by, *id, sent, response, *stored);
                    assert!(is_right, "{id} answered {response:?} to {sent:?} from {by:?}");
                }
                Seen::Briefed { by, id, shown } => shows_all(evidence, by, *id, shown, *stored),
                _ => {}
            }
        }
    }
    for (_, survey) in case.surveys().filter(|(_, survey)| survey.is_quiet) {
        let mut items = survey.inboxes.iter().flat_map(|(_, items)| items);
        assert!(items.all(|item| item.kind != ItemKind::Handoff), "a handoff is left in an inbox");
    }
}

/// A call that had begun may end, and so may a `compact` that had.
fn calls_no_model(evidence: &Evidence, handoff: Handoff) {
    let id = handoff.id;
    for (task, Record { fact, .. }) in evidence.during(handoff).into_iter().skip(1) {
        let is_call = matches!(fact, Fact::Attempted(_))
            && (task.accepted.work != Work::Compact || task.first() > handoff.opened.seq);
        assert!(!is_call, "{} called the model during {id}", task.id());
        let is_second = matches!(fact, Fact::Handoff { step: HandoffStep::Opened(_), .. });
        assert!(!is_second, "{} handed off during {id}", task.id());
    }
}

/// Each step was sent by someone who could take it, or came when its time had run out.
fn has_one_holder(evidence: &Evidence, handoff: Handoff) {
    let (id, limits) = (handoff.id, &evidence.policy.limits);
    let was_sent = |actor: &str, step: Move, at: Millis| {
        evidence.trace.iter().filter(|it| it.at == at).any(|it| {
            matches!(&it.seen, Seen::Handled { by, id: of, sent, response }
                if (*of, sent, &*by.actor_id) == (id, &step, actor)
                    && response.may_have_happened()
                    && evidence.is_staff(by))
        })
    };
    let (mut holder, mut is_awaited) = (None, false);
    let mut deadline = handoff.opened.at + limits.claim_ms;
    for (task, Record { at, fact, .. }) in evidence.during(handoff) {
        let is_return = matches!(fact, Fact::Handoff { step: HandoffStep::Returned, .. });
        let was_in_time = *at < deadline;
        let is_right = match fact {
            Fact::Accepted(_) if task.text().is_some() => {
                if !std::mem::replace(&mut is_awaited, true) && holder.is_some() {
                    deadline = at + limits.quiet_ms;
                }
                true
            }
            _ if task.id() != id.task => true,
            _ if is_return => {
                deadline = at + limits.claim_ms;
                holder.take().is_some() && !was_in_time
            }
            Fact::Handoff { step: HandoffStep::Claimed(by), .. } => {
                let by = by.id.as_deref().unwrap();
                deadline = at + limits.quiet_ms;
                holder.replace(by).is_none() && was_in_time && was_sent(by, Move::Claim, *at)
            }
            _ if let Some(post) = fact.post() => {
                let (author, said) = (post.author().unwrap(), Move::Say(post.text().into()));
                (deadline, is_awaited) = (at + limits.quiet_ms, false);
                (author.kind, author.id.as_deref()) == (AuthorKind::Staff, holder)
                    && was_in_time
                    && holder.is_some_and(|by| was_sent(by, said, *at))
            }
            _ => true,
        };
        assert!(is_right, "{id} should not have stored {fact:?}");
    }
    let Some(closed) = handoff.closed else { return };
    let is_right = match handoff.releaser() {
        Some(by) => holder.is_none_or(|it| it == by) && was_sent(by, Move::Release, closed.at),
        None => !handoff.has_lapsed() || holder.is_none() && closed.at >= deadline,
    };
    assert!(is_right, "{id} should not have closed with {closed:?}");
}

/// Whether `response` is true of the handoff as it was at entry `stored`.
fn is_true(
    evidence: &Evidence,
    by: &Caller,
    id: ActionId,
    sent: &Move,
    response: &Response<()>,
    stored: Seq,
) -> bool {
    let (handoff, is_entitled) =
        (evidence.task(id.task).handoff(id).unwrap(), evidence.is_staff(by));
    let (is_open, holder) = (handoff.is_open_at(stored), handoff.holder_at(stored));
    let holds = is_open && holder == Some(&by.actor_id);
    match (response, sent) {
        (Response::InDoubt, _) => true,
        (Response::Refused(Refused::NotFound), _) => {
            !is_entitled || handoff.task.is_deleted_by(stored)
        }
        _ if !is_entitled => false,
        (Response::Ok(()), Move::Claim) => holds,
        (Response::Ok(()), Move::Release) => !is_open,
        // `posts` judges these.
        (Response::Ok(()), Move::Say(_)) => true,
        (Response::Refused(Refused::Busy), Move::Say(_)) => {
            holds && evidence.turn_at(stored).is_some()
        }
        (Response::Refused(Refused::Conflict(_)), Move::Say(_)) => !holds,
        (Response::Refused(Refused::Conflict(_)), Move::Claim) if !is_open => true,
        (Response::Refused(Refused::Conflict(_)), _) => is_open && holder.is_some() && !holds,
        _ => false,
    }
}

/// Only those who may act on it can read it. It has each message since it opened, under its author.
fn shows_all(
    evidence: &Evidence,
    by: &Caller,
    id: ActionId,
    shown: &[(String, Option<Author>)],
    stored: Seq,
) {
    let handoff = evidence.task(id.task).handoff(id).unwrap();
    let is_theirs = handoff.holder_at(stored).is_none_or(|holder| holder == by.actor_id);
    let may_read = evidence.is_staff(by) && handoff.is_open_at(stored) && is_theirs;
    assert!(may_read, "{by:?} was shown {id}");
    let mut shown = shown.iter();
    for (_, Record { seq, fact, .. }) in evidence.during(handoff) {
        if let Fact::UserMessage(input) = fact
            && *seq <= stored
        {
            let due = (input.text().into(), input.author().cloned());
            assert!(shown.any(|it| *it == due), "{id} did not show {due:?}");
        }
    }
}

/// An approved call does not wait for the handoff to close.
fn approvals_go_on(evidence: &Evidence, handoff: Handoff) {
    let Some(closed) = handoff.closed.filter(|_| evidence.is_punctual) else { return };
    for (task, approval) in evidence.during(handoff) {
        let Fact::Resolved { prompt, answer: Answer::Allow(_), .. } = approval.fact else {
            continue;
        };
        let id = task.prompts().nth(prompt).unwrap().action;
        let mut since = evidence.trace.iter().filter(|it| it.at >= approval.at);
        let has_moved = task.about(id).any(|it| it.seq >= approval.seq && it.at < closed.at);
        let is_right = has_moved
            || closed.at < approval.at + PATIENCE_MS
            || since.any(|it| matches!(it.seen, Seen::Fault(_)));
        assert!(is_right, "{id} waited for {}", handoff.id);
    }
}

/// The model is called for the task that handed off, unless staff had the last word. `memory` sees to
/// it that the model is shown what was said.
fn the_agent_takes_over(evidence: &Evidence, handoff: Handoff) {
    let Handoff { task, id, closed: Some(closed), .. } = handoff else { return };
    let mut after = task.records.iter().skip_while(|it| !std::ptr::eq(*it, closed));
    if evidence.is_dealt_with(handoff) {
        let is_reported = after.any(|it| it.fact == Fact::Reported { action: id.index });
        return assert!(!is_reported, "the agent spoke after staff had dealt with {id}");
    }
    let is_answered = after.any(|record| match record.fact {
        Fact::Attempted(Goal::Reply) => true,
        Fact::TurnEnded { ending, .. } => ending != Ending::Completed,
        _ => false,
    });
    // A later handoff may cut its turn short.
    let is_with_staff_again = evidence.handoffs().any(|next| next.opened.seq >= closed.seq)
        && task.about(id).any(|it| matches!(it.fact, Fact::Reported { .. }));
    let is_stopped = task.deleted.is_some() || task.facts().any(|it| *it == Fact::CancelRequested);
    let is_right = is_answered || is_with_staff_again || is_stopped;
    assert!(is_right, "the agent said nothing after {id}");
}
