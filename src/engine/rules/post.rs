//! Messages that the application appends, which no model answers.

use std::rc::Rc;

use super::change::{Change, change, unchanged};
use super::{files, submit, turn};
use crate::domain::{Accepted, Caller, Fact, RequestKey, TaskOptions, Work};
use crate::engine::command::{Handled, NewPost, Origin};
use crate::engine::commit::SessionWriter;
use crate::engine::error::{Error, Result};
use crate::engine::read::SessionView;

/// Posts are never elided, so a session holds only this much of them while they wait, and a handoff
/// as much again.
pub const HELD_BYTES: usize = 2 << 20;
const MOST_WAITING: usize = 1000;

/// Each post is a task with a turn to itself. Behind a running turn it waits, outside `limits.queue`.
pub fn append<'a>(
    view: SessionView,
    caller: &'a Caller,
    origin: Origin,
    posts: Vec<NewPost>,
    key: Option<RequestKey>,
) -> Result<Change<'a>> {
    if key.as_ref().map(|key| view.requested(key)).transpose()?.flatten().is_some() {
        return unchanged(Handled::Done);
    }
    submit::check_start(&origin)?;
    let waiting = || view.tasks.iter().filter(|it| it.queued().is_some() && !it.is_in_queue());
    if waiting().count() > MOST_WAITING || waiting().map(|it| it.bytes).sum::<usize>() > HELD_BYTES
    {
        return Err(Error::Busy);
    }
    let mut inputs = Vec::new();
    for NewPost { mut input, files } in posts {
        files::attach_to(view, &mut input, files)?;
        inputs.push(Rc::new(input));
    }
    let is_busy = view.running().is_some();
    change(move |SessionWriter { tasks, tx, .. }| {
        tx.changes.request = key.map(|key| (key, tx.log().next_seq()));
        for input in inputs {
            let accepted =
                submit::accept(tx, caller, &origin, Work::Message, TaskOptions::default());
            let id = accepted.id.successor(accepted.id.seq);
            let mut task = turn::create(tx, Accepted { id, ..accepted });
            files::keep(tx, id.seq, &input.parts);
            match is_busy {
                true => tx.record(&mut task, Fact::Queued(input)),
                false => turn::post(tx, &mut task, input),
            }
            tasks.push(task);
        }
        Ok(())
    })
}
