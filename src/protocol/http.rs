//! Requests and responses, apart from any runtime.

use std::any::Any;
use std::borrow::Cow;

use futures::stream::LocalBoxStream;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use super::refusal::{NEWER_FORMAT, Refusal};
use super::stream::Reader;
use crate::domain::Millis;
use crate::limits::Limits;
use crate::{engine, json};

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

/// A stream that is read from a session only as fast as the client consumes it.
pub type Lazy<T> = LocalBoxStream<'static, engine::Result<T>>;

pub enum Body {
    Empty,
    Json(String),
    /// JSON or a file, which may be too large to hold at once.
    Pieces(Lazy<Vec<u8>>),
    /// Server-sent events that are all known already.
    EventBatch(String),
    /// Server-sent events that cannot be resumed.
    Messages(Lazy<Vec<u8>>),
    /// Like `Messages`, but exempt from `streamMs`, since the final answer cannot be refetched.
    Progress(Lazy<Vec<u8>>),
    Events(Box<dyn Reader>),
    /// A body that the runtime owns, such as another object's response. It never enters wasm.
    Foreign(Box<dyn Any>),
}

/// Bytes that the runtime holds, such as an upload's.
#[derive(Debug)]
pub struct Bytes {
    pub length: u64,
    pub body: Box<dyn Any>,
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        let headers = Vec::from_iter(refusal.header.clone());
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
    /// A query parameter. An empty value, as from a blank form field, counts as absent.
    pub fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value)
    }

    /// A query parameter that is true or false.
    pub fn flag(&self, name: &str) -> Result<Option<bool>, Refusal> {
        let read = |value: Cow<str>| match value.trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(Refusal::invalid(format!("{name} must be true or false"))),
        };
        self.parameter(name).map(read).transpose()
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
        json::parse(self.object()?).map_err(invalid_json)
    }

    /// The text that [`json`](Self::json) parses.
    pub fn object(&self) -> Result<&'a str, Refusal> {
        let text = Some(self.text()?).filter(|text| !text.trim().is_empty()).unwrap_or("{}");
        if !text.trim_start().starts_with('{') {
            return Err(malformed("the body must be a JSON object".into()));
        }
        Ok(text)
    }

    /// The body's fields. None if the body is JSON but not an object.
    pub fn entries(&self) -> Result<Option<json::Entries<'a>>, Refusal> {
        let text = self.text()?;
        match json::entries(text) {
            None => json::parse(text).map(|IgnoredAny| None).map_err(invalid_json),
            entries => Ok(entries),
        }
    }

    fn text(&self) -> Result<&'a str, Refusal> {
        let text = str::from_utf8(self.body)
            .map_err(|error| malformed(format!("the body is not UTF-8: {error}")))?;
        let depth = self.limits.json_depth;
        if json::nests_deeper(text, depth) {
            return Err(malformed(format!(
                "the body nests deeper than the jsonDepth limit of {depth}"
            )));
        }
        Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
    }
}

pub fn invalid_json(error: json::Malformed) -> Refusal {
    malformed(format!("the body is not valid JSON: {error}"))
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
    raw.map(|raw| json::parse(raw.get())).transpose().map_err(|error| {
        let half = "a string in the body holds half of a surrogate pair";
        Refusal::invalid(if error.is_half_character() { half } else { problem })
    })
}

pub fn required_text(raw: Field, problem: &'static str) -> Result<String, Refusal> {
    let text: Option<String> = field(raw, problem)?;
    text.filter(|text| !text.trim().is_empty()).ok_or_else(|| Refusal::invalid(problem))
}

/// ISO 8601, as JavaScript writes a `Date` into JSON.
pub fn timestamp(at: Millis) -> String {
    let time = chrono::DateTime::from_timestamp_millis(at.cast_signed()).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
