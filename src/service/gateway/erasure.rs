//! Erasing a caller or a tenant. Progress is stored after each step, so running an interrupted
//! erasure again resumes it.

use serde::de::IgnoredAny;

use crate::directory::{Key, Place};
use crate::domain::{Ack, Address, Caller, Depth};
use crate::protocol::http::Refusal;
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;
use crate::service::remote;

pub async fn erase_caller(service: &Service, caller: &Caller) -> Result<(), Refusal> {
    erase_sessions(service, caller, Depth::Caller).await?;
    // Last, so that it also covers what the sessions did while they were being erased.
    let strip = DirectoryCall::Strip(caller.actor_id.clone());
    Directories::of(service, caller).tenant(strip).await.map(|_: Ack| ())
}

pub async fn erase_tenant(service: &Service, tenant: &Caller) -> Result<(), Refusal> {
    let mut actors = Vec::<String>::new();
    loop {
        actors =
            Directories::of(service, tenant).tenant(DirectoryCall::EraseTenant(actors)).await?;
        if actors.is_empty() {
            break;
        }
        for actor_id in &actors {
            let caller = Caller { actor_id: actor_id.clone(), ..tenant.clone() };
            erase_sessions(service, &caller, Depth::Tenant).await?;
        }
    }
    for place in [Place::Meters, Place::Usage] {
        let _: Ack = Directories::of(service, tenant).at(place, DirectoryCall::Erase).await?;
    }
    Ok(())
}

async fn erase_sessions(service: &Service, caller: &Caller, depth: Depth) -> Result<(), Refusal> {
    let directories = Directories::of(service, caller);
    let _: Ack = directories.own(DirectoryCall::BeginErasure(depth)).await?;
    let mut done = Vec::new();
    loop {
        service.platform.pause().await;
        let sessions: Vec<(Key, Address)> =
            directories.own(DirectoryCall::ContinueErasure(done)).await?;
        if sessions.is_empty() {
            return Ok(());
        }
        let delete = async |(_, address): &(Key, Address)| {
            service.platform.pause().await;
            let response = SessionCall::Delete(depth).send(service, caller, *address).await?;
            remote::answer::<IgnoredAny>(service, response).await
        };
        remote::all(sessions.iter().map(delete)).await?;
        done = sessions.into_iter().map(|(key, _)| key).collect();
    }
}
