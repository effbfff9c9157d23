//! [`Hooks`] over an agent that is written in Rust.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::json;
use wasm_bindgen::{JsCast, JsValue};
use worker::{Env, Request, console_error, console_log};

use super::toolbox::AnyTool;
use super::{Access, Action, Context, Event, Mcp, Model, Task, protocols};
use crate::Caller;
use crate::domain::{Budget, HookEvent};
use crate::engine::LogRecord;
use crate::hooks::{
    self, Authorization, CheckCall, Checked, CommandCall, Config, Hook, Hooks, Identified,
    Implemented, Reconciled, ResolvedModel, Result, Returned, RunCall, Signal, Thrown, ToolRuntime,
};
use crate::host::AgentHandle;
use crate::json::{self, Json};
use crate::protocol::admission::Admission;
use crate::protocol::mcp::Resource;
use crate::protocol::rest::sessions::CommandResult;

/// One of the application's async functions, if it was set.
pub type Callback<In, Out> = Option<Box<dyn Fn(In) -> LocalBoxFuture<'static, Result<Out>>>>;

pub fn callback<In: 'static, Out>(
    function: impl AsyncFn(In) -> worker::Result<Out> + 'static,
) -> Callback<In, Out> {
    let function = Rc::new(function);
    Some(Box::new(move |input| {
        let function = function.clone();
        async move { Ok(function(input).await?) }.boxed_local()
    }))
}

async fn call<In, Out>(hook: Hook, callback: &Callback<In, Out>, input: In) -> Result<Out> {
    callback.as_ref().ok_or_else(|| hook.missing())?(input).await
}

impl From<worker::Error> for Thrown {
    fn from(error: worker::Error) -> Self {
        Self::Text(error.to_string())
    }
}

type FailureListener = Box<dyn Fn(&str)>;

/// The code of an agent.
#[derive(Default)]
pub struct Callbacks {
    pub model: Callback<Context, Model>,
    pub system: Callback<Context, String>,
    pub budgets: Callback<Context, Vec<Budget>>,
    pub authenticate: Callback<(Request, Env), Option<Caller>>,
    pub admission: Callback<Env, String>,
    pub limit: Callback<(Request, Context), bool>,
    pub context: Callback<(Request, Context), Option<Json>>,
    pub authorize: Callback<(Context, Task, Access), bool>,
    pub event: Callback<(Event, Env), ()>,
    pub commands: BTreeMap<String, Callback<(String, Context), String>>,
    pub mcp: Option<Mcp>,
    /// The name in `env` of the bucket for files.
    pub bucket: Option<String>,
    pub tools: BTreeMap<&'static str, Box<dyn AnyTool>>,
    pub on_failure: Option<FailureListener>,
}

impl Callbacks {
    pub fn into_handle(self, mut config: Config) -> std::result::Result<AgentHandle, String> {
        config.has = Implemented {
            admission: self.admission.is_some(),
            limit: self.limit.is_some(),
            context: self.context.is_some(),
            authorize: self.authorize.is_some(),
            event: self.event.is_some(),
            bucket: self.bucket.is_some(),
            budgets: self.budgets.is_some(),
            ..Implemented::default()
        };
        let callbacks = Rc::new(self);
        let bind = move |env: JsValue| -> Rc<dyn Hooks> {
            Rc::new(RustHooks { callbacks: callbacks.clone(), env: env.unchecked_into() })
        };
        AgentHandle::with_hooks(config, Box::new(bind))
    }
}

struct RustHooks {
    callbacks: Rc<Callbacks>,
    env: Env,
}

impl RustHooks {
    fn context_of(&self, context: &hooks::Context) -> Context {
        Context::new(&self.env, context)
    }

    fn tool(&self, name: &str) -> Result<&dyn AnyTool> {
        let tool = self.callbacks.tools.get(name);
        Ok(&**tool.ok_or_else(|| format!("there is no tool named {name}"))?)
    }
}

#[async_trait(?Send)]
impl Hooks for RustHooks {
    async fn admission(&self) -> Result<Option<Admission>> {
        let token = call(Hook::Admission, &self.callbacks.admission, self.env.clone()).await?;
        Ok(protocols::option(&json!({ "token": token }))?)
    }

    async fn authenticate(&self, request: &dyn Any) -> Result<Identified> {
        let input = (request_of(request)?, self.env.clone());
        let caller = call(Hook::Authenticate, &self.callbacks.authenticate, input).await?;
        Ok(caller.map_or(Identified::Nobody, Identified::Caller))
    }

    async fn limit(&self, context: &hooks::Context<'_>, request: &dyn Any) -> Result<bool> {
        let input = (request_of(request)?, self.context_of(context));
        call(Hook::Limit, &self.callbacks.limit, input).await
    }

    async fn context(
        &self,
        context: &hooks::Context<'_>,
        request: &dyn Any,
    ) -> Result<Option<Json>> {
        let input = (request_of(request)?, self.context_of(context));
        call(Hook::Context, &self.callbacks.context, input).await
    }

    async fn resource(&self) -> Result<Option<Resource>> {
        Ok(self.callbacks.mcp.as_ref().and_then(Mcp::resource))
    }

    async fn secret(&self) -> Result<Option<String>> {
        match self.callbacks.mcp.as_ref().and_then(|mcp| mcp.secret.as_ref()) {
            Some(secret) => secret(self.env.clone()).await.map(Some),
            None => Ok(None),
        }
    }

    async fn authorize(&self, asked: &Authorization<'_>) -> Result<bool> {
        let context = self
            .context_of(&hooks::Context { session: asked.session.clone(), ..asked.caller.into() });
        let input = (context, Task::new(&asked.task), asked.operation);
        call(Hook::Authorize, &self.callbacks.authorize, input).await
    }

    async fn command(&self, given: &CommandCall<'_>) -> Result<CommandResult> {
        let command = self.callbacks.commands.get(given.name).unwrap_or(&None);
        let input = (given.args.into(), self.context_of(&given.context));
        let message = call(Hook::Command, command, input).await?;
        Ok(CommandResult { message, success: true, data: None })
    }

    async fn bucket(&self) -> Result<Box<dyn hooks::Bucket>> {
        let name = self.callbacks.bucket.as_ref().ok_or_else(|| Hook::Bucket.missing())?;
        Ok(crate::host::bucket_of(self.env.bucket(name)?.into()))
    }

    async fn event(&self, event: &HookEvent, _: &dyn Signal) -> Result<()> {
        let event =
            serde_json::from_str(&json::encode(event)).map_err(|error| error.to_string())?;
        call(Hook::Event, &self.callbacks.event, (event, self.env.clone())).await
    }

    async fn model(
        &self,
        context: &hooks::Context<'_>,
        _: Option<&dyn Signal>,
    ) -> Result<ResolvedModel> {
        call(Hook::Model, &self.callbacks.model, self.context_of(context)).await?.resolve()
    }

    async fn system(&self, context: &hooks::Context<'_>, _: &dyn Signal) -> Result<String> {
        call(Hook::System, &self.callbacks.system, self.context_of(context)).await
    }

    async fn budgets(&self, context: &hooks::Context<'_>, _: &dyn Signal) -> Result<Vec<Budget>> {
        call(Hook::Budgets, &self.callbacks.budgets, self.context_of(context)).await
    }

    async fn check(&self, call: &CheckCall<'_>, _: ToolRuntime<'_>) -> Result<Checked> {
        self.tool(call.tool)?.check(call, &self.context_of(&call.context)).await
    }

    async fn run(&self, call: &RunCall<'_>, runtime: ToolRuntime<'_>) -> Result<Returned> {
        let action = Action::new(&self.env, call, runtime.signal)?;
        self.tool(call.tool)?.run(call.input, &action).await
    }

    async fn reconcile(
        &self,
        call: &RunCall<'_>,
        runtime: ToolRuntime<'_>,
    ) -> Result<Reconciled<String>> {
        let action = Action::new(&self.env, call, runtime.signal)?;
        self.tool(call.tool)?.reconcile(call.input, &action).await
    }

    fn log(&self, record: &LogRecord, error: Option<Thrown>) {
        let line = json::encode(record);
        let Some(error) = error else { return console_log!("{line}") };
        console_error!("{line}");
        if let Some(on_failure) = &self.callbacks.on_failure {
            on_failure(&match error {
                Thrown::Text(text) => text,
                opaque => worker::Error::from(JsValue::from(opaque)).to_string(),
            });
        }
    }
}

fn request_of(request: &dyn Any) -> Result<Request> {
    let request = request.downcast_ref::<web_sys::Request>();
    Ok(Clone::clone(request.ok_or_else(|| "the request is not the runtime's".to_owned())?).into())
}
