//! The runtime's basics. An import that can throw is declared with `catch`, because an exception
//! that unwinds through wasm ends the instance.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::ReadableStream;

use crate::engine::{Millis, Nonce};

#[wasm_bindgen(module = "/src/host/streams.js")]
extern "C" {
    #[wasm_bindgen(js_name = drain)]
    fn drain_stream(
        stream: &ReadableStream,
        each: &Closure<dyn FnMut(Uint8Array) -> bool>,
    ) -> Promise;

    pub type Outlet;

    #[wasm_bindgen(constructor, catch)]
    pub fn new(wake: &Closure<dyn FnMut()>) -> Result<Outlet, JsValue>;

    #[wasm_bindgen(method, getter)]
    pub fn body(this: &Outlet) -> ReadableStream;

    #[wasm_bindgen(method, getter)]
    pub fn cancelled(this: &Outlet) -> bool;

    #[wasm_bindgen(method, getter)]
    pub fn full(this: &Outlet) -> bool;

    #[wasm_bindgen(method, catch)]
    pub fn write(this: &Outlet, bytes: &[u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    pub fn end(this: &Outlet, whole: bool) -> Result<(), JsValue>;
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = String, catch)]
    fn stringify(value: &JsValue) -> Result<String, JsValue>;

    #[wasm_bindgen(js_name = fetch, catch)]
    pub fn fetch(url: &str, init: &web_sys::RequestInit) -> Result<Promise, JsValue>;
}

pub fn now() -> Millis {
    js_sys::Date::now() as Millis
}

pub fn nonce() -> Result<Nonce, getrandom::Error> {
    let mut nonce = Nonce::default();
    getrandom::fill(&mut nonce).map(|()| nonce)
}

pub fn error(message: &str) -> JsValue {
    js_sys::Error::new(message).into()
}

/// Whatever was thrown, as text.
pub fn describe(thrown: &JsValue) -> String {
    stringify(thrown).unwrap_or_default()
}

/// Awaits a call that may also throw before it returns its promise.
pub async fn settled(promise: Result<Promise, JsValue>) -> Result<JsValue, JsValue> {
    JsFuture::from(promise?).await
}

/// Folds a stream's chunks into `state`, until it ends or `each` breaks off.
pub async fn drain<S: 'static>(
    stream: Option<ReadableStream>,
    state: S,
    each: fn(&mut S, Uint8Array) -> ControlFlow<()>,
) -> Result<S, JsValue> {
    let Some(stream) = stream else { return Ok(state) };
    let shared = Rc::new(Cell::new(Some(state)));
    let slot = shared.clone();
    let on_chunk = Closure::new(move |chunk| {
        let mut state = slot.take();
        let more = state.as_mut().is_some_and(|state| each(state, chunk).is_continue());
        slot.set(state);
        more
    });
    JsFuture::from(drain_stream(&stream, &on_chunk)).await?;
    shared.take().ok_or_else(|| error("a stream was read from within its own reader"))
}

/// A body's bytes. Reading stops one byte past `limit`, which shows that there was more.
pub async fn read_body(body: Option<ReadableStream>, limit: usize) -> Result<Vec<u8>, JsValue> {
    let read = drain(body, (Vec::new(), limit + 1), |(bytes, room), chunk| {
        let chunk =
            if chunk.length() as usize > *room { chunk.subarray(0, *room as u32) } else { chunk };
        let chunk = chunk.to_vec();
        *room -= chunk.len();
        bytes.extend(chunk);
        if *room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Ok(read.await?.0)
}
