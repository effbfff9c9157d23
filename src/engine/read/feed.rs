//! A session's one stream of events, read from its facts and its live draft.
//!
//! Readers pull. A live reader, one that resumes and one that replays an old turn all run this
//! same code, and none of them has a queue.

use serde::{Deserialize, Serialize};

use super::SessionView;
use super::cursor::{Cursor, Resume};
use super::event::{Event, Output, TurnSummary, left_turn_at, next_event, output_of};
use crate::domain::{Ending, Fact, Part, Seq, TaskId};
use crate::engine::error::{Error, Result};
use crate::engine::state::{Record, Task};

/// One reader's progress.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feed {
    cursor: Cursor,
    with_prompts: bool,
    follow: Follow,
    first_task: Seq,
    /// The last event was the end of a turn.
    between_turns: bool,
    finished: bool,
}

/// How far a feed goes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Follow {
    Turn,
    /// Until no turn is running, or a later task takes one.
    FirstTask,
    /// Until no turn is running.
    Session,
    /// Through all of one task's turns, and the waits between them.
    Task,
    /// Through every turn, and every generation of the session.
    Always,
}

impl Feed {
    /// Reads one task's turn, from this place in its journal.
    pub fn of_turn(view: SessionView, task: TaskId, place: usize, with_prompts: bool) -> Self {
        Self {
            cursor: Cursor { fact: place, ..start_of(view, task.seq) },
            with_prompts,
            follow: Follow::Turn,
            first_task: task.seq,
            between_turns: false,
            finished: false,
        }
    }

    /// Reads all of a task from its start, without its prompts. Its reader decides when to stop.
    pub fn of_task(view: SessionView, task: TaskId) -> Self {
        Self { follow: Follow::Task, ..Self::of_turn(view, task, 0, false) }
    }

    /// Reads on from `resume`, or from the start of the running turn, until no turn is running.
    pub fn of_session(view: SessionView, resume: Option<Resume>) -> Result<Self> {
        let cursor = place_of(view, resume)?;
        let feed = Self {
            cursor: cursor.unwrap_or_default(),
            with_prompts: true,
            follow: Follow::Session,
            first_task: 0,
            between_turns: false,
            finished: cursor.is_none(),
        };
        // Look ahead, so that a protocol can tell at once that there is nothing to send.
        let mut ahead = feed.clone();
        let chosen = if ahead.next(view)?.is_some() { feed } else { ahead.clone() };
        Ok(Self { first_task: ahead.cursor.task, ..chosen })
    }

    /// Like `of_session`, but never finishes, and waits for a session that does not exist yet.
    pub fn endless(view: SessionView, resume: Option<Resume>) -> Result<Self> {
        Ok(Self {
            cursor: place_of(view, resume)?.unwrap_or(between(view, view.log.head.last)),
            with_prompts: true,
            follow: Follow::Always,
            first_task: 0,
            between_turns: false,
            finished: false,
        })
    }

    /// The reader's place, and whether entries other than a turn's have followed the last that it
    /// passed. None within a turn.
    pub fn pass_entries(&mut self, view: SessionView) -> Option<(Cursor, bool)> {
        let end = (self.cursor.task == 0).then(|| between(view, view.log.head.last))?;
        Some((end, std::mem::replace(&mut self.cursor, end) != end))
    }

    /// Whether there will be no more events.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The task that is being read, or zero.
    pub fn task(&self) -> Seq {
        self.cursor.task
    }

    /// The task of the feed's first event.
    pub fn first_task(&self) -> Seq {
        self.first_task
    }

    /// This feed, ending where a later task takes a turn.
    pub fn within_first_task(self) -> Self {
        Self { follow: Follow::FirstTask, ..self }
    }

    /// The next event and the cursor that follows it, if there is one yet.
    pub fn next(&mut self, view: SessionView) -> Result<Option<(Cursor, Event)>> {
        while !self.finished {
            let is_ours = epoch(view) == Some(self.cursor.epoch);
            if self.cursor.task == 0 {
                let passed = if is_ours { self.cursor.fact as Seq } else { 0 };
                match epoch(view).map(|_| turn_after(view, passed)).transpose()?.flatten() {
                    Some(next) => self.cursor = next,
                    None => {
                        self.finished = self.follow != Follow::Always;
                        break;
                    }
                }
            } else if !is_ours {
                return Ok(self.cut_short());
            }
            let task = view.task_at(self.cursor.task)?.ok_or(Error::UnknownCursor)?;
            let (place, stays) = (self.cursor.fact, self.follow == Follow::Task);
            if let Some(seq) = left_turn_at(&task, &self.cursor).filter(|_| !stays) {
                let next = match self.follow {
                    Follow::Turn | Follow::Task => None,
                    Follow::FirstTask if self.cursor.task == self.first_task => {
                        turn_after(view, seq)?.filter(|next| next.task == self.first_task)
                    }
                    Follow::FirstTask | Follow::Session => turn_after(view, seq)?,
                    Follow::Always => Some(between(view, seq)),
                };
                match next {
                    Some(next) => self.cursor = next,
                    None => self.finished = true,
                }
            } else if let Some(event) =
                next_event(&task, &mut self.cursor, self.with_prompts, view.context())
            {
                self.between_turns = matches!(event, Event::TurnEnded(_));
                return Ok(Some((self.cursor, event)));
            } else if left_turn_at(&task, &self.cursor).is_none() || self.cursor.fact == place {
                break;
            }
        }
        Ok(None)
    }

    /// The last events of a feed whose session was deleted. Their cursors cannot be resumed.
    fn cut_short(&mut self) -> Option<(Cursor, Event)> {
        let nowhere = Cursor { epoch: self.cursor.epoch, ..Cursor::default() };
        if std::mem::take(&mut self.cursor.thinking) {
            return Some((nowhere, Event::ReasoningEnded));
        }
        match self.follow {
            Follow::Always => self.cursor = nowhere,
            _ => self.finished = true,
        }
        let (context, messages, usage, output) = Default::default();
        let deleted = Event::TurnEnded(TurnSummary {
            ending: Ending::Canceled,
            context,
            messages,
            usage,
            output,
        });
        (!self.between_turns).then_some((Cursor { fact: 1, ..nowhere }, deleted))
    }
}

/// Where `resume` is, or else the start of the running turn.
fn place_of(view: SessionView, resume: Option<Resume>) -> Result<Option<Cursor>> {
    Ok(match resume {
        Some(Resume::After(cursor)) => Some(verify(view, cursor)?),
        Some(Resume::Task(id)) => match view.task(id) {
            Err(Error::NotFound) => return Err(Error::UnknownCursor),
            found => found.map(|_| Some(start_of(view, id.seq)))?,
        },
        None => view.running().map(|it| turn_at(it, start_of(view, it.id().seq), Seq::MAX)),
    })
}

/// The place after entry `seq`, outside any turn.
fn between(view: SessionView, seq: Seq) -> Cursor {
    Cursor { fact: epoch(view).map_or(0, |_| seq as usize), ..start_of(view, 0) }
}

fn start_of(view: SessionView, task: Seq) -> Cursor {
    Cursor { epoch: epoch(view).unwrap_or_default(), task, ..Cursor::default() }
}

/// The session's current generation. None if it was never written, or is deleted.
fn epoch(view: SessionView) -> Option<u32> {
    view.owner.filter(|owner| owner.name.is_some()).map(|owner| owner.epoch)
}

fn verify(view: SessionView, cursor: Cursor) -> Result<Cursor> {
    let is_ours = epoch(view) == Some(cursor.epoch);
    let is_known = match cursor.task {
        // The second is the place of a reader who began before the session did.
        0 => is_ours && cursor.fact as Seq <= view.log.head.last || cursor == Cursor::default(),
        task => is_ours && view.task_at(task)?.is_some_and(|it| has_place(&it, &cursor)),
    };
    is_known.then_some(cursor).ok_or(Error::UnknownCursor)
}

/// The start of the first turn after entry `seq`.
fn turn_after(view: SessionView, seq: Seq) -> Result<Option<Cursor>> {
    for entry in view.log.stored_from(view.log.stored().start.max(seq + 1)) {
        let entry = entry?;
        if view.log.is_current(entry.task) && entry.facts.iter().any(Fact::begins_turn) {
            let start = start_of(view, entry.task);
            return Ok(view.task_at(entry.task)?.map(|task| turn_at(&task, start, entry.seq)));
        }
    }
    Ok(None)
}

/// `start`, moved into the last turn that began by entry `seq`.
fn turn_at(task: &Task, start: Cursor, seq: Seq) -> Cursor {
    let began =
        task.journal.iter().rposition(|record| record.seq <= seq && record.fact.begins_turn());
    Cursor { fact: began.map_or(0, |index| index + 1), ..start }
}

fn has_place(task: &Task, cursor: &Cursor) -> bool {
    let in_attempt =
        matches!(task.journal.get(cursor.fact), Some(Record { fact: Fact::Attempted(_), .. }));
    if !in_attempt {
        return cursor.fact <= task.journal.len() && (cursor.part, cursor.offset) == (0, 0);
    }
    match output_of(task, cursor.fact) {
        Output::Live(parts) | Output::Stored(parts) => match parts.get(cursor.part) {
            Some(Part::Text(text) | Part::Reasoning(text)) => text.is_char_boundary(cursor.offset),
            _ => cursor.part <= parts.len() && cursor.offset == 0,
        },
        Output::Dead => true,
    }
}
