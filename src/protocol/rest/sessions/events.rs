//! The engine's events under the session routes' names.

use std::borrow::Cow;
use std::fmt::Write;

use serde::Serialize;

use super::wire::{PromptEvent, WireContext, WireMessage, WirePrompt, journaled};
use crate::domain::{
    ActionId, Ending, Message, Millis, Outcome, PromptId, TaskId, ToolCall, ToolResult, UsageParts,
    files_of, text_of,
};
use crate::engine::{self, Cursor, Event, Feed, SessionView, StoredMessage, TurnSummary};
use crate::protocol::files::{FileLink, Links};
use crate::protocol::stream::{Fold, Stopped, Wrote};
use crate::{json, text};

const FIRST_ARGUMENT_BYTES: usize = 80;

pub struct EventStream {
    feed: Feed,
    encoder: Encoder,
    /// Whether the current turn's `: task` comment has been sent.
    has_named_task: bool,
    /// A turn's last event holds all its messages, so it is written a message at a time.
    unfinished: Option<Unfinished>,
}

struct Unfinished {
    messages: std::vec::IntoIter<StoredMessage>,
    separator: &'static str,
    /// All that follows the messages.
    end: String,
}

#[derive(Default)]
pub struct Encoder {
    last: Option<Cursor>,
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
        let Some((cursor, mut event)) = self.feed.next(view)? else { return Ok(None) };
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
}

impl EventStream {
    pub fn new(feed: Feed, links: Links) -> Self {
        Self {
            feed,
            encoder: Encoder { last: None, links },
            has_named_task: false,
            unfinished: None,
        }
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
            Event::Waiting { action, tool, role, expires_at } => (
                "waiting",
                Data::Waiting {
                    task_id: action.task,
                    action_id: *action,
                    tool_name: tool,
                    role: role.as_deref(),
                    expires_at: *expires_at,
                },
            ),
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
        if let Message::Assistant(reply) = &stored.message {
            response = text_of(&reply.parts);
            tool_summaries.extend(
                reply.calls().map(|call| ToolSummary { name: &call.tool, args: &call.arguments }),
            );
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
