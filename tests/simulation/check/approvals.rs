//! A write runs at most once, and a tool runs only on terms that were agreed.

use stayline::domain::{
    Answer, Approver, Fact, GrantScope, Question, Seq, ToolEffect, ToolVersion,
};
use stayline::engine::Run;

use crate::agent::Tool;
use crate::consent::Called;
use crate::evidence::{Case, Evidence};
use crate::people::Seat;
use crate::task_log::TaskLog;
use crate::trace::{Observation, Seen};

pub fn check(case: &Case) {
    case.sessions.iter().for_each(|evidence| check_session(case, evidence));
    for Observation { seen, .. } in &case.trace {
        let Seen::Granted { seat, tool } = seen else { continue };
        assert!(asked_for_grant(case.session(*seat), tool), "no one asked to grant {tool:?}");
    }
}

fn asked_for_grant(evidence: &Evidence, ToolVersion { tool, version }: &ToolVersion) -> bool {
    evidence.seen().any(|seen| {
        matches!(seen, Seen::Answered { prompt, answer: Answer::Allow(GrantScope::Project), .. }
            if prompt.tool == *tool
                && evidence.task(prompt.id.task).prompt(prompt.id).terms.version == *version)
    })
}

fn check_session(case: &Case, evidence: &Evidence) {
    let mut earlier: Vec<(&Run, &Tool)> = Vec::new();
    for call @ Called { task, run, tool, moment, .. } in evidence.calls() {
        let (id, stored) = (run.action, &moment.stored);
        earlier.push((run, tool));
        let runs = Vec::from_iter(earlier.iter().filter(|(other, _)| other.action == id));
        let writes = runs.iter().any(|(_, tool)| tool.effect == ToolEffect::Write);
        assert!(!writes || runs.len() == 1, "{id} writes, and ran twice");
        let dispatches = task.dispatches(id).filter(|record| record.seq <= *stored).count();
        assert!(dispatches >= runs.len(), "{id} ran before its dispatch was stored");
        assert_eq!(run.tool, task.actions().nth(id.index).unwrap().1.tool);
        carries_its_answers(task, run, *stored);
        let agreed = match &tool.approver {
            Approver::Refused(_) => false,
            Approver::Nobody => true,
            // No one prompt stands for these, and `steps` judges them.
            Approver::Steps(_) => true,
            _ if task.last_edit(id, *stored).is_some() => true,
            Approver::Caller if is_granted(case, call) => true,
            _ => is_approved(evidence, task, run, tool, *stored),
        };
        assert!(agreed, "{id} ran without approval, under {tool:?}");
    }
}

/// Whether the caller has agreed to every call of this tool.
pub fn is_granted(case: &Case, Called { evidence, task, run, tool, moment }: Called) -> bool {
    is_granted_here(evidence, task, run, tool, moment.stored)
        || is_granted_everywhere(case, evidence.seat, task, run, tool, moment)
}

/// A read that asked is called again with its last state, and every answer so far.
fn carries_its_answers(task: &TaskLog, run: &Run, stored: Seq) {
    let (mut answers, mut state) = (Vec::new(), None);
    for record in task.records.iter().filter(|record| record.seq <= stored) {
        match &record.fact {
            Fact::Called(direct) => {
                (answers, state) = (direct.answers.clone(), direct.state.clone())
            }
            Fact::Paused { action, state: saved, unanswerable } if *action == run.action.index => {
                answers.extend_from_slice(unanswerable);
                state.clone_from(saved);
            }
            _ => {}
        }
    }
    let asked = task.prompts().filter(|it| it.action == run.action && it.opened <= stored);
    answers.extend(asked.filter_map(|prompt| {
        Some((prompt.question.key()?.into(), task.resolutions(prompt.id).next()?.answer.clone()))
    }));
    // A tool is given the responses to its requests apart from the answers to its asks.
    answers.sort_by_key(|(_, answer)| matches!(answer, Answer::Response(_)));
    assert_eq!((&run.answers, &run.state), (&answers, &state));
}

/// Whether the caller allowed this version of the tool for this generation of the session.
fn is_granted_here(
    evidence: &Evidence,
    task: &TaskLog,
    run: &Run,
    tool: &Tool,
    stored: Seq,
) -> bool {
    evidence.trace.iter().take_while(|it| it.stored <= stored).any(|it| {
        matches!(&it.seen, Seen::Answered { prompt, answer: Answer::Allow(GrantScope::Session), response, .. }
            if prompt.tool == run.tool
                && evidence.task(prompt.id.task).prompt(prompt.id).terms.version == tool.version
                && response.may_have_happened()
                && evidence.task(prompt.id.task).deleted == task.deleted)
    })
}

/// Whether the caller had a grant at some time between the model's call and the tool's.
fn is_granted_everywhere(
    case: &Case,
    seat: Seat,
    task: &TaskLog,
    run: &Run,
    Tool { version, .. }: &Tool,
    call: &Observation,
) -> bool {
    let (_, _, reply) = task.actions().nth(run.action.index).unwrap();
    let is_ours = |other: &Seat| other.has_owner_of(seat);
    case.before(call).fold(false, |granted, it| match &it.seen {
        Seen::Granted { seat, tool }
            if is_ours(seat) && (&tool.tool, &tool.version) == (&run.tool, version) =>
        {
            true
        }
        Seen::Revoked { seat, tool } if is_ours(seat) && it.at < reply.at => {
            granted && tool.is_some_and(|tool| tool != run.tool)
        }
        _ => granted,
    })
}

/// Whether the one that the rule names allowed this action, with these arguments and this version.
/// Other checkers see to it that each stored answer was really given, by someone entitled to.
fn is_approved(evidence: &Evidence, task: &TaskLog, run: &Run, tool: &Tool, stored: Seq) -> bool {
    let question = match &tool.approver {
        Approver::Role(role) if !evidence.policy.single_user => {
            Question::Approval { role: role.clone() }
        }
        _ => Question::Permission,
    };
    task.prompts().filter(|prompt| prompt.action == run.action).any(|prompt| {
        let (terms, mut answers) = (prompt.terms, task.resolutions(prompt.id));
        *prompt.question == question
            && (&terms.input, &terms.version, &terms.approver)
                == (&run.input, &tool.version, &tool.approver)
            && answers.any(|it| it.seq <= stored && matches!(it.answer, Answer::Allow(_)))
    })
}
