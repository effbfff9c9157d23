//! One run: a workload under faults, recovery by the alarms alone, then one more turn everywhere.

use std::collections::BTreeMap;

use crate::client::Client;
use crate::erasure::{Erasure, Whose};
use crate::evidence::{Case, Evidence};
use crate::faults::Faults;
use crate::host::Session;
use crate::people::{SEATS, Seat};
use crate::staff::{self, Staff};
use crate::survey::Survey;
use crate::trace::Seen;
use crate::world::{Errand, Event, World};

const ACTS: u32 = 100;

/// Far more events than a world that is coming to rest needs. A recurring alarm runs through them.
const PATIENCE: u32 = 50_000;

struct Simulation {
    world: World,
    clients: BTreeMap<Seat, Client>,
    staff: Staff,
    acts_left: u32,
    /// How often, in a hundred acts, something is deleted or erased.
    purges: u32,
}

pub fn run(seed: u64, faults: Faults) -> Case {
    let mut world = World::new(seed, faults);
    let mut simulation = Simulation {
        purges: world.pick(&[0, 2, 4, 10]).unwrap(),
        world,
        clients: SEATS.map(|seat| (seat, Client::new(seat))).into(),
        staff: Staff::default(),
        acts_left: ACTS,
    };
    simulation.work();
    simulation.desert();
    let writes = simulation.world.hazard.writes.get();
    simulation.come_back();
    let World { agent, sessions, trace, .. } = simulation.world;
    let evidence = |(seat, Session { trace, archive, .. })| {
        let (policy, hook) = (agent.policy.clone(), agent.hook);
        Evidence { seat, faults, policy, hook, trace, tasks: archive.tasks }
    };
    Case { sessions: sessions.into_iter().map(evidence).collect(), trace, writes }
}

impl Simulation {
    fn work(&mut self) {
        self.world.clock.after(0, Event::Act);
        if self.world.is_storm() {
            self.world.within(4000, Event::Kill);
        }
        while self.acts_left > 0 {
            self.step();
        }
    }

    /// Everyone leaves and any storm ends. The model, the tools, the network and a crash loop stay
    /// as they were, and a single fault may still be to come.
    fn desert(&mut self) {
        let world = &mut self.world;
        world.clock.cancel(|event| matches!(event, Event::Act | Event::Reader(..) | Event::Kill));
        if world.is_storm() {
            world.heal();
            SEATS.into_iter().for_each(|seat| world.crash(seat));
        }
        SEATS.into_iter().for_each(|seat| world.see(seat, Seen::Deserted));
        self.run_until_quiet();
    }

    /// With all well again, the operators clear up, the readers catch up and each client has one
    /// more turn.
    fn come_back(&mut self) {
        self.world.heal();
        self.world.agent.trouble = 0;
        self.world.directories.end_outage();
        // So that no unknown outcome is still within its grace period.
        self.world.clock.now += 60_000;
        staff::clear_inboxes(&mut self.world);
        self.run_until_quiet();
        for client in self.clients.values_mut() {
            client.come_back(&mut self.world);
        }
        self.run_until_quiet();
    }

    fn run_until_quiet(&mut self) {
        assert!((0..PATIENCE).any(|_| !self.step()), "the world never comes to rest");
        let world = &mut self.world;
        world.see_beyond(Seen::Surveyed(Survey::take(world, true)));
    }

    /// Handles the next event, if there is one.
    fn step(&mut self) -> bool {
        let Self { world, clients, .. } = self;
        let Some(event) = world.clock.tick() else { return false };
        match event {
            Event::Act => self.act(),
            Event::Kill => {
                let seat = world.pick(&SEATS).unwrap();
                world.crash(seat);
                world.within(4000, Event::Kill);
            }
            Event::Reader(seat, id) => clients.get_mut(&seat).unwrap().readers[id].step(world),
            Event::Job(seat, Errand::Model(call)) => call.step(world, seat),
            Event::Job(seat, Errand::Tool(call)) => call.step(world, seat),
            Event::Job(seat, Errand::Reply(job, reply)) => reply.arrive(world, seat, job),
            Event::Packet(packet) => packet.arrive(world),
            Event::Webhook(webhook) => webhook.call(world),
            Event::Erasure(erasure) => erasure.step(world),
            Event::Alarm(seat) | Event::RepeatedAlarm(seat) => world.ring_alarm(seat),
            Event::SubjectAlarm(subject) => world.ring_subject_alarm(subject),
        }
        true
    }

    fn act(&mut self) {
        let Self { world, clients, staff, acts_left, purges } = self;
        let seat = if world.chance(25) { SEATS[0] } else { world.pick(&SEATS).unwrap() };
        let client = clients.get_mut(&seat).unwrap();
        match world.rng.u32(..100) {
            _ if world.chance(*purges) => purge(world, client, seat),
            0..75 => client.act(world),
            75..93 => staff.act(world),
            93..95 => world.deploy(),
            95..97 => world.begin_outage(),
            _ => survey_a_lull(world),
        }
        *acts_left -= 1;
        let longest = world.pick(&[10, 200, 200, 700, 700, 4000]).unwrap();
        world.within(longest, Event::Act);
    }
}

fn purge(world: &mut World, client: &mut Client, Seat { tenant, actor, .. }: Seat) {
    if world.marks.is_erasing || world.chance(50) {
        client.delete(world);
    } else {
        let actor = world.chance(55).then_some(actor);
        Erasure::begin(world, Whose { tenant, actor });
    }
}

/// Whenever every letter has been delivered, the directories must be right.
fn survey_a_lull(world: &mut World) {
    if !world.marks.is_erasing && !world.sessions.values().any(Session::has_letters) {
        world.see_beyond(Seen::Surveyed(Survey::take(world, false)));
    }
}
