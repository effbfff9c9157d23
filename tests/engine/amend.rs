//! An approver's edit of a call's arguments.

use crate::harness::*;

fn terms(cents: u64, steps: &[Step]) -> Terms {
    let input = json(&format!(r#"{{"cents":{cents},"to":"ada"}}"#));
    Terms { input, editable: vec!["cents".into()], ..in_steps(steps) }
}

fn waiting(steps: &[Step]) -> Session {
    let s = Session::new().checking(&[r#"pay {"cents":100,"to":"ada"}"#]);
    s.prepared(terms(100, steps)).granted().granted().replied("Wait")
}

fn decision(s: &Session, prompt: Place, input: &str) -> Decision {
    let ruling = Ruling::Approval { hash: s.hash(prompt), approved: true };
    Decision { input: Some(json(input)), ..ruling.into() }
}

/// Sam makes it 40 cents, and the tool gives these terms for the old and the new arguments.
#[track_caller]
fn amend(s: &mut Session, prompt: Place, before: Terms, after: Terms) -> Output {
    let (item, decision) =
        (ItemId::Approval(s.prompt(prompt)), decision(s, prompt, r#"{"cents":40}"#));
    s.send_as(&sam(), CallerCommand::Amend(item, decision, Box::new(Amendment { before, after })))
}

/// The check after an edit claims the subject again, for the new arguments.
#[track_caller]
fn rechecked(s: &mut Session, terms: Terms) -> Output {
    s.checked(A0, terms).facts("A: claiming(0 subject)").skip();
    s.claimed(A0, GRANTED)
}

#[test]
fn an_edit_is_its_editors_approval_and_the_model_is_told_what_ran() {
    let one = [staff(1)];
    let mut s = waiting(&one);
    amend(&mut s, A0, terms(100, &one), terms(40, &one))
        .facts("A: resolved(0 allow by sam), edited(0), prepared(0)")
        .effects("check(A0)")
        .skip();
    s.restart().skip();
    assert_eq!(s.check(A0).input, terms(40, &one).input);
    let output = rechecked(&mut s, terms(40, &one)).effects("run(A0)").skip();
    assert_eq!((output.audited(), &s.run(A0).input), ("edited sam".into(), &terms(40, &one).input));
    assert_eq!(s.verdict(&sam(), A0), Verdict::Dispatched);
    amend(&mut s, A0, terms(100, &one), terms(40, &one)).nothing();

    s.ran(A0, returned("Paid")).skip();
    let sent = format!("{:?}", s.ready(100_000).skip().model_request().messages);
    assert!(
        sent.contains("An approver changed these arguments") && sent.contains(":40}"),
        "{sent}"
    );
}

#[test]
fn everyone_else_is_asked_again() {
    let two = [staff(2)];
    let mut s = waiting(&two).after(|s| s.approve_as(&sue(), A0, true));
    amend(&mut s, A0, terms(100, &two), terms(40, &two)).skip();
    let output =
        rechecked(&mut s, terms(40, &two)).facts("A: claimed(0), prompted(0 staff)").skip();
    let item = output.report().item.clone().unwrap();
    assert_eq!(item.progress.unwrap().approved_by, ["sam"]);
    assert_eq!(Vec::from_iter(item.changes.iter().map(|it| &it.name)), ["cents"]);
    assert_eq!([s.verdict(&sam(), A0), s.verdict(&sue(), A0)], [Verdict::Waiting, Verdict::Void]);
}

#[test]
fn the_new_arguments_get_the_steps_that_the_rule_gives_for_them() {
    let (one, stricter) = ([staff(1)], [Step::role("manager")]);
    let mut s = waiting(&one);
    amend(&mut s, A0, terms(100, &one), terms(40, &stricter)).skip();
    rechecked(&mut s, terms(40, &stricter)).facts("A: claimed(0), prompted(0 manager)").skip();
}

#[test]
fn an_edit_approves_nothing_that_its_editor_has_not_seen() {
    let one = [staff(1)];
    let moved_on = (to_card("2222", terms(100, &one)), to_card("2222", terms(40, &one)));
    let transformed = (terms(100, &one), terms(4000, &one));
    for (before, after) in [moved_on, transformed] {
        let mut s = waiting(&one);
        amend(&mut s, A0, before, after.clone()).skip();
        rechecked(&mut s, after).facts("A: claimed(0), prompted(0 staff)").skip();
        assert_eq!(s.verdict(&sam(), A0), Verdict::Void);
    }
}

#[test]
fn an_edit_that_cannot_stand_leaves_the_approval_open() {
    let one = [staff(1)];
    let mut s = waiting(&one);
    let refused = Terms { approver: Approver::Refused("Too little".into()), ..terms(40, &one) };
    amend(&mut s, A0, terms(100, &one), refused).refused(Error::Unfit("Too little".into()));
    let moved = Terms { subject: Some("order:2".into()), ..terms(40, &one) };
    assert!(matches!(
        amend(&mut s, A0, terms(100, &one), moved).nothing().error(),
        Error::Unfit(_)
    ));

    let item = ItemId::Approval(s.prompt(A0));
    let proposed = |input| propose(s.view(), &sam(), item, &decision(&s, A0, input));
    let refusal = proposed(r#"{"to":"sam"}"#).err().unwrap().to_string();
    assert_eq!(refusal, r#"to cannot be changed: editable is ["cents"]"#);
    assert!(proposed(r#"{"to":"ada","cents":100.0}"#).unwrap().is_none());
    s.approve(A0, true).effects("check(A0)").skip();
}

#[test]
fn an_edit_that_comes_second_is_not_taken_for_the_first_decision() {
    let one = [staff(1)];
    let mut s = waiting(&one).after(|s| s.approve_as(&sue(), A0, true));
    amend(&mut s, A0, terms(100, &one), terms(40, &one))
        .refused(Error::Conflict("this approval was decided with other arguments"));
}
