//! One session's facts, state and decisions. It is synchronous, and time is passed in.
//!
//! [`Engine::run`] is the only door: a command goes in, its facts are committed, and only then do
//! its [`Effect`]s come out. The host runs them and reports back through the same door.

mod action;
mod attempt;
mod compaction;
mod cursor;
mod draft;
mod effect;
mod error;
mod fact;
mod feed;
mod history;
mod ids;
mod log;
mod message;
mod prompt;
mod question;
mod step;
mod task;
mod transaction;
mod turn;
mod view;

use std::rc::Rc;

pub use self::attempt::{Request, Room};
pub use self::cursor::{Cursor, Resume};
pub use self::draft::Draft;
pub use self::effect::{Check, Completion, Effect, Failure, Job, Ran, Run, Scope, Verdict};
pub use self::error::{Error, Result};
pub use self::fact::{
    Accepted, Approver, Budget, Cause, ContextState, Ending, Fact, Frame, Goal, Terms, ToolEffect,
    Work,
};
pub use self::feed::{Event, Feed, TurnSummary};
pub use self::history::{History, Logged, MessageId, Page};
pub use self::ids::{ActionId, Address, Caller, Millis, Nonce, Owner, PromptId, Seq, TaskId};
pub use self::log::{Commit, Entry, Head, Log, LogError, RequestKey};
pub use self::message::{
    Call, Finish, Input, Message, Opaque, Outcome, Part, Reply, ToolResult, Usage, text_of,
};
pub use self::prompt::OpenPrompt;
pub use self::question::{Answer, Ask, Choice, Question, Reach};
pub use self::step::Step;
pub use self::task::{Record, Task};
use self::transaction::Transaction;
pub use self::turn::{Admitted, Origin, Submission};
use crate::limits::Limits;

/// What the engine must know of the agent's configuration.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub limits: Limits,
    /// The one caller holds every role, and decides a role's approval as its own.
    pub single_user: bool,
}

pub struct Engine {
    log: Box<dyn Log>,
    policy: Rc<Policy>,
    /// Absent until it is first needed, and again after a failed commit.
    state: Option<State>,
    last_job: Job,
    effects: Vec<Effect>,
    commits: u64,
}

#[derive(Default)]
struct State {
    owner: Option<Owner>,
    head: Head,
    /// The tasks that have something left to happen, oldest first.
    tasks: Vec<Task>,
    /// The closed task that was last read, which its readers will want again.
    closed: Option<Task>,
}

impl Engine {
    pub fn new(log: Box<dyn Log>, policy: Rc<Policy>) -> Self {
        Self { log, policy, state: None, last_job: Job::default(), effects: Vec::new(), commits: 0 }
    }

    /// Does whatever is due at `now`, then `command`, and commits.
    pub fn run<T>(
        &mut self,
        now: Millis,
        command: impl FnOnce(&mut Step) -> Result<T>,
    ) -> Result<T> {
        let mut outcome = None;
        let mut command = Some(command);
        // Behind `dyn`, so that the module holds one copy of `transact` and not one per command.
        self.transact(now, &mut |step| {
            outcome = command.take().map(|command| command(step));
            match outcome.take_if(|outcome| matches!(outcome, Err(Error::Log(_)))) {
                Some(Err(Error::Log(error))) => Err(error),
                _ => Ok(()),
            }
        })?;
        outcome.unwrap_or(Err(Error::NotFound))
    }

    fn transact(
        &mut self,
        now: Millis,
        command: &mut dyn FnMut(&mut Step) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let waking = self.state.is_none();
        let mut state = self.state.take().map_or_else(|| State::load(&*self.log), Ok)?;
        let transaction =
            Transaction::new(&*self.log, &self.policy, now, &mut state.head, &mut self.last_job);
        let mut step = Step {
            owner: &mut state.owner,
            tasks: &mut state.tasks,
            closed: &mut state.closed,
            tx: transaction,
        };
        let result = step.carry_out(waking, command);
        self.commits += step.tx.commits;
        self.effects.append(&mut step.tx.effects);
        match result {
            Ok(()) => self.state = Some(state),
            // The write may have landed or not. Only the log knows, so carry on as after a
            // restart. A dispatched write is left running, since it may yet report.
            Err(_) => self
                .effects
                .extend(state.tasks.iter().flat_map(Task::stoppable_jobs).map(Effect::Stop)),
        }
        result
    }

    /// The effects of everything committed so far.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Counts commits, so that a host can tell whether anything was stored since it last looked.
    pub fn commits(&self) -> u64 {
        self.commits
    }

    /// When [`run`](Self::run) must next be called, even if nothing else happens.
    pub fn deadline(&self, now: Millis) -> Option<Millis> {
        let limits = &self.policy.limits;
        let watchdog = now + limits.watchdog_ms;
        let Some(state) = &self.state else { return Some(watchdog) };
        let deadlines =
            |task: &Task| [task.deadline(limits), task.is_in_flight().then_some(watchdog)];
        state.tasks.iter().flat_map(deadlines).flatten().min()
    }

    /// Lets `write` add to the reply that `job` is streaming, unless that call was abandoned.
    pub fn draft<T>(
        &mut self,
        job: Job,
        now: Millis,
        write: impl FnOnce(&mut Draft) -> T,
    ) -> Option<T> {
        let tasks = &mut self.state.as_mut()?.tasks;
        let calling = tasks.iter_mut().filter_map(Task::calling).find(|call| call.job == job)?;
        let before = calling.draft.bytes();
        let result = write(&mut calling.draft);
        // Keep-alives are not progress, or a stalled provider could hold a turn for ever.
        if calling.draft.bytes() > before {
            calling.heard_at = now;
        }
        Some(result)
    }

    /// Frees what only readers needed.
    pub fn rest(&mut self) {
        if let Some(state) = &mut self.state {
            state.closed = None;
            state.tasks.shrink_to_fit();
        }
    }
}

impl State {
    fn load(log: &dyn Log) -> Result<Self, LogError> {
        let Some((owner, head)) = log.open()? else { return Ok(Self::default()) };
        let mut tasks = Vec::new();
        for ranges in &head.open {
            let mut task = None;
            for entry in ranges.iter().flat_map(|range| log::scan(log, range.clone(), None)) {
                Task::replay(&mut task, entry?);
            }
            tasks.push(task.ok_or_else(|| LogError::Damaged("an open task is missing".into()))?);
        }
        Ok(Self { owner: Some(owner), head, tasks, closed: None })
    }
}
