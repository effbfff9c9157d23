//! A session's object. It drives the engine as `src/host/object.rs` does.

use std::collections::BTreeSet;
use std::rc::Rc;

use stayline::engine::{Engine, Error, Job, Log, Millis, Opened, Policy, Result, Step};
use stayline::store::SqlLog;

use crate::archive::Archive;
use crate::disk::Disk;
use crate::trace::Observation;

pub struct Session {
    pub disk: Disk,
    pub object: Object,
    /// Counts restarts, each of which breaks every connection.
    pub life: u32,
    pub archive: Archive,
    pub trace: Vec<Observation>,
}

/// All that a restart loses.
pub struct Object {
    pub engine: Engine,
    /// The jobs that have neither ended nor been signalled.
    pub jobs: BTreeSet<Job>,
    /// A claim or its storage has failed, so it may keep a timer that is not stored.
    pub has_stumbled: bool,
    /// When the alarm that this instance set will ring, and the engine's erasures until then.
    armed: Option<(Millis, u64)>,
    /// A new time for the alarm, which is stored with the facts or lost with them.
    pub new_alarm: Option<Millis>,
}

impl Session {
    pub fn new(disk: Disk, policy: &Rc<Policy>) -> Self {
        let object = Object::new(&disk, policy);
        Self { disk, object, life: 0, archive: Archive::default(), trace: Vec::new() }
    }

    /// What is on its disk, read without waking it.
    pub fn peek(&self) -> Option<Opened> {
        SqlLog(self.disk.sqlite.clone()).open().unwrap()
    }

    pub fn has_letters(&self) -> bool {
        self.peek().is_some_and(|stored| !stored.outbox.is_empty())
    }
}

impl Object {
    pub fn new(disk: &Disk, policy: &Rc<Policy>) -> Self {
        let engine = Engine::new(Box::new(SqlLog(disk.clone())), policy.clone());
        Self { engine, jobs: BTreeSet::new(), has_stumbled: false, armed: None, new_alarm: None }
    }

    pub fn run<T>(
        &mut self,
        now: Millis,
        command: impl FnOnce(&mut Step) -> Result<T>,
    ) -> Result<T> {
        let commits = self.engine.commits();
        let result = self.engine.run(now, command);
        self.has_stumbled |= matches!(result, Err(Error::Log(_)));
        self.engine.take_notices();
        if self.engine.commits() > commits {
            self.arm(now);
        }
        result
    }

    /// [`run`](Self::run), for an effect's report. It may move a deadline and store nothing.
    pub fn tell(
        &mut self,
        now: Millis,
        command: impl FnOnce(&mut Step) -> Result<()>,
    ) -> Result<()> {
        let result = self.run(now, command);
        self.arm(now);
        result
    }

    pub fn alarm(&mut self, now: Millis) -> Result<()> {
        self.armed = None;
        self.tell(now, |_| Ok(()))
    }

    /// The alarm only ever moves earlier.
    fn arm(&mut self, now: Millis) {
        let erasures = self.engine.erasures();
        let covered =
            |at: &Millis| self.armed.is_some_and(|(set, then)| set <= *at && then == erasures);
        if let Some(at) = self.engine.deadline(now).filter(|at| !covered(at)) {
            (self.armed, self.new_alarm) = (Some((at, erasures)), Some(at));
        }
    }
}
