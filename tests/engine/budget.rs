//! Budgets: a model call is made only under a lease that covers its worst case.

use std::rc::Rc;

use crate::harness::*;

/// A request of 2,000 bytes, which may be answered with 1,000 tokens.
fn quote() -> Rc<Quote> {
    let (key, unit) = ("all".into(), Unit::Tokens);
    let meters =
        vec![Charge { unit, key, window_ms: DAY, max: 100_000, amount: 0, is_forced: false }];
    Rc::new(Quote { meters, bytes: 2000, output_tokens: 1000, price: None })
}

#[track_caller]
fn claim(s: &mut Session) -> MeterClaim {
    let output = s.report("model", Report::Quoted(quote())).nothing();
    let Handled::Claim(claim) = output.handled() else { panic!("the call needs no lease") };
    claim.clone()
}

#[track_caller]
fn lease(s: &mut Session, answer: Reserved) -> Output {
    let claim = claim(s);
    s.report("model", Report::Leased(quote(), claim, answer))
}

fn leased(tokens: u64) -> Session {
    let mut s = Session::new().calling();
    assert!(matches!(
        lease(&mut s, Reserved::Granted(vec![tokens])).nothing().handled(),
        Handled::Cleared
    ));
    s
}

#[track_caller]
fn reply(s: &mut Session, usage: Usage) -> Output {
    s.draft(|draft| draft.push_text("Hello"));
    s.complete(Completion { usage: Some(usage), ..completion(&[]) })
}

#[test]
fn a_call_claims_its_worst_case_and_is_stopped_if_that_does_not_fit() {
    let mut s = Session::new().calling();
    assert_eq!(claim(&mut s).reservation.charges[0].amount, 3000);
    lease(&mut s, Reserved::Over(vec![(0, 99_000)]))
        .facts("A: turn_ended(stopped budget), ended(stopped budget)");
}

#[test]
fn later_turns_spend_the_lease_without_asking_until_it_runs_low() {
    let mut s = leased(4000);
    for _ in 0..4 {
        reply(&mut s, tokens(500, 200)).outbox("").skip();
        s.restart().nothing();
        s.say("More").skip();
        if matches!(s.report("model", Report::Quoted(quote())).handled(), Handled::Claim(_)) {
            // 2,800 are spent, and the provider has shown that the request has 500 tokens.
            assert_eq!(s.view().running().unwrap().id(), s.task(4));
            return;
        }
    }
    panic!("the lease was overspent");
}

#[test]
fn what_is_left_goes_back_when_the_lease_ends_or_the_session_is_deleted() {
    let spent = || leased(12_000).after(|s| reply(s, tokens(500, 200)));
    spent().wait_exactly(10 * MINUTE).outbox("correction(700)");
    spent().delete(Depth::Messages).outbox("session(deleted), correction(700)");
}

#[test]
fn the_last_of_a_budget_goes_back_as_soon_as_its_turn_ends() {
    reply(&mut leased(3000), tokens(500, 200)).outbox("correction(700)").skip();
}

#[test]
fn a_failed_attempt_counts_its_input_at_the_most_unless_the_provider_refused_it() {
    for (cause, amount) in [(Cause::Outage, 2000), (Cause::Rate, 0)] {
        let mut s = leased(12_000).after(|s| s.fail(cause)).after(|s| s.cancel(A));
        s.wait(10 * MINUTE).outbox(&format!("correction({amount})"));
    }
}

#[test]
fn a_lease_that_a_restart_leaves_in_doubt_is_neither_spent_nor_given_back() {
    let mut s = leased(12_000).after(|s| reply(s, tokens(500, 200))).submitted(message("More"));
    s.restart().outbox("").skip();
    s.wait(MINUTE).outbox("").skip();
    assert_eq!(claim(&mut s).after, []);
}

#[test]
fn no_call_is_made_while_the_meters_cannot_be_reached() {
    let mut s = Session::new().calling();
    let output = lease(&mut s, Reserved::Undecided)
        .facts("A: attempt_failed(meters retry)")
        .outbox("correction(0)")
        .skip();
    assert!(matches!(output.handled(), Handled::Done));
}

#[test]
fn a_lease_that_arrives_after_a_cancel_is_given_back() {
    let mut s = Session::new().calling();
    let claim = claim(&mut s);
    s.cancel(A).skip();
    s.report("model", Report::Leased(quote(), claim, Reserved::Granted(vec![12_000])))
        .outbox("correction(0)");
}
