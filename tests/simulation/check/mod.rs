//! The promises. Each checker judges a finished run from its evidence alone, and panics to object.

mod a2a;
mod acknowledgements;
mod alarms;
mod amendments;
mod approvals;
mod authority;
mod budgets;
mod capacity;
mod chat;
mod decisions;
mod directories;
mod durability;
mod edits;
mod events;
mod handoffs;
mod holds;
mod invariants;
mod keys;
mod lifecycle;
mod mcp;
mod memory;
mod meters;
mod outcomes;
mod posts;
mod previews;
mod pushes;
mod quotas;
mod remains;
mod repeats;
mod requests;
mod retention;
mod siblings;
mod signals;
mod spending;
mod steps;
mod strangers;
mod streams;
mod timelines;
mod verdicts;
mod waits;

use std::env;
use std::panic::{self, AssertUnwindSafe};

use crate::evidence::Case;

type Checker = (&'static str, fn(&Case));

macro_rules! whole {
    ($name:ident) => {
        (stringify!($name), $name::check)
    };
}

macro_rules! each_session {
    ($name:ident) => {
        (stringify!($name), |case| case.sessions.iter().for_each($name::check))
    };
}

const CHECKERS: &[Checker] = &[
    whole!(alarms),
    each_session!(lifecycle),
    each_session!(budgets),
    each_session!(acknowledgements),
    whole!(handoffs),
    whole!(posts),
    each_session!(strangers),
    whole!(approvals),
    each_session!(amendments),
    whole!(steps),
    whole!(previews),
    whole!(quotas),
    whole!(spending),
    whole!(authority),
    each_session!(durability),
    each_session!(decisions),
    each_session!(verdicts),
    each_session!(outcomes),
    each_session!(signals),
    each_session!(waits),
    each_session!(requests),
    each_session!(memory),
    each_session!(streams),
    each_session!(timelines),
    each_session!(events),
    each_session!(mcp),
    whole!(repeats),
    whole!(retention),
    whole!(a2a),
    each_session!(pushes),
    each_session!(chat),
    each_session!(edits),
    whole!(holds),
    each_session!(siblings),
    whole!(capacity),
    whole!(keys),
    whole!(remains),
    whole!(directories),
    whole!(meters),
    whole!(invariants),
];

/// The first checker that objects. `CHECKER` names the only one to ask.
pub fn objector(case: &Case) -> Option<&'static str> {
    let only = env::var("CHECKER").ok();
    let asked = Vec::from_iter(
        CHECKERS.iter().filter(|(name, _)| only.as_ref().is_none_or(|it| it == name)),
    );
    assert!(!asked.is_empty(), "there is no checker named {only:?}");
    let objects = |check: fn(&Case)| panic::catch_unwind(AssertUnwindSafe(|| check(case))).is_err();
    asked.into_iter().find(|(_, check)| objects(*check)).map(|(name, _)| *name)
}
