//! The promises. Each checker judges a finished run from its evidence alone, and panics to object.

mod acknowledgements;
mod approvals;
mod decisions;
mod directories;
mod events;
mod holds;
mod keys;
mod lifecycle;
mod outcomes;
mod remains;
mod requests;
mod signals;
mod streams;
mod timelines;
mod waits;

use crate::evidence::Case;

pub fn all(case: &Case) {
    for evidence in &case.sessions {
        lifecycle::check(evidence);
        acknowledgements::check(evidence);
        approvals::check(case, evidence);
        decisions::check(evidence);
        outcomes::check(evidence);
        signals::check(evidence);
        waits::check(evidence);
        requests::check(evidence);
        streams::check(evidence);
        timelines::check(evidence);
        events::check(evidence);
    }
    holds::check(case);
    keys::check(case);
    remains::check(case);
    directories::check(case);
}
