//! A write runs at most once, and a tool runs only on terms that were agreed.

use stayline::engine::{Answer, Approver, Fact, OpenPrompt, Question, Reach, Run, Seq, ToolEffect};

use crate::agent::Tool;
use crate::evidence::Evidence;
use crate::tools;
use crate::trace::{Observation, Response, Seen};

pub fn check(evidence: &Evidence) {
    let mut earlier: Vec<(&Run, &Tool)> = Vec::new();
    for (place, Observation { stored, seen, .. }) in evidence.trace.iter().enumerate() {
        let Seen::ToolCalled { run, tool, .. } = seen else { continue };
        let (id, past) = (run.action, &evidence.trace[..place]);
        for (other, other_tool) in &earlier {
            let writes = tool.effect == ToolEffect::Write || other_tool.effect == ToolEffect::Write;
            assert!(other.action != id || !writes, "{id} writes, and ran twice");
            assert_eq!(other.action == id, other.idempotency_key == run.idempotency_key);
        }
        earlier.push((run, tool));
        let runs = earlier.iter().filter(|(other, _)| other.action == id).count();
        was_stored_first(evidence, run, runs, *stored);
        is_what_the_model_asked_for(evidence, run);
        carries_its_answers(evidence, run, *stored);
        let agreed = match &tool.approver {
            None => false,
            Some(Approver::Nobody) => true,
            Some(Approver::Caller) if is_granted(past, run) => true,
            Some(_) => is_approved(evidence, past, run, tool),
        };
        assert!(agreed, "{id} ran without approval, under {tool:?}");
    }
}

fn was_stored_first(evidence: &Evidence, run: &Run, runs: usize, stored: Seq) {
    let dispatches = evidence.task(run.action.task).records.iter().filter(|record| {
        record.seq <= stored
            && matches!(record.fact, Fact::Dispatched { action, .. } if action == run.action.index)
    });
    assert!(dispatches.count() >= runs, "{} ran before its dispatch was stored", run.action);
}

fn is_what_the_model_asked_for(evidence: &Evidence, run: &Run) {
    let (_, call) = evidence.task(run.action.task).actions().nth(run.action.index).unwrap();
    assert_eq!(
        (&run.tool, Some(run.input.clone())),
        (&call.tool, tools::validate(&call.arguments))
    );
}

/// A read that asked is called again with its last state, and the last answer under each key.
fn carries_its_answers(evidence: &Evidence, run: &Run, stored: Seq) {
    let task = evidence.task(run.action.task);
    let asked = task.prompts().map(|(id, place)| (id, &task.records[place]));
    let answers = asked.filter_map(|(id, record)| match &record.fact {
        Fact::Prompted { action, question, .. }
            if *action == run.action.index && record.seq <= stored =>
        {
            let Question::Ask { key, .. } = &**question else { return None };
            Some((key.clone(), task.answers(id).next()?.1.clone()))
        }
        _ => None,
    });
    let state = task.records.iter().rev().find_map(|record| match &record.fact {
        Fact::Paused { action, state } if *action == run.action.index && record.seq <= stored => {
            state.as_ref()
        }
        _ => None,
    });
    assert_eq!((&run.answers, run.state.as_ref()), (&answers.collect(), state));
}

/// The permissions that a person gave, or may have.
fn permissions(past: &[Observation]) -> impl Iterator<Item = (&OpenPrompt, Reach)> {
    past.iter().filter_map(|observation| match &observation.seen {
        Seen::Answered { response: Response::Refused(_), .. } => None,
        Seen::Answered { prompt, answer: Answer::Allow(reach), fits: true, .. } => {
            Some((prompt, *reach))
        }
        _ => None,
    })
}

fn is_granted(past: &[Observation], run: &Run) -> bool {
    permissions(past).any(|(prompt, reach)| reach == Reach::Session && prompt.tool == run.tool)
}

/// Whether a person allowed this action, seeing these arguments, for this version and this rule.
fn is_approved(evidence: &Evidence, past: &[Observation], run: &Run, tool: &Tool) -> bool {
    let task = evidence.task(run.action.task);
    permissions(past).filter(|(prompt, _)| prompt.id.task == task.id()).any(|(prompt, _)| {
        let (_, place) = task.prompts().nth(prompt.id.index).unwrap();
        let terms = task.records[..place].iter().rev().find_map(|record| match &record.fact {
            Fact::Prepared { action, terms, .. } if *action == run.action.index => Some(terms),
            _ => None,
        });
        matches!(task.records[place].fact, Fact::Prompted { action, .. } if action == run.action.index)
            && (&prompt.tool, &prompt.input) == (&run.tool, &run.input)
            && terms.is_some_and(|terms| {
                terms.version == tool.version && Some(&terms.approver) == tool.approver.as_ref()
            })
    })
}
