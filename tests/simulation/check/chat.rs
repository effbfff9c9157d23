//! In `/chat`, a repeat starts nothing, an edit takes out what it replaces and no more, a new
//! message is never held up by a prompt, and a stream adds up to its turn.

use stayline::domain::{Ending, Fact, Nonce, Seq, Work, text_of};

use crate::chat::Sent;
use crate::evidence::Evidence;
use crate::task_log::TaskLog;
use crate::trace::{Glimpse, Observation, Refused, Response, Seen};

pub fn check(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Said { sent, nonce, response } => {
                let new = evidence.tasks.iter().find(|task| task.id().nonce == *nonce);
                let first = repeated(evidence, sent, nonce, *stored);
                let is_right = match response {
                    _ if first.is_some() && new.is_some() => false,
                    Response::Ok(it) => first.or(new).is_some_and(|task| task.id() == it.task),
                    Response::Refused(error) => {
                        let is_with_staff = evidence.handoffs().any(|it| it.is_open_at(*stored));
                        let is_edit = [Some(&sent.id), sent.edits.as_ref()]
                            .into_iter()
                            .flatten()
                            .any(|id| evidence.named(id, nonce, *stored).is_some());
                        (matches!(error, Refused::QueueFull | Refused::Forbidden)
                            || matches!(error, Refused::Conflict(_)) && is_with_staff && is_edit)
                            && first.is_none()
                            && new.is_none()
                    }
                    Response::InDoubt => true,
                };
                assert!(is_right, "{sent:?} got {response:?}");
                if let Some(new) = new {
                    assert_eq!(new.text().as_ref(), Some(&sent.text));
                    is_not_held_up(evidence, new);
                }
            }
            Seen::Transcript(shown, _) => {
                let tasks = transcript(evidence, *stored).into_iter();
                let due = tasks.filter(|task| task.accepted.work == Work::Message);
                let said = |task: &TaskLog| match task.appended() {
                    Some(post) => (!post.is_to_owner()).then(|| post.text().into()),
                    None => task.text(),
                };
                assert_eq!(*shown, Vec::from_iter(due.filter_map(said)), "the history is wrong");
            }
            Seen::ShownInChat { task, turn, glimpse } => {
                let task = evidence.task(*task);
                let is_right =
                    task.is_deleted_by(*stored) || adds_up(task, *turn, glimpse, *stored);
                assert!(is_right, "turn {turn} of {} was shown as {glimpse:?}", task.id());
            }
            _ => {}
        }
    }
}

/// A queued message is shown in place of what it replaces, unless a turn waits on its owner.
fn transcript(evidence: &Evidence, stored: Seq) -> Vec<&TaskLog> {
    let mut tasks = evidence.conversation_at(stored);
    let asks = |task: &TaskLog| task.open_prompts_at(stored).any(|it| it.question.role().is_none());
    if !evidence.turn_at(stored).is_some_and(|turn| asks(turn.task)) {
        let queued = evidence
            .tasks
            .iter()
            .filter(|task| task.is_queued_at(stored) && task.appended().is_none());
        let replaced = queued.clone().filter_map(|task| evidence.replaced_by(task)?.began()).min();
        tasks.retain(|task| replaced.is_none() || task.began() < replaced);
        tasks.extend(queued);
    }
    tasks
}

/// The task that `sent` asks for once more.
fn repeated<'a>(
    evidence: &'a Evidence,
    sent: &Sent,
    nonce: &Nonce,
    stored: Seq,
) -> Option<&'a TaskLog> {
    let same = evidence.named(&sent.id, nonce, stored)?;
    let is_followed = evidence.tasks.iter().any(|later| {
        let was_heard = later.began().is_some_and(|began| began <= stored) && later.has_message();
        later.first() > same.first() && later.id().nonce != *nonce && was_heard
    });
    // An edit that changes nothing still drops the messages that followed.
    let drops_later = sent.edits.is_some() && is_followed;
    (!sent.regenerate && !drops_later && same.text().as_ref() == Some(&sent.text)).then_some(same)
}

/// Whichever turns are ahead of it, their owner's prompts are refused, then and later.
fn is_not_held_up(evidence: &Evidence, new: &TaskLog) {
    let Some(turn) = evidence.turn_at(new.first()).filter(|turn| turn.task.id() != new.id()) else {
        return;
    };
    let (ahead, arrived) = (turn.task, new.accepted_at());
    for prompt in
        ahead.prompts().filter(|it| it.question.role().is_none() && ahead.deleted.is_none())
    {
        let closed = ahead.resolutions(prompt.id).next();
        let is_right = closed.is_some_and(|it| it.at <= arrived || it.seq == prompt.opened);
        assert!(is_right, "{} was left open against a new message", prompt.id);
    }
}

fn adds_up(
    task: &TaskLog,
    turn: usize,
    Glimpse { state, text, .. }: &Glimpse,
    stored: Seq,
) -> bool {
    let Some(turn) = task.turns().nth(turn) else {
        return state == "abort" && task.ending_by(stored) == Some(Ending::Canceled);
    };
    let said = turn.records.iter().filter_map(|record| match &record.fact {
        Fact::Replied(reply) if record.seq <= stored => Some(text_of(&reply.parts)),
        _ => None,
    });
    let ends_rightly = match (state.as_str(), turn.end().filter(|(seq, _)| *seq <= stored)) {
        ("cut", _) => return true,
        ("tool-calls", None) => task.open_prompts_at(stored).any(|it| it.question.role().is_none()),
        ("stop" | "length", Some((_, Ending::Completed)))
        | ("abort", Some((_, Ending::Canceled))) => true,
        ("error", Some((_, Ending::Failed(_) | Ending::Stopped(_)))) => true,
        _ => false,
    };
    ends_rightly && *text == Some(said.collect())
}
