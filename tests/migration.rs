//! The committed databases of format 1, migrated on real SQLite with a failure at each statement.

mod sqlite;

use std::cell::Cell;
use std::fs;
use std::rc::Rc;

use serde_json::Value as Json;
use stayline::directory::{
    AuditFilter, CallerDirectory, Overview, Paging, Recent, SubjectDirectory, TenantDirectory,
};
use stayline::domain::{Fact, InputKind, Question, TaskOptions};
use stayline::engine::{Log, LogError, Policy};
use stayline::json;
use stayline::store::{FORMAT, Row, Sql, SqlLog, Value, migrate};

use self::sqlite::Sqlite;

/// Dies once it has run so many statements, which undoes the transaction that it was in.
#[derive(Clone)]
struct Mortal {
    sqlite: Sqlite,
    statements_left: Rc<Cell<usize>>,
}

impl Mortal {
    fn spend(&self) -> Result<(), LogError> {
        let left = self.statements_left.get().checked_sub(1);
        self.statements_left.set(left.ok_or(LogError::Storage("killed".into()))?);
        Ok(())
    }
}

impl Sql for Mortal {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        self.spend()?;
        self.sqlite.run(statement, parameters)
    }

    fn transaction(&self, body: &mut dyn FnMut() -> Result<(), LogError>) -> Result<(), LogError> {
        self.sqlite.transaction(&mut || body().and_then(|()| self.spend()))
    }

    fn erase(&self) -> Result<(), LogError> {
        panic!("a migration erased its object")
    }
}

/// The name and the SQL of each committed object.
fn samples() -> Vec<(String, String)> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-1"));
    let files = folder.unwrap().map(|file| file.unwrap().path());
    let files = files.filter(|file| file.extension().unwrap() == "sql");
    let sample = |sql: String| {
        let about: Json = serde_json::from_str(&sql.lines().next().unwrap()[3..]).unwrap();
        (about["name"].as_str().unwrap().to_owned(), sql)
    };
    files.map(|file| sample(fs::read_to_string(file).unwrap())).collect()
}

fn restore(sql: &str) -> Sqlite {
    let sqlite = Sqlite::new();
    sql.split_terminator(";\n").for_each(|statement| drop(sqlite.query(statement, &[]).unwrap()));
    sqlite
}

fn dump(sqlite: &Sqlite) -> Vec<(String, Vec<Row>)> {
    let rows = |table: &str| sqlite.query(&format!("SELECT * FROM {table}"), &[]).unwrap();
    sqlite.tables().into_iter().map(|table| (table.clone(), rows(&table))).collect()
}

/// Reads the object as its host would.
fn open(name: &str, sqlite: &Sqlite, statements: usize) -> Result<(), LogError> {
    let sql = Mortal { sqlite: sqlite.clone(), statements_left: Rc::new(statements.into()) };
    let paging = Paging { limit: 10, cursor: None };
    migrate::directory(&sql, &Policy::default(), || match name.split(':').next().unwrap() {
        "caller" => CallerDirectory(&sql).grants().map(drop),
        "tenant" => TenantDirectory(&sql).audit(&AuditFilter::default(), &paging).map(drop),
        "subject" => SubjectDirectory(&sql).deadline().map(drop),
        _ => SqlLog(sql.clone()).open().map(drop),
    })
}

#[test]
fn a_migration_that_dies_at_any_statement_is_undone_or_complete() {
    let samples = samples();
    assert_eq!(samples.len(), 11);
    for (name, sql) in samples {
        let (old, new) = (dump(&restore(&sql)), restore(&sql));
        open(&name, &new, usize::MAX).unwrap();
        assert_eq!(new.query("SELECT format FROM object", &[]).unwrap(), [[FORMAT.into()]]);
        let new = dump(&new);
        for statements in 0.. {
            let sqlite = restore(&sql);
            let is_open = open(&name, &sqlite, statements).is_ok();
            assert!([&old, &new].contains(&&dump(&sqlite)), "{name} is half migrated");
            open(&name, &sqlite, usize::MAX).unwrap();
            assert_eq!(dump(&sqlite), new, "{name}, after {statements} statements");
            if is_open {
                break;
            }
        }
    }
}

#[test]
fn a_callers_sessions_are_listed_by_their_creation_until_they_tell_of_their_activity() {
    let samples = samples();
    let (name, sql) = samples
        .iter()
        .find(|(_, sql)| sql.contains(r#""name":"questions""#) && sql.contains("TABLE errands"))
        .unwrap();
    let sqlite = restore(sql);
    open(name, &sqlite, usize::MAX).unwrap();
    let (caller, paging) = (CallerDirectory(&sqlite), Paging { limit: 10, cursor: None });
    let listed = || {
        let item = |it: &Recent| serde_json::from_str::<Json>(it.overview.item.text()).unwrap();
        Vec::from_iter(caller.recent(&paging, 10).unwrap().iter().map(item))
    };
    let names = || Vec::from_iter(listed().iter().map(|it| it["name"].clone()));
    assert_eq!(names(), ["page", "questions", "post", "orders"]);
    assert!(listed().iter().all(|it| it["updatedAt"] == it["createdAt"]));

    let mut oldest = caller.recent(&paging, 10).unwrap().pop().unwrap();
    assert!(!oldest.overview.is_idle, "it would never be asked");
    let overview = Overview { active_at: 5_000_000_000_000, version: 9, ..oldest.overview.clone() };
    caller.refresh(&mut oldest, overview).unwrap();
    assert_eq!(names(), ["orders", "page", "questions", "post"]);
}

/// Format 1 split an entry into rows of this size.
const ROW_BYTES: usize = 1_500_000;
const TASK: &str = "task_029830e6f433ea6fa6d0bce7797216aa71c17777b547b071c8384304_1";
const MCP: &str = r#"{"mcp":{"capabilities":{"roots": {}},
    "answers":["roots/list","elicitation/create","sampling/createMessage"]}}"#;

/// A task's first fact, as format 1 stored it.
fn accepted(via: &str) -> String {
    let caller = r#"{"tenantId":"shop","actorId":"ada","roles":["staff"]}"#;
    let fields = format!(r#""id":"{TASK}","caller":{caller},"work":"message","attended":true"#);
    format!(r#"{{"accepted":{{{fields},"via":{via}}}}}"#)
}

fn request(method: &str, params: &str) -> String {
    let question = format!(r#"{{"request":{{"key":"k","kind":"{method}","params":{params}}}}}"#);
    format!(r#"{{"prompted":{{"action":2,"question":{question},"expires_at":9}}}}"#)
}

fn heard(part: &str) -> String {
    format!(r#"{{"heard":{{"parts":[{part}]}}}}"#)
}

/// A session in format 1, whose entries have these facts.
fn format_1(entries: &[&[&str]]) -> Sqlite {
    let sqlite = restore(include_str!("stored/format-1/session-page.sql"));
    sqlite.query("DELETE FROM log", &[]).unwrap();
    for (seq, facts) in (1_u64..).zip(entries) {
        let text = format!("[{}]", facts.join(","));
        let head = format!(r#"{{"last":{seq},"first":0,"context":{{"used":7,"window":9}}}}"#);
        let pieces = Vec::from_iter(text.as_bytes().chunks(ROW_BYTES));
        for (place, piece) in pieces.iter().enumerate() {
            let head = (place + 1 == pieces.len()).then_some(head.as_str());
            let (id, piece) = (seq * 1000 + place as u64, str::from_utf8(piece).unwrap());
            let row = [id.into(), (40 + seq).into(), head.into(), piece.into()];
            sqlite.query("INSERT INTO log VALUES (?, 1, ?, ?, ?)", &row).unwrap();
        }
    }
    sqlite
}

/// Migrates a session of [`format_1`], checks all but its facts, and gives those.
fn migrated(sqlite: &Sqlite) -> Vec<Fact> {
    let log = SqlLog(sqlite.clone());
    let head = log.open().unwrap().unwrap().head;
    assert_eq!((head.context.used, head.context.window), (7, 9));
    assert_eq!(head.active_at, 40 + head.last, "it last moved with its last entry");
    let entries = log.read(1..100, None).unwrap();
    let places = entries.iter().map(|entry| (entry.seq, entry.task, entry.at));
    assert!(places.eq((1..=head.last).map(|seq| (seq, 1, 40 + seq))));
    entries.into_iter().flat_map(|entry| entry.facts).collect()
}

fn raw(text: &str) -> Option<json::Json> {
    Some(json::Json::parse(text).unwrap())
}

#[test]
fn the_protocol_of_a_task_becomes_its_options() {
    let none = TaskOptions::default;
    let chat = TaskOptions { exclusive: true, source: raw(r#"{"chat":"m\"1"}"#), ..none() };
    let a2a = TaskOptions { indexed: true, source: raw(r#"{"a2a":"m1"}"#), ..none() };
    let mcp = |can_answer, client| TaskOptions {
        standalone: true,
        approvals_in_inbox: true,
        can_answer: Some(can_answer),
        client: raw(client),
        ..none()
    };
    let kinds = vec![InputKind::Roots, InputKind::Form, InputKind::Sampling];
    for (via, options, rewinds) in [
        (r#""session""#, none(), None),
        (r#"{"chat":{"message_id":"m\"1","rewinds":null}}"#, chat.clone(), None),
        (r#"{"chat":{"message_id":"m\"1","rewinds":3}}"#, chat, Some(3)),
        (r#"{"a2a":{"message_id":"m1"}}"#, a2a, None),
        (MCP, mcp(kinds, r#"{"roots": {}}"#), None),
        (r#"{"mcp":{"capabilities":{},"answers":[]}}"#, mcp(Vec::new(), "{}"), None),
    ] {
        let facts = migrated(&format_1(&[&[&accepted(via), r#""turn_began""#]]));
        let [Fact::Accepted(task), Fact::TurnBegan] = &facts[..] else { panic!("{facts:?}") };
        assert_eq!((&task.options, task.rewinds), (&options, rewinds), "{via}");
        assert_eq!(task.id.to_string(), TASK);
        assert!(task.attended && task.caller.roles == ["staff"]);
    }
}

#[test]
fn the_mcp_method_of_a_question_becomes_its_kind() {
    for (method, kind) in [
        ("elicitation/create", InputKind::Form),
        ("sampling/createMessage", InputKind::Sampling),
        ("roots/list", InputKind::Roots),
    ] {
        let entries: [&[&str]; 2] = [&[&accepted(MCP)], &[&request(method, r#"{"n": 1.0}"#)]];
        let params = raw(r#"{"n": 1.0}"#).unwrap();
        let question = Rc::new(Question::Request { key: "k".into(), kind, params });
        let facts = migrated(&format_1(&entries));
        assert_eq!(facts[1..], [Fact::Prompted { action: 2, question, expires_at: 9, step: 0 }]);
    }
}

/// A message that, with `other` beside it, makes an entry of `bytes`.
fn padding(other: &str, bytes: usize) -> String {
    let message = |text: &str| heard(&format!(r#"{{"text":"{text}"}}"#));
    message(&"x".repeat(bytes - other.len() - message("").len() - "[,]".len()))
}

/// For each row, whether it has a head.
fn heads(sqlite: &Sqlite) -> Vec<bool> {
    let rows = sqlite.query("SELECT head FROM log ORDER BY id", &[]).unwrap();
    rows.iter().map(|row| row[0] != Value::Null).collect()
}

#[test]
fn a_question_is_migrated_wherever_two_rows_split_it() {
    let (old, new) = (request("roots/list", "{}"), request("roots", "{}"));
    for overhang in (1..old.len()).step_by(7) {
        let message = padding(&old, ROW_BYTES + overhang);
        let sqlite = format_1(&[&[&accepted(MCP)], &[&message, &old], &[r#""turn_began""#]]);
        let facts = migrated(&sqlite);
        // Not `assert_eq`, which would print megabytes.
        assert!(json::encode(&facts[1]) == message, "{overhang}");
        assert_eq!(json::encode(&facts[2]), new, "{overhang}");
    }
}

#[test]
fn the_last_entry_keeps_the_head_on_its_last_row_however_its_size_changes() {
    // This task's first fact grows, and a question shrinks.
    let task = accepted(r#"{"a2a":{"message_id":"m1"}}"#);
    for (fact, bytes, rows) in [
        (task.clone(), 1000, &[true][..]),
        (task.clone(), ROW_BYTES, &[false, true]),
        (task.clone(), 2 * ROW_BYTES + 1, &[false, false, true]),
        (request("roots/list", "{}"), ROW_BYTES + 1, &[true]),
    ] {
        let message = padding(&fact, bytes);
        let sqlite = format_1(&[&[&fact, &message]]);
        let facts = migrated(&sqlite);
        assert_eq!(facts[..1], migrated(&format_1(&[&[&fact]])));
        assert!(json::encode(&facts[1]) == message);
        assert_eq!(heads(&sqlite), rows, "{bytes} bytes");
    }
}

#[test]
fn json_that_only_looks_like_an_old_fact_is_left_alone() {
    let (task, question) = (accepted(MCP), request("roots/list", "{}"));
    let lookalike = format!("[{task}, {question}]");
    let message = heard(&format!(r#"{{"data":{task}}},{{"text":{}}}"#, json::encode(&lookalike)));
    let state = format!(r#"{{"paused":{{"action":0,"state":{question},"unanswerable":[]}}}}"#);
    let asked = request("roots/list", &lookalike);
    let sqlite = format_1(&[&[&task, &message], &[&message, &state], &[&asked]]);
    let second = || sqlite.query("SELECT * FROM log WHERE id = 2000", &[]).unwrap();

    let (before, facts) = (second(), migrated(&sqlite));
    assert_eq!(second(), before);
    assert_eq!(json::encode(&facts[1]), message);
    assert_eq!(json::encode(&facts[4]), request("roots", &lookalike));
}
