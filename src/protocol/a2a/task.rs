//! A task as A2A shows it: across all its turns, with one answer.

use std::rc::Rc;

use crate::domain::{
    Author, Fact, File, Millis, Part, StageReport, TaskOptions, TaskStage, TaskUpdate, Work,
    text_of,
};
use crate::engine::{self, SessionView, TaskView};
use crate::protocol::source;
use crate::protocol::task::{Output, Prompt};

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub status: Status,
    pub artifact: Option<Output>,
    /// Each is an artifact too.
    pub files: Vec<Rc<File>>,
    /// What each side said, oldest first.
    pub history: Vec<HistoryMessage>,
}

/// A task's stage, since when, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub task: String,
    pub context: String,
    pub stage: TaskStage,
    pub since: Millis,
    pub prompts: Vec<Prompt>,
    pub role: Option<String>,
    pub failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HistoryMessage {
    pub id: String,
    pub by_caller: bool,
    pub author: Option<Author>,
    pub parts: Vec<Part>,
}

const PROTOCOL: &str = "a2a";

/// How a message with this id becomes a task.
pub fn options(message_id: &str) -> TaskOptions {
    TaskOptions {
        indexed: true,
        source: source::of(PROTOCOL, message_id),
        ..TaskOptions::default()
    }
}

impl Task {
    /// A direct tool call is not found: it has no messages, so a refusal would look like success.
    pub fn of(view: SessionView, task: &TaskView) -> engine::Result<Self> {
        if task.accepted.work == Work::Call {
            return Err(engine::Error::NotFound);
        }
        Ok(Self { history: history(view, task)?, ..task.update(view.name()).into() })
    }
}

impl From<TaskUpdate> for Task {
    fn from(TaskUpdate { report, answer, output, files }: TaskUpdate) -> Self {
        let mut parts = Vec::from_iter((!answer.is_empty()).then_some(Part::Text(answer)));
        parts.extend(output.map(Part::Data));
        let artifact = (!parts.is_empty()).then_some(Output { parts, is_error: false });
        Self { status: report.into(), artifact, files, history: Vec::new() }
    }
}

impl From<StageReport> for Status {
    fn from(
        StageReport { task, session, stage, since, prompts, role, failure }: StageReport,
    ) -> Self {
        let prompts = prompts.into_iter().map(Prompt::from).collect();
        Self { task: task.to_string(), context: session, stage, since, prompts, role, failure }
    }
}

pub(super) fn history(view: SessionView, task: &TaskView) -> engine::Result<Vec<HistoryMessage>> {
    let mut history = Vec::new();
    for (index, record) in task.journal.iter().enumerate() {
        let (id, by_caller, parts) = match &record.fact {
            fact if let Some(post) = fact.post() => (None, !post.is_to_owner(), post.parts.clone()),
            // A message that was queued is stored again when its turn comes.
            Fact::Queued(input) | Fact::UserMessage(input)
                if history.is_empty() && input.byline.is_none() =>
            {
                (
                    source::message_id(&task.accepted.options, PROTOCOL),
                    true,
                    view.whole_input(input)?.parts.clone(),
                )
            }
            Fact::FollowedUp { message_id, input } => {
                (Some(message_id.clone()), true, view.whole_input(input)?.parts.clone())
            }
            Fact::Replied(reply)
                if let text = text_of(&reply.parts)
                    && !text.is_empty() =>
            {
                (None, false, vec![Part::Text(text.into())])
            }
            _ => continue,
        };
        let id = id.unwrap_or_else(|| format!("{}_message_{index}", task.id()));
        let author = record.fact.post().and_then(|post| post.author().cloned());
        history.push(HistoryMessage { id, by_caller, author, parts });
    }
    Ok(history)
}
