//! A task as its facts add up. Nothing here decides; [`Task::apply`] only follows.

use std::ops::Range;
use std::rc::Rc;

use super::draft::Draft;
use super::effect::{Job, Scope};
use super::fact::{Accepted, Ending, Fact, Terms, ToolEffect};
use super::ids::{ActionId, Millis, PromptId, Seq, TaskId};
use super::log::Entry;
use super::message::{Call, Input, Outcome, Usage};
use super::question::{Answer, Question};
use crate::json::Json;

#[derive(Debug)]
pub struct Task {
    pub accepted: Rc<Accepted>,
    pub journal: Vec<Record>,
    pub(super) phase: Phase,
    pub(super) actions: Vec<Action>,
    pub(super) prompts: Vec<Prompt>,
    pub(super) context: Option<Json>,
    pub(super) cancel_requested: bool,
    /// The entries being summarised.
    pub(super) compacting: Option<Range<Seq>>,
    pub(super) model_calls: u32,
    /// Attempts at the current model call.
    pub(super) attempts: u32,
    pub(super) usage: Usage,
}

/// A fact, and where it stands in the log.
#[derive(Debug)]
pub struct Record {
    pub seq: Seq,
    pub at: Millis,
    pub fact: Fact,
}

#[derive(Debug)]
pub(super) enum Phase {
    /// Not holding the conversation.
    Aside,
    Queued(Rc<Input>),
    /// Holding it, until its actions are settled and the model can be called.
    Acting,
    /// The call is absent when a restart cut it off.
    Calling(Option<Calling>),
    BackingOff {
        until: Millis,
    },
    Ended(Ending),
}

#[derive(Debug)]
pub(super) struct Calling {
    pub job: Job,
    pub draft: Draft,
    pub heard_at: Millis,
    /// Our guess at the request's size, for a provider that reports no usage.
    pub input_tokens: u64,
}

#[derive(Debug)]
pub(super) struct Action {
    pub call: Rc<Call>,
    pub stage: Stage,
    pub prepared: Option<Prepared>,
    pub dispatched: bool,
    /// The state that its last round of questions left.
    pub saved: Option<Json>,
    pub rounds: u32,
    pub restarts: u32,
    /// The check or run in flight, and when it times out. Not stored.
    pub job: Option<(Job, Millis)>,
}

#[derive(Clone, Debug)]
pub(super) struct Prepared {
    pub terms: Rc<Terms>,
    pub hash: Rc<str>,
    pub approved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// Its tool's rules must run. Every dispatch follows straight on from them.
    Checking,
    Prompting,
    Executing,
    Settled(Outcome),
}

#[derive(Debug)]
pub(super) struct Prompt {
    pub action: usize,
    pub question: Rc<Question>,
    /// The action's terms when it was asked.
    pub prepared: Option<Prepared>,
    pub expires_at: Millis,
    pub answer: Option<Answer>,
}

impl Task {
    pub(super) fn new(accepted: Rc<Accepted>) -> Self {
        Self {
            accepted,
            journal: Vec::new(),
            phase: Phase::Aside,
            actions: Vec::new(),
            prompts: Vec::new(),
            context: None,
            cancel_requested: false,
            compacting: None,
            model_calls: 0,
            attempts: 0,
            usage: Usage::default(),
        }
    }

    /// Adds `entry` to the task in `slot`, or starts the task if this is its first.
    pub(super) fn replay(slot: &mut Option<Self>, entry: Entry) {
        if let (None, Some(Fact::Accepted(accepted))) = (&slot, entry.facts.first()) {
            *slot = Some(Self::new(accepted.clone()));
        }
        if let Some(task) = slot {
            for fact in entry.facts {
                task.apply(Record { seq: entry.seq, at: entry.at, fact });
            }
        }
    }

    pub(super) fn apply(&mut self, record: Record) {
        match &record.fact {
            Fact::Accepted(_) => {}
            Fact::Queued(input) => self.phase = Phase::Queued(input.clone()),
            Fact::TurnBegan => self.phase = Phase::Acting,
            Fact::Heard(input) => self.context = input.context.clone(),
            Fact::Attempted(_) => {
                self.attempts += 1;
                self.phase = Phase::Calling(None);
            }
            Fact::AttemptFailed { retry_at, .. } => {
                self.phase = Phase::BackingOff { until: *retry_at };
            }
            Fact::Replied(reply) => {
                self.finish_model_call(reply.usage);
                self.actions.extend(reply.calls().cloned().map(Action::new));
            }
            Fact::Compacting(entries) => {
                self.compacting = Some(entries.clone());
                self.attempts = 0;
                self.phase = Phase::Acting;
            }
            Fact::Reframed { usage, .. } => {
                self.compacting = None;
                self.finish_model_call(*usage);
            }
            Fact::Prepared { action, .. }
            | Fact::Dispatched { action, .. }
            | Fact::Paused { action, .. }
            | Fact::Settled { action, .. }
            | Fact::SettledLate { action, .. } => {
                if let Some(action) = self.actions.get_mut(*action) {
                    action.apply(&record.fact);
                }
            }
            Fact::Prompted { action, question, expires_at } => {
                self.open_prompt(*action, question.clone(), *expires_at);
            }
            Fact::Resolved { prompt, answer, .. } => self.resolve_prompt(*prompt, answer),
            Fact::Restarted => self.restart(),
            Fact::CancelRequested => self.cancel_requested = true,
            Fact::TurnEnded { .. } => self.phase = Phase::Aside,
            Fact::Ended(ending) => self.phase = Phase::Ended(*ending),
        }
        self.journal.push(record);
    }

    fn finish_model_call(&mut self, usage: Usage) {
        self.model_calls += 1;
        self.attempts = 0;
        self.usage += usage;
        self.phase = Phase::Acting;
    }

    fn open_prompt(&mut self, action: usize, question: Rc<Question>, expires_at: Millis) {
        let prepared = self.actions.get_mut(action).and_then(|action| {
            action.stage = Stage::Prompting;
            action.prepared.clone()
        });
        self.prompts.push(Prompt { action, question, prepared, expires_at, answer: None });
    }

    fn resolve_prompt(&mut self, prompt: usize, answer: &Answer) {
        let Some(prompt) = self.prompts.get_mut(prompt) else { return };
        prompt.answer = Some(answer.clone());
        let index = prompt.action;
        let unblocked = self.open_prompts().all(|(_, other)| other.action != index);
        let Some(action) = self.actions.get_mut(index) else { return };
        if let (Answer::Allow(_), Some(prepared)) = (answer, &mut action.prepared) {
            prepared.approved = true;
        }
        if unblocked {
            action.stage = Stage::Checking;
        }
    }

    fn restart(&mut self) {
        if matches!(self.phase, Phase::Calling(_)) {
            self.phase = Phase::Acting;
        }
        for action in &mut self.actions {
            if action.is_in_flight() && !action.is_dispatched_write() {
                action.restarts += 1;
                action.stage = Stage::Checking;
            }
        }
    }

    pub fn id(&self) -> TaskId {
        self.accepted.id
    }

    pub fn ending(&self) -> Option<Ending> {
        match self.phase {
            Phase::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    pub(super) fn action_id(&self, index: usize) -> ActionId {
        ActionId { task: self.id(), index }
    }

    pub(super) fn prompt_id(&self, index: usize) -> PromptId {
        PromptId { task: self.id(), index }
    }

    pub(super) fn scope(&self) -> Scope {
        Scope { task: self.accepted.clone(), context: self.context.clone() }
    }

    pub(super) fn holds_turn(&self) -> bool {
        matches!(self.phase, Phase::Acting | Phase::Calling(_) | Phase::BackingOff { .. })
    }

    pub(super) fn queued(&self) -> Option<&Rc<Input>> {
        match &self.phase {
            Phase::Queued(input) => Some(input),
            _ => None,
        }
    }

    pub(super) fn calling(&mut self) -> Option<&mut Calling> {
        match &mut self.phase {
            Phase::Calling(calling) => calling.as_mut(),
            _ => None,
        }
    }

    /// Whether a restart now would cut something off.
    pub(super) fn is_in_flight(&self) -> bool {
        matches!(self.phase, Phase::Calling(_)) || self.actions.iter().any(Action::is_in_flight)
    }

    /// Whether any more facts can come. An unknown outcome may be settled after its task ends.
    pub(super) fn is_open(&self) -> bool {
        let unknown = |action: &Action| action.stage == Stage::Settled(Outcome::Unknown);
        self.ending().is_none() || self.actions.iter().any(unknown)
    }

    pub(super) fn open_prompts(&self) -> impl Iterator<Item = (usize, &Prompt)> {
        self.prompts.iter().enumerate().filter(|(_, prompt)| prompt.answer.is_none())
    }

    /// The indexes of the actions that pass `test`.
    pub(super) fn actions_where(&self, test: impl Fn(&Action) -> bool) -> Vec<usize> {
        let actions = self.actions.iter().enumerate();
        actions.filter(|(_, action)| test(action)).map(|(index, _)| index).collect()
    }

    /// The entries that hold its facts.
    pub(super) fn entries(&self) -> Vec<Range<Seq>> {
        let mut ranges: Vec<Range<Seq>> = Vec::new();
        for Record { seq, .. } in &self.journal {
            match ranges.last_mut() {
                Some(range) if *seq <= range.end => range.end = seq + 1,
                _ => ranges.push(*seq..seq + 1),
            }
        }
        ranges
    }
}

impl Action {
    fn new(call: Rc<Call>) -> Self {
        Self {
            call,
            stage: Stage::Checking,
            prepared: None,
            dispatched: false,
            saved: None,
            rounds: 0,
            restarts: 0,
            job: None,
        }
    }

    fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Prepared { terms, hash, .. } => {
                let approved =
                    self.prepared.take().is_some_and(|old| old.approved && old.hash == *hash);
                self.prepared =
                    Some(Prepared { terms: terms.clone(), hash: hash.clone(), approved });
            }
            Fact::Dispatched { .. } => {
                self.stage = Stage::Executing;
                self.dispatched = true;
            }
            Fact::Paused { state, .. } => {
                self.stage = Stage::Checking;
                self.saved = state.clone();
                self.rounds += 1;
            }
            Fact::Settled { result, .. } | Fact::SettledLate { result, .. } => {
                self.stage = Stage::Settled(result.outcome);
            }
            _ => {}
        }
    }

    pub fn is_in_flight(&self) -> bool {
        matches!(self.stage, Stage::Checking | Stage::Executing)
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.stage, Stage::Settled(_))
    }

    pub fn is_dispatched_write(&self) -> bool {
        let writes = |prepared: &Prepared| prepared.terms.effect == ToolEffect::Write;
        self.dispatched && self.prepared.as_ref().is_some_and(writes)
    }
}
