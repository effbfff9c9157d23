//! The production engine, store and directories on real SQLite, in a world that is simulated from
//! a seed.
//!
//! Each seed runs once cleanly, then once for each of a sample of its writes failing, then through
//! other workloads, storms of faults and crash loops. [`check`] judges each run by what the world
//! saw.
//!
//! `SEED=7 cargo test --test simulation` repeats one seed, with every write failing in turn, and
//! `SEEDS=100` runs more seeds.

mod agent;
mod archive;
mod check;
mod client;
mod clock;
mod coverage;
mod directories;
mod disk;
mod erasure;
mod evidence;
mod faults;
mod host;
mod model;
mod network;
mod people;
mod reader;
mod service;
mod simulation;
#[path = "../sqlite/mod.rs"]
mod sqlite;
mod staff;
mod survey;
mod task_log;
mod tools;
mod trace;
mod world;

use std::panic;

use self::coverage::Coverage;
use self::evidence::Case;
use self::faults::Faults;

const DEFAULT_SEEDS: u64 = 4;

/// Of the writes in a run, one in this many is made to fail. It is odd, so each way gets its turn.
const STRIDE: usize = 5;

#[test]
fn the_promises_hold_through_every_fault() {
    let only = setting("SEED");
    let seeds = only.map_or(0..setting("SEEDS").unwrap_or(DEFAULT_SEEDS), |seed| seed..seed + 1);
    let mut coverage = Coverage::new();
    for seed in seeds.clone() {
        let clean = judge(seed, Faults::None);
        coverage.add(&clean);
        for faults in Faults::all(clean.writes, if only.is_some() { 1 } else { STRIDE }) {
            coverage.add(&judge(seed, faults));
        }
    }
    println!("seeds {seeds:?}: {coverage}");
    if seeds.end - seeds.start >= DEFAULT_SEEDS {
        coverage.assert_complete();
    }
}

#[test]
fn a_seed_repeats_exactly() {
    let run = |seed| format!("{:?}", simulation::run(seed, Faults::Storm { variant: 1 }));
    assert!(run(1) == run(1));
    assert!(run(1) != run(2));
}

fn judge(seed: u64, faults: Faults) -> Case {
    let judged = panic::catch_unwind(|| {
        let case = simulation::run(seed, faults);
        check::all(&case);
        case
    });
    judged.unwrap_or_else(|_| {
        if setting("TRACE").is_some() {
            println!("{}", simulation::run(seed, faults));
        }
        panic!(
            "seed {seed} failed under {faults:?}. To see all that happened:\n\
             SEED={seed} TRACE=1 cargo test --test simulation"
        )
    })
}

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}
