//! The inside of a directory's object.

use std::rc::Rc;

use super::agent::Service;
use super::directories::{Directories, DirectoryCall};
use super::gateway::export;
use super::platform::Object;
use super::remote;
use crate::directory::{
    CallerDirectory, MeterDirectory, SubjectDirectory, TenantDirectory, Totals, UsageDirectory,
};
use crate::domain::{Ack, Caller, Release};
use crate::engine::{self, LogError, LogResult};
use crate::limits::DAY;
use crate::protocol::http::{Refusal, Response};
use crate::store::migrate;

pub struct DirectoryObject {
    service: Service,
    object: Rc<dyn Object>,
    totals: Totals,
}

impl DirectoryObject {
    pub fn new(service: Service, object: Rc<dyn Object>) -> Self {
        Self { service, object, totals: Totals::default() }
    }

    /// Serves a [`DirectoryCall`].
    pub async fn receive(&self, message: &str) -> Result<Response, Refusal> {
        let call = remote::parse(message)?;
        match &call {
            DirectoryCall::Export(caller, cursor) => {
                return export::gather(&self.service, caller, cursor).await;
            }
            DirectoryCall::Listings(owner, ..) => self.enrol(owner).await?,
            _ => {}
        }
        self.migrated(|| self.serve(&call))
    }

    /// Meters drop their old reservations, and a subject the keys that it keeps.
    pub fn alarm(&self) -> LogResult {
        let meters = MeterDirectory(&*self.object, &self.totals);
        if !meters.exists()? {
            return self.release(&[]);
        }
        meters.sweep(self.service.now())?.map_or(Ok(()), |at| self.object.set_alarm(at))
    }

    /// Enrols the owner with the tenant. A failure fails the delivery, so the outbox retries both.
    async fn enrol(&self, owner: &Caller) -> Result<(), Refusal> {
        let directory = CallerDirectory(&*self.object);
        if !self.migrated(|| directory.is_enrolled())? {
            let call = DirectoryCall::Enrol(owner.actor_id.clone());
            let erased_at = Directories::of(&self.service, owner).tenant(call).await?;
            directory.enrol(erased_at).map_err(engine::Error::from)?;
        }
        Ok(())
    }

    fn migrated<T>(&self, work: impl FnMut() -> Result<T, LogError>) -> Result<T, Refusal> {
        let result = migrate::directory(&*self.object, &self.service.agent.policy, work);
        Ok(result.map_err(engine::Error::from)?)
    }

    fn serve(&self, call: &DirectoryCall) -> Result<Response, LogError> {
        let (caller, tenant, now) =
            (CallerDirectory(&*self.object), TenantDirectory(&*self.object), self.service.now());
        let subject = SubjectDirectory(&*self.object);
        let (meters, usage) =
            (MeterDirectory(&*self.object, &self.totals), UsageDirectory(&*self.object));
        let taken = |()| Response::json(&Ack::Taken);
        Ok(match call {
            DirectoryCall::Listings(_, sessions, tasks) => {
                let ack = caller.receive(sessions, now)?;
                if !tasks.is_empty() {
                    caller.receive_tasks(tasks)?;
                }
                Response::json(&ack)
            }
            DirectoryCall::Tasks(filter, paging) => Response::json(&caller.tasks(filter, paging)?),
            DirectoryCall::Sessions(paging) => Response::json(&caller.sessions(paging)?),
            DirectoryCall::StandaloneSessions(paging) => {
                Response::json(&caller.standalone_sessions(paging)?)
            }
            DirectoryCall::Grants => Response::json(&caller.grants()?),
            DirectoryCall::Grant(tool) => taken(caller.grant(tool, now)?),
            DirectoryCall::Route(actor_id, call) => {
                Response::json(&caller.route(actor_id, call, now)?)
            }
            DirectoryCall::Revoke(tool) => taken(caller.revoke(tool)?),
            DirectoryCall::BeginErasure(depth) => taken(caller.begin_erasure(*depth, now)?),
            DirectoryCall::ContinueErasure(done) => Response::json(&caller.continue_erasure(done)?),
            // Served in `receive`, since it waits on other objects.
            DirectoryCall::Export(..) => Refusal::not_found().into(),
            DirectoryCall::Enrol(actor_id) => Response::json(&tenant.enrol(actor_id)?),
            DirectoryCall::HasToolHolds => Response::json(&tenant.has_tool_holds()?),
            DirectoryCall::Reports(reports) => taken(tenant.receive(reports)?),
            DirectoryCall::Inbox(caller, paging) => {
                Response::json(&tenant.inbox(caller, &self.service.agent.policy, paging, now)?)
            }
            DirectoryCall::Audit(actor_id, paging) => {
                Response::json(&tenant.audit(actor_id.as_deref(), paging)?)
            }
            DirectoryCall::Strip(actor_id) => taken(tenant.strip(actor_id, now)?),
            DirectoryCall::EraseTenant(done) => {
                Response::json(&tenant.continue_erasure(done, now)?)
            }
            DirectoryCall::Claim(claim) => Response::json(&subject.claim(claim, now)?),
            DirectoryCall::Peek(claim) => Response::json(&subject.peek(claim)?),
            DirectoryCall::ForgetKey(fingerprint) => taken(subject.forget_key(fingerprint)?),
            DirectoryCall::Releases(releases) => taken(self.release(releases)?),
            DirectoryCall::Reserve(claim) => {
                self.swept(&|| Ok(Response::json(&meters.claim(claim, now)?)))?
            }
            DirectoryCall::Corrections(all) => {
                self.swept(&|| meters.correct(all, now).map(taken))?
            }
            DirectoryCall::Meters => Response::json(&meters.list(now)?),
            DirectoryCall::Spent(reports) => taken(usage.receive(reports, now)?),
            DirectoryCall::Usage(filter, paging) => Response::json(&usage.page(*filter, paging)?),
            DirectoryCall::Erase => taken(meters.erase()?),
        })
    }

    /// Runs `change` on the meters. Their first sweep is set before it creates them, since it may
    /// land and yet fail.
    fn swept(&self, change: &dyn Fn() -> LogResult<Response>) -> LogResult<Response> {
        if !MeterDirectory(&*self.object, &self.totals).exists()? {
            self.object.set_alarm(self.service.now() + DAY)?;
        }
        change()
    }

    fn release(&self, releases: &[Release]) -> LogResult {
        let (subject, now) = (SubjectDirectory(&*self.object), self.service.now());
        migrate::directory(&*self.object, &self.service.agent.policy, || {
            subject.release(releases, now)
        })?;
        subject.deadline()?.map_or(Ok(()), |at| self.object.set_alarm(at.max(now + 1)))
    }
}
