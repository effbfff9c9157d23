//! The isolate's one budget for memory that is held across an await.
//!
//! Wasm runs one thing at a time, so only such memory adds up. Each pool has an equal part of
//! `memoryBytes`, and work waits only on a later pool than those it holds, so none deadlocks.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::{Rc, Weak};

use super::agent::Service;
use crate::domain::{Caller, Millis, Owner};
use crate::protocol::http::Refusal;

/// Work of this size never waits, so other callers' ordinary turns go on under any load.
pub const SMALL_BYTES: usize = 32 * 1024;
/// How long a request waits for memory, or for more of a body, before it is refused.
pub const PATIENCE_MS: u64 = 30_000;
/// Workers drop a request whose client has gone and run none of its code, so a reservation that is
/// not renewed lapses.
const LEASE_MS: u64 = 60_000;
const POOLS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pool {
    /// Request bodies, until they are answered.
    Bodies,
    /// The loaded tasks of sessions that are at work or being read.
    Sessions,
    /// What readers have yet to take.
    Responses,
    /// Model requests, until they are sent.
    Prompts,
    /// Files on their way to a store or a model.
    Files,
}

/// The caller whose share a reservation counts against.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holder(u64);

#[derive(Default)]
pub struct Memory(RefCell<Vec<Weak<Lease>>>);

struct Lease {
    pool: Pool,
    holder: Holder,
    bytes: Cell<usize>,
    renewed_at: Cell<Millis>,
}

/// Counts against the budget until it is dropped.
pub struct Reservation {
    service: Service,
    pool: Pool,
    holder: Holder,
    lease: Option<Rc<Lease>>,
}

/// What others hold of a pool.
struct Load {
    size: usize,
    total: usize,
    /// Of `total`, by the same caller.
    own: usize,
}

impl Holder {
    fn of(tenant_id: &str, actor_id: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (tenant_id, actor_id).hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl From<&Caller> for Holder {
    fn from(caller: &Caller) -> Self {
        Self::of(&caller.tenant_id, &caller.actor_id)
    }
}

impl From<&Owner> for Holder {
    fn from(owner: &Owner) -> Self {
        Self::of(&owner.tenant_id, &owner.actor_id)
    }
}

impl Reservation {
    /// One that holds nothing yet.
    pub fn new(service: &Service, pool: Pool, holder: Holder) -> Self {
        Self { service: service.clone(), pool, holder, lease: None }
    }

    /// Records what is held, whether or not there is room, and renews the lease.
    pub fn set(&mut self, bytes: usize) {
        if bytes == 0 {
            self.lease = None;
            return;
        }
        let Self { service, pool, holder, lease } = self;
        let lease = lease.get_or_insert_with(|| {
            let (bytes, renewed_at) = Default::default();
            let lease = Rc::new(Lease { pool: *pool, holder: *holder, bytes, renewed_at });
            let mut leases = service.agent.memory.0.borrow_mut();
            if leases.len() == leases.capacity() {
                leases.retain(|lease| lease.strong_count() > 0);
            }
            leases.push(Rc::downgrade(&lease));
            lease
        });
        lease.bytes.set(bytes);
        lease.renewed_at.set(service.now());
    }

    pub fn renew(&mut self) {
        self.set(self.bytes());
    }

    /// Keeps at most `bytes`, and returns the rest.
    pub fn split_off(&mut self, bytes: usize) -> Self {
        let (all, mut rest) = (self.bytes(), Self::new(&self.service, self.pool, self.holder));
        self.set(all.min(bytes));
        rest.set(all.saturating_sub(bytes));
        rest
    }

    fn bytes(&self) -> usize {
        self.lease.as_ref().map_or(0, |lease| lease.bytes.get())
    }

    /// Holds `bytes` if there is room. A caller gets half of a pool, and the last quarter is for
    /// those who hold none of it. Work that is larger than a caller's half takes all of that half.
    pub fn try_take(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.lease = None;
        if bytes <= SMALL_BYTES {
            return Ok(());
        }
        let Load { size, total, own } = self.load();
        let bytes = bytes.min(size / 2);
        if own + bytes > size / 2 {
            return Err(over_share());
        }
        if total + bytes > if own == 0 { size } else { size / 4 * 3 } {
            return Err(over_budget());
        }
        self.set(bytes);
        Ok(())
    }

    /// [`try_take`](Self::try_take), for up to `patience_ms`. It polls, since Workers end a request
    /// that waits only on another.
    pub async fn take(&mut self, bytes: usize, patience_ms: u64) -> Result<(), Refusal> {
        let mut waited = 0;
        loop {
            match self.try_take(bytes) {
                Err(_) if waited < patience_ms => {}
                taken => return taken,
            }
            let pause = (waited / 4).clamp(5, 100);
            self.service.platform.sleep(pause).await;
            waited += pause;
        }
    }

    /// Whether a session, which cannot know how far it will grow, may take on more. Its own size
    /// never stops it. A caller who holds next to nothing is the last to be refused.
    pub fn admit(&self) -> Result<(), Refusal> {
        match self.load() {
            Load { size, own, .. } if own > size / 2 => Err(over_share()),
            Load { size, total, own }
                if total > size + if own > SMALL_BYTES { 0 } else { size / 2 } =>
            {
                Err(over_budget())
            }
            _ => Ok(()),
        }
    }

    /// Whether sessions that were admitted have grown so far that this one must give way.
    pub fn is_crowded_out(&self) -> bool {
        let Load { size, total, own } = self.load();
        own > size || total > 2 * size
    }

    fn load(&self) -> Load {
        let (size, now) = (self.service.limits().memory_bytes / POOLS, self.service.now());
        let mut load = Load { size, total: 0, own: 0 };
        for lease in self.service.agent.memory.0.borrow().iter().filter_map(Weak::upgrade) {
            let is_this = self.lease.as_ref().is_some_and(|this| Rc::ptr_eq(this, &lease));
            if lease.pool == self.pool && !is_this && now < lease.renewed_at.get() + LEASE_MS {
                load.total += lease.bytes.get();
                load.own += if lease.holder == self.holder { lease.bytes.get() } else { 0 };
            }
        }
        load
    }
}

fn over_share() -> Refusal {
    let why = "this caller's other work holds its share of the memoryBytes limit; try again";
    Refusal::new(429, "memory_share", why).with_header("retry-after", "1".into())
}

fn over_budget() -> Refusal {
    Refusal::new(503, "memory_full", "the server is at its memoryBytes limit; try again")
        .with_header("retry-after", "1".into())
}
