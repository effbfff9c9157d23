//! The stored conversation, whole, whatever the model sees of it.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::fact::Fact;
use super::ids::{Malformed, Millis, Seq};
use super::log::{Entry, PAGE};
use super::message::Message;
use super::step::Step;
use super::task::Record;

/// A message's entry, and its place among that entry's facts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageId {
    seq: Seq,
    fact: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub id: MessageId,
    pub at: Millis,
    pub message: Message,
}

/// The newest `limit` messages that are older than `before`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub limit: Option<usize>,
    pub before: Option<MessageId>,
}

/// The messages of a page that are still to be read.
#[derive(Clone, Debug)]
pub struct History(Range<MessageId>);

impl Step<'_> {
    pub fn history(&self, page: Page) -> Result<History> {
        let end = MessageId::start_of(self.tx.stored().end);
        let end = page.before.map_or(end, |before| before.min(end));
        let Some(mut wanted) = page.limit else { return Ok(History(MessageId::start_of(1)..end)) };
        let (mut start, mut unread) = (end, end.seq + 1);
        while wanted > 0 && unread > 0 {
            let entries = unread.saturating_sub(PAGE)..unread;
            unread = entries.start;
            let older = self.messages(entries)?.into_iter().rev().filter(|logged| logged.id < end);
            for logged in older.take(wanted) {
                (start, wanted) = (logged.id, wanted - 1);
            }
        }
        Ok(History(start..end))
    }

    /// The next few messages, oldest first, so that a long history is never in memory at once.
    pub fn read_history(&self, History(range): &mut History) -> Result<Option<Vec<Logged>>> {
        if range.is_empty() {
            return Ok(None);
        }
        let entries = range.start.seq..range.start.seq + PAGE;
        let mut messages = self.messages(entries.clone())?;
        messages.retain(|logged| range.contains(&logged.id));
        range.start = MessageId::start_of(entries.end);
        Ok(Some(messages))
    }

    fn messages(&self, entries: Range<Seq>) -> Result<Vec<Logged>> {
        let mut messages = Vec::new();
        if self.owner.is_some() {
            for Entry { seq, at, facts, .. } in self.tx.log.read(entries, None)? {
                messages.extend(logged(seq, at, facts.iter()));
            }
        }
        Ok(messages)
    }
}

pub(super) fn messages_in(journal: &[Record]) -> Vec<Logged> {
    let mut messages = Vec::new();
    for entry in journal.chunk_by(|a, b| a.seq == b.seq) {
        if let Some(Record { seq, at, .. }) = entry.first() {
            messages.extend(logged(*seq, *at, entry.iter().map(|record| &record.fact)));
        }
    }
    messages
}

fn logged<'a>(
    seq: Seq,
    at: Millis,
    facts: impl Iterator<Item = &'a Fact>,
) -> impl Iterator<Item = Logged> {
    facts.enumerate().filter_map(move |(index, fact)| {
        Some(Logged { id: MessageId { seq, fact: index }, at, message: fact.message()? })
    })
}

impl MessageId {
    fn start_of(seq: Seq) -> Self {
        Self { seq, fact: 0 }
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "msg_{}_{}", self.seq, self.fact)
    }
}

impl FromStr for MessageId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let (seq, fact) =
            text.strip_prefix("msg_").and_then(|rest| rest.split_once('_')).ok_or(Malformed)?;
        Ok(Self { seq: seq.parse().or(Err(Malformed))?, fact: fact.parse().or(Err(Malformed))? })
    }
}
