//! Supplied tasks, as A2A sees them. Each is a context of its own.

use async_trait::async_trait;

use super::tasks::SuppliedTasks;
use crate::domain::{TaskStage, Webhook};
use crate::json;
use crate::protocol::a2a::{Backend, Message, Status, Task};
use crate::protocol::http::Refusal;
use crate::protocol::task::{Responses, Snapshot, Tasks, Wait};

#[async_trait(?Send)]
impl Backend for SuppliedTasks {
    async fn send(&self, _: &str, message: Message, _: Option<Webhook>) -> Result<String, Refusal> {
        let admission = json::object().with("protocol", "a2a-1.0").with("messageId", &message.id);
        self.store(admission.with("parts", &message.input.parts).done()).await
    }

    async fn has_taken(&self, _: &str, _: &Message) -> Result<bool, Refusal> {
        Ok(false)
    }

    async fn follow_up(
        &self,
        task: &str,
        _: Message,
        answers: Responses,
        _: Option<Webhook>,
    ) -> Result<(), Refusal> {
        self.respond(task, answers).await
    }

    async fn wait(&self, task: &str, patience_ms: u64) -> Result<Task, Refusal> {
        self.snapshot(task, Wait::Rest(patience_ms)).await.map(to_a2a)
    }

    async fn cancel(&self, task: &str) -> Result<(), Refusal> {
        // The answer to a cancel is the whole task, so the caller must be able to read it.
        self.status(task).await?;
        Tasks::cancel(self, task).await.map(drop)
    }
}

fn to_a2a(Snapshot { id, status, prompts, output, .. }: Snapshot) -> Task {
    let (stage, since) = (TaskStage::of(status.state, !prompts.is_empty()), status.updated_at);
    Task {
        status: Status {
            task: id.clone(),
            context: id,
            stage,
            since,
            prompts,
            role: None,
            failure: None,
        },
        artifact: output
            .filter(|it| stage == TaskStage::Completed && (it.is_error || !it.parts.is_empty())),
        files: Vec::new(),
        history: Vec::new(),
    }
}
