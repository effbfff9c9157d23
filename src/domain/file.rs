//! Files. The log holds what is known of one, and its bytes are in a blob store.

use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ids::{Address, Malformed, Seq, hash_prefix, serde_as_text};
use crate::json;

/// The most files in one message or one tool result, and the most that a model sees at once.
pub const MOST_FILES: usize = 20;

/// A hash of a file's name and bytes, so that sending it again is a repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId([u8; 16]);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub id: FileId,
    pub name: String,
    pub media_type: String,
    pub media: Media,
    pub bytes: u64,
    pub sha256: String,
    pub blob: Blob,
    /// Random. It signs the file's links, and marks the place of its bytes in a request.
    pub secret: String,
}

/// What a model could make of a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    /// JPEG, PNG, GIF or WebP, with its width and height.
    Image(u32, u32),
    /// With an estimate of its pages.
    Pdf(u32),
    /// With an estimate of its tokens.
    Text(Encoding, u64),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Utf8,
    Utf16le,
    Utf16be,
    Windows1252,
}

/// Where one upload's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub address: Address,
    pub epoch: u32,
    /// The entry that began the upload.
    pub number: Seq,
    /// In the agent's bucket, and not in the session's own database.
    pub in_bucket: bool,
}

/// An outbox message that deletes bytes. An upload is one of these from before its first byte is
/// written until a message uses it, so neither a crash nor a forgotten upload strands any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Discard {
    pub blob: Blob,
    pub what: Discarded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Discarded {
    /// An upload of this many bytes, unless it ends in time.
    Unfinished(u64),
    /// An upload, unless a message uses it in time.
    Unused(Rc<File>),
    Blob,
    /// The blob, and every earlier one of its generation of the session.
    Generation,
}

/// The files that messages have used, in one generation of a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileTotals {
    pub count: u64,
    pub bytes: u64,
    /// Some upload went to the bucket, whether or not it was used.
    pub has_bucket: bool,
}

impl FileId {
    const PREFIX: &str = "file_";

    pub fn of(name: &str, sha256: &str) -> Self {
        Self(hash_prefix(json::encode(&[name, sha256]).as_bytes()))
    }

    /// Every id that `text` holds.
    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        let length = Self::PREFIX.len() + 32;
        text.match_indices(Self::PREFIX)
            .filter_map(move |(at, _)| text.get(at..at + length)?.parse().ok())
    }
}

impl File {
    /// What a model is told of the file, whether or not it sees it.
    pub fn description(&self) -> String {
        let Self { id, name, media_type, bytes, .. } = self;
        format!("[{id}: {}, {media_type}, {bytes} bytes]", json::encode(name))
    }
}

impl Encoding {
    /// The name that HTTP and `TextDecoder` know.
    pub fn label(self) -> &'static str {
        match self {
            Self::Utf8 => "utf-8",
            Self::Utf16le => "utf-16le",
            Self::Utf16be => "utf-16be",
            Self::Windows1252 => "windows-1252",
        }
    }
}

impl Discard {
    /// The size of the upload that this is the deadline of. None if the bytes are given up.
    pub fn upload_bytes(&self) -> Option<u64> {
        match &self.what {
            Discarded::Unfinished(bytes) => Some(*bytes),
            Discarded::Unused(file) => Some(file.bytes),
            Discarded::Blob | Discarded::Generation => None,
        }
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::PREFIX, hex::encode(self.0))
    }
}

impl FromStr for FileId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let digits = text.strip_prefix(Self::PREFIX).ok_or(Malformed)?;
        hex::FromHex::from_hex(digits).map(Self).or(Err(Malformed))
    }
}

serde_as_text!(FileId);
