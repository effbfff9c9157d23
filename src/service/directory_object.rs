//! The inside of a directory's object.

use std::cell::Cell;
use std::rc::Rc;

use super::agent::Service;
use super::directories::{Directories, DirectoryCall};
use super::gateway::export;
use super::platform::Object;
use super::remote;
use super::watchers::{Watch, Watchers};
use crate::directory::{
    CallerDirectory, MeterDirectory, SubjectDirectory, TenantDirectory, Totals, UsageDirectory,
    queues_of,
};
use crate::domain::{Ack, Caller, Millis, Release};
use crate::engine::{self, LogError, LogResult};
use crate::json;
use crate::limits::{DAY, LONGEST_WAIT};
use crate::protocol::http::{Refusal, Response};
use crate::protocol::rest::inbox;
use crate::store::migrate;

/// A socket takes this many tags. A caller with more queues watches them all, under [`EVERY_QUEUE`].
const MOST_TAGS: usize = 10;
const EVERY_QUEUE: &str = "*";
const SWEEP_MS: u64 = 60 * 60 * 1000;

pub struct DirectoryObject {
    pub(super) service: Service,
    pub(super) object: Rc<dyn Object>,
    totals: Totals,
    watchers: Watchers,
    /// This instance has set the alarm that expires the audit.
    will_sweep: Cell<bool>,
}

impl DirectoryObject {
    pub fn new(service: Service, object: Rc<dyn Object>) -> Self {
        let watchers = Watchers::new(service.clone(), object.clone());
        Self { service, object, totals: Totals::default(), watchers, will_sweep: Cell::default() }
    }

    /// Holds the socket of a parked stream.
    pub fn watch(&self, message: &str) -> Result<Response, Refusal> {
        self.watchers.receive(message)
    }

    /// Serves a [`DirectoryCall`].
    pub async fn receive(&self, message: &str) -> Result<Response, Refusal> {
        let call = remote::parse(message)?;
        match &call {
            DirectoryCall::Export(caller, cursor) => {
                return export::gather(&self.service, caller, cursor).await;
            }
            DirectoryCall::Activity(owner, paging) => {
                return Ok(Response::json(&self.activity(owner, paging).await?));
            }
            DirectoryCall::InboxEvents(caller, ends_at) => {
                return self.inbox_events(caller, *ends_at);
            }
            DirectoryCall::Listings(owner, ..) => self.enrol(owner).await?,
            _ => {}
        }
        self.migrated(|| self.serve(&call))
    }

    /// Says that the caller's inbox may have changed, and parks until it does again.
    fn inbox_events(&self, caller: &Caller, ends_at: Option<Millis>) -> Result<Response, Refusal> {
        let queues = queues_of(caller, &self.service.agent.policy);
        let mut tags = Vec::from_iter(queues.iter().map(|queue| json::digest(queue)));
        if tags.len() > MOST_TAGS {
            tags.splice(1.., [EVERY_QUEUE.into()]);
        }
        self.watchers.check_room(tags.first().map(String::as_str), 0)?;
        let ends_at = ends_at.unwrap_or(self.service.now() + self.service.limits().stream_ms);
        let message = json::encode(&DirectoryCall::InboxEvents(caller.clone(), Some(ends_at)));
        let watch = Watch { tags, attached: None };
        Ok(inbox::changed(&self.watchers.trailer(&message, Some(watch), ends_at)))
    }

    fn wake_inboxes(&self, queues: &[String]) {
        queues.iter().for_each(|queue| self.watchers.wake(Some(&json::digest(queue))));
        if !queues.is_empty() {
            self.watchers.wake(Some(EVERY_QUEUE));
        }
    }

    /// Sets the alarm for when the oldest audit row expires, but no sooner than `after_ms` from now.
    fn plan_sweep(&self, after_ms: u64) -> LogResult {
        let (kept_ms, now) = (self.service.limits().audit_ms, self.service.now());
        if kept_ms > 0
            && !self.will_sweep.get()
            && let Some(oldest) = TenantDirectory(&*self.object).oldest()?
        {
            self.object
                .set_alarm((oldest + kept_ms).max(now + after_ms).min(now + LONGEST_WAIT))?;
            self.will_sweep.set(true);
        }
        Ok(())
    }

    /// A tenant drops its old audit rows, meters their old reservations, and a subject its keys.
    pub fn alarm(&self) -> LogResult {
        let (tenant, kept_ms) = (TenantDirectory(&*self.object), self.service.limits().audit_ms);
        if tenant.exists()? {
            self.will_sweep.set(false);
            let has_more =
                kept_ms > 0 && tenant.sweep(self.service.now().saturating_sub(kept_ms))?;
            return self.plan_sweep(if has_more { 1 } else { kept_ms.min(SWEEP_MS) });
        }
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

    pub(super) fn migrated<T>(
        &self,
        work: impl FnMut() -> Result<T, LogError>,
    ) -> Result<T, Refusal> {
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
            // Served in `receive`.
            DirectoryCall::Export(..)
            | DirectoryCall::Activity(..)
            | DirectoryCall::InboxEvents(..) => Refusal::not_found().into(),
            DirectoryCall::Enrol(actor_id) => Response::json(&tenant.enrol(actor_id)?),
            DirectoryCall::HasToolHolds => Response::json(&tenant.has_tool_holds()?),
            DirectoryCall::Reports(reports) => {
                self.wake_inboxes(&tenant.receive(reports)?);
                taken(self.plan_sweep(1)?)
            }
            DirectoryCall::Inbox(caller, paging) => {
                Response::json(&tenant.inbox(caller, &self.service.agent.policy, paging, now)?)
            }
            DirectoryCall::Audit(filter, paging) => {
                self.plan_sweep(1)?;
                Response::json(&tenant.audit(filter, paging)?)
            }
            DirectoryCall::Note(reading) => {
                taken(tenant.note(reading).and_then(|()| self.plan_sweep(1))?)
            }
            DirectoryCall::Readings(paging) => Response::json(&tenant.readings(paging)?),
            DirectoryCall::Callers(start, paging) => {
                Response::json(&tenant.callers(start, paging)?)
            }
            DirectoryCall::Strip(actor_id) => {
                self.watchers.wake(None);
                taken(tenant.strip(actor_id, now)?)
            }
            DirectoryCall::EraseTenant(done) => {
                self.watchers.wake(None);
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
