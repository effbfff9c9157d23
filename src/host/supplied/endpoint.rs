//! The task routes, MCP or A2A, over supplied tasks.

use std::rc::Rc;

use js_sys::Promise;
use wasm_bindgen::prelude::*;

use super::tasks::{Handler, SuppliedTasks};
use crate::host::hooks::{Dispatcher, JsHooks};
use crate::host::incoming::Incoming;
use crate::host::runtime::Deployment;
use crate::host::{AgentHandle, gateway, js};
use crate::protocol::a2a::{self, Binding};
use crate::protocol::http::{Refusal, Request, Response};
use crate::protocol::rest::tasks;
use crate::service::Service;
use crate::service::gateway::Inlined;
use crate::service::gateway::mcp;

/// Speaks MCP or A2A if its agent does, and otherwise serves the task routes.
#[wasm_bindgen]
pub struct TasksHandle {
    service: Service,
    deployment: Rc<Deployment>,
    handler: Rc<Handler>,
}

#[wasm_bindgen]
impl TasksHandle {
    #[wasm_bindgen(constructor)]
    pub fn new(
        agent: &AgentHandle,
        store: Dispatcher,
        takes_answers: bool,
        poll_ms: Option<u32>,
    ) -> Self {
        let handler = Rc::new(Handler {
            store: JsHooks { dispatcher: store, env: JsValue::UNDEFINED },
            takes_answers,
            poll_ms: poll_ms.map(u64::from),
            closed: false.into(),
        });
        Self {
            service: agent.service(JsValue::UNDEFINED),
            deployment: agent.deployment.clone(),
            handler,
        }
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(&self, request: web_sys::Request) -> Promise {
        let (service, handler) = (self.service.clone(), self.handler.clone());
        let deployment = self.deployment.clone();
        js::promise(async move {
            let incoming = Incoming::new(&service, &deployment, &request);
            gateway::guarded(&incoming, serve(&incoming, handler)).await.map(JsValue::from)
        })
    }

    /// Refuses new requests, and ends the waits of those under way.
    pub fn close(&self) {
        self.handler.closed.set(true);
    }
}

async fn serve(incoming: &Incoming<'_>, handler: Rc<Handler>) -> Result<Response, Refusal> {
    let service = incoming.service;
    if handler.closed.get() {
        return Err(Refusal::unavailable());
    }
    if let Some(document) = incoming.well_known().await? {
        return Ok(document);
    }
    if service.agent.mcp.is_some() {
        incoming.deployment.origins.check_host(incoming.origin())?;
    }
    let caller = incoming.authenticate().await?;
    let holder = (&caller).into();
    let supplied = SuppliedTasks { service: service.clone(), caller, handler };
    incoming.read(holder, async |request| route(incoming, supplied, request).await).await
}

async fn route(
    incoming: &Incoming<'_>,
    supplied: SuppliedTasks,
    request: &Request<'_>,
) -> Result<Response, Refusal> {
    let (service, caller) = (incoming.service, supplied.caller.clone());
    if let Some(catalog) = service.agent.mcp.clone() {
        return mcp::serve(
            service,
            catalog,
            caller,
            (Box::new(supplied), Inlined::default()),
            request,
            incoming.original(),
        )
        .await;
    }
    let path = incoming.path()?;
    let Some(card) = &service.agent.a2a else {
        return tasks::serve(&supplied, tasks::Operation::parse(&path, request)?).await;
    };
    let ["a2a", path @ ..] = path.as_slice() else { return Err(Refusal::not_found()) };
    if path.is_empty() {
        request.expect("POST")?;
    }
    let (binding, call) = Binding::parse(card, &caller, path, request, &|_| false);
    Ok(match call.and_then(a2a::Call::operation) {
        Ok(operation) => {
            a2a::serve(&supplied, binding, operation, service.limits().blocking_ms).await
        }
        Err(error) => binding.reply(Err(error)),
    })
}
