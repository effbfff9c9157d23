//! Deleting a session. Its messages go at once; the ledger of an unsettled write has to stay.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::fact::{Approver, Ending, Fact, Settler, Terms};
use super::inbox::InboxItem;
use super::ledger::Action;
use super::letter::Letter;
use super::log::{Entry, Head};
use super::message::{Call, Input, Part, Reply, ToolResult};
use super::outbox::Posted;
use super::question::{Answer, Ask, Question};
use super::step::Step;
use super::task::{Record, Task};
use crate::json::Json;

/// How much goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Depth {
    /// The conversation. An unsettled write keeps its arguments, for `reconcile` and operators.
    Messages,
    /// Those arguments too. The write keeps its hold and its place in the inbox.
    Caller,
    /// The ledger too, since no one is left to settle it.
    Tenant,
}

impl Step<'_> {
    /// Ends this life of the session. Its name is free at once, and the object is erased when
    /// nothing is left to settle or deliver.
    pub fn delete(&mut self, depth: Depth) {
        let Some(owner) = self.tx.owner.as_mut() else { return };
        if owner.name.take().is_some() {
            let letter = Letter::from(&*owner);
            self.tx.pending.owner = Some(owner.clone());
            self.tx.post(letter);
        }
        for task in self.tasks.iter_mut() {
            task.cancel(&mut self.tx);
            if task.holds_turn() {
                task.end(&mut self.tx, Ending::Canceled);
            }
            if depth == Depth::Tenant {
                task.abandon_jobs(&mut self.tx);
                for index in task.actions_where(&|action| action.is_unsettled()) {
                    task.release(&mut self.tx, index);
                }
            } else if depth == Depth::Caller && !task.erased {
                self.tx.record(task, Fact::Erased);
            }
        }
        self.tasks.retain(|task| task.is_open() && depth != Depth::Tenant);
        *self.closed = None;
        self.rewrite_log();
        if depth > Depth::Messages {
            self.strip_letters();
        }
    }

    /// Replaces the log with what its open tasks cannot do without.
    fn rewrite_log(&mut self) {
        let mut entries: Vec<Entry> = Vec::new();
        for task in self.tasks.iter_mut() {
            *task = task.scrubbed();
            for records in task.journal.chunk_by(|a, b| a.seq == b.seq) {
                let facts = records.iter().map(|record| record.fact.clone()).collect();
                entries.extend(records.first().map(|it| Entry {
                    seq: it.seq,
                    task: task.id().seq,
                    at: it.at,
                    facts,
                }));
            }
        }
        self.tx.pending.entries = entries;
        self.tx.pending.forget_requests = true;
        self.tx.purge(std::iter::once(1..self.tx.next_seq()).collect());
        let last = self.tx.head.last;
        *self.tx.head = Head { last, first: last + 1, ..Head::default() };
    }

    fn strip_letters(&mut self) {
        let telling =
            |posted: &Posted| matches!(*posted.letter, Letter::Action(_) | Letter::Event(_));
        for posted in self.tx.withdraw(&telling) {
            let mut letter = Rc::unwrap_or_clone(posted.letter);
            match &mut letter {
                Letter::Action(report) => report.strip(),
                Letter::Event(event) => event.item.iter_mut().for_each(InboxItem::strip),
                _ => {}
            }
            self.tx.post_at(posted.due, letter);
        }
    }
}

impl Task {
    /// This task with each fact in its place, and emptied of all that the ledger does not need.
    fn scrubbed(&self) -> Self {
        let mut task = Self::new(self.accepted.clone());
        for Record { seq, at, fact } in &self.journal {
            task.apply(Record {
                seq: *seq,
                at: *at,
                fact: self.scrub(fact.clone(), task.actions.len()),
            });
        }
        for (action, old) in task.actions.iter_mut().zip(&self.actions) {
            action.job = old.job;
        }
        task
    }

    fn scrub(&self, mut fact: Fact, next_action: usize) -> Fact {
        // An action that may yet get a result is reported again then, and must be whole for that.
        let may_change = |action: &Action| action.is_unsettled() || action.takes_late_result();
        let needed = |index: usize| self.actions.get(index).is_some_and(may_change);
        let whole = !self.erased && self.action_of(&fact).is_none_or(needed);
        match &mut fact {
            Fact::Queued(input) | Fact::Heard(input) => {
                *input = Rc::new(Input {
                    parts: Vec::new(),
                    context: input.context.clone().filter(|_| whole),
                });
            }
            Fact::Replied(reply) => {
                let calls = reply.calls().zip(next_action..).map(|(call, index)| {
                    let tool = if needed(index) { call.tool.clone() } else { String::new() };
                    Part::Call(Rc::new(Call { tool, ..Call::default() }))
                });
                *reply = Rc::new(Reply { parts: calls.collect(), opaque: None, ..**reply });
            }
            Fact::Resumed(note) => note.clear(),
            Fact::Reframed { frame, .. } => *frame = Rc::default(),
            Fact::Prepared { terms, .. } if !whole => {
                let (input, effect, approver) =
                    (Json::empty_object(), terms.effect, Approver::Nobody);
                *terms = Rc::new(Terms {
                    input,
                    effect,
                    approver,
                    subject: None,
                    summary: None,
                    version: None,
                    timeout_ms: None,
                });
            }
            Fact::Prompted { question, .. } if matches!(**question, Question::Ask { .. }) => {
                *question = Rc::new(Question::Ask { key: String::new(), ask: Ask::default() });
            }
            Fact::Resolved { answer, reason, .. } if !whole => {
                *reason = None;
                if matches!(answer, Answer::Given { .. }) {
                    *answer = Answer::Cancelled;
                }
            }
            Fact::Paused { state, .. } => *state = None,
            Fact::Deferred { result, .. } => *result = result.emptied(),
            Fact::Settled { result, by, .. } | Fact::SettledLate { result, by, .. } => {
                *result = result.emptied();
                if let Settler::Operator { reason, .. } = by
                    && !whole
                {
                    *reason = None;
                }
            }
            _ => {}
        }
        fact
    }
}

impl ToolResult {
    fn emptied(&self) -> Rc<Self> {
        Rc::new(Self {
            call_id: String::new(),
            tool: String::new(),
            outcome: self.outcome,
            parts: Vec::new(),
            wrote: None,
        })
    }
}
