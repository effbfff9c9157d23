//! The platform that every actor shares: time, chance, the disk, the alarm and the process.

use std::rc::Rc;

use fastrand::Rng;
use stayline::engine::{Effect, Error, Millis, Result, Step};

use crate::agent::Agent;
use crate::clock::Clock;
use crate::disk::Disk;
use crate::faults::{Faults, Poison, WriteFault};
use crate::host::Object;
use crate::model::ModelCall;
use crate::tools::ToolCall;
use crate::trace::{Observation, Response, Seen};

/// How soon the runtime rings again when the process died under the alarm's handler.
pub const ALARM_RETRY_MS: Millis = 2000;

pub enum Event {
    Client,
    Reader(usize),
    Model(ModelCall),
    Tool(ToolCall),
    Alarm,
    RepeatedAlarm,
    Kill,
}

pub struct World {
    pub rng: Rng,
    pub clock: Clock<Event>,
    pub agent: Agent,
    pub faults: Faults,
    pub disk: Rc<Disk>,
    pub object: Object,
    /// Counts restarts, each of which breaks every connection.
    pub life: u32,
    pub trace: Vec<Observation>,
}

impl World {
    pub fn new(seed: u64, faults: Faults) -> Self {
        let mut rng = Rng::with_seed(seed ^ (u64::from(faults.variant()) << 32));
        let disk = Rc::new(Disk::new(faults, rng.fork()));
        let agent = Agent::new(&mut rng);
        let object = Object::new(&disk, &agent.policy);
        Self { rng, clock: Clock::new(), agent, faults, disk, object, life: 0, trace: Vec::new() }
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

    pub fn see(&mut self, seen: Seen) {
        self.trace.push(Observation { at: self.clock.now, stored: self.disk.stored(), seen });
    }

    /// Sends the session a command, and gives what its sender hears back.
    pub fn send<T>(&mut self, command: impl FnOnce(&mut Step) -> Result<T>) -> Response<T> {
        let result = self.object.run(self.clock.now, command);
        match (self.conclude(), result) {
            (false, _) | (_, Err(Error::Log(_))) => Response::InDoubt,
            (true, Ok(value)) => Response::Ok(value),
            (true, Err(error)) => Response::Refused(error),
        }
    }

    pub fn ring_alarm(&mut self) {
        drop(self.object.alarm(self.clock.now));
        if !self.conclude() {
            self.clock.after(ALARM_RETRY_MS, Event::RepeatedAlarm);
        }
        if self.faults.is_storm() && self.chance(20) {
            self.within(500, Event::RepeatedAlarm);
        }
    }

    /// Does what follows from one pass through the engine, and says whether the process survived.
    fn conclude(&mut self) -> bool {
        let struck = self.disk.take_struck();
        struck.iter().for_each(|fault| self.see(Seen::Fault(*fault)));
        let lost = struck.contains(&WriteFault::CrashBefore);
        if let Some(at) = self.object.new_alarm.take().filter(|_| !lost) {
            self.set_alarm(at);
        }
        if lost || struck.contains(&WriteFault::CrashAfter) {
            self.crash();
            return false;
        }
        for effect in self.object.engine.take_effects() {
            self.start(effect);
        }
        true
    }

    fn set_alarm(&mut self, at: Millis) {
        let late =
            if self.faults.is_storm() && self.chance(30) { self.rng.u64(..20_000) } else { 0 };
        self.clock.cancel(|event| matches!(event, Event::Alarm));
        self.clock.after(at.saturating_sub(self.clock.now) + late, Event::Alarm);
    }

    fn start(&mut self, effect: Effect) {
        let job = effect.job();
        let event = match effect {
            Effect::CallModel(_, scope) => Event::Model(ModelCall::new(job, scope.task.id)),
            Effect::Check(_, _, check) => Event::Tool(ToolCall::Check(job, check)),
            Effect::Run(_, _, run) => Event::Tool(ToolCall::Run(job, run)),
            Effect::Claim(_, _, claim) => Event::Tool(ToolCall::Claim(job, claim.action)),
            Effect::Deliver(..) => Event::Tool(ToolCall::Deliver(job)),
            Effect::Reconcile(..) => unreachable!("no tool has a reconcile"),
            Effect::Stop(_) => {
                self.object.jobs.remove(&job);
                return self.see(Seen::Signalled(job));
            }
        };
        self.object.jobs.insert(job);
        self.within(10, event);
    }

    /// Crashes if this run is a crash loop on `poison`, and says whether it did.
    pub fn dies_of(&mut self, poison: Poison) -> bool {
        let dies = matches!(self.faults, Faults::CrashLoop { poison: it, .. } if it == poison);
        if dies {
            self.crash();
        }
        dies
    }

    pub fn heal(&mut self) {
        self.faults = Faults::None;
        self.disk.heal();
    }

    pub fn crash(&mut self) {
        self.see(Seen::Crashed);
        self.restart();
    }

    /// Loses all but the disk and the alarm.
    pub fn restart(&mut self) {
        self.clock.cancel(|event| matches!(event, Event::Model(_) | Event::Tool(_)));
        self.object = Object::new(&self.disk, &self.agent.policy);
        self.life += 1;
        self.see(Seen::Restarted);
    }
}
