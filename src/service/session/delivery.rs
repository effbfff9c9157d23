//! Delivering outbox messages: to directories, the blob store, webhooks and the agent's `onEvent`.

use std::rc::Rc;

use super::access::CallerSession;
use super::blobs;
use super::driver::Driver;
use crate::directory::Place;
use crate::domain::{Ack, Caller, Destination, OutboxMessage, Push};
use crate::engine::{self, Delivery};
use crate::hooks::{Access, Signal};
use crate::protocol::a2a;
use crate::protocol::files::Links;
use crate::protocol::http::Refusal;
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};

pub async fn deliver(driver: &Rc<Driver>, delivery: Delivery, signal: &dyn Signal) -> Ack {
    let ack = send(driver, delivery, signal).await;
    ack.inspect_err(|refusal| driver.service.note("directory.failed", refusal))
        .unwrap_or(Ack::Failed)
}

async fn send(
    driver: &Rc<Driver>,
    Delivery { from, to, messages }: Delivery,
    signal: &dyn Signal,
) -> Result<Ack, Refusal> {
    let service = &driver.service;
    let owner = Caller { tenant_id: from.tenant_id, actor_id: from.actor_id, roles: Vec::new() };
    let (mut listings, mut tasks, mut reports, mut releases, mut corrections, mut spent): (
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
    ) = Default::default();
    for message in messages {
        match Rc::unwrap_or_clone(message) {
            OutboxMessage::Session(listing) => listings.push(listing),
            OutboxMessage::Action(report) => reports.push(*report),
            OutboxMessage::Release(release) => releases.push(release),
            OutboxMessage::Task(listing) => tasks.push(listing),
            OutboxMessage::Correction(correction) => corrections.push(correction),
            OutboxMessage::Usage(report) => spent.push(report),
            OutboxMessage::Discard(it) => blobs::discard(driver, &owner.tenant_id, it).await?,
            OutboxMessage::Push(it) if !may_read(driver, &it).await? => {}
            OutboxMessage::Push(it) => return Ok(push(service, &owner, &it, signal).await),
            OutboxMessage::Event(mut event) => {
                // An event from format 1 has no actor.
                event.actor_id.clone_from(&owner.actor_id);
                if let Err(error) = service.hooks.event(&event, signal).await {
                    service.report("onEvent.failed", error);
                    return Ok(Ack::Failed);
                }
            }
        }
    }
    let (place, call) = match &to {
        Destination::Caller => (
            Place::Caller(&owner.actor_id),
            DirectoryCall::Listings(owner.clone(), listings, tasks),
        ),
        Destination::Tenant => (Place::Tenant, DirectoryCall::Reports(reports)),
        Destination::Subject(subject) => {
            (Place::Subject(subject), DirectoryCall::Releases(releases))
        }
        Destination::Meters => (Place::Meters, DirectoryCall::Corrections(corrections)),
        Destination::Usage => (Place::Usage, DirectoryCall::Spent(spent)),
        Destination::Blobs | Destination::Hook | Destination::Webhook(..) => return Ok(Ack::Taken),
    };
    Directories::of(service, &owner).at(place, call).await
}

/// A push carries its task, so `authorize` must still let the owner read that task.
async fn may_read(driver: &Rc<Driver>, push: &Push) -> engine::Result<bool> {
    if !driver.service.agent.has.authorize {
        return Ok(true);
    }
    let task =
        driver.read(|view| Ok(view.task_at(push.task)?.map(|it| (it.id(), it.caller.clone()))))?;
    let Some((task, owner)) = task else { return Ok(false) };
    CallerSession::internal(driver, owner).may(task, Access::Read).await
}

async fn push(service: &Service, owner: &Caller, push: &Push, signal: &dyn Signal) -> Ack {
    // A deploy may have taken the origin off the list since the webhook was added.
    if !service.platform.may_push(&push.webhook.url) {
        let why = Refusal::misconfigured("a webhook's origin is no longer in a2a.pushOrigins");
        service.note("delivery.abandoned", &why);
        return Ack::Taken;
    }
    let site = push.webhook.site.as_str().into();
    let links = Links::new(site, &owner.tenant_id, service.now(), service.limits());
    let (headers, body) = a2a::push_request(push, &links);
    let is_taken = service.platform.push(&push.webhook.url, &headers, body.text(), signal).await;
    if is_taken { Ack::Taken } else { Ack::Failed }
}
