//! An agent's definition: its settings, and its callbacks in JavaScript.

use std::collections::BTreeMap;
use std::rc::Rc;

use js_sys::Promise;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

use super::origin::Origins;
use super::{commands, js};
use crate::engine::{ActionId, Caller, Policy, Scope, TaskId};
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::model::ToolSpec;
use crate::protocol::http;

#[wasm_bindgen]
extern "C" {
    /// The other side of this is `js/callbacks.ts`.
    pub type Callbacks;

    #[wasm_bindgen(method, catch)]
    fn call(
        this: &Callbacks,
        name: &str,
        message: &str,
        env: &JsValue,
        extra: &JsValue,
    ) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn report(this: &Callbacks, error: &JsValue) -> Result<(), JsValue>;
}

/// The options of `createAgent` that are plain data.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    single_user: bool,
    has_context: bool,
    binding: String,
    base_path: String,
    public_url: Option<String>,
    allowed_origins: Vec<String>,
    limits: BTreeMap<String, Json>,
    tools: Vec<ToolSpec>,
    commands: BTreeMap<String, String>,
}

pub struct Agent {
    pub policy: Rc<Policy>,
    pub has_context: bool,
    pub binding: String,
    pub base_path: Vec<String>,
    pub origins: Origins,
    pub tools: Vec<ToolSpec>,
    pub tool_tokens: u64,
    /// The agent's own commands, and what each does.
    pub commands: BTreeMap<String, String>,
    callbacks: Callbacks,
}

/// What a callback's context object holds besides `env`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Context<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<&'a Caller>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_id: Option<ActionId>,
}

impl<'a> From<&'a Caller> for Context<'a> {
    fn from(caller: &'a Caller) -> Self {
        Self { caller: Some(caller), ..Self::default() }
    }
}

impl<'a> From<&'a Scope> for Context<'a> {
    fn from(Scope { task, context }: &'a Scope) -> Self {
        Self { context: context.as_ref(), task_id: Some(task.id), ..Self::from(&task.caller) }
    }
}

impl Agent {
    pub fn new(config: &str, callbacks: Callbacks) -> Result<Self, String> {
        let config: Config = serde_json::from_str(config)
            .map_err(|error| format!("an option is malformed: {error}"))?;
        let mut limits = Limits::default();
        for (name, value) in &config.limits {
            limits.set(name, value.text().parse().ok())?;
        }
        if let Some(name) = config.commands.keys().find(|name| commands::is_built_in(name)) {
            return Err(format!("the command {name} is built in; give yours another name"));
        }
        Ok(Self {
            policy: Rc::new(Policy { limits, single_user: config.single_user }),
            has_context: config.has_context,
            binding: config.binding,
            base_path: http::segments(&config.base_path).into_iter().map(String::from).collect(),
            origins: Origins::new(config.public_url.as_deref(), &config.allowed_origins)?,
            tool_tokens: config.tools.iter().map(ToolSpec::tokens).sum(),
            tools: config.tools,
            commands: config.commands,
            callbacks,
        })
    }

    pub fn limits(&self) -> &Limits {
        &self.policy.limits
    }

    /// Runs the callback `name`. Data crosses as JSON; `extra` is a request or a signal.
    pub async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        message: &impl Serialize,
        env: &JsValue,
        extra: &JsValue,
    ) -> Result<T, JsValue> {
        let answer = self.exchange(name, &json::encode(message), env, extra).await?;
        serde_json::from_str(&answer)
            .map_err(|error| js::error(&format!("{name} gave a malformed value: {error}")))
    }

    async fn exchange(
        &self,
        name: &str,
        message: &str,
        env: &JsValue,
        extra: &JsValue,
    ) -> Result<String, JsValue> {
        let answer = match self.callbacks.call(name, message, env, extra)?.dyn_into::<Promise>() {
            Ok(promise) => js::settled(Ok(promise)).await?,
            Err(answer) => answer,
        };
        Ok(answer.as_string().unwrap_or_else(|| "null".into()))
    }

    /// Gives the host, in full, a failure that clients hear of only in general terms.
    pub fn report(&self, error: &JsValue) {
        // If the hook itself throws, there is no one left to tell.
        let _ = self.callbacks.report(error);
    }
}
