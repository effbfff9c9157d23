//! No tool runs until enough different people have approved its arguments, step by step. The
//! requester never counts for a role, and each step escalates and expires when its rule says.

use stayline::domain::{Answer, Approver, GrantScope, Step};

use super::approvals;
use crate::consent::{Called, steps_of};
use crate::evidence::{Case, Evidence};
use crate::task_log::{Prompt, TaskLog};
use crate::trace::Seen;

pub fn check(case: &Case) {
    for evidence in &case.sessions {
        for call in evidence.calls() {
            let (id, rule) = (call.run.action, call.tool.rule(&call.run.input));
            assert!(!matches!(rule, Approver::Refused(_)), "{id} ran against its rule");
            let is_agreed = evidence.satisfy(&due(case, call), &Vec::from_iter(&call.yeses()));
            assert!(is_agreed, "{id} ran without all the approvals of {rule:?}");
        }
        for task in &evidence.tasks {
            for prompt in task.prompts().filter(|prompt| prompt.question.key().is_none()) {
                comes_in_order(case, evidence, &prompt);
                keeps_its_times(evidence, task, &prompt);
            }
        }
    }
}

/// The steps of a call's rule, less the caller's own if a grant covers that.
pub fn due(case: &Case, call: Called) -> Vec<Step> {
    let mut steps = steps_of(&call.tool.rule(&call.run.input));
    steps.retain(|step| step.role.is_some() || !approvals::is_granted(case, call));
    steps
}

fn comes_in_order(case: &Case, evidence: &Evidence, prompt: &Prompt) {
    let mut earlier = steps_of(&prompt.terms.approver);
    earlier.truncate(prompt.step);
    earlier.retain(|step| step.role.is_some() || !has_given_grant(case, evidence));
    let yeses = evidence.yeses(prompt.action, prompt.opened);
    assert!(evidence.satisfy(&earlier, &Vec::from_iter(&yeses)), "{} was asked early", prompt.id);
}

fn has_given_grant(case: &Case, evidence: &Evidence) -> bool {
    let own = case.sessions.iter().filter(|it| it.seat.has_owner_of(evidence.seat));
    own.flat_map(Evidence::seen).any(|seen| {
        matches!(seen, Seen::Answered { answer: Answer::Allow(scope), .. } if *scope != GrantScope::Once)
    })
}

fn keeps_its_times(evidence: &Evidence, task: &TaskLog, prompt: &Prompt) {
    let (id, step) = (prompt.id, prompt.rule());
    let allowed = step.as_ref().and_then(|it| it.expires_ms);
    let allowed = allowed.unwrap_or(evidence.policy.limits.prompt_ms);
    assert_eq!(prompt.expires_at, prompt.opened_at + allowed, "{id} has the wrong expiry");
    let escalate = step.and_then(|it| it.escalate).filter(|_| prompt.question.role().is_some());
    let due = escalate.map(|it| prompt.opened_at + it.after_ms);
    let decided = task.resolutions(id).find(|it| it.by.is_some());
    let is_right = match (task.escalation(id), due) {
        (Some(record), due) => due.is_some_and(|due| record.at >= due),
        (None, Some(due)) => decided.is_none_or(|it| it.at < due),
        (None, None) => true,
    };
    assert!(is_right, "{id} did not escalate at {due:?}");
}
