//! Pumps a body to its client, no faster than the client takes it.

use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::task::AtomicWaker;
use futures::{FutureExt, StreamExt};
use wasm_bindgen::prelude::*;
use web_sys::ReadableStream;
use worker::Delay;

use super::js::{self, StreamWriter};
use crate::domain::Millis;
use crate::engine;
use crate::protocol::http::Lazy;
use crate::protocol::stream::{Reader, SLICE_BYTES, Stopped, Wake};
use crate::service::Service;

/// How long a delta may wait to be batched, since a write costs far more than a delta.
const BATCH_MS: u64 = 25;

/// How often a reader asks for memory, while there is none.
const ROOM_MS: u64 = 20;
/// How much is written between pauses for other requests.
const UNPAUSED_BYTES: usize = 256 * 1024;

pub const HEARTBEAT: &str = ":\n\n";

/// A client that reads nothing for this many heartbeats is cut off.
const STALLED_BEATS: u32 = 2;

/// Why a stream stops before its end.
enum Stop {
    HungUp,
    Stalled,
    Expired,
    Replaced,
    Failed(JsValue),
}

impl From<engine::Error> for Stop {
    fn from(error: engine::Error) -> Self {
        Self::Failed(js::error(&error.to_string()))
    }
}

pub fn events(service: Service, mut reader: Box<dyn Reader>) -> Result<ReadableStream, JsValue> {
    let lifetime_ms = reader.time_left().unwrap_or(service.limits().stream_ms);
    let mut pipe = Pipe::new(service, HEARTBEAT, lifetime_ms)?;
    let body = pipe.writer.body();
    js::spawn(async move {
        let mut last = String::new();
        match relay(&mut pipe, &mut *reader).await {
            Err(Stop::HungUp) => reader.hang_up(),
            Err(Stop::Failed(error)) => {
                pipe.service.report("stream.failed", &error);
                reader.stop(Stopped::Failed, &mut last);
            }
            // The client resumes, and the turn goes on.
            Err(Stop::Stalled | Stop::Expired | Stop::Replaced) => {
                reader.stop(Stopped::Cut, &mut last)
            }
            Ok(()) => {}
        }
        // A client drops an event that is cut short, unless more text completes it.
        if !pipe.is_mid_event {
            pipe.write(last.as_bytes());
        }
        pipe.end(true);
    });
    Ok(body)
}

async fn relay(pipe: &mut Pipe, reader: &mut dyn Reader) -> Result<(), Stop> {
    loop {
        while !reader.has_room() {
            let mut pause = Delay::from(Duration::from_millis(ROOM_MS));
            pipe.until(|cx, _| pause.poll_unpin(cx)).await?;
        }
        let mut batch = String::new();
        let last = reader.read(&mut batch)?;
        reader.set_unsent(batch.capacity());
        if !batch.is_empty() {
            if let Some(durable) = reader.durable() {
                durable.await?;
            }
            let sent = pipe.send(batch, reader).await;
            reader.set_unsent(0);
            if !last {
                sent?;
            }
        }
        if last {
            return Ok(());
        }
        let idle_since = js::monotonic();
        pipe.until(|cx, has_beaten| match has_beaten && !reader.is_current() {
            true => Poll::Ready(Err(Stop::Replaced)),
            false => reader.poll_wake(cx, Wake::Any).map(Ok),
        })
        .await??;
        // Slow tokens are sent at once, since waiting would batch nothing.
        if reader.is_mid_reply() && js::monotonic() < idle_since + BATCH_MS {
            let mut batch_ends = Delay::from(Duration::from_millis(BATCH_MS));
            poll_fn(|cx| match reader.poll_wake(cx, Wake::Stored) {
                Poll::Pending => batch_ends.poll_unpin(cx),
                ready => ready,
            })
            .await;
        }
    }
}

/// Streams `pieces`. An early end breaks the body, unless a `heartbeat` marks it as events.
pub fn pieces(
    service: Service,
    mut pieces: Lazy<Vec<u8>>,
    heartbeat: &'static str,
    lifetime_ms: u64,
) -> Result<ReadableStream, JsValue> {
    let mut pipe = Pipe::new(service, heartbeat, lifetime_ms)?;
    let body = pipe.writer.body();
    js::spawn(async move {
        let copied: Result<(), Stop> = async {
            let mut unpaused = 0;
            while let Some(piece) = pipe.until(|cx, _| pieces.poll_next_unpin(cx)).await? {
                let piece = piece?;
                pipe.write(&piece);
                // Yield now and then, since a reader in the same process never waits on I/O.
                unpaused += piece.len();
                if unpaused > UNPAUSED_BYTES {
                    unpaused = 0;
                    js::pause().await;
                }
            }
            Ok(())
        }
        .await;
        if let Err(Stop::Failed(error)) = &copied {
            pipe.service.report("stream.failed", error);
        }
        pipe.end(copied.is_ok() || !heartbeat.is_empty());
    });
    Ok(body)
}

struct Pipe {
    service: Service,
    writer: StreamWriter,
    /// Written when the stream is idle, since only a write detects that a client has gone.
    heartbeat: &'static str,
    /// A heartbeat must not fall inside an event.
    is_mid_event: bool,
    next_beat: Delay,
    stalled_beats: u32,
    expires_at: Millis,
    waker: Rc<AtomicWaker>,
    _wake: Closure<dyn FnMut()>,
}

impl Pipe {
    fn new(service: Service, heartbeat: &'static str, lifetime_ms: u64) -> Result<Self, JsValue> {
        let waker = Rc::new(AtomicWaker::new());
        let woken = waker.clone();
        let wake = Closure::new(move || woken.wake());
        Ok(Self {
            writer: StreamWriter::new(&wake)?,
            heartbeat,
            is_mid_event: false,
            next_beat: Duration::from_millis(service.limits().heartbeat_ms.min(lifetime_ms)).into(),
            stalled_beats: 0,
            expires_at: js::monotonic().saturating_add(lifetime_ms),
            waker,
            _wake: wake,
            service,
        })
    }

    /// Waits for room to write, and for `ready`, whose flag says that a heartbeat fell due.
    async fn until<T>(
        &mut self,
        mut ready: impl FnMut(&mut Context, bool) -> Poll<T>,
    ) -> Result<T, Stop> {
        let mut has_beaten = false;
        poll_fn(|cx| {
            self.waker.register(cx.waker());
            if self.writer.cancelled() {
                return Poll::Ready(Err(Stop::HungUp));
            }
            while self.next_beat.poll_unpin(cx).is_ready() {
                self.beat()?;
                has_beaten = true;
            }
            if self.writer.full() {
                Poll::Pending
            } else {
                ready(cx, std::mem::take(&mut has_beaten)).map(Ok)
            }
        })
        .await
    }

    /// Writes `batch` as its client takes it. At `streamMs` the rest goes at once.
    async fn send(&mut self, batch: String, reader: &mut dyn Reader) -> Result<(), Stop> {
        let (mut rest, mut sent) = (batch.as_bytes(), Ok(()));
        while rest.len() > SLICE_BYTES && sent.is_ok() {
            let slice;
            (slice, rest) = rest.split_at(SLICE_BYTES);
            self.write(slice);
            sent = self.until(|_, _| Poll::Ready(())).await;
            reader.set_unsent(batch.capacity());
        }
        if matches!(sent, Ok(()) | Err(Stop::Expired)) {
            self.write(rest);
        }
        sent
    }

    fn beat(&mut self) -> Result<(), Stop> {
        let left = self.expires_at.saturating_sub(js::monotonic());
        if left == 0 {
            return Err(Stop::Expired);
        }
        self.next_beat = Duration::from_millis(self.service.limits().heartbeat_ms.min(left)).into();
        if !self.writer.full() {
            self.write(if self.is_mid_event { &[] } else { self.heartbeat.as_bytes() });
            return Ok(());
        }
        self.stalled_beats += 1;
        if self.stalled_beats >= STALLED_BEATS { Err(Stop::Stalled) } else { Ok(()) }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.stalled_beats = 0;
        if bytes.is_empty() {
            return;
        }
        let ends_event = bytes.ends_with(b"\n\n") || self.is_mid_event && bytes == b"\n";
        self.is_mid_event = !ends_event;
        if let Err(error) = self.writer.write(bytes) {
            self.service.report("stream.failed", &error);
        }
    }

    fn end(self, whole: bool) {
        if let Err(error) = self.writer.end(whole) {
            self.service.report("stream.failed", &error);
        }
    }
}
