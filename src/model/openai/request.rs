//! The body of a chat completions request.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Dialect;
use crate::domain::{File, Message, Reply};
use crate::json::{self, Json, Object};
use crate::model::anthropic::Cache;
use crate::model::blocks::reasoning_of;
use crate::model::config::Config;
use crate::model::history::words;
use crate::model::media::{Attached, FROM_TOOLS, as_text, attached, data_url, pdf_name};
use crate::model::{Conversation, ToolSpec};

/// What a server wants back with its own message.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Replayed {
    /// OpenRouter's signed or encrypted reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_details: Option<Json>,
    /// Gemini's thought signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Json>,
    /// The reasoning came as `reasoning_content`, whose servers want it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reasoning_content: bool,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Function<'a, Invocation<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Json>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Text<'a> {
    Plain(Cow<'a, str>),
    Parts(Vec<Json>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    function: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Json>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    strict: Option<bool>,
}

pub fn body(
    config: &Config,
    defaults: Object,
    conversation: Conversation,
    dialect: Dialect,
) -> Object {
    let tools: Vec<_> = conversation.tools.iter().map(definition).collect();
    let mut messages = messages(conversation, dialect);
    if !tools.is_empty() {
        fill_reasoning(config, &mut messages);
    }
    // OpenRouter and similar proxies cache Claude's input only at explicit breakpoints.
    let needs_marks =
        config.is_claude() && (config.name().contains("anthropic/") || config.is_at("openrouter"));
    if needs_marks && dialect == Dialect::OpenAi && !config.sets("cache_control") {
        messages.first_mut().filter(|it| it.role == "system").into_iter().for_each(mark);
        messages.last_mut().into_iter().for_each(mark);
    }
    (config.fields(defaults, !tools.is_empty()))
        .maybe("tools", Some(&tools).filter(|tools| !tools.is_empty()))
        .with("messages", &messages)
}

/// With tools, DeepSeek and Kimi refuse a reply that has no `reasoning_content`, even one that
/// another model made. Servers that do not know the field may refuse it.
fn fill_reasoning(config: &Config, messages: &mut [WireMessage]) {
    let is_wanted = messages.iter().any(|message| message.reasoning_content.is_some())
        || ["deepseek", "moonshot"].iter().any(|server| config.is_at(server))
        || config.name().starts_with("deepseek-v");
    for message in messages.iter_mut().filter(|it| is_wanted && it.role == "assistant") {
        let reasoning = message.reasoning_content.get_or_insert_default();
        if reasoning.is_empty() {
            reasoning.push(' ');
        }
    }
}

/// Sets a cache breakpoint at the end of `message`.
fn mark(message: &mut WireMessage) {
    if let Some(Text::Plain(text)) = &message.content {
        let part = json::object().with("type", "text").with("text", &**text);
        message.content = Some(Text::Parts(vec![part.done()]));
    }
    if let Some(Text::Parts(parts)) = &mut message.content
        && let Some(last) = parts.last_mut()
    {
        *last = json::object().merge(last).with("cache_control", &Cache {}).done();
    }
}

fn definition(tool: &ToolSpec) -> Function<'_, Definition<'_>> {
    let ToolSpec { name, description, parameters, strict, .. } = tool;
    let function = Definition { name, description, parameters, strict: *strict };
    Function { id: None, function, extra_content: None }
}

fn messages(conversation: Conversation<'_>, dialect: Dialect) -> Vec<WireMessage<'_>> {
    let Conversation { system, messages, tools } = conversation;
    let mut wire =
        Vec::from_iter((!system.trim().is_empty()).then(|| plain("system", system.into())));
    let mut returned = Vec::new();
    for (place, message) in messages.iter().enumerate() {
        let text = words(message);
        match message {
            Message::Assistant(reply) => {
                // The binding refuses null, and some other servers an empty string.
                let content = (!text.is_empty() || dialect == Dialect::WorkersAi).then_some(text);
                wire.push(assistant(reply, content, !tools.is_empty()));
            }
            Message::Tool(result) => {
                wire.push(WireMessage {
                    tool_call_id: Some(&result.call_id),
                    ..plain("tool", text)
                });
                returned.extend(message.files());
                if !returned.is_empty()
                    && !matches!(messages.get(place + 1), Some(Message::Tool(_)))
                {
                    say(&mut wire, FROM_TOOLS.into(), &std::mem::take(&mut returned), dialect);
                }
            }
            _ => say(&mut wire, text, &message.files(), dialect),
        }
    }
    wire
}

/// Adds to the user's last message if it is the last, since many chat templates insist on turns.
fn say<'a>(
    wire: &mut Vec<WireMessage<'a>>,
    mut text: Cow<'a, str>,
    files: &[Rc<File>],
    dialect: Dialect,
) {
    let part =
        |kind, value: &json::Object| json::object().with("type", kind).with(kind, value).done();
    let text_part = |text: &str| json::object().with("type", "text").with("text", text).done();
    // `auto` may send a photo at its full size, for five times the tokens.
    let detail = (dialect == Dialect::OpenAi).then_some("high");
    let mut media = Vec::new();
    for attached in attached(files) {
        match attached {
            Attached::Image(file) => media.push(part(
                "image_url",
                &json::object().with("url", &data_url(file)).maybe("detail", detail),
            )),
            Attached::Pdf(file) => media.push(part(
                "file",
                &json::object()
                    .with("filename", &pdf_name(file))
                    .with("file_data", &data_url(file)),
            )),
            Attached::Text(file) => text.to_mut().extend(["\n\n", &as_text(file)]),
        }
    }
    let mut parts = match wire.pop_if(|last| last.role == "user").and_then(|last| last.content) {
        Some(Text::Parts(parts)) => parts,
        Some(Text::Plain(mut last)) => {
            last.to_mut().extend(["\n\n", &text]);
            text = last;
            Vec::new()
        }
        None => Vec::new(),
    };
    if parts.is_empty() && media.is_empty() {
        return wire.push(plain("user", text));
    }
    parts.extend([text_part(&text)].into_iter().chain(media));
    wire.push(WireMessage {
        role: "user",
        content: Some(Text::Parts(parts)),
        ..WireMessage::default()
    });
}

fn assistant<'a>(
    reply: &'a Reply,
    content: Option<Cow<'a, str>>,
    has_tools: bool,
) -> WireMessage<'a> {
    let calls = reply.calls().map(|call| Function {
        id: Some(call.id.as_str()),
        function: Invocation { name: &call.tool, arguments: &call.arguments },
        extra_content: call.opaque.as_ref().map(|opaque| &opaque.fields),
    });
    let tool_calls: Vec<_> = calls.collect();
    let replayed = reply.opaque.as_ref().and_then(|it| json::parse(it.fields.text()).ok());
    let Replayed { reasoning_details, extra_content, reasoning_content } =
        replayed.unwrap_or_default();
    WireMessage {
        role: "assistant",
        content: content.map(Text::Plain),
        reasoning_content: (reasoning_content && (has_tools || !tool_calls.is_empty()))
            .then(|| reasoning_of(reply)),
        tool_calls,
        tool_call_id: None,
        reasoning_details,
        extra_content,
    }
}

fn plain<'a>(role: &'static str, content: Cow<'a, str>) -> WireMessage<'a> {
    WireMessage { role, content: Some(Text::Plain(content)), ..WireMessage::default() }
}
