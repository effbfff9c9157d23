//! OpenAI's chat completions, and the many servers that imitate them.

mod calls;
mod decode;
mod details;
mod request;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::decode::ChatDecoder;
use super::{Conversation, Exchange};
use crate::engine::{Cause, Failure};
use crate::json::{self, Json};
use crate::limits::Limits;

const DEFAULT_WINDOW: u64 = 128_000;
const PATH: &str = "/chat/completions";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    base_url: String,
    api_key: Option<String>,
    #[serde(default)]
    model: String,
    context_window: Option<std::num::NonZeroU64>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// More fields for the request. `null` removes one of ours.
    #[serde(default)]
    body: BTreeMap<String, Option<Json>>,
}

impl Config {
    pub(super) fn window(&self) -> u64 {
        self.context_window.map_or(DEFAULT_WINDOW, Into::into)
    }

    pub(super) fn key(&self) -> Option<&str> {
        self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty())
    }

    pub(super) fn exchange(
        &self,
        conversation: Conversation,
        limits: &Limits,
    ) -> Result<Exchange, Failure> {
        let setup = |problem: &str| Failure::new(Cause::Setup, format!("openai(): {problem}"));
        let base = self.base_url.trim();
        let (base, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        let base = base.trim_end_matches('/').trim_end_matches(PATH);
        if !base.starts_with("https://") && !base.starts_with("http://") {
            return Err(setup("baseUrl must be a URL, such as https://api.openai.com/v1"));
        }
        if self.model.trim().is_empty() {
            return Err(setup("model must name a model"));
        }
        if let Some(field) = request::RESERVED.iter().find(|field| self.body.contains_key(**field))
        {
            return Err(setup(&format!("body may not set {field}")));
        }
        let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
        headers.extend(self.key().map(|key| ("authorization".to_owned(), format!("Bearer {key}"))));
        headers.extend(
            self.headers.iter().map(|(name, value)| (name.clone(), value.trim().to_owned())),
        );
        // Signatures mean something only to the server and model that made them.
        let mut source = json::digest(&format!("{base} {}", self.model.trim()));
        source.truncate(12);
        Ok(Exchange {
            url: format!("{base}{PATH}{query}"),
            headers,
            body: json::encode(&request::Body { config: self, conversation, source: &source }),
            decoder: Box::new(ChatDecoder::new(source, limits)),
        })
    }
}
