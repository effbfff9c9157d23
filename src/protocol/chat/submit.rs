//! A user's message as a task. The client names each message, and sends one again to edit it or
//! to have it answered anew.

use serde::{Deserialize, Serialize};

use crate::domain::{Input, RequestKey, TaskOptions};
use crate::engine::{Dedupe, GivenAnswer, MessageRef, NewWork, Submit, Task};
use crate::json::Json;
use crate::protocol::files::FileRef;
use crate::protocol::source;

const PROTOCOL: &str = "chat";
/// The id of a message that came over another protocol is its task's id plus this suffix.
const UNNAMED: &str = "_message";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChatMessage {
    pub id: String,
    pub input: Input,
    pub files: Vec<FileRef>,
    /// The message that the client says it edited, which may have had another id.
    pub edits: Option<String>,
    /// Answer the message again, even if nothing changed.
    pub regenerate: bool,
    /// The fields that the client added to its request. They go no further than the `context` hook.
    #[serde(skip)]
    pub body: Option<Json>,
}

impl ChatMessage {
    /// `answers` are those that the client gave before it moved on.
    pub fn into_submit(self, answers: Vec<GivenAnswer>) -> Submit {
        let Self { id, input, files, edits, regenerate, .. } = self;
        let source = source::of(PROTOCOL, &id);
        Submit {
            dedupe: Dedupe::MessageId {
                id: named(&id),
                edits: edits.as_deref().map(named),
                regenerate,
            },
            files: files.iter().filter_map(FileRef::stored).collect(),
            queue: true,
            answers,
            options: TaskOptions {
                exclusive: true,
                runs_tools: true,
                source,
                ..TaskOptions::default()
            },
            ..Submit::new(NewWork::Message(input))
        }
    }
}

fn named(id: &str) -> MessageRef {
    // A header cannot contain a line break, so these keys never collide with an `Idempotency-Key`.
    let key = RequestKey { key: format!("{PROTOCOL}\n{id}"), fingerprint: String::new() };
    MessageRef { key, task: id.strip_suffix(UNNAMED).and_then(|task| task.parse().ok()) }
}

pub fn message_id(task: &Task) -> String {
    source::message_id(&task.accepted.options, PROTOCOL)
        .unwrap_or_else(|| format!("{}{UNNAMED}", task.id()))
}
