//! The model that an agent calls.

use std::any::Any;

use serde_json::Value;
use wasm_bindgen::JsValue;

use crate::Price;
use crate::hooks::{ResolvedModel, Result};
use crate::json::Json;
use crate::model::{self, Config, Provider};

/// A model, and the way to reach it.
///
/// ```
/// # let key = "";
/// let model = stayline::Model::anthropic("claude-sonnet-5-5")
///     .api_key(key)
///     .field("max_tokens", 8000);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Model {
    provider: Provider,
    options: Config,
    context_window: Option<u64>,
    binding: Option<JsValue>,
}

impl Model {
    /// A model behind OpenAI's chat completions API or, with a [`base_url`](Self::base_url), any
    /// server that is compatible with it.
    pub fn openai(model: impl Into<String>) -> Self {
        Self::new(Provider::Openai, model.into()).base_url("https://api.openai.com/v1")
    }

    /// A model behind OpenAI's Responses API, which current models need to reason and call tools.
    pub fn openai_responses(model: impl Into<String>) -> Self {
        Self { provider: Provider::OpenaiResponses, ..Self::openai(model) }
    }

    /// A model behind Anthropic's Messages API.
    pub fn anthropic(model: impl Into<String>) -> Self {
        Self::new(Provider::Anthropic, model.into()).base_url("https://api.anthropic.com/v1")
    }

    /// A model on Workers AI, through a binding such as `env.ai("AI")?`. It needs no key.
    pub fn workers_ai(binding: worker::Ai, model: impl Into<String>) -> Self {
        Self { binding: Some(binding.into()), ..Self::new(Provider::WorkersAi, model.into()) }
    }

    fn new(provider: Provider, model: String) -> Self {
        Self {
            provider,
            options: Config { model, ..Config::default() },
            context_window: None,
            binding: None,
        }
    }

    pub(super) fn resolve(self) -> Result<ResolvedModel> {
        let window = self.context_window.map(TryInto::try_into).transpose();
        let context_window = window.map_err(|_| "context_window must not be zero".to_owned())?;
        let options = Config { context_window, ..self.options };
        let handle = self.binding.map(|binding| Box::new(binding) as Box<dyn Any>);
        Ok(ResolvedModel { model: model::Model { provider: self.provider, options }, handle })
    }

    /// Sends requests to another server: the URL that `/chat/completions`, `/responses` or
    /// `/messages` follows.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.options.base_url = url.into();
        self
    }

    /// Sends this key with each request.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.options.api_key = Some(key.into());
        self
    }

    /// Sets the context window, in tokens. A session compacts as it nears this.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.context_window = Some(tokens);
        self
    }

    /// Sets what its tokens cost, for events, totals and budgets in dollars.
    pub fn price(mut self, price: Price) -> Self {
        self.options.price = Some(price);
        self
    }

    /// Adds a header to each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.headers.insert(name.into(), value.into());
        self
    }

    /// Adds a field, such as `temperature`, to each request's body.
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        let value = Some(value.into()).filter(|value| !value.is_null());
        self.options.body.insert(name.into(), Json::of(&value));
        self
    }
}
