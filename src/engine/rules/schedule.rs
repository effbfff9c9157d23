//! Running what is due, and computing the next deadline.

use super::{
    attempt, budget, capacity, handoff, index, outcome, prompt, reconcile, report, retention,
    retry, turn,
};
use crate::domain::{Fact, Millis};
use crate::engine::commit::{SessionWriter, Transaction};
use crate::engine::error::LogResult;
use crate::engine::policy::Policy;
use crate::engine::state::{Action, ActionState, Phase, SessionState, Task};
use crate::limits::LONGEST_WAIT;

/// After a restart: model calls and reads are retried, and running writes become unknown.
pub fn recover(SessionWriter { tasks, tx, .. }: &mut SessionWriter) -> LogResult {
    for task in tasks.iter_mut().filter(|task| task.is_in_flight()) {
        attempt::lose_attempt(tx, task);
        tx.record(task, Fact::Restarted);
        for index in task.actions_where(&Action::is_running) {
            outcome::lose(tx, task, index, "The server restarted while the tool was running.")?;
        }
    }
    Ok(())
}

/// Moves every task as far as it can go without outside input, and commits. Nothing is then left to
/// do before the next [`deadline`], so a reader need not run the rules.
pub fn run(session: &mut SessionWriter) -> LogResult {
    loop {
        let commits = session.tx.commits();
        advance(session)?;
        session.commit()?;
        // Expiry reads the log, so it comes after a commit.
        while retention::expire(session)? {
            session.commit()?;
        }
        if session.tx.commits() == commits {
            return Ok(());
        }
    }
}

fn advance(session: &mut SessionWriter) -> LogResult {
    for task in session.tasks.iter_mut() {
        prompt::expire(&mut session.tx, task)?;
        prompt::escalate(&mut session.tx, task);
        handoff::time_out(&mut session.tx, task)?;
        outcome::time_out(&mut session.tx, task)?;
        reconcile::time_out(&mut session.tx, task);
    }
    let is_handed_off = session.view().handoff().is_some();
    capacity::start_actions(session, is_handed_off)?;
    report::start_reports(session)?;
    let SessionWriter { tasks, tx, .. } = session;
    tasks.iter_mut().try_for_each(|task| advance_task(tx, task, is_handed_off))?;
    while !tasks.iter().any(Task::has_turn) {
        let is_awaited =
            tasks.iter().any(|it| it.queued().is_some() && it.accepted.options.exclusive);
        let has_edit = tasks.iter().any(|it| it.is_in_queue() && it.accepted.rewinds.is_some());
        let is_next = |it: &&mut Task| match it.queued() {
            // An edit would hide a post that went ahead of it.
            Some(_) => !has_edit || it.is_in_queue(),
            // A report needs the model, so it waits for the handoff to end.
            None => it.wants_turn() && !is_handed_off,
        };
        let Some(task) = tasks.iter_mut().find(is_next) else { break };
        if is_awaited && task.queued().is_none() {
            prompt::unattend(tx, task)?;
        }
        turn::take(tx, task)?;
        advance_task(tx, task, is_handed_off)?;
    }
    budget::expire(tx, tasks);
    tasks.iter_mut().try_for_each(|task| index::update(tx, task))
}

fn advance_task(tx: &mut Transaction, task: &mut Task, is_handed_off: bool) -> LogResult {
    attempt::advance(tx, task, is_handed_off)?;
    turn::conclude(tx, task);
    // A listing's version is its entry, so a task that may yet get the turn is indexed last.
    if task.wants_turn() { Ok(()) } else { index::update(tx, task) }
}

/// When the rules must next run, even if nothing else happens.
pub fn deadline(state: &SessionState, policy: &Policy, now: Millis) -> Option<Millis> {
    let SessionState { owner, head, outbox, tasks, .. } = state;
    let owner = owner.as_ref()?;
    // The watchdog alarm resumes work in flight if a restart cuts it off.
    let has_effect = |task: &Task| task.actions.iter().any(|action| action.effect.is_some());
    let is_watched =
        outbox.is_in_flight() || tasks.iter().any(|it| it.is_in_flight() || has_effect(it));
    let watchdog = is_watched.then_some(now + policy.limits.watchdog_ms);
    let own = [
        retention::expiry(head, tasks, outbox),
        retention::idle_expiry(owner, head, tasks, &policy.limits)
            .map(|at| at.min(now + LONGEST_WAIT)),
        outbox.deadline(),
        budget::deadline(state),
        watchdog,
    ];
    tasks.iter().map(|task| task_deadline(task, policy)).chain(own).flatten().min()
}

fn task_deadline(task: &Task, policy: &Policy) -> Option<Millis> {
    let model = match &task.phase {
        Phase::Calling(Some(call)) => Some(retry::silent_until(&task.tries, call, &policy.limits)),
        Phase::BackingOff { until } => Some(*until),
        _ => None,
    };
    let of_action = |action: &Action| match (action.effect, action.state()) {
        (Some((_, deadline)), _) | (None, ActionState::Pending { deadline }) => Some(deadline),
        (None, ActionState::Checking) => action.retry_at,
        (None, _) => reconcile::due_at(task, action, policy),
    };
    let prompts = task
        .open_prompts()
        .map(|(_, it)| it.expires_at.min(it.escalates_at().unwrap_or(Millis::MAX)));
    task.actions.iter().filter_map(of_action).chain(prompts).chain(model).min()
}

/// Stops every effect in flight, before the session's memory is dropped.
pub fn abandon(SessionWriter { tasks, tx, .. }: &mut SessionWriter) {
    tasks.iter().for_each(|task| turn::stop_effects(tx, task));
}
