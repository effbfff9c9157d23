//! The Worker's entry: checks the origin, authenticates, bounds the body, and calls the service.

use wasm_bindgen::JsValue;

use super::body::{Content, Received};
use super::incoming::Incoming;
use super::runtime::Deployment;
use super::{origin, response};
use crate::domain::Caller;
use crate::protocol::files::Ticket;
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::routes::Route;
use crate::service::gateway::{self, Routed, Site};

/// `vouched` is the caller, if the application has authenticated the request itself.
pub async fn fetch(
    incoming: &Incoming<'_>,
    vouched: Option<String>,
) -> Result<web_sys::Response, JsValue> {
    guarded(incoming, serve(incoming, vouched)).await
}

/// Runs `serve` only for an origin that may call us, and lets that origin read the answer.
pub async fn guarded(
    incoming: &Incoming<'_>,
    serve: impl Future<Output = Result<Response, Refusal>>,
) -> Result<web_sys::Response, JsValue> {
    let service = incoming.service;
    let (served, shared_with) =
        match incoming.deployment.origins.check(incoming.header("origin"), incoming.origin()) {
            Ok(origin)
                if incoming.method == "OPTIONS"
                    && incoming.header("access-control-request-method").is_some() =>
            {
                let headers = origin::preflight(incoming.header("access-control-request-headers"));
                (Ok(Response { headers, ..Response::new(204, Body::Empty) }), origin)
            }
            Ok(origin) => (serve.await, origin),
            Err(refusal) => (Err(refusal), None),
        };
    let response = response::build(service, served)?;
    match shared_with {
        Some(origin) => origin::share(&response, &origin),
        None => Ok(response),
    }
}

async fn serve(incoming: &Incoming<'_>, vouched: Option<String>) -> Result<Response, Refusal> {
    let service = incoming.service;
    if let Some(document) = incoming.well_known().await? {
        return Ok(document);
    }
    let path = incoming.path()?;
    if path == ["health"] && matches!(incoming.method.as_str(), "GET" | "HEAD") {
        return Ok(Response::ok());
    }
    let header = &|name: &str| incoming.header(name);
    if let Some(ticket) = Ticket::parse(&path, &incoming.with_body(&[], header)) {
        return gateway::follow(service, ticket?).await;
    }
    let is_mcp = service.agent.mcp.is_some() && path == ["mcp"];
    if is_mcp {
        incoming.deployment.origins.check_host(incoming.origin())?;
    }
    let caller = match identify(incoming, vouched).await {
        Err(refusal) if is_mcp => return Err(incoming.challenge(refusal).await),
        identified => identified?,
    };
    service.attribute(&caller.tenant_id, &caller.actor_id, None);
    if service.agent.has.limit && !incoming.is_within_limit(&caller).await? {
        return Err(Refusal::new(429, "rate_limited", "too many requests; try again later"));
    }
    match dispatch(incoming, caller, &path).await {
        Err(refusal) if incoming.method == "POST" && !incoming.request.body_used() => {
            Err(incoming.discard_body(refusal).await)
        }
        served => served,
    }
}

async fn dispatch(
    incoming: &Incoming<'_>,
    caller: Caller,
    path: &[&str],
) -> Result<Response, Refusal> {
    let (service, header) = (incoming.service, &|name: &str| incoming.header(name));
    let content = match path {
        ["chat"] => Content::Chat,
        ["a2a", ..] => Content::A2a,
        _ if Route::is_upload(path) => Content::File,
        _ => Content::Json,
    };
    let Received { mut body, attachments, held: _held } =
        incoming.receive(content, (&caller).into()).await?;
    let routed = gateway::route(service, &caller, path, &incoming.with_body(&body, header))?;
    if !matches!(routed, Routed::Mcp(_)) {
        body = Vec::new();
    }
    let Deployment { origins, base_path, .. } = incoming.deployment;
    let site = Site { public_origin: origins.own(""), base_path, a2a_url: &|| incoming.a2a_url() };
    let request = incoming.with_body(&body, header);
    gateway::serve(service, site, caller, (routed, attachments), &request, incoming.original())
        .await
}

async fn identify(incoming: &Incoming<'_>, vouched: Option<String>) -> Result<Caller, Refusal> {
    let service = incoming.service;
    match vouched {
        Some(caller) => service.vouched(&caller),
        None if service.agent.policy.single_user => {
            let admission = incoming.admission().await?;
            if admission.is_open() {
                incoming.deployment.origins.check_host(incoming.origin())?;
            }
            admission.admit(incoming.header("authorization").as_deref())
        }
        None => incoming.authenticate().await,
    }
}
