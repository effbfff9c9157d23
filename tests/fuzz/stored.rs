//! The databases of `tests/stored`, damaged. One bad session must not take its isolate down.

use std::rc::Rc;

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use stayline::directory::{
    AuditFilter, CallerDirectory, Paging, SubjectDirectory, TaskFilter, TenantDirectory,
};
use stayline::domain::{
    ActionId, Answer, Caller, Depth, Finish, GrantScope, HandOff, Input, Part, TaskId, Terms,
    ToolCall, ToolEffect,
};
use stayline::engine::{
    Answers, CallerCommand, CheckResult, Command, Completion, Cursor, Effect, Engine, Feed,
    GivenAnswer, HandoffCommand, LogError, NewPost, NewWork, Origin, Page, Policy, Report, Result,
    Resume, SessionView, Submit, TokenBudget, ToolOutcome, ToolPolicy,
};
use stayline::json::{self, Json};
use stayline::limits::Limits;
use stayline::protocol::pages::Pager;
use stayline::protocol::rest::posts;
use stayline::protocol::rest::sessions::{self, EventStream};
use stayline::protocol::stream::Fold;
use stayline::protocol::{a2a, chat, mcp};
use stayline::store::{Row, Sql, SqlLog, Value, migrate};

use crate::sqlite::Sqlite;
use crate::{fuzz, mutate};

/// Some years before the databases were stored, and after every deadline in them.
const TIMES: [u64; 2] = [4_000_000_000_000, 6_000_000_000_000];

/// The SQL of each database whose file's name begins with one of `kinds`.
fn databases(kinds: &[&str]) -> Vec<String> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-1");
    let mut files = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(Result::unwrap));
    files.retain(|file| kinds.iter().any(|it| file.file_name().to_string_lossy().starts_with(it)));
    files.sort_by_key(|file| file.file_name());
    files.iter().map(|file| std::fs::read_to_string(file.path()).unwrap()).collect()
}

pub fn load(sql: &str) -> Sqlite {
    let sqlite = Sqlite::new();
    sql.split_terminator(";\n").for_each(|statement| drop(sqlite.query(statement, &[]).unwrap()));
    sqlite
}

/// The reverse of `load`, with a comment for its first line as in `tests/stored`.
fn dump(sqlite: &Sqlite) -> String {
    let literal = |value: &Value| match value {
        Value::Null => "NULL".into(),
        Value::Integer(integer) => integer.to_string(),
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Blob(bytes) => format!("x'{}'", hex::encode(bytes)),
    };
    let mut sql = String::from("--\n");
    for table in sqlite.query("SELECT name, sql FROM sqlite_master", &[]).unwrap() {
        let [Value::Text(name), Value::Text(schema)] = &table[..] else { continue };
        sql += &format!("{schema};\n");
        for row in sqlite.query(&format!("SELECT * FROM {name}"), &[]).unwrap() {
            let values = Vec::from_iter(row.iter().map(literal)).join(", ");
            sql += &format!("INSERT INTO {name} VALUES ({values});\n");
        }
    }
    sql
}

/// The SQL of a session that Sam holds, which no database in `tests/stored` is.
fn with_staff() -> String {
    let (sqlite, now) = (Sqlite::new(), TIMES[0]);
    let mut engine = Engine::new(Box::new(SqlLog(sqlite.clone())), Rc::default());
    send(&mut engine, now, message("My chair broke."));
    while let Some(effect) = engine.take_effects().into_iter().find(|it| !is_delivery(it)) {
        let report = match &effect {
            Effect::Check(_, _, check) => {
                let terms = Box::new(Terms::new(Json::empty_object(), ToolEffect::Read));
                Report::Checked(check.action, CheckResult::Ready { terms, granted: false })
            }
            Effect::Run(_, _, run) => {
                let request = HandOff { role: "staff".into(), summary: Some("Upset".into()) };
                Report::Ran(run.action, ToolOutcome::HandOff(request))
            }
            _ => {
                let calls = vec![ToolCall { tool: "person".into(), ..ToolCall::default() }];
                let (usage, opaque) = Default::default();
                Report::Replied(Ok(Completion {
                    calls,
                    usage,
                    opaque,
                    ..Completion::new(Finish::Stop)
                }))
            }
        };
        engine.handle(now, Command::Report(effect.id(), report)).unwrap();
    }
    assert!(attend(&mut engine, now, [HandoffCommand::Claim(Some("Sam".into())), say("Sorry.")]));
    send(&mut engine, now, message("Thank you."));
    let note = r#"{"author":"host","text":"It has shipped.","at":"2027-01-31"}"#;
    let note = posts::appended(&[json::parse(note).unwrap()]).ok().unwrap();
    let title = Some("A chair".into());
    for command in [CallerCommand::Append(origin(), note, None), CallerCommand::Rename(title)] {
        engine.handle(now, Command::Caller(&ada(), command)).unwrap();
    }
    dump(&sqlite)
}

fn is_delivery(effect: &Effect) -> bool {
    matches!(effect, Effect::Deliver(..))
}

/// Loads `sql`, less a row or with damage to the JSON in one.
fn damaged(rng: &mut Rng, sql: &str) -> Watched {
    let mut lines: Vec<String> =
        sql.split_once('\n').unwrap().1.split_terminator(";\n").map(String::from).collect();
    let rows = Vec::from_iter((0..lines.len()).filter(|at| lines[*at].contains("{\"")));
    // Only the last row's head is ever read, so it gets more than its share.
    let last = lines.iter().rposition(|line| line.starts_with("INSERT INTO log"));
    let at = last.filter(|_| rng.u8(..4) == 0).unwrap_or_else(|| *mutate::pick(rng, &rows));
    let mut pieces: Vec<String> =
        lines[at].replace("''", "’").split('\'').map(Into::into).collect();
    let json = Vec::from_iter((0..pieces.len()).filter(|at| pieces[*at].contains("{\"")));
    let piece = &mut pieces[*mutate::pick(rng, &json)];
    *piece = mutate::shape(rng, piece).replace('\'', "''");
    lines[at] = if rng.u8(..10) == 0 { "SELECT 1".into() } else { pieces.join("'") };

    let sqlite = Sqlite::new();
    for line in lines {
        sqlite.query(&line, &[]).unwrap();
    }
    Watched(sqlite, Rc::default())
}

/// Turns a scan that would never end into a failure.
#[derive(Clone)]
struct Watched(Sqlite, Rc<std::cell::Cell<u32>>);

impl Sql for Watched {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        self.1.update(|statements| statements + 1);
        assert!(self.1.get() < 10_000, "it reads on and on: {statement}");
        self.0.run(statement, parameters)
    }

    fn transaction(&self, body: &mut dyn FnMut() -> Result<(), LogError>) -> Result<(), LogError> {
        self.0.transaction(body)
    }

    fn erase(&self) -> Result<(), LogError> {
        self.0.erase()
    }
}

fn ada() -> Caller {
    Caller { tenant_id: "shop".into(), actor_id: "ada".into(), roles: vec!["operator".into()] }
}

fn a2a_stream(view: SessionView, task: TaskId) -> a2a::TaskStream {
    let (binding, shape) = (a2a::Binding::default(), a2a::Shape::WHOLE);
    a2a::TaskStream::new(view, task, a2a::StreamOptions { binding, shape, is_patient: true })
}

fn read_everything(view: SessionView) -> Result<()> {
    for limit in [None, Some(3)] {
        let mut history = view.history(Page { limit, before: None })?;
        while view.read_history(&mut history)?.is_some() {}
    }
    let mut transcript =
        chat::Transcript::new(view, chat::Style { depth: 64, links: Default::default() })?;
    while transcript.next(view)?.is_some() {}
    sessions::overview(view)?;
    for seq in 0..40 {
        let Some(task) = view.task_at(seq)? else { continue };
        let id = task.id();
        drop((task.status(), task.timeline(), mcp::snapshot(view, &task)));
        drop((a2a::Task::of(view, &task), a2a_stream(view, id).next(view, &mut String::new())));
        let mut feed = Feed::of_session(view, Some(Resume::Task(id)))?.within_first_task();
        for events in 0.. {
            assert!(events < 1000, "a stream goes round in a circle");
            if feed.next(view)?.is_none() {
                break;
            }
        }
    }
    Ok(())
}

fn send(engine: &mut Engine, now: u64, command: CallerCommand) {
    drop(engine.handle(now, Command::Caller(&ada(), command)));
}

fn input(text: &str) -> Input {
    Input::new(vec![Part::Text(text.into())], None)
}

fn origin() -> Origin {
    Origin { session: "orders".into(), nonce: [7; 12], may_start: true }
}

fn message(text: &str) -> CallerCommand {
    let submit = Submit { queue: true, ..Submit::new(NewWork::Message(input(text))) };
    CallerCommand::Submit(origin(), Box::new(submit))
}

fn say(text: &str) -> HandoffCommand {
    HandoffCommand::Say(NewPost { input: input(text), files: Vec::new() }, None)
}

/// Has Sam act on the open handoff. Returns whether there is one, and each command was taken.
fn attend(engine: &mut Engine, now: u64, commands: [HandoffCommand; 2]) -> bool {
    let sam = Caller { actor_id: "sam".into(), roles: vec!["staff".into()], ..ada() };
    let task = engine.read(now).ok().and_then(SessionView::handoff).map(|(task, _)| task.id());
    let Some(id) = task.map(|task| ActionId { task, index: 0 }) else { return false };
    let commands = commands.map(|command| CallerCommand::Handoff(id, command));
    commands.map(|it| engine.handle(now, Command::Caller(&sam, it)).is_ok()) == [true; 2]
}

fn go_on(engine: &mut Engine, now: u64) {
    for prompt in engine.read(now).map(SessionView::prompts).unwrap_or_default() {
        let answers = vec![GivenAnswer::new(prompt.id, Answer::Allow(GrantScope::Once))];
        send(engine, now, CallerCommand::Answer(Answers { answers, ..Answers::default() }));
    }
    send(engine, now, message("And now?"));
    attend(engine, now, [say("Goodbye."), HandoffCommand::Release]);
}

#[test]
fn a_damaged_session_is_served_or_refused() {
    let mut sessions = databases(&["session", "errand"]);
    sessions.push(with_staff());
    fuzz(1200, |rng| {
        let sql = mutate::pick(rng, &sessions);
        let (sql, now) = (damaged(rng, sql), *mutate::pick(rng, &TIMES));
        let refund = ToolPolicy { name: "refund".into(), reconciles: true, ..Default::default() };
        let policy = Policy { tools: vec![refund], ..Policy::default() };
        let mut engine = Engine::new(Box::new(SqlLog(sql)), Rc::new(policy));
        let is_readable = engine.handle(now, Command::Tick).is_ok()
            && engine.read(now).and_then(read_everything).is_ok();
        go_on(&mut engine, now);
        for effect in engine.take_effects() {
            if let Effect::CallModel(id, _) = effect {
                let ready = Report::ModelReady(TokenBudget {
                    window: 900,
                    overhead: 0,
                    ..TokenBudget::default()
                });
                drop(engine.handle(now, Command::Report(id, ready)));
            }
        }
        engine.deadline(now);
        send(&mut engine, now, CallerCommand::Delete(Depth::Messages));
        is_readable
    });
}

#[test]
fn a_session_that_was_last_active_at_the_end_of_time_is_served() {
    let sqlite = load(include_str!("../stored/format-1/session-page.sql"));
    let policy =
        Policy { limits: Limits { session_ms: 1, ..Limits::default() }, ..Policy::default() };
    let open = || Engine::new(Box::new(SqlLog(sqlite.clone())), Rc::new(policy.clone()));
    open().handle(0, Command::Tick).unwrap();
    let damage =
        "UPDATE log SET head = json_set(head, '$.active_at', json('18446744073709551615'))";
    sqlite.query(damage, &[]).unwrap();
    let mut engine = open();
    engine.handle(0, Command::Tick).unwrap();
    assert_eq!(engine.read(0).unwrap().activity(), (u64::MAX, false));
    engine.handle(0, Command::Caller(&ada(), message("Hello"))).unwrap();
}

/// Damages each bookmark that `stream` passes, and resumes from it.
fn resumes<T: Fold + Serialize + DeserializeOwned>(view: SessionView, mut stream: T) {
    let mut bookmarks = vec![json::encode(&stream)];
    while stream.next(view, &mut String::new()).unwrap().is_some() {
        bookmarks.push(json::encode(&stream));
    }
    fuzz(1500, |rng| {
        let bookmark = mutate::pick(rng, &bookmarks);
        let Ok(mut stream) = json::parse_bytes::<T>(&mutate::any(rng, bookmark)) else {
            return false;
        };
        let mut ends = |_| !matches!(stream.next(view, &mut String::new()), Ok(Some(_)));
        assert!((0..1000).any(&mut ends), "it goes round in a circle");
        true
    });
}

#[test]
fn a_damaged_bookmark_is_refused_or_comes_to_an_end() {
    for sql in [include_str!("../stored/format-1/session-orders.sql"), &with_staff()] {
        let mut engine = Engine::new(Box::new(SqlLog(load(sql))), Rc::default());
        engine.handle(0, Command::Tick).unwrap();
        let view = engine.read(0).unwrap();
        let task = view.task_at(1).unwrap().unwrap().id();
        let feed = Feed::endless(view, Some(Resume::After(Cursor::default()))).unwrap();
        resumes(view, EventStream::following(feed, true));
        resumes(view, a2a_stream(view, task));
    }
}

/// Does all that `serve` does to each damaged directory of this kind.
fn directory(kind: &str, serve: impl Fn(&dyn Sql, &Paging, u64) -> Result<(), LogError>) {
    let directories = databases(&[kind]);
    fuzz(500, |rng| {
        let sql = mutate::pick(rng, &directories);
        let (sql, now) = (damaged(rng, sql), *mutate::pick(rng, &TIMES));
        let paging = Paging { limit: rng.usize(1..9), cursor: None };
        migrate::directory(&sql, &Policy::default(), || serve(&sql, &paging, now)).is_ok()
    });
}

#[test]
fn a_damaged_directory_is_served_or_refused() {
    directory("caller", |sql, paging, now| {
        let caller = CallerDirectory(sql);
        drop((caller.sessions(paging)?, caller.standalone_sessions(paging)?, caller.grants()?));
        caller.recent(paging, paging.limit)?;
        caller.tasks(&TaskFilter::default(), paging)?;
        caller.begin_erasure(Depth::Caller, now)?;
        caller.continue_erasure(&[]).map(drop)
    });
    directory("tenant", |sql, paging, now| {
        let tenant = TenantDirectory(sql);
        tenant.inbox(&ada(), &Policy::default(), paging, now)?;
        tenant.audit(&AuditFilter::default(), paging)?;
        let (approver, search) = (Some("sam".into()), Some("1".into()));
        tenant.audit(&AuditFilter { approver, search, ..AuditFilter::default() }, paging)?;
        drop((tenant.callers("a", paging)?, tenant.oldest()?, tenant.sweep(now / 2)?));
        tenant.strip("ada", now)
    });
    directory("subject", |sql, _, now| {
        let subject = SubjectDirectory(sql);
        subject.deadline()?;
        subject.release(&[], now)
    });
}
