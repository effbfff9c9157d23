//! Finding a tenant's audit rows, and expiring them.
//!
//! Each entry of an index is a billed row, so a filter gets its index when it is first used.

use serde::{Deserialize, Serialize};

use super::page::{Key, Listed, Paging};
use super::tenant::{SCHEMA, State, TenantDirectory};
use super::{Result, write};
use crate::domain::Millis;
use crate::store::{Value, object};

/// How many rows one page looks at, when no index leads straight to its rows.
const SCAN: u64 = 1000;
const SWEEP_BATCH: u64 = 500;

/// A row must pass every filter that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AuditFilter {
    pub subject: Option<String>,
    pub requested_by: Option<String>,
    /// Anyone who approved, edited or denied it.
    pub approver: Option<String>,
    pub tool: Option<String>,
    pub outcome: Option<String>,
    /// Part of an argument's value.
    pub search: Option<String>,
    /// Both are inclusive.
    pub from: Option<Millis>,
    pub to: Option<Millis>,
}

/// One way into the audit.
struct Path {
    index: Option<&'static str>,
    matches: &'static str,
    last_scanned: &'static str,
}

/// The numbered parameters are the filter's six texts, the bounds of the keys, and two counts.
macro_rules! path {
    ($index:expr, $rows:literal) => {
        Path {
            index: $index,
            matches: concat!(
                "SELECT key FROM (SELECT key, actor, audit FROM ", $rows,
                " AND key >= ?7 AND key < ?8 ORDER BY key DESC LIMIT ?9) \
                 WHERE (?1 IS NULL OR audit ->> '$.subject' = ?1) AND (?2 IS NULL OR actor = ?2) \
                 AND (?3 IS NULL OR audit ->> '$.decidedBy' = ?3 OR EXISTS \
                 (SELECT 1 FROM json_each(audit, '$.steps') WHERE value ->> '$.by' = ?3)) \
                 AND (?4 IS NULL OR audit ->> '$.toolName' = ?4) \
                 AND (?5 IS NULL OR audit ->> '$.outcome' = ?5) AND (?6 IS NULL OR EXISTS \
                 (SELECT 1 FROM json_tree(audit, '$.toolArgs') WHERE instr(lower(atom), lower(?6)))) \
                 LIMIT ?10"
            ),
            last_scanned: concat!(
                "SELECT key FROM ", $rows,
                " AND key >= ?7 AND key < ?8 ORDER BY key DESC LIMIT 1 OFFSET ?9 - 1"
            ),
        }
    };
}

/// In the order of the filter's fields, which is from the most selective.
const PATHS: [Path; 5] = [
    path!(
        Some(
            "CREATE INDEX IF NOT EXISTS by_subject ON actions (audit ->> '$.subject', key) WHERE audit NOT NULL"
        ),
        "actions WHERE audit NOT NULL AND audit ->> '$.subject' = ?1"
    ),
    path!(None, "actions WHERE audit NOT NULL AND actor = ?2"),
    path!(None, "approvers CROSS JOIN actions USING (key) WHERE approver = ?3"),
    path!(
        Some(
            "CREATE INDEX IF NOT EXISTS by_tool ON actions (audit ->> '$.toolName', key) WHERE audit NOT NULL"
        ),
        "actions WHERE audit NOT NULL AND audit ->> '$.toolName' = ?4"
    ),
    path!(
        Some(
            "CREATE INDEX IF NOT EXISTS by_outcome ON actions (audit ->> '$.outcome', key) WHERE audit NOT NULL"
        ),
        "actions WHERE audit NOT NULL AND audit ->> '$.outcome' = ?5"
    ),
];
const BY_TIME: Path = path!(None, "actions WHERE audit NOT NULL");

/// A row may have several approvers, which no index on it could hold.
macro_rules! approvers {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " SELECT * FROM (SELECT audit ->> '$.decidedBy' AS approver, key FROM actions \
             WHERE key BETWEEN ?1 AND ?2 UNION ALL SELECT value ->> '$.by', actions.key \
             FROM actions, json_each(audit, '$.steps') WHERE actions.key BETWEEN ?1 AND ?2) \
             WHERE approver NOT NULL",
            $after
        )
    };
}

pub(super) const ADD_APPROVERS: &str = approvers!("INSERT OR IGNORE INTO approvers", "");
const DROP_APPROVERS: &str = approvers!("DELETE FROM approvers WHERE (approver, key) IN (", ")");

impl TenantDirectory<'_> {
    /// The rows that pass `filter`, newest first. A page may be short, and still have a next.
    pub fn audit(&self, filter: &AuditFilter, paging: &Paging) -> Result<Listed> {
        let Some(state) = self.state()? else { return Ok(Listed::default()) };
        let AuditFilter { subject, requested_by, approver, tool, outcome, search, from, to } =
            filter;
        let texts = [subject, requested_by, approver, tool, outcome, search].map(Option::as_deref);
        let path = PATHS.iter().zip(texts).find_map(|(path, text)| text.and(Some(path)));
        let is_direct = texts.iter().flatten().count() == usize::from(path.is_some());
        let path = path.unwrap_or(&BY_TIME);
        path.index.map(|index| self.0.run(index, &[])).transpose()?;
        if approver.is_some() && !state.has_approvers {
            self.index_approvers()?;
        }
        let end = to.map(|to| Key::new(to + 1, "")).into_iter().chain(paging.cursor.clone()).min();
        let (start, end) = (Key::new(from.unwrap_or(0), ""), Paging { cursor: end, limit: 0 });
        let mut parameters = Vec::from(texts.map(Value::from));
        let scan = if is_direct { paging.keys_wanted() } else { SCAN.into() };
        parameters.extend([(&start).into(), end.before(), scan, paging.keys_wanted()]);
        let keys = object::texts(self.0.run(path.matches, &parameters)?);
        let mut page = paging.fill(self.0, keys, "SELECT audit FROM actions WHERE key = ?")?;
        if page.next.is_none() && !is_direct {
            parameters.pop();
            page.next = object::texts(self.0.run(path.last_scanned, &parameters)?).pop().map(Key);
        }
        Ok(page)
    }

    fn index_approvers(&self) -> Result<()> {
        write(self.0, SCHEMA, |state: &mut State| {
            state.has_approvers = true;
            let table = "CREATE TABLE approvers (approver TEXT, key TEXT, PRIMARY KEY (approver, key)) \
                WITHOUT ROWID";
            self.0.run(table, &[])?;
            self.0.run(ADD_APPROVERS, &["".into(), "~".into()]).map(drop)
        })
    }

    /// Drops some of the rows that were settled before `cutoff`. Returns whether there are more.
    pub fn sweep(&self, cutoff: Millis) -> Result<bool> {
        write(self.0, SCHEMA, |state: &mut State| {
            let settled = "SELECT key FROM actions WHERE key < ?1 AND place IS NULL AND (audit IS NULL \
                OR audit ->> '$.settlements[#-1].at' < ?2 AND audit ->> '$.outcome' != 'unknown') LIMIT ?3";
            let end = Key::new(cutoff, "");
            let keys = self.0.run(settled, &[(&end).into(), cutoff.into(), SWEEP_BATCH.into()])?;
            for key in &keys {
                if state.has_approvers {
                    self.0.run(DROP_APPROVERS, &[&key[..], key].concat())?;
                }
                self.0.run("DELETE FROM actions WHERE key = ?", key)?;
            }
            if state.has_readings {
                self.0.run("DELETE FROM readings WHERE key < ?", &[(&end).into()])?;
            }
            Ok(keys.len() as u64 == SWEEP_BATCH)
        })
    }

    /// The time of the oldest row or reading.
    pub fn oldest(&self) -> Result<Option<Millis>> {
        let query = match self.state()? {
            None => return Ok(None),
            Some(State { has_readings: false, .. }) => "SELECT min(key) FROM actions",
            Some(_) => "SELECT min(key) FROM actions UNION ALL SELECT min(key) FROM readings",
        };
        Ok(object::texts(self.0.run(query, &[])?).into_iter().min().and_then(|it| Key(it).time()))
    }
}
