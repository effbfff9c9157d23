//! A task's events as a stream of `StreamResponse`s.

use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::error::{Error, Kind};
use super::operation::Shape;
use super::task::{Status, Task};
use super::{task, wire};
use crate::domain::{Message, Part, TaskId, TaskStage, TaskUpdate};
use crate::engine::{self, Event, Feed, SessionView, StoredMessage};
use crate::json;
use crate::json::{Object, Writable};
use crate::protocol::files::Links;
use crate::protocol::rpc;
use crate::protocol::stream::{Fold, Stopped, Wrote};

/// How a stream is to be written.
#[derive(Serialize, Deserialize)]
pub struct StreamOptions {
    pub binding: Binding,
    pub shape: Shape,
    /// Keep the stream open even if the task is already waiting on its owner.
    pub is_patient: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TaskStream {
    options: StreamOptions,
    pub task: TaskId,
    answer: Answer,
    /// The stage, prompt ids and context of the last status. The first goes out in the whole task.
    shown: Option<(TaskStage, Vec<String>, String)>,
    /// The client has an artifact to append to.
    has_artifact: bool,
    /// How many of the task's files the client has.
    files: usize,
    finished: bool,
}

/// A task's text events, joined into one answer.
#[derive(Serialize, Deserialize)]
struct Answer {
    feed: Feed,
    /// The attempt that the text so far ends with.
    attempt: Option<usize>,
}

impl Answer {
    fn new(view: SessionView, task: TaskId) -> Self {
        Self { feed: Feed::of_task(view, task), attempt: None }
    }

    /// The text since the last call. None if text already returned was superseded.
    fn more(&mut self, view: SessionView) -> engine::Result<Option<String>> {
        let mut more = String::new();
        while let Some((cursor, event)) = self.feed.next(view)? {
            let text = match event {
                Event::Text(text) => text,
                Event::Posted(StoredMessage { message: Message::User(post), .. })
                    if post.is_to_owner() && !post.text().is_empty() =>
                {
                    post.text().into()
                }
                // By now the cursor is just past the attempt that died.
                Event::Superseded if self.attempt == cursor.place().checked_sub(1) => {
                    return Ok(None);
                }
                _ => continue,
            };
            let last = self.attempt.replace(cursor.place());
            more.extend([
                if last.is_some_and(|it| it != cursor.place()) { "\n\n" } else { "" },
                &text,
            ]);
        }
        Ok(Some(more))
    }
}

impl TaskStream {
    pub fn new(view: SessionView, task: TaskId, options: StreamOptions) -> Self {
        let answer = Answer::new(view, task);
        Self { options, task, answer, shown: None, has_artifact: false, files: 0, finished: false }
    }

    /// Readies the stream for one connection to its session.
    pub fn connect(&mut self, links: Links) {
        self.options.binding.links = links;
    }

    fn update(&self) -> Object {
        let context = self.shown.as_ref().map(|(.., context)| context);
        json::object().with("taskId", &self.task).maybe("contextId", context)
    }

    fn chunk(&mut self, part: Part, append: bool, last: bool, out: &mut String) {
        let update = self.update().with("artifact", &wire::artifact(&[part]));
        let update = update
            .maybe("append", append.then_some(&true))
            .maybe("lastChunk", last.then_some(&true));
        self.has_artifact = true;
        self.send("artifactUpdate", &update, out);
    }

    fn fail(&self, error: Error, out: &mut String) {
        let error = self.options.binding.wrap(Err::<Object, _>(error)).1;
        out.extend(["event: error\n", &rpc::event(&error)]);
    }

    fn send(&self, kind: &str, value: &impl Writable, out: &mut String) {
        out.push_str(&rpc::event(
            &self.options.binding.wrap(Ok(json::object().with(kind, value))).1,
        ));
    }
}

impl Fold for TaskStream {
    fn next(&mut self, view: SessionView, out: &mut String) -> engine::Result<Option<Wrote>> {
        let task = match view.task(self.task) {
            _ if self.finished => return Ok(None),
            Err(engine::Error::NotFound) => {
                self.finished = true;
                self.fail(Kind::TaskNotFound.because("the task was deleted"), out);
                return Ok(Some(Wrote::Stage));
            }
            task => task?,
        };
        let Some(more) = self.answer.more(view)? else {
            self.answer = Answer::new(view, self.task);
            let whole = self.answer.more(view)?.unwrap_or_default();
            self.chunk(Part::Text(whole), false, false, out);
            return Ok(Some(Wrote::Stage));
        };
        if self.shown.is_some() && !more.is_empty() {
            self.chunk(Part::Text(more), self.has_artifact, false, out);
            return Ok(Some(Wrote::Delta));
        }
        let files = if view.has_files() { task.files() } else { Vec::new() };
        if let Some(file) = files.get(self.files).filter(|_| self.shown.is_some()) {
            self.files += 1;
            let artifact = wire::file_artifact(file, &self.options.binding.links);
            let update = self.update().with("artifact", &artifact).with("lastChunk", &true);
            self.send("artifactUpdate", &update, out);
            return Ok(Some(Wrote::Other));
        }
        let report = task.report(view.name());
        let status = Status::from(report.clone());
        let prompts = Vec::from_iter(status.prompts.iter().map(|prompt| prompt.id.clone()));
        match &self.shown {
            Some((stage, ids, _)) if (*stage, ids) == (status.stage, &prompts) => {
                return Ok(None);
            }
            Some(_) => {
                if status.stage.is_final() && self.has_artifact {
                    let last = task.output().cloned().map_or(Part::Text(String::new()), Part::Data);
                    self.chunk(last, true, true, out);
                }
                self.send(
                    "statusUpdate",
                    &self.update().with("status", &wire::status(&status)),
                    out,
                );
            }
            None => {
                (self.has_artifact, self.files) = (!more.is_empty(), files.len());
                let whole = Task {
                    history: task::history(view, &task)?,
                    ..TaskUpdate { report, answer: more, output: task.output().cloned(), files }
                        .into()
                };
                self.send(
                    "task",
                    &wire::task(&whole, self.options.shape, &self.options.binding.links),
                    out,
                );
            }
        }
        let waits = self.shown.is_none() && self.options.is_patient;
        self.finished = status.stage.is_final() || status.stage == TaskStage::AwaitsOwner && !waits;
        self.shown = Some((status.stage, prompts, status.context));
        Ok(Some(Wrote::Stage))
    }

    fn is_finished(&self) -> bool {
        self.finished
    }

    fn stop(&mut self, why: Stopped, out: &mut String) {
        if why == Stopped::Failed {
            self.fail(Kind::Internal.because("internal error"), out);
        }
    }

    fn bookmark(&self) -> Option<Object> {
        Some(json::object().with("A2a", self))
    }
}
