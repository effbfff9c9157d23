//! What `onEvent` is told.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::approval::{Change, Preview};
use super::author::Author;
use super::ids::{Millis, PromptId, TaskId};
use super::inbox::InboxItem;
use super::question::Ask;
use crate::json::Json;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "AgentEvent"))]
pub struct HookEvent {
    /// The same on every delivery.
    pub id: String,
    #[serde(rename = "type")]
    #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["approval.opened", "approval.escalated", "approval.closed", "outcome.unknown", "outcome.settled", "handoff.opened", "handoff.claimed", "handoff.message", "handoff.returned", "handoff.closed", "task.ended", "turn.ended", "prompt.opened"])))]
    pub kind: String,
    pub tenant_id: String,
    /// The task's owner.
    #[cfg_attr(not(feature = "openapi"), serde(default))]
    pub actor_id: String,
    /// Absent for an MCP task, and once the session is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub task_id: TaskId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<InboxItem>,
    /// The outcome of the approval, action, turn or task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schemars(with = "Option<EndedTurn>"))]
    pub turn: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schemars(with = "Option<OpenedPrompt>"))]
    pub prompt: Option<Json>,
}

/// A turn's answer and what it cost, with its summaries and failed attempts.
#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct EndedTurn {
    /// Absent once its caller is erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The answer as an object, if the agent has an `output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Json>,
    /// Who wrote the answer, if it is a post.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
    /// Why it failed or was stopped, in words for the caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// With the last model that it called.
    #[cfg_attr(feature = "openapi", schemars(with = "super::ShownSpend"))]
    pub usage: Json,
    /// Absent if the model has no price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub microdollars: Option<u64>,
}

/// A prompt for the task's owner: an `ask`, or else an approval of the call.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct OpenedPrompt {
    pub id: PromptId,
    pub tool_name: String,
    pub tool_args: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Rc<Preview>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    pub expires_at: Millis,
}

impl HookEvent {
    /// Removes all that a person, a model or a tool wrote.
    pub fn strip(&mut self) {
        self.item.iter_mut().for_each(InboxItem::strip);
        self.turn = self.turn.as_ref().map(|turn| turn.without("answer").without("output"));
        (self.session, self.prompt) = (None, None);
    }
}
