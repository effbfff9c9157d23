//! What a provider's error means, and whether another try could help.

use std::time::UNIX_EPOCH;

use serde_json::Value;

use crate::engine::{Cause, Failure, Millis};
use crate::{json, text};

const DETAIL_BYTES: usize = 2000;

// Servers agree on no codes, so these are words from their messages and error types.
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "credit balance",
    "daily free allocation",
];
const CONTEXT: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context limit",
    "context size",
    "context_size",
    "prompt is too long",
    "maximum number of tokens allowed",
];
const CREDENTIALS: &[&str] = &["invalid_api_key", "api key not valid", "authentication_error"];
const TEMPLATE: &[&str] = &["jinja", "template", "roles must alternate"];
const REPLAYED: &[&str] = &[
    "signature",
    "`thinking`",
    "encrypted_content",
    "encrypted content",
    "item with id",
    "of type 'reasoning'",
    "'reasoning' item",
];

/// An HTTP answer that is not a stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rejection<'a> {
    pub status: u16,
    pub retry_after_ms: Option<&'a str>,
    pub retry_after: Option<&'a str>,
    pub body: &'a [u8],
}

impl Rejection<'_> {
    /// Enough of a body to hold any error.
    pub const BODY_BYTES: usize = 16 * 1024;

    pub fn into_failure(self, now: Millis) -> Failure {
        let body = String::from_utf8_lossy(self.body);
        let error = ProviderError::read(&body);
        let cause = match (self.status, &error) {
            (200..300, Some(error)) => error.cause(error.status()),
            (status, Some(error)) => error.cause(status),
            (status, None) => {
                ProviderError { code: None, labels: Vec::new(), words: body.to_ascii_lowercase() }
                    .cause(status)
            }
        };
        let detail = format!("HTTP {} and no event stream", self.status);
        Failure { retry_after: self.wait(now), ..quoting(cause, detail, error, &body) }
    }

    fn wait(&self, now: Millis) -> Option<u64> {
        let number = |text: &str| text::number(text.trim()).filter(|number| *number >= 0.0);
        let until = |date: &str| {
            let at =
                httpdate::parse_http_date(date.trim()).ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some(at.as_secs().saturating_mul(1000).saturating_sub(now))
        };
        let seconds = || self.retry_after.and_then(number).map(|seconds| seconds * 1000.0);
        let wait = self.retry_after_ms.and_then(number).or_else(seconds);
        wait.map(|wait| wait.ceil() as u64).or_else(|| self.retry_after.and_then(until))
    }
}

/// Whether the provider refused its own signed or encrypted reasoning, as it may after a change of
/// key. The same request would be refused for ever, and one without that reasoning will not be.
pub fn blames_replay(failure: &Failure) -> bool {
    let words = failure.quote.to_ascii_lowercase();
    failure.cause == Cause::Rejected && REPLAYED.iter().any(|phrase| words.contains(phrase))
}

/// An error that came inside a stream which began well.
pub(super) fn in_stream(data: &[u8]) -> Failure {
    let mut data = String::from_utf8_lossy(data);
    // A whole failed response comes with it, of any size.
    let field = |text: &str, name| {
        Some(json::entries(text)?.into_iter().find(|it| it.0 == name)?.1.get().to_owned())
    };
    if let Some(error) = field(&data, "response").and_then(|response| field(&response, "error")) {
        data = format!(r#"{{"error":{error}}}"#).into();
    }
    let data = text::brief(&data, Rejection::BODY_BYTES);
    let error = ProviderError::read(&data);
    let cause = error.as_ref().map_or(Cause::Outage, |error| error.cause(error.status()));
    quoting(cause, "an error in the stream".into(), error, &data)
}

fn quoting(cause: Cause, mut detail: String, error: Option<ProviderError>, body: &str) -> Failure {
    detail.extend(error.iter().flat_map(|error| &error.labels).flat_map(|label| [", ", label]));
    Failure { quote: text::brief(body, DETAIL_BYTES).into(), ..Failure::new(cause, detail) }
}

struct ProviderError {
    code: Option<u16>,
    words: String,
    /// Its type, code and parameter: identifiers, which are safe to log.
    labels: Vec<String>,
}

impl ProviderError {
    fn read(body: &str) -> Option<Self> {
        let body: Value = json::parse(body).ok()?;
        // Gemini wraps its error in an array. Responses wraps it in a response, or not at all.
        let outer = body.get(0).or(body.get("response")).unwrap_or(&body);
        let bare = Some(outer).filter(|it| it.get("type").is_some_and(|kind| kind == "error"));
        let error = outer.get("error").filter(|error| !error.is_null()).or(bare)?;
        let code =
            error.get("code").and_then(|code| code.to_string().trim_matches('"').parse().ok());
        let is_identifier = |text: &&str| {
            text.len() <= 64 && text.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_')
        };
        let labels = ["type", "code", "param"]
            .into_iter()
            .filter_map(|key| error.get(key)?.as_str().filter(is_identifier));
        Some(Self {
            labels: labels.map(String::from).collect(),
            code: code.filter(|code| (400..600).contains(code)),
            words: error.to_string().to_ascii_lowercase(),
        })
    }

    /// The status that this error would have had, had it come before the headers.
    fn status(&self) -> u16 {
        match self.code {
            Some(code) => code,
            None if self.words.contains("rate_limit") => 429,
            None if self.words.contains("invalid_request") => 400,
            None if self.words.contains("invalid_prompt") => 400,
            None if self.words.contains("invalid_encrypted_content") => 400,
            None => 500,
        }
    }

    fn cause(&self, status: u16) -> Cause {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.words.contains(phrase));
        match status {
            _ if status == 402 || says(QUOTA) => Cause::Quota,
            429 => Cause::Rate,
            _ if matches!(status, 401 | 403) || says(CREDENTIALS) => Cause::Credentials,
            _ if status == 413 || says(CONTEXT) => Cause::Context,
            500 if says(TEMPLATE) => Cause::Rejected,
            408 | 409 | 500.. => Cause::Outage,
            _ => Cause::Rejected,
        }
    }
}
