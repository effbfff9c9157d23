//! A2A 1.0, over JSON-RPC and HTTP+JSON. A binding only finds the method and its parameters, and
//! wraps the answer; `docs/a2a.md` says what is offered.

mod answers;
mod binding;
mod card;
mod error;
mod events;
mod operation;
mod proto;
mod wire;

use std::rc::Rc;

use async_trait::async_trait;

pub use self::binding::Binding;
pub use self::card::Card;
pub use self::error::Error;
use self::error::Kind;
use self::events::TaskEvents;
pub use self::operation::{Call, Listing, Message, Operation, Shape};
pub use self::wire::{listed_task, push_request};
use super::http::{Body, Refusal, Response};
use super::session::Reader;
use super::task::Answers;
use crate::engine::{Standing, Story, Webhook};
use crate::json::{self, Json};

/// The tasks of one context, as one caller may use them.
#[async_trait(?Send)]
pub trait Context {
    /// Begins a task, or finds the one that this message began before.
    async fn send(
        &self,
        session: &str,
        message: Message,
        webhook: Option<Webhook>,
    ) -> Result<String, Refusal>;

    fn has_taken(&self, message: &Message) -> Result<bool, Refusal>;

    async fn follow_up(
        &self,
        task: &str,
        message: Message,
        answers: Answers,
        webhook: Option<Webhook>,
    ) -> Result<(), Refusal>;

    async fn story(&self, task: &str) -> Result<Story, Refusal>;

    /// The story of a task that this request has just acted on, once it rests or time is up.
    /// It is too late to refuse the caller.
    async fn outcome(&self, task: &str, patience_ms: u64) -> Result<Story, Refusal>;

    async fn cancel(&self, task: &str) -> Result<(), Refusal>;

    // The rest is optional: only the engine's tasks stream and push.

    fn check_readers(&self) -> Result<(), Refusal> {
        lacking()
    }

    /// A `patient` one goes on while the task waits on a person.
    fn watch(&self, _task: &str, _patient: bool) -> Result<Box<dyn Reader>, Refusal> {
        lacking()
    }

    async fn webhooks(&self, _task: &str) -> Result<Vec<Rc<Webhook>>, Refusal> {
        lacking()
    }

    async fn attach(&self, _task: &str, _webhook: Webhook) -> Result<(), Refusal> {
        lacking()
    }

    async fn detach(&self, _task: &str, _id: &str) -> Result<(), Refusal> {
        lacking()
    }
}

fn lacking<T>() -> Result<T, Refusal> {
    Err(Refusal::new(400, "unsupported", "this agent neither streams nor pushes"))
}

enum Reply {
    Value(Json),
    Stream(Box<dyn Reader>, Shape),
}

/// A blocking send gives up waiting after `patience_ms`, and answers with the task as it stands.
pub async fn serve(
    context: &dyn Context,
    binding: Binding,
    operation: Operation,
    patience_ms: u64,
) -> Response {
    match perform(context, operation, patience_ms).await {
        Ok(Reply::Value(value)) => binding.reply(Ok(value)),
        Ok(Reply::Stream(reader, shape)) => {
            let events = Box::new(TaskEvents::new(binding.clone(), shape));
            binding.with_headers(Response::new(200, Body::Events(reader, events)))
        }
        Err(error) => binding.reply(Err(error)),
    }
}

async fn perform(
    context: &dyn Context,
    operation: Operation,
    patience_ms: u64,
) -> Result<Reply, Error> {
    Ok(Reply::Value(match operation {
        Operation::Send { to, message, webhook, shape, streams, blocks } => {
            if streams {
                context.check_readers()?;
            }
            let task = match to {
                operation::To::Context(name) => context.send(&name, message, webhook).await?,
                operation::To::Task(task, claimed) => {
                    resume(context, &task, claimed, message, webhook).await.map(|()| task)?
                }
            };
            if streams {
                return Ok(Reply::Stream(context.watch(&task, false)?, shape));
            }
            // Even a send that does not block waits for the task to be listed.
            let story = context.outcome(&task, if blocks { patience_ms } else { 0 }).await?;
            json::object().with("task", &wire::task(&story, shape)).done()
        }
        Operation::Get(task, shape) => wire::task(&context.story(&task).await?, shape),
        Operation::Cancel(task) => {
            context.cancel(&task).await?;
            let story = context.outcome(&task, 0).await?;
            if matches!(story.situation.standing, Standing::Completed | Standing::Failed) {
                return Err(Kind::TaskNotCancelable.because("the task has already ended"));
            }
            wire::task(&story, Shape::WHOLE)
        }
        Operation::Subscribe(task) if context.story(&task).await?.situation.standing.is_final() => {
            return Err(ended());
        }
        Operation::Subscribe(task) => {
            context.check_readers()?;
            return Ok(Reply::Stream(context.watch(&task, true)?, Shape::WHOLE));
        }
        Operation::Attach(task, webhook) => {
            let shown = wire::webhook(&task, &webhook);
            context.attach(&task, webhook).await.map(|()| shown)?
        }
        Operation::Webhook(task, id) => {
            let found = context.webhooks(&task).await?.into_iter().find(|webhook| webhook.id == id);
            wire::webhook(
                &task,
                &*found.ok_or_else(|| {
                    Kind::TaskNotFound.because("no such push notification config")
                })?,
            )
        }
        Operation::Webhooks(task) => {
            let configs: Vec<_> = context
                .webhooks(&task)
                .await?
                .iter()
                .map(|webhook| wire::webhook(&task, webhook))
                .collect();
            json::object().with("configs", &configs).with("nextPageToken", "").done()
        }
        Operation::Detach(task, id) => {
            context.detach(&task, &id).await.map(|()| Json::empty_object())?
        }
    }))
}

/// Gives a message to the task that it names.
async fn resume(
    context: &dyn Context,
    task: &str,
    claimed: Option<String>,
    message: Message,
    webhook: Option<Webhook>,
) -> Result<(), Error> {
    let Story { situation, .. } = context.story(task).await?;
    if claimed.is_some_and(|claimed| claimed != situation.session) {
        return Err(Error::invalid("message.contextId", "is not that of the task"));
    }
    if context.has_taken(&message)? {
        return Ok(());
    }
    match situation.standing {
        Standing::AwaitsOwner => {}
        standing if standing.is_final() => return Err(ended()),
        _ => {
            return Err(Kind::UnsupportedOperation
                .because("the task is not waiting for input; leave out taskId to begin another"));
        }
    }
    let answers = answers::read(&message.input.parts, &situation.prompts)?;
    context.follow_up(task, message, answers, webhook).await?;
    Ok(())
}

fn ended() -> Error {
    Kind::UnsupportedOperation.because("the task has already ended")
}
