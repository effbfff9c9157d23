//! OpenAI's Responses API, with nothing stored on its side.

mod decode;
mod request;

use super::Adapter;

pub(super) const ADAPTER: Adapter = Adapter {
    name: "openaiResponses",
    window: 128_000,
    output: 8192,
    reserved: &[
        "model",
        "instructions",
        "input",
        "tools",
        "stream",
        "background",
        "conversation",
        "previous_response_id",
    ],
    route: |config| config.post("/responses", &[config.bearer()]),
    body: |config, conversation, _| request::body(config, conversation),
    format: |_| Box::<decode::Responses>::default(),
};
