//! Tasks that stand alone: a direct tool call, or one message with no conversation around it.
//!
//! Identical requests share a session, which is how a repeat finds the first.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::erasure::Depth;
use super::error::{Error, Result};
use super::fact::{Budget, Cause, Direct, Ending, Fact, Via, Work};
use super::frame;
use super::ids::Millis;
use super::ledger::Action;
use super::log::{self, LogError, RequestKey};
use super::message::{Finish, Input, Outcome, Part};
use super::outbox::Outbox;
use super::step::Step;
use super::task::Task;
use super::turn::{Admitted, Origin};
use crate::limits::Limits;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Errand {
    Call(Direct),
    Message(Input),
}

impl Step<'_> {
    /// Starts a task, unless the last one here makes this a repeat. With a key, it always does.
    pub fn start(
        &mut self,
        origin: Origin,
        errand: Errand,
        via: Via,
        key: Option<RequestKey>,
    ) -> Result<Admitted> {
        if let Some(first) = self.first_of(origin, key.as_ref())? {
            return Ok(first);
        }
        let (now, limits) = (self.tx.now, self.tx.limits);
        if self.is_executing() {
            return Err(Error::Busy);
        }
        let work = if matches!(errand, Errand::Call(_)) { Work::Call } else { Work::Message };
        let mut task = self.accept(origin, work, true, via);
        match errand {
            Errand::Message(input) => {
                if self.tx.head.latest.is_some() {
                    task.forget_earlier(&mut self.tx);
                }
                task.begin_turn(&mut self.tx, Rc::new(input));
            }
            Errand::Call(direct) => {
                self.tx.record(&mut task, Fact::Called(Rc::new(direct)));
                task.screen_calls(&mut self.tx, 0, Finish::Stop);
            }
        }
        let id = task.id();
        self.tx.head.latest = Some(id.seq);
        self.tx.head.expires_at.get_or_insert(now + limits.retention_ms);
        self.tx.pending.request = key.map(|key| (key, id.seq));
        self.tasks.push(task);
        Ok(Admitted { task: id, queued: false, repeated: false })
    }

    /// The task that one more request here would repeat.
    pub fn first_of(
        &mut self,
        origin: Origin,
        key: Option<&RequestKey>,
    ) -> Result<Option<Admitted>> {
        self.check_owner(origin.caller)?;
        let (now, repeat_ms) = (self.tx.now, self.tx.limits.repeat_ms);
        Ok(match (key, self.tx.head.latest) {
            (Some(key), _) => self.repeated(key)?,
            (None, Some(latest)) => self.task_at(latest)?.and_then(|task| {
                let recent = now < task.status().updated_at + repeat_ms;
                (task.is_open() || recent).then_some(Admitted {
                    task: task.id(),
                    queued: false,
                    repeated: true,
                })
            }),
            (None, None) => None,
        })
    }

    /// Erases the oldest task once its time is up and it is closed, and the session with the last.
    pub(super) fn expire(&mut self) -> Result<(), LogError> {
        if expiry(self.tx.head, self.tasks, self.tx.outbox).is_none_or(|at| at > self.tx.now) {
            return Ok(());
        }
        let stored = self.tx.stored();
        if !self.tx.pending.entries.is_empty() {
            // The alarm comes straight back, and finds them stored.
            return Ok(());
        }
        let (limits, oldest) = (self.tx.limits, self.tx.head.first.max(1));
        let (due, own) =
            self.task_at(oldest)?.map(|task| (task.kept_until(limits), task.entries())).unzip();
        if due.is_some_and(|due| due > self.tx.now) {
            // This need not be stored, since the next waking works it out again.
            self.tx.head.expires_at = due;
            return Ok(());
        }
        for entry in log::scan(self.tx.log, stored.start + 1..stored.end, None) {
            let entry = entry?;
            if entry.task == entry.seq {
                // A late result may lie among the entries of later tasks.
                let mut expired = own.unwrap_or_default();
                // A write from before an erasure may still be settling among these.
                let mut kept = Vec::new();
                let lingering = self.tasks.iter().filter(|it| !self.tx.is_current(it.id().seq));
                lingering.flat_map(Task::entries).for_each(|it| frame::insert(&mut kept, it));
                let rest = frame::without(&kept, stored.start..entry.seq);
                expired.extend(rest.filter(|range| !range.is_empty()));
                self.tx.purge(expired);
                let head = &mut *self.tx.head;
                (head.first, head.expires_at) =
                    (entry.seq, Some(entry.at + self.tx.limits.retention_ms));
                head.frame.take_if(|frame| *frame < entry.seq);
                *self.closed = None;
                return Ok(());
            }
        }
        self.delete(Depth::Messages);
        Ok(())
    }
}

/// When the oldest task is to be erased. An open one has to close first, and every letter to leave:
/// letters hold arguments, and erasing a caller cannot find a session that has expired.
pub(super) fn expiry(head: &log::Head, tasks: &[Task], outbox: &Outbox) -> Option<Millis> {
    head.expires_at
        .filter(|_| outbox.posted.is_empty())
        .filter(|_| !tasks.iter().any(|task| task.id().seq == head.first.max(1) && task.is_open()))
}

impl Task {
    /// A task that outlived its time stays a little longer, for its client to read or to retry.
    fn kept_until(&self, limits: &Limits) -> Millis {
        let status = self.status();
        (status.created_at + limits.retention_ms).max(status.updated_at + limits.repeat_ms)
    }

    /// How a direct call's task ends, given its action. A cancel cannot hide a write that ran.
    pub(super) fn ending_of_call(action: &Action) -> Ending {
        let faulted = action
            .told
            .iter()
            .flat_map(|told| &told.parts)
            .any(|part| matches!(part, Part::Fault(_)));
        match action.outcome() {
            Some(Outcome::Unknown) => Ending::Stopped(Budget::UnknownOutcome),
            _ if faulted => Ending::Failed(Cause::Tool),
            _ => Ending::Completed,
        }
    }
}
