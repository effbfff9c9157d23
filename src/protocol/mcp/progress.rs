//! A running tool's reports, on their way to a client that may be slower than the tool.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::ready;
use std::rc::Rc;

use futures::channel::mpsc;
use futures::{Stream, StreamExt};

use crate::json::Json;

/// Past this many that the client has not taken, the oldest is dropped: the latest matters most.
const BACKLOG: usize = 64;

/// Takes a running tool's `{progress, total?, message?}`.
#[derive(Clone)]
pub struct Progress {
    backlog: Rc<RefCell<VecDeque<Json>>>,
    /// Rung once for each report in the backlog.
    bell: mpsc::UnboundedSender<()>,
}

impl Progress {
    pub(super) fn new() -> (Self, impl Stream<Item = Json>) {
        let (bell, rings) = mpsc::unbounded();
        let progress = Self { backlog: Rc::default(), bell };
        let backlog = progress.backlog.clone();
        (progress, rings.filter_map(move |()| ready(backlog.borrow_mut().pop_front())))
    }

    pub fn report(&self, report: Json) {
        let mut backlog = self.backlog.borrow_mut();
        if backlog.len() == BACKLOG {
            backlog.pop_front();
        } else if self.bell.unbounded_send(()).is_err() {
            return;
        }
        backlog.push_back(report);
    }

    /// Ends the reports, once those that were made are read.
    pub(super) fn end(self) {
        self.bell.close_channel();
    }
}
