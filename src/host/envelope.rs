//! What the front sends to a session's object. It is built afresh, so nothing that a client sent
//! reaches the object unread.

use std::time::Duration;

use js_sys::{Promise, Reflect};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;
use web_sys::{Request, RequestInit, Response};
use worker::Delay;
use worker::worker_sys::DurableObjectNamespace;

use super::agent::Agent;
use super::js;
use crate::engine::{Address, Caller};
use crate::json;
use crate::protocol::http::Refusal;
use crate::protocol::sessions::Operation;

const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(400)];

#[wasm_bindgen]
extern "C" {
    type Stub;

    #[wasm_bindgen(method, catch)]
    fn fetch(this: &Stub, url: &str, init: &RequestInit) -> Result<Promise, JsValue>;
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub caller: Caller,
    pub session: String,
    pub operation: Operation,
}

impl Envelope {
    pub async fn send(&self, agent: &Agent, env: &JsValue) -> Result<Response, Refusal> {
        let namespace = namespace(&agent.binding, env)?;
        let name = Address::of_session(&self.caller.actor_id, &self.session)
            .object_name(&self.caller.tenant_id);
        let init = RequestInit::new();
        init.set_method("POST");
        init.set_body(&json::encode(self).into());
        let mut waits = RETRY_AFTER.into_iter().filter(|_| self.operation.is_idempotent());
        loop {
            // A stub that has failed stays broken, so each try takes a new one.
            let stub = namespace.get_by_name(&name).map(JsCast::unchecked_into::<Stub>);
            let error =
                match js::settled(stub.and_then(|stub| stub.fetch("http://session/", &init))).await
                {
                    Ok(response) => return Ok(response.unchecked_into()),
                    Err(error) => error,
                };
            let says =
                |flag: &str| Reflect::get(&error, &flag.into()).is_ok_and(|flag| flag.is_truthy());
            match waits.next().filter(|_| says("retryable") && !says("overloaded")) {
                Some(wait) => Delay::from(wait).await,
                None => return Err(Refusal::unavailable().because(js::describe(&error))),
            }
        }
    }

    pub async fn receive(request: &Request) -> Result<Self, Refusal> {
        let unreadable = |detail| Refusal::unavailable().because(detail);
        let text =
            js::settled(request.text()).await.map_err(|error| unreadable(js::describe(&error)))?;
        // During a deploy, the front may be of another version.
        serde_json::from_str(&text.as_string().unwrap_or_default())
            .map_err(|_| unreadable("the envelope is of another version".into()))
    }
}

fn namespace(binding: &str, env: &JsValue) -> Result<DurableObjectNamespace, Refusal> {
    let found = Reflect::get(env, &binding.into()).ok().filter(JsValue::is_object);
    found.map(JsCast::unchecked_into).ok_or_else(|| {
        Refusal::misconfigured(format!("env.{binding} is missing; bind the Session class to that name in durable_objects.bindings, and pass env to fetch"))
    })
}
