//! What [`Agent::on_event`](crate::Agent::on_event) is told.

use serde::Deserialize;
use serde_json::Value;

use crate::Preview;

/// Something that happened in the inbox, or to a task that waited.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// The same on every delivery.
    pub id: String,
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventKind,
    /// The tenant of the task's owner.
    pub tenant_id: String,
    /// The task's owner.
    pub actor_id: String,
    /// None for an MCP task, and once the session is deleted.
    pub session: Option<String>,
    /// The task that the event is about.
    pub task_id: String,
    /// The inbox item that the event is about.
    pub item: Option<InboxItem>,
    /// The outcome of the approval, action, turn or task.
    pub outcome: Option<String>,
    /// For [`EventKind::TurnEnded`]: its `answer`, `error`, `usage` and `microdollars`.
    pub turn: Option<Value>,
    /// For [`EventKind::PromptOpened`]: its `id`, `toolName` and `toolArgs`, and any `ask` or `preview`.
    pub prompt: Option<Value>,
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub enum EventKind {
    /// An approval entered the inbox.
    #[serde(rename = "approval.opened")]
    ApprovalOpened,
    /// An approval was opened to its second role.
    #[serde(rename = "approval.escalated")]
    ApprovalEscalated,
    /// An approval left the inbox, as `approved`, `denied` or `lapsed`.
    #[serde(rename = "approval.closed")]
    ApprovalClosed,
    /// A write's outcome turned unknown.
    #[serde(rename = "outcome.unknown")]
    OutcomeUnknown,
    /// An unknown outcome was settled.
    #[serde(rename = "outcome.settled")]
    OutcomeSettled,
    /// A tool gave its conversation to staff.
    #[serde(rename = "handoff.opened")]
    HandoffOpened,
    /// One of the staff took it.
    #[serde(rename = "handoff.claimed")]
    HandoffClaimed,
    /// Its owner sent a message.
    #[serde(rename = "handoff.message")]
    HandoffMessage,
    /// Its holder went quiet, so it is back in the inbox.
    #[serde(rename = "handoff.returned")]
    HandoffReturned,
    /// It is back with the agent, as `released`, `expired` or `withdrawn`.
    #[serde(rename = "handoff.closed")]
    HandoffClosed,
    /// A task that had a deferred action has ended.
    #[serde(rename = "task.ended")]
    TaskEnded,
    /// A turn has ended. Opt in with [`Agent::events`](crate::Agent::events).
    #[serde(rename = "turn.ended")]
    TurnEnded,
    /// A task's owner was asked something. Opt in with [`Agent::events`](crate::Agent::events).
    #[serde(rename = "prompt.opened")]
    PromptOpened,
}

/// An approval, an unknown outcome or a handoff, as `GET /inbox` lists it. Times are epoch milliseconds.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InboxItem {
    /// For `POST /inbox/{id}`.
    pub id: String,
    /// The call that the item is about.
    pub action_id: String,
    /// The actor whose task made the call.
    pub requested_by: String,
    /// The tool that was called.
    pub tool_name: String,
    /// Its arguments.
    pub tool_args: Value,
    /// The approval rule's line for whoever decides.
    pub summary: Option<String>,
    /// What the call would do.
    pub preview: Option<Preview>,
    /// A second role that may decide the item.
    pub escalated_to: Option<String>,
    /// The role that may decide the item. If None, its requester does.
    pub role: Option<String>,
    /// For a handoff: who has it.
    pub claimed_by: Option<String>,
    /// What a decision must quote.
    pub prepared_hash: String,
    /// For an unknown outcome: what to look for at the service that was called.
    pub idempotency_key: Option<String>,
    /// When it entered the inbox.
    pub created_at: u64,
    /// When an approval or a handoff lapses.
    pub expires_at: Option<u64>,
}
