//! Requests of each protocol, up to where they would reach an object.

use std::pin::pin;
use std::rc::Rc;

use async_trait::async_trait;
use fastrand::Rng;
use futures::FutureExt;
use serde_json::Value;
use stayline::directory::{AuditFilter, Paging, TenantDirectory};
use stayline::domain::{Caller, DirectCall, Terms};
use stayline::engine::{CheckResult, Policy, TaskStatus, ToolOutcome};
use stayline::json::{self, Json};
use stayline::limits::Limits;
use stayline::protocol::http::{Body, Refusal, Request, Response, segments};
use stayline::protocol::rest::posts;
use stayline::protocol::routes::{Lookup, Query, Route, Setting};
use stayline::protocol::task::{NewTask, Replay, Responses, Snapshot, Started, Tasks, Wait};
use stayline::protocol::{a2a, mcp};
use stayline::store::migrate;

use crate::ids::TASK;
use crate::{fuzz, mutate, stored};

/// Each is a request line, its headers and its body, with `|` between them. `#` is an id's middle.
const ROUTES: &[&str] = &[
    r#"POST /sessions/a%20b/submit|idempotency-key: k1|{"prompt":"é","detach":true,"queue":false}"#,
    r#"POST /command||{"name":"/echo","args":"a"}"#,
    r#"POST /prompts/prompt_#_0||{"result":"allow-session"}"#,
    r#"POST /prompts/prompt_#_0||{"response":{"type":"answer","values":["a"],"text":"b"}}"#,
    r#"POST /inbox/prompt_#_0||{"preparedHash":"ab","approved":true,"reason":"why"}"#,
    r#"POST /inbox/action_#_0||{"outcome":"confirmed","result":{"n":1}}"#,
    r#"POST /chat||{"id":"a","trigger":"submit-message","messageId":"m","messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"é"}]}]}"#,
    r#"POST /chat||{"id":"a","answers":{"prompt_#_1":{"type":"cancelled"}},"message":{"id":"m","role":"assistant","parts":[{"type":"tool-pay","state":"approval-responded","approval":{"id":"prompt_#_0","approved":true,"signature":"ab"}}]}}"#,
    "GET /messages?limit=5&before=msg_3_0||",
    "GET /events?after=task_#|last-event-id: 7.1.2.0.5.1.0|",
    "GET /tasks/task_#/events?after=3||",
    "GET /events?follow=true&deltas=false|last-event-id: 7.0.2.0.0.0.0|",
    "GET /tasks/task_#/events?follow=true|last-event-id: 3|",
    r#"POST /sessions/a%20b/rename||{"title":" My \u200b chair "}"#,
    "DELETE /sessions/a/grants/pay||",
    "GET /callers?search=%C3%A9&limit=5||",
    "GET /callers/ada/sessions/a%20b/messages?limit=5&before=msg_3_0||",
    "GET /callers/ada/tasks/task_#/events?after=3||",
    "GET /audit/readings?cursor=001800000000000.a||",
    "GET /inbox/handoff_action_#_0?limit=5&before=msg_3_0||",
    "GET /inbox/prompt_#_0/outcome||",
    "POST /inbox/handoff_action_#_0/files?name=a%2Fb.png||",
    "POST /inbox/handoff_action_#_0/release||",
    r#"POST /inbox/handoff_action_#_0/claim||{"name":" Sam \u200b "}"#,
    r#"POST /inbox/handoff_action_#_0/messages|idempotency-key: k1|{"text":"é","files":[]}"#,
];

const AUDIT: &[&str] = &[
    "GET /audit?limit=20&cursor=001800000000000.a||",
    "GET /audit?tool=pay&approver=sam&outcome=failed&search=%C3%A9&from=2027-01-31&to=2027-02-28T09:00:00+01:00||",
    "GET /audit?approver=ada&limit=1&cursor=009000000000000.a&to=9000000000000||",
    "GET /audit?format=csv&requestedBy=ada&subject=a&from=1800000000000||",
];

const A2A: &[&str] = &[
    r#"POST /|a2a-version: 1.0|{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":1,"contextId":"c","parts":[{"text":"a"},{"data":{"n":[1,2.5]},"metadata":{}}]},"configuration":{"historyLength":"2","taskPushNotificationConfig":{"url":"http://127.0.0.1/","token":"t"}}}}"#,
    r#"POST /|a2a-version: 1.0|{"jsonrpc":"2.0","id":"a","method":"GetTask","params":{"id":"task_#","history_length":1}}"#,
    r#"POST /message:stream|a2a-version: 1.0|{"message":{"messageId":"m","role":"ROLE_USER","taskId":"task_#","parts":[{"text":"a"}]}}"#,
    r#"POST /tasks/task_#/pushNotificationConfigs|a2a-version: 1.0|{"url":"http://127.0.0.1/","authentication":{"scheme":"Bearer","credentials":"c"}}"#,
    "GET /tasks?A2A-Version=1.0&pageSize=5&status=3&statusTimestampAfter=2020-02-29T23:59:59.1234Z|a2a-extensions: a, b|",
];

/// `@` is the fields that the 2026 envelope needs.
const MCP: &[&str] = &[
    r#"POST /||{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}"#,
    r#"POST /|mcp-protocol-version: 2026-07-28;mcp-method: tools/list|{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{@}}"#,
    r#"POST /|mcp-protocol-version: 2026-07-28;mcp-method: tools/call;mcp-name: =?base64?bG9vaw==?=;mcp-param-shard: 12|{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{@,"name":"look","arguments":{"at":{"shard":12}},"inputResponses":{}}}"#,
    r#"POST /|mcp-protocol-version: 2026-07-28;mcp-method: tools/call;mcp-name: look|{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{@,"name":"look","requestState":"e30.c2ln"}}"#,
    r#"POST /|mcp-protocol-version: 2026-07-28;mcp-method: tasks/update;mcp-name: task_#|{"jsonrpc":"2.0","id":1,"method":"tasks/update","params":{@,"taskId":"task_#","inputResponses":{"k":{"action":"accept"}}}}"#,
];

const META: &str = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}},"extensions":{"io.modelcontextprotocol/tasks":{}}}}"#;

/// Hands `serve` one of `samples`, with damage to its target, its headers or its body.
fn damaged<T>(rng: &mut Rng, samples: &[&str], serve: impl FnOnce(&[&str], &Request) -> T) -> T {
    let sample = mutate::pick(rng, samples).replace('#', TASK).replace('@', META);
    let [line, headers, body] = Vec::from_iter(sample.split('|'))[..] else { panic!("{sample}") };
    let (method, target) = line.split_once(' ').unwrap();
    let (mut target, mut headers, mut bytes) = (target.to_owned(), headers.to_owned(), body.into());
    match rng.u8(..5) {
        0 => headers = mutate::text(rng, &headers),
        part if part == 1 || body.is_empty() => target = mutate::text(rng, &target),
        _ => bytes = mutate::any(rng, body),
    }
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let header = |name: &str| {
        let mut headers = headers.split(';').filter_map(|header| header.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let limits = &Limits::default();
    serve(&segments(path), &Request { method, query, header: &header, body: &bytes, limits })
}

/// Asserts that an answer is JSON and blames nothing on us, and says whether it is a success.
fn is_success(Response { status, body, .. }: Response) -> bool {
    let Body::Json(text) = body else { return status < 400 };
    let fields = json::entries(&text).unwrap_or_else(|| panic!("{text} is not an object"));
    let error = fields.iter().find(|(name, _)| name == "error");
    let error = error.map(|(_, raw)| serde_json::from_str::<Value>(raw.get()).unwrap());
    assert!(status < 500 && error.as_ref().is_none_or(|it| it["code"] != -32603), "{text}");
    error.is_none()
}

/// What the front accepts, it sends to an object as JSON.
fn crosses<T: serde::Serialize + serde::de::DeserializeOwned>(operation: &T) -> bool {
    let sent = json::encode(operation);
    assert_eq!(json::encode(&json::parse::<T>(&sent).unwrap()), sent);
    true
}

fn caller() -> Caller {
    Caller { tenant_id: "shop".into(), actor_id: "ada".into(), roles: Vec::new() }
}

#[test]
fn a_request_to_our_own_routes_is_refused_or_reaches_its_object() {
    fuzz(20_000, |rng| match damaged(rng, ROUTES, Route::parse) {
        Ok(Route::Session { operation, .. }) => crosses(&operation),
        Ok(Route::Chat { operation, .. }) => crosses(&operation),
        Ok(Route::Decide(_, decision)) => crosses(&decision),
        Ok(Route::Handoff(_, command)) => crosses(&command),
        Ok(Route::Setting { setting: Setting::Rename(title), .. }) => crosses(&title),
        Ok(Route::Item(_, page) | Route::Support(_, Lookup::Messages(_, page))) => crosses(&page),
        Ok(_) => true,
        Err(refusal) => is_success(refusal.into()),
    });
}

#[test]
fn a_search_of_the_audit_is_refused_or_answered() {
    let sqlite = stored::load(include_str!("../stored/format-1/tenant-0082.sql"));
    let search = |filter: AuditFilter, paging: Paging| {
        let page = || TenantDirectory(&sqlite).audit(&filter, &paging);
        migrate::directory(&sqlite, &Policy::default(), page).unwrap();
        crosses(&filter) && crosses(&paging)
    };
    fuzz(5000, |rng| match damaged(rng, AUDIT, Route::parse) {
        Ok(Route::Directory(Query::Audit(filter, paging))) => search(filter, paging),
        Ok(Route::Directory(Query::AuditCsv(filter))) => {
            search(filter, Paging { limit: 50, cursor: None })
        }
        Ok(_) => false,
        Err(refusal) => is_success(refusal.into()),
    });
}

#[test]
fn an_appended_message_is_refused_or_reaches_its_object() {
    let sample =
        r#"{"author":"staff","id":"sam","name":"Sam","text":"é","at":"2027-01-31T09:00:00Z"}"#;
    fuzz(5000, |rng| {
        let Ok(message) = json::parse_bytes::<Json>(&mutate::any(rng, sample)) else {
            return false;
        };
        posts::appended(&[message]).map_or_else(|it| is_success(it.into()), |it| crosses(&it))
    });
}

#[test]
fn an_a2a_request_is_refused_or_reaches_its_object() {
    let card = r#"{"about":{},"extensions":[{"uri":"a","required":false,"declaration":{}}],
        "hasExtended":true,"pushOrigins":["http://127.0.0.1"]}"#;
    let card: a2a::Card = serde_json::from_str(card).unwrap();
    let parse = |path: &[&str], request: &Request| {
        a2a::Binding::parse(&card, &caller(), path, request, &|_| true)
    };
    fuzz(20_000, |rng| match damaged(rng, A2A, parse) {
        (_, Ok(a2a::Call::Context(operation))) => crosses(&operation),
        (binding, call) => is_success(binding.reply(call.map(|_| Json::empty_object()))),
    });
}

#[test]
fn an_mcp_request_gets_an_answer() {
    let catalog = r#"{"name":"shop","version":"1","ask":true,"tools":[{"name":"look",
        "description":"","inputSchema":{},"effect":"read","headers":[["Shard",["at","shard"]]]}]}"#;
    let catalog: Rc<mcp::Catalog> = serde_json::from_str(catalog).unwrap();
    fuzz(20_000, |rng| {
        let (catalog, limits) = (catalog.clone(), Limits::default());
        let server = mcp::Server { catalog, limits, caller: caller(), backend: Empty };
        is_success(damaged(rng, MCP, |_, request| {
            let mut served = pin!(mcp::serve(server, request));
            (0..10).find_map(|_| served.as_mut().now_or_never()).expect("nothing here waits")
        }))
    });
}

/// An agent with no tasks, whose validators refuse everything.
struct Empty;

impl mcp::Backend for Empty {
    fn tasks(&self) -> &dyn Tasks {
        self
    }

    async fn check(&self, _: &DirectCall, _: &mcp::Client, _: bool) -> CheckResult {
        CheckResult::Invalid("No.".into())
    }

    async fn read(
        &self,
        _: &DirectCall,
        _: &Terms,
        _: &mcp::Client,
        _: Option<mcp::Progress>,
    ) -> ToolOutcome {
        panic!("a refused call ran")
    }

    async fn context(&self) -> Result<Option<Json>, Refusal> {
        Ok(None)
    }

    async fn hidden(&self) -> Result<Option<Vec<String>>, Refusal> {
        Ok(None)
    }

    fn trace(&self, _: &mcp::Client) -> Option<Rc<str>> {
        None
    }

    async fn secret(&self) -> Result<String, Refusal> {
        Ok("s".repeat(32))
    }

    fn now(&self) -> u64 {
        0
    }
}

#[async_trait(?Send)]
impl Tasks for Empty {
    async fn start(&self, _: NewTask, _: Wait) -> Result<Started, Refusal> {
        Err(Refusal::not_found())
    }

    async fn status(&self, _: &str) -> Result<TaskStatus, Refusal> {
        Err(Refusal::not_found())
    }

    async fn snapshot(&self, _: &str, _: Wait) -> Result<Snapshot, Refusal> {
        Err(Refusal::not_found())
    }

    async fn cancel(&self, _: &str) -> Result<(TaskStatus, bool), Refusal> {
        Err(Refusal::not_found())
    }

    async fn respond(&self, _: &str, _: Responses) -> Result<(), Refusal> {
        Err(Refusal::not_found())
    }

    async fn events(&self, _: &str, _: u64) -> Result<Replay, Refusal> {
        Err(Refusal::not_found())
    }
}
