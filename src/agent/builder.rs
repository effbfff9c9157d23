//! The builder that defines an agent and hands it to the host.

use std::rc::Rc;

use serde::Serialize;
use wasm_bindgen::prelude::*;
use worker::{Env, Request};

use super::hooks::{Callbacks, callback};
use super::{A2a, Access, Context, Effect, Event, Mcp, Model, Task, Tool, toolbox};
use crate::engine::ToolPolicy;
use crate::hooks::Config;
use crate::host::AgentHandle;
use crate::{Budget, Caller, Limits};

/// An agent: a model, its tools, and who may call it.
///
/// ```no_run
/// use stayline::{Agent, Limits, Model};
/// use wasm_bindgen::prelude::*;
///
/// #[wasm_bindgen]
/// pub fn agent() -> Result<JsValue, JsValue> {
///     Agent::new(async |context| {
///         let key = context.env.secret("MODEL_KEY")?.to_string();
///         Ok(Model::openai("gpt-4.1-mini").api_key(key))
///     })
///     .system("You help customers with their orders.")
///     .admission(async |env| Ok(env.secret("TOKEN")?.to_string()))
///     .limits(Limits { model_calls: 10, ..Limits::default() })
///     .build()
/// }
/// ```
#[must_use]
pub struct Agent {
    callbacks: Callbacks,
    config: Config,
    /// What [`build`](Self::build) will refuse.
    problems: Vec<String>,
}

/// The options of an agent that has set none.
pub fn bindings() -> Config {
    let (session_binding, directory_binding) = ("SESSION".into(), "DIRECTORY".into());
    Config { session_binding, directory_binding, ..Config::default() }
}

impl Agent {
    /// An agent that uses the model which `model` returns. `model` runs before each model call.
    pub fn new(model: impl AsyncFn(&Context) -> worker::Result<Model> + 'static) -> Self {
        let model = callback(async move |context| model(&context).await);
        let callbacks = Callbacks { model, ..Callbacks::default() };
        Self { callbacks, config: bindings(), problems: Vec::new() }.system("")
    }

    /// Sets the system prompt.
    pub fn system(self, prompt: impl Into<String>) -> Self {
        let prompt = prompt.into();
        self.system_with(async move |_| Ok(prompt.clone()))
    }

    /// Makes the system prompt afresh for each model call.
    pub fn system_with(
        mut self,
        prompt: impl AsyncFn(&Context) -> worker::Result<String> + 'static,
    ) -> Self {
        self.callbacks.system = callback(async move |context| prompt(&context).await);
        self
    }

    /// Says who sent each request. `None` and an error are both answered with 401.
    pub fn authenticate(
        mut self,
        identify: impl AsyncFn(&Request, &Env) -> worker::Result<Option<Caller>> + 'static,
    ) -> Self {
        self.callbacks.authenticate =
            callback(async move |(request, env)| identify(&request, &env).await);
        self
    }

    /// In place of [`authenticate`](Self::authenticate), for a single user: gives the one bearer
    /// token. That user has every role.
    pub fn admission(
        mut self,
        token: impl AsyncFn(&Env) -> worker::Result<String> + 'static,
    ) -> Self {
        self.callbacks.admission = callback(async move |env| token(&env).await);
        self
    }

    /// Narrows what a caller may do with a task, after ownership and roles. An error denies.
    pub fn authorize(
        mut self,
        allows: impl AsyncFn(&Context, &Task, Access) -> worker::Result<bool> + 'static,
    ) -> Self {
        self.callbacks.authorize =
            callback(async move |(context, task, access)| allows(&context, &task, access).await);
        self
    }

    /// Refuses a request with 429, before any object wakes, by giving `false`.
    pub fn rate_limit(
        mut self,
        passes: impl AsyncFn(&Request, &Context) -> worker::Result<bool> + 'static,
    ) -> Self {
        self.callbacks.limit =
            callback(async move |(request, context)| passes(&request, &context).await);
        self
    }

    /// Picks data from the request that begins a task, such as its locale. The model sees it beside
    /// the message, and tools get it as [`Action::context`](crate::Action::context).
    pub fn context<T: Serialize>(
        mut self,
        pick: impl AsyncFn(&Request, &Context) -> worker::Result<T> + 'static,
    ) -> Self {
        self.callbacks.context = callback(async move |(request, context)| {
            let facts = toolbox::to_json(&pick(&request, &context).await?)?;
            Ok(Some(facts).filter(|facts| facts.text() != "null"))
        });
        self
    }

    /// Receives the inbox's events, at least once. After an error, delivery is retried for a day.
    pub fn on_event(
        mut self,
        hear: impl AsyncFn(&Event, &Env) -> worker::Result<()> + 'static,
    ) -> Self {
        self.callbacks.event = callback(async move |(event, env)| hear(&event, &env).await);
        self
    }

    /// Also sends [`on_event`](Self::on_event) these: `turn.ended` or `prompt.opened`.
    pub fn events(mut self, events: &[&str]) -> Self {
        self.config.events.extend(events.iter().copied().map(String::from));
        self
    }

    /// Gives the budgets that each model call counts against. An error fails the call.
    pub fn budgets(
        mut self,
        budgets: impl AsyncFn(&Context) -> worker::Result<Vec<Budget>> + 'static,
    ) -> Self {
        self.callbacks.budgets = callback(async move |context| budgets(&context).await);
        self
    }

    /// Keeps daily totals for `GET /usage`.
    pub fn usage(mut self) -> Self {
        self.config.usage = true;
        self
    }

    /// Lets a role find the tenant's callers, and read their conversations and timelines.
    pub fn support_role(mut self, role: impl Into<String>) -> Self {
        self.config.support_roles.push(role.into());
        self
    }

    /// Adds a command for `POST /command`. `run` takes its arguments and gives its message.
    pub fn command(
        mut self,
        name: &str,
        description: &str,
        run: impl AsyncFn(&str, &Context) -> worker::Result<String> + 'static,
    ) -> Self {
        let run = callback(async move |(args, context): (String, _)| run(&args, &context).await);
        self.callbacks.commands.insert(name.into(), run);
        self.config.commands.insert(name.into(), description.into());
        self
    }

    /// Serves some of the tools to MCP clients, at `/mcp`.
    pub fn mcp(mut self, mcp: Mcp) -> Self {
        self.callbacks.mcp = Some(mcp);
        self
    }

    /// Serves the agent over A2A, at `/a2a`.
    pub fn a2a(mut self, a2a: A2a) -> Self {
        match a2a.card() {
            Ok(card) => self.config.a2a = Some(card),
            Err(problem) => self.problems.push(problem),
        }
        self
    }

    /// Adds a tool.
    pub fn tool<T: Tool>(mut self, tool: T) -> Self {
        let is_taken = self.callbacks.tools.insert(T::NAME, Box::new(tool)).is_some();
        match if is_taken { Err("another tool has its NAME") } else { toolbox::spec::<T>() } {
            Ok(spec) => self.config.tools.push(spec),
            Err(problem) => self.problems.push(format!("the tool {}: {problem}", T::NAME)),
        }
        let writes = T::EFFECT == Effect::Write;
        self.config.policies.push(ToolPolicy {
            name: T::NAME.into(),
            version: T::VERSION.map(String::from),
            has_subject: writes,
            has_preview: writes,
            reconciles: writes,
        });
        self
    }

    /// Keeps new files in the R2 bucket that is bound to this name, and not in their sessions.
    pub fn file_bucket(mut self, binding: impl Into<String>) -> Self {
        self.callbacks.bucket = Some(binding.into());
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.config.limits = limits;
        self
    }

    /// Moves the routes under this path, which is written as it is in a URL.
    pub fn base_path(mut self, path: impl Into<String>) -> Self {
        self.config.base_path = path.into();
        self
    }

    /// Sets the origin that clients see, when the agent is behind a proxy.
    pub fn public_url(mut self, url: impl Into<String>) -> Self {
        self.config.public_url = Some(url.into());
        self
    }

    /// Lets pages from this origin call the agent.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.config.allowed_origins.push(origin.into());
        self
    }

    /// Receives each error's message. The log omits messages, since they may hold secrets.
    pub fn on_failure(mut self, hook: impl Fn(&str) + 'static) -> Self {
        self.callbacks.on_failure = Some(Box::new(hook));
        self
    }

    /// Gives the object that the Worker's entry module serves: it has `fetch(request, env)`, and
    /// `session(state, env)` and `directory(state, env)` for the Durable Objects that are bound as
    /// `SESSION` and `DIRECTORY`. It works only in wasm.
    ///
    /// # Errors
    ///
    /// If the definition cannot work. The message names the remedy.
    pub fn build(self) -> Result<JsValue, JsValue> {
        Ok(self.into_handle().map_err(|problem| JsError::new(&problem))?.into())
    }

    fn into_handle(self) -> Result<AgentHandle, String> {
        let Self { callbacks, mut config, problems } = self;
        if callbacks.authenticate.is_some() == callbacks.admission.is_some() {
            return Err("an agent needs either authenticate or admission, and not both".into());
        }
        if !problems.is_empty() {
            return Err(problems.join("; "));
        }
        config.limits.check_ranges()?;
        if let Some(mcp) = &callbacks.mcp {
            config.mcp = Some(Rc::new(mcp.catalog(&config.tools)?));
        }
        callbacks.into_handle(config)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Action, ToolError};

    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}

    macro_rules! tool {
        ($type:ident, $name:literal, $input:ty, $timeout:expr) => {
            struct $type;

            impl Tool for $type {
                const NAME: &str = $name;
                const DESCRIPTION: &str = "";
                const EFFECT: Effect = Effect::Read;
                const TIMEOUT: Option<Duration> = $timeout;
                type Input = $input;
                type Output = ();

                async fn execute(&self, _: $input, _: &Action) -> Result<(), ToolError> {
                    Ok(())
                }
            }
        };
    }

    tool!(Sound, "sound", Nothing, None);
    tool!(Spaced, "two words", Nothing, None);
    tool!(Bare, "bare", String, None);
    tool!(Hasty, "hasty", Nothing, Some(Duration::ZERO));

    fn unguarded() -> Agent {
        Agent::new(async |_| Ok(Model::openai("m")))
    }

    fn guarded() -> Agent {
        unguarded().admission(async |_| Ok("token".into()))
    }

    #[test]
    fn a_definition_that_cannot_work_names_the_remedy() {
        assert!(guarded().tool(Sound).into_handle().is_ok());
        for (agent, remedy) in [
            (unguarded(), "either authenticate or admission"),
            (guarded().authenticate(async |_, _| Ok(None)), "not both"),
            (guarded().tool(Sound).tool(Sound), "sound: another tool has its NAME"),
            (guarded().tool(Spaced), "letters, digits"),
            (guarded().tool(Bare), "named fields"),
            (guarded().tool(Hasty), "TIMEOUT"),
            (guarded().limits(Limits { attempts: 0, ..Limits::default() }), "from 1 to 100"),
            (guarded().mcp(Mcp::new("shop")), "mcp offers nothing"),
            (guarded().mcp(Mcp::new("shop").tool::<Sound>()), "add it with Agent::tool"),
            (guarded().a2a(A2a::new("shop", "")), "a2a needs a name, a description"),
            (guarded().a2a(A2a::new("shop", "Sells").skill("a", "b", "c", &[])), "some tags"),
            (guarded().events(&["turn.began"]), "may list only turn.ended and prompt.opened"),
            (guarded().events(&["turn.ended"]), "needs an onEvent"),
            (guarded().command("help", "", async |_, _| Ok(String::new())), "is built in"),
        ] {
            assert!(agent.into_handle().err().unwrap().contains(remedy), "{remedy}");
        }
    }
}
