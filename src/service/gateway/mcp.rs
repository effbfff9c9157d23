//! What the MCP endpoint needs of the agent: its tasks, and its tools outside any task.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;

use async_trait::async_trait;

use super::files::Inlined;
use crate::domain::{Caller, DirectCall, FileId, Part, Terms};
use crate::engine::{CheckResult, ToolOutcome};
use crate::hooks::{Context, Hook, Signal};
use crate::json::Json;
use crate::protocol::http::{Bytes, Refusal, Request, Response};
use crate::protocol::mcp::{self, Backend, Catalog, Client, Progress, Server};
use crate::protocol::task::Tasks;
use crate::service::agent::Service;
use crate::service::tools::{Invocation, Keeper, Toolbox};

const SHORTEST_SECRET: usize = 32;

struct RequestTools {
    tasks: Box<dyn Tasks>,
    service: Service,
    caller: Caller,
    request: Rc<dyn Any>,
    inlined: Inlined,
    /// An unused signal from work that ended in time, kept because creating one is costly.
    spare: Cell<Option<Rc<dyn Signal>>>,
}

/// Aborts a tool's signal on drop, when its result is no longer awaited.
struct AbortGuard(Option<Rc<dyn Signal>>);

impl Drop for AbortGuard {
    fn drop(&mut self) {
        self.0.as_ref().inspect(|signal| signal.abort());
    }
}

pub async fn serve(
    service: &Service,
    catalog: Rc<Catalog>,
    caller: Caller,
    (tasks, inlined): (Box<dyn Tasks>, Inlined),
    request: &Request<'_>,
    original: Rc<dyn Any>,
) -> Result<Response, Refusal> {
    request.expect("POST")?;
    let (service, limits, spare) = (service.clone(), service.limits().clone(), Cell::default());
    let backend = RequestTools {
        tasks,
        service,
        caller: caller.clone(),
        request: original,
        inlined: inlined.clone(),
        spare,
    };
    Ok(inlined
        .into_response(mcp::serve(Server { catalog, limits, caller, backend }, request).await))
}

impl RequestTools {
    /// None if `work` takes longer than `timeout_ms`.
    async fn with_tools<Done>(
        &self,
        call: &DirectCall,
        client: &Client,
        timeout_ms: Option<u64>,
        progress: Option<Progress>,
        work: impl AsyncFnOnce(Toolbox) -> Done,
    ) -> Option<Done> {
        let Self { service, caller, .. } = self;
        let mut guard = AbortGuard(self.spare.take().or_else(|| service.platform.signal().ok()));
        let traceparent = self.trace(client);
        let context = Context {
            context: call.context.as_ref(),
            client_capabilities: Some(&client.capabilities),
            traceparent: traceparent.as_deref(),
            ..caller.into()
        };
        let toolbox = Toolbox {
            service,
            context,
            signal: &**guard.0.as_ref()?,
            progress,
            messages: None,
            files: None,
            keeper: self,
            is_direct: true,
        };
        let timeout = timeout_ms.unwrap_or(service.limits().tool_timeout_ms);
        let done = service.within(timeout, work(toolbox)).await?;
        self.spare.set(guard.0.take());
        Some(done)
    }
}

#[async_trait(?Send)]
impl Keeper for RequestTools {
    async fn keep(&self, name: String, bytes: Bytes) -> Result<Part, Refusal> {
        self.inlined.unstored(&self.service, &name, bytes).await
    }

    fn find(&self, _: FileId) -> Result<Part, Refusal> {
        Err(Refusal::not_found())
    }
}

impl Backend for RequestTools {
    fn tasks(&self) -> &dyn Tasks {
        &*self.tasks
    }

    async fn check(&self, call: &DirectCall, client: &Client, with_rule: bool) -> CheckResult {
        let check = async |tools: Toolbox<'_>| {
            tools.check(&call.call.tool, &call.call.input(), false, with_rule).await
        };
        self.with_tools(call, client, None, None, check).await.unwrap_or(CheckResult::Broken)
    }

    async fn read(
        &self,
        call: &DirectCall,
        terms: &Terms,
        client: &Client,
        progress: Option<Progress>,
    ) -> ToolOutcome {
        let invocation = Invocation {
            tool: &call.call.tool,
            input: &terms.input,
            idempotency_key: None,
            answers: &call.answers,
            state: call.state.as_ref(),
        };
        self.with_tools(call, client, terms.timeout_ms, progress, async |tools| {
            tools.run(invocation).await
        })
        .await
        .unwrap_or(ToolOutcome::Threw)
    }

    async fn context(&self) -> Result<Option<Json>, Refusal> {
        self.service.context((&self.caller).into(), &*self.request).await
    }

    async fn hidden(&self) -> Result<Option<Vec<String>>, Refusal> {
        let Self { service, caller, .. } = self;
        if !service.agent.has.hidden {
            return Ok(None);
        }
        let picked = self.context().await?;
        let signal =
            service.platform.signal().map_err(|it| service.failed("request.failed", it))?;
        let context = Context { context: picked.as_ref(), ..caller.into() };
        let hidden = service.hooks.hidden(&context, &*signal).await;
        hidden.map(Some).map_err(|error| service.threw(Hook::Hidden, error))
    }

    fn trace(&self, client: &Client) -> Option<Rc<str>> {
        self.service.traced(client.traceparent.as_deref()).or(self.service.traceparent.clone())
    }

    async fn secret(&self) -> Result<String, Refusal> {
        let service = &self.service;
        let secret =
            service.hooks.secret().await.map_err(|error| service.threw(Hook::Secret, error))?;
        secret.map(|secret| secret.trim().to_owned()).filter(|secret| secret.len() >= SHORTEST_SECRET).ok_or_else(|| {
            let remedy = Refusal::misconfigured(format!("this tool asks for input, which needs an mcp.secret of at least {SHORTEST_SECRET} characters"));
            service.note("request.failed", &remedy);
            remedy
        })
    }

    fn now(&self) -> u64 {
        self.service.now()
    }
}
