//! What was acknowledged is on disk by then, and what was refused or never sent is not.

use stayline::engine::{Answer, Ending, Error, Fact, Finish, OpenPrompt, Seq, text_of};

use crate::evidence::{Evidence, TaskLog};
use crate::trace::{Observation, Response, Seen, Target};

pub fn check(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Submitted { text, response: Response::Ok(admitted), .. } => {
                assert!(admitted.task.seq <= *stored, "a message was acknowledged too soon");
                assert_eq!(evidence.task(admitted.task).text().as_ref(), Some(text));
            }
            Seen::Answered { prompt, answer, fits, response } => {
                answered(evidence, *stored, prompt, answer, *fits, response);
            }
            Seen::Canceled { target, sent } => {
                evidence.tasks.iter().for_each(|task| canceled(task, *target, *sent, *stored));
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

/// No two messages are alike, so a message or a key that has two tasks was run twice.
fn each_task_was_asked_for_once(evidence: &Evidence) {
    let mut taken = Vec::new();
    for text in evidence.tasks.iter().filter_map(TaskLog::text) {
        let request = evidence.seen().find_map(|seen| match seen {
            Seen::Submitted { response: Response::Refused(_), .. } => None,
            Seen::Submitted { text: sent, key, .. } if *sent == text => key.as_ref().or(Some(sent)),
            _ => None,
        });
        let request = request.expect("a message that was refused has a task");
        assert!(!taken.contains(&request), "{request} started two tasks");
        taken.push(request);
    }
}

fn answered(
    evidence: &Evidence,
    stored: Seq,
    prompt: &OpenPrompt,
    answer: &Answer,
    fits: bool,
    response: &Response<()>,
) {
    let id = prompt.id;
    let resolved = evidence.task(id.task).answers(id).find(|(record, ..)| record.seq <= stored);
    match (response, resolved) {
        (Response::Ok(()), Some((record, kept, true))) => {
            assert!(fits, "{id} took an answer that does not fit");
            assert!(record.at < prompt.expires_at, "{id} was answered after it expired");
            assert_eq!(kept, answer, "{id} took two answers");
        }
        (Response::Refused(Error::Unfit(_)), None) => assert!(!fits, "{id} refused {answer:?}"),
        (Response::Refused(Error::NotOpen), Some(_)) | (Response::InDoubt, _) => {}
        _ => panic!("{id} answered {response:?}, and the log has {resolved:?}"),
    }
}

/// A task that was the target is canceled, unless it had moved on by the time the cancel came.
fn canceled(task: &TaskLog, target: Target, sent: Seq, stored: Seq) {
    let waiting = |seq| task.id().seq <= seq && task.began().is_none_or(|began| began > seq);
    let targeted = match target {
        Target::Turn => task.holds_turn_at(sent),
        Target::Queue => waiting(sent) && waiting(stored),
        Target::Task(id) => id == task.id(),
    };
    let requested = task.when(|fact| *fact == Fact::CancelRequested).is_some_and(|at| at <= stored);
    assert!(!targeted || requested || task.has_ended_by(stored), "{} lost a cancel", task.id());
}

fn nothing_starts_after_a_cancel(task: &TaskLog) {
    for fact in task.facts().skip_while(|fact| **fact != Fact::CancelRequested) {
        let starts = matches!(
            fact,
            Fact::TurnBegan | Fact::Attempted(_) | Fact::Dispatched { .. } | Fact::Prompted { .. }
        );
        assert!(!starts, "{} went on after a cancel: {fact:?}", task.id());
        assert_eq!(task.ending(), Some(Ending::Canceled));
    }
}

fn answers_came_from_the_caller(evidence: &Evidence, task: &TaskLog) {
    for (id, _) in task.prompts() {
        for (_, kept, by_person) in task.answers(id) {
            let sent = |seen: &Seen| {
                matches!(seen, Seen::Answered { prompt, answer, response, .. }
                    if prompt.id == id && answer == kept && !matches!(response, Response::Refused(_)))
            };
            let refusal = matches!(kept, Answer::Deny | Answer::Cancelled);
            assert!(
                if by_person { evidence.seen().any(sent) } else { refusal },
                "{id} made up an answer"
            );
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
