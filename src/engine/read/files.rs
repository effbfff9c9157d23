//! A session's files and uploads.

use std::rc::Rc;

use super::SessionView;
use crate::domain::{Blob, Discard, Discarded, File, FileId, OutboxMessage, Seq};
use crate::engine::error::LogResult;

impl<'a> SessionView<'a> {
    /// A file, and the last task that used it. An upload that is still unused has none.
    pub fn file(self, id: FileId) -> LogResult<Option<(Rc<File>, Option<Seq>)>> {
        if !self.has_files() {
            return Ok(None);
        }
        let unused = self.uploads().find_map(|upload| match &upload.what {
            Discarded::Unused(file) if file.id == id => Some((file.clone(), None)),
            _ => None,
        });
        match unused {
            None => Ok(self.log.store.files(Some(id))?.pop().map(|(it, task)| (it, Some(task)))),
            unused => Ok(unused),
        }
    }

    /// The files that messages and results have used, in the order of their last use.
    pub fn files(self) -> LogResult<Vec<Rc<File>>> {
        let files = if self.has_files() { self.log.store.files(None)? } else { Vec::new() };
        Ok(files.into_iter().map(|(file, _)| file).collect())
    }

    /// Like `files`, followed by the uploads that are still unused.
    pub fn files_and_uploads(self) -> LogResult<Vec<Rc<File>>> {
        let unused = self.uploads().filter_map(|upload| match &upload.what {
            Discarded::Unused(file) => Some(file.clone()),
            _ => None,
        });
        Ok(self.files()?.into_iter().chain(unused).collect())
    }

    /// False if the session has never had a file, and so has no tables for them.
    pub fn has_files(self) -> bool {
        self.log.head.files.is_some()
    }

    /// Whether a deleted generation's bytes are still in their store.
    pub fn is_deleting_files(self) -> bool {
        self.outbox.entries.iter().any(|entry| {
            matches!(&*entry.message, OutboxMessage::Discard(it) if it.what == Discarded::Generation)
        })
    }

    /// Whether bytes may still be written to `blob`.
    pub fn is_uploading(self, blob: Blob) -> bool {
        self.uploads().any(|it| it.blob == blob && matches!(it.what, Discarded::Unfinished(_)))
    }

    /// This generation's uploads that are unfinished or unused, and have time left.
    pub(in crate::engine) fn uploads(self) -> impl Iterator<Item = &'a Discard> {
        let epoch = self.owner.filter(|owner| owner.name.is_some()).map(|owner| owner.epoch);
        self.outbox.entries.iter().filter_map(move |entry| match &*entry.message {
            OutboxMessage::Discard(it) if entry.due > self.now && Some(it.blob.epoch) == epoch => {
                Some(it)
            }
            _ => None,
        })
    }
}
