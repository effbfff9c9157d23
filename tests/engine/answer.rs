//! An owner's answers to its prompts.

use crate::harness::*;

fn follow_up(s: &Session, answer: Answer, webhook: Option<Webhook>) -> CallerCommand {
    let message =
        FollowUp { message_id: "m2".into(), input: input("Large"), key: key("m2", "a"), webhook };
    let (task, answers) = (Some(s.task(A)), vec![s.given(A0, answer)]);
    CallerCommand::Answer(Answers {
        task,
        answers,
        skip_closed: false,
        follow_up: Some(message.into()),
    })
}

#[test]
fn an_allowed_call_is_checked_again_before_it_runs() {
    let mut s = Session::new().awaiting_owner();
    s.answer(A0, ALLOW).facts("A: resolved(0 allow by ada)").effects("check(A0)");
}

#[test]
fn a_denial_rejects_the_call_and_its_reason_reaches_the_model() {
    let mut s = Session::new().awaiting_owner();
    s.answer_all(vec![GivenAnswer {
        reason: Some("Too much".into()),
        ..s.given(A0, Answer::Deny)
    }])
    .facts("A: resolved(0 deny by ada), settled(0 rejected), attempted(reply)")
    .outbox("action(A0 rejected)")
    .effects("model(A)")
    .tells("The user denied this. Too much");
}

#[test]
fn a_closed_prompt_is_refused_unless_the_client_asks_to_skip_it() {
    let mut s = Session::new().awaiting_owner().after(|s| s.answer(A0, ALLOW));
    s.answer(A0, Answer::Deny).refused(Error::NotOpen);
    let answers = vec![s.given(A0, Answer::Deny)];
    s.send(CallerCommand::Answer(Answers { answers, skip_closed: true, ..Answers::default() }))
        .nothing();
}

#[test]
fn an_owner_cannot_answer_for_staff() {
    Session::new().awaiting_staff().answer(A0, ALLOW).refused(Error::NotOpen);
}

#[test]
fn another_caller_cannot_answer() {
    let mut s = Session::new().awaiting_owner();
    s.caller = sam();
    s.answer(A0, ALLOW).refused(Error::NotFound);
}

#[test]
fn one_answer_that_does_not_fit_refuses_them_all() {
    let mut s = Session::new().asking(&[ask("a"), ask("b")]);
    s.answer_all(vec![s.given(A0, typed("Yes")), s.given(A1, ALLOW)])
        .refused(Error::Unfit("this prompt is an ask: send response".into()));
}

#[test]
fn two_answers_to_one_prompt_are_refused() {
    let mut s = Session::new().awaiting_owner();
    s.answer_all(vec![s.given(A0, ALLOW), s.given(A0, Answer::Deny)])
        .refused(Error::Unfit("each answer must be to a different prompt".into()));
}

#[test]
fn an_approval_must_have_the_hash_and_the_arguments_that_were_shown() {
    let mut s = Session::new().awaiting_owner();
    let (given, hash) = (s.given(A0, ALLOW), s.hash(A0));
    let with = |hash: &str, input| {
        vec![GivenAnswer { hash: Some(hash.into()), input: Some(json(input)), ..given.clone() }]
    };
    s.answer_all(with("other", r#"{"cents":100}"#))
        .refused(Error::Conflict("the approval's signature is not the one that was sent"));
    s.answer_all(with(&hash, r#"{"cents":101}"#))
        .refused(Error::Conflict("an approval cannot change its call's input"));
    s.answer_all(with(&hash, r#"{ "cents": 1e2 }"#))
        .facts("A: resolved(0 allow by ada)")
        .effects("check(A0)");
}

#[test]
fn a_session_grant_covers_later_calls_of_that_version_alone() {
    let granted = || {
        Session::new()
            .awaiting_owner()
            .after(|s| s.answer(A0, Answer::Allow(GrantScope::Session)))
            .after(|s| s.cancel(A))
            .after(Session::restart)
            .checking(&[PAY])
    };
    let mut s = granted();
    assert!(!s.check(B0).wants_grant(&owner_write()));
    s.checked(B0, owner_write())
        .facts("B: prepared(0), claiming(0 subject)")
        .effects("claim(B0 subject)");
    granted()
        .checked(B0, Terms { version: Some("2".into()), ..owner_write() })
        .facts("B: prepared(0), prompted(0 permission)");
}

#[test]
fn allowing_once_grants_nothing() {
    let mut s = Session::new()
        .awaiting_owner()
        .after(|s| s.answer(A0, ALLOW))
        .after(|s| s.cancel(A))
        .checking(&[PAY]);
    assert!(s.check(B0).wants_grant(&owner_write()));
    s.checked(B0, owner_write()).facts("B: prepared(0), prompted(0 permission)");
}

#[test]
fn a_grant_is_for_the_version_that_its_open_prompt_asked_about() {
    let s = Session::new()
        .checking(&[PAY])
        .prepared(Terms { version: Some("2".into()), ..owner_write() });
    let grant = grantable(s.view(), &s.given(A0, ALLOW)).unwrap().unwrap();
    assert_eq!(grant, ToolVersion { tool: "pay".into(), version: Some("2".into()) });
    assert!(matches!(grantable(s.view(), &s.given(A1, ALLOW)), Err(Error::NotOpen)));
}

#[test]
fn a_follow_up_is_kept_with_its_answers_and_taken_once() {
    let mut s = Session::new().asking(&[ask("size")]);
    s.send(follow_up(&s, typed("Large"), None))
        .facts("A: followed_up(Large), resolved(0 given by ada)")
        .effects("check(A0)");
    s.send(follow_up(&s, typed("Large"), None)).nothing();
}

#[test]
fn a_follow_up_that_repeats_an_answer_leaves_an_ended_task_as_it_was() {
    let s = Session::new().asking(&[ask("size")]).after(|s| s.answer(A0, typed("Large")));
    let mut s = s.prepared(read()).finished(returned("Found")).replied("Done");
    s.send(follow_up(&s, typed("Large"), None)).facts("");
}

#[test]
fn a_follow_up_that_holds_a_masked_answer_is_not_kept() {
    let mut s = Session::new().asking(&[masked("pin")]);
    s.send(follow_up(&s, typed("1234"), None))
        .facts("A: resolved(0 given by ada)")
        .effects("check(A0)");
}

#[test]
fn a_follow_up_whose_webhook_is_refused_answers_nothing() {
    let mut s = Session::new().asking(&[ask("size")]);
    s.send(follow_up(&s, typed("Large"), Some(webhook("w")))).refused(Error::NotIndexed);
}

#[test]
fn answers_to_a_named_task_leave_the_prompts_of_another_alone() {
    let mut s = Session::new().turn("Hi", "Hello").awaiting_owner();
    let (task, answers) = (Some(s.task(A)), vec![s.given(B0, ALLOW)]);
    let answers = Answers { task, answers, skip_closed: true, follow_up: None };
    s.send(CallerCommand::Answer(answers.clone())).nothing();
    s.send(CallerCommand::Answer(Answers { skip_closed: false, ..answers }))
        .refused(Error::NotOpen);
}
