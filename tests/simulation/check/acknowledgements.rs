//! What was acknowledged is on disk by then, and what was refused or never sent is not.

use stayline::domain::{Answer, Ending, Fact, Finish, ItemId, Ruling, Seq, text_of};

use crate::evidence::Evidence;
use crate::task_log::{Resolution, TaskLog};
use crate::trace::{Observation, Refused, Response, Seen, ShownPrompt};

pub fn check(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Submitted { text, response: Response::Ok(admitted), .. } => {
                let task = evidence.task(admitted.task);
                assert!(task.first() <= *stored, "a message was acknowledged too soon");
                assert!(!task.is_deleted_by(*stored), "a key outlived its session");
                assert_eq!(task.text().as_ref(), Some(text));
            }
            Seen::Answered { prompt, answer, fits, response } => {
                answered(evidence, *stored, prompt, answer, *fits, response);
            }
            Seen::Canceled { tasks, .. } => {
                tasks.iter().for_each(|task| canceled(evidence.task(*task), *stored));
            }
            Seen::Deleted => {
                let mut earlier = evidence.tasks.iter().filter(|task| task.first() <= *stored);
                assert!(earlier.all(|task| task.is_deleted_by(*stored)), "a deletion was lost");
            }
            Seen::AnswersTaken(prompts) => {
                for id in prompts {
                    let task = evidence.task(id.task);
                    let is_resolved = task.resolutions(*id).any(|it| it.seq <= *stored);
                    assert!(is_resolved || task.is_deleted_by(*stored), "{id} lost its answer");
                }
            }
            _ => {}
        }
    }
    each_task_was_asked_for_once(evidence);
    for task in &evidence.tasks {
        answers_came_from_the_caller(evidence, task);
        replies_came_from_the_model(evidence, task);
        nothing_starts_after_a_cancel(task);
    }
}

/// No two messages are alike, so one that has two tasks in one generation of the session was run twice.
/// MCP and `/chat` have rules of their own for repeats.
fn each_task_was_asked_for_once(evidence: &Evidence) {
    let mut taken = Vec::new();
    for task in evidence.tasks.iter().filter(|task| !task.is_over_mcp() && task.chat_id().is_none())
    {
        let Some(text) = task.text() else { continue };
        let request = evidence.seen().find_map(|seen| match seen {
            Seen::Submitted { response: Response::Refused(_), .. } => None,
            Seen::Submitted { text: sent, key, .. } if *sent == text => key.as_ref().or(Some(sent)),
            _ => None,
        });
        let request = request.expect("a message that was refused has a task");
        assert!(!taken.contains(&(request, task.deleted)), "{request} started two tasks");
        taken.push((request, task.deleted));
    }
}

fn answered(
    evidence: &Evidence,
    stored: Seq,
    prompt: &ShownPrompt,
    answer: &Answer,
    fits: bool,
    response: &Response<()>,
) {
    let (id, task) = (prompt.id, evidence.task(prompt.id.task));
    let resolved = task.resolutions(id).find(|it| it.seq <= stored);
    match (response, resolved) {
        (Response::Ok(()), Some(Resolution { at, answer: kept, by: Some(_), .. })) => {
            assert!(fits, "{id} took an answer that does not fit");
            assert!(at < prompt.expires_at, "{id} was answered after it expired");
            assert_eq!(kept, answer, "{id} took two answers");
        }
        (Response::Refused(Refused::Unfit), None) => assert!(!fits, "{id} refused {answer:?}"),
        (Response::Refused(Refused::NotOpen), _) if task.is_deleted_by(stored) => {}
        (Response::Refused(Refused::NotOpen), Some(first)) => {
            assert!(first.by.is_none() || first.answer != answer, "{id} refused a repeat");
        }
        (Response::InDoubt, _) => {}
        _ => panic!("{id} answered {response:?}, and the log has {resolved:?}"),
    }
}

fn canceled(task: &TaskLog, stored: Seq) {
    let requested = task.when(|fact| *fact == Fact::CancelRequested).is_some_and(|at| at <= stored);
    let was_over = task.has_ended_by(stored) || task.is_deleted_by(stored);
    assert!(requested || was_over, "{} lost a cancel", task.id());
}

fn nothing_starts_after_a_cancel(task: &TaskLog) {
    for fact in task.facts().skip_while(|fact| **fact != Fact::CancelRequested) {
        let starts = matches!(
            fact,
            Fact::TurnBegan
                | Fact::Attempted(_)
                | Fact::Claiming { .. }
                | Fact::Dispatched { .. }
                | Fact::Prompted { .. }
        );
        assert!(!starts, "{} went on after a cancel: {fact:?}", task.id());
        let is_too_late = task.is_call() && task.dispatched_writes().next().is_some();
        assert!(is_too_late || task.ending().is_none_or(|ending| ending == Ending::Canceled));
    }
}

fn answers_came_from_the_caller(evidence: &Evidence, task: &TaskLog) {
    for prompt in task.prompts() {
        let id = prompt.id;
        for Resolution { answer: kept, by, .. } in task.resolutions(id) {
            let sent = |seen: &Seen| match seen {
                Seen::Answered { prompt, answer, response, .. } => {
                    prompt.id == id && answer == kept && response.may_have_happened()
                }
                Seen::Decided {
                    by,
                    item,
                    ruling: Ruling::Approval { hash, approved },
                    response,
                    ..
                } => {
                    (*item, &**hash) == (ItemId::Approval(id), prompt.hash)
                        && evidence.seat.is_owned_by(by)
                        && *approved == (*kept != Answer::Deny)
                        && response.may_have_happened()
                }
                _ => false,
            };
            let is_real = match by {
                None if let Answer::Response(response) = kept => response.text().contains("cancel"),
                None => matches!(kept, Answer::Deny | Answer::Cancelled),
                Some(_) if prompt.question.role().is_some() => continue,
                Some(by) => by == evidence.seat.actor && evidence.seen().any(sent),
            };
            assert!(is_real, "{id} made up an answer");
        }
    }
}

/// A whole reply holds the text of one attempt, all of it.
fn replies_came_from_the_model(evidence: &Evidence, task: &TaskLog) {
    let mut sent = evidence.seen().filter_map(|seen| match seen {
        Seen::ModelAnswered { task: id, text } if *id == task.id() => Some(text),
        _ => None,
    });
    for fact in task.facts() {
        if let Fact::Replied(reply) = fact
            && reply.finish != Finish::Interrupted
        {
            let kept = text_of(&reply.parts);
            assert!(sent.any(|text| *text == kept), "the model never said {kept:?}");
        }
    }
}
