//! A task's state, derived from its facts. [`Task::apply`] makes no decisions.

use std::ops::Range;
use std::rc::Rc;

use super::action::{Action, ActionState, EffectId, Transition};
use super::draft::Draft;
use super::handoff::Handoff;
use super::prepared::{self, Prepared};
use super::tries::Tries;
use crate::domain::{
    Accepted, ActionId, ActionRef, Answer, Briefing, Caller, Checkpoint, Consent, Ending, Entry,
    Fact, Finish, Goal, Input, LateResult, Millis, Outcome, PromptId, Question, Rejection, Reply,
    Seq, Settler, Step, TaskId, TaskStage, TaskState, ToolResult, Usage, Work,
};
use crate::engine::error::{LogError, LogResult};
use crate::json::Json;

#[derive(Debug)]
pub struct Task {
    pub accepted: Rc<Accepted>,
    pub journal: Vec<Record>,
    /// The task's owner, with the roles of their latest request.
    pub caller: Rc<Caller>,
    pub phase: Phase,
    pub actions: Vec<Action>,
    pub prompts: Vec<Prompt>,
    /// What the agent's `context` option picked from the request.
    pub context: Option<Json>,
    pub attended: bool,
    /// The stage last sent to the owner's directory, and when.
    pub indexed: Option<(TaskStage, Millis)>,
    pub cancel_requested: bool,
    /// The caller was erased, so the task may store no more of their data.
    pub erased: bool,
    /// Deferred actions that have ended since the model was last called.
    pub unreported: Vec<usize>,
    /// Actions settled after the task ended, until a report task takes them. That happens in the
    /// same commit, so this is not stored.
    pub settled_after_end: Vec<usize>,
    /// For a report task: the results to report. `relayed` counts those given to the model.
    pub late_results: Vec<Rc<LateResult>>,
    pub relayed: usize,
    /// The writes made by the answers that this task's edit discarded.
    pub inherited: Vec<ActionRef>,
    /// The entries being summarised.
    pub compacting: Option<Range<Seq>>,
    /// The checkpoint that this turn is trying, in place of the session's.
    pub trial: Option<Rc<Checkpoint>>,
    /// A summary has failed in this turn, so no more are tried while the conversation fits.
    pub spares_summaries: bool,
    pub model_calls: u32,
    /// How many of this turn's answers did not fit the output schema.
    pub repairs: u32,
    pub tries: Tries,
    pub usage: Usage,
    /// About how much memory the journal takes.
    pub bytes: usize,
    /// Some of the journal's messages or results are [elided](Self::follow).
    pub has_elided: bool,
}

/// A fact, with its entry and time.
#[derive(Debug)]
pub struct Record {
    pub seq: Seq,
    pub at: Millis,
    pub fact: Fact,
}

#[derive(Debug)]
pub enum Phase {
    /// Between turns. The task will have this ending unless it takes another turn.
    Idle(Ending),
    Queued(Rc<Input>),
    /// In a turn, until each tool call has a result and the model can be called.
    Acting,
    /// In a turn, calling the model. None if a restart cut the call off.
    Calling(Option<Box<Calling>>),
    /// In a turn, before a retry.
    BackingOff {
        until: Millis,
    },
    Ended(Ending),
}

#[derive(Debug)]
pub struct Calling {
    pub effect: EffectId,
    pub draft: Draft,
    /// When the draft last grew.
    pub progress_at: Millis,
    /// The estimated size of the request, for a provider that reports no usage.
    pub input_tokens: u64,
}

#[derive(Debug)]
pub struct Prompt {
    pub action: usize,
    pub question: Rc<Question>,
    /// The action's terms when the prompt opened.
    pub prepared: Option<Prepared>,
    /// For an approval: its step, and the place of that among the steps.
    pub step: Option<(usize, Step)>,
    pub is_escalated: bool,
    /// Those who approved it before it was resolved.
    pub seconders: Vec<String>,
    pub opened_at: Millis,
    pub expires_at: Millis,
    pub resolution: Option<Resolution>,
}

#[derive(Debug)]
pub struct Resolution {
    pub answer: Answer,
    /// None for a prompt that lapsed or was withdrawn.
    pub by: Option<String>,
    pub reason: Option<String>,
    pub at: Millis,
}

impl Prompt {
    pub fn consent(&self, by: &str, excesses: usize) -> Consent {
        let role = self.step.as_ref().and_then(|(_, step)| step.role.clone());
        Consent { by: by.into(), role, excesses }
    }

    /// Why its call is rejected, if it is refused at `at`.
    pub fn rejection(&self, by_person: bool, at: Millis) -> Rejection {
        match by_person {
            true => Rejection::Denied,
            false if at >= self.expires_at => Rejection::Expired,
            false => Rejection::Withdrawn,
        }
    }

    /// Its second role, and when that may begin to decide.
    pub fn escalation(&self) -> Option<(&str, Millis)> {
        let (_, step) = self.step.as_ref().filter(|_| self.question.role().is_some())?;
        step.escalate.as_ref().map(|it| (&*it.role, self.opened_at.saturating_add(it.after_ms)))
    }

    pub fn escalates_at(&self) -> Option<Millis> {
        self.escalation().filter(|_| !self.is_escalated).map(|(_, at)| at)
    }

    pub fn escalated_to(&self) -> Option<&str> {
        self.escalation().filter(|_| self.is_escalated).map(|(role, _)| role)
    }
}

impl Task {
    pub fn new(accepted: Rc<Accepted>) -> Self {
        Self {
            attended: accepted.attended,
            caller: Rc::new(accepted.caller.clone()),
            indexed: None,
            accepted,
            journal: Vec::new(),
            phase: Phase::Idle(Ending::Completed),
            actions: Vec::new(),
            prompts: Vec::new(),
            context: None,
            cancel_requested: false,
            erased: false,
            unreported: Vec::new(),
            settled_after_end: Vec::new(),
            late_results: Vec::new(),
            relayed: 0,
            inherited: Vec::new(),
            compacting: None,
            model_calls: 0,
            repairs: 0,
            trial: None,
            spares_summaries: false,
            tries: Tries::default(),
            usage: Usage::default(),
            bytes: 0,
            has_elided: false,
        }
    }

    /// Replays `entries` into a task. None if the task's first entry is missing.
    pub fn of(entries: Vec<Entry>) -> Option<Self> {
        let mut task = None;
        entries.into_iter().for_each(|entry| Self::replay_with(&mut task, entry, Self::apply));
        task
    }

    /// Rebuilds the task from `entries`, keeping its work in flight.
    pub fn replace_facts(&mut self, entries: Vec<Entry>) {
        let Some(new) = Self::of(entries) else { return };
        let old = std::mem::replace(self, new);
        (self.phase, self.settled_after_end) = (old.phase, old.settled_after_end);
        self.has_elided = old.has_elided;
        for (action, old) in self.actions.iter_mut().zip(old.actions) {
            (action.effect, action.retry_at) = (old.effect, old.retry_at);
            action.clearance = old.clearance;
        }
    }

    /// Adds `entry` to the task in `slot`, or starts the task if this is its first.
    pub fn replay(slot: &mut Option<Self>, entry: Entry) {
        Self::replay_with(slot, entry, Self::follow);
    }

    fn replay_with(slot: &mut Option<Self>, entry: Entry, apply: fn(&mut Self, Record) -> bool) {
        if let (None, Some(Fact::Accepted(accepted))) = (&slot, entry.facts.first()) {
            *slot = Some(Self::new(accepted.clone()));
        }
        if let Some(task) = slot {
            for fact in entry.facts {
                apply(task, Record { seq: entry.seq, at: entry.at, fact });
            }
        }
    }

    /// Applies a fact. Returns whether the action lifecycle allows it.
    pub fn apply(&mut self, record: Record) -> bool {
        let Record { at, ref fact, .. } = record;
        let is_allowed = self.apply_to_actions(fact, at);
        self.tries.apply(fact, self.goal());
        self.bytes += fact.bytes();
        self.usage += fact.spent().unwrap_or_default().0;
        match fact {
            Fact::Queued(input) => self.phase = Phase::Queued(input.clone()),
            Fact::TurnBegan => {
                (self.phase, self.spares_summaries, self.repairs) = (Phase::Acting, false, 0)
            }
            Fact::Repair(_) => self.repairs += 1,
            Fact::UserMessage(input) if input.byline.is_none() => {
                self.context = input.context.clone()
            }
            Fact::Called(direct) => {
                let mut action = Action::new(direct.call.clone(), self.journal.len(), at);
                (action.given, action.saved) = (direct.answers.clone(), direct.state.clone());
                self.actions.push(action);
                self.context = direct.context.clone();
            }
            Fact::Inherited(writes) => self.inherited.clone_from(writes),
            Fact::Reporting(late) => {
                self.context.clone_from(&late.context);
                self.late_results.push(late.clone());
            }
            Fact::Relayed(place) => self.relayed = place.saturating_add(1),
            Fact::Roles(roles) => Rc::make_mut(&mut self.caller).roles.clone_from(roles),
            Fact::Resumed(_) => self.unreported.clear(),
            Fact::Attempted(goal) => {
                self.phase = Phase::Calling(None);
                self.unreported.retain(|_| *goal != Goal::Reply);
            }
            Fact::AttemptFailed { retry_at, .. } => {
                self.phase = retry_at.map_or(Phase::Acting, |until| Phase::BackingOff { until })
            }
            Fact::AttemptEnded(_) => self.finish_model_call(),
            Fact::Replied(reply) if reply.finish == Finish::Supplied => self.phase = Phase::Acting,
            Fact::Replied(reply) => {
                self.finish_model_call();
                let index = self.journal.len();
                self.actions.extend(reply.calls().map(|call| Action::new(call.clone(), index, at)));
            }
            Fact::Compacting(entries) => {
                (self.phase, self.compacting) = (Phase::Acting, Some(entries.clone()))
            }
            Fact::NotCompacted(_) => (self.compacting, self.spares_summaries) = (None, true),
            Fact::Trying(checkpoint) => {
                (self.phase, self.compacting) = (Phase::Acting, None);
                self.trial = Some(checkpoint.clone());
            }
            Fact::Checkpointed { usage, .. } => {
                (self.compacting, self.trial) = (None, None);
                if usage.is_some() && self.has_turn() {
                    self.finish_model_call();
                }
            }
            Fact::Prompted { action, question, expires_at, step } => {
                let prepared = self.actions.get(*action).and_then(|action| action.prepared.clone());
                let steps = prepared.as_ref().filter(|_| question.key().is_none());
                let found = steps.and_then(|it| it.steps().into_iter().nth(*step));
                self.prompts.push(Prompt {
                    action: *action,
                    question: question.clone(),
                    step: found.map(|(it, _)| (*step, it)),
                    prepared,
                    is_escalated: false,
                    seconders: Vec::new(),
                    opened_at: at,
                    expires_at: *expires_at,
                    resolution: None,
                })
            }
            Fact::Restarted if matches!(self.phase, Phase::Calling(_)) => {
                self.phase = Phase::Acting
            }
            Fact::CancelRequested => self.cancel_requested = true,
            Fact::Unattended => self.attended = false,
            Fact::StageChanged(stage) => self.indexed = Some((*stage, at)),
            Fact::Erased => self.erased = true,
            Fact::TurnEnded { ending, .. } => {
                (self.phase, self.compacting, self.trial) = (Phase::Idle(*ending), None, None)
            }
            Fact::Ended(ending) => self.phase = Phase::Ended(*ending),
            _ => {}
        }
        self.journal.push(record);
        is_allowed
    }

    fn apply_to_actions(&mut self, fact: &Fact, at: Millis) -> bool {
        match (fact, fact.action()) {
            (Fact::Seconded(prompt, decider), _) => {
                self.prompts
                    .get_mut(*prompt)
                    .into_iter()
                    .for_each(|it| it.seconders.push(decider.by.clone()));
                self.consent(*prompt, &decider.by).is_some()
            }
            (Fact::Escalated(prompt), _) => {
                self.prompts.get_mut(*prompt).map(|it| it.is_escalated = true).is_some()
            }
            (Fact::Resolved { prompt, answer, by, reason, .. }, _) => {
                let (answer, by, reason) = (answer.clone(), by.clone(), reason.clone());
                self.resolve_prompt(*prompt, Resolution { answer, by, reason, at }).unwrap_or(false)
            }
            (Fact::Restarted, _) => {
                let mut is_allowed = true;
                for action in &mut self.actions {
                    if action.is_in_flight() && !action.is_dispatched_write() {
                        action.restarts += 1;
                        is_allowed &= action.advance(Transition::Restarted, at);
                    }
                }
                is_allowed
            }
            (_, Some(index)) => {
                let Some(action) = self.actions.get_mut(index) else { return false };
                // Staff who answer and then release a conversation leave the agent nothing to say.
                let is_answered = action.handoff.as_ref().is_some_and(Handoff::is_answered);
                if let Fact::SettledLate { by, .. } = fact
                    && !(is_answered && matches!(by, Settler::Operator { .. }))
                    && !self.unreported.contains(&index)
                {
                    self.unreported.push(index);
                }
                let mut is_allowed = action.apply(fact, at, self.journal.len());
                if action.outcome().is_some() {
                    let behind = ActionState::Blocked { behind: index };
                    for blocked in self.actions.iter_mut().filter(|it| it.state() == behind) {
                        is_allowed &= blocked.advance(Transition::Unblocked, at);
                    }
                }
                is_allowed
            }
            _ => true,
        }
    }

    fn resolve_prompt(&mut self, prompt: usize, resolution: Resolution) -> Option<bool> {
        if matches!(resolution.answer, Answer::Allow(_)) {
            self.consent(prompt, resolution.by.as_deref().unwrap_or_default());
        }
        let (prompt, at) = (self.prompts.get_mut(prompt)?, resolution.at);
        let index = prompt.action;
        let was_open = prompt.resolution.replace(resolution).is_none();
        let asks_more = self.open_prompts().any(|(_, other)| other.action == index);
        let action = self.actions.get_mut(index)?;
        Some((asks_more || action.advance(Transition::Answered, at)) && was_open)
    }

    fn consent(&mut self, prompt: usize, by: &str) -> Option<()> {
        let prompt = self.prompts.get(prompt)?;
        let prepared = self.actions.get_mut(prompt.action)?.prepared.as_mut()?;
        prepared.consents.push(prompt.consent(by, prepared.excesses.len()));
        Some(())
    }

    /// What a prompt shows besides its call's arguments.
    pub fn briefing(&self, index: usize) -> Option<Briefing> {
        let prompt = self.prompts.get(index).filter(|it| it.question.key().is_none())?;
        let Prepared { terms, hash, .. } = prompt.prepared.as_ref()?;
        let earlier = self.prompts.get(..index)?.iter().filter(|it| it.action == prompt.action);
        let old = earlier.filter_map(|it| it.prepared.as_ref()).rfind(|it| it.hash != *hash);
        Some(Briefing {
            preview: terms.preview.clone(),
            changes: old.map(|old| prepared::changes(&old.terms, terms)).unwrap_or_default(),
            editable: terms.editable.clone(),
        })
    }

    fn finish_model_call(&mut self) {
        self.model_calls += 1;
        self.phase = Phase::Acting;
    }

    /// What the next attempt asks the model for.
    pub fn goal(&self) -> Goal {
        if self.compacting.is_some() { Goal::Summary } else { Goal::Reply }
    }

    pub fn id(&self) -> TaskId {
        self.accepted.id
    }

    pub fn action(&self, index: usize) -> LogResult<&Action> {
        self.actions.get(index).ok_or(NO_ACTION)
    }

    pub fn action_mut(&mut self, index: usize) -> LogResult<&mut Action> {
        self.actions.get_mut(index).ok_or(NO_ACTION)
    }

    pub fn prompt(&self, index: usize) -> LogResult<&Prompt> {
        self.prompts.get(index).ok_or(LogError::Invariant("there is no such prompt"))
    }

    pub fn action_id(&self, index: usize) -> ActionId {
        ActionId { task: self.id(), index }
    }

    pub fn prompt_id(&self, index: usize) -> PromptId {
        PromptId { task: self.id(), index }
    }

    /// The action that `fact` bears on, directly or through one of its prompts.
    pub fn action_of(&self, fact: &Fact) -> Option<usize> {
        match fact {
            Fact::Resolved { prompt, .. } | Fact::Seconded(prompt, _) | Fact::Escalated(prompt) => {
                self.prompts.get(*prompt).map(|prompt| prompt.action)
            }
            _ => fact.action(),
        }
    }

    /// The indexes of the actions that pass `test`.
    pub fn actions_where(&self, test: &dyn Fn(&Action) -> bool) -> Vec<usize> {
        let actions = self.actions.iter().enumerate();
        actions.filter(|(_, action)| test(action)).map(|(index, _)| index).collect()
    }

    pub fn idempotency_key(&self, index: usize) -> String {
        let claims = self.actions.get(index).into_iter().flat_map(|action| &action.claims);
        let inherited = claims.rev().find_map(|claim| claim.inherited_key.clone());
        inherited.unwrap_or_else(|| self.action_id(index).to_string())
    }

    pub fn settlements(
        &self,
        index: usize,
    ) -> impl Iterator<Item = (Millis, &ToolResult, &Settler)> {
        self.journal.iter().filter_map(move |record| match &record.fact {
            Fact::Settled { action, result, by } | Fact::SettledLate { action, result, by }
                if *action == index =>
            {
                Some((record.at, &**result, by))
            }
            _ => None,
        })
    }

    /// Why an action never ran, where the engine said.
    pub fn rejection(&self, index: usize) -> Option<Rejection> {
        let (.., Settler::Rule(rejection)) = self.settlements(index).last()? else { return None };
        Some(*rejection)
    }

    pub fn open_prompts(&self) -> impl Iterator<Item = (usize, &Prompt)> {
        self.prompts.iter().enumerate().filter(|(_, prompt)| prompt.resolution.is_none())
    }

    pub fn asks_owner(&self) -> bool {
        self.open_prompts().any(|(_, prompt)| prompt.question.role().is_none())
    }

    /// The message that began the task.
    pub fn input(&self) -> Option<&Rc<Input>> {
        self.journal.iter().find_map(|record| match &record.fact {
            Fact::Queued(input) | Fact::UserMessage(input) => Some(input),
            _ => None,
        })
    }

    pub fn queued(&self) -> Option<&Rc<Input>> {
        match &self.phase {
            Phase::Queued(input) => Some(input),
            _ => None,
        }
    }

    /// A message of the owner's that waits for its turn. A post is not one.
    pub fn is_in_queue(&self) -> bool {
        self.queued().is_some_and(|input| input.byline.is_none())
    }

    /// The open handoff, and its action.
    pub fn handoff(&self) -> Option<(usize, &Handoff)> {
        self.actions.iter().enumerate().find_map(|(index, it)| Some((index, it.open_handoff()?)))
    }

    pub fn calling(&mut self) -> Option<&mut Calling> {
        match &mut self.phase {
            Phase::Calling(calling) => calling.as_deref_mut(),
            _ => None,
        }
    }

    pub fn bytes_with_draft(&self) -> usize {
        match &self.phase {
            Phase::Calling(Some(calling)) => self.bytes + calling.draft.bytes(),
            _ => self.bytes,
        }
    }

    pub fn last_reply(&self) -> Option<&Reply> {
        self.journal.iter().rev().find_map(|record| match &record.fact {
            Fact::Replied(reply) => Some(&**reply),
            _ => None,
        })
    }

    /// The answer as an object, if the agent has an output schema.
    pub fn output(&self) -> Option<&Json> {
        self.journal.iter().rev().find_map(|record| record.fact.output())
    }

    /// Whether the next answer will be the task's last, since no action has yet to end.
    pub fn is_concluding(&self) -> bool {
        self.goal() == Goal::Reply && self.actions.iter().all(|action| action.outcome().is_some())
    }

    /// When the task was accepted or, for a report task, when the original task was.
    pub fn asked_at(&self) -> Option<Millis> {
        self.late_results.first().map(|late| late.asked_at).or(self.journal.first().map(|it| it.at))
    }

    /// This task's model calls, plus those of earlier report tasks in its chain.
    pub fn calls_in_chain(&self) -> u32 {
        let before = self.late_results.first().map_or(0, |late| late.calls_before);
        self.model_calls.saturating_add(before)
    }

    pub fn ending(&self) -> Option<Ending> {
        match self.phase {
            Phase::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    /// Whether the task ended with an answer that the model's output limit cut off.
    pub fn is_cut_off(&self) -> bool {
        self.ending() == Some(Ending::Completed)
            && self.last_reply().is_some_and(|reply| reply.finish == Finish::Length)
    }

    pub fn state(&self) -> TaskState {
        let has_job =
            self.actions.iter().any(|action| matches!(action.state(), ActionState::Pending { .. }));

        let busy = (has_job && !self.asks_owner()) || self.is_in_flight() || self.wants_turn();
        match self.phase {
            Phase::Ended(ending) => ending.state(),
            _ if self.cancel_requested => TaskState::CancelRequested,
            Phase::Queued(_) => TaskState::Queued,
            Phase::Acting | Phase::Idle(_) if !busy && self.open_prompts().next().is_some() => {
                TaskState::AwaitingApproval
            }
            _ => TaskState::Running,
        }
    }

    pub fn stage(&self) -> TaskStage {
        if self.is_cut_off() {
            TaskStage::Failed
        } else {
            TaskStage::of(self.state(), self.asks_owner())
        }
    }

    /// Whether the current stage has yet to be sent to the owner's directory.
    pub fn needs_indexing(&self) -> bool {
        self.accepted.options.indexed && self.indexed.map(|(stage, _)| stage) != Some(self.stage())
    }

    pub fn has_turn(&self) -> bool {
        matches!(self.phase, Phase::Acting | Phase::Calling(_) | Phase::BackingOff { .. })
    }

    /// Whether the task needs a turn: for its queued message, or to report a late result.
    pub fn wants_turn(&self) -> bool {
        match self.phase {
            Phase::Queued(_) => true,
            Phase::Idle(_) => {
                let has_report =
                    !self.unreported.is_empty() || self.relayed < self.late_results.len();
                self.accepted.work == Work::Message && has_report && !self.cancel_requested
            }
            _ => false,
        }
    }

    /// Whether every call has a result for the model, even if that is only `Waiting`.
    pub fn is_answered(&self) -> bool {
        self.actions.iter().all(|action| action.last_result.is_some())
    }

    /// Whether a restart now would cut something off.
    pub fn is_in_flight(&self) -> bool {
        matches!(self.phase, Phase::Calling(_)) || self.actions.iter().any(Action::is_in_flight)
    }

    /// Whether more facts are expected. An unknown outcome is settled after its task ends.
    pub fn is_open(&self) -> bool {
        self.ending().is_none()
            || self.actions.iter().any(Action::is_unknown)
            || self.needs_indexing()
    }

    /// Whether more facts are possible: a late result may still overturn an absent outcome.
    pub fn may_grow(&self) -> bool {
        self.is_open()
            || self.actions.iter().any(|action| action.outcome() == Some(Outcome::Absent))
    }

    /// The task's facts, grouped into log entries.
    pub fn to_entries(&self) -> impl Iterator<Item = Entry> {
        self.journal.chunk_by(|a, b| a.seq == b.seq).filter_map(|records| {
            let &Record { seq, at, .. } = records.first()?;
            let facts = records.iter().map(|record| record.fact.clone()).collect();
            Some(Entry { seq, task: self.id().seq, at, facts })
        })
    }

    /// The entries that hold the task's facts.
    pub fn entries(&self) -> Vec<Range<Seq>> {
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

const NO_ACTION: LogError = LogError::Invariant("there is no such action");
