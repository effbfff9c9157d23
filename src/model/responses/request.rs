//! The body of a Responses request. No item has an `id`, which would refer to a stored one.

use std::borrow::Cow;

use serde::Serialize;

use crate::domain::Message;
use crate::json::{self, Json};
use crate::model::anthropic::Cache;
use crate::model::blocks::{self, Block};
use crate::model::config::Config;
use crate::model::history::words;
use crate::model::media::{Attached, as_text, attached, data_url, pdf_name};
use crate::model::{Conversation, ToolSpec};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Content<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<Json>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Reasoning(Json),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Json>),
}

pub fn body(config: &Config, Conversation { system, tools, messages }: Conversation) -> String {
    let mut input = Vec::new();
    for message in messages {
        match message {
            Message::Assistant(reply) => {
                input.extend(blocks::of(reply).into_iter().filter_map(item));
            }
            Message::Tool(result) => input.push(Item::FunctionCallOutput {
                call_id: &result.call_id,
                output: content(message),
            }),
            _ => input.push(Item::Message { role: "user", content: content(message), phase: None }),
        }
    }
    let tools: Vec<_> = tools.iter().map(definition).collect();
    // For this API, OpenRouter takes only one cache breakpoint, on the whole request.
    let cache = Some(&Cache {}).filter(|_| config.is_at("openrouter") && config.is_claude());
    let defaults = json::object().with("store", &false).maybe("cache_control", cache);
    (config.fields(defaults, !tools.is_empty()))
        .with("model", config.name())
        .maybe("instructions", Some(system).filter(|system| !system.trim().is_empty()))
        .maybe("tools", Some(&tools).filter(|tools| !tools.is_empty()))
        .with("input", &input)
        .into_text()
}

fn content(message: &Message) -> Content<'_> {
    let (files, part) = (message.files(), |kind| json::object().with("type", kind));
    if files.is_empty() {
        return Content::Text(words(message));
    }
    let text = |text: &str| part("input_text").with("text", text).done();
    let files = attached(&files).map(|attached| match attached {
        Attached::Image(file) => {
            part("input_image").with("image_url", &data_url(file)).with("detail", "high").done()
        }
        Attached::Pdf(file) => part("input_file")
            .with("filename", &pdf_name(file))
            .with("file_data", &data_url(file))
            .done(),
        Attached::Text(file) => text(&as_text(file)),
    });
    Content::Parts([text(&words(message))].into_iter().chain(files).collect())
}

fn definition(tool: &ToolSpec) -> Json {
    json::object()
        .with("type", "function")
        .with("name", &tool.name)
        .with("description", &tool.description)
        .with("parameters", &tool.parameters)
        // If omitted, `strict` would make every optional argument required.
        .with("strict", &tool.strict.unwrap_or(false))
        .done()
}

fn item(block: Block<'_>) -> Option<Item<'_>> {
    match block {
        Block::Text(text, phase) => {
            Some(Item::Message { role: "assistant", content: Content::Text(text.into()), phase })
        }
        Block::Reasoning(_, item) => item.map(Item::Reasoning),
        Block::Call(call) => Some(Item::FunctionCall {
            call_id: &call.id,
            name: &call.tool,
            arguments: &call.arguments,
        }),
        Block::Other(_) => None,
    }
}
