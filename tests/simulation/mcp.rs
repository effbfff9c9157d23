//! An MCP client, with Tasks or without, that speaks JSON-RPC to the production endpoint.

use serde_json::{Map, Value, json};
use stayline::domain::{Answer, Caller, GrantScope, PromptId, TaskId};
use stayline::hooks::Access;
use stayline::json::{self, Json};
use stayline::protocol::task::Started;
use stayline::service::{Envelope, SessionCall, TaskCall};

use crate::agent::TOOLS;
use crate::model::POPULAR_ORDERS;
use crate::people::Seat;
use crate::request::{Http, Intent, Reply, Role, Sender, Served};
use crate::task_log::TaskLog;
use crate::trace::{Glimpse, Refused, Response, Seen, Target};
use crate::world::{Sim, World};

const VERSION: &str = "2026-07-28";

pub struct Client {
    home: Seat,
    sent: Vec<ToolRequest>,
}

/// A `tools/call`.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolRequest {
    pub tool: &'static str,
    pub order: u32,
    pub mark: String,
    pub key: Option<String>,
    /// It adds an argument that the validator strips.
    pub is_padded: bool,
    /// The agent's `context` makes something else of it.
    pub has_other_context: bool,
}

impl ToolRequest {
    /// Whether their tools would be given the same.
    pub fn is_same_call(&self, other: &Self) -> bool {
        (self.tool, self.order, &self.mark) == (other.tool, other.order, &other.mark)
    }
}

/// What a client says that it can do.
#[derive(Clone, Copy, PartialEq)]
enum Skills {
    /// It waits for a result, and then gets a handle.
    Legacy,
    Tasks,
    TasksAndForms,
}

impl Client {
    pub fn new(home: Seat) -> Self {
        Self { home, sent: Vec::new() }
    }

    pub fn act(&mut self, sim: &Sim) {
        use Skills::*;
        let (sender, choice) = (Sender::owner(sim, self.home), sim.world().rng.u32(..100));
        if choice < 50 {
            let request = self.request(&mut sim.world(), choice < 25);
            let skills = sim.pick(&[Legacy, Tasks, TasksAndForms, TasksAndForms]).unwrap();
            return sim.spawn(call(sender, request, skills));
        }
        let Some((seat, task)) = sim.world().pick_task(self.home, TaskLog::is_over_mcp) else {
            return;
        };
        match choice {
            ..83 => sim.spawn(attend(sender, task)),
            83..94 => sim.spawn(cancel(sender, task)),
            _ => {
                let stranger = sim.world().pick_stranger(seat);
                sim.spawn(pry(Sender::new(sim, stranger, Role::Client), seat, task));
            }
        }
    }

    fn request(&mut self, world: &mut World, repeats: bool) -> ToolRequest {
        let mark = world.marks.of(self.home);
        let recent = &self.sent[self.sent.len().saturating_sub(2)..];
        // Sending an erased call again would bring its mark back.
        if let Some(earlier) = world.pick(recent).filter(|it| repeats && it.mark == mark) {
            let varies = earlier.tool != "ask";
            return ToolRequest {
                order: earlier.order + u32::from(world.chance(10)),
                is_padded: varies && world.chance(40),
                has_other_context: varies && world.chance(15),
                ..earlier
            };
        }
        let (tool, order) = match world.chance(25) {
            true => ("ask", 1),
            false => (world.pick(&TOOLS).unwrap(), world.pick(&POPULAR_ORDERS).unwrap()),
        };
        let key = world.chance(25).then(|| format!("key {}", self.sent.len()));
        self.sent.push(ToolRequest {
            tool,
            order,
            mark,
            key,
            is_padded: false,
            has_other_context: false,
        });
        self.sent.last().unwrap().clone()
    }
}

async fn call(sender: Sender, request: ToolRequest, skills: Skills) {
    let ToolRequest { tool, order, mark, is_padded, .. } = &request;
    let arguments = match (*tool, sender.sim.chance(50)) {
        ("ask", _) => format!(r#"{{"message":"<ask {order}>{mark}"}}"#),
        _ if *is_padded => format!(r#"{{"order":{order},"tag":"{mark}","extra":0}}"#),
        (_, true) => format!(r#"{{"order":{order},"tag":"{mark}"}}"#),
        (_, false) => format!(r#"{{ "tag": "{mark}", "order": {order} }}"#),
    };
    let mut http =
        rpc(skills, "tools/call", tool, &format!(r#""name":"{tool}","arguments":{arguments}"#));
    http.headers.extend(request.key.clone().map(|key| ("idempotency-key", key)));
    let reply = sender.send(Http { has_other_context: request.has_other_context, ..http }).await;
    let json = reply.json();
    let (Some((served, task)), Some(result)) = (see_admitted(&reply, &request), json.get("result"))
    else {
        return;
    };
    let handle = result.get("structuredContent").filter(|it| it.get("taskId").is_some());
    let glimpse = match handle.or((skills != Skills::Legacy).then_some(result)) {
        Some(shown) => {
            assert_eq!(shown["taskId"], task.to_string());
            glimpse(shown)
        }
        None if is_bare_cancel(text_of(result)) => glimpse(&json!({ "status": "cancelled" })),
        None => glimpse(&json!({ "status": "completed", "result": result })),
    };
    served.see_at(served.last(), Seen::ShownOverMcp(task, Some(glimpse)));
    if skills == Skills::TasksAndForms {
        sender.sim.pause(2000).await;
        attend(sender, task).await;
    }
}

/// Sees what the last session that a call was taken to made of it, and gives the task that it came
/// to. A client without Tasks may not be told of that.
fn see_admitted<'a>(reply: &'a Reply, request: &ToolRequest) -> Option<(&'a Served, TaskId)> {
    let served = reply.last()?;
    let (_, call, ..): Envelope<Caller, _> = json::parse(&served.call.message).unwrap();
    let SessionCall::Task(TaskCall::Start { task, .. }) = call else { panic!("it began nothing") };
    let started = served.answer().ok().and_then(|it| json::parse::<Option<Started>>(it).unwrap());
    let admitted = started.map(|it| served.admitted(it.snapshot.id.parse().unwrap()));
    let response = match (admitted, served.outcome()) {
        (Some(admitted), _) => Response::Ok(admitted),
        // It is not here, and the gateway did not get to ask the next session.
        (None, Response::Ok(())) if reply.json().get("error").is_some() => return None,
        (None, Response::Ok(())) => Response::Refused(Refused::NotFound),
        (None, Response::Refused(why)) => Response::Refused(why),
        (None, Response::InDoubt) => Response::InDoubt,
    };
    let (request, writes, is_valid) = (request.clone(), task.writes, reply.has_passed_check);
    let seen = Seen::Admitted { request, writes, is_valid, nonce: served.call.nonce?, response };
    served.see_at(served.decisive(), seen);
    Some((served, admitted?.task))
}

/// Reads a task, and answers what it asks.
async fn attend(sender: Sender, task: TaskId) {
    let reply = about(&sender, "tasks/get", task, "").await;
    let (json, Some(served)) = (reply.json(), reply.last()) else { return };
    if json["error"]["message"] == "unknown task" {
        return served.see_at(served.last(), Seen::ShownOverMcp(task, None));
    }
    let Some(shown) = json.get("result") else { return };
    served.see_used(Access::Read, task);
    served.see_at(served.last(), Seen::ShownOverMcp(task, Some(glimpse(shown))));
    let Some(requests) = shown["inputRequests"].as_object() else { return };
    let (mut intent, mut responses) = (Intent::default(), Map::new());
    for key in requests.keys() {
        let (key, response, answer) = respond(&mut sender.sim.world(), key);
        let index = key.split('_').nth(1).unwrap().parse().unwrap();
        intent.0.extend(answer.map(|answer| (PromptId { task, index }, answer)));
        responses.insert(key, response);
    }
    sender.sim.pause(1000).await;
    let responses = format!(r#","inputResponses":{}"#, Value::from(responses));
    let reply = about(&sender, "tasks/update", task, &responses).await;
    let Some(served) = reply.last() else { return };
    intent.see_given(served, &served.outcome());
    if reply.json().get("result").is_some() {
        intent.see_taken(served);
    }
}

/// The key and the response to send, and the answer that they give, if they should give one.
fn respond(world: &mut World, key: &str) -> (String, Value, Option<Answer>) {
    let accept = |content| json!({ "action": "accept", "content": content });
    let (approve, decline) = (accept(json!({ "approved": true })), json!({ "action": "decline" }));
    let choose = |value: &str| accept(json!({ "choice": value }));
    let (response, answer) = match (key.split('_').next().unwrap(), world.rng.u32(..10)) {
        ("approve", 0) => return (format!("{key}0"), approve, None),
        ("approve", 1) => (accept(json!({ "approved": false })), Some(Answer::Deny)),
        ("approve", 2) => (decline, Some(Answer::Deny)),
        ("approve", _) => (approve, Some(Answer::Allow(GrantScope::Once))),
        ("own", _) => (choose("a"), Some(Answer::Response(Json::of(&choose("a"))))),
        (_, 0) => (choose("neither"), None),
        (_, 1) => (decline, Some(Answer::Cancelled)),
        _ => (choose("b"), Some(Answer::Given { values: vec!["b".into()], text: None })),
    };
    (key.into(), response, answer)
}

async fn cancel(sender: Sender, task: TaskId) {
    let reply = about(&sender, "tasks/cancel", task, "").await;
    if let Some(served) = reply.last().filter(|_| reply.json().get("result").is_some()) {
        served.see_canceled(Target::Task(task), vec![task]);
    }
    sender.sim.pause(2000).await;
    attend(sender, task).await;
}

async fn pry(sender: Sender, seat: Seat, task: TaskId) {
    let method = sender.sim.pick(&["tasks/get", "tasks/cancel", "tasks/update"]).unwrap();
    let reply = about(&sender, method, task, r#","inputResponses":{}"#).await.json();
    sender.sim.see(seat, Seen::Pried(reply["error"]["message"].as_str().unwrap_or("").into()));
}

async fn about(sender: &Sender, method: &str, task: TaskId, more: &str) -> Reply {
    let params = format!(r#""taskId":"{task}"{more}"#);
    sender.send(rpc(Skills::TasksAndForms, method, &task.to_string(), &params)).await
}

/// `params` are an object's fields, as text, since their spacing and order are under test.
fn rpc(skills: Skills, method: &str, name: &str, params: &str) -> Http {
    let mut capabilities = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    if skills == Skills::TasksAndForms {
        capabilities["elicitation"] = json!({});
    }
    let meta = match skills {
        Skills::Legacy => json!({}),
        _ => json!({
            "io.modelcontextprotocol/protocolVersion": VERSION,
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }),
    };
    let body = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{"_meta":{meta},{params}}}}}"#
    );
    let mut headers = vec![("mcp-method", method.into()), ("mcp-name", name.into())];
    headers.extend((skills != Skills::Legacy).then(|| ("mcp-protocol-version", VERSION.into())));
    Http { method: "POST", path: "mcp".into(), headers, body, has_other_context: false }
}

fn glimpse(task: &Value) -> Glimpse {
    Glimpse {
        state: task["status"].as_str().unwrap().into(),
        text: task.get("result").map(|result| text_of(result).into()),
        is_error: task["result"]["isError"] == true,
    }
}

/// Where writes were dispatched, a list of them follows.
fn is_bare_cancel(text: &str) -> bool {
    text.starts_with("The task was cancelled.") && !text.contains('\n')
}

fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_default()
}
