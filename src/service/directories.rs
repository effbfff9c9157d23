//! The calling side of directories.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::agent::Service;
use super::platform::Class;
use super::remote;
use crate::directory::{AuditFilter, Grant, Key, Paging, Place, Reading, TaskFilter, UsageFilter};
use crate::domain::{
    ActionReport, Caller, Depth, Fingerprint, HoldClaim, Listing, MeterClaim, Millis, Release,
    Reservation, Reserved, TaskListing, ToolVersion, UsageReport,
};
use crate::json;
use crate::protocol::http::{NEWER_FORMAT, Refusal, Response};

/// A directory that takes longer counts as down.
const PATIENCE_MS: u64 = 10_000;

/// Every call is idempotent.
#[derive(Serialize, Deserialize)]
pub enum DirectoryCall {
    // To a caller's directory.
    Listings(Caller, Vec<Listing>, Vec<TaskListing>),
    Tasks(TaskFilter, Paging),
    Sessions(Paging),
    Activity(Caller, Paging),
    StandaloneSessions(Paging),
    Grants,
    Grant(ToolVersion),
    Route(String, Fingerprint),
    Revoke(String),
    BeginErasure(Depth),
    ContinueErasure(Vec<Key>),
    /// The page of this caller's export that a cursor names.
    Export(Caller, String),
    // To a tenant's directory.
    Enrol(String),
    HasToolHolds,
    Reports(Vec<ActionReport>),
    Inbox(Caller, Paging),
    /// Streams changes to this caller's inbox. A stream that is resumed says when it ends.
    InboxEvents(Caller, Option<Millis>),
    Audit(AuditFilter, Paging),
    Note(Reading),
    Readings(Paging),
    Callers(String, Paging),
    Strip(String),
    EraseTenant(Vec<String>),
    // To a subject's directory.
    Claim(HoldClaim),
    Peek(HoldClaim),
    ForgetKey(String),
    Releases(Vec<Release>),
    // To a tenant's meters.
    Reserve(MeterClaim),
    Corrections(Vec<Reservation>),
    Meters,
    // To a tenant's usage.
    Spent(Vec<UsageReport>),
    Usage(UsageFilter, Paging),
    /// To either of those.
    Erase,
}

/// The directories of one caller and its tenant.
pub struct Directories<'a> {
    service: &'a Service,
    caller: &'a Caller,
}

impl<'a> Directories<'a> {
    pub fn of(service: &'a Service, caller: &'a Caller) -> Self {
        Self { service, caller }
    }

    pub async fn own<T: DeserializeOwned>(&self, call: DirectoryCall) -> Result<T, Refusal> {
        self.at(Place::Caller(&self.caller.actor_id), call).await
    }

    pub async fn tenant<T: DeserializeOwned>(&self, call: DirectoryCall) -> Result<T, Refusal> {
        self.at(Place::Tenant, call).await
    }

    pub async fn at<T: DeserializeOwned>(
        &self,
        place: Place<'_>,
        call: DirectoryCall,
    ) -> Result<T, Refusal> {
        remote::parse(&self.ask(place, call).await?)
    }

    pub async fn grants(&self) -> Result<Vec<Grant>, Refusal> {
        self.own(DirectoryCall::Grants).await
    }

    /// A failure is logged, and leaves the claim undecided.
    pub async fn reserve(&self, claim: &MeterClaim) -> Reserved {
        let answer = self.at(Place::Meters, DirectoryCall::Reserve(claim.clone())).await;
        answer
            .inspect_err(|refusal| self.service.note("claim.failed", refusal))
            .unwrap_or(Reserved::Undecided)
    }

    /// The directory's response, however long it takes.
    pub async fn send(&self, place: Place<'_>, call: DirectoryCall) -> Result<Response, Refusal> {
        let name = place.object_name(&self.caller.tenant_id);
        self.service.platform.call(Class::Directory, &name, json::encode(&call), true).await
    }

    async fn ask(&self, place: Place<'_>, call: DirectoryCall) -> Result<String, Refusal> {
        let down = |why: &str| Refusal::unavailable().because(format!("a directory {why}"));
        let response = self.service.within(PATIENCE_MS, self.send(place, call)).await;
        let response = response.ok_or_else(|| down("timed out"))??;
        let status = response.status;
        match remote::body(self.service, response).await {
            Ok(body) => self.service.platform.text(body).await,
            // A retry cannot fix a newer format, so that refusal is passed on.
            Err(refusal) if refusal.code == NEWER_FORMAT => Err(refusal),
            Err(_) => Err(down(&format!("answered {status}"))),
        }
    }
}
