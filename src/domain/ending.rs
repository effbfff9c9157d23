//! Endings, and the causes of failure.

use serde::{Deserialize, Serialize};

use super::task::TaskState;

/// How a turn or a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Canceled,
    Failed(Cause),
    Stopped(StopCause),
}

impl Ending {
    pub fn state(self) -> TaskState {
        match self {
            Self::Completed => TaskState::Completed,
            Self::Canceled => TaskState::Canceled,
            Self::Failed(_) => TaskState::Failed,
            Self::Stopped(_) => TaskState::Stopped,
        }
    }

    /// What went wrong, in words that are safe to show a client.
    pub fn failure(self) -> Option<String> {
        match self {
            Self::Failed(cause) => Some(cause.to_string()),
            Self::Stopped(cause) => Some(cause.to_string()),
            Self::Completed | Self::Canceled => None,
        }
    }
}

/// Why a model call failed, in words that are safe to show a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Cause {
    #[error("the model provider refused the agent's credentials")]
    Credentials,
    #[error("the agent's quota with the model provider is used up")]
    Quota,
    #[error("the model provider's rate limit was reached; try again later")]
    Rate,
    #[error(
        "the model's context window has no room for this message beside the system prompt, the tools and the output allowance (max_tokens)"
    )]
    Context,
    #[error("the model provider has an outage or cannot be reached; try again later")]
    Outage,
    #[error(
        "the model provider has an outage: it sent nothing within the silenceMs or thinkingMs limit"
    )]
    Silence,
    #[error("the model provider rejected the request; the server's log has its status and code")]
    Rejected,
    #[error("the model provider's content filter stopped the answer")]
    Filtered,
    #[error("the model's answer was empty, broken off or malformed")]
    Garbled,
    #[error("the model's answer was cut off by its output limit")]
    Length,
    #[error("the model's answer passed the replyBytes or toolCalls limit")]
    Oversize,
    #[error("the model's answer did not fit the output schema")]
    Output,
    #[error("the agent's model is not set up correctly; the server's log has more")]
    Setup,
    #[error("the server restarted during every attempt at this answer")]
    Restarts,
    #[error("the server had no memory to spare for this answer; try again later")]
    Memory,
    #[error("the usage limit could not be checked; try again later")]
    Meters,
    #[error("the tool gave a protocol error")]
    Tool,
}

impl Cause {
    /// Whether a retry of the same request may succeed.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::Rate | Self::Outage | Self::Silence | Self::Garbled | Self::Memory | Self::Meters
        )
    }

    /// Whether the provider refused the request for its content or its size.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Context | Self::Rejected | Self::Filtered)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum StopCause {
    #[error("the task was stopped at its modelCalls limit")]
    ModelCalls,
    #[error("the task was stopped at its taskTokens limit")]
    Tokens,
    #[error("the usage limit has been reached for now; please try again later")]
    Budget,
    #[error("the outcome of the call is unknown")]
    UnknownOutcome,
}
