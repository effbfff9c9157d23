//! Context checkpoints: what the model sees of a log that was compacted, cleared or edited.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ids::Seq;

/// Which part of the log the model sees, and what stands in for the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Sorted, and never overlapping or adjacent.
    pub hidden: Vec<Range<Seq>>,
    pub summary: Option<String>,
    /// The entries whose files the model is told of, but not sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_media: Vec<Range<Seq>>,
    /// The latest hidden writes, with their outcomes.
    pub writes: Vec<String>,
    /// Older writes were dropped from `writes`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forgot_writes: bool,
    /// How many times messages were hidden without a summary, because they could not be sent.
    #[serde(default)]
    pub omissions: u32,
    /// The entry that ended the last turn that a content filter stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filtered: Option<Seq>,
    /// The entry that holds the last `clear`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared: Option<Seq>,
    /// The hidden entries that an edit replaced. Transcripts leave these out too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub discarded: Vec<Range<Seq>>,
    /// The entry that holds the checkpoint before this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Seq>,
}

/// How full the model's context window is, in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextState {
    pub used: u64,
    /// Zero until a model has been called.
    pub window: u64,
}
