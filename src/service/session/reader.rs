//! The server's end of a stream of one session's events.

use std::rc::Rc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::driver::Driver;
use super::notify::Notify;
use crate::domain::{Caller, TaskId};
use crate::engine::{self, CallerCommand, Command, Target};
use crate::protocol::http::Refusal;
use crate::protocol::stream::{Fold, Reader, SLICE_BYTES, Stopped, Wake, Wrote};
use crate::service::memory::{Pool, Reservation, SMALL_BYTES};

/// The most events in one write, so that a long replay waits for its client.
const BATCH: usize = 16;

/// The room that a reader of a large task waits for. It then holds as much as it wrote.
const EVENT_BYTES: usize = 256 * 1024;

/// One of a session's `readers`, until it is dropped.
pub struct ReaderSlot(Rc<Driver>);

impl ReaderSlot {
    pub fn take(driver: &Rc<Driver>, caller: &Caller) -> Result<Self, Refusal> {
        driver.admit(caller)?;
        let limit = driver.service.limits().readers;
        if driver.readers.get() >= limit {
            let why = format!("this session is at its readers limit of {limit}");
            return Err(Refusal::new(429, "too_many_readers", why));
        }
        driver.readers.update(|readers| readers + 1);
        Ok(Self(driver.clone()))
    }

    /// `attached` is the task whose turn a hang-up aborts, and its owner.
    pub fn open(
        self,
        fold: Box<dyn Fold>,
        caller: &Caller,
        attached: Option<(TaskId, Rc<Caller>)>,
    ) -> Box<dyn Reader> {
        let waiter = self.0.waiters.add();
        let unsent = Reservation::new(&self.0.service, Pool::Responses, caller.into());
        Box::new(SessionReader {
            slot: self,
            fold,
            waiter,
            attached,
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
    attached: Option<(TaskId, Rc<Caller>)>,
    last: Option<Wrote>,
    /// A change of stage was read, and must reach the directory before the client sees it.
    has_stage: bool,
    /// Each reader encodes its own copy of an event.
    unsent: Reservation,
}

impl Reader for SessionReader {
    fn poll_wake(&mut self, cx: &mut Context, wake: Wake) -> Poll<()> {
        self.waiter.poll(cx, wake)
    }

    fn read(&mut self, out: &mut String) -> engine::Result<bool> {
        self.waiter.reset();

        self.slot.0.read(|view| {
            for _ in 0..BATCH {
                let Some(wrote) = self.fold.next(view, out)? else {
                    return Ok(self.fold.is_finished());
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
        if let Some((task, owner)) = &self.attached {
            self.slot.0.tell(Command::Caller(owner, CallerCommand::Cancel(Target::TurnOf(*task))));
        }
    }
}
