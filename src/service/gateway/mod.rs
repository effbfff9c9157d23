//! Takes an authenticated request to the object that serves it.

pub mod a2a;
pub mod application;
mod audit;
mod erasure;
pub(super) mod export;
mod files;
pub mod mcp;
mod routes;
mod sessions;
mod support;
mod tasks;

use std::any::Any;
use std::rc::Rc;

pub use self::files::{Attachments, Inlined, follow};
pub(super) use self::sessions::overview;
use self::tasks::RemoteTasks;
use super::agent::Service;
use super::platform::Class;
use crate::domain::Caller;
use crate::hooks::Context;
use crate::protocol::a2a::{Binding, Call, Card, Error};
use crate::protocol::http::{Refusal, Request, Response};
use crate::protocol::mcp::Catalog;
use crate::protocol::routes::{ContextSlot, Route};

/// Where the agent's routes are, as its clients see them.
pub struct Site<'a> {
    /// Empty, if no `publicUrl` is set.
    pub public_origin: &'a str,
    pub base_path: &'a [String],
    /// Works out the URL of the A2A endpoint.
    pub a2a_url: &'a dyn Fn() -> String,
}

/// A request that has been parsed, so that its body can be dropped before any waiting.
pub enum Routed<'a> {
    /// This protocol parses as it goes.
    Mcp(Rc<Catalog>),
    A2a(&'a Card, Binding, Result<Call, Error>),
    Route(Route),
}

/// `path` begins after the `basePath`.
pub fn route<'a>(
    service: &'a Service,
    caller: &Caller,
    path: &[&str],
    request: &Request,
) -> Result<Routed<'a>, Refusal> {
    Ok(match path {
        ["mcp"] if let Some(catalog) = service.agent.mcp.clone() => Routed::Mcp(catalog),
        ["a2a", path @ ..] if let Some(card) = &service.agent.a2a => {
            if path.is_empty() {
                request.expect("POST")?;
            }
            let may_push = |url: &str| service.platform.may_push(url);
            let (binding, call) = Binding::parse(card, caller, path, request, &may_push);
            Routed::A2a(card, binding, call)
        }
        _ => Routed::Route(Route::parse(path, request)?),
    })
}

/// Only MCP reads `request`. `original` is the runtime's request, for the agent's hooks.
pub async fn serve(
    service: &Service,
    site: Site<'_>,
    caller: Caller,
    (routed, attachments): (Routed<'_>, Attachments),
    request: &Request<'_>,
    original: Rc<dyn Any>,
) -> Result<Response, Refusal> {
    match routed {
        Routed::Mcp(catalog) => {
            let tasks = RemoteTasks::new(service, &caller);
            let (inlined, tasks) = (tasks.inlined.clone(), Box::new(tasks));
            mcp::serve(service, catalog, caller, (tasks, inlined), request, original).await
        }
        Routed::A2a(card, binding, call) => {
            let url = (site.a2a_url)();
            let endpoint =
                a2a::Endpoint { service, card, caller: &caller, url, original: &*original };
            Ok(endpoint.serve(binding, call, attachments).await)
        }
        Routed::Route(Route::OpenApi) => {
            Ok(crate::protocol::openapi::serve(site.public_origin, site.base_path))
        }
        Routed::Route(mut route) => {
            service.attribute(&caller.tenant_id, &caller.actor_id, route.session());
            if let Some(ContextSlot { context, body, metadata }) = route.context() {
                // A missing directory would otherwise show only later, and only in the log.
                service.platform.check_binding(Class::Directory)?;
                *context = service
                    .context(
                        Context { body: body.as_ref(), metadata, ..(&caller).into() },
                        &*original,
                    )
                    .await?;
            }
            routes::serve(service, &caller, route, attachments).await
        }
    }
}
