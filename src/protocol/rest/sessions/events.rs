//! The engine's events under the session routes' names.

use std::borrow::Cow;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::wire::{PromptEvent, WireContext, WireHandoff, WireMessage, WirePrompt, journaled};
use crate::domain::{
    ActionId, Ending, Message, Millis, Outcome, PromptId, Seq, TaskId, ToolCall, ToolResult,
    UsageParts, files_of, text_of,
};
use crate::engine::{self, Cursor, Event, Feed, SessionView, StoredMessage, TurnSummary};
use crate::json::{Json, Object};
use crate::protocol::files::{FileLink, Links};
use crate::protocol::stream::{Fold, Stopped, Wrote};
use crate::{json, text};

const FIRST_ARGUMENT_BYTES: usize = 80;

#[derive(Serialize, Deserialize)]
pub struct EventStream {
    feed: Feed,
    encoder: Encoder,
    /// Whether the current turn's `: task` comment has been sent.
    has_named_task: bool,
    /// A turn's last event holds all its messages, so it is written a message at a time.
    #[serde(skip)]
    unfinished: Option<Unfinished>,
    /// For a stream that stays open between turns.
    following: Option<Following>,
    /// The only task whose events may be taken, and whether they may be sent. None for every task.
    #[serde(skip)]
    gate: Option<(Seq, bool)>,
    #[serde(skip)]
    is_blocked: bool,
    /// Its turn will never wait for a person, so the stream is spared the relay that parking needs.
    #[serde(skip)]
    pub is_brief: bool,
}

#[derive(Serialize, Deserialize)]
struct Following {
    with_deltas: bool,
    /// The data of the last `changed`.
    told: String,
}

struct Unfinished {
    messages: std::vec::IntoIter<StoredMessage>,
    separator: &'static str,
    /// All that follows the messages.
    end: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Encoder {
    last: Option<Cursor>,
    #[serde(skip)]
    links: Links,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
enum Data<'a> {
    Text {
        delta: &'a str,
    },
    Thinking {
        is_thinking: bool,
    },
    Tool {
        tool_name: &'a str,
        first_arg: String,
        is_running: bool,
        execution_id: ActionId,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["success", "error", "denied", "unknown"])))]
        result: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        tool_result_data: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        files: Vec<FileLink>,
    },
    Waiting {
        task_id: TaskId,
        action_id: ActionId,
        tool_name: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        role: Option<&'a str>,
        expires_at: Millis,
        /// The action handed the conversation to `role`.
        #[serde(skip_serializing_if = "Option::is_none")]
        handoff: Option<bool>,
    },
    Message {
        message: WireMessage<'a>,
    },
    Changed {
        /// The ids of the prompts that wait on the owner.
        prompts: Vec<PromptId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        handoff: Option<WireHandoff<'a>>,
    },
    Prompt(PromptEvent<'a>),
    Resolved {
        id: PromptId,
        #[serde(skip_serializing_if = "Option::is_none")]
        answerer_driver_id: Option<&'a str>,
    },
    Nothing {},
    Turn {
        response: Cow<'a, str>,
        history: Vec<WireMessage<'a>>,
        tool_summaries: Vec<ToolSummary<'a>>,
        context_state: WireContext,
        usage: WireUsage,
        /// The answer as an object, if the agent has an `output`.
        #[serde(skip_serializing_if = "Option::is_none")]
        output: Option<&'a Json>,
    },
    Error {
        message: String,
    },
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
struct ToolSummary<'a> {
    name: &'a str,
    args: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "Usage"))]
struct WireUsage {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
    #[serde(flatten)]
    parts: UsageParts,
}

impl Fold for EventStream {
    fn next(&mut self, view: SessionView, out: &mut String) -> engine::Result<Option<Wrote>> {
        if let Some(Unfinished { messages, separator, end }) = &mut self.unfinished {
            match messages.next() {
                Some(stored) => {
                    let message = journaled(view, stored, &self.encoder.links)?;
                    out.extend([std::mem::replace(separator, ","), &message]);
                }
                None => {
                    out.push_str(end);
                    self.unfinished = None;
                }
            }
            return Ok(Some(Wrote::Other));
        }
        let Some((cursor, mut event)) = self.take(view)? else {
            return Ok(self.changed(view, out));
        };
        // `stayline/client` follows one task past the turns of others by this comment.
        if !self.has_named_task
            && let Some(task) = view.task_at(cursor.task())?
        {
            let _infallible = write!(out, ": task {}\n\n", task.id());
        }
        self.has_named_task = !matches!(event, Event::TurnEnded(_));
        if let Event::ToolEnded(_, _, result) = &mut event {
            *result = view.whole_result(result)?;
        }
        let start = out.len();
        self.encoder.event(Some(cursor), &event, out);
        let is_delta = matches!(event, Event::Text(_) | Event::Reasoning(_));
        // No string can hold this, since its quotes would be escaped.
        const HISTORY: &str = r#""history":["#;
        if let Event::TurnEnded(TurnSummary { messages, .. }) = event
            && let Some(at) = out.get(start..).and_then(|written| written.find(HISTORY))
        {
            let end = out.split_off(start + at + HISTORY.len());
            self.unfinished =
                Some(Unfinished { messages: messages.into_iter(), separator: "", end });
        }
        Ok(Some(if is_delta { Wrote::Delta } else { Wrote::Other }))
    }

    fn is_finished(&self) -> bool {
        self.feed.is_finished()
    }

    fn stop(&mut self, why: Stopped, out: &mut String) {
        if why == Stopped::Failed {
            self.encoder.error(None, out);
        }
    }

    fn bookmark(&self) -> Option<Object> {
        (!self.is_brief).then(|| json::object().with("Events", self))
    }

    fn is_blocked(&self) -> bool {
        self.is_blocked
    }
}

impl EventStream {
    pub fn new(feed: Feed, links: Links) -> Self {
        Self {
            feed,
            encoder: Encoder { last: None, links },
            has_named_task: false,
            unfinished: None,
            following: None,
            gate: None,
            is_blocked: false,
            is_brief: false,
        }
    }

    /// For an [endless](Feed::endless) feed.
    pub fn following(feed: Feed, with_deltas: bool) -> Self {
        let following = Some(Following { with_deltas, told: String::new() });
        Self { following, ..Self::new(feed, Links::default()) }
    }

    /// The task that the next event will be about, if that is known.
    pub fn next_task(&self, view: SessionView) -> engine::Result<Option<TaskId>> {
        let mut feed = self.feed.clone();
        feed.next(view)?;
        Ok(view.task_at(feed.task())?.map(|task| task.id()))
    }

    /// Readies the stream for one connection to its session.
    pub fn connect(&mut self, links: Links, gate: Option<(Seq, bool)>) {
        (self.encoder.links, self.gate) = (links, gate);
    }

    /// The next event that is to be sent.
    fn take(&mut self, view: SessionView) -> engine::Result<Option<(Cursor, Event)>> {
        loop {
            let before = self.feed.clone();
            let Some((cursor, event)) = self.feed.next(view)? else { return Ok(None) };
            let is_unwanted = match &event {
                Event::Text(_) => self.following.as_ref().is_some_and(|it| !it.with_deltas),
                Event::Prompted(prompt) => prompt.question.is_tool(),
                _ => false,
            };
            // The end of a deleted session's turn is about no task.
            match self.gate.filter(|_| cursor.task() > 0) {
                Some((task, _)) if task != cursor.task() => {
                    (self.feed, self.is_blocked) = (before, true);
                    return Ok(None);
                }
                Some((_, false)) => {}
                _ if is_unwanted => {}
                _ => return Ok(Some((cursor, event))),
            }
        }
    }

    /// Tells a follower of what no turn's events have shown.
    fn changed(&mut self, view: SessionView, out: &mut String) -> Option<Wrote> {
        let following = self.following.as_mut().filter(|_| !self.is_blocked)?;
        let passed = self.feed.pass_entries(view);
        let prompts =
            view.prompts().iter().filter(|it| !it.question.is_tool()).map(|it| it.id).collect();
        let data = json::encode(&Data::Changed { prompts, handoff: WireHandoff::of(view) });
        if data == following.told && !passed.is_some_and(|(_, has_news)| has_news) {
            return None;
        }
        self.encoder.last = passed.map(|(cursor, _)| cursor).or(self.encoder.last);
        self.encoder.write("changed", &data, out);
        following.told = data;
        Some(Wrote::Other)
    }
}

impl Encoder {
    /// With no `message`, reports an internal error without details.
    pub fn error(&self, message: Option<&str>, out: &mut String) {
        let message = message.unwrap_or("internal error").into();
        self.write("error", &json::encode(&Data::Error { message }), out);
    }

    /// `cursor` is the position after `event`, if the stream can be resumed from there.
    pub fn event(&mut self, cursor: Option<Cursor>, event: &Event, out: &mut String) {
        let (name, data) = match event {
            Event::Text(delta) => ("text_delta", Data::Text { delta }),
            Event::ReasoningBegan => ("thinking", Data::Thinking { is_thinking: true }),
            Event::Reasoning(_) => return,
            Event::ReasoningEnded => ("thinking", Data::Thinking { is_thinking: false }),
            Event::ToolBegan(id, call) => ("tool_start", tool(*id, call, None, &self.links)),
            Event::ToolEnded(id, call, result) => {
                ("tool_end", tool(*id, call, Some(result), &self.links))
            }
            Event::Waiting { action, tool, role, expires_at, is_handoff } => (
                "waiting",
                Data::Waiting {
                    task_id: action.task,
                    action_id: *action,
                    tool_name: tool,
                    role: role.as_deref(),
                    expires_at: *expires_at,
                    handoff: is_handoff.then_some(true),
                },
            ),
            Event::Posted(stored) => {
                ("message", Data::Message { message: WireMessage::new(stored, &self.links) })
            }
            Event::Prompted(prompt) => {
                let WirePrompt { name, event } = prompt.into();
                (name, Data::Prompt(event))
            }
            Event::Resolved { prompt, by } => (
                "prompt_resolved",
                Data::Resolved { id: *prompt, answerer_driver_id: by.as_deref() },
            ),
            Event::Superseded => ("superseded", Data::Nothing {}),
            Event::TurnEnded(summary) => match summary.ending {
                Ending::Completed => ("complete", turn(summary)),
                Ending::Canceled => ("interrupted", turn(summary)),
                Ending::Failed(cause) => ("error", Data::Error { message: cause.to_string() }),
                Ending::Stopped(budget) => ("error", Data::Error { message: budget.to_string() }),
            },
        };
        self.last = cursor;
        self.write(name, &json::encode(&data), out);
    }

    pub fn write(&self, name: &str, data: &str, out: &mut String) {
        // Reserve room for the name and id too, or they would double a large event's allocation.
        out.reserve(data.len() + 192);
        out.extend(["event: ", name, "\ndata: ", data, "\n"]);
        // The id comes last, so that a client which is cut off holds no id for data that it lacks.
        if let Some(cursor) = self.last {
            let _infallible = writeln!(out, "id: {cursor}");
        }
        out.push('\n');
    }
}

fn tool<'a>(
    id: ActionId,
    call: &'a ToolCall,
    result: Option<&'a ToolResult>,
    links: &Links,
) -> Data<'a> {
    let first = first_argument(&json::unquoted(&call.arguments)).unwrap_or_default();
    Data::Tool {
        tool_name: &call.tool,
        first_arg: text::brief(&first, FIRST_ARGUMENT_BYTES).into(),
        is_running: result.is_none(),
        execution_id: id,
        result: result.map(|result| match result.outcome {
            Outcome::Confirmed => "success",
            Outcome::Failed | Outcome::Invalid | Outcome::Canceled | Outcome::Absent => "error",
            Outcome::Rejected => "denied",
            Outcome::Unknown | Outcome::Waiting => "unknown",
        }),
        tool_result_data: result.map(|result| text_of(&result.parts)),
        files: links
            .all(&Vec::from_iter(result.into_iter().flat_map(|it| files_of(&it.parts)).cloned())),
    }
}

/// Without its `history`, which [`EventStream`] fills in.
fn turn(summary: &TurnSummary) -> Data<'_> {
    let (mut response, usage, mut tool_summaries) = (Cow::default(), summary.usage, Vec::new());
    for stored in &summary.messages {
        match &stored.message {
            Message::Assistant(reply) => {
                response = text_of(&reply.parts);
                tool_summaries.extend(
                    reply
                        .calls()
                        .map(|call| ToolSummary { name: &call.tool, args: &call.arguments }),
                );
            }
            Message::User(post) if post.is_to_owner() => response = post.text(),
            _ => {}
        }
    }
    Data::Turn {
        response,
        history: Vec::new(),
        tool_summaries,
        context_state: summary.context.into(),
        usage: WireUsage {
            prompt_tokens: usage.input,
            completion_tokens: usage.output,
            total_tokens: usage.total(),
            parts: usage.into(),
        },
        output: summary.output.as_ref(),
    }
}

/// The first value of an object in the order that it was written, as text.
fn first_argument(arguments: &str) -> Option<String> {
    let (_, first) = json::entries(arguments)?.into_iter().next()?;
    Some(json::parse(first.get()).unwrap_or_else(|_| first.get().to_owned()))
}

#[cfg(feature = "openapi")]
pub(super) fn data_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    <Data as schemars::JsonSchema>::json_schema(generator)
}
