//! All that touches JavaScript. The npm package's glue calls the `…Handle` classes here.

mod body;
mod bucket;
mod bytes;
mod discovery;
mod executor;
mod foreign;
mod gateway;
mod hooks;
mod incoming;
mod js;
mod model;
mod object;
mod origin;
mod parking;
mod prompt;
mod response;
mod runtime;
mod stream;
mod supplied;

use std::rc::Rc;

use js_sys::Promise;
use wasm_bindgen::prelude::*;
use web_sys::Blob;
use worker::worker_sys::DurableObjectState;

use self::hooks::{Dispatcher, JsHooks};
use self::incoming::Incoming;
use self::object::DurableObject;
use self::runtime::{Deployment, Runtime};
#[cfg(feature = "agent")]
pub use self::{bucket::of as bucket_of, hooks::Abort};
use crate::hooks::{Config, Hooks};
use crate::json;
use crate::protocol::http::Bytes;
use crate::protocol::http::{Body, Refusal, Response};
use crate::service::gateway::Attachments;
use crate::service::gateway::application;
use crate::service::memory::Memory;
use crate::service::{Agent, DirectoryObject, Service, SessionObject};

/// Binds an agent's hooks to the `env` of one request or object.
type BindHooks = Box<dyn Fn(JsValue) -> Rc<dyn Hooks>>;

thread_local! {
static MEMORY: Rc<Memory> = Rc::default();
}

/// An agent's definition, and the entry that serves it.
#[wasm_bindgen]
pub struct AgentHandle {
    agent: Rc<Agent>,
    deployment: Rc<Deployment>,
    bind: BindHooks,
}

impl AgentHandle {
    /// Validates `config`.
    pub fn with_hooks(config: Config, bind: BindHooks) -> Result<Self, String> {
        let deployment = Rc::new(Deployment::new(&config)?);
        let mut agent = Agent::new(config)?;
        agent.memory = MEMORY.with(Rc::clone);
        Ok(Self { agent: Rc::new(agent), deployment, bind })
    }

    /// Settles an outside job. Fails as [`act`](Self::act) does.
    #[cfg(feature = "agent")]
    pub async fn settle(
        &self,
        env: JsValue,
        caller: &crate::Caller,
        action_id: &str,
        outcome: Result<String, String>,
    ) -> Result<(), JsValue> {
        let (service, act) =
            (self.service(env), application::Act::Settle { action_id: action_id.into(), outcome });
        let done = match service.is_sound(caller) {
            true => application::perform(&service, caller, act, Attachments::default()).await,
            false => Err(Refusal::unauthorized()),
        };
        value_of(&service, done, false).await.map(drop)
    }
}

#[wasm_bindgen]
impl AgentHandle {
    /// Throws if `config` is invalid, naming the remedy.
    #[wasm_bindgen(constructor)]
    pub fn new(config: &str, dispatcher: Dispatcher) -> Result<Self, JsError> {
        let bind: BindHooks =
            Box::new(move |env| Rc::new(JsHooks { dispatcher: dispatcher.clone(), env }));
        let agent = Config::parse(config).and_then(|config| Self::with_hooks(config, bind));
        agent.map_err(|problem| JsError::new(&problem))
    }

    /// With a `caller`, the application has authenticated the request itself.
    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(
        &self,
        request: web_sys::Request,
        env: JsValue,
        caller: Option<String>,
        surface: Option<String>,
    ) -> Promise {
        let (mut service, deployment) = (self.service(env), self.deployment.clone());
        service.surface = surface.map(Rc::from);
        if self.agent.policy.tracing.is_some() {
            let header = request.headers().get("traceparent").ok().flatten();
            service.traceparent = service.traced(header.as_deref());
        }
        js::promise(async move {
            let url = request.url();
            service.site = deployment.site(incoming::origin_of(&url));
            gateway::fetch(&Incoming::at(&service, &deployment, &request, &url), caller)
                .await
                .map(JsValue::from)
        })
    }

    /// Runs an `agent.as` call, with the `Blob` of an upload. A download gives its `Response`.
    /// A refusal rejects with its status, code and error.
    #[wasm_bindgen(unchecked_return_type = "Promise<unknown>")]
    #[expect(clippy::too_many_arguments, reason = "each crosses from JavaScript by itself")]
    pub fn act(
        &self,
        env: JsValue,
        caller: String,
        surface: String,
        act: String,
        blob: Option<Blob>,
        is_download: bool,
        traceparent: Option<String>,
    ) -> Promise {
        let mut service = self.service(env);
        service.surface = Some(surface.into());
        service.traceparent = service.traced(traceparent.as_deref());
        let bytes =
            blob.map(|it| Bytes { length: it.size() as u64, body: Box::new(JsValue::from(it)) });
        let attachments = bytes.map(Attachments::of_upload).unwrap_or_default();
        js::promise(async move {
            let done = async {
                let act = json::parse(&act).map_err(|error| {
                    Refusal::invalid(format!("an argument is malformed: {error}"))
                })?;
                application::perform(&service, &service.vouched(&caller)?, act, attachments).await
            };
            value_of(&service, done.await, is_download).await
        })
    }

    pub fn session(
        &self,
        state: DurableObjectState,
        env: JsValue,
    ) -> Result<SessionHandle, JsValue> {
        let (service, object) = (self.service(env), Rc::new(DurableObject::new(state)?));
        Ok(SessionHandle(Rc::new((SessionObject::new(service.clone(), object), service))))
    }

    pub fn directory(
        &self,
        state: DurableObjectState,
        env: JsValue,
    ) -> Result<DirectoryHandle, JsValue> {
        let (service, object) = (self.service(env), Rc::new(DurableObject::new(state)?));
        Ok(DirectoryHandle(Rc::new((DirectoryObject::new(service.clone(), object), service))))
    }

    fn service(&self, env: JsValue) -> Service {
        let platform = Rc::new(Runtime { deployment: self.deployment.clone(), env: env.clone() });
        Service::new(
            self.agent.clone(),
            (self.bind)(env),
            platform,
            self.deployment.own_site.clone(),
        )
    }
}

/// What `agent.as` gives for `done`. The body is read in JavaScript, since it may be large and wasm
/// memory never shrinks.
async fn value_of(
    service: &Service,
    done: Result<Response, Refusal>,
    is_download: bool,
) -> Result<JsValue, JsValue> {
    if let Ok(Response { body: Body::Empty, .. }) = done {
        return Ok(JsValue::UNDEFINED);
    }
    let mut response = response::build(service, done)?;
    if is_download && response.ok() {
        return Ok(response.into());
    }
    let value = match js::settled(response.json()).await {
        Ok(value) if response.ok() => return Ok(value),
        Ok(refusal) => refusal,
        Err(error) => {
            response = response::build(service, Err(runtime::unavailable(&error)))?;
            js::settled(response.json()).await?
        }
    };
    js_sys::Reflect::set(&value, &"status".into(), &response.status().into())?;
    Err(value)
}

/// Serves a call from the gateway, the relay or another object.
fn receive<O: 'static>(
    object: Rc<(O, Service)>,
    request: web_sys::Request,
    url: &str,
    watch: fn(&O, &str) -> Result<Response, Refusal>,
    serve: impl AsyncFnOnce(&O, String) -> Result<Response, Refusal> + 'static,
) -> Promise {
    let watched = runtime::message_in(url, parking::WATCH_URL);
    js::promise(async move {
        let served = match watched {
            Some(message) => watch(&object.0, &message),
            None => match runtime::received(request.text()).await {
                Ok(message) => serve(&object.0, message.as_string().unwrap_or_default()).await,
                Err(refusal) => Err(refusal),
            },
        };
        response::build(&object.1, served).map(JsValue::from)
    })
}

/// The inside of one session's Durable Object.
#[wasm_bindgen]
pub struct SessionHandle(Rc<(SessionObject, Service)>);

#[wasm_bindgen]
impl SessionHandle {
    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(&self, request: web_sys::Request) -> Promise {
        let url = request.url();
        let Some(message) = runtime::message_in(&url, runtime::UPLOAD_URL) else {
            return receive(
                self.0.clone(),
                request,
                &url,
                SessionObject::watch,
                async |object, message| object.receive(message).await,
            );
        };
        let object = self.0.clone();
        js::promise(async move {
            let served = object.0.receive_file(&message, &JsValue::from(request.body())).await;
            response::build(&object.1, served).map(JsValue::from)
        })
    }

    pub fn alarm(&self) {
        self.0.0.alarm();
    }

    /// Aborts the turn of a parked stream whose client has gone, if that turn needs its stream.
    #[wasm_bindgen(js_name = webSocketClose)]
    pub fn web_socket_close(&self, socket: &JsValue, code: u32) -> Result<(), JsValue> {
        if let Some(task) = parking::closed(socket, code)?.and_then(|task| task.parse().ok()) {
            self.0.0.0.hang_up(task);
        }
        Ok(())
    }
}

/// The inside of one directory's Durable Object.
#[wasm_bindgen]
pub struct DirectoryHandle(Rc<(DirectoryObject, Service)>);

#[wasm_bindgen]
impl DirectoryHandle {
    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(&self, request: web_sys::Request) -> Promise {
        let (url, watch) = (request.url(), DirectoryObject::watch);
        receive(self.0.clone(), request, &url, watch, async |object, message| {
            object.receive(&message).await
        })
    }

    #[wasm_bindgen(js_name = webSocketClose)]
    pub fn web_socket_close(&self, socket: &JsValue, code: u32) -> Result<(), JsValue> {
        parking::closed(socket, code).map(drop)
    }

    pub fn alarm(&self) -> Result<(), JsError> {
        Ok(self.0.0.alarm()?)
    }
}
