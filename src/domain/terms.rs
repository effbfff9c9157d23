//! The terms on which a tool call runs.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::file::File;
use crate::json::Json;

/// Prepared arguments must fit one row of a directory, whole.
const INPUT_BYTES: usize = 1 << 20;

/// An action as its tool's rules see it: what would run, and who must agree first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// The validator's output, which is what is hashed, shown and executed.
    pub input: Json,
    pub effect: ToolEffect,
    pub approver: Approver,
    /// What a write holds across the tenant until it is settled.
    pub subject: Option<String>,
    /// A one-line description for the approver.
    pub summary: Option<String>,
    pub version: Option<String>,
    pub timeout_ms: Option<u64>,
    /// The session's files that `input` names. The engine finds them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Rc<File>>,
}

impl Terms {
    pub fn writes(&self) -> bool {
        self.effect == ToolEffect::Write
    }

    /// Checks that the arguments are small enough to store.
    pub fn check_size(&self) -> Result<(), String> {
        if self.input.text().len() > INPUT_BYTES {
            return Err(format!("The arguments are larger than {INPUT_BYTES} bytes."));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolEffect {
    /// Safe to run again.
    Read,
    /// Dispatched at most once.
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    Nobody,
    Caller,
    Role(String),
    /// The approval rule refused the call, for this reason.
    Refused(String),
}

/// What a grant is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolVersion {
    pub tool: String,
    pub version: Option<String>,
}

impl ToolVersion {
    pub fn covers(&self, tool: &str, terms: &Terms) -> bool {
        self.tool == tool && self.version == terms.version
    }
}

/// What became of a write whose outcome was unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReconcileResult {
    Confirmed(String),
    Absent,
    Unknown,
}
