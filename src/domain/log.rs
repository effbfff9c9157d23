//! A session's log: its entries, and the head that sums them up.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::checkpoint::ContextState;
use super::fact::Fact;
use super::file::FileTotals;
use super::fingerprint::Signature;
use super::ids::{Millis, Seq};
use super::meter::Lease;
use super::terms::ToolVersion;
use super::usage::is_default;

/// Facts about one task that were committed together.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub seq: Seq,
    /// The task's first entry; zero for an entry that only carries the head.
    pub task: Seq,
    pub at: Millis,
    pub facts: Vec<Fact>,
}

/// A summary of the log, stored with the last entry of each commit, so that waking costs the same
/// however long the history is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub last: Seq,
    /// Where this generation of the session begins, if an earlier one was deleted.
    #[serde(default)]
    pub first: Seq,
    pub context: ContextState,
    /// When the conversation last moved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub active_at: Millis,
    /// What its owner renamed it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// In a session of standalone tasks: the tasks that a request may still repeat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<(Seq, Signature)>,
    /// When the oldest standalone task is to be erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// The entry that holds the current checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "frame")]
    pub checkpoint: Option<Seq>,
    /// Tools that the caller has allowed for this session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<ToolVersion>,
    /// The entries of each task that has something left to happen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<Vec<Range<Seq>>>,
    /// None until the first upload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<FileTotals>,
    /// An upload began this generation, and no task has followed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_only_uploads: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Box<Lease>>,
    /// Under a budget: how many fewer tokens than bytes the last request had. The next begins with
    /// the same text, unless the checkpoint changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spare_bytes: u64,
}

impl Head {
    /// Allows a tool for this session, in place of any other version of it.
    pub fn grant(&mut self, grant: ToolVersion) {
        self.grants.retain(|old| old.tool != grant.tool);
        self.grants.push(grant);
    }

    /// Whether the head is consistent with a log that ends at entry `last`. A head that points past
    /// the end would make a scan run for ever and block the isolate.
    pub fn ends_at(&self, last: Seq) -> bool {
        let open = self.open.iter().flatten().map(|entries| entries.end);
        let recent = self.recent.iter().map(|(task, _)| *task);
        let mut places = open.chain([self.first]).chain(self.checkpoint).chain(recent);
        self.last == last && places.all(|seq| seq <= last + 1)
    }
}

/// A client's idempotency key for a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestKey {
    pub key: String,
    /// A hash of the request.
    pub fingerprint: String,
}
