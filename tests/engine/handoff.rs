//! Handing a conversation to staff, and getting it back.

use crate::harness::*;

const CLAIM: u64 = 30 * MINUTE;
const QUIET: u64 = 15 * MINUTE;

const OPEN: &str = "action(A0 unaudited inbox)";
const CLOSED: &str = "action(A0 unaudited)";
const RESUMES: &str = "turn_began, reported(0), resumed, attempted(reply)";

const TAKEN: Error = Error::Conflict("someone else has claimed this conversation");
const OVER: Error = Error::Conflict("this conversation is back with the agent");

fn claim() -> HandoffCommand {
    HandoffCommand::Claim(Some("Sam".into()))
}

fn words(words: &str) -> HandoffCommand {
    HandoffCommand::Say(NewPost { input: input(words), files: Vec::new() }, None)
}

fn keyed(words: &str) -> HandoffCommand {
    let post = NewPost { input: input(words), files: Vec::new() };
    HandoffCommand::Say(post, Some(key("k", words)))
}

fn held() -> Session {
    Session::new().handed_off().after(|s| s.staff(&sam(), claim()))
}

fn answered() -> Session {
    held().after(|s| s.staff(&sam(), words("Sorry")))
}

fn item(s: &Session, by: &Caller, page: Page) -> Result<ItemView> {
    s.view().item(by, ItemId::Handoff(s.action(A0)), page)
}

#[test]
fn it_ends_the_turn_with_no_model_call_and_opens_an_item() {
    let mut s = Session::new().reading();
    let output = s
        .ran(A0, to_staff())
        .facts("A: handoff(0 opened), deferred(0), turn_ended(completed)")
        .outbox(OPEN);
    let item = output.report().item.as_ref().unwrap();
    assert_eq!((item.kind, item.role.as_deref()), (ItemKind::Handoff, Some("staff")));
    assert_eq!((item.summary.as_deref(), item.expires_at), (Some("Upset"), Some(START + CLAIM)));
    s.restart().nothing();
}

#[test]
fn the_owners_messages_are_stored_and_counted_and_call_no_model() {
    let mut s = Session::new().handed_off();
    let output = s
        .say("Hello?")
        .facts(
            "A: handoff(0 heard); \
             B: accepted, turn_began, user_message(Hello?), turn_ended(completed), ended(completed)",
        )
        .outbox(OPEN);
    assert_eq!(output.report().item.as_ref().unwrap().unanswered, Some(1));
}

#[test]
fn one_person_claims_it_and_the_others_can_do_nothing() {
    let mut s = Session::new().handed_off();
    s.staff(&sam(), words("Hi")).refused(Error::Conflict("claim this conversation first"));
    let output = s.staff(&sam(), claim()).facts("A: handoff(0 claimed)").outbox(OPEN);
    assert_eq!(output.report().item.as_ref().unwrap().claimed_by.as_deref(), Some("sam"));
    s.staff(&sam(), claim()).nothing();
    for command in [claim(), words("Hi"), HandoffCommand::Release] {
        s.staff(&sue(), command).refused(TAKEN);
    }
    assert!(item(&s, &sam(), Page::default()).is_ok());
    assert!(matches!(item(&s, &sue(), Page::default()), Err(Error::NotFound)));
}

#[test]
fn it_is_not_there_for_another_role_another_tenant_or_its_owner() {
    let mut s = Session::new().handed_off();
    for by in [max(), Caller { tenant_id: "mall".into(), ..sam() }, person("ada", &["staff"])] {
        s.staff(&by, claim()).refused(Error::NotFound);
        assert!(matches!(item(&s, &by, Page::default()), Err(Error::NotFound)));
    }
}

#[test]
fn a_single_user_is_their_own_staff() {
    let mut s = Session::with(|it| it.single_user = true).reading();
    assert_eq!(s.ran(A0, to_staff()).skip().report().item.as_ref().unwrap().role, None);
    s.staff(&ada(), claim()).facts("A: handoff(0 claimed)").outbox(OPEN);
}

#[test]
fn the_holder_speaks_under_their_own_name_and_once_for_each_key() {
    let mut s = held();
    let output = s
        .staff(&sam(), keyed("Sorry"))
        .facts("A: turn_began, user_message(Sorry), turn_ended(completed), handoff(0 answered)")
        .outbox(OPEN);
    let author = output.stored().find_map(|fact| fact.post()?.author()).unwrap();
    let (id, name) = (Some("sam".into()), Some("Sam".into()));
    assert_eq!(*author, Author { kind: AuthorKind::Staff, id, name });
    s.staff(&sam(), keyed("Sorry")).nothing();
    s.staff(&sam(), keyed("Other")).refused(Error::KeyReused);
    s.staff(&sam(), HandoffCommand::Release).skip();
    s.restart().nothing();
    s.staff(&sam(), keyed("Sorry")).nothing();
    s.staff(&sam(), words("Late")).refused(OVER);
}

#[test]
fn a_message_that_is_too_long_is_refused() {
    let mut s = held();
    s.staff(&sam(), words(&"x".repeat(16 * 1024 + 1)))
        .refused(Error::Unfit("text is longer than 16384 bytes".into()));
    s.staff(&sam(), words(&"x".repeat(16 * 1024))).skip();
}

#[test]
fn staff_wait_for_the_calls_that_began_beside_it() {
    let mut s = Session::new()
        .checking(&[LOOK, LOOK])
        .after(|s| s.checked(A0, read()))
        .after(|s| s.checked(A1, read()))
        .finished(to_staff())
        .after(|s| s.staff(&sam(), claim()));
    s.staff(&sam(), words("Hi")).refused(Error::Busy);
    s.ran(A1, returned("Found")).facts("A: settled(1 confirmed), turn_ended(completed)");
    s.staff(&sam(), words("Hi")).skip();
}

#[test]
fn a_prompt_beside_it_stays_open_and_frees_the_turn() {
    let mut s = Session::new()
        .checking(&[LOOK, PAY])
        .after(|s| s.checked(A0, read()))
        .after(|s| s.checked(A1, owner_write()));
    s.ran(A0, to_staff())
        .facts("A: handoff(0 opened), deferred(0), deferred(1), turn_ended(completed)")
        .outbox(OPEN);
    assert_eq!(s.view().prompts().len(), 1);
}

#[test]
fn a_prompt_beside_it_is_withdrawn_if_no_more_may_wait() {
    let mut s = Session::with(|it| it.limits.waiting_actions = 1)
        .checking(&[PAY, LOOK])
        .prepared(owner_write())
        .after(|s| s.checked(A1, read()));
    s.ran(A1, to_staff())
        .facts(
            "A: handoff(1 opened), deferred(1), resolved(0 deny), settled(0 rejected), \
             turn_ended(completed)",
        )
        .outbox("action(A1 unaudited inbox), action(A0 rejected)")
        .tells("waitingActions");
}

#[test]
fn a_release_after_the_last_word_leaves_the_agent_nothing_to_say() {
    let mut s = answered();
    s.staff(&sam(), HandoffCommand::Release)
        .facts("A: settled_late(0 confirmed by operator), ended(completed)")
        .outbox(CLOSED);
    s.staff(&sam(), HandoffCommand::Release).nothing();
    s.staff(&sue(), claim()).refused(OVER);

    let output = s.submitted(message("Thanks")).ready(100_000);
    assert_eq!(output.request(), "Hi | look | waiting | note | note | Thanks");
    let Message::Note(note, _) = &output.model_request().messages[3] else { unreachable!() };
    assert_eq!(note, r#"A person from the staff ("Sam") wrote to the user: "Sorry""#);
}

#[test]
fn a_release_that_leaves_a_message_unanswered_gives_the_agent_a_turn() {
    for mut s in [Session::new().handed_off(), held(), answered().submitted(message("More"))] {
        s.staff(&sam(), HandoffCommand::Release)
            .facts(&format!("A: settled_late(0 confirmed by operator), {RESUMES}"))
            .outbox(CLOSED)
            .effects("model(A)")
            .tells("Answer anything");
    }
}

#[test]
fn unclaimed_it_returns_to_the_agent_however_often_the_owner_writes() {
    let mut s = Session::new().handed_off().after(|s| s.wait(MINUTE)).submitted(message("Hello?"));
    s.wait_exactly(CLAIM - MINUTE)
        .facts(&format!("A: settled_late(0 confirmed), {RESUMES}"))
        .outbox(CLOSED)
        .effects("model(A)")
        .tells("No one from the staff is available");
    assert_eq!(s.ready(100_000).request(), "Hi | look | waiting | Hello? | note | note");
}

#[test]
fn a_quiet_holder_loses_it_to_the_inbox_and_then_to_the_agent() {
    let mut s = answered();
    let output = s.wait_exactly(QUIET).facts("A: handoff(0 returned)").outbox(OPEN);
    assert_eq!(output.report().item.as_ref().unwrap().claimed_by, None);
    s.staff(&sam(), words("Back")).refused(Error::Conflict("claim this conversation first"));
    s.restart().nothing();
    s.wait_exactly(CLAIM).skip().tells("No one from the staff is available");
    s.effect("model(A)");
}

#[test]
fn only_the_owners_first_unanswered_message_gives_the_holder_more_time() {
    let mut s = answered();
    for words in ["First", "Second"] {
        s.wait(MINUTE).nothing();
        s.say(words).skip();
    }
    s.wait_exactly(QUIET - MINUTE).facts("A: handoff(0 returned)").outbox(OPEN);
}

#[test]
fn an_approved_write_runs_meanwhile_and_is_reported_afterwards() {
    let mut s = Session::new().awaiting_staff().handed_off();
    s.approve(A0, true).skip();
    s.checked(A0, staff_write()).skip();
    s.ran(A0, returned("Paid"))
        .facts("A: settled_late(0 confirmed)")
        .outbox("action(A0 confirmed), release(A0 subject spent)");
    for command in [claim(), words("Paid")] {
        s.send_as(&sam(), CallerCommand::Handoff(s.action(B0), command)).skip();
    }
    s.send_as(&sam(), CallerCommand::Handoff(s.action(B0), HandoffCommand::Release))
        .facts(&format!("B: settled_late(0 confirmed by operator), ended(completed); A: {RESUMES}"))
        .outbox("action(B0 unaudited)")
        .effects("model(A)");
}

#[test]
fn a_stream_shows_a_result_that_came_before_a_post() {
    let mut s = Session::new()
        .checking(&[LOOK, LOOK])
        .after(|s| s.checked(A0, read()))
        .after(|s| s.checked(A1, read()))
        .after(|s| s.ran(A1, ToolOutcome::Pending { timeout_ms: DAY }))
        .finished(to_staff())
        .after(|s| s.settle(A1, Ok("Found")));
    for command in [claim(), words("Sorry"), HandoffCommand::Release] {
        s.staff(&sam(), command).skip();
    }
    let mut feed = Feed::endless(s.view(), Some(Resume::Task(s.task(A)))).unwrap();
    let events = std::iter::from_fn(|| feed.next(s.view()).unwrap());
    let shown = events.filter_map(|(_, event)| match event {
        Event::Posted(_) => Some("post"),
        Event::ToolEnded(id, ..) => (id == s.action(A1)).then_some("result"),
        _ => None,
    });
    assert_eq!(Vec::from_iter(shown), ["post", "result"]);
}

#[test]
fn the_owner_takes_it_back_by_a_cancel_and_the_next_turn_works() {
    let mut s = held();
    s.cancel(A)
        .facts("A: cancel_requested, settled_late(0 confirmed), ended(canceled)")
        .outbox(CLOSED);
    s.staff(&sam(), words("Wait")).refused(OVER);
    s.say("Hi").facts("B: accepted, turn_began, user_message(Hi), attempted(reply)").skip();
}

#[test]
fn deleting_the_session_closes_its_item() {
    let mut s = answered();
    s.delete(Depth::Messages).outbox(&format!("{CLOSED}, session(deleted)"));
    assert!(s.is_erased());
}

#[test]
fn what_staff_have_read_cannot_be_edited_cleared_or_compacted() {
    let why = "a person has this conversation, so it cannot be edited, cleared or compacted";
    let mut s = Session::new().submitted(named("m", "Hi")).handed_off();
    s.submit(named("m", "Hello")).refused(Error::Conflict(why));
    s.clear().refused(Error::Conflict(why));
    s.compact().refused(Error::Conflict(why));
}

#[test]
fn there_is_no_second_at_once_and_none_without_a_conversation() {
    Session::new()
        .checking(&[LOOK, LOOK])
        .after(|s| s.checked(A0, read()))
        .after(|s| s.checked(A1, read()))
        .finished(to_staff())
        .ran(A1, to_staff())
        .facts("A: settled(1 failed), turn_ended(completed)")
        .tells("with staff already");
    let mut s = Session::new().submitted(direct(LOOK)).prepared(read());
    assert_eq!(
        s.ran(A0, to_staff()).skip().tells("no conversation").result().outcome,
        Outcome::Failed
    );
}

#[test]
fn a_write_that_hands_off_too_late_is_still_confirmed() {
    let mut s = Session::new().writing().after(|s| s.cancel(A));
    let output = s.ran(A0, to_staff()).skip().tells("too late");
    assert_eq!(output.result().outcome, Outcome::Confirmed);
    assert!(s.view().handoff().is_none());
}

#[test]
fn its_item_shows_the_whole_conversation_in_pages() {
    let s = answered().submitted(message("More")).submitted(message("Again"));
    let said = |page| {
        let mut history = item(&s, &sam(), page).unwrap().conversation;
        let pages = std::iter::from_fn(|| s.view().read_history(&mut history).unwrap());
        Vec::from_iter(pages.flatten().filter_map(|it| match it.message {
            Message::User(input) => Some((it.id, input.text().into_owned())),
            _ => None,
        }))
    };
    let all = said(Page::default());
    assert!(all.iter().map(|(_, text)| text).eq(["Hi", "Sorry", "More", "Again"]));
    assert_eq!(said(Page { limit: Some(2), before: None }), all[2..]);
    assert_eq!(said(Page { limit: Some(1), before: Some(all[2].0) }), all[1..2]);
}

#[test]
fn on_event_hears_each_step_and_how_it_closed() {
    let opened = || Session::with(|it| it.has_hook = true).handed_off();
    let events = |output: Output| {
        let output = output.skip();
        let events = output.messages.iter().filter_map(|message| match &**message {
            OutboxMessage::Event(it) => it.kind.strip_prefix("handoff.").map(|kind| (kind, it)),
            _ => None,
        });
        String::from_iter(events.map(|(kind, it)| it.outcome.as_deref().unwrap_or(kind)))
    };
    let mut s = Session::with(|it| it.has_hook = true).reading();
    assert_eq!(events(s.ran(A0, to_staff())), "opened");
    assert_eq!(events(s.staff(&sam(), claim())), "claimed");
    assert_eq!(events(s.say("Hello?")), "message");
    assert_eq!(events(s.wait(QUIET)), "returned");
    assert_eq!(events(s.wait(CLAIM)), "expired");
    assert_eq!(events(opened().staff(&sam(), HandoffCommand::Release)), "released");
    assert_eq!(events(opened().cancel(A)), "withdrawn");
}
