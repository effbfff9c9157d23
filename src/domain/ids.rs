//! Callers, addresses and the ids that carry them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json;

/// An entry's place in its session's log, counting from 1.
pub type Seq = u64;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// The unguessable part of an id.
pub type Nonce = [u8; 12];

/// Who is asking, as the application verified it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Caller {
    /// Their organisation. No id or role reaches across tenants.
    pub tenant_id: String,
    /// Their id within the tenant.
    pub actor_id: String,
    /// Which approvals they may decide. `operator` also settles unknown outcomes.
    #[serde(default)]
    pub roles: Vec<String>,
}

impl Caller {
    /// Whether this is the same person, whatever roles they hold now.
    pub fn is(&self, other: &Self) -> bool {
        self.tenant_id == other.tenant_id && self.actor_id == other.actor_id
    }
}

/// Where a session lives within its tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address([u8; 16]);

impl Address {
    pub fn of_session(actor_id: &str, name: &str) -> Self {
        Self(hash_prefix(json::encode(&["session", actor_id, name]).as_bytes()))
    }

    /// The address of a session of standalone tasks. No caller-chosen session name maps to it.
    pub fn of_standalone(actor_id: &str, name: &str) -> Self {
        Self(hash_prefix(json::encode(&["errand", actor_id, name]).as_bytes()))
    }

    /// The name of the object at this address. The tenant always comes from the caller, so no id
    /// can reach into another tenant.
    pub fn object_name(&self, tenant_id: &str) -> String {
        format!("{self}:{tenant_id}")
    }
}

/// Whose session this is, and which generation of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub tenant_id: String,
    pub actor_id: String,
    pub address: Address,
    /// None once the session is deleted.
    pub name: Option<String>,
    /// Whether the session is a conversation, and so appears in its owner's list of sessions.
    pub listed: bool,
    pub created_at: Millis,
    /// Tells this generation of the session from an earlier one of the same name.
    pub epoch: u32,
}

impl Owner {
    pub fn new(caller: &Caller, name: &str, nonce: &Nonce, now: Millis) -> Self {
        Self {
            tenant_id: caller.tenant_id.clone(),
            actor_id: caller.actor_id.clone(),
            address: Address::of_session(&caller.actor_id, name),
            name: Some(name.to_owned()),
            listed: true,
            created_at: now,
            epoch: u32::from_be_bytes(hash_prefix(nonce)),
        }
    }

    pub fn is(&self, caller: &Caller) -> bool {
        self.tenant_id == caller.tenant_id && self.actor_id == caller.actor_id
    }
}

pub(super) fn hash_prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    Sha256::digest(bytes).first_chunk().copied().unwrap_or([0; N])
}

/// A task's id, which locates it with no look-up: its session, and its first entry there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskId {
    pub address: Address,
    pub nonce: Nonce,
    pub seq: Seq,
}

/// Names one of a task's actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActionId {
    pub task: TaskId,
    pub index: usize,
}

/// Names one of a task's prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PromptId {
    pub task: TaskId,
    pub index: usize,
}

/// Names something in the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemId {
    Approval(PromptId),
    Unknown(ActionId),
    Handoff(ActionId),
}

impl ItemId {
    pub fn task(self) -> TaskId {
        match self {
            Self::Approval(id) => id.task,
            Self::Unknown(id) | Self::Handoff(id) => id.task,
        }
    }
}

/// Text that is not an id of the expected kind.
#[derive(Debug, thiserror::Error)]
#[error("malformed id")]
pub struct Malformed;

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Address {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        hex::FromHex::from_hex(text).map(Self).or(Err(Malformed))
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval(id) => id.fmt(f),
            Self::Unknown(id) => id.fmt(f),
            Self::Handoff(id) => write!(f, "handoff_{id}"),
        }
    }
}

impl FromStr for ItemId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        match text.strip_prefix("handoff_") {
            Some(action) => action.parse().map(Self::Handoff),
            None => text.parse().map(Self::Approval).or_else(|_| text.parse().map(Self::Unknown)),
        }
    }
}

impl TaskId {
    /// Derives the id of a task that has no request of its own to supply random bytes.
    pub fn successor(self, seq: Seq) -> Self {
        Self { nonce: hash_prefix(format!("{self} {seq}").as_bytes()), seq, ..self }
    }

    fn write(&self, kind: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{kind}{}{}_{}", self.address, hex::encode(self.nonce), self.seq)
    }

    fn read(kind: &str, text: &str) -> Option<Self> {
        let (key, seq) = text.strip_prefix(kind)?.split_once('_')?;
        let (address, nonce) = key.split_at_checked(32)?;
        Some(Self {
            address: address.parse().ok()?,
            nonce: hex::FromHex::from_hex(nonce).ok()?,
            seq: seq.parse().ok()?,
        })
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write("task_", f)
    }
}

impl FromStr for TaskId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        Self::read("task_", text).ok_or(Malformed)
    }
}

macro_rules! part_of_task {
    ($id:ident, $kind:literal) => {
        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.task.write($kind, f)?;
                write!(f, "_{}", self.index)
            }
        }

        impl FromStr for $id {
            type Err = Malformed;

            fn from_str(text: &str) -> Result<Self, Malformed> {
                let (task, index) = text.rsplit_once('_').ok_or(Malformed)?;
                Ok(Self {
                    task: TaskId::read($kind, task).ok_or(Malformed)?,
                    index: index.parse().or(Err(Malformed))?,
                })
            }
        }
    };
}

part_of_task!(ActionId, "action_");
part_of_task!(PromptId, "prompt_");

/// Serializes an id through `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($($type:ty),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.to_string())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

pub(crate) use serde_as_text;

serde_as_text!(Address, ItemId, TaskId, ActionId, PromptId);
