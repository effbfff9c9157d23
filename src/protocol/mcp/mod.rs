//! The Model Context Protocol, 2026-07-28 with Tasks, and its three predecessors without sessions.
//! `docs/mcp.md` says what is offered.

mod batch;
mod call;
mod catalog;
mod envelope;
mod input;
mod links;
mod listen;
mod oauth;
mod progress;
mod result;
mod rounds;
mod snapshot;
mod tasks;

use std::future::ready;
use std::rc::Rc;

use futures::{FutureExt, StreamExt, stream};

pub use self::catalog::{Catalog, Exposed};
pub use self::envelope::Client;
use self::envelope::{Envelope, Era};
pub use self::oauth::{Resource, challenge};
pub use self::progress::Progress;
use self::result::Reply;
pub use self::result::file_block;
pub use self::snapshot::snapshot;
use super::http::{Body, Lazy, Refusal, Request, Response};
use super::rpc::{self, Fault, METHOD_NOT_FOUND, Message};
use super::task::Tasks;
use crate::domain::{Caller, DirectCall, Terms};
use crate::engine::{CheckResult, ToolOutcome};
use crate::json::{self, Json, Object};
use crate::limits::Limits;

/// An agent's tasks, and its tools outside any task.
#[expect(async_fn_in_trait, reason = "nothing here crosses threads")]
pub trait Backend {
    fn tasks(&self) -> &dyn Tasks;

    /// Validates the arguments and, if `with_rule`, runs the approval rule.
    async fn check(&self, call: &DirectCall, client: &Client, with_rule: bool) -> CheckResult;

    /// Runs a read, which stops if the future is dropped.
    async fn read(
        &self,
        call: &DirectCall,
        terms: &Terms,
        client: &Client,
        progress: Option<Progress>,
    ) -> ToolOutcome;

    /// What the agent's `context` option picks from this request.
    async fn context(&self) -> Result<Option<Json>, Refusal>;

    /// The tools that this caller may not use. None if that can never be so.
    async fn hidden(&self) -> Result<Option<Vec<String>>, Refusal>;

    /// The trace that this client's request continues.
    fn trace(&self, client: &Client) -> Option<Rc<str>>;

    /// The key that signs `requestState`.
    async fn secret(&self) -> Result<String, Refusal>;

    fn now(&self) -> u64;
}

/// The MCP endpoint, for one caller.
pub struct Server<B> {
    pub catalog: Rc<Catalog>,
    pub limits: Limits,
    pub caller: Caller,
    pub backend: B,
}

pub async fn serve<B: Backend + 'static>(server: Server<B>, request: &Request<'_>) -> Response {
    let server = Rc::new(server);
    if let Some(mut messages) = Message::batch(request) {
        return batch::serve(&server, &mut messages, request);
    }
    let message = match Message::parse(request) {
        Ok(message) => message,
        Err((id, fault)) => return reply(id.as_ref(), &Err(fault.under(400))),
    };
    let Some(id) = &message.id else { return Response::new(202, Body::Empty) };
    match Envelope::open(&message, request) {
        Ok(envelope) => dispatch(server, id, &message.method, envelope, request).await,
        Err(fault) => reply(Some(id), &Err(fault)),
    }
}

async fn dispatch<B: Backend + 'static>(
    server: Rc<Server<B>>,
    id: &Json,
    method: &str,
    envelope: Envelope<'_>,
    request: &Request<'_>,
) -> Response {
    let (era, catalog) = (envelope.client.era, server.catalog.clone());
    let result = match (era, method) {
        (_, "tools/call") => match call::Call::read(&catalog, &envelope, request) {
            Ok(call) => match envelope.progress_token(request) {
                Some(token) => return with_progress(server, id.clone(), call, token).await,
                None => call.make(&server, None).await,
            },
            Err(fault) => Err(fault),
        },
        (_, "tools/list") => list(&server, era, envelope.has_cursor()).await,
        (Era::Modern, "tasks/get") => tasks::get(server.backend.tasks(), &envelope).await,
        (Era::Modern, "tasks/update") => tasks::update(server.backend.tasks(), &envelope).await,
        (Era::Modern, "tasks/cancel") => tasks::cancel(server.backend.tasks(), &envelope).await,
        (Era::Modern, "subscriptions/listen") => {
            match listen::listen(server, id, &envelope).await {
                Ok(events) => return Response::new(200, Body::Messages(as_bytes(events))),
                Err(fault) => Err(fault),
            }
        }
        _ => about(&catalog, method, &envelope),
    };
    reply(Some(id), &finish(&catalog, &envelope.client, result))
}

async fn list<B: Backend>(server: &Server<B>, era: Era, has_cursor: bool) -> Result<Reply, Fault> {
    if has_cursor {
        return Err(Fault::invalid_params("unknown cursor: the list is one page"));
    }
    Ok(Reply::Complete(server.catalog.list(era, server.backend.hidden().await?.as_deref())))
}

/// The methods that the catalog alone answers.
fn about(catalog: &Catalog, method: &str, envelope: &Envelope) -> Result<Reply, Fault> {
    let fields = match (envelope.client.era, method) {
        (Era::Legacy, "initialize") => catalog.initialize(&envelope.params),
        (Era::Legacy, "ping") => json::object(),
        (Era::Modern, "server/discover") => catalog.discover(),
        _ => return Err(Fault::new(METHOD_NOT_FOUND, "method not found").under(404)),
    };
    Ok(Reply::Complete(fields))
}

/// Answers with a stream only once there is progress to send, so that errors keep their status.
async fn with_progress<B: Backend + 'static>(
    server: Rc<Server<B>>,
    id: Json,
    call: call::Call,
    token: Json,
) -> Response {
    let (sender, reports) = Progress::new();

    let outcome = async move {
        let result = call.make(&server, Some(sender.clone())).await;
        sender.end();
        finish(&server.catalog, &call.client, result)
    };
    let outcome = outcome.map(Rc::new).boxed_local().shared();
    // Reading the reports is also what drives the call.
    let driver = outcome.clone().into_stream().filter_map(|_| ready(None));
    let mut reports = stream::select(reports, driver);
    let Some(first) = reports.next().await else { return reply(Some(&id), &*outcome.await) };
    let reports = stream::iter([first]).chain(reports).map(move |report| {
        let params = json::object().with("progressToken", &token).merge(&report);
        rpc::notification("notifications/progress", &params)
    });
    let last = outcome.map(move |outcome| rpc::answer(Some(&id), &outcome));
    let events = reports.chain(last.into_stream()).map(|message| Ok(rpc::event(&message)));
    Response::new(200, Body::Progress(as_bytes(events.boxed_local())))
}

/// Adds what every result of this era carries.
fn finish(
    catalog: &Catalog,
    client: &Client,
    result: Result<Reply, Fault>,
) -> Result<Object, Fault> {
    let result = result.map(|reply| reply.written_for(client.era));
    let result = if client.has_links { result } else { result.map(links::as_text) };
    match client.era {
        // To these clients a 404 means that their session has expired.
        Era::Legacy => result.map_err(|fault| fault.under(200)),
        Era::Modern => result.map(|result| result.with("_meta", &catalog.meta())),
    }
}

fn reply(id: Option<&Json>, outcome: &Result<Object, Fault>) -> Response {
    let status = outcome.as_ref().map_or_else(|fault| fault.status, |_| 200);
    Response::new(status, Body::Json(rpc::answer(id, outcome)))
}

fn as_bytes(events: Lazy<String>) -> Lazy<Vec<u8>> {
    events.map(|event| event.map(String::into_bytes)).boxed_local()
}
