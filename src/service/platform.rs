//! What the service layer needs of a runtime.

use std::any::Any;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::LocalBoxFuture;

use super::agent::Service;
use crate::domain::{Charge, File, Millis, Nonce, TaskId};
use crate::engine::{Completion, Draft, Failure, LogResult, ModelRequest, Quote, TokenBudget};
use crate::hooks::{Context, Signal, Thrown};
use crate::json::Json;
use crate::model::ToolSpec;
use crate::protocol::http::{Body, Bytes, Lazy, Refusal, Response};
use crate::store::Sql;

/// The kinds of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Session,
    Directory,
}

#[async_trait(?Send)]
pub trait Platform {
    fn now(&self) -> Millis;

    fn nonce(&self) -> Result<Nonce, Refusal>;

    fn sleep(&self, ms: u64) -> LocalBoxFuture<'static, ()>;

    /// Lets other requests be served in the middle of long work.
    async fn pause(&self) {}

    /// A new signal, of the kind that the agent's hooks expect.
    fn signal(&self) -> Result<Rc<dyn Signal>, Thrown>;

    /// Fails if the deployment has no binding for objects of this class.
    fn check_binding(&self, _class: Class) -> Result<(), Refusal> {
        Ok(())
    }

    /// Sends `message` to the object with this name. It may be sent again if it is `idempotent`.
    async fn call(
        &self,
        class: Class,
        name: &str,
        message: String,
        idempotent: bool,
    ) -> Result<Response, Refusal>;

    /// Sends `message` and `bytes` to the session with this name.
    async fn upload(&self, name: &str, message: &str, bytes: Bytes) -> Result<Response, Refusal>;

    /// The chunks of a body that the runtime holds.
    fn read(&self, body: &dyn Any) -> Lazy<Vec<u8>>;

    /// A body for the runtime, which reads `chunks` only as it is read itself.
    fn stream(&self, service: &Service, chunks: Lazy<Vec<u8>>) -> Result<Box<dyn Any>, Thrown>;

    /// Reads a body that [`call`](Self::call) gave.
    async fn text(&self, body: Body) -> Result<String, Refusal>;

    /// Joins two bodies. A runtime may keep them out of wasm, whose memory never shrinks.
    async fn concat(&self, first: Body, second: Body) -> Result<Body, Refusal> {
        Ok(Body::Json(self.text(first).await? + &self.text(second).await?))
    }

    /// Whether the agent's `a2a.pushOrigins` allow this URL.
    fn may_push(&self, url: &str) -> bool;

    /// Posts to a webhook, and returns whether that succeeded.
    async fn push(
        &self,
        url: &str,
        headers: &[(String, String)],
        body: &str,
        signal: &dyn Signal,
    ) -> bool;

    /// Makes one attempt at a model call.
    async fn call_model(
        &self,
        service: &Service,
        attempt: Rc<dyn Attempt>,
        context: Context<'_>,
        signal: &dyn Signal,
    ) -> ModelOutcome<Completion>;
}

/// `Ok(None)` means that the engine abandoned the call, or must compact first.
pub type ModelOutcome<T> = Result<Option<T>, Failure>;

/// What a model call may do, and what it must answer.
pub struct Shape {
    pub tools: Rc<Vec<ToolSpec>>,
    /// The schema that an answer must fit.
    pub output: Option<Json>,
    /// The last answer did not fit it, so no tool will run.
    pub is_repair: bool,
}

/// The session's side of a model call.
#[async_trait(?Send)]
pub trait Attempt {
    fn shape(&self) -> &Shape;

    /// About how large the request will be, before its files.
    fn expected_bytes(&self) -> usize;

    fn open(&self, file: &File) -> Lazy<Vec<u8>>;

    fn request(&self, budget: TokenBudget) -> ModelOutcome<ModelRequest>;

    /// The meters of its budgets. If there are any, no request is sent without [`afford`](Self::afford).
    fn meters(&self) -> &[Charge];

    /// Reserves a request's worst case. False if the request must not be sent.
    async fn afford(&self, quote: Quote) -> Result<bool, Failure>;

    /// Lets `write` add to the reply, unless the call was abandoned.
    fn write(&self, write: &mut dyn FnMut(&mut Draft));
}

impl dyn Attempt {
    /// [`write`](Attempt::write), returning the closure's result.
    pub fn draft<T>(&self, write: impl FnOnce(&mut Draft) -> T) -> Option<T> {
        let (mut write, mut result) = (Some(write), None);
        self.write(&mut |draft| result = write.take().map(|write| write(draft)));
        result
    }
}

/// One object's database, alarm and lifetime.
pub trait Object: Sql {
    /// The alarm is stored atomically with whatever was written since the last await.
    fn set_alarm(&self, at: Millis) -> LogResult;

    /// Waits until all that has been written is durable.
    fn sync(&self) -> LocalBoxFuture<'_, LogResult>;

    /// False once another instance of the object has taken over.
    fn is_current(&self) -> bool;

    /// Runs `work` in the background, and keeps the object alive meanwhile.
    fn spawn(&self, work: LocalBoxFuture<'static, ()>) -> Result<(), Thrown>;

    /// Without these, no stream parks.
    fn sockets(&self) -> Option<&dyn Sockets> {
        None
    }
}

/// Connections that stay open while their object sleeps. They carry nothing: closing one is the signal.
pub trait Sockets {
    /// If its other end goes away, the object is told to abort the turn of `attached`.
    fn hold(&self, tags: &[String], attached: Option<TaskId>) -> Result<Response, Thrown>;

    /// How many are open, with this tag or in all.
    fn count(&self, tag: Option<&str>) -> usize;

    fn release(&self, tag: Option<&str>);
}
