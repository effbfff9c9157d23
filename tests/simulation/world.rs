//! What every actor shares: time, chance, the objects, and the record of what was seen.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use futures::FutureExt;
use futures::channel::oneshot;
use stayline::domain::{Caller, Millis, Seq, TaskId, Work};

use crate::agent::Agent;
use crate::clock::Clock;
use crate::erasure::Marks;
use crate::executor::Executor;
use crate::faults::{Faults, Hazard, Mishap};
use crate::network::Directories;
use crate::people::{self, Seat};
use crate::request::Call;
use crate::session::{Effect, Session};
use crate::task_log::TaskLog;
use crate::trace::{Observation, Seen};
use crate::vendor::Vendor;

pub enum Event {
    Act,
    Kill,
    DisksFill,
    DisksFreed,
    Evict(Seat),
    Timer(oneshot::Sender<()>),
    Alarm(Seat),
    RepeatedAlarm(Seat),
    /// For the directory with this name.
    DirectoryAlarm(String),
}

/// Where a future runs. One in a session dies with that session's process.
#[derive(Clone)]
pub enum Owner {
    /// A client, the application, or a packet on its way.
    Outside,
    Directory,
    Request(Seat, Rc<RefCell<Call>>),
    Effect(Seat, Rc<Effect>),
    Stream(Seat),
}

/// A place in the run, at which something may be said to have been seen once its result is known.
#[derive(Clone, Copy)]
pub struct Moment {
    order: usize,
    pub at: Millis,
    /// The last entry that was on its session's disk.
    pub stored: Seq,
}

/// The world, for those who wait. It is never borrowed across an await or a call into the library.
#[derive(Clone)]
pub struct Sim(Rc<RefCell<World>>);

pub struct World {
    pub rng: Rng,
    pub clock: Clock<Event>,
    pub executor: Executor<Owner>,
    /// Whose future is running.
    pub current: Owner,
    pub agent: Agent,
    pub hazard: Rc<Hazard>,
    pub sessions: BTreeMap<Seat, Session>,
    pub directories: Directories,
    pub vendor: Vendor,
    pub marks: Marks,
    pub trace: Vec<Observation>,
    /// The workload is over.
    pub is_deserted: bool,
    /// While the clients are away, those that wait to come back.
    pub away: Option<Vec<oneshot::Sender<()>>>,
    /// The agent's `authorize` lets this seat's owner neither submit nor dispatch.
    pub suspended: Option<Seat>,
    observations: usize,
}

impl Owner {
    pub fn seat(&self) -> Option<Seat> {
        match self {
            Self::Request(seat, _) | Self::Effect(seat, _) | Self::Stream(seat) => Some(*seat),
            Self::Outside | Self::Directory => None,
        }
    }
}

impl Sim {
    pub fn new(seed: u64, faults: Faults) -> Self {
        let mut rng = Rng::with_seed(seed);
        let hazard = Rc::new(Hazard::new(faults, rng.fork()));
        let agent = Agent::new(seed, &mut rng, faults);
        Self(Rc::new(RefCell::new(World {
            rng,
            clock: Clock::new(),
            executor: Executor::new(),
            current: Owner::Outside,
            agent,
            hazard,
            sessions: BTreeMap::new(),
            directories: Directories::default(),
            vendor: Vendor::default(),
            marks: Marks::default(),
            trace: Vec::new(),
            is_deserted: false,
            away: None,
            suspended: None,
            observations: 0,
        })))
    }

    /// Ends whatever still hangs, and so lets go of every hold on the world.
    pub fn into_world(self) -> World {
        self.world().executor.kill(|_| true);
        self.world().sessions.values_mut().for_each(|it| it.process = Default::default());
        self.world().directories.awake.clear();
        self.run_ready();
        Rc::into_inner(self.0).expect("something outlived the run").into_inner()
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.0.borrow_mut()
    }

    /// None while the world drops a dead process, whose last readers ask the time as they go.
    pub fn now_if_free(&self) -> Option<Millis> {
        Some(self.0.try_borrow().ok()?.clock.now)
    }

    /// Runs every future that can go on without time passing.
    pub fn run_ready(&self) {
        loop {
            let killed = self.world().executor.take_killed();
            drop(killed);
            let Some(fiber) = self.world().executor.next() else { return };
            let owner = fiber.owner.clone();
            self.world().current = owner.clone();
            let before = owner.seat().map_or(0, |seat| self.world().session(seat).archive.stored());
            let unfinished = fiber.step();
            let world = &mut *self.world();
            world.current = Owner::Outside;
            unfinished.into_iter().for_each(|fiber| world.executor.resume(fiber));
            match &owner {
                Owner::Outside => {}
                Owner::Directory => drop(world.conclude_directory()),
                Owner::Effect(seat, _) | Owner::Stream(seat) => drop(world.conclude(*seat)),
                Owner::Request(seat, call) => {
                    world.conclude(*seat);
                    call.borrow_mut().steps.push((before, world.moment(*seat)));
                }
            }
        }
    }

    /// Starts work outside any object.
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        self.world().executor.spawn(Owner::Outside, work.boxed_local());
    }

    /// Runs `work` at once in an object. Nothing, if it is killed.
    pub fn run_in<T: 'static, F: Future<Output = T> + 'static>(
        &self,
        owner: Owner,
        work: F,
    ) -> impl Future<Output = Option<T>> + use<T, F> {
        let (sender, receiver) = oneshot::channel();
        let work = work.map(|output| drop(sender.send(output)));
        self.world().executor.spawn_next(owner, work.boxed_local());
        receiver.map(Result::ok)
    }

    pub fn sleep(&self, ms: Millis) -> impl Future<Output = ()> + use<> {
        let (sender, receiver) = oneshot::channel();
        self.world().clock.after(ms, Event::Timer(sender));
        receiver.map(drop)
    }

    /// Sleeps for at most `longest` milliseconds.
    pub fn pause(&self, longest: Millis) -> impl Future<Output = ()> + use<> {
        let ms = self.world().rng.u64(..=longest);
        self.sleep(ms)
    }

    /// Waits before another try. A session in a crash loop may fail every request for a day.
    pub async fn back_off(&self, failures: &mut u32) {
        *failures += 1;
        self.pause(3000 << failures.saturating_sub(5).min(14)).await;
    }

    pub async fn until_clients_are_back(&self) {
        let (sender, receiver) = oneshot::channel();
        let is_away = self.world().away.as_mut().map(|waiting| waiting.push(sender)).is_some();
        if is_away {
            receiver.map(drop).await;
        }
    }

    pub fn chance(&self, percent: u32) -> bool {
        self.world().chance(percent)
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> Option<T> {
        self.world().pick(choices)
    }

    pub fn see(&self, seat: Seat, seen: Seen) {
        self.world().see(seat, seen);
    }
}

impl World {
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

    /// Moves on to the next event. A timer that no one waits for is none.
    pub fn tick(&mut self) -> Option<Event> {
        self.clock.tick(|event| matches!(event, Event::Timer(sender) if sender.is_canceled()))
    }

    pub fn is_storm(&self) -> bool {
        self.hazard.faults.get() == Faults::Storm
    }

    pub fn strike(&mut self, mishap: Mishap) {
        self.see_beyond(Seen::Struck(mishap));
    }

    /// Whether `mishap` strikes now, as it does so many times in a hundred.
    pub fn strikes(&mut self, mishap: Mishap, percent: u32) -> bool {
        self.chance(percent).then(|| self.strike(mishap)).is_some()
    }

    /// One of the tasks of the owner of `home`: mostly one that passes `is_own` and is under way.
    pub fn pick_task(
        &mut self,
        home: Seat,
        is_own: fn(&TaskLog) -> bool,
    ) -> Option<(Seat, TaskId)> {
        let (any_protocol, any_state) = (self.chance(15), self.chance(30));
        let sessions = self.sessions.iter().filter(|(seat, _)| seat.has_owner_of(home));
        let tasks =
            sessions.flat_map(|(seat, it)| it.archive.tasks.iter().map(|task| (*seat, task)));
        let tasks = tasks.filter(|(_, task)| {
            matches!(task.accepted.work, Work::Message | Work::Call)
                && (any_protocol || is_own(task))
        });
        let (mut open, over): (Vec<_>, Vec<_>) =
            tasks.partition(|(_, task)| task.deleted.is_none() && task.ending().is_none());
        if any_state || open.is_empty() {
            open.extend(over);
        }
        self.rng.choice(open).map(|(seat, task)| (seat, task.id()))
    }

    pub fn pick_stranger(&mut self, seat: Seat) -> Caller {
        let others = people::everyone().into_iter().filter(|it| !seat.is_owned_by(it));
        self.pick(&Vec::from_iter(others)).unwrap()
    }

    pub fn moment(&mut self, seat: Seat) -> Moment {
        self.observations += 1;
        let stored = self.session(seat).archive.stored();
        Moment { order: self.observations, at: self.clock.now, stored }
    }

    pub fn see(&mut self, seat: Seat, seen: Seen) {
        let moment = self.moment(seat);
        self.see_at(seat, moment, seen);
    }

    pub fn see_at(&mut self, seat: Seat, Moment { order, at, stored }: Moment, seen: Seen) {
        let trace = &mut self.session(seat).trace;
        let place = trace.partition_point(|it| it.order <= order);
        trace.insert(place, Observation { order, at, stored, seen });
    }

    /// [`see`](Self::see), for what belongs to no one session.
    pub fn see_beyond(&mut self, seen: Seen) {
        self.observations += 1;
        let (order, at) = (self.observations, self.clock.now);
        self.trace.push(Observation { order, at, stored: 0, seen });
    }

    /// Fills the disks of one kind of object, or of all, for a while.
    pub fn fill_disks(&mut self) {
        let objects = self.pick(&["session", "session", "caller", "tenant", "subject", ""]);
        let has_meters = self.agent.controls.has_meters();
        let objects = if has_meters && self.chance(30) { Some("meters") } else { objects };
        self.hazard.full.set(objects);
        let longest = self.pick(&[500, 5000, 5000, 40_000]).unwrap();
        self.within(longest, Event::DisksFreed);
    }

    pub fn free_disks(&mut self) {
        self.hazard.full.set(None);
        if !self.is_deserted {
            self.within(15_000, Event::DisksFill);
        }
    }

    pub fn heal(&mut self) {
        self.hazard.faults.set(Faults::None);
    }

    /// Changes one thing about a tool or the model, which cuts off every session.
    pub fn deploy(&mut self, tool: &str) {
        if let Some(change) = self.agent.change(&mut self.rng, tool) {
            self.strike(Mishap::Deployed(change));
        }
        self.directories.awake.clear();
        self.crash_all();
    }
}
