//! One pass through the engine: what is due, a command, and what follows from it.

use super::effect::Job;
use super::error::{Error, Result};
use super::fact::{ContextState, Fact};
use super::ids::{Caller, Millis, Owner, Seq, TaskId};
use super::log::{self, LogError};
use super::task::{Phase, Task};
use super::transaction::Transaction;
use crate::limits::Limits;

/// The session, lent to one command. Its commands are spread over the modules that own their rules.
pub struct Step<'a> {
    pub(super) owner: &'a mut Option<Owner>,
    pub(super) tasks: &'a mut Vec<Task>,
    pub(super) closed: &'a mut Option<Task>,
    pub(super) tx: Transaction<'a>,
}

impl Step<'_> {
    pub(super) fn carry_out(
        &mut self,
        waking: bool,
        command: &mut dyn FnMut(&mut Step) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        if waking {
            for task in self.tasks.iter_mut().filter(|task| task.is_in_flight()) {
                self.tx.record(task, Fact::Restarted);
                task.lose_writes(&mut self.tx);
            }
        }
        // Committed apart, so that the command finds in the log all that it finds in memory.
        self.advance()?;
        command(self)?;
        self.advance()
    }

    /// Moves every task as far as it can go without hearing from outside, and commits.
    fn advance(&mut self) -> Result<(), LogError> {
        for task in self.tasks.iter_mut() {
            task.advance(&mut self.tx)?;
        }
        while !self.is_executing() {
            let Some(task) = self.tasks.iter_mut().find(|task| task.queued().is_some()) else {
                break;
            };
            task.leave_queue(&mut self.tx);
            task.advance(&mut self.tx)?;
        }
        self.tx.commit(self.tasks)?;
        if let Some(task) = self.tasks.extract_if(.., |task| !task.is_open()).last() {
            *self.closed = Some(task);
        }
        Ok(())
    }

    /// Makes another caller's session look nonexistent.
    pub fn check_owner(&self, caller: &Caller) -> Result<()> {
        match self.owner.as_ref() {
            Some(owner) if !owner.is(caller) => Err(Error::NotFound),
            _ => Ok(()),
        }
    }

    /// Whether a task holds the conversation.
    pub fn is_executing(&self) -> bool {
        self.tasks.iter().any(Task::holds_turn)
    }

    pub fn context(&self) -> ContextState {
        self.tx.head.context
    }

    /// A task of this session, open or closed.
    pub fn task(&mut self, id: TaskId) -> Result<&Task> {
        self.task_at(id.seq)?.filter(|task| task.id() == id).ok_or(Error::NotFound)
    }

    pub(super) fn task_at(&mut self, seq: Seq) -> Result<Option<&Task>, LogError> {
        let is_it = |task: &&Task| task.id().seq == seq;
        if !self.tasks.iter().chain(&*self.closed).any(|task| is_it(&task)) {
            *self.closed = self.read_task(seq)?;
        }
        Ok(self.tasks.iter().chain(&*self.closed).find(is_it))
    }

    fn read_task(&self, seq: Seq) -> Result<Option<Task>, LogError> {
        let stored = self.tx.stored();
        if !stored.contains(&seq) {
            return Ok(None);
        }
        let mut task = None;
        // The first entry is read alone, so that a made-up id costs one row and not a scan.
        for entry in self.tx.log.read(seq..seq + 1, Some(seq))? {
            Task::replay(&mut task, entry);
        }
        let mut rest = log::scan(self.tx.log, seq + 1..stored.end, Some(seq));
        while task.as_ref().is_some_and(Task::is_open) {
            let Some(entry) = rest.next() else { break };
            Task::replay(&mut task, entry?);
        }
        Ok(task)
    }
}

impl Task {
    fn advance(&mut self, tx: &mut Transaction) -> Result<(), LogError> {
        self.expire_prompts(tx);
        self.advance_actions(tx);
        self.advance_model(tx)
    }

    /// When this task next needs the clock.
    pub(super) fn deadline(&self, limits: &Limits) -> Option<Millis> {
        let model = match &self.phase {
            Phase::Calling(Some(calling)) => Some(calling.heard_at + limits.silence_ms),
            Phase::BackingOff { until } => Some(*until),
            _ => None,
        };
        let actions = self.actions.iter().filter_map(|action| action.job.map(|(_, at)| at));
        let prompts = self.open_prompts().map(|(_, prompt)| prompt.expires_at);
        actions.chain(prompts).chain(model).min()
    }

    /// Every job in flight but the writes.
    pub(super) fn stoppable_jobs(&self) -> impl Iterator<Item = Job> {
        let model = match &self.phase {
            Phase::Calling(Some(calling)) => Some(calling.job),
            _ => None,
        };
        let actions = self.actions.iter().filter(|action| !action.is_dispatched_write());
        actions.filter_map(|action| action.job.map(|(job, _)| job)).chain(model)
    }
}
