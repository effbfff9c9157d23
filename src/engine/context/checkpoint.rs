//! Loads and changes checkpoints, and writes the preamble that replaces what they hide.

use std::ops::Range;
use std::rc::Rc;

use crate::domain::{Checkpoint, Entry, Fact, Message, Seq, markup};
use crate::engine::error::{LogError, Result};
use crate::engine::state::LogView;
use crate::text;

/// How many hidden writes are restated, and how much of each result.
pub const RESTATED_WRITES: usize = 20;

pub const RESTATED_RESULT_BYTES: usize = 300;

/// An edit restates more writes, since the model is about to be asked for the same things again.
const REWOUND_WRITES: usize = 256;

const OMITTED: &str = "Some earlier messages or results could not be sent to you, and have no summary. Do not guess at them.";

pub fn current(log: LogView) -> Result<Rc<Checkpoint>, LogError> {
    as_of(log, Seq::MAX)
}

/// The checkpoint as it stood once entry `seq` was stored.
fn as_of(log: LogView, seq: Seq) -> Result<Rc<Checkpoint>, LogError> {
    let mut holder = log.head.checkpoint;
    while let Some(at) = holder {
        let facts = log.entries(at..at + 1).next().transpose()?.map(|entry| entry.facts);
        let checkpoint = facts.into_iter().flatten().rev().find_map(|fact| match fact {
            Fact::Checkpointed { checkpoint, .. } => Some(checkpoint),
            _ => None,
        });
        let is_in_log = |checkpoint: &Rc<Checkpoint>| {
            let mut ranges = checkpoint.hidden.iter().chain(&checkpoint.discarded);
            ranges.all(|range| range.start.max(range.end) <= log.next_seq() + 1)
        };
        let checkpoint = checkpoint.filter(is_in_log);
        let checkpoint =
            checkpoint.ok_or_else(|| LogError::Damaged("the checkpoint is unreadable".into()))?;
        if at <= seq {
            return Ok(checkpoint);
        }
        holder = checkpoint.previous.filter(|previous| *previous < at);
    }
    Ok(Rc::default())
}

/// The checkpoint after an edit discards `entries`. Their writes are restated, and a summary
/// written since is dropped because it describes them. A later `clear` still applies.
pub fn rewound(log: LogView, entries: Range<Seq>) -> Result<Rc<Checkpoint>, LogError> {
    let since = current(log)?.cleared.map_or(entries.start, |at| at.max(entries.start));
    let discarded = as_of(log, entries.start)?.discarded.clone();
    let mut checkpoint = Checkpoint { discarded, ..Rc::unwrap_or_clone(as_of(log, since)?) };
    for entry in log.entries(since..entries.end) {
        checkpoint.restate(writes_in(log, &entry?), REWOUND_WRITES);
    }
    insert(&mut checkpoint.hidden, entries.clone());
    insert(&mut checkpoint.discarded, entries);
    Ok(Rc::new(checkpoint))
}

pub fn writes_in(log: LogView, entry: &Entry) -> Vec<String> {
    entry.facts.iter().filter(|_| log.is_current(entry.task)).filter_map(write_in).collect()
}

pub fn write_in(fact: &Fact) -> Option<String> {
    match fact {
        Fact::Deferred { result, .. }
        | Fact::Settled { result, .. }
        | Fact::SettledLate { result, .. }
            if result.wrote.is_some() =>
        {
            Some(result.restated_apart(RESTATED_RESULT_BYTES))
        }
        _ => None,
    }
}

/// Inserts `new` into sorted `ranges`, merging any that overlap or touch it.
pub fn insert(ranges: &mut Vec<Range<Seq>>, mut new: Range<Seq>) {
    ranges.retain(|old| {
        let touches = old.start <= new.end && new.start <= old.end;
        if touches {
            new = old.start.min(new.start)..old.end.max(new.end);
        }
        !touches
    });
    let place = ranges.partition_point(|old| old.start < new.start);
    ranges.insert(place, new);
}

/// `all` minus `ranges`.
pub fn without(ranges: &[Range<Seq>], all: Range<Seq>) -> impl Iterator<Item = Range<Seq>> {
    let starts = std::iter::once(all.start).chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([all.end]);
    starts.zip(ends).map(move |(start, end)| start.max(all.start)..end.min(all.end))
}

impl Checkpoint {
    /// Appends `writes`, and keeps the newest `most`.
    pub fn restate(&mut self, writes: Vec<String>, most: usize) {
        self.writes.extend(writes);
        self.forgot_writes |= self.writes.len() > most;
        self.writes.drain(..self.writes.len().saturating_sub(most));
    }

    pub fn hides_media(&self, seq: Seq) -> bool {
        self.hidden_media.iter().any(|range| range.contains(&seq))
    }

    pub fn count_omission(&mut self) {
        self.omissions = self.omissions.saturating_add(1);
    }

    pub fn has_results(&self) -> bool {
        self.writes.iter().any(|write| write.contains('\n'))
    }

    /// Drops each write's result text, keeping its call and outcome.
    pub fn drop_results(&mut self) {
        for write in self.writes.iter_mut() {
            if let Some((outcome, _)) = write.split_once('\n') {
                *write = outcome.trim_end_matches(':').to_owned();
            }
        }
    }

    /// Drops each write's arguments, keeping its tool and outcome. Returns whether any changed.
    pub fn drop_arguments(&mut self) -> bool {
        let bare = |write: &String| {
            let parts = write.split_once('(').zip(write.rsplit_once(") "));
            parts.map_or(write.clone(), |((tool, _), (_, outcome))| format!("{tool}(…) {outcome}"))
        };
        let writes = self.writes.iter().map(bare).collect();
        std::mem::replace(&mut self.writes, writes) != self.writes
    }

    /// What the model is told about the part that it cannot see, in about `tokens`.
    pub fn preamble(&self, tokens: u64) -> Option<Message> {
        let summary = self.summary.as_ref().map(|summary| shorten(summary, tokens / 2));
        let omitted = (self.omissions > 0).then(|| OMITTED.to_owned());
        let left =
            tokens.saturating_sub(summary.iter().chain(&omitted).map(|it| text::tokens(it)).sum());
        let summary = summary
            .map(|text| format!("Summary of earlier messages:\n{}", markup::indented(&text)));
        let writes = self
            .latest_writes(left)
            .map(|list| format!("These calls were already made. Do not repeat them:\n- {list}"));
        let sections: Vec<String> = summary.into_iter().chain(omitted).chain(writes).collect();
        (!sections.is_empty()).then(|| Message::Note(sections.join("\n\n"), Vec::new()))
    }

    /// The newest writes that fit in `tokens`. At least the start of the newest is included.
    fn latest_writes(&self, tokens: u64) -> Option<String> {
        let (newest, older) = self.writes.split_last()?;
        let mut spent = text::tokens(newest);
        let fitting = older.iter().rev().take_while(|write| {
            spent += 1 + text::tokens(write);
            spent <= tokens
        });
        let mut list = vec![shorten(newest, tokens)];
        list.extend(fitting.cloned());
        if self.forgot_writes || list.len() < self.writes.len() {
            list.push("(Earlier ones are not listed. Check before you make any other.)".into());
        }
        list.reverse();
        Some(Vec::from_iter(list.iter().map(|it| markup::one_line(it))).join("\n- "))
    }
}

/// Truncates `text` to about `tokens`.
pub fn shorten(text: &str, tokens: u64) -> String {
    let bytes = (text.len() as u64).saturating_mul(tokens) / text::tokens(text).max(1);
    text::brief(text, usize::try_from(bytes).unwrap_or(usize::MAX)).into()
}
