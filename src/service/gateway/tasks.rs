//! One caller's tasks, from outside their objects.

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::files::Inlined;
use crate::directory::Route;
use crate::domain::{Address, Caller, TaskId};
use crate::engine::{NewWork, TaskStatus};
use crate::json;
use crate::protocol::http::Refusal;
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
}

impl RemoteTasks {
    pub fn new(service: &Service, caller: &Caller) -> Self {
        Self { service: service.clone(), caller: caller.clone(), inlined: Inlined::default() }
    }

    fn inline(&self, mut snapshot: Snapshot) -> Snapshot {
        if let Some(output) = &mut snapshot.output {
            self.inlined.stored(&self.service, &self.caller, &mut output.parts);
        }
        snapshot
    }

    async fn send<T: DeserializeOwned>(&self, to: Address, call: TaskCall) -> Result<T, Refusal> {
        let response = SessionCall::Task(call).send(&self.service, &self.caller, to).await?;
        remote::answer(&self.service, response).await
    }

    async fn about<T: DeserializeOwned>(
        &self,
        id: &str,
        call: impl FnOnce(TaskId) -> TaskCall,
    ) -> Result<T, Refusal> {
        let id: TaskId = id.parse().map_err(|_| Refusal::not_found())?;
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

    async fn snapshot(&self, id: &str, wait: Wait) -> Result<Snapshot, Refusal> {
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
}
