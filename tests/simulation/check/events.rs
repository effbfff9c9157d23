//! The agent's `onEvent` hears of everything at least once, and knows a repeat by its id.

use std::collections::BTreeMap;

use stayline::domain::{Fact, HandoffStep, Outcome};

use crate::agent::Hook;
use crate::evidence::Evidence;
use crate::task_log::TaskLog;
use crate::trace::Seen;

pub fn check(evidence: &Evidence) {
    let mut heard = BTreeMap::new();
    for seen in evidence.seen() {
        let Seen::Hooked(event) = seen else { continue };
        let news = (event.task_id, event.kind.as_str(), &event.outcome);
        assert_eq!(*heard.entry(&event.id).or_insert(news), news, "{} has two meanings", event.id);
        assert_eq!(event.tenant_id, evidence.seat.tenant);
    }
    for task in evidence.kept_tasks().filter(|_| evidence.hook == Hook::Flaky) {
        for (kind, due) in events_due(task) {
            let count =
                heard.values().filter(|(id, it, _)| (*id, *it) == (task.id(), kind)).count();
            assert_eq!(count, due, "{} raised the wrong number of {kind}", task.id());
        }
    }
}

fn events_due(task: &TaskLog) -> [(&'static str, usize); 10] {
    let approvals = task.prompts().filter(|prompt| task.is_for_inbox(prompt)).count();
    let settlements = || task.actions().map(|(id, ..)| task.settlements(id));
    let unknown = settlements().flatten().filter(|it| it.result.outcome == Outcome::Unknown);
    let waited = task.facts().any(|fact| matches!(fact, Fact::Deferred { .. }));
    let steps = |test: fn(&HandoffStep) -> bool| {
        task.facts().filter(|it| matches!(it, Fact::Handoff { step, .. } if test(step))).count()
    };
    [
        ("handoff.opened", task.handoffs().count()),
        ("handoff.claimed", steps(|it| matches!(it, HandoffStep::Claimed(_)))),
        ("handoff.returned", steps(|it| *it == HandoffStep::Returned)),
        ("handoff.closed", task.handoffs().count()),
        ("approval.opened", approvals),
        ("approval.escalated", task.facts().filter(|it| matches!(it, Fact::Escalated(_))).count()),
        ("approval.closed", approvals),
        ("outcome.unknown", unknown.count()),
        ("outcome.settled", settlements().flat_map(|all| all.skip(1)).count()),
        ("task.ended", usize::from(waited)),
    ]
}
