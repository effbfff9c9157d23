//! What the hooks about requests and tasks are told, and what they answer.

use std::any::Any;
use std::rc::Rc;

use serde::{Deserialize, Serialize, Serializer};

use crate::domain::{ActionId, Caller, Millis, TaskId, TaskState};
use crate::engine::TaskScope;
use crate::json::Json;
use crate::model::Model;

/// On whose behalf a hook runs.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Context<'a> {
    pub caller: &'a Caller,
    /// None outside a conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Rc<str>>,
    /// What the `context` hook picked from the request that began the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_id: Option<ActionId>,
    /// The capabilities of the MCP client that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_capabilities: Option<&'a Json>,
    /// The task's client can run tools.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub runs_tools: bool,
    /// As the request had it, if the agent traces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<&'a str>,
    /// For `context` on `/chat`: the fields that the client added to its request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<&'a Json>,
    /// And to its message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<&'a Json>,
}

impl<'a> From<&'a Caller> for Context<'a> {
    fn from(caller: &'a Caller) -> Self {
        Self {
            caller,
            session: None,
            context: None,
            task_id: None,
            action_id: None,
            client_capabilities: None,
            runs_tools: false,
            traceparent: None,
            body: None,
            metadata: None,
        }
    }
}

impl<'a> From<&'a TaskScope> for Context<'a> {
    fn from(TaskScope { task, caller, context }: &'a TaskScope) -> Self {
        Self {
            context: context.as_ref(),
            task_id: Some(task.id),
            client_capabilities: task.options.client.as_ref(),
            runs_tools: task.options.runs_tools,
            traceparent: task.options.traceparent.as_deref(),
            ..Self::from(&**caller)
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Identified {
    Caller(Caller),
    InsufficientScope,
    Nobody,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Authorization<'a> {
    pub caller: &'a Caller,
    pub task: TaskRecord<'a>,
    pub operation: Access,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Rc<str>>,
}

/// What a caller wants to do to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Access {
    /// See the task, its events or its audit rows.
    Read,
    /// Cancel the task.
    Cancel,
    /// Answer its prompts, or decide its inbox items.
    Input,
    /// Settle one of its outside jobs.
    Wake,
    /// Begin the task, which has no id yet.
    Submit,
    /// Run one of its writes.
    Dispatch,
}

/// A task as `authorize` sees it. Only the audit asks about a task that is `deleted`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct TaskRecord<'a> {
    pub id: String,
    pub identity: Identity<'a>,
    #[serde(serialize_with = "state_or_deleted")]
    #[cfg_attr(feature = "openapi", schemars(schema_with = "super::schema::state_or_deleted"))]
    pub state: Option<TaskState>,
    pub revision: u64,
    pub created_at: Millis,
    pub updated_at: Millis,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(inline))]
pub struct Identity<'a> {
    pub tenant_id: &'a str,
    pub actor_id: &'a str,
}

fn state_or_deleted<S: Serializer>(state: &Option<TaskState>, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(state_name(*state))
}

pub fn state_name(state: Option<TaskState>) -> &'static str {
    state.map_or("deleted", TaskState::name)
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct CommandCall<'a> {
    pub name: &'a str,
    pub args: &'a str,
    pub context: Context<'a>,
}

/// A task's context, and what one hook is told besides.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Within<'a> {
    pub context: &'a Context<'a>,
    pub data: &'a Json,
}

/// What the output schema makes of an answer.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Validated {
    Output(Json),
    Problems(String),
}

#[derive(Debug)]
pub struct ResolvedModel {
    pub model: Model,
    /// The runtime object that reaches the model, where that is not HTTP.
    pub handle: Option<Box<dyn Any>>,
}
