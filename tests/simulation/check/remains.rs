//! Nothing is left behind: no stuck task, no outbox message, no hold, and no trace of what was deleted.

use std::collections::BTreeSet;

use stayline::domain::{ActionId, Fact, HoldKind, text_of};

use crate::erasure::Remnant;
use crate::evidence::Case;
use crate::survey::{Stored, Survey};
use crate::task_log::TaskLog;
use crate::trace::Seen;

pub fn check(case: &Case) {
    let mut last = None;
    for observation in &case.trace {
        match &observation.seen {
            // Erasure cannot find a session that its directory has not heard of. That one erases
            // itself when it gets through.
            Seen::ErasureEnded(_, remnants) => {
                remnants.iter().filter(|it| !it.is_unheard).for_each(object_to);
            }
            Seen::Surveyed(survey) => {
                survey.remnants.iter().for_each(object_to);
                survey.sessions.iter().for_each(keeps_only_its_ledger);
                each_hold_has_its_action(survey);
                if survey.is_quiet {
                    survey.sessions.iter().for_each(is_at_rest);
                }
                last = Some(survey);
            }
            _ => {}
        }
    }
    assert!(last.unwrap().holders.is_empty(), "the operators could not settle everything");
}

fn object_to(Remnant { object, mark, .. }: &Remnant) {
    panic!("{object} holds {mark} after its erasure");
}

fn keeps_only_its_ledger(session: &Stored) {
    let is_husk = session.has_tables && !session.has_name && session.tasks.is_empty();
    assert!(!is_husk, "a deleted session with nothing to settle still has tables");
    for task in session.tasks.iter().filter(|task| task.deleted.is_some()) {
        let id = task.id();
        assert!(task.actions().any(|(it, ..)| task.is_unsettled(it)), "{id} is kept for nothing");
        let speaks = |fact: &Fact| match fact {
            Fact::Queued(input) | Fact::UserMessage(input) | Fact::FollowedUp { input, .. } => {
                !input.parts.is_empty()
            }
            Fact::Replied(reply) => !text_of(&reply.parts).is_empty(),
            _ => false,
        };
        assert!(!task.facts().any(speaks), "{id} kept its messages");
    }
}

fn each_hold_has_its_action(survey: &Survey) {
    let unsettled = |test: fn(&Fact) -> bool| -> Vec<ActionId> {
        let tasks = survey.sessions.iter().flat_map(|session| &session.tasks);
        tasks.flat_map(|task| unsettled_with(task, test)).collect()
    };
    let claimants = unsettled(|fact| matches!(fact, Fact::Claiming { .. }));
    for holders in &survey.holders {
        let is_idle = holders.is_empty() && survey.is_quiet;
        assert!(!is_idle, "a subject's directory is kept for nothing");
        holders
            .iter()
            .for_each(|id| assert!(claimants.contains(id), "the hold of {id} is stranded"));
    }
    for task in survey.sessions.iter().flat_map(|session| &session.tasks) {
        for id in unsettled_with(task, |fact| matches!(fact, Fact::Claimed { .. })) {
            let held = survey.holders.iter().flatten().filter(|holder| **holder == id).count();
            assert!(held >= holds_due(task, id), "{id} lost a hold");
        }
    }
}

/// Each claim that was granted, but for the slot of a write that has since been dispatched.
fn holds_due(task: &TaskLog, id: ActionId) -> usize {
    let has_left = task.dispatched_writes().any(|it| it == id);
    let facts = Vec::from_iter(task.about(id).map(|record| &record.fact));
    let held = facts.windows(2).filter_map(|pair| match pair {
        [Fact::Claiming { kind, subject, .. }, Fact::Claimed { .. }] => {
            (*kind == HoldKind::Subject || !has_left).then_some(subject)
        }
        _ => None,
    });
    // An edit claims its subject again.
    BTreeSet::from_iter(held).len()
}

fn unsettled_with(task: &TaskLog, test: fn(&Fact) -> bool) -> impl Iterator<Item = ActionId> {
    let actions = task.actions().map(|(id, ..)| id).filter(|id| task.is_unsettled(*id));
    actions.filter(move |id| task.about(*id).any(|record| test(&record.fact)))
}

fn is_at_rest(session: &Stored) {
    assert!(!session.has_outbox, "an outbox message is stuck with no alarm");
    for task in &session.tasks {
        assert!(task.ending().is_some(), "{} is stuck with no alarm", task.id());
    }
}
