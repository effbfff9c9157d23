//! Token counts, as chat completions, Responses and the bridge give them.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::domain::Usage;
use crate::engine::Draft;
use crate::json;

/// Some servers send two names for one count, so each has a field.
#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    /// DeepSeek's.
    prompt_cache_hit_tokens: Option<u64>,
    /// Moonshot's and Together's.
    cached_tokens: Option<u64>,
    /// LiteLLM's, for Claude.
    cache_creation_input_tokens: Option<u64>,
    /// SGLang's.
    reasoning_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

/// Records a `usage` object. If it cannot be read, the reply is kept with an estimate.
pub fn read(usage: Option<&RawValue>, draft: &mut Draft) {
    if let Some(counts) = usage.and_then(|usage| json::parse::<Counts>(usage.get()).ok()) {
        record(counts.usage(), draft);
    }
}

/// A server that does not count reports zero, and then our estimate is better.
pub fn record(usage: Usage, draft: &mut Draft) {
    if usage.input > 0 {
        draft.counted = Some(usage);
    }
}

impl Counts {
    fn usage(self) -> Usage {
        let read = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let wrote =
            self.completion_tokens_details.or(self.output_tokens_details).unwrap_or_default();
        let most = |counts: &[Option<u64>]| counts.iter().flatten().copied().max().unwrap_or(0);
        let mut usage = Usage {
            input: most(&[self.prompt_tokens, self.input_tokens]),
            cached: most(&[read.cached_tokens, self.prompt_cache_hit_tokens, self.cached_tokens]),
            cache_write: most(&[read.cache_write_tokens, self.cache_creation_input_tokens]),
            output: most(&[self.completion_tokens, self.output_tokens]),
            reasoning: most(&[wrote.reasoning_tokens, self.reasoning_tokens]),
            ..Usage::default()
        };
        // Proxies for Claude may leave the cache out of the input, and Gemini and xAI leave
        // reasoning out of the output. The total shows the gap, or a part exceeds its whole.
        let total = self.total_tokens.unwrap_or(0);
        let cache = usage.cached.saturating_add(usage.cache_write);
        let missing = total.saturating_sub(usage.total());
        if cache > usage.input || cache == missing && missing != usage.reasoning {
            usage.input = usage.input.saturating_add(cache);
        }
        let unseen = match total.saturating_sub(usage.total()) {
            _ if usage.reasoning > usage.output => usage.reasoning,
            missing => missing,
        };
        usage.output = usage.output.saturating_add(unseen);
        usage.reasoning = usage.reasoning.max(unseen);
        usage
    }
}
