//! Shapes with no serde type to derive from: bodies that are read field by field, and envelopes
//! that are written in place. `tests/sessions/openapi.test.ts` checks them against the routes.

#![expect(dead_code, reason = "only their schemas are used")]

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::domain::{ActionId, FileId, ItemId, PromptId, TaskId, Unit};
use crate::engine::MessageId;
use crate::json::Json;
use crate::protocol::rest::inbox::Decided;
use crate::protocol::rest::sessions::schema::OpenPrompt;
use crate::protocol::rest::tasks::WireEvent;

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Submission {
    /// It may be empty if there are files.
    prompt: String,
    /// The ids of up to 20 of the session's files.
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<FileId>>,
    /// Sends prompts as events, and waits for their answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    receive_prompts: Option<bool>,
    /// Lets the turn go on when the stream closes.
    #[serde(skip_serializing_if = "Option::is_none")]
    detach: Option<bool>,
    /// Stores the message if the session is busy.
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(rename = "CommandRequest")]
pub struct Command {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<String>,
}

#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum PromptAnswer {
    Permission {
        result: Permission,
    },
    Edit {
        #[schemars(extend("const" = true))]
        result: bool,
        /// New values for arguments that are editable.
        input: BTreeMap<String, Json>,
    },
    Ask {
        response: AskResponse,
    },
}

/// The answer to an ask.
#[derive(JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum AskResponse {
    Answer {
        #[serde(skip_serializing_if = "Option::is_none")]
        values: Option<Vec<String>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    Cancelled {},
}

#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Permission {
    Once(bool),
    Granted(#[schemars(extend("enum" = ["allow-session", "allow-project"]))] String),
}

#[derive(JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Decision {
    Approval {
        prepared_hash: String,
        approved: bool,
        /// New values for arguments that are editable. Only an approval takes it.
        #[serde(skip_serializing_if = "Option::is_none")]
        input: Option<BTreeMap<String, Json>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    Confirmed {
        #[schemars(extend("const" = "confirmed"))]
        outcome: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<serde_json::Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    Absent {
        #[schemars(extend("const" = "absent"))]
        outcome: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    /// A blank one makes the first message the title again.
    title: String,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// What the owner is to call you.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StaffMessage {
    /// It may be empty if there are files.
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<FileId>>,
}

#[derive(JsonSchema)]
pub struct InboxEvent {
    #[schemars(extend("const" = "changed"))]
    event: String,
    data: BTreeMap<String, Json>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallerItem {
    actor_id: String,
}

/// An answer with `input` is told what became of it.
#[derive(JsonSchema)]
#[serde(untagged)]
pub(in crate::protocol) enum Answered {
    Edited(Decided),
    Done(Done),
}

/// A quota or a budget that is in use.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Meter {
    key: String,
    unit: Unit,
    window_ms: u64,
    /// For a budget, with what sessions hold and have yet to spend.
    used: u64,
    max: u64,
}

/// What one model or one caller used in one day.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageTotal {
    /// In UTC, such as 2027-01-31.
    day: String,
    /// Absent by caller, and for attempts that a restart cut off.
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor_id: Option<String>,
    turns: u64,
    input_tokens: u64,
    /// Of the input: read from the provider's cache.
    cached_tokens: u64,
    /// Of the input: written to that cache.
    cache_write_tokens: u64,
    output_tokens: u64,
    /// Of the calls whose model had a price.
    #[serde(skip_serializing_if = "Option::is_none")]
    microdollars: Option<u64>,
}

#[derive(JsonSchema)]
pub struct Done {
    #[schemars(extend("const" = true))]
    ok: bool,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Queued {
    task_id: TaskId,
}

#[derive(JsonSchema)]
pub struct Executing {
    executing: bool,
}

#[derive(JsonSchema)]
#[schemars(rename = "PendingMessage")]
pub struct Pending {
    pending: Option<String>,
}

#[derive(JsonSchema)]
pub struct Prompts {
    prompts: Vec<OpenPrompt>,
}

#[derive(JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    items: Vec<T>,
    /// The cursor of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(JsonSchema)]
pub struct TaskEventFrame<'a> {
    id: String,
    #[schemars(extend("const" = "durable.event"))]
    event: String,
    data: WireEvent<'a>,
}

impl JsonSchema for Json {
    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}

macro_rules! described_as_text {
    ($($type:ty),*) => {$(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                String::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    )*};
}

described_as_text!(ActionId, FileId, ItemId, MessageId, PromptId, TaskId);
