//! A session's title and grants, and what its owner's list is told of its activity.

use crate::harness::*;

#[track_caller]
fn rename(s: &mut Session, title: Option<&str>) -> Output {
    s.send(CallerCommand::Rename(title.map(Into::into)))
}

fn title(s: &Session) -> String {
    s.view().title().unwrap().0
}

#[test]
fn the_title_is_the_first_message_until_it_is_renamed() {
    let mut s = Session::new().turn("  Where is\nmy order?", "Here").turn("Thanks", "Bye");
    assert_eq!(title(&s), "Where is my order?");
    rename(&mut s, Some("Order")).outbox("session(listed)");
    rename(&mut s, Some("Order")).nothing();
    s.restart().nothing();
    assert_eq!(title(&s), "Order");
    rename(&mut s, None).outbox("session(listed)");
    assert_eq!(title(&s), "Where is my order?");
}

#[test]
fn a_rename_is_not_activity_and_creates_no_session() {
    rename(&mut Session::new(), Some("Order")).refused(Error::NotFound);
    let mut s = Session::new().turn("Hi", "Hello").after(|s| s.wait(DAY));
    rename(&mut s, Some("Order")).skip();
    assert_eq!(s.view().activity(), (START, true));
    s.send_as(&sam(), CallerCommand::Rename(None)).refused(Error::NotFound);
}

#[test]
fn a_title_goes_with_its_session_even_while_a_write_is_kept() {
    let mut s = Session::new().writing().after(|s| rename(s, Some("Secret")));
    s.delete(Depth::Messages).skip();
    assert!(!s.is_erased() && !s.stores("Secret"));
    rename(&mut s, Some("Secret")).refused(Error::NotFound);
}

#[test]
fn only_a_turn_that_ends_a_pause_tells_the_list() {
    const TURN: &str = "accepted, turn_began, user_message(Hi), attempted(reply)";
    let mut s = Session::new().turn("Hi", "Hello").after(|s| s.wait(ACTIVE_MS - 1));
    s.say("Hi").facts(&format!("B: {TURN}")).effects("model(B)");
    let mut s = s.replied("Hello").after(|s| s.wait(ACTIVE_MS));
    s.say("Hi").facts(&format!("C: {TURN}")).outbox("session(listed)").effects("model(C)");
    assert_eq!(s.view().activity(), (s.now, false));
}

#[test]
fn a_revoked_grant_is_asked_for_again() {
    let mut s = Session::new().awaiting_owner();
    s.answer(A0, Answer::Allow(GrantScope::Session)).skip();
    let mut s = s.prepared(owner_write()).granted().finished(returned("Paid")).replied("Done");
    s.send(CallerCommand::Revoke("look".into())).nothing();
    assert_eq!(s.view().grants().len(), 1);
    s.send(CallerCommand::Revoke("pay".into()));
    s.restart().nothing();
    s.checking(&[PAY]).checked(B0, owner_write()).facts("B: prepared(0), prompted(0 permission)");
}
