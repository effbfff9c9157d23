//! Our own routes, and `/chat`.

use serde::Deserialize;

use super::files::{self, Attachments};
use super::tasks::RemoteTasks;
use crate::directory::{Listed, Place};
use crate::domain::{Ack, Address, Caller, Depth, OPERATOR, TaskId};
use crate::json::{self, Json};
use crate::protocol::chat;
use crate::protocol::files::Upload;
use crate::protocol::http::{Refusal, Response};
use crate::protocol::rest::me::Me;
use crate::protocol::rest::tasks;
use crate::protocol::routes::{Query, Route};
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;
use crate::service::remote;

pub async fn serve(
    service: &Service,
    caller: &Caller,
    route: Route,
    mut attachments: Attachments,
) -> Result<Response, Refusal> {
    let named = |name: &str| Address::of_session(&caller.actor_id, name);
    let (address, call) = match route {
        Route::Session { name, operation } => {
            (named(&name), SessionCall::Session { name, operation })
        }
        Route::Chat { name, mut operation } => {
            if let chat::Operation::Submit(message, _) = &mut operation {
                files::store_inline(service, caller, &name, &mut message.files, attachments)
                    .await?;
            }
            (named(&name), SessionCall::Chat { name, operation })
        }
        Route::Upload { session, name } => {
            let file =
                files::upload(service, caller, &session, name, attachments.take("")?).await?;
            return Ok(Response::json(&Upload::from(&*file)));
        }
        Route::Download { session, id } => (named(&session), SessionCall::Download(id)),
        Route::DeleteSession(name) => (named(&name), SessionCall::Delete(Depth::Messages)),
        Route::Item(id) => (id.task().address, SessionCall::Item(id)),
        Route::Decide(id, decision) => (id.task().address, SessionCall::Decide(id, decision)),
        Route::Task(operation) => {
            return tasks::serve(&RemoteTasks::new(service, caller), operation).await;
        }
        Route::Directory(query) => return ask(service, caller, query).await,
        Route::Me => return Ok(me(service, caller)),
        // The document describes a site, and the application's own calls have none.
        Route::OpenApi => return Err(Refusal::not_found()),
    };
    call.send(service, caller, address).await
}

fn me(Service { agent, .. }: &Service, caller: &Caller) -> Response {
    Response::json(&Me {
        tenant_id: &caller.tenant_id,
        actor_id: &caller.actor_id,
        roles: &caller.roles,
        is_operator: agent.policy.has_role(caller, OPERATOR),
        serves_mcp: agent.mcp.is_some(),
        serves_a2a: agent.a2a.is_some(),
        has_usage: agent.policy.keeps_usage,
    })
}

async fn ask(service: &Service, caller: &Caller, query: Query) -> Result<Response, Refusal> {
    let directories = Directories::of(service, caller);
    let listed: Listed = match query {
        Query::Sessions(paging) => directories.own(DirectoryCall::Sessions(paging)).await?,
        Query::Inbox(paging) => {
            authorized(
                service,
                caller,
                directories.tenant(DirectoryCall::Inbox(caller.clone(), paging)).await?,
            )
            .await?
        }
        Query::Audit(paging) if service.agent.policy.has_role(caller, OPERATOR) => {
            authorized(
                service,
                caller,
                directories.tenant(DirectoryCall::Audit(None, paging)).await?,
            )
            .await?
        }
        Query::Audit(_) => {
            return Err(Refusal::new(403, "forbidden", "the audit needs the operator role"));
        }
        Query::Meters | Query::Usage(..) if !service.agent.policy.has_role(caller, OPERATOR) => {
            return Err(Refusal::new(403, "forbidden", "meters and usage need the operator role"));
        }
        Query::Usage(..) if !service.agent.policy.keeps_usage => {
            return Err(Refusal::new(
                404,
                "not_found",
                "this agent keeps no totals: it needs usage: true",
            ));
        }
        Query::Meters => directories.at(Place::Meters, DirectoryCall::Meters).await?,
        Query::Usage(filter, paging) => {
            directories.at(Place::Usage, DirectoryCall::Usage(filter, paging)).await?
        }
        Query::Grants => return Ok(Response::field("items", &directories.grants().await?)),
        Query::Revoke(tool) => {
            return directories.own(DirectoryCall::Revoke(tool)).await.map(|_: Ack| Response::ok());
        }
    };
    Ok(Response::json(&listed))
}

/// Leaves out the items whose tasks `authorize` keeps from this caller.
async fn authorized(service: &Service, caller: &Caller, listed: Listed) -> Result<Listed, Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Item {
        task_id: TaskId,
        requested_by: String,
    }

    if !service.agent.has.authorize {
        return Ok(listed);
    }
    let check = async |item: Json| {
        let Item { task_id, requested_by } =
            json::parse(item.text()).map_err(|_| Refusal::internal())?;
        may_read(service, caller, task_id, &requested_by)
            .await
            .map(|allowed| allowed.then_some(item))
    };
    let items = remote::all(listed.items.into_iter().map(check)).await?;
    Ok(Listed { items: items.into_iter().flatten().collect(), ..listed })
}

/// Whether `authorize` lets the caller see a directory's rows about this actor's task.
pub async fn may_read(
    service: &Service,
    caller: &Caller,
    task: TaskId,
    actor_id: &str,
) -> Result<bool, Refusal> {
    let call = SessionCall::MayRead(task, actor_id.to_owned());
    remote::answer(service, call.send(service, caller, task.address).await?).await
}
