//! The session routes, as `docs/http.md` describes them.

mod events;
mod operation;
#[cfg(feature = "openapi")]
pub(super) mod schema;
mod supplied;
mod wire;

use futures::StreamExt;

use self::events::SessionEvents;
pub use self::operation::{Operation, Submit};
pub use self::supplied::{LAST_EVENTS, PROMPT_EVENTS, SuppliedPrompt, TURN_EVENTS};
pub use self::wire::{AskResponse, WireContext, WireMessage, WirePrompt};
use super::http::{self, Body, Refusal, Response};
use super::session::{Listener, Messages, Reader, Session, Shown};
use crate::engine::Logged;
use crate::{json, text};

pub async fn serve(session: &dyn Session, operation: Operation) -> Result<Response, Refusal> {
    let ok = |()| Response::ok();
    Ok(match operation {
        Operation::Submit(submit) => self::submit(session, submit).await?,
        Operation::Command { name, args } => match session.command(&name, &args).await? {
            Some(result) => Response::json(&result),
            None => {
                let message = format!("unknown command: {}; try help", text::brief(&name, 80));
                return Err(Refusal::new(404, "unknown_command", message));
            }
        },
        Operation::Abort => ok(session.abort().await?),
        Operation::CancelQueue => ok(session.cancel_queue().await?),
        Operation::Messages(page) => match session.messages(page).await? {
            Shown::Ours(messages) => Response::new(200, array(messages)),
            Shown::Theirs(messages) => Response::json(&messages),
        },
        Operation::Context => match session.context().await? {
            Shown::Ours(context) => Response::json(&WireContext::from(context)),
            Shown::Theirs(context) => Response::json(&context),
        },
        Operation::Executing => Response::field("executing", &session.is_executing()?),
        Operation::Pending => Response::field("pending", &session.pending().await?),
        Operation::Prompts => match session.prompts().await? {
            Shown::Ours(prompts) => Response::field(
                "prompts",
                &prompts.iter().map(WirePrompt::from).collect::<Vec<_>>(),
            ),
            Shown::Theirs(prompts) => Response::field("prompts", &prompts),
        },
        Operation::Answer { prompt, answer } => ok(session.answer(&prompt, answer).await?),
        Operation::Events(resume) => {
            session.follow(resume).await?.map_or(Response::new(204, Body::Empty), stream)
        }
    })
}

async fn submit(session: &dyn Session, submit: Submit) -> Result<Response, Refusal> {
    let attached = !submit.detach && submit.key.is_none();
    let listener = Listener { with_prompts: submit.receive_prompts, attached };
    let submitted = session.submit(submit.into(), listener).await?;
    let mut response = match submitted.reader {
        Some(reader) => stream(reader),
        None => Response { status: 202, ..Response::field("taskId", &submitted.task) },
    };
    response.headers.extend(submitted.task.map(|task| ("x-task-id", task.to_string())));
    Ok(response)
}

fn stream(reader: Box<dyn Reader>) -> Response {
    Response::new(200, Body::Events(reader, Box::new(SessionEvents::default())))
}

fn array(messages: Messages) -> Body {
    let encode = |logged: &Logged| json::encode(&WireMessage::from(logged));
    Body::Pieces(http::array(
        messages.map(move |page| Ok(page?.iter().map(encode).collect())).boxed_local(),
    ))
}
