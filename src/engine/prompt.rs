//! Questions to people: opening them, answering them and letting them lapse.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::error::{Error, Result};
use super::fact::Fact;
use super::ids::{Caller, Millis, PromptId};
use super::message::Outcome;
use super::question::{Answer, Ask, Question, Reach};
use super::step::Step;
use super::task::{Prompt, Task};
use super::transaction::Transaction;
use crate::json::Json;

/// A prompt as the person who answers it sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenPrompt {
    pub id: PromptId,
    pub question: Rc<Question>,
    pub tool: String,
    /// Exactly what the tool will be given.
    pub input: Json,
    pub hash: Rc<str>,
    pub requester: String,
    pub expires_at: Millis,
}

impl Step<'_> {
    /// The open prompts, oldest first.
    pub fn prompts(&self) -> Vec<OpenPrompt> {
        let tasks = self.tasks.iter();
        tasks
            .flat_map(|task| task.open_prompts().filter_map(|(index, _)| task.show_prompt(index)))
            .collect()
    }

    pub fn answer(&mut self, caller: &Caller, id: PromptId, answer: Answer) -> Result<()> {
        self.check_owner(caller).or(Err(Error::NotOpen))?;
        let task = self.tasks.iter_mut().find(|task| task.id() == id.task).ok_or(Error::NotOpen)?;
        let prompt = task.prompts.get(id.index).filter(|prompt| prompt.answer.is_none());
        let prompt = prompt.ok_or(Error::NotOpen)?;
        prompt.question.check(&answer).map_err(Error::Unfit)?;
        if answer == Answer::Allow(Reach::Session)
            && let Some(action) = task.actions.get(prompt.action)
            && !self.tx.head.grants.contains(&action.call.tool)
        {
            self.tx.head.grants.push(action.call.tool.clone());
        }
        task.resolve(&mut self.tx, id.index, answer, Some(caller), "The user denied this.");
        Ok(())
    }
}

impl Task {
    pub(super) fn show_prompt(&self, index: usize) -> Option<OpenPrompt> {
        let prompt = self.prompts.get(index)?;
        let prepared = prompt.prepared.as_ref()?;
        Some(OpenPrompt {
            id: self.prompt_id(index),
            question: prompt.question.clone(),
            tool: self.actions.get(prompt.action)?.call.tool.clone(),
            input: prepared.terms.input.clone(),
            hash: prepared.hash.clone(),
            requester: self.accepted.caller.actor_id.clone(),
            expires_at: prompt.expires_at,
        })
    }

    pub(super) fn prompt(
        &mut self,
        tx: &mut Transaction,
        action: usize,
        questions: impl IntoIterator<Item = Question>,
    ) {
        let expires_at = tx.now + tx.limits.prompt_ms;
        for question in questions {
            tx.record(self, Fact::Prompted { action, question: Rc::new(question), expires_at });
        }
        if !self.accepted.attended {
            self.refuse_prompts(tx, "This needs approval, and no one was there to ask.", |_| true);
        }
    }

    /// Parks a read until its questions are answered.
    pub(super) fn pause(
        &mut self,
        tx: &mut Transaction,
        action: usize,
        asks: Vec<(String, Ask)>,
        state: Option<Json>,
    ) {
        if self.actions.get(action).is_some_and(|action| action.rounds >= tx.limits.ask_rounds) {
            return self.settle(
                tx,
                action,
                Outcome::Failed,
                "The tool passed the askRounds limit.",
            );
        }
        tx.record(self, Fact::Paused { action, state });
        self.prompt(tx, action, asks.into_iter().map(|(key, ask)| Question::Ask { key, ask }));
    }

    pub(super) fn answers_for(&self, action: usize) -> BTreeMap<String, Answer> {
        let mut answers = BTreeMap::new();
        for prompt in self.prompts.iter().filter(|prompt| prompt.action == action) {
            if let (Question::Ask { key, .. }, Some(answer)) = (&*prompt.question, &prompt.answer) {
                answers.insert(key.clone(), answer.clone());
            }
        }
        answers
    }

    pub(super) fn expire_prompts(&mut self, tx: &mut Transaction) {
        let now = tx.now;
        self.refuse_prompts(tx, "No one approved this in time.", |prompt| prompt.expires_at <= now);
    }

    /// Denies or cancels the open prompts that pass `test`, in nobody's name.
    pub(super) fn refuse_prompts(
        &mut self,
        tx: &mut Transaction,
        why: &str,
        test: impl Fn(&Prompt) -> bool,
    ) {
        let refused = self.open_prompts().filter(|(_, prompt)| test(prompt));
        let refused: Vec<_> =
            refused.map(|(index, prompt)| (index, prompt.question.refusal())).collect();
        for (index, answer) in refused {
            self.resolve(tx, index, answer, None, why);
        }
    }

    fn resolve(
        &mut self,
        tx: &mut Transaction,
        prompt: usize,
        answer: Answer,
        by: Option<&Caller>,
        denial: &str,
    ) {
        let denied =
            self.prompts.get(prompt).filter(|_| answer == Answer::Deny).map(|it| it.action);
        let by = by.map(|caller| caller.actor_id.clone());
        tx.record(self, Fact::Resolved { prompt, answer, by });
        if let Some(action) = denied {
            self.settle(tx, action, Outcome::Rejected, denial);
        }
    }
}
