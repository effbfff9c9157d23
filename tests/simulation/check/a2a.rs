//! What A2A shows of a task, at once, in a stream or in a listing, is what its log says.

use stayline::domain::{Ending, Fact, Seq, TaskStage, text_of};

use crate::evidence::{Case, Evidence};
use crate::survey::{Lists, Survey};
use crate::task_log::TaskLog;
use crate::trace::{Glimpse, Observation, Seen};

pub fn check(case: &Case) {
    case.sessions.iter().for_each(shows_each_task);
    for (_, survey) in case.surveys() {
        survey.lists.iter().for_each(|lists| lists_each_task(survey, lists));
    }
}

fn shows_each_task(evidence: &Evidence) {
    for Observation { at, stored, seen, .. } in &evidence.trace {
        let Seen::ShownOverA2a(id, glimpse) = seen else { continue };
        let task = evidence.task(*id);
        let was_found = glimpse.is_some();
        let is_right =
            if task.is_call() { !was_found } else { task.may_be_read(was_found, *stored, *at) };
        assert!(is_right, "{id} is {glimpse:?}");
        let is_right = glimpse.as_ref().is_none_or(|glimpse| is_true(task, glimpse, *stored));
        assert!(is_right, "{id} was shown as {glimpse:?}");
    }
}

/// Whether `glimpse` is the task as it stood at entry `stored`.
pub fn is_true(task: &TaskLog, Glimpse { state, text, .. }: &Glimpse, stored: Seq) -> bool {
    let said = task.records.iter().filter(|it| it.seq <= stored).filter_map(|it| match &it.fact {
        Fact::Replied(reply) => Some(text_of(&reply.parts)),
        fact => fact.post().filter(|post| post.is_to_owner()).map(|post| post.text()),
    });
    let answer = Vec::from_iter(said.filter(|text| !text.is_empty())).join("\n\n");
    // A reply that is still streaming is not in the log.
    let has_answer =
        |text: &String| *text == answer || (state == "WORKING" && text.starts_with(&answer));
    is_in_state(task, state, stored) && text.as_ref().is_some_and(has_answer)
}

fn is_in_state(task: &TaskLog, state: &str, stored: Seq) -> bool {
    let asks = |role| task.open_prompts_at(stored).any(|it| it.question.role().is_some() == role);
    match (state, task.ending_by(stored)) {
        ("SUBMITTED", None) => task.began().is_none_or(|began| began > stored),
        ("WORKING", None) => true,
        ("INPUT_REQUIRED", None) => asks(false),
        ("AUTH_REQUIRED", None) => asks(true) && !asks(false),
        ("COMPLETED", Some(Ending::Completed)) => !task.is_cut_off(),
        ("FAILED", Some(Ending::Completed)) => task.is_cut_off(),
        ("CANCELED", Some(Ending::Canceled)) => true,
        ("FAILED", Some(Ending::Failed(_) | Ending::Stopped(_))) => true,
        _ => false,
    }
}

fn lists_each_task(survey: &Survey, Lists { owner, tasks: listed, total, .. }: &Lists) {
    let sessions = survey.sessions.iter().filter(|stored| stored.seat.has_owner_of(*owner));
    let tasks = sessions.flat_map(|stored| stored.tasks.iter().map(|task| (stored.seat, task)));
    let due =
        Vec::from_iter(tasks.filter(|(_, task)| task.is_over_a2a() && task.deleted.is_none()));
    assert_eq!((listed.len(), *total), (due.len(), due.len() as u64), "{owner:?} lists {listed:?}");
    assert!(listed.iter().rev().is_sorted_by_key(|it| it.since), "the tasks are out of order");
    for (seat, task) in due {
        let row = listed.iter().find(|row| row.task == task.id());
        let row = row.unwrap_or_else(|| panic!("{} is not listed", task.id()));
        let stood = task.facts().rfind(|fact| matches!(fact, Fact::StageChanged(_)));
        assert_eq!(
            (row.session.as_str(), stood),
            (seat.name(), Some(&Fact::StageChanged(row.stage)))
        );
        assert!(is_in_state(task, name(row.stage), Seq::MAX), "{row:?} is out of date");
    }
}

fn name(stage: TaskStage) -> &'static str {
    match stage {
        TaskStage::Queued => "SUBMITTED",
        TaskStage::Working => "WORKING",
        TaskStage::AwaitsOwner => "INPUT_REQUIRED",
        TaskStage::AwaitsRole => "AUTH_REQUIRED",
        TaskStage::Completed => "COMPLETED",
        TaskStage::Failed => "FAILED",
        TaskStage::Canceled => "CANCELED",
    }
}
