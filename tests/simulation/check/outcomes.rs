//! The log says of each action what really happened, or that it does not know.

use stayline::engine::{ActionId, Fact, Outcome, Ran, ToolEffect, ToolResult, text_of};

use crate::evidence::{Evidence, TaskLog};
use crate::trace::{Observation, Response, Seen};

pub fn check(evidence: &Evidence) {
    for task in &evidence.tasks {
        for (action, _) in task.actions() {
            is_truthful(evidence, task, action);
        }
    }
    only_a_time_out_signals_a_write(evidence);
}

fn is_truthful(evidence: &Evidence, task: &TaskLog, id: ActionId) {
    let wrote = evidence.seen().any(|seen| {
        matches!(seen, Seen::ToolCalled { run, tool, .. }
            if run.action == id && tool.effect == ToolEffect::Write)
    });
    let reports = || {
        evidence.trace.iter().filter_map(|observation| match &observation.seen {
            Seen::ToolReported { action, ran, response } if *action == id => {
                Some((observation.stored, ran, response))
            }
            _ => None,
        })
    };
    let results: Vec<_> = task.results(id).collect();
    for (_, result) in &results {
        let honest = match result.outcome {
            Outcome::Unknown => is_write(task, id),
            outcome if wrote || outcome == Outcome::Confirmed => {
                reports().any(|(_, ran, _)| tells(result, ran))
            }
            _ => true,
        };
        assert!(honest, "{id} has a result that nothing supports: {result:?}");
    }
    for pair in results.windows(2) {
        assert_eq!(pair[0].1.outcome, Outcome::Unknown, "the outcome of {id} changed");
    }
    for (stored, ran, response) in reports().filter(|_| wrote) {
        if let (Ran::Returned(_) | Ran::Refused(_), Response::Ok(())) = (ran, response) {
            let kept = results.iter().any(|(seq, result)| *seq <= stored && tells(result, ran));
            assert!(kept, "{id} lost its result");
        }
    }
}

/// Whether `result` is what the tool reported, or the start of it.
fn tells(result: &ToolResult, ran: &Ran) -> bool {
    let text = text_of(&result.parts);
    let kept = text.split("\n[cut").next().unwrap();
    match ran {
        Ran::Returned(parts) => {
            result.outcome == Outcome::Confirmed && text_of(parts).starts_with(kept)
        }
        Ran::Refused(why) => result.outcome == Outcome::Failed && why == kept,
        Ran::Threw | Ran::NeedsInput { .. } | Ran::Pending { .. } => false,
    }
}

fn is_write(task: &TaskLog, id: ActionId) -> bool {
    let effect = task.facts().rev().find_map(|fact| match fact {
        Fact::Prepared { action, terms, .. } if *action == id.index => Some(terms.effect),
        _ => None,
    });
    effect == Some(ToolEffect::Write)
}

fn only_a_time_out_signals_a_write(evidence: &Evidence) {
    for life in evidence.trace.split(|it| matches!(it.seen, Seen::Restarted)) {
        for Observation { at, seen, .. } in life {
            let Seen::Signalled(signalled) = seen else { continue };
            let write = life.iter().find_map(|observation| match &observation.seen {
                Seen::ToolCalled { job, run, tool } if job == signalled => {
                    (tool.effect == ToolEffect::Write).then_some((run.action, tool))
                }
                _ => None,
            });
            let Some((id, tool)) = write else { continue };
            let mut records = evidence.task(id.task).records.iter();
            let dispatch = records.find(
                |it| matches!(it.fact, Fact::Dispatched { action, .. } if action == id.index),
            );
            let timeout = tool.timeout_ms.unwrap_or(evidence.limits.tool_timeout_ms);
            assert!(*at >= dispatch.unwrap().at + timeout, "{id} was signalled as it wrote");
        }
    }
}
