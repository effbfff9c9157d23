//! Tools, as Rust types.

use std::error::Error;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Action, Approval, Ask, Context, Effect, Reconciled};
use crate::{Preview, Quota};

/// Something that the model may do.
///
/// ```
/// use std::num::NonZeroU32;
/// use stayline::{Action, Approval, Context, Effect, Tool, ToolError, worker};
///
/// #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// struct Amount {
///     order: String,
///     cents: NonZeroU32,
/// }
///
/// struct Refund;
///
/// impl Tool for Refund {
///     const NAME: &str = "refund";
///     const DESCRIPTION: &str = "Refund an order";
///     const EFFECT: Effect = Effect::Write;
///     type Input = Amount;
///     type Output = String;
///
///     fn subject(&self, amount: &Amount) -> Option<String> {
///         Some(amount.order.clone())
///     }
///
///     async fn approval(&self, amount: &Amount, context: &Context) -> worker::Result<Approval> {
///         if !owns(&context.caller, &amount.order).await? {
///             return Ok(Approval::Deny("That is not your order.".into()));
///         }
///         Ok(if amount.cents.get() > 5000 { Approval::role("staff") } else { Approval::Caller })
///     }
///
///     async fn execute(&self, amount: Amount, action: &Action) -> Result<String, ToolError> {
///         Ok(pay(&amount, &action.idempotency_key).await?)
///     }
/// }
/// # async fn owns(_: &stayline::Caller, _: &str) -> worker::Result<bool> { Ok(true) }
/// # async fn pay(_: &Amount, _: &str) -> worker::Result<String> { Ok(String::new()) }
/// ```
#[expect(async_fn_in_trait, reason = "nothing here crosses threads")]
#[expect(unused_variables, reason = "the defaults' parameters are named for the reader")]
pub trait Tool: 'static {
    /// What the model calls it: 1 to 64 letters, digits, `_` or `-`.
    const NAME: &str;
    /// For the model.
    const DESCRIPTION: &str;
    /// Whether the tool is a read, which may run again, or a write, which runs at most once.
    const EFFECT: Effect;
    /// Change it to void the approvals given so far.
    const VERSION: Option<&str> = None;
    /// Overrides [`Limits::tool_timeout_ms`](crate::Limits::tool_timeout_ms), up to a day.
    const TIMEOUT: Option<Duration> = None;
    /// The arguments that an approver may change.
    const EDITABLE: &[&str] = &[];

    /// A struct, whose schema the model is shown. Deserializing is the only validation, so put
    /// each constraint in a type. What it serializes to is what is stored, approved and executed.
    type Input: Serialize + DeserializeOwned + JsonSchema;
    /// A string reaches the model as it is, and anything else as JSON.
    type Output: Serialize;

    /// Who must agree first; nobody, by default. This runs again just before the tool runs, and an
    /// error rejects the call.
    async fn approval(&self, input: &Self::Input, context: &Context) -> worker::Result<Approval> {
        Ok(Approval::Nobody)
    }

    /// What the call would do, by the system of record. Everyone who is asked sees it. It is read
    /// again before the tool runs, and any change voids their approvals.
    async fn preview(
        &self,
        input: &Self::Input,
        context: &Context,
    ) -> worker::Result<Option<Preview>> {
        Ok(None)
    }

    /// The quotas that a write counts against.
    async fn quotas(&self, input: &Self::Input, context: &Context) -> worker::Result<Vec<Quota>> {
        Ok(Vec::new())
    }

    /// What a write is about. Across the tenant, no second write starts on a subject while the
    /// first is unsettled, even by another tool.
    fn subject(&self, input: &Self::Input) -> Option<String> {
        None
    }

    /// Runs the tool. Never panic here: that takes down every session in the isolate.
    async fn execute(&self, input: Self::Input, action: &Action)
    -> Result<Self::Output, ToolError>;

    /// Finds out what became of a write whose outcome is unknown. It is called after a second,
    /// then at doubling intervals for a week. The default leaves it to an operator.
    async fn reconcile(
        &self,
        input: Self::Input,
        action: &Action,
    ) -> worker::Result<Reconciled<Self::Output>> {
        Ok(Reconciled::Unknown)
    }
}

/// Why a tool has no result, yet or ever. `?` makes any error [`Unexpected`](Self::Unexpected).
#[derive(Debug)]
pub enum ToolError {
    /// You know that nothing happened. The model and the caller are told this message.
    Failed(String),
    /// Anything else: a read has failed, and a write's outcome is unknown. The error may hold
    /// secrets, so it goes only to [`Agent::on_failure`](crate::Agent::on_failure).
    Unexpected(Box<dyn Error>),
    /// A read waits for answers, and is then called again. [`Action::ask`] makes this for one
    /// question.
    NeedsInput {
        /// The questions, each under the key that it will have in [`Action::answers`].
        asks: Vec<(String, Ask)>,
        /// Comes back as [`Action::state`].
        state: Value,
    },
    /// The tool started an outside job, whose result comes through [`settle`](crate::settle) within
    /// this time. After that, a write is unknown and a read has failed.
    Pending(Duration),
    /// Gives the conversation to staff, until one of them releases it.
    HandOff {
        /// The role that may claim it.
        role: String,
        /// What they should know first.
        summary: Option<String>,
    },
}

impl<E: Error + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::Unexpected(error.into())
    }
}
