//! The body of a Messages request.

use std::borrow::Cow;

use serde::Serialize;

use crate::domain::{Message, markup};
use crate::json::{self, Json};
use crate::model::blocks::{self, Block};
use crate::model::config::Config;
use crate::model::history::{is_error, words};
use crate::model::media::{Attached, attached};
use crate::model::{Conversation, ToolSpec};

/// Every current model can write this much, and thinking counts towards it.
pub const MAX_TOKENS: u64 = 32_000;

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Content<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Cache>,
    },
    Thinking {
        thinking: String,
        signature: Json,
    },
    RedactedThinking {
        data: Json,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Json,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Output<'a>,
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Cache>,
    },
    #[serde(untagged)]
    File(Json),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Content<'a>>),
}

/// A cache breakpoint: asks for everything up to here to be cached.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub struct Cache {}

pub fn body(config: &Config, conversation: Conversation, window: u64) -> String {
    let Conversation { system, tools, messages } = conversation;
    // Two breakpoints: after the prefix that sessions share, and after this session so far.
    let cache = (!config.sets("cache_control")).then_some(Cache {});
    let system = Some([Content::Text { text: system.into(), cache_control: cache }])
        .filter(|_| !system.trim().is_empty());
    let marked = tools.len().checked_sub(1).filter(|_| system.is_none());
    let tools: Vec<_> = (tools.iter().enumerate())
        .map(|(place, tool)| definition(tool, cache.filter(|_| marked == Some(place))))
        .collect();
    let mut turns = turns(messages);
    if let Some(Content::Text { cache_control, .. } | Content::ToolResult { cache_control, .. }) =
        turns.last_mut().and_then(|turn| turn.content.last_mut())
    {
        *cache_control = cache;
    }
    let defaults = json::object().with("max_tokens", &MAX_TOKENS.min(window.div_ceil(5)));
    (config.fields(defaults, !tools.is_empty()))
        .with("model", config.name())
        .maybe("system", system.as_ref())
        .maybe("tools", Some(&tools).filter(|tools| !tools.is_empty()))
        .with("messages", &turns)
        .into_text()
}

fn definition(tool: &ToolSpec, cache: Option<Cache>) -> Json {
    json::object()
        .with("name", &tool.name)
        .with("description", &tool.description)
        .with("input_schema", &tool.parameters)
        .maybe("strict", tool.strict.as_ref())
        .maybe("input_examples", tool.examples.as_ref())
        .maybe("cache_control", cache.as_ref())
        .done()
}

/// Tool results and the text that follows them share one turn, with the results first.
fn turns(messages: &[Message]) -> Vec<Turn<'_>> {
    let mut turns = Vec::<Turn>::new();
    for message in messages {
        let (role, content) = match message {
            Message::Assistant(reply) => {
                ("assistant", blocks::of(reply).into_iter().filter_map(content).collect())
            }
            Message::Tool(result) => {
                let content = match message.files().is_empty() {
                    true => Output::Text(words(message)),
                    false => Output::Blocks(said(message)),
                };
                let result = Content::ToolResult {
                    tool_use_id: &result.call_id,
                    content,
                    is_error: is_error(result),
                    cache_control: None,
                };
                ("user", vec![result])
            }
            _ => ("user", said(message)),
        };
        match turns.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ => turns.push(Turn { role, content }),
        }
    }
    turns
}

/// A message's files and then its text, which is the order that Claude reads best.
fn said(message: &Message) -> Vec<Content<'_>> {
    let block = |attached| {
        let (kind, source, file) = match attached {
            Attached::Image(file) => ("image", "base64", file),
            Attached::Pdf(file) => ("document", "base64", file),
            Attached::Text(file) => ("document", "text", file),
        };
        let source = json::object().with("type", source).with("media_type", &file.media_type);
        let block =
            json::object().with("type", kind).with("source", &source.with("data", &file.secret));
        let title = (kind == "document").then(|| markup::escape((&file.name).into()));
        Content::File(block.maybe("title", title.as_deref()).done())
    };
    let (files, text) =
        (message.files(), Content::Text { text: words(message), cache_control: None });
    attached(&files).map(block).chain([text]).collect()
}

fn content(block: Block<'_>) -> Option<Content<'_>> {
    Some(match block {
        Block::Text(text, _) => Content::Text { text: text.into(), cache_control: None },
        Block::Reasoning(thinking, signature) => {
            Content::Thinking { thinking, signature: signature? }
        }
        Block::Other(data) => Content::RedactedThinking { data },
        Block::Call(call) => {
            Content::ToolUse { id: &call.id, name: &call.tool, input: call.input() }
        }
    })
}
