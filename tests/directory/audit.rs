//! Finding audit rows, and expiring them.

use stayline::directory::{AuditFilter, Listed, Paging, TenantDirectory};
use stayline::domain::{ActionReport, AuditRow, AuditStep, Outcome, Settlement};
use stayline::json::Json;

use crate::sqlite::Cost;
use crate::{NOW, Tenant, approval, request};

/// When row 0 was requested. Each later row is a millisecond newer.
const FIRST: u64 = NOW - 100_000;

/// Sets one filter.
type Filter = fn(&mut AuditFilter);
/// Whether a filter finds the row with this number.
type Finds = fn(u64) -> bool;

/// A settled write. Each of its fields follows its number with a period of its own.
fn row(number: u64) -> ActionReport {
    let arguments =
        format!(r#"{{"order":{},"notes":[{{"text":"Parcel {number}."}}]}}"#, 7_000_000 + number);
    let actor = format!("customer{}", number % 3);
    let mut report = request(number, "staff", &actor, Json::parse(&arguments).unwrap());
    let audit = report.audit.as_mut().unwrap();
    let approvers = [format!("first{}", number % 4), format!("last{}", number % 11)];
    let step = |by| AuditStep { kind: "approved".into(), by: Some(by), ..AuditStep::default() };
    audit.steps = approvers.clone().map(step).into();
    audit.decided_by = approvers.into_iter().next_back();
    audit.subject = Some(format!("order{}", number % 13));
    audit.tool_name = format!("tool{}", number % 5);
    let outcome = if number.is_multiple_of(7) { Outcome::Failed } else { Outcome::Confirmed };
    settled(ActionReport { item: None, ..report }, outcome, FIRST + number)
}

fn settled(mut report: ActionReport, outcome: Outcome, at: u64) -> ActionReport {
    let audit = report.audit.as_mut().unwrap();
    audit.outcome = outcome.name().into();
    audit.settlements.push(Settlement {
        outcome,
        at,
        source: "tool".into(),
        by: None,
        reason: None,
    });
    report
}

fn text(text: &str) -> Option<String> {
    Some(text.into())
}

impl Tenant {
    fn page(&self, set: impl Fn(&mut AuditFilter), paging: &Paging) -> Listed {
        let mut filter = AuditFilter::default();
        set(&mut filter);
        TenantDirectory(&self.0).audit(&filter, paging).unwrap()
    }

    /// The number of each row that passes, oldest first. A page may be empty and have a next.
    fn found(&self, set: impl Fn(&mut AuditFilter), limit: usize) -> Vec<u64> {
        let (mut numbers, mut paging) = (Vec::new(), Paging { limit, cursor: None });
        loop {
            let Listed { items, next } = self.page(&set, &paging);
            assert!(items.len() <= limit);
            let rows = items.iter().map(|it| serde_json::from_str::<AuditRow>(it.text()).unwrap());
            numbers.extend(rows.map(|row| row.task_id.seq));
            paging.cursor = next;
            if paging.cursor.is_none() {
                numbers.reverse();
                return numbers;
            }
        }
    }

    /// What a page costs, once an earlier one has made its index.
    fn cost(&self, set: impl Fn(&mut AuditFilter)) -> Cost {
        let paging = Paging { limit: 20, cursor: None };
        self.page(&set, &paging);
        self.0.cost.take();
        self.page(&set, &paging);
        self.0.cost.take()
    }

    fn receive(&self, reports: impl IntoIterator<Item = ActionReport>) {
        TenantDirectory(&self.0).receive(&Vec::from_iter(reports)).unwrap();
    }

    fn sweep(&self, cutoff: u64) -> bool {
        TenantDirectory(&self.0).sweep(cutoff).unwrap()
    }
}

const FILTERS: [(&str, Filter, Finds); 7] = [
    ("subject", |it| it.subject = text("order2"), |n| n % 13 == 2),
    ("requester", |it| it.requested_by = text("customer1"), |n| n % 3 == 1),
    ("an earlier approver", |it| it.approver = text("first3"), |n| n % 4 == 3),
    ("the last approver", |it| it.approver = text("last5"), |n| n % 11 == 5),
    ("tool", |it| it.tool = text("tool4"), |n| n % 5 == 4),
    ("outcome", |it| it.outcome = text("failed"), |n| n % 7 == 0),
    (
        "time",
        |it| (it.from, it.to) = (Some(FIRST + 100), Some(FIRST + 400)),
        |n| (100..=400).contains(&n),
    ),
];

#[test]
fn each_filter_and_each_pair_finds_its_rows_and_no_others() {
    let tenant = Tenant::with((0..450).map(row));
    for (place, (name, set, finds)) in FILTERS.into_iter().enumerate() {
        let due = Vec::from_iter((0..450).filter(|n| finds(*n)));
        for limit in [1, 7, 200] {
            assert_eq!(tenant.found(set, limit), due, "{name}, {limit} at a time");
        }
        for (other, also, also_finds) in FILTERS.into_iter().skip(place + 1) {
            if !(name.ends_with("approver") && other.ends_with("approver")) {
                let both = |it: &mut AuditFilter| [set, also].iter().for_each(|set| set(it));
                let due = Vec::from_iter(due.iter().copied().filter(|n| also_finds(*n)));
                assert_eq!(tenant.found(both, 7), due, "{name} and {other}");
            }
        }
    }
}

#[test]
fn a_search_finds_part_of_a_value_in_any_case_and_takes_no_wildcard() {
    let tenant = Tenant::with((0..30).map(row));
    let search = |words| tenant.found(|it| it.search = text(words), 5);
    assert_eq!(search("pARCEL 17."), [17]);
    assert_eq!(search("700002"), Vec::from_iter(20..30));
    for words in ["notes", "tool", "customer", "%", "P_rcel", "\"", "'"] {
        assert!(search(words).is_empty(), "{words}");
    }
}

#[test]
fn a_search_goes_on_past_the_pages_that_find_nothing() {
    let tenant = Tenant::with((0..2100).map(row));
    // Either side of where a page stops looking.
    for number in [0, 99, 100, 1099, 1100, 2099] {
        assert_eq!(tenant.found(|it| it.search = Some(format!("parcel {number}.")), 20), [number]);
    }
}

#[test]
fn a_filter_follows_the_rows_that_come_and_change_after_its_first_use() {
    let tenant = Tenant::with([row(0), approval(3, "staff")]);
    FILTERS.into_iter().for_each(|(_, set, _)| drop(tenant.found(set, 5)));
    assert_eq!(tenant.found(|it| it.outcome = text("awaiting_approval"), 5), [3]);

    let waited = approval(3, "staff");
    tenant.receive([ActionReport { version: 2, action: waited.action, ..row(3) }, row(7)]);
    assert_eq!(tenant.found(|it| it.approver = text("first3"), 5), [3, 7]);
    assert!(tenant.found(|it| it.outcome = text("awaiting_approval"), 5).is_empty());
}

#[test]
fn what_is_erased_cannot_be_found() {
    let tenant = Tenant::with((0..3).map(row));
    FILTERS.into_iter().for_each(|(_, set, _)| drop(tenant.found(set, 5)));
    TenantDirectory(&tenant.0).strip("customer2", NOW).unwrap();
    assert_eq!(tenant.found(|it| it.search = text("parcel"), 5), [0, 1]);
    assert!(tenant.found(|it| it.subject = text("order2"), 5).is_empty());

    TenantDirectory(&tenant.0).continue_erasure(&[], NOW).unwrap();
    assert!(tenant.0.query("SELECT * FROM approvers", &[]).unwrap().is_empty());
}

#[test]
fn a_filtered_page_costs_the_same_among_a_hundred_thousand_rows_as_among_a_thousand() {
    let misses: [(&str, Filter); 5] = [
        ("no such subject", |it| it.subject = text("none")),
        ("no such requester", |it| it.requested_by = text("none")),
        ("no such approver", |it| it.approver = text("none")),
        ("no such tool", |it| it.tool = text("none")),
        ("no such outcome", |it| it.outcome = text("absent")),
    ];
    let filters = FILTERS.map(|(name, set, _)| (name, set)).into_iter().chain(misses);
    let tenant = Tenant::with((0..1000).map(row));
    let measure = || {
        let costs = filters.clone().map(|(name, set)| (name, tenant.cost(set)));
        let search = ("a search that finds nothing", tenant.cost(|it| it.search = text("none")));
        Vec::from_iter(costs.chain([search]))
    };
    // Each new index has SQLite compile its statements again.
    measure();
    let small = measure();
    // Older rows, so that the same pages are read. Copying is much quicker than receiving them.
    let copy = "WITH RECURSIVE ages (age) AS (SELECT 1 UNION ALL SELECT age + 1 FROM ages WHERE age < 99), \
        rows AS MATERIALIZED (SELECT * FROM @) INSERT INTO @ SELECT $ FROM ages, rows";
    let key = "format('%015d', substr(key, 1, 15) - 1000 * age) || substr(key, 16)";
    for (table, columns) in
        [("actions", "#, actor, version, place, audit"), ("approvers", "approver, #")]
    {
        let copy = copy.replace('@', table).replace('$', &columns.replace('#', key));
        tenant.0.query(&copy, &[]).unwrap();
    }
    assert_eq!(tenant.0.query("SELECT count(*) FROM actions", &[]).unwrap(), [[100_000.into()]]);

    let large = measure();
    large.iter().for_each(|(name, cost)| println!("{name}: {cost:?}"));
    assert_eq!(small, large);
}

#[test]
fn only_rows_that_were_settled_before_the_cutoff_expire() {
    let cutoff = FIRST + 50;
    let unaudited = |number| ActionReport { audit: None, ..approval(number, "staff") };
    let tenant = Tenant::with([
        row(0),
        ActionReport { item: None, ..unaudited(1) },
        approval(2, "staff"),
        unaudited(3),
        ActionReport { item: None, ..approval(4, "staff") },
        settled(row(5), Outcome::Unknown, FIRST + 5),
        settled(row(6), Outcome::Confirmed, cutoff),
        row(49),
        row(50),
    ]);
    assert_eq!(tenant.found(|it| it.approver = text("first0"), 5), [0]);
    assert_eq!(TenantDirectory(&tenant.0).oldest().unwrap(), Some(FIRST));

    assert!(!tenant.sweep(cutoff));
    assert_eq!(tenant.found(|_| {}, 5), [2, 4, 5, 6, 50]);
    assert_eq!(tenant.numbers(&crate::staff(&["staff"]), 5), [2, 3]);
    assert_eq!(TenantDirectory(&tenant.0).oldest().unwrap(), Some(FIRST + 2));
    assert_eq!(tenant.0.query("SELECT count(*) FROM approvers", &[]).unwrap(), [[6.into()]]);
}

#[test]
fn a_sweep_takes_a_batch_and_says_whether_there_is_more() {
    let tenant = Tenant::with((0..700).map(row));
    assert_eq!([tenant.sweep(NOW), tenant.sweep(NOW)], [true, false]);
    assert_eq!(TenantDirectory(&tenant.0).oldest().unwrap(), None);
}
