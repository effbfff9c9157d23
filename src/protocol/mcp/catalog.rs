//! What the server says of itself and of its tools.

use std::rc::Rc;

use serde::Deserialize;

use super::envelope::{self, Era, LEGACY, TASKS};
use crate::domain::ToolEffect;
use crate::json::{self, Json, Object};
use crate::protocol::rpc::Fields;

pub const ASK: &str = "ask";
pub const STATUS: &str = "task_status";
pub const CANCEL: &str = "task_cancel";

/// The catalog changes only with a deploy.
const TTL_MS: u64 = 5 * 60 * 1000;

/// The `mcp` option.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Catalog {
    name: String,
    version: String,
    instructions: Option<String>,
    tools: Vec<Rc<Exposed>>,
    /// Offer a tool that runs a whole turn of the agent.
    ask: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Exposed {
    pub name: String,
    description: String,
    input_schema: Json,
    /// The schema with the root keywords that only 2026-07-28 allows, if it has any.
    #[serde(default)]
    full_schema: Option<Json>,
    pub effect: ToolEffect,
    pub task: Option<TaskSupport>,
    /// The `Mcp-Param-` headers that mirror its arguments, and the path to each.
    pub headers: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(inline))]
pub enum TaskSupport {
    Optional,
    Required,
}

#[derive(Clone)]
pub enum Target {
    Tool(Rc<Exposed>),
    Ask,
    Status,
    Cancel,
}

impl Exposed {
    fn schema(&self, era: Era) -> &Json {
        self.full_schema.as_ref().filter(|_| era == Era::Modern).unwrap_or(&self.input_schema)
    }

    /// Whether every call to the tool is stored as a task.
    pub(super) fn is_task(&self) -> bool {
        self.effect == ToolEffect::Write || self.task.is_some()
    }
}

impl Catalog {
    /// Checks that no tool has the name of a built-in one.
    pub fn check(&self) -> Result<(), String> {
        let taken = |tool: &&Rc<Exposed>| {
            [STATUS, CANCEL].contains(&tool.name.as_str()) || self.ask && tool.name == ASK
        };
        self.tools.iter().find(taken).map_or(Ok(()), |tool| {
            Err(format!("mcp has a tool of its own named {}; rename yours", tool.name))
        })
    }

    pub(super) fn find(&self, name: &str) -> Option<Target> {
        match name {
            ASK if self.ask => Some(Target::Ask),
            STATUS => Some(Target::Status),
            CANCEL => Some(Target::Cancel),
            _ => self.tools.iter().find(|tool| tool.name == name).cloned().map(Target::Tool),
        }
    }

    fn info(&self) -> Object {
        json::object().with("name", &self.name).with("version", &self.version)
    }

    pub(super) fn meta(&self) -> Object {
        json::object().with("io.modelcontextprotocol/serverInfo", &self.info())
    }

    pub(super) fn initialize(&self, params: &Fields) -> Object {
        let asked: Option<String> = params.get("protocolVersion");
        let [newest, ..] = LEGACY;
        json::object()
            .with(
                "protocolVersion",
                asked.as_deref().filter(|asked| LEGACY.contains(asked)).unwrap_or(newest),
            )
            .with("capabilities", &json::object().with("tools", &Json::empty_object()))
            .with("serverInfo", &self.info())
            .maybe("instructions", self.instructions.as_ref())
    }

    pub(super) fn discover(&self) -> Object {
        let extensions = json::object().with(TASKS, &Json::empty_object()).done();
        let capabilities =
            json::object().with("tools", &Json::empty_object()).with("extensions", &extensions);
        let discovered = json::object()
            .with("supportedVersions", &envelope::supported())
            .with("capabilities", &capabilities);
        cacheable(discovered.maybe("instructions", self.instructions.as_ref()), TTL_MS)
    }

    /// `hidden` is None if every caller always has every tool.
    pub(super) fn list(&self, era: Era, hidden: Option<&[String]>) -> Object {
        let mut tools: Vec<Json> = self
            .tools
            .iter()
            .filter(|it| !hidden.unwrap_or_default().contains(&it.name))
            .map(|it| describe(&it.name, &it.description, it.schema(era), it.effect))
            .collect();
        if self.ask {
            let description = format!(
                "Send a message to the {} agent and get its answer. It may use its own tools.",
                self.name
            );
            tools.push(describe(ASK, &description, &one_string("message"), ToolEffect::Write));
        }
        // Any read may turn into a task, so any catalog may hand out a handle.
        let status = "Get the result of a call that gave a taskId instead, or how it stands.";
        tools.push(describe(STATUS, status, &one_string("taskId"), ToolEffect::Read));
        let cancel =
            "Cancel a call that gave a taskId. What it has already begun may still happen.";
        tools.push(describe(CANCEL, cancel, &one_string("taskId"), ToolEffect::Write));
        let listed = json::object().with("tools", &tools);
        let ttl_ms = if hidden.is_some() { 0 } else { TTL_MS };
        if era == Era::Modern { cacheable(listed, ttl_ms) } else { listed }
    }
}

/// Only callers may see the catalog, so no shared cache may keep it.
fn cacheable(result: Object, ttl_ms: u64) -> Object {
    result.with("ttlMs", &ttl_ms).with("cacheScope", "private")
}

fn describe(name: &str, description: &str, schema: &Json, effect: ToolEffect) -> Json {
    let reads = effect == ToolEffect::Read;
    let hints = json::object()
        .with("readOnlyHint", &reads)
        .with("destructiveHint", &!reads)
        .with("idempotentHint", &reads);
    json::object()
        .with("name", name)
        .with("description", description)
        .with("inputSchema", schema)
        .with("annotations", &hints)
        .done()
}

fn one_string(name: &str) -> Json {
    let properties = json::object().with(name, &json::object().with("type", "string"));
    json::object()
        .with("type", "object")
        .with("properties", &properties)
        .with("required", &[name])
        .done()
}
