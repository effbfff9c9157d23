//! Parking streams, so that an object can sleep while clients wait on it.
//!
//! A stream that parks ends with a trailer. The relay in front of the object takes that off, and holds
//! a socket as a *watcher* until the object changes. It then sends the trailer's message, and goes on
//! with the response.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::agent::Service;
use super::platform::Object;
use super::remote;
use crate::domain::{Millis, TaskId};
use crate::json;
use crate::protocol::http::{Body, Refusal, Response};

pub struct Watchers {
    service: Service,
    object: Rc<dyn Object>,
    /// Tells this instance's changes from another's.
    instance: OnceCell<String>,
    changes: Cell<u64>,
    /// An earlier instance may have left some.
    may_have_any: Cell<bool>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    /// The first also says whose `readers` limit the watcher counts against.
    pub tags: Vec<String>,
    pub attached: Option<TaskId>,
}

impl Watchers {
    pub fn new(service: Service, object: Rc<dyn Object>) -> Self {
        let (instance, changes) = Default::default();
        Self { service, object, instance, changes, may_have_any: Cell::new(true) }
    }

    /// The end of a stream that goes on with `message`: after a change, or at once with no `watch`.
    /// No event holds a NUL, which JSON would escape.
    pub fn trailer(&self, message: &str, watch: Option<Watch>, ends_at: Millis) -> String {
        let watch = watch.map(|watch| hex::encode(json::encode(&(self.version(), watch))));
        let trailer = json::object().with("message", message).maybe("watch", watch.as_ref());
        let trailer = trailer
            .with("leftMs", &ends_at.saturating_sub(self.service.now()))
            .with("heartbeatMs", &self.service.limits().heartbeat_ms);
        format!("\0{}", trailer.into_text())
    }

    /// Holds a watcher, unless the object has changed since its trailer was written.
    pub fn receive(&self, message: &str) -> Result<Response, Refusal> {
        let (version, Watch { tags, attached }): (String, _) = remote::parse(message)?;
        let Some(sockets) = self.object.sockets().filter(|_| version == self.version()) else {
            return Ok(Response::new(204, Body::Empty));
        };
        self.check_room(tags.first().map(String::as_str), 0)?;
        self.may_have_any.set(true);
        sockets.hold(&tags, attached).map_err(|error| self.service.failed("stream.failed", error))
    }

    /// Refuses another stream if `readers` and the watchers with this tag are at the limit.
    pub fn check_room(&self, tag: Option<&str>, readers: usize) -> Result<(), Refusal> {
        let sockets = self.object.sockets().filter(|_| self.may_have_any.get());
        let limit = self.service.limits().readers;
        if readers + sockets.map_or(0, |it| it.count(tag)) < limit {
            return Ok(());
        }
        let what = if tag.is_some() { "inbox" } else { "session" };
        let why = format!("this {what} is at its readers limit of {limit}");
        Err(Refusal::new(429, "too_many_readers", why))
    }

    /// Wakes the watchers with this tag, or all of them.
    pub fn wake(&self, tag: Option<&str>) {
        self.changes.update(|changes| changes + 1);
        if let Some(sockets) = self.object.sockets().filter(|_| self.may_have_any.get()) {
            sockets.release(tag);
            self.may_have_any.set(tag.is_some());
        }
    }

    fn version(&self) -> String {
        let nonce = || hex::encode(self.service.platform.nonce().unwrap_or_default());
        format!("{}.{}", self.instance.get_or_init(nonce), self.changes.get())
    }
}
