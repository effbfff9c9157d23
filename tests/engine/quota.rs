//! Quotas: looked at before anyone is asked, reserved before a dispatch, and given back.

use std::time::Duration;

use crate::harness::*;

fn limited(over: Option<&str>, terms: Terms) -> Terms {
    let quota = Quota::new("refunds", 100, 500, Duration::from_millis(DAY));
    Terms { quotas: vec![Quota { over: over.map(String::from), ..quota }], ..terms }
}

fn granted() -> Reserved {
    Reserved::Granted(vec![100])
}

fn full() -> Reserved {
    Reserved::Over(vec![(0, 450)])
}

fn reserving() -> Session {
    Session::new().checking(&[PAY]).prepared(limited(None, write())).granted()
}

fn running() -> Session {
    reserving().after(|s| s.reserved(A0, granted()))
}

#[test]
fn a_write_is_dispatched_only_once_its_quotas_are_reserved() {
    let mut s = Session::new().checking(&[PAY]).prepared(limited(None, write()));
    s.claimed(A0, GRANTED).facts("A: claimed(0), reserving(0)").effects("reserve(A0 exact)");
    s.reserved(A0, granted())
        .facts("A: dispatched(0)")
        .outbox("action(A0 executing)")
        .effects("run(A0)");
    s.ran(A0, returned("Paid")).outbox("action(A0 confirmed), release(A0 subject spent)").skip();
}

#[test]
fn no_one_is_asked_about_a_write_that_has_no_room() {
    let mut s = Session::new().checking(&[PAY]);
    s.checked(A0, limited(None, owner_write())).facts("A: prepared(0)").effects("reserve(A0 peek)");
    let output = s
        .reserved(A0, full())
        .facts("A: over_quota(0), settled(0 rejected), attempted(reply)")
        .outbox("action(A0 rejected)")
        .effects("model(A)");
    assert_eq!(output.rejection(), Some(Rejection::OverQuota));
}

#[test]
fn past_its_max_a_write_goes_to_its_role_and_then_counts() {
    let terms = || limited(Some("manager"), write());
    let s = Session::new().checking(&[PAY]).prepared(terms()).granted();
    let mut s = s.after(|s| s.reserved(A0, full())).after(|s| s.reserved(A0, granted()));
    let output = s.claimed(A0, GRANTED).skip();
    let item = output.report().item.clone().unwrap();
    assert_eq!((item.role.unwrap(), item.over_quota[0].used), ("manager".into(), 450));
    s.approve_as(&max(), A0, true).skip();
    s.checked(A0, terms()).effects("reserve(A0 exact)").skip();
    assert!(s.meter_claim(A0).reservation.charges[0].is_forced);
    s.reserved(A0, granted()).effects("run(A0)").skip();
}

#[test]
fn an_approval_given_while_there_was_room_does_not_cover_an_excess() {
    let terms = || limited(Some("staff"), staff_write());
    let s = Session::new().checking(&[PAY]).prepared(terms()).after(|s| s.reserved(A0, granted()));
    let mut s = s.granted().granted().after(|s| s.approve(A0, true)).prepared(terms());
    s.reserved(A0, full()).skip();
    s.reserved(A0, granted()).facts("A: prompted(0 staff)").skip();
}

#[test]
fn a_failed_write_gives_its_amount_back() {
    running()
        .ran(A0, ToolOutcome::Refused(text("No funds")))
        .outbox("action(A0 failed), release(A0 subject spent), correction(0)")
        .skip();
}

#[test]
fn an_unknown_write_counts_until_it_is_absent_and_again_if_it_turns_up() {
    let mut s = running();
    s.wait(MINUTE).outbox("action(A0 unknown inbox)").skip();
    let mut s = s.replied("Unclear").after(|s| s.wait(2 * MINUTE));
    s.rule(A0, ReconcileResult::Absent)
        .outbox("action(A0 absent), release(A0 subject reuse), correction(0)")
        .skip();
    s.ran(A0, returned("Paid")).outbox("action(A0 confirmed), correction(100)").skip();
}

#[test]
fn a_reservation_that_a_restart_or_a_cancel_cuts_off_is_given_back() {
    let mut s = reserving();
    let first = s.meter_claim(A0).reservation.clone();
    s.restart().skip();
    s.checked(A0, limited(None, write())).effects("reserve(A0 exact)").skip();
    assert_eq!(s.meter_claim(A0).after, [first.corrected(1, &|_| 0)]);
    assert_ne!(s.meter_claim(A0).reservation.holder, first.holder);
    s.cancel(A)
        .outbox("action(A0 canceled), release(A0 subject unused), correction(0), correction(0)")
        .skip();
    s.reserved(A0, granted()).nothing();
}

#[test]
fn a_grant_that_comes_late_or_never_dispatches_nothing() {
    let mut s = reserving();
    s.now += 11 * SECOND;
    s.reserved(A0, granted()).nothing();
    for _ in 1..8 {
        s.wait(30 * SECOND).effects("check(A0)");
        s.checked(A0, limited(None, write())).effects("reserve(A0 exact)").skip();
        s.reserved(A0, Reserved::Undecided).nothing();
    }
    s.wait(30 * SECOND).skip();
    s.checked(A0, limited(None, write())).tells("could not make sure").skip();
}
