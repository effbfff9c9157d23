//! A task keeps little of its messages and results in memory. The rest stays in the log, and is read
//! back one at a time by whoever needs it whole.

use std::rc::Rc;

use super::log::LogView;
use super::task::{Record, Task};
use crate::domain::{
    Elided, Fact, Input, LateResult, Part, ToolResult, bytes_of, elided_in, files_of, text_of,
};
use crate::engine::error::{LogError, LogResult};
use crate::text;

/// A task that holds more than this elides what it takes on.
pub const HELD_BYTES: usize = 32 * 1024;
/// The start of a result is restated to the model, and more of a write's is audited.
const HEAD_BYTES: usize = 512;
const WRITE_HEAD_BYTES: usize = 4200;

impl Task {
    /// [`apply`](Self::apply), for a fact that is in the log or about to be.
    pub fn follow(&mut self, mut record: Record) -> bool {
        if self.bytes + record.fact.bytes() > HELD_BYTES {
            let place = self.journal.iter().rev().take_while(|it| it.seq == record.seq).count();
            self.has_elided |= elide(&mut record, place).is_some();
        }
        self.apply(record)
    }

    /// Whether reading the task may take more than a little memory.
    pub fn is_large(&self) -> bool {
        self.has_elided || self.bytes_with_draft() > HELD_BYTES
    }
}

/// `place` is the fact's index in its entry. None if the fact is left whole.
fn elide(Record { seq, fact, .. }: &mut Record, place: usize) -> Option<()> {
    let is_write = fact.result().is_some_and(|result| result.wrote.is_some());
    let head = if is_write { WRITE_HEAD_BYTES } else { HEAD_BYTES };
    let parts = fact.parts();
    // A fault decides how its task ends.
    if bytes_of(parts) <= 2 * head || parts.iter().any(|part| matches!(part, Part::Fault(_))) {
        return None;
    }
    let (head, bytes) = (text::brief(&text_of(parts), head).into(), bytes_of(parts));
    let elided = Part::Elided(Rc::new(Elided { seq: *seq, fact: place, bytes, head }));
    let parts = [elided].into_iter().chain(files_of(parts).cloned().map(Part::File)).collect();
    match fact {
        // A post is an answer, which is kept whole as a reply is.
        Fact::Queued(input) | Fact::UserMessage(input) | Fact::FollowedUp { input, .. }
            if input.byline.is_none() =>
        {
            *input = Rc::new(Input::new(parts, input.context.clone()))
        }
        Fact::Settled { result, .. } | Fact::SettledLate { result, .. } => {
            *result = result.with_parts(parts)
        }
        Fact::Reporting(late) => {
            let (call, context) = (late.call.clone(), late.context.clone());
            let result = late.result.with_parts(parts);
            *late = Rc::new(LateResult { call, result, context, ..**late })
        }
        _ => return None,
    }
    Some(())
}

impl LogView<'_> {
    /// The whole of the fact that `parts` were elided from. None if they are whole.
    pub fn whole(self, parts: &[Part]) -> LogResult<Option<Fact>> {
        let Some(&Elided { seq, fact, bytes, .. }) = elided_in(parts) else { return Ok(None) };
        let entry = match self.unstored.iter().find(|entry| entry.seq == seq) {
            Some(unstored) => Some(unstored.clone()),
            None => self.store.read(seq..seq + 1, None)?.pop(),
        };
        let fact = entry.and_then(|entry| entry.facts.into_iter().nth(fact));
        let fact = fact.filter(|fact| bytes_of(fact.parts()) == bytes);
        fact.map(Some).ok_or_else(|| LogError::Storage("the message has been deleted".into()))
    }

    pub fn whole_input(self, input: &Rc<Input>) -> LogResult<Rc<Input>> {
        Ok(self.whole(&input.parts)?.as_ref().and_then(Fact::input).unwrap_or(input).clone())
    }

    pub fn whole_result(self, result: &Rc<ToolResult>) -> LogResult<Rc<ToolResult>> {
        Ok(self.whole(&result.parts)?.as_ref().and_then(Fact::result).unwrap_or(result).clone())
    }
}
