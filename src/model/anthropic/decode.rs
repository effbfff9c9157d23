//! The events of a Messages stream.

use std::borrow::Cow;

use serde::Deserialize;

use crate::domain::{ToolCall, Usage};
use crate::engine::{Draft, Failure};
use crate::json::{self, Json};
use crate::model::blocks::{Blocks, Kind};
use crate::model::decoder::{self, Ending, Format};
use crate::model::stitch::Fragment;
use crate::model::{counts, failure, finish};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    index: Option<u64>,
    delta: Option<Piece<'a>>,
    content_block: Option<Piece<'a>>,
    message: Option<Start>,
    usage: Option<Counts>,
}

/// The start of a block, or a delta of a block or of the message.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Piece<'a> {
    #[serde(rename = "type")]
    kind: Option<Fragment<'a>>,
    text: Option<Fragment<'a>>,
    thinking: Option<Fragment<'a>>,
    partial_json: Option<Fragment<'a>>,
    signature: Option<Json>,
    data: Option<Json>,
    id: Option<String>,
    name: Option<String>,
    input: Option<Json>,
    stop_reason: Option<String>,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Counts>,
}

#[derive(Clone, Copy, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Clone, Copy, Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

#[derive(Default)]
pub struct Messages {
    blocks: Blocks,
    /// The latest of each count, since they are cumulative.
    counts: [u64; 5],
}

impl Format for Messages {
    fn event(
        &mut self,
        name: &[u8],
        data: &[u8],
        draft: &mut Draft,
        ending: &mut Ending,
    ) -> Result<(), Failure> {
        if name == b"error" {
            return Err(failure::in_stream(data));
        }
        if !(name.is_empty() || name.starts_with(b"content_block") || name.starts_with(b"message"))
            || data == b"[DONE]"
        {
            return Ok(());
        }
        let event: Event = json::parse_bytes(data).map_err(decoder::malformed)?;
        let index = event.index.unwrap_or_default();
        match (&*event.kind, event.delta.or(event.content_block)) {
            ("content_block_delta", Some(delta)) => self.add(index, delta, draft),
            ("content_block_start", Some(block)) => self.start(index, block, draft),
            ("content_block_stop", _) => draft.is_thinking = false,
            ("message_start", _) => self.count(event.message.and_then(|it| it.usage), draft),
            ("message_delta", delta) => {
                self.count(event.usage, draft);
                if let Some(reason) = delta.and_then(|delta| delta.stop_reason) {
                    ending.conclude(Ok(finish::read(&reason, None)?));
                }
            }
            ("message_stop", _) => ending.done = true,
            ("error", _) => return Err(failure::in_stream(data)),
            _ => {}
        }
        Ok(())
    }

    fn calls(&self) -> usize {
        self.blocks.calls()
    }

    fn finish(&mut self, source: &str, draft: &mut Draft) -> (Vec<ToolCall>, Option<Json>) {
        self.blocks.finish(source, draft)
    }
}

impl Messages {
    fn start(&mut self, index: u64, mut block: Piece, draft: &mut Draft) {
        let kind = match &*block.kind.take().unwrap_or_default().0 {
            b"text" => Kind::Text,
            b"thinking" => Kind::Reasoning,
            b"redacted_thinking" => Kind::Other,
            b"tool_use" => Kind::Call,
            _ => return,
        };
        self.blocks.open((kind, index), draft);
        match (kind, block.data.take()) {
            (Kind::Other, Some(data)) => self.blocks.attach((kind, index), data, draft),
            (Kind::Call, _) => {
                let call = ToolCall {
                    id: block.id.unwrap_or_default(),
                    tool: block.name.unwrap_or_default(),
                    arguments: block.input.as_ref().map_or("{}", Json::text).to_owned(),
                    opaque: None,
                };
                self.blocks.name(index, call, draft);
            }
            _ => self.add(index, block, draft),
        }
    }

    fn add(&mut self, index: u64, piece: Piece, draft: &mut Draft) {
        let Piece { text, thinking, partial_json, signature, .. } = piece;
        for (kind, fragment) in
            [(Kind::Text, text), (Kind::Reasoning, thinking), (Kind::Call, partial_json)]
        {
            if let Some(Fragment(bytes)) = fragment {
                self.blocks.push((kind, index), &bytes, draft);
            }
        }
        if let Some(signature) = signature.filter(|signature| signature.text() != r#""""#) {
            self.blocks.attach((Kind::Reasoning, index), signature, draft);
        }
    }

    fn count(&mut self, counts: Option<Counts>, draft: &mut Draft) {
        let Some(new) = counts else { return };
        let new = [
            new.input_tokens,
            new.cache_creation_input_tokens,
            new.cache_read_input_tokens,
            new.output_tokens,
            new.output_tokens_details.and_then(|details| details.thinking_tokens),
        ];
        for (count, new) in self.counts.iter_mut().zip(new) {
            *count = new.unwrap_or(*count);
        }
        let [plain, cache_write, cached, output, thinking] = self.counts;
        let input = plain.saturating_add(cache_write).saturating_add(cached);
        let reasoning = thinking.min(output);
        let usage = Usage { input, cached, cache_write, output, reasoning, ..Usage::default() };
        counts::record(usage, draft);
    }
}
