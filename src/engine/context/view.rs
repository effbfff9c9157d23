//! The conversation as the model sees it: the log through the current checkpoint.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use super::checkpoint;
use super::checkpoint::RESTATED_WRITES;
use crate::domain::{
    Checkpoint, Ending, Fact, File, Finish, Message, Part, Reply, Seq, ToolCall, ToolResult,
    text_of,
};
use crate::engine::error::{LogError, Result};
use crate::engine::state::LogView;
use crate::engine::state::log::scan;

/// The most that the preamble may take, in percent of the space. The preamble is never hidden, so
/// if it outgrew the window every later turn would fail.
const PREAMBLE: u64 = 30;

/// How far past the window a view may grow in memory, in tokens.
const EXCESS: u64 = 64_000;

/// Rebuilt for each model call and then dropped, since an idle session must stay small.
pub struct ModelView {
    pub checkpoint: Rc<Checkpoint>,
    pub items: Vec<Item>,
    /// The view is too large to send, and its longest messages are [cut](Items).
    is_cut: bool,
    /// The tokens that the model has for messages.
    pub space: u64,
    /// Since the model last answered, a turn has failed because the provider refused a request.
    pub was_refused: bool,
    /// Since the model last answered, a turn has failed in any way.
    pub has_failed: bool,
    /// The first note that arrived during the model's last complete reply, and so was never sent.
    pub unsent: Option<Seq>,
}

pub struct Item {
    pub seq: Seq,
    pub message: Message,
    pub tokens: u64,
    /// `message` describes these, and holds those that are [shown](ModelView::show_media).
    pub files: Vec<Rc<File>>,
    /// For a write's result: how to restate it once this item is hidden.
    write: Option<String>,
}

impl Item {
    fn new(seq: Seq, mut message: Message, write: Option<String>) -> Self {
        let files = message.files();
        if !files.is_empty() {
            let lines: String =
                files.iter().flat_map(|it| ["\n".into(), it.description()]).collect();
            message = message.extended(&lines, Vec::new());
        }
        Self { seq, tokens: message.tokens(), message, files, write }
    }
}

/// Items as they are read. A view far past the window can only be summarised, which cuts its longest
/// messages. That is done here already, and each item keeps the count of its whole message.
struct Items {
    all: Vec<Item>,
    tokens: u64,
    most_tokens: u64,
    longest: usize,
}

impl Items {
    fn new(log: LogView) -> Self {
        let most_tokens = log.head.context.window.saturating_add(EXCESS);
        Self { all: Vec::new(), tokens: 0, most_tokens, longest: usize::MAX }
    }

    fn push(&mut self, mut item: Item) {
        item.message = item.message.cut(self.longest);
        self.tokens += if self.longest == usize::MAX { item.tokens } else { item.message.tokens() };
        self.all.push(item);
        while self.tokens > self.most_tokens && self.longest > 256 {
            self.longest = self.longest.min(1 << 20) / 4 * 3;
            self.tokens = 0;
            for item in &mut self.all {
                item.message = item.message.clone().cut(self.longest);
                self.tokens += item.message.tokens();
            }
        }
    }
}

impl ModelView {
    pub fn read(log: LogView) -> Result<Self, LogError> {
        Self::through(log, checkpoint::current(log)?)
    }

    pub fn through(log: LogView, checkpoint: Rc<Checkpoint>) -> Result<Self, LogError> {
        Self::of_entries(log, checkpoint, log.stored())
    }

    /// If this view is cut: one of only `entries`, which may not need to be.
    pub fn within(&self, log: LogView, entries: &Range<Seq>) -> Result<Option<Self>, LogError> {
        let entries = entries.start.max(log.stored().start)..entries.end.min(log.stored().end);
        self.is_cut.then(|| Self::of_entries(log, self.checkpoint.clone(), entries)).transpose()
    }

    fn of_entries(
        log: LogView,
        checkpoint: Rc<Checkpoint>,
        entries: Range<Seq>,
    ) -> Result<Self, LogError> {
        let (mut items, mut was_refused, mut has_failed) = (Items::new(log), false, false);
        let (mut noted, mut unsent) = (None, None);
        for entry in checkpoint::without(&checkpoint.hidden, entries)
            .flat_map(|range| scan(log.store, range, None))
        {
            let entry = entry?;
            for fact in entry.facts.iter().filter(|_| log.is_current(entry.task)) {
                match fact {
                    Fact::TurnEnded { ending: Ending::Failed(cause), .. } => {
                        (was_refused, has_failed) = (was_refused || cause.is_refusal(), true)
                    }
                    Fact::Attempted(_) => noted = None,
                    Fact::SettledLate { .. } => noted = noted.or(Some(entry.seq)),
                    Fact::Replied(reply) if reply.finish != Finish::Interrupted => {
                        (was_refused, has_failed, unsent) = (false, false, noted.take())
                    }
                    _ => {}
                }
                let Some(message) = fact.for_model() else { continue };
                let message = message.clipped(log.limits.tool_result_view_bytes);
                items.push(Item::new(entry.seq, message, checkpoint::write_in(fact)));
            }
        }
        let (is_cut, space) = (items.longest < usize::MAX, log.head.context.window);
        Ok(Self { checkpoint, items: items.all, is_cut, space, was_refused, has_failed, unsent })
    }

    pub fn tokens(&self) -> u64 {
        let preamble = self.preamble().map_or(0, |note| note.tokens());
        preamble + self.items.iter().map(|item| item.tokens).sum::<u64>()
    }

    fn preamble(&self) -> Option<Message> {
        self.checkpoint.preamble(percent(self.space, PREAMBLE))
    }

    /// Hides `entries`. `summary` then stands for everything that is hidden.
    pub fn hide(
        &mut self,
        log: LogView,
        entries: Range<Seq>,
        summary: Option<String>,
    ) -> Result<(), LogError> {
        let checkpoint = Rc::make_mut(&mut self.checkpoint);
        // Newer entries may have been hidden first. Their writes must stay last, since the oldest
        // are the ones that get dropped.
        let newer = checkpoint.hidden.iter().filter(|range| range.start > entries.start);
        let mut writes = Vec::new();
        for entry in newer.flat_map(|range| scan(log.store, range.clone(), None)) {
            let entry = entry?;
            writes.extend(
                checkpoint::writes_in(log, &entry).into_iter().map(|write| (entry.seq, write)),
            );
        }
        // Use the checkpoint's copies of these writes, whose results it may have dropped.
        for (_, write) in writes.iter_mut().rev() {
            checkpoint.writes.pop().into_iter().for_each(|kept| *write = kept);
        }
        for item in self.items.extract_if(.., |item| entries.contains(&item.seq)) {
            if let Some(write) = item.write {
                writes
                    .insert(writes.partition_point(|(seq, _)| *seq <= item.seq), (item.seq, write));
            }
        }
        checkpoint.restate(writes.into_iter().map(|(_, write)| write).collect(), RESTATED_WRITES);
        checkpoint.summary = summary;
        checkpoint::insert(&mut checkpoint.hidden, entries);
        Ok(())
    }

    /// Hides `entries` with no summary. Hidden writes lose their result text, which may be what the
    /// provider refused.
    pub fn omit(&mut self, log: LogView, entries: Range<Seq>) -> Result<(), LogError> {
        if !entries.is_empty() {
            self.hide(log, entries, self.checkpoint.summary.clone())?;
        }
        let checkpoint = Rc::make_mut(&mut self.checkpoint);
        checkpoint.count_omission();
        checkpoint.drop_results();
        Ok(())
    }

    /// The entry of the model's last complete reply.
    pub fn last_answer(&self) -> Option<Seq> {
        let is_whole = |it: &&Item| matches!(&it.message, Message::Assistant(it) if it.finish != Finish::Interrupted);
        self.items.iter().rfind(is_whole).map(|item| item.seq)
    }

    /// The entries before `end` whose messages the provider has never accepted, if any.
    pub fn unanswered(&self, end: Seq) -> Option<Range<Seq>> {
        let answered = self.last_answer();
        let later = self.items.iter().map(|item| item.seq).find(|seq| Some(*seq) > answered);
        Some(self.unsent.or(later)?..end).filter(|entries| !entries.is_empty())
    }

    /// The messages, in a shape that every provider accepts.
    pub fn into_messages(self) -> Vec<Message> {
        let mut messages = Vec::from_iter(self.preamble());
        let mut ids = BTreeSet::new();
        let mut items = self.items.into_iter().map(|item| item.message).peekable();
        while let Some(message) = items.next() {
            match message {
                Message::Assistant(reply) => {
                    // An imported history may begin with the agent's words, which some refuse.
                    if messages.is_empty() {
                        messages.push(Message::Note("The conversation begins.".into(), Vec::new()));
                    }
                    let follows =
                        |next: &Message| matches!(next, Message::Tool(_) | Message::Note(..));
                    let following = std::iter::from_fn(|| items.next_if(follows)).collect();
                    push_step(&mut messages, reply, following, &mut ids);
                }
                // A result whose call is hidden.
                Message::Tool(_) => {}
                _ => messages.push(message),
            }
        }
        messages
    }
}

/// Adds a reply, then its results in the order of its calls, then any notes that came meanwhile.
fn push_step(
    messages: &mut Vec<Message>,
    reply: Rc<Reply>,
    following: Vec<Message>,
    ids: &mut BTreeSet<String>,
) {
    let mut reply = Rc::unwrap_or_clone(reply);
    let mut results = Vec::new();
    reply.parts.retain_mut(|part| {
        let Part::Call(call) = part else { return true };
        let result = following.iter().find_map(|message| match message {
            Message::Tool(result) if result.call_id == call.id => Some(result),
            _ => None,
        });
        let Some(mut result) = result.cloned() else { return false };
        repair(call, &mut result, ids);
        results.push(Message::Tool(result));
        true
    });
    if !results.is_empty() || !text_of(&reply.parts).trim().is_empty() {
        messages.push(Message::Assistant(Rc::new(reply)));
    }
    messages.append(&mut results);
    messages.extend(following.into_iter().filter(|message| matches!(message, Message::Note(..))));
}

/// Providers refuse in history what they themselves produce: repeated ids, broken arguments and
/// made-up names.
fn repair(call: &mut Rc<ToolCall>, result: &mut Rc<ToolResult>, ids: &mut BTreeSet<String>) {
    let call = Rc::make_mut(call);
    call.arguments = call.input().text().to_owned();
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    call.tool = call.tool.chars().map(allowed).take(64).collect();
    if call.tool.is_empty() {
        call.tool.push('_');
    }
    let mut serial = ids.len();
    while !ids.insert(call.id.clone()) {
        // Nine letters and digits, which is the strictest form that a provider asks for.
        call.id = format!("c{serial:08}");
        Rc::make_mut(result).call_id.clone_from(&call.id);
        serial += 1;
    }
}

pub fn percent(whole: u64, share: u64) -> u64 {
    whole.saturating_mul(share) / 100
}
