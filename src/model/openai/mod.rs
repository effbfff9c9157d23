//! OpenAI's chat completions, and the many servers that imitate them.

mod calls;
mod content;
mod decode;
mod details;
mod request;

pub(super) use self::decode::Chunks;
pub(super) use self::request::body;
use super::Adapter;
use crate::json;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    OpenAi,
    WorkersAi,
}

pub(super) const ADAPTER: Adapter = Adapter {
    name: "openai",
    window: 128_000,
    output: 8192,
    reserved: &["model", "messages", "tools", "stream", "n"],
    route: |config| config.post("/chat/completions", &[config.bearer()]),
    body: |config, conversation, _| {
        let usage = json::object().with("include_usage", &true).done();
        let defaults = json::object().with("stream_options", &usage);
        body(config, defaults, conversation, Dialect::OpenAi)
            .with("model", config.name())
            .into_text()
    },
    format: |limits| Box::new(Chunks::new(Dialect::OpenAi, limits)),
};
