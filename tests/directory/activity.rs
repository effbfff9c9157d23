//! A caller's sessions, by their last activity.

use serde_json::{Value, json};
use stayline::directory::{CallerDirectory, Listed, Overview, Paging, Recent};
use stayline::domain::Listing;
use stayline::json::Json;

use crate::sqlite::Sqlite;
use crate::{NOW, pages, session};

/// One page, as the directory last knew it.
pub fn page(sqlite: &Sqlite, paging: &Paging) -> Listed {
    let mut recent = CallerDirectory(sqlite).recent(paging, paging.limit + 1).unwrap();
    let has_more = recent.len() > paging.limit;
    recent.truncate(paging.limit);
    let next = recent.last().filter(|_| has_more).map(|last| last.active.clone());
    Listed { items: recent.into_iter().map(|it| it.overview.item).collect(), next }
}

fn receive(sqlite: &Sqlite, listings: impl IntoIterator<Item = Listing>) {
    CallerDirectory(sqlite).receive(&Vec::from_iter(listings), NOW).unwrap();
}

fn moved(created_at: u64, active_at: u64, last: u64) -> Listing {
    Listing { active_at, last, ..session(created_at) }
}

/// When each session was created, which is also its name.
fn order(sqlite: &Sqlite, limit: usize) -> Vec<u64> {
    let items = pages::<Value>(limit, |paging| page(sqlite, paging)).concat();
    items.iter().map(|item| item["createdAt"].as_u64().unwrap()).collect()
}

fn first(sqlite: &Sqlite) -> Recent {
    CallerDirectory(sqlite).recent(&Paging { limit: 1, cursor: None }, 1).unwrap().remove(0)
}

fn idle(active_at: u64, version: u64) -> Overview {
    let item = Json::of(&json!({ "createdAt": 1, "title": "Order" }));
    Overview { item, titled_by: None, active_at, version, is_idle: true }
}

#[test]
fn the_last_to_move_comes_first_and_pages_lose_none_that_moved_together() {
    let sqlite = Sqlite::new();
    receive(&sqlite, (1..=9).map(session));
    receive(&sqlite, [moved(2, 30, 5), moved(7, 20, 5)]);
    assert_eq!(order(&sqlite, 50), [2, 7, 9, 8, 6, 5, 4, 3, 1]);

    receive(&sqlite, (3..=6).map(|it| moved(it, 40, 5)));
    let whole = order(&sqlite, 50);
    assert_eq!(whole[4..], [2, 7, 9, 8, 1]);
    assert!([1, 2, 3].into_iter().all(|limit| order(&sqlite, limit) == whole));
}

#[test]
fn a_session_that_has_not_been_asked_is_listed_with_what_its_listing_said() {
    let sqlite = Sqlite::new();
    receive(&sqlite, [moved(1, 30, 5)]);
    let Recent { address, overview, .. } = first(&sqlite);
    assert!(address == session(1).address && !overview.is_idle);
    assert_eq!(
        serde_json::from_str::<Value>(overview.item.text()).unwrap(),
        json!({ "name": "1", "createdAt": 1, "title": "", "updatedAt": 30, "awaitsOwner": false })
    );
}

#[test]
fn an_overview_is_kept_until_a_later_listing() {
    let sqlite = Sqlite::new();
    receive(&sqlite, [moved(1, 10, 5)]);
    CallerDirectory(&sqlite).refresh(&mut first(&sqlite), idle(30, 8)).unwrap();
    receive(&sqlite, [session(20), session(1), moved(1, 10, 5)]);
    assert_eq!(first(&sqlite).overview, idle(30, 8));

    // A rename is no activity, and leaves the session where it was.
    receive(&sqlite, [moved(1, 10, 9)]);
    assert!(order(&sqlite, 1) == [1, 20] && !first(&sqlite).overview.is_idle);
}

#[test]
fn an_overview_that_a_listing_overtook_is_not_kept() {
    let sqlite = Sqlite::new();
    receive(&sqlite, [moved(1, 10, 5)]);
    let mut asked = first(&sqlite);
    receive(&sqlite, [moved(1, 40, 9)]);
    CallerDirectory(&sqlite).refresh(&mut asked, idle(30, 8)).unwrap();
    assert!(!first(&sqlite).overview.is_idle);
}

#[test]
fn nothing_brings_a_deleted_session_back() {
    let sqlite = Sqlite::new();
    receive(&sqlite, [session(1), session(2)]);
    let mut asked = first(&sqlite);
    receive(&sqlite, [Listing { name: None, ..moved(2, 40, 9) }, moved(2, 40, 8)]);
    CallerDirectory(&sqlite).refresh(&mut asked, idle(40, 8)).unwrap();
    assert_eq!(order(&sqlite, 5), [1]);
}
