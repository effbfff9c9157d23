//! A crash loop ends within its budget, and then stops calling the model and the tools.

use stayline::engine::{Fact, Seq};

use crate::evidence::Evidence;
use crate::task_log::TaskLog;
use crate::trace::Seen;

pub fn check(evidence: &Evidence) {
    for task in &evidence.tasks {
        keeps_to_its_model_calls(evidence, task);
        keeps_to_its_runs(evidence, task);
    }
}

/// However often the process dies, the provider gets only so many requests for the same thing.
fn keeps_to_its_model_calls(evidence: &Evidence, task: &TaskLog) {
    let (id, log, limits) = (task.id(), task, &evidence.policy.limits);
    let steps_by = |stored: Seq| {
        let facts = task.records.iter().skip_while(|record| record.fact != Fact::TurnBegan);
        let facts = facts.filter(|record| record.seq <= stored);
        facts.filter(|it| matches!(it.fact, Fact::Replied(_) | Fact::Reframed { .. })).count()
    };
    let turn_at = |stored: Seq| task.turns().filter(|turn| turn.began() <= stored).count();
    let requests = evidence.trace.iter().filter_map(|observation| match &observation.seen {
        Seen::ModelAsked { task, request, .. } if *task == id => {
            assert!(!log.has_ended_by(observation.stored), "{id} called the model after its end");
            Some((steps_by(observation.stored), turn_at(observation.stored), request.instructions))
        }
        _ => None,
    });
    for same in Vec::from_iter(requests).chunk_by(PartialEq::eq) {
        assert!(same.len() <= limits.attempts as usize, "{id} made {} attempts", same.len());
        assert!(same[0].0 < limits.model_calls as usize, "{id} passed its model calls");
    }
}

/// A read runs again for each round of questions, and only so often besides.
fn keeps_to_its_runs(evidence: &Evidence, task: &TaskLog) {
    let limits = &evidence.policy.limits;
    for (id, ..) in task.actions() {
        let rounds = task.about(id).filter(|it| matches!(it.fact, Fact::Paused { .. })).count();
        let runs = task.dispatches(id).count();
        assert!(rounds <= limits.ask_rounds as usize, "{id} asked in {rounds} rounds");
        assert!(runs <= rounds + limits.attempts as usize, "{id} was run {runs} times");
    }
}
