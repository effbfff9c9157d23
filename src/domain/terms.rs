//! The terms on which a tool call runs.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::approval::{Preview, Step};
use super::file::File;
use super::meter::Quota;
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Rc<Preview>>,
    /// The arguments that an approver may change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quotas: Vec<Quota>,
}

impl Terms {
    /// Terms on which no one is asked.
    pub fn new(input: Json, effect: ToolEffect) -> Self {
        let (subject, summary, version, timeout_ms, files, preview, editable, quotas) =
            Default::default();
        let approver = Approver::Nobody;
        Self {
            input,
            effect,
            approver,
            subject,
            summary,
            version,
            timeout_ms,
            files,
            preview,
            editable,
            quotas,
        }
    }

    pub fn steps(&self) -> Vec<Step> {
        match &self.approver {
            Approver::Nobody | Approver::Refused(_) => Vec::new(),
            Approver::Caller => vec![Step::caller()],
            Approver::Role(role) => {
                vec![Step { summary: self.summary.clone(), ..Step::role(role) }]
            }
            Approver::Steps(steps) => steps.clone(),
        }
    }

    pub fn writes(&self) -> bool {
        self.effect == ToolEffect::Write
    }

    /// Checks what the tool's rules gave, and names what is wrong with it.
    pub fn check_rules(&self) -> Result<(), String> {
        if let Approver::Steps(steps) = &self.approver {
            Step::check_all(steps)?;
        }
        self.preview.iter().try_for_each(|preview| preview.check())?;
        if !self.quotas.is_empty() && !self.writes() {
            return Err("only a write has quotas".into());
        }
        Quota::check_all(&self.quotas)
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
    Steps(Vec<Step>),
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
