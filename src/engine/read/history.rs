//! The full stored conversation, including what is hidden from the model.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{SessionView, secret};
use crate::domain::{
    ActionId, Ending, Entry, Fact, Malformed, Message, Millis, Seq, TaskId, ToolResult,
};
use crate::engine::context::checkpoint;
use crate::engine::error::{LogResult, Result};
use crate::engine::state::log::PAGE;
use crate::engine::state::{Record, log};

/// A page ends with the entry that takes it past this size.
pub const PAGE_BYTES: usize = 128 * 1024;

/// A message's entry, and its place among that entry's facts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageId {
    seq: Seq,
    fact: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredMessage {
    pub id: MessageId,
    pub task: TaskId,
    pub at: Millis,
    pub message: Message,
    /// The tool result that the message carries, on time or late, and its action.
    pub result: Option<(ActionId, Rc<ToolResult>)>,
    /// How the turn ended. Set only on a turn's last message, and only by `read_history`.
    pub ending: Option<Ending>,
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

impl SessionView<'_> {
    pub fn history(&self, page: Page) -> Result<History> {
        let Range { start: first, end } = self.log.stored();
        let end = MessageId::start_of(end);
        let end = page.before.map_or(end, |before| before.min(end));
        let Some(mut wanted) = page.limit else {
            return Ok(History(MessageId::start_of(first)..end));
        };
        let (mut start, mut unread) = (end, end.seq + 1);
        while wanted > 0 && unread > first {
            let entries = unread.saturating_sub(PAGE)..unread;
            unread = entries.start;
            let mut ids = Vec::new();
            for entry in self.entries(entries) {
                let Entry { seq, facts, .. } = entry?;
                let messages = facts.iter().enumerate().filter(|(_, it)| it.message().is_some());
                ids.extend(messages.map(|(fact, _)| MessageId { seq, fact }));
            }
            for id in ids.into_iter().rev().filter(|id| *id < end).take(wanted) {
                (start, wanted) = (id, wanted - 1);
            }
        }
        Ok(History(start..end))
    }

    /// The next few messages, oldest first, so that a long history is never in memory at once.
    pub fn read_history(&self, history: &mut History) -> Result<Option<Vec<StoredMessage>>> {
        let wanted = history.0.clone();
        let Some(entries) = self.read_entries(history)? else { return Ok(None) };
        let mut messages = self.messages_of(&entries)?;
        messages.retain(|logged| wanted.contains(&logged.id));
        for logged in &mut messages {
            logged.ending = self.ending_after(logged.id, &entries)?;
        }
        Ok(Some(messages))
    }

    /// A message from a task's journal, which may hold only its start.
    pub fn whole_message(&self, stored: StoredMessage) -> Result<StoredMessage> {
        let parts = match (&stored.result, &stored.message) {
            (Some((_, result)), _) => &result.parts,
            (_, Message::User(input)) => &input.parts,
            _ => return Ok(stored),
        };
        let whole = self.log.whole(parts)?.and_then(|fact| fact.message());
        Ok(StoredMessage { message: whole.unwrap_or(stored.message), ..stored })
    }

    /// How the turn ended, if message `id` was its last. `read` holds entries already loaded.
    fn ending_after(&self, id: MessageId, read: &[Entry]) -> Result<Option<Ending>> {
        let next_in = |entry: &Entry| {
            let facts = entry
                .facts
                .iter()
                .filter(|_| entry.seq >= id.seq && self.log.is_current(entry.task));
            facts.skip(if entry.seq == id.seq { id.fact + 1 } else { 0 }).find_map(
                |fact| match fact {
                    Fact::TurnEnded { ending, .. } => Some(Some(*ending)),
                    _ => fact.message().map(|_| None),
                },
            )
        };
        if let Some(next) = read.iter().find_map(next_in) {
            return Ok(next);
        }
        let unread = read.last().map_or(id.seq, |entry| entry.seq) + 1..self.log.stored().end;
        for entry in log::scan(self.log.store, unread, None) {
            if let Some(next) = next_in(&entry?) {
                return Ok(next);
            }
        }
        Ok(None)
    }

    /// The next few entries of an export, with masked answers redacted.
    pub fn export(&self, history: &mut History) -> Result<Option<Vec<Entry>>> {
        let mut entries = self.read_entries(history)?;
        for entry in entries.iter_mut().flatten() {
            if let Some(task) = self.tasks.iter().find(|task| task.id().seq == entry.task) {
                entry.facts.iter_mut().for_each(|fact| _ = secret::redact(task, fact));
            }
        }
        Ok(entries)
    }

    /// The entries before `end` that no edit has discarded.
    pub fn undiscarded(&self, end: Seq) -> Result<Vec<Range<Seq>>> {
        let (stored, discarded) = (self.log.stored(), &checkpoint::current(self.log)?.discarded);
        Ok(checkpoint::without(discarded, stored.start..stored.end.min(end)).collect())
    }

    /// The next page of entries, with all their facts.
    pub fn read_entries(&self, History(range): &mut History) -> Result<Option<Vec<Entry>>> {
        if range.is_empty() {
            return Ok(None);
        }
        let (mut entries, mut bytes, mut end) = (Vec::new(), 0, range.start.seq + PAGE);
        for entry in self.entries(range.start.seq..end) {
            let entry = entry?;
            let seq = entry.seq;
            bytes += entry.facts.iter().map(Fact::bytes).sum::<usize>();
            entries.push(entry);
            if bytes > PAGE_BYTES {
                end = seq + 1;
                break;
            }
        }
        range.start = MessageId::start_of(end);
        Ok(Some(entries))
    }

    /// The stored entries of this generation that are in `range`.
    pub fn entries(&self, range: Range<Seq>) -> impl Iterator<Item = LogResult<Entry>> {
        let entries = self.owner.map(|_| self.log.store.entries(range, None)).into_iter().flatten();
        entries.filter(|entry| entry.as_ref().map_or(true, |it| self.log.is_current(it.task)))
    }

    fn messages_of(&self, entries: &[Entry]) -> Result<Vec<StoredMessage>> {
        let mut tasks: Vec<_> = entries.iter().filter_map(task_begun_by).collect();
        let mut messages = Vec::new();
        for entry in entries {
            let is_its = |task: &&TaskId| task.seq == entry.task;
            if !tasks.iter().any(|task| is_its(&task)) {
                let first = self.entries(entry.task..entry.task + 1).next().transpose()?;
                tasks.extend(first.as_ref().and_then(task_begun_by));
            }
            if let Some(task) = tasks.iter().find(is_its) {
                messages.extend(logged(entry.seq, *task, entry.at, entry.facts.iter()));
            }
        }
        Ok(messages)
    }
}

/// Only a task's first entry holds its whole id.
pub(super) fn task_begun_by(entry: &Entry) -> Option<TaskId> {
    match entry.facts.first()? {
        Fact::Accepted(accepted) => Some(accepted.id),
        _ => None,
    }
}

pub fn messages_in(task: TaskId, journal: &[Record]) -> Vec<StoredMessage> {
    let mut messages = Vec::new();
    for entry in journal.chunk_by(|a, b| a.seq == b.seq) {
        if let Some(Record { seq, at, .. }) = entry.first() {
            messages.extend(logged(*seq, task, *at, entry.iter().map(|record| &record.fact)));
        }
    }
    messages
}

fn logged<'a>(
    seq: Seq,
    task: TaskId,
    at: Millis,
    facts: impl Iterator<Item = &'a Fact>,
) -> impl Iterator<Item = StoredMessage> {
    facts.enumerate().filter_map(move |(index, fact)| {
        let result = match fact {
            Fact::Settled { action, result, .. }
            | Fact::Deferred { action, result, .. }
            | Fact::SettledLate { action, result, .. } => {
                Some((ActionId { task, index: *action }, result.clone()))
            }
            _ => None,
        };
        let id = MessageId { seq, fact: index };
        let at = fact.post().and_then(|post| post.byline.as_ref()?.at).unwrap_or(at);
        Some(StoredMessage { id, task, at, message: fact.message()?, result, ending: None })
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

crate::domain::serde_as_text!(MessageId);
