//! What waits on staff: approvals that need a role, outcomes that nobody knows, and handoffs.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::approval::{Change, Preview};
use super::ids::{ActionId, ItemId, Millis, TaskId};
use super::meter::Excess;
use super::terms::ReconcileResult;
use crate::json::Json;

/// The role that settles unknown outcomes and reads the audit.
pub const OPERATOR: &str = "operator";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct InboxItem {
    pub id: ItemId,
    pub kind: ItemKind,
    pub task_id: TaskId,
    pub action_id: ActionId,
    pub requested_by: String,
    pub tool_name: String,
    pub tool_args: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Rc<Preview>>,
    /// What differs from the terms that people were last asked about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// The arguments that a decision may change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<String>,
    /// The quotas that the call would pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub over_quota: Vec<Excess>,
    /// Absent if one person's approval is all that the call needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// A second role that may decide the item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalated_to: Option<String>,
    /// The role that may decide the item. Without one, its requester does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// For a handoff: who has it. It is then in no one else's inbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<String>,
    /// For a handoff: how many messages the owner has sent since staff last wrote, up to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered: Option<u32>,
    pub prepared_hash: Rc<str>,
    /// For an unknown outcome: what to look for at the service that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    pub created_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
}

/// How far an approval has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Progress {
    /// Counts from 1.
    pub step: usize,
    pub steps: usize,
    /// How many more people this step needs.
    pub needed: usize,
    /// Those whose approvals count so far, in any step.
    pub approved_by: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum ItemKind {
    Approval,
    Unknown,
    Handoff,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub ruling: Ruling,
    pub reason: Option<String>,
    /// New values for arguments that are editable.
    pub input: Option<Json>,
    /// Where it came from. The session fills this in.
    #[serde(skip)]
    pub surface: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ruling {
    Approval { hash: String, approved: bool },
    Outcome(ReconcileResult),
}

impl From<Ruling> for Decision {
    fn from(ruling: Ruling) -> Self {
        Self { ruling, reason: None, input: None, surface: None }
    }
}

impl InboxItem {
    /// Removes all that a person, a model or a tool wrote.
    pub fn strip(&mut self) {
        (self.tool_args, self.summary, self.preview, self.changes, self.over_quota) =
            Default::default();
    }
}
