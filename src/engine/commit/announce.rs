//! Turns facts into outbox messages for the tenant's directories and `onEvent`.

use super::transaction::Transaction;
use crate::domain::{
    Answer, Briefing, EndedTurn, Ending, Fact, HandoffStep, HookEvent, InboxItem, ItemKind,
    OpenPrompt, OpenedPrompt, OutboxMessage, Outcome, Question, Settler, ShownSpend, Spend, Usage,
    UsageReport, Work,
};
use crate::engine::read::{TaskView, audit, event, inbox};
use crate::engine::state::{Record, Task};
use crate::json::Json;
use crate::text;

/// An event must fit in a row, however its text is escaped.
const ANSWER_BYTES: usize = 256 * 1024;

/// The messages for the fact just applied. `before` is the action's inbox item before that fact.
pub fn messages(
    tx: &Transaction,
    task: &Task,
    fact: &Fact,
    before: Option<InboxItem>,
) -> Vec<OutboxMessage> {
    let action = task.action_of(fact).and_then(|index| Some((index, task.actions.get(index)?)));
    let after = action.and_then(|(index, _)| inbox::item(task, index));
    let has_moved = before.as_ref().map(|item| item.id) != after.as_ref().map(|item| item.id)
        || matches!(fact, Fact::Seconded(..) | Fact::Escalated(_) | Fact::Handoff { .. });
    let is_milestone = |was_asked: bool| match fact {
        Fact::Dispatched { .. } | Fact::Settled { .. } | Fact::SettledLate { .. } => true,
        Fact::Prepared { .. } | Fact::Prompted { .. } | Fact::Resolved { .. } => was_asked,
        _ => false,
    };
    let mut report = action
        .filter(|(_, action)| {
            has_moved
                || is_milestone(action.deferred.is_some()) && action.is_write() && !action.is_repeat
        })
        .and_then(|(index, _)| audit::report(task, index));

    // A single user is their own staff, so a handoff goes to their own queue.
    let own = report.iter_mut().filter_map(|it| it.item.as_mut()).filter(|_| tx.policy.single_user);
    own.filter(|item| item.kind == ItemKind::Handoff).for_each(|item| item.role = None);

    let mut messages = Vec::from_iter(report.map(|it| OutboxMessage::Action(Box::new(it))));
    if tx.policy.has_hook {
        let events = inbox_event(tx, task, fact, before, after).into_iter();
        for mut event in events.chain(optional_event(tx, task, fact)) {
            if task.erased {
                event.strip();
            }
            messages.push(OutboxMessage::Event(Box::new(event)));
        }
    }
    if tx.policy.keeps_usage && matches!(fact, Fact::TurnEnded { .. }) {
        messages.extend(usage_report(tx, task).map(OutboxMessage::Usage));
    }
    messages
}

fn bare_event(tx: &Transaction, task: &Task, kind: &str, outcome: Option<&str>) -> HookEvent {
    let owner = tx.owner.as_ref().filter(|owner| owner.listed);
    HookEvent {
        id: format!("event_{}_{}", task.id(), task.journal.len()),
        kind: kind.to_owned(),
        tenant_id: task.accepted.caller.tenant_id.clone(),
        actor_id: task.accepted.caller.actor_id.clone(),
        session: owner.and_then(|owner| owner.name.clone()),
        task_id: task.id(),
        item: None,
        outcome: outcome.map(String::from),
        turn: None,
        prompt: None,
    }
}

fn inbox_event(
    tx: &Transaction,
    task: &Task,
    fact: &Fact,
    before: Option<InboxItem>,
    after: Option<InboxItem>,
) -> Option<HookEvent> {
    let has_deferred = || task.actions.iter().any(|action| action.deferred.is_some());
    let outcome = || Some(task.actions.get(task.action_of(fact)?)?.outcome()?.name());
    let was_absent =
        |index| task.settlements(index).any(|(_, it, _)| it.outcome == Outcome::Absent);
    let (kind, item, outcome) = match (before, after, fact) {
        (_, _, Fact::Ended(ending)) if has_deferred() => {
            ("task.ended", None, Some(ending.state().name()))
        }
        (_, item, Fact::Handoff { step, .. }) => {
            let kind = match step {
                HandoffStep::Opened(_) => "handoff.opened",
                HandoffStep::Claimed(_) => "handoff.claimed",
                HandoffStep::Returned => "handoff.returned",
                HandoffStep::Heard => "handoff.message",
                HandoffStep::Answered => return None,
            };
            (kind, item, None)
        }
        (Some(item), None, Fact::SettledLate { by, .. }) if item.kind == ItemKind::Handoff => {
            let how = match by {
                _ if task.cancel_requested => "withdrawn",
                Settler::Operator { .. } | Settler::Host { .. } => "released",
                _ => "expired",
            };
            ("handoff.closed", Some(item), Some(how))
        }
        (_, item, Fact::Escalated(_)) => ("approval.escalated", item, None),
        (None, Some(item), _) if item.kind == ItemKind::Approval => {
            ("approval.opened", Some(item), None)
        }
        (None, Some(item), _) => ("outcome.unknown", Some(item), None),
        (Some(item), None, Fact::Resolved { answer, by, .. }) => {
            let decision = match (answer, by) {
                (Answer::Allow(_), _) => "approved",
                (_, Some(_)) => "denied",
                (_, None) => "lapsed",
            };
            ("approval.closed", Some(item), Some(decision))
        }
        (item @ Some(_), None, _) => ("outcome.settled", item, outcome()),
        (None, None, Fact::SettledLate { action, .. }) if was_absent(*action) => {
            ("outcome.settled", None, outcome())
        }
        _ => return None,
    };
    Some(HookEvent { item, ..bare_event(tx, task, kind, outcome) })
}

/// An event that the agent must opt in to.
fn optional_event(tx: &Transaction, task: &Task, fact: &Fact) -> Option<HookEvent> {
    let wanted = |kind: &str, outcome| {
        tx.policy.events.iter().any(|it| it == kind).then(|| bare_event(tx, task, kind, outcome))
    };
    match fact {
        Fact::TurnEnded { ending, .. } if task.accepted.work != Work::Clear => {
            let event = wanted("turn.ended", Some(ending.state().name()))?;
            // The application knows what it appended, and a message to staff has no answer yet.
            let last = &task.journal.iter().nth_back(1)?.fact;
            if matches!(last, Fact::UserMessage(_)) && task.handoff().is_none() {
                return None;
            }
            Some(HookEvent { turn: Some(Json::of(&ended_turn(task, *ending))), ..event })
        }
        Fact::Prompted { question, .. } if task.attended && !question.is_tool() => {
            let event = wanted("prompt.opened", None)?;
            let prompt = TaskView::from(task).owner_prompt(task.prompts.len().checked_sub(1)?)?;
            // The same fact may also open an inbox item.
            let (id, prompt) = (event.id + "_prompt", Some(Json::of(&opened_prompt(prompt))));
            Some(HookEvent { id, prompt, ..event })
        }
        _ => None,
    }
}

fn opened_prompt(
    OpenPrompt { id, question, tool, input, briefing, expires_at, .. }: OpenPrompt,
) -> OpenedPrompt {
    let Briefing { preview, changes, .. } = briefing;
    let ask = if let Question::Ask { ask, .. } = &*question { Some(ask.clone()) } else { None };
    OpenedPrompt { id, tool_name: tool, tool_args: input, ask, preview, changes, expires_at }
}

fn ended_turn(task: &Task, ending: Ending) -> EndedTurn {
    let (spends, mut usage) = (spends(task), Usage::default());
    spends.iter().for_each(|spend| usage += spend.usage);
    let model = spends.iter().rev().find_map(|spend| spend.model.as_ref());
    EndedTurn {
        answer: Some(text::cut(&event::answer_from(task, turn_start(task)), ANSWER_BYTES).into()),
        output: task.output().filter(|it| it.text().len() <= ANSWER_BYTES).cloned(),
        author: task.journal.iter().nth_back(1).and_then(|it| it.fact.post()?.author().cloned()),
        error: ending.failure(),
        usage: Json::of(&ShownSpend::from((usage, model))),
        microdollars: usage.microdollars,
    }
}

fn usage_report(tx: &Transaction, task: &Task) -> Option<UsageReport> {
    let (owner, spends) = (tx.owner.as_ref()?, spends(task));
    (!spends.is_empty()).then(|| UsageReport {
        source: format!("{}.{}", owner.address, owner.epoch),
        version: tx.head.last,
        at: tx.now,
        actor_id: owner.actor_id.clone(),
        spends,
    })
}

/// Where the task's last turn begins in its journal.
fn turn_start(task: &Task) -> usize {
    task.journal.iter().rposition(|record| record.fact.begins_turn()).unwrap_or(0)
}

/// What that turn spent on each model, the last called last.
fn spends(task: &Task) -> Vec<Spend> {
    let mut spends: Vec<Spend> = Vec::new();
    let attempts = task.journal.iter().skip(turn_start(task));
    for (mut usage, model) in attempts.filter_map(|Record { fact, .. }| fact.spent()) {
        if let Some(place) = spends.iter().position(|it| it.model.as_ref() == model) {
            usage += spends.remove(place).usage;
        }
        if usage.total() > 0 {
            spends.push(Spend { model: model.cloned(), usage });
        }
    }
    spends
}
