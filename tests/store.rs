//! The log on real SQLite: what it holds, what it refuses and what it costs.

mod sqlite;

use std::rc::Rc;

use stayline::domain::{
    Ack, ActionId, Approver, Caller, Depth, Finish, Hold, Input, Message, OutboxMessage, Part,
    RequestKey, TaskId, Terms, ToolCall, ToolEffect, text_of,
};
use stayline::engine::{
    CallerCommand, CheckResult, Command, Completion, Dedupe, Effect, EffectId, Engine, Error, Feed,
    Handled, Log, LogError, NewWork, Origin, Page, Report, Resume, SessionView, StoredMessage,
    Submit, Target, TokenBudget,
};
use stayline::json::Json;
use stayline::store::{FORMAT, Row, Sql, SqlLog, Value};

use self::sqlite::{Cost, Sqlite};

const NOW: u64 = 1_800_000_000_000;
fn budget() -> TokenBudget {
    TokenBudget { window: 10_000_000, overhead: 0, ..TokenBudget::default() }
}

struct Session {
    sqlite: Sqlite,
    engine: Engine,
}

impl Session {
    fn new() -> Self {
        Self::on(Sqlite::new())
    }

    fn on(sqlite: Sqlite) -> Self {
        Self { engine: Engine::new(Box::new(SqlLog(sqlite.clone())), Rc::default()), sqlite }
    }

    fn restart(&mut self) {
        *self = Self::on(self.sqlite.clone());
    }

    fn handle(&mut self, command: Command) -> Handled {
        self.engine.handle(NOW, command).unwrap()
    }

    fn send(&mut self, command: CallerCommand) -> Handled {
        self.handle(Command::Caller(&caller(), command))
    }

    fn report(&mut self, effect: EffectId, report: Report) -> Handled {
        self.handle(Command::Report(effect, report))
    }

    fn submit(&mut self, prompt: &str) -> TaskId {
        let Handled::Task(admitted) = self.send(submit(origin(), prompt)) else {
            panic!("a message starts a task");
        };
        admitted.task
    }

    /// The session as a reader finds it, who ticks first if that is due.
    fn read(&mut self) -> SessionView<'_> {
        if self.engine.is_due(NOW) {
            self.handle(Command::Tick);
        }
        self.engine.read(NOW).unwrap()
    }

    /// The effects so far, but for deliveries, which are taken at once.
    fn effects(&mut self) -> Vec<Effect> {
        let mut effects = self.engine.take_effects();
        for delivery in effects.extract_if(.., |effect| matches!(effect, Effect::Deliver(..))) {
            self.report(delivery.id(), Report::Delivered(Ack::Taken));
        }
        effects
    }

    /// One whole turn, in which the model says `answer`.
    fn turn(&mut self, prompt: &str, answer: &str) -> TaskId {
        let task = self.submit(prompt);
        let [Effect::CallModel(effect, _)] = self.effects()[..] else {
            panic!("a turn begins with one model call");
        };
        assert!(matches!(
            self.report(effect, Report::ModelReady(budget())),
            Handled::ModelRequest(_)
        ));
        self.engine.draft(effect, NOW, |draft| draft.push_text(answer)).unwrap();
        let done = Completion::new(Finish::Stop);
        self.report(effect, Report::Replied(Ok(done)));
        task
    }

    /// Takes a turn as far as a write on `input` that has been put to `approver`.
    fn write(&mut self, input: &Json, approver: Approver) {
        let action = ActionId { task: self.submit("refund"), index: 0 };
        let calls = vec![ToolCall { tool: "refund".into(), ..ToolCall::default() }];
        let effect = self.effects()[0].id();
        let done = Completion { calls, ..Completion::new(Finish::Stop) };
        self.report(effect, Report::Replied(Ok(done)));
        // A role's approval takes a slot before the subject.
        let claims = if approver == Approver::Nobody { 1 } else { 2 };
        let terms = Terms { approver, ..Terms::new(input.clone(), ToolEffect::Write) };
        let effect = self.effects()[0].id();
        self.report(
            effect,
            Report::Checked(action, CheckResult::Ready { terms: Box::new(terms), granted: false }),
        );
        for _ in 0..claims {
            let effect = self.effects()[0].id();
            self.report(effect, Report::Claimed(action, Hold::Granted { inherited_key: None }));
        }
    }

    fn clear(&mut self) {
        self.send(CallerCommand::Clear(origin()));
    }

    fn history(&mut self, page: Page) -> Vec<StoredMessage> {
        let view = self.read();
        let mut history = view.history(page).unwrap();
        std::iter::from_fn(|| view.read_history(&mut history).unwrap()).flatten().collect()
    }

    fn cost<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Cost {
        self.sqlite.cost.take();
        work(self);
        self.sqlite.cost.take()
    }

    fn query(&self, statement: &'static str) -> Vec<Row> {
        self.sqlite.run(statement, &[]).unwrap()
    }
}

fn caller() -> Caller {
    Caller { tenant_id: "shop".into(), actor_id: "ada".into(), roles: vec![] }
}

fn origin() -> Origin {
    Origin { session: "default".into(), nonce: [7; 12], may_start: true }
}

/// Each prompt has a key, so that the table of requests grows with the history too.
fn submit(origin: Origin, prompt: &str) -> CallerCommand {
    let input = Input::new(vec![Part::Text(prompt.into())], None);
    let key = RequestKey { key: stayline::json::digest(prompt), fingerprint: String::new() };
    let submit = Submit { dedupe: Dedupe::Key(key), ..Submit::new(NewWork::Message(input)) };
    CallerCommand::Submit(origin, Box::new(submit))
}

fn texts(messages: &[StoredMessage]) -> Vec<String> {
    let text = |logged: &StoredMessage| match &logged.message {
        Message::User(input) => text_of(&input.parts).into(),
        Message::Assistant(reply) => text_of(&reply.parts).into(),
        other => panic!("these turns have no {other:?}"),
    };
    messages.iter().map(text).collect()
}

#[test]
fn an_entry_larger_than_a_row_is_split_and_read_back_whole() {
    // Each padding puts the splits at another byte of a four-byte character.
    for padding in 0..4 {
        let large = "x".repeat(padding) + &"🦀".repeat(1_000_000);
        let mut session = Session::new();
        session.turn("first", &large);
        session.restart();
        session.turn("second", "small");

        let rows = session.query("SELECT count(*) FROM log WHERE id / 1000 = 2");
        assert_eq!(rows, [[Value::Integer(3)]]);
        // Not `assert_eq`, which would print megabytes.
        assert!(texts(&session.history(Page::default())) == ["first", &large, "second", "small"]);
    }
}

#[test]
fn a_message_larger_than_a_row_waits_in_the_outbox_and_leaves_whole() {
    let input = Json::of(&"x".repeat((1 << 20) - 2));
    let mut session = Session::new();
    session.write(&input, Approver::Role("staff".into()));
    session.restart();
    session.handle(Command::Tick);

    let [.., Effect::Deliver(effect, delivery)] = &session.engine.take_effects()[..] else {
        panic!("waking sends what is in the outbox");
    };
    let OutboxMessage::Action(report) = &*delivery.messages[0] else {
        panic!("this is for the tenant")
    };
    assert!(report.item.as_ref().unwrap().tool_args.as_ref() == Some(&input));
    assert!(report.audit.as_ref().unwrap().tool_args.as_ref() == Some(&input));
    session.report(*effect, Report::Delivered(Ack::Taken));
    assert!(session.query("SELECT id FROM outbox").is_empty());
}

#[test]
fn late_word_of_an_erasure_spares_the_next_generation_of_the_session() {
    for (depth, ledgers) in [(Depth::Caller, 1), (Depth::Tenant, 0)] {
        let mut session = Session::new();
        session.write(&Json::of(&"secret"), Approver::Nobody);
        let epoch = SqlLog(session.sqlite.clone()).open().unwrap().unwrap().owner.epoch;
        session.restart();
        session.send(CallerCommand::Delete(Depth::Messages));
        let effect = session.engine.take_effects().pop().unwrap().id();
        session.send(submit(Origin { nonce: [8; 12], ..origin() }, "again"));
        let secrets = "SELECT 1 FROM log WHERE facts LIKE '%secret%' \
            UNION SELECT 2 FROM outbox WHERE letter LIKE '%secret%'";
        assert_eq!(session.query(secrets).len(), 2);

        session.report(effect, Report::Delivered(Ack::Erased { epoch, depth }));
        session.restart();

        assert!(session.query(secrets).is_empty());
        let dispatches = session.query("SELECT 1 FROM log WHERE facts LIKE '%dispatched%'");
        assert_eq!(dispatches.len(), ledgers);
        assert_eq!(texts(&session.history(Page::default())), ["again"]);
        assert!(session.read().running().is_some());
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let mut session = Session::new();
    // A turn is left running, which waking would otherwise recover.
    session.submit("first");
    session.query("UPDATE object SET format = format + 1");
    session.query("ALTER TABLE object DROP COLUMN state");
    let changes = session.query("SELECT total_changes()");
    session.restart();

    for _ in 0..2 {
        let refused =
            session.engine.handle(NOW, Command::Caller(&caller(), submit(origin(), "second")));
        assert!(matches!(refused, Err(Error::Log(LogError::Newer(it))) if it == FORMAT + 1));
    }
    assert!(session.engine.take_effects().is_empty());
    assert_eq!(session.query("SELECT total_changes()"), changes);
}

#[test]
fn an_unused_session_writes_nothing() {
    let foreign = Session::new().turn("elsewhere", "yes");
    let mut session = Session::new();

    let view = session.read();
    assert!(view.running().is_none() && view.prompts().is_empty() && view.queue().count() == 0);
    assert!(Feed::of_session(view, None).unwrap().is_finished());
    assert!(matches!(
        Feed::of_session(view, Some(Resume::Task(foreign))),
        Err(Error::UnknownCursor)
    ));
    assert!(matches!(view.task(foreign), Err(Error::NotFound)));
    assert!(matches!(session.send(CallerCommand::Compact(origin())), Handled::Done));
    session.send(CallerCommand::Cancel(Target::TurnOf(foreign)));
    session.send(CallerCommand::Delete(Depth::Messages));
    session.send(CallerCommand::Cancel(Target::Tasks(vec![foreign])));
    session.clear();
    assert_eq!(session.history(Page::default()), []);
    assert_eq!(session.history(Page { limit: Some(5), before: None }), []);

    assert!(session.sqlite.tables().is_empty());
    assert_eq!(session.engine.deadline(NOW), None);
}

#[test]
fn a_long_history_costs_no_more_to_wake_ask_or_go_on_from() {
    let costs = |turns: usize| {
        let mut session = Session::new();
        let first = session.turn("first", "yes");
        for turn in 1..turns {
            session.turn(&format!("prompt {turn}"), "yes");
            if turn % 50 == 0 {
                session.clear();
            }
        }
        session.clear();
        session.restart();
        [
            ("waking", session.cost(|it| it.handle(Command::Tick))),
            ("status", session.cost(|it| (it.read().running().is_some(), it.read().prompts()))),
            ("an old task", session.cost(|it| it.read().task(first).unwrap().ending())),
            ("a turn", session.cost(|it| it.turn("last", "yes"))),
            ("a page", session.cost(|it| it.history(Page { limit: Some(4), before: None }))),
        ]
    };

    assert_eq!(costs(10), costs(2000));
}

#[test]
fn pages_of_history_add_up_to_the_whole() {
    let mut session = Session::new();
    let mut said = Vec::new();
    for turn in 0..25 {
        let (prompt, answer) = (format!("prompt {turn}"), format!("answer {turn}"));
        session.turn(&prompt, &answer);
        said.extend([prompt, answer]);
        if turn % 10 == 9 {
            session.clear();
        }
    }
    let whole = session.history(Page::default());
    assert_eq!(texts(&whole), said);

    for end in 0..=whole.len() {
        let before = whole.get(end).map(|logged| logged.id.to_string().parse().unwrap());
        for limit in [Some(0), Some(1), Some(7), Some(16), Some(17), Some(usize::MAX), None] {
            let start = end.saturating_sub(limit.unwrap_or(end));
            let page = session.history(Page { limit, before });
            assert_eq!(page, whole[start..end], "{limit:?} messages before {before:?}");
        }
    }
    let beyond = format!("msg_{}_0", u64::MAX).parse().ok();
    assert_eq!(session.history(Page { limit: Some(2), before: beyond }), whole[48..]);
}
