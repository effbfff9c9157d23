//! A request as it arrives: its URL, its caller and its bounded body.

use std::any::Any;
use std::rc::Rc;

use web_sys::Request;

use super::body::Content;
use super::runtime::Deployment;
use crate::domain::Caller;
use crate::hooks::{Hook, Identified};
use crate::protocol::admission::Admission;
use crate::protocol::http;
use crate::protocol::http::Refusal;
use crate::service::Service;
use crate::service::memory::Holder;

pub struct Incoming<'a> {
    pub service: &'a Service,
    pub deployment: &'a Deployment,
    pub request: &'a Request,
    pub method: String,

    origin: String,
    path: String,
    query: String,
    headers: web_sys::Headers,
}

impl<'a> Incoming<'a> {
    pub fn new(service: &'a Service, deployment: &'a Deployment, request: &'a Request) -> Self {
        Self::at(service, deployment, request, &request.url())
    }

    /// The runtime has already parsed the request's `url`, and written it out.
    pub fn at(
        service: &'a Service,
        deployment: &'a Deployment,
        request: &'a Request,
        url: &str,
    ) -> Self {
        let url = url.split_once('#').map_or(url, |(url, _)| url);
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let (origin, path) = url.split_at(origin_of(url).len());
        Self {
            service,
            deployment,
            request,
            method: request.method(),
            origin: origin.into(),
            path: path.into(),
            query: query.into(),
            headers: request.headers(),
        }
    }

    /// The request, for hooks that may outlast this borrow of it.
    pub fn original(&self) -> Rc<dyn Any> {
        Rc::new(Clone::clone(self.request))
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn segments(&self) -> Vec<&str> {
        http::segments(&self.path)
    }

    /// The segments that follow the agent's `basePath`.
    pub fn path(&self) -> Result<Vec<&str>, Refusal> {
        let (mut path, base) = (self.segments(), &self.deployment.base_path);
        let under_base = path.get(..base.len()).is_some_and(|start| start == base);
        under_base.then(|| path.split_off(base.len())).ok_or_else(Refusal::not_found)
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name).ok().flatten()
    }

    pub async fn admission(&self) -> Result<Admission, Refusal> {
        let admission = self.service.hooks.admission().await;
        admission
            .map(Option::unwrap_or_default)
            .map_err(|it| self.service.threw(Hook::Admission, it))
    }

    pub async fn authenticate(&self) -> Result<Caller, Refusal> {
        let identified = self.service.hooks.authenticate(self.request).await;
        match identified.map_err(|error| self.service.threw(Hook::Authenticate, error)) {
            Ok(Identified::Caller(caller)) if self.service.is_sound(&caller) => Ok(caller),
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

    /// Whether the agent's `limit` hook allows this request.
    pub async fn is_within_limit(&self, caller: &Caller) -> Result<bool, Refusal> {
        let passes = self.service.hooks.limit(&caller.into(), self.request).await;
        passes.map_err(|error| self.service.threw(Hook::Limit, error))
    }

    /// Reads a body that has no files, and lends the whole request to a protocol.
    pub async fn read<T>(
        &self,
        holder: Holder,
        serve: impl AsyncFnOnce(&http::Request) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let received = match self.receive(Content::Json, holder).await {
            Ok(received) => received,
            Err(refusal) => return Err(self.discard_body(refusal).await),
        };
        serve(&self.with_body(&received.body, &|name| self.header(name))).await
    }

    pub fn with_body<'b>(
        &'b self,
        body: &'b [u8],
        header: &'b dyn Fn(&str) -> Option<String>,
    ) -> http::Request<'b> {
        let limits = self.service.limits();
        http::Request { method: &self.method, query: &self.query, header, body, limits }
    }
}

pub fn origin_of(url: &str) -> &str {
    url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at)).0
}
