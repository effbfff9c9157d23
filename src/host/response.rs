//! A protocol's response, as the runtime's.

use js_sys::{Object, Reflect};
use wasm_bindgen::JsValue;
use web_sys::ResponseInit;

use super::agent::Host;
use super::stream;
use crate::protocol::http::{Body, Refusal, Response};

type Fixed = &'static [(&'static str, &'static str)];

const EMPTY: Fixed = &[("cache-control", "no-store")];
const JSON: Fixed = &[("content-type", "application/json"), ("cache-control", "no-store")];
const EVENT_BATCH: Fixed = &[("content-type", "text/event-stream"), ("cache-control", "no-store")];

/// A proxy that compresses a stream also buffers it.
const EVENTS: Fixed = &[
    ("content-type", "text/event-stream"),
    ("cache-control", "no-cache, no-store, no-transform"),
    ("x-accel-buffering", "no"),
];

pub fn build(host: &Host, served: Result<Response, Refusal>) -> Result<web_sys::Response, JsValue> {
    let Response { status, headers: own, body } = served.unwrap_or_else(|refusal| {
        host.note("request.failed", &refusal);
        refusal.into()
    });
    let init = |fixed: Fixed| {
        // A `Headers` would be one more of the runtime's objects to make, copy and collect.
        let headers = Object::new();
        for (name, value) in
            fixed.iter().copied().chain(own.iter().map(|(name, value)| (*name, value.as_str())))
        {
            Reflect::set(&headers, &name.into(), &value.into())?;
        }
        let init = ResponseInit::new();
        init.set_status(status);
        init.set_headers(&headers);
        Ok::<_, JsValue>(init)
    };
    let whole = |text, fixed| web_sys::Response::new_with_opt_str_and_init(text, &init(fixed)?);
    let streamed = |body, fixed| {
        web_sys::Response::new_with_opt_readable_stream_and_init(Some(&body), &init(fixed)?)
    };
    match body {
        Body::Empty => whole(None, EMPTY),
        Body::Json(ref json) => whole(Some(json), JSON),
        Body::EventBatch(ref events) => whole(Some(events), EVENT_BATCH),
        Body::Pieces(pieces) => streamed(stream::pieces(host.clone(), pieces, "")?, JSON),
        Body::Messages(messages) => {
            streamed(stream::pieces(host.clone(), messages, stream::HEARTBEAT)?, EVENTS)
        }
        Body::Events(reader, encoder) => {
            streamed(stream::events(host.clone(), reader, encoder)?, EVENTS)
        }
    }
}

/// A response that the front makes itself.
pub fn local(host: &Host, response: Response) -> Result<web_sys::Response, Refusal> {
    build(host, Ok(response)).map_err(|error| host.failed("request.failed", &error))
}
