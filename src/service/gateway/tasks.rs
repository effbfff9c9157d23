//! One caller's tasks, from outside their objects.

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::files::Inlined;
use crate::directory::Route;
use crate::domain::{Address, Caller, TaskId};
use crate::engine::{NewWork, TaskStatus};
use crate::json;
use crate::protocol::http::{Refusal, Response};
use crate::protocol::rest::tasks::TimelineStream;
use crate::protocol::task::{NewTask, Replay, Responses, Snapshot, Started, Tasks, Wait};
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::{SessionCall, TaskCall, given};
use crate::service::platform::Class;
use crate::service::remote;

pub struct RemoteTasks {
    service: Service,
    caller: Caller,
    /// The files of the snapshots that it has given.
    pub inlined: Inlined,
    /// For support: whose tasks these are.
    actor_id: Option<String>,
}

impl RemoteTasks {
    pub fn new(service: &Service, caller: &Caller) -> Self {
        Self {
            service: service.clone(),
            caller: caller.clone(),
            inlined: Inlined::default(),
            actor_id: None,
        }
    }

    /// Another caller's tasks, for a support role to read.
    pub fn of(self, actor_id: String) -> Self {
        Self { actor_id: Some(actor_id), ..self }
    }

    async fn call(&self, to: Address, call: TaskCall) -> Result<Response, Refusal> {
        let call = match self.actor_id.clone() {
            Some(actor_id) => SessionCall::Support(actor_id, Box::new(SessionCall::Task(call))),
            None => SessionCall::Task(call),
        };
        call.send(&self.service, &self.caller, to).await
    }

    fn inline(&self, mut snapshot: Snapshot) -> Snapshot {
        if let Some(output) = &mut snapshot.output {
            self.inlined.stored(&self.service, &self.caller, &mut output.parts);
        }
        snapshot
    }

    async fn send<T: DeserializeOwned>(&self, to: Address, call: TaskCall) -> Result<T, Refusal> {
        remote::answer(&self.service, self.call(to, call).await?).await
    }

    async fn about<T: DeserializeOwned>(
        &self,
        id: &str,
        call: impl FnOnce(TaskId) -> TaskCall,
    ) -> Result<T, Refusal> {
        let id = task_id(id)?;
        self.send(id.address, call(id)).await
    }

    /// The sessions that `task` may share with its repeats.
    async fn route(
        &self,
        NewTask { work, signature, key, writes, .. }: &NewTask,
    ) -> Result<Route, Refusal> {
        Ok(match (key, work) {
            (Some(key), _) => Route::to(format!("key {}", json::digest(key))),
            _ if !writes => Route::to(hex::encode(self.service.platform.nonce()?)),
            (None, NewWork::Message(_)) => Route::to(signature.arguments.sent.clone()),
            // The caller's directory maps each spelling of the arguments to its session.
            (None, NewWork::Call(_)) => {
                let call =
                    DirectoryCall::Route(self.caller.actor_id.clone(), signature.arguments.clone());
                Directories::of(&self.service, &self.caller).own(call).await?
            }
        })
    }
}

#[async_trait(?Send)]
impl Tasks for RemoteTasks {
    async fn start(&self, task: NewTask, wait: Wait) -> Result<Started, Refusal> {
        self.service.platform.check_binding(Class::Directory)?;
        let (Route { others, home }, search) =
            (self.route(&task).await?, NewTask { repeat_only: true, ..task.clone() });
        for (name, task) in
            others.into_iter().map(|name| (name, search.clone())).chain([(home, task)])
        {
            let address = Address::of_standalone(&self.caller.actor_id, &name);
            if let Some(Started { snapshot, repeated }) =
                self.send(address, TaskCall::Start { name, task: Box::new(task), wait }).await?
            {
                return Ok(Started { snapshot: self.inline(snapshot), repeated });
            }
        }
        Err(Refusal::not_found())
    }

    async fn status(&self, id: &str) -> Result<TaskStatus, Refusal> {
        self.about(id, TaskCall::Status).await
    }

    async fn snapshot(&self, id: &str, mut wait: Wait) -> Result<Snapshot, Refusal> {
        // As a stream, which lets the object sleep.
        if let Wait::Change(revision, _) = wait {
            let task = task_id(id)?;
            let stream = TaskCall::Follow(TimelineStream::until_changed(task, revision));
            let body = remote::body(&self.service, self.call(task.address, stream).await?).await?;
            wait = self.service.platform.text(body).await.map(|_| Wait::No)?;
        }
        Ok(self.inline(self.about(id, |id| TaskCall::Snapshot(id, wait)).await?))
    }

    async fn cancel(&self, id: &str) -> Result<(TaskStatus, bool), Refusal> {
        // The object that stores the cancel is the one that runs the task, so it is awake.
        Ok((self.about(id, TaskCall::Cancel).await?, false))
    }

    async fn respond(&self, id: &str, responses: Responses) -> Result<(), Refusal> {
        self.about(id, |id| TaskCall::Respond(id, given(responses))).await
    }

    async fn events(&self, id: &str, after: u64) -> Result<Replay, Refusal> {
        self.about(id, |id| TaskCall::Events(id, after)).await
    }

    async fn follow(&self, id: &str, after: u64) -> Result<Response, Refusal> {
        if self.actor_id.is_some() {
            return Err(Refusal::invalid("another caller's task cannot be followed"));
        }
        let (task, after) = (task_id(id)?, usize::try_from(after).unwrap_or(usize::MAX));
        self.call(task.address, TaskCall::Follow(TimelineStream::new(task, after))).await
    }
}

fn task_id(text: &str) -> Result<TaskId, Refusal> {
    text.parse().map_err(|_| Refusal::not_found())
}
