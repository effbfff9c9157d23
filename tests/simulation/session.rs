//! What a runtime gives a session's object: a disk, an alarm, and a process that may die.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use stayline::domain::{ActionId, Address, Caller, Millis, PromptId, TaskId};
use stayline::engine::{self, Log, LogError, LogResult, Opened, SessionView};
use stayline::hooks::{Signal, Thrown};
use stayline::service::{Object, SessionObject};
use stayline::store::{Row, Sql, SqlLog, Value};

use crate::agent::Hook;
use crate::archive::Archive;
use crate::disk::{self, Disk};
use crate::faults::{Faults, Mishap, Poison, WriteFault};
use crate::people::{Kind, SEATS, Seat};
use crate::runtime::{Abort, Place, Runtime};
use crate::task_log::TaskLog;
use crate::trace::{Observation, Refused, Response, Seen, ShownPrompt};
use crate::world::{Event, Moment, Owner, Sim, World};

/// How soon the runtime rings again when the process died under the alarm's handler.
pub const ALARM_RETRY_MS: Millis = 2000;

/// How late an alarm may be in a storm, and while a broken hook is waited out.
const STORM_DELAY_MS: Millis = 20_000;
const DROWSY_DELAY_MS: Millis = 8 * 60 * 60 * 1000;

pub struct Session {
    pub address: Address,
    pub disk: Disk,
    pub process: Process,
    /// Counts restarts, each of which breaks every connection.
    pub generation: u32,
    pub archive: Archive,
    pub trace: Vec<Observation>,
}

/// All that a restart loses.
#[derive(Default)]
pub struct Process {
    /// Absent until something wakes it.
    object: Option<Rc<SessionObject>>,
    /// The signal of each effect that has not ended.
    pub signals: Vec<Weak<Abort>>,
    /// A claim or its storage has failed, so it may keep a timer that is not stored.
    pub has_stumbled: bool,
    /// A `sync` has failed, so the engine may be waiting out an effect that never began.
    has_dropped_effect: bool,
    /// Its writes that have landed, and how many of them a `sync` has covered.
    pub written: u64,
    synced: u64,
    /// Within this step, its storage has failed, or it has made a call that kills it.
    has_failed: bool,
    is_poisoned: bool,
    /// What was seen within this step, once it is known whether the step went well.
    unconcluded: Vec<Box<dyn FnOnce(Response<()>) -> Seen>>,
}

/// Work that the driver spawned.
pub struct Effect {
    pub began: Moment,
    /// The writes that must be durable before anything outside hears of it.
    pub written: u64,
    /// The action that it checks.
    pub action: Cell<Option<ActionId>>,
}

/// One process's view of its storage.
struct Instance {
    sim: Sim,
    seat: Seat,
    disk: Disk,
    generation: u32,
}

impl Session {
    /// What is on its disk, read without waking it.
    pub fn on_disk(&self) -> Option<Opened> {
        SqlLog(self.disk.sqlite.clone()).open().unwrap()
    }

    pub fn has_outbox(&self) -> bool {
        self.on_disk().is_some_and(|stored| !stored.outbox.is_empty())
    }

    pub fn task(&self, id: TaskId) -> &TaskLog {
        let task = self.archive.tasks.iter().find(|task| task.id() == id);
        task.unwrap_or_else(|| panic!("{id} was seen outside, and is not in the log"))
    }

    /// A prompt as its log has it.
    pub fn prompt(&self, id: PromptId) -> ShownPrompt {
        let (task, prompt) = (self.task(id.task), self.task(id.task).prompt(id));
        let tool = task.actions().nth(prompt.action.index).unwrap().1.tool.clone();
        ShownPrompt { id, tool, expires_at: prompt.expires_at }
    }
}

impl Process {
    /// Whether every effect has ended or been signalled.
    pub fn is_idle(&self) -> bool {
        let mut signals = self.signals.iter().filter_map(Weak::upgrade);
        !self.has_dropped_effect && signals.all(|signal| signal.is_aborted())
    }
}

impl Sim {
    /// A session's object, which this wakes if need be.
    pub fn object(&self, seat: Seat) -> Rc<SessionObject> {
        if let Some(object) = &self.world().session(seat).process.object {
            return object.clone();
        }
        let service = Runtime::new(self, Place::Session(seat)).into_service();
        let world = &mut *self.world();
        let Session { disk, generation, process, .. } = world.session(seat);
        let instance =
            Instance { sim: self.clone(), seat, disk: disk.clone(), generation: *generation };
        process.object.insert(Rc::new(SessionObject::new(service, Rc::new(instance)))).clone()
    }

    /// Takes one synchronous step in a session's process.
    pub fn enter<T>(&self, seat: Seat, step: impl FnOnce(&SessionObject) -> T) -> Response<T> {
        let output = step(&self.object(seat));
        self.world().conclude(seat).map(|()| output)
    }

    /// Reads a session as the engine has it, with its next deadline.
    pub fn peek<T>(
        &self,
        seat: Seat,
        look: impl FnOnce(SessionView, Option<Millis>) -> engine::Result<T>,
    ) -> Response<T> {
        match self.enter(seat, |object| object.0.peek(look)) {
            Response::Ok(Ok(output)) => Response::Ok(output),
            Response::Ok(Err(engine::Error::Log(error))) => panic!("with a sound disk, {error}"),
            Response::Ok(Err(error)) => Response::Refused(Refused::of(&error.into())),
            _ => Response::InDoubt,
        }
    }

    /// The alarm rings as it was set to. The runtime may have let an idle object go meanwhile.
    pub fn ring_alarm(&self, seat: Seat) {
        let (was_idle, writes) = {
            let world = &mut *self.world();
            let process = &world.session(seat).process;
            let was_idle = process.is_idle();
            if was_idle && process.object.is_some() && !process.has_stumbled && world.chance(25) {
                world.restart(seat);
            }
            (was_idle, world.hazard.writes.get())
        };
        let went_well = self.handle_alarm(seat);
        let world = &mut *self.world();
        let is_idle = world.session(seat).process.is_idle();
        let for_nothing = was_idle && went_well && is_idle && world.hazard.writes.get() == writes;
        world.see(seat, Seen::Rang { for_nothing });
    }

    /// Runs the alarm's handler, and says whether it went well.
    pub fn handle_alarm(&self, seat: Seat) -> bool {
        let generation = self.world().session(seat).generation;
        let response = self.enter(seat, SessionObject::alarm);
        let world = &mut *self.world();
        if world.session(seat).generation != generation {
            world.clock.after(ALARM_RETRY_MS, Event::RepeatedAlarm(seat));
        }
        if world.is_storm() && world.strikes(Mishap::RepeatedAlarm, 20) {
            world.within(500, Event::RepeatedAlarm(seat));
        }
        response.ok().is_some()
    }

    /// Never returns if this run is a crash loop on `poison`, since the process dies of it.
    pub async fn risk(&self, seat: Seat, poison: Poison) {
        if self.world().hazard.faults.get() == Faults::CrashLoop(poison) {
            self.world().strike(Mishap::Poisoned(poison));
            self.world().session(seat).process.is_poisoned = true;
            std::future::pending().await
        }
    }
}

impl World {
    pub fn add_session(&mut self, seat: Seat, address: Address) {
        let (disk, (process, generation, archive, trace)) =
            (Disk::new("session", &self.hazard), Default::default());
        self.sessions.insert(seat, Session { address, disk, process, generation, archive, trace });
    }

    /// Adds a session of standalone tasks. A stranger who names another tenant's task wakes one
    /// too, which is for the namesake of that task's owner, or else stays empty.
    pub fn add_standalone(&mut self, tenant: &str, address: Address, caller: &Caller) -> Seat {
        let namesake = self.sessions.iter().find(|(_, session)| session.address == address);
        let actor = namesake.map_or(&*caller.actor_id, |(seat, _)| seat.actor);
        let mut seats = SEATS.into_iter().filter(|seat| seat.tenant == tenant);
        let home = seats.clone().find(|seat| seat.actor == actor).or(seats.next()).unwrap();
        let seat = Seat { kind: Kind::Standalone(self.sessions.len()), ..home };
        self.add_session(seat, address);
        seat
    }

    pub fn seats(&self) -> Vec<Seat> {
        self.sessions.keys().copied().collect()
    }

    pub fn seat_at(&self, tenant: &str, address: Address) -> Option<Seat> {
        let mut sessions = self.sessions.iter();
        sessions.find(|(seat, it)| seat.tenant == tenant && it.address == address).map(|it| *it.0)
    }

    pub fn session(&mut self, seat: Seat) -> &mut Session {
        self.sessions.get_mut(&seat).unwrap()
    }

    /// Sees what an effect reports, once the driver has had it.
    pub fn see_reported(&mut self, seat: Seat, seen: impl FnOnce(Response<()>) -> Seen + 'static) {
        self.session(seat).process.unconcluded.push(Box::new(seen));
    }

    /// Something leaves a session that tells of its first `written` writes.
    pub fn see_leave(&mut self, seat: Seat, what: &'static str, written: u64) {
        if self.session(seat).process.synced < written {
            self.see(seat, Seen::LeftUnsynced(what));
        }
    }

    /// The same, for the effect that is running.
    pub fn see_effect_leave(&mut self, what: &'static str) {
        if let Owner::Effect(seat, effect) = self.current.clone() {
            self.see_leave(seat, what, effect.written);
        }
    }

    /// Does what follows from one step in a session's process, and says whether it went well.
    pub fn conclude(&mut self, seat: Seat) -> Response<()> {
        let is_fatal = self.hazard.is_fatal();
        self.see_faults(seat);
        let process = &mut self.session(seat).process;
        let (has_failed, unconcluded) =
            (std::mem::take(&mut process.has_failed), std::mem::take(&mut process.unconcluded));
        let dies = is_fatal || process.is_poisoned;
        if dies {
            self.crash(seat);
        }
        let response = if dies || has_failed { Response::InDoubt } else { Response::Ok(()) };
        unconcluded.into_iter().for_each(|seen| self.see(seat, seen(response.clone())));
        response
    }

    fn see_faults(&mut self, seat: Seat) {
        for fault in self.hazard.take_struck() {
            self.see(seat, Seen::Fault(fault));
        }
    }

    fn set_alarm(&mut self, seat: Seat, at: Millis) {
        let late = if self.is_storm() && self.strikes(Mishap::LateAlarm, 30) {
            self.rng.u64(..STORM_DELAY_MS)
        } else if self.is_deserted && self.agent.hook == Hook::Broken {
            // A day of punctual tries would cost as much as a hundred runs.
            self.rng.u64(..DROWSY_DELAY_MS)
        } else {
            0
        };
        self.clear_alarm(seat);
        self.clock.after(at.saturating_sub(self.clock.now) + late, Event::Alarm(seat));
    }

    fn clear_alarm(&mut self, seat: Seat) {
        self.clock.cancel(|event| matches!(event, Event::Alarm(of) if *of == seat));
    }

    pub fn crash_all(&mut self) {
        for seat in self.seats() {
            if self.session(seat).process.object.is_some() {
                self.crash(seat);
            }
        }
    }

    pub fn crash(&mut self, seat: Seat) {
        self.see(seat, Seen::Crashed);
        self.restart(seat);
    }

    /// Loses all but the disk and the alarm.
    pub fn restart(&mut self, seat: Seat) {
        self.executor.kill(|owner| owner.seat() == Some(seat));
        let session = self.session(seat);
        session.process = Process::default();
        session.generation += 1;
        self.see(seat, Seen::Restarted);
    }
}

impl Instance {
    fn noted<T>(&self, result: LogResult<T>) -> LogResult<T> {
        if result.is_err() {
            let world = &mut *self.sim.world();
            // The engine may recover within this same step, and the fault must be seen before that.
            if !world.hazard.is_fatal() {
                world.see_faults(self.seat);
            }
            world.see(self.seat, Seen::Faltered);
            let process = &mut world.session(self.seat).process;
            (process.has_failed, process.has_stumbled) = (true, true);
        }
        result
    }

    /// Takes in what a write did, since the next may remove what this one stored.
    fn written(&self, result: LogResult) -> LogResult {
        assert!(self.is_current(), "a process wrote after its death");
        let changes = self.disk.take_changes();
        {
            let world = &mut *self.sim.world();
            if changes.erased {
                world.clear_alarm(self.seat);
            }
            let now = world.clock.now;
            let Session { archive, process, .. } = world.session(self.seat);
            archive.follow(&self.disk.sqlite, changes, now);
            process.written += u64::from(changes.written);
        }
        self.noted(result)
    }
}

impl Sql for Instance {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        self.noted(self.disk.run(statement, parameters))
    }

    fn transaction(&self, body: &mut dyn FnMut() -> LogResult) -> LogResult {
        self.written(self.disk.transaction(body))
    }

    fn erase(&self) -> LogResult {
        self.written(self.disk.erase())
    }
}

impl Object for Instance {
    fn set_alarm(&self, at: Millis) -> LogResult {
        let world = &mut *self.sim.world();
        if !world.hazard.has_struck(WriteFault::CrashBefore) {
            world.set_alarm(self.seat, at);
        }
        Ok(())
    }

    fn sync(&self) -> LocalBoxFuture<'_, LogResult> {
        let written = self.sim.world().session(self.seat).process.written;
        let synced = move |()| {
            let world = &mut *self.sim.world();
            if world.is_storm() && world.strikes(Mishap::SyncFails, 1) {
                world.session(self.seat).process.has_dropped_effect = true;
                return Err(disk::failure());
            }
            let synced = &mut world.session(self.seat).process.synced;
            *synced = written.max(*synced);
            Ok(())
        };
        self.sim.pause(10).map(synced).boxed_local()
    }

    fn is_current(&self) -> bool {
        self.sim.world().session(self.seat).generation == self.generation
    }

    fn spawn(&self, work: LocalBoxFuture<'static, ()>) -> Result<(), Thrown> {
        let (world, seat) = (&mut *self.sim.world(), self.seat);
        let (began, written) = (world.moment(seat), world.session(seat).process.written);
        let effect = Effect { began, written, action: Cell::default() };
        world.executor.spawn(Owner::Effect(seat, Rc::new(effect)), work);
        Ok(())
    }
}
