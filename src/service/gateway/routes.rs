//! Our own routes, and `/chat`.

use super::files::{self, Attachments};
use super::tasks::RemoteTasks;
use super::{audit, sessions, support};
use crate::directory::{Listed, Place};
use crate::domain::{Ack, Address, Caller, Depth, OPERATOR};
use crate::engine::{HandoffCommand, NewUpload};
use crate::protocol::chat;
use crate::protocol::files::Upload;
use crate::protocol::http::{Refusal, Response};
use crate::protocol::rest::me::Me;
use crate::protocol::rest::tasks;
use crate::protocol::routes::{Query, Route};
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;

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
        Route::StaffUpload { handoff, name } => {
            let bytes = attachments.take("")?;
            let upload = NewUpload { bytes: bytes.length, in_bucket: service.agent.has.bucket };
            let begin = SessionCall::Handoff(handoff, HandoffCommand::Upload(upload));
            let file =
                files::transfer(service, caller, handoff.task.address, begin, name, bytes).await?;
            return Ok(Response::json(&Upload::from(&*file)));
        }
        Route::Setting { name, setting } => {
            return sessions::serve(service, caller, &name, setting).await;
        }
        Route::Support(actor_id, lookup) => {
            return support::serve(service, caller, actor_id, lookup).await;
        }
        Route::Download { session, id } => (named(&session), SessionCall::Download(id)),
        Route::DeleteSession(name) => (named(&name), SessionCall::Delete(Depth::Messages)),
        Route::Item(id, page) => (id.task().address, SessionCall::Item(id, page)),
        Route::Sequel(id) => (id.task().address, SessionCall::Sequel(id)),
        Route::Handoff(id, command) => (id.task.address, SessionCall::Handoff(id, command)),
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
        is_support: agent.policy.is_support(caller),
        serves_mcp: agent.mcp.is_some(),
        serves_a2a: agent.a2a.is_some(),
        has_usage: agent.policy.keeps_usage,
    })
}

async fn ask(service: &Service, caller: &Caller, query: Query) -> Result<Response, Refusal> {
    let directories = Directories::of(service, caller);
    let is_operator = service.agent.policy.has_role(caller, OPERATOR);
    let listed: Listed = match query {
        Query::Sessions(paging) => return sessions::list(service, caller, caller, paging).await,
        Query::Inbox(paging) => {
            let listed = directories.tenant(DirectoryCall::Inbox(caller.clone(), paging)).await?;
            audit::authorized(service, caller, listed).await?
        }
        Query::InboxEvents => {
            return directories
                .send(Place::Tenant, DirectoryCall::InboxEvents(caller.clone(), None))
                .await;
        }
        Query::Audit(..) | Query::AuditCsv(_) | Query::Readings(_) if !is_operator => {
            return Err(Refusal::new(403, "forbidden", "the audit needs the operator role"));
        }
        Query::Audit(filter, paging) => audit::page(service, caller, filter, paging).await?,
        Query::AuditCsv(filter) => return audit::csv(service, caller, filter).await,
        Query::Readings(paging) => directories.tenant(DirectoryCall::Readings(paging)).await?,
        Query::Meters | Query::Usage(..) if !is_operator => {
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
