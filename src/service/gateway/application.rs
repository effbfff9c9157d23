//! What the application's own code does through `agent.as(env, caller)`, with no request.

use serde::Deserialize;

use super::files::Attachments;
use super::{erasure, export, routes};
use crate::domain::{ActionId, Address, Caller, RequestKey, TaskId};
use crate::json::{self, Json};
use crate::protocol::http::{Body, Refusal, Request, Response};
use crate::protocol::rest::posts;
use crate::protocol::rest::sessions::Operation;
use crate::protocol::routes::Route;
use crate::service::agent::Service;
use crate::service::handlers::{SessionCall, TaskCall};
use crate::service::platform::Class;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Act {
    /// One of our routes, whose parser then validates the input.
    Route {
        method: String,
        path: Vec<String>,
        #[serde(default)]
        query: String,
        body: Option<Json>,
        idempotency_key: Option<String>,
        context: Option<Json>,
    },
    /// No route leads here, since a post may claim any author.
    Append {
        session: String,
        messages: Vec<Json>,
        idempotency_key: Option<String>,
    },
    Settle {
        action_id: String,
        outcome: Result<String, String>,
    },
    Result(String),
    Export {
        cursor: Option<String>,
    },
    Erase,
    EraseTenant,
}

/// Returns the result as JSON or a download, or an empty body if there is none.
pub async fn perform(
    service: &Service,
    caller: &Caller,
    act: Act,
    attachments: Attachments,
) -> Result<Response, Refusal> {
    service.attribute(&caller.tenant_id, &caller.actor_id, None);
    let done = |()| Response::new(204, Body::Empty);
    match act {
        Act::Route { method, path, query, body, idempotency_key, context } => {
            let (body, limits) =
                (body.as_ref().map_or("", Json::text).as_bytes(), service.limits());
            if body.len() + context.as_ref().map_or(0, |it| it.text().len()) > limits.body_bytes {
                return Err(Refusal::too_large(("bodyBytes", limits.body_bytes)));
            }
            let header = |name: &str| idempotency_key.clone().filter(|_| name == "idempotency-key");
            let path: Vec<&str> = path.iter().map(String::as_str).collect();
            match Route::parse(
                &path,
                &Request { method: &method, query: &query, header: &header, body, limits },
            )? {
                Route::Session { name, operation: Operation::Submit(mut message) } => {
                    message.context = context;
                    let address = Address::of_session(&caller.actor_id, &name);
                    SessionCall::Enqueue { name, message }.send(service, caller, address).await
                }
                route => routes::serve(service, caller, route, attachments).await,
            }
        }
        Act::Append { session, messages, idempotency_key } => {
            let limits = service.limits();
            if messages.iter().map(|it| it.text().len()).sum::<usize>() > limits.body_bytes {
                return Err(Refusal::too_large(("bodyBytes", limits.body_bytes)));
            }
            if session.len().max(idempotency_key.as_ref().map_or(0, String::len)) > limits.id_bytes
            {
                return Err(Refusal::too_long("the session name or the idempotencyKey", limits));
            }
            service.platform.check_binding(Class::Directory)?;
            let posts = posts::appended(&messages)?;
            let key = idempotency_key.map(|key| RequestKey {
                key: format!("append\n{key}"),
                fingerprint: json::digest(&json::encode(&posts)),
            });
            let address = Address::of_session(&caller.actor_id, &session);
            SessionCall::Append(session, posts, key).send(service, caller, address).await
        }
        Act::Settle { action_id, outcome } => {
            let id: ActionId = action_id.parse().map_err(|_| Refusal::not_found())?;
            service.platform.pause().await;
            SessionCall::Settle(id, outcome).send(service, caller, id.task.address).await
        }
        Act::Result(task_id) => {
            let id: TaskId = task_id.parse().map_err(|_| Refusal::not_found())?;
            SessionCall::Task(TaskCall::Result(id)).send(service, caller, id.address).await
        }
        Act::Export { cursor } => export::page(service, caller, cursor).await,
        Act::Erase => erasure::erase_caller(service, caller).await.map(done),
        Act::EraseTenant => erasure::erase_tenant(service, caller).await.map(done),
    }
}
