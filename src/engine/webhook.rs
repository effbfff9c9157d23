//! Webhooks that a client attaches to a task. They are kept apart from the log, since they hold
//! credentials that must go when they are deleted.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::ids::{Seq, TaskId};
use super::letter::{Destination, Letter};
use super::log::LogError;
use super::step::Step;
use super::story::Story;
use super::task::Task;
use super::transaction::Transaction;
use crate::json;

const PER_TASK: usize = 10;

/// A letter must fit a row. A receiver that is sent less can ask for the task.
const LETTER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    pub id: String,
    pub url: String,
    pub token: Option<String>,
    pub scheme: Option<String>,
    pub credentials: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub task: Seq,
    pub webhook: Rc<Webhook>,
    pub story: Story,
}

/// A webhook to store, or with none, to delete.
#[derive(Debug)]
pub struct WebhookChange {
    pub task: Seq,
    pub id: String,
    pub webhook: Option<Rc<Webhook>>,
}

impl Step<'_> {
    pub fn webhooks(&mut self, task: TaskId) -> Result<Vec<Rc<Webhook>>> {
        self.task(task)?;
        Ok(self.tx.webhooks(task.seq)?)
    }

    /// Adds a webhook, or replaces the one with its id.
    pub fn attach(&mut self, id: TaskId, webhook: Webhook) -> Result<()> {
        if !self.task(id)?.tells_moves() {
            return Err(Error::Unfit("only a task that was begun over A2A sends pushes".into()));
        }
        let (attached, webhook) = (self.webhooks(id)?, Rc::new(webhook));
        if attached.contains(&webhook) {
            return Ok(());
        }
        if attached.iter().filter(|old| old.id != webhook.id).count() >= PER_TASK {
            return Err(Error::Unfit(format!(
                "a task has at most {PER_TASK} push notification configs"
            )));
        }
        let missed = self.change_webhook(id, &webhook.id, Some(webhook.clone()));
        // Its client may have lost the race with the task's end, and would then never hear of it.
        let is_owed = |task: &Task| missed || task.ending().is_some();
        if let Some((task, tx)) = self.reopen(id)?.filter(|(task, _)| is_owed(task)) {
            task.push(tx, webhook);
        }
        Ok(())
    }

    pub fn detach(&mut self, task: TaskId, id: &str) -> Result<()> {
        if self.webhooks(task)?.iter().any(|webhook| webhook.id == id) {
            self.change_webhook(task, id, None);
        }
        Ok(())
    }

    /// Returns whether the old one had pushes outstanding, which go with it.
    fn change_webhook(&mut self, task: TaskId, id: &str, webhook: Option<Rc<Webhook>>) -> bool {
        let old = Destination::Webhook(task.seq, id.into());
        self.tx.pending.webhooks.push(WebhookChange { task: task.seq, id: id.to_owned(), webhook });
        !self.tx.withdraw(&|posted| posted.letter.destination() == old).is_empty()
    }
}

impl Transaction<'_> {
    pub fn webhooks(&self, task: Seq) -> Result<Vec<Rc<Webhook>>, LogError> {
        let mut webhooks =
            if self.stored().contains(&task) { self.log.webhooks(task)? } else { Vec::new() };
        for change in self.pending.webhooks.iter().filter(|change| change.task == task) {
            webhooks.retain(|webhook| webhook.id != change.id);
            webhooks.extend(change.webhook.clone());
        }
        Ok(webhooks)
    }
}

impl Task {
    pub(super) fn push(&self, tx: &mut Transaction, webhook: Rc<Webhook>) {
        let mut story = Story { history: Vec::new(), ..self.story_in(tx) };
        if json::encode(&story).len() > LETTER_BYTES {
            (story.answer, story.situation.prompts) = Default::default();
        }
        tx.post(Letter::Push(Box::new(Push { task: self.id().seq, webhook, story })));
    }
}
