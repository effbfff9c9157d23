//! The databases of `tests/stored`, damaged. One bad session must not take its isolate down.

use std::rc::Rc;

use fastrand::Rng;
use stayline::directory::{
    AuditFilter, CallerDirectory, Paging, SubjectDirectory, TaskFilter, TenantDirectory,
};
use stayline::domain::{Answer, Caller, Depth, GrantScope, Input, Part};
use stayline::engine::{
    Answers, CallerCommand, Command, Cursor, Effect, Engine, Feed, GivenAnswer, LogError, NewWork,
    Origin, Page, Policy, Report, Result, Resume, SessionView, Submit, TokenBudget, ToolPolicy,
};
use stayline::json;
use stayline::protocol::stream::Fold;
use stayline::protocol::{a2a, chat, mcp};
use stayline::store::{Row, Sql, SqlLog, Value, migrate};

use crate::sqlite::Sqlite;
use crate::{fuzz, mutate};
use stayline::protocol::pages::Pager;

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

fn read_everything(view: SessionView) -> Result<()> {
    for limit in [None, Some(3)] {
        let mut history = view.history(Page { limit, before: None })?;
        while view.read_history(&mut history)?.is_some() {}
    }
    let mut transcript =
        chat::Transcript::new(view, chat::Style { depth: 64, links: Default::default() })?;
    while transcript.next(view)?.is_some() {}
    view.title()?;
    for seq in 0..40 {
        let Some(task) = view.task_at(seq)? else { continue };
        let id = task.id();
        drop((task.status(), task.timeline(), mcp::snapshot(view, &task)));
        let (binding, shape) = (a2a::Binding::default(), a2a::Shape::WHOLE);
        let options = a2a::StreamOptions { binding, shape, is_patient: true };
        let mut stream = a2a::TaskStream::new(view, id, options);
        drop((a2a::Task::of(view, &task), stream.next(view, &mut String::new())));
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

fn go_on(engine: &mut Engine, now: u64) {
    for prompt in engine.read(now).map(SessionView::prompts).unwrap_or_default() {
        let answers = vec![GivenAnswer::new(prompt.id, Answer::Allow(GrantScope::Once))];
        send(engine, now, CallerCommand::Answer(Answers { answers, ..Answers::default() }));
    }
    let input = Input::new(vec![Part::Text("And now?".into())], None);
    let origin = Origin { session: "orders".into(), nonce: [7; 12], may_start: true };
    let submit = Submit { queue: true, ..Submit::new(NewWork::Message(input)) };
    send(engine, now, CallerCommand::Submit(origin, Box::new(submit)));
}

#[test]
fn a_damaged_session_is_served_or_refused() {
    let sessions = databases(&["session", "errand"]);
    fuzz(1000, |rng| {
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
fn a_damaged_bookmark_is_refused_or_comes_to_an_end() {
    let sql = include_str!("../stored/format-1/session-orders.sql");
    let sqlite = Sqlite::new();
    sql.split_terminator(";\n").for_each(|statement| drop(sqlite.query(statement, &[]).unwrap()));
    let mut engine = Engine::new(Box::new(SqlLog(sqlite)), Rc::default());
    engine.handle(0, Command::Tick).unwrap();
    let view = engine.read(0).unwrap();
    let mut feed = Feed::endless(view, Some(Resume::After(Cursor::default()))).unwrap();
    let bookmarks = std::iter::from_fn(|| feed.next(view).unwrap().map(|_| json::encode(&feed)));
    let bookmarks = Vec::from_iter(bookmarks);
    fuzz(3000, |rng| {
        let bookmark = mutate::pick(rng, &bookmarks);
        let Ok(mut feed) = json::parse_bytes::<Feed>(&mutate::any(rng, bookmark)) else {
            return false;
        };
        assert!(
            (0..1000).any(|_| !matches!(feed.next(view), Ok(Some(_)))),
            "it goes round in a circle"
        );
        true
    });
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
