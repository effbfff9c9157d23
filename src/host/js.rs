//! The runtime's basics. An import that can throw is declared with `catch`, because an exception
//! that unwinds through wasm ends the instance.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;

use futures::future::FutureExt;
use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortSignal, Headers, ReadableStream, RequestInit, RequestRedirect, Response};

use super::executor;
use crate::domain::Millis;

#[wasm_bindgen(module = "/src/host/streams.js")]
extern "C" {
    #[wasm_bindgen(js_name = drain, catch)]
    fn drain_stream(
        stream: &ReadableStream,
        each: &Closure<dyn FnMut(Uint8Array) -> bool>,
        is_tokens: bool,
    ) -> Result<Promise, JsValue>;

    pub type StreamWriter;

    #[wasm_bindgen(constructor, catch)]
    pub fn new(wake: &Closure<dyn FnMut()>) -> Result<StreamWriter, JsValue>;

    #[wasm_bindgen(method, getter)]
    pub fn body(this: &StreamWriter) -> ReadableStream;

    #[wasm_bindgen(method, getter)]
    pub fn cancelled(this: &StreamWriter) -> bool;

    #[wasm_bindgen(method, getter)]
    pub fn full(this: &StreamWriter) -> bool;

    #[wasm_bindgen(method, catch)]
    pub fn write(this: &StreamWriter, bytes: &[u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    pub fn end(this: &StreamWriter, whole: bool) -> Result<(), JsValue>;
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = String, catch)]
    fn stringify(value: &JsValue) -> Result<String, JsValue>;

    #[wasm_bindgen(js_name = fetch, catch)]
    fn fetch(url: &str, init: &RequestInit) -> Result<Promise, JsValue>;

    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn performance_now() -> f64;
}

pub fn now() -> Millis {
    executor::now().unwrap_or_else(|_| js_sys::Date::now()) as Millis
}

/// Monotonic time, for measuring a wait within one request.
pub fn monotonic() -> Millis {
    performance_now() as Millis
}

/// Lets other requests be served in the middle of long work.
pub async fn pause() {
    let _ = settled(executor::pause()).await;
}

pub fn error(message: &str) -> JsValue {
    js_sys::Error::new(message).into()
}

/// Whatever was thrown, as text.
pub fn describe(thrown: &JsValue) -> String {
    stringify(thrown).unwrap_or_default()
}

pub fn promise(future: impl Future<Output = Result<JsValue, JsValue>> + 'static) -> Promise {
    executor::start(future.boxed_local())
}

/// Runs `future` in the background.
pub fn spawn(future: impl Future<Output = ()> + 'static) {
    drop(promise(future.map(|()| Ok(JsValue::UNDEFINED))));
}

/// Awaits a call that may also throw before it returns its promise.
pub async fn settled(promise: Result<Promise, JsValue>) -> Result<JsValue, JsValue> {
    JsFuture::from(promise?).await
}

/// Calls `each` with `state` and each chunk of `stream`, until it ends, fails or `each` breaks.
pub async fn drain<S: 'static>(
    stream: Option<ReadableStream>,
    is_tokens: bool,
    state: &Rc<RefCell<S>>,
    each: fn(&mut S, Uint8Array) -> ControlFlow<()>,
) -> Result<(), JsValue> {
    let Some(stream) = stream else { return Ok(()) };
    let state = state.clone();
    let on_chunk = Closure::new(move |chunk| each(&mut state.borrow_mut(), chunk).is_continue());
    settled(drain_stream(&stream, &on_chunk, is_tokens)).await.map(drop)
}

/// A body's bytes. Reading stops one byte past `limit`, which shows that there was more.
pub async fn read_body(body: Option<ReadableStream>, limit: usize) -> Result<Vec<u8>, JsValue> {
    let state = Rc::new(RefCell::new((Vec::new(), limit + 1)));
    drain(body, false, &state, |(bytes, room), chunk| {
        let chunk = chunk.subarray(0, *room as u32).to_vec();
        *room = room.saturating_sub(chunk.len());
        bytes.extend(chunk);
        if *room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
    .await?;
    Ok(state.take().0)
}

pub enum PostError {
    /// The header of this name holds a character that HTTP does not allow.
    Header(String),
    Network(JsValue),
}

pub fn set_body(init: &RequestInit, body: &JsValue) {
    init.set_body(body);
    if !body.is_string() {
        // Node wants this with a stream. A plain object takes any key.
        let _ = js_sys::Reflect::set(init, &"duplex".into(), &"half".into());
    }
}

/// Follows no redirect, which would hand the request's credentials to whoever it names.
pub async fn post(
    url: &str,
    pairs: &[(String, String)],
    body: JsValue,
    signal: &AbortSignal,
) -> Result<Response, PostError> {
    let headers = Headers::new().map_err(PostError::Network)?;
    for (name, value) in pairs {
        // The runtime's own message would quote the value, which may be a secret.
        headers.set(name, value).map_err(|_| PostError::Header(name.clone()))?;
    }
    let init = RequestInit::new();
    init.set_method("POST");
    init.set_headers(&headers);
    set_body(&init, &body);
    init.set_signal(Some(signal));
    init.set_redirect(RequestRedirect::Manual);
    let sent = fetch(url, &init);
    drop((init, body));
    settled(sent).await.map(JsCast::unchecked_into).map_err(PostError::Network)
}
