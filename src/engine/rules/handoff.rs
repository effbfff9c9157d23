//! Handing a conversation to staff, and getting it back.
//!
//! A handoff is a deferred action. While one is open no turn calls the model, and its end is reported
//! as any late result is.

use std::rc::Rc;

use super::change::{Change, change, unchanged};
use super::{files, outcome, post, turn};
use crate::domain::{
    ActionId, Author, AuthorKind, Byline, Caller, Fact, HandOff, HandoffStep, Input, ItemId,
    Millis, Outcome, Part, Settler, bytes_of,
};
use crate::engine::command::{Handled, HandoffCommand, NewPost};
use crate::engine::commit::{SessionWriter, Transaction};
use crate::engine::error::{Error, LogResult, Result};
use crate::engine::read::SessionView;
use crate::engine::state::{Handoff, Task};
use crate::text;

pub const NO_CONVERSATION: &str = "There is no conversation to hand to staff.";

const SUMMARY_BYTES: usize = 2000;
const MESSAGE_BYTES: usize = 16 * 1024;
/// Each is a fact of the handoff's task, which is in memory whenever the session is.
const MOST_UNANSWERED: u32 = 100;

/// Opens a handoff, unless `is_handed_off` says that one is open.
pub fn open(
    tx: &mut Transaction,
    task: &mut Task,
    index: usize,
    mut request: HandOff,
    is_handed_off: bool,
) -> LogResult {
    let action = task.action(index)?;
    let obstacle = match () {
        _ if task.accepted.options.standalone => NO_CONVERSATION,
        _ if task.cancel_requested || !action.is_running() => "It was too late to hand off.",
        _ if is_handed_off => "The conversation is with staff already.",
        _ => "",
    };
    if !obstacle.is_empty() {
        // A write has returned, and must not look as if it did nothing.
        let outcome = if action.is_write() { Outcome::Confirmed } else { Outcome::Failed };
        return outcome::settle(tx, task, index, outcome, obstacle);
    }
    request.summary = request.summary.map(|it| text::brief(&it, SUMMARY_BYTES).into());
    record(tx, task, index, HandoffStep::Opened(Rc::new(request)), tx.now + tx.limits.claim_ms);
    outcome::defer(tx, task, index, "The conversation is now with staff.")
}

pub fn handle<'a>(
    view: SessionView,
    caller: &'a Caller,
    id: ActionId,
    command: HandoffCommand,
) -> Result<Change<'a>> {
    let (task, index) = view.decidable(caller, ItemId::Handoff(id))?;
    let (action, actor_id) = (task.action(index)?, &caller.actor_id);
    let Some(handoff) = &action.handoff else { return Err(Error::NotFound) };
    let (is_open, holder) = (action.is_unsettled(), handoff.holder.clone());
    match (command, holder) {
        (HandoffCommand::Say(_, Some(key)), _) if view.requested(&key)?.is_some() => {
            unchanged(Handled::Done)
        }
        _ if is_open && handoff.is_held_by_other(actor_id) => {
            Err(Error::Conflict("someone else has claimed this conversation"))
        }
        (HandoffCommand::Release, _) if !is_open => unchanged(Handled::Done),
        _ if !is_open => Err(Error::Conflict("this conversation is back with the agent")),
        (HandoffCommand::Release, _) => change(move |session| {
            let (tx, task) = session.task(id.task)?;
            let by = Settler::Operator { actor: actor_id.clone(), reason: None };
            close(tx, task, index, RELEASED, by)
        }),
        (HandoffCommand::Claim(_), Some(_)) => unchanged(Handled::Done),
        (HandoffCommand::Claim(name), None) => change(move |session| {
            let (tx, task) = session.task(id.task)?;
            let author = Author { kind: AuthorKind::Staff, id: Some(actor_id.clone()), name };
            let deadline = tx.now + tx.limits.quiet_ms;
            record(tx, task, index, HandoffStep::Claimed(Rc::new(author)), deadline);
            Ok(())
        }),
        (_, None) => Err(Error::Conflict("claim this conversation first")),
        (HandoffCommand::Upload(upload), Some(_)) => files::add(view, upload),
        (HandoffCommand::Say(message, key), Some(holder)) => {
            let input = check_message(view, &task, message, &holder)?;
            change(move |session| {
                session.tx.changes.request = key.map(|key| (key, id.task.seq));
                let (tx, task) = session.task(id.task)?;
                files::keep(tx, id.task.seq, &input.parts);
                turn::post(tx, task, Rc::new(input));
                record(tx, task, index, HandoffStep::Answered, tx.now + tx.limits.quiet_ms);
                Ok(())
            })
        }
    }
}

const RELEASED: &str =
    "Staff have given the conversation back to you. Answer anything that they left unanswered.";
const LAPSED: &str = "No one from the staff is available, so the conversation is back with you. \
    Say so, and do not hand off again unless the user asks.";

fn check_message(
    view: SessionView,
    task: &Task,
    message: NewPost,
    holder: &Author,
) -> Result<Input> {
    let NewPost { mut input, files } = message;
    if bytes_of(&input.parts) > MESSAGE_BYTES {
        return Err(Error::Unfit(format!("text is longer than {MESSAGE_BYTES} bytes")));
    }
    if task.bytes > post::HELD_BYTES {
        return Err(Error::Conflict("this handoff has no room for more messages; release it"));
    }
    // Only for as long as the calls that began beside the handoff take.
    if view.running().is_some() {
        return Err(Error::Busy);
    }
    files::attach_to(view, &mut input, files)?;
    Ok(Input { byline: Some(Rc::new(Byline { author: holder.clone(), at: None })), ..input })
}

/// Tells staff of a new message. The first since they wrote gives its holder the whole `quietMs`.
pub fn hear(SessionWriter { tasks, tx, .. }: &mut SessionWriter) {
    for task in tasks.iter_mut() {
        let Some((index, Handoff { holder, unanswered, deadline, .. })) = task.handoff() else {
            continue;
        };
        let is_first = holder.is_some() && *unanswered == 0;
        let deadline = if is_first { tx.now + tx.limits.quiet_ms } else { *deadline };
        if *unanswered < MOST_UNANSWERED {
            record(tx, task, index, HandoffStep::Heard, deadline);
        }
    }
}

pub fn time_out(tx: &mut Transaction, task: &mut Task) -> LogResult {
    match task.handoff().filter(|(_, it)| it.deadline <= tx.now) {
        Some((index, Handoff { holder: Some(_), .. })) => {
            record(tx, task, index, HandoffStep::Returned, tx.now + tx.limits.claim_ms);
            Ok(())
        }
        Some((index, _)) => close(tx, task, index, LAPSED, Settler::Tool),
        None => Ok(()),
    }
}

pub fn withdraw(tx: &mut Transaction, task: &mut Task) -> LogResult {
    let Some((index, _)) = task.handoff() else { return Ok(()) };
    close(tx, task, index, "The user took the conversation back from staff.", Settler::Tool)
}

/// However it ends, the tool did its work.
fn close(tx: &mut Transaction, task: &mut Task, index: usize, how: &str, by: Settler) -> LogResult {
    outcome::settle_as(tx, task, index, Outcome::Confirmed, vec![Part::Text(how.into())], by)
}

fn record(
    tx: &mut Transaction,
    task: &mut Task,
    action: usize,
    step: HandoffStep,
    deadline: Millis,
) {
    tx.record(task, Fact::Handoff { action, step, deadline });
}

/// Refuses what would call the model, or take back what staff have read.
pub fn check_none(view: SessionView) -> Result<()> {
    let why = "a person has this conversation, so it cannot be edited, cleared or compacted";
    view.handoff().map_or(Ok(()), |_| Err(Error::Conflict(why)))
}
