//! Faults that the simulation found, each without the rest of its run.

use std::rc::Rc;

use serde_json::json;
use stayline::directory::SubjectDirectory;
use stayline::domain::{
    Ack, ActionId, Answer, Approver, Decision, Depth, Destination, DirectCall, Fingerprint,
    GrantScope, Hold, ItemId, KeyFate, Millis, OutboxMessage, PromptId, ReconcileResult, Release,
    Ruling, Signature, TaskOptions, Terms, ToolCall, ToolEffect,
};
use stayline::engine::{
    Amendment, Answers, CallerCommand, CheckResult, Command, Dedupe, Effect, EffectId, Engine,
    GivenAnswer, LogRecord, NewWork, Origin, Page, Policy, Report, SessionView, Submit,
    ToolOutcome,
};
use stayline::json::Json;
use stayline::store::SqlLog;

use crate::people::person;
use crate::sqlite::Sqlite;

const HOUR: Millis = 60 * 60 * 1000;

/// A session of MCP calls, with default limits.
struct Session {
    sqlite: Sqlite,
    engine: Engine,
    now: Millis,
    hook_answers: bool,
}

impl Session {
    fn on(sqlite: Sqlite, now: Millis) -> Self {
        let policy = Rc::new(Policy { has_hook: true, ..Policy::default() });
        let engine = Engine::new(Box::new(SqlLog(sqlite.clone())), policy);
        Self { sqlite, engine, now, hook_answers: false }
    }

    /// Runs `command`, acknowledges the deliveries that are answered, and gives its other effects.
    fn run(&mut self, command: Command) -> Vec<Effect> {
        let hook_answers = self.hook_answers;
        let is_answered = |effect: &Effect| match effect {
            Effect::Deliver(_, delivery) => hook_answers || delivery.to != Destination::Hook,
            _ => false,
        };
        let mut effects = self.step(command);
        while let Some(place) = effects.iter().position(is_answered) {
            let delivery = effects.remove(place).id();
            effects.extend(self.step(Command::Report(delivery, Report::Delivered(Ack::Taken))));
        }
        effects
    }

    fn step(&mut self, command: Command) -> Vec<Effect> {
        self.engine.handle(self.now, command).unwrap();
        let records = self.engine.take_log_records();
        assert!(records.iter().all(|it| it.event != LogRecord::BROKEN_INVARIANT), "{records:?}");
        self.engine.take_effects()
    }

    fn run_as(&mut self, actor: &str, command: CallerCommand) -> Vec<Effect> {
        self.run(Command::Caller(&person("shop", actor), command))
    }

    fn report(&mut self, effect: EffectId, report: Report) -> Vec<Effect> {
        self.run(Command::Report(effect, report))
    }

    fn view(&self) -> SessionView<'_> {
        self.engine.read(self.now).unwrap()
    }

    /// Calls a tool, and gives the effect that checks it.
    fn call(&mut self) -> (ActionId, EffectId) {
        let call = Rc::new(ToolCall { tool: "refund".into(), ..ToolCall::default() });
        let work =
            NewWork::Call(DirectCall { call, context: None, answers: Vec::new(), state: None });
        let options = TaskOptions {
            standalone: true,
            approvals_in_inbox: true,
            can_answer: Some(Vec::new()),
            ..TaskOptions::default()
        };
        let origin = Origin { session: "call".into(), nonce: [7; 12], may_start: true };
        let arguments = Fingerprint { sent: "call".into(), validated: "call".into() };
        let dedupe =
            Dedupe::Signature { signature: Signature { arguments, subject: None }, has_key: false };
        let submit = Box::new(Submit { dedupe, options, ..Submit::new(work) });
        let effects = self.run_as("ada", CallerCommand::Submit(origin, submit));
        let [Effect::Check(effect, _, check)] = &effects[..] else { panic!("{effects:?}") };
        (check.action, *effect)
    }

    /// Calls a write, and gives the effect that runs it.
    fn dispatch_a_write(&mut self) -> (ActionId, EffectId) {
        let ((action, check), result) = (self.call(), ready(ToolEffect::Write, Approver::Nobody));
        let claim = self.report(check, Report::Checked(action, result))[0].id();
        let hold = Hold::Granted { inherited_key: None };
        (action, self.report(claim, Report::Claimed(action, hold))[0].id())
    }

    /// Calls a write, which throws.
    fn lose_a_write(&mut self) -> ActionId {
        let (action, run) = self.dispatch_a_write();
        self.report(run, Report::Ran(action, ToolOutcome::Threw));
        action
    }

    fn holds(&self, text: &str) -> bool {
        let query = "SELECT 1 FROM log WHERE instr(facts, ?)";
        !self.sqlite.query(query, &[text.into()]).unwrap().is_empty()
    }
}

fn ready(effect: ToolEffect, approver: Approver) -> CheckResult {
    let terms = Terms { approver, ..Terms::new(Json::empty_object(), effect) };
    CheckResult::Ready { terms: Box::new(terms), granted: false }
}

#[test]
fn an_approved_write_that_a_deploy_makes_a_read_is_closed_in_the_audit() {
    let mut session = Session::on(Sqlite::new(), 0);
    let (action, check) = session.call();
    session.report(check, Report::Checked(action, ready(ToolEffect::Write, Approver::Caller)));
    let prompt = PromptId { task: action.task, index: 0 };
    let answers = vec![GivenAnswer::new(prompt, Answer::Allow(GrantScope::Once))];
    let answer = CallerCommand::Answer(Answers { answers, ..Answers::default() });
    let check = session.run_as("ada", answer)[0].id();

    let read = Report::Checked(action, ready(ToolEffect::Read, Approver::Caller));
    let effects = session.step(Command::Report(check, read));
    let [Effect::Deliver(_, delivery)] = &effects[..] else { panic!("{effects:?}") };
    let OutboxMessage::Action(report) = &*delivery.messages[0] else { panic!("{delivery:?}") };
    assert_eq!(report.audit.as_ref().unwrap().outcome, "rejected");
}

#[test]
fn a_hook_that_kills_the_process_is_given_up_on_after_one_last_try() {
    let mut session = Session::on(Sqlite::new(), 0);
    session.lose_a_write();
    for (hours, tries) in [(23, 1), (100, 1), (101, 0)] {
        session = Session::on(session.sqlite, hours * HOUR);
        assert_eq!(session.run(Command::Tick).len(), tries, "after {hours} h");
    }
    assert_eq!(session.engine.deadline(session.now), None);
}

#[test]
fn an_expired_task_takes_along_a_result_that_came_after_the_next_task_began() {
    let mut session = Session { hook_answers: true, ..Session::on(Sqlite::new(), 0) };
    let first = session.lose_a_write();
    session.now += HOUR;
    let absent = Decision::from(Ruling::Outcome(ReconcileResult::Absent));
    session.run_as("olga", CallerCommand::Decide(ItemId::Unknown(first), absent));
    session.now += HOUR;
    let second = session.lose_a_write();
    session.run_as("olga", CallerCommand::Settle(first, Ok("late result".into())));
    assert!(session.holds("late result"));

    session.now += Policy::default().limits.retention_ms;
    session.run(Command::Tick);
    assert!(session.view().task(first.task).is_err() && session.view().task(second.task).is_ok());
    assert!(!session.holds("late result"));
}

#[test]
fn a_task_stays_where_erasure_finds_it_while_its_arguments_wait_for_a_hook() {
    let mut session = Session { hook_answers: true, ..Session::on(Sqlite::new(), 0) };
    let action = session.lose_a_write();
    (session.now, session.hook_answers) = (Policy::default().limits.retention_ms, false);
    session.run_as("ada", CallerCommand::Settle(action, Ok("paid".into())));

    session = Session::on(session.sqlite, session.now + HOUR);
    let hook = session.run(Command::Tick)[0].id();
    assert!(session.view().task(action.task).is_ok());
    session.report(hook, Report::Delivered(Ack::Taken));
    assert!(session.sqlite.tables().is_empty());
}

#[test]
fn a_dispatch_that_was_never_stored_leaves_no_deadline() {
    let mut session = Session::on(Sqlite::new(), 0);
    let ((action, check), result) = (session.call(), ready(ToolEffect::Write, Approver::Nobody));
    let claim = session.report(check, Report::Checked(action, result))[0].id();
    session.sqlite.query("PRAGMA query_only = ON", &[]).unwrap();
    let claimed = Report::Claimed(action, Hold::Granted { inherited_key: None });
    assert!(session.engine.handle(0, Command::Report(claim, claimed)).is_err());

    // Only the watchdog is left, which is always later than now.
    assert!(session.engine.deadline(HOUR) > Some(HOUR));
}

#[test]
fn expiry_leaves_the_facts_of_a_write_from_before_an_erasure() {
    let mut session = Session { hook_answers: true, ..Session::on(Sqlite::new(), 0) };
    let (write, run) = session.dispatch_a_write();
    session.run_as("ada", CallerCommand::Delete(Depth::Caller));
    session.report(run, Report::Ran(write, ToolOutcome::Threw));
    // Its check times out only at the next step, so it outlasts the expiry.
    session.call();
    let updated_at = |session: &mut Session| {
        session.step(Command::Tick);
        session.view().any_task(write.task).unwrap().status().updated_at
    };
    let before = updated_at(&mut session);

    session.now += Policy::default().limits.retention_ms;
    session.run(Command::Tick);
    assert_eq!(updated_at(&mut Session::on(session.sqlite, session.now)), before);
}

#[test]
fn an_edited_write_takes_and_leaves_the_key_of_its_new_arguments() {
    let mut session = Session { hook_answers: true, ..Session::on(Sqlite::new(), 0) };
    let terms = |sum: u32| Terms {
        approver: Approver::Role("staff".into()),
        subject: Some("order".into()),
        editable: vec!["sum".into()],
        ..Terms::new(Json::of(&json!({ "sum": sum })), ToolEffect::Write)
    };
    let checked = |sum| CheckResult::Ready { terms: Box::new(terms(sum)), granted: false };
    let granted = |key: Option<&str>| Hold::Granted { inherited_key: key.map(String::from) };
    let claim_in = |effects: Vec<Effect>| match <[Effect; 1]>::try_from(effects) {
        Ok([Effect::Claim(effect, _, claim)]) => (effect, claim),
        other => panic!("{other:?}"),
    };
    let (action, check) = session.call();
    let (effect, _) = claim_in(session.report(check, Report::Checked(action, checked(9))));
    let (effect, old) = claim_in(session.report(effect, Report::Claimed(action, granted(None))));
    session.report(effect, Report::Claimed(action, granted(Some("key of 9"))));

    let item = ItemId::Approval(PromptId { task: action.task, index: 0 });
    let shown = session.view().item(&person("shop", "sam"), item, Page::default()).unwrap().item;
    let ruling = Ruling::Approval { hash: shown.prepared_hash.to_string(), approved: true };
    let decision = Decision { input: Some(terms(5).input), ..ruling.into() };
    let amendment = Box::new(Amendment { before: terms(9), after: terms(5) });
    session.now += 1;
    let check = session.run_as("sam", CallerCommand::Amend(item, decision, amendment))[0].id();
    let (effect, new) = claim_in(session.report(check, Report::Checked(action, checked(5))));
    let effects = session.report(effect, Report::Claimed(action, granted(None)));
    let [Effect::Run(_, _, run)] = &effects[..] else { panic!("{effects:?}") };
    assert_eq!(run.idempotency_key, action.to_string());

    // The first claim arrives again after the second, and the write then turns out absent.
    let sqlite = Sqlite::new();
    let directory = SubjectDirectory(&sqlite);
    for claim in [&old, &new, &old] {
        directory.claim(claim, 1).unwrap();
    }
    let (subject, key) = (new.subject.clone(), KeyFate::Reuse("key of 5".into()));
    directory.release(&[Release { subject, action, key, not_after: new.not_after }], 1).unwrap();
    assert_eq!(directory.peek(&new).unwrap(), granted(Some("key of 5")));
    assert_eq!(directory.peek(&old).unwrap(), granted(None));
}
