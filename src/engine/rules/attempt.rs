//! Calling the model: attempts, what they cost, and how they end.

use std::rc::Rc;

use super::{check, compaction, refusal, retry, turn};
use crate::domain::{
    Cause, ContextState, Ending, Fact, Finish, Part, Reply, Spend, StopCause, ToolCall, Usage,
    Work, text_of, tokens_of,
};
use crate::engine::commit::{
    Completion, Effect, Failure, SessionWriter, TaskScope, TokenBudget, Transaction,
};
use crate::engine::context::summary::ModelRequest;
use crate::engine::error::LogResult;
use crate::engine::state::{Calling, Draft, EffectId, Phase, Task};
use crate::json::Json;

/// The request for a model call. There is none if the call was abandoned, or if the
/// conversation must be compacted first.
pub fn request(
    SessionWriter { tasks, tx, .. }: &mut SessionWriter,
    effect: EffectId,
    budget: TokenBudget,
) -> LogResult<Option<ModelRequest>> {
    let Some(task) = find_calling(tasks, effect) else { return Ok(None) };
    let request = compaction::fit_request(tx, task, budget)?;
    if let (Some(request), Some(calling)) = (&request, task.calling()) {
        calling.input_tokens = request.tokens + budget.overhead;
    }
    Ok(request)
}

pub fn replied(
    SessionWriter { tasks, tx, .. }: &mut SessionWriter,
    effect: EffectId,
    result: std::result::Result<Completion, Failure>,
) -> LogResult {
    match (find_calling(tasks, effect), result) {
        (Some(task), Ok(completion)) => complete(tx, task, completion),
        (Some(task), Err(failure)) => fail(tx, task, failure.cause, failure.retry_after),
        (None, _) => Ok(()),
    }
}

pub fn find_calling(tasks: &mut [Task], effect: EffectId) -> Option<&mut Task> {
    tasks.iter_mut().find(|it| matches!(&it.phase, Phase::Calling(Some(it)) if it.effect == effect))
}

/// Times out a silent model call, and starts the next attempt when it is due.
pub fn advance(tx: &mut Transaction, task: &mut Task, is_handed_off: bool) -> LogResult {
    if let Phase::Calling(Some(calling)) = &task.phase
        && retry::silent_until(&task.tries, calling, tx.limits) <= tx.now
    {
        // No retry: reasoning for as long again would be billed, and end the same way.
        let never = calling.draft.is_thinking.then_some(u64::MAX);
        fail(tx, task, Cause::Silence, never)?;
    }
    let due = match task.phase {
        Phase::Acting => task.is_answered(),
        Phase::BackingOff { until } => until <= tx.now,
        _ => false,
    };
    if due && !task.cancel_requested && task.tries.restarts >= tx.limits.attempts {
        give_up(tx, task, Cause::Restarts)?;
    }
    if due && task.has_turn() {
        match reason_to_end(tx, task, is_handed_off) {
            Some(ending) => turn::end(tx, task, ending),
            None => attempt(tx, task),
        }
    }
    Ok(())
}

fn reason_to_end(tx: &Transaction, task: &Task, is_handed_off: bool) -> Option<Ending> {
    let is_chore = task.accepted.work == Work::Compact;
    if task.cancel_requested {
        Some(Ending::Canceled)
    } else if is_chore && task.compacting.is_none() || !is_chore && is_handed_off {
        Some(Ending::Completed)
    } else if task.calls_in_chain() >= tx.limits.model_calls {
        Some(Ending::Stopped(StopCause::ModelCalls))
    } else if task.usage.total() >= tx.limits.task_tokens {
        Some(Ending::Stopped(StopCause::Tokens))
    } else {
        None
    }
}

fn attempt(tx: &mut Transaction, task: &mut Task) {
    tx.record(task, Fact::Attempted(task.goal()));
    let effect = tx.start(|id| Effect::CallModel(id, TaskScope::of(task)));
    let calling = Calling { effect, draft: Draft::default(), progress_at: tx.now, input_tokens: 0 };
    task.phase = Phase::Calling(Some(Box::new(calling)));
}

/// Takes the draft, and what it cost: the provider's count so far, and an estimate of the rest.
fn take_draft(task: &mut Task) -> (Vec<Part>, Spend) {
    let Some(Calling { draft, input_tokens, .. }) = task.calling() else {
        return Default::default();
    };
    let parts = std::mem::take(&mut draft.parts);
    let output = tokens_of(&parts).max(draft.bytes() as u64 / 4);
    let usage = match draft.counted {
        Some(counted) if counted.output >= output => counted,
        Some(counted) => Usage { output, estimated: true, ..counted },
        None => Usage { input: *input_tokens, output, estimated: true, ..Usage::default() },
    };
    (parts, Spend { model: draft.model.take(), usage: usage.priced(draft.price) })
}

fn complete(tx: &mut Transaction, task: &mut Task, completion: Completion) -> LogResult {
    let Completion { mut calls, finish, usage: reported, mut opaque, output } = completion;
    // A repair runs no tool, whatever the provider lets its model do.
    if task.repairs > 0 && !calls.is_empty() {
        (calls, opaque) = Default::default();
    }
    let price = task.calling().and_then(|calling| calling.draft.price);
    let (mut parts, Spend { model, usage }) = take_draft(task);
    let usage = reported.map_or(usage, |reported| reported.priced(price));
    let (is_summary, is_blank) = (task.compacting.is_some(), text_of(&parts).trim().is_empty());
    if is_blank && (is_summary || calls.is_empty()) {
        let cause = if finish == Finish::Length { Cause::Length } else { Cause::Garbled };
        return fail_with(tx, task, cause, None, (parts, Spend { model, usage }));
    }
    if is_summary {
        tx.record(task, Fact::AttemptEnded(Spend { model, usage }));
        return compaction::finish(tx, task, text_of(&parts).trim(), finish);
    }
    let (first_action, done) = (task.actions.len(), calls.is_empty());
    parts.extend(identify(calls, tx.log().next_seq()).map(|call| Part::Call(Rc::new(call))));
    tx.record(task, Fact::Replied(Rc::new(Reply { parts, finish, usage, model, opaque })));
    if finish != Finish::Supplied {
        compaction::keep_trial(tx, task)?;
    }
    if reported.is_some() {
        tx.head.context.used = usage.total();
    }
    if done {
        conclude(tx, task, output);
    } else {
        check::screen_calls(tx, task, first_action, finish)?;
    }
    Ok(())
}

/// Ends the turn with its answer, unless that must be repaired.
fn conclude(tx: &mut Transaction, task: &mut Task, output: Option<Result<Json, String>>) {
    match output {
        Some(Err(problems)) if task.repairs < tx.limits.repairs => {
            let request = format!("Answer again, with only the JSON object. {problems}");
            return tx.record(task, Fact::Repair(request));
        }
        Some(Err(_)) => return turn::end(tx, task, Ending::Failed(Cause::Output)),
        Some(Ok(output)) => tx.record(task, Fact::Output(output)),
        None => {}
    }
    turn::end(tx, task, Ending::Completed);
}

pub fn fail(
    tx: &mut Transaction,
    task: &mut Task,
    cause: Cause,
    retry_after: Option<u64>,
) -> LogResult {
    use Cause::{Context, Credentials, Memory, Meters, Quota, Rate, Rejected, Setup};
    let is_untouched = |it: &mut Calling| it.draft.bytes() == 0 && it.draft.counted.is_none();
    // The provider rejects these unprocessed. Any other failure may have been billed.
    let is_free =
        matches!(cause, Credentials | Quota | Rate | Context | Rejected | Setup | Memory | Meters)
            && task.calling().is_some_and(is_untouched);
    // The provider may still be writing, and billing for it.
    task.calling().into_iter().for_each(|calling| tx.stop(calling.effect));
    let (parts, spend) = take_draft(task);
    let spend = if is_free { Spend { usage: Usage::default(), ..spend } } else { spend };
    fail_with(tx, task, cause, retry_after, (parts, spend))
}

fn fail_with(
    tx: &mut Transaction,
    task: &mut Task,
    cause: Cause,
    retry_after: Option<u64>,
    (parts, spend): (Vec<Part>, Spend),
) -> LogResult {
    let retry_at = retry::wait(task, cause, retry_after, tx.limits).map(|wait| tx.now + wait);
    if retry_at.is_none() && !parts.is_empty() && task.compacting.is_none() {
        keep_words(tx, task, parts, spend);
        return refusal::fail_turn(tx, task, cause);
    }
    tx.record(task, Fact::AttemptFailed { cause, retry_at, spend });
    if retry_at.is_some() { Ok(()) } else { give_up(tx, task, cause) }
}

/// Stops retrying the current request, and tries a different one if that may help.
fn give_up(tx: &mut Transaction, task: &mut Task, cause: Cause) -> LogResult {
    if task.compacting.is_some() {
        refusal::give_up_summary(tx, task, cause)
    } else if cause.is_refusal() && refusal::work_around(tx, task, cause)?
        || matches!(cause, Cause::Outage | Cause::Garbled | Cause::Silence)
            && refusal::work_around_crash(tx, task)?
    {
        Ok(())
    } else {
        refusal::fail_turn(tx, task, cause)
    }
}

/// Stops the model call.
pub fn interrupt(tx: &mut Transaction, task: &mut Task) {
    let Some(calling) = task.calling() else { return };
    tx.stop(calling.effect);
    let (parts, spend) = take_draft(task);
    if !parts.is_empty() && task.compacting.is_none() {
        keep_words(tx, task, parts, spend);
    } else if spend.usage.total() > 0 {
        tx.record(task, Fact::AttemptEnded(spend));
    }
}

/// Stores what readers have already seen of a reply that will not be finished.
fn keep_words(
    tx: &mut Transaction,
    task: &mut Task,
    parts: Vec<Part>,
    Spend { model, usage }: Spend,
) {
    let reply = Reply { parts, finish: Finish::Interrupted, usage, model, opaque: None };
    tx.record(task, Fact::Replied(Rc::new(reply)));
}

/// After a restart: records the interrupted attempt, whose whole input may have been billed.
pub fn lose_attempt(tx: &mut Transaction, task: &mut Task) {
    if matches!(task.phase, Phase::Calling(_)) {
        tx.head.lease = None;
        let ContextState { used, window } = tx.head.context;
        let input = if window > 0 { used.min(window) } else { used };
        let spend =
            Spend { model: None, usage: Usage { input, estimated: true, ..Usage::default() } };
        tx.record(task, Fact::AttemptFailed { cause: Cause::Restarts, retry_at: None, spend });
    }
}

/// Generates an id for each call whose id is missing or repeated within the reply.
fn identify(calls: Vec<ToolCall>, seq: u64) -> impl Iterator<Item = ToolCall> {
    let mut taken: Vec<String> = Vec::new();
    calls.into_iter().map(move |mut call| {
        let mut serial = taken.len();
        while call.id.is_empty() || taken.contains(&call.id) {
            call.id = format!("call_{seq}_{serial}");
            serial += 1;
        }
        taken.push(call.id.clone());
        call
    })
}
