//! A stored turn as `UIMessage`s: what its stream would have left on the client.

use std::rc::Rc;

use super::action::ActionView;
use super::parts::{self, State, Step, Style};
use super::transcript::Turn;
use super::turn::TurnEvent;
use crate::domain::{Input, Message, Part, TaskId, text_of};
use crate::engine::{self, Event, SessionView, StoredMessage, TurnSummary};
use crate::json::{self, Json, Object};
use crate::protocol::pages::Piece;

/// Some of a turn's JSON. What may be large is read from the log only when it is written.
pub enum Fragment {
    /// A message up to its first part.
    Start(TaskId, String),
    Text(String),
    Input(Rc<Input>),
    Tool {
        view: Rc<ActionView>,
        is_paused: bool,
    },
}

const END: &str = "]}";

/// A turn that is under way has an answer with no parts, for its resumed stream to fill.
pub fn of(Turn { task, number, message, events }: Turn) -> Vec<Fragment> {
    let failure = match events.as_ref().and_then(|events| events.last()) {
        Some(TurnEvent::Plain(Event::TurnEnded(summary))) => summary.ending.failure(),
        _ => None,
    };
    let post = events.iter().flatten().find_map(|event| match event {
        TurnEvent::Plain(Event::Posted(StoredMessage { message: Message::User(post), .. })) => {
            post.is_to_owner().then(|| post.clone())
        }
        _ => None,
    });
    let mut parts = match &post {
        Some(post) => Some(vec![Fragment::Input(post.clone())]),
        None => events.map(parts_of),
    };
    // A failure goes on the turn's last message, and a later turn may have no other.
    if let Some(parts) = parts.as_mut().filter(|it| it.is_empty() && message.is_none()) {
        parts.extend(failure.iter().map(|_| step_start("")));
    }
    let start = |id: &str, role, failure: Option<&String>, input: Option<&Input>| {
        let metadata = metadata(failure, input);
        let message = json::object().with("id", id).with("role", role);
        Fragment::Start(task, message.maybe("metadata", metadata.as_ref()).begin_array("parts"))
    };
    let (said_nothing, mut all) = (parts.as_ref().is_some_and(Vec::is_empty), Vec::new());
    if let Some((id, input)) = message {
        all.push(start(&id, "user", failure.as_ref().filter(|_| said_nothing), Some(&input)));
        all.extend([Fragment::Input(input), Fragment::Text(END.into())]);
    }
    if !said_nothing {
        all.push(start(
            &parts::message_id(task, number),
            "assistant",
            failure.as_ref(),
            post.as_deref(),
        ));
        all.append(&mut parts.unwrap_or_default());
        all.push(Fragment::Text(END.into()));
    }
    all
}

/// The client's own metadata, with our two fields, which it cannot set.
fn metadata(failure: Option<&String>, input: Option<&Input>) -> Option<Json> {
    let (author, own) = (input.and_then(Input::author), input.and_then(|it| it.metadata.as_ref()));
    let ours = json::object().maybe("error", failure).maybe("author", author);
    match own {
        Some(own) if own.is_object() => {
            Some(ours.merge(&own.without("error").without("author")).done())
        }
        _ if failure.is_some() || author.is_some() => Some(ours.done()),
        own => own.cloned(),
    }
}

fn step_start(separator: &str) -> Fragment {
    Fragment::Text(format!(r#"{separator}{{"type":"step-start"}}"#))
}

/// The first part is a step's start, so every other comes with the comma before it.
fn parts_of(events: Vec<TurnEvent>) -> Vec<Fragment> {
    let called = |event: &TurnEvent| match event {
        TurnEvent::Action { view, is_new: true } => Some(view.reply),
        _ => None,
    };
    let paused_in = events.iter().rev().find_map(called);
    let paused_in = paused_in.filter(|_| events.last() == Some(&TurnEvent::Paused));
    let words = |kind, text: String| {
        let part = json::object().with("type", kind).with("text", &text).with("state", "done");
        (Step::Words, Fragment::Text(format!(",{}", part.into_text())))
    };
    let (mut step, mut all) = (Step::Before, Vec::new());
    for event in events {
        let (next, part) = match event {
            TurnEvent::Plain(Event::Text(text)) => words("text", text),
            TurnEvent::Plain(Event::Reasoning(text)) => words("reasoning", text),
            TurnEvent::Action { view, is_new: true } => {
                let (reply, is_paused) = (view.reply, paused_in == Some(view.reply));
                (Step::Calls { reply }, Fragment::Tool { view, is_paused })
            }
            TurnEvent::Plain(Event::TurnEnded(TurnSummary { output: Some(output), .. })) => {
                (Step::Words, Fragment::Text(format!(",{}", parts::output(&output).into_text())))
            }
            _ => continue,
        };
        if step.enter(next) {
            all.push(step_start(if all.is_empty() { "" } else { "," }));
        }
        all.push(part);
    }
    all
}

impl Fragment {
    pub fn write(self, session: SessionView, style: &Style) -> engine::Result<Piece> {
        Ok(Piece::More(match self {
            Self::Start(task, text) => return Ok(Piece::Element(Some(task), text)),
            Self::Text(text) => text,
            Self::Input(input) => {
                let part = |part: &[Part]| match part {
                    [Part::File(file)] => parts::file(file, style).into_text(),
                    _ => {
                        json::object().with("type", "text").with("text", &text_of(part)).into_text()
                    }
                };
                Vec::from_iter(session.whole_input(&input)?.parts.chunks(1).map(part)).join(",")
            }
            Self::Tool { view, is_paused } => {
                let view = view.whole(session)?;
                let tool = tool(&view, State::of(&view, is_paused, style.depth), style.depth);
                let mut text = format!(",{}", tool.into_text());
                let more = [parts::data(&view), parts::files(&view, style)].concat();
                text.extend(more.iter().flat_map(|part: &Json| [",", part.text()]));
                text
            }
        }))
    }
}

fn tool(view: &ActionView, state: State, depth: usize) -> Object {
    // The client's types have no approval on a part that is running.
    let approval = parts::approval(view).filter(|_| !matches!(state, State::Running));
    let approval = approval.map(|(prompt, agreed)| {
        let approval = json::object().with("id", &prompt.id).with("signature", &prompt.hash);
        approval.maybe("approved", agreed.as_ref()).done()
    });
    let part = parts::about(view, json::object().with("type", &format!("tool-{}", view.tool)))
        .with("input", &parts::value(view.input.text(), depth))
        .maybe("approval", approval.as_ref());
    match state {
        State::Running => part.with("state", "input-available"),
        State::Asking(_) => part.with("state", "approval-requested"),
        State::Denied(_) => part.with("state", "output-denied"),
        State::Output(output) => part.with("state", "output-available").with("output", &output),
        State::Error(text) => part.with("state", "output-error").with("errorText", &text),
    }
}
