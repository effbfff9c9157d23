//! Requests and responses, apart from any runtime.

use std::borrow::Cow;

use futures::stream::{self, LocalBoxStream, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::session::{Heard, Reader};
use crate::engine::{self, LogError, Millis};
use crate::json;
use crate::limits::Limits;

/// The code of a refusal to touch what a later version stored.
pub const NEWER_FORMAT: &str = "newer_format";

/// What a route may read of a request.
pub struct Request<'a> {
    pub method: &'a str,
    pub query: &'a str,
    pub header: &'a dyn Fn(&str) -> Option<String>,
    pub body: &'a [u8],
    pub limits: &'a Limits,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Body,
}

/// Something that is read from a session only as its client takes it.
pub type Lazy<T> = LocalBoxStream<'static, engine::Result<T>>;

pub enum Body {
    Empty,
    Json(String),
    /// JSON that may be too large to hold at once.
    Pieces(Lazy<String>),
    /// Server-sent events that are all known already.
    EventBatch(String),
    /// Server-sent events that cannot be resumed.
    Messages(Lazy<String>),
    Events(Box<dyn Reader>, Box<dyn Encoder>),
}

/// Writes a session's events as one protocol's server-sent events.
pub trait Encoder {
    fn write(&mut self, heard: Heard, out: &mut String);

    /// The last words of a stream that we end while its turn goes on.
    fn cut(&mut self, _out: &mut String) {}
}

/// A request that we will not serve, and why.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Refusal {
    #[serde(skip)]
    pub status: u16,
    #[serde(rename = "error")]
    pub message: Cow<'static, str>,
    pub code: Cow<'static, str>,
    #[serde(skip)]
    pub header: Option<Box<(&'static str, String)>>,
    /// For the host's log only, and in our own words.
    #[serde(skip)]
    pub detail: Option<String>,
    /// What was thrown. It may hold anything, so it is for `onStreamFailure` only.
    #[serde(skip)]
    pub quote: Option<Box<str>>,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
            header: None,
            detail: None,
            quote: None,
        }
    }

    pub fn because(self, detail: String) -> Self {
        Self { detail: Some(detail), ..self }
    }

    pub fn quoting(self, quote: &str) -> Self {
        Self { quote: Some(quote.into()), ..self }
    }

    pub fn with_header(self, name: &'static str, value: String) -> Self {
        Self { header: Some(Box::new((name, value))), ..self }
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

impl From<engine::Error> for Refusal {
    fn from(error: engine::Error) -> Self {
        use engine::Error::*;
        let (status, code) = match &error {
            Busy => (409, "busy"),
            QueueFull(_) => (409, "queue_full"),
            KeyReused => (422, "idempotency_key_reused"),
            NotOpen => (404, "prompt_not_open"),
            Unfit(_) => (400, "invalid_request"),
            Conflict(_) => (409, "conflict"),
            TooSoon(_) => (409, "too_soon"),
            UnknownCursor => (409, "unknown_cursor"),
            NotFound => (404, "not_found"),
            Log(LogError::Newer(_)) => (500, NEWER_FORMAT),
            Log(LogError::Storage(thrown)) => {
                return Self::unavailable().because("storage failed".into()).quoting(thrown);
            }
            Log(LogError::Damaged(_)) => return Self::internal().because(error.to_string()),
        };
        Self::new(status, code, error.to_string())
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        let headers = Vec::from_iter(refusal.header.as_deref().cloned());
        Self { status: refusal.status, headers, body: Body::Json(json::encode(&refusal)) }
    }
}

impl Response {
    pub fn new(status: u16, body: Body) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn ok() -> Self {
        Self::field("ok", &true)
    }

    /// An object with one field.
    pub fn field(name: &'static str, value: &impl Serialize) -> Self {
        Self::new(200, Body::Json(format!(r#"{{"{name}":{}}}"#, json::encode(value))))
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::new(200, Body::Json(json::encode(value)))
    }
}

impl<'a> Request<'a> {
    /// A query parameter. An empty one counts as absent, as it is when a form or template has no value.
    pub fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value)
    }

    /// Refuses a method that is not among `allowed`.
    pub fn expect(&self, allowed: &'static str) -> Result<(), Refusal> {
        if allowed.split(", ").any(|method| method == self.method) {
            Ok(())
        } else {
            Err(Refusal::wrong_method(allowed))
        }
    }

    /// Where a stream should resume. An EventSource reconnects to its first URL, so the header is
    /// the newer of the two.
    pub fn cursor(&self) -> Option<String> {
        self.header("last-event-id")
            .or_else(|| self.parameter("after").map(|after| after.trim().to_owned()))
    }

    /// A header that is not blank.
    pub fn header(&self, name: &str) -> Option<String> {
        (self.header)(name).filter(|value| !value.trim().is_empty())
    }

    pub fn idempotency_key(&self) -> Result<Option<String>, Refusal> {
        match self.header("idempotency-key") {
            Some(key) if key.len() > self.limits.id_bytes => {
                Err(Refusal::too_long("Idempotency-Key", self.limits))
            }
            key => Ok(key),
        }
    }

    /// The body as a JSON object, whatever its `Content-Type` says: `curl -d` calls it a form.
    pub fn json<T: Deserialize<'a>>(&self) -> Result<T, Refusal> {
        let text = Some(self.text()?).filter(|text| !text.trim().is_empty()).unwrap_or("{}");
        if !text.trim_start().starts_with('{') {
            return Err(malformed("the body must be a JSON object".into()));
        }
        self.parse(text)
    }

    /// The body, if it is JSON of any kind.
    pub fn json_text(&self) -> Result<&'a str, Refusal> {
        self.parse(self.text()?).map(RawValue::get)
    }

    fn text(&self) -> Result<&'a str, Refusal> {
        let text = str::from_utf8(self.body)
            .map_err(|error| malformed(format!("the body is not UTF-8: {error}")))?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
    }

    fn parse<T: Deserialize<'a>>(&self, text: &'a str) -> Result<T, Refusal> {
        let depth = self.limits.json_depth;
        if json::nests_deeper(text, depth) {
            return Err(malformed(format!(
                "the body nests deeper than the jsonDepth limit of {depth}"
            )));
        }
        serde_json::from_str(text)
            .map_err(|error| malformed(format!("the body is not valid JSON: {error}")))
    }
}

fn malformed(problem: String) -> Refusal {
    Refusal::new(400, "invalid_json", problem)
}

/// A path's segments, with no empty ones: base URLs come with and without a trailing slash.
pub fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !segment.is_empty()).collect()
}

/// A name or id from a path.
pub fn decode_segment(what: &str, segment: &str, limits: &Limits) -> Result<String, Refusal> {
    let decoded = percent_encoding::percent_decode_str(segment).decode_utf8();
    match decoded.map_err(|_| Refusal::invalid(format!("{what} is not percent-encoded UTF-8")))? {
        text if text.len() > limits.id_bytes => Err(Refusal::too_long(what, limits)),
        text => Ok(text.into_owned()),
    }
}

/// Fields are read one by one, so that each refusal can name its own.
pub type Field<'a> = Option<&'a RawValue>;

pub fn field<T: DeserializeOwned>(raw: Field, problem: &'static str) -> Result<Option<T>, Refusal> {
    raw.map(|raw| serde_json::from_str(raw.get())).transpose().map_err(|error| {
        // The body has been parsed once, so the only faults of syntax left are a number out of
        // range and half a character.
        let halved = error.is_syntax() && raw.is_some_and(|raw| raw.get().contains("\\u"));
        let half = "a string in the body holds half of a surrogate pair";
        Refusal::invalid(if halved { half } else { problem })
    })
}

pub fn required_text(raw: Field, problem: &'static str) -> Result<String, Refusal> {
    let text: Option<String> = field(raw, problem)?;
    text.filter(|text| !text.trim().is_empty()).ok_or_else(|| Refusal::invalid(problem))
}

/// One JSON array, from pages of its encoded elements.
pub fn array(pages: Lazy<Vec<String>>) -> Lazy<String> {
    let mut separator = "";
    let pieces = pages.map(move |page| {
        Ok(page?
            .iter()
            .flat_map(|element| [std::mem::replace(&mut separator, ","), element])
            .collect())
    });
    stream::iter([Ok("[".into())]).chain(pieces).chain(stream::iter([Ok("]".into())])).boxed_local()
}

/// ISO 8601, as JavaScript writes a `Date` into JSON.
pub fn timestamp(at: Millis) -> String {
    let time = chrono::DateTime::from_timestamp_millis(at.cast_signed()).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
