//! Converts a protocol's response to the runtime's `Response`.

use std::thread::LocalKey;

use js_sys::{JsString, Object, Reflect};
use wasm_bindgen::prelude::*;
use web_sys::ResponseInit;

use super::stream;
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::stream::MAY_PARK;
use crate::service::Service;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = Response)]
    type TextResponse;

    /// `web_sys` would have the text pass through wasm.
    #[wasm_bindgen(constructor, js_class = Response, catch)]
    fn new(text: &JsString, init: &ResponseInit) -> Result<TextResponse, JsValue>;
}

type Fixed = LocalKey<Object>;

const NO_STORE: (&str, &str) = ("cache-control", "no-store");
const EVENT_STREAM: (&str, &str) = ("content-type", "text/event-stream");

// Made once, since each string that crosses to JavaScript is a call into the runtime.
thread_local! {
    static EMPTY: Object = with(Object::new(), [NO_STORE]);
    static JSON: Object = with(Object::new(), [("content-type", "application/json"), NO_STORE]);
    static EVENT_BATCH: Object = with(Object::new(), [EVENT_STREAM, NO_STORE]);
    /// A proxy that compresses a stream also buffers it.
    static EVENTS: Object = with(Object::new(), [
        EVENT_STREAM,
        ("cache-control", "no-cache, no-store, no-transform"),
        ("x-accel-buffering", "no"),
    ]);
}

fn with<'a>(headers: Object, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> Object {
    for (name, value) in more {
        // A plain object takes any key.
        let _ = Reflect::set(&headers, &name.into(), &value.into());
    }
    headers
}

pub fn build(
    service: &Service,
    served: Result<Response, Refusal>,
) -> Result<web_sys::Response, JsValue> {
    let Response { status, headers: own, body } = served.unwrap_or_else(|refusal| {
        service.note("request.failed", &refusal);
        refusal.into()
    });
    let status =
        if matches!(&body, Body::Events(reader) if reader.may_park()) { MAY_PARK } else { status };
    let init = |fixed: &'static Fixed| {
        // A plain object, since the runtime copies it anyway and a `Headers` costs more.
        let mut headers = fixed.with(Object::clone);
        if !own.is_empty() {
            headers = with(
                Object::assign(&Object::new(), &headers),
                own.iter().map(|(name, value)| (*name, value.as_str())),
            );
        }
        let init = ResponseInit::new();
        init.set_status(status);
        init.set_headers(&headers);
        init
    };
    let whole = |text, fixed| web_sys::Response::new_with_opt_str_and_init(text, &init(fixed));
    let streamed = |body, fixed| {
        web_sys::Response::new_with_opt_readable_stream_and_init(Some(&body), &init(fixed))
    };
    let stream_ms = service.limits().stream_ms;
    match body {
        Body::Empty => whole(None, &EMPTY),
        Body::Json(ref json) => whole(Some(json), &JSON),
        Body::EventBatch(ref events) => whole(Some(events), &EVENT_BATCH),
        Body::Pieces(pieces) => {
            streamed(stream::pieces(service.clone(), pieces, "", stream_ms)?, &JSON)
        }
        Body::Messages(messages) => streamed(
            stream::pieces(service.clone(), messages, stream::HEARTBEAT, stream_ms)?,
            &EVENTS,
        ),
        Body::Progress(reports) => streamed(
            stream::pieces(service.clone(), reports, stream::HEARTBEAT, u64::MAX)?,
            &EVENTS,
        ),
        Body::Events(reader) => streamed(stream::events(service.clone(), reader)?, &EVENTS),
        Body::Foreign(foreign) => match foreign.downcast::<web_sys::Response>() {
            Ok(response) => Ok(*response),
            Err(text) => TextResponse::new(
                &*text.downcast::<JsString>().map_err(|_| JsValue::NULL)?,
                &init(&JSON),
            )
            .map(JsCast::unchecked_into),
        },
    }
}
