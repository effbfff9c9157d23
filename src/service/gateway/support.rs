//! Support's readings of other callers. Each is in the audit before it is served.

use super::sessions;
use super::tasks::RemoteTasks;
use crate::directory::{Listed, Reading};
use crate::domain::{Ack, Address, Caller};
use crate::protocol::http::{Refusal, Response};
use crate::protocol::rest::sessions::Operation;
use crate::protocol::rest::tasks;
use crate::protocol::routes::Lookup;
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;

pub async fn serve(
    service: &Service,
    caller: &Caller,
    actor_id: String,
    lookup: Lookup,
) -> Result<Response, Refusal> {
    if !service.agent.policy.is_support(caller) {
        return Err(Refusal::new(403, "forbidden", "this needs one of the agent's supportRoles"));
    }
    let directories = Directories::of(service, caller);
    let _: Ack = directories
        .tenant(DirectoryCall::Note(reading(service, caller, &actor_id, &lookup)?))
        .await?;
    match lookup {
        Lookup::Callers(paging) => {
            let callers: Listed =
                directories.tenant(DirectoryCall::Callers(actor_id, paging)).await?;
            Ok(Response::json(&callers))
        }
        Lookup::Sessions(paging) => {
            let owner = Caller { tenant_id: caller.tenant_id.clone(), actor_id, roles: Vec::new() };
            sessions::list(service, caller, &owner, paging).await
        }
        Lookup::Messages(name, page) => {
            let address = Address::of_session(&actor_id, &name);
            let call = SessionCall::Session { name, operation: Operation::Messages(page) };
            SessionCall::Support(actor_id, Box::new(call)).send(service, caller, address).await
        }
        Lookup::Task(operation) => {
            tasks::serve(&RemoteTasks::new(service, caller).of(actor_id), operation).await
        }
    }
}

fn reading(
    service: &Service,
    caller: &Caller,
    actor_id: &str,
    lookup: &Lookup,
) -> Result<Reading, Refusal> {
    let (what, session, task_id) = match lookup {
        Lookup::Callers(_) => ("callers", None, None),
        Lookup::Sessions(_) => ("sessions", None, None),
        Lookup::Messages(name, _) => ("messages", Some(name.clone()), None),
        Lookup::Task(operation) => ("task", None, Some(operation.id.clone())),
    };
    Ok(Reading {
        id: format!("reading_{}", hex::encode(service.platform.nonce()?)),
        at: service.now(),
        by: caller.actor_id.clone(),
        what: what.into(),
        actor_id: actor_id.into(),
        session,
        task_id,
    })
}
