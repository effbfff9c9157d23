//! What model calls cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Tokens. `input` and `output` are totals, and the other counts are parts of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    /// Of `input`: read from the provider's cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cached: u64,
    /// Of `input`: written to the provider's cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: u64,
    pub output: u64,
    /// Of `output`.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: u64,
    /// Some counts are estimates, because the provider gave none.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
    /// None if the model has no price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub microdollars: Option<u64>,
}

/// Dollars for a million tokens, which is microdollars for one.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Price {
    /// For input that no cache has a part in.
    pub input: f64,
    /// For output, reasoning included.
    pub output: f64,
    /// For input that is read from the provider's cache. `input` unless you say.
    pub cache_read: Option<f64>,
    /// For input that is written to that cache. `input` unless you say.
    pub cache_write: Option<f64>,
}

/// The provider and model that were called.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelName {
    pub provider: String,
    pub model: String,
}

/// What one attempt cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// None if the attempt ended before the model was chosen, or a restart lost it.
    pub model: Option<ModelName>,
    pub usage: Usage,
}

/// A cost as the timeline and the log show it. A part that is zero is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct ShownSpend {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    #[serde(flatten)]
    pub parts: UsageParts,
}

/// The breakdown of a token total.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct UsageParts {
    /// Of the input: read from the provider's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    /// Of the input: written to that cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// Of the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    /// Some of the counts are estimates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated: Option<bool>,
}

impl From<Usage> for UsageParts {
    fn from(usage: Usage) -> Self {
        let some = |tokens: u64| (tokens > 0).then_some(tokens);
        Self {
            cached_tokens: some(usage.cached),
            cache_write_tokens: some(usage.cache_write),
            reasoning_tokens: some(usage.reasoning),
            estimated: usage.estimated.then_some(true),
        }
    }
}

impl From<(Usage, Option<&ModelName>)> for ShownSpend {
    fn from((usage, name): (Usage, Option<&ModelName>)) -> Self {
        Self {
            provider: name.map(|name| name.provider.clone()),
            model: name.map(|name| name.model.clone()),
            input_tokens: Some(usage.input),
            output_tokens: Some(usage.output),
            parts: usage.into(),
        }
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Price {
    fn rates(self) -> [f64; 4] {
        let Self { input, output, cache_read, cache_write } = self;
        [input, cache_read.unwrap_or(input), cache_write.unwrap_or(input), output]
    }

    pub(crate) fn is_sound(self) -> bool {
        self.rates().iter().all(|rate| (0.0..=1e6).contains(rate))
    }

    /// This price, with all input at its dearest rate.
    pub(crate) fn dearest(self) -> Self {
        let [plain, read, write, _] = self.rates();
        Self { input: plain.max(read).max(write), ..self }
    }
}

impl Usage {
    /// With its cost, rounded up.
    pub fn priced(self, price: Option<Price>) -> Self {
        let plain = self.input.saturating_sub(self.cached.saturating_add(self.cache_write));
        let counts = [plain, self.cached, self.cache_write, self.output];
        let cost = |price: Price| {
            let parts = counts.iter().zip(price.rates()).map(|(count, rate)| *count as f64 * rate);
            // Less a millionth, so that 10 × 0.1 is not rounded up to 2.
            (parts.sum::<f64>() - 1e-6).ceil() as u64
        };
        Self { microdollars: price.map(cost), ..self }
    }

    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
        self.estimated = self.estimated || other.estimated;
        if let Some(cost) = other.microdollars {
            self.microdollars = Some(self.microdollars.unwrap_or(0).saturating_add(cost));
        }
    }
}

/// What one turn spent, for the tenant's daily totals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageReport {
    /// One generation of a session. Its reports are delivered in order of `version`.
    pub source: String,
    pub version: u64,
    pub at: u64,
    pub actor_id: String,
    /// One for each model.
    pub spends: Vec<Spend>,
}
