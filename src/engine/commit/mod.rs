//! Commit, then act: facts and outbox messages are stored before any effect leaves.

mod announce;
pub mod delivery;
mod effect;
mod log_record;
mod transaction;

use std::rc::Rc;

pub use self::effect::*;
pub use self::log_record::LogRecord;
pub use self::transaction::{Output, Transaction, backoff};
use super::error::{LogError, LogResult};
use super::policy::Policy;
use super::read::{SessionView, trace};
use super::state::{ClosedTask, EffectId, Log, SessionState, Task};
use crate::domain::{ActionId, Millis, TaskId};

pub const NO_TASK: LogError = LogError::Invariant("there is no such task");

/// A session, lent to the rules for one command.
pub struct SessionWriter<'a> {
    pub tasks: &'a mut Vec<Task>,
    pub closed: &'a ClosedTask,
    pub tx: Transaction<'a>,
}

impl<'a> SessionWriter<'a> {
    pub fn new(
        store: &'a dyn Log,
        policy: &'a Policy,
        now: Millis,
        state: &'a mut SessionState,
        output: &'a mut Output,
    ) -> Self {
        let SessionState { owner, head, outbox, tasks, closed } = state;
        Self {
            tasks,
            closed,
            tx: Transaction::new(store, policy, now, (owner, head, outbox), output),
        }
    }

    pub fn view(&self) -> SessionView<'_> {
        let Self { tasks, closed, tx } = self;
        let (owner, outbox) = (tx.owner.as_ref(), &*tx.outbox);
        SessionView { log: tx.log(), policy: tx.policy, now: tx.now, owner, outbox, tasks, closed }
    }

    /// Opens a task for writing, even if it has closed or its session was deleted.
    pub fn reopen(&mut self, id: TaskId) -> LogResult<Option<(&mut Transaction<'a>, &mut Task)>> {
        if self.view().task_at(id.seq)?.is_some() {
            let closed = self.closed.borrow_mut().take_if(|task| task.id() == id);
            self.tasks.extend(closed.and_then(Rc::into_inner));
        }
        Ok(self.tasks.iter_mut().find(|task| task.id() == id).map(|task| (&mut self.tx, task)))
    }

    /// Like `reopen`, for a task that must exist.
    pub fn task(&mut self, id: TaskId) -> LogResult<(&mut Transaction<'a>, &mut Task)> {
        self.reopen(id)?.ok_or(NO_TASK)
    }

    /// Clears the action's effect if it is `effect`. Returns whether it was.
    pub fn end_effect(&mut self, effect: EffectId, id: ActionId) -> bool {
        let task = self.tasks.iter_mut().find(|task| task.id() == id.task);
        let action = task.and_then(|task| task.actions.get_mut(id.index));
        action.and_then(|it| it.effect.take_if(|(awaited, _)| *awaited == effect)).is_some()
    }

    pub fn commit(&mut self) -> LogResult {
        delivery::start_due(&mut self.tx);
        self.start_traces();
        self.tx.commit(self.tasks)?;
        if let Some(task) = self.tasks.extract_if(.., |task| !task.is_open()).last() {
            let is_stored = self.tx.owner.is_some() && self.tx.log().is_current(task.id().seq);
            self.closed.replace(is_stored.then(|| Rc::new(task)));
        }
        Ok(())
    }

    fn start_traces(&mut self) {
        let first = self.tx.changes.entries.first().map(|entry| entry.seq);
        let Some((tracing, first)) = self.tx.policy.tracing.zip(first) else { return };
        for task in self.tasks.iter() {
            if let Some(trace) = trace::since(task, first, tracing) {
                self.tx.start(|id| Effect::Trace(id, TaskScope::of(task), trace));
            }
        }
    }
}
