//! Directories on real SQLite: what their pages hold, and what they cost.

mod activity;
mod audit;
mod readings;
#[path = "../sqlite/mod.rs"]
mod sqlite;

use serde::de::DeserializeOwned;
use stayline::directory::{
    AuditFilter, CallerDirectory, Key, Listed, Paging, TaskFilter, TenantDirectory,
};
use stayline::domain::{
    Ack, ActionId, ActionReport, Address, AuditRow, Caller, Depth, InboxItem, ItemId, ItemKind,
    Listing, Progress, PromptId, TaskId, TaskListing, TaskStage,
};
use stayline::engine::Policy;
use stayline::json::Json;

use self::sqlite::{Cost, Sqlite};

const NOW: u64 = 1_800_000_000_000;
const MIB: usize = 1 << 20;

struct Tenant(Sqlite);

impl Tenant {
    fn with(reports: impl IntoIterator<Item = ActionReport>) -> Self {
        let tenant = Self(Sqlite::new());
        TenantDirectory(&tenant.0).receive(&Vec::from_iter(reports)).unwrap();
        tenant
    }

    fn inbox(&self, caller: &Caller, paging: &Paging) -> Listed {
        TenantDirectory(&self.0).inbox(caller, &Policy::default(), paging, NOW).unwrap()
    }

    fn audit(&self, actor: Option<&str>, paging: &Paging) -> Listed {
        let filter = AuditFilter { requested_by: actor.map(Into::into), ..AuditFilter::default() };
        TenantDirectory(&self.0).audit(&filter, paging).unwrap()
    }

    /// The number of each item that `caller` sees.
    fn numbers(&self, caller: &Caller, limit: usize) -> Vec<u64> {
        let pages = pages::<InboxItem>(limit, |paging| self.inbox(caller, paging));
        pages.iter().flatten().map(|item| item.task_id.seq).collect()
    }
}

fn staff(roles: &[&str]) -> Caller {
    let roles = roles.iter().copied().map(String::from).collect();
    Caller { tenant_id: "shop".into(), actor_id: "sam".into(), roles }
}

fn approval(number: u64, role: &str) -> ActionReport {
    request(number, role, "ada", Json::empty_object())
}

/// A write that waits on `role`. Those with higher numbers are newer.
fn request(number: u64, role: &str, actor: &str, arguments: Json) -> ActionReport {
    let task =
        TaskId { address: Address::of_session(actor, "default"), nonce: [7; 12], seq: number };
    let (action, at) = (ActionId { task, index: 0 }, NOW - 100_000 + number);
    let item = InboxItem {
        id: ItemId::Approval(PromptId { task, index: 0 }),
        kind: ItemKind::Approval,
        task_id: task,
        action_id: action,
        requested_by: actor.into(),
        tool_name: "refund".into(),
        tool_args: Some(arguments.clone()),
        summary: None,
        preview: None,
        changes: Vec::new(),
        editable: Vec::new(),
        over_quota: Vec::new(),
        progress: None,
        escalated_to: None,
        claimed_by: None,
        unanswered: None,
        role: Some(role.into()),
        prepared_hash: "hash".into(),
        idempotency_key: None,
        created_at: at,
        expires_at: Some(NOW + 1),
    };
    let audit = AuditRow {
        id: action,
        task_id: task,
        tool_name: "refund".into(),
        tool_args: Some(arguments),
        subject: None,
        prepared_hash: "hash".into(),
        idempotency_key: None,
        requested_by: actor.into(),
        requested_at: at,
        role: Some(role.into()),
        approved: None,
        decided_by: None,
        decided_at: None,
        reason: None,
        dispatched_at: None,
        outcome: "awaiting_approval".into(),
        result: None,
        settlements: Vec::new(),
        preview: None,
        steps: Vec::new(),
        rejection: None,
    };
    let (actor_id, item, audit) = (actor.into(), Some(item), Some(audit));
    ActionReport { action, actor_id, asked_at: at, created_at: at, version: 1, item, audit }
}

fn session(created_at: u64) -> Listing {
    let name = created_at.to_string();
    let address = Address::of_session("ada", &name);
    let (name, active_at) = (Some(name), created_at);
    Listing { address, epoch: 1, created_at, name, listed: true, last: 0, active_at }
}

/// Reads a list to its end, passing each cursor through its text as a client does.
fn pages<T: DeserializeOwned>(limit: usize, read: impl Fn(&Paging) -> Listed) -> Vec<Vec<T>> {
    let (mut pages, mut paging) = (Vec::new(), Paging { limit, cursor: None });
    loop {
        let Listed { items, next } = read(&paging);
        assert!(items.len() <= limit && (pages.is_empty() || !items.is_empty()));
        pages.push(items.iter().map(|item| serde_json::from_str(item.text()).unwrap()).collect());
        let Some(next) = next else { return pages };
        paging.cursor = Some(text_of(&next).parse().unwrap());
    }
}

fn text_of(key: &Key) -> String {
    serde_json::from_value(serde_json::to_value(key).unwrap()).unwrap()
}

/// What the first page costs, and what one far into a list of `size` items does.
fn costs(sqlite: &Sqlite, size: u64, read: impl Fn(&Paging) -> Listed) -> [Cost; 2] {
    let far = read(&Paging { limit: size as usize / 2, cursor: None }).next.unwrap();
    [None, Some(far)].map(|cursor| {
        sqlite.cost.take();
        assert_eq!(read(&Paging { limit: 10, cursor }).items.len(), 10);
        sqlite.cost.take()
    })
}

#[test]
fn pages_merge_a_callers_roles_and_hide_none_behind_another() {
    // The oldest are all for one role, and the others are rare.
    let role_of = |number: u64| match number {
        ..300 => "staff",
        _ if number.is_multiple_of(50) => "legal",
        _ if number.is_multiple_of(7) => "finance",
        _ => "staff",
    };
    let tenant = Tenant::with((0..600).map(|number| approval(number, role_of(number))));

    let all = ["legal", "staff", "finance", "legal"];
    for roles in [&[][..], &["chef"], &all[..1], &all[2..], &all] {
        let due = Vec::from_iter((0..600).filter(|number| roles.contains(&role_of(*number))));
        for limit in [1, 6, 50, 600] {
            assert_eq!(tenant.numbers(&staff(roles), limit), due, "{roles:?}, {limit} at a time");
        }
    }
}

#[test]
fn items_that_a_caller_cannot_decide_take_no_room_on_its_pages() {
    let own = (0..30).map(|number| request(number, "staff", "sam", Json::empty_object()));
    let expired = (30..60).map(|number| approval(number, "staff")).map(|mut report| {
        report.item.as_mut().unwrap().expires_at = Some(NOW);
        report
    });
    let tenant = Tenant::with(own.chain(expired).chain((60..65).map(|it| approval(it, "staff"))));

    assert_eq!(tenant.numbers(&staff(&["staff"]), 2), [60, 61, 62, 63, 64]);
}

#[test]
fn an_escalated_item_is_shown_once_to_either_role_and_not_to_those_who_approved_it() {
    let mut report = approval(0, "staff");
    let item = report.item.as_mut().unwrap();
    item.escalated_to = Some("manager".into());
    item.progress =
        Some(Progress { step: 1, steps: 1, needed: 1, approved_by: vec!["sue".into()] });
    let tenant = Tenant::with([report.clone()]);

    for roles in [&["staff"][..], &["manager"], &["manager", "staff"]] {
        assert_eq!(tenant.numbers(&staff(roles), 1), [0]);
        for barred in ["sue", "ada"] {
            assert!(
                tenant.numbers(&Caller { actor_id: barred.into(), ..staff(roles) }, 1).is_empty()
            );
        }
    }
    TenantDirectory(&tenant.0)
        .receive(&[ActionReport { version: 2, item: None, ..report }])
        .unwrap();
    assert!(tenant.numbers(&staff(&["manager"]), 1).is_empty());
}

#[test]
fn a_claimed_handoff_is_in_its_holders_inbox_alone() {
    let handoff = |version, holder: Option<&str>| {
        let mut report = ActionReport { version, audit: None, ..approval(0, "staff") };
        let item = report.item.as_mut().unwrap();
        (item.id, item.kind) = (ItemId::Handoff(item.action_id), ItemKind::Handoff);
        item.claimed_by = holder.map(Into::into);
        [report]
    };
    let tenant = Tenant::with(handoff(1, None));
    let sees = |actor: &str| {
        !tenant.numbers(&Caller { actor_id: actor.into(), ..staff(&["staff"]) }, 1).is_empty()
    };
    let changed = |reports: [_; 1]| TenantDirectory(&tenant.0).receive(&reports).unwrap();

    assert_eq!(["sam", "sue", "ada"].map(sees), [true, true, false]);
    assert_eq!(changed(handoff(2, Some("sam"))), ["role staff", "actor sam"]);
    assert_eq!(["sam", "sue", "ada"].map(sees), [true, false, false]);
    assert!(changed(handoff(1, None)).is_empty());
    assert_eq!(changed(handoff(3, None)), ["actor sam", "role staff"]);
    assert_eq!(["sam", "sue", "ada"].map(sees), [true, true, false]);
}

#[test]
fn a_cursor_outlives_its_item() {
    let (tenant, sam) = (Tenant::with((0..4).map(|it| approval(it, "staff"))), staff(&["staff"]));
    let cursor = tenant.inbox(&sam, &Paging { limit: 2, cursor: None }).next;
    let decided = ActionReport { version: 2, item: None, ..approval(1, "staff") };
    TenantDirectory(&tenant.0).receive(&[decided, approval(1, "staff")]).unwrap();

    assert_eq!(tenant.inbox(&sam, &Paging { limit: 10, cursor }).items.len(), 2);
    assert_eq!(tenant.numbers(&sam, 10), [0, 2, 3]);
}

#[test]
fn a_page_costs_the_same_among_a_hundred_items_as_among_ten_thousand() {
    let measure = |size: u64| {
        // Another role's items, and another caller's, come between those that are read.
        let tenant = Tenant::with((0..size).flat_map(|number| {
            let foreign = request(2 * number + 1, "legal", "bob", Json::empty_object());
            [approval(2 * number, ["staff", "finance"][number as usize % 2]), foreign]
        }));
        let (caller, sam) = (Sqlite::new(), staff(&["staff", "finance"]));
        let listings = Vec::from_iter((0..size).map(session));
        CallerDirectory(&caller).receive(&listings, NOW).unwrap();
        let tasks = Vec::from_iter(listings.into_iter().map(|session| TaskListing {
            task: TaskId { address: session.address, nonce: [7; 12], seq: 0 },
            stage: TaskStage::Completed,
            since: session.created_at,
            version: 1,
            session,
        }));
        CallerDirectory(&caller).receive_tasks(&tasks).unwrap();
        let tasks = |it: &Paging| CallerDirectory(&caller).tasks(&TaskFilter::default(), it);
        [
            ("the inbox", costs(&tenant.0, size, |paging| tenant.inbox(&sam, paging))),
            ("the audit", costs(&tenant.0, size, |paging| tenant.audit(None, paging))),
            ("an export", costs(&tenant.0, size, |paging| tenant.audit(Some("ada"), paging))),
            ("sessions", costs(&caller, size, |it| CallerDirectory(&caller).sessions(it).unwrap())),
            ("activity", costs(&caller, size, |it| activity::page(&caller, it))),
            ("tasks", costs(&caller, size, |it| tasks(it).unwrap().listed)),
        ]
    };

    assert_eq!(measure(100), measure(10_000));
}

#[test]
fn large_items_come_whole_on_short_pages() {
    let sizes = [MIB, 10, MIB / 2, MIB / 2, 10, MIB, MIB, 10];
    let arguments = sizes.map(|size| Json::of(&"x".repeat(size - 2)));
    let reports = (0..).zip(&arguments).map(|(it, json)| request(it, "staff", "ada", json.clone()));
    let tenant = Tenant::with(reports);

    let inbox = pages::<InboxItem>(50, |paging| tenant.inbox(&staff(&["staff"]), paging));
    assert_eq!(Vec::from_iter(inbox.iter().map(Vec::len)), [1, 3, 2, 1, 1]);
    assert!(inbox.into_iter().flatten().filter_map(|item| item.tool_args).eq(arguments.clone()));

    let audit = pages::<AuditRow>(50, |paging| tenant.audit(None, paging));
    assert_eq!(Vec::from_iter(audit.iter().map(Vec::len)), [2, 1, 3, 2]);
    assert!(audit.into_iter().flatten().rev().filter_map(|row| row.tool_args).eq(arguments));
}

#[test]
fn reading_an_unused_directory_writes_nothing() {
    let (tenant, paging) = (Tenant(Sqlite::new()), Paging { limit: 10, cursor: None });
    let caller = CallerDirectory(&tenant.0);

    assert!(tenant.inbox(&staff(&["staff"]), &paging).items.is_empty());
    assert!(tenant.audit(None, &paging).items.is_empty());
    assert!(caller.sessions(&paging).unwrap().items.is_empty());
    assert!(caller.recent(&paging, 10).unwrap().is_empty());
    assert!(TenantDirectory(&tenant.0).readings(&paging).unwrap().items.is_empty());
    assert!(TenantDirectory(&tenant.0).callers("", &paging).unwrap().items.is_empty());
    assert_eq!(TenantDirectory(&tenant.0).oldest().unwrap(), None);
    assert_eq!(caller.grants().unwrap(), []);
    caller.revoke("refund").unwrap();

    assert!(tenant.0.tables().is_empty());
}

#[test]
fn the_calls_of_one_millisecond_are_listed_in_their_order() {
    let tenant = Tenant::with((0..120).map(|index| {
        let mut report = approval(0, "staff");
        let (item, audit) = report.item.as_mut().zip(report.audit.as_mut()).unwrap();
        report.action.index = index;
        item.id = ItemId::Approval(PromptId { task: item.task_id, index });
        (item.action_id, audit.id) = (report.action, report.action);
        report
    }));

    let inbox = pages::<InboxItem>(7, |paging| tenant.inbox(&staff(&["staff"]), paging));
    assert!(inbox.iter().flatten().map(|item| item.action_id.index).eq(0..120));
    let audit = pages::<AuditRow>(7, |paging| tenant.audit(None, paging));
    assert!(audit.iter().flatten().map(|row| row.id.index).eq((0..120).rev()));
}

#[test]
fn erasure_finds_sessions_whose_clocks_were_ahead_and_spares_the_next() {
    let standalone = Listing { listed: false, ..session(NOW + 2000) };
    let deleted = Listing { name: None, ..session(NOW + 3000) };
    for ahead in [session(NOW + 1000), standalone, deleted] {
        for depth in [Depth::Caller, Depth::Tenant] {
            let sqlite = Sqlite::new();
            let caller = CallerDirectory(&sqlite);
            caller.receive(&[session(NOW - 1), ahead.clone()], NOW).unwrap();
            caller.begin_erasure(depth, NOW).unwrap();

            let doomed = caller.continue_erasure(&[]).unwrap().into_iter().map(|(_, it)| it);
            assert!(doomed.eq([session(NOW - 1).address, ahead.address]), "{ahead:?} {depth:?}");
            assert_eq!(caller.receive(&[session(NOW + 1)], NOW).unwrap(), Ack::Taken);
        }
    }
}
