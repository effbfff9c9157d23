//! Once every outbox is empty, a quota's meter holds exactly the writes that may have happened, and
//! a budget's holds all that the provider billed. Nothing is stranded, and in the end it all goes.

use stayline::domain::{ActionId, AuditRow, Fact};

use crate::bill::Bill;
use crate::evidence::{Case, Evidence};
use crate::faults::Mishap;
use crate::survey::{Reserved, Stored, Survey};
use crate::task_log::TaskLog;
use crate::trace::{Observation, Seen};

/// One session at the moment of a survey.
struct Surveyed<'a> {
    case: &'a Case,
    evidence: &'a Evidence,
    stored: &'a Stored,
    survey: &'a Survey,
    moment: &'a Observation,
}

pub fn check(case: &Case) {
    for (moment, survey) in case.surveys() {
        let rows = &survey.meters;
        assert!(!survey.is_quiet || rows.is_empty(), "{:?} is kept for ever", rows[0]);
        // A sweep drops the rows whose windows have passed.
        if case.before(moment).any(|it| matches!(it.seen, Seen::Swept)) {
            continue;
        }
        for stored in &survey.sessions {
            let evidence = case.session(stored.seat);
            // Erasing a tenant empties its meters, and withdraws the corrections on their way.
            if !case.began_erasing(evidence.seat.tenant, moment) {
                let session = Surveyed { case, evidence, stored, survey, moment };
                session.check_quotas();
                session.check_budgets();
            }
        }
    }
}

impl Surveyed<'_> {
    fn check_quotas(&self) {
        for task in self.evidence.tasks.iter().filter_map(|it| it.as_of(self.stored.archived)) {
            for (id, ..) in task.actions() {
                let Some(counts) = self.counts(&task, id) else { continue };
                let quotas = task.terms(id).into_iter().flat_map(|(terms, _)| &terms.quotas);
                let due = quotas.filter(|_| counts).map(|quota| (&*quota.key, quota.amount));
                let held = self.rows_of(id.to_string()).map(|row| (&*row.key, row.amount));
                let (mut due, mut held) = (Vec::from_iter(due), Vec::from_iter(held));
                due.sort_unstable();
                held.sort_unstable();
                assert_eq!(held, due, "the meters are wrong about {id}");
            }
        }
    }

    /// Nothing, while it may be reserving. The audit alone says how a deleted task's writes ended.
    fn counts(&self, task: &TaskLog, id: ActionId) -> Option<bool> {
        if !task.about(id).any(|it| matches!(it.fact, Fact::Reserving(..))) {
            return Some(task.dispatches(id).next().is_some());
        }
        let mut rows = self.survey.audits.iter().flat_map(|(_, rows)| rows);
        let AuditRow { outcome, .. } = rows.find(|row| row.id == id)?;
        let is_open = ["prepared", "awaiting_approval"].contains(&&**outcome);
        (!is_open).then(|| ["executing", "confirmed", "unknown"].contains(&&**outcome))
    }

    fn check_budgets(&self) {
        let seen = || self.evidence.trace.iter().take_while(|it| it.order < self.moment.order);
        let bills = Vec::from_iter(seen().filter_map(|it| match &it.seen {
            Seen::Billed(bill) => Some(bill),
            _ => None,
        }));
        // A call that was still running may have been billed more since.
        let is_over = |bill: &Bill| bill.ended_by(self.moment.at);
        let held = |unit: &str| -> u64 {
            let rows = self.evidence.tasks.iter().flat_map(|it| self.rows_of(it.id().to_string()));
            rows.filter(|row| row.unit == unit).map(|row| row.amount).sum()
        };
        let billed = |cost: fn(&Bill) -> u64| -> u64 {
            bills.iter().filter(|bill| is_over(bill)).map(|bill| cost(bill)).sum()
        };
        let (seat, tokens) = (self.evidence.seat, held("tokens"));
        assert!(tokens >= billed(Bill::tokens), "the meters lack tokens that {seat:?} was billed");
        let is_paid = held("microdollars") >= billed(Bill::microdollars);
        assert!(is_paid, "the meters lack dollars that {seat:?} was billed");

        // A lease that a crash or a deletion leaves in doubt counts whole. So does that of a
        // stopped call, if the object leaves memory before the claim is answered.
        let mut since_a_stop = seen().skip_while(|it| !matches!(it.seen, Seen::Signalled(_)));
        let is_in_doubt = seen().any(|it| matches!(it.seen, Seen::Crashed | Seen::Faltered))
            || since_a_stop.any(|it| matches!(it.seen, Seen::Restarted))
            || self.evidence.tasks.iter().any(|task| task.is_deleted_by(self.stored.archived))
            || self
                .case
                .before(self.moment)
                .any(|it| matches!(it.seen, Seen::Struck(Mishap::SyncFails)));
        if self.stored.is_at_rest && !is_in_doubt {
            let most: u64 = bills.iter().map(|bill| bill.most_tokens()).sum();
            assert!(tokens <= most, "{seat:?} strands {} tokens", tokens - most);
        }
    }

    fn rows_of(&self, holder: String) -> impl Iterator<Item = &Reserved> {
        let rows = self.survey.meters.iter().filter(|row| row.amount > 0);
        rows.filter(move |row| row.holder.split(' ').next() == Some(&holder))
    }
}
