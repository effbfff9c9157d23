//! The facts and effects of one command, held back until they are committed.

use std::ops::Range;
use std::rc::Rc;

use super::effect::Effect;
use super::log_record::LogRecord;
use super::{announce, log_record};
use crate::domain::{
    ACTIVE_MS, Entry, Fact, Finish, Head, Listing, Millis, OutboxEntry, OutboxMessage, Owner, Seq,
    elided_in,
};
use crate::engine::error::{LogError, LogResult};
use crate::engine::policy::Policy;
use crate::engine::read::inbox;
use crate::engine::state::{Commit, EffectId, Log, LogView, Outbox, Record, Task};
use crate::limits::Limits;

/// Exponential backoff after `failures` in a row, from 0.5 s to 30 s.
pub fn backoff(failures: u32) -> u64 {
    (500 << failures.saturating_sub(1).min(16)).min(30_000)
}

/// The engine's pending output, which survives a failed commit.
#[derive(Default)]
pub struct Output {
    last_effect: EffectId,
    pub effects: Vec<Effect>,
    /// Running tools that no action waits for any more, with their deadlines.
    pub orphans: Vec<(EffectId, Millis)>,
    pub records: Vec<LogRecord>,
    pub commits: u64,
    pub erasures: u64,
}

pub struct Transaction<'a> {
    pub store: &'a dyn Log,
    pub policy: &'a Policy,
    pub limits: &'a Limits,
    pub now: Millis,
    /// None while nothing is stored.
    pub owner: &'a mut Option<Owner>,
    pub head: &'a mut Head,
    pub outbox: &'a mut Outbox,
    pub changes: Commit,
    /// Log records and effects that wait for `changes` to be stored.
    pub records: Vec<LogRecord>,
    effects: Vec<Effect>,
    output: &'a mut Output,
}

impl<'a> Transaction<'a> {
    pub fn new(
        store: &'a dyn Log,
        policy: &'a Policy,
        now: Millis,
        (owner, head, outbox): (&'a mut Option<Owner>, &'a mut Head, &'a mut Outbox),
        output: &'a mut Output,
    ) -> Self {
        let (limits, (changes, records, effects)) = (&policy.limits, Default::default());
        Self { store, policy, limits, now, owner, head, outbox, changes, records, effects, output }
    }

    pub fn log(&self) -> LogView<'_> {
        let Self { store, head, changes, limits, .. } = self;
        LogView { store: *store, head, unstored: &changes.entries, limits }
    }

    /// The entry that the next fact of `task` would go in.
    pub fn entry_for(&self, task: &Task) -> Seq {
        let shared = self.changes.entries.last().filter(|entry| entry.task == task.id().seq);
        shared.map_or(self.log().next_seq(), |entry| entry.seq)
    }

    /// Adds `fact` to `task`, and to what will be committed.
    pub fn record(&mut self, task: &mut Task, fact: Fact) {
        let task_seq = task.id().seq;
        if let Some(message) = fact.for_model().filter(|_| self.log().is_current(task_seq)) {
            let tokens = message.clipped(self.limits.tool_result_view_bytes).tokens();
            self.head.context.used = self.head.context.used.saturating_add(tokens);
        }
        // A row is billed whatever its size, so consecutive facts of one task share an entry. A
        // later turn starts a new entry, so that readers can find it and compaction can hide the
        // result that led to it.
        let is_later_turn = fact.begins_turn() && !task.actions.is_empty();
        match self.changes.entries.last_mut() {
            Some(entry) if entry.task == task_seq && !is_later_turn => {
                entry.facts.push(fact.clone())
            }
            _ => self.open_entry(task_seq, vec![fact.clone()]),
        }
        if self.log().is_current(task_seq) && !matches!(fact, Fact::Roles(_)) {
            self.touch();
        }
        let item = task.action_of(&fact).and_then(|index| inbox::item(task, index));
        if !task.follow(Record { seq: self.head.last, at: self.now, fact: fact.clone() }) {
            let detail = Some("an action took a step that its lifecycle does not have".into());
            let about = LogRecord::about(&task.accepted, LogRecord::BROKEN_INVARIANT);
            self.output.records.push(LogRecord { detail, ..about });
        }
        if let (Some((usage, _)), Some(lease)) = (fact.spent(), &mut self.head.lease) {
            let is_whole = matches!(&fact, Fact::Replied(it) if it.finish != Finish::Interrupted);
            self.head.spare_bytes = lease.charge(usage, is_whole).unwrap_or(self.head.spare_bytes);
        }
        for message in announce::messages(self, task, &fact, item) {
            self.enqueue(message);
        }
        self.records.extend(log_record::for_fact(task, &fact, self.now));
    }

    /// Notes that the conversation has moved. The head is stored anyway, so this is free unless it
    /// ends a pause.
    pub fn touch(&mut self) {
        if self.owner.as_ref().is_some_and(|owner| owner.listed) {
            let was_idle = self.now.saturating_sub(self.head.active_at) >= ACTIVE_MS;
            self.head.active_at = self.head.active_at.max(self.now);
            if was_idle {
                self.relist();
            }
        }
    }

    /// Tells the owner's directory that what it knows of the session is out of date.
    pub fn relist(&mut self) {
        if let Some(owner) = self.owner.clone().filter(|owner| owner.name.is_some()) {
            self.enqueue(OutboxMessage::Session(self.listing(owner)));
        }
    }

    fn open_entry(&mut self, task: Seq, facts: Vec<Fact>) {
        self.head.last += 1;
        self.changes.entries.push(Entry { seq: self.head.last, task, at: self.now, facts });
    }

    /// Removes stored entries, and stores the head again in case a removed one carried it.
    pub fn purge(&mut self, entries: Vec<Range<Seq>>) {
        self.changes.purged.extend(entries);
        self.store_head();
    }

    /// Adds an empty entry, to carry the head.
    pub fn store_head(&mut self) {
        self.open_entry(0, Vec::new());
    }

    /// Replaces an entry, whether it is stored yet or not. Its elided facts stay whole.
    pub fn rewrite(&mut self, mut entry: Entry) -> LogResult {
        for fact in &mut entry.facts {
            if let Some(whole) = self.log().whole(fact.parts())? {
                *fact = whole;
            }
        }
        match self.changes.entries.iter_mut().find(|unstored| unstored.seq == entry.seq) {
            Some(unstored) => *unstored = entry,
            None => self.changes.rewritten.push(entry),
        }
        Ok(())
    }

    /// Puts `message` in the outbox. An action's report replaces any that is not yet stored.
    pub fn enqueue(&mut self, message: OutboxMessage) {
        if let OutboxMessage::Action(report) = &message {
            let is_older = |it: &&OutboxEntry| matches!(&*it.message, OutboxMessage::Action(old) if old.action == report.action);
            if let Some(id) = self.changes.enqueued.iter().find(is_older).map(|entry| entry.id) {
                self.withdraw(&|entry| entry.id == id);
            }
        }
        self.enqueue_at(self.now, message);
    }

    pub fn enqueue_at(&mut self, due: Millis, message: OutboxMessage) {
        self.outbox.last_id += 1;
        let entry = OutboxEntry { id: self.outbox.last_id, due, message: Rc::new(message) };
        self.changes.enqueued.push(entry.clone());
        self.outbox.entries.push(entry);
    }

    /// Takes the entries that pass `test` out of the outbox.
    pub fn withdraw(&mut self, test: &dyn Fn(&OutboxEntry) -> bool) -> Vec<OutboxEntry> {
        let withdrawn = Vec::from_iter(self.outbox.entries.extract_if(.., |entry| test(entry)));
        for OutboxEntry { id, .. } in &withdrawn {
            match self.changes.enqueued.iter().position(|unstored| unstored.id == *id) {
                Some(place) => drop(self.changes.enqueued.remove(place)),
                None => self.changes.withdrawn.push(*id),
            }
        }
        withdrawn
    }

    /// This generation of the session, as its owner's directory lists it.
    pub fn listing(
        &self,
        Owner { address, epoch, created_at, name, listed, .. }: Owner,
    ) -> Listing {
        let Head { last, active_at, .. } = *self.head;
        Listing { address, epoch, created_at, name, listed, last, active_at }
    }

    pub fn start(&mut self, effect: impl FnOnce(EffectId) -> Effect) -> EffectId {
        self.output.last_effect.0 += 1;
        self.effects.push(effect(self.output.last_effect));
        self.output.last_effect
    }

    pub fn stop(&mut self, id: EffectId) {
        if !self.drop_unstarted(id) {
            self.output.effects.push(Effect::Stop(id));
        }
    }

    /// Stops an effect at `deadline`, unless it has ended by then.
    pub fn stop_at(&mut self, deadline: Millis, id: EffectId) {
        if !self.drop_unstarted(id) {
            self.output.orphans.push((id, deadline));
        }
    }

    /// Says whether the effect was still waiting for its commit.
    fn drop_unstarted(&mut self, id: EffectId) -> bool {
        self.effects.extract_if(.., |effect| effect.id() == id).count() > 0
    }

    pub fn forget_orphan(&mut self, id: EffectId) {
        self.output.orphans.retain(|(orphan, _)| *orphan != id);
    }

    pub fn commits(&self) -> u64 {
        self.output.commits
    }

    pub(super) fn commit(&mut self, tasks: &[Task]) -> LogResult {
        let (open, closed): (Vec<_>, Vec<_>) = tasks.iter().partition(|task| task.is_open());
        let deleted = self.owner.as_ref().is_some_and(|owner| owner.name.is_none());
        if deleted && open.is_empty() && self.outbox.entries.is_empty() {
            (*self.owner, *self.head, self.changes) = Default::default();
            self.output.commits += 1;
            self.output.erasures += 1;
            self.store.erase()?;
        }
        for task in closed {
            if self.owner.is_some() && !self.log().is_current(task.id().seq) {
                self.changes.entries.retain(|entry| entry.task != task.id().seq);
                self.purge(task.entries());
            }
        }
        let mut facts = self.changes.entries.iter().flat_map(|entry| &entry.facts);
        if facts.any(|fact| elided_in(fact.parts()).is_some()) {
            return Err(LogError::Invariant("an elided fact was about to be stored"));
        }
        if !self.changes.is_empty() {
            self.head.open = open.into_iter().map(Task::entries).collect();
            self.output.commits += 1;
            self.store.append(&std::mem::take(&mut self.changes), self.head)?;
        }
        self.output.effects.append(&mut self.effects);
        self.output.records.append(&mut self.records);
        Ok(())
    }
}
