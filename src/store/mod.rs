//! A session's log in SQL. `docs/storage.md` describes the format.

mod sql;

use std::ops::Range;

use serde::de::DeserializeOwned;

pub use self::sql::{Row, Sql, Value};
use crate::engine::{Commit, Entry, Head, Log, LogError, Owner, Seq};
use crate::json;

/// The version of the tables below and of the facts in them.
pub const FORMAT: u64 = 1;

/// Every key is the table's own, since each index entry would be billed as another row.
const SCHEMA: [&str; 3] = [
    "CREATE TABLE session (format INTEGER NOT NULL, owner TEXT NOT NULL)",
    "CREATE TABLE log (id INTEGER PRIMARY KEY, task INTEGER NOT NULL, at INTEGER NOT NULL, \
     head TEXT, facts TEXT NOT NULL)",
    "CREATE TABLE requests (key TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, \
     task INTEGER NOT NULL) WITHOUT ROWID",
];

/// A row holds 2 MB, so a larger entry is split. Its rows have the ids from `seq * PIECES`.
const PIECE_BYTES: usize = 1_500_000;
const PIECES: u64 = 1000;

pub struct SqlLog<S>(pub S);

impl<S: Sql> SqlLog<S> {
    fn insert(&self, entry: &Entry, head: Option<&str>) -> Result<(), LogError> {
        let facts = json::encode(&entry.facts);
        let mut rest = facts.as_str();
        for id in rows(entry.seq..entry.seq + 1) {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            let head = head.filter(|_| rest.is_empty()).map_or(Value::Null, Value::from);
            let row = [id.into(), entry.task.into(), entry.at.into(), head, piece.into()];
            self.0.run("INSERT INTO log VALUES (?, ?, ?, ?, ?)", &row)?;
            if rest.is_empty() {
                return Ok(());
            }
        }
        Err(LogError::Storage("the entry is too large".into()))
    }
}

impl<S: Sql> Log for SqlLog<S> {
    fn open(&self) -> Result<Option<(Owner, Head)>, LogError> {
        if self.0.run("SELECT 1 FROM sqlite_master WHERE name = 'session'", &[])?.is_empty() {
            return Ok(None);
        }
        // Read on its own, since a newer format may have changed everything else.
        match only(&self.0.run("SELECT format FROM session", &[])?) {
            [Value::Integer(FORMAT)] => {}
            [Value::Integer(format)] if *format > FORMAT => return Err(LogError::Newer(*format)),
            _ => return Err(damaged("session")),
        }
        let query = "SELECT owner, (SELECT head FROM log ORDER BY id DESC LIMIT 1) FROM session";
        match only(&self.0.run(query, &[])?) {
            [Value::Text(owner), Value::Text(head)] => Ok(Some((decode(owner)?, decode(head)?))),
            _ => Err(damaged("session")),
        }
    }

    fn append(&self, commit: &Commit, head: &Head) -> Result<(), LogError> {
        let encoded_head = json::encode(head);
        self.0.transaction(&mut || {
            if let Some(owner) = &commit.owner {
                for statement in SCHEMA {
                    self.0.run(statement, &[])?;
                }
                let owner = json::encode(owner);
                self.0.run(
                    "INSERT INTO session VALUES (?, ?)",
                    &[FORMAT.into(), owner.as_str().into()],
                )?;
            }
            for entry in &commit.entries {
                self.insert(entry, (entry.seq == head.last).then_some(&encoded_head))?;
            }
            if let Some((request, task)) = &commit.request {
                let row = [
                    request.key.as_str().into(),
                    request.fingerprint.as_str().into(),
                    (*task).into(),
                ];
                self.0.run("INSERT INTO requests VALUES (?, ?, ?)", &row)?;
            }
            Ok(())
        })
    }

    fn read(&self, range: Range<Seq>, task: Option<Seq>) -> Result<Vec<Entry>, LogError> {
        let query = "SELECT id, task, at, facts FROM log \
            WHERE id >= ?1 AND id < ?2 AND (?3 IS NULL OR task = ?3) ORDER BY id";
        let Range { start, end } = rows(range);
        let found = self
            .0
            .run(query, &[start.into(), end.into(), task.map_or(Value::Null, Value::from)])?;
        let mut joined: Vec<(Entry, String)> = Vec::new();
        for row in found {
            let Ok(
                [Value::Integer(id), Value::Integer(task), Value::Integer(at), Value::Text(piece)],
            ) = <[Value; 4]>::try_from(row)
            else {
                return Err(damaged("log"));
            };
            match joined.last_mut() {
                Some((_, text)) if id % PIECES > 0 => text.push_str(&piece),
                _ => joined.push((
                    Entry { seq: id / PIECES, task, at, facts: Vec::new() },
                    piece.into_owned(),
                )),
            }
        }
        joined
            .into_iter()
            .map(|(entry, text)| Ok(Entry { facts: decode(&text)?, ..entry }))
            .collect()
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

/// The columns of a query's one row, or none.
fn only(rows: &[Row]) -> &[Value<'static>] {
    rows.first().map_or(&[], Vec::as_slice)
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T, LogError> {
    // Only the place is named: serde's own message may quote a user's text.
    serde_json::from_str(text)
        .map_err(|error| LogError::Damaged(format!("unreadable JSON at byte {}", error.column())))
}

fn damaged(table: &str) -> LogError {
    LogError::Damaged(format!("a row of the {table} table has the wrong shape"))
}
