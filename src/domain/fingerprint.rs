//! Fingerprints, for deduping tool calls.

use serde::{Deserialize, Serialize};

use crate::json::{self, Json};

/// Hashes of a tool's name and arguments, ignoring whitespace and key order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub sent: String,
    /// Equals `sent` if the arguments failed validation.
    pub validated: String,
}

impl Fingerprint {
    pub fn new(tool: &str, sent: &Json, validated: &Json) -> Result<Self, json::Malformed> {
        let digest = |arguments| json::canonical_digest(&(tool, arguments));
        let as_sent = digest(sent)?;
        let validated =
            if validated.text() == sent.text() { as_sent.clone() } else { digest(validated)? };
        Ok(Self { sent: as_sent, validated })
    }

    /// Either hash will do: a retry may spell out a default, and a schema may generate one anew.
    pub fn matches(&self, other: &Self) -> bool {
        self.sent == other.sent || self.validated == other.validated
    }
}

/// The dedupe key of a standalone task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub arguments: Fingerprint,
    /// A hash of the call's subject, if it has one that could be computed.
    pub subject: Option<String>,
}

impl Signature {
    pub fn matches(&self, other: &Self) -> bool {
        let subjects = self.subject.as_ref().zip(other.subject.as_ref());
        self.arguments.matches(&other.arguments) && subjects.is_none_or(|(a, b)| a == b)
    }
}
