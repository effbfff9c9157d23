//! The front door: authenticate, bound the body, find the object.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;
use web_sys::Request;

use super::a2a::Endpoint;
use super::agent::{Context, Host};
use crate::protocol::a2a::Card;

use super::mcp::RequestTools;
use super::tasks::DurableTasks;
use super::{js, origin, response, router};
use crate::engine::Caller;
use crate::protocol::admission::Admission;
use crate::protocol::http::{self, Body, Refusal, Response};
use crate::protocol::mcp::{self, Resource};
use crate::protocol::routes::Route;
use crate::protocol::sessions::Operation;

pub async fn fetch(
    host: &Host,
    request: &Request,
    vouched: Option<String>,
) -> Result<web_sys::Response, JsValue> {
    let url = request.url();
    let front = Front { host, request, headers: request.headers(), url: Url::split(&url), vouched };
    let (served, shared_with) =
        match host.agent.origins.check(front.header("origin"), front.url.origin) {
            Ok(origin) => (front.serve().await, origin),
            Err(refusal) => (Err(refusal), None),
        };
    let response = served.or_else(|refusal| response::build(host, Err(refusal)))?;
    match shared_with {
        Some(origin) => origin::share(&response, &origin),
        None => Ok(response),
    }
}

struct Front<'a> {
    host: &'a Host,
    request: &'a Request,
    headers: web_sys::Headers,
    /// The caller, where the host's own code has authenticated it.
    vouched: Option<String>,
    url: Url<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Identified {
    Caller(Caller),
    InsufficientScope,
    Nobody,
}

/// The parts of a URL that the runtime has already parsed and written out again.
struct Url<'a> {
    origin: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Url<'a> {
    fn split(url: &'a str) -> Self {
        let url = url.split_once('#').map_or(url, |(url, _)| url);
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let (origin, path) =
            url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at));
        Self { origin, path, query }
    }
}

impl Front<'_> {
    async fn serve(&self) -> Result<web_sys::Response, Refusal> {
        let (method, agent) = (self.request.method(), &self.host.agent);
        let segments = http::segments(self.url.path);
        if method == "GET" && Resource::is_sought(&segments, &self.endpoint()) {
            let metadata = self
                .resource()
                .await?
                .metadata(agent.origins.own(self.url.origin), &self.endpoint());
            return response::local(self.host, metadata);
        }
        if let Some(card) =
            agent.a2a.as_ref().filter(|_| method == "GET" && Card::is_sought(&segments))
        {
            return response::local(
                self.host,
                card.public(&self.a2a_url(), self.header("if-none-match")),
            );
        }
        let under_base = segments
            .split_at_checked(agent.base_path.len())
            .filter(|(base, _)| *base == agent.base_path);
        let (_, path) = under_base.ok_or_else(Refusal::not_found)?;
        if let Some(response) = self.serve_anyone(&method, path) {
            return response::local(self.host, response);
        }
        let catalog = agent.mcp.clone().filter(|_| path == ["mcp"]);
        if catalog.is_some() {
            agent.origins.check_host(self.url.origin)?;
        }
        let caller = match self.identify().await {
            Err(refusal) if catalog.is_some() => return Err(self.challenge(refusal).await),
            identified => identified?,
        };
        self.limit(&caller).await?;
        let body = if method == "POST" { self.body().await? } else { Vec::new() };
        let (header, limits) = (|name: &str| self.header(name), self.host.limits());
        let request = http::Request {
            method: &method,
            query: self.url.query,
            header: &header,
            body: &body,
            limits,
        };
        if let Some(catalog) = catalog {
            request.expect("POST")?;
            let tasks = DurableTasks { host: self.host.clone(), caller: caller.clone() };
            let backend = RequestTools::new(tasks, Clone::clone(self.request));
            let server = mcp::Server { catalog, limits: limits.clone(), caller, backend };
            return response::local(self.host, mcp::serve(server, &request).await);
        }
        if let (Some(card), ["a2a", path @ ..]) = (&agent.a2a, path) {
            let endpoint = Endpoint {
                host: self.host,
                card,
                caller: &caller,
                url: self.a2a_url(),
                original: self.request,
            };
            return endpoint.serve(path, &request).await;
        }
        let mut route = Route::parse(path, &request)?;
        if let Route::Session { operation: Operation::Submit(submit), .. } = &mut route {
            // A missing directory would otherwise show only later, and only in the log.
            agent.directories.find(self.host)?;
            submit.context = self.host.context(&caller, self.request).await?;
        }
        router::serve(self.host, &caller, route).await
    }

    /// The routes that need no credentials.
    fn serve_anyone(&self, method: &str, path: &[&str]) -> Option<Response> {
        match (method, path) {
            ("GET" | "HEAD", ["health"]) => Some(Response::field("ok", &true)),
            ("OPTIONS", _) if self.header("access-control-request-method").is_some() => {
                let headers = origin::preflight(self.header("access-control-request-headers"));
                Some(Response { headers, ..Response::new(204, Body::Empty) })
            }
            _ => None,
        }
    }

    async fn identify(&self) -> Result<Caller, Refusal> {
        if let Some(caller) = &self.vouched {
            return self.host.vouched(caller);
        }
        if self.host.agent.policy.single_user {
            let admission: Option<Admission> = self.call("admission", Context::default()).await?;
            let admission = admission.unwrap_or_default();
            if admission.is_open() {
                self.host.agent.origins.check_host(self.url.origin)?;
            }
            return admission.admit(self.header("authorization").as_deref());
        }
        match self.call("authenticate", Context::default()).await {
            Ok(Identified::Caller(caller)) if self.host.is_sound(&caller) => Ok(caller),
            Ok(Identified::Caller(_)) => Err(Refusal::unauthorized().because(
                "authenticate gave an id that is empty, or longer than limits.idBytes".into(),
            )),
            Ok(Identified::InsufficientScope) => Err(Refusal::new(
                403,
                "insufficient_scope",
                "the token lacks a scope that this agent needs",
            )),
            Ok(Identified::Nobody) | Err(_) => Err(Refusal::unauthorized()),
        }
    }

    fn a2a_url(&self) -> String {
        let base = self.host.agent.base_path.iter().flat_map(|segment| ["/", segment]);
        [self.host.agent.origins.own(self.url.origin)]
            .into_iter()
            .chain(base)
            .chain(["/a2a"])
            .collect()
    }

    /// The path of the MCP endpoint.
    fn endpoint(&self) -> Vec<&str> {
        self.host.agent.base_path.iter().map(String::as_str).chain(["mcp"]).collect()
    }

    async fn resource(&self) -> Result<Resource, Refusal> {
        self.host.agent.mcp.as_ref().ok_or_else(Refusal::not_found)?;
        self.call::<Option<Resource>>("resource", Context::default())
            .await?
            .ok_or_else(Refusal::not_found)
    }

    /// Tells an MCP client where to get the token that it lacks.
    async fn challenge(&self, refusal: Refusal) -> Refusal {
        let error = match refusal.status {
            401 => self.header("authorization").map(|_| "invalid_token"),
            403 if refusal.code == "insufficient_scope" => Some("insufficient_scope"),
            _ => return refusal,
        };
        let Ok(resource) = self.resource().await else { return refusal };
        let challenge = mcp::challenge(
            &resource,
            self.host.agent.origins.own(self.url.origin),
            &self.endpoint(),
            error,
        );
        refusal.with_header("www-authenticate", challenge)
    }

    async fn limit(&self, caller: &Caller) -> Result<(), Refusal> {
        if !self.host.agent.has_limit || self.call("limit", caller.into()).await? {
            return Ok(());
        }
        Err(Refusal::new(429, "rate_limited", "too many requests; try again later"))
    }

    async fn body(&self) -> Result<Vec<u8>, Refusal> {
        let limit = self.host.limits().body_bytes;
        let declared = self.header("content-length").and_then(|length| length.parse::<u64>().ok());
        if declared.is_some_and(|length| length > limit as u64) {
            // A client whose upload is cut off may never read the answer.
            if let Some(body) = self.request.body() {
                drop(js::settled(js::discard(&body)).await);
            }
            return Err(Refusal::too_large(limit));
        }
        if self.request.body_used() {
            return Err(Refusal::misconfigured(
                "the request's body has already been read; read request.clone() instead",
            ));
        }
        let read = match declared {
            // HTTP holds a body to its declared length, so it needs no stream to bound it.
            Some(_) => js::settled(self.request.array_buffer())
                .await
                .map(|buffer| js_sys::Uint8Array::new(&buffer).to_vec()),
            None => js::read_body(self.request.body(), limit).await,
        };
        match read {
            Ok(body) if body.len() > limit => Err(Refusal::too_large(limit)),
            Ok(body) => Ok(body),
            Err(_) => Err(Refusal::invalid("the body was cut off")),
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        context: Context<'_>,
    ) -> Result<T, Refusal> {
        self.host.hook(name, context, self.request).await
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name).ok().flatten()
    }
}
