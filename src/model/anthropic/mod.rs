//! Anthropic's Messages API.

mod decode;
mod request;

pub(super) use self::request::Cache;
use super::Adapter;

pub(super) const ADAPTER: Adapter = Adapter {
    name: "anthropic",
    window: 200_000,
    output: request::MAX_TOKENS,
    reserved: &["model", "system", "messages", "tools", "stream"],
    route: |config| {
        let key = config.key().map(|key| ("x-api-key", key.into()));
        config.post("/v1/messages", &[key, Some(("anthropic-version", "2023-06-01".into()))])
    },
    body: request::body,
    format: |_| Box::<decode::Messages>::default(),
};
