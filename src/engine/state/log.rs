//! The log as the engine needs it. The `store` module keeps it in SQL.

use std::ops::Range;
use std::rc::Rc;

use crate::domain::{Entry, File, FileId, Head, OutboxEntry, Owner, RequestKey, Seq, Webhook};
use crate::engine::error::{LogError, LogResult, Result};
use crate::limits::Limits;

/// How many entries one query reads.
pub const PAGE: Seq = 16;

pub type Entries<'a> = Box<dyn Iterator<Item = LogResult<Entry>> + 'a>;

pub trait Log {
    /// None for a session that was never written.
    fn open(&self) -> Result<Option<Opened>, LogError>;

    fn append(&self, commit: &Commit, head: &Head) -> Result<(), LogError>;

    /// Removes everything, as if the session had never been written.
    fn erase(&self) -> Result<(), LogError>;

    /// The entries in `range`, in order: all of them, or one task's. A large one is loaded only
    /// when it is reached.
    fn entries(&self, range: Range<Seq>, task: Option<Seq>) -> Entries<'_>;

    /// [`entries`](Self::entries), all at once.
    fn read(&self, range: Range<Seq>, task: Option<Seq>) -> Result<Vec<Entry>, LogError> {
        self.entries(range, task).collect()
    }

    /// One used file, or all of them from the oldest, each with the last task that used it.
    fn files(&self, id: Option<FileId>) -> LogResult<Vec<(Rc<File>, Seq)>>;

    fn webhooks(&self, task: Seq) -> Result<Vec<Rc<Webhook>>, LogError>;

    /// The fingerprint and task of the request that first used `key`.
    fn request(&self, key: &str) -> Result<Option<(String, Seq)>, LogError>;
}

/// One atomic write to the log.
#[derive(Debug, Default)]
pub struct Commit {
    /// The first commit, which also creates the tables.
    pub creates: bool,
    /// Set when a generation of the session begins or ends.
    pub owner: Option<Owner>,
    /// Redacted replacements for stored entries, written before any purge.
    pub rewritten: Vec<Entry>,
    /// Removed before `entries` are added.
    pub purged: Vec<Range<Seq>>,
    pub entries: Vec<Entry>,
    /// The first upload, which also creates the tables for files.
    pub creates_files: bool,
    /// Drop the files that no task from this one on has used.
    pub files_before: Option<Seq>,
    /// Files that a task has used.
    pub files: Vec<(Rc<File>, Seq)>,
    /// Drop every request key and webhook.
    pub forget_clients: bool,
    pub webhooks: Vec<WebhookChange>,
    pub request: Option<(RequestKey, Seq)>,
    pub enqueued: Vec<OutboxEntry>,
    pub withdrawn: Vec<u64>,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.enqueued.is_empty()
            && self.withdrawn.is_empty()
            && self.webhooks.is_empty()
    }
}

/// A webhook to store, or to delete if `webhook` is None.
#[derive(Debug)]
pub struct WebhookChange {
    pub task: Seq,
    pub id: String,
    pub webhook: Option<Rc<Webhook>>,
}

/// What a session loads when it wakes.
#[derive(Debug)]
pub struct Opened {
    pub owner: Owner,
    pub head: Head,
    pub outbox: Vec<OutboxEntry>,
}

/// The log as one pass through the engine sees it: what is stored, and what is about to be.
#[derive(Clone, Copy)]
pub struct LogView<'a> {
    pub store: &'a dyn Log,
    pub head: &'a Head,
    pub unstored: &'a [Entry],
    pub limits: &'a Limits,
}

impl<'a> LogView<'a> {
    pub fn next_seq(self) -> Seq {
        self.head.last + 1
    }

    /// Whether `task` is of this generation of the session. One from before a deletion may
    /// linger, to settle its writes.
    pub fn is_current(self, task: Seq) -> bool {
        task >= self.head.first.max(1)
    }

    /// The entries of this generation that are stored already.
    pub fn stored(self) -> Range<Seq> {
        let unstored = self.unstored.iter().find(|entry| self.is_current(entry.task));
        self.head.first.max(1)..unstored.map_or(self.next_seq(), |entry| entry.seq)
    }

    /// The stored entries from `start` on.
    pub fn stored_from(self, start: Seq) -> impl Iterator<Item = LogResult<Entry>> + 'a {
        scan(self.store, start..self.stored().end, None)
    }

    /// The entries in `range`, whether they are stored yet or not.
    pub fn entries(self, range: Range<Seq>) -> impl Iterator<Item = LogResult<Entry>> + 'a {
        let stored = scan(self.store, range.start..range.end.min(self.stored().end), None);
        let unstored = self.unstored.iter().filter(move |entry| range.contains(&entry.seq));
        stored.chain(unstored.cloned().map(Ok))
    }
}

/// [`Log::entries`], a page at a time and only as far as it is iterated.
pub fn scan(
    log: &dyn Log,
    range: Range<Seq>,
    task: Option<Seq>,
) -> impl Iterator<Item = Result<Entry, LogError>> {
    let end = range.end;
    range
        .step_by(PAGE as usize)
        .flat_map(move |start| log.entries(start..end.min(start + PAGE), task))
}
