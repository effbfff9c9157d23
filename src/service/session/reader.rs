//! The server's end of a stream of one session's events.

use std::rc::Rc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};

use super::driver::Driver;
use super::notify::Notify;
use crate::domain::{Caller, Millis, TaskId};
use crate::engine;
use crate::json::{self, Json};
use crate::protocol::http::Refusal;
use crate::protocol::stream::{Fold, Reader, SLICE_BYTES, Stopped, Wake, Wrote};
use crate::service::memory::{Pool, Reservation, SMALL_BYTES};
use crate::service::remote::Envelope;
use crate::service::watchers::Watch;

/// The most events in one write, so that a long replay waits for its client.
const BATCH: usize = 16;

/// The room that a reader of a large task waits for. It then holds as much as it wrote.
const EVENT_BYTES: usize = 256 * 1024;

/// A parked stream, as the relay brings it back.
#[derive(Serialize, Deserialize)]
pub struct Resumption {
    pub bookmark: Json,
    pub attached: Option<TaskId>,
    pub ends_at: Millis,
}

/// What a stream that may park needs for its trailer.
pub struct Parking {
    pub caller: Rc<Caller>,
    pub site: Rc<str>,
    pub ends_at: Millis,
}

/// One of a session's `readers`, until it is dropped.
pub struct ReaderSlot(Rc<Driver>);

impl ReaderSlot {
    pub fn take(driver: &Rc<Driver>, caller: &Caller) -> Result<Self, Refusal> {
        driver.admit(caller)?;
        driver.watchers.check_room(None, driver.readers.get())?;
        driver.readers.update(|readers| readers + 1);
        Ok(Self(driver.clone()))
    }

    /// `attached` is the task whose turn a hang-up aborts.
    pub fn open(
        self,
        fold: Box<dyn Fold>,
        caller: &Caller,
        attached: Option<TaskId>,
        parking: Option<Parking>,
    ) -> Box<dyn Reader> {
        let waiter = self.0.waiters.add();
        let unsent = Reservation::new(&self.0.service, Pool::Responses, caller.into());
        Box::new(SessionReader {
            slot: self,
            fold,
            waiter,
            attached,
            parking,
            last: None,
            has_stage: false,
            unsent,
        })
    }
}

impl Drop for ReaderSlot {
    fn drop(&mut self) {
        self.0.readers.update(|readers| readers - 1);
        self.0.trim();
    }
}

struct SessionReader {
    slot: ReaderSlot,
    fold: Box<dyn Fold>,
    waiter: Rc<Notify>,
    attached: Option<TaskId>,
    parking: Option<Parking>,
    last: Option<Wrote>,
    /// A change of stage was read, and must reach the directory before the client sees it.
    has_stage: bool,
    /// Each reader encodes its own copy of an event.
    unsent: Reservation,
}

impl SessionReader {
    /// Writes the trailer, if the stream can be resumed from here.
    fn park(&self, out: &mut String) -> Option<()> {
        let (&Parking { ref caller, ref site, ends_at }, attached) =
            (self.parking.as_ref()?, self.attached);
        let resumption = Resumption { bookmark: self.fold.bookmark()?.done(), attached, ends_at };
        // As `SessionCall::send` writes `SessionCall::Resume`.
        let call = json::object().with("Resume", &resumption).done();
        let message = json::encode::<Envelope<_, _>>(&(caller, call, site.clone(), None, None));
        let watch = (!self.fold.is_blocked()).then(|| Watch { attached, ..Watch::default() });
        out.push_str(&self.slot.0.watchers.trailer(&message, watch, ends_at));
        Some(())
    }
}

impl Reader for SessionReader {
    fn poll_wake(&mut self, cx: &mut Context, wake: Wake) -> Poll<()> {
        self.waiter.poll(cx, wake)
    }

    fn read(&mut self, out: &mut String) -> engine::Result<bool> {
        self.waiter.reset();

        self.slot.0.clone().read(|view| {
            for _ in 0..BATCH {
                let Some(wrote) = self.fold.next(view, out)? else {
                    let is_due = view.is_waiting() || self.fold.is_blocked();
                    return Ok(self.fold.is_finished() || is_due && self.park(out).is_some());
                };
                self.has_stage |= wrote == Wrote::Stage;
                self.last = Some(wrote);
                if out.len() > SLICE_BYTES {
                    break;
                }
            }
            self.waiter.notify(Wake::Stored);
            Ok(false)
        })
    }

    fn is_mid_reply(&self) -> bool {
        self.last == Some(Wrote::Delta)
    }

    fn stop(&mut self, why: Stopped, out: &mut String) {
        self.fold.stop(why, out);
    }

    fn durable(&mut self) -> Option<LocalBoxFuture<'static, engine::Result<()>>> {
        let (driver, has_stage) = (self.slot.0.clone(), std::mem::take(&mut self.has_stage));
        let is_needed = has_stage || !driver.is_durable();
        let durable = async move {
            if has_stage {
                driver.await_directories().await;
            }
            driver.sync().await
        };
        is_needed.then(|| durable.boxed_local())
    }

    fn has_room(&mut self) -> bool {
        !self.slot.0.is_large() || self.unsent.try_take(EVENT_BYTES).is_ok()
    }

    fn set_unsent(&mut self, bytes: usize) {
        self.unsent.set(if bytes > SMALL_BYTES { bytes } else { 0 });
    }

    fn is_current(&self) -> bool {
        // Asked at each heartbeat, which keeps the lease of a session that only its readers hold.
        self.slot.0.trim();
        self.slot.0.object.is_current()
    }

    fn hang_up(&mut self) {
        self.attached.inspect(|task| self.slot.0.hang_up(*task));
    }

    fn may_park(&self) -> bool {
        self.parking.is_some()
    }

    fn time_left(&self) -> Option<u64> {
        Some(self.parking.as_ref()?.ends_at.saturating_sub(self.slot.0.service.now()))
    }
}
