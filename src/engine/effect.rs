//! What the engine asks its host to do, and what the host reports back.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::fact::{Accepted, Cause, Terms};
use super::ids::ActionId;
use super::message::{Call, Finish, Opaque, Part, Usage};
use super::question::{Answer, Ask};
use crate::json::Json;

/// Names one effect while it runs, so that a report from an abandoned one is ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job(pub(super) u64);

/// The host may start an effect once the facts that were committed with it are durable.
#[derive(Clone, Debug)]
pub enum Effect {
    /// Get the request from [`Step::request`](super::Step::request), stream into the draft, and
    /// report to [`Step::replied`](super::Step::replied).
    CallModel(Job, Scope),
    /// Validate the arguments, run the approval rule, and report to
    /// [`Step::checked`](super::Step::checked).
    Check(Job, Scope, Check),
    /// Run the tool and report to [`Step::ran`](super::Step::ran).
    Run(Job, Scope, Run),
    /// Signal the job to stop.
    Stop(Job),
}

/// The task on whose behalf an effect runs.
#[derive(Clone, Debug)]
pub struct Scope {
    pub task: Rc<Accepted>,
    pub context: Option<Json>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub action: ActionId,
    pub tool: String,
    pub input: Json,
    /// The input is a validator's output already. Validators transform, so it is not run again.
    pub validated: bool,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Invalid(String),
    Denied(String),
    Ready(Terms),
}

#[derive(Clone, Debug)]
pub struct Run {
    pub action: ActionId,
    pub tool: String,
    pub input: Json,
    pub idempotency_key: String,
    /// The answers to every round of questions so far; a later one replaces its key.
    pub answers: BTreeMap<String, Answer>,
    pub state: Option<Json>,
}

/// How a tool's run ended.
#[derive(Clone, Debug)]
pub enum Ran {
    Returned(Vec<Part>),
    /// The tool says that nothing happened.
    Refused(String),
    /// The tool threw, and nobody knows how far it got.
    Threw,
    NeedsInput {
        asks: Vec<(String, Ask)>,
        state: Option<Json>,
    },
}

/// What a finished model call adds to its draft.
#[derive(Clone, Debug)]
pub struct Completion {
    pub calls: Vec<Call>,
    pub finish: Finish,
    pub usage: Option<Usage>,
    pub opaque: Option<Opaque>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    /// How long the provider asked us to wait.
    pub retry_after: Option<u64>,
    /// For the host's log only: it may quote the provider.
    pub detail: String,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, retry_after: None, detail: detail.into() }
    }
}

impl Effect {
    pub fn job(&self) -> Job {
        match self {
            Self::CallModel(job, _)
            | Self::Check(job, ..)
            | Self::Run(job, ..)
            | Self::Stop(job) => *job,
        }
    }
}
