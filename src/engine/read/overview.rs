//! A conversation at a glance, as a list shows it.

use super::SessionView;
use crate::domain::{ACTIVE_MS, Millis, Seq, TaskId, ToolVersion, files_of, markup};
use crate::engine::error::Result;
use crate::engine::state::log::PAGE;
use crate::engine::state::{Handoff, Task};
use crate::text;

/// How much of a first message makes a title.
const OPENING_BYTES: usize = 80;

impl<'a> SessionView<'a> {
    /// The title. One that is taken from the first message comes with that message's task.
    pub fn title(self) -> Result<(String, Option<TaskId>)> {
        if let Some(title) = &self.log.head.title {
            return Ok((title.clone(), None));
        }
        let start = self.log.stored().start;
        for entry in self.entries(start..start + PAGE) {
            let entry = entry?;
            let mut inputs = entry.facts.iter().filter_map(|fact| fact.input());
            if let Some(input) = inputs.find(|input| !input.is_to_owner()) {
                let mut words =
                    markup::label(&text::brief(input.text().trim_start(), 4 * OPENING_BYTES));
                words.extend(
                    files_of(&input.parts).next().filter(|_| words.is_empty()).map(|it| &*it.name),
                );
                let task = super::history::task_begun_by(&entry);
                return Ok((text::brief(&words, OPENING_BYTES).into(), task));
            }
        }
        Ok(Default::default())
    }

    /// When the conversation last moved, and whether its directory will be told when it next does.
    pub fn activity(self) -> (Millis, bool) {
        let at = self.log.head.active_at;
        (at, self.now.saturating_sub(at) >= ACTIVE_MS)
    }

    /// Grows with each commit.
    pub fn revision(self) -> Seq {
        self.log.head.last
    }

    /// The open handoff, with its task.
    pub fn handoff(self) -> Option<(&'a Task, &'a Handoff)> {
        self.tasks.iter().find_map(|task| Some((task, task.handoff()?.1)))
    }

    /// Whether only a request or an alarm can make anything happen.
    pub fn is_waiting(self) -> bool {
        !self.outbox.is_in_flight() && !self.tasks.iter().any(Task::is_in_flight)
    }

    /// The tools that the owner has allowed for this session.
    pub fn grants(self) -> &'a [ToolVersion] {
        &self.log.head.grants
    }
}
