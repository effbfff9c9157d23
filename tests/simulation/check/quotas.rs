//! The writes that reach the vendor stay within each quota in every window, unless the role that
//! may pass it approved, knowing that. The ledger is the tools' own: a write counts from when it is
//! called until someone outside says that nothing happened.

use stayline::domain::{ActionId, Fact, ItemId, Millis, Quota, ReconcileResult, Ruling, Step};
use stayline::engine::ToolOutcome;

use super::steps;
use crate::consent::{Called, Yes};
use crate::evidence::Case;
use crate::trace::Seen;

struct Write<'a> {
    call: Called<'a>,
    quota: Quota,
    dispatched_at: Millis,
    may_pass: bool,
}

pub fn check(case: &Case) {
    let mut counted: Vec<Write> = Vec::new();
    for (evidence, moment) in case.interleaved() {
        if let Some(id) = came_to_nothing(&moment.seen) {
            counted.retain(|write| write.call.run.action != id);
        }
        let Seen::ToolCalled { run, tool, .. } = &moment.seen else { continue };
        let call = Called { evidence, task: evidence.task(run.action.task), run, tool, moment };
        for quota in tool.quotas(&run.input, evidence.seat.actor) {
            let (_, dispatched_at) =
                call.records(|it| matches!(it, Fact::Dispatched { .. })).last().unwrap();
            let write =
                Write { call, dispatched_at, may_pass: may_pass(case, call, &quota), quota };
            let others = counted.iter().filter(|other| write.must_count(case, other));
            let used: u64 = others.map(|other| other.quota.amount).sum();
            let Quota { amount, max, key, .. } = &write.quota;
            let is_right = used + amount <= *max || write.may_pass;
            assert!(is_right, "{} took {key} from {used} past {max}", run.action);
            counted.push(write);
        }
    }
}

impl Write<'_> {
    fn must_count(&self, case: &Case, other: &Self) -> bool {
        let tenant = self.call.evidence.seat.tenant;
        let reserved = self.call.records(|it| matches!(it, Fact::Reserving(..))).last();
        // One that was allowed past the quota may have overtaken this one's reservation.
        let has_overtaken =
            other.may_pass && reserved.is_some_and(|(_, at)| at <= other.dispatched_at);
        (other.call.evidence.seat.tenant, &other.quota.key) == (tenant, &self.quota.key)
            && other.dispatched_at + self.quota.window_ms > self.dispatched_at
            && !has_overtaken
            && !case.may_have_lost_meters(tenant, other.call.task.accepted_at(), self.call.moment)
    }
}

/// Whether `over`'s role approved, among the other steps, and was shown this quota.
fn may_pass(case: &Case, call: Called, quota: &Quota) -> bool {
    let Some(role) = quota.over.as_deref() else { return false };
    let (mut steps, yeses) = (steps::due(case, call), call.yeses());
    if steps.iter().all(|step| step.role.as_deref() != Some(role)) {
        steps.push(Step::role(role));
    }
    let knows = |yes: &&Yes| {
        // A single user's prompt names no quota, so it need only have come after the finding.
        if call.evidence.policy.single_user {
            return call.task.about(call.run.action).any(|it| {
                matches!(&it.fact, Fact::OverQuota(_, all) if all.iter().any(|it| it.quota == *quota))
                    && it.seq <= yes.prompt.opened
            });
        }
        yes.prompt.question.role() != Some(role)
            || yes.over_quota.iter().any(|it| it.quota == *quota)
    };
    call.evidence.satisfy(&steps, &Vec::from_iter(yeses.iter().filter(knows)))
}

fn came_to_nothing(seen: &Seen) -> Option<ActionId> {
    match seen {
        Seen::ToolReported { action, ran: ToolOutcome::Refused(_), .. }
        | Seen::Reconciled { action, result: ReconcileResult::Absent, .. } => Some(*action),
        Seen::JobSettled { action, result: Err(_), response, .. }
        | Seen::Decided {
            item: ItemId::Unknown(action),
            ruling: Ruling::Outcome(ReconcileResult::Absent),
            response,
            ..
        } => response.may_have_happened().then_some(*action),
        _ => None,
    }
}
