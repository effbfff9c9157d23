//! What a task was asked to do, and the states that it goes through.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::approval::Briefing;
use super::ids::{Caller, Millis, PromptId, Seq, TaskId};
use super::message::ToolCall;
use super::question::{Answer, InputKind, Question};
use super::usage::is_default;
use crate::json::Json;

/// A task's first fact.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Accepted {
    pub id: TaskId,
    pub caller: Caller,
    pub work: Work,
    /// Whether anyone will see the task's prompts. If not, they are refused at once.
    pub attended: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: TaskOptions,
    /// For an edit: the first entry to discard when the turn begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewinds: Option<Seq>,
}

/// What a protocol chooses for the tasks that it starts. The default suits a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskOptions {
    /// The task is part of no conversation: its session is not listed, it is erased after
    /// `retentionMs`, and a late result starts no report task.
    #[serde(skip_serializing_if = "is_default")]
    pub standalone: bool,
    /// The owner's approvals also go to the inbox, for a client that may be unable to ask.
    #[serde(skip_serializing_if = "is_default")]
    pub approvals_in_inbox: bool,
    /// The kinds of unmasked question that the client can answer. None means any `Ask`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub can_answer: Option<Vec<InputKind>>,
    /// The client can run tools.
    #[serde(skip_serializing_if = "is_default")]
    pub runs_tools: bool,
    /// Each change of stage is sent to the owner's directory and to the task's webhooks.
    #[serde(skip_serializing_if = "is_default")]
    pub indexed: bool,
    /// The client shows only this task, so the prompts of any turn ahead of it are refused.
    #[serde(skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// The client's capabilities, passed to tools unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<Json>,
    /// The W3C trace context of the request that began the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<Rc<str>>,
    /// The protocol's own data. The engine never reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Message,
    Call,
    Compact,
    Clear,
}

/// A tool call made by a client, with the answers and state of any rounds before the task began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirectCall {
    pub call: Rc<ToolCall>,
    pub context: Option<Json>,
    pub answers: Vec<(String, Answer)>,
    pub state: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum TaskState {
    Queued,
    Running,
    /// A prompt is open, and there is nothing else to do.
    AwaitingApproval,
    CancelRequested,
    Completed,
    Failed,
    Canceled,
    /// A budget ran out, or a direct call's outcome is unknown.
    Stopped,
}

impl TaskState {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Stopped)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::AwaitingApproval => "awaiting_approval",
            Self::CancelRequested => "cancel_requested",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::Stopped => "stopped",
        }
    }
}

/// A task's state, coarser than [`TaskState`], but saying whom it waits on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStage {
    Queued,
    Working,
    AwaitsOwner,
    AwaitsRole,
    Completed,
    Failed,
    Canceled,
}

impl TaskStage {
    pub fn of(state: TaskState, asks_owner: bool) -> Self {
        match state {
            TaskState::Queued => Self::Queued,
            TaskState::Running | TaskState::CancelRequested => Self::Working,
            TaskState::AwaitingApproval if asks_owner => Self::AwaitsOwner,
            TaskState::AwaitingApproval => Self::AwaitsRole,
            TaskState::Completed => Self::Completed,
            TaskState::Failed | TaskState::Stopped => Self::Failed,
            TaskState::Canceled => Self::Canceled,
        }
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled)
    }
}

/// A task's stage, since when, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageReport {
    pub task: TaskId,
    /// The name of the task's session.
    pub session: String,
    #[serde(rename = "standing")]
    pub stage: TaskStage,
    pub since: Millis,
    /// The prompts that wait on the owner, in the stage `AwaitsOwner`.
    pub prompts: Vec<OpenPrompt>,
    /// The role that an open approval waits on.
    pub role: Option<String>,
    pub failure: Option<String>,
}

/// A prompt as the person who answers it sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenPrompt {
    pub id: PromptId,
    pub question: Rc<Question>,
    pub tool: String,
    /// Exactly what the tool will be given.
    pub input: Json,
    pub hash: Rc<str>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub briefing: Briefing,
    pub requester: String,
    pub expires_at: Millis,
}
