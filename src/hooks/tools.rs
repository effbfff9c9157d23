//! The tool hooks' messages and answers, and their conversions to the engine's types.

use std::any::Any;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Thrown;
use super::{Context, Signal};
use crate::domain::{
    Approver, Ask, File, FileId, HandOff, InputKind, Message, Part, Preview, Question, Quota,
    ReconcileResult, Step, Terms, ToolEffect,
};
use crate::engine::{CheckResult, ToolOutcome};
use crate::json::Json;
use crate::protocol::http::Bytes;
use crate::protocol::rest::sessions::AskResponse;

/// The parts of a tool call that are not plain data.
pub struct ToolRuntime<'a> {
    pub signal: &'a dyn Signal,
    /// Takes `{progress, total?, message?}`, if anyone wants it.
    pub progress: Option<Box<dyn Fn(Json)>>,
    /// Reads the messages that led to the call, if it has a session.
    pub messages: Option<Box<dyn Fn() -> Option<Vec<Message>>>>,
    /// None if the call has no session, or its session has no files.
    pub files: Option<Rc<dyn Files>>,
}

/// A conversation's files, for its tools.
pub trait Files {
    /// Oldest first.
    fn list(&self) -> Result<Vec<Rc<File>>, Thrown>;
    /// The runtime's stream of a file's bytes.
    fn open(&self, id: FileId) -> Result<Box<dyn Any>, Thrown>;
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct CheckCall<'a> {
    pub tool: &'a str,
    pub input: &'a Json,
    pub context: Context<'a>,
    /// `input` is what an earlier check stored, so it is not validated again.
    pub validated: bool,
    /// Whether to run the approval rule.
    pub with_rule: bool,
    pub max_depth: usize,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Checked {
    Invalid(String),
    Ready(Box<Prepared>),
}

/// What would run, and who must agree first.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Prepared {
    /// The validator's output.
    pub input: Json,
    pub effect: Effect,
    pub approval: Approval,
    pub subject: Option<String>,
    pub version: Option<String>,
    pub timeout_ms: Option<u64>,
    pub preview: Option<Preview>,
    #[serde(default)]
    pub editable: Vec<String>,
    #[serde(default)]
    pub quotas: Vec<Quota>,
}

/// Whether a tool changes the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Effect {
    /// Changes nothing, and runs again if a restart cuts it off.
    Read,
    /// May change something, and runs at most once.
    Write,
}

/// Who must agree before a tool runs.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Approval {
    /// The tool runs without asking.
    Nobody,
    /// The caller is asked, and the turn waits.
    Caller,
    /// The call goes to the staff inbox, and the turn goes on.
    Role {
        /// The role that may decide the call.
        role: String,
        /// A one-line description for the approver.
        summary: Option<String>,
    },
    /// Each step is asked in turn, and one denial ends it.
    Steps(Vec<Step>),
    /// The call is rejected, and the model is told this reason.
    Deny(String),
}

impl Approval {
    /// [`Approval::Role`], with no summary.
    pub fn role(role: impl Into<String>) -> Self {
        Self::Role { role: role.into(), summary: None }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct RunCall<'a> {
    pub tool: &'a str,
    pub input: &'a Json,
    pub context: Context<'a>,
    /// A read outside any task has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'a Json>,
    /// The answers to the tool's asks by key, oldest first.
    pub answers: Vec<(&'a str, AskResponse)>,
    /// The responses to the tool's MCP requests by key, oldest first.
    pub responses: Vec<(&'a str, &'a Json)>,
    /// The most text to return. More would be cut anyway, and wasm memory never shrinks.
    pub max_length: usize,
    /// The result goes to an MCP client and to no model, so its content blocks stay as they are.
    pub is_direct: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Returned {
    Result(Vec<Block>),
    /// The tool says that nothing happened.
    Refused(Block),
    NeedsInput {
        questions: Vec<ToolQuestion>,
        state: Option<Json>,
    },
    /// The tool asks to be called again with this state, within a task.
    NeedsTask(Option<Json>),
    /// The tool started an outside job, which may take this many milliseconds.
    Pending(u64),
    HandOff(HandOff),
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Block {
    Text(String),
    /// An MCP content block.
    Content(Json),
    /// A JSON-RPC error: `{code, message, data?}`.
    Fault(Json),
    /// A new file. Its bytes cross beside the answer.
    File {
        name: String,
        #[serde(skip)]
        bytes: Option<Bytes>,
    },
    /// One of the conversation's files.
    Stored(FileId),
    /// What a file became.
    #[serde(skip)]
    Kept(Part),
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum ToolQuestion {
    Ask {
        key: String,
        ask: Ask,
    },
    Request {
        key: String,
        method: InputMethod,
        params: Json,
    },
    /// Has the client run the tool. Its result comes under this key.
    Tool(String),
}

/// A request to an MCP client, by the method name that tools write.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum InputMethod {
    #[serde(rename = "elicitation/create")]
    Form,
    #[serde(rename = "sampling/createMessage")]
    Sampling,
    #[serde(rename = "roots/list")]
    Roots,
}

/// What became of a write whose outcome was unknown.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Reconciled<T> {
    /// The write happened, with this result.
    Confirmed(T),
    /// The write did not happen.
    Absent,
    /// The outcome is still unknown.
    Unknown,
}

impl TryFrom<Checked> for CheckResult {
    type Error = String;

    fn try_from(checked: Checked) -> Result<Self, String> {
        Ok(match checked {
            Checked::Invalid(why) => Self::Invalid(why),
            Checked::Ready(prepared) => {
                let terms = Terms::from(*prepared);
                terms.check_rules()?;
                Self::Ready { terms: Box::new(terms), granted: false }
            }
        })
    }
}

impl From<Prepared> for Terms {
    fn from(prepared: Prepared) -> Self {
        let Prepared {
            input,
            effect,
            approval,
            subject,
            version,
            timeout_ms,
            preview,
            editable,
            quotas,
        } = prepared;
        let effect = match effect {
            Effect::Read => ToolEffect::Read,
            Effect::Write => ToolEffect::Write,
        };
        let (approver, summary) = match approval {
            Approval::Nobody => (Approver::Nobody, None),
            Approval::Caller => (Approver::Caller, None),
            Approval::Role { role, summary } => (Approver::Role(role), summary),
            Approval::Steps(steps) if steps.is_empty() => (Approver::Nobody, None),
            Approval::Steps(steps) => (Approver::Steps(steps), None),
            Approval::Deny(reason) => (Approver::Refused(reason), None),
        };
        let (preview, files) = (preview.map(Rc::new), Vec::new());
        Self {
            input,
            effect,
            approver,
            subject,
            summary,
            version,
            timeout_ms,
            files,
            preview,
            editable,
            quotas,
        }
    }
}

impl From<Returned> for ToolOutcome {
    fn from(returned: Returned) -> Self {
        match returned {
            Returned::Result(blocks) => Self::Returned(convert(blocks)),
            Returned::Refused(block) => Self::Refused(vec![block.into()]),
            Returned::NeedsInput { questions, state } => {
                Self::NeedsInput { questions: convert(questions), state }
            }
            Returned::NeedsTask(state) => Self::NeedsTask(state),
            Returned::Pending(timeout_ms) => Self::Pending { timeout_ms },
            Returned::HandOff(request) => Self::HandOff(request),
        }
    }
}

/// A loop, since `collect` would add its in-place specialisation to the bundle.
fn convert<T, U: From<T>>(items: Vec<T>) -> Vec<U> {
    let mut converted = Vec::with_capacity(items.len());
    for item in items {
        converted.push(item.into());
    }
    converted
}

impl From<Block> for Part {
    fn from(block: Block) -> Self {
        match block {
            Block::Text(text) => Self::Text(text),
            Block::Content(content) => Self::Content(content),
            Block::Fault(fault) => Self::Fault(fault),
            Block::Kept(part) => part,
            Block::File { .. } | Block::Stored(_) => {
                Self::Text("[a file that was not kept]".into())
            }
        }
    }
}

impl From<ToolQuestion> for Question {
    fn from(question: ToolQuestion) -> Self {
        match question {
            ToolQuestion::Ask { key, ask } => Self::Ask { key, ask },
            ToolQuestion::Tool(key) => {
                Self::Request { key, kind: InputKind::Tool, params: Json::empty_object() }
            }
            ToolQuestion::Request { key, method, params } => {
                let kind = match method {
                    InputMethod::Form => InputKind::Form,
                    InputMethod::Sampling => InputKind::Sampling,
                    InputMethod::Roots => InputKind::Roots,
                };
                Self::Request { key, kind, params }
            }
        }
    }
}

impl From<Reconciled<String>> for ReconcileResult {
    fn from(reconciled: Reconciled<String>) -> Self {
        match reconciled {
            Reconciled::Confirmed(result) => Self::Confirmed(result),
            Reconciled::Absent => Self::Absent,
            Reconciled::Unknown => Self::Unknown,
        }
    }
}
