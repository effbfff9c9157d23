//! A reply while it streams. It lives in memory only: an interrupted reply cannot be resumed.

use crate::domain::{ModelName, Part, Price, Usage};

/// Only the last part ever grows, so a place in a draft is the same place in the stored reply.
#[derive(Debug, Default)]
pub struct Draft {
    pub parts: Vec<Part>,
    bytes: usize,
    /// The model being called.
    pub model: Option<ModelName>,
    pub price: Option<Price>,
    /// What the provider has counted so far. It is billed even if the attempt then fails.
    pub counted: Option<Usage>,
    /// The provider says that the model is reasoning, which may be long and produce no output.
    pub is_thinking: bool,
}

impl Draft {
    pub fn push_text(&mut self, delta: &str) {
        match self.parts.last_mut() {
            _ if delta.is_empty() => {}
            Some(Part::Text(text)) => text.push_str(delta),
            _ => self.parts.push(Part::Text(delta.to_owned())),
        }
        self.count(delta.len());
    }

    pub fn push_reasoning(&mut self, delta: &str) {
        match self.parts.last_mut() {
            _ if delta.is_empty() => {}
            Some(Part::Reasoning(text)) => text.push_str(delta),
            _ => self.parts.push(Part::Reasoning(delta.to_owned())),
        }
        self.count(delta.len());
    }

    /// Counts output that the decoder holds back until the end, such as tool arguments.
    pub fn count(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }
}
