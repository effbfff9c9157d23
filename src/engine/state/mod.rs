//! A session's state, derived from its facts. Nothing here decides anything.

mod action;
mod draft;
mod elision;
mod handoff;
pub mod log;
mod outbox;
pub mod prepared;
mod task;
mod tries;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::action::{Action, ActionState, Claim, Clearance, EffectId, Transition};
pub use self::draft::Draft;
pub use self::handoff::Handoff;
pub use self::log::{Commit, Log, LogView, Opened, WebhookChange};
pub use self::outbox::{Outbox, Route};
pub use self::task::{Calling, Phase, Prompt, Record, Task};
pub use self::tries::Tries;
use super::error::{LogError, LogResult};
use crate::domain::{Head, Owner};

/// All of a session that is in memory.
#[derive(Default)]
pub struct SessionState {
    /// None while nothing is stored.
    pub owner: Option<Owner>,
    pub head: Head,
    pub outbox: Outbox,
    /// The tasks that have something left to happen, oldest first.
    pub tasks: Vec<Task>,
    pub closed: ClosedTask,
}

/// A cache of the closed task that was read last.
pub type ClosedTask = RefCell<Option<Rc<Task>>>;

impl SessionState {
    pub fn load(log: &dyn Log) -> LogResult<Self> {
        let Some(Opened { owner, head, outbox }) = log.open()? else { return Ok(Self::default()) };
        let mut tasks = Vec::new();
        for ranges in &head.open {
            let mut task = None;
            for entry in ranges.iter().flat_map(|range| log::scan(log, range.clone(), None)) {
                Task::replay(&mut task, entry?);
            }
            tasks.push(task.ok_or_else(|| LogError::Damaged("an open task is missing".into()))?);
        }
        let (owner, outbox) = (Some(owner), Outbox::new(outbox));
        Ok(Self { owner, head, outbox, tasks, closed: ClosedTask::default() })
    }

    /// About how much memory the loaded tasks take.
    pub fn bytes(&self) -> usize {
        let closed = self.closed.borrow().as_ref().map_or(0, |task| task.bytes);
        closed + self.tasks.iter().map(Task::bytes_with_draft).sum::<usize>()
    }

    pub fn is_large(&self) -> bool {
        self.tasks.iter().chain(self.closed.borrow().as_deref()).any(Task::is_large)
    }

    /// Whether loading the session again would lose nothing.
    pub fn is_at_rest(&self) -> bool {
        let has_effect = |task: &Task| task.actions.iter().any(|it| it.effect.is_some());
        self.outbox.routes.is_empty()
            && !self.tasks.iter().any(|it| it.is_in_flight() || has_effect(it))
    }
}
