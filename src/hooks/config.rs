//! An agent's options that are plain data.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;

use crate::engine::{ToolPolicy, Tracing};
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::model::ToolSpec;
use crate::protocol::a2a::Card;
use crate::protocol::mcp::Catalog;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Config {
    pub has: Implemented,
    /// The name in `env` of the sessions' Durable Object namespace.
    pub session_binding: String,
    pub directory_binding: String,
    /// Percent-encoded, as in a URL.
    pub base_path: String,
    pub public_url: Option<String>,
    pub allowed_origins: Vec<String>,
    // Read by `parse`, whose errors name the limit and its range.
    #[serde(skip)]
    pub limits: Limits,
    pub tools: Vec<ToolSpec>,
    pub policies: Vec<ToolPolicy>,
    pub mcp: Option<Rc<Catalog>>,
    pub a2a: Option<Card>,
    /// The agent's own commands, and what each does.
    pub commands: BTreeMap<String, String>,
    /// The events that it opts in to.
    pub events: Vec<String>,
    /// Whether it keeps daily totals.
    pub usage: bool,
    pub support_roles: Vec<String>,
    /// The JSON Schema that a task's last answer must fit.
    pub output: Option<Json>,
    pub tracing: Option<Tracing>,
}

/// Which of the optional hooks an agent has. The others are never called.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Implemented {
    /// `admission` replaces `authenticate`, and makes the agent single-user.
    pub admission: bool,
    pub limit: bool,
    pub context: bool,
    pub authorize: bool,
    pub event: bool,
    pub bucket: bool,
    pub budgets: bool,
    pub hidden: bool,
    pub before_model: bool,
    pub redact: bool,
}

impl Config {
    /// Reads the options of `createAgent`, or says what is wrong with them.
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed = |error| format!("an option is malformed: {error}");
        let mut config: Self = json::parse(text).map_err(malformed)?;
        let given = json::entries(text).into_iter().flatten().find(|(name, _)| name == "limits");
        if let Some((_, given)) = given {
            let given: BTreeMap<String, Json> = json::parse(given.get()).map_err(malformed)?;
            for (name, value) in &given {
                config.limits.set(name, value.text().parse().ok())?;
            }
        }
        Ok(config)
    }
}
