//! One task, for a reader.

use std::ops::Deref;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::event;
use crate::domain::{
    Cause, Ending, File, Millis, OpenPrompt, StageReport, TaskStage, TaskState, TaskUpdate,
    ToolVersion, files_of,
};
use crate::engine::state::{Record, Task};

/// A task that is in memory, or that was read back from the log.
#[derive(Clone, Debug)]
pub struct TaskView<'a>(Source<'a>);

#[derive(Clone, Debug)]
enum Source<'a> {
    Open(&'a Task),
    Closed(Rc<Task>),
}

/// A task's state, with none of its content.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskStatus {
    pub state: TaskState,
    /// Grows with each commit.
    pub revision: u64,
    pub created_at: Millis,
    pub updated_at: Millis,
}

impl<'a> From<&'a Task> for TaskView<'a> {
    fn from(task: &'a Task) -> Self {
        Self(Source::Open(task))
    }
}

impl From<Rc<Task>> for TaskView<'_> {
    fn from(task: Rc<Task>) -> Self {
        Self(Source::Closed(task))
    }
}

impl Deref for TaskView<'_> {
    type Target = Task;

    fn deref(&self) -> &Task {
        match &self.0 {
            Source::Open(task) => task,
            Source::Closed(task) => task,
        }
    }
}

impl TaskView<'_> {
    pub fn status(&self) -> TaskStatus {
        let at = |record: Option<&Record>| record.map_or(0, |record| record.at);
        TaskStatus {
            state: self.state(),
            revision: self.journal.chunk_by(|a, b| a.seq == b.seq).count() as u64,
            created_at: at(self.journal.first()),
            updated_at: at(self.journal.last()),
        }
    }

    /// The task's stage report. `session` is the name of its session.
    pub fn report(&self, session: &str) -> StageReport {
        let (stage, last) = (self.stage(), self.journal.last().map(|record| record.at));
        StageReport {
            task: self.id(),
            session: session.to_owned(),
            stage,
            since: self.indexed.map(|(_, at)| at).or(last).unwrap_or_default(),
            prompts: if stage == TaskStage::AwaitsOwner {
                self.owner_prompts()
            } else {
                Vec::new()
            },
            role: self.awaited_role().map(String::from),
            failure: match self.is_cut_off() {
                true => Some(Cause::Length.to_string()),
                false => self.ending().and_then(Ending::failure),
            },
        }
    }

    /// The stage report with the answer so far.
    pub fn update(&self, session: &str) -> TaskUpdate {
        TaskUpdate {
            report: self.report(session),
            answer: event::answer(self),
            output: self.output().cloned(),
            files: self.files(),
        }
    }

    /// The files that the task's tools returned, oldest first.
    pub fn files(&self) -> Vec<Rc<File>> {
        let mut files = Vec::new();
        for result in self.journal.iter().filter_map(|record| record.fact.result()) {
            for file in files_of(&result.parts) {
                if !files.contains(file) {
                    files.push(file.clone());
                }
            }
        }
        files
    }

    /// The role that an open approval waits on.
    pub fn awaited_role(&self) -> Option<&str> {
        self.open_prompts().find_map(|(_, prompt)| prompt.question.role())
    }

    /// The open prompts that are the owner's to answer.
    pub fn owner_prompts(&self) -> Vec<OpenPrompt> {
        self.open_prompts().filter_map(|(index, _)| self.owner_prompt(index)).collect()
    }

    /// A prompt, open or not, if it was the owner's to answer.
    pub fn owner_prompt(&self, index: usize) -> Option<OpenPrompt> {
        let prompt = self.prompts.get(index).filter(|prompt| prompt.question.role().is_none())?;
        let prepared = prompt.prepared.as_ref()?;
        Some(OpenPrompt {
            id: self.prompt_id(index),
            question: prompt.question.clone(),
            tool: self.actions.get(prompt.action)?.call.tool.clone(),
            input: prepared.terms.input.clone(),
            hash: prepared.hash.clone(),
            briefing: self.briefing(index).unwrap_or_default(),
            requester: self.accepted.caller.actor_id.clone(),
            expires_at: prompt.expires_at,
        })
    }

    /// The tool and version that a prompt asked about.
    pub fn asked_about(&self, prompt: usize) -> Option<ToolVersion> {
        let prompt = self.prompts.get(prompt)?;
        let tool = self.actions.get(prompt.action)?.call.tool.clone();
        Some(ToolVersion { tool, version: prompt.prepared.as_ref()?.terms.version.clone() })
    }
}
