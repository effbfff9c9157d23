//! A session's object while it is in memory. It drives the engine as `src/host/object.rs` does.

use std::collections::BTreeSet;
use std::rc::Rc;

use stayline::engine::{Engine, Job, Millis, Policy, Result, Step};
use stayline::store::SqlLog;

use crate::disk::{Connection, Disk};

pub struct Object {
    pub engine: Engine,
    /// The jobs that have neither ended nor been signalled.
    pub jobs: BTreeSet<Job>,
    /// When the alarm that this instance set will ring.
    armed: Option<Millis>,
    /// A new time for the alarm, which is stored with the facts or lost with them.
    pub new_alarm: Option<Millis>,
}

impl Object {
    pub fn new(disk: &Rc<Disk>, policy: &Rc<Policy>) -> Self {
        let engine = Engine::new(Box::new(SqlLog(Connection(disk.clone()))), policy.clone());
        Self { engine, jobs: BTreeSet::new(), armed: None, new_alarm: None }
    }

    pub fn run<T>(
        &mut self,
        now: Millis,
        command: impl FnOnce(&mut Step) -> Result<T>,
    ) -> Result<T> {
        let commits = self.engine.commits();
        let result = self.engine.run(now, command);
        if self.engine.commits() > commits {
            self.arm(now);
        }
        result
    }

    pub fn alarm(&mut self, now: Millis) -> Result<()> {
        self.armed = None;
        let result = self.run(now, |_| Ok(()));
        self.arm(now);
        result
    }

    /// The alarm only ever moves earlier.
    fn arm(&mut self, now: Millis) {
        let earlier = |at: &Millis| self.armed.is_none_or(|armed| *at < armed);
        if let Some(at) = self.engine.deadline(now).filter(earlier) {
            (self.armed, self.new_alarm) = (Some(at), Some(at));
        }
    }
}
