//! A language model's call options. This much of them is the same in specifications 2, 3 and 4.

use std::borrow::Cow;
use std::rc::Rc;

use serde::Serialize;

use crate::domain::{File, Message};
use crate::json::{self, Json};
use crate::model::blocks::{self, Block};
use crate::model::history::{Reader, Replay, is_error, words};
use crate::model::media::{Attached, FROM_TOOLS, as_text, attached, pdf_name};
use crate::model::{Config, Conversation, ToolSpec};

#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
enum Turn<'a> {
    System(&'a str),
    User(Vec<Part<'a>>),
    Assistant(Vec<Part<'a>>),
    Tool(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum Part<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        provider_options: Option<Json>,
    },
    Reasoning {
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        provider_options: Option<Json>,
    },
    ToolCall {
        tool_call_id: &'a str,
        tool_name: &'a str,
        input: Json,
        #[serde(skip_serializing_if = "Option::is_none")]
        provider_options: Option<Json>,
    },
    ToolResult {
        tool_call_id: &'a str,
        tool_name: &'a str,
        output: Output<'a>,
    },
    #[serde(untagged)]
    Custom(Json),
}

#[derive(Serialize)]
struct Output<'a> {
    r#type: &'static str,
    value: Cow<'a, str>,
}

pub fn options(config: &Config, Conversation { system, tools, messages }: Conversation) -> String {
    let tools: Vec<_> = tools.iter().map(definition).collect();
    json::object()
        .with("prompt", &prompt(system, messages))
        .maybe("maxOutputTokens", config.given("maxOutputTokens"))
        .maybe("responseFormat", config.given("responseFormat"))
        .maybe("tools", Some(&tools).filter(|tools| !tools.is_empty()))
        .into_text()
}

/// `messages` as a tool is given them: in the AI SDK's form, with no provider's opaque fields.
pub fn transcript(messages: &[Message]) -> String {
    let conversation = Conversation { system: "", tools: &[], messages };
    json::encode(&prompt("", &Reader::default().adapt(conversation, Replay::None).0))
}

fn definition(tool: &ToolSpec) -> Json {
    let example = |input| json::object().with("input", input).done();
    let examples = tool.examples.as_ref().map(|all| Vec::from_iter(all.iter().map(example)));
    json::object()
        .with("type", "function")
        .with("name", &tool.name)
        .with("description", &tool.description)
        .with("inputSchema", &tool.parameters)
        .maybe("strict", tool.strict.as_ref())
        .maybe("inputExamples", examples.as_ref())
        .maybe("providerOptions", tool.provider_options.as_ref())
        .done()
}

fn prompt<'a>(system: &'a str, messages: &'a [Message]) -> Vec<Turn<'a>> {
    let mut turns = Vec::from_iter((!system.trim().is_empty()).then_some(Turn::System(system)));
    // The latest calls' tool names, which were repaired. The names in their results were not.
    let mut names = Vec::new().into_iter();
    // Some providers write a result's files into its text, so they go in a message of their own.
    let mut returned = Vec::new();
    for (place, message) in messages.iter().enumerate() {
        match (message, turns.last_mut()) {
            (Message::Assistant(reply), _) => {
                names = Vec::from_iter(reply.calls().map(|call| call.tool.as_str())).into_iter();
                turns.push(Turn::Assistant(blocks::of(reply).into_iter().map(part).collect()));
            }
            (Message::Tool(result), last) => {
                let r#type = if is_error(result) { "error-text" } else { "text" };
                let part = Part::ToolResult {
                    tool_call_id: &result.call_id,
                    tool_name: names.next().unwrap_or(&result.tool),
                    output: Output { r#type, value: words(message) },
                };
                match last {
                    Some(Turn::Tool(parts)) => parts.push(part),
                    _ => turns.push(Turn::Tool(vec![part])),
                }
                returned.extend(message.files());
                if !returned.is_empty()
                    && !matches!(messages.get(place + 1), Some(Message::Tool(_)))
                {
                    say(&mut turns, FROM_TOOLS.into(), &std::mem::take(&mut returned));
                }
            }
            _ => say(&mut turns, words(message), &message.files()),
        }
    }
    turns
}

/// A file's `data` is bare Base64 here. The bridge tags it for specification 4.
fn say<'a>(turns: &mut Vec<Turn<'a>>, text: Cow<'a, str>, files: &[Rc<File>]) {
    let text_part = |text| Part::Text { text, provider_options: None };
    let file_part = |file: &File, name: &str| {
        let part = json::object().with("type", "file").with("mediaType", &file.media_type);
        Part::Custom(part.with("filename", name).with("data", &file.secret).done())
    };
    let files = attached(files).map(|attached| match attached {
        Attached::Image(file) => file_part(file, &file.name),
        Attached::Pdf(file) => file_part(file, &pdf_name(file)),
        Attached::Text(file) => text_part(as_text(file).into()),
    });
    let said = [text_part(text)].into_iter().chain(files);
    match turns.last_mut() {
        Some(Turn::User(parts)) => parts.extend(said),
        _ => turns.push(Turn::User(said.collect())),
    }
}

fn part(block: Block<'_>) -> Part<'_> {
    match block {
        Block::Text(text, provider_options) => Part::Text { text: text.into(), provider_options },
        Block::Reasoning(text, provider_options) => Part::Reasoning { text, provider_options },
        Block::Call(call) => Part::ToolCall {
            tool_call_id: &call.id,
            tool_name: &call.tool,
            input: call.input(),
            provider_options: call.opaque.as_ref().map(|opaque| opaque.fields.clone()),
        },
        Block::Other(part) => Part::Custom(part),
    }
}
