//! A look at every object's disk at one moment, which wakes and changes nothing.

use std::cell::Cell;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use stayline::directory::{
    AuditFilter, CallerDirectory, Listed, ListedTask, Paging, Place, SubjectDirectory, TaskFilter,
    TenantDirectory,
};
use stayline::domain::{ActionId, Address, AuditRow, Caller, InboxItem, Seq};
use stayline::engine::LogError;
use stayline::store::Value;

use crate::archive::Archive;
use crate::erasure::{self, Remnant};
use crate::network;
use crate::people::{self, SEATS, Seat, TENANTS};
use crate::session::Session;
use crate::sqlite::Sqlite;
use crate::task_log::TaskLog;
use crate::world::World;

/// Small, so that every list is read over several pages.
pub const PAGE: usize = 5;

#[derive(Debug)]
pub struct Survey {
    /// Nothing more is set to happen, not even an alarm. Otherwise only the outboxes are at rest.
    pub is_quiet: bool,
    pub sessions: Vec<Stored>,
    pub lists: Vec<Lists>,
    pub inboxes: Vec<(Caller, Vec<InboxItem>)>,
    pub audits: Vec<(&'static str, Vec<AuditRow>)>,
    /// The holders of each subject whose directory has tables.
    pub holders: Vec<Vec<ActionId>>,
    pub meters: Vec<Reserved>,
    pub remnants: Vec<Remnant>,
}

/// One row of a tenant's meters.
#[derive(Debug, Deserialize)]
pub struct Reserved {
    pub unit: String,
    pub key: String,
    /// An action or a task, and then a number.
    pub holder: String,
    pub amount: u64,
}

/// What is on one session's disk, and what its owner's directory says of it.
#[derive(Debug)]
pub struct Stored {
    pub seat: Seat,
    /// The archive's last entry.
    pub archived: Seq,
    pub has_tables: bool,
    pub has_name: bool,
    pub has_outbox: bool,
    /// It has no lease, and no call that may be asking for one.
    pub is_at_rest: bool,
    pub tasks: Vec<TaskLog>,
    pub times_listed: usize,
}

/// What one caller's directory lists.
#[derive(Debug)]
pub struct Lists {
    /// One of its sessions.
    pub owner: Seat,
    sessions: Vec<SessionItem>,
    standalone: Vec<Address>,
    pub tasks: Vec<ListedTask>,
    /// How many tasks it says that there are.
    pub total: u64,
}

#[derive(Debug, Deserialize)]
struct SessionItem {
    name: String,
}

impl Survey {
    pub fn take(world: &World, is_quiet: bool) -> Self {
        let (policy, now) = (&world.agent.deployed().policy, world.clock.now);
        let inbox = |caller: &Caller| {
            read_all(world, &caller.tenant_id, Place::Tenant, |sql, paging| {
                TenantDirectory(sql).inbox(caller, policy, paging, now)
            })
        };
        let audit = |tenant| {
            read_all(world, tenant, Place::Tenant, |sql, paging| {
                TenantDirectory(sql).audit(&AuditFilter::default(), paging)
            })
        };
        let disks = world.directories.disks.iter();
        let subjects = disks
            .filter(|(name, disk)| name.starts_with("subject") && !disk.sqlite.tables().is_empty());
        let owners = SEATS.chunk_by(|a, b| a.has_owner_of(*b));
        let lists = Vec::from_iter(owners.map(|seats| lists(world, seats[0])));
        Self {
            is_quiet,
            sessions: world.sessions.iter().map(|(seat, it)| stored(*seat, it, &lists)).collect(),
            lists,
            inboxes: people::everyone().into_iter().map(|it| (it.clone(), inbox(&it))).collect(),
            audits: TENANTS.map(|tenant| (tenant, audit(tenant))).into(),
            holders: subjects
                .map(|(_, disk)| SubjectDirectory(&disk.sqlite).holders().unwrap())
                .collect(),
            meters: meters(world),
            remnants: erasure::remnants(world),
        }
    }
}

fn meters(world: &World) -> Vec<Reserved> {
    let query = "SELECT json_object('unit', meter ->> 0, 'key', meter ->> 1, 'holder', holder, \
        'amount', amount) FROM reservations";
    let disks = world.directories.disks.iter();
    let disks =
        disks.filter(|(name, it)| network::is_meters(name) && !it.sqlite.tables().is_empty());
    let values = disks.flat_map(|(_, disk)| disk.sqlite.query(query, &[]).unwrap()).flatten();
    let row = |value| {
        let Value::Text(text) = value else { panic!("a row is not JSON") };
        serde_json::from_str(&text).unwrap()
    };
    values.map(row).collect()
}

fn lists(world: &World, owner: Seat) -> Lists {
    let (tenant, place, total) = (owner.tenant, Place::Caller(owner.actor), Cell::new(0));
    Lists {
        owner,
        sessions: read_all(world, tenant, place, |sql, it| CallerDirectory(sql).sessions(it)),
        standalone: read_all(world, tenant, place, |sql, it| {
            CallerDirectory(sql).standalone_sessions(it)
        }),
        tasks: read_all(world, tenant, place, |sql, paging| {
            let page = CallerDirectory(sql).tasks(&TaskFilter::default(), paging)?;
            total.set(page.total);
            Ok(page.listed)
        }),
        total: total.get(),
    }
}

fn stored(seat: Seat, session: &Session, lists: &[Lists]) -> Stored {
    let (mut log, opened) = (Archive::default(), session.on_disk());
    if opened.is_some() {
        log.catch_up(&session.disk.sqlite, 0);
    }
    let lists = lists.iter().find(|lists| lists.owner.has_owner_of(seat)).unwrap();
    Stored {
        seat,
        archived: session.archive.stored(),
        has_tables: opened.is_some(),
        has_name: opened.as_ref().is_some_and(|stored| stored.owner.name.is_some()),
        is_at_rest: session.process.signals.iter().all(|signal| signal.strong_count() == 0)
            && opened.as_ref().is_none_or(|stored| stored.head.lease.is_none()),
        has_outbox: opened.is_some_and(|stored| !stored.outbox.is_empty()),
        tasks: log.tasks,
        times_listed: if seat.is_standalone() {
            lists.standalone.iter().filter(|address| **address == session.address).count()
        } else {
            lists.sessions.iter().filter(|item| item.name == seat.name()).count()
        },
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
