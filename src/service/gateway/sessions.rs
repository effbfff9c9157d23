//! Lists of sessions, and what is read or set about a whole one.

use super::audit::may_read;
use crate::directory::{Listed, Overview, Paging};
use crate::domain::{Address, Caller};
use crate::json::{self, Json};
use crate::protocol::http::{Refusal, Response};
use crate::protocol::routes::Setting;
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;
use crate::service::remote;

/// The sessions of `owner`, as `reader` may see them.
pub async fn list(
    service: &Service,
    reader: &Caller,
    owner: &Caller,
    paging: Paging,
) -> Result<Response, Refusal> {
    let call = DirectoryCall::Activity(owner.clone(), paging);
    let Listed { items, next } = Directories::of(service, owner).own(call).await?;
    let shown =
        async |item: &Json| item_of(service, reader, owner, remote::parse(item.text())?).await;
    Ok(Response::json(&Listed { items: remote::all(items.iter().map(shown)).await?, next }))
}

pub async fn serve(
    service: &Service,
    caller: &Caller,
    name: &str,
    setting: Setting,
) -> Result<Response, Refusal> {
    let address = Address::of_session(&caller.actor_id, name);
    let call = match setting {
        Setting::Overview => {
            let found = overview(service, caller, address).await?.ok_or_else(Refusal::not_found)?;
            return Ok(Response::json(&item_of(service, caller, caller, found).await?));
        }
        Setting::Rename(title) => SessionCall::Rename(title),
        Setting::Grants => SessionCall::Grants,
        Setting::Revoke(tool) => SessionCall::Revoke(tool),
    };
    call.send(service, caller, address).await
}

pub async fn overview(
    service: &Service,
    owner: &Caller,
    address: Address,
) -> Result<Option<Overview>, Refusal> {
    remote::answer(service, SessionCall::Overview.send(service, owner, address).await?).await
}

/// A title that quotes a task is left blank if `authorize` keeps that task from `reader`.
async fn item_of(
    service: &Service,
    reader: &Caller,
    owner: &Caller,
    Overview { item, titled_by, .. }: Overview,
) -> Result<Json, Refusal> {
    Ok(match titled_by.filter(|_| service.agent.has.authorize) {
        Some(task) if !may_read(service, reader, task, &owner.actor_id).await? => {
            item.overlaid(&json::object().with("title", "").done())
        }
        _ => item,
    })
}
