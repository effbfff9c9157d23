//! Messages from a client that speaks only in messages: each begins a task, or answers one.

use std::rc::Rc;

use super::error::{Error, Result};
use super::fact::{Fact, Via};
use super::ids::{Caller, PromptId, TaskId};
use super::log::RequestKey;
use super::message::Input;
use super::question::Answer;
use super::step::Step;
use super::task::Task;
use super::transaction::Transaction;
use super::turn::{Admitted, Origin, Submission};
use super::webhook::Webhook;

impl Step<'_> {
    /// Takes a message that has moved on from whatever its caller was being asked.
    pub fn send(
        &mut self,
        origin: Origin,
        message_id: String,
        input: Input,
        key: RequestKey,
    ) -> Result<Admitted> {
        let submission = Submission { input, attended: true, queue: true, key: Some(key) };
        let admitted = self.submit_via(origin, submission, Via::A2a { message_id })?;
        if !admitted.repeated {
            self.move_on(&Task::asks_owner);
        }
        Ok(admitted)
    }

    pub(super) fn move_on(&mut self, from: &dyn Fn(&Task) -> bool) {
        for task in self.tasks.iter_mut().filter(|task| from(task)) {
            task.unattend(&mut self.tx);
        }
    }

    /// Whether a message with this key has been taken already.
    pub fn has_taken(&mut self, key: &RequestKey) -> Result<bool> {
        Ok(self.repeated(key)?.is_some())
    }

    /// Takes a message that answers some of a task's prompts: all of its answers, or none.
    pub fn follow_up(
        &mut self,
        caller: &Caller,
        task: TaskId,
        said: (String, Input),
        answers: Vec<(PromptId, Answer)>,
        key: RequestKey,
        webhook: Option<Webhook>,
    ) -> Result<()> {
        let mut secret = false;
        for (place, (prompt, answer)) in answers.iter().enumerate() {
            if prompt.task != task
                || answers.iter().take(place).any(|(earlier, _)| earlier == prompt)
            {
                return Err(Error::Unfit(
                    "each answer must be to a different prompt of this task".into(),
                ));
            }
            secret |= self.answerable(caller, *prompt, answer)?.question.is_masked();
        }
        // The last thing that can be refused, so it comes before the first that is recorded.
        webhook.map(|webhook| self.attach(task, webhook)).transpose()?;
        if let Some((task, tx)) = self.reopen(task)?.filter(|_| !secret) {
            tx.record(task, Fact::FollowedUp { message_id: said.0, input: Rc::new(said.1) });
        }
        self.tx.pending.request = Some((key, task.seq));
        answers.into_iter().try_for_each(|(prompt, answer)| self.answer(caller, prompt, answer))
    }
}

impl Task {
    /// Refuses what it asks of its owner, now and later. If it could ask again, it would hold the
    /// conversation against the new message.
    pub(super) fn unattend(&mut self, tx: &mut Transaction) {
        if self.attended {
            tx.record(self, Fact::Unattended);
            self.refuse_prompts(tx, "The user moved on without approving this.", &|prompt| {
                prompt.question.role().is_none()
            });
        }
    }
}
