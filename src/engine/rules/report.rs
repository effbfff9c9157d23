//! Telling an owner how an unknown write was settled, after its task has ended.
//!
//! A final state never changes, so a new task, the report task, does the telling.

use std::rc::Rc;

use super::turn;
use crate::domain::{Accepted, Fact, LateResult, TaskOptions, Work};
use crate::engine::commit::SessionWriter;
use crate::engine::error::LogResult;
use crate::engine::state::Task;

/// Assigns each late result to a report task.
pub fn start_reports(SessionWriter { tasks, tx, .. }: &mut SessionWriter) -> LogResult {
    let mut due = Vec::new();
    for task in tasks.iter_mut() {
        let settled = std::mem::take(&mut task.settled_after_end);
        // After a cancel the model must not get a turn in which to try again. A standalone task
        // has no conversation, and shows the result itself.
        let reports = !task.cancel_requested && !task.accepted.options.standalone;
        if reports && tx.log().is_current(task.id().seq) {
            due.extend(settled.into_iter().filter_map(|index| report_of(task, index)));
        }
    }
    due.retain(|(_, late)| late.calls_before < tx.limits.model_calls);
    for (accepted, mut late) in due {
        late.result = tx.log().whole_result(&late.result)?;
        let is_waiting_with_same = |task: &&mut Task| {
            let first = task.late_results.first().filter(|_| task.relayed == 0);
            task.wants_turn() && first.is_some_and(|it| it.action.task == late.action.task)
        };
        if let Some(task) = tasks.iter_mut().find(is_waiting_with_same) {
            tx.record(task, Fact::Reporting(Rc::new(late)));
            continue;
        }
        let id = accepted.id.successor(tx.log().next_seq());
        let mut task = turn::create(tx, Accepted { id, ..accepted });
        tx.record(&mut task, Fact::Reporting(Rc::new(late)));
        tasks.push(task);
    }
    Ok(())
}

/// A report task modelled on `task`, and the late result of its action `index`.
fn report_of(task: &Task, index: usize) -> Option<(Accepted, LateResult)> {
    let action = task.actions.get(index)?;
    let late = LateResult {
        action: task.action_id(index),
        call: action.call.clone(),
        result: action.last_result.clone()?,
        context: task.context.clone(),
        asked_at: task.asked_at()?,
        calls_before: if task.late_results.is_empty() { 0 } else { task.calls_in_chain() },
    };
    let TaskOptions { indexed, traceparent, .. } = &task.accepted.options;
    let accepted = Accepted {
        id: task.id(),
        caller: (*task.caller).clone(),
        work: Work::Message,
        attended: task.attended,
        options: TaskOptions {
            indexed: *indexed,
            traceparent: traceparent.clone(),
            ..TaskOptions::default()
        },
        rewinds: None,
    };
    Some((accepted, late))
}
