//! Supplied tasks, as A2A sees them. Each is a context of its own.

use async_trait::async_trait;

use super::tasks::SuppliedTasks;
use crate::engine::{Situation, Snapshot, Standing, Story, Webhook};
use crate::json;
use crate::protocol::a2a::{Context, Message};
use crate::protocol::http::Refusal;
use crate::protocol::task::{Answers, Tasks, Wait};

#[async_trait(?Send)]
impl Context for SuppliedTasks {
    async fn send(&self, _: &str, message: Message, _: Option<Webhook>) -> Result<String, Refusal> {
        let admission = json::object().with("protocol", "a2a-1.0").with("messageId", &message.id);
        self.store(admission.with("parts", &message.input.parts).done()).await
    }

    fn has_taken(&self, _: &Message) -> Result<bool, Refusal> {
        Ok(false)
    }

    async fn follow_up(
        &self,
        task: &str,
        _: Message,
        answers: Answers,
        _: Option<Webhook>,
    ) -> Result<(), Refusal> {
        self.respond(task, answers).await
    }

    async fn story(&self, task: &str) -> Result<Story, Refusal> {
        self.outcome(task, 0).await
    }

    async fn outcome(&self, task: &str, patience_ms: u64) -> Result<Story, Refusal> {
        self.snapshot(task, Wait::Rest(patience_ms)).await.map(story)
    }

    async fn cancel(&self, task: &str) -> Result<(), Refusal> {
        // The answer to a cancel is the whole task.
        self.status(task).await?;
        Tasks::cancel(self, task).await.map(drop)
    }
}

fn story(Snapshot { status, prompts, output, .. }: Snapshot) -> Story {
    let standing = Standing::of(status.state, !prompts.is_empty());
    Story {
        situation: Situation {
            task: status.id.clone(),
            session: status.id,
            standing,
            since: status.updated_at,
            prompts,
            role: None,
            failure: None,
        },
        answer: String::new(),
        history: Vec::new(),
        published: output
            .filter(|it| standing == Standing::Completed && (it.is_error || !it.parts.is_empty())),
    }
}
