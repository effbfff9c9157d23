//! Seeded mutation fuzzing of every decoder that we wrote. A failure names its seed. `FUZZ=100` tries
//! a hundred times as many, and `SEED=n` only that one.

mod envelopes;
mod files;
mod ids;
mod json;
mod mutate;
mod reader;
#[expect(dead_code, reason = "only the streams are needed here")]
#[path = "../decoders/samples.rs"]
mod samples;
#[path = "../sqlite/mod.rs"]
mod sqlite;
mod stored;
mod streams;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Runs `case` on `seeds` seeds. It says whether its input was accepted: mutations that were all
/// refused at the door, or all harmless, would show little.
fn fuzz(seeds: u64, case: impl Fn(&mut Rng) -> bool) {
    let setting = |name| std::env::var(name).ok().map(|it| it.trim().parse::<u64>().expect(name));
    let run = |seed: &u64| {
        catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(*seed))))
            .unwrap_or_else(|_| panic!("SEED={seed} repeats this"))
    };
    if let Some(seed) = setting("SEED") {
        run(&seed);
        return;
    }
    let seeds = seeds * setting("FUZZ").unwrap_or(1);
    let accepted = (0..seeds).filter(run).count() as u64;
    assert!((seeds / 50..seeds - seeds / 50).contains(&accepted), "{accepted} of {seeds} accepted");
}
