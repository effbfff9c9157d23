//! The facts and effects of a step, held back until they are committed.

use super::Policy;
use super::effect::{Effect, Job};
use super::fact::Fact;
use super::ids::{Millis, Seq};
use super::log::{Commit, Entry, Head, Log, LogError};
use super::task::{Record, Task};
use crate::limits::Limits;

pub(super) struct Transaction<'a> {
    pub log: &'a dyn Log,
    pub limits: &'a Limits,
    pub single_user: bool,
    pub now: Millis,
    pub head: &'a mut Head,
    pub pending: Commit,
    /// Effects that are free to run.
    pub effects: Vec<Effect>,
    pub commits: u64,
    /// Effects that wait for `pending` to be stored.
    held: Vec<Effect>,
    last_job: &'a mut Job,
}

impl<'a> Transaction<'a> {
    pub fn new(
        log: &'a dyn Log,
        policy: &'a Policy,
        now: Millis,
        head: &'a mut Head,
        last_job: &'a mut Job,
    ) -> Self {
        Self {
            log,
            limits: &policy.limits,
            single_user: policy.single_user,
            now,
            head,
            pending: Commit::default(),
            effects: Vec::new(),
            commits: 0,
            held: Vec::new(),
            last_job,
        }
    }

    pub fn next_seq(&self) -> Seq {
        self.head.last + 1
    }

    /// The entries that the log holds already.
    pub fn stored(&self) -> std::ops::Range<Seq> {
        1..self.pending.entries.first().map_or(self.next_seq(), |entry| entry.seq)
    }

    /// Adds `fact` to `task`, and to what will be committed.
    pub fn record(&mut self, task: &mut Task, fact: Fact) {
        if let Some(message) = fact.message() {
            let tokens = message.clipped(self.limits.tool_result_view_bytes).tokens();
            self.head.context.used = self.head.context.used.saturating_add(tokens);
        }
        let (task_seq, at) = (task.id().seq, self.now);
        // A row is billed whatever its size, so neighbouring facts of one task share one.
        match self.pending.entries.last_mut() {
            Some(entry) if entry.task == task_seq => entry.facts.push(fact.clone()),
            _ => {
                self.head.last += 1;
                let facts = vec![fact.clone()];
                self.pending.entries.push(Entry { seq: self.head.last, task: task_seq, at, facts });
            }
        }
        task.apply(Record { seq: self.head.last, at, fact });
    }

    pub fn start(&mut self, effect: impl FnOnce(Job) -> Effect) -> Job {
        self.last_job.0 += 1;
        self.held.push(effect(*self.last_job));
        *self.last_job
    }

    pub fn stop(&mut self, job: Job) {
        let never_started = self.held.extract_if(.., |effect| effect.job() == job).count() > 0;
        if !never_started {
            self.effects.push(Effect::Stop(job));
        }
    }

    pub fn commit(&mut self, tasks: &[Task]) -> Result<(), LogError> {
        if !self.pending.entries.is_empty() {
            self.head.open =
                tasks.iter().filter(|task| task.is_open()).map(Task::entries).collect();
            self.commits += 1;
            self.log.append(&std::mem::take(&mut self.pending), self.head)?;
        }
        self.effects.append(&mut self.held);
        Ok(())
    }
}
