//! The session routes, as `docs/http.md` describes them.

mod events;
mod operation;
mod wire;

use self::events::SessionEvents;
use self::operation::Submit;
pub use self::operation::{Operation, Route};
pub use self::wire::{AskResponse, WireContext};
use self::wire::{WireMessage, WirePrompt};
use super::http::{Body, Refusal, Response};
use super::session::{Listener, Messages, Reader, Session};
use crate::engine::{self, Input, Part, Submission};
use crate::{json, text};

pub async fn serve(session: &impl Session, operation: Operation) -> Result<Response, Refusal> {
    let ok = |()| Response::field("ok", &true);
    Ok(match operation {
        Operation::Submit(submit) => self::submit(session, submit)?,
        Operation::Command { name, args } => match session.command(&name, &args).await? {
            Some(result) => Response::json(&result),
            None => {
                let message = format!("unknown command: {}; try help", text::brief(&name, 80));
                return Err(Refusal::new(404, "unknown_command", message));
            }
        },
        Operation::Abort => ok(session.abort()?),
        Operation::CancelQueue => ok(session.cancel_queue()?),
        Operation::Messages(page) => {
            Response::new(200, Body::Pieces(Box::new(array(session.messages(page)?))))
        }
        Operation::Context => Response::json(&WireContext::from(session.context().await?)),
        Operation::Executing => Response::field("executing", &session.is_executing()?),
        Operation::Pending => Response::field("pending", &session.pending()?),
        Operation::Prompts => Response::field(
            "prompts",
            &session.prompts()?.iter().map(WirePrompt::from).collect::<Vec<_>>(),
        ),
        Operation::Answer { prompt, answer } => ok(session.answer(prompt, answer)?),
        Operation::Events(resume) => {
            session.follow(resume)?.map_or(Response::new(204, Body::Empty), stream)
        }
    })
}

fn submit(session: &impl Session, submit: Submit) -> Result<Response, Refusal> {
    let Submit { prompt, context, receive_prompts, detach, queue, key } = submit;
    let listener = Listener { with_prompts: receive_prompts, attached: !detach && key.is_none() };
    let input = Input { parts: vec![Part::Text(prompt)], context };
    let submitted = session
        .submit(Submission { input, attended: receive_prompts || detach, queue, key }, listener)?;
    let mut response = match submitted.reader {
        Some(reader) => stream(reader),
        None => Response { status: 202, ..Response::field("taskId", &submitted.task) },
    };
    response.headers.push(("x-task-id", submitted.task.to_string()));
    Ok(response)
}

fn stream(reader: Box<dyn Reader>) -> Response {
    Response::new(200, Body::Events(reader, Box::new(SessionEvents::default())))
}

/// One JSON array, in pieces.
fn array(messages: Messages) -> impl Iterator<Item = engine::Result<String>> {
    let mut separator = "";
    let elements = messages.map(move |messages| {
        let mut piece = String::new();
        for message in &messages? {
            piece.extend([
                std::mem::replace(&mut separator, ","),
                &json::encode(&WireMessage::from(message)),
            ]);
        }
        Ok(piece)
    });
    std::iter::once(Ok("[".into())).chain(elements).chain([Ok("]".into())])
}
