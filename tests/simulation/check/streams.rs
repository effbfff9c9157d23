//! However a stream was cut, its events add up to what the log holds, with no gap and no repeat.

use std::collections::BTreeSet;

use stayline::domain::{ActionId, Ending, Fact, Message, Part, PromptId, Seq, ToolResult, Work};
use stayline::engine::Event;

use crate::evidence::Evidence;
use crate::task_log::{TaskLog, Turn};
use crate::trace::{Observation, Response, Seen};

/// What a client has on its screen.
#[derive(Debug, PartialEq)]
enum Shown {
    Text(String),
    Reasoning(String),
    ToolBegan(ActionId),
    ToolEnded(ActionId, ToolResult),
    Waiting(ActionId),
    Posted(Message),
    Prompted(PromptId),
    Resolved(PromptId),
    End(Ending, Vec<Message>),
}

pub fn check(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        let Seen::ReaderBegan { reader, task, with_prompts } = seen else { continue };
        let first = match task {
            Some(task) => Some(first_turn(evidence.task(*task))),
            None => evidence.turn_at(*stored),
        };
        let mut is_finished = false;
        for Observation { stored, seen, .. } in &evidence.trace {
            match seen {
                Seen::ReaderResumed { reader: id, response: Response::Refused(error) }
                    if id == reader =>
                {
                    is_finished = first.is_some_and(|turn| turn.task.is_deleted_by(*stored));
                    assert!(is_finished, "reader {reader} could not resume: {error:?}");
                }
                Seen::ReaderFinished { reader: id } if id == reader => {
                    adds_up(evidence, *reader, first, *with_prompts, *stored);
                    is_finished = true;
                }
                _ => {}
            }
        }
        assert!(is_finished || task.is_none(), "reader {reader} could not finish");
    }
}

/// Even a message that never left the queue has an end, or its reader would take the next turn's
/// for its own.
fn first_turn(task: &TaskLog) -> Turn<'_> {
    task.turns().next().unwrap_or(Turn { task, records: &task.records })
}

fn adds_up(evidence: &Evidence, reader: usize, first: Option<Turn>, with_prompts: bool, end: Seq) {
    let screen = screen(evidence, reader);
    let Some(first) = first else { return assert_eq!(screen, [], "no turn was running") };
    let is_later = |turn: &Turn| turn.began() > first.records.last().unwrap().seq;
    let turns = std::iter::once(first).chain(evidence.turns().into_iter().filter(is_later));
    let mut turns = turns.filter(|turn| turn.task.accepted.work == Work::Message);
    let mut shown = Vec::from_iter(screen.split_inclusive(|it| matches!(it, Shown::End(..))));
    if first.task.is_deleted_by(end) {
        // Deletion ends the turn that was being read, wherever the reader had got to.
        shown.pop_if(|turn| turn.last() == Some(&Shown::End(Ending::Canceled, Vec::new())));
    } else {
        assert!(!shown.is_empty() || first.task.text().is_none(), "reader {reader} got nothing");
    }
    for shown in shown {
        let turn = turns.next().expect("a reader saw a turn that never was");
        let stored = replay(turn);
        // A stream that began without prompts gains them if it resumes, and a turn begins with
        // those that were open already, so of these only repeats can be judged.
        let is_judged = |it: &&Shown| match it {
            Shown::Prompted(_) => with_prompts && stored.contains(it),
            Shown::Resolved(_) => with_prompts,
            _ => true,
        };
        assert_eq!(
            Vec::from_iter(shown.iter().filter(is_judged)),
            Vec::from_iter(stored.iter().filter(is_judged)),
            "reader {reader} does not match the log"
        );
    }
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
        (Event::ReasoningBegan | Event::ReasoningEnded, _) => return,
        (Event::Superseded, _) => {
            while screen.pop_if(|it| matches!(it, Shown::Text(_) | Shown::Reasoning(_))).is_some() {
            }
            return;
        }
        (Event::ToolBegan(action, _), _) => Shown::ToolBegan(*action),
        (Event::ToolEnded(action, _, result), _) => Shown::ToolEnded(*action, (**result).clone()),
        (Event::Waiting { action, .. }, _) => Shown::Waiting(*action),
        (Event::Posted(post), _) => Shown::Posted(post.message.clone()),
        (Event::Prompted(prompt), _) => Shown::Prompted(prompt.id),
        (Event::Resolved { prompt, .. }, _) => Shown::Resolved(*prompt),
        (Event::TurnEnded(turn), _) => {
            Shown::End(turn.ending, turn.messages.iter().map(|it| it.message.clone()).collect())
        }
    };
    let is_prompt = matches!(shown, Shown::Prompted(_) | Shown::Resolved(_));
    let mut this_turn = screen.iter().rev().take_while(|it| !matches!(it, Shown::End(..)));
    assert!(!is_prompt || !this_turn.any(|it| *it == shown), "{shown:?} came twice");
    let is_end = matches!(shown, Shown::ToolEnded(..));
    assert!(!is_end || !screen.contains(&shown), "{shown:?} came twice");
    screen.push(shown);
}

fn was_stored_first(evidence: &Evidence, event: &Event, stored: Seq) {
    if let Event::ToolEnded(action, ..) = event {
        let mut results = evidence.task(action.task).settlements(*action);
        assert!(results.any(|it| it.seq <= stored), "a reader heard of {action} too soon");
    }
}

/// What the log says that a turn's readers should see.
fn replay(turn @ Turn { task, records }: Turn) -> Vec<Shown> {
    let (mut shown, mut messages) = (Vec::new(), Vec::new());
    let mut actions = task.actions().filter(|(.., reply)| reply.seq >= turn.began());
    let mut prompts = task.prompts().filter(|prompt| prompt.opened >= turn.began());
    // A result that comes while the model is speaking is shown after what it says.
    let mut speaking_from = 0;
    for record in records {
        messages.extend(record.fact.message());
        match &record.fact {
            Fact::UserMessage(input) if input.byline.is_some() => {
                shown.push(Shown::Posted(Message::User(input.clone())));
            }
            Fact::Attempted(_) => speaking_from = shown.len(),
            Fact::Replied(reply) => {
                let parts = reply.parts.iter().map(|part| match part {
                    Part::Text(text) => Shown::Text(text.clone()),
                    Part::Reasoning(text) => Shown::Reasoning(text.clone()),
                    Part::Call(_) => Shown::ToolBegan(actions.next().unwrap().0),
                    other => panic!("a reply holds {other:?}"),
                });
                shown.splice(speaking_from..speaking_from, parts);
            }
            Fact::Settled { action, result, .. } | Fact::SettledLate { action, result, .. } => {
                shown.push(Shown::ToolEnded(task.action_id(*action), (**result).clone()));
            }
            Fact::Reported { action } => {
                let id = task.action_id(*action);
                let last = task.settlements(id).filter(|it| it.seq <= record.seq).last();
                let earlier = task.turns().take_while(|it| it.began() < turn.began());
                let mut told = earlier.flat_map(|it| it.facts());
                let result = last.unwrap().result;
                let is_it = |fact: &Fact| matches!(fact, Fact::SettledLate { result: it, .. } if std::ptr::eq(&**it, result));
                shown.extend((!told.any(is_it)).then(|| Shown::ToolEnded(id, result.clone())));
            }
            Fact::Relayed(place) => {
                let late = task.late_results().nth(*place).unwrap();
                shown.push(Shown::ToolEnded(late.action, (*late.result).clone()));
            }
            Fact::Deferred { action, .. } => shown.push(Shown::Waiting(task.action_id(*action))),
            Fact::Prompted { .. } => {
                let prompt = prompts.next().filter(|prompt| prompt.question.role().is_none());
                shown.extend(prompt.map(|prompt| Shown::Prompted(prompt.id)));
            }
            Fact::Resolved { prompt, .. } => {
                let id = PromptId { task: task.id(), index: *prompt };
                shown.extend(
                    task.prompt(id).question.role().is_none().then_some(Shown::Resolved(id)),
                );
            }
            Fact::TurnEnded { ending, .. } | Fact::Ended(ending) => {
                shown.push(Shown::End(*ending, std::mem::take(&mut messages)));
            }
            _ => {}
        }
    }
    shown
}
