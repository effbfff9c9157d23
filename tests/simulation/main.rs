//! The production gateway, service layer, engine, store and directories on real SQLite, in a world
//! that is simulated from a seed.
//!
//! A seed is one run. It picks its own agent, workload and faults, and [`check`] judges it by what
//! the world saw. `scripts/simulate` runs many, and `scripts/sabotage` shows that they can fail.

mod a2a;
mod agent;
mod archive;
mod bill;
mod chat;
mod check;
mod client;
mod clock;
mod consent;
mod controls;
mod coverage;
mod decision;
mod desk;
mod disk;
mod erasure;
mod evidence;
mod executor;
mod faults;
mod handoff_log;
mod mcp;
mod model;
mod network;
mod people;
mod reader;
mod regressions;
mod request;
mod runtime;
mod session;
mod simulation;
#[path = "../sqlite/mod.rs"]
mod sqlite;
mod staff;
mod survey;
mod task_log;
mod tools;
mod trace;
mod vendor;
mod world;

use std::ops::Range;
use std::time::Instant;
use std::{env, panic};

use self::coverage::Coverage;
use self::evidence::Case;
use self::faults::Faults;

/// Between them, these reach every situation that [`coverage`] lists.
const SEEDS: Range<u64> = 0..2000;
/// The second has approvals in steps, previews and budgets.
const SWEPT_SEEDS: Range<u64> = 0..2;

#[test]
fn the_promises_hold_for_each_seed() {
    let seeds = seeds_or(SEEDS);
    let coverage = measure(seeds.clone(), |seed, coverage| {
        coverage.add(&judge(seed, Faults::of(seed)));
    });
    if seeds.count() >= SEEDS.count() {
        coverage.assert_complete();
    } else if env::var_os("TRACE").is_some() {
        coverage.print_rare();
    }
}

#[test]
fn the_promises_hold_whichever_write_fails() {
    measure(seeds_or(SWEPT_SEEDS), |seed, coverage| {
        for faults in Faults::sweep(judge(seed, Faults::None).writes) {
            let case = judge(seed, faults);
            assert!(case.seen().any(|seen| seen.is_write_fault()), "{faults:?} never struck");
            coverage.add(&case);
        }
    });
}

#[test]
fn a_seed_repeats_exactly() {
    let run = |seed| format!("{:?}", simulation::run(seed, Faults::of(seed)));
    for seed in 0..10 {
        assert!(run(seed) == run(seed) && run(seed) != run(seed + 1));
    }
}

fn measure(seeds: Range<u64>, each: impl Fn(u64, &mut Coverage)) -> Coverage {
    let (mut coverage, began) = (Coverage::new(), Instant::now());
    seeds.clone().for_each(|seed| each(seed, &mut coverage));
    println!("seeds {seeds:?}: {coverage}, in {:.1} s", began.elapsed().as_secs_f64());
    coverage
}

fn judge(seed: u64, faults: Faults) -> Case {
    let case = panic::catch_unwind(|| simulation::run(seed, faults)).ok();
    let objector = case.as_ref().map_or(Some("the run itself"), check::objector);
    let Some(objector) = objector else { return case.unwrap() };
    if let Some(case) = case.filter(|_| env::var_os("TRACE").is_some()) {
        println!("{case}");
    }
    let sweep = if faults == Faults::of(seed) { "" } else { "--sweep " };
    panic!(
        "seed {seed} failed {objector}, under {faults:?}. To see all that happened:\n\
         TRACE=1 scripts/simulate {sweep}{seed}"
    )
}

/// `SEEDS` is one seed, or a range such as `0..5000`.
fn seeds_or(default: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var("SEEDS") else { return default };
    let parse = |number: &str| number.parse().expect("give one seed, or a range such as 0..5000");
    let seeds = match text.split_once("..") {
        Some((start, end)) => parse(start)..parse(end),
        None => parse(&text)..parse(&text) + 1,
    };
    assert!(!seeds.is_empty(), "{text} holds no seed");
    seeds
}
