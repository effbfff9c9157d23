//! A tenant's meters and daily totals on real SQLite.

mod sqlite;

use serde_json::{Value, json};
use stayline::directory::{Listed, MeterDirectory, Paging, Totals, UsageDirectory, UsageFilter};
use stayline::domain::{
    Charge, ClaimMode, MeterClaim, ModelName, Reservation, Reserved, Spend, Unit, Usage,
    UsageReport,
};

use self::sqlite::Sqlite;

const NOW: u64 = 1_800_000_000_000;
const DAY: u64 = 86_400_000;

struct Meters(Sqlite, Totals);

impl Meters {
    fn new() -> Self {
        Self(Sqlite::new(), Totals::default())
    }

    fn directory(&self) -> MeterDirectory<'_> {
        MeterDirectory(&self.0, &self.1)
    }

    fn ask(&self, reservation: &Reservation, mode: ClaimMode, now: u64) -> Reserved {
        let claim = MeterClaim { reservation: reservation.clone(), mode, after: Vec::new() };
        self.directory().claim(&claim, now).unwrap()
    }

    fn take(&self, reservation: &Reservation) -> Reserved {
        self.ask(reservation, ClaimMode::Exact, reservation.ends_at)
    }

    fn correct(&self, reservation: &Reservation, version: u64, amount: u64) {
        self.directory().correct(&[reservation.corrected(version, &|_| amount)], NOW).unwrap();
    }

    fn used(&self) -> Vec<u64> {
        let listed = values(self.directory().list(NOW).unwrap());
        listed.iter().map(|it| it["used"].as_u64().unwrap()).collect()
    }
}

fn values(listed: Listed) -> Vec<Value> {
    listed.items.iter().map(|it| serde_json::from_str(it.text()).unwrap()).collect()
}

/// Each charge is a key, an amount and a maximum.
fn reservation(holder: impl ToString, at: u64, charges: &[(&str, u64, u64)]) -> Reservation {
    let charge = |&(key, amount, max): &(&str, u64, u64)| Charge {
        unit: Unit::Amount,
        key: key.into(),
        window_ms: DAY,
        max,
        amount,
        is_forced: false,
    };
    let (holder, charges) = (holder.to_string(), charges.iter().map(charge).collect());
    Reservation { holder, ends_at: at, version: 0, charges }
}

#[test]
fn a_claim_takes_all_its_keys_or_none_and_once() {
    let meters = Meters::new();
    let first = reservation("a", NOW, &[("ada", 6, 100), ("all", 6, 10)]);
    for _ in 0..2 {
        assert_eq!(meters.take(&first), Reserved::Granted(vec![6, 6]));
    }
    let second = reservation("b", NOW, &[("bob", 5, 100), ("all", 5, 10)]);
    assert_eq!(meters.take(&second), Reserved::Over(vec![(1, 6)]));
    let fits = reservation("c", NOW, &[("all", 4, 10)]);
    assert_eq!(meters.ask(&fits, ClaimMode::Peek, NOW), Reserved::Granted(vec![4]));
    let all = json!({ "unit": "amount", "key": "all", "windowMs": DAY, "used": 6, "max": 10 });
    assert_eq!(
        (meters.used(), &values(meters.directory().list(NOW).unwrap())[0]),
        (vec![6, 6], &all)
    );
}

#[test]
fn messages_in_any_order_leave_the_newest_amount() {
    let (meters, it) = (Meters::new(), reservation("a", NOW, &[("all", 6, 10)]));
    meters.correct(&it, 1, 0);
    assert_eq!(meters.take(&it), Reserved::Undecided);
    meters.correct(&it, 3, 6);
    meters.correct(&it, 2, 0);
    assert_eq!(meters.used(), [6]);
    let late = reservation("b", NOW, &[("all", 1, 10)]);
    assert_eq!(meters.ask(&late, ClaimMode::Exact, NOW + 1), Reserved::Undecided);
}

#[test]
fn slices_shrink_as_a_meter_fills() {
    let meters = Meters::new();
    let slices = Vec::from_iter((0..).map_while(|holder| {
        match meters.ask(&reservation(holder, NOW, &[("all", 10, 400)]), ClaimMode::Slice, NOW) {
            Reserved::Granted(amounts) => Some(amounts[0]),
            _ => None,
        }
    }));
    assert!(
        slices[0] == 40 && slices.is_sorted_by(|a, b| a >= b) && slices[slices.len() - 1] <= 11
    );
    assert!((391..=400).contains(&slices.iter().sum::<u64>()));
}

#[test]
fn a_late_copy_of_a_refused_slice_holds_nothing() {
    let meters = Meters::new();
    let (first, late) =
        (reservation(0, NOW, &[("all", 10, 10)]), reservation(1, NOW, &[("all", 10, 10)]));
    meters.take(&first);
    assert!(matches!(meters.ask(&late, ClaimMode::Slice, NOW), Reserved::Over(_)));
    meters.correct(&first, 1, 0);
    assert_eq!(meters.ask(&late, ClaimMode::Slice, NOW), Reserved::Undecided);
    assert_eq!(meters.used().iter().sum::<u64>(), 0);
}

#[test]
fn the_window_rolls_exactly_whatever_is_remembered_or_swept() {
    for seed in 0..20 {
        let (mut rng, mut meters, mut now) = (fastrand::Rng::with_seed(seed), Meters::new(), NOW);
        let mut counted: Vec<Reservation> = Vec::new();
        for holder in 0..300 {
            now += rng.u64(..DAY / 20);
            let key = ["a", "b"][rng.usize(..2)];
            let claim = reservation(holder, now, &[(key, rng.u64(..30), 100)]);
            let live =
                counted.iter().filter(|it| it.ends_at + DAY > now && it.charges[0].key == key);
            let (used, amount) =
                (live.map(|it| it.charges[0].amount).sum(), claim.charges[0].amount);
            if used + amount > 100 {
                assert_eq!(meters.take(&claim), Reserved::Over(vec![(0, used)]), "seed {seed}");
            } else {
                assert_eq!(meters.take(&claim), Reserved::Granted(vec![amount]), "seed {seed}");
                counted.push(claim);
            }
            match rng.u8(..20) {
                0 => meters.1 = Totals::default(),
                1 => drop(meters.directory().sweep(now).unwrap()),
                2..8 => {
                    let back = counted.len().saturating_sub(rng.usize(1..25));
                    counted[back] = counted[back].corrected(holder + 1, &|it| it.amount / 2);
                    meters.directory().correct(&counted[back..=back], now).unwrap();
                }
                _ => {}
            }
        }
        assert_eq!(meters.directory().sweep(now + DAY).unwrap(), None);
        assert!(meters.0.tables().is_empty());
    }
}

#[test]
fn a_claim_costs_the_same_on_a_busy_meter() {
    let cost = |size: u64| {
        let meters = Meters::new();
        for holder in 0..=size {
            meters.0.cost.take();
            meters.take(&reservation(holder, NOW + holder, &[("all", 1, 1 << 40)]));
        }
        meters.0.cost.take()
    };
    assert_eq!(cost(10), cost(5000));
}

#[test]
fn totals_are_by_day_and_count_each_report_once() {
    let sqlite = Sqlite::new();
    let report = |version, at, microdollars| {
        let model = Some(ModelName { provider: "openai".into(), model: "m.1".into() });
        let usage = Usage { input: 10, cached: 4, output: 2, microdollars, ..Usage::default() };
        let (source, actor_id) = ("session".into(), "ada".into());
        UsageReport { source, version, at, actor_id, spends: vec![Spend { model, usage }] }
    };
    let reports = [report(1, NOW, Some(7)), report(2, NOW + 1, None), report(3, NOW + DAY, None)];
    for _ in 0..2 {
        UsageDirectory(&sqlite).receive(&reports, NOW).unwrap();
    }
    let page = |by_caller, days| {
        let paging = Paging { limit: 10, cursor: None };
        values(UsageDirectory(&sqlite).page(UsageFilter { by_caller, days }, &paging).unwrap())
    };
    let today = NOW - NOW % DAY;
    let total = json!({
        "day": "2027-01-15", "provider": "openai", "model": "m.1", "turns": 2, "inputTokens": 20,
        "cachedTokens": 8, "cacheWriteTokens": 0, "outputTokens": 4, "microdollars": 7,
    });
    assert_eq!(page(false, (today, today)), [total]);
    let by_caller = page(true, (0, today + DAY));
    assert_eq!(Vec::from_iter(by_caller.iter().map(|it| &it["day"])), ["2027-01-16", "2027-01-15"]);
    assert!(by_caller[0]["actorId"] == "ada" && by_caller[0].get("microdollars").is_none());
}
