//! Tool parts are built from an action's current state, so that a reload matches the stream.

use std::rc::Rc;

use crate::domain::{ActionId, Answer, Millis, OpenPrompt, ToolResult};
use crate::engine::{self, SessionView, TaskView};
use crate::json::Json;

/// A snapshot of an action.
#[derive(Clone, Debug, PartialEq)]
pub struct ActionView {
    pub id: ActionId,
    /// The reply that made the call, as an index into the task's journal.
    pub reply: usize,
    pub tool: String,
    /// The validated input, or the model's arguments until the check has run.
    pub input: Json,
    /// The owner's prompts, oldest first, and whether they agreed.
    pub prompts: Vec<(OpenPrompt, Option<bool>)>,
    pub wait: Option<Wait>,
    /// The action waits for an earlier write in its message.
    pub is_blocked: bool,
    /// The outcome is unknown, or once was.
    pub was_unknown: bool,
    /// The last result given to the model.
    pub result: Option<Rc<ToolResult>>,
}

/// A deferred action's wait, on `role`, or else on its owner or an outside job.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub role: Option<String>,
    pub expires_at: Millis,
    pub is_handoff: bool,
    /// The action has ended, and no turn is still due to report it.
    pub is_over: bool,
}

impl ActionView {
    /// With all of its result, of which a task may hold only the start.
    pub fn whole(&self, session: SessionView) -> engine::Result<Self> {
        let result = self.result.as_ref().map(|it| session.whole_result(it)).transpose()?;
        Ok(Self { result, ..self.clone() })
    }

    pub fn of(task: &TaskView, index: usize) -> engine::Result<Self> {
        let action = task.actions.get(index).ok_or(engine::Error::NotFound)?;
        let prompts = task.prompts.iter().enumerate().filter(|(_, it)| it.action == index);
        let prompts = prompts.filter_map(|(index, prompt)| {
            let answer = prompt.resolution.as_ref().map(|it| &it.answer);
            let agreed = answer.map(|it| !matches!(it, Answer::Deny | Answer::Cancelled));
            Some((task.owner_prompt(index)?, agreed))
        });
        let prompts: Vec<_> = prompts.collect();
        let asks_owner = prompts.iter().any(|(_, agreed)| agreed.is_none());
        let is_reported = !(task.wants_turn() && task.unreported.contains(&index));
        Ok(Self {
            id: task.action_id(index),
            reply: action.reply,
            tool: action.call.tool.clone(),
            input: action.input(),
            prompts,
            wait: action.deferred.as_ref().map(|deferred| Wait {
                role: deferred.role.clone().filter(|_| !asks_owner),
                expires_at: deferred.expires_at,
                is_handoff: action.handoff.is_some(),
                is_over: action.outcome().is_some() && is_reported,
            }),
            is_blocked: action.is_blocked(),
            was_unknown: action.was_unknown,
            result: action.last_result.clone(),
        })
    }
}
