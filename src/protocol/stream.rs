//! Streams of server-sent events.

use std::task::{Context, Poll};

use futures::future::LocalBoxFuture;

use crate::engine::{self, SessionView};
use crate::json::Object;

/// The most that is handed to the runtime before waiting for the client to take it.
pub const SLICE_BYTES: usize = 64 * 1024;

/// The status of an object's response whose stream may [park](Fold::bookmark). The host relays such a
/// stream, and its client sees 200.
pub const MAY_PARK: u16 = 226;

/// Turns a session's events into one protocol's stream.
pub trait Fold {
    /// Writes what comes next, if there is anything yet. A large event may take several calls.
    fn next(&mut self, view: SessionView, out: &mut String) -> engine::Result<Option<Wrote>>;

    fn is_finished(&self) -> bool;

    /// Writes the last event of a stream that we end early.
    fn stop(&mut self, why: Stopped, out: &mut String);

    /// All that the stream needs to go on later. It then *parks* whenever its session only waits, and
    /// the session's object can sleep.
    fn bookmark(&self) -> Option<Object> {
        None
    }

    /// Whether the stream must park and be resumed, although its session is not waiting.
    fn is_blocked(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrote {
    /// Part of a reply, which may wait to be batched.
    Delta,
    /// A change of stage, which must reach the directory before the client.
    Stage,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stopped {
    /// Something failed on our side.
    Failed,
    /// The turn goes on, and the client may resume.
    Cut,
}

/// What wakes a reader, least urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wake {
    /// Anything, a delta included.
    Any,
    /// A commit, which does not wait to be batched.
    Stored,
}

/// The server's end of one stream.
pub trait Reader {
    /// Ready when there may be something to [`read`](Self::read).
    fn poll_wake(&mut self, cx: &mut Context, wake: Wake) -> Poll<()>;

    /// Writes some of the waiting events, and returns whether the stream is finished.
    fn read(&mut self, out: &mut String) -> engine::Result<bool>;

    /// Whether the last event written was a delta.
    fn is_mid_reply(&self) -> bool;

    fn stop(&mut self, why: Stopped, out: &mut String);

    /// A future that resolves once everything read is durable. None if it already is.
    fn durable(&mut self) -> Option<LocalBoxFuture<'static, engine::Result<()>>> {
        None
    }

    /// Whether there is memory for what `read` may write. If not, ask again soon.
    fn has_room(&mut self) -> bool {
        true
    }

    /// Records how many of the bytes read are not yet sent.
    fn set_unsent(&mut self, _bytes: usize) {}

    /// False once another instance has taken over the session, so that no more events will come.
    fn is_current(&self) -> bool {
        true
    }

    /// The client closed the stream before its end.
    fn hang_up(&mut self) {}

    fn may_park(&self) -> bool {
        false
    }

    /// For a stream that was resumed: what is left of `streamMs`.
    fn time_left(&self) -> Option<u64> {
        None
    }
}
