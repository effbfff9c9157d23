//! One tenant's inbox, audit and callers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::audit::ADD_APPROVERS;
use super::page::{Key, Listed, Paging};
use super::{Result, write};
use crate::domain::{ActionReport, AuditRow, Caller, InboxItem, ItemKind, Millis, OPERATOR};
use crate::engine::Policy;
use crate::json;
use crate::store::{Sql, Value, object};

pub(super) const SCHEMA: &[&str] = &[
    // Even a read keeps its row, whose version stops a late message from reopening its item.
    "CREATE TABLE actions (key TEXT NOT NULL UNIQUE, actor TEXT NOT NULL, version INTEGER NOT NULL, \
     place TEXT, audit TEXT)",
    "CREATE INDEX actions_of_actor ON actions (actor, key)",
    // `barred` lists the queues whose readers are not shown the row. An escalated item has a second
    // row, in its second role's queue, with `+` after its place.
    "CREATE TABLE inbox (place TEXT NOT NULL UNIQUE, queue TEXT NOT NULL, barred TEXT, \
     expires INTEGER, item TEXT NOT NULL)",
    // A queue for each role, so that no role's items are hidden behind another's.
    "CREATE INDEX inbox_queues ON inbox (queue, place)",
    // `erasing` is set when the tenant's erasure reaches a caller, and cleared if they enrol again.
    "CREATE TABLE callers (actor TEXT PRIMARY KEY, erased_at INTEGER, erasing INTEGER) \
     WITHOUT ROWID",
];

const ERASURE_BATCH: u64 = 100;
/// How far into a queue one page looks, since it may be full of the caller's own requests.
const SCAN: u64 = 1000;

pub struct TenantDirectory<'a>(pub &'a dyn Sql);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    /// Reports about tasks accepted up to this time are dropped.
    erased_at: Option<Millis>,
    /// The tenant dates from format 1, in which holds on a subject were per tool.
    has_tool_holds: bool,
    /// These two tables are made when they are first needed.
    #[serde(default)]
    pub has_approvers: bool,
    #[serde(default)]
    pub has_readings: bool,
}

impl TenantDirectory<'_> {
    /// Adds a caller, so that erasing the tenant finds them. Returns when it was last erased.
    pub fn enrol(&self, actor_id: &str) -> Result<Option<Millis>> {
        write(self.0, SCHEMA, |state: &mut State| {
            let enrol = "INSERT INTO callers (actor) VALUES (?) \
                ON CONFLICT (actor) DO UPDATE SET erasing = NULL WHERE erasing";
            self.0.run(enrol, &[actor_id.into()])?;
            Ok(state.erased_at)
        })
    }

    /// Whether the tenant may have holds from format 1. None if it was never written.
    pub fn has_tool_holds(&self) -> Result<Option<bool>> {
        Ok(self.state()?.map(|state| state.has_tool_holds))
    }

    /// Returns the queues of the inbox that have changed.
    pub fn receive(&self, reports: &[ActionReport]) -> Result<Vec<String>> {
        write(self.0, SCHEMA, |state: &mut State| {
            let mut changed = Vec::new();
            for report in reports.iter().filter(|report| Some(report.asked_at) > state.erased_at) {
                self.file(state, report.clone(), &mut changed)?;
            }
            Ok(changed)
        })
    }

    fn file(
        &self,
        state: &State,
        mut report: ActionReport,
        changed: &mut Vec<String>,
    ) -> Result<()> {
        let key = Key::numbered(report.created_at, report.action);
        match object::only(
            &self.0.run("SELECT version, place FROM actions WHERE key = ?", &[(&key).into()])?,
        ) {
            [Value::Integer(filed), _] if *filed >= report.version => return Ok(()),
            [_, place @ Value::Text(_)] => changed.extend(object::texts(self.0.run(
                "DELETE FROM inbox WHERE place IN (?1, ?1 || '+') RETURNING queue",
                std::slice::from_ref(place),
            )?)),
            _ => {}
        }
        let erased = "SELECT 1 FROM callers WHERE actor = ? AND erased_at >= ?";
        if !self
            .0
            .run(erased, &[report.actor_id.as_str().into(), report.asked_at.into()])?
            .is_empty()
        {
            report.strip();
        }
        let place = report.item.as_ref().map(|item| self.enqueue(item, changed)).transpose()?;
        let audit = report.audit.as_ref().map(json::encode);
        let upsert = "INSERT INTO actions VALUES (?1, ?2, ?3, ?4, ?5) \
            ON CONFLICT (key) DO UPDATE SET version = ?3, place = ?4, audit = ?5";
        let row = [
            (&key).into(),
            report.actor_id.into(),
            report.version.into(),
            place.as_ref().into(),
            audit.into(),
        ];
        self.0.run(upsert, &row)?;
        if state.has_approvers {
            self.0.run(ADD_APPROVERS, &[(&key).into(), (&key).into()])?;
        }
        Ok(())
    }

    fn enqueue(&self, item: &InboxItem, changed: &mut Vec<String>) -> Result<Key> {
        let place = Key::numbered(item.created_at, item.id);
        let mut barred = Vec::new();
        // No one approves their own request, or the same call twice.
        if item.kind != ItemKind::Unknown && item.role.is_some() && item.claimed_by.is_none() {
            let approvers = item.progress.iter().flat_map(|it| &it.approved_by);
            barred.extend(approvers.chain([&item.requested_by]).map(|it| queue_of_actor(it)));
        }
        let queue = match (&item.claimed_by, &item.role) {
            (None, Some(role)) => queue_of_role(role),
            (holder, _) => queue_of_actor(holder.as_ref().unwrap_or(&item.requested_by)),
        };
        let second = item.escalated_to.as_deref().map(|role| (queue_of_role(role), "+"));
        for (queue, suffix) in [(queue, "")].into_iter().chain(second) {
            let row = [
                (&place).into(),
                suffix.into(),
                queue.as_str().into(),
                json::encode(&barred).into(),
                item.expires_at.into(),
                json::encode(item).into(),
            ];
            self.0.run("INSERT INTO inbox VALUES (? || ?, ?, ?, ?, ?)", &row)?;
            changed.push(queue.clone());
            barred.push(queue);
        }
        Ok(place)
    }

    /// What `caller` may decide, oldest first.
    pub fn inbox(
        &self,
        caller: &Caller,
        policy: &Policy,
        paging: &Paging,
        now: Millis,
    ) -> Result<Listed> {
        if self.state()?.is_none() {
            return Ok(Listed::default());
        }
        let query = "SELECT place FROM (SELECT place, barred, expires FROM inbox \
            WHERE queue = ? AND place > ? ORDER BY place LIMIT ?) \
            WHERE NOT EXISTS (SELECT 1 FROM json_each(barred) WHERE value IN (SELECT value FROM json_each(?))) \
            AND (expires IS NULL OR expires > ?) LIMIT ?";
        let last_scanned = "SELECT place FROM inbox WHERE queue = ? AND place > ? ORDER BY place LIMIT 1 OFFSET ? - 1";
        let (mut places, mut edges) = (BTreeSet::new(), Vec::new());
        let queues = queues_of(caller, policy);
        let all_queues = json::encode(&queues);
        for queue in queues {
            let parameters = [
                queue.into(),
                paging.after(),
                SCAN.into(),
                all_queues.as_str().into(),
                now.into(),
                paging.keys_wanted(),
            ];
            let found = object::texts(self.0.run(query, &parameters)?);
            if found.len() <= paging.limit {
                edges.extend(object::texts(self.0.run(last_scanned, &parameters[..3])?));
            }
            places.extend(found);
        }
        // End the page where a queue's scan stopped, or the next would skip that queue's items.
        let edge = edges.into_iter().min();
        let is_scanned = |place: &String| edge.as_ref().is_none_or(|edge| place <= edge);
        let places = places.into_iter().filter(is_scanned).collect();
        let page = paging.fill(self.0, places, "SELECT item FROM inbox WHERE place = ?")?;
        Ok(Listed { next: page.next.or(edge.map(Key)), ..page })
    }

    /// Strips arguments and results from a caller's rows, and from reports still in transit.
    pub fn strip(&self, actor_id: &str, now: Millis) -> Result<()> {
        write(self.0, SCHEMA, |state: &mut State| {
            if state.has_readings {
                let strip = "UPDATE readings SET reading = json_remove(reading, '$.session') \
                    WHERE reading ->> '$.actorId' = ?";
                self.0.run(strip, &[actor_id.into()])?;
            }
            self.0.run(
                "INSERT OR REPLACE INTO callers VALUES (?, ?, NULL)",
                &[actor_id.into(), now.into()],
            )?;
            for row in
                self.0.run("SELECT key, place FROM actions WHERE actor = ?", &[actor_id.into()])?
            {
                let [key, place] = row.as_slice() else { return Err(object::damaged("actions")) };
                let (read, update) = (
                    "SELECT audit FROM actions WHERE key = ?",
                    "UPDATE actions SET audit = ? WHERE key = ?",
                );
                self.rewrite(key, read, update, AuditRow::strip)?;
                let (read, update) = (
                    "SELECT item FROM inbox WHERE place = ?",
                    "UPDATE inbox SET item = ?1 WHERE place IN (?2, ?2 || '+')",
                );
                self.rewrite(place, read, update, InboxItem::strip)?;
            }
            Ok(())
        })
    }

    fn rewrite<T>(
        &self,
        key: &Value,
        read: &'static str,
        update: &'static str,
        change: fn(&mut T),
    ) -> Result<()>
    where
        T: Serialize + serde::de::DeserializeOwned,
    {
        for text in object::texts(self.0.run(read, std::slice::from_ref(key))?) {
            let mut value = object::decode(&text)?;
            change(&mut value);
            self.0.run(update, &[json::encode(&value).into(), key.clone()])?;
        }
        Ok(())
    }

    /// Drops the inbox and the audit, forgets the `done` callers, and returns the next batch to
    /// erase. A caller who has enrolled again meanwhile may have a new session, and so is returned
    /// again.
    pub fn continue_erasure(&self, done: &[String], now: Millis) -> Result<Vec<String>> {
        write(self.0, SCHEMA, |state: &mut State| {
            state.erased_at = Some(now);
            self.0.run("DELETE FROM inbox", &[])?;
            self.0.run("DELETE FROM actions", &[])?;
            if state.has_approvers {
                self.0.run("DELETE FROM approvers", &[])?;
            }
            if state.has_readings {
                self.0.run("DELETE FROM readings", &[])?;
            }
            for actor_id in done {
                let forget = "DELETE FROM callers WHERE actor = ? AND erasing";
                self.0.run(forget, &[actor_id.as_str().into()])?;
            }
            let name = "UPDATE callers SET erasing = 1 \
                WHERE actor IN (SELECT actor FROM callers LIMIT ?) RETURNING actor";
            Ok(object::texts(self.0.run(name, &[ERASURE_BATCH.into()])?))
        })
    }

    /// Whether this object is a tenant's directory, and has been written.
    pub fn exists(&self) -> Result<bool> {
        Ok(!self.0.run("SELECT 1 FROM sqlite_master WHERE name = 'inbox'", &[])?.is_empty())
    }

    pub(super) fn state(&self) -> Result<Option<State>> {
        object::load(self.0)
    }
}

/// The queues that make up a caller's inbox, their own first.
pub fn queues_of(caller: &Caller, policy: &Policy) -> Vec<String> {
    let roles =
        caller.roles.iter().map(String::as_str).chain(policy.single_user.then_some(OPERATOR));
    [queue_of_actor(&caller.actor_id)].into_iter().chain(roles.map(queue_of_role)).collect()
}

fn queue_of_role(role: &str) -> String {
    format!("role {role}")
}

fn queue_of_actor(actor_id: &str) -> String {
    format!("actor {actor_id}")
}
