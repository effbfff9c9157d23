//! Reading a session. A [`SessionView`] has no way to record a fact.

pub mod audit;
mod cursor;
pub mod event;
mod feed;
mod files;
mod history;
pub mod inbox;
mod overview;
pub mod secret;
mod task;
mod timeline;
pub mod trace;

use std::rc::Rc;

pub use self::cursor::{Cursor, Resume};
pub use self::event::{Event, TurnSummary};
pub use self::feed::Feed;
pub use self::history::{History, MessageId, PAGE_BYTES, Page, StoredMessage};
pub use self::task::{TaskStatus, TaskView};
pub use self::timeline::{Details, TimelineEvent};
use super::context::ModelView;
use super::error::{Error, LogResult, Result};
use super::policy::Policy;
use super::state::{ClosedTask, LogView, Outbox, Task, log};
use crate::domain::{
    ActionId, Caller, ContextState, Input, Message, Millis, OpenPrompt, Owner, RequestKey, Seq,
    TaskId, ToolResult, Webhook, Work,
};
use crate::limits::Limits;

/// A read-only view of a session, after everything due by `now` has run.
#[derive(Clone, Copy)]
pub struct SessionView<'a> {
    pub(super) log: LogView<'a>,
    pub(super) policy: &'a Policy,
    pub(super) now: Millis,
    pub(super) owner: Option<&'a Owner>,
    pub(super) outbox: &'a Outbox,
    pub(super) tasks: &'a [Task],
    pub(super) closed: &'a ClosedTask,
}

/// Which tasks a cancel stops.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// These tasks, if they are in this session.
    Tasks(Vec<TaskId>),
    /// The task whose turn is running.
    Turn,
    /// This task, but only while its turn is running.
    TurnOf(TaskId),
    Queue,
    /// The running turn and the queue, for a client whose own message may be the queued one.
    TurnAndQueue,
    /// Every task that has not ended.
    All,
}

impl<'a> SessionView<'a> {
    pub fn limits(self) -> &'a Limits {
        &self.policy.limits
    }

    pub fn owner(self) -> Option<&'a Owner> {
        self.owner
    }

    /// Makes another caller's session look nonexistent.
    pub fn check_owner(self, caller: &Caller) -> Result<()> {
        self.owner.is_none_or(|owner| owner.is(caller)).then_some(()).ok_or(Error::NotFound)
    }

    /// Empty, if the session was never written or has been deleted.
    pub fn name(self) -> &'a str {
        self.owner.and_then(|owner| owner.name.as_deref()).unwrap_or_default()
    }

    pub fn context(self) -> ContextState {
        self.log.head.context
    }

    /// The task whose turn is running.
    pub fn running(self) -> Option<&'a Task> {
        self.tasks.iter().find(|task| task.has_turn())
    }

    /// The tasks whose messages wait for a turn, next first.
    pub fn queue(self) -> impl Iterator<Item = &'a Task> + Clone {
        self.tasks.iter().filter(|task| task.is_in_queue())
    }

    /// The open prompts that are the owner's to answer, oldest first.
    pub fn prompts(self) -> Vec<OpenPrompt> {
        self.tasks.iter().flat_map(|task| TaskView::from(task).owner_prompts()).collect()
    }

    pub fn targeted(self, target: &Target) -> Vec<TaskId> {
        let is_target = |task: &&Task| match target {
            Target::Tasks(tasks) => tasks.contains(&task.id()),
            Target::Turn => task.has_turn(),
            Target::TurnOf(id) => task.has_turn() && task.id() == *id,
            Target::Queue => task.is_in_queue(),
            Target::TurnAndQueue => task.has_turn() || task.is_in_queue(),
            Target::All => task.ending().is_none() && !task.cancel_requested,
        };
        self.tasks.iter().filter(is_target).map(Task::id).collect()
    }

    /// A task of this generation of the session, open or closed.
    pub fn task(self, id: TaskId) -> Result<TaskView<'a>> {
        self.task_at(id.seq)?.filter(|task| task.id() == id).ok_or(Error::NotFound)
    }

    /// Like `task`, but also finds a task from before a deletion that has a write to settle.
    pub fn any_task(self, id: TaskId) -> Result<TaskView<'a>> {
        let open = self.tasks.iter().find(|task| task.id() == id);
        open.map_or_else(|| self.task(id), |task| Ok(task.into()))
    }

    /// The task whose first entry is `seq`.
    pub fn task_at(self, seq: Seq) -> LogResult<Option<TaskView<'a>>> {
        if !self.log.is_current(seq) {
            return Ok(None);
        }
        if let Some(open) = self.tasks.iter().find(|task| task.id().seq == seq) {
            return Ok(Some(open.into()));
        }
        let closed = match self.closed.take().filter(|task| task.id().seq == seq) {
            None => self.read_task(seq)?.map(Rc::new),
            cached => cached,
        };
        self.closed.replace(closed.clone());
        Ok(closed.map(TaskView::from))
    }

    fn read_task(self, seq: Seq) -> LogResult<Option<Task>> {
        let stored = self.log.stored();
        if !stored.contains(&seq) {
            return Ok(None);
        }
        let mut task = None;
        // The first entry is read alone, so that a made-up id costs one row and not a scan.
        for entry in self.log.store.read(seq..seq + 1, Some(seq))? {
            Task::replay(&mut task, entry);
        }
        let mut rest = log::scan(self.log.store, seq + 1..stored.end, Some(seq));
        while task.as_ref().is_some_and(Task::may_grow) {
            let Some(entry) = rest.next() else { break };
            Task::replay(&mut task, entry?);
        }
        Ok(task)
    }

    /// A message from a task's journal, which may hold only its start.
    pub fn whole_input(self, input: &Rc<Input>) -> LogResult<Rc<Input>> {
        self.log.whole_input(input)
    }

    /// A result from a task's journal, which may hold only its start.
    pub fn whole_result(self, result: &Rc<ToolResult>) -> LogResult<Rc<ToolResult>> {
        self.log.whole_result(result)
    }

    /// The task of the request that first used `key`. Fails if that request was different.
    pub fn requested(self, key: &RequestKey) -> Result<Option<TaskView<'a>>> {
        let first = self.owner.map(|_| self.log.store.request(&key.key)).transpose()?.flatten();
        match first {
            Some((fingerprint, _)) if fingerprint != key.fingerprint => Err(Error::KeyReused),
            Some((_, task)) => self.task_at(task)?.ok_or(Error::NotFound).map(Some),
            None => Ok(None),
        }
    }

    pub fn webhooks(self, task: TaskId) -> Result<Vec<Rc<Webhook>>> {
        self.task(task)?;
        Ok(self.log.store.webhooks(task.seq)?)
    }

    /// What the model saw of the conversation that led to an action.
    pub fn messages_before(self, id: ActionId) -> Result<Vec<Message>> {
        let task = self.task(id.task)?;
        let reply = task.actions.get(id.index).and_then(|action| task.journal.get(action.reply));
        let Some(reply) = reply.filter(|_| task.accepted.work == Work::Message) else {
            return Ok(Vec::new());
        };
        let mut view = ModelView::read(self.log)?;
        view.items.retain(|item| item.seq < reply.seq);
        Ok(view.into_messages())
    }

    /// What the model would be sent now.
    pub fn messages(self) -> Result<Vec<Message>> {
        Ok(ModelView::read(self.log)?.into_messages())
    }

    /// Whether a delivery to a directory or the blob store is in flight, ignoring any that fails.
    pub fn is_updating_directories(self) -> bool {
        self.outbox.routes.iter().any(|route| route.to.is_ours() && route.failures == 0)
    }
}
