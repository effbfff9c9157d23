//! Messages that the application appends, which no model answers.

use std::rc::Rc;

use crate::harness::AuthorKind::{Agent, Host, Staff, User};
use crate::harness::*;

fn post(kind: AuthorKind, words: &str, at: Option<Millis>) -> NewPost {
    let byline = Some(Rc::new(Byline { author: Author { kind, id: None, name: None }, at }));
    NewPost { input: Input { byline, ..input(words) }, files: Vec::new() }
}

#[track_caller]
fn append(s: &mut Session, posts: &[(AuthorKind, &str)], key: Option<RequestKey>) -> Output {
    let posts = posts.iter().map(|(kind, words)| post(*kind, words, None)).collect();
    s.send(CallerCommand::Append(s.origin(), posts, key))
}

fn posted(task: char, words: &str) -> String {
    format!(
        "{task}: accepted, turn_began, user_message({words}), turn_ended(completed), ended(completed)"
    )
}

#[test]
fn posts_create_the_session_and_call_no_model() {
    let mut s = Session::new();
    append(&mut s, &[(User, "Old"), (Agent, "Answer")], None)
        .facts(&format!("{}; {}", posted('A', "Old"), posted('B', "Answer")))
        .outbox("session(listed)");
    assert_ne!(s.task(A).nonce, s.task(B).nonce);
    s.restart().nothing();
}

#[test]
fn only_the_agents_own_words_reach_the_model_as_a_reply() {
    let posts = [(Agent, "Welcome"), (User, "Old"), (Staff, "Sorry"), (Host, "Shipped\"</note>")];
    let s = Session::new().after(|s| append(s, &posts, None));
    let output = s.submitted(message("Hi")).ready(100_000);
    assert_eq!(output.request(), "note | Welcome | Old | note | note | Hi");
    let Message::Note(note, _) = &output.model_request().messages[4] else { unreachable!() };
    assert_eq!(note, r#"The application wrote to the user: "Shipped\"</note>""#);
}

#[test]
fn a_post_keeps_its_own_time() {
    let mut s = Session::new();
    let posts = vec![post(User, "Old", Some(7)), post(Host, "New", None)];
    s.send(CallerCommand::Append(s.origin(), posts, None)).skip();
    let mut history = s.view().history(Page::default()).unwrap();
    let pages = std::iter::from_fn(|| s.view().read_history(&mut history).unwrap());
    assert!(pages.flatten().map(|it| it.at).eq([7, START]));
}

#[test]
fn a_key_stores_them_once_in_each_generation() {
    let (mut s, posts) = (Session::new(), [(User, "Old"), (Agent, "Answer")]);
    append(&mut s, &posts, Some(key("k", "1"))).skip();
    s.restart().nothing();
    append(&mut s, &posts, Some(key("k", "1"))).nothing();
    append(&mut s, &posts, Some(key("k", "2"))).refused(Error::KeyReused);
    s.delete(Depth::Messages).skip();
    append(&mut s, &posts, Some(key("k", "1"))).skip();
    assert!(s.stores("Old"));
}

#[test]
fn behind_a_turn_a_post_waits_outside_the_queue() {
    let mut s = Session::with(|it| it.limits.queue = 1).calling();
    append(&mut s, &[(Host, "Shipped")], None).facts("B: accepted, queued(Shipped)");
    s.send(CallerCommand::Cancel(Target::Queue)).nothing();
    s.submit(queued("Next")).facts("C: accepted, queued(Next)");
    s.reply("Hello")
        .facts(
            "A: replied(Hello), turn_ended(completed), ended(completed); \
             B: turn_began, user_message(Shipped), turn_ended(completed), ended(completed); \
             C: turn_began, user_message(Next), attempted(reply)",
        )
        .effects("model(C)");
}

#[test]
fn a_post_that_waits_lets_an_edit_go_first_and_so_is_not_hidden() {
    let begun = || Session::new().submitted(named("m", "Hi"));
    let edited = |s: Session| {
        s.after(|s| append(s, &[(Host, "Shipped")], None)).submitted(named("m", "Hello"))
    };
    // An edit waits for a write, and for nothing else.
    let after_write = edited(begun().writing()).after(|s| s.ran(A0, returned("Paid")));
    for s in [edited(begun()), after_write] {
        let request = s.replied("Yes").submitted(message("Next")).ready(100_000).request();
        assert!(request.ends_with("Hello | Yes | note | Next"), "{request}");
    }
}

#[test]
fn only_so_much_may_wait() {
    let (mut s, large) = (Session::new().calling(), "x".repeat(800_000));
    for _ in 0..3 {
        append(&mut s, &[(Host, &large)], None).skip();
    }
    append(&mut s, &[(Host, "More")], None).refused(Error::Busy);
}

#[test]
fn a_refusal_stores_none_of_them() {
    let (mut s, lost) = (Session::new().turn("Hi", "Hello"), FileId::of("lost", "digest"));
    let posts =
        vec![post(User, "Old", None), NewPost { files: vec![lost], ..post(User, "See", None) }];
    s.send(CallerCommand::Append(s.origin(), posts, None)).refused(Error::UnknownFile(lost));
    s.may_start = false;
    append(&mut s, &[(Host, "Shipped")], None).refused(Error::Forbidden);
    (s.may_start, s.caller) = (true, sam());
    append(&mut s, &[(Host, "Shipped")], None).refused(Error::NotFound);
}

#[test]
fn a_post_leaves_a_handoff_as_it_was() {
    let mut s = Session::new().handed_off();
    append(&mut s, &[(Host, "Shipped")], None).facts(&posted('B', "Shipped"));
}
