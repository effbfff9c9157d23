//! A handoff: a stretch in which staff have the conversation, and no model is called.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::author::Author;

/// What a tool asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct HandOff {
    /// The role that may claim the conversation.
    pub role: String,
    pub summary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HandoffStep {
    Opened(Rc<HandOff>),
    Claimed(Rc<Author>),
    /// Its holder went quiet, so it is back in the inbox.
    Returned,
    /// The owner sent a message.
    Heard,
    /// Its holder sent one.
    Answered,
}
