//! Who wrote a message, when that was neither the owner in a turn nor the model.

use serde::{Deserialize, Serialize};

use super::ids::Millis;
use crate::json;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Author {
    #[serde(rename = "type")]
    pub kind: AuthorKind,
    /// For one of the staff: their `actorId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum AuthorKind {
    User,
    Agent,
    Staff,
    Host,
}

/// Marks a *post*: a message that is stored and shown, and that no model answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Byline {
    pub author: Author,
    /// When it was written, if that was before it was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Millis>,
}

impl Author {
    pub fn is(&self, actor_id: &str) -> bool {
        self.id.as_deref() == Some(actor_id)
    }

    /// Tells a model of words that it did not write. They are quoted, so they cannot pass for ours.
    pub(super) fn said(&self, text: &str) -> String {
        let who = if self.kind == AuthorKind::Staff {
            "A person from the staff"
        } else {
            "The application"
        };
        let name = self.name.as_ref().map(|it| format!(" ({})", json::encode(it)));
        format!("{who}{} wrote to the user: {}", name.unwrap_or_default(), json::encode(text))
    }
}
