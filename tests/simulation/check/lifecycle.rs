//! Every task ends, once and for good, and the session then rests.

use stayline::engine::{Fact, Seq};

use crate::evidence::{Evidence, TaskLog};
use crate::trace::{Observation, Seen};
use crate::world::ALARM_RETRY_MS;

pub fn check(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Quiet => {
                for task in evidence.tasks.iter().filter(|task| task.id().seq <= *stored) {
                    assert!(task.has_ended_by(*stored), "{} is stuck with no alarm", task.id());
                }
            }
            Seen::Status { task, ending } => {
                let task = evidence.task(*task);
                let stored = task.ending().filter(|_| task.has_ended_by(*stored));
                assert_eq!(*ending, stored, "the status of {} is not the log's", task.id());
            }
            Seen::Evicted { before, after } => {
                assert_eq!(before, after, "waking changed the state")
            }
            _ => {}
        }
    }
    for task in &evidence.tasks {
        ends_once(task);
        leaves_nothing_open(task);
        keeps_to_its_model_calls(evidence, task);
        recovers_in_time(evidence, task);
    }
    for pair in evidence.turns().windows(2) {
        assert!(pair[0].has_ended_by(pair[1].began().unwrap()), "two turns ran at once");
        assert!(pair[0].id().seq < pair[1].id().seq, "{} jumped the queue", pair[0].id());
    }
}

fn ends_once(task: &TaskLog) {
    let id = task.id();
    let mut after = task.facts().skip_while(|fact| !matches!(fact, Fact::Ended(_))).skip(1);
    assert!(
        after.all(|fact| matches!(fact, Fact::SettledLate { .. })),
        "{id} went on after its end"
    );

    let began = task.facts().filter(|fact| **fact == Fact::TurnBegan).count();
    let endings = task.facts().filter_map(|fact| match fact {
        Fact::TurnEnded { ending, .. } => Some(Some(*ending)),
        _ => None,
    });
    assert!(began <= 1, "{id} began twice");
    assert_eq!(
        Vec::from_iter(endings),
        vec![task.ending(); began],
        "the turn of {id} ends wrongly"
    );
}

fn leaves_nothing_open(task: &TaskLog) {
    for (action, _) in task.actions() {
        let settles =
            |fact: &&Fact| matches!(fact, Fact::Settled { action: it, .. } if *it == action.index);
        assert_eq!(task.facts().filter(settles).count(), 1, "{action} must be settled once");
    }
    for (prompt, _) in task.prompts() {
        assert_eq!(task.answers(prompt).count(), 1, "{prompt} must be resolved once");
    }
}

/// However often the process dies, the provider gets only so many requests for the same thing.
fn keeps_to_its_model_calls(evidence: &Evidence, task: &TaskLog) {
    let (id, limits) = (task.id(), &evidence.limits);
    let steps_by = |stored: Seq| {
        let facts = task.records.iter().filter(|record| record.seq <= stored);
        facts.filter(|it| matches!(it.fact, Fact::Replied(_) | Fact::Reframed { .. })).count()
    };
    let requests = evidence.trace.iter().filter_map(|observation| match &observation.seen {
        Seen::ModelAsked { task, request, .. } if *task == id => {
            Some((steps_by(observation.stored), request.instructions))
        }
        _ => None,
    });
    for same in Vec::from_iter(requests).chunk_by(PartialEq::eq) {
        assert!(same.len() <= limits.attempts as usize, "{id} made {} attempts", same.len());
        assert!(same[0].0 < limits.model_calls as usize, "{id} passed its model calls");
    }
}

/// Where alarms are punctual, work that was cut off waits no longer than the watchdog.
fn recovers_in_time(evidence: &Evidence, task: &TaskLog) {
    if evidence.faults.is_storm() {
        return;
    }
    let patience = evidence.limits.watchdog_ms.max(ALARM_RETRY_MS);
    for recovery in task.records.iter().filter(|record| record.fact == Fact::Restarted) {
        let cut_off = evidence.trace.iter().rfind(|it| {
            it.stored < recovery.seq && matches!(it.seen, Seen::Restarted | Seen::Fault(_))
        });
        let waited = recovery.at - cut_off.expect("a task recovered from nothing").at;
        assert!(waited <= patience, "{} waited {waited} ms to recover", task.id());
    }
}
