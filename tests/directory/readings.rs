//! What support has read, and how it finds callers.

use serde_json::Value;
use stayline::directory::{Reading, TenantDirectory};

use crate::sqlite::Sqlite;
use crate::{NOW, pages};

fn note(tenant: &TenantDirectory, at: u64, actor: &str) {
    let (id, actor_id, session) = (format!("{actor}{at}"), actor.into(), Some("orders".into()));
    tenant.note(&Reading { id, at, actor_id, session, ..Reading::default() }).unwrap();
}

fn readings(tenant: &TenantDirectory) -> Vec<Reading> {
    pages(2, |paging| tenant.readings(paging).unwrap()).concat()
}

#[test]
fn each_reading_is_kept_once_and_listed_newest_first_until_it_expires() {
    let tenant = TenantDirectory(&Sqlite::new());
    [3, 1, 4, 1, 5, 2].into_iter().for_each(|at| note(&tenant, at, "ada"));
    assert!(readings(&tenant).iter().map(|it| it.at).eq([5, 4, 3, 2, 1]));
    assert_eq!(tenant.oldest().unwrap(), Some(1));

    tenant.sweep(3).unwrap();
    assert!(readings(&tenant).iter().map(|it| it.at).eq([5, 4, 3]));
}

#[test]
fn erasing_a_caller_takes_their_sessions_names_and_erasing_the_tenant_takes_all() {
    let tenant = TenantDirectory(&Sqlite::new());
    note(&tenant, 1, "ada");
    note(&tenant, 2, "bob");
    tenant.strip("ada", NOW).unwrap();
    assert!(readings(&tenant).iter().map(|it| it.session.as_deref()).eq([Some("orders"), None]));

    tenant.continue_erasure(&[], NOW).unwrap();
    assert!(readings(&tenant).is_empty());
}

#[test]
fn callers_are_found_by_the_start_of_their_ids() {
    let tenant = TenantDirectory(&Sqlite::new());
    let all = ["a", "a%b", "a.b", "ada", "adam", "aé", "a🦀", "b", "émile"];
    all.iter().rev().for_each(|actor| assert_eq!(tenant.enrol(actor).unwrap(), None));
    for start in ["", "a", "ada", "a%", "a.", "é", "A", "z"] {
        for limit in [1, 2, 50] {
            let found = pages::<Value>(limit, |paging| tenant.callers(start, paging).unwrap());
            let found = Vec::from_iter(found.iter().flatten().map(|it| &it["actorId"]));
            let due = Vec::from_iter(all.into_iter().filter(|it| it.starts_with(start)));
            assert_eq!(found, due, "{start:?}, {limit} at a time");
        }
    }
}
