//! Who must agree to a call, what they are shown, and what they decide.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::limits::LONGEST_WAIT;

/// The most steps in an approval, and the most people in a step.
const MOST: usize = 10;
const MOST_FACTS: usize = 50;
const PREVIEW_BYTES: usize = 16 * 1024;

/// One step of an approval. Steps are asked in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Step {
    /// The role that decides. Without one, the caller does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// How many different people must approve.
    pub count: usize,
    /// A one-line description for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// How long they have, in place of `promptMs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<u64>,
    /// A second role that may decide after a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalate: Option<Escalation>,
}

/// Opens a [`Step`] to a second role.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Escalation {
    /// From when the step was first asked.
    pub after_ms: u64,
    /// The second role.
    pub role: String,
}

/// What a call would do, by the system of record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Preview {
    /// One line, such as "Refund $12.00 of order A1".
    pub title: String,
    /// Labels and their values, in order.
    pub facts: Vec<(String, String)>,
}

/// One difference from the terms that people were asked about before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Change {
    #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["title", "fact", "argument"])))]
    pub of: String,
    /// The fact's label or the argument's name.
    pub name: String,
    /// The start of each value, or null where there is none. An argument's is JSON.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// What an approver is shown besides the arguments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Briefing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Rc<Preview>>,
    /// What differs from the terms that people were last asked about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// The arguments that an answer may change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<String>,
}

/// One person's yes to an action's current terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consent {
    pub by: String,
    /// The role of the step that they were asked in.
    pub role: Option<String>,
    /// How many quotas the action was then known to pass.
    pub excesses: usize,
}

/// Who answered a prompt, why, and from where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decider {
    pub by: String,
    pub reason: Option<String>,
    pub surface: Option<String>,
}

/// Why a call never ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Rejection {
    /// A person said no.
    Denied,
    /// No one decided in time.
    Expired,
    /// Its task was canceled, or its caller was not there to ask.
    Withdrawn,
    /// Its terms would not stay the same.
    Void,
    /// Another write had its subject.
    Held,
    OverQuota,
    /// Its approval rule or `authorize` said no.
    Refused,
}

/// What became of a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Verdict {
    /// The terms are still being read again.
    Checking,
    /// It counts, and the call waits for others.
    Waiting,
    Dispatched,
    Denied,
    /// The terms have changed, so it does not count.
    Void,
    /// It counted, but the call did not run, for some other reason.
    Rejected,
    /// It settled an unknown outcome.
    Settled,
    /// Someone else decided the same first.
    Preempted,
}

impl Step {
    /// Asks the caller.
    #[must_use]
    pub fn caller() -> Self {
        Self { role: None, count: 1, summary: None, expires_ms: None, escalate: None }
    }

    /// Asks one holder of `role`.
    pub fn role(role: impl Into<String>) -> Self {
        Self { role: Some(role.into()), ..Self::caller() }
    }

    pub(super) fn check_all(steps: &[Self]) -> Result<(), String> {
        let for_caller = steps.iter().filter(|step| step.role.is_none()).count();
        for Self { role, count, expires_ms, escalate, .. } in steps {
            let (second_role, after_ms) =
                escalate.as_ref().map(|it| (&it.role, it.after_ms)).unzip();
            let is_out_of_range = |ms: u64| !(1..=LONGEST_WAIT).contains(&ms);
            let problem = match role {
                _ if steps.len() > MOST || !(1..=MOST).contains(count) => {
                    "it takes at most 10 steps, each with a count from 1 to 10"
                }
                None if *count > 1 || escalate.is_some() || for_caller > 1 => {
                    "the caller is asked once, with no count and no escalate"
                }
                _ if role.iter().chain(second_role).any(String::is_empty) => "a role is empty",
                _ if expires_ms.iter().copied().chain(after_ms).any(is_out_of_range) => {
                    "expiresMs and afterMs must be from 1 ms to 366 days"
                }
                _ if expires_ms.is_some() && after_ms >= *expires_ms => {
                    "a step must escalate before it expires"
                }
                _ => continue,
            };
            return Err(format!("an approval is invalid: {problem}"));
        }
        Ok(())
    }
}

impl Preview {
    /// A preview with no facts yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), facts: Vec::new() }
    }

    /// Adds a fact.
    #[must_use]
    pub fn fact(mut self, label: impl Into<String>, value: impl ToString) -> Self {
        self.facts.push((label.into(), value.to_string()));
        self
    }

    pub(super) fn bytes(&self) -> usize {
        self.title.len() + self.facts.iter().map(|it| it.0.len() + it.1.len()).sum::<usize>()
    }

    /// A long one is refused and not cut, since the part that is cut could change unseen.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.title.trim().is_empty()
            || self.facts.len() > MOST_FACTS
            || self.bytes() > PREVIEW_BYTES
        {
            return Err(format!(
                "a preview needs a title, and takes at most {MOST_FACTS} facts and {PREVIEW_BYTES} bytes"
            ));
        }
        Ok(())
    }
}
