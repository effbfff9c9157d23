//! How tasks enter the conversation, wait for it and leave it.

use std::rc::Rc;

use super::error::{Error, Result};
use super::fact::{Accepted, Ending, Fact, Work};
use super::ids::{Caller, Nonce, Owner, TaskId};
use super::log::RequestKey;
use super::message::Input;
use super::step::Step;
use super::task::Task;
use super::transaction::Transaction;

/// Who starts a task, and where.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    pub caller: &'a Caller,
    pub session: &'a str,
    /// Fresh random bytes for the task's id.
    pub nonce: Nonce,
}

#[derive(Clone, Debug)]
pub struct Submission {
    pub input: Input,
    /// Whether anyone will see its prompts.
    pub attended: bool,
    /// Wait behind a running turn instead of being refused.
    pub queue: bool,
    pub key: Option<RequestKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admitted {
    pub task: TaskId,
    pub queued: bool,
}

impl Step<'_> {
    /// Takes a message, or finds the task that an earlier request with the same key began.
    pub fn submit(&mut self, origin: Origin, submission: Submission) -> Result<Admitted> {
        self.check_owner(origin.caller)?;
        if let Some(key) = &submission.key
            && let Some(first) = self.repeated(key)?
        {
            return Ok(first);
        }
        let queued = self.is_executing();
        if queued && !submission.queue {
            return Err(Error::Busy);
        }
        if queued && self.queue().count() >= self.tx.limits.queue {
            return Err(Error::QueueFull(self.tx.limits.queue));
        }
        let mut task = self.accept(origin, Work::Message, submission.attended || queued);
        let (id, input) = (task.id(), Rc::new(submission.input));
        if queued {
            self.tx.record(&mut task, Fact::Queued(input));
        } else {
            task.begin_turn(&mut self.tx, input);
        }
        self.tx.pending.request = submission.key.map(|key| (key, id.seq));
        self.tasks.push(task);
        Ok(Admitted { task: id, queued })
    }

    fn repeated(&mut self, key: &RequestKey) -> Result<Option<Admitted>> {
        if self.owner.is_none() {
            return Ok(None);
        }
        let Some((fingerprint, seq)) = self.tx.log.request(&key.key)? else { return Ok(None) };
        if fingerprint != key.fingerprint {
            return Err(Error::KeyReused);
        }
        let task = self.task_at(seq)?.ok_or(Error::NotFound)?;
        Ok(Some(Admitted { task: task.id(), queued: task.queued().is_some() }))
    }

    /// Stores a new task, and the session too if this is its first.
    pub(super) fn accept(&mut self, origin: Origin, work: Work, attended: bool) -> Task {
        let Origin { caller, session, nonce } = origin;
        let owner = self.owner.get_or_insert_with(|| {
            self.tx.pending.owner.insert(Owner::new(caller, session, &nonce)).clone()
        });
        let id = TaskId { address: owner.address(), nonce, seq: self.tx.next_seq() };
        let accepted = Rc::new(Accepted { id, caller: caller.clone(), work, attended });
        let mut task = Task::new(accepted.clone());
        self.tx.record(&mut task, Fact::Accepted(accepted));
        task
    }

    /// The messages that wait for the conversation, next first.
    pub fn queue(&self) -> impl Iterator<Item = &Rc<Input>> {
        self.tasks.iter().filter_map(Task::queued)
    }

    /// Cancels the task that holds the conversation.
    pub fn abort(&mut self) {
        self.cancel_where(Task::holds_turn);
    }

    pub fn cancel_queue(&mut self) {
        self.cancel_where(|task| task.queued().is_some());
    }

    pub fn cancel(&mut self, id: TaskId) {
        self.cancel_where(|task| task.id() == id);
    }

    fn cancel_where(&mut self, test: impl Fn(&Task) -> bool) {
        for task in self.tasks.iter_mut().filter(|task| test(task)) {
            task.cancel(&mut self.tx);
        }
    }
}

impl Task {
    fn begin_turn(&mut self, tx: &mut Transaction, input: Rc<Input>) {
        tx.record(self, Fact::TurnBegan);
        tx.record(self, Fact::Heard(input));
    }

    pub(super) fn leave_queue(&mut self, tx: &mut Transaction) {
        if let Some(input) = self.queued().cloned() {
            self.begin_turn(tx, input);
        }
    }

    /// Stops all that can be stopped. A dispatched write cannot, so the task may end later.
    fn cancel(&mut self, tx: &mut Transaction) {
        if self.ending().is_some() || self.cancel_requested {
            return;
        }
        self.interrupt(tx);
        tx.record(self, Fact::CancelRequested);
        self.refuse_prompts(tx, "The turn was stopped before this was approved.", |_| true);
        self.cancel_actions(tx);
        if self.is_settled() {
            self.end(tx, Ending::Canceled);
        }
    }

    pub(super) fn end(&mut self, tx: &mut Transaction, ending: Ending) {
        if self.holds_turn() {
            let context = tx.head.context;
            tx.record(self, Fact::TurnEnded { ending, context });
        }
        tx.record(self, Fact::Ended(ending));
    }
}
