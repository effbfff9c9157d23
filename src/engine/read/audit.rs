//! Builds an action's report for the tenant's directory.

use std::rc::Rc;

use super::inbox;
use crate::domain::{
    ActionReport, Answer, AuditRow, AuditStep, Fact, Millis, Outcome, Rejection, Settlement,
    Settler, Terms, ToolResult, text_of,
};
use crate::engine::state::{ActionState, Record, Task, prepared};
use crate::text;

const RESULT_BYTES: usize = 4096;
/// Of each step's reason, since all the steps share one row.
const REASON_BYTES: usize = 1024;

pub fn report(task: &Task, index: usize) -> Option<ActionReport> {
    let mut report = ActionReport {
        action: task.action_id(index),
        actor_id: task.accepted.caller.actor_id.clone(),
        asked_at: task.asked_at()?,
        created_at: task.actions.get(index)?.created_at,
        version: task.journal.last()?.seq,
        item: inbox::item(task, index),
        audit: audit_row(task, index),
    };
    if task.erased {
        report.strip();
    }
    Some(report)
}

fn audit_row(task: &Task, index: usize) -> Option<AuditRow> {
    let action = task.actions.get(index).filter(|action| action.is_write())?;
    let prepared = action.prepared.as_ref()?;
    let mut prompts = task.prompts.iter().filter(|prompt| prompt.action == index);
    let asked = prompts.rfind(|prompt| prompt.question.key().is_none());
    let decision = asked.and_then(|prompt| prompt.resolution.as_ref());
    let dispatch = task
        .journal
        .iter()
        .find(|it| matches!(it.fact, Fact::Dispatched { action, .. } if action == index));
    let result = action.last_result.as_ref().filter(|_| action.outcome().is_some());
    Some(AuditRow {
        id: task.action_id(index),
        task_id: task.id(),
        tool_name: action.call.tool.clone(),
        tool_args: Some(prepared.terms.input.clone()),
        subject: prepared.terms.subject.clone(),
        prepared_hash: prepared.hash.clone(),
        idempotency_key: dispatch.map(|_| task.idempotency_key(index)),
        requested_by: task.accepted.caller.actor_id.clone(),
        requested_at: action.created_at,
        role: asked.and_then(|prompt| prompt.question.role()).map(String::from),
        approved: decision.map(|decision| decision.answer != Answer::Deny),
        decided_by: decision.and_then(|decision| decision.by.clone()),
        decided_at: decision.map(|decision| decision.at),
        reason: decision.and_then(|decision| decision.reason.clone()),
        dispatched_at: dispatch.map(|record| record.at),
        outcome: match action.state() {
            ActionState::Checking | ActionState::Blocked { .. } => "prepared",
            ActionState::AwaitingAnswer => "awaiting_approval",
            ActionState::Dispatched { .. } | ActionState::Pending { .. } => "executing",
            ActionState::Unknown { .. } => Outcome::Unknown.name(),
            ActionState::Settled(outcome) => outcome.name(),
        }
        .into(),
        result: result.map(|result| text::cut(&text_of(&result.parts), RESULT_BYTES).into()),
        settlements: task.settlements(index).map(settlement).collect(),
        preview: prepared.terms.preview.clone(),
        steps: steps(task, index),
        rejection: task.rejection(index),
    })
}

fn steps(task: &Task, index: usize) -> Vec<AuditStep> {
    let mut steps: Vec<AuditStep> = Vec::new();
    let (mut current, mut was_asked) = (None::<(&Terms, &Rc<str>)>, false);
    for Record { at, fact, .. } in
        task.journal.iter().filter(|it| task.action_of(&it.fact) == Some(index))
    {
        let prompt =
            |index: &usize| task.prompts.get(*index).filter(|it| it.question.key().is_none());
        let role = |index| Some(prompt(index)?.question.role()?.to_owned());
        let brief = |reason: &Option<String>| {
            reason.as_ref().map(|it| text::brief(it, REASON_BYTES).into())
        };
        let prepared_hash = current.map(|(_, hash)| hash.clone()).unwrap_or_default();
        let step = |kind: &str| AuditStep {
            kind: kind.into(),
            at: *at,
            prepared_hash,
            ..AuditStep::default()
        };
        match fact {
            Fact::Prompted { question, .. } => was_asked |= question.key().is_none(),
            Fact::Prepared { terms, hash, .. } => {
                let old = current.replace((terms, hash));
                let is_edit = steps
                    .last()
                    .is_some_and(|it| it.kind == "edited" && it.prepared_hash.is_empty());
                let Some((old, _)) = old.filter(|old| is_edit || was_asked && old.1 != hash) else {
                    continue;
                };
                let step = steps.pop_if(|_| is_edit).unwrap_or_else(|| step("void"));
                let (prepared_hash, changes) = (hash.clone(), prepared::changes(old, terms));
                steps.push(AuditStep { prepared_hash, changes, ..step });
            }
            // Its approval came just before, and its terms come next.
            Fact::Edited(..) if let Some(last) = steps.last_mut() => {
                (last.kind, last.prepared_hash) = ("edited".into(), Rc::default())
            }
            Fact::Seconded(index, it) => steps.push(AuditStep {
                role: role(index),
                by: Some(it.by.clone()),
                reason: brief(&it.reason),
                surface: it.surface.clone(),
                ..step("approved")
            }),
            Fact::Resolved { prompt: index, answer, by, reason, surface }
                if let Some(prompt) = prompt(index) =>
            {
                let step = step(match prompt.rejection(by.is_some(), *at) {
                    _ if *answer != Answer::Deny => "approved",
                    Rejection::Denied => "denied",
                    Rejection::Expired => "expired",
                    _ => "withdrawn",
                });
                let (by, reason, surface) = (by.clone(), brief(reason), surface.clone());
                steps.push(AuditStep { role: role(index), by, reason, surface, ..step });
            }
            Fact::Escalated(index) => {
                let role = prompt(index).and_then(|it| it.escalated_to()).map(String::from);
                steps.push(AuditStep { role, ..step("escalated") });
            }
            Fact::OverQuota(_, excesses) => {
                let keys = Vec::from_iter(excesses.iter().map(|it| it.quota.key.as_str()));
                steps.push(AuditStep {
                    reason: brief(&Some(keys.join(", "))),
                    ..step("over_quota")
                });
            }
            _ => {}
        }
    }
    steps
}

fn settlement((at, result, by): (Millis, &ToolResult, &Settler)) -> Settlement {
    let (source, by, reason) = match by {
        Settler::Tool | Settler::Rule(_) | Settler::Repeat(_) => ("tool", None, None),
        Settler::Reconcile => ("reconcile", None, None),
        Settler::Host { actor } => ("host", Some(actor.clone()), None),
        Settler::Operator { actor, reason } => ("operator", Some(actor.clone()), reason.clone()),
    };
    Settlement { outcome: result.outcome, at, source: source.into(), by, reason }
}
