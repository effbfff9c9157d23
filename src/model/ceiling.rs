//! The most that a request can cost, for budgets.

use std::rc::Rc;

use super::{Model, Provider};
use crate::domain::{Encoding, File, Media};
use crate::json::{self, Json};

/// The fields in which providers take their output limit.
const OUTPUT_FIELDS: [&str; 4] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"];

/// For what a provider adds to a request, such as its instructions for tools.
const HIDDEN_TOKENS: u64 = 1024;

impl Model {
    /// The most output tokens of a reply. Sets a limit if the options have none.
    pub fn cap_output(&mut self) -> u64 {
        let given = |field: &str| json::number(self.options.given(field)?.text());
        if let Some(limit) = OUTPUT_FIELDS
            .into_iter()
            .filter_map(given)
            .map(|it| it as u64)
            .max()
            .filter(|it| *it > 0)
        {
            return limit;
        }
        let field = match self.provider {
            // OpenAI's own reasoning models refuse the older name, and other servers ignore the newer.
            Provider::Openai if self.options.is_openai() => "max_completion_tokens",
            Provider::OpenaiResponses => "max_output_tokens",
            Provider::AiSdk => "maxOutputTokens",
            _ => "max_tokens",
        };
        let limit = self.adapter().output.min(self.window().div_ceil(5));
        self.options.body.insert(field.into(), Json::of(&limit));
        limit
    }

    /// The most input tokens of a request. No token is shorter than a byte.
    pub fn most_input(&self, body: &str, files: &[Rc<File>]) -> u64 {
        let rules = self.media_rules();
        let tokens = |file: &Rc<File>| match file.media {
            Media::Text(Encoding::Utf8, _) => file.bytes,
            Media::Text(..) => 3 * file.bytes,
            _ => 2 * rules.cost(file).unwrap_or(0),
        };
        body.len() as u64 + files.iter().map(tokens).sum::<u64>() + HIDDEN_TOKENS
    }
}
