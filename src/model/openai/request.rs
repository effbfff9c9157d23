//! The body of a chat completions request.

use std::borrow::Cow;

use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};

use super::Config;
use crate::engine::{Message, Opaque, Part, Reply, text_of};
use crate::json::Json;
use crate::model::Conversation;

/// Fields that the engine and the decoder depend on.
pub const RESERVED: [&str; 5] = ["model", "messages", "tools", "stream", "n"];

/// Fields that are refused in a request with no tools.
const NEED_TOOLS: [&str; 2] = ["tool_choice", "parallel_tool_calls"];

pub struct Body<'a> {
    pub config: &'a Config,
    pub conversation: Conversation<'a>,
    pub source: &'a str,
}

/// What a server wants back with its own message.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Replayed {
    /// OpenRouter's signed or encrypted reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_details: Option<Json>,
    /// Gemini's thought signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Json>,
    /// The reasoning came as `reasoning_content`, whose servers want it back beside tool calls.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reasoning_content: bool,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Option<Cow<'a, str>>,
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
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

impl Serialize for Body<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (extra, tools) = (&self.config.body, self.tools());
        let mut body = serializer.serialize_map(None)?;
        body.serialize_entry("model", self.config.model.trim())?;
        body.serialize_entry("stream", &true)?;
        if !extra.contains_key("stream_options") {
            body.serialize_entry("stream_options", &StreamOptions { include_usage: true })?;
        }
        for (name, value) in extra {
            if value.is_some() && !(tools.is_empty() && NEED_TOOLS.contains(&name.as_str())) {
                body.serialize_entry(name, value)?;
            }
        }
        if !tools.is_empty() {
            body.serialize_entry("tools", &tools)?;
        }
        body.serialize_entry("messages", &self.messages())?;
        body.end()
    }
}

impl<'a> Body<'a> {
    fn tools(&self) -> Vec<Function<'a, Definition<'a>>> {
        let definitions = self.conversation.tools.iter().map(|tool| Definition {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
        });
        definitions.map(|function| Function { id: None, function, extra_content: None }).collect()
    }

    fn messages(&self) -> Vec<WireMessage<'a>> {
        let Conversation { system, messages, .. } = self.conversation;
        let mut wire =
            Vec::from_iter((!system.trim().is_empty()).then(|| plain("system", system.into())));
        for message in messages {
            let next = self.message(message);
            // Many chat templates insist that the user and the assistant take turns.
            match (wire.last_mut(), &next.content) {
                (Some(WireMessage { role: "user", content: Some(last), .. }), Some(text))
                    if next.role == "user" =>
                {
                    last.to_mut().extend(["\n\n", text]);
                }
                _ => wire.push(next),
            }
        }
        wire
    }

    fn message(&self, message: &'a Message) -> WireMessage<'a> {
        match message {
            Message::User(input) => plain("user", input.for_model()),
            Message::Note(note) => plain("user", format!("<note>{note}</note>").into()),
            Message::Assistant(reply) => self.reply(reply),
            Message::Tool(result) => {
                let text = Some(text_of(&result.parts)).filter(|text| !text.trim().is_empty());
                let message = plain("tool", text.unwrap_or("(no output)".into()));
                WireMessage { tool_call_id: Some(&result.call_id), ..message }
            }
        }
    }

    fn reply(&self, reply: &'a Reply) -> WireMessage<'a> {
        let calls = reply.calls().map(|call| Function {
            id: Some(call.id.as_str()),
            function: Invocation { name: &call.tool, arguments: &call.arguments },
            extra_content: self.own(&call.opaque),
        });
        let tool_calls: Vec<_> = calls.collect();
        let replayed =
            self.own(&reply.opaque).and_then(|fields| serde_json::from_str(fields.text()).ok());
        let Replayed { reasoning_details, extra_content, reasoning_content } =
            replayed.unwrap_or_default();
        let reasoning = reply.parts.iter().filter_map(|part| match part {
            Part::Reasoning(text) => Some(text.as_str()),
            _ => None,
        });
        WireMessage {
            role: "assistant",
            content: Some(text_of(&reply.parts)).filter(|text| !text.trim().is_empty()),
            reasoning_content: (reasoning_content && !tool_calls.is_empty())
                .then(|| reasoning.collect()),
            tool_calls,
            tool_call_id: None,
            reasoning_details,
            extra_content,
        }
    }

    fn own(&self, opaque: &'a Option<Opaque>) -> Option<&'a Json> {
        opaque.as_ref().filter(|opaque| opaque.source == self.source).map(|opaque| &opaque.fields)
    }
}

fn plain<'a>(role: &'static str, content: Cow<'a, str>) -> WireMessage<'a> {
    WireMessage { role, content: Some(content), ..WireMessage::default() }
}
