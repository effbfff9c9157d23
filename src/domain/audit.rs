//! Action reports and audit rows, which sessions send to the tenant's directory.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::approval::{Change, Preview, Rejection};
use super::ids::{ActionId, Millis, Seq, TaskId};
use super::inbox::InboxItem;
use super::message::Outcome;
use crate::json::Json;

/// A full snapshot of an action, so that the newest report wins whatever the delivery order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionReport {
    pub action: ActionId,
    pub actor_id: String,
    /// When the task was accepted. A later erasure of the caller also covers this action.
    pub asked_at: Millis,
    pub created_at: Millis,
    pub version: Seq,
    pub item: Option<InboxItem>,
    /// None for a read, since only writes are audited.
    pub audit: Option<AuditRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct AuditRow {
    pub id: ActionId,
    pub task_id: TaskId,
    pub tool_name: String,
    pub tool_args: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub prepared_hash: Rc<str>,
    pub idempotency_key: Option<String>,
    pub requested_by: String,
    pub requested_at: Millis,
    pub role: Option<String>,
    pub approved: Option<bool>,
    pub decided_by: Option<String>,
    pub decided_at: Option<Millis>,
    pub reason: Option<String>,
    pub dispatched_at: Option<Millis>,
    pub outcome: String,
    pub result: Option<String>,
    /// Each outcome that the action has had, oldest first.
    pub settlements: Vec<Settlement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Rc<Preview>>,
    /// What happened on the way to its approval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<AuditStep>,
    /// Why it never ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct AuditStep {
    #[serde(rename = "type")]
    #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["approved", "edited", "denied", "expired", "withdrawn", "escalated", "void", "over_quota"])))]
    pub kind: String,
    pub at: Millis,
    /// The terms that it was about. For `edited` and `void`, the new ones.
    pub prepared_hash: Rc<str>,
    /// The role that was asked, or was escalated to. Null for the caller.
    pub role: Option<String>,
    pub by: Option<String>,
    /// For `over_quota`, the quotas' keys.
    pub reason: Option<String>,
    /// `http`, `chat`, `a2a`, `mcp`, `host`, or what `agent.as` was given.
    pub surface: Option<String>,
    /// For `edited` and `void`: how the terms changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Settlement {
    pub outcome: Outcome,
    pub at: Millis,
    #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["tool", "reconcile", "host", "operator"])))]
    pub source: String,
    pub by: Option<String>,
    pub reason: Option<String>,
}

impl ActionReport {
    /// Removes all that a person, a model or a tool wrote.
    pub fn strip(&mut self) {
        self.item.iter_mut().for_each(InboxItem::strip);
        self.audit.iter_mut().for_each(AuditRow::strip);
    }
}

impl AuditRow {
    pub fn strip(&mut self) {
        (self.tool_args, self.subject, self.result, self.reason, self.preview) = Default::default();
        self.steps.iter_mut().for_each(|step| (step.reason, step.changes) = Default::default());
        self.settlements.iter_mut().for_each(|settlement| settlement.reason = None);
    }
}
