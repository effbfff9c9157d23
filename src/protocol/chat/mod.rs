//! The AI SDK's `useChat`, as `docs/chat.md` describes it. A turn is one assistant message.

mod action;
mod chunks;
mod messages;
mod operation;
mod parts;
mod submit;
mod transcript;
mod turn;

pub use self::chunks::Chunks;
pub use self::operation::Operation;
pub use self::parts::Style;
pub use self::submit::ChatMessage;
pub use self::transcript::Transcript;
pub use self::turn::TurnReader;
use super::http::{Body, Response};
use super::stream::Reader;
use crate::domain::TaskId;

pub fn stream(reader: Box<dyn Reader>, task: TaskId) -> Response {
    let headers =
        vec![("x-vercel-ai-ui-message-stream", "v1".into()), ("x-task-id", task.to_string())];
    Response { headers, ..Response::new(200, Body::Events(reader)) }
}
