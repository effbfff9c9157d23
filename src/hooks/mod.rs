//! The contract between the library and an agent's own code. JavaScript, the Rust API and the
//! simulation each implement [`Hooks`]. Runtime objects cross as opaque values.

mod config;
mod messages;
#[cfg(feature = "openapi")]
mod schema;
mod tools;

use std::any::Any;

use async_trait::async_trait;

pub use self::config::{Config, Implemented};
pub use self::messages::{
    Access, Authorization, CommandCall, Context, Identified, Identity, ResolvedModel, TaskRecord,
    Validated, Within, state_name,
};
#[cfg(feature = "openapi")]
pub use self::schema::generate;
pub use self::tools::{
    Approval, Block, CheckCall, Checked, Effect, Files, InputMethod, Prepared, Reconciled,
    Returned, RunCall, ToolQuestion, ToolRuntime,
};
use crate::domain::{Budget, HookEvent};
use crate::engine::LogRecord;
use crate::json::Json;
use crate::protocol::admission::Admission;
use crate::protocol::http::Bytes;
use crate::protocol::mcp::Resource;
use crate::protocol::rest::sessions::CommandResult;

pub type Result<T> = std::result::Result<T, Thrown>;

/// An agent's callbacks, bound to one `env`. A `request` is the runtime's own.
///
/// A hook that [`Implemented`] has a flag for is called only if that flag is set.
#[async_trait(?Send)]
#[expect(unused_variables, reason = "the defaults' parameters are named for the reader")]
pub trait Hooks {
    /// The shared token of a single-user agent.
    async fn admission(&self) -> Result<Option<Admission>> {
        Ok(None)
    }

    /// Who sent `request`.
    async fn authenticate(&self, request: &dyn Any) -> Result<Identified> {
        Ok(Identified::Nobody)
    }

    /// Whether `request` is within its caller's rate limit.
    async fn limit(&self, context: &Context<'_>, request: &dyn Any) -> Result<bool> {
        Ok(true)
    }

    /// The data from `request` that a new task keeps.
    async fn context(&self, context: &Context<'_>, request: &dyn Any) -> Result<Option<Json>> {
        Ok(None)
    }

    /// Who issues tokens for the MCP endpoint.
    async fn resource(&self) -> Result<Option<Resource>> {
        Ok(None)
    }

    /// The key that signs MCP's `requestState`.
    async fn secret(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Overrides to the A2A card for this caller.
    async fn extended_card(&self, context: &Context<'_>) -> Result<Option<Json>> {
        Ok(None)
    }

    /// Whether a caller may do this to a task. It can only narrow the engine's own rules.
    async fn authorize(&self, authorization: &Authorization<'_>) -> Result<bool> {
        Ok(true)
    }

    /// Runs one of [`Config::commands`].
    async fn command(&self, call: &CommandCall<'_>) -> Result<CommandResult> {
        Err(Hook::Command.missing())
    }

    /// The model to call. There is no `signal` when only its context window is wanted.
    async fn model(
        &self,
        context: &Context<'_>,
        signal: Option<&dyn Signal>,
    ) -> Result<ResolvedModel> {
        Err(Hook::Model.missing())
    }

    /// The system prompt of one model call.
    async fn system(&self, context: &Context<'_>, signal: &dyn Signal) -> Result<String> {
        Ok(String::new())
    }

    /// The tools that this caller may not use just now.
    async fn hidden(&self, context: &Context<'_>, signal: &dyn Signal) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Words that end the turn in place of a model call. The data counts the task's earlier calls.
    async fn before_model(
        &self,
        call: &Within<'_>,
        runtime: ToolRuntime<'_>,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// Validates an answer against [`Config::output`].
    async fn output(&self, answer: &str) -> Result<Validated> {
        Err(Hook::Output.missing())
    }

    /// What may be stored of each text. The data is their list.
    async fn redact(&self, texts: &Within<'_>) -> Result<Vec<String>> {
        Err(Hook::Redact.missing())
    }

    /// Exports the spans of a trace.
    async fn trace(&self, trace: &Within<'_>) -> Result<()> {
        Ok(())
    }

    /// The budgets that one model call counts against.
    async fn budgets(&self, context: &Context<'_>, signal: &dyn Signal) -> Result<Vec<Budget>> {
        Ok(Vec::new())
    }

    /// The bucket for files. It is also asked for the files from before an agent dropped its bucket.
    async fn bucket(&self) -> Result<Box<dyn Bucket>> {
        Err(Hook::Bucket.missing())
    }

    /// Takes an event from the outbox. After an error it is delivered again.
    async fn event(&self, event: &HookEvent, signal: &dyn Signal) -> Result<()> {
        Ok(())
    }

    /// Validates a tool's arguments, and runs its approval rule.
    async fn check(&self, call: &CheckCall<'_>, runtime: ToolRuntime<'_>) -> Result<Checked>;

    /// Runs a tool. An error leaves a write's outcome unknown.
    async fn run(&self, call: &RunCall<'_>, runtime: ToolRuntime<'_>) -> Result<Returned>;

    /// Finds out what became of a write whose outcome is unknown.
    async fn reconcile(
        &self,
        call: &RunCall<'_>,
        runtime: ToolRuntime<'_>,
    ) -> Result<Reconciled<String>> {
        Ok(Reconciled::Unknown)
    }

    /// Writes one line to the log. An `error` may hold secrets, so it stays out of that line.
    fn log(&self, record: &LogRecord, error: Option<Thrown>) {}
}

/// Names a method of [`Hooks`], for the log and for JavaScript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    Admission,
    Authenticate,
    Limit,
    Context,
    Resource,
    Secret,
    ExtendedCard,
    Authorize,
    Command,
    Model,
    System,
    Hidden,
    BeforeModel,
    Output,
    Redact,
    Trace,
    Budgets,
    Bucket,
    Event,
    Check,
    Run,
    Reconcile,
}

impl Hook {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admission => "admission",
            Self::Authenticate => "authenticate",
            Self::Limit => "limit",
            Self::Context => "context",
            Self::Resource => "resource",
            Self::Secret => "secret",
            Self::ExtendedCard => "extendedCard",
            Self::Authorize => "authorize",
            Self::Command => "command",
            Self::Model => "model",
            Self::System => "system",
            Self::Hidden => "hidden",
            Self::BeforeModel => "beforeModel",
            Self::Output => "output",
            Self::Redact => "redact",
            Self::Trace => "trace",
            Self::Budgets => "budgets",
            Self::Bucket => "bucket",
            Self::Event => "event",
            Self::Check => "check",
            Self::Run => "run",
            Self::Reconcile => "reconcile",
        }
    }

    /// The error for calling this hook on an agent that lacks it.
    pub fn missing(self) -> Thrown {
        Thrown::Text(format!("the agent has no {} hook", self.name()))
    }
}

/// An object store.
#[async_trait(?Send)]
pub trait Bucket {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()>;
    /// The runtime's body, if there is such an object.
    async fn get(&self, key: &str) -> Result<Option<Box<dyn Any>>>;
    async fn delete(&self, key: &str) -> Result<()>;
    async fn delete_all(&self, prefix: &str) -> Result<()>;
}

/// Tells running work that its result is no longer wanted.
pub trait Signal: Any {
    fn abort(&self);

    fn is_aborted(&self) -> bool;
}

/// Why a hook gave no result.
#[derive(Debug)]
pub enum Thrown {
    Text(String),
    /// The runtime's own error, which only the implementation that caught it can read.
    Opaque(Box<dyn Any>),
}

impl From<String> for Thrown {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}
