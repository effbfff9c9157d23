//! The error table, once for both bindings.

use std::borrow::Cow;

use crate::json::{self, Json};
use crate::protocol::http::Refusal;
use crate::protocol::rpc::{self, Fault};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    TaskNotFound,
    TaskNotCancelable,
    PushNotSupported,
    UnsupportedOperation,
    ContentTypeNotSupported,
    InvalidAgentResponse,
    ExtendedCardNotConfigured,
    ExtensionRequired,
    VersionNotSupported,
    Unparsable,
    BadEnvelope,
    UnknownMethod,
    InvalidParams,
    /// A queue or reader limit. The protocol has no code for it.
    Exhausted,
    Internal,
}

#[derive(Debug)]
pub struct Error {
    kind: Kind,
    message: Cow<'static, str>,
    /// The field that is at fault.
    field: Option<String>,
}

impl Kind {
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> Error {
        Error { kind: self, message: message.into(), field: None }
    }

    /// The reason, JSON-RPC code, HTTP status and `google.rpc` status. The specification names only
    /// the first nine reasons, but without one an HTTP+JSON client cannot type an error.
    fn row(self) -> (&'static str, i64, u16, &'static str) {
        const PRECONDITION: &str = "FAILED_PRECONDITION";
        const ARGUMENT: &str = "INVALID_ARGUMENT";
        match self {
            Self::TaskNotFound => ("TASK_NOT_FOUND", -32001, 404, "NOT_FOUND"),
            Self::TaskNotCancelable => ("TASK_NOT_CANCELABLE", -32002, 400, PRECONDITION),
            Self::PushNotSupported => {
                ("PUSH_NOTIFICATION_NOT_SUPPORTED", -32003, 400, PRECONDITION)
            }
            Self::UnsupportedOperation => ("UNSUPPORTED_OPERATION", -32004, 400, PRECONDITION),
            Self::ContentTypeNotSupported => ("CONTENT_TYPE_NOT_SUPPORTED", -32005, 400, ARGUMENT),
            Self::InvalidAgentResponse => ("INVALID_AGENT_RESPONSE", -32006, 500, "INTERNAL"),
            Self::ExtendedCardNotConfigured => {
                ("EXTENDED_AGENT_CARD_NOT_CONFIGURED", -32007, 400, PRECONDITION)
            }
            Self::ExtensionRequired => ("EXTENSION_SUPPORT_REQUIRED", -32008, 400, PRECONDITION),
            Self::VersionNotSupported => ("VERSION_NOT_SUPPORTED", -32009, 400, PRECONDITION),
            Self::Unparsable => ("INVALID_REQUEST", rpc::PARSE_ERROR, 400, ARGUMENT),
            Self::BadEnvelope => ("INVALID_REQUEST", rpc::INVALID_REQUEST, 400, ARGUMENT),
            Self::UnknownMethod => ("METHOD_NOT_FOUND", rpc::METHOD_NOT_FOUND, 404, "NOT_FOUND"),
            Self::InvalidParams => ("INVALID_PARAMS", rpc::INVALID_PARAMS, 400, ARGUMENT),
            Self::Exhausted => ("RESOURCE_EXHAUSTED", -32000, 429, "RESOURCE_EXHAUSTED"),
            Self::Internal => ("INTERNAL_ERROR", rpc::INTERNAL_ERROR, 500, "INTERNAL"),
        }
    }
}

impl Error {
    pub fn invalid(field: &str, problem: &str) -> Self {
        Self {
            field: Some(field.to_owned()),
            ..Kind::InvalidParams.because(format!("{field} {problem}"))
        }
    }

    pub(super) fn into_fault(self) -> Fault {
        let (data, (_, code, ..)) = (Some(Json::of(&self.details())), self.kind.row());
        Fault { data, ..Fault::new(code, self.message) }
    }

    pub(super) fn into_status(self) -> (u16, String) {
        let (_, _, code, status) = self.kind.row();
        let error = json::object()
            .with("code", &code)
            .with("status", status)
            .with("message", &self.message);
        (code, json::object().with("error", &error.with("details", &self.details())).into_text())
    }

    fn details(&self) -> Vec<Json> {
        let typed = |name: &str| {
            json::object().with("@type", &format!("type.googleapis.com/google.rpc.{name}"))
        };
        let info =
            typed("ErrorInfo").with("reason", self.kind.row().0).with("domain", "a2a-protocol.org");
        let violation = self.field.as_ref().map(|field| {
            let violation = json::object().with("field", field).with("description", &self.message);
            typed("BadRequest").with("fieldViolations", &[violation.done()])
        });
        [info].into_iter().chain(violation).map(json::Object::done).collect()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match (refusal.status, &*refusal.code) {
            (_, "not_found") => return Kind::TaskNotFound.because("no such task"),
            (_, "unsupported") => Kind::UnsupportedOperation,
            (_, "invalid_json") => Kind::Unparsable,
            (429, _) | (_, "queue_full" | "memory_full") => Kind::Exhausted,
            (..500, _) => Kind::InvalidParams,
            _ => Kind::Internal,
        };
        kind.because(refusal.message.clone())
    }
}
