//! A caller's sessions, by their last activity.
//!
//! A turn tells the directory nothing, unless it ends a pause. So `active` is only a lower bound, and
//! a list asks each session that may have moved for its `overview`. That of an idle session stays
//! true until its next listing, whose `version` clears it.

use serde::{Deserialize, Serialize};

use super::Result;
use super::caller::{CallerDirectory, address_in};
use super::page::{Key, Paging};
use crate::domain::{Address, Millis, Seq, TaskId};
use crate::json::{self, Json};
use crate::store::{Value, object};

/// What a session says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    /// As a client sees it.
    pub item: Json,
    /// The task whose message is the title.
    pub titled_by: Option<TaskId>,
    pub active_at: Millis,
    pub version: Seq,
    pub is_idle: bool,
}

pub struct Recent {
    key: Key,
    pub active: Key,
    pub address: Address,
    pub overview: Overview,
}

impl CallerDirectory<'_> {
    /// The `count` sessions after the cursor, as they were last known.
    pub fn recent(&self, paging: &Paging, count: usize) -> Result<Vec<Recent>> {
        if !self.exists()? {
            return Ok(Vec::new());
        }
        // Made for the first list, since each of its entries is a billed row.
        self.0.run("CREATE INDEX IF NOT EXISTS sessions_by_activity ON sessions (active)", &[])?;
        let query = "SELECT key, active, overview, json_set(item, '$.title', '', \
            '$.updatedAt', CAST(substr(active, 1, 15) AS INTEGER), '$.awaitsOwner', json('false')) \
            FROM sessions WHERE active < ? ORDER BY active DESC LIMIT ?";
        let mut recent = Vec::new();
        for row in self.0.run(query, &[paging.before(), (count as u64).into()])? {
            let [Value::Text(key), Value::Text(active), known, Value::Text(bare)] = &row[..] else {
                return Err(object::damaged("sessions"));
            };
            let overview = match known {
                Value::Text(known) => object::decode(known)?,
                _ => {
                    let (titled_by, active_at, version, is_idle) = Default::default();
                    Overview { item: object::decode(bare)?, titled_by, active_at, version, is_idle }
                }
            };
            let (key, active) = (Key(key.to_string()), Key(active.to_string()));
            recent.push(Recent { address: address_in(&key)?, key, active, overview });
        }
        Ok(recent)
    }

    /// Keeps what a session has said, unless a later listing has come meanwhile.
    pub fn refresh(&self, session: &mut Recent, overview: Overview) -> Result<()> {
        if overview != session.overview {
            let active = Key::new(overview.active_at, session.key.id()).max(session.active.clone());
            let update =
                "UPDATE sessions SET active = ?, overview = ? WHERE key = ? AND version <= ?";
            let (text, version) = (json::encode(&overview).into(), overview.version.into());
            self.0.run(update, &[(&active).into(), text, (&session.key).into(), version])?;
            (session.active, session.overview) = (active, overview);
        }
        Ok(())
    }
}
