//! From a request to what it asks for. Of the history that a client posts, only its newest
//! message and its answers are read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::parts;
use super::submit::ChatMessage;
use crate::domain::{Answer, GrantScope, Input, Part};
use crate::engine::{self, GivenAnswer};
use crate::json::Json;
use crate::limits::Limits;
use crate::protocol::exact;
use crate::protocol::files::{self, FileRef};
use crate::protocol::http::{
    Field, Refusal, Request, decode_segment, field, invalid_json, required_text,
};
use crate::protocol::rest::inbox;
use crate::protocol::rpc::Fields;
use crate::{json, text};

/// The nesting around a tool's input or output: body, messages, message, parts, part.
const WRAPPING: usize = 5;

const MESSAGES: &str = "messages must be an array of UI messages, each with an id, role and parts";
const NO_ANSWER: &str = "the last message is the assistant's, and answers no approval or ask. \
    A client supplies the results only of tools with runsOn: \"client\"";

/// The body's fields that are the protocol's own.
const FIELDS: [&str; 6] = ["id", "messages", "message", "trigger", "messageId", "answers"];

/// A message's metadata is held in memory with its task.
const METADATA_BYTES: usize = 64 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub enum Operation {
    Submit(ChatMessage, Vec<GivenAnswer>),
    Answer(Vec<GivenAnswer>),
    Resume,
    Messages,
    Stop,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct Body<'a> {
    id: Field<'a>,
    messages: Field<'a>,
    /// The AI SDK's docs have a client send only its last message, under this name.
    message: Field<'a>,
    trigger: Field<'a>,
    message_id: Field<'a>,
    answers: Field<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Message<'a> {
    id: String,
    role: String,
    parts: &'a RawValue,
    metadata: Field<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct MessagePart<'a> {
    #[serde(rename = "type")]
    kind: String,
    text: Field<'a>,
    url: Field<'a>,
    filename: Field<'a>,
    state: Field<'a>,
    approval: Field<'a>,
    input: Field<'a>,
    output: Field<'a>,
    error_text: Field<'a>,
    provider_executed: Field<'a>,
    call_provider_metadata: Field<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Approval<'a> {
    id: String,
    approved: bool,
    signature: Option<String>,
    reason: Field<'a>,
}

impl Operation {
    /// `path` begins after `chat`. Also returns the session's name.
    pub fn parse(path: &[&str], request: &Request) -> Result<(String, Self), Refusal> {
        let (name, method, operation) = match path {
            [] => return request.expect("POST").and_then(|()| post(request)),
            [name, "stream"] => (name, "GET", Self::Resume),
            [name, "messages"] => (name, "GET", Self::Messages),
            [name, "stop"] => (name, "POST", Self::Stop),
            _ => return Err(Refusal::not_found()),
        };
        request.expect(method)?;
        Ok((decode_segment("the chat's id", name, request.limits)?, operation))
    }

    /// Whether the operation is safe to retry.
    pub fn is_idempotent(&self) -> bool {
        !matches!(self, Self::Submit(ChatMessage { regenerate: true, .. }, _) | Self::Stop)
    }
}

fn post(request: &Request) -> Result<(String, Operation), Refusal> {
    let limits = &Limits { json_depth: request.limits.json_depth + WRAPPING, ..*request.limits };
    let text = Request { limits, ..*request }.object()?;
    let body: Body = json::parse(text).map_err(invalid_json)?;
    let name = required_text(body.id, "id is required, and names the session")?;
    if name.len() > limits.id_bytes {
        return Err(Refusal::too_long("id", limits));
    }
    const TRIGGER: &str = r#"trigger must be "submit-message" or "regenerate-message""#;
    let regenerate = match field::<String>(body.trigger, TRIGGER)?.as_deref() {
        None | Some("submit-message") => false,
        Some("regenerate-message") => true,
        Some(_) => return Err(Refusal::invalid(TRIGGER)),
    };
    let named: Option<String> = field(body.message_id, "messageId must be a string")?;
    let messages: Vec<Message> = match (body.messages, body.message) {
        (Some(all), _) => borrow(all.get(), MESSAGES)?,
        (None, Some(last)) => vec![borrow(last.get(), MESSAGES)?],
        (None, None) => Vec::new(),
    };
    if messages.iter().any(|message| !message.parts.get().starts_with('[')) {
        return Err(Refusal::invalid(MESSAGES));
    }
    if body.answers.is_some_and(|answers| answers.get().len() > limits.body_bytes) {
        return Err(Refusal::too_large(("bodyBytes", limits.body_bytes)));
    }
    let newest = |role: &str| messages.iter().rfind(|message| message.role == role);
    let target = match regenerate {
        true => newest("user"),
        false => {
            let is_named = |it: &&Message| it.role == "assistant" && named.as_ref() == Some(&it.id);
            messages.iter().rfind(is_named).or(messages.last())
        }
    };
    let target = target.ok_or_else(|| Refusal::invalid("messages must hold a user's message"))?;
    let answers_in = |message: Option<&Message>| -> Result<Vec<GivenAnswer>, Refusal> {
        let answers = message.map_or(Ok(Vec::new()), |it| it.answers(limits))?;
        Ok(answers.into_iter().chain(asks(body.answers)?).collect())
    };
    let operation = match target.role.as_str() {
        "user" => {
            let (id, (input, files)) = (target.id.clone(), target.input(limits)?);
            let (edits, body) = (named.filter(|_| !regenerate), Some(extra_fields(text)));
            let message = ChatMessage { id, input, files, edits, regenerate, body };
            Operation::Submit(message, answers_in(newest("assistant"))?)
        }
        "assistant" => match answers_in(Some(target))? {
            answers if answers.is_empty() => return Err(Refusal::invalid(NO_ANSWER)),
            answers => Operation::Answer(answers),
        },
        _ => return Err(Refusal::invalid("the last message's role must be user or assistant")),
    };
    Ok((name, operation))
}

fn extra_fields(body: &str) -> Json {
    let fields = json::entries(body);
    let extra = fields.iter().flatten().filter(|(name, _)| !FIELDS.contains(&&**name));
    extra.fold(json::object(), |all, (name, value)| all.with(name, value)).done()
}

impl<'a> Message<'a> {
    fn parts(&self) -> impl Iterator<Item = Result<MessagePart<'a>, Refusal>> {
        json::items(self.parts)
            .map(|part| borrow(part.get(), "each part must be an object with a type"))
    }

    fn input(&self, limits: &Limits) -> Result<(Input, Vec<FileRef>), Refusal> {
        if self.id.is_empty() {
            return Err(Refusal::invalid(MESSAGES));
        }
        if self.id.len() > limits.id_bytes {
            return Err(Refusal::too_long("the message's id", limits));
        }
        if self.parts.get().len() > limits.body_bytes {
            return Err(Refusal::too_large(("bodyBytes", limits.body_bytes)));
        }
        let (mut parts, mut files) = (Vec::new(), Vec::new());
        for part in self.parts() {
            let MessagePart { kind, text, url, filename, .. } = part?;
            if kind == "file" {
                files.push(file(url, filename)?);
                files::check_count(files.len())?;
                continue;
            }
            if kind != "text" {
                let kind = text::brief(&kind, 40);
                let problem =
                    format!("a {kind} part is not supported: a message holds only text and files");
                return Err(Refusal::new(400, "unsupported", problem));
            }
            let text: Option<String> = field(text, "a text part's text must be a string")?;
            parts.extend(text.filter(|text| !text.trim().is_empty()).map(Part::Text));
        }
        if parts.is_empty() && files.is_empty() {
            return Err(Refusal::invalid("the user's message has no text"));
        }
        if self.metadata.is_some_and(|it| it.get().len() > METADATA_BYTES) {
            return Err(Refusal::new(
                413,
                "too_large",
                "a message's metadata may be 64 KiB at most",
            ));
        }
        Ok((Input { metadata: self.metadata.map(Json::from), ..Input::new(parts, None) }, files))
    }

    /// The approvals that the client has answered, and the results of the tools that it has run.
    fn answers(&self, limits: &Limits) -> Result<Vec<GivenAnswer>, Refusal> {
        const APPROVAL: &str = "an answered approval must have its id, and a boolean approved";
        let mut answers = Vec::new();
        for part in self.parts() {
            let part = part?;
            let MessagePart { state, approval, input, .. } = part;
            if state.map(RawValue::get) != Some(r#""approval-responded""#) {
                answers.extend(part.result(limits)?);
                continue;
            }
            let approval = approval.ok_or_else(|| Refusal::invalid(APPROVAL))?;
            let Approval { id, approved, signature, reason } = borrow(approval.get(), APPROVAL)?;
            let fields = Fields::of(approval.get()).unwrap_or_default();
            exact::only("an approval", &fields, &["id", "approved", "signature", "reason"])
                .map_err(Refusal::invalid)?;
            answers.push(GivenAnswer {
                prompt: id.parse().or(Err(engine::Error::NotOpen))?,
                answer: if approved { Answer::Allow(GrantScope::Once) } else { Answer::Deny },
                hash: signature,
                // Arguments that a client could not have parsed were shown to it as text.
                input: input.map(Json::from).filter(|input| approved && input.is_object()),
                reason: inbox::reason(reason)?,
                surface: None,
            });
        }
        Ok(answers)
    }
}

impl MessagePart<'_> {
    /// None unless the client was asked to run this call, and has.
    fn result(&self, limits: &Limits) -> Result<Option<GivenAnswer>, Refusal> {
        let (name, value) = match self.state.map(RawValue::get) {
            _ if self.provider_executed.map(RawValue::get) == Some("true") => return Ok(None),
            Some(r#""output-available""#) => ("output", self.output),
            Some(r#""output-error""#) => ("errorText", self.error_text),
            _ => return Ok(None),
        };
        let Some(prompt) = self.call_provider_metadata.and_then(|it| parts::prompt_in(it.get()))
        else {
            return Ok(None);
        };
        let value = value.unwrap_or(RawValue::NULL);
        if value.get().len() > limits.body_bytes {
            return Err(Refusal::too_large(("bodyBytes", limits.body_bytes)));
        }
        let response = json::object().with(name, &Json::from(value)).done();
        Ok(Some(GivenAnswer::new(prompt, Answer::Response(response))))
    }
}

fn file(url: Field, name: Field) -> Result<FileRef, Refusal> {
    const URL: &str = "a file part's url must be a Base64 data URL or one of this session's links; no other is fetched";
    let url = required_text(url, "a file part needs a url")?;
    let name: Option<String> = field(name, "a file's filename must be a string")?;
    let is_data = |(start, _): &(&str, &str)| start.to_ascii_lowercase().ends_with(";base64");
    match url.split_once(',').filter(is_data) {
        Some((_, marker)) => Ok(FileRef::inline(marker, name.as_deref())),
        None => FileRef::of_url(&url).ok_or_else(|| Refusal::new(400, "unsupported", URL)),
    }
}

fn asks(answers: Field) -> Result<Vec<GivenAnswer>, Refusal> {
    let entries = answers.map_or(Some(Vec::new()), |answers| json::entries(answers.get()));
    let entries =
        entries.ok_or_else(|| Refusal::invalid("answers must be an object, by ask id"))?;
    let answer = |(id, response): (Cow<str>, json::Raw)| {
        let prompt = id.parse().or(Err(engine::Error::NotOpen))?;
        Ok(GivenAnswer::new(prompt, exact::ask_response(response.get())?))
    };
    entries.into_iter().map(answer).collect()
}

fn borrow<'a, T: Deserialize<'a>>(text: &'a str, problem: &'static str) -> Result<T, Refusal> {
    json::parse(text).map_err(|_| Refusal::invalid(problem))
}
