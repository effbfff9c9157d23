//! What a provider's error means, and whether another try could help.

use super::wait::{self, Headers};
use crate::domain::{Cause, Millis};
use crate::engine::Failure;
use crate::{json, text};

const DETAIL_BYTES: usize = 2000;

// Servers agree on no codes, so these are words from their messages and error types.
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "billing_error",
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
const POLICY: &[&str] = &[
    "policy_violation",
    "policyviolation",
    "bio_policy",
    "cyber_policy",
    "data_residency_mismatch",
    "\"content_filter\"",
    "content filtering policy",
    "content management policy",
    "violating our usage policy",
    "violates usage guidelines",
    "requires moderation",
    "prohibited_content",
    "content exists risk",
    "data_inspection_failed",
    "datainspectionfailed",
    "blocked due to security configurations",
];
/// The server could not parse what its model wrote, and another sample may do better.
const BAD_SAMPLE: &[&str] = &[
    "tool_use_failed",
    "output_parse_failed",
    "failed_generation",
    "malformed_function_call",
    "error parsing tool call",
    "invalid sequence as part of tooluse",
];
const CREDENTIALS: &[&str] = &["invalid_api_key", "api key not valid", "authentication_error"];
const TEMPLATE: &[&str] = &["jinja", "template", "roles must alternate"];
/// How servers with a model that cannot see, or an image that they cannot decode, word a 500.
const BLIND: &[&str] =
    &["image input", "multimodal", "mmproj", "process image", "decode image", "load image"];

const REPLAYED: &[&str] = &[
    "signature",
    "`thinking`",
    "reasoning_content",
    "encrypted_content",
    "encrypted content",
    "item with id",
    "of type 'reasoning'",
    "'reasoning' item",
];

/// An HTTP answer that is not a stream.
#[derive(Clone, Copy)]
pub struct Rejection<'a> {
    pub status: u16,
    pub header: Headers<'a>,
    pub body: &'a [u8],
}

impl Rejection<'_> {
    /// Enough of a body to hold any error.
    pub const BODY_BYTES: usize = 16 * 1024;

    pub fn into_failure(self, now: Millis) -> Failure {
        let body = String::from_utf8_lossy(self.body);
        let error = ProviderError::read(&body);
        let status = match &error {
            Some(error) if (200..300).contains(&self.status) => error.status(),
            _ => self.status,
        };
        let error = error.unwrap_or_else(|| ProviderError::unread(&body));
        let detail = format!("HTTP {} and no event stream", self.status);
        let failure = error.failure(status, detail, &body);
        let reset = || wait::until_reset(self.header, &error.words, now);
        let retry_after = (wait::asked(self.header, now).or(failure.retry_after))
            .or_else(|| (failure.cause == Cause::Rate).then(reset)?);
        Failure { retry_after, ..failure }
    }
}

/// Whether the provider refused its own signed or encrypted reasoning, as it may after a change of
/// key. The same request would be refused for ever, and one without that reasoning will not be.
pub fn blames_replay(failure: &Failure) -> bool {
    let words = failure.quote.to_ascii_lowercase();
    failure.cause == Cause::Rejected && REPLAYED.iter().any(|phrase| words.contains(phrase))
}

/// Classifies an error event within a stream.
pub(super) fn in_stream(data: &[u8]) -> Failure {
    let mut data = String::from_utf8_lossy(data);
    // The event may hold the whole failed response, of any size, so keep only its error.
    let field = |text: &str, name| {
        Some(json::entries(text)?.into_iter().find(|it| it.0 == name)?.1.get().to_owned())
    };
    if let Some(error) = field(&data, "response").and_then(|response| field(&response, "error")) {
        data = format!(r#"{{"error":{error}}}"#).into();
    }
    let data = text::brief(&data, Rejection::BODY_BYTES);
    let error = ProviderError::read(&data).unwrap_or_else(|| ProviderError::unread(&data));
    error.failure(error.status(), "an error in the stream".into(), &data)
}

struct ProviderError {
    code: Option<u16>,
    words: String,
    /// The error's type, code and parameter: identifiers, which are safe to log.
    labels: Vec<String>,
}

fn field<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    Some(json::entries(object)?.iter().rfind(|(key, _)| key == name)?.1.get())
}

fn first(array: &str) -> Option<&str> {
    Some(json::items(json::parse(array).ok()?).next()?.get())
}

impl ProviderError {
    fn read(body: &str) -> Option<Self> {
        // Gemini wraps its error in an array. Responses wraps it in a response, or not at all.
        let outer = first(body).or(field(body, "response")).unwrap_or(body);
        let bare = Some(outer).filter(|it| field(it, "type") == Some(r#""error""#));
        let choice = field(outer, "choices").and_then(first);
        let mut errors = [Some(outer), choice].into_iter().filter_map(|it| field(it?, "error"));
        let error = json::canonical(errors.find(|error| *error != "null").or(bare)?).ok()?;
        let code = field(&error, "code").and_then(|code| code.trim_matches('"').parse().ok());
        let is_identifier = |text: &String| {
            text.len() <= 64 && text.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_')
        };
        let labels = ["type", "code", "param"]
            .into_iter()
            .filter_map(|key| json::parse(field(&error, key)?).ok().filter(is_identifier));
        Some(Self {
            labels: labels.collect(),
            code: code.filter(|code| (400..600).contains(code)),
            words: error.to_ascii_lowercase(),
        })
    }

    /// For a body of no form that we know, or one that was cut short.
    fn unread(body: &str) -> Self {
        Self { code: None, labels: Vec::new(), words: body.to_ascii_lowercase() }
    }

    fn failure(&self, status: u16, mut detail: String, body: &str) -> Failure {
        detail.extend(self.labels.iter().flat_map(|label| [", ", label]));
        let cause = self.cause(status);
        let retry_after = (cause == Cause::Rate).then(|| wait::named(&self.words)).flatten();
        Failure { cause, retry_after, detail, quote: text::brief(body, DETAIL_BYTES).into() }
    }

    /// The status that this error would have had, had it come before the headers.
    fn status(&self) -> u16 {
        match self.code {
            Some(code) => code,
            None if self.words.contains("rate_limit") => 429,
            None if self.words.contains("too_many_requests") => 429,
            None if self.words.contains("permission_error") => 403,
            None if self.words.contains("invalid_request") => 400,
            None if self.words.contains("invalid_prompt") => 400,
            None if self.words.contains("invalid_encrypted_content") => 400,
            None => 500,
        }
    }

    fn cause(&self, status: u16) -> Cause {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.words.contains(phrase));
        match status {
            // First, since the error quotes the sample, which may hold any of the other phrases.
            _ if says(BAD_SAMPLE) => Cause::Garbled,
            _ if status == 402 || says(QUOTA) => Cause::Quota,
            429 => Cause::Rate,
            _ if says(POLICY) => Cause::Filtered,
            _ if matches!(status, 401 | 403) || says(CREDENTIALS) => Cause::Credentials,
            _ if status == 413 || says(CONTEXT) => Cause::Context,
            500 if says(TEMPLATE) || says(BLIND) => Cause::Rejected,
            408 | 409 | 500.. => Cause::Outage,
            _ => Cause::Rejected,
        }
    }
}
