//! A session's log and outbox in SQL.

use std::ops::Range;
use std::rc::Rc;

use super::object::{self, damaged, decode, only};
use super::sql::{Row, Sql, Value};
use super::{files, migrate};
use crate::domain::{Entry, File, FileId, Head, OutboxEntry, Seq, Webhook};
use crate::engine::{Commit, Entries, Log, LogError, LogResult, Opened, WebhookChange};
use crate::json;

/// Only primary keys, since each entry in a separate index would be billed as another row.
const SCHEMA: &[&str] = &[
    "CREATE TABLE webhooks (task INTEGER, id TEXT, webhook TEXT NOT NULL, PRIMARY KEY (task, id)) \
     WITHOUT ROWID",
    "CREATE TABLE outbox (id INTEGER PRIMARY KEY, due INTEGER NOT NULL, letter TEXT NOT NULL)",
    "CREATE TABLE log (id INTEGER PRIMARY KEY, task INTEGER NOT NULL, at INTEGER NOT NULL, \
     head TEXT, facts TEXT NOT NULL)",
    "CREATE TABLE requests (key TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, \
     task INTEGER NOT NULL) WITHOUT ROWID",
];

/// A row holds 2 MB, so a larger entry or outbox message is split. The ids of its rows start at its
/// own number times `PIECES`.
pub(super) const PIECE_BYTES: usize = 1_500_000;
pub(super) const PIECES: u64 = 1000;

/// A scan loads entries that are larger than this one at a time.
const PAGED_BYTES: u64 = 32 * 1024;

pub struct SqlLog<S>(pub S);

impl<S: Sql> SqlLog<S> {
    fn insert(&self, entry: &Entry, head: Option<&str>) -> Result<(), LogError> {
        self.insert_text(entry.seq, [entry.task, entry.at], &json::encode(&entry.facts), head)
    }

    pub(super) fn insert_text(
        &self,
        seq: Seq,
        [task, at]: [u64; 2],
        facts: &str,
        head: Option<&str>,
    ) -> Result<(), LogError> {
        split(seq, facts, |id, piece, is_last| {
            let row =
                [id.into(), task.into(), at.into(), head.filter(|_| is_last).into(), piece.into()];
            self.0.run("INSERT INTO log VALUES (?, ?, ?, ?, ?)", &row)
        })
    }

    /// The entries in `range`, with their tasks and times, and their facts as unparsed JSON.
    pub(super) fn read_text(
        &self,
        range: Range<Seq>,
        task: Option<Seq>,
    ) -> Result<Vec<(Seq, [u64; 2], String)>, LogError> {
        let query = "SELECT id, task, at, facts FROM log \
                     WHERE id >= ?1 AND id < ?2 AND (?3 IS NULL OR task = ?3) ORDER BY id";
        let Range { start, end } = rows(range);
        join(self.0.run(query, &[start.into(), end.into(), task.into()])?)
            .ok_or_else(|| damaged("log"))
    }

    /// The entry that begins with `row`, which lacks the facts of a large one.
    fn entry(&self, row: &[Value]) -> LogResult<Entry> {
        let &[Value::Integer(id), Value::Integer(task), Value::Integer(at), ref facts] = row else {
            return Err(damaged("log"));
        };
        let seq = id / PIECES;
        let facts = match facts {
            Value::Text(facts) => decode(facts)?,
            _ => {
                decode(&self.read_text(seq..seq + 1, None)?.pop().ok_or_else(|| damaged("log"))?.2)?
            }
        };
        Ok(Entry { seq, task, at, facts })
    }

    /// Replaces a stored entry. The last entry must be given its `head` again.
    pub(super) fn rewrite(&self, entry: &Entry, head: Option<&str>) -> Result<(), LogError> {
        self.purge(entry.seq..entry.seq + 1)?;
        self.insert(entry, head)
    }

    pub(super) fn purge(&self, entries: Range<Seq>) -> Result<(), LogError> {
        let Range { start, end } = rows(entries);
        self.0
            .run("DELETE FROM log WHERE id >= ? AND id < ?", &[start.into(), end.into()])
            .map(drop)
    }

    fn update_clients(&self, commit: &Commit) -> Result<(), LogError> {
        if commit.forget_clients {
            self.0.run("DELETE FROM requests", &[])?;
            self.0.run("DELETE FROM webhooks", &[])?;
        }
        for WebhookChange { task, id, webhook } in &commit.webhooks {
            let (task, id) = ((*task).into(), id.as_str().into());
            match webhook.as_ref().map(json::encode) {
                Some(webhook) => self.0.run(
                    "INSERT OR REPLACE INTO webhooks VALUES (?, ?, ?)",
                    &[task, id, webhook.into()],
                )?,
                None => {
                    self.0.run("DELETE FROM webhooks WHERE task = ? AND id = ?", &[task, id])?
                }
            };
        }
        if let Some((request, task)) = &commit.request {
            let row =
                [request.key.as_str().into(), request.fingerprint.as_str().into(), (*task).into()];
            self.0.run("INSERT OR REPLACE INTO requests VALUES (?, ?, ?)", &row)?;
        }
        Ok(())
    }

    fn update_outbox(&self, commit: &Commit) -> Result<(), LogError> {
        for id in &commit.withdrawn {
            let Range { start, end } = rows(*id..id + 1);
            self.0
                .run("DELETE FROM outbox WHERE id >= ? AND id < ?", &[start.into(), end.into()])?;
        }
        for OutboxEntry { id, due, message } in &commit.enqueued {
            split(*id, &json::encode(message), |id, piece, _| {
                let row = [id.into(), (*due).into(), piece.into()];
                self.0.run("INSERT INTO outbox VALUES (?, ?, ?)", &row)
            })?;
        }
        Ok(())
    }
}

impl<S: Sql> Log for SqlLog<S> {
    fn open(&self) -> Result<Option<Opened>, LogError> {
        let owner = migrate::session(&self.0, || object::load(&self.0))?;
        let Some(owner) = owner else { return Ok(None) };
        let last = self.0.run("SELECT id, head FROM log ORDER BY id DESC LIMIT 1", &[])?;
        let [Value::Integer(id), Value::Text(head)] = only(&last) else {
            return Err(damaged("log"));
        };
        let head = Some(decode(head)?).filter(|head: &Head| head.ends_at(id / PIECES));
        let head = head.ok_or_else(|| damaged("log"))?;
        let entry = |(id, [due], message): (u64, [u64; 1], String)| {
            Ok(OutboxEntry { id, due, message: decode(&message)? })
        };
        let outbox = self.0.run("SELECT id, due, letter FROM outbox ORDER BY id", &[])?;
        let outbox = join(outbox).ok_or_else(|| damaged("outbox"))?.into_iter().map(entry);
        Ok(Some(Opened { owner, head, outbox: outbox.collect::<Result<_, LogError>>()? }))
    }

    fn append(&self, commit: &Commit, head: &Head) -> Result<(), LogError> {
        let encoded_head = json::encode(head);
        self.0.transaction(&mut || {
            if commit.creates {
                object::create(&self.0, SCHEMA)?;
            }
            if let Some(owner) = &commit.owner {
                object::save(&self.0, owner)?;
            }
            commit.rewritten.iter().try_for_each(|entry| self.rewrite(entry, None))?;
            commit.purged.iter().try_for_each(|entries| self.purge(entries.clone()))?;
            for entry in &commit.entries {
                self.insert(entry, (entry.seq == head.last).then_some(&encoded_head))?;
            }
            self.update_clients(commit)?;
            files::update(&self.0, commit)?;
            self.update_outbox(commit)
        })
    }

    fn erase(&self) -> Result<(), LogError> {
        self.0.erase()
    }

    fn entries(&self, range: Range<Seq>, task: Option<Seq>) -> Entries<'_> {
        let query = "SELECT id, task, at, iif(octet_length(facts) > ?4, NULL, facts) FROM log \
                     WHERE id >= ?1 AND id < ?2 AND id % ?5 = 0 AND (?3 IS NULL OR task = ?3) \
                     ORDER BY id";
        let Range { start, end } = rows(range);
        let parameters = [start.into(), end.into(), task.into(), PAGED_BYTES.into(), PIECES.into()];
        match self.0.run(query, &parameters) {
            Ok(rows) => Box::new(rows.into_iter().map(|row| self.entry(&row))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    fn files(&self, id: Option<FileId>) -> LogResult<Vec<(Rc<File>, Seq)>> {
        files::read(&self.0, id)
    }

    fn webhooks(&self, task: Seq) -> Result<Vec<Rc<Webhook>>, LogError> {
        let found = self.0.run("SELECT webhook FROM webhooks WHERE task = ?", &[task.into()])?;
        object::texts(found).iter().map(|text| decode(text)).collect()
    }

    fn request(&self, key: &str) -> Result<Option<(String, Seq)>, LogError> {
        match only(
            &self.0.run("SELECT fingerprint, task FROM requests WHERE key = ?", &[key.into()])?,
        ) {
            [] => Ok(None),
            [Value::Text(fingerprint), Value::Integer(task)] => {
                Ok(Some((fingerprint.to_string(), *task)))
            }
            _ => Err(damaged("requests")),
        }
    }
}

fn rows(entries: Range<Seq>) -> Range<u64> {
    entries.start * PIECES..entries.end * PIECES
}

/// Gives `insert` each row's id, its piece of `text`, and whether that is the last.
fn split(
    number: u64,
    mut text: &str,
    insert: impl Fn(u64, &str, bool) -> Result<Vec<Row>, LogError>,
) -> Result<(), LogError> {
    for id in rows(number..number + 1) {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        insert(id, piece, text.is_empty())?;
        if text.is_empty() {
            return Ok(());
        }
    }
    Err(LogError::Storage("the entry is too large".into()))
}

/// Undoes [`split`], for rows that hold an id, `N` integers and a piece.
fn join<const N: usize>(found: Vec<Row>) -> Option<Vec<(u64, [u64; N], String)>> {
    let mut joined: Vec<(u64, [u64; N], String)> = Vec::new();
    for mut row in found {
        let Value::Text(piece) = row.pop()? else { return None };
        let integer = |value: &Value| if let Value::Integer(it) = value { Some(*it) } else { None };
        let integers: Vec<u64> = row.iter().map(integer).collect::<Option<_>>()?;
        let (id, rest) = integers.split_first()?;
        match joined.last_mut() {
            Some((.., text)) if id % PIECES > 0 => text.push_str(&piece),
            _ => joined.push((id / PIECES, rest.try_into().ok()?, piece.into_owned())),
        }
    }
    Some(joined)
}
