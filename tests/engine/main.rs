//! The engine's rules, one at a time: facts and a command in, facts and effects out.
//!
//! Each file of `src/engine/rules` has a file of its name here. `harness` explains the notation.

mod harness;
#[path = "../sqlite/mod.rs"]
mod sqlite;

mod action_state;
mod amend;
mod answer;
mod approval;
mod attempt;
mod budget;
mod capacity;
mod change;
mod check;
mod compaction;
mod decide;
mod dedupe;
mod delivery;
mod edit;
mod erasure;
mod files;
mod handoff;
mod hold;
mod index;
mod outcome;
mod post;
mod preview;
mod prompt;
mod quota;
mod reconcile;
mod refund;
mod refusal;
mod report;
mod retention;
mod retry;
mod rounds;
mod schedule;
mod scrub;
mod settings;
mod siblings;
mod steps;
mod submit;
mod turn;

use std::fs;
use std::path::Path;

#[test]
fn each_file_of_rules_has_a_file_of_tests() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = fs::read_dir(root.join("src/engine/rules")).unwrap().map(|it| it.unwrap().path());
    for file in files.filter(|file| !file.ends_with("mod.rs")) {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let tests = fs::read_to_string(root.join(format!("tests/engine/{name}.rs")));
        assert!(tests.is_ok_and(|it| it.contains("#[test]")), "add tests/engine/{name}.rs");
        let declaration = format!("\nmod {name};");
        assert!(include_str!("main.rs").contains(&declaration), "add `mod {name};` to main.rs");
    }
}

#[test]
#[should_panic = "unexpected effects: model(A)"]
fn a_test_fails_on_whatever_it_does_not_name() {
    harness::Session::new()
        .say("Hi")
        .facts("A: accepted, turn_began, user_message(Hi), attempted(reply)")
        .outbox("session(listed)");
}
