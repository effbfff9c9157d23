//! Opening and closing prompts.

use std::rc::Rc;

use super::{outcome, rounds};
use crate::domain::{Answer, Decider, Fact, Outcome, Part, Question, Settler, Step};
use crate::engine::commit::Transaction;
use crate::engine::error::LogResult;
use crate::engine::read::inbox;
use crate::engine::state::{Prompt, Task};
use crate::json::Json;

/// Asks one step of an action's approval.
pub fn open_step(
    tx: &mut Transaction,
    task: &mut Task,
    action: usize,
    question: Question,
    (step, Step { expires_ms, .. }): (usize, Step),
) -> LogResult {
    let expires_at = tx.now + expires_ms.unwrap_or(tx.limits.prompt_ms);
    tx.record(task, Fact::Prompted { action, question: Rc::new(question), expires_at, step });
    refuse_unattended(tx, task)
}

fn refuse_unattended(tx: &mut Transaction, task: &mut Task) -> LogResult {
    if task.attended {
        return Ok(());
    }
    refuse(tx, task, "This needs approval, and no one was there to ask.", &is_for_owner)
}

/// Parks a read until its questions are answered.
pub fn pause(
    tx: &mut Transaction,
    task: &mut Task,
    action: usize,
    questions: Vec<Question>,
    state: Option<Json>,
) -> LogResult {
    let client = (task.accepted.options.can_answer.as_deref(), task.accepted.options.runs_tools);
    match rounds::sort_questions(questions, task.action(action)?.rounds, client, tx.limits) {
        Ok(round) => {
            tx.record(task, Fact::Paused { action, state, unanswerable: round.refused });
            let expires_at = tx.now + tx.limits.prompt_ms;
            for question in round.open.into_iter().map(Rc::new) {
                tx.record(task, Fact::Prompted { action, question, expires_at, step: 0 });
            }
            refuse_unattended(tx, task)
        }
        Err(why) => outcome::settle(tx, task, action, Outcome::Failed, why),
    }
}

/// Refuses a task's prompts to its owner, now and later. Otherwise the task could keep asking, and
/// block the owner's new message.
pub fn unattend(tx: &mut Transaction, task: &mut Task) -> LogResult {
    if !task.attended {
        return Ok(());
    }
    tx.record(task, Fact::Unattended);
    refuse(tx, task, "The user moved on without approving this.", &is_for_owner)
}

pub fn expire(tx: &mut Transaction, task: &mut Task) -> LogResult {
    let now = tx.now;
    refuse(tx, task, "No one approved this in time.", &|prompt| prompt.expires_at <= now)
}

pub fn escalate(tx: &mut Transaction, task: &mut Task) {
    let due =
        task.open_prompts().filter(|(_, it)| it.escalates_at().is_some_and(|at| at <= tx.now));
    for index in Vec::from_iter(due.map(|(index, _)| index)) {
        tx.record(task, Fact::Escalated(index));
    }
}

fn is_for_owner(prompt: &Prompt) -> bool {
    prompt.question.role().is_none()
}

/// Denies or cancels the open prompts that pass `test`, with no decider recorded.
pub fn refuse(
    tx: &mut Transaction,
    task: &mut Task,
    why: &str,
    test: &dyn Fn(&Prompt) -> bool,
) -> LogResult {
    let mut refusals = refusals(task, test).into_iter();
    refusals.try_for_each(|(index, answer)| resolve(tx, task, index, answer, None, why))
}

/// Closes the prompts of an action that is being settled without them.
pub fn withdraw(tx: &mut Transaction, task: &mut Task, action: usize) {
    for (prompt, answer) in refusals(task, &|prompt| prompt.action == action) {
        tx.record(task, Fact::Resolved { prompt, answer, by: None, reason: None, surface: None });
    }
}

fn refusals(task: &Task, test: &dyn Fn(&Prompt) -> bool) -> Vec<(usize, Answer)> {
    let open = task.open_prompts().filter(|(_, prompt)| test(prompt));
    open.map(|(index, prompt)| (index, prompt.question.refusal())).collect()
}

/// Takes a person's answer. It closes the prompt, unless its step needs more approvals.
pub fn answer(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    answer: Answer,
    decider: Decider,
) -> LogResult {
    let is_own = is_for_owner(task.prompt(index)?);
    if answer != Answer::Deny
        && !is_own
        && inbox::progress(task, index).is_some_and(|it| it.needed > 1)
    {
        tx.record(task, Fact::Seconded(index, Rc::new(decider)));
        return Ok(());
    }
    let denied = if is_own { "The user denied this." } else { "Staff denied this." };
    let denial = format!("{denied} {}", decider.reason.as_deref().unwrap_or_default());
    resolve(tx, task, index, answer, Some(decider), denial.trim_end())
}

/// Closes a prompt. `denial` is what the model is told if the answer is no.
pub fn resolve(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    answer: Answer,
    decider: Option<Decider>,
    denial: &str,
) -> LogResult {
    let prompt = task.prompt(index)?;
    // The audit must not read as if staff had turned down a request that was withdrawn.
    let is_canceled = task.cancel_requested && !is_for_owner(prompt);
    let outcome = if is_canceled { Outcome::Canceled } else { Outcome::Rejected };
    let why = Settler::Rule(prompt.rejection(decider.is_some(), tx.now));
    let (action, is_denied) = (prompt.action, answer == Answer::Deny);
    let (by, reason, surface) =
        decider.map(|it| (Some(it.by), it.reason, it.surface)).unwrap_or_default();
    tx.record(task, Fact::Resolved { prompt: index, answer, by, reason, surface });
    if !is_denied {
        return Ok(());
    }
    outcome::settle_as(tx, task, action, outcome, vec![Part::Text(denial.into())], why)
}
