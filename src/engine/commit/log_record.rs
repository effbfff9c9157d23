//! Server log records: ids, timings and counts, and never any content.

use serde::Serialize;

use crate::domain::{
    Accepted, ActionId, Cause, Destination, Ending, Fact, Millis, Outcome, Owner, Settler,
    ShownSpend, TaskId,
};
use crate::engine::state::Task;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LogRecord {
    pub event: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_id: Option<ActionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// Our own description, never outside text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_calls: Option<u32>,
    #[serde(flatten)]
    pub spend: ShownSpend,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub microdollars: Option<u64>,
}

impl LogRecord {
    /// The event for a bug in the engine. The simulation fails when it is logged.
    pub const BROKEN_INVARIANT: &str = "invariant.broken";

    pub fn new(event: &'static str, detail: impl Into<String>) -> Self {
        Self { event, detail: Some(detail.into()), ..Self::default() }
    }

    /// A record with the task's ids filled in.
    pub fn about(task: &Accepted, event: &'static str) -> Self {
        let tenant_id = Some(task.caller.tenant_id.clone());
        Self { event, tenant_id, task_id: Some(task.id), ..Self::default() }
    }

    pub(in crate::engine) fn omission(task: &Task) -> Self {
        let detail =
            "messages left the model's view with no summary, since it could not be sent them";
        Self { detail: Some(detail.into()), ..Self::about(&task.accepted, "view.omitted") }
    }

    pub fn delivery_failed(
        owner: Option<&Owner>,
        to: &Destination,
        failures: u32,
        gave_up: bool,
    ) -> Self {
        let to = match to {
            Destination::Hook => "onEvent",
            Destination::Webhook(..) => "a webhook",
            Destination::Blobs => "the blob store",
            _ => "a directory",
        };
        Self {
            event: if gave_up { "delivery.abandoned" } else { "delivery.failed" },
            tenant_id: owner.map(|owner| owner.tenant_id.clone()),
            detail: Some(format!("try {failures} to {to}")),
            ..Self::default()
        }
    }
}

/// The record for the fact just applied, if that fact is logged.
pub fn for_fact(task: &Task, fact: &Fact, now: Millis) -> Option<LogRecord> {
    let about = |event, since: Millis| LogRecord {
        duration_ms: Some(now.saturating_sub(since)),
        ..LogRecord::about(&task.accepted, event)
    };
    let began = task.journal.first()?.at;
    Some(match fact {
        Fact::Ended(ending) => LogRecord {
            state: Some(ending.state().name()),
            cause: if let Ending::Failed(cause) = ending { Some(*cause) } else { None },
            model_calls: Some(task.model_calls),
            microdollars: task.usage.microdollars,
            spend: (task.usage, task.journal.iter().rev().find_map(|it| it.fact.spent()?.1)).into(),
            ..about("task.ended", began)
        },
        Fact::AttemptFailed { cause, .. } => LogRecord {
            cause: Some(*cause),
            spend: fact.spent()?.into(),
            ..about("attempt.failed", began)
        },
        Fact::NotCompacted(cause) => {
            LogRecord { cause: Some(*cause), ..about("summary.failed", began) }
        }
        Fact::Restarted => about("task.restarted", began),
        Fact::Settled { action: index, result, by }
        | Fact::SettledLate { action: index, result, by } => {
            let action = task.actions.get(*index)?;
            let event = match (result.outcome, by) {
                (Outcome::Unknown, _) => "action.unknown",
                (Outcome::Failed, _) => "action.failed",
                (_, Settler::Reconcile | Settler::Operator { .. }) => "action.settled",
                _ => return None,
            };
            LogRecord {
                action_id: Some(task.action_id(*index)),
                tool_name: action.tool_name().map(String::from),
                ..about(event, action.created_at)
            }
        }
        _ => return None,
    })
}
