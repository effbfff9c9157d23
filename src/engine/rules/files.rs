//! A file's life: uploaded, used by a message or a result, and discarded.

use std::rc::Rc;

use super::change::Change;
use super::submit;
use crate::domain::{
    Blob, Caller, Discard, Discarded, File, FileId, Input, OutboxEntry, OutboxMessage, Owner, Part,
    Seq, files_of,
};
use crate::engine::command::{Handled, NewUpload, NewWork, Origin, Submit};
use crate::engine::commit::{SessionWriter, Transaction};
use crate::engine::error::{Error, LogError, LogResult, Result};
use crate::engine::read::SessionView;

/// A session loads its unused uploads when it wakes, and a tool may list all of its files.
const MOST_UNUSED: u64 = 100;
const MOST_IN_SESSION: u64 = 2000;
/// An upload is cut off at `streamMs`. Its last write may land a little later.
const LAST_WRITE_MS: u64 = 60_000;

/// Begins the owner's upload, and creates the session if need be.
pub fn begin<'a>(
    view: SessionView,
    caller: &'a Caller,
    origin: Origin,
    upload: NewUpload,
) -> Result<Change<'a>> {
    submit::check_start(&origin)?;
    let add = add(view, upload)?;
    Ok(Box::new(move |session| {
        let tx = &mut session.tx;
        tx.head.has_only_uploads |= submit::open_session(tx, caller, &origin, true);
        add(session)
    }))
}

/// Makes room for an upload, and schedules the deletion of its bytes.
pub fn add<'a>(view: SessionView, NewUpload { bytes, in_bucket }: NewUpload) -> Result<Change<'a>> {
    check_room(view, bytes)?;
    Ok(Box::new(move |SessionWriter { tx, .. }| {
        let Some(Owner { address, epoch, .. }) = *tx.owner else {
            return Err(LogError::Invariant("an upload has no session"));
        };
        tx.changes.creates_files = tx.head.files.is_none();
        tx.head.files.get_or_insert_default().has_bucket |= in_bucket;
        tx.store_head();
        tx.touch();
        let blob = Blob { address, epoch, number: tx.head.last, in_bucket };
        let after_ms = tx.limits.stream_ms + LAST_WRITE_MS.min(tx.limits.stream_ms);
        discard(tx, after_ms, blob, Discarded::Unfinished(bytes));
        Ok(Handled::Upload(blob))
    }))
}

fn check_room(view: SessionView, bytes: u64) -> Result<()> {
    let (limits, used) = (view.limits(), view.log.head.files.unwrap_or_default());
    let uploads = view.uploads().filter_map(Discard::upload_bytes);
    let (unused, total) = uploads.fold((0, used.bytes), |(n, sum), bytes| (n + 1, sum + bytes));
    let full = |what: String| Err(Error::SessionFull(what));
    match bytes {
        0 => Err(Error::Unfit("the file is empty".into())),
        _ if bytes > limits.file_bytes => Err(Error::FileTooLarge(limits.file_bytes)),
        _ if total + bytes > limits.session_file_bytes => {
            full(format!("its sessionFileBytes limit of {} bytes", limits.session_file_bytes))
        }
        _ if unused >= MOST_UNUSED => full(format!("{MOST_UNUSED} uploads that no message uses")),
        _ if used.count + unused >= MOST_IN_SESSION => full(format!("{MOST_IN_SESSION} files")),
        _ => Ok(()),
    }
}

/// Ends an upload. Without a `file`, or if the session has it already, the bytes go at once.
pub fn finish<'a>(view: SessionView, blob: Blob, file: Option<Rc<File>>) -> Result<Change<'a>> {
    let file = file.filter(|_| view.is_uploading(blob));
    let known = file.as_ref().map(|file| view.file(file.id)).transpose()?.flatten();
    Ok(Box::new(move |SessionWriter { tx, .. }| {
        if tx.owner.is_none() {
            return Ok(Handled::Done);
        }
        withdraw(tx, &|it| it.blob == blob && matches!(it.what, Discarded::Unfinished(_)));
        let (file, task) = known.or(file.map(|file| (file, None))).unzip();
        if file.as_ref().is_none_or(|file| file.blob != blob) {
            discard(tx, 0, blob, Discarded::Blob);
        }
        let Some(file) = file else { return Ok(Handled::Done) };
        if task.flatten().is_none() {
            withdraw(tx, &|it| it.blob == file.blob);
            discard(tx, tx.limits.upload_ms, file.blob, Discarded::Unused(file.clone()));
        }
        Ok(Handled::File(file))
    }))
}

/// Puts the files that a new message names among its parts.
pub fn attach(view: SessionView, Submit { work, files, .. }: &mut Submit) -> Result<()> {
    let NewWork::Message(input) = work else { return Ok(()) };
    attach_to(view, input, std::mem::take(files))
}

pub fn attach_to(view: SessionView, input: &mut Input, files: Vec<FileId>) -> Result<()> {
    for id in files.into_iter().rev() {
        let part = Part::File(view.file(id)?.ok_or(Error::UnknownFile(id))?.0);
        if !input.parts.contains(&part) {
            input.parts.insert(0, part);
        }
    }
    Ok(())
}

/// The conversation's files whose ids are in a call's arguments.
pub fn named_in(view: SessionView, arguments: &str) -> LogResult<Vec<Rc<File>>> {
    let mut files: Vec<Rc<File>> = Vec::new();
    for id in FileId::all_in(arguments) {
        if files.iter().all(|file| file.id != id)
            && let Some((file, Some(_))) = view.file(id)?
        {
            files.push(file);
        }
    }
    Ok(files)
}

/// Keeps the files among `parts` for as long as the session keeps `task`.
pub fn keep(tx: &mut Transaction, task: Seq, parts: &[Part]) {
    for file in files_of(parts) {
        if withdraw(tx, &|it| it.blob == file.blob && it.upload_bytes().is_some()) {
            let totals = tx.head.files.get_or_insert_default();
            (totals.count, totals.bytes) = (totals.count + 1, totals.bytes + file.bytes);
        }
        tx.changes.files.push((file.clone(), task));
    }
}

/// Discards the files that no task from `first` on has used.
pub fn expire(tx: &mut Transaction, first: Seq) -> LogResult {
    let Some(mut totals) = tx.head.files else { return Ok(()) };
    for (file, _) in tx.store.files(None)?.into_iter().filter(|(_, task)| *task < first) {
        totals.count = totals.count.saturating_sub(1);
        totals.bytes = totals.bytes.saturating_sub(file.bytes);
        discard(tx, 0, file.blob, Discarded::Blob);
    }
    (tx.head.files, tx.changes.files_before) = (Some(totals), Some(first));
    Ok(())
}

/// Discards every file of a generation that has ended. An unfinished upload keeps its own deadline,
/// since it may yet write.
pub fn delete(tx: &mut Transaction, Owner { address, epoch, .. }: &Owner) {
    let Some(totals) = tx.head.files else { return };
    withdraw(tx, &|it| matches!(it.what, Discarded::Unused(_)));
    tx.changes.files.clear();
    tx.changes.files_before = Some(tx.head.last + 1);
    let (number, in_bucket) = (tx.head.last, totals.has_bucket);
    let last = Blob { address: *address, epoch: *epoch, number, in_bucket };
    discard(tx, 0, last, Discarded::Generation);
}

/// Whether the session was made by uploads, all of which have gone unused.
pub fn is_abandoned(view: SessionView) -> bool {
    view.log.head.has_only_uploads && view.uploads().next().is_none()
}

fn discard(tx: &mut Transaction, after_ms: u64, blob: Blob, what: Discarded) {
    tx.enqueue_at(tx.now + after_ms, OutboxMessage::Discard(Discard { blob, what }));
}

/// Returns whether there was such a message.
fn withdraw(tx: &mut Transaction, test: &dyn Fn(&Discard) -> bool) -> bool {
    let is_it = |it: &OutboxEntry| matches!(&*it.message, OutboxMessage::Discard(it) if test(it));
    !tx.withdraw(&is_it).is_empty()
}
