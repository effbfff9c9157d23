//! Every task ends, once and for good, and one turn runs at a time.

use stayline::domain::{Ending, Fact, Outcome, StopCause};

use crate::evidence::Evidence;
use crate::session::ALARM_RETRY_MS;
use crate::task_log::TaskLog;
use crate::trace::Seen;

pub fn check(evidence: &Evidence) {
    for seen in evidence.seen() {
        if let Seen::Evicted { before, after } = seen {
            assert_eq!(before, after, "waking changed the state");
        }
    }
    for task in &evidence.tasks {
        ends_once(task);
        closes_each_thing_once(task);
        recovers_in_time(evidence, task);
    }
    for pair in evidence.turns().windows(2) {
        assert!(pair[0].is_over_by(pair[1].began()), "two turns ran at once");
    }
    let messages = evidence.tasks.iter().filter(|task| task.late_results().next().is_none());
    let in_turn = messages.clone().filter(|task| !let_an_edit_pass(evidence, task));
    assert!(in_turn.filter_map(TaskLog::began).is_sorted(), "a message jumped the queue");
    let posts = messages.filter(|task| task.appended().is_some());
    assert!(posts.filter_map(TaskLog::began).is_sorted(), "a post jumped the queue");
}

/// A post that waits goes after an edit, which would otherwise hide it.
fn let_an_edit_pass(evidence: &Evidence, task: &TaskLog) -> bool {
    let edits = || evidence.tasks.iter().filter(|it| it.accepted.rewinds.is_some());
    task.appended().is_some()
        && edits().any(|edit| task.first() < edit.first() && Some(edit.first()) < task.began())
}

fn ends_once(task: &TaskLog) {
    let id = task.id();
    let mut after = task.facts().skip_while(|fact| !matches!(fact, Fact::Ended(_))).skip(1);
    let only_settles = after.all(|fact| {
        matches!(
            fact,
            Fact::Reconciling { .. }
                | Fact::SettledLate { .. }
                | Fact::Erased
                | Fact::StageChanged(_)
        )
    });
    assert!(only_settles, "{id} went on after its end");

    let count = |test: fn(&Fact) -> bool| task.facts().filter(|fact| test(fact)).count();
    assert_eq!(count(|fact| *fact == Fact::TurnBegan), task.turns().count(), "{id} began twice");
    if task.deleted.is_none() {
        let ended = count(|fact| matches!(fact, Fact::TurnEnded { .. }));
        assert_eq!(ended, task.turns().count(), "each turn of {id} must end once");
        let last_turn = task.turns().last().and_then(|turn| turn.end()).map(|(_, ending)| ending);
        let canceled = task.when(|fact| *fact == Fact::CancelRequested).map(|_| Ending::Canceled);
        let due = match task.is_call() {
            true if task.dispatched_writes().next().is_some() => Some(ending_of_write(task)),
            true => canceled.or(Some(Ending::Completed)),
            false => canceled.or(last_turn),
        };
        assert_eq!(task.ending(), due, "{id} ends wrongly");
    }
}

/// A direct call that wrote ends by its first outcome, even if it was canceled.
fn ending_of_write(task: &TaskLog) -> Ending {
    match task.settlements(task.action_id(0)).next().map(|it| it.result.outcome) {
        Some(Outcome::Unknown) => Ending::Stopped(StopCause::UnknownOutcome),
        _ => Ending::Completed,
    }
}

fn closes_each_thing_once(task: &TaskLog) {
    let is_once = |times: usize| times == 1 || (times == 0 && task.deleted.is_some());
    for (id, ..) in task.actions() {
        let results = task
            .about(id)
            .filter(|record| matches!(record.fact, Fact::Settled { .. } | Fact::Deferred { .. }));
        assert!(is_once(results.count()), "the call of {id} must be answered once");
        let settled = task.settlements(id).next().map(|it| it.seq);
        let ended = task.when(|fact| matches!(fact, Fact::Ended(_)));
        let in_time = ended.is_none_or(|ended| settled.is_some_and(|settled| settled <= ended));
        assert!(in_time, "{id} had no outcome when its task ended");
    }
    for id in task.prompts().map(|prompt| prompt.id) {
        assert!(is_once(task.resolutions(id).count()), "{id} must be resolved once");
    }
}

/// Where alarms are punctual, work that was cut off waits no longer than the watchdog.
fn recovers_in_time(evidence: &Evidence, task: &TaskLog) {
    if !evidence.is_punctual {
        return;
    }
    let patience = evidence.policy.limits.watchdog_ms.max(ALARM_RETRY_MS);
    for recovery in task.records.iter().filter(|record| record.fact == Fact::Restarted) {
        let cut_off = evidence.trace.iter().rfind(|it| {
            it.stored < recovery.seq && matches!(it.seen, Seen::Restarted | Seen::Fault(_))
        });
        let waited = recovery.at - cut_off.expect("a task recovered from nothing").at;
        assert!(waited <= patience, "{} waited {waited} ms to recover", task.id());
    }
}
