//! The ledger: how a tool call is checked, dispatched and settled.

use std::rc::Rc;

use serde_json::{Value, json};

use super::effect::{Check, Effect, Job, Ran, Run, Verdict};
use super::fact::{Approver, Fact, Terms, ToolEffect};
use super::ids::ActionId;
use super::message::{Finish, Outcome, Part, ToolResult, text_of};
use super::question::Question;
use super::step::Step;
use super::task::{Action, Stage, Task};
use super::transaction::Transaction;
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::text;

/// How much of a write's arguments is kept for restating it.
const RESTATED_ARGUMENT_BYTES: usize = 400;

impl Step<'_> {
    /// Reports what a tool's validator and approval rule made of an action.
    pub fn checked(&mut self, job: Job, id: ActionId, verdict: Verdict) {
        let Some(task) = self.tasks.iter_mut().find(|task| task.id() == id.task) else { return };
        if task.finish_job(id.index, job) {
            match verdict {
                Verdict::Invalid(why) => {
                    task.settle(&mut self.tx, id.index, Outcome::Invalid, &why)
                }
                Verdict::Denied(why) => {
                    task.settle(&mut self.tx, id.index, Outcome::Rejected, &why)
                }
                Verdict::Ready(terms) => task.prepare(&mut self.tx, id.index, terms),
            }
        }
    }

    /// Reports how a tool's run ended. For a write this may come late, after it was called unknown.
    pub fn ran(&mut self, job: Job, id: ActionId, ran: Ran) {
        let Some(task) = self.tasks.iter_mut().find(|task| task.id() == id.task) else { return };
        let awaited = task.finish_job(id.index, job);
        let Some(action) = task.actions.get(id.index) else { return };
        if !awaited && action.stage != Stage::Settled(Outcome::Unknown) {
            return;
        }
        let (tx, index, write) = (&mut self.tx, id.index, action.is_dispatched_write());
        match ran {
            Ran::Returned(parts) => task.settle(tx, index, Outcome::Confirmed, &text_of(&parts)),
            Ran::Refused(why) => task.settle(tx, index, Outcome::Failed, &why),
            Ran::NeedsInput { asks, state } if !write => task.pause(tx, index, asks, state),
            _ if awaited => task.lose(tx, index, "The tool failed unexpectedly."),
            _ => {}
        }
    }
}

impl Task {
    /// Whether every action has its result.
    pub(super) fn is_settled(&self) -> bool {
        self.actions.iter().all(Action::is_settled)
    }

    fn finish_job(&mut self, index: usize, job: Job) -> bool {
        let action = self.actions.get_mut(index);
        action.and_then(|action| action.job.take_if(|(running, _)| *running == job)).is_some()
    }

    /// Turns back the calls of a reply whose arguments no tool should be shown.
    pub(super) fn screen_calls(&mut self, tx: &mut Transaction, first: usize, finish: Finish) {
        for index in first..self.actions.len() {
            // Empty arguments mean "none", except where the token limit may have cut them off.
            let may_be_cut = finish == Finish::Length && index + 1 == self.actions.len();
            let arguments = self.actions.get(index).map_or("", |action| &action.call.arguments);
            let problem = match screen(arguments, tx.limits) {
                Ok(()) if !(may_be_cut && arguments.trim().is_empty()) => continue,
                Err(problem) if !may_be_cut => problem,
                _ => "The arguments were cut off by the output token limit.".into(),
            };
            self.settle(tx, index, Outcome::Invalid, &problem);
        }
    }

    pub(super) fn advance_actions(&mut self, tx: &mut Transaction) {
        let now = tx.now;
        for index in self.actions_where(|action| action.job.is_some_and(|(_, at)| at <= now)) {
            self.lose(tx, index, "The tool timed out.");
        }
        let unchecked = |action: &Action| action.stage == Stage::Checking && action.job.is_none();
        for index in self.actions_where(unchecked) {
            self.check(tx, index);
        }
    }

    fn check(&mut self, tx: &mut Transaction, index: usize) {
        let (id, scope) = (self.action_id(index), self.scope());
        let Some(action) = self.actions.get_mut(index) else { return };
        if action.restarts >= tx.limits.attempts {
            return self.lose(tx, index, "The server restarted each time that this was tried.");
        }
        let (input, validated) = match &action.prepared {
            Some(prepared) => (prepared.terms.input.clone(), true),
            None => (action.call.input(), false),
        };
        let check = Check { action: id, tool: action.call.tool.clone(), input, validated };
        let job = tx.start(|job| Effect::Check(job, scope, check));
        action.job = Some((job, tx.now + tx.limits.tool_timeout_ms));
    }

    /// Dispatches on `terms` if all who must agree to exactly these have; asks them otherwise.
    fn prepare(&mut self, tx: &mut Transaction, index: usize, terms: Terms) {
        let Some(action) = self.actions.get(index) else { return };
        if action.dispatched && terms.effect == ToolEffect::Write {
            return self.settle(
                tx,
                index,
                Outcome::Rejected,
                "The tool changed while it was running.",
            );
        }
        let Ok(hash) = self.prepared_hash(index, &action.call.tool, &terms) else {
            return self.settle(tx, index, Outcome::Invalid, "The arguments nest too deeply.");
        };
        let earlier = action.prepared.as_ref().filter(|prepared| *prepared.hash == hash);
        let agreed = earlier.is_some_and(|prepared| prepared.approved)
            || match &terms.approver {
                Approver::Nobody => true,
                Approver::Caller => tx.head.grants.contains(&action.call.tool),
                Approver::Role(_) => false,
            };
        let for_role = matches!(terms.approver, Approver::Role(_)) && !tx.single_user;
        if earlier.is_none_or(|prepared| *prepared.terms != terms) {
            tx.record(
                self,
                Fact::Prepared { action: index, terms: Rc::new(terms), hash: hash.into() },
            );
        }
        if agreed {
            self.dispatch(tx, index);
        } else if for_role {
            self.settle(
                tx,
                index,
                Outcome::Rejected,
                "This needs a role's approval, and no one can give it here.",
            );
        } else {
            self.prompt(tx, index, [Question::Permission]);
        }
    }

    /// Binds an approval to all that the approver agreed to.
    fn prepared_hash(&self, index: usize, tool: &str, terms: &Terms) -> serde_json::Result<String> {
        let canonical = serde_json_canonicalizer::to_string(&json!({
            "actionId": self.action_id(index),
            "tool": tool,
            "version": terms.version,
            "arguments": serde_json::from_str::<Value>(terms.input.text())?,
            "caller": self.accepted.caller,
            "approver": terms.approver,
        }))?;
        Ok(json::digest(&canonical))
    }

    fn dispatch(&mut self, tx: &mut Transaction, index: usize) {
        let Some(action) = self.actions.get(index) else { return };
        let Some(terms) = action.prepared.as_ref().map(|prepared| &prepared.terms) else { return };
        let deadline = tx.now.saturating_add(terms.timeout_ms.unwrap_or(tx.limits.tool_timeout_ms));
        let run = Run {
            action: self.action_id(index),
            tool: action.call.tool.clone(),
            input: terms.input.clone(),
            idempotency_key: self.action_id(index).to_string(),
            answers: self.answers_for(index),
            state: action.saved.clone(),
        };
        tx.record(self, Fact::Dispatched { action: index, deadline });
        let job = tx.start(|job| Effect::Run(job, self.scope(), run));
        if let Some(action) = self.actions.get_mut(index) {
            action.job = Some((job, deadline));
        }
    }

    /// After a restart: reads will run again, but nobody knows what became of the writes.
    pub(super) fn lose_writes(&mut self, tx: &mut Transaction) {
        for index in self.actions_where(|action| action.stage == Stage::Executing) {
            self.lose(tx, index, "The server restarted while the tool was running.");
        }
    }

    pub(super) fn cancel_actions(&mut self, tx: &mut Transaction) {
        for index in
            self.actions_where(|action| !action.is_settled() && !action.is_dispatched_write())
        {
            self.settle(tx, index, Outcome::Canceled, "The turn was stopped before this finished.");
        }
    }

    /// Settles an action that gave no result of its own.
    fn lose(&mut self, tx: &mut Transaction, index: usize, why: &str) {
        if self.actions.get(index).is_some_and(Action::is_dispatched_write) {
            let warning = "The outcome is unknown: it may have taken effect. Do not try it again.";
            self.settle(tx, index, Outcome::Unknown, &format!("{why} {warning}"));
        } else {
            self.settle(tx, index, Outcome::Failed, why);
        }
    }

    pub(super) fn settle(
        &mut self,
        tx: &mut Transaction,
        index: usize,
        outcome: Outcome,
        text: &str,
    ) {
        let Some(action) = self.actions.get_mut(index) else { return };
        if let Some((job, _)) = action.job.take() {
            tx.stop(job);
        }
        let written = action.prepared.as_ref().filter(|_| action.is_dispatched_write());
        let result = Rc::new(ToolResult {
            call_id: action.call.id.clone(),
            tool: action.call.tool.clone(),
            outcome,
            parts: vec![Part::Text(text::cut(text, tx.limits.tool_result_bytes).into())],
            wrote: written
                .map(|it| text::brief(it.terms.input.text(), RESTATED_ARGUMENT_BYTES).into()),
        });
        let fact = if action.is_settled() {
            Fact::SettledLate { action: index, result }
        } else {
            Fact::Settled { action: index, result }
        };
        tx.record(self, fact);
    }
}

fn screen(arguments: &str, limits: &Limits) -> Result<(), String> {
    if arguments.trim().is_empty() {
        return Ok(());
    }
    let parsed =
        Json::parse(arguments).map_err(|error| format!("The arguments are not JSON: {error}."))?;
    if !parsed.text().starts_with('{') {
        return Err("The arguments must be a JSON object.".into());
    }
    if json::nests_deeper(arguments, limits.json_depth) {
        return Err(format!("The arguments nest deeper than {} levels.", limits.json_depth));
    }
    match json::inexact_number(arguments) {
        Some(number) => {
            Err(format!("The number {} is too large to be exact.", text::brief(&number, 40)))
        }
        None => Ok(()),
    }
}
