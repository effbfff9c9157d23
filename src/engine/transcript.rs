//! The conversation turn by turn, without what edits have discarded.

use std::ops::Range;
use std::rc::Rc;

use super::error::Result;
use super::fact::{Fact, Work};
use super::feed::Event;
use super::frame;
use super::ids::{Seq, TaskId};
use super::log::{Entry, PAGE};
use super::message::Input;
use super::step::Step;
use super::task::Task;

/// What is still to be read.
#[derive(Clone, Debug)]
pub struct Transcript {
    /// Newest first.
    ranges: Vec<Range<Seq>>,
    queued: Vec<TaskId>,
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub task: TaskId,
    /// Counts the task's turns from 0.
    pub number: usize,
    /// The message that it answers, and that message's id. A later turn has none.
    pub heard: Option<(String, Rc<Input>)>,
    /// As [`Step::show`] gives them. Absent until the turn has ended or waits on its owner.
    pub events: Option<Vec<Event>>,
}

impl Step<'_> {
    pub fn transcript(&self) -> Result<Transcript> {
        let frame = frame::current(&self.tx)?;
        // A turn that waits on its owner stays last, which is where a client answers it.
        let is_paused = self.running().is_some_and(Task::asks_owner);
        let queued = self.tasks.iter().filter(|task| task.queued().is_some() && !is_paused);
        let Range { start, end } = self.tx.stored();
        let end = queued.clone().filter_map(Task::rewinds).fold(end, Seq::min);
        let mut ranges: Vec<_> = frame::without(&frame.discarded, start..end).collect();
        ranges.reverse();
        Ok(Transcript { ranges, queued: queued.map(Task::id).collect() })
    }

    /// The next few turns, oldest first, so that a long history is never in memory at once.
    pub fn read_transcript(&mut self, transcript: &mut Transcript) -> Result<Option<Vec<Turn>>> {
        let starts: Vec<(Seq, Seq)> = match transcript.ranges.pop() {
            Some(Range { start, end }) => {
                let stop = end.min(start + PAGE);
                transcript.ranges.extend((stop < end).then_some(stop..end));
                let begins_turn = |entry: &Entry| entry.facts.contains(&Fact::TurnBegan);
                let entries = self.entries(start..stop)?.into_iter().filter(begins_turn);
                entries.map(|entry| (entry.task, entry.seq)).collect()
            }
            None if transcript.queued.is_empty() => return Ok(None),
            None => transcript.queued.drain(..).map(|task| (task.seq, 0)).collect(),
        };
        let turns = starts.into_iter().filter_map(|(task, seq)| self.turn(task, seq).transpose());
        turns.collect::<Result<_>>().map(Some)
    }

    fn turn(&mut self, task: Seq, seq: Seq) -> Result<Option<Turn>> {
        let Some(task) = self.task_at(task)?.filter(|it| it.accepted.work == Work::Message) else {
            return Ok(None);
        };
        let (id, heard) = (task.id(), task.input().map(|it| (task.message_id(), it.clone())));
        let mut display = self.display_at(id, seq)?;
        let events = std::iter::from_fn(|| self.show(&mut display).transpose());
        let events = events.collect::<Result<_>>()?;
        Ok(Some(Turn {
            task: id,
            number: display.turn,
            heard: heard.filter(|_| display.turn == 0),
            events: display.is_finished().then_some(events),
        }))
    }
}
