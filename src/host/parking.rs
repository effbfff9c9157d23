//! The sockets and the relay of `parking.js`.

use js_sys::Array;
use wasm_bindgen::prelude::*;
use worker::worker_sys::{DurableObjectNamespace, DurableObjectState};

use crate::domain::TaskId;
use crate::hooks::Thrown;
use crate::protocol::http::{Body, Response};
use crate::service::Sockets;

pub const WATCH_URL: &str = "http://object/watch/";

#[wasm_bindgen(module = "/src/host/parking.js")]
extern "C" {
    #[wasm_bindgen(catch, js_name = socketPair)]
    fn socket_pair() -> Result<JsValue, JsValue>;

    #[wasm_bindgen(catch)]
    fn hold(
        state: &DurableObjectState,
        pair: JsValue,
        tags: Array,
        attached: Option<String>,
    ) -> Result<web_sys::Response, JsValue>;

    #[wasm_bindgen(catch)]
    fn held(state: &DurableObjectState, tag: Option<&str>) -> Result<Array, JsValue>;

    #[wasm_bindgen(catch)]
    fn release(state: &DurableObjectState, tag: Option<&str>) -> Result<(), JsValue>;

    #[wasm_bindgen(catch)]
    pub fn closed(socket: &JsValue, code: u32) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(catch)]
    pub fn relay(
        first: &JsValue,
        namespace: &DurableObjectNamespace,
        name: &str,
        watch_url: &str,
    ) -> Result<JsValue, JsValue>;
}

/// These throw only in an object that has been replaced, whose sockets the runtime has closed.
impl Sockets for DurableObjectState {
    fn hold(&self, tags: &[String], attached: Option<TaskId>) -> Result<Response, Thrown> {
        let tags = tags.iter().map(JsValue::from).collect();
        let response = hold(self, socket_pair()?, tags, attached.map(|task| task.to_string()))?;
        Ok(Response::new(101, Body::Foreign(Box::new(response))))
    }

    fn count(&self, tag: Option<&str>) -> usize {
        held(self, tag).map_or(0, |sockets| sockets.length() as usize)
    }

    fn release(&self, tag: Option<&str>) {
        drop(release(self, tag));
    }
}
