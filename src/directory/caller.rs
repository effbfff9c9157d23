//! One caller's sessions and grants.

use serde::{Deserialize, Serialize};

use super::calls::{self, Route};
use super::page::{Key, Listed, Paging};
use super::tasks::{self, TaskFilter, TaskPage};
use super::{Result, write};
use crate::domain::{
    Ack, Address, Depth, Fingerprint, Listing, Millis, TaskListing, Terms, ToolVersion,
};
use crate::json;
use crate::store::{Sql, object};

const SCHEMA: &[&str] = &[
    // The last three columns are explained in `activity.rs`.
    "CREATE TABLE sessions (key TEXT PRIMARY KEY, item TEXT NOT NULL, active TEXT, \
     version INTEGER NOT NULL DEFAULT 0, overview TEXT) WITHOUT ROWID",
    // The sessions of standalone tasks, which only export and erasure look for.
    "CREATE TABLE errands (key TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE tasks (id TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, address TEXT NOT NULL, \
     life TEXT NOT NULL, standing TEXT NOT NULL, version INTEGER NOT NULL, item TEXT NOT NULL) \
     WITHOUT ROWID",
    "CREATE INDEX tasks_of_session ON tasks (address, key)",
    // Tombstones: they stop a late message from relisting a session, and let erasure find it.
    "CREATE TABLE deleted (key TEXT PRIMARY KEY) WITHOUT ROWID",
    // An erased session may still have unsettled writes, which erasing the tenant must find.
    "CREATE TABLE erased (key TEXT PRIMARY KEY) WITHOUT ROWID",
];

const ERASURE_BATCH: u64 = 25;

pub struct CallerDirectory<'a>(pub &'a dyn Sql);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct State {
    /// The tenant's directory knows of this caller.
    enrolled: bool,
    /// Sessions created up to this time are erased, however late their listings arrive.
    erased_at: Option<Millis>,
    /// Like `erased_at`, but unsettled writes are erased too.
    tenant_erased_at: Option<Millis>,
    /// The erasure that was last begun.
    erasing: Option<Depth>,
    /// Extends the erasure to sessions that a fast clock dated after it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    erasing_until: Option<Millis>,
    grants: Vec<Grant>,
    /// How many rows the tasks table has.
    tasks: u64,
    /// The calls table exists.
    #[serde(default)]
    has_calls: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Grant {
    pub tool_name: String,
    /// The tool's `version` when the grant was given. The grant covers no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub created_at: Millis,
}

impl Grant {
    pub fn covers(&self, tool: &str, terms: &Terms) -> bool {
        self.tool_name == tool && self.version == terms.version
    }
}

impl CallerDirectory<'_> {
    pub fn is_enrolled(&self) -> Result<bool> {
        Ok(self.state()?.is_some_and(|state| state.enrolled))
    }

    /// Notes that the tenant knows of this caller, and when that tenant was last erased.
    pub fn enrol(&self, tenant_erased_at: Option<Millis>) -> Result<()> {
        write(self.0, SCHEMA, |state: &mut State| {
            state.enrolled = true;
            state.tenant_erased_at = state.tenant_erased_at.max(tenant_erased_at);
            Ok(())
        })
    }

    pub fn receive(&self, listings: &[Listing], now: Millis) -> Result<Ack> {
        write(self.0, SCHEMA, |state: &mut State| {
            let mut ack = Ack::Taken;
            for listing @ Listing { address, epoch, created_at, name, listed, .. } in listings {
                let key = generation(listing);
                match (state.erasure_of(*created_at), name) {
                    (Some(depth), _) => {
                        self.remember(&key, depth)?;
                        // The tenant's erasure may have dropped this message's enrolment.
                        state.enrolled &= depth < Depth::Tenant;
                        ack = Ack::Erased { epoch: *epoch, depth };
                    }
                    (None, Some(_)) if !listed => drop(
                        self.0.run("INSERT OR IGNORE INTO errands VALUES (?)", &[(&key).into()])?,
                    ),
                    (None, None) if !listed => {
                        self.0.run("DELETE FROM errands WHERE key = ?", &[(&key).into()])?;
                        if state.has_calls {
                            calls::forget(self.0, *address, now)?;
                        }
                    }
                    (None, Some(name)) => {
                        let item = json::object().with("name", name).with("createdAt", created_at);
                        let active = Key::new(listing.active_at.max(*created_at), key.id());
                        let list = "INSERT INTO sessions SELECT ?1, ?2, ?3, ?4, NULL \
                            WHERE NOT EXISTS (SELECT 1 FROM deleted WHERE key = ?1) \
                            ON CONFLICT DO UPDATE SET active = max(active, ?3), version = ?4, \
                            overview = NULL WHERE version < ?4";
                        let (item, version) = (item.into_text().into(), listing.last.into());
                        self.0.run(list, &[(&key).into(), item, (&active).into(), version])?;
                    }
                    (None, None) => {
                        state.tasks =
                            state.tasks.saturating_sub(tasks::forget(self.0, *address, &key)?);
                        self.0.run("DELETE FROM sessions WHERE key = ?", &[(&key).into()])?;
                        self.0.run("INSERT OR IGNORE INTO deleted VALUES (?)", &[(&key).into()])?;
                    }
                }
            }
            Ok(ack)
        })
    }

    pub fn receive_tasks(&self, listings: &[TaskListing]) -> Result<()> {
        write(self.0, SCHEMA, |state: &mut State| {
            for listing in listings {
                let generation = generation(&listing.session);
                let erased = state.erasure_of(listing.session.created_at).is_some();
                if !erased
                    && self
                        .0
                        .run("SELECT 1 FROM deleted WHERE key = ?", &[(&generation).into()])?
                        .is_empty()
                {
                    state.tasks += tasks::file(self.0, listing, &generation)?;
                }
            }
            Ok(())
        })
    }

    pub fn tasks(&self, filter: &TaskFilter, paging: &Paging) -> Result<TaskPage> {
        self.state()?.map_or(Ok(TaskPage::default()), |state| {
            tasks::page(self.0, filter, paging, state.tasks)
        })
    }

    /// The name and creation time of each session, newest first. Unlike `recent`, the order is stable.
    pub fn sessions(&self, paging: &Paging) -> Result<Listed> {
        if self.state()?.is_none() {
            return Ok(Listed::default());
        }
        let query = "SELECT key FROM sessions WHERE key < ? ORDER BY key DESC LIMIT ?";
        let keys = object::texts(self.0.run(query, &[paging.before(), paging.keys_wanted()])?);
        paging.fill(self.0, keys, "SELECT item FROM sessions WHERE key = ?")
    }

    /// The addresses of the sessions that are not listed.
    pub fn standalone_sessions(&self, paging: &Paging) -> Result<Listed> {
        if self.state()?.is_none() {
            return Ok(Listed::default());
        }
        let query = "SELECT key FROM errands WHERE key < ? ORDER BY key DESC LIMIT ?";
        let keys = object::texts(self.0.run(query, &[paging.before(), paging.keys_wanted()])?);
        // The address follows the key's time and its dot.
        paging.fill(self.0, keys, "SELECT json_quote(substr(?, 17, 32))")
    }

    /// Picks the session for this caller's MCP write, so that any repeat goes there too.
    pub fn route(&self, actor_id: &str, call: &Fingerprint, now: Millis) -> Result<Route> {
        let has_calls = self.state()?.is_some_and(|state| state.has_calls);
        let route = calls::route(has_calls.then_some(self.0), call)?;
        if call.sent != call.validated {
            write(self.0, SCHEMA, |state: &mut State| {
                if !std::mem::replace(&mut state.has_calls, true) {
                    calls::SCHEMA.into_iter().try_for_each(|it| self.0.run(it, &[]).map(drop))?;
                }
                calls::link(self.0, actor_id, call, &route.home, now)
            })?;
        }
        Ok(route)
    }

    pub fn grants(&self) -> Result<Vec<Grant>> {
        Ok(self.state()?.unwrap_or_default().grants)
    }

    /// Allows a tool, in place of any other version of it.
    pub fn grant(&self, ToolVersion { tool, version }: &ToolVersion, now: Millis) -> Result<()> {
        write(self.0, SCHEMA, |state: &mut State| {
            state.grants.retain(|grant| grant.tool_name != *tool || grant.version == *version);
            if state.grants.iter().all(|grant| grant.tool_name != *tool) {
                let (tool_name, version) = (tool.clone(), version.clone());
                state.grants.push(Grant { tool_name, version, created_at: now });
            }
            Ok(())
        })
    }

    pub fn revoke(&self, tool: &str) -> Result<()> {
        let Some(mut state) = self.state()? else { return Ok(()) };
        let revoked = state.grants.extract_if(.., |grant| grant.tool_name == tool).count();
        if revoked == 0 { Ok(()) } else { object::save(self.0, &state) }
    }

    /// Drops the grants, and marks for erasure every session created until `now`.
    pub fn begin_erasure(&self, depth: Depth, now: Millis) -> Result<()> {
        write(self.0, SCHEMA, |state: &mut State| {
            let newest = "SELECT max(key) FROM sessions UNION ALL SELECT max(key) FROM deleted \
                UNION ALL SELECT max(key) FROM errands UNION ALL SELECT max(key) FROM erased";
            let newest = object::texts(self.0.run(newest, &[])?).into_iter().max();
            state.erasing_until = newest.and_then(|key| Key(key).time()).filter(|it| *it > now);
            match depth {
                Depth::Tenant => state.tenant_erased_at = Some(now),
                _ => state.erased_at = Some(now),
            }
            (state.enrolled, state.erasing, state.grants) = (false, Some(depth), Vec::new());
            state.tasks = 0;
            if state.has_calls {
                self.0.run("DELETE FROM calls", &[])?;
            }
            self.0.run("DELETE FROM tasks", &[]).map(drop)
        })
    }

    /// Forgets the `done` sessions, and returns the next batch to erase.
    pub fn continue_erasure(&self, done: &[Key]) -> Result<Vec<(Key, Address)>> {
        write(self.0, SCHEMA, |state: &mut State| {
            let depth = state.erasing.unwrap_or(Depth::Caller);
            for key in done {
                self.0.run("DELETE FROM erased WHERE key = ?", &[key.into()])?;
                self.remember(key, depth)?;
                self.0.run("DELETE FROM sessions WHERE key = ?", &[key.into()])?;
                self.0.run("DELETE FROM deleted WHERE key = ?", &[key.into()])?;
                self.0.run("DELETE FROM errands WHERE key = ?", &[key.into()])?;
            }
            let end = |until: Option<Millis>| {
                let last = until.and(until.max(state.erasing_until));
                Key::new(last.map_or(0, |last| last + 1), "")
            };
            let ledgers = state.tenant_erased_at.filter(|_| depth == Depth::Tenant);
            let (end, end_of_ledgers) = (end(ledgers.or(state.erased_at)), end(ledgers));
            let query = "SELECT key FROM sessions WHERE key < ?1 \
                UNION ALL SELECT key FROM deleted WHERE key < ?1 \
                UNION ALL SELECT key FROM errands WHERE key < ?1 \
                UNION ALL SELECT key FROM erased WHERE key < ?2 LIMIT ?3";
            let bounds = [(&end).into(), (&end_of_ledgers).into(), ERASURE_BATCH.into()];
            let keys = object::texts(self.0.run(query, &bounds)?);
            let addressed = |key: Key| address_in(&key).map(|address| (key, address));
            keys.into_iter().map(Key).map(addressed).collect()
        })
    }

    fn remember(&self, erased: &Key, depth: Depth) -> Result<()> {
        if depth < Depth::Tenant {
            self.0.run("INSERT OR IGNORE INTO erased VALUES (?)", &[erased.into()])?;
        }
        Ok(())
    }

    pub(super) fn exists(&self) -> Result<bool> {
        Ok(self.state()?.is_some())
    }

    fn state(&self) -> Result<Option<State>> {
        object::load(self.0)
    }
}

/// Names one generation of a session.
fn generation(Listing { address, epoch, created_at, .. }: &Listing) -> Key {
    Key::new(*created_at, format_args!("{address}.{epoch}"))
}

pub(super) fn address_in(generation: &Key) -> Result<Address> {
    let address = generation.id().split('.').next().and_then(|address| address.parse().ok());
    address.ok_or_else(|| object::damaged("sessions"))
}

impl State {
    /// The depth of the erasure that covers a session created at `created_at`, if any.
    fn erasure_of(&self, created_at: Millis) -> Option<Depth> {
        let erasures = [(self.tenant_erased_at, Depth::Tenant), (self.erased_at, Depth::Caller)];
        erasures.into_iter().find(|(until, _)| Some(created_at) <= *until).map(|(_, depth)| depth)
    }
}
