//! The chunks of a chat completions stream.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::calls::{CallFragment, Calls};
use super::details::Details;
use super::request::Replayed;
use crate::engine::{Cause, Completion, Draft, Failure, Finish, Opaque, Usage};
use crate::json::Json;
use crate::limits::Limits;
use crate::model::sse::Events;
use crate::model::stitch::{Fragment, Stitcher};
use crate::model::{Decoder, failure};

#[derive(Default, Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Option<Choice<'a>>>>,
    usage: Option<WireUsage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<Cow<'a, str>>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Delta<'a> {
    content: Option<Fragment<'a>>,
    refusal: Option<Fragment<'a>>,
    reasoning: Option<Fragment<'a>>,
    reasoning_content: Option<Fragment<'a>>,
    reasoning_details: Option<Vec<Json>>,
    tool_calls: Option<Vec<Option<CallFragment<'a>>>>,
    extra_content: Option<Json>,
}

#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
}

pub struct ChatDecoder {
    events: Events,
    reply: Assembly,
}

/// The reply so far, less the text that is already in the draft.
#[derive(Default)]
struct Assembly {
    source: String,
    max_bytes: usize,
    max_calls: usize,
    text: Stitcher,
    reasoning: Stitcher,
    calls: Calls,
    details: Details,
    replayed: Replayed,
    usage: Option<Usage>,
    finish: Option<Finish>,
    done: bool,
}

impl ChatDecoder {
    pub fn new(source: String, limits: &Limits) -> Self {
        let (max_bytes, max_calls) = (limits.reply_bytes, limits.tool_calls);
        // A whole reply may come as one event, with each byte escaped to six.
        let events = Events::new(6 * max_bytes + 64 * 1024);
        Self { events, reply: Assembly { source, max_bytes, max_calls, ..Assembly::default() } }
    }
}

impl Decoder for ChatDecoder {
    fn feed(&mut self, bytes: &[u8], draft: &mut Draft) -> Result<bool, Failure> {
        self.events.feed(bytes, &mut |name, data| self.reply.event(name, data, draft))?;
        Ok(self.reply.done)
    }

    fn finish(&mut self, draft: &mut Draft) -> Result<Completion, Failure> {
        // After the finish reason only the usage can be lost, and the reply stands without it.
        let finished = self.reply.finish.is_some();
        match self.events.finish(&mut |name, data| self.reply.event(name, data, draft)) {
            Err(failure) if !finished => Err(failure),
            _ => self.reply.complete(),
        }
    }
}

impl Assembly {
    fn event(&mut self, name: &[u8], data: &[u8], draft: &mut Draft) -> Result<(), Failure> {
        self.done |= data == b"[DONE]";
        if self.done {
            return Ok(());
        }
        let chunk = match serde_json::from_slice::<Option<Chunk>>(data) {
            _ if name == b"error" => return Err(failure::in_stream(data)),
            Ok(chunk) => chunk.unwrap_or_default(),
            Err(_) if !matches!(name, b"" | b"message") => return Ok(()),
            // Skipping it could drop words from the answer, or digits from an amount.
            Err(error) => {
                let detail = format!("a chunk is malformed at byte {}", error.column());
                return Err(Failure::new(Cause::Outage, detail));
            }
        };
        let choice = chunk.choices.and_then(|choices| choices.into_iter().flatten().next());
        if chunk.error.is_some() || choice.as_ref().is_some_and(|choice| choice.error.is_some()) {
            return Err(failure::in_stream(data));
        }
        if let Some(WireUsage { prompt_tokens: Some(input @ 1..), completion_tokens }) = chunk.usage
        {
            self.usage = Some(Usage { input, output: completion_tokens.unwrap_or_default() });
        }
        let Some(Choice { delta, finish_reason, .. }) = choice else { return Ok(()) };
        self.delta(delta.unwrap_or_default(), draft)?;
        match finish_reason.as_deref() {
            None | Some("") => {}
            Some("error") => return Err(failure::in_stream(data)),
            Some("content_filter") => {
                return Err(Failure::new(Cause::Filtered, "finish_reason is content_filter"));
            }
            Some("length") => self.finish = Some(Finish::Length),
            Some(_) => self.finish = self.finish.or(Some(Finish::Stop)),
        }
        Ok(())
    }

    fn delta(&mut self, delta: Delta, draft: &mut Draft) -> Result<(), Failure> {
        self.replayed.reasoning_content |= delta.reasoning_content.is_some();
        // Servers that send both fields send the same text in each.
        let mut reasoning = [delta.reasoning_content, delta.reasoning].into_iter().flatten();
        if let Some(Fragment(bytes)) = reasoning.find(|Fragment(bytes)| !bytes.is_empty()) {
            draft.push_reasoning(&self.reasoning.push(&bytes));
        }
        for Fragment(bytes) in [delta.content, delta.refusal].into_iter().flatten() {
            draft.push_text(&self.text.push(&bytes));
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            draft.count(self.details.push(&detail));
        }
        for fragment in delta.tool_calls.into_iter().flatten().flatten() {
            draft.count(self.calls.push(fragment));
            if self.calls.count() > self.max_calls {
                return Err(Failure::new(Cause::Oversize, "the reply passed limits.toolCalls"));
            }
        }
        self.replayed.extra_content = delta.extra_content.or(self.replayed.extra_content.take());
        if draft.bytes() > self.max_bytes {
            return Err(Failure::new(Cause::Oversize, "the reply passed limits.replyBytes"));
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<Completion, Failure> {
        let truncated = || Failure::new(Cause::Outage, "the stream ended before the reply did");
        let finish = self.finish.or(self.done.then_some(Finish::Stop)).ok_or_else(truncated)?;
        self.replayed.reasoning_details = self.details.finish();
        let fields = Json::of(&self.replayed).ok().filter(|fields| fields.text() != "{}");
        Ok(Completion {
            calls: self.calls.finish(&self.source),
            finish,
            usage: self.usage,
            opaque: fields.map(|fields| Opaque { source: self.source.clone(), fields }),
        })
    }
}
