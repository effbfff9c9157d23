//! Workers AI, through its binding. It takes chat completions, and answers in kind or in a form of
//! its own.

use super::openai::{self, Dialect};
use super::{Adapter, Rejection, Route};
use crate::engine::Failure;
use crate::json;

/// Some models stop after 256 tokens unless they are told otherwise.
const MAX_TOKENS: u64 = 4096;

pub(super) const ADAPTER: Adapter = Adapter {
    name: "workersAI",
    window: 24_000,
    output: MAX_TOKENS,
    reserved: openai::ADAPTER.reserved,
    route: |config| Ok(Route::Binding(config.name().into())),
    body: |config, conversation, window| {
        let limit = MAX_TOKENS.min(window.div_ceil(5));
        let limit = Some(&limit).filter(|_| !config.sets("max_completion_tokens"));
        let defaults = json::object().maybe("max_tokens", limit);
        openai::body(config, defaults, conversation, Dialect::WorkersAi).into_text()
    },
    format: |limits| Box::new(openai::Chunks::new(Dialect::WorkersAi, limits)),
};

/// Wraps a non-streamed answer as an event stream.
pub fn as_stream(answer: &str) -> String {
    format!("data: {answer}\n\ndata: [DONE]\n\n")
}

/// Classifies an error that the binding threw, such as `AiError: 3040: Capacity exceeded`.
pub fn failure(thrown: &str) -> Failure {
    let code = thrown.split(':').find_map(|piece| piece.trim().parse::<u16>().ok());
    let status = match code {
        // The day's allowance is spent.
        Some(3036) => 402,
        Some(3040) => 429,
        Some(3023 | 3041 | 5016 | 5018 | 10000) => 403,
        Some(3006) => 413,
        Some(3003 | 3039 | 3042 | 5004..=5007 | 5019) => 400,
        _ => 503,
    };
    let rejection = Rejection { status, header: &|_| None, body: thrown.as_bytes() };
    let code = code.map_or_else(String::new, |code| format!(" with code {code}"));
    Failure { detail: format!("the binding threw{code}"), ..rejection.into_failure(0) }
}
