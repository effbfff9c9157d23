//! A session on real SQLite, which takes one command at a time and shows all that came of it.
//!
//! ```text
//! let mut s = Session::new().checking(&[PAY]);    // the journal so far
//! s.checked(A0, write())                          // one command
//!     .facts("A: prepared(0), claiming(0 subject)")
//!     .effects("claim(A0 subject)");              // and no outbox message, since none is named
//! ```
//!
//! Tasks are lettered in the order of their acceptance, and `A0` is the first action or prompt of
//! task `A`. Facts and outbox messages are read back from the database. Every delivery is
//! acknowledged at once and left out of the effects, unless a test asks for `manual_delivery`.

mod commands;
mod notation;
mod output;
mod stages;
mod values;

use std::panic::Location;
use std::rc::Rc;

pub use stayline::domain::*;
pub use stayline::engine::*;
pub use stayline::json::Json;
pub use stayline::limits::Limits;
use stayline::store::{SqlLog, Value};

use self::notation::Notation;
pub use self::output::Output;
pub use self::values::*;
use crate::sqlite::Sqlite;

pub struct Session {
    pub now: Millis,
    /// Who sends the next command.
    pub caller: Caller,
    pub may_start: bool,
    pub manual_delivery: bool,
    pub engine: Engine,
    sqlite: Sqlite,
    policy: Rc<Policy>,
    notation: Notation,
    /// Every effect so far, with its notation.
    started: Vec<(String, Effect)>,
}

impl Session {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Policy)) -> Self {
        let (sqlite, mut policy) = (Sqlite::new(), Policy::default());
        change(&mut policy);
        let policy = Rc::new(policy);
        Self {
            now: START,
            caller: ada(),
            may_start: true,
            manual_delivery: false,
            engine: Engine::new(Box::new(SqlLog(sqlite.clone())), policy.clone()),
            sqlite,
            policy,
            notation: Notation::default(),
            started: Vec::new(),
        }
    }

    /// Stores an open task `A`, with these facts after its first. The engine has yet to wake.
    pub fn journal(mut self, facts: impl IntoIterator<Item = Fact>) -> Self {
        let owner = Owner::new(&ada(), "default", &[0; 12], self.now);
        let id = TaskId { address: owner.address, nonce: [0; 12], seq: 1 };
        let (caller, work, options) = (ada(), Work::Message, TaskOptions::default());
        let accepted = Accepted { id, caller, work, attended: true, options, rewinds: None };
        let facts = [Fact::Accepted(accepted.into())].into_iter().chain(facts).collect();
        let entries = vec![Entry { seq: 1, task: 1, at: self.now, facts }];
        let commit = Commit { creates: true, owner: Some(owner), entries, ..Commit::default() };
        let open = vec![std::iter::once(1..2).collect()];
        let head = Head { last: 1, open, active_at: self.now, ..Head::default() };
        self.log().append(&commit, &head).unwrap();
        self.notation.tasks.push(id);
        self
    }

    #[track_caller]
    pub fn handle(&mut self, command: Command) -> Output {
        let (before, changes) = (self.log().open().unwrap(), self.query("SELECT total_changes()"));
        let (last, queued) = before.map(|it| (it.head.last, it.outbox)).unwrap_or_default();
        let reply = self.engine.handle(self.now, command);
        let has_written = self.query("SELECT total_changes()") != changes;

        let entries = self.entries_after(last);
        let facts = self.notation.entries(&entries);
        let mut messages = self.outbox();
        messages.retain(|entry| !queued.contains(entry));
        let messages = Vec::from_iter(messages.into_iter().map(|entry| entry.message));
        let outbox = Vec::from_iter(messages.iter().map(|it| self.notation.message(it))).join(", ");
        let effects = self.take_effects().join(", ");
        let records = self.engine.take_log_records();
        let is_broken = |record: &LogRecord| record.event == LogRecord::BROKEN_INVARIANT;
        assert!(!records.iter().any(is_broken), "{records:?}");
        let (at, unclaimed) = (Location::caller(), [facts, outbox, effects]);
        Output { reply, has_written, entries, messages, records, unclaimed, at }
    }

    fn take_effects(&mut self) -> Vec<String> {
        let (mut names, mut deliveries) = (Vec::new(), Vec::new());
        for effect in self.engine.take_effects() {
            match effect {
                Effect::Deliver(id, _) if !self.manual_delivery => deliveries.push(id),
                _ => {
                    let name = self.notation.effect(&effect, &self.started);
                    names.push(name.clone());
                    self.started.push((name, effect));
                }
            }
        }
        for id in deliveries {
            self.engine
                .handle(self.now, Command::Report(id, Report::Delivered(Ack::Taken)))
                .unwrap();
            names.extend(self.take_effects());
        }
        names
    }

    /// Loses the engine's memory, and wakes it again.
    #[track_caller]
    pub fn restart(&mut self) -> Output {
        self.engine = Engine::new(Box::new(self.log()), self.policy.clone());
        self.handle(Command::Tick)
    }

    #[track_caller]
    pub fn wait(&mut self, ms: u64) -> Output {
        self.now += ms;
        self.handle(Command::Tick)
    }

    /// Shows that nothing happens until exactly `ms` from now, and ticks then.
    #[track_caller]
    pub fn wait_exactly(&mut self, ms: u64) -> Output {
        self.wait(ms - 1).nothing();
        assert_eq!(self.deadline(), Some(1), "the alarm would miss it");
        self.wait(1)
    }

    /// How long until the engine wants a tick.
    pub fn deadline(&self) -> Option<u64> {
        self.engine.deadline(self.now).map(|at| at - self.now)
    }

    pub fn view(&self) -> SessionView<'_> {
        self.engine.read(self.now).unwrap()
    }

    pub fn task(&self, task: usize) -> TaskId {
        self.notation.tasks[task]
    }

    pub fn action(&self, Place(task, index): Place) -> ActionId {
        ActionId { task: self.task(task), index }
    }

    pub fn prompt(&self, Place(task, index): Place) -> PromptId {
        PromptId { task: self.task(task), index }
    }

    /// The hash of the terms that a prompt asks about.
    pub fn hash(&self, Place(task, index): Place) -> String {
        let task = self.view().any_task(self.task(task)).unwrap();
        task.prompts[index].prepared.as_ref().unwrap().hash.to_string()
    }

    /// The latest effect whose notation begins with `name`.
    #[track_caller]
    pub fn effect(&self, name: &str) -> &Effect {
        let found = self.started.iter().rfind(|(it, _)| it.starts_with(name));
        &found.unwrap_or_else(|| panic!("there has been no {name}")).1
    }

    /// What the tool of an action was last given.
    pub fn run(&self, action: Place) -> &Run {
        let Effect::Run(.., run) = self.effect(&format!("run({action})")) else { unreachable!() };
        run
    }

    pub fn check(&self, action: Place) -> &Check {
        let Effect::Check(.., it) = self.effect(&format!("check({action})")) else {
            unreachable!()
        };
        it
    }

    pub fn claim(&self, action: Place) -> &HoldClaim {
        let Effect::Claim(.., it) = self.effect(&format!("claim({action} ")) else {
            unreachable!()
        };
        it
    }

    pub fn meter_claim(&self, action: Place) -> &MeterClaim {
        let Effect::Reserve(.., it) = self.effect(&format!("reserve({action} ")) else {
            unreachable!()
        };
        it
    }

    /// What became of someone's decision.
    pub fn verdict(&self, by: &Caller, prompt: Place) -> Verdict {
        self.view().verdict(by, ItemId::Approval(self.prompt(prompt))).unwrap().0
    }

    pub fn outbox(&self) -> Vec<OutboxEntry> {
        self.log().open().unwrap().map(|it| it.outbox).unwrap_or_default()
    }

    /// Whether `text` is in any row of the database.
    pub fn stores(&self, text: &str) -> bool {
        let rows = self
            .sqlite
            .tables()
            .into_iter()
            .flat_map(|table| self.query(&format!("SELECT * FROM {table}")));
        rows.flatten().any(|value| matches!(value, Value::Text(it) if it.contains(text)))
    }

    pub fn is_erased(&self) -> bool {
        self.sqlite.tables().is_empty()
    }

    /// Makes every write fail, or work again.
    pub fn break_disk(&self, is_broken: bool) {
        self.query(&format!("PRAGMA query_only = {is_broken}"));
    }

    fn entries_after(&self, last: Seq) -> Vec<Entry> {
        if self.is_erased() {
            Vec::new()
        } else {
            self.log().read(last + 1..1 << 30, None).unwrap()
        }
    }

    fn log(&self) -> SqlLog<Sqlite> {
        SqlLog(self.sqlite.clone())
    }

    fn query(&self, statement: &str) -> Vec<Vec<Value<'static>>> {
        self.sqlite.query(statement, &[]).unwrap()
    }
}
