//! One session's facts, state and decisions. It is synchronous, and time is passed in.
//!
//! [`Engine::handle`] is the only writer: a [`Command`] goes in, its facts are committed, and only
//! then do its [`Effect`]s come out. [`Engine::read`] is the only reader.

mod command;
mod commit;
mod context;
mod error;
mod policy;
mod read;
mod rules;
mod state;

use std::rc::Rc;

pub use self::command::{
    Admitted, Amendment, Answers, CallerCommand, Command, Dedupe, FollowUp, GivenAnswer, Handled,
    HandoffCommand, MessageRef, NewPost, NewUpload, NewWork, Origin, Submit,
};
pub use self::commit::{
    Check, CheckResult, Completion, Delivery, Effect, Failure, LogRecord, Quote, Report, Run,
    TaskScope, TokenBudget, ToolOutcome,
};
use self::commit::{Output, SessionWriter};
pub use self::context::checkpoint::RESTATED_RESULT_BYTES;
pub use self::context::media::MediaRules;
pub use self::context::summary::ModelRequest;
pub use self::error::{Error, LogError, LogResult, Result};
pub use self::policy::{Policy, ToolPolicy, Tracing};
pub use self::read::inbox::{ItemView, Sequel};
pub use self::read::secret::redacted;
pub use self::read::{
    Cursor, Details, Event, Feed, History, MessageId, PAGE_BYTES, Page, Resume, SessionView,
    StoredMessage, Target, TaskStatus, TaskView, TimelineEvent, TurnSummary,
};
pub use self::rules::amend::{Proposal, propose};
pub use self::rules::answer::grantable;
pub use self::rules::check::{CHECKS_FAILED, screen};
pub use self::rules::dedupe::displaced_by;
pub use self::rules::rounds::{ReadEnd, UnstoredRead};
use self::rules::schedule;
pub use self::state::log::{Entries, PAGE};
pub use self::state::{
    Action, ActionState, Commit, Draft, EffectId, Log, Opened, Record, Task, Transition,
    WebhookChange,
};
use self::state::{LogView, SessionState};
use crate::domain::{Millis, Owner};

/// A session's one alarm.
#[derive(Clone, Copy, Debug)]
pub struct Alarm {
    pub at: Millis,
    /// How many times storage had been erased when the alarm was set. Erasing deletes the alarm.
    erasures: u64,
}

/// The most that a session which only waits keeps in memory.
const IDLE_BYTES: usize = 16 * 1024;

/// A session's use of memory.
pub struct Footprint<'a> {
    pub owner: &'a Owner,
    pub bytes: usize,
    /// Reading one of its loaded tasks may take much more.
    pub is_large: bool,
    /// No effect is running.
    pub is_at_rest: bool,
}

pub struct Engine {
    store: Box<dyn Log>,
    policy: Rc<Policy>,
    /// Loaded lazily, and dropped after a failed commit.
    state: Option<SessionState>,
    /// The state was dropped to save memory, when it had this deadline.
    unloaded: Option<Option<Millis>>,
    output: Output,
}

impl Engine {
    pub fn new(store: Box<dyn Log>, policy: Rc<Policy>) -> Self {
        Self { store, policy, state: None, unloaded: None, output: Output::default() }
    }

    /// Does whatever is due at `now`, then `command`, and commits.
    pub fn handle(&mut self, now: Millis, command: Command) -> Result<Handled> {
        let (is_due, is_waking) = (self.is_due(now), self.state.is_none());
        self.unloaded = None;
        let overdue = self.output.orphans.extract_if(.., |(_, deadline)| *deadline <= now);
        self.output.effects.extend(overdue.map(|(effect, _)| Effect::Stop(effect)));
        let mut state = self.state.take().map_or_else(|| SessionState::load(&*self.store), Ok)?;
        let mut session =
            SessionWriter::new(&*self.store, &self.policy, now, &mut state, &mut self.output);
        match transact(&mut session, is_waking, is_due, command) {
            Ok(reply) => {
                self.state = Some(state);
                reply
            }
            // The write may or may not have been stored, so reload the log as after a restart.
            Err(error) => {
                schedule::abandon(&mut session);
                if let LogError::Invariant(what) = error {
                    self.output.records.push(LogRecord::new(LogRecord::BROKEN_INVARIANT, what));
                }
                Err(error.into())
            }
        }
    }

    /// Whether a [`Command::Tick`] has anything to do.
    pub fn is_due(&self, now: Millis) -> bool {
        self.state.is_none() || self.deadline(now).is_some_and(|deadline| deadline <= now)
    }

    /// The session as it is now. Tick first, if that [`is_due`](Self::is_due).
    pub fn read(&self, now: Millis) -> Result<SessionView<'_>> {
        let state = self.state.as_ref().ok_or(LogError::Invariant("a read came before a tick"))?;
        let (SessionState { owner, head, outbox, tasks, closed }, policy) = (state, &*self.policy);
        let log = LogView { store: &*self.store, head, unstored: &[], limits: &policy.limits };
        Ok(SessionView { log, policy, now, owner: owner.as_ref(), outbox, tasks, closed })
    }

    /// None while the session is not loaded, or has nothing stored.
    pub fn owner(&self) -> Option<&Owner> {
        self.state.as_ref()?.owner.as_ref()
    }

    /// The effects of everything committed so far.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.output.effects)
    }

    /// The log records of everything committed so far.
    pub fn take_log_records(&mut self) -> Vec<LogRecord> {
        std::mem::take(&mut self.output.records)
    }

    /// Counts commits, so that the driver can tell whether anything new was stored.
    pub fn commits(&self) -> u64 {
        self.output.commits
    }

    /// The alarm to set, or None if `set` is early enough. The alarm only moves earlier: a spurious
    /// wake-up is cheaper than the billed row that moving or deleting it costs.
    pub fn alarm(&self, now: Millis, set: Option<Alarm>) -> Option<Alarm> {
        // The runtime loses an alarm that its own handler sets to a time already past.
        let wanted = Alarm { at: self.deadline(now)?.max(now + 1), erasures: self.output.erasures };
        let covered = set.is_some_and(|set| set.at <= wanted.at && set.erasures == wanted.erasures);
        (!covered).then_some(wanted)
    }

    /// When the engine next needs a tick, even if nothing else happens.
    pub fn deadline(&self, now: Millis) -> Option<Millis> {
        let own = match &self.state {
            Some(state) => schedule::deadline(state, &self.policy, now),
            None => self.unloaded.unwrap_or(Some(now + self.policy.limits.watchdog_ms)),
        };
        self.output.orphans.iter().map(|(_, deadline)| *deadline).chain(own).min()
    }

    /// Lets `write` add to the reply that `effect` is streaming. None if that call was abandoned.
    pub fn draft<T>(
        &mut self,
        effect: EffectId,
        now: Millis,
        write: impl FnOnce(&mut Draft) -> T,
    ) -> Option<T> {
        let tasks = &mut self.state.as_mut()?.tasks;
        let calling = tasks.iter_mut().filter_map(Task::calling).find(|it| it.effect == effect)?;
        let before = (calling.draft.bytes(), calling.draft.is_thinking);
        let result = write(&mut calling.draft);
        // Keep-alives are not progress, or a stalled provider could keep a turn for ever.
        if (calling.draft.bytes(), calling.draft.is_thinking) != before {
            calling.progress_at = now;
        }
        Some(result)
    }

    /// Frees the readers' cache and spare capacity.
    pub fn trim(&mut self) {
        if let Some(state) = &mut self.state {
            state.closed.take();
            state.tasks.shrink_to_fit();
        }
    }

    /// Drops a large session that only waits. The next command loads it again.
    pub fn unload(&mut self, now: Millis) {
        if let Some(state) = self.state.take_if(|it| it.bytes() > IDLE_BYTES && it.is_at_rest()) {
            self.unloaded = Some(schedule::deadline(&state, &self.policy, now));
        }
    }

    /// What is in memory, if anything is.
    pub fn footprint(&self) -> Option<Footprint<'_>> {
        let state = self.state.as_ref()?;
        let (bytes, is_large, is_at_rest) = (state.bytes(), state.is_large(), state.is_at_rest());
        Some(Footprint { owner: state.owner.as_ref()?, bytes, is_large, is_at_rest })
    }
}

/// The outer error is a failure that may have left `session` ahead of its log. The inner one is a
/// refusal, which changed nothing.
fn transact(
    session: &mut SessionWriter,
    is_waking: bool,
    is_due: bool,
    command: Command,
) -> LogResult<Result<Handled>> {
    if is_waking {
        schedule::recover(session)?;
    }
    // Committed separately, so that the command finds the log and memory in agreement.
    if is_due {
        schedule::run(session)?;
    }
    let reply = match rules::validate(session.view(), command) {
        Ok(change) => change(session)?,
        Err(Error::Log(broken @ LogError::Invariant(_))) => return Err(broken),
        Err(refusal) => return Ok(Err(refusal)),
    };
    schedule::run(session).map(|()| Ok(reply))
}
