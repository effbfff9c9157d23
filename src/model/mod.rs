//! One request builder and stream decoder for each provider, with no I/O.

mod anthropic;
mod blocks;
pub mod bridge;
mod ceiling;
mod config;
mod counts;
mod decoder;
mod failure;
mod finish;
pub mod format;
mod history;
mod inline;
mod media;
mod openai;
mod repeats;
mod responses;
mod sse;
mod stitch;
mod strict;
mod wait;
pub mod workers_ai;

use serde::Deserialize;

pub use self::config::Config;
pub use self::decoder::Decoder;
use self::decoder::Format;
pub use self::failure::{Rejection, blames_replay};
pub use self::history::Replay;
use self::strict::Subset;
use crate::domain::{Cause, Message, ModelName};
use crate::engine::Failure;
use crate::json::Json;
use crate::limits::Limits;
use crate::text;

/// A model, as an agent's `model` option gives it.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Model {
    pub provider: Provider,
    pub options: Config,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(inline))]
pub enum Provider {
    Openai,
    OpenaiResponses,
    Anthropic,
    #[serde(rename = "workersAI")]
    WorkersAi,
    AiSdk,
}

/// What sets one provider apart.
struct Adapter {
    /// The function that a user calls to choose it.
    name: &'static str,
    /// The context window, in tokens, unless the options say.
    window: u64,
    /// The output limit under a budget, unless the options say.
    output: u64,
    /// Fields of the body that the engine and the decoder depend on.
    reserved: &'static [&'static str],
    route: fn(&Config) -> Result<Route, String>,
    body: fn(&Config, Conversation, u64) -> String,
    format: fn(&Limits) -> Box<dyn Format>,
}

/// A tool, as a model is told of it.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Json,
    pub strict: Option<bool>,
    /// Valid example inputs, for the providers that take them.
    pub examples: Option<Vec<Json>>,
    /// For an AI SDK model.
    pub provider_options: Option<Json>,
}

/// All that goes into one model call.
#[derive(Clone, Copy, Debug)]
pub struct Conversation<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
}

/// A request to make, and the decoder for its answer.
pub struct Exchange {
    pub route: Route,
    pub body: String,
    pub decoder: Decoder,
}

/// How a request reaches its model.
pub enum Route {
    Post {
        url: String,
        headers: Vec<(String, String)>,
    },
    /// Workers AI's binding, and the model to run on it.
    Binding(String),
    Bridge,
}

impl Model {
    fn adapter(&self) -> &'static Adapter {
        match self.provider {
            Provider::Openai => &openai::ADAPTER,
            Provider::OpenaiResponses => &responses::ADAPTER,
            Provider::Anthropic => &anthropic::ADAPTER,
            Provider::WorkersAi => &workers_ai::ADAPTER,
            Provider::AiSdk => &bridge::ADAPTER,
        }
    }

    /// Claude's rules hold whichever way it is reached.
    fn is_claude(&self) -> bool {
        self.provider == Provider::Anthropic || self.options.is_claude()
    }

    fn subset(&self) -> Subset {
        if self.is_claude() { Subset::Anthropic } else { Subset::OpenAi }
    }

    /// The context window, in tokens.
    pub fn window(&self) -> u64 {
        self.options.context_window.map_or(self.adapter().window, Into::into)
    }

    pub fn name(&self) -> ModelName {
        let (provider, model) = (self.adapter().name, self.options.name());
        // `js/models/model.ts` joins an AI SDK model's provider and id.
        let bridged = model.split_once(' ').filter(|_| self.provider == Provider::AiSdk);
        let (provider, model) = bridged.unwrap_or((provider, model));
        ModelName { provider: provider.into(), model: model.into() }
    }

    pub fn exchange(
        &self,
        conversation: Conversation,
        replay: Replay,
        limits: &Limits,
    ) -> Result<Exchange, Failure> {
        let (adapter, config) = (self.adapter(), &self.options);
        let route = config.check(adapter.reserved).and_then(|()| (adapter.route)(config)).map_err(
            |problem| Failure::new(Cause::Setup, format!("{}(): {problem}", adapter.name)),
        )?;
        let server = match &route {
            Route::Post { url, .. } => url.split('?').next().unwrap_or_default(),
            _ => adapter.name,
        };
        let reader = history::Reader { server, model: config.name(), binds: self.is_claude() };
        let (mut messages, source) = reader.adapt(conversation, replay);
        match self.provider {
            Provider::AiSdk => reader.excuse(&mut messages, "thoughtSignature"),
            _ => reader.excuse(&mut messages, "thought_signature"),
        }
        let tools = self.subset().fit(conversation.tools);
        let conversation = Conversation { messages: &messages, tools: &tools, ..conversation };
        Ok(Exchange {
            body: (adapter.body)(config, conversation, self.window()),
            decoder: Decoder::new((adapter.format)(limits), source, limits),
            route,
        })
    }

    /// `text` without any key, since providers quote them in their errors.
    pub fn redact(&self, text: &str) -> String {
        self.options.redact(text)
    }
}

impl ToolSpec {
    pub fn tokens(&self) -> u64 {
        let examples = self.examples.iter().flatten().map(Json::text);
        let texts = [&self.name, &self.description, self.parameters.text()];
        texts.into_iter().chain(examples).map(text::tokens).sum()
    }
}
