//! What every provider's stream has in common: events, limits, and an end that may not come.

use super::history::AFRESH;
use super::repeats;
use super::sse::Events;
use crate::domain::{Cause, Finish, Opaque, ToolCall};
use crate::engine::{Completion, Draft, Failure};
use crate::json::{self, Json};
use crate::limits::Limits;

/// One provider's events.
pub(super) trait Format {
    /// `name` is empty for an event that has none.
    fn event(
        &mut self,
        name: &[u8],
        data: &[u8],
        draft: &mut Draft,
        ending: &mut Ending,
    ) -> Result<(), Failure>;

    /// How many tool calls have begun.
    fn calls(&self) -> usize;

    /// Whether the server gave a call this id.
    fn is_servers_id(&self, id: &str) -> bool {
        !id.is_empty()
    }

    /// The tool calls, and the fields that the provider wants back with this reply.
    fn finish(&mut self, source: &str, draft: &mut Draft) -> (Vec<ToolCall>, Option<Json>);
}

#[derive(Default)]
pub(super) struct Ending {
    /// A failure waits here for the usage that follows it.
    pub finish: Option<Result<Finish, Failure>>,
    /// The stream's last event has come.
    pub done: bool,
}

/// Reads a provider's stream, however its bytes are split.
pub struct Decoder {
    events: Events,
    reply: Assembly,
    source: String,
}

/// The reply so far, less the text that is already in the draft.
struct Assembly {
    format: Box<dyn Format>,
    ending: Ending,
    max_bytes: usize,
    max_calls: usize,
}

impl Decoder {
    pub(super) fn new(format: Box<dyn Format>, source: String, limits: &Limits) -> Self {
        let (max_bytes, max_calls) = (limits.reply_bytes, limits.tool_calls);
        // A whole reply may come as one event, with each byte escaped to six.
        let events = Events::new(6 * max_bytes + 64 * 1024);
        let reply = Assembly { format, ending: Ending::default(), max_bytes, max_calls };
        Self { events, reply, source }
    }

    /// Adds what `bytes` complete to `draft`, and returns whether the stream's last event has come.
    pub fn feed(&mut self, bytes: &[u8], draft: &mut Draft) -> Result<bool, Failure> {
        self.events.feed(bytes, &mut |name, data| self.reply.event(name, data, draft))?;
        Ok(self.reply.ending.done)
    }

    /// Call this when no more bytes will come, for whatever reason.
    pub fn finish(&mut self, draft: &mut Draft) -> Result<Completion, Failure> {
        // After the finish reason only the usage can be lost, and the reply stands without it.
        let finished = self.reply.ending.finish.is_some();
        let last = self.events.finish(&mut |name, data| self.reply.event(name, data, draft));
        if !finished {
            last?;
        }
        let finish = self.reply.ending.finish.take().ok_or_else(truncated)??;
        let (calls, fields) = self.reply.format.finish(&self.source, draft);
        self.reply.check(draft)?;
        let calls = repeats::merge(calls, &|id| self.reply.format.is_servers_id(id));
        // Even with no fields, the source says who made the ids, and if a replay was refused.
        let is_of_note = !calls.is_empty() || self.source.ends_with(AFRESH);
        let fields = fields.or_else(|| is_of_note.then(Json::empty_object));
        let opaque = fields.map(|fields| Opaque { source: self.source.clone(), fields });
        Ok(Completion { calls, finish, usage: draft.counted, opaque, output: None })
    }
}

impl Assembly {
    fn event(&mut self, name: &[u8], data: &[u8], draft: &mut Draft) -> Result<(), Failure> {
        if self.ending.done {
            return Ok(());
        }
        let read = self.format.event(name, data, draft, &mut self.ending);
        if let Some(finish) = &self.ending.finish {
            draft.is_thinking = false;
            // The finish reason says more than an error that follows it.
            self.ending.done |= finish.is_err() && read.is_err();
            if finish.is_err() && self.ending.done {
                return Ok(());
            }
        }
        read?;
        self.check(draft)
    }

    fn check(&self, draft: &Draft) -> Result<(), Failure> {
        if self.format.calls() > self.max_calls {
            return Err(Failure::new(Cause::Oversize, "the reply passed limits.toolCalls"));
        }
        if draft.bytes() > self.max_bytes {
            return Err(Failure::new(Cause::Oversize, "the reply passed limits.replyBytes"));
        }
        Ok(())
    }
}

impl Ending {
    /// Sets the finish reason. A failure or a cut-off wins over any later reason.
    pub fn conclude(&mut self, finish: Result<Finish, Failure>) {
        match (&self.finish, &finish) {
            (Some(Err(_)), _) | (Some(Ok(Finish::Length)), Ok(_)) => {}
            _ => self.finish = Some(finish),
        }
    }
}

pub(super) fn truncated() -> Failure {
    Failure::new(Cause::Outage, "the stream ended before the reply did")
}

/// A malformed event fails the reply: skipping it could drop words, or digits from an amount.
pub(super) fn malformed(error: json::Malformed) -> Failure {
    Failure::new(Cause::Outage, format!("a chunk is malformed at byte {}", error.at()))
}
