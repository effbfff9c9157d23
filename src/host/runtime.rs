//! The service layer's [`Platform`], on a runtime with Durable Objects.

use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use js_sys::{JsString, Promise, Reflect};
use wasm_bindgen::prelude::*;
use web_sys::RequestInit;
use worker::Delay;
use worker::worker_sys::DurableObjectNamespace;

use super::hooks::Abort;
use super::model::ModelCall;
use super::origin::Origins;
use super::{bytes, js, origin, parking, stream};
use crate::domain::{Millis, Nonce};
use crate::engine::Completion;
use crate::hooks::{Config, Context, Signal, Thrown};
use crate::protocol::http::{Body, Bytes, Lazy, Refusal, Response};
use crate::protocol::stream::MAY_PARK;
use crate::service::{Attempt, Class, ModelOutcome, Platform, Service};

pub const UPLOAD_URL: &str = "http://object/upload/";
const RETRY_AFTER_MS: [u64; 2] = [50, 400];

#[wasm_bindgen]
extern "C" {
    type Stub;

    #[wasm_bindgen(method, catch)]
    fn fetch(this: &Stub, url: &str, init: &RequestInit) -> Result<Promise, JsValue>;
}

/// The options that say where an agent is deployed.
pub struct Deployment {
    session_binding: String,
    directory_binding: String,
    push_origins: Vec<String>,
    pub base_path: Vec<String>,
    pub origins: Origins,
    /// The URL that our routes follow when no request says. Without `publicUrl`, it is only a path.
    pub own_site: Rc<str>,
}

impl Deployment {
    /// Validates `config`.
    pub fn new(config: &Config) -> Result<Self, String> {
        let push_origins = config.a2a.iter().flat_map(|card| &card.push_origins);
        let origins = Origins::new(config.public_url.as_deref(), &config.allowed_origins)?;
        let mut deployment = Self {
            session_binding: config.session_binding.clone(),
            directory_binding: config.directory_binding.clone(),
            push_origins: push_origins
                .map(|url| origin::origin_of("a2a.pushOrigins", url))
                .collect::<Result<_, _>>()?,
            base_path: crate::protocol::http::segments(&config.base_path)
                .into_iter()
                .map(String::from)
                .collect(),
            origins,
            own_site: Rc::default(),
        };
        deployment.own_site = deployment.site("");
        Ok(deployment)
    }

    /// The URL that our routes follow, for a request to the origin `served_at`.
    pub fn site(&self, served_at: &str) -> Rc<str> {
        let path = self.base_path.iter().flat_map(|segment| ["/", segment]);
        String::from_iter([self.origins.own(served_at)].into_iter().chain(path)).into()
    }
}

pub struct Runtime {
    pub deployment: Rc<Deployment>,
    pub env: JsValue,
}

impl Runtime {
    fn namespace(&self, class: Class) -> Result<DurableObjectNamespace, Refusal> {
        let (class, name) = match class {
            Class::Session => ("Session", &self.deployment.session_binding),
            Class::Directory => ("Directory", &self.deployment.directory_binding),
        };
        let found = Reflect::get(&self.env, &name.as_str().into()).ok().filter(JsValue::is_object);
        found.map(JsCast::unchecked_into).ok_or_else(|| {
            Refusal::misconfigured(format!(
                "env.{name} is missing; bind the {class} class to that name in durable_objects.bindings, and pass env to fetch"
            ))
        })
    }
}

#[async_trait(?Send)]
impl Platform for Runtime {
    fn now(&self) -> Millis {
        js::now()
    }

    fn nonce(&self) -> Result<Nonce, Refusal> {
        let mut nonce = Nonce::default();
        getrandom::fill(&mut nonce)
            .map(|()| nonce)
            .map_err(|error| Refusal::internal().because(error.to_string()))
    }

    fn sleep(&self, ms: u64) -> LocalBoxFuture<'static, ()> {
        Delay::from(Duration::from_millis(ms)).boxed_local()
    }

    async fn pause(&self) {
        js::pause().await;
    }

    fn signal(&self) -> Result<Rc<dyn Signal>, Thrown> {
        Ok(Rc::new(Abort::new()?))
    }

    fn check_binding(&self, class: Class) -> Result<(), Refusal> {
        self.namespace(class).map(drop)
    }

    async fn call(
        &self,
        class: Class,
        name: &str,
        message: String,
        idempotent: bool,
    ) -> Result<Response, Refusal> {
        let (namespace, init) = (self.namespace(class)?, RequestInit::new());
        init.set_method("POST");
        init.set_body(&message.into());
        let mut waits = RETRY_AFTER_MS.into_iter().filter(|_| idempotent);
        loop {
            // A stub that has failed stays broken, so each try takes a new one.
            let stub = namespace.get_by_name(name).map(JsCast::unchecked_into::<Stub>);
            let error =
                match js::settled(stub.and_then(|it| it.fetch("http://object/", &init))).await {
                    Ok(response) => return relayed(response, &namespace, name),
                    Err(error) => error,
                };
            let says =
                |flag: &str| Reflect::get(&error, &flag.into()).is_ok_and(|flag| flag.is_truthy());
            match waits.next().filter(|_| says("retryable") && !says("overloaded")) {
                Some(wait) => self.sleep(wait).await,
                None => return Err(unavailable(&error)),
            }
        }
    }

    async fn upload(&self, name: &str, message: &str, bytes: Bytes) -> Result<Response, Refusal> {
        let (namespace, init) = (self.namespace(Class::Session)?, RequestInit::new());
        init.set_method("PUT");
        let sent = bytes::stream_of(&*bytes.body).and_then(|body| {
            js::set_body(&init, &body);
            let stub: Stub = namespace.get_by_name(name)?.unchecked_into();
            stub.fetch(&format!("{UPLOAD_URL}{}", hex::encode(message)), &init)
        });
        js::settled(sent).await.map(foreign).map_err(|error| unavailable(&error))
    }

    fn read(&self, body: &dyn Any) -> Lazy<Vec<u8>> {
        bytes::chunks(body)
    }

    fn stream(&self, service: &Service, chunks: Lazy<Vec<u8>>) -> Result<Box<dyn Any>, Thrown> {
        Ok(Box::new(JsValue::from(stream::pieces(service.clone(), chunks, "", u64::MAX)?)))
    }

    async fn text(&self, body: Body) -> Result<String, Refusal> {
        Ok(js_text(body).await?.as_string().unwrap_or_default())
    }

    async fn concat(&self, first: Body, second: Body) -> Result<Body, Refusal> {
        let joined = js_text(first).await?.concat(&js_text(second).await?.into());
        Ok(Body::Foreign(Box::new(joined)))
    }

    fn may_push(&self, url: &str) -> bool {
        origin::is_among(url, &self.deployment.push_origins)
    }

    async fn push(
        &self,
        url: &str,
        headers: &[(String, String)],
        body: &str,
        signal: &dyn Signal,
    ) -> bool {
        let Some(signal) = Abort::signal_of(signal) else { return false };
        let Ok(response) = js::post(url, headers, body.into(), signal).await else { return false };
        drop(js::read_body(response.body(), 0).await);
        response.ok()
    }

    async fn call_model(
        &self,
        service: &Service,
        attempt: Rc<dyn Attempt>,
        context: Context<'_>,
        abort: &dyn Signal,
    ) -> ModelOutcome<Completion> {
        let Some(signal) = Abort::signal_of(abort) else { return Ok(None) };
        ModelCall { service, attempt, context, abort, signal }.make().await
    }
}

fn foreign(response: JsValue) -> Response {
    let response: web_sys::Response = response.unchecked_into();
    Response::new(response.status(), Body::Foreign(Box::new(response)))
}

/// A response, behind the relay if its stream may park.
fn relayed(
    mut response: JsValue,
    from: &DurableObjectNamespace,
    name: &str,
) -> Result<Response, Refusal> {
    if response.unchecked_ref::<web_sys::Response>().status() == MAY_PARK {
        response = parking::relay(&response, from, name, parking::WATCH_URL)
            .map_err(|error| unavailable(&error))?;
    }
    Ok(foreign(response))
}

/// The message that follows `prefix` in the URL of an upload or a watch. Any other call's is its body.
pub fn message_in(url: &str, prefix: &str) -> Option<String> {
    String::from_utf8(hex::decode(url.strip_prefix(prefix)?).ok()?).ok()
}

/// A body's text, which stays in JavaScript.
async fn js_text(body: Body) -> Result<JsString, Refusal> {
    match body {
        Body::Json(text) => Ok(text.into()),
        Body::Foreign(foreign) => match foreign.downcast::<web_sys::Response>() {
            Ok(response) => received(response.text()).await,
            Err(text) => text.downcast().map(|text| *text).map_err(|_| Refusal::internal()),
        },
        _ => Err(Refusal::internal()),
    }
}

/// What another object sent, given the promise of its text.
pub async fn received(text: Result<Promise, JsValue>) -> Result<JsString, Refusal> {
    js::settled(text).await.map(JsCast::unchecked_into).map_err(|error| unavailable(&error))
}

pub fn unavailable(error: &JsValue) -> Refusal {
    Refusal::unavailable()
        .because("a call to an object failed".into())
        .quoting(&js::describe(error))
}
