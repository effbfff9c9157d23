//! Which session a caller's MCP write belongs in.
//!
//! A session is named by the hash of a call's validated arguments. If the raw arguments hash
//! differently, a row maps that hash to the session, so that a repeat finds it by either hash.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Result;
use crate::domain::{Address, Fingerprint, Millis};
use crate::store::{Sql, object};

/// Created with the first row, since most callers never need the table.
pub(super) const SCHEMA: [&str; 2] = [
    "CREATE TABLE calls (hash TEXT PRIMARY KEY, session TEXT NOT NULL, address TEXT NOT NULL, \
     at INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE INDEX calls_of_session ON calls (address)",
];

/// A row used this recently may belong to the next generation of a session that has just expired.
const IN_USE_MS: u64 = 60_000;

/// The names of the sessions to try for a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    /// Sessions that may have a task which the call repeats.
    pub others: Vec<String>,
    /// The session that stores the call if it is new.
    pub home: String,
}

impl Route {
    pub fn to(home: String) -> Self {
        Self { others: Vec::new(), home }
    }
}

/// `sql` is None while there is no calls table.
pub(super) fn route(sql: Option<&dyn Sql>, call: &Fingerprint) -> Result<Route> {
    let find = |hash: &str| -> Result<Option<String>> {
        let Some(sql) = sql else { return Ok(None) };
        let rows = sql.run("SELECT session FROM calls WHERE hash = ?", &[hash.into()])?;
        Ok(object::texts(rows).pop())
    };
    let (by_sent, by_validated) = (find(&call.sent)?, find(&call.validated)?);
    let home = by_validated.or(by_sent.clone()).unwrap_or_else(|| call.validated.clone());
    let mut names = BTreeSet::new();
    names.extend([call.sent.clone(), call.validated.clone()].into_iter().chain(by_sent));
    Ok(Route { others: names.into_iter().filter(|name| *name != home).collect(), home })
}

/// Maps each of the call's hashes that is not yet mapped to the session `home`.
pub(super) fn link(
    sql: &dyn Sql,
    actor_id: &str,
    call: &Fingerprint,
    home: &str,
    now: Millis,
) -> Result<()> {
    let address = Address::of_standalone(actor_id, home).to_string();
    for hash in [&call.sent, &call.validated].into_iter().filter(|hash| *hash != home) {
        let row = [hash.as_str().into(), home.into(), address.as_str().into(), now.into()];
        sql.run(
            "INSERT INTO calls VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET at = ?4",
            &row,
        )?;
    }
    Ok(())
}

/// Drops the rows that point to an expired session.
pub(super) fn forget(sql: &dyn Sql, address: Address, now: Millis) -> Result<()> {
    let row = [address.to_string().into(), now.saturating_sub(IN_USE_MS).into()];
    sql.run("DELETE FROM calls WHERE address = ? AND at < ?", &row).map(drop)
}
