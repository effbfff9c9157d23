//! Messages from people, models and tools, independent of any provider or protocol.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::author::{Author, AuthorKind, Byline};
use super::file::File;
use super::ids::Seq;
use super::markup;
use super::usage::{ModelName, Usage};
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::text;

/// What a provider spends on a message's role and separators.
const TOKENS_PER_MESSAGE: u64 = 4;
/// How much of an edit a model is shown.
const EDIT_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(Rc<Input>),
    Assistant(Rc<Reply>),
    Tool(Rc<ToolResult>),
    /// Our own words to the model: a summary, or an outcome that came after its call was answered,
    /// with that outcome's files.
    Note(String, Vec<Rc<File>>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Reasoning(String),
    Call(Rc<ToolCall>),
    /// Structured data in a caller's message.
    Data(Json),
    /// A tool's image, audio or resource, as an MCP content block.
    Content(Json),
    /// A tool's protocol error: `{code, message, data?}`.
    Fault(Json),
    File(Rc<File>),
    /// Stands in memory for all the parts of a large message but its files. It is never stored.
    #[serde(skip)]
    Elided(Rc<Elided>),
}

/// Where in the log the parts of a message are.
#[derive(Debug, PartialEq)]
pub struct Elided {
    pub seq: Seq,
    /// An index into the entry's facts.
    pub fact: usize,
    pub bytes: usize,
    /// The start of their text.
    pub head: String,
}

/// A caller's message, with the context that the application took from the request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub byline: Option<Rc<Byline>>,
    /// The client's own data, which is given back to it and which no model sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

/// One message from the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub parts: Vec<Part>,
    pub finish: Finish,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    Stop,
    /// The provider's limit on output tokens.
    Length,
    /// An abort, or a failure that was not retried.
    Interrupted,
    /// The application gave these words, and no model was called.
    Supplied,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's id, which is unique only within its reply.
    pub id: String,
    pub tool: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

/// Fields that a provider wants back unchanged, and that no other provider may be sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    pub source: String,
    pub fields: Json,
}

/// An action's result, as the model receives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub tool: String,
    pub outcome: Outcome,
    pub parts: Vec<Part>,
    /// For a write: the start of its arguments, so that it can be restated once hidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrote: Option<String>,
    /// The arguments that approvers changed, with their new values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Outcome {
    Confirmed,
    /// The tool ran, and is known to have changed nothing.
    Failed,
    /// A write that may or may not have happened.
    Unknown,
    /// Never ran: the tool does not exist, or the arguments are invalid.
    Invalid,
    /// Never ran: a rule or a person said no.
    Rejected,
    Canceled,
    /// A write that was unknown, and was then found not to have happened.
    Absent,
    /// Not final: what the model is told of a deferred action.
    Waiting,
}

impl Outcome {
    /// Whether a write with this outcome is known to have changed nothing.
    pub fn did_nothing(self) -> bool {
        !matches!(self, Self::Confirmed | Self::Unknown | Self::Waiting)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
            Self::Invalid => "invalid",
            Self::Rejected => "rejected",
            Self::Canceled => "canceled",
            Self::Absent => "absent",
            Self::Waiting => "waiting",
        }
    }
}

/// The parts as one text, without reasoning, tool calls or files.
pub fn text_of(parts: &[Part]) -> Cow<'_, str> {
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Data(json) | Part::Fault(json) => Some(json.text()),
        Part::Content(_) => Some("\n[content that is not text]\n"),
        Part::Elided(elided) => Some(elided.head.as_str()),
        Part::Reasoning(_) | Part::Call(_) | Part::File(_) => None,
    });
    match parts {
        [Part::Text(text)] => text.into(),
        _ => texts.collect(),
    }
}

pub fn files_of(parts: &[Part]) -> impl Iterator<Item = &Rc<File>> {
    parts.iter().filter_map(|part| if let Part::File(file) = part { Some(file) } else { None })
}

pub fn elided_in(parts: &[Part]) -> Option<&Elided> {
    if let [Part::Elided(elided), ..] = parts { Some(elided) } else { None }
}

/// The size of the text that `parts` hold.
pub fn bytes_of(parts: &[Part]) -> usize {
    let bytes = |part: &Part| match part {
        Part::Text(text) | Part::Reasoning(text) => text.len(),
        Part::Data(json) | Part::Content(json) | Part::Fault(json) => json.text().len(),
        Part::Call(call) => call.arguments.len(),
        Part::Elided(elided) => elided.head.len(),
        Part::File(_) => 0,
    };
    parts.iter().map(bytes).sum()
}

/// Caps a tool's result at `toolResultBytes`. Of a larger result, only truncated text and the files
/// are kept.
pub fn bounded(parts: Vec<Part>, limits: &Limits) -> Vec<Part> {
    let limit = limits.tool_result_bytes;
    if bytes_of(&parts) <= limit {
        return parts;
    }
    let text = text_of(&parts);
    let dropped =
        if text.len() > limit { "" } else { "[cut: the rest passed the toolResultBytes limit]" };
    with_files(format!("{}{dropped}", text::cut(&text, limit)), files_of(&parts).cloned().collect())
}

fn with_files(text: String, files: Vec<Rc<File>>) -> Vec<Part> {
    [Part::Text(text)].into_iter().chain(files.into_iter().map(Part::File)).collect()
}

/// Estimates the input tokens of `parts`. Few providers charge for earlier reasoning.
pub fn tokens_of(parts: &[Part]) -> u64 {
    let cost = |part: &Part| match part {
        Part::Text(text) => text::tokens(text),
        Part::Reasoning(_) => 0,
        Part::File(file) => text::tokens(&file.description()),
        Part::Data(_) | Part::Content(_) | Part::Fault(_) | Part::Elided(_) => {
            text::tokens(&text_of(std::slice::from_ref(part)))
        }
        Part::Call(call) => text::tokens(&call.tool) + text::tokens(&call.arguments),
    };
    parts.iter().map(cost).sum()
}

impl Input {
    pub fn new(parts: Vec<Part>, context: Option<Json>) -> Self {
        Self { parts, context, byline: None, metadata: None }
    }

    pub fn author(&self) -> Option<&Author> {
        self.byline.as_ref().map(|byline| &byline.author)
    }

    /// Whether this is a post to the owner, and not a message from them.
    pub fn is_to_owner(&self) -> bool {
        self.author().is_some_and(|author| author.kind != AuthorKind::User)
    }

    /// The message in a model's view, where only the agent's own words are a reply.
    pub(super) fn in_view(self: &Rc<Self>) -> Message {
        let files = || Vec::from_iter(files_of(&self.parts).cloned());
        match self.author().filter(|_| self.is_to_owner()) {
            None => Message::User(self.clone()),
            Some(author) if author.kind == AuthorKind::Agent && files().is_empty() => {
                let (parts, usage) = (self.parts.clone(), Usage::default());
                let reply = Reply { parts, finish: Finish::Stop, usage, model: None, opaque: None };
                Message::Assistant(Rc::new(reply))
            }
            Some(author) => Message::Note(author.said(&self.text()), files()),
        }
    }

    /// The parts as text, one paragraph each.
    pub fn text(&self) -> Cow<'_, str> {
        match self.parts.as_slice() {
            [_] => text_of(&self.parts),
            parts => {
                let texts = parts.chunks(1).filter(|part| !matches!(part, [Part::File(_)]));
                Vec::from_iter(texts.map(text_of)).join("\n\n").into()
            }
        }
    }

    /// The message as a model reads it, with the request's context beside the caller's words.
    pub fn for_model(&self) -> Cow<'_, str> {
        let text = markup::escape(self.text());
        match &self.context {
            Some(context) => format!("{}\n\n{text}", markup::context(context)).into(),
            None => text,
        }
    }
}

impl ToolCall {
    /// The parsed arguments, or `{}` if they are not a JSON object.
    pub fn input(&self) -> Json {
        let arguments = Json::parse(&crate::json::unquoted(&self.arguments));
        arguments.ok().filter(Json::is_object).unwrap_or_else(Json::empty_object)
    }
}

impl Reply {
    pub fn calls(&self) -> impl Iterator<Item = &Rc<ToolCall>> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }
}

impl ToolResult {
    pub fn with_parts(&self, parts: Vec<Part>) -> Rc<Self> {
        let (call_id, tool, wrote) = (self.call_id.clone(), self.tool.clone(), self.wrote.clone());
        let (outcome, edited) = (self.outcome, self.edited.clone());
        Rc::new(Self { call_id, tool, outcome, parts, wrote, edited })
    }

    /// Tells a model, or an MCP client, that the call was not as it had made it.
    pub fn edit_note(&self) -> Option<String> {
        let edited = markup::one_line(&text::brief(self.edited.as_ref()?.text(), EDIT_BYTES));
        Some(format!("An approver changed these arguments of the call: {edited}"))
    }

    /// A one-line restatement of this result, for when the model cannot see the call.
    pub fn restated(&self, limit: usize) -> String {
        markup::one_line(&self.restated_apart(limit))
    }

    /// Like `restated`, with the tool's output on a second line.
    pub fn restated_apart(&self, limit: usize) -> String {
        let outcome = match self.outcome {
            Outcome::Confirmed => "succeeded",
            Outcome::Unknown => "may or may not have happened",
            Outcome::Failed => "failed",
            Outcome::Absent => "did not happen",
            Outcome::Waiting => "is still waiting",
            Outcome::Invalid | Outcome::Rejected | Outcome::Canceled => "did not run",
        };
        let (arguments, text) = (self.wrote.as_deref().unwrap_or_default(), text_of(&self.parts));
        // Quoted, so that the tool's output cannot pass for our words.
        let quoted = json::encode(&text::brief(&text, limit));
        let edited = if self.edited.is_some() { ", as edited by an approver," } else { "" };
        format!("{}({}){edited} {outcome}:\n{quoted}", self.tool, markup::one_line(arguments))
    }
}

impl Message {
    pub fn tokens(&self) -> u64 {
        TOKENS_PER_MESSAGE
            + match self {
                Self::User(input) => text::tokens(&input.for_model()),
                Self::Assistant(reply) => tokens_of(&reply.parts),
                Self::Tool(result) => {
                    tokens_of(&result.parts) + text::tokens(&result.edit_note().unwrap_or_default())
                }
                Self::Note(text, _) => text::tokens(text),
            }
    }

    pub fn files(&self) -> Vec<Rc<File>> {
        match self {
            Self::User(input) => files_of(&input.parts).cloned().collect(),
            Self::Tool(result) => files_of(&result.parts).cloned().collect(),
            Self::Note(_, files) => files.clone(),
            Self::Assistant(_) => Vec::new(),
        }
    }

    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::User(input) => input.text(),
            Self::Assistant(reply) => text_of(&reply.parts),
            Self::Tool(result) => text_of(&result.parts),
            Self::Note(text, _) => text.into(),
        }
    }

    /// This message with other content. A reply loses its calls.
    fn saying(&self, text: String, files: Vec<Rc<File>>) -> Self {
        match self {
            Self::User(input) => {
                Self::User(Rc::new(Input::new(with_files(text, files), input.context.clone())))
            }
            Self::Assistant(reply) => {
                let parts = with_files(text, files);
                Self::Assistant(Rc::new(Reply { parts, model: None, opaque: None, ..**reply }))
            }
            Self::Tool(result) => Self::Tool(result.with_parts(with_files(text, files))),
            Self::Note(..) => Self::Note(text, files),
        }
    }

    /// This message with `lines` after its text, and with `files` in place of its own.
    pub fn extended(&self, lines: &str, files: Vec<Rc<File>>) -> Self {
        let text = self.text();
        self.saying(
            [&*text, if text.is_empty() { lines.trim_start() } else { lines }].concat(),
            files,
        )
    }

    /// Truncates a tool's output or a note to `limit` bytes.
    pub fn clipped(self, limit: usize) -> Self {
        if matches!(self, Self::Tool(_) | Self::Note(..)) { self.cut(limit) } else { self }
    }

    /// Truncates any message's text to `limit` bytes.
    pub fn cut(self, limit: usize) -> Self {
        let text = self.text();
        if text.len() <= limit {
            self
        } else {
            self.saying(text::cut(&text, limit).into(), self.files())
        }
    }
}
