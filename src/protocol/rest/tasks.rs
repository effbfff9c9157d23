//! The task routes: status, cancel and bounded replay. They never show a task's content.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::domain::{Millis, ShownSpend, TaskId, text_of};
use crate::engine::{self, Details, SessionView, TaskStatus, TaskView, TimelineEvent};
use crate::json::{self, Object};
use crate::protocol::http::{Body, Refusal, Request, Response, decode_segment};
use crate::protocol::stream::{Fold, Stopped, Wrote};
use crate::protocol::task::{Replay, Tasks};

/// The most events in one response. The client comes back for more.
const BATCH: usize = 256;

pub struct Operation {
    pub id: String,
    verb: Verb,
}

enum Verb {
    Status,
    Cancel,
    Events { after: u64, follows: bool },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "TaskStatus"))]
pub(in crate::protocol) struct WireStatus<'a> {
    task_id: &'a str,
    #[cfg_attr(feature = "openapi", schemars(with = "crate::domain::TaskState"))]
    state: &'static str,
    revision: u64,
    created_at: Millis,
    updated_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery_pending: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "TaskEvent"))]
pub(in crate::protocol) struct WireEvent<'a> {
    sequence: u64,
    #[serde(rename = "type")]
    kind: &'a str,
    at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt_id: Option<String>,
    data: WireDetails<'a>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "TaskEventData"))]
struct WireDetails<'a> {
    #[serde(flatten)]
    details: &'a Details,
    #[serde(flatten)]
    spend: ShownSpend,
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "CursorGap"))]
pub(in crate::protocol) struct Gap {
    error: &'static str,
    code: &'static str,
    earliest: u64,
    latest: u64,
}

impl Operation {
    /// `path` begins at the task's id.
    pub fn parse(path: &[&str], request: &Request) -> Result<Self, Refusal> {
        let [id, rest @ ..] = path else { return Err(Refusal::not_found()) };
        let verb = match rest {
            [] => request.expect("GET").map(|()| Verb::Status)?,
            ["cancel"] => request.expect("POST").map(|()| Verb::Cancel)?,
            ["events"] => request.expect("GET").and_then(|()| {
                Ok(Verb::Events {
                    after: sequence(request)?,
                    follows: request.flag("follow")? == Some(true),
                })
            })?,
            _ => return Err(Refusal::not_found()),
        };
        Ok(Self { id: decode_segment("the task id", id, request.limits)?, verb })
    }
}

fn sequence(request: &Request) -> Result<u64, Refusal> {
    let cursor = request.cursor().unwrap_or_else(|| "0".into());
    if cursor.is_empty() || !cursor.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Refusal::invalid("the cursor must be a non-negative integer"));
    }
    // A cursor that overflows is simply past every event.
    Ok(cursor.parse().unwrap_or(u64::MAX))
}

pub async fn serve(
    tasks: &dyn Tasks,
    Operation { id, verb }: Operation,
) -> Result<Response, Refusal> {
    let wire = |status: TaskStatus, delivery_pending| {
        let TaskStatus { state, revision, created_at, updated_at } = status;
        Response::json(&WireStatus {
            task_id: &id,
            state: state.name(),
            revision,
            created_at,
            updated_at,
            delivery_pending,
        })
    };
    Ok(match verb {
        Verb::Status => wire(tasks.status(&id).await?, None),
        Verb::Cancel => {
            let (status, delivery_pending) = tasks.cancel(&id).await?;
            Response { status: 202, ..wire(status, Some(delivery_pending)) }
        }
        Verb::Events { after, follows } => match tasks.events(&id, after).await? {
            Replay::Events(_) if follows => tasks.follow(&id, after).await?,
            Replay::Events(events) => batch(written(&id, &events, after)),
            Replay::Supplied(events) => {
                let later = events.iter().filter(|it| it.sequence > after);
                batch(frames(later.map(|it| (it.sequence, it))))
            }
            Replay::Gap { earliest, latest } => {
                let gap = Gap {
                    error: "the cursor is outside the retained events",
                    code: "unknown_cursor",
                    earliest,
                    latest,
                };
                Response { status: 409, ..Response::json(&gap) }
            }
        },
    })
}

/// What `agent.as().result` gives. It has content, so no route leads here.
pub fn result(task: &TaskView) -> Response {
    let text = task.last_reply().map(|reply| text_of(&reply.parts)).unwrap_or_default();
    let result = (json::object().with("taskId", &task.id()).with("state", task.state().name()))
        .with("text", &*text)
        .maybe("output", task.output())
        .maybe("error", task.report("").failure.as_ref());
    Response::json(&result.done())
}

fn batch(frames: String) -> Response {
    Response::new(200, Body::EventBatch(format!("retry: 1000\n\n{frames}")))
}

/// `events` are those that follow the first `after`.
fn written(id: &str, events: &[TimelineEvent], after: u64) -> String {
    frames(events.iter().zip(after + 1..).map(|(event, sequence)| {
        let TimelineEvent { kind, at, attempt, details, spend } = event;
        let attempt_id = attempt.map(|attempt| format!("{id}_attempt_{attempt}"));
        let spend = spend.as_ref().map(|it| (it.usage, it.model.as_ref()).into());
        let data = WireDetails { details, spend: spend.unwrap_or_default() };
        (sequence, WireEvent { sequence, kind, at: *at, attempt_id, data })
    }))
}

fn frames(events: impl Iterator<Item = (u64, impl Serialize)>) -> String {
    let mut out = String::new();
    for (sequence, event) in events.take(BATCH) {
        let data = json::encode(&event);
        let _infallible = write!(out, "id: {sequence}\nevent: durable.event\ndata: {data}\n\n");
    }
    out
}

/// A task's timeline as it grows, until the task ends.
#[derive(Serialize, Deserialize)]
pub struct TimelineStream {
    pub task: TaskId,
    /// How many events were sent. None sends nothing, and ends at the task's next revision.
    after: Option<usize>,
    /// The last revision that was read to its end.
    revision: u64,
    is_finished: bool,
}

impl TimelineStream {
    pub fn new(task: TaskId, after: usize) -> Self {
        Self { task, after: Some(after), revision: 0, is_finished: false }
    }

    pub fn until_changed(task: TaskId, revision: u64) -> Self {
        Self { task, after: None, revision, is_finished: false }
    }

    pub fn has_more(&self, task: &TaskView) -> bool {
        task.ending().is_none() || self.after.is_some_and(|after| after < task.timeline().len())
    }
}

impl Fold for TimelineStream {
    fn next(&mut self, view: SessionView, out: &mut String) -> engine::Result<Option<Wrote>> {
        let task = view.task_at(self.task.seq)?.filter(|task| task.id() == self.task);
        if task.as_ref().is_some_and(|task| task.status().revision <= self.revision) {
            return Ok(None);
        }
        let Some((task, after)) = task.zip(self.after) else {
            self.is_finished = true;
            return Ok(None);
        };
        let timeline = task.timeline();
        let rest = timeline.get(after..).unwrap_or_default();
        out.push_str(&written(&self.task.to_string(), rest, after as u64));
        self.after = Some(after + rest.len().min(BATCH));
        if rest.len() <= BATCH {
            (self.revision, self.is_finished) = (task.status().revision, task.ending().is_some());
        }
        Ok(Some(Wrote::Other))
    }

    fn is_finished(&self) -> bool {
        self.is_finished
    }

    fn stop(&mut self, _: Stopped, _: &mut String) {}

    fn bookmark(&self) -> Option<Object> {
        Some(json::object().with("Timeline", self))
    }
}
