//! The platform that every actor shares: time, chance, the objects, their alarms and their deaths.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use stayline::engine::{Effect, Error, Job, Millis, Result, Step};

use crate::agent::Agent;
use crate::clock::Clock;
use crate::directories::{Directories, Subject};
use crate::disk::Disk;
use crate::erasure::{Erasure, Marks};
use crate::faults::{Faults, Hazard, Poison, WriteFault};
use crate::host::{Object, Session};
use crate::model::ModelCall;
use crate::network::{self, Cargo, Packet, Reply};
use crate::people::{SEATS, Seat};
use crate::service::{Service, Webhook};
use crate::tools::ToolCall;
use crate::trace::{Observation, Response, Seen};

/// How soon the runtime rings again when the process died under the alarm's handler.
pub const ALARM_RETRY_MS: Millis = 2000;

pub enum Event {
    Act,
    Kill,
    Reader(Seat, usize),
    /// Work inside a session's process, which dies with it.
    Job(Seat, Errand),
    Packet(Packet),
    Webhook(Webhook),
    Erasure(Erasure),
    Alarm(Seat),
    RepeatedAlarm(Seat),
    SubjectAlarm(Subject),
}

pub enum Errand {
    Model(ModelCall),
    Tool(ToolCall),
    Reply(Job, Reply),
}

pub struct World {
    pub rng: Rng,
    pub clock: Clock<Event>,
    pub agent: Agent,
    pub hazard: Rc<Hazard>,
    pub sessions: BTreeMap<Seat, Session>,
    pub directories: Directories,
    pub service: Service,
    pub marks: Marks,
    pub trace: Vec<Observation>,
    observations: usize,
}

impl World {
    pub fn new(seed: u64, faults: Faults) -> Self {
        let mut rng = Rng::with_seed(seed ^ (u64::from(faults.variant()) << 32));
        let hazard = Rc::new(Hazard::new(faults, rng.fork()));
        let agent = Agent::new(&mut rng);
        let sessions = SEATS.map(|seat| (seat, Session::new(Disk::new(&hazard), &agent.policy)));
        Self {
            rng,
            clock: Clock::new(),
            agent,
            hazard,
            sessions: sessions.into(),
            directories: Directories::default(),
            service: Service::default(),
            marks: Marks::default(),
            trace: Vec::new(),
            observations: 0,
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        self.rng.choice(choices).cloned()
    }

    /// Schedules `event` for some time in the next `longest` milliseconds.
    pub fn within(&mut self, longest: Millis, event: Event) {
        self.clock.after(self.rng.u64(..=longest), event);
    }

    pub fn is_storm(&self) -> bool {
        self.hazard.faults.get().is_storm()
    }

    pub fn session(&mut self, seat: Seat) -> &mut Session {
        self.sessions.get_mut(&seat).unwrap()
    }

    pub fn see(&mut self, seat: Seat, seen: Seen) {
        let observation = self.observe(seen);
        let Session { trace, archive, .. } = self.session(seat);
        trace.push(Observation { stored: archive.stored(), ..observation });
    }

    /// [`see`](Self::see), for what belongs to no one session.
    pub fn see_beyond(&mut self, seen: Seen) {
        let observation = self.observe(seen);
        self.trace.push(observation);
    }

    fn observe(&mut self, seen: Seen) -> Observation {
        self.observations += 1;
        Observation { order: self.observations, at: self.clock.now, stored: 0, seen }
    }

    /// Sends a session a command, and gives what its sender hears back.
    pub fn send<T>(
        &mut self,
        seat: Seat,
        command: impl FnOnce(&mut Step) -> Result<T>,
    ) -> Response<T> {
        let (now, hazard) = (self.clock.now, self.hazard.clone());
        // What was due anyway is committed before the command runs, and is not its doing.
        let mut writes = 0;
        let Session { object, disk, archive, .. } = self.session(seat);
        let result = object.run(now, |step| {
            archive.follow(disk);
            writes = hazard.writes.get();
            command(step)
        });
        let response = self.conclude(seat, result);
        if matches!(response, Response::Refused(_)) {
            self.see(seat, Seen::Refused { writes: hazard.writes.get() - writes });
        }
        response
    }

    /// Reports the end of a job.
    pub fn tell(
        &mut self,
        seat: Seat,
        job: Job,
        command: impl FnOnce(&mut Step) -> Result<()>,
    ) -> Response<()> {
        let now = self.clock.now;
        let Session { object, disk, archive, .. } = self.session(seat);
        object.jobs.remove(&job);
        let result = object.tell(now, |step| {
            archive.follow(disk);
            command(step)
        });
        self.conclude(seat, result)
    }

    pub fn ring_alarm(&mut self, seat: Seat) {
        let (now, life) = (self.clock.now, self.session(seat).life);
        let result = self.session(seat).object.alarm(now);
        self.conclude(seat, result);
        if self.session(seat).life != life {
            self.clock.after(ALARM_RETRY_MS, Event::RepeatedAlarm(seat));
        }
        if self.is_storm() && self.chance(20) {
            self.within(500, Event::RepeatedAlarm(seat));
        }
    }

    /// Does what follows from one pass through the engine.
    fn conclude<T>(&mut self, seat: Seat, result: Result<T>) -> Response<T> {
        let Session { disk, archive, .. } = self.session(seat);
        archive.follow(disk);
        if disk.take_erased() {
            self.clear_alarm(seat);
        }
        let struck = self.hazard.take_struck();
        struck.iter().for_each(|fault| self.see(seat, Seen::Fault(*fault)));
        let lost = struck.contains(&WriteFault::CrashBefore);
        if let Some(at) = self.session(seat).object.new_alarm.take().filter(|_| !lost) {
            self.set_alarm(seat, at);
        }
        if lost || struck.contains(&WriteFault::CrashAfter) {
            self.crash(seat);
            return Response::InDoubt;
        }
        for effect in self.session(seat).object.engine.take_effects() {
            self.start(seat, effect);
        }
        match result {
            Ok(value) => Response::Ok(value),
            Err(Error::Log(_)) => Response::InDoubt,
            Err(error) => Response::Refused(error),
        }
    }

    fn set_alarm(&mut self, seat: Seat, at: Millis) {
        let late = if self.is_storm() && self.chance(30) { self.rng.u64(..20_000) } else { 0 };
        self.clear_alarm(seat);
        self.clock.after(at.saturating_sub(self.clock.now) + late, Event::Alarm(seat));
    }

    fn clear_alarm(&mut self, seat: Seat) {
        self.clock.cancel(|event| matches!(event, Event::Alarm(of) if *of == seat));
    }

    fn start(&mut self, seat: Seat, effect: Effect) {
        let job = effect.job();
        self.session(seat).object.jobs.insert(job);
        let errand = match effect {
            Effect::CallModel(_, scope) => Errand::Model(ModelCall::new(job, &scope)),
            Effect::Check(_, _, check) => Errand::Tool(ToolCall::Check(job, check)),
            Effect::Run(_, _, run) => Errand::Tool(ToolCall::Run(job, run)),
            Effect::Reconcile(_, _, run) => Errand::Tool(ToolCall::Reconcile(job, run)),
            Effect::Claim(_, _, it) => return network::send(self, seat, job, Cargo::Claim(it)),
            Effect::Deliver(_, it) => return network::send(self, seat, job, Cargo::Letters(it)),
            Effect::Stop(_) => {
                self.session(seat).object.jobs.remove(&job);
                return self.see(seat, Seen::Signalled(job));
            }
        };
        self.within(10, Event::Job(seat, errand));
    }

    /// Crashes if this run is a crash loop on `poison`, and says whether it did.
    pub fn dies_of(&mut self, seat: Seat, poison: Poison) -> bool {
        let dies = matches!(self.hazard.faults.get(), Faults::CrashLoop { poison: it, .. } if it == poison);
        if dies {
            self.crash(seat);
        }
        dies
    }

    pub fn heal(&mut self) {
        self.hazard.faults.set(Faults::None);
    }

    /// Changes one thing about the agent, which cuts off every session.
    pub fn deploy(&mut self) {
        self.agent.change(&mut self.rng);
        SEATS.into_iter().for_each(|seat| self.crash(seat));
    }

    pub fn crash(&mut self, seat: Seat) {
        self.see(seat, Seen::Crashed);
        self.restart(seat);
    }

    /// Loses all but the disk and the alarm.
    pub fn restart(&mut self, seat: Seat) {
        self.clock.cancel(|event| matches!(event, Event::Job(of, _) if *of == seat));
        let policy = self.agent.policy.clone();
        let session = self.session(seat);
        session.object = Object::new(&session.disk, &policy);
        session.life += 1;
        self.see(seat, Seen::Restarted);
    }
}
