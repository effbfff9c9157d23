//! One request builder and stream decoder for each provider, with no I/O.

mod failure;
mod openai;
mod sse;
mod stitch;

use serde::Deserialize;

pub use self::failure::Rejection;
use crate::engine::{Completion, Draft, Failure, Message};
use crate::json::Json;
use crate::limits::Limits;
use crate::text;

/// A model, as an agent's `model` option gives it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Model {
    Openai(openai::Config),
}

/// A tool, as a model is told of it.
#[derive(Debug, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Json,
}

/// All that goes into one model call.
#[derive(Clone, Copy, Debug)]
pub struct Conversation<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
}

/// A `POST` to make, and the decoder for its answer.
pub struct Exchange {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub decoder: Box<dyn Decoder>,
}

/// Reads a provider's stream, however its bytes are split.
pub trait Decoder {
    /// Adds what `bytes` complete to `draft`, and says whether the stream's last event has come.
    fn feed(&mut self, bytes: &[u8], draft: &mut Draft) -> Result<bool, Failure>;

    /// Call this when no more bytes will come, for whatever reason.
    fn finish(&mut self, draft: &mut Draft) -> Result<Completion, Failure>;
}

impl Model {
    /// The context window, in tokens.
    pub fn window(&self) -> u64 {
        match self {
            Self::Openai(config) => config.window(),
        }
    }

    pub fn exchange(
        &self,
        conversation: Conversation,
        limits: &Limits,
    ) -> Result<Exchange, Failure> {
        match self {
            Self::Openai(config) => config.exchange(conversation, limits),
        }
    }

    /// `text` without this model's key, which providers quote in their errors.
    pub fn redact(&self, text: &str) -> String {
        let Self::Openai(config) = self;
        config.key().map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
    }
}

impl ToolSpec {
    pub fn tokens(&self) -> u64 {
        [&self.name, &self.description, self.parameters.text()].into_iter().map(text::tokens).sum()
    }
}
