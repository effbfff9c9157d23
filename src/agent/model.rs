//! The model that an agent calls.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

/// A model behind OpenAI's chat completions API, or any server that is compatible with it.
///
/// ```
/// # let key = "";
/// let model = stayline::OpenAi::new("https://api.openai.com/v1", "gpt-4.1-mini")
///     .api_key(key)
///     .field("temperature", 0.2);
/// ```
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct OpenAi {
    base_url: String,
    model: String,
    api_key: Option<String>,
    context_window: Option<u64>,
    headers: BTreeMap<String, String>,
    body: BTreeMap<String, Value>,
}

impl OpenAi {
    /// `base_url` is the URL that `/chat/completions` follows.
    pub fn new(base_url: impl Into<String>, model: impl Into<String>) -> Self {
        Self { base_url: base_url.into(), model: model.into(), ..Self::default() }
    }

    /// Sends this key as a bearer token.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// In tokens; 128,000 unless you say. A session compacts as it nears this.
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Adds a header to each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Adds a field, such as `temperature`, to each request's body.
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.body.insert(name.into(), value.into());
        self
    }
}
