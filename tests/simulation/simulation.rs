//! One run: a workload under faults, recovery by the alarms alone, then one more turn everywhere.

use std::collections::BTreeMap;
use std::rc::Rc;

use stayline::domain::Address;

use crate::agent::{Hook, TOOLS};
use crate::client::Client;
use crate::desk::Desk;
use crate::erasure::{self, Whose};
use crate::evidence::{Case, Evidence};
use crate::faults::{Faults, Mishap};
use crate::people::{self, SEATS, Seat};
use crate::session::Session;
use crate::staff::{self, Staff};
use crate::survey::Survey;
use crate::trace::Seen;
use crate::world::{Event, Sim, World};
use crate::{a2a, chat, mcp, network};

/// Far more events than any stage of a run needs. A recurring alarm or a runaway goes through them.
const PATIENCE: u32 = 40_000;

#[derive(Clone, Copy)]
enum Protocol {
    Sessions,
    Mcp,
    A2a,
    Chat,
}

/// What a seed's clients do. Most seeds leave something out, so that the rest runs deeper.
struct Workload {
    seats: Vec<Seat>,
    /// Each is used as often as it is listed.
    protocols: Vec<Protocol>,
    acts: u32,
    /// How often, in a hundred acts, something is deleted or erased.
    purges: u32,
}

/// One conversation's owner, over each protocol.
struct Clients {
    sessions: Rc<Client>,
    mcp: mcp::Client,
    a2a: a2a::Client,
    chat: chat::Client,
}

struct Simulation {
    sim: Sim,
    workload: Workload,
    clients: BTreeMap<Seat, Clients>,
    staff: Rc<Staff>,
    desk: Rc<Desk>,
}

pub fn run(seed: u64, faults: Faults) -> Case {
    let mut simulation = Simulation::new(Sim::new(seed, faults));
    simulation.work();
    let has_rested = simulation.desert();
    let writes = simulation.sim.world().hazard.writes.get();
    if has_rested {
        simulation.come_back();
    }
    let Simulation { sim, clients, .. } = simulation;
    drop(clients);
    let World { agent, sessions, trace, .. } = sim.into_world();
    let is_punctual = faults != Faults::Storm && agent.hook != Hook::Broken;
    let has_authorize = agent.has.authorize;
    let evidence = |(seat, Session { trace, archive, .. })| {
        let (policy, hook) = (agent.deployed().policy.clone(), agent.hook);
        Evidence { seat, is_punctual, policy, hook, trace, tasks: archive.tasks }
    };
    Case { sessions: sessions.into_iter().map(evidence).collect(), trace, writes, has_authorize }
}

impl Workload {
    fn new(world: &mut World) -> Self {
        use Protocol::*;
        let mut seats = Vec::from(SEATS);
        seats.retain(|seat| *seat == SEATS[0] || world.chance(35));
        let protocols =
            (0..world.rng.u32(1..=4)).map(|_| world.pick(&[Sessions, Sessions, Mcp, A2a, Chat]));
        Self {
            seats,
            protocols: protocols.flatten().collect(),
            acts: world.rng.u32(10..=45).max(if world.agent.controls.are_on { 30 } else { 0 }),
            purges: world.pick(&[0, 0, 3, 10]).unwrap(),
        }
    }
}

impl Simulation {
    fn new(sim: Sim) -> Self {
        let mut world = sim.world();
        let workload = Workload::new(&mut world);
        let mut clients = BTreeMap::new();
        for &seat in &workload.seats {
            world.add_session(seat, Address::of_session(seat.actor, seat.name()));
            let (mcp, a2a) = (mcp::Client::new(seat), a2a::Client::new(seat));
            let (sessions, chat) = (Rc::new(Client::new(&sim, seat)), chat::Client::new(seat));
            clients.insert(seat, Clients { sessions, mcp, a2a, chat });
        }
        world.clock.after(0, Event::Act);
        if world.is_storm() {
            world.within(4000, Event::Kill);
        }
        match world.hazard.faults.get() {
            Faults::Storm => world.within(60_000, Event::DisksFill),
            Faults::FullDisks => world.within(10_000, Event::DisksFill),
            _ => {}
        }
        drop(world);
        Self { sim, workload, clients, staff: Rc::default(), desk: Rc::default() }
    }

    fn work(&mut self) {
        if (0..PATIENCE).all(|_| self.step() && self.workload.acts > 0) {
            self.sim.world().see_beyond(Seen::NeverRested);
        }
    }

    /// Everyone leaves and any storm ends. The model, the tools, the network and a crash loop stay
    /// as they were, a full disk takes its time, and a single fault may still be to come.
    fn desert(&mut self) -> bool {
        let mut world = self.sim.world();
        world.is_deserted = true;
        world.away = Some(Vec::new());
        world.disconnect();
        world.clock.cancel(|event| {
            use Event::*;
            matches!(event, Act | Evict(_) | Kill | DisksFill)
        });
        if world.is_storm() {
            world.heal();
            world.crash_all();
        }
        world.seats().into_iter().for_each(|seat| world.see(seat, Seen::Deserted));
        drop(world);
        self.run_until_quiet(true)
    }

    /// With all well again, the operators clear up, the readers catch up and each client has one
    /// more turn.
    fn come_back(&mut self) {
        let mut world = self.sim.world();
        world.heal();
        world.agent.trouble = 0;
        world.agent.controls.raise_budgets();
        world.suspended = None;
        world.end_outage();
        // So that no unknown outcome is still within its grace period.
        world.clock.now += 60_000;
        let readers = world.away.take();
        drop(world);
        self.sim.spawn(staff::clear_inboxes(self.sim.clone()));
        self.run_until_quiet(false);
        drop(readers);
        for clients in self.clients.values() {
            self.sim.spawn(clients.sessions.clone().come_back());
        }
        self.run_until_quiet(true);
    }

    /// Says whether the world came to rest.
    fn run_until_quiet(&mut self, surveys: bool) -> bool {
        let has_rested = (0..PATIENCE).any(|_| !self.step());
        let world = &mut *self.sim.world();
        if !has_rested {
            world.see_beyond(Seen::NeverRested);
        } else if surveys {
            world.see_beyond(Seen::Surveyed(Survey::take(world, true)));
        }
        has_rested
    }

    /// Runs all that is ready, and then handles the next event, if there is one.
    fn step(&mut self) -> bool {
        let sim = &self.sim.clone();
        sim.run_ready();
        let Some(event) = sim.world().tick() else { return false };
        match event {
            Event::Act => self.act(),
            Event::Kill => {
                let world = &mut *sim.world();
                let seat = world.pick(&world.seats()).unwrap();
                world.strike(Mishap::Kill);
                world.crash(seat);
                world.within(4000, Event::Kill);
            }
            Event::Evict(seat) => self.clients[&seat].sessions.evict(),
            Event::DisksFill => sim.world().fill_disks(),
            Event::DisksFreed => sim.world().free_disks(),
            Event::Timer(sleeper) => sleeper.send(()).unwrap(),
            Event::Alarm(seat) => sim.ring_alarm(seat),
            Event::RepeatedAlarm(seat) => drop(sim.handle_alarm(seat)),
            Event::DirectoryAlarm(name) => {
                if network::is_meters(&name) {
                    survey_a_lull(&mut sim.world());
                    sim.world().see_beyond(Seen::Swept);
                }
                sim.ring_directory_alarm(name);
            }
        }
        sim.run_ready();
        true
    }

    fn act(&mut self) {
        let Self { sim, workload, clients, staff, desk } = self;
        workload.acts -= 1;
        let longest = sim.pick(&[10, 200, 200, 700, 700, 4000]).unwrap();
        sim.world().within(longest, Event::Act);
        let seat = sim.pick(&workload.seats).unwrap();
        if sim.chance(25) {
            sim.world().suspended = None;
        }
        let Clients { sessions, mcp, a2a, chat } = clients.get_mut(&seat).unwrap();
        if sim.world().agent.controls.are_on {
            move_approvals_on(sim, sessions, staff, seat);
        }
        if sim.world().agent.has_desk {
            desk.act(sim, seat);
        }
        let choice = sim.world().rng.u32(..100);
        match choice {
            _ if sim.chance(workload.purges) => purge(sim, sessions, seat),
            0..75 => match sim.pick(&workload.protocols).unwrap() {
                Protocol::Sessions => sim.spawn(sessions.clone().act()),
                Protocol::Mcp => mcp.act(sim),
                Protocol::A2a => a2a.act(sim),
                Protocol::Chat => chat.act(sim),
            },
            75..91 => sim.spawn(staff.clone().act(sim.clone())),
            91..94 => sim.world().suspended = Some(seat),
            94..96 => {
                let tool = sim.pick(&TOOLS).unwrap();
                sim.world().deploy(tool);
            }
            96..98 => sim.world().begin_outage(),
            _ => survey_a_lull(&mut sim.world()),
        }
    }
}

/// An approval in steps takes more decisions than chance would bring it, and its facts change
/// meanwhile.
fn move_approvals_on(sim: &Sim, client: &Rc<Client>, staff: &Rc<Staff>, seat: Seat) {
    let churn = sim.world().agent.controls.churn;
    if sim.chance(churn) {
        sim.world().vendor.replace_card();
    }
    if sim.chance(60) {
        let client = client.clone();
        sim.spawn(async move { client.answer_open_prompts(0).await });
    }
    for actor in ["bob", "sam", "fay", "olga"].into_iter().filter(|_| sim.chance(45)) {
        sim.spawn(staff.clone().work(sim.clone(), people::person(seat.tenant, actor)));
    }
}

fn purge(sim: &Sim, client: &Rc<Client>, Seat { tenant, actor, .. }: Seat) {
    let is_erasing = sim.world().marks.is_erasing;
    if is_erasing || sim.chance(50) {
        sim.spawn(client.clone().delete());
    } else {
        erasure::begin(sim, Whose { tenant, actor: sim.chance(55).then_some(actor) });
    }
}

/// Whenever every outbox is empty, the directories must be right.
fn survey_a_lull(world: &mut World) {
    if !world.marks.is_erasing && !world.sessions.values().any(Session::has_outbox) {
        world.see_beyond(Seen::Surveyed(Survey::take(world, false)));
    }
}
