//! The AI SDK's `useChat`, as `docs/chat.md` describes it. A turn is one assistant message.

mod chunks;
mod messages;
mod operation;
mod parts;

use futures::StreamExt;

use self::chunks::Chunks;
pub use self::operation::Operation;
use super::http::{self, Body, Lazy, Response};
use super::session::Reader;
use crate::engine::{Display, PromptId, Turn};
use crate::limits::Limits;

/// `answered` are the prompts that the client has just answered, and so has in its message.
pub fn stream(
    reader: Box<dyn Reader>,
    display: &Display,
    answered: Vec<PromptId>,
    limits: &Limits,
) -> Response {
    let chunks = Chunks::new(display, answered, limits.json_depth);
    let headers = vec![
        ("x-vercel-ai-ui-message-stream", "v1".into()),
        ("x-task-id", display.task.to_string()),
    ];
    Response { headers, ..Response::new(200, Body::Events(reader, Box::new(chunks))) }
}

pub fn messages(turns: Lazy<Vec<Turn>>, limits: &Limits) -> Response {
    let depth = limits.json_depth;
    let pages = turns
        .map(move |page| Ok(page?.iter().flat_map(|turn| messages::of(turn, depth)).collect()));
    Response::new(200, Body::Pieces(http::array(pages.boxed_local())))
}
