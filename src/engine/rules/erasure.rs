//! Deleting a session. Its messages go at once, but the facts of an unsettled write must stay.

use std::rc::Rc;

use super::{budget, files, hold, scrub, turn};
use crate::domain::{
    ActionReport, Depth, Ending, Fact, Head, Listing, OutboxEntry, OutboxMessage, Seq,
};
use crate::engine::commit::{SessionWriter, Transaction};
use crate::engine::error::LogResult;
use crate::engine::read::audit;
use crate::engine::state::{Action, Task};

/// Ends this generation of the session. Its name is free at once, and the object is erased when
/// nothing is left to settle or deliver.
pub fn delete(session: &mut SessionWriter, depth: Depth) -> LogResult {
    let SessionWriter { tasks, tx, closed } = session;
    let Some(owner) = tx.owner.as_mut() else { return Ok(()) };
    let owner = owner.name.take().map(|_| owner.clone());
    for task in tasks.iter_mut() {
        turn::cancel(tx, task)?;
        if task.has_turn() {
            turn::end(tx, task, Ending::Canceled);
        }
    }
    if let Some(owner) = owner {
        files::delete(tx, &owner);
        tx.changes.owner = Some(owner.clone());
        tx.enqueue(OutboxMessage::Session(tx.listing(owner)));
    }
    budget::close(tx);
    closed.take();
    erase_tasks(tx, tasks, tx.head.last, depth)?;
    tx.changes.forget_clients = true;
    tx.withdraw(&|it| matches!(*it.message, OutboxMessage::Push(_) | OutboxMessage::Task(_)));
    tx.purge(std::iter::once(1..tx.log().next_seq()).collect());
    let last = tx.head.last;
    *tx.head = Head { last, first: last + 1, ..Head::default() };
    Ok(())
}

/// Erases a generation that the owner's directory learned of only after the owner was erased.
pub fn erase_generation(session: &mut SessionWriter, epoch: u32, depth: Depth) -> LogResult {
    if session.tx.owner.as_ref().is_some_and(|owner| owner.epoch == epoch) {
        return delete(session, depth);
    }
    // The name is in use again, so only the queued deletion says where that generation ended.
    let end = session.tx.outbox.messages().find_map(|message| match *message {
        OutboxMessage::Session(Listing { epoch: of, name: None, last, .. }) if of == epoch => {
            Some(last)
        }
        _ => None,
    });
    if let Some(last) = end {
        erase_tasks(&mut session.tx, session.tasks, last, depth)?;
        session.tx.purge(Vec::new());
    }
    Ok(())
}

/// Erases the canceled tasks up to entry `last`. An open task keeps what it needs to settle.
fn erase_tasks(tx: &mut Transaction, tasks: &mut Vec<Task>, last: Seq, depth: Depth) -> LogResult {
    let stays = |task: &Task| task.id().seq > last || depth < Depth::Tenant && task.is_open();
    for task in tasks.iter_mut().filter(|task| task.id().seq <= last) {
        if depth == Depth::Tenant {
            withdraw_ledger(tx, task)?;
        } else if depth == Depth::Caller && !task.erased {
            tx.record(task, Fact::Erased);
        }
        tx.changes.entries.retain(|entry| entry.task != task.id().seq);
        tx.changes.purged.extend(task.entries());
        if stays(task) {
            task.replace_facts(scrub::entries(task));
            tx.changes.entries.extend(task.to_entries());
        }
    }
    tasks.retain(stays);
    if depth == Depth::Tenant {
        tx.withdraw(&|it| {
            matches!(*it.message, OutboxMessage::Correction(_) | OutboxMessage::Usage(_))
        });
    }
    if depth > Depth::Messages {
        strip_outbox(tx, last);
    }
    Ok(())
}

/// Releases a task's holds, and takes its unsettled writes out of the inbox and the audit.
fn withdraw_ledger(tx: &mut Transaction, task: &Task) -> LogResult {
    turn::stop_effects(tx, task);
    for index in task.actions_where(&Action::is_unsettled) {
        hold::release_all(tx, task, index)?;
        if let Some(report) = audit::report(task, index) {
            let report =
                ActionReport { version: tx.log().next_seq(), item: None, audit: None, ..report };
            tx.enqueue(OutboxMessage::Action(Box::new(report)));
        }
    }
    Ok(())
}

fn strip_outbox(tx: &mut Transaction, last: Seq) {
    let has_content = |entry: &OutboxEntry| match &*entry.message {
        OutboxMessage::Action(report) => report.action.task.seq <= last,
        OutboxMessage::Event(event) => event.task_id.seq <= last,
        _ => false,
    };
    for entry in tx.withdraw(&has_content) {
        let mut message = Rc::unwrap_or_clone(entry.message);
        match &mut message {
            OutboxMessage::Action(report) => report.strip(),
            OutboxMessage::Event(event) => event.strip(),
            _ => {}
        }
        tx.enqueue_at(entry.due, message);
    }
}
