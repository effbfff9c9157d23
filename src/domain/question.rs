//! What a prompt asks, and which answers fit it.

use serde::{Deserialize, Serialize};

use crate::json::{self, Json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// May the action run on the terms that were last prepared?
    Permission,
    /// Like `Permission`, but asked of another caller in the tenant who has `role`.
    Approval { role: String },
    /// The tool gets the answer under `key`.
    Ask { key: String, ask: Ask },
    /// A request to the client program. The tool gets the response unchanged.
    Request { key: String, kind: InputKind, params: Json },
}

/// What a client must be able to do, to answer a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    /// Show its user a form.
    Form,
    /// Call a model of its own.
    Sampling,
    /// List the folders that it works in.
    Roots,
    /// Run one of the agent's tools.
    Tool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Ask {
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_select: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_select: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_free_text: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_empty: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub masked: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Choice {
    pub value: String,
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow(GrantScope),
    Deny,
    Given { values: Vec<String>, text: Option<String> },
    Cancelled,
    Response(Json),
}

/// The scope of a permission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantScope {
    Once,
    Session,
    /// All of the caller's sessions. The caller's directory stores the grant.
    Project,
}

impl Question {
    /// The role that must answer. None if the task's owner answers.
    pub fn role(&self) -> Option<&str> {
        match self {
            Self::Approval { role } => Some(role),
            _ => None,
        }
    }

    /// The key under which the tool gets the answer. None for a permission or an approval.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Ask { key, .. } | Self::Request { key, .. } => Some(key),
            Self::Permission | Self::Approval { .. } => None,
        }
    }

    pub fn kind(&self) -> InputKind {
        match self {
            Self::Request { kind, .. } => *kind,
            _ => InputKind::Form,
        }
    }

    /// Whether the client is to run a tool, so that no person is asked.
    pub fn is_tool(&self) -> bool {
        self.kind() == InputKind::Tool
    }

    pub fn is_masked(&self) -> bool {
        matches!(self, Self::Ask { ask, .. } if ask.masked == Some(true))
    }

    /// The default answer, for when no one gives one.
    pub fn refusal(&self) -> Answer {
        match self {
            Self::Permission | Self::Approval { .. } => Answer::Deny,
            Self::Ask { .. } => Answer::Cancelled,
            Self::Request { .. } => {
                Answer::Response(json::object().with("action", "cancel").done())
            }
        }
    }

    /// Checks that `answer` fits the question.
    pub fn check(&self, answer: &Answer) -> Result<(), String> {
        match (self, answer) {
            (Self::Permission | Self::Approval { .. }, Answer::Allow(_) | Answer::Deny) => Ok(()),
            (Self::Permission | Self::Approval { .. }, _) => {
                Err("this prompt is a permission: send result".into())
            }
            (Self::Ask { .. }, Answer::Cancelled) | (Self::Request { .. }, Answer::Response(_)) => {
                Ok(())
            }
            (Self::Request { .. }, _) => Err("this prompt is for a client program".into()),
            (Self::Ask { ask, .. }, Answer::Given { values, text }) => {
                ask.check(values, text.as_deref().is_some_and(|text| !text.trim().is_empty()))
            }
            (Self::Ask { .. }, _) => Err("this prompt is an ask: send response".into()),
        }
    }
}

impl Ask {
    /// The fewest and the most options that an answer may take.
    pub fn bounds(&self) -> (usize, usize) {
        let min = self.min_select.unwrap_or(1);
        (min, self.max_select.unwrap_or(min.max(1)))
    }

    pub fn takes_text(&self) -> bool {
        self.allow_free_text.unwrap_or(self.options.is_empty())
    }

    fn check(&self, values: &[String], has_text: bool) -> Result<(), String> {
        let (min, max) = self.bounds();
        if has_text && !self.takes_text() {
            return Err("this ask takes no free text: send values from its options".into());
        }
        if self.options.is_empty() && !values.is_empty() {
            return Err("this ask has no options: send the answer as text".into());
        }
        if values.len() > max {
            return Err(format!("this ask takes at most {max} of its options"));
        }
        let chosen = self.options.iter().filter(|option| values.contains(&option.value)).count();
        if chosen < values.len() {
            return Err("values must be options of this ask, each at most once".into());
        }
        let may_skip = values.is_empty() && self.allow_empty == Some(true);
        if has_text || may_skip || chosen >= min {
            Ok(())
        } else if self.options.is_empty() {
            Err("this ask needs text".into())
        } else {
            Err(format!("this ask needs at least {min} of its options"))
        }
    }
}
