//! Previews: an approval holds only while the facts that it was given on do.

use crate::harness::*;

fn approved_for(card: &str) -> Session {
    let s = Session::new().checking(&[PAY]).prepared(to_card(card, staff_write()));
    s.granted().granted().replied("Wait").after(|s| s.approve(A0, true))
}

#[test]
fn a_change_voids_the_approval_and_the_approver_is_shown_it() {
    let mut s = approved_for("1111");
    let output = s
        .checked(A0, to_card("2222", staff_write()))
        .facts("A: prepared(0), prompted(0 staff)")
        .outbox("action(A0 awaiting_approval inbox)");
    let [change] = &output.report().item.as_ref().unwrap().changes[..] else { panic!() };
    let (before, after) = (Some("1111".into()), Some("2222".into()));
    assert_eq!(*change, Change { of: "fact".into(), name: "To".into(), before, after });
    assert_eq!(output.audited(), "approved sam, void -");
    assert_ne!(s.hash(A0), s.hash(A1));
    assert_eq!(s.verdict(&sam(), A0), Verdict::Void);

    s.approve(A1, true).skip();
    s.checked(A0, to_card("2222", staff_write())).effects("run(A0)").skip();
}

#[test]
fn a_change_voids_the_earlier_steps_too() {
    let terms = |card| to_card(card, in_steps(&[Step::caller(), staff(1)]));
    let s = Session::new().checking(&[PAY]).prepared(terms("1")).after(|s| s.answer(A0, ALLOW));
    let s = s.prepared(terms("1")).granted().granted().prepared(terms("1")).replied("Wait");
    s.after(|s| s.approve(A1, true))
        .checked(A0, terms("2"))
        .facts("A: prepared(0), prompted(0 permission)")
        .skip();
}

#[test]
fn the_facts_are_read_again_once_the_subject_is_held() {
    let s = Session::new().checking(&[PAY]).prepared(to_card("1", owner_write()));
    let mut s = s.after(|s| s.answer(A0, ALLOW)).prepared(to_card("1", owner_write()));
    s.claimed(A0, GRANTED).facts("A: claimed(0)").effects("check(A0)");
    s.checked(A0, to_card("2", owner_write())).facts("A: prepared(0), prompted(0 permission)");
}

#[test]
fn a_preview_that_keeps_changing_ends_in_a_rejection() {
    let mut s = approved_for("0");
    for (prompt, card) in [(A1, "1"), (A2, "2")] {
        s.checked(A0, to_card(card, staff_write())).skip();
        s.approve(prompt, true).skip();
    }
    let output = s.checked(A0, to_card("3", staff_write())).tells("changed each time").skip();
    assert_eq!(output.rejection(), Some(Rejection::Void));
}

#[test]
fn a_preview_that_never_answers_ends_in_a_rejection() {
    let pay = ToolPolicy { name: "pay".into(), has_preview: true, ..ToolPolicy::default() };
    let mut s = Session::with(|it| it.tools.push(pay)).checking(&[PAY]);
    s.wait(MINUTE)
        .facts("A: settled(0 rejected), attempted(reply)")
        .tells("could not be read")
        .skip();
}
