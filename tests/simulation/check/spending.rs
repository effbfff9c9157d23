//! What the model's provider bills stays within each budget, in every window.

use stayline::domain::{Budget, Millis};

use crate::bill::Bill;
use crate::evidence::Case;
use crate::people::Seat;
use crate::trace::{Observation, Seen};

pub fn check(case: &Case) {
    let mut bills: Vec<(Seat, &Observation, &Bill)> = Vec::new();
    for (session, moment) in case.interleaved() {
        let Seen::Billed(bill) = &moment.seen else { continue };
        let tenant = session.seat.tenant;
        bills.push((session.seat, moment, bill));
        for Budget { key, max_tokens, max_dollars, window_ms } in &bill.budgets {
            let asked_at =
                |seat, bill: &Bill| -> Millis { case.session(seat).task(bill.task).accepted_at() };
            let within = bills.iter().filter(|(seat, it, other)| {
                seat.tenant == tenant
                    && it.at + window_ms > moment.at
                    && other.budgets.iter().any(|budget| budget.key == *key)
                    && !case.may_have_lost_meters(tenant, asked_at(*seat, other), moment)
            });
            let tokens: u64 = within.clone().map(|(.., bill)| bill.tokens()).sum();
            let microdollars: u64 = within.map(|(.., bill)| bill.microdollars()).sum();
            assert!(max_tokens.is_none_or(|most| tokens <= most), "{key} took {tokens} tokens");
            let is_within = max_dollars.is_none_or(|most| microdollars as f64 <= most * 1e6);
            assert!(is_within, "{key} took {microdollars} microdollars");
        }
    }
}
