//! A look at every object's disk at one moment, which wakes and changes nothing.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use stayline::directory::{
    CallerDirectory, Listed, Paging, Place, SubjectDirectory, TenantDirectory,
};
use stayline::engine::{ActionId, AuditRow, Caller, InboxItem, LogError, Seq};

use crate::archive::Archive;
use crate::erasure::{self, Remnant};
use crate::host::Session;
use crate::people::{self, Seat, TENANTS};
use crate::sqlite::Sqlite;
use crate::task_log::TaskLog;
use crate::world::World;

/// Small, so that every list is read over several pages.
const PAGE: usize = 5;

#[derive(Debug)]
pub struct Survey {
    /// Nothing more is set to happen, not even an alarm. Otherwise only the outboxes are at rest.
    pub is_quiet: bool,
    pub sessions: Vec<Stored>,
    pub inboxes: Vec<(Caller, Vec<InboxItem>)>,
    pub audits: Vec<(&'static str, Vec<AuditRow>)>,
    /// The holder of each subject whose directory has tables.
    pub holders: Vec<Option<ActionId>>,
    pub remnants: Vec<Remnant>,
}

/// What is on one session's disk, and what its owner's directory says of it.
#[derive(Debug)]
pub struct Stored {
    /// The archive's last entry.
    pub archived: Seq,
    pub has_tables: bool,
    pub has_name: bool,
    pub has_letters: bool,
    pub tasks: Vec<TaskLog>,
    pub times_listed: usize,
}

#[derive(Deserialize)]
struct SessionItem {
    name: String,
}

impl Survey {
    pub fn take(world: &World, is_quiet: bool) -> Self {
        let (policy, now) = (&world.agent.policy, world.clock.now);
        let inbox = |caller: &Caller| {
            read_all(world, &caller.tenant_id, Place::Tenant, |sql, paging| {
                TenantDirectory(sql).inbox(caller, policy, paging, now)
            })
        };
        let audit = |tenant| {
            read_all(world, tenant, Place::Tenant, |sql, paging| {
                TenantDirectory(sql).audit(None, paging)
            })
        };
        let disks = world.directories.disks.iter();
        let subjects = disks
            .filter(|(name, disk)| name.starts_with("subject") && !disk.sqlite.tables().is_empty());
        Self {
            is_quiet,
            sessions: world.sessions.iter().map(|(seat, it)| stored(world, *seat, it)).collect(),
            inboxes: people::everyone().into_iter().map(|it| (it.clone(), inbox(&it))).collect(),
            audits: TENANTS.map(|tenant| (tenant, audit(tenant))).into(),
            holders: subjects
                .map(|(_, disk)| SubjectDirectory(&disk.sqlite).holder().unwrap())
                .collect(),
            remnants: erasure::remnants(world),
        }
    }
}

fn stored(world: &World, seat: Seat, session: &Session) -> Stored {
    let mut log = Archive::default();
    log.catch_up(&session.disk.sqlite);
    let listed: Vec<SessionItem> =
        read_all(world, seat.tenant, Place::Caller(seat.actor), |sql, paging| {
            CallerDirectory(sql).sessions(paging)
        });
    Stored {
        archived: session.archive.stored(),
        has_tables: !session.disk.sqlite.tables().is_empty(),
        has_name: session.peek().is_some_and(|stored| stored.owner.name.is_some()),
        has_letters: session.has_letters(),
        tasks: log.tasks,
        times_listed: listed.iter().filter(|item| item.name == seat.name).count(),
    }
}

fn read_all<T: DeserializeOwned>(
    world: &World,
    tenant: &str,
    place: Place,
    page: impl Fn(&Sqlite, &Paging) -> Result<Listed, LogError>,
) -> Vec<T> {
    let (mut all, mut paging) = (Vec::new(), Paging { limit: PAGE, cursor: None });
    let Some(disk) = world.directories.disks.get(&place.object_name(tenant)) else { return all };
    loop {
        let Listed { items, next } = page(&disk.sqlite, &paging).unwrap();
        all.extend(items.iter().map(|item| serde_json::from_str(item.text()).unwrap()));
        let Some(next) = next else { return all };
        paging.cursor = Some(next);
    }
}
