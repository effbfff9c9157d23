//! However a stream was cut, its events add up to what the log holds, with no gap and no repeat.

use std::collections::BTreeSet;

use stayline::engine::{
    ActionId, Ending, Event, Fact, Message, Part, PromptId, Seq, ToolResult, Work,
};

use crate::evidence::{Evidence, TaskLog};
use crate::trace::{Observation, Response, Seen};

/// What a client has on its screen.
#[derive(Debug, PartialEq)]
enum Shown {
    Text(String),
    Reasoning(String),
    ToolBegan(ActionId),
    ToolEnded(ActionId, ToolResult),
    Prompted(PromptId),
    Resolved(PromptId),
    End(Ending, Vec<Message>),
}

pub fn check(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::ReaderBegan { reader, task, with_prompts } => {
                let running = || evidence.tasks.iter().find(|task| task.holds_turn_at(*stored));
                let first = task.map(|task| evidence.task(task)).or_else(running);
                let finished = |seen: &Seen| matches!(seen, Seen::ReaderFinished { reader: it } if it == reader);
                if evidence.seen().any(finished) {
                    adds_up(evidence, *reader, first, *with_prompts);
                } else {
                    assert!(task.is_none(), "reader {reader} could not finish");
                }
            }
            Seen::ReaderResumed { reader, response: Response::Refused(error) } => {
                panic!("reader {reader} could not resume: {error}");
            }
            _ => {}
        }
    }
}

fn adds_up(evidence: &Evidence, reader: usize, first: Option<&TaskLog>, with_prompts: bool) {
    let mut screen = screen(evidence, reader);
    let Some(first) = first else { return assert_eq!(screen, [], "no turn was running") };
    let is_later = |task: &&TaskLog| first.has_ended_by(task.began().unwrap());
    let turns = std::iter::once(first).chain(evidence.turns().into_iter().filter(is_later));
    // A stream that began without prompts gains them if it resumes, so only repeats can be judged.
    let is_judged =
        |it: &Shown| with_prompts || !matches!(it, Shown::Prompted(_) | Shown::Resolved(_));
    screen.retain(is_judged);
    let mut stored = Vec::new();
    for task in turns {
        stored.extend(replay(task).into_iter().filter(is_judged));
        if stored.len() >= screen.len() {
            break;
        }
    }
    assert_eq!(screen, stored, "reader {reader} does not match the log");
}

/// Follows a reader's events as a client would.
fn screen(evidence: &Evidence, reader: usize) -> Vec<Shown> {
    let (mut screen, mut cursors, mut thinking) = (Vec::new(), BTreeSet::new(), false);
    for Observation { stored, seen, .. } in &evidence.trace {
        let Seen::Read { reader: id, cursor, event } = seen else { continue };
        if *id != reader {
            continue;
        }
        assert!(cursors.insert(cursor), "reader {reader} got the id {cursor} twice");
        let in_reasoning = matches!(event, Event::Reasoning(_) | Event::ReasoningEnded);
        assert_eq!(thinking, in_reasoning, "reader {reader} got {event:?} out of place");
        thinking = matches!(event, Event::ReasoningBegan | Event::Reasoning(_));
        was_stored_first(evidence, event, *stored);
        show(&mut screen, event);
    }
    screen
}

fn show(screen: &mut Vec<Shown>, event: &Event) {
    let shown = match (event, screen.last_mut()) {
        (Event::Text(delta), Some(Shown::Text(text)))
        | (Event::Reasoning(delta), Some(Shown::Reasoning(text))) => return text.push_str(delta),
        (Event::Text(delta), _) => Shown::Text(delta.clone()),
        (Event::Reasoning(delta), _) => Shown::Reasoning(delta.clone()),
        (Event::ReasoningBegan | Event::ReasoningEnded | Event::Waiting { .. }, _) => return,
        (Event::Superseded, _) => {
            while screen.pop_if(|it| matches!(it, Shown::Text(_) | Shown::Reasoning(_))).is_some() {
            }
            return;
        }
        (Event::ToolBegan(action, _), _) => Shown::ToolBegan(*action),
        (Event::ToolEnded(action, _, result), _) => Shown::ToolEnded(*action, (**result).clone()),
        (Event::Prompted(prompt), _) => Shown::Prompted(prompt.id),
        (Event::Resolved { prompt, .. }, _) => Shown::Resolved(*prompt),
        (Event::TurnEnded(turn), _) => {
            Shown::End(turn.ending, turn.messages.iter().map(|it| it.message.clone()).collect())
        }
    };
    let is_prompt = matches!(shown, Shown::Prompted(_) | Shown::Resolved(_));
    assert!(!is_prompt || !screen.contains(&shown), "{shown:?} came twice");
    screen.push(shown);
}

fn was_stored_first(evidence: &Evidence, event: &Event, stored: Seq) {
    if let Event::ToolEnded(action, ..) = event {
        let mut results = evidence.task(action.task).results(*action);
        assert!(results.any(|(seq, _)| seq <= stored), "a reader heard of {action} too soon");
    }
}

/// What the log says that a task's readers should see. Even a message that never left the queue
/// has an end, or its reader would take the next turn's for its own.
fn replay(task: &TaskLog) -> Vec<Shown> {
    let (mut shown, mut messages) = (Vec::new(), Vec::new());
    let mut actions = task.actions().map(|(id, _)| id);
    let mut prompts = task.prompts().map(|(id, _)| id);
    // A result that comes while the model is speaking is shown after what it says.
    let mut speaking_from = 0;
    for fact in task.facts().filter(|_| task.accepted.work == Work::Message) {
        messages.extend(fact.message());
        match fact {
            Fact::Attempted(_) => speaking_from = shown.len(),
            Fact::Replied(reply) => drop(shown.splice(
                speaking_from..speaking_from,
                reply.parts.iter().map(|part| match part {
                    Part::Text(text) => Shown::Text(text.clone()),
                    Part::Reasoning(text) => Shown::Reasoning(text.clone()),
                    Part::Call(_) => Shown::ToolBegan(actions.next().unwrap()),
                }),
            )),
            Fact::Settled { action, result, .. } | Fact::SettledLate { action, result, .. } => {
                let id = ActionId { task: task.id(), index: *action };
                shown.push(Shown::ToolEnded(id, (**result).clone()));
            }
            Fact::Prompted { .. } => shown.extend(prompts.next().map(Shown::Prompted)),
            Fact::Resolved { prompt, .. } => {
                shown.push(Shown::Resolved(PromptId { task: task.id(), index: *prompt }));
            }
            Fact::Ended(ending) => {
                shown.push(Shown::End(*ending, messages));
                break;
            }
            _ => {}
        }
    }
    shown
}
