//! What support has read of other callers, and how it finds them.

use serde::{Deserialize, Serialize};

use super::page::{Key, Listed, Paging};
use super::tenant::{SCHEMA, State, TenantDirectory};
use super::{Result, write};
use crate::domain::Millis;
use crate::json;
use crate::store::object;

/// One request that a support role made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Reading {
    pub id: String,
    pub at: Millis,
    /// Who read.
    pub by: String,
    #[cfg_attr(feature = "openapi", schemars(extend("enum" = ["callers", "sessions", "messages", "task"])))]
    pub what: String,
    /// Whose data it was. For `callers`, the start of an id that was looked for.
    pub actor_id: String,
    /// Absent once its owner is erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
}

impl TenantDirectory<'_> {
    pub fn note(&self, reading: &Reading) -> Result<()> {
        write(self.0, SCHEMA, |state: &mut State| {
            if !std::mem::replace(&mut state.has_readings, true) {
                let table = "CREATE TABLE readings (key TEXT PRIMARY KEY, reading TEXT NOT NULL) WITHOUT ROWID";
                self.0.run(table, &[])?;
            }
            let (key, row) = (Key::new(reading.at, &reading.id), json::encode(reading));
            self.0
                .run("INSERT OR IGNORE INTO readings VALUES (?, ?)", &[(&key).into(), row.into()])
                .map(drop)
        })
    }

    /// Newest first.
    pub fn readings(&self, paging: &Paging) -> Result<Listed> {
        if !self.state()?.is_some_and(|state| state.has_readings) {
            return Ok(Listed::default());
        }
        let query = "SELECT key FROM readings WHERE key < ? ORDER BY key DESC LIMIT ?";
        let keys = object::texts(self.0.run(query, &[paging.before(), paging.keys_wanted()])?);
        paging.fill(self.0, keys, "SELECT reading FROM readings WHERE key = ?")
    }

    /// The callers whose ids begin with `start`, in order. A cursor is an id after a time of zero.
    pub fn callers(&self, start: &str, paging: &Paging) -> Result<Listed> {
        if self.state()?.is_none() {
            return Ok(Listed::default());
        }
        let query = "SELECT '000000000000000.' || actor FROM callers WHERE actor >= max(?1, ?2) \
            AND actor != ?2 AND actor < ?1 || char(1114111) ORDER BY actor LIMIT ?3";
        let after = paging.cursor.as_ref().map_or("", Key::id);
        let keys = self.0.run(query, &[start.into(), after.into(), paging.keys_wanted()])?;
        paging.fill(self.0, object::texts(keys), "SELECT json_object('actorId', substr(?, 17))")
    }
}
