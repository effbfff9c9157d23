//! A task's news as a stream of `StreamResponse`s.

use super::binding::Binding;
use super::error::{Error, Kind};
use super::operation::Shape;
use super::wire;
use crate::engine::{Event, Situation, TaskNews};
use crate::json::{self, Object, Writable};
use crate::protocol::http::Encoder;
use crate::protocol::rpc;
use crate::protocol::session::Heard;

pub struct TaskEvents {
    binding: Binding,
    shape: Shape,
    /// The task's id and its context's, once the first event has told them.
    ids: Option<(String, String)>,
    /// The client has an artifact to append to.
    has_artifact: bool,
}

impl TaskEvents {
    pub fn new(binding: Binding, shape: Shape) -> Self {
        Self { binding, shape, ids: None, has_artifact: false }
    }

    fn update(&self) -> Object {
        json::object()
            .maybe("taskId", self.ids.as_ref().map(|ids| &ids.0))
            .maybe("contextId", self.ids.as_ref().map(|ids| &ids.1))
    }

    fn chunk(&mut self, text: &str, append: bool, last: bool, out: &mut String) {
        let update = self.update().with("artifact", &wire::artifact(text));
        let update = update
            .maybe("append", append.then_some(&true))
            .maybe("lastChunk", last.then_some(&true));
        self.has_artifact = true;
        self.send("artifactUpdate", &update, out);
    }

    fn moved(&mut self, situation: &Situation, out: &mut String) {
        if situation.standing.is_final() && self.has_artifact {
            self.chunk("", true, true, out);
        }
        self.send("statusUpdate", &self.update().with("status", &wire::status(situation)), out);
    }

    fn fail(&self, error: Error, out: &mut String) {
        out.extend(["event: error\n", &rpc::event(&self.binding.wrap(Err::<Object, _>(error)).1)]);
    }

    fn send(&self, kind: &str, value: &impl Writable, out: &mut String) {
        out.push_str(&rpc::event(&self.binding.wrap(Ok(json::object().with(kind, value))).1));
    }
}

impl Encoder for TaskEvents {
    fn write(&mut self, heard: Heard, out: &mut String) {
        match heard {
            Heard::Event(_, Event::Text(text)) => self.chunk(text, self.has_artifact, false, out),
            Heard::Event(_, Event::Task(news)) => match &**news {
                TaskNews::Whole(story) => {
                    self.ids =
                        Some((story.situation.task.clone(), story.situation.session.clone()));
                    self.has_artifact = !story.answer.is_empty();
                    self.send("task", &wire::task(story, self.shape), out);
                }
                TaskNews::Rewritten(text) => self.chunk(text, false, false, out),
                TaskNews::Moved(situation) => self.moved(situation, out),
                TaskNews::Gone => {
                    self.fail(Kind::TaskNotFound.because("the task was deleted"), out)
                }
            },
            Heard::Failure(_) => self.fail(Kind::Internal.because("internal error"), out),
            _ => {}
        }
    }
}
