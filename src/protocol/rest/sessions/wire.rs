//! The JSON shapes that routes and events share.

use std::borrow::Cow;

use serde::Serialize;

use crate::directory::Overview;
use crate::domain::{
    ActionId, Answer, Ask, Author, Briefing, ContextState, Ending, Finish, Message, Millis,
    OpenPrompt, Outcome, PromptId, Question, TaskId, text_of,
};
use crate::engine::{self, MessageId, SessionView, StoredMessage};
use crate::json::{self, Json};
use crate::protocol::files::{FileLink, Links};
use crate::protocol::http::timestamp;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "Message"))]
pub struct WireMessage<'a> {
    id: MessageId,
    task_id: TaskId,
    timestamp: String,
    #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["complete", "interrupted"])))]
    state: &'static str,
    #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["user", "assistant", "tool", "system"])))]
    role: &'static str,
    /// Absent for what the owner sent and what the model wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<&'a Author>,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileLink>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    /// Joins a late outcome to its `tool` message. A model may use a call's id again.
    #[serde(skip_serializing_if = "Option::is_none")]
    action_id: Option<ActionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    /// The call's arguments that approvers changed, with their new values.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(
        feature = "openapi",
        schemars(with = "Option<std::collections::BTreeMap<String, Json>>")
    )]
    edited: Option<&'a Json>,
    /// Why the turn failed after this message, as the `error` event said.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "ToolCall"))]
struct WireCall<'a> {
    #[serde(rename = "type")]
    #[cfg_attr(feature = "openapi", schemars(extend("const" = "function")))]
    kind: &'static str,
    id: &'a str,
    function: WireFunction<'a>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "ToolFunction"))]
struct WireFunction<'a> {
    name: &'a str,
    arguments: &'a str,
}

impl<'a> WireMessage<'a> {
    pub fn new(stored: &'a StoredMessage, links: &Links) -> Self {
        let StoredMessage { id, task, at, message, result, ending } = stored;
        let plain = |role, content| Self {
            id: *id,
            task_id: *task,
            timestamp: timestamp(*at),
            state: "complete",
            role,
            author: None,
            content,
            files: links.all(&message.files()),
            tool_calls: Vec::new(),
            tool_call_id: result.as_ref().map(|(_, result)| result.call_id.as_str()),
            action_id: result.as_ref().map(|(action, _)| *action),
            name: result.as_ref().map(|(_, result)| result.tool.as_str()),
            outcome: result.as_ref().map(|(_, result)| result.outcome),
            edited: result.as_ref().and_then(|(_, result)| result.edited.as_ref()),
            error: ending.and_then(Ending::failure),
        };
        match message {
            Message::User(input) => {
                let role = if input.is_to_owner() { "assistant" } else { "user" };
                Self { author: input.author(), ..plain(role, input.text()) }
            }
            Message::Note(note, _) => plain("system", note.into()),
            Message::Tool(result) => plain("tool", text_of(&result.parts)),
            Message::Assistant(reply) => {
                let calls = reply.calls().map(|call| WireCall {
                    kind: "function",
                    id: &call.id,
                    function: WireFunction { name: &call.tool, arguments: &call.arguments },
                });
                Self {
                    state: if reply.finish == Finish::Stop { "complete" } else { "interrupted" },
                    tool_calls: calls.collect(),
                    ..plain("assistant", text_of(&reply.parts))
                }
            }
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct SessionItem<'a> {
    name: &'a str,
    /// The start of its first message, until it is renamed.
    title: &'a str,
    created_at: Millis,
    updated_at: Millis,
    /// A prompt waits for the owner's answer.
    awaits_owner: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    handoff: Option<WireHandoff<'a>>,
}

/// A conversation that is with staff.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "Handoff"))]
pub struct WireHandoff<'a> {
    /// Cancel this task to take the conversation back.
    task_id: TaskId,
    role: &'a str,
    /// Absent until someone claims it.
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<&'a Author>,
}

impl<'a> WireHandoff<'a> {
    pub fn of(view: SessionView<'a>) -> Option<Self> {
        let (task, handoff) = view.handoff()?;
        Some(Self {
            task_id: task.id(),
            role: &handoff.request.role,
            holder: handoff.holder.as_deref(),
        })
    }
}

/// None unless the session exists.
pub fn overview(view: SessionView) -> engine::Result<Option<Overview>> {
    let Some(owner) = view.owner().filter(|owner| owner.name.is_some()) else { return Ok(None) };
    let ((title, titled_by), (active_at, is_idle)) = (view.title()?, view.activity());
    let item = Json::of(&SessionItem {
        name: view.name(),
        title: &title,
        created_at: owner.created_at,
        updated_at: active_at,
        awaits_owner: !view.prompts().is_empty(),
        handoff: WireHandoff::of(view),
    });
    Ok(Some(Overview { item, titled_by, active_at, version: view.revision(), is_idle }))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "ContextState"))]
pub struct WireContext {
    pub max_tokens: u64,
    pub used_tokens: u64,
    pub used_percentage: f64,
    pub remaining_percentage: f64,
}

impl From<ContextState> for WireContext {
    fn from(ContextState { used, window }: ContextState) -> Self {
        let hundredths = used.saturating_mul(10_000).checked_div(window).unwrap_or(0).min(10_000);
        Self {
            max_tokens: window,
            used_tokens: used,
            used_percentage: hundredths as f64 / 100.0,
            remaining_percentage: (10_000 - hundredths) as f64 / 100.0,
        }
    }
}

#[derive(Serialize)]
pub struct WirePrompt<'a> {
    #[serde(rename = "type")]
    pub name: &'static str,
    pub event: PromptEvent<'a>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(inline))]
pub enum PromptEvent<'a> {
    Permission {
        id: PromptId,
        tool_name: &'a str,
        tool_args: &'a Json,
        requester_driver_id: &'a str,
        prepared_hash: &'a str,
        expires_at: Millis,
        #[serde(flatten)]
        briefing: &'a Briefing,
    },
    Ask {
        id: PromptId,
        request: AskRequest<'a>,
        expires_at: Millis,
    },
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct AskRequest<'a> {
    id: &'a str,
    #[serde(flatten)]
    ask: &'a Ask,
}

impl<'a> From<&'a OpenPrompt> for WirePrompt<'a> {
    fn from(prompt: &'a OpenPrompt) -> Self {
        let OpenPrompt { id, expires_at, .. } = *prompt;
        match &*prompt.question {
            // A `Request` is for a client program, and the session routes leave it out.
            Question::Permission | Question::Approval { .. } | Question::Request { .. } => Self {
                name: "permission_request",
                event: PromptEvent::Permission {
                    id,
                    tool_name: &prompt.tool,
                    tool_args: &prompt.input,
                    requester_driver_id: &prompt.requester,
                    prepared_hash: &prompt.hash,
                    briefing: &prompt.briefing,
                    expires_at,
                },
            },
            Question::Ask { key, ask } => Self {
                name: "ask_request",
                event: PromptEvent::Ask { id, request: AskRequest { id: key, ask }, expires_at },
            },
        }
    }
}

/// The answer to an ask, as a tool gets it.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum AskResponse {
    Answer {
        values: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    Cancelled,
}

impl From<Answer> for AskResponse {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Given { values, text } => Self::Answer { values, text },
            _ => Self::Cancelled,
        }
    }
}

/// A message from a task's journal, as JSON.
pub fn journaled(
    view: SessionView,
    stored: StoredMessage,
    links: &Links,
) -> engine::Result<String> {
    Ok(json::encode(&WireMessage::new(&view.whole_message(stored)?, links)))
}
