//! Shapes with no serde type to derive from: bodies that are read field by field, and envelopes
//! that are written in place. `tests/sessions/openapi.test.ts` checks them against the routes.

#![expect(dead_code, reason = "only their schemas are used")]

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::domain::{ActionId, FileId, ItemId, PromptId, TaskId};
use crate::engine::MessageId;
use crate::json::Json;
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
    Permission { result: Permission },
    Ask { response: AskResponse },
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
