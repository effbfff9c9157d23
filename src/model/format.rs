//! Asking a model for an answer that fits a schema.

use super::{Model, Provider};
use crate::json::{self, Json};

const NAME: &str = "answer";

/// Follows the system prompt, since some models can be given no format.
pub fn instructions(schema: &Json) -> String {
    let rule = "Your final answer must be only a JSON object that fits this JSON Schema";
    format!("\n\n{rule}: {}", schema.text())
}

impl Model {
    /// Whether a request may have both tools and a format. Elsewhere a format suppresses calls.
    pub fn formats_beside_tools(&self) -> bool {
        match self.provider {
            Provider::Anthropic => true,
            Provider::Openai | Provider::OpenaiResponses => self.options.is_openai(),
            Provider::WorkersAi | Provider::AiSdk => false,
        }
    }

    /// This model, held to `schema`. With `is_final`, it may call none of the tools that it is sent.
    pub fn formatted(&self, schema: &Json, is_final: bool) -> Self {
        let fitted = self.subset().schema(schema.text(), 0);
        let named = || {
            let named = json::object().with("name", NAME).with("strict", &fitted.is_some());
            named.with("schema", fitted.as_ref().unwrap_or(schema)).done()
        };
        let (kind, mut model) = (json::object().with("type", "json_schema"), self.clone());
        let (field, value) = match self.provider {
            Provider::Openai => ("response_format", kind.with("json_schema", &named())),
            Provider::WorkersAi => ("response_format", kind.with("json_schema", schema)),
            Provider::OpenaiResponses => {
                ("text", json::object().with("format", &kind.merge(&named())))
            }
            Provider::Anthropic => {
                let format = fitted.as_ref().map(|schema| kind.with("schema", schema));
                ("output_config", json::object().maybe("format", format.as_ref()))
            }
            Provider::AiSdk => {
                let format = json::object().with("type", "json").with("name", NAME);
                ("responseFormat", format.with("schema", fitted.as_ref().unwrap_or(schema)))
            }
        };
        // The field may hold the agent's own settings too, such as `effort`.
        let given = self.options.given(field).cloned().unwrap_or_else(Json::empty_object);
        model.options.body.insert(field.into(), given.overlaid(&value.done()));
        if is_final {
            let none = match self.provider {
                Provider::Anthropic => json::object().with("type", "none").done(),
                _ => Json::of("none"),
            };
            model.options.body.insert("tool_choice".into(), none);
        }
        model
    }
}
