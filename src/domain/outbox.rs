//! What a session sends through its outbox: to directories, to `onEvent` and to webhooks.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::audit::ActionReport;
use super::event::HookEvent;
use super::file::{Discard, File};
use super::hold::Release;
use super::ids::{Address, Millis, Seq, TaskId};
use super::meter::Reservation;
use super::task::{StageReport, TaskStage};
use super::usage::UsageReport;
use crate::json::Json;

/// A message that waits in the outbox.
#[derive(Clone, Debug, PartialEq)]
pub struct OutboxEntry {
    pub id: u64,
    /// The earliest time to deliver the message.
    pub due: Millis,
    pub message: Rc<OutboxMessage>,
}

/// Delivery is at least once, so a message may arrive twice or after a later one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutboxMessage {
    Session(Listing),
    Action(Box<ActionReport>),
    Release(Release),
    Event(Box<HookEvent>),
    Task(TaskListing),
    Push(Box<Push>),
    Discard(Discard),
    /// Corrects a reservation.
    Correction(Reservation),
    Usage(UsageReport),
}

impl OutboxMessage {
    pub fn destination(&self) -> Destination {
        match self {
            Self::Session(_) | Self::Task(_) => Destination::Caller,
            Self::Action(_) => Destination::Tenant,
            Self::Release(release) => Destination::Subject(release.subject.clone()),
            Self::Discard(_) => Destination::Blobs,
            Self::Correction(_) => Destination::Meters,
            Self::Usage(_) => Destination::Usage,
            Self::Event(_) => Destination::Hook,
            Self::Push(push) => Destination::Webhook(push.task, push.webhook.id.as_str().into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    /// The directory of the session's owner.
    Caller,
    Tenant,
    Subject(Rc<str>),
    Meters,
    Usage,
    /// The session's blob store.
    Blobs,
    /// The agent's `onEvent`.
    Hook,
    /// One of a task's webhooks, by id.
    Webhook(Seq, Rc<str>),
}

impl Destination {
    /// A directory or the blob store. Unlike a hook or a webhook, it is retried for ever.
    pub fn is_ours(&self) -> bool {
        !matches!(self, Self::Hook | Self::Webhook(..))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ack {
    Taken,
    /// The owner was erased, perhaps before their directory knew of this generation.
    Erased {
        epoch: u32,
        depth: Depth,
    },
    Failed,
}

/// How much an erasure removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Depth {
    /// The conversation. An unsettled write keeps its arguments, for `reconcile` and operators.
    Messages,
    /// Also an unsettled write's arguments. The write keeps its hold and its place in the inbox.
    Caller,
    /// Also the unsettled writes themselves, since no one is left to settle them.
    Tenant,
}

/// An `indexed` task, for its owner's directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskListing {
    pub task: TaskId,
    pub session: Listing,
    #[serde(rename = "standing")]
    pub stage: TaskStage,
    pub since: Millis,
    pub version: Seq,
}

/// One generation of a session, for its owner's directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub address: Address,
    pub epoch: u32,
    pub created_at: Millis,
    /// None once the session is deleted.
    pub name: Option<String>,
    pub listed: bool,
    /// The session's last entry when this message was enqueued.
    pub last: Seq,
    #[serde(default)]
    pub active_at: Millis,
}

/// A session is *active* for this long after it last moved. Only a move that ends a pause tells its
/// owner's directory, which asks an active session for the rest when it is listed.
pub const ACTIVE_MS: u64 = 30 * 60 * 1000;

/// A URL that is told of each change of a task's stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    pub id: String,
    pub url: String,
    pub token: Option<String>,
    pub scheme: Option<String>,
    pub credentials: Option<String>,
    /// Where its subscriber reaches the agent, for links to files.
    #[serde(default)]
    pub site: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub task: Seq,
    pub webhook: Rc<Webhook>,
    #[serde(rename = "story")]
    pub update: TaskUpdate,
}

/// The payload for a webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskUpdate {
    #[serde(rename = "situation")]
    pub report: StageReport,
    /// All of the model's text in this task.
    pub answer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Json>,
    /// The files that its tools returned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Rc<File>>,
}
