//! The front door: authenticate, bound the body, find the object.

use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;
use web_sys::Request;

use super::agent::{Context, Host};

use super::{js, origin, response, router};
use crate::engine::{Caller, Notice};
use crate::json::Json;
use crate::protocol::admission::Admission;
use crate::protocol::http::{self, Body, Refusal, Response};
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
        let under_base = segments
            .split_at_checked(agent.base_path.len())
            .filter(|(base, _)| *base == agent.base_path);
        let (_, path) = under_base.ok_or_else(Refusal::not_found)?;
        if let Some(response) = self.serve_anyone(&method, path) {
            return response::local(self.host, response);
        }
        let caller = self.identify().await?;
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
        let mut route = Route::parse(path, &request)?;
        if let Route::Session { operation: Operation::Submit(submit), .. } = &mut route {
            // A missing directory would otherwise show only later, and only in the log.
            agent.directories.find(self.host)?;
            submit.context = self.context(&caller).await?;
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
            return admission.unwrap_or_default().admit(self.header("authorization").as_deref());
        }
        match self.call("authenticate", Context::default()).await {
            Ok(Some(caller)) if self.host.is_sound(&caller) => Ok(caller),
            Ok(Some(_)) => Err(Refusal::unauthorized().because(
                "authenticate gave an id that is empty, or longer than limits.idBytes".into(),
            )),
            Ok(None) | Err(_) => Err(Refusal::unauthorized()),
        }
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
        match js::read_body(self.request.body(), limit).await {
            Ok(body) if body.len() > limit => Err(Refusal::too_large(limit)),
            Ok(body) => Ok(body),
            Err(_) => Err(Refusal::invalid("the body was cut off")),
        }
    }

    async fn context(&self, caller: &Caller) -> Result<Option<Json>, Refusal> {
        if self.host.agent.has_context {
            self.call("context", caller.into()).await
        } else {
            Ok(None)
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        context: Context<'_>,
    ) -> Result<T, Refusal> {
        self.host.call(name, &context, self.request).await.map_err(|error| {
            self.host.log(
                &Notice {
                    event: "callback.threw",
                    detail: Some(format!("in {name}")),
                    ..Notice::default()
                },
                &error,
            );
            Refusal::internal()
        })
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name).ok().flatten()
    }
}
