//! The front door: authenticate, bound the body, find the object.

use wasm_bindgen::JsValue;
use web_sys::Request;

use super::agent::{Agent, Context};
use super::envelope::Envelope;
use super::{js, origin, response};
use crate::engine::Caller;
use crate::json::Json;
use crate::protocol::admission::Admission;
use crate::protocol::http::{self, Body, Refusal, Response};
use crate::protocol::sessions::{Operation, Route};

pub async fn fetch(
    agent: &Agent,
    request: &Request,
    env: &JsValue,
) -> Result<web_sys::Response, JsValue> {
    let url = request.url();
    let front = Front { agent, request, headers: request.headers(), env, url: Url::split(&url) };
    let (served, shared_with) = match agent.origins.check(front.header("origin"), front.url.origin)
    {
        Ok(origin) => (front.serve().await, origin),
        Err(refusal) => (Err(refusal), None),
    };
    let response = served.or_else(|refusal| response::refuse(agent, refusal))?;
    shared_with
        .map_or_else(|| Ok(Clone::clone(&response)), |origin| origin::share(&response, &origin))
}

struct Front<'a> {
    agent: &'a Agent,
    request: &'a Request,
    headers: web_sys::Headers,
    env: &'a JsValue,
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
        let (method, limits) = (self.request.method(), self.agent.limits());
        let segments = http::segments(self.url.path);
        let (base, path) =
            segments.split_at_checked(self.agent.base_path.len()).ok_or_else(Refusal::not_found)?;
        if base != self.agent.base_path {
            return Err(Refusal::not_found());
        }
        if let Some(response) = self.serve_anyone(&method, path) {
            return response::plain(response).map_err(|error| self.failed(&error));
        }
        let caller = self.identify().await?;
        let route = Route::find(&method, path, limits)?;
        let body = if route.has_body { self.body().await? } else { Vec::new() };
        let request = http::Request {
            query: self.url.query,
            header: &|name| self.header(name),
            body: &body,
            limits,
        };
        let mut operation = route.parse(&request)?;
        if let Operation::Submit(submit) = &mut operation {
            submit.context = self.context(&caller).await?;
        }
        Envelope { caller, session: route.session, operation }.send(self.agent, self.env).await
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
        if self.agent.policy.single_user {
            let admission = self.call::<Option<Admission>>("admission", Context::default()).await;
            let admission = admission.map_err(|error| self.failed(&error))?.unwrap_or_default();
            return admission.admit(self.header("authorization").as_deref());
        }
        let caller = self.call::<Option<Caller>>("authenticate", Context::default()).await;
        let caller = caller.inspect_err(|error| self.agent.report(error)).ok().flatten();
        let caller = caller.ok_or_else(Refusal::unauthorized)?;
        let fits = |id: &String| (1..=self.agent.limits().id_bytes).contains(&id.len());
        if fits(&caller.tenant_id) && fits(&caller.actor_id) {
            Ok(caller)
        } else {
            Err(Refusal::unauthorized().because(
                "authenticate gave an id that is empty, or longer than limits.idBytes".into(),
            ))
        }
    }

    async fn body(&self) -> Result<Vec<u8>, Refusal> {
        let limit = self.agent.limits().body_bytes;
        let declared = self.header("content-length").and_then(|length| length.parse::<u64>().ok());
        if declared.is_some_and(|length| length > limit as u64) {
            // A client whose upload is cut off may never read the answer.
            if let Some(body) = self.request.body() {
                drop(js::settled(Ok(js::discard(&body))).await);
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
        if !self.agent.has_context {
            return Ok(None);
        }
        self.call("context", caller.into()).await.map_err(|error| self.failed(&error))
    }

    async fn call<T: serde::de::DeserializeOwned>(
        &self,
        name: &str,
        context: Context<'_>,
    ) -> Result<T, JsValue> {
        self.agent.call(name, &context, self.env, self.request).await
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name).ok().flatten()
    }

    fn failed(&self, error: &JsValue) -> Refusal {
        self.agent.report(error);
        Refusal::internal()
    }
}
