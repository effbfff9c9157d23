//! One caller's visit to a session's object: what it owns, and what `authorize` leaves it.

use std::rc::Rc;

use serde::Serialize;
use wasm_bindgen::JsValue;

use super::object::Object;
use crate::engine::{self, Caller, Millis, Step, Task, TaskId, TaskStatus};
use crate::protocol::http::Refusal;
use crate::protocol::tasks::{Replay, Tasks};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Cancel,
    Input,
    Wake,
}

#[derive(Clone)]
pub struct Visit {
    pub object: Rc<Object>,
    pub caller: Caller,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskRecord<'a> {
    id: TaskId,
    identity: Identity<'a>,
    state: &'static str,
    revision: usize,
    created_at: Millis,
    updated_at: Millis,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Identity<'a> {
    tenant_id: &'a str,
    actor_id: &'a str,
}

impl Visit {
    /// Runs `command` if the caller owns this session.
    pub fn run<T>(
        &self,
        command: impl FnOnce(&mut Step) -> engine::Result<T>,
    ) -> engine::Result<T> {
        self.object.run(|step| step.check_owner(&self.caller).and_then(|()| command(step)))
    }

    /// [`run`](Self::run), for a command that cannot be refused.
    pub fn with<T>(&self, command: impl FnOnce(&mut Step) -> T) -> engine::Result<T> {
        self.run(|step| Ok(command(step)))
    }

    /// Makes a task look nonexistent if the agent's `authorize` says no. It can only narrow: the
    /// engine still applies its own rules.
    pub async fn authorize(&self, task: TaskId, access: Access) -> engine::Result<()> {
        if !self.object.host.agent.has_authorize {
            return Ok(());
        }
        let status = self.object.run(|step| step.reopened(task).map(Task::status))?;
        let TaskStatus { id, ref tenant_id, ref actor_id, state, revision, created_at, updated_at } =
            status;
        let identity = Identity { tenant_id, actor_id };
        let record =
            TaskRecord { id, identity, state: state.name(), revision, created_at, updated_at };
        self.ask(record, access).await.then_some(()).ok_or(engine::Error::NotFound)
    }

    /// The audit outlives sessions, so `authorize` is asked even about a task that is gone.
    pub async fn may_see_rows(&self, id: TaskId, actor_id: &str) -> engine::Result<bool> {
        match self.object.run(|step| step.reopened(id).map(drop)) {
            Ok(()) => self.may(id, Access::Read).await,
            Err(engine::Error::NotFound) => {
                let identity = Identity { tenant_id: &self.caller.tenant_id, actor_id };
                let gone = TaskRecord {
                    id,
                    identity,
                    state: "deleted",
                    revision: 0,
                    created_at: 0,
                    updated_at: 0,
                };
                Ok(self.ask(gone, Access::Read).await)
            }
            Err(error) => Err(error),
        }
    }

    async fn ask(&self, task: TaskRecord<'_>, access: Access) -> bool {
        let host = &self.object.host;
        let allowed =
            host.call("authorize", &(&self.caller, task, access), &JsValue::UNDEFINED).await;
        allowed.inspect_err(|error| host.report("authorize.threw", error)).unwrap_or(false)
    }

    /// [`authorize`](Self::authorize), for filtering.
    pub async fn may(&self, task: TaskId, access: Access) -> engine::Result<bool> {
        match self.authorize(task, access).await {
            Err(engine::Error::NotFound) => Ok(false),
            allowed => allowed.map(|()| true),
        }
    }

    /// One of the caller's own tasks.
    async fn own(&self, id: &str, access: Access) -> Result<TaskId, Refusal> {
        let id = id.parse().map_err(|_| Refusal::not_found())?;
        self.run(|step| step.task(id).map(drop))?;
        self.authorize(id, access).await?;
        Ok(id)
    }
}

impl Tasks for Visit {
    async fn status(&self, id: &str) -> Result<TaskStatus, Refusal> {
        let id = self.own(id, Access::Read).await?;
        Ok(self.run(|step| step.task(id).map(Task::status))?)
    }

    async fn cancel(&self, id: &str) -> Result<(TaskStatus, bool), Refusal> {
        let id = self.own(id, Access::Cancel).await?;
        self.with(|step| step.cancel(id))?;
        self.object.directories_told().await;
        // The object that stores the cancel is the one that runs the task, so it is awake.
        Ok((self.run(|step| step.task(id).map(Task::status))?, false))
    }

    async fn events(&self, id: &str, after: u64) -> Result<Replay, Refusal> {
        let id = self.own(id, Access::Read).await?;
        let mut timeline = self.run(|step| step.task(id).map(Task::timeline))?;
        Ok(match usize::try_from(after) {
            Ok(after) if after <= timeline.len() => Replay::Events(timeline.split_off(after)),
            _ => Replay::Gap { earliest: 1, latest: timeline.len() as u64 },
        })
    }
}
