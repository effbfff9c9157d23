//! A client's event stream, which is cut at random and resumes from the text of its last cursor.
//!
//! The route says whether it may resume. Its events come from the engine's own feed, since the
//! route's encoding leaves out some of what the checker compares.

use stayline::domain::TaskId;
use stayline::engine::{self, Cursor, Event, Feed, SessionView};

use crate::people::Seat;
use crate::request::{Http, Sender};
use crate::trace::{Response, Seen};

pub struct Reader {
    sender: Sender,
    seat: Seat,
    id: usize,
    /// The open stream, and the generation of the process that serves it.
    stream: Option<(Feed, u32)>,
    /// What it would send as `Last-Event-ID`. Without one, it cannot come back.
    last_id: Option<String>,
}

impl Reader {
    pub fn begin(
        sender: &Sender,
        seat: Seat,
        id: usize,
        feed: Option<Feed>,
        task: Option<TaskId>,
        with_prompts: bool,
    ) {
        sender.sim.see(seat, Seen::ReaderBegan { reader: id, task, with_prompts });
        let last_id = task.map(|task| task.to_string());
        let mut reader = Self { sender: sender.clone(), seat, id, stream: None, last_id };
        reader.stream = feed.map(|feed| (feed, reader.generation()));
        sender.sim.spawn(reader.run());
    }

    async fn run(mut self) {
        let (sim, mut longest) = (self.sender.sim.clone(), 100);
        while self.stream.is_some() || self.last_id.is_some() {
            sim.pause(longest).await;
            sim.until_clients_are_back().await;
            match self.stream.take().filter(|(_, generation)| *generation == self.generation()) {
                Some((feed, _)) => self.read(feed),
                None => self.resume().await,
            }
            longest = if sim.chance(85) { 1500 } else { 15_000 };
        }
    }

    fn generation(&self) -> u32 {
        self.sender.sim.world().session(self.seat).generation
    }

    async fn resume(&mut self) {
        let Some(last_id) = self.last_id.clone() else { return };
        let (sim, resume) = (&self.sender.sim, last_id.parse().expect("every id parses"));
        let path = format!("sessions/{}/events", self.seat.name());
        let headers = vec![("last-event-id", last_id)];
        let reply =
            self.sender.send(Http { method: "GET", path, headers, ..Http::default() }).await;
        let response = match reply.last().map(|served| served.answer().map(drop)) {
            Some(Response::Ok(())) => {
                let feed = sim.peek(self.seat, |view, _| Feed::of_session(view, Some(resume)));
                feed.map(|feed| {
                    self.stream = Some((feed, sim.world().session(self.seat).generation))
                })
            }
            Some(response) => response,
            None => return,
        };
        if let Response::Refused(_) = response {
            self.last_id = None;
        }
        sim.see(self.seat, Seen::ReaderResumed { reader: self.id, response });
    }

    fn read(&mut self, mut feed: Feed) {
        let sim = &self.sender.sim;
        let batch = sim.peek(self.seat, |view, _| -> Result<Vec<_>, _> {
            std::iter::from_fn(|| next(&mut feed, view).transpose()).take(16).collect()
        });
        let Response::Ok(mut events) = batch else { return };
        let is_cut = sim.chance(25);
        if is_cut {
            events.truncate(sim.world().rng.usize(..=events.len()));
        }
        for (cursor, event) in events {
            self.last_id = Some(cursor.to_string());
            sim.see(self.seat, Seen::Read { reader: self.id, cursor: cursor.to_string(), event });
        }
        if !is_cut && feed.is_finished() {
            self.last_id = None;
            sim.see(self.seat, Seen::ReaderFinished { reader: self.id });
        } else if !is_cut {
            self.stream = Some((feed, self.generation()));
        }
    }
}

/// A long result that has left memory is read back, as the route's own stream does.
fn next(feed: &mut Feed, view: SessionView) -> engine::Result<Option<(Cursor, Event)>> {
    let mut next = feed.next(view)?;
    match &mut next {
        Some((_, Event::ToolEnded(_, _, result))) => *result = view.whole_result(result)?,
        Some((_, Event::TurnEnded(turn))) => {
            let whole = turn.messages.drain(..).map(|message| view.whole_message(message));
            turn.messages = whole.collect::<engine::Result<_>>()?;
        }
        _ => {}
    }
    Ok(next)
}
