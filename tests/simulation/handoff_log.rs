//! A session's handoffs, as the checkers read them from its log.

use stayline::domain::{ActionId, Caller, Fact, HandoffStep, Seq, Settler};

use crate::desk;
use crate::evidence::Evidence;
use crate::task_log::{Record, TaskLog};

#[derive(Clone, Copy)]
pub struct Handoff<'a> {
    pub task: &'a TaskLog,
    pub id: ActionId,
    pub opened: &'a Record,
    /// The commit that closes a deleted one is never stored.
    pub closed: Option<&'a Record>,
}

impl TaskLog {
    pub fn handoffs(&self) -> impl Iterator<Item = Handoff<'_>> {
        self.records.iter().filter_map(|opened| {
            let Fact::Handoff { action, step: HandoffStep::Opened(_), .. } = opened.fact else {
                return None;
            };
            let id = self.action_id(action);
            let closed = self.about(id).find(|it| it.fact.result().is_some());
            Some(Handoff { task: self, id, opened, closed })
        })
    }

    pub fn handoff(&self, id: ActionId) -> Option<Handoff<'_>> {
        self.handoffs().find(|handoff| handoff.id == id)
    }
}

impl Evidence {
    pub fn handoffs(&self) -> impl Iterator<Item = Handoff<'_>> {
        self.tasks.iter().flat_map(TaskLog::handoffs)
    }

    /// Whether `caller` may act on this session's handoffs.
    pub fn is_staff(&self, caller: &Caller) -> bool {
        self.is_approver(caller, Some(desk::ROLE))
            || self.policy.single_user && caller.tenant_id == self.seat.tenant
    }

    /// Every task's facts, in the order that they were stored.
    pub fn log(&self) -> Vec<(&TaskLog, &Record)> {
        let records =
            self.tasks.iter().flat_map(|task| task.records.iter().map(move |it| (task, it)));
        let mut log = Vec::from_iter(records);
        log.sort_by_key(|(_, record)| record.seq);
        log
    }

    /// What was stored from a handoff's opening until its close.
    pub fn during(&self, handoff: Handoff) -> Vec<(&TaskLog, &Record)> {
        let log = self.log().into_iter().skip_while(|(_, it)| !std::ptr::eq(*it, handoff.opened));
        let is_open = |(_, record): &(_, &Record)| {
            handoff.closed.is_none_or(|closed| !std::ptr::eq(closed, *record))
                && !handoff.task.is_deleted_by(record.seq)
        };
        log.take_while(is_open).collect()
    }

    /// How many messages its owner had sent, by entry `seq`, since it opened or staff last wrote.
    pub fn unanswered_at(&self, handoff: Handoff, seq: Seq) -> usize {
        let past = self.during(handoff).into_iter().rev().filter(|(_, it)| it.seq <= seq);
        past.take_while(|(task, it)| it.fact.post().is_none() || task.id() != handoff.id.task)
            .filter(|(task, it)| matches!(it.fact, Fact::Accepted(_)) && task.text().is_some())
            .count()
    }

    /// Whether staff released it, having had the last word.
    pub fn is_dealt_with(&self, handoff: Handoff) -> bool {
        let last_word =
            self.during(handoff).into_iter().rev().find_map(|(task, it)| match it.fact {
                Fact::Accepted(_) => task.text().map(|_| false),
                _ => (it.fact.post().is_some() && task.id() == handoff.id.task).then_some(true),
            });
        handoff.releaser().is_some() && last_word == Some(true)
    }
}

impl<'a> Handoff<'a> {
    pub fn is_open_at(self, seq: Seq) -> bool {
        self.opened.seq <= seq
            && self.closed.is_none_or(|closed| closed.seq > seq)
            && !self.task.is_deleted_by(seq)
    }

    pub fn holder_at(self, seq: Seq) -> Option<&'a str> {
        let mut steps = self.task.about(self.id).rev().filter(|record| record.seq <= seq);
        steps.find_map(|record| match &record.fact {
            Fact::Handoff { step: HandoffStep::Claimed(by), .. } => Some(by.id.as_deref()),
            Fact::Handoff { step: HandoffStep::Returned, .. } => Some(None),
            _ => None,
        })?
    }

    pub fn releaser(self) -> Option<&'a str> {
        match &self.closed?.fact {
            Fact::SettledLate { by: Settler::Operator { actor, .. }, .. } => Some(actor),
            _ => None,
        }
    }

    /// Whether it closed because its time ran out.
    pub fn has_lapsed(self) -> bool {
        let canceled = self.task.when(|fact| *fact == Fact::CancelRequested);
        self.closed.is_some_and(|closed| {
            matches!(closed.fact, Fact::SettledLate { by: Settler::Tool, .. })
                && canceled.is_none_or(|at| at > closed.seq)
        })
    }
}
