//! Starting tasks.

use std::rc::Rc;

use super::change::{Change, unchanged};
use super::dedupe::Match;
use super::{answer, check, compaction, dedupe, files, handoff, index, prompt, turn};
use crate::domain::{
    Accepted, Address, Caller, Ending, Fact, Finish, OutboxMessage, Owner, Seq, TaskId,
    TaskOptions, Work,
};
use crate::engine::command::{Admitted, Dedupe, Handled, MessageRef, NewWork, Origin, Submit};
use crate::engine::commit::{SessionWriter, Transaction};
use crate::engine::context::ModelView;
use crate::engine::error::{Error, LogResult, Result};
use crate::engine::read::SessionView;
use crate::engine::state::Task;

pub fn submit<'a>(
    view: SessionView,
    caller: &'a Caller,
    origin: Origin,
    mut submit: Submit,
) -> Result<Change<'a>> {
    let answers = answer::check(view, std::mem::take(&mut submit.answers), true)?;
    files::attach(view, &mut submit)?;
    let edit = match dedupe::find(view, &submit)? {
        Match::Repeat(first) => return unchanged(Handled::Task(first)),
        Match::Edit(edit) => Some(edit),
        Match::New => None,
    };
    check_start(&origin)?;
    // An edit takes the place of all that it cancels, so it needs no room in the queue.
    match edit {
        Some(_) => handoff::check_none(view)?,
        None => check_room(view, Some(&submit))?,
    }
    let recent = dedupe::still_recent(view)?;
    if submit.webhook.is_some() {
        index::check_indexed(&submit.options)?;
    }
    Ok(Box::new(move |session| {
        let (displaced, rewinds) = edit.map(|it| (it.displaced, it.rewinds)).unwrap_or_default();
        turn::cancel_all(session, &displaced)?;
        answer::give(session, caller, answers)?;
        session.tx.head.recent = recent;
        handoff::hear(session);
        start(session, caller, &origin, submit, rewinds).map(Handled::Task)
    }))
}

pub fn check_start(origin: &Origin) -> Result<()> {
    origin.may_start.then_some(()).ok_or(Error::Forbidden)
}

fn check_room(view: SessionView, submit: Option<&Submit>) -> Result<()> {
    if view.running().is_none() {
        return Ok(());
    }
    let (name, limit) = match submit.filter(|it| it.queue).ok_or(Error::Busy)?.is_from_host {
        true => ("hostQueue", view.limits().host_queue),
        false => ("queue", view.limits().queue),
    };
    (view.queue().count() < limit).then_some(()).ok_or(Error::QueueFull(name, limit))
}

fn start(
    session: &mut SessionWriter,
    caller: &Caller,
    origin: &Origin,
    Submit { work, dedupe, attended, dismisses_prompts, webhook, options, .. }: Submit,
    rewinds: Option<Seq>,
) -> LogResult<Admitted> {
    let (queued, has_history) =
        (session.view().running().is_some(), !session.tx.log().stored().is_empty());
    let SessionWriter { tasks, tx, .. } = session;
    let (kind, exclusive) = (
        if matches!(work, NewWork::Call(_)) { Work::Call } else { Work::Message },
        options.exclusive,
    );
    let accepted = accept(tx, caller, origin, kind, options);
    let mut task = turn::create(tx, Accepted { attended: attended || queued, rewinds, ..accepted });
    if let NewWork::Message(input) = &work {
        files::keep(tx, task.id().seq, &input.parts);
    }
    match work {
        NewWork::Message(input) if queued => tx.record(&mut task, Fact::Queued(Rc::new(input))),
        NewWork::Message(input) => {
            if task.accepted.options.standalone && has_history {
                compaction::forget_earlier(tx, &mut task);
            }
            turn::begin(tx, &mut task, Rc::new(input))?;
        }
        NewWork::Call(call) => {
            tx.record(&mut task, Fact::Called(Rc::new(call)));
            check::screen_calls(tx, &mut task, 0, Finish::Stop)?;
        }
    }
    let id = task.id();
    match dedupe {
        Dedupe::Never => {}
        Dedupe::Key(key) | Dedupe::MessageId { id: MessageRef { key, .. }, .. } => {
            tx.changes.request = Some((key, id.seq))
        }
        Dedupe::Signature { signature, .. } => tx.head.recent.push((id.seq, signature)),
    }
    if task.accepted.options.standalone {
        tx.head.expires_at.get_or_insert(tx.now + tx.limits.retention_ms);
    }
    for earlier in tasks.iter_mut() {
        let is_ahead = earlier.has_turn() || earlier.is_in_queue();
        if exclusive && is_ahead || dismisses_prompts && earlier.asks_owner() {
            prompt::unattend(tx, earlier)?;
        }
    }
    tasks.push(task);
    webhook.map(|webhook| index::subscribe(session, id, webhook)).transpose()?;
    Ok(Admitted { task: id, queued, repeated: false })
}

/// Creates the session, unless it exists. Returns whether it did.
pub fn open_session(tx: &mut Transaction, caller: &Caller, origin: &Origin, listed: bool) -> bool {
    let is_new = tx.owner.as_ref().is_none_or(|owner| owner.name.is_none());
    if is_new {
        let (address, Origin { session, nonce, .. }) = (address(caller, origin, listed), origin);
        let owner = Owner { address, listed, ..Owner::new(caller, session, nonce, tx.now) };
        tx.head.active_at = if listed { tx.now } else { 0 };
        tx.enqueue(OutboxMessage::Session(tx.listing(owner.clone())));
        tx.changes.creates = tx.owner.replace(owner.clone()).is_none();
        tx.changes.owner = Some(owner);
    }
    is_new
}

fn address(caller: &Caller, origin: &Origin, listed: bool) -> Address {
    match listed {
        true => Address::of_session(&caller.actor_id, &origin.session),
        false => Address::of_standalone(&caller.actor_id, &origin.session),
    }
}

/// Gives a new task its id, and creates the session if this is its first.
pub fn accept(
    tx: &mut Transaction,
    caller: &Caller,
    origin: &Origin,
    work: Work,
    options: TaskOptions,
) -> Accepted {
    let listed = !options.standalone;
    open_session(tx, caller, origin, listed);
    tx.head.has_only_uploads = false;
    let address = address(caller, origin, listed);
    let id = TaskId { address, nonce: origin.nonce, seq: tx.log().next_seq() };
    Accepted { id, caller: caller.clone(), work, attended: false, options, rewinds: None }
}

pub fn clear<'a>(view: SessionView, caller: &'a Caller, origin: Origin) -> Result<Change<'a>> {
    let mut seen = idle_view(view, &origin)?;
    if seen.items.is_empty() && seen.checkpoint.summary.is_none() {
        return unchanged(Handled::Done);
    }
    seen.hide(view.log, view.log.stored(), None)?;
    let checkpoint = Rc::make_mut(&mut seen.checkpoint);
    (checkpoint.cleared, checkpoint.omissions) = (Some(view.log.next_seq()), 0);
    Ok(Box::new(move |SessionWriter { tasks, tx, .. }| {
        let mut task = begin_chore(tx, caller, &origin, Work::Clear);
        compaction::set_view(tx, &mut task, seen);
        turn::end(tx, &mut task, Ending::Completed);
        tasks.push(task);
        Ok(Handled::Done)
    }))
}

pub fn compact<'a>(view: SessionView, caller: &'a Caller, origin: Origin) -> Result<Change<'a>> {
    if idle_view(view, &origin)?.items.is_empty() {
        return unchanged(Handled::Done);
    }
    let entries = view.log.stored();
    Ok(Box::new(move |SessionWriter { tasks, tx, .. }| {
        let mut task = begin_chore(tx, caller, &origin, Work::Compact);
        tx.record(&mut task, Fact::Compacting(entries));
        let admitted = Admitted { task: task.id(), queued: false, repeated: false };
        tasks.push(task);
        Ok(Handled::Task(admitted))
    }))
}

/// The model's view, for `clear` and `compact`. Fails while a turn is running.
fn idle_view(view: SessionView, origin: &Origin) -> Result<ModelView> {
    check_room(view, None)?;
    handoff::check_none(view)?;
    check_start(origin)?;
    Ok(ModelView::read(view.log)?)
}

/// A task that takes a turn with no message.
fn begin_chore(tx: &mut Transaction, caller: &Caller, origin: &Origin, work: Work) -> Task {
    let accepted = accept(tx, caller, origin, work, TaskOptions::default());
    let mut task = turn::create(tx, accepted);
    tx.record(&mut task, Fact::TurnBegan);
    task
}

pub fn update_roles(SessionWriter { tasks, tx, .. }: &mut SessionWriter, caller: &Caller) {
    let has_all = |a: &Caller, b: &Caller| a.roles.iter().all(|role| b.roles.contains(role));
    for task in tasks.iter_mut().filter(|task| task.caller.is(caller)) {
        if !has_all(&task.caller, caller) || !has_all(caller, &task.caller) {
            tx.record(task, Fact::Roles(caller.roles.clone()));
        }
    }
}
