//! One run: a workload under faults, recovery by the alarm alone, then one more turn.

use crate::client::Client;
use crate::evidence::Evidence;
use crate::faults::Faults;
use crate::trace::Seen;
use crate::world::{Event, World};

const CLIENT_ACTS: u32 = 40;

/// Far more events than any session that is coming to rest needs.
const PATIENCE: u32 = 20_000;

struct Simulation {
    world: World,
    client: Client,
    acts_left: u32,
}

pub fn run(seed: u64, faults: Faults) -> Evidence {
    let mut simulation = Simulation {
        world: World::new(seed, faults),
        client: Client::new(),
        acts_left: CLIENT_ACTS,
    };
    simulation.work();
    simulation.desert();
    let writes = simulation.world.disk.writes();
    simulation.come_back();
    let World { agent, disk, trace, .. } = simulation.world;
    Evidence::new(faults, agent.policy.limits.clone(), trace, disk.entries(), writes)
}

impl Simulation {
    fn work(&mut self) {
        self.world.clock.after(0, Event::Client);
        if self.world.faults.is_storm() {
            self.world.within(10_000, Event::Kill);
        }
        while self.acts_left > 0 {
            self.step();
        }
    }

    /// Everyone leaves and any storm ends. The model, the tools and a crash loop stay as they were,
    /// and a single fault may still be to come.
    fn desert(&mut self) {
        let world = &mut self.world;
        world.clock.cancel(|event| matches!(event, Event::Client | Event::Reader(_) | Event::Kill));
        if world.faults.is_storm() {
            world.heal();
            world.crash();
        }
        world.see(Seen::Deserted);
        self.run_until_quiet();
    }

    /// With all well again, the readers catch up and the client has one more turn.
    fn come_back(&mut self) {
        self.world.heal();
        self.world.agent.trouble = 0;
        for reader in 0..self.client.readers.len() {
            self.world.within(100, Event::Reader(reader));
        }
        self.client.evict(&mut self.world);
        self.client.say_hello(&mut self.world);
        self.run_until_quiet();
    }

    fn run_until_quiet(&mut self) {
        assert!((0..PATIENCE).any(|_| !self.step()), "the session never comes to rest");
        self.world.see(Seen::Quiet);
    }

    /// Handles the next event, if there is one.
    fn step(&mut self) -> bool {
        let Self { world, client, acts_left } = self;
        let Some(event) = world.clock.tick() else { return false };
        match event {
            Event::Client => {
                client.act(world);
                *acts_left -= 1;
                let longest = world.pick(&[20, 500, 500, 1500, 1500, 8000]).unwrap();
                world.within(longest, Event::Client);
            }
            Event::Reader(reader) => client.readers[reader].step(world),
            Event::Model(call) => call.step(world),
            Event::Tool(call) => call.step(world),
            Event::Alarm | Event::RepeatedAlarm => world.ring_alarm(),
            Event::Kill => {
                world.crash();
                world.within(10_000, Event::Kill);
            }
        }
        true
    }
}
