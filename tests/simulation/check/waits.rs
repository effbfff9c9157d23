//! A long wait leaves the conversation free, and the model is told how it ended, as it is of an
//! unknown outcome.

use stayline::domain::{ActionId, Fact, Goal, Seq, ToolResult};

use crate::evidence::Evidence;
use crate::task_log::TaskLog;

pub fn check(evidence: &Evidence) {
    for task in evidence.kept_tasks() {
        for (id, ..) in task.actions() {
            let deferred = task.about(id).find(|it| matches!(it.fact, Fact::Deferred { .. }));
            let mut approvals = task.prompts().filter(|it| it.question.role().is_some());
            let approval = approvals.find(|prompt| prompt.action == id).map(|it| it.opened);
            let job = task
                .about(id)
                .find(|it| matches!(it.fact, Fact::Pending { .. } | Fact::Handoff { .. }));
            let began = approval.into_iter().chain(job.map(|record| record.seq)).min();
            let deferred_at = deferred.map(|record| record.seq);
            let is_right = deferred_at == began
                || deferred_at.is_some_and(|at| {
                    (waited_behind(task, id, at) || made_way(evidence, task, id, at))
                        && began.is_none_or(|it| at <= it)
                });
            assert!(is_right, "{id} held the turn as it waited");
        }
        if task.is_call() || task.facts().any(|fact| *fact == Fact::CancelRequested) {
            continue;
        }
        for (place, fact) in task.facts().enumerate() {
            if let Fact::SettledLate { action, .. } = fact {
                let id = task.action_id(*action);
                let is_dealt_with = task.handoff(id).is_some_and(|it| evidence.is_dealt_with(it));
                assert!(
                    is_dealt_with || is_reported(evidence, task, id, place),
                    "no one was told how {id} ended"
                );
            }
        }
    }
}

/// Whether, at entry `seq`, it had asked its owner while staff had the conversation.
fn made_way(evidence: &Evidence, task: &TaskLog, id: ActionId, seq: Seq) -> bool {
    task.prompts().any(|prompt| prompt.action == id && prompt.opened <= seq)
        && evidence.handoffs().any(|handoff| handoff.is_open_at(seq))
}

/// Whether, at entry `seq`, it was blocked by a write whose own call had been answered for now.
fn waited_behind(task: &TaskLog, id: ActionId, seq: Seq) -> bool {
    let defers = |behind| {
        let mut records = task.about(task.action_id(behind));
        records.any(|it| it.seq <= seq && matches!(it.fact, Fact::Deferred { .. }))
    };
    task.about(id).any(|it| matches!(it.fact, Fact::Blocked { behind, .. } if defers(behind)))
}

/// Either the model is called again in the turn that is running, or a later turn reports the
/// settlement at `place`. Once its task has ended, that is another task's turn.
fn is_reported(evidence: &Evidence, task: &TaskLog, id: ActionId, place: usize) -> bool {
    let after = Vec::from_iter(task.facts().skip(place));
    if task.facts().take(place).any(|fact| matches!(fact, Fact::Ended(_))) {
        let Fact::SettledLate { result, .. } = after[0] else { unreachable!() };
        let is_spent = chain_calls(evidence, task) >= evidence.policy.limits.model_calls as usize;
        return task.is_over_mcp()
            || is_spent
            || evidence.tasks.iter().any(|it| relays(it, id, result));
    }
    let mut same_turn = after.iter().take_while(|fact| ***fact != Fact::TurnBegan);
    same_turn.any(|fact| **fact == Fact::Attempted(Goal::Reply))
        || after.contains(&&Fact::Reported { action: id.index })
}

/// The model calls of a report, and of the reports that led to it.
fn chain_calls(evidence: &Evidence, task: &TaskLog) -> usize {
    let Some(late) = task.late_results().next() else { return 0 };
    let calls = task.facts().filter(|it| matches!(it, Fact::Replied(_) | Fact::AttemptEnded(_)));
    calls.count() + chain_calls(evidence, evidence.task(late.action.task))
}

fn relays(task: &TaskLog, id: ActionId, result: &ToolResult) -> bool {
    let place = task.late_results().position(|it| it.action == id && *it.result == *result);
    place.is_some_and(|place| {
        task.facts().any(|fact| [Fact::Relayed(place), Fact::CancelRequested].contains(fact))
    })
}
