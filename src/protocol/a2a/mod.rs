//! A2A 1.0, over JSON-RPC and HTTP+JSON. A binding only finds the method and its parameters, and
//! wraps the answer; `docs/a2a.md` says what is offered.

mod answers;
mod binding;
mod card;
mod error;
mod events;
mod operation;
mod proto;
mod task;
mod wire;

use std::rc::Rc;

use async_trait::async_trait;

use self::error::Kind;
use super::http::{Body, Refusal, Response};
use super::stream::Reader;
use super::task::Responses;
use crate::domain::{TaskStage, Webhook};
use crate::engine::{Dedupe, NewWork, Submit};
use crate::json::{self, Json};
use crate::protocol::files::FileRef;

pub use self::binding::Binding;
pub use self::card::Card;
pub use self::error::Error;
pub use self::events::{StreamOptions, TaskStream};
pub use self::operation::{Call, Listing, Message, Operation, Shape, To};
pub use self::task::{Status, Task};
pub use self::wire::{listed_task, push_request};

/// The tasks of one context, as one caller may use them.
#[async_trait(?Send)]
pub trait Backend {
    /// Begins a task, or finds the task that an earlier copy of this message began.
    async fn send(
        &self,
        session: &str,
        message: Message,
        webhook: Option<Webhook>,
    ) -> Result<String, Refusal>;

    async fn has_taken(&self, task: &str, message: &Message) -> Result<bool, Refusal>;

    async fn follow_up(
        &self,
        task: &str,
        message: Message,
        answers: Responses,
        webhook: Option<Webhook>,
    ) -> Result<(), Refusal>;

    async fn get(&self, task: &str) -> Result<Task, Refusal> {
        self.wait(task, 0).await
    }

    /// Like `get`, but waits until the task ends or needs a person, for at most `patience_ms`.
    async fn wait(&self, task: &str, patience_ms: u64) -> Result<Task, Refusal>;

    async fn cancel(&self, task: &str) -> Result<(), Refusal>;

    // The rest is optional: only the engine's tasks stream and push.

    fn expect_stream(&self) -> Result<(), Refusal> {
        lacking()
    }

    async fn stream(
        &self,
        _task: &str,
        _options: StreamOptions,
    ) -> Result<Box<dyn Reader>, Refusal> {
        lacking()
    }

    async fn webhooks(&self, _task: &str) -> Result<Vec<Rc<Webhook>>, Refusal> {
        lacking()
    }

    async fn subscribe(&self, _task: &str, _webhook: Webhook) -> Result<(), Refusal> {
        lacking()
    }

    async fn unsubscribe(&self, _task: &str, _id: &str) -> Result<(), Refusal> {
        lacking()
    }
}

impl Message {
    /// A new message dismisses the prompts that its caller had open.
    pub fn into_submit(self, webhook: Option<Webhook>) -> Submit {
        Submit {
            files: self.files.iter().filter_map(FileRef::stored).collect(),
            dedupe: Dedupe::Key(self.key),
            queue: true,
            dismisses_prompts: true,
            webhook,
            options: task::options(&self.id),
            ..Submit::new(NewWork::Message(self.input))
        }
    }
}

fn lacking<T>() -> Result<T, Refusal> {
    Err(Refusal::new(400, "unsupported", "this agent neither streams nor pushes"))
}

enum Reply {
    Value(Json),
    Stream(Box<dyn Reader>),
}

/// A blocking send gives up waiting after `patience_ms`, and answers with the task as it stands.
pub async fn serve(
    backend: &dyn Backend,
    binding: Binding,
    operation: Operation,
    patience_ms: u64,
) -> Response {
    match perform(backend, &binding, operation, patience_ms).await {
        Ok(Reply::Value(value)) => binding.reply(Ok(value)),
        Ok(Reply::Stream(reader)) => binding.with_headers(Response::new(200, Body::Events(reader))),
        Err(error) => binding.reply(Err(error)),
    }
}

async fn perform(
    backend: &dyn Backend,
    binding: &Binding,
    operation: Operation,
    patience_ms: u64,
) -> Result<Reply, Error> {
    let options = |shape, is_patient| StreamOptions { binding: binding.clone(), shape, is_patient };
    Ok(Reply::Value(match operation {
        Operation::Send { to, message, webhook, shape, streams, blocks } => {
            let webhook = webhook.map(|it| *it);
            if streams {
                backend.expect_stream()?;
            }
            let task = match to {
                operation::To::Context(name) => backend.send(&name, message, webhook).await?,
                operation::To::Task(task, claimed) => {
                    resume(backend, &task, claimed, message, webhook).await.map(|()| task)?
                }
            };
            if streams {
                return Ok(Reply::Stream(backend.stream(&task, options(shape, false)).await?));
            }
            // Even a send that does not block waits for the task to be listed.
            let found = backend.wait(&task, if blocks { patience_ms } else { 0 }).await?;
            json::object().with("task", &wire::task(&found, shape, &binding.links)).done()
        }
        Operation::Get(task, shape) => {
            wire::task(&backend.get(&task).await?, shape, &binding.links)
        }
        Operation::Cancel(task) => {
            backend.cancel(&task).await?;
            let found = backend.wait(&task, 0).await?;
            if matches!(found.status.stage, TaskStage::Completed | TaskStage::Failed) {
                return Err(Kind::TaskNotCancelable.because("the task has already ended"));
            }
            wire::task(&found, Shape::WHOLE, &binding.links)
        }
        Operation::Subscribe(task) if backend.get(&task).await?.status.stage.is_final() => {
            return Err(ended());
        }
        Operation::Subscribe(task) => {
            return Ok(Reply::Stream(backend.stream(&task, options(Shape::WHOLE, true)).await?));
        }
        Operation::Attach(task, webhook) => {
            let shown = wire::webhook(&task, &webhook);
            backend.subscribe(&task, webhook).await.map(|()| shown)?
        }
        Operation::Webhook(task, id) => {
            let found = backend.webhooks(&task).await?.into_iter().find(|webhook| webhook.id == id);
            wire::webhook(
                &task,
                &*found.ok_or_else(|| {
                    Kind::TaskNotFound.because("no such push notification config")
                })?,
            )
        }
        Operation::Webhooks(task) => {
            let configs: Vec<_> = backend
                .webhooks(&task)
                .await?
                .iter()
                .map(|webhook| wire::webhook(&task, webhook))
                .collect();
            json::object().with("configs", &configs).with("nextPageToken", "").done()
        }
        Operation::Detach(task, id) => {
            backend.unsubscribe(&task, &id).await.map(|()| Json::empty_object())?
        }
    }))
}

/// Gives a message to the task that it names.
async fn resume(
    backend: &dyn Backend,
    task: &str,
    claimed: Option<String>,
    message: Message,
    webhook: Option<Webhook>,
) -> Result<(), Error> {
    let Task { status, .. } = backend.get(task).await?;
    if claimed.is_some_and(|claimed| claimed != status.context) {
        return Err(Error::invalid("message.contextId", "is not that of the task"));
    }
    if backend.has_taken(task, &message).await? {
        return Ok(());
    }
    match status.stage {
        TaskStage::AwaitsOwner => {}
        stage if stage.is_final() => return Err(ended()),
        _ => {
            return Err(Kind::UnsupportedOperation
                .because("the task is not waiting for input; leave out taskId to begin another"));
        }
    }
    let answers = answers::read(&message.input.parts, &status.prompts)?;
    backend.follow_up(task, message, answers, webhook).await?;
    Ok(())
}

fn ended() -> Error {
    Kind::UnsupportedOperation.because("the task has already ended")
}
