//! How an action ends: with its tool's result, or with none.

use std::rc::Rc;

use super::{files, handoff, hold, prompt, quota, siblings};
use crate::domain::{
    ActionId, Entry, Fact, Outcome, Part, Rejection, Settler, ToolResult, bounded,
};
use crate::engine::commit::{SessionWriter, ToolOutcome, Transaction};
use crate::engine::error::LogResult;
use crate::engine::read::secret;
use crate::engine::state::{Action, ActionState, EffectId, Task};
use crate::limits::LONGEST_WAIT;
use crate::text;

/// How much of a write's arguments is kept for restating it.
const RESTATED_ARGUMENT_BYTES: usize = 400;

pub fn ran(
    session: &mut SessionWriter,
    effect: EffectId,
    id: ActionId,
    ran: ToolOutcome,
) -> LogResult {
    session.tx.forget_orphan(effect);
    let (is_awaited, index) = (session.end_effect(effect, id), id.index);
    let is_handed_off = session.view().handoff().is_some();
    // A tool may outlast its task's erasure.
    let Some((tx, task)) = session.reopen(id.task)? else { return Ok(()) };
    let action = task.action(index)?;
    let is_write = action.is_dispatched_write();
    match ran {
        _ if !is_awaited && !action.takes_late_result() => Ok(()),
        ToolOutcome::Returned(parts) => {
            settle_as(tx, task, index, Outcome::Confirmed, parts, Settler::Tool)
        }
        ToolOutcome::Refused(parts) => {
            settle_as(tx, task, index, Outcome::Failed, parts, Settler::Tool)
        }
        ToolOutcome::HandOff(request) => handoff::open(tx, task, index, request, is_handed_off),
        _ if !is_awaited => Ok(()),
        ToolOutcome::NeedsInput { questions, state } if !is_write => {
            prompt::pause(tx, task, index, questions, state)
        }
        ToolOutcome::NeedsTask(state) if !is_write => {
            prompt::pause(tx, task, index, Vec::new(), state)
        }
        ToolOutcome::Pending { timeout_ms } => {
            let deadline = tx.now + timeout_ms.min(LONGEST_WAIT);
            tx.record(task, Fact::Pending { action: index, deadline });
            defer(tx, task, index, "This has started, and its result will come later.")?;
            if task.cancel_requested { cancel_actions(tx, task) } else { Ok(()) }
        }
        _ => lose(tx, task, index, "The tool failed unexpectedly."),
    }
}

pub fn time_out(tx: &mut Transaction, task: &mut Task) -> LogResult {
    let is_overdue = |action: &Action| match action.state() {
        ActionState::Pending { deadline } => deadline <= tx.now,
        ActionState::Unknown { .. } | ActionState::Settled(_) => false,
        _ => action.effect.is_some_and(|(_, deadline)| deadline <= tx.now),
    };
    let overdue = task.actions_where(&is_overdue);
    for index in overdue {
        let action = task.action(index)?;
        let has_preview = tx.policy.tool(&action.call.tool).is_some_and(|it| it.has_preview);
        if has_preview && action.state() == ActionState::Checking {
            let why = "This was not run: what it would do could not be read in time.";
            reject(tx, task, index, Rejection::Void, why)?;
        } else {
            lose(tx, task, index, "The tool timed out.")?;
        }
    }
    Ok(())
}

pub fn cancel_actions(tx: &mut Transaction, task: &mut Task) -> LogResult {
    for index in task.actions_where(&|it| it.outcome().is_none() && !it.is_dispatched_write()) {
        let why = vec![Part::Text("The task was stopped before this finished.".into())];
        settle_as(tx, task, index, Outcome::Canceled, why, Settler::Rule(Rejection::Withdrawn))?;
    }
    Ok(())
}

/// Settles an action that gave no result of its own.
pub fn lose(tx: &mut Transaction, task: &mut Task, index: usize, why: &str) -> LogResult {
    if task.action(index)?.is_dispatched_write() {
        let warning = "The outcome is unknown: it may have taken effect. Do not try it again.";
        settle(tx, task, index, Outcome::Unknown, &format!("{why} {warning}"))
    } else {
        settle(tx, task, index, Outcome::Failed, why)
    }
}

/// Tells the model that an action will wait a long time, so that the turn can go on without it.
pub fn defer(tx: &mut Transaction, task: &mut Task, index: usize, why: &str) -> LogResult {
    let action = task.action(index)?;
    if action.last_result.is_some() {
        return Ok(());
    }
    let prompt = task.open_prompts().map(|(_, prompt)| prompt).find(|it| it.action == index);
    let handed_to = action.open_handoff().map(|handoff| &*handoff.request.role);
    let role = prompt.and_then(|prompt| prompt.question.role()).or(handed_to).map(String::from);
    let ahead = siblings::ahead_of(task, action).and_then(|ahead| ahead.deferred.as_ref());
    let expires_at = match (prompt, action.state(), ahead) {
        (Some(prompt), ..) => prompt.expires_at,
        (_, ActionState::Pending { deadline }, _) => deadline,
        (.., ahead) => ahead.map_or(0, |ahead| ahead.expires_at),
    };
    let text = format!("{why} You will be told how it ends. Do not call it again.");
    let result = result(task, action, Outcome::Waiting, vec![Part::Text(text)]);
    tx.record(task, Fact::Deferred { action: index, result, role, expires_at });
    Ok(())
}

pub fn settle(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    outcome: Outcome,
    text: &str,
) -> LogResult {
    settle_as(tx, task, index, outcome, vec![Part::Text(text.into())], Settler::Tool)
}

pub fn reject(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    rejection: Rejection,
    text: &str,
) -> LogResult {
    let parts = vec![Part::Text(text.into())];
    settle_as(tx, task, index, Outcome::Rejected, parts, Settler::Rule(rejection))
}

pub fn settle_as(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    outcome: Outcome,
    parts: Vec<Part>,
    by: Settler,
) -> LogResult {
    if let Some((effect, _)) = task.action_mut(index)?.effect.take() {
        tx.stop(effect);
    }
    let action = task.action(index)?;
    // A repeat's result was cut when it was first stored.
    let mut parts =
        if matches!(by, Settler::Repeat(_)) { parts } else { bounded(parts, tx.limits) };
    // A deleted task's files went with its session.
    parts.retain(|it| !matches!(it, Part::File(_)) || tx.log().is_current(task.id().seq));
    files::keep(tx, task.id().seq, &parts);
    let (result, held) = (result(task, action, outcome, parts), action.is_unsettled());
    let before = action.outcome();
    let fact = match action.last_result {
        Some(_) => Fact::SettledLate { action: index, result, by },
        None => Fact::Settled { action: index, result, by },
    };
    tx.record(task, fact);
    if held && outcome != Outcome::Unknown {
        hold::release_all(tx, task, index)?;
    }
    quota::settle(tx, task, index, before)?;
    if task.ending().is_some() {
        task.settled_after_end.push(index);
    }
    if secret::has_secret(task, index) {
        forget_secrets(tx, task)?;
    }
    Ok(())
}

fn result(task: &Task, action: &Action, outcome: Outcome, parts: Vec<Part>) -> Rc<ToolResult> {
    // A write is worth restating once it was dispatched, or the model was told that it may be.
    let of_note =
        action.was_dispatched || action.last_result.is_some() || outcome == Outcome::Waiting;
    let written = action.terms().filter(|terms| of_note && terms.writes());
    Rc::new(ToolResult {
        call_id: action.call.id.clone(),
        tool: action.call.tool.clone(),
        outcome,
        parts: if task.erased { Vec::new() } else { parts },
        wrote: written.map(|terms| text::brief(terms.input.text(), RESTATED_ARGUMENT_BYTES).into()),
        edited: action.edits.last().filter(|_| !task.erased).map(|edit| edit.fields.clone()),
    })
}

/// Takes the masked answers of ended actions out of memory and out of the log.
fn forget_secrets(tx: &mut Transaction, task: &mut Task) -> LogResult {
    let redacted = secret::redacted(task);
    let replacement = |entry: &Entry| redacted.iter().find(|it| it.seq == entry.seq).cloned();
    let entries = task.to_entries().map(|entry| replacement(&entry).unwrap_or(entry));
    task.replace_facts(entries.collect());
    redacted.into_iter().try_for_each(|entry| tx.rewrite(entry))
}
