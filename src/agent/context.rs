//! What an agent's own code is told when it is called.

use std::collections::BTreeMap;

use serde_json::Value;
use worker::{AbortSignal, Env};

use super::{Answer, Ask, ToolError};
use crate::Caller;
use crate::hooks::{self, RunCall, Signal, TaskRecord};
use crate::host::Abort;
use crate::json::Json;

/// On whose behalf a callback runs, and with which bindings.
#[derive(Debug)]
#[non_exhaustive]
pub struct Context {
    /// The Worker's bindings.
    pub env: Env,
    /// Whose task or request this is.
    pub caller: Caller,
    /// The conversation's name. None outside one, and once it is deleted.
    pub session: Option<String>,
    /// What [`Agent::context`](crate::Agent::context) picked for this task, or null.
    pub context: Value,
}

impl Context {
    pub(super) fn new(env: &Env, given: &hooks::Context) -> Self {
        let session = given.session.as_deref().map(String::from);
        Self {
            env: env.clone(),
            caller: given.caller.clone(),
            session,
            context: value(given.context),
        }
    }
}

/// One call of a tool. A plain read that an MCP client calls has no task, so its ids and its key
/// are empty.
#[derive(Debug)]
#[non_exhaustive]
pub struct Action {
    /// The Worker's bindings.
    pub env: Env,
    /// Whose task this is.
    pub caller: Caller,
    /// The conversation's name. None outside one, and once it is deleted.
    pub session: Option<String>,
    /// What [`Agent::context`](crate::Agent::context) picked for this task, or null.
    pub context: Value,
    /// The task that made the call.
    pub task_id: String,
    /// The call's id in events, the inbox and the audit, and for [`settle`](crate::settle).
    pub id: String,
    /// Pass this to the service that you call, and look for it there to reconcile.
    pub idempotency_key: String,
    /// Fires when the result is no longer wanted. For a write, only its time-out does that.
    pub signal: AbortSignal,
    /// The answers to this call's asks so far, by key.
    pub answers: BTreeMap<String, Answer>,
    /// The state of this call's last [`ToolError::NeedsInput`], or null.
    pub state: Value,
}

impl Action {
    pub(super) fn new(env: &Env, call: &RunCall, signal: &dyn Signal) -> hooks::Result<Self> {
        let signal =
            Abort::signal_of(signal).ok_or_else(|| "the signal is not the runtime's".to_owned())?;
        let Context { env, caller, session, context } = Context::new(env, &call.context);
        Ok(Self {
            env,
            caller,
            session,
            context,
            task_id: call.context.task_id.map(|id| id.to_string()).unwrap_or_default(),
            id: call.context.action_id.map(|id| id.to_string()).unwrap_or_default(),
            idempotency_key: call.idempotency_key.unwrap_or_default().into(),
            signal: signal.clone().into(),
            answers: call
                .answers
                .iter()
                .map(|(key, it)| ((*key).into(), Answer::new(it)))
                .collect(),
            state: value(call.state),
        })
    }

    /// Asks the caller something, from a read tool. Use it with `?`: the first time, the tool stops
    /// here. It runs again from the top once there is an answer under `key`, which this then gives.
    ///
    /// ```
    /// # use stayline::{Action, Ask, ToolError};
    /// # fn execute(action: &Action) -> Result<String, ToolError> {
    /// let size = action.ask("size", Ask::new("Which size?").option("s", "Small"))?;
    /// Ok(size.value().unwrap_or("No size was chosen.").into())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ToolError::NeedsInput`], until it is answered.
    pub fn ask(&self, key: &str, ask: Ask) -> Result<&Answer, ToolError> {
        self.answers.get(key).ok_or_else(|| ToolError::NeedsInput {
            asks: vec![(key.into(), ask)],
            state: self.state.clone(),
        })
    }
}

/// A task, as [`Agent::authorize`](crate::Agent::authorize) sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Task {
    /// Empty for [`Access::Submit`](crate::Access::Submit).
    pub id: String,
    /// Its owner's tenant.
    pub tenant_id: String,
    /// Its owner.
    pub actor_id: String,
    /// As `GET /tasks/{id}` names it, or `deleted` when the audit asks about a task that is gone.
    pub state: &'static str,
    /// Grows with each commit.
    pub revision: u64,
    /// In epoch milliseconds.
    pub created_at: u64,
    /// In epoch milliseconds.
    pub updated_at: u64,
}

impl Task {
    pub(super) fn new(record: &TaskRecord) -> Self {
        Self {
            id: record.id.clone(),
            tenant_id: record.identity.tenant_id.into(),
            actor_id: record.identity.actor_id.into(),
            state: hooks::state_name(record.state),
            revision: record.revision,
            created_at: record.created_at,
            updated_at: record.updated_at,
        }
    }
}

fn value(json: Option<&Json>) -> Value {
    json.and_then(|json| serde_json::from_str(json.text()).ok()).unwrap_or_default()
}
