//! The promises. Each checker judges a finished run from its evidence alone, and panics to object.

mod acknowledgements;
mod approvals;
mod lifecycle;
mod outcomes;
mod requests;
mod streams;

use crate::evidence::Evidence;

pub fn all(evidence: &Evidence) {
    lifecycle::check(evidence);
    acknowledgements::check(evidence);
    approvals::check(evidence);
    outcomes::check(evidence);
    requests::check(evidence);
    streams::check(evidence);
}
