//! A session's files in SQL, and their bytes unless those are in a bucket.

use std::rc::Rc;

use super::object::{damaged, decode};
use super::sql::{Sql, Value};
use crate::domain::{File, FileId, Seq};
use crate::engine::{Commit, LogResult};
use crate::json;

/// Made with the first upload, so that a session with no file bills no row for them.
const SCHEMA: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS files (id TEXT PRIMARY KEY, task INTEGER NOT NULL, \
     file TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS chunks (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL)",
];

/// A blob is split into rows of about this size. Their ids start at its number times `CHUNKS`.
pub const CHUNK_BYTES: usize = 256 * 1024;
const CHUNKS: u64 = 10_000;

pub(super) fn update(sql: &dyn Sql, commit: &Commit) -> LogResult {
    for statement in SCHEMA.into_iter().filter(|_| commit.creates_files) {
        sql.run(statement, &[])?;
    }
    if let Some(first) = commit.files_before {
        sql.run("DELETE FROM files WHERE task < ?", &[first.into()])?;
    }
    for (file, task) in &commit.files {
        let row = [file.id.to_string().into(), (*task).into(), json::encode(file).into()];
        sql.run("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", &row)?;
    }
    Ok(())
}

pub(super) fn read(sql: &dyn Sql, id: Option<FileId>) -> LogResult<Vec<(Rc<File>, Seq)>> {
    let rows = match id {
        Some(id) => sql.run("SELECT file, task FROM files WHERE id = ?", &[id.to_string().into()]),
        None => {
            sql.run("SELECT file, task FROM files ORDER BY task, file ->> '$.blob.number'", &[])
        }
    };
    let mut files = Vec::new();
    for row in rows? {
        let [Value::Text(file), Value::Integer(task)] = &row[..] else {
            return Err(damaged("files"));
        };
        files.push((decode(file)?, *task));
    }
    Ok(files)
}

/// The bytes of one blob, by its number.
pub struct Chunks<'a>(pub &'a dyn Sql, pub Seq);

impl Chunks<'_> {
    pub fn write(&self, index: u64, bytes: &[u8]) -> LogResult {
        let row = [(self.1 * CHUNKS + index).into(), Value::Blob(bytes.into())];
        self.0.run("INSERT INTO chunks VALUES (?, ?)", &row).map(drop)
    }

    /// None if there is no such chunk.
    pub fn read(&self, index: u64) -> LogResult<Option<Vec<u8>>> {
        let id = (self.1 * CHUNKS + index).into();
        match self
            .0
            .run("SELECT bytes FROM chunks WHERE id = ?", &[id])?
            .pop()
            .map(|mut it| it.pop())
        {
            None => Ok(None),
            Some(Some(Value::Blob(bytes))) => Ok(Some(bytes.into_owned())),
            Some(_) => Err(damaged("chunks")),
        }
    }

    /// Deletes the blobs from number `first` up to this one.
    pub fn delete_from(&self, first: Seq) -> LogResult {
        let range = [(first * CHUNKS).into(), ((self.1 + 1) * CHUNKS).into()];
        self.0.run("DELETE FROM chunks WHERE id >= ? AND id < ?", &range).map(drop)
    }
}
