//! The options that every provider shares.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::Deserialize;

use super::Route;
use crate::domain::Price;
use crate::json::{self, Json, Object};

const REDACTED: &str = "[key]";

/// Fields that are refused in a request with no tools.
const NEED_TOOLS: [&str; 2] = ["tool_choice", "parallel_tool_calls"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "ModelConfig"))]
pub struct Config {
    #[serde(default)]
    pub base_url: String,
    pub api_key: Option<String>,
    #[serde(default)]
    pub model: String,
    pub context_window: Option<NonZeroU64>,
    pub price: Option<Price>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// More fields for the request. `null` removes one of ours.
    #[serde(default)]
    pub body: BTreeMap<String, Json>,
}

impl Config {
    pub fn name(&self) -> &str {
        self.model.trim()
    }

    /// Whether the base URL holds this word.
    pub fn is_at(&self, server: &str) -> bool {
        self.base_url.contains(server)
    }

    /// Whether the server is OpenAI's own, and not one that copies its API.
    pub fn is_openai(&self) -> bool {
        self.is_at("openai.com") || self.is_at("azure.com")
    }

    pub fn is_claude(&self) -> bool {
        self.model.contains("claude")
    }

    pub fn key(&self) -> Option<&str> {
        self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty())
    }

    pub fn bearer(&self) -> Option<(&'static str, String)> {
        self.key().map(|key| ("authorization", format!("Bearer {key}")))
    }

    pub fn check(&self, reserved: &[&str]) -> Result<(), String> {
        if self.name().is_empty() {
            return Err("model must name a model".into());
        }
        if self.price.is_some_and(|price| !price.is_sound()) {
            return Err(
                "each price must be in dollars for a million tokens, and not negative".into()
            );
        }
        match reserved.iter().find(|field| self.sets(field)) {
            Some(field) => Err(format!("body may not set {field}")),
            None => Ok(()),
        }
    }

    /// A `POST` to `path`, of which the base URL may already hold any leading segments.
    pub fn post(&self, path: &str, own: &[Option<(&str, String)>]) -> Result<Route, String> {
        let base = self.base_url.trim();
        let (base, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        let base = base.trim_end_matches('/');
        if !base.starts_with("https://") && !base.starts_with("http://") {
            return Err("baseUrl must be a URL, such as https://api.example.com/v1".into());
        }
        let mut starts = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
        let bare = |start| base.strip_suffix(start).filter(|rest| !rest.ends_with('/'));
        let base = starts.find_map(bare).unwrap_or(base);
        let own = own.iter().flatten().map(|(name, value)| (*name, value.as_str()));
        let given = self.headers.iter().map(|(name, value)| (name.as_str(), value.trim()));
        let headers = [("content-type", "application/json")].into_iter().chain(own).chain(given);
        Ok(Route::Post {
            url: format!("{base}{path}{query}"),
            headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
        })
    }

    /// Whether `body` names this field, if only to remove it.
    pub fn sets(&self, field: &str) -> bool {
        self.body.contains_key(field)
    }

    /// What `body` gives this field, unless it removes it.
    pub fn given(&self, field: &str) -> Option<&Json> {
        self.body.get(field).filter(|value| value.text() != "null")
    }

    /// The start of a streaming request: the fields of `body`, over those of `defaults`.
    pub fn fields(&self, defaults: Object, has_tools: bool) -> Object {
        let mut fields = json::object().with("stream", &true);
        let defaults = defaults.into_text();
        for (name, value) in json::entries(&defaults).into_iter().flatten() {
            fields = fields.maybe(&name, Some(&value).filter(|_| !self.sets(&name)));
        }
        for name in self.body.keys() {
            let fits = has_tools || !NEED_TOOLS.contains(&name.as_str());
            fields = fields.maybe(name, self.given(name).filter(|_| fits));
        }
        fields
    }

    /// Removes secrets, and anything like a key, since an AI SDK model's key is unknown to us.
    pub fn redact(&self, text: &str) -> String {
        let headers = self.headers.values().map(|value| value.trim()).filter(|it| it.len() >= 8);
        let known = self.key().into_iter().chain(headers);
        let text = known.fold(text.to_owned(), |text, secret| text.replace(secret, REDACTED));
        let ends_word = |c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c);
        let mut kept = String::new();
        for piece in text.split_inclusive(ends_word) {
            let (word, end) = piece.split_at(piece.trim_end_matches(ends_word).len());
            kept.extend([if looks_like_key(word) { REDACTED } else { word }, end]);
        }
        kept
    }
}

fn looks_like_key(word: &str) -> bool {
    let is_random =
        |run: &str| run.len() >= 24 || run.len() >= 12 && run.bytes().any(|b| b.is_ascii_digit());
    word.starts_with("sk-") || word.split(['-', '_']).any(is_random)
}
