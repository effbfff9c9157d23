//! A task's timeline: what happened to it and when, with none of its content.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::task::TaskView;
use crate::domain::{
    ActionId, Cause, Ending, Fact, HandoffStep, Millis, Outcome, PromptId, Spend, TaskState,
};
use crate::engine::state::{Record, Task};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimelineEvent {
    pub kind: Cow<'static, str>,
    pub at: Millis,
    /// Counts the task's attempts from 1.
    pub attempt: Option<usize>,
    pub details: Details,
    /// What an attempt that has ended cost.
    pub spend: Option<Spend>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<TaskState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<TaskState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_id: Option<ActionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_id: Option<PromptId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

impl TaskView<'_> {
    /// Derived from the facts, so the timeline is append-only.
    pub fn timeline(&self) -> Vec<TimelineEvent> {
        let mut events = Vec::new();
        self.walk(&mut |event, _| events.push(event));
        events
    }

    /// Gives `each` every event, and the place in the journal of the fact behind it, if one is.
    pub(super) fn walk(&self, each: &mut dyn FnMut(TimelineEvent, Option<usize>)) {
        let mut replayed = Task::new(self.accepted.clone());
        let (mut before, mut attempts) = (TaskState::Queued, 0);
        for entry in self.journal.chunk_by(|a, b| a.seq == b.seq) {
            for Record { seq, at, fact } in entry {
                let place = replayed.journal.len();
                replayed.apply(Record { seq: *seq, at: *at, fact: fact.clone() });
                attempts += usize::from(matches!(fact, Fact::Attempted(_)));
                let Some((kind, details)) = event_of(&replayed, fact) else { continue };
                let attempt = kind.starts_with("attempt.").then_some(attempts);
                let spend =
                    fact.spent().map(|(usage, model)| Spend { model: model.cloned(), usage });
                each(
                    TimelineEvent { kind: kind.into(), at: *at, attempt, details, spend },
                    Some(place),
                );
            }
            let state = replayed.state();
            if let Some(Record { at, .. }) = entry.last().filter(|_| state != before) {
                let details =
                    Details { before: Some(before), state: Some(state), ..Details::default() };
                let kind = "task.state".into();
                each(TimelineEvent { kind, at: *at, attempt: None, details, spend: None }, None);
            }
            before = state;
        }
    }
}

fn event_of(task: &Task, fact: &Fact) -> Option<(&'static str, Details)> {
    let index = task.action_of(fact);
    let mut details = Details {
        action_id: index.map(|index| task.action_id(index)),
        tool_name: index.and_then(|index| task.actions.get(index)?.tool_name()).map(String::from),
        ..Details::default()
    };
    match fact {
        Fact::AttemptFailed { cause, .. }
        | Fact::TurnEnded { ending: Ending::Failed(cause), .. } => details.cause = Some(*cause),
        Fact::Prompted { .. } => {
            details.prompt_id = task.prompts.len().checked_sub(1).map(|last| task.prompt_id(last))
        }
        Fact::Resolved { prompt, .. } | Fact::Seconded(prompt, _) | Fact::Escalated(prompt) => {
            details.prompt_id = Some(task.prompt_id(*prompt))
        }
        Fact::Settled { result, .. } | Fact::SettledLate { result, .. } => {
            details.outcome = Some(result.outcome)
        }
        _ => {}
    }
    let kind = match fact {
        Fact::TurnBegan => "turn.began",
        Fact::TurnEnded { .. } => "turn.ended",
        Fact::Attempted(_) => "attempt.began",
        Fact::AttemptFailed { .. } => "attempt.failed",
        Fact::Replied(_) | Fact::AttemptEnded(_) => "attempt.ended",
        Fact::Repair(_) => "output.invalid",
        Fact::Checkpointed { .. } => "view.changed",
        Fact::Prepared { .. } => "action.prepared",
        Fact::Dispatched { .. } => "action.dispatched",
        Fact::Deferred { .. } => "action.waiting",
        Fact::Reconciling { .. } => "action.reconciling",
        Fact::Settled { .. } | Fact::SettledLate { .. } => "action.settled",
        Fact::Prompted { .. } => "prompt.opened",
        Fact::Resolved { .. } => "prompt.resolved",
        Fact::Seconded(..) => "prompt.seconded",
        Fact::Escalated(_) => "prompt.escalated",
        Fact::Edited(..) => "action.edited",
        Fact::OverQuota(..) => "action.over_quota",
        Fact::Handoff { step: HandoffStep::Opened(_), .. } => "handoff.opened",
        Fact::Handoff { step: HandoffStep::Claimed(_), .. } => "handoff.claimed",
        Fact::Handoff { step: HandoffStep::Returned, .. } => "handoff.returned",
        Fact::Restarted => "task.restarted",
        _ => return None,
    };
    Some((kind, details))
}
