//! Effects that the engine asks for, and the reports that come back.

use std::rc::Rc;

use crate::domain::{
    Accepted, Ack, ActionId, Answer, Caller, Cause, Charge, Destination, Finish, HandOff, Hold,
    HoldClaim, MeterClaim, Opaque, OutboxMessage, Owner, Part, Price, Question, ReconcileResult,
    Reserved, Terms, ToolCall, ToolVersion, Usage,
};
use crate::engine::context::media::MediaRules;
use crate::engine::state::{EffectId, Task};
use crate::json::Json;

/// An effect may start once the facts that were committed with it are durable.
#[derive(Clone, Debug)]
pub enum Effect {
    /// Report `ModelReady` to get the request, stream into the draft, and report `Replied`.
    CallModel(EffectId, TaskScope),
    /// Validate the arguments, run the approval rule, and report `Checked`.
    Check(EffectId, TaskScope, Check),
    /// Ask the subject's directory, and report `Claimed`.
    Claim(EffectId, TaskScope, HoldClaim),
    /// Ask the tenant's meters, and report `Reserved`.
    Reserve(EffectId, TaskScope, ActionId, MeterClaim),
    /// Run the tool, and report `Ran`.
    Run(EffectId, TaskScope, Run),
    /// Run the tool's `reconcile`, and report `Reconciled`.
    Reconcile(EffectId, TaskScope, Run),
    /// Deliver outbox messages, and report `Delivered`.
    Deliver(EffectId, Delivery),
    /// Hand the task's trace to the exporter. There is no report, and no second try.
    Trace(EffectId, TaskScope, Json),
    /// Signal that effect to stop.
    Stop(EffectId),
}

#[derive(Clone, Debug)]
pub enum Report {
    /// The model is chosen, and has this budget. The engine replies with the request to send.
    ModelReady(TokenBudget),
    /// The request is built, and has budgets. Send it only if the engine replies `Cleared`.
    Quoted(Rc<Quote>),
    Leased(Rc<Quote>, MeterClaim, Reserved),
    Replied(std::result::Result<Completion, Failure>),
    Checked(ActionId, CheckResult),
    Claimed(ActionId, Hold),
    Reserved(ActionId, MeterClaim, Reserved),
    /// A write may report late, after its time-out.
    Ran(ActionId, ToolOutcome),
    Reconciled(ActionId, ReconcileResult),
    Delivered(Ack),
}

/// The task on whose behalf an effect runs.
#[derive(Clone, Debug)]
pub struct TaskScope {
    pub task: Rc<Accepted>,
    /// The task's owner, with the roles of their latest request.
    pub caller: Rc<Caller>,
    pub context: Option<Json>,
}

impl TaskScope {
    pub fn of(task: &Task) -> Self {
        Self {
            task: task.accepted.clone(),
            caller: task.caller.clone(),
            context: task.context.clone(),
        }
    }
}

/// The space that a model has, in tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct TokenBudget {
    pub window: u64,
    /// What the system prompt and the tool definitions take.
    pub overhead: u64,
    pub media: MediaRules,
}

/// What a model request could cost, and what it counts against.
#[derive(Clone, Debug)]
pub struct Quote {
    /// Their amounts are not used.
    pub meters: Vec<Charge>,
    /// The size of the request. No provider counts more tokens than this.
    pub bytes: u64,
    pub output_tokens: u64,
    pub price: Option<Price>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub action: ActionId,
    pub tool: String,
    pub input: Json,
    /// `input` is already validated. Validators transform their input, so they run only once.
    pub validated: bool,
    pub(in crate::engine) approved: bool,
    pub(in crate::engine) session_grant: Option<ToolVersion>,
}

impl Check {
    /// Whether to ask the caller's directory if it has a grant for these terms.
    pub fn wants_grant(&self, terms: &Terms) -> bool {
        let is_granted = self.session_grant.as_ref().is_some_and(|it| it.covers(&self.tool, terms));
        !self.approved && !is_granted && terms.steps().iter().any(|step| step.role.is_none())
    }
}

#[derive(Clone, Debug)]
pub enum CheckResult {
    Invalid(String),
    /// A validator or a rule threw, or returned an invalid value.
    Broken,
    Ready {
        terms: Box<Terms>,
        granted: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Run {
    pub action: ActionId,
    pub tool: String,
    pub input: Json,
    pub idempotency_key: String,
    /// The answers to every round of questions so far, oldest first.
    pub answers: Vec<(String, Answer)>,
    pub state: Option<Json>,
}

/// How a tool's run ended.
#[derive(Clone, Debug)]
pub enum ToolOutcome {
    Returned(Vec<Part>),
    /// The tool says that nothing happened.
    Refused(Vec<Part>),
    /// The tool threw, and nobody knows how far it got.
    Threw,
    NeedsInput {
        questions: Vec<Question>,
        state: Option<Json>,
    },
    /// The tool asks to be called again with this state, within a task.
    NeedsTask(Option<Json>),
    /// The tool started an outside job.
    Pending {
        timeout_ms: u64,
    },
    HandOff(HandOff),
}

/// What a finished model call adds to its draft.
#[derive(Clone, Debug)]
pub struct Completion {
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
    pub usage: Option<Usage>,
    pub opaque: Option<Opaque>,
    /// For an answer that must fit the output schema: its object, or what is wrong with it.
    pub output: Option<Result<Json, String>>,
}

impl Completion {
    /// With no calls, and no count from the provider.
    pub fn new(finish: Finish) -> Self {
        Self { calls: Vec::new(), finish, usage: None, opaque: None, output: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    /// How long the provider asked us to wait.
    pub retry_after: Option<u64>,
    /// Our own description, for the log.
    pub detail: String,
    /// The provider's message, which may quote the conversation. Only `onStreamFailure` gets it.
    pub quote: String,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, retry_after: None, detail: detail.into(), quote: String::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub from: Owner,
    pub to: Destination,
    pub messages: Vec<Rc<OutboxMessage>>,
}

impl Effect {
    pub fn id(&self) -> EffectId {
        match self {
            Self::CallModel(id, _)
            | Self::Check(id, ..)
            | Self::Claim(id, ..)
            | Self::Reserve(id, ..)
            | Self::Run(id, ..)
            | Self::Reconcile(id, ..)
            | Self::Deliver(id, _)
            | Self::Trace(id, ..)
            | Self::Stop(id) => *id,
        }
    }
}
