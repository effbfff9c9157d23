//! What spans sessions: a directory for each caller and each held subject, and a tenant's inbox,
//! meters and usage.
//!
//! Like the engine, these are synchronous and take the time as an input. Sessions feed them through
//! their outboxes, so a message may arrive twice, or after a later one.

mod activity;
mod audit;
mod caller;
mod calls;
mod meters;
mod page;
mod readings;
mod subject;
mod tasks;
mod tenant;
mod usage;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::activity::{Overview, Recent};
pub use self::audit::AuditFilter;
pub use self::caller::{CallerDirectory, Grant};
pub use self::calls::Route;
pub use self::meters::{MeterDirectory, Totals};
pub use self::page::{Key, Listed, Paging};
pub use self::readings::Reading;
pub use self::subject::SubjectDirectory;
pub use self::tasks::{ListedTask, TaskFilter, TaskPage};
pub use self::tenant::{TenantDirectory, queues_of};
pub use self::usage::{UsageDirectory, UsageFilter};
use crate::engine::LogError;
use crate::json;
use crate::store::{Sql, object};

type Result<T> = std::result::Result<T, LogError>;

/// Which directory, within a tenant.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    Caller(&'a str),
    Tenant,
    Subject(&'a str),
    Meters,
    Usage,
}

impl Place<'_> {
    pub fn object_name(self, tenant_id: &str) -> String {
        match self {
            Self::Caller(actor_id) => format!("caller:{}:{tenant_id}", json::digest(actor_id)),
            Self::Tenant => format!("tenant:{tenant_id}"),
            Self::Subject(hash) => format!("subject:{hash}:{tenant_id}"),
            Self::Meters => format!("meters:{tenant_id}"),
            Self::Usage => format!("usage:{tenant_id}"),
        }
    }
}

trait State: Clone + Default + PartialEq + Serialize + DeserializeOwned {}

impl<S: Clone + Default + PartialEq + Serialize + DeserializeOwned> State for S {}

/// Runs `change` on a directory's state in one transaction, creating the directory if need be.
fn write<S: State, T>(
    sql: &dyn Sql,
    schema: &[&'static str],
    mut change: impl FnMut(&mut S) -> Result<T>,
) -> Result<T> {
    let mut outcome = None;
    // Behind `dyn`, so that `transact` is compiled once per kind of directory, not per closure.
    transact(sql, schema, &mut |state| change(state).map(|it| outcome = Some(it)))?;
    outcome.ok_or_else(|| LogError::Storage("the transaction did not run".into()))
}

fn transact<S: State>(
    sql: &dyn Sql,
    schema: &[&'static str],
    change: &mut dyn FnMut(&mut S) -> Result<()>,
) -> Result<()> {
    sql.transaction(&mut || {
        let stored: Option<S> = object::load(sql)?;
        if stored.is_none() {
            object::create(sql, schema)?;
        }
        let mut state = stored.clone().unwrap_or_default();
        change(&mut state)?;
        if stored.as_ref() == Some(&state) { Ok(()) } else { object::save(sql, &state) }
    })
}
