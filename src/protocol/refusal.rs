//! Every refusal, with its status and its wording.

use std::borrow::Cow;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::engine::{self, LogError};
use crate::limits::Limits;

/// The refusal code for data that a later version of Stayline stored.
pub const NEWER_FORMAT: &str = "newer_format";

/// Boxed, since nearly every function may return one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Refusal(Box<Reason>);

/// A request that we will not serve, and why.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "Refusal"))]
pub struct Reason {
    #[serde(skip)]
    pub status: u16,
    #[serde(rename = "error")]
    pub message: Cow<'static, str>,
    pub code: Cow<'static, str>,
    #[serde(skip)]
    pub header: Option<(&'static str, String)>,
    /// For the server's log only. Our own words, never outside text.
    #[serde(skip)]
    pub detail: Option<String>,
    /// What was thrown. It may hold anything, so it is for `onStreamFailure` only.
    #[serde(skip)]
    pub quote: Option<String>,
}

impl Deref for Refusal {
    type Target = Reason;

    fn deref(&self) -> &Reason {
        &self.0
    }
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        let (code, message) = (code.into(), message.into());
        Self(Box::new(Reason { status, code, message, header: None, detail: None, quote: None }))
    }

    pub fn because(mut self, detail: String) -> Self {
        self.0.detail = Some(detail);
        self
    }

    pub fn quoting(mut self, quote: &str) -> Self {
        self.0.quote = Some(quote.into());
        self
    }

    /// Takes the log `detail` and `quote` of `cause`.
    pub fn caused_by(mut self, Self(cause): Self) -> Self {
        (self.0.detail, self.0.quote) = (cause.detail, cause.quote);
        self
    }

    pub fn with_header(mut self, name: &'static str, value: String) -> Self {
        self.0.header = Some((name, value));
        self
    }

    pub fn under(mut self, status: u16) -> Self {
        self.0.status = status;
        self
    }

    pub fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(400, "invalid_request", message)
    }

    pub fn unauthorized() -> Self {
        Self::new(401, "unauthorized", "unauthorized")
            .with_header("www-authenticate", "Bearer".into())
    }

    pub fn not_found() -> Self {
        Self::new(404, "not_found", "not found")
    }

    pub fn wrong_method(allowed: &'static str) -> Self {
        let refusal = Self::new(405, "method_not_allowed", format!("this route takes {allowed}"));
        refusal.with_header("allow", allowed.into())
    }

    pub fn too_long(what: &str, limits: &Limits) -> Self {
        Self::invalid(format!(
            "{what} is longer than the idBytes limit of {} bytes",
            limits.id_bytes
        ))
    }

    pub fn too_large((name, limit): (&str, usize)) -> Self {
        Self::new(
            413,
            "body_too_large",
            format!("the body is larger than the {name} limit of {limit} bytes"),
        )
    }

    pub fn misconfigured(remedy: impl Into<Cow<'static, str>>) -> Self {
        Self::new(500, "misconfigured", remedy)
    }

    pub fn internal() -> Self {
        Self::new(500, "internal", "internal error")
    }

    pub fn unavailable() -> Self {
        Self::new(503, "unavailable", "a part of the service is unavailable; try again")
    }
}

impl From<LogError> for Refusal {
    fn from(error: LogError) -> Self {
        engine::Error::from(error).into()
    }
}

impl From<engine::Error> for Refusal {
    fn from(error: engine::Error) -> Self {
        use engine::Error::*;
        let (status, code) = match &error {
            Busy => (409, "busy"),
            QueueFull(..) => (409, "queue_full"),
            KeyReused => (422, "idempotency_key_reused"),
            NotOpen => (404, "prompt_not_open"),
            Unfit(_) => (400, "invalid_request"),
            NotIndexed => return Self::invalid("only a task that was begun over A2A sends pushes"),
            Forbidden => (403, "forbidden"),
            Conflict(_) | OtherContext(_) => (409, "conflict"),
            TooSoon(_) => (409, "too_soon"),
            UnknownCursor => (409, "unknown_cursor"),
            FileTooLarge(_) => (413, "file_too_large"),
            SessionFull(_) => (413, "session_full"),
            UnknownFile(_) => (400, "unknown_file"),
            NotFound => (404, "not_found"),
            Log(LogError::Newer(_)) => (500, NEWER_FORMAT),
            Log(LogError::Storage(thrown)) => {
                return Self::unavailable().because("storage failed".into()).quoting(thrown);
            }
            Log(LogError::Damaged(_) | LogError::Older(_) | LogError::Invariant(_)) => {
                return Self::internal().because(error.to_string());
            }
        };
        Self::new(status, code, error.to_string())
    }
}
