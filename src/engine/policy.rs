//! What the engine must know of the agent's configuration.

use serde::{Deserialize, Serialize};

use crate::domain::{Caller, OPERATOR};
use crate::limits::Limits;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub limits: Limits,
    /// There is one caller, who has every role and answers role approvals as their own prompts.
    pub single_user: bool,
    pub tools: Vec<ToolPolicy>,
    /// The agent has an `onEvent`.
    pub has_hook: bool,
    /// The events that it has opted in to.
    pub events: Vec<String>,
    /// Turns report to the tenant's daily totals.
    pub keeps_usage: bool,
    /// The roles that may read any conversation of their tenant.
    pub support_roles: Vec<String>,
    pub tracing: Option<Tracing>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Tracing {
    /// Traces hold messages, arguments and results.
    pub content: bool,
}

/// What is known of a tool without calling it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolPolicy {
    pub name: String,
    pub version: Option<String>,
    pub has_subject: bool,
    pub has_preview: bool,
    pub reconciles: bool,
}

impl Policy {
    pub fn tool(&self, name: &str) -> Option<&ToolPolicy> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub fn has_role(&self, caller: &Caller, role: &str) -> bool {
        self.single_user || caller.roles.iter().any(|it| it == role)
    }

    pub fn is_support(&self, caller: &Caller) -> bool {
        self.support_roles.iter().any(|role| self.has_role(caller, role))
    }

    /// Whether `caller` may settle the unknown outcomes of `owner`.
    pub fn is_operator_for(&self, caller: &Caller, owner: &Caller) -> bool {
        caller.tenant_id == owner.tenant_id && self.has_role(caller, OPERATOR)
    }
}
