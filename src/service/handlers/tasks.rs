//! The task routes and MCP, in a task's own object.

use serde::{Deserialize, Serialize};

use crate::domain::TaskId;
use crate::engine::{self, Admitted, Answers, CallerCommand, Dedupe, GivenAnswer, Origin, Submit};
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::mcp;
use crate::protocol::rest::tasks::{self, TimelineStream};
use crate::protocol::task::{NewTask, Prompt, Replay, Responses, Snapshot, Started, Wait};
use crate::service::session::CallerSession;

#[derive(Serialize, Deserialize)]
pub enum TaskCall {
    /// Starts a task in the session of standalone tasks that has this name.
    Start {
        name: String,
        task: Box<NewTask>,
        wait: Wait,
    },
    Status(TaskId),
    Snapshot(TaskId, Wait),
    /// The answer of a task, for the application.
    Result(TaskId),
    Cancel(TaskId),
    Respond(TaskId, Vec<GivenAnswer>),
    Events(TaskId, u64),
    Follow(TimelineStream),
}

pub async fn serve(session: &CallerSession, call: TaskCall) -> Result<Response, Refusal> {
    Ok(match call {
        TaskCall::Start { name, task, wait } => {
            Response::json(&start(session, &name, *task, wait).await?)
        }
        TaskCall::Status(id) => {
            Response::json(&session.read_task(id, |_, task| Ok(task.status())).await?)
        }
        TaskCall::Snapshot(id, wait) => Response::json(&snapshot(session, id, wait).await?),
        TaskCall::Result(id) => session.read_task(id, |_, task| Ok(tasks::result(task))).await?,
        TaskCall::Cancel(id) => Response::json(&session.cancel(id).await?),
        TaskCall::Respond(id, answers) => {
            let answers = Answers { task: Some(id), answers, skip_closed: true, follow_up: None };
            session.handle(CallerCommand::Answer(answers)).await?;
            Response::json(&())
        }
        TaskCall::Follow(stream) => {
            let task = stream.task;
            match session.read_task(task, |_, task| Ok(stream.has_more(task))).await? {
                true => Response::new(
                    200,
                    Body::Events(session.stream(task, Box::new(stream), false).await?),
                ),
                false => Response::new(204, Body::Empty),
            }
        }
        TaskCall::Events(id, after) => {
            let mut timeline = session.read_task(id, |_, task| Ok(task.timeline())).await?;
            Response::json(&match usize::try_from(after) {
                Ok(after) if after <= timeline.len() => Replay::Events(timeline.split_off(after)),
                _ => Replay::Gap { earliest: 1, latest: timeline.len() as u64 },
            })
        }
    })
}

/// None if the task is `repeat_only` and repeats nothing in this session.
async fn start(
    session: &CallerSession,
    name: &str,
    task: NewTask,
    wait: Wait,
) -> Result<Option<Started>, Refusal> {
    let NewTask { work, options, signature, key, repeat_only, .. } = task;
    let dedupe = Dedupe::Signature { signature, has_key: key.is_some() };
    let origin = Origin { may_start: !repeat_only, ..session.origin(name)? };
    let Admitted { task, repeated, .. } =
        match session.submit(origin, Submit { dedupe, options, ..Submit::new(work) }).await {
            Err(refusal) if repeat_only && refusal.code == "forbidden" => return Ok(None),
            admitted => admitted?,
        };
    Ok(Some(Started { snapshot: snapshot(session, task, wait).await?, repeated }))
}

async fn snapshot(session: &CallerSession, id: TaskId, wait: Wait) -> engine::Result<Snapshot> {
    if wait.patience_ms() > 0 {
        session.wait(id, Some(wait.patience_ms()), &|task| wait.is_over(&task.status())).await?;
        // So that an approval which the client is sent to look for is in the inbox.
        session.await_directories().await;
    }
    session.read_task(id, mcp::snapshot).await
}

/// Drops answers whose prompt ids are not ours.
pub fn given(responses: Responses) -> Vec<GivenAnswer> {
    let given =
        |(prompt, answer): (Prompt, _)| Some(GivenAnswer::new(prompt.id.parse().ok()?, answer));
    responses.into_iter().filter_map(given).collect()
}
