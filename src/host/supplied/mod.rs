//! Our protocols over a session or tasks that the application supplies.

mod a2a;
mod endpoint;

mod record;
mod session;
mod tasks;
mod turn;

use std::rc::Rc;

use js_sys::Promise;
use wasm_bindgen::prelude::*;

use self::session::SuppliedSession;
use self::turn::Turns;
use super::foreign::Foreign;
use super::incoming::Incoming;
use super::runtime::Deployment;
use super::{AgentHandle, js, response};
use crate::protocol::http::{self, Refusal, Response};
use crate::protocol::rest::sessions::{self, Operation};
use crate::service::Service;
use crate::service::memory::Holder;

/// The session routes, with the turns that they have claimed.
#[wasm_bindgen]
pub struct RoutesHandle {
    service: Service,
    deployment: Rc<Deployment>,
    /// Has `sessionFactory` and `attribution`.
    options: Foreign,
    turns: Rc<Turns>,
}

#[wasm_bindgen]
impl RoutesHandle {
    #[wasm_bindgen(constructor)]
    pub fn new(agent: &AgentHandle, options: JsValue) -> Self {
        Self {
            service: agent.service(JsValue::UNDEFINED),
            deployment: agent.deployment.clone(),
            options: Foreign(options),
            turns: Rc::default(),
        }
    }

    /// The factory is given `source`. `path` is the route, where a framework has matched it.
    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(
        &self,
        request: web_sys::Request,
        source: JsValue,
        path: Option<String>,
    ) -> Promise {
        let (service, options, turns) =
            (self.service.clone(), self.options.clone(), self.turns.clone());
        let deployment = self.deployment.clone();
        js::promise(async move {
            let incoming = Incoming::new(&service, &deployment, &request);
            let open = SuppliedSession::open(&service, &options, source, turns);
            response::build(&service, serve(&incoming, path.as_deref(), open).await)
                .map(JsValue::from)
        })
    }

    /// Aborts the turns that are running, and ends their streams.
    pub fn stop(&self) {
        self.turns.stop();
    }
}

async fn serve(
    incoming: &Incoming<'_>,
    path: Option<&str>,
    open: impl Future<Output = Result<SuppliedSession, Refusal>>,
) -> Result<Response, Refusal> {
    let path = path.map_or_else(|| incoming.path(), |path| Ok(http::segments(path)))?;
    incoming.admission().await?.admit(incoming.header("authorization").as_deref())?;
    let operation =
        incoming.read(Holder::default(), async |request| Operation::parse(&path, request)).await?;
    let session = open.await?;
    // Either may have happened while the session was being opened.
    if session.turns.stopped.get() || incoming.request.signal().aborted() {
        return Err(Refusal::unavailable());
    }
    sessions::serve(&session, operation).await
}
