//! A2A, in a context's object.

use std::rc::Rc;

use async_trait::async_trait;

use super::tasks;
use crate::domain::{TaskId, Webhook};
use crate::engine::{Answers, CallerCommand, FollowUp, SessionView, Target, TaskView};
use crate::protocol::a2a::{Backend, Message, StreamOptions, Task, TaskStream};
use crate::protocol::http::Refusal;
use crate::protocol::stream::Reader;
use crate::protocol::task::{Responses, Wait};
use crate::service::session::CallerSession;

#[async_trait(?Send)]
impl Backend for CallerSession {
    async fn send(
        &self,
        name: &str,
        message: Message,
        webhook: Option<Webhook>,
    ) -> Result<String, Refusal> {
        let admitted = self
            .submit(self.origin(name)?, message.into_submit(webhook.map(|it| located(self, it))))
            .await;
        logged(self, admitted).map(|admitted| admitted.task.to_string())
    }

    async fn has_taken(&self, task: &str, message: &Message) -> Result<bool, Refusal> {
        let is_taken =
            |view: SessionView, _: &TaskView| Ok(view.requested(&message.key)?.is_some());
        logged(self, self.read_task(task_id(task)?, is_taken).await)
    }

    async fn follow_up(
        &self,
        task: &str,
        Message { id, input, key, .. }: Message,
        responses: Responses,
        webhook: Option<Webhook>,
    ) -> Result<(), Refusal> {
        let webhook = webhook.map(|it| located(self, it));
        let follow_up = Some(Box::new(FollowUp { message_id: id, input, key, webhook }));
        let (task, answers) = (Some(task_id(task)?), tasks::given(responses));
        run(self, CallerCommand::Answer(Answers { task, answers, skip_closed: false, follow_up }))
            .await
    }

    async fn wait(&self, task: &str, patience_ms: u64) -> Result<Task, Refusal> {
        let (id, rest) = (task_id(task)?, Wait::Rest(patience_ms));
        let is_with_staff = |task: &TaskView| task.handoff().is_some() && !task.has_turn();
        let is_over = |task: &TaskView| rest.is_over(&task.status()) || is_with_staff(task);
        logged(self, self.wait(id, Some(patience_ms), &is_over).await)?;
        let task = logged(self, self.read_task(id, Task::of).await)?;
        self.await_directories().await;
        Ok(task)
    }

    async fn cancel(&self, task: &str) -> Result<(), Refusal> {
        // The answer to a cancel is the whole task, so the caller must be able to read it.
        self.get(task).await?;
        run(self, CallerCommand::Cancel(Target::Tasks(vec![task_id(task)?]))).await
    }

    fn expect_stream(&self) -> Result<(), Refusal> {
        self.expect_stream();
        Ok(())
    }

    async fn stream(&self, task: &str, options: StreamOptions) -> Result<Box<dyn Reader>, Refusal> {
        let id = task_id(task)?;
        let fold = logged(
            self,
            self.read_task(id, |view, _| Ok(TaskStream::new(view, id, options))).await,
        )?;
        logged(self, self.stream(id, Box::new(fold), false).await)
    }

    async fn webhooks(&self, task: &str) -> Result<Vec<Rc<Webhook>>, Refusal> {
        logged(self, self.read_task(task_id(task)?, |view, task| view.webhooks(task.id())).await)
    }

    async fn subscribe(&self, task: &str, webhook: Webhook) -> Result<(), Refusal> {
        run(self, CallerCommand::Subscribe(task_id(task)?, located(self, webhook))).await
    }

    async fn unsubscribe(&self, task: &str, id: &str) -> Result<(), Refusal> {
        run(self, CallerCommand::Unsubscribe(task_id(task)?, id.to_owned())).await
    }
}

fn located(session: &CallerSession, webhook: Webhook) -> Webhook {
    Webhook { site: session.links().site.to_string(), ..webhook }
}

async fn run(session: &CallerSession, command: CallerCommand) -> Result<(), Refusal> {
    logged(session, session.handle(command).await).map(drop)
}

/// Refusals become the protocol's errors, so those that are our own failures are logged here.
fn logged<T>(session: &CallerSession, result: Result<T, impl Into<Refusal>>) -> Result<T, Refusal> {
    result
        .map_err(Into::into)
        .inspect_err(|refusal| session.service().note("request.failed", refusal))
}

fn task_id(text: &str) -> Result<TaskId, Refusal> {
    text.parse().map_err(|_| Refusal::not_found())
}
