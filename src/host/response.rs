//! A protocol's response, as the runtime's.

use std::rc::Rc;

use wasm_bindgen::JsValue;
use web_sys::{Headers, ResponseInit};

use super::agent::Agent;
use super::{js, stream};
use crate::protocol::http::{Body, Refusal, Response};

const JSON: &[(&str, &str)] =
    &[("content-type", "application/json"), ("cache-control", "no-store")];

/// A proxy that compresses a stream also buffers it.
const EVENTS: &[(&str, &str)] = &[
    ("content-type", "text/event-stream"),
    ("cache-control", "no-cache, no-store, no-transform"),
    ("x-accel-buffering", "no"),
];

pub fn build(agent: &Rc<Agent>, response: Response) -> Result<web_sys::Response, JsValue> {
    let (kind, body) = match response.body {
        Body::Events(reader, encoder) => (EVENTS, stream::events(agent.clone(), reader, encoder)?),
        Body::Pieces(pieces) => (JSON, stream::pieces(agent.clone(), pieces)?),
        _ => return plain(response),
    };
    let init = init(response.status, kind, &response.headers)?;
    web_sys::Response::new_with_opt_readable_stream_and_init(Some(&body), &init)
}

/// A response that does not stream.
pub fn plain(response: Response) -> Result<web_sys::Response, JsValue> {
    let (kind, body) = match &response.body {
        Body::Json(json) => (JSON, Some(json.as_str())),
        _ => (JSON.split_at(1).1, None),
    };
    web_sys::Response::new_with_opt_str_and_init(
        body,
        &init(response.status, kind, &response.headers)?,
    )
}

pub fn refuse(agent: &Agent, refusal: Refusal) -> Result<web_sys::Response, JsValue> {
    if let Some(detail) = &refusal.detail {
        agent.report(&js::error(detail));
    }
    plain(refusal.into())
}

fn init(
    status: u16,
    kind: &[(&str, &str)],
    own: &[(&str, String)],
) -> Result<ResponseInit, JsValue> {
    let headers = Headers::new()?;
    for (name, value) in
        kind.iter().copied().chain(own.iter().map(|(name, value)| (*name, value.as_str())))
    {
        headers.set(name, value)?;
    }
    let init = ResponseInit::new();
    init.set_status(status);
    init.set_headers(&headers);
    Ok(init)
}
