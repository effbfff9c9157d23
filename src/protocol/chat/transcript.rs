//! The conversation turn by turn, without what edits have discarded.

use std::ops::Range;
use std::rc::Rc;

use super::messages::{self, Fragment};
use super::parts::Style;
use super::submit;
use super::turn::{TurnEvent, TurnReader};
use crate::domain::{Fact, Input, Seq, TaskId, Work};
use crate::engine::{self, PAGE, SessionView, Task};
use crate::protocol::pages::{Pager, Piece};

/// What is still to be read.
pub struct Transcript {
    /// Each list has what comes next last.
    ranges: Vec<Range<Seq>>,
    /// The task and first entry of each turn in the entries that were read.
    starts: Vec<(Seq, Seq)>,
    fragments: Vec<Fragment>,
    queued: Vec<TaskId>,
    style: Style,
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub task: TaskId,
    /// Counts the task's turns from 0.
    pub number: usize,
    /// The id and content of the user's message. None for a later turn.
    pub message: Option<(String, Rc<Input>)>,
    /// None until the turn has ended or waits on a person.
    pub events: Option<Vec<TurnEvent>>,
}

impl Transcript {
    pub fn new(view: SessionView, style: Style) -> engine::Result<Self> {
        // A turn that waits on its owner stays last, which is where a client answers it.
        let is_paused = view.running().is_some_and(Task::asks_owner);
        let queued = view.queue().filter(|_| !is_paused);
        let end = queued.clone().filter_map(|task| task.accepted.rewinds).fold(Seq::MAX, Seq::min);
        let mut ranges = view.undiscarded(end)?;
        ranges.reverse();
        let (starts, fragments, queued) = (Vec::new(), Vec::new(), queued.map(Task::id).collect());
        Ok(Self { ranges, starts, fragments, queued, style })
    }
}

impl Pager for Transcript {
    fn next(&mut self, view: SessionView) -> engine::Result<Option<Vec<Piece>>> {
        if let Some(fragment) = self.fragments.pop() {
            return Ok(Some(vec![fragment.write(view, &self.style)?]));
        }
        if let Some((task, seq)) = self.starts.pop() {
            self.fragments = turn(view, task, seq)?.map(messages::of).unwrap_or_default();
            self.fragments.reverse();
            return Ok(Some(Vec::new()));
        }
        match self.ranges.pop() {
            Some(Range { start, end }) => {
                let stop = end.min(start + PAGE);
                self.ranges.extend((stop < end).then_some(stop..end));
                for entry in view.entries(start..stop) {
                    let entry = entry?;
                    if entry.facts.iter().any(Fact::begins_turn) {
                        self.starts.push((entry.task, entry.seq));
                    }
                }
            }
            None if self.queued.is_empty() => return Ok(None),
            None => self.starts.extend(self.queued.drain(..).map(|task| (task.seq, 0))),
        }
        self.starts.reverse();
        Ok(Some(Vec::new()))
    }
}

fn turn(view: SessionView, task: Seq, seq: Seq) -> engine::Result<Option<Turn>> {
    let Some(task) = view.task_at(task)?.filter(|it| it.accepted.work == Work::Message) else {
        return Ok(None);
    };
    let mut reader = TurnReader::at(view, &task, seq);
    let events: Vec<_> =
        std::iter::from_fn(|| reader.next(view).transpose()).collect::<engine::Result<_>>()?;
    let input = task.input().filter(|input| reader.turn == 0 && !input.is_to_owner());
    // A client runs a tool only when a stream tells it to, so it must resume this turn.
    let is_on_client = events.last() == Some(&TurnEvent::Paused)
        && task.open_prompts().any(|(_, prompt)| prompt.question.is_tool());
    Ok(Some(Turn {
        task: task.id(),
        number: reader.turn,
        message: input.map(|input| (submit::message_id(&task), input.clone())),
        events: (reader.finished && !is_on_client).then_some(events),
    }))
}
