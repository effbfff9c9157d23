//! All that touches JavaScript. The npm package's glue calls the two classes here.

mod agent;
mod commands;
mod durable;
mod envelope;
mod front;
mod js;
mod model;
mod object;
mod origin;
mod reader;
mod response;
mod sql;
mod stream;
mod tools;

use std::rc::Rc;

use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;
use worker::worker_sys::DurableObjectState;

use self::agent::{Agent, Callbacks};
use self::object::Object;

/// An agent's definition, and the front that serves it.
#[wasm_bindgen]
pub struct AgentHandle(Rc<Agent>);

#[wasm_bindgen]
impl AgentHandle {
    /// Throws if `config` is not sound, and names the remedy.
    #[wasm_bindgen(constructor)]
    pub fn new(config: &str, callbacks: Callbacks) -> Result<Self, JsError> {
        Ok(Self(Rc::new(Agent::new(config, callbacks).map_err(|problem| JsError::new(&problem))?)))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(&self, request: web_sys::Request, env: JsValue) -> Promise {
        let agent = self.0.clone();
        future_to_promise(
            async move { front::fetch(&agent, &request, &env).await.map(JsValue::from) },
        )
    }

    pub fn session(
        &self,
        state: DurableObjectState,
        env: JsValue,
    ) -> Result<SessionHandle, JsValue> {
        Ok(SessionHandle(Rc::new(Object::new(self.0.clone(), state, env)?)))
    }
}

/// The inside of one session's Durable Object.
#[wasm_bindgen]
pub struct SessionHandle(Rc<Object>);

#[wasm_bindgen]
impl SessionHandle {
    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(&self, request: web_sys::Request) -> Promise {
        let object = self.0.clone();
        future_to_promise(async move { durable::fetch(&object, &request).await.map(JsValue::from) })
    }

    pub fn alarm(&self) {
        self.0.alarm();
    }
}
