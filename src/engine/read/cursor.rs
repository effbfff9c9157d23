//! A reader's place in a session's events.

use std::fmt;
use std::str::FromStr;

use crate::domain::{Malformed, Seq, TaskId};
use crate::engine::error::Result;

/// Everything before this place has been sent. Within a reply it names the attempt, a part and an
/// offset, which mean the same in the draft and in the stored message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub(super) epoch: u32,
    /// Zero between turns, where `fact` is the last entry that was passed.
    pub(super) task: Seq,
    /// An index into the task's journal. Within a reply, the index of its attempt.
    pub(super) fact: usize,
    pub(super) part: usize,
    pub(super) offset: usize,
    /// The reader was told that reasoning began, and not yet that it ended.
    pub(super) thinking: bool,
    /// How many of the task's prompts the reader was shown.
    pub(super) prompts: usize,
}

/// Where a client wants to resume from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Resume {
    After(Cursor),
    /// The start of a task, for a client that knows its id and saw none of its events.
    Task(TaskId),
}

impl Cursor {
    /// The first entry of the cursor's task.
    pub fn task(self) -> Seq {
        self.task
    }

    /// The index into the task's journal. All the deltas of one attempt share it.
    pub fn place(self) -> usize {
        self.fact
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { epoch, task, fact, part, offset, thinking, prompts } = self;
        write!(f, "{epoch}.{task}.{fact}.{part}.{offset}.{}.{prompts}", u8::from(*thinking))
    }
}

impl FromStr for Cursor {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        fn number<T: FromStr>(field: Option<&str>) -> Result<T, Malformed> {
            field.and_then(|field| field.parse().ok()).ok_or(Malformed)
        }
        let mut fields = text.splitn(7, '.');
        Ok(Self {
            epoch: number(fields.next())?,
            task: number(fields.next())?,
            fact: number(fields.next())?,
            part: number(fields.next())?,
            offset: number(fields.next())?,
            thinking: number::<u8>(fields.next())? != 0,
            prompts: number(fields.next())?,
        })
    }
}

impl FromStr for Resume {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        text.parse().map(Self::After).or_else(|_| text.parse().map(Self::Task))
    }
}

crate::domain::serde_as_text!(Cursor);
