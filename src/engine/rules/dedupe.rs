//! Telling whether a request is new, repeats an earlier one, or edits one.

use super::files;
use crate::domain::{DirectCall, Ending, Fact, Input, Outcome, Seq, Signature, TaskId, Work};
use crate::engine::command::{Admitted, Dedupe, MessageRef, NewWork, Submit};
use crate::engine::error::{Error, Result};
use crate::engine::read::{SessionView, Target, TaskView};
use crate::engine::state::Task;
use crate::json::{self, Json};

/// Caps `Head::recent`: standalone calls that differ only in their subjects share a session.
const RECENT: usize = 100;

pub enum Match {
    New,
    Repeat(Admitted),
    Edit(Edit),
}

pub struct Edit {
    /// The tasks that the edit cancels. A task that only waits on staff or a job is left alone.
    pub displaced: Vec<TaskId>,
    /// The entry from which the conversation is discarded.
    pub rewinds: Option<Seq>,
}

/// The tasks that `submit` would cancel.
pub fn displaced_by(view: SessionView, submit: &Submit) -> Result<Vec<TaskId>> {
    if !matches!(submit.dedupe, Dedupe::MessageId { .. }) {
        return Ok(Vec::new());
    }
    let mut submit = submit.clone();
    files::attach(view, &mut submit)?;
    Ok(if let Match::Edit(edit) = find(view, &submit)? { edit.displaced } else { Vec::new() })
}

pub fn find(view: SessionView, Submit { work, dedupe, .. }: &Submit) -> Result<Match> {
    let first = match (dedupe, work) {
        (Dedupe::Key(key), _) => view.requested(key)?,
        (Dedupe::Signature { signature, has_key }, _) => {
            by_signature(view, work, signature, *has_key)?
        }
        (Dedupe::MessageId { id, edits, regenerate }, NewWork::Message(input)) => {
            let Some(same) = named(view, id)? else {
                let edited = edits.as_ref().map(|id| named(view, id)).transpose()?.flatten();
                return edited.map_or(Ok(Match::New), |task| edit(view, &task));
            };
            let old = same.input().map(|old| view.whole_input(old)).transpose()?;
            // An edit that changes nothing still drops, on its client, the messages that followed.
            if *regenerate
                || old.is_none_or(|old| old.parts != input.parts)
                || edits.is_some() && next_message(view, same.id())?.is_some()
            {
                return edit(view, &same);
            }
            Some(same)
        }
        (Dedupe::Never | Dedupe::MessageId { .. }, _) => None,
    };
    let repeat =
        |it: TaskView| Admitted { task: it.id(), queued: it.queued().is_some(), repeated: true };
    Ok(first.map(repeat).map_or(Match::New, Match::Repeat))
}

fn named<'a>(view: SessionView<'a>, message: &MessageRef) -> Result<Option<TaskView<'a>>> {
    let task = match (view.requested(&message.key)?, message.task) {
        // A client that shows one task names all of its own messages.
        (None, Some(id)) => {
            view.task_at(id.seq)?.filter(|it| it.id() == id && !it.accepted.options.exclusive)
        }
        (keyed, _) => keyed,
    };
    Ok(task.filter(|task| task.input().is_some()))
}

fn edit(view: SessionView, task: &Task) -> Result<Match> {
    let own = task.journal.iter().find(|record| matches!(record.fact, Fact::UserMessage(_)));
    let rewinds = match own.map(|record| record.seq).or(task.accepted.rewinds) {
        // A message canceled in the queue never joined the conversation, so rewind to the next.
        None => next_message(view, task.id())?,
        from => from,
    };
    let mut displaced = view.targeted(&Target::TurnAndQueue);
    displaced.retain(|later| later.seq >= task.id().seq);
    Ok(Match::Edit(Edit { displaced, rewinds }))
}

/// The entry in which the next message after `task` joined the conversation.
fn next_message(view: SessionView, task: TaskId) -> Result<Option<Seq>> {
    for entry in view.log.stored_from(task.seq + 1) {
        let entry = entry?;
        if entry.task > task.seq && entry.facts.iter().any(|it| matches!(it, Fact::UserMessage(_)))
        {
            return Ok(Some(entry.seq));
        }
    }
    Ok(None)
}

/// Identical standalone requests share a session, which is how a repeat finds the first.
fn by_signature<'a>(
    view: SessionView<'a>,
    work: &NewWork,
    signature: &Signature,
    has_key: bool,
) -> Result<Option<TaskView<'a>>> {
    let earlier = if has_key { view.log.head.recent.clone() } else { repeatable(view)? };
    let Some((first, _)) = earlier.iter().rfind(|(_, theirs)| theirs.matches(signature)) else {
        return if has_key && !earlier.is_empty() { Err(Error::KeyReused) } else { Ok(None) };
    };
    let task = view.task_at(*first)?.ok_or(Error::NotFound)?;
    let (NewWork::Call(DirectCall { context, .. }) | NewWork::Message(Input { context, .. })) =
        work;
    let digest = |context: &Option<Json>| json::canonical_digest(context).ok();
    // A new context may mean another account, or just a new request id. Only a key can tell.
    if !has_key && digest(&task.context) != digest(context) {
        return Err(Error::OtherContext(task.id()));
    }
    Ok(Some(task))
}

/// The standalone tasks that a later request could repeat. A late result may overturn an absent
/// write, so such tasks are kept too, as long as there is room.
pub fn still_recent(view: SessionView) -> Result<Vec<(Seq, Signature)>> {
    let mut recent = recent_where(view, |task| task.may_grow() || is_repeatable(view, task))?;
    if recent.len() >= RECENT {
        recent = repeatable(view)?;
    }
    (recent.len() < RECENT).then_some(recent).ok_or(Error::Conflict(
        "too many recent calls have these arguments; send an Idempotency-Key header with each",
    ))
}

/// The standalone tasks that a request with no key could repeat now.
fn repeatable(view: SessionView) -> Result<Vec<(Seq, Signature)>> {
    recent_where(view, |task| is_repeatable(view, task))
}

fn recent_where(
    view: SessionView,
    keep: impl Fn(&TaskView) -> bool,
) -> Result<Vec<(Seq, Signature)>> {
    let mut kept = Vec::new();
    for recent @ (seq, _) in &view.log.head.recent {
        kept.extend(view.task_at(*seq)?.filter(|task| keep(task)).map(|_| recent.clone()));
    }
    Ok(kept)
}

fn is_repeatable(view: SessionView, task: &TaskView) -> bool {
    let is_fresh = view.now < task.status().updated_at + view.limits().repeat_ms;
    task.is_open() || is_fresh && !did_nothing(task)
}

/// Whether the task closed with no writes made, and no answer that a retry could want.
fn did_nothing(task: &Task) -> bool {
    let is_call = task.accepted.work == Work::Call;
    let mut writes = task.actions.iter().filter(|it| is_call || it.is_write()).peekable();
    let only_answered = writes.peek().is_none() && task.ending() == Some(Ending::Completed);
    !only_answered && writes.all(|it| it.outcome().is_some_and(Outcome::did_nothing))
}
