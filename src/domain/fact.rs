//! The facts that a session's log holds. These types are the stored format.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::approval::{Consent, Decider, Rejection};
use super::checkpoint::{Checkpoint, ContextState};
use super::ending::{Cause, Ending};
use super::file::File;
use super::handoff::HandoffStep;
use super::hold::HoldKind;
use super::ids::{ActionId, Millis, Seq};
use super::message::{
    Finish, Input, Message, Part, Reply, ToolCall, ToolResult, bytes_of, files_of,
};
use super::meter::{Excess, Reservation};
use super::question::{Answer, Question};
use super::task::{Accepted, DirectCall, TaskStage};
use super::terms::Terms;
use super::usage::{ModelName, Spend, Usage, is_default};
use crate::json::Json;

/// Something that happened to a task. Actions and prompts are numbered within it, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Accepted(Rc<Accepted>),
    /// The message waits for the running turn to end. The model does not see it yet.
    Queued(Rc<Input>),
    TurnBegan,
    /// The owner's message, or a post.
    #[serde(rename = "heard")]
    UserMessage(Rc<Input>),
    /// A direct call, which becomes the task's one action.
    Called(Rc<DirectCall>),
    /// The writes made by the answers that this task's edit discarded.
    Inherited(Vec<ActionRef>),
    /// Gives a report task the late result of a write that an ended task left unknown.
    Reporting(Rc<LateResult>),
    /// A report task gives the model the late result at this index.
    Relayed(usize),
    /// A later turn gives the model the result of this deferred action.
    Reported {
        action: usize,
    },
    /// Stands in for a user message in a later turn: asks the model to report results.
    Resumed(String),
    /// Stored before the model is called, so that a crash loop runs out of attempts.
    Attempted(Goal),
    AttemptFailed {
        cause: Cause,
        /// None if the request will not be retried.
        retry_at: Option<Millis>,
        #[serde(default)]
        spend: Spend,
    },
    /// An attempt ended without a reply: it wrote a summary, or was stopped before any output.
    AttemptEnded(Spend),
    /// Each call in the reply becomes an action.
    Replied(Rc<Reply>),
    /// The last reply fits the agent's output schema, which made this of it.
    Output(Json),
    /// The last reply does not fit. This asks the model for another, and it may call no tool.
    Repair(String),
    /// These entries will leave the model's view once they are summarised.
    Compacting(Range<Seq>),
    /// The summary failed, so the entries stay in the model's view.
    NotCompacted(Cause),
    /// The turn tries this checkpoint, which is kept only if the model then answers.
    Trying(Rc<Checkpoint>),
    /// From here on the model sees the log through this checkpoint.
    #[serde(rename = "reframed")]
    Checkpointed {
        #[serde(rename = "frame")]
        checkpoint: Rc<Checkpoint>,
        /// Format 1 kept the cost of a summary here.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    },
    Prepared {
        action: usize,
        terms: Rc<Terms>,
        hash: Rc<str>,
    },
    /// Waits until an earlier write in the same message, on the same subject, is settled.
    Blocked {
        action: usize,
        behind: usize,
    },
    /// Stored before the hold is requested, so that a crash cannot leak it.
    Claiming {
        action: usize,
        #[serde(default)]
        kind: HoldKind,
        subject: Rc<str>,
        not_after: Millis,
    },
    /// The action's last claim was granted.
    Claimed {
        action: usize,
        inherited_key: Option<String>,
    },
    Prompted {
        action: usize,
        question: Rc<Question>,
        expires_at: Millis,
        /// For an approval: which of its steps this is.
        #[serde(default, skip_serializing_if = "is_default")]
        step: usize,
    },
    /// One of the approvals that a step needs, but not its last. The prompt stays open.
    Seconded(usize, Rc<Decider>),
    /// The prompt is open to its step's second role.
    Escalated(usize),
    Resolved {
        prompt: usize,
        answer: Answer,
        by: Option<String>,
        reason: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        surface: Option<String>,
    },
    /// Whoever resolved the action's last prompt changed its arguments. New terms follow.
    Edited(usize, Rc<Edit>),
    /// Stored before the action's quotas are reserved, so that a crash cannot strand them.
    Reserving(usize, Rc<Reservation>),
    /// The action would pass these quotas.
    OverQuota(usize, Vec<Excess>),
    /// Stored before the tool is called. For a write, this uses up its approval.
    Dispatched {
        action: usize,
        deadline: Millis,
    },
    /// A read asked questions, and will be called again with the answers and this state.
    Paused {
        action: usize,
        state: Option<Json>,
        unanswerable: Vec<(String, Answer)>,
    },
    /// The tool started an outside job.
    Pending {
        action: usize,
        deadline: Millis,
    },
    /// The tool gave the conversation to staff, or that has moved on. It lapses at `deadline`.
    Handoff {
        action: usize,
        step: HandoffStep,
        deadline: Millis,
    },
    /// The model is told that the action waits on staff or a job, so that the turn can go on.
    Deferred {
        action: usize,
        result: Rc<ToolResult>,
        role: Option<String>,
        expires_at: Millis,
    },
    Settled {
        action: usize,
        result: Rc<ToolResult>,
        by: Settler,
    },
    /// The real outcome of an action whose call has already been answered.
    SettledLate {
        action: usize,
        result: Rc<ToolResult>,
        by: Settler,
    },
    /// Stored before the tool is asked what happened, so that a restart keeps the backoff.
    Reconciling {
        action: usize,
        next_at: Option<Millis>,
    },
    /// The object restarted while this task had work in flight.
    Restarted,
    /// A message that answered prompts. The model gets the answers, not the message.
    FollowedUp {
        message_id: String,
        input: Rc<Input>,
    },
    /// The caller's roles changed to these.
    Roles(Vec<String>),
    /// The caller has moved on, so any further prompts are refused at once.
    Unattended,
    /// Stored only for an `indexed` task.
    #[serde(rename = "stood")]
    StageChanged(TaskStage),
    CancelRequested,
    /// The caller's data was erased.
    Erased,
    TurnEnded {
        ending: Ending,
        context: ContextState,
    },
    Ended(Ending),
}

impl Fact {
    pub fn begins_turn(&self) -> bool {
        matches!(self, Self::TurnBegan)
    }

    /// Whether this is an attempt whose output readers see, as they do not see a summary's.
    pub fn begins_reply(&self) -> bool {
        matches!(self, Self::Attempted(Goal::Reply))
    }

    /// What this fact adds to the conversation.
    pub fn message(&self) -> Option<Message> {
        Some(match self {
            Self::UserMessage(input) => Message::User(input.clone()),
            Self::Replied(reply) => Message::Assistant(reply.clone()),
            Self::Settled { result, .. } | Self::Deferred { result, .. } => {
                Message::Tool(result.clone())
            }
            Self::SettledLate { result, .. } => {
                let edit = result.edit_note().map(|it| it + ". ").unwrap_or_default();
                let note =
                    format!("An earlier call has ended. {edit}{}", result.restated(usize::MAX));
                Message::Note(note, files_of(&result.parts).cloned().collect())
            }
            _ => return None,
        })
    }

    /// What this fact adds to the model's view.
    pub fn for_model(&self) -> Option<Message> {
        match self {
            Self::Resumed(request) | Self::Repair(request) => {
                Some(Message::Note(request.clone(), Vec::new()))
            }
            Self::UserMessage(input) => Some(input.in_view()),
            _ => self.message(),
        }
    }

    /// The caller's message that this fact holds.
    pub fn input(&self) -> Option<&Rc<Input>> {
        match self {
            Self::Queued(input) | Self::UserMessage(input) | Self::FollowedUp { input, .. } => {
                Some(input)
            }
            _ => None,
        }
    }

    pub fn output(&self) -> Option<&Json> {
        if let Self::Output(output) = self { Some(output) } else { None }
    }

    /// The post that this fact adds to the conversation.
    pub fn post(&self) -> Option<&Rc<Input>> {
        if let Self::UserMessage(input) = self {
            input.byline.as_ref().and(Some(input))
        } else {
            None
        }
    }

    /// The final result that this fact holds.
    pub fn result(&self) -> Option<&Rc<ToolResult>> {
        match self {
            Self::Settled { result, .. } | Self::SettledLate { result, .. } => Some(result),
            Self::Reporting(late) => Some(&late.result),
            _ => None,
        }
    }

    /// The parts of that message or result.
    pub fn parts(&self) -> &[Part] {
        let parts = self.input().map(|input| &input.parts).or(self.result().map(|it| &it.parts));
        parts.map_or(&[], Vec::as_slice)
    }

    /// The files among those parts, or that a call's arguments name.
    pub fn files(&self) -> Vec<&Rc<File>> {
        match self {
            Self::Prepared { terms, .. } => terms.files.iter().collect(),
            _ => files_of(self.parts()).collect(),
        }
    }

    /// About how much memory the fact takes.
    pub fn bytes(&self) -> usize {
        let size = |json: &Option<Json>| json.as_ref().map_or(0, |json| json.text().len());
        let content = match self {
            Self::Replied(reply) => bytes_of(&reply.parts),
            Self::Called(direct) => direct.call.arguments.len() + size(&direct.state),
            Self::Prepared { terms, .. } => {
                terms.input.text().len() + terms.preview.as_ref().map_or(0, |it| it.bytes())
            }
            Self::Output(output) => output.text().len(),
            Self::Edited(_, edit) => edit.fields.text().len(),
            Self::Paused { state, .. } => size(state),
            Self::Resolved { answer: Answer::Given { text: Some(text), .. }, .. } => text.len(),
            Self::Resolved { answer: Answer::Response(response), .. } => response.text().len(),
            Self::Trying(checkpoint) | Self::Checkpointed { checkpoint, .. } => {
                checkpoint.summary.as_ref().map_or(0, String::len)
            }
            _ => bytes_of(self.parts()) + self.input().map_or(0, |it| size(&it.metadata)),
        };
        content + 2 * size_of::<Self>()
    }

    /// The usage and model of the attempt that this fact ends.
    pub fn spent(&self) -> Option<(Usage, Option<&ModelName>)> {
        match self {
            Self::Replied(reply) if reply.finish == Finish::Supplied => None,
            Self::Replied(reply) => Some((reply.usage, reply.model.as_ref())),
            Self::AttemptFailed { spend, .. } | Self::AttemptEnded(spend) => {
                Some((spend.usage, spend.model.as_ref()))
            }
            Self::Checkpointed { usage, .. } => usage.map(|usage| (usage, None)),
            _ => None,
        }
    }

    /// The action that this fact is about.
    pub fn action(&self) -> Option<usize> {
        match self {
            Self::Reported { action }
            | Self::Prepared { action, .. }
            | Self::Edited(action, _)
            | Self::Reserving(action, _)
            | Self::OverQuota(action, _)
            | Self::Blocked { action, .. }
            | Self::Claiming { action, .. }
            | Self::Claimed { action, .. }
            | Self::Prompted { action, .. }
            | Self::Dispatched { action, .. }
            | Self::Paused { action, .. }
            | Self::Pending { action, .. }
            | Self::Handoff { action, .. }
            | Self::Deferred { action, .. }
            | Self::Settled { action, .. }
            | Self::SettledLate { action, .. }
            | Self::Reconciling { action, .. } => Some(*action),
            _ => None,
        }
    }
}

/// An approver's change to a call's arguments.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// Each argument that anyone has changed so far, with its value.
    pub fields: Json,
    /// The editor's approval of the new terms. None if those hold more than they asked for.
    pub consent: Option<Consent>,
}

/// An action of the same session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActionRef {
    pub task: Seq,
    pub action: usize,
}

/// How a write was settled after its task had ended.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LateResult {
    pub action: ActionId,
    pub call: Rc<ToolCall>,
    pub result: Rc<ToolResult>,
    pub context: Option<Json>,
    /// When the original message was accepted. A later erasure also covers the report task.
    pub asked_at: Millis,
    /// Model calls made by earlier report tasks in this chain, so that `modelCalls` bounds it.
    pub calls_before: u32,
}

/// What an attempt asks the model for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Reply,
    Summary,
}

/// Who said how an action ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settler {
    /// The tool, or the engine when the tool gave no result.
    Tool,
    /// The engine, for an action that never ran.
    Rule(Rejection),
    Reconcile,
    /// The action never ran: it repeats this write from an answer that an edit discarded.
    Repeat(ActionRef),
    Host {
        actor: String,
    },
    Operator {
        actor: String,
        reason: Option<String>,
    },
}
