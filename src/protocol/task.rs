//! The interface to tasks for the task routes and MCP. Ids are plain text, since the tasks may be
//! ours or supplied by the application.

use std::rc::Rc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::http::{Refusal, Response};
use crate::domain::{
    Answer, Briefing, Change, Millis, OpenPrompt, Part, Preview, Question, Signature, TaskOptions,
    TaskState,
};
use crate::engine::{NewWork, TaskStatus, TimelineEvent};
use crate::json::Json;

/// Tasks, as one caller may use them. An unknown, foreign or forbidden task is `not_found`.
#[async_trait(?Send)]
pub trait Tasks {
    /// Stores a task, or finds the task that it repeats.
    async fn start(&self, task: NewTask, wait: Wait) -> Result<Started, Refusal>;

    async fn status(&self, id: &str) -> Result<TaskStatus, Refusal>;

    async fn snapshot(&self, id: &str, wait: Wait) -> Result<Snapshot, Refusal>;

    /// Stores the cancel. The flag is true if the task's runner could not be woken.
    async fn cancel(&self, id: &str) -> Result<(TaskStatus, bool), Refusal>;

    /// Answers the given prompts, skipping any that have closed.
    async fn respond(&self, id: &str, answers: Responses) -> Result<(), Refusal>;

    /// The events that follow the first `after`.
    async fn events(&self, id: &str, after: u64) -> Result<Replay, Refusal>;

    /// The same as a stream, until the task ends. It is only for tasks that give `Replay::Events`.
    async fn follow(&self, _id: &str, _after: u64) -> Result<Response, Refusal> {
        Err(Refusal::not_found())
    }
}

/// A standalone task, before it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewTask {
    pub work: NewWork,
    pub options: TaskOptions,
    pub signature: Signature,
    /// The client's `Idempotency-Key`.
    pub key: Option<String>,
    /// Whether the task may write. Without this or a key, it is never deduped.
    pub writes: bool,
    /// Only look for a repeat: a new task is not stored, and gives `not_found`.
    pub repeat_only: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub snapshot: Snapshot,
    pub repeated: bool,
}

/// A task with its content, as its owner may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: String,
    pub status: TaskStatus,
    /// The task has ended, and all of its writes are settled.
    pub is_closed: bool,
    /// How long the task is kept after its creation. None means for ever.
    pub ttl_ms: Option<u64>,
    /// The poll interval, if the application set one.
    pub poll_ms: Option<u64>,
    /// The prompts that wait on the owner.
    pub prompts: Vec<Prompt>,
    /// The role that an open approval waits on.
    pub role: Option<String>,
    /// The result. None until the task ends, or if it was cancelled before any write.
    pub output: Option<Output>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub parts: Vec<Part>,
    pub is_error: bool,
}

impl Output {
    /// Whether this is a protocol error and not a result.
    pub fn is_fault(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Fault(_)))
    }
}

/// A prompt that waits on its task's owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub id: String,
    pub question: Rc<Question>,
    /// The tool and its arguments. None for a supplied task.
    pub call: Option<(String, Json)>,
    pub hash: Rc<str>,
    pub briefing: Briefing,
    pub expires_at: Millis,
}

/// Each answer, with its prompt as the caller saw it.
pub type Responses = Vec<(Prompt, Answer)>;

impl From<OpenPrompt> for Prompt {
    fn from(
        OpenPrompt { id, question, tool, input, hash, briefing, expires_at, .. }: OpenPrompt,
    ) -> Self {
        Self { id: id.to_string(), question, call: Some((tool, input)), hash, briefing, expires_at }
    }
}

impl Prompt {
    /// An approval, in words.
    pub fn wording(&self) -> String {
        let Some((tool, input)) = &self.call else {
            return format!("Allow the action prepared as {}?", self.hash);
        };
        let mut lines = Vec::new();
        if let Some(Preview { title, facts }) = self.briefing.preview.as_deref() {
            lines.push(title.clone());
            lines.extend(facts.iter().map(|(label, value)| format!("{label}: {value}")));
        }
        for Change { of, name, before, after } in &self.briefing.changes {
            let [before, after] = [before, after].map(|it| it.as_deref().unwrap_or("nothing"));
            let name = if name.is_empty() { of } else { name };
            lines
                .push(format!("Changed since it was last asked: {name}, from {before} to {after}"));
        }
        // A value must not pass for a line of its own.
        let lines: String =
            lines.iter().map(|line| line.replace(['\n', '\r'], " ") + "\n").collect();
        format!("{lines}Allow {tool} with {}?", input.text())
    }
}

/// What to wait for before taking a snapshot, and for how many milliseconds at most.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Wait {
    No,
    /// Until the task ends, or waits on a person.
    Rest(u64),
    /// Until the task is past this revision.
    Change(u64, u64),
}

impl Wait {
    pub fn is_over(self, status: &TaskStatus) -> bool {
        match self {
            Self::No => true,
            Self::Rest(_) => status.state.is_final() || status.state == TaskState::AwaitingApproval,
            Self::Change(revision, _) => status.revision > revision,
        }
    }

    pub fn patience_ms(self) -> u64 {
        match self {
            Self::No => 0,
            Self::Rest(ms) | Self::Change(_, ms) => ms,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Replay {
    Events(Vec<TimelineEvent>),
    Supplied(Vec<SuppliedEvent>),
    Gap { earliest: u64, latest: u64 },
}

/// An event of a supplied task, numbered and filled in by the application.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SuppliedEvent {
    pub sequence: u64,
    #[serde(rename = "type")]
    kind: String,
    at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt_id: Option<String>,
    #[serde(default = "Json::empty_object")]
    data: Json,
}
