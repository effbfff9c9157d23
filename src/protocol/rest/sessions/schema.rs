//! Pairs each event's name with the schema of its data, which serde knows only as a variant.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::events::data_schema;
use super::wire::PromptEvent;

/// An event's name, its variant, and what the document calls that.
type Row = (&'static str, &'static str, &'static str);

const PROMPTS: &[Row] = &[
    ("permission_request", "Permission", "PermissionPrompt"),
    ("ask_request", "Ask", "AskPrompt"),
];

const OTHERS: &[Row] = &[
    ("text_delta", "Text", "TextDelta"),
    ("thinking", "Thinking", "Thinking"),
    ("tool_start", "Tool", "ToolProgress"),
    ("tool_end", "Tool", "ToolProgress"),
    ("prompt_resolved", "Resolved", "PromptResolved"),
    ("waiting", "Waiting", "Waiting"),
    ("message", "Message", "Posted"),
    ("changed", "Changed", "Changed"),
    ("superseded", "Nothing", "Superseded"),
    ("complete", "Turn", "TurnSummary"),
    ("interrupted", "Turn", "TurnSummary"),
    ("error", "Error", "TurnError"),
];

pub struct SessionEvent;

impl JsonSchema for SessionEvent {
    fn schema_name() -> Cow<'static, str> {
        "SessionEvent".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (prompts, others) = (PromptEvent::json_schema(generator), data_schema(generator));
        let events = [define(generator, &prompts, PROMPTS), define(generator, &others, OTHERS)];
        one_of(events.into_iter().flatten().map(|(name, data)| {
            json!({
                "type": "object",
                "properties": { "id": { "type": "string" }, "event": { "const": name }, "data": data },
                "required": ["event", "data"],
            })
        }))
    }
}

pub struct OpenPrompt;

impl JsonSchema for OpenPrompt {
    fn schema_name() -> Cow<'static, str> {
        "OpenPrompt".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let prompts = PromptEvent::json_schema(generator);
        one_of(define(generator, &prompts, PROMPTS).into_iter().map(|(name, data)| {
            json!({
                "type": "object",
                "properties": { "type": { "const": name }, "event": data },
                "required": ["type", "event"],
            })
        }))
    }
}

/// Defines these variants of `untagged`, and gives each event's name with a reference to its data.
/// A variant that is gone leaves its reference dangling, and the wire types then fail to compile.
fn define(
    generator: &mut SchemaGenerator,
    untagged: &Schema,
    rows: &[Row],
) -> Vec<(&'static str, Value)> {
    let variants = untagged.get("anyOf").and_then(Value::as_array);
    let define = |&(event, variant, name): &Row| {
        let is_titled = |it: &&Value| it.get("title").is_some_and(|title| title == variant);
        let schema = variants.into_iter().flatten().find(is_titled);
        generator.definitions_mut().extend(schema.map(|schema| (name.into(), schema.clone())));
        (event, json!({ "$ref": format!("#/components/schemas/{name}") }))
    };
    rows.iter().map(define).collect()
}

fn one_of(choices: impl Iterator<Item = Value>) -> Schema {
    json_schema!({ "oneOf": Vec::from_iter(choices) })
}
