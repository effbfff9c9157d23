//! A task as the application stores it.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;

use crate::domain::{Briefing, Caller, Millis, Question, TaskState};
use crate::engine::TaskStatus;
use crate::protocol::task::Prompt;

/// Times are any JavaScript number.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: String,
    pub identity: Caller,
    pub state: TaskState,
    revision: u64,
    created_at: f64,
    updated_at: f64,
    #[serde(default)]
    approvals: BTreeMap<String, Approval>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Approval {
    id: String,
    actor_id: String,
    prepared_hash: Rc<str>,
    expires_at: f64,
    decision: String,
    #[serde(default)]
    consumed: bool,
}

impl Record {
    pub fn status(&self) -> TaskStatus {
        TaskStatus {
            state: self.state,
            revision: self.revision,
            created_at: self.created_at as Millis,
            updated_at: self.updated_at as Millis,
        }
    }

    /// The approvals that the task's owner can give now.
    pub fn prompts(&self, now: Millis) -> Vec<Prompt> {
        let open = self.approvals.values().filter(|it| {
            self.state == TaskState::AwaitingApproval
                && it.actor_id == self.identity.actor_id
                && it.decision == "pending"
                && !it.consumed
                && now < it.expires_at as Millis
        });
        open.map(|approval| Prompt {
            id: approval.id.clone(),
            question: Rc::new(Question::Permission),
            call: None,
            briefing: Briefing::default(),
            hash: approval.prepared_hash.clone(),
            expires_at: approval.expires_at as Millis,
        })
        .collect()
    }
}
