//! One turn's events, for a client that shows it as one message and comes back to answer prompts.

use std::rc::Rc;

use super::action::ActionView;
use crate::domain::{ActionId, Fact, OpenPrompt, PromptId, Seq, TaskId, TaskStage, Work};
use crate::engine::{self, Action, Event, Feed, SessionView, Task, TaskView};

#[derive(Clone, Debug, PartialEq)]
pub enum TurnEvent {
    /// Text, reasoning, or the end of the turn.
    Plain(Event),
    /// In place of every event about a tool or a prompt.
    Action { view: Rc<ActionView>, is_new: bool },
    /// Nothing more happens until the owner answers.
    Paused,
}

/// One reader's progress through a turn.
#[derive(Clone, Debug)]
pub struct TurnReader {
    pub task: TaskId,
    /// Counts the task's turns from 0.
    pub turn: usize,
    /// When the client already has part of the message: the reply whose calls it ends with.
    pub resumed_in: Option<usize>,
    /// And the actions whose results it has.
    pub ended: Vec<ActionId>,
    /// Where the turn begins in its task's journal.
    began: usize,
    /// None if there is nothing to send but `stale`.
    feed: Option<Feed>,
    /// Actions whose state on the client is out of date.
    stale: Vec<usize>,
    /// How many of the task's inherited writes were sent. None if they belong in another message.
    inherited: Option<usize>,
    pub finished: bool,
}

impl TurnReader {
    /// Reads the last turn of `task` that began by entry `seq`, or else its first, even if queued.
    pub fn at(view: SessionView, task: &TaskView, seq: Seq) -> Self {
        let reader = Self::before(task, task.journal.partition_point(|record| record.seq <= seq));
        Self { feed: Some(Feed::of_turn(view, task.id(), reader.began, true)), ..reader }
    }

    /// The running turn from its start, or else that of the next message in the queue.
    pub fn running(view: SessionView) -> Option<Self> {
        let running = view.running().filter(|task| task.accepted.work == Work::Message);
        running.or(view.queue().next()).map(|task| Self::at(view, &task.into(), Seq::MAX))
    }

    /// The rest of a turn, for a client that was shown these prompts of `task`.
    pub fn after(view: SessionView, task: &TaskView, prompts: &[PromptId]) -> Option<Self> {
        let action_of = |id: &PromptId| {
            task.owner_prompt(id.index).and(task.prompts.get(id.index)).map(|it| it.action)
        };
        let mut stale: Vec<_> = prompts.iter().map(action_of).collect::<Option<_>>()?;
        let last = prompts.iter().max_by_key(|prompt| prompt.index)?;
        let action = task.actions.get(action_of(last)?)?;
        let place = places(task, |fact| matches!(fact, Fact::Prompted { .. })).nth(last.index)?;
        // A deferred call did not block its turn, so the client already has the rest.
        let held_turn = action.deferred.as_ref().is_none_or(|deferred| deferred.place > place);
        let has_waited = |it: &Action| it.deferred.is_some() || it.was_blocked;
        stale.extend(task.actions_where(&|it| it.reply == action.reply && has_waited(it)));
        Some(Self {
            resumed_in: held_turn.then_some(action.reply),
            ended: task
                .actions_where(&|it| it.outcome().is_some() && it.deferred.is_none())
                .into_iter()
                .map(|index| task.action_id(index))
                .collect(),
            feed: held_turn.then(|| Feed::of_turn(view, task.id(), place, true)),
            stale,
            inherited: None,
            ..Self::before(task, action.reply)
        })
    }

    /// The last turn that began before `place`, with nothing to read yet.
    fn before(task: &TaskView, place: usize) -> Self {
        let turns = places(task, Fact::begins_turn).take_while(|at| *at < place);
        let (turn, began) = turns.enumerate().last().map_or((0, 0), |(turn, at)| (turn, at + 1));
        let (feed, stale, resumed_in, ended) = Default::default();
        let (task, inherited) = (task.id(), (turn == 0).then_some(0));
        Self { task, turn, resumed_in, ended, began, feed, stale, inherited, finished: false }
    }

    /// The next event, if there is one yet.
    pub fn next(&mut self, view: SessionView) -> engine::Result<Option<TurnEvent>> {
        if let Some(write) = self.next_inherited(view)? {
            return Ok(Some(TurnEvent::Action { view: Rc::new(write), is_new: true }));
        }
        let shown = |task: &TaskView, index, is_new| {
            ActionView::of(task, index)
                .map(|it| Some(TurnEvent::Action { view: Rc::new(it), is_new }))
        };
        while !self.finished {
            let before = self.feed.clone();
            let event = match (self.stale.pop(), &mut self.feed) {
                (Some(action), _) => return shown(&view.task(self.task)?, action, false),
                (None, Some(feed)) => feed.next(view)?.map(|(_, event)| event),
                (None, None) => {
                    self.finished = true;
                    return Ok(Some(TurnEvent::Paused));
                }
            };
            let (index, is_new) = match event {
                Some(Event::ToolBegan(action, _)) => (action.index, true),
                Some(Event::ToolEnded(action, ..)) if action.task != self.task => continue,
                Some(Event::ToolEnded(action, ..) | Event::Waiting { action, .. }) => {
                    (action.index, false)
                }
                Some(
                    Event::Prompted(OpenPrompt { id: prompt, .. }) | Event::Resolved { prompt, .. },
                ) => (view.task(self.task)?.prompt(prompt.index)?.action, false),
                Some(event) => {
                    // A failed attempt's text cannot be retracted, so the client starts over.
                    self.finished = matches!(event, Event::Superseded | Event::TurnEnded(_));
                    return Ok(Some(TurnEvent::Plain(event)));
                }
                None => {
                    let task = view.task(self.task)?;
                    if !task.has_turn() || task.stage() != TaskStage::AwaitsOwner {
                        break;
                    }
                    // Pause, after showing the calls blocked behind those that are prompting.
                    self.stale =
                        task.actions_where(&|it| it.is_blocked() && it.last_result.is_none());
                    self.feed = None;
                    continue;
                }
            };
            let task = view.task(self.task)?;
            let action = task.action(index)?;
            // A part cannot be retracted, so show a call only once it is known not to be a repeat.
            if !task.inherited.is_empty() && action.terms().is_none() && action.outcome().is_none()
            {
                self.feed = before;
                break;
            }
            // An earlier turn's call belongs to another message, and a repeat already has a part.
            if action.reply >= self.began && !action.is_repeat {
                return shown(&task, index, is_new);
            }
        }
        Ok(None)
    }

    /// The writes of discarded answers come first, as one step.
    fn next_inherited(&mut self, view: SessionView) -> engine::Result<Option<ActionView>> {
        let Some(sent) = self.inherited.as_mut().filter(|_| !self.finished) else {
            return Ok(None);
        };
        let task = view.task_at(self.task.seq)?.filter(|task| task.id() == self.task);
        let Some(write) = task.and_then(|it| it.inherited.get(*sent).copied()) else {
            return Ok(None);
        };
        *sent += 1;
        let task = view.task_at(write.task)?.ok_or(engine::Error::NotFound)?;
        Ok(Some(ActionView {
            reply: 0,
            prompts: Vec::new(),
            ..ActionView::of(&task, write.action)?
        }))
    }
}

/// The places in a task's journal of the facts that pass `test`.
fn places<'a>(task: &'a Task, test: fn(&Fact) -> bool) -> impl Iterator<Item = usize> + 'a {
    task.journal.iter().enumerate().filter(move |(_, it)| test(&it.fact)).map(|(place, _)| place)
}
