//! Any AI SDK language model. `js/models/bridge.ts` calls it, and relays its stream or error.

mod decode;
mod request;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use self::request::transcript;
use super::{Adapter, Rejection, Route, failure};
use crate::domain::{Cause, Millis};
use crate::engine::Failure;
use crate::json;

pub(super) const ADAPTER: Adapter = Adapter {
    name: "aiSdk",
    window: 128_000,
    output: 8192,
    reserved: &[],
    route: |_| Ok(Route::Bridge),
    body: |config, conversation, _| request::options(config, conversation),
    format: |_| Box::<decode::Parts>::default(),
};

/// The errors with which a model refuses to make a request at all.
const UNSENT: [&str; 6] = [
    "AI_LoadAPIKeyError",
    "AI_LoadSettingError",
    "AI_NoSuchModelError",
    "AI_InvalidArgumentError",
    "AI_InvalidPromptError",
    UNSUPPORTED,
];
const UNSUPPORTED: &str = "AI_UnsupportedFunctionalityError";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Thrown {
    name: String,
    status: Option<u16>,
    headers: BTreeMap<String, String>,
    body: String,
}

/// Classifies an error that a model threw, as the bridge serialized it.
pub fn failure(thrown: &str, has_files: bool, now: Millis) -> Failure {
    let Thrown { name, status, headers, body } = json::parse(thrown).unwrap_or_default();
    let header = &|name: &str| headers.get(name).cloned();
    let body = body.as_bytes();
    match status {
        Some(status) => Rejection { status, header, body }.into_failure(now),
        None if has_files && name == UNSUPPORTED => {
            Failure { cause: Cause::Rejected, detail: name, ..failure::in_stream(body) }
        }
        None if UNSENT.contains(&name.as_str()) => {
            Failure { cause: Cause::Setup, detail: name, ..failure::in_stream(body) }
        }
        None => failure::in_stream(body),
    }
}
