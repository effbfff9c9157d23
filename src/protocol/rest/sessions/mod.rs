//! The session routes, as `docs/http.md` describes them.

mod events;
mod operation;
#[cfg(feature = "openapi")]
pub(in crate::protocol) mod schema;
mod supplied;
mod wire;

use async_trait::async_trait;

use serde::{Deserialize, Serialize};

use crate::domain::{Answer, TaskId, ToolVersion};
use crate::engine::{History, Page, Resume, SessionView, StoredMessage};
use crate::json::Json;
use crate::protocol::files::Links;
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::pages::{Pages, Piece};
use crate::protocol::stream::Reader;
use crate::{json, text};

pub use self::events::{Encoder, EventStream};
pub use self::operation::{Follow, NewMessage, Operation, content, page};
pub use self::supplied::{LAST_EVENTS, PROMPT_EVENTS, SuppliedPrompt, TURN_EVENTS};
pub use self::wire::{AskResponse, SessionItem, WireContext, WireMessage, WirePrompt, overview};

/// One session, as one caller may use it: ours, or one that the application supplies.
#[async_trait(?Send)]
pub trait Session {
    async fn submit(&self, message: NewMessage) -> Result<Submitted, Refusal>;

    /// None if there is no such command.
    async fn command(&self, name: &str, args: &str) -> Result<Option<CommandResult>, Refusal>;

    async fn abort(&self) -> Result<(), Refusal>;

    async fn cancel_queue(&self) -> Result<(), Refusal>;

    async fn messages(&self, page: Page) -> Result<Body, Refusal>;

    async fn context(&self) -> Result<Json, Refusal>;

    fn is_executing(&self) -> Result<bool, Refusal>;

    /// The text of the next queued message.
    async fn pending(&self) -> Result<Option<String>, Refusal>;

    async fn prompts(&self) -> Result<Json, Refusal>;

    async fn answer(&self, prompt: &str, answer: Answer) -> Result<(), Refusal>;

    /// Approves a call with some arguments changed. Only the engine's sessions take that.
    async fn amend(&self, _prompt: &str, _input: Json) -> Result<Response, Refusal> {
        Err(Refusal::invalid("this session's answers take no input"))
    }

    /// Reads from `resume`, as far as `follow` says. None if there is nothing to read. Only a
    /// session that keeps its events can implement this.
    async fn events(
        &self,
        _resume: Option<Resume>,
        _follow: Follow,
    ) -> Result<Option<Box<dyn Reader>>, Refusal> {
        Err(Refusal::not_found())
    }
}

pub struct Submitted {
    /// Only the engine's sessions have tasks.
    pub task: Option<TaskId>,
    /// None while the task is queued.
    pub reader: Option<Box<dyn Reader>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct CommandResult {
    pub message: String,
    pub success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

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
        Operation::Messages(page) => Response::new(200, session.messages(page).await?),
        Operation::Context => Response::json(&session.context().await?),
        Operation::Executing => Response::field("executing", &session.is_executing()?),
        Operation::Pending => Response::field("pending", &session.pending().await?),
        Operation::Prompts => Response::field("prompts", &session.prompts().await?),
        Operation::Answer { prompt, answer } => ok(session.answer(&prompt, answer).await?),
        Operation::Amend { prompt, input } => session.amend(&prompt, input).await?,
        Operation::Events(resume, follow) => {
            session.events(resume, follow).await?.map_or(Response::new(204, Body::Empty), stream)
        }
    })
}

async fn submit(session: &dyn Session, submit: NewMessage) -> Result<Response, Refusal> {
    let submitted = session.submit(submit).await?;
    let mut response = match submitted.reader {
        Some(reader) => stream(reader),
        None => Response { status: 202, ..Response::field("taskId", &submitted.task) },
    };
    response.headers.extend(submitted.task.map(|task| ("x-task-id", task.to_string())));
    Ok(response)
}

fn stream(reader: Box<dyn Reader>) -> Response {
    Response::new(200, Body::Events(reader))
}

/// A tool that is allowed for one session.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct SessionGrant<'a> {
    tool_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<&'a str>,
}

pub fn grants(grants: &[ToolVersion]) -> Response {
    let wire = grants
        .iter()
        .map(|it| SessionGrant { tool_name: &it.tool, version: it.version.as_deref() });
    Response::field("items", &Vec::from_iter(wire))
}

/// The messages of `history`, or `only` those of one task.
pub fn messages(mut history: History, only: Option<TaskId>, links: Links) -> Pages {
    Pages::array(move |view: SessionView| {
        let element = |stored: &StoredMessage| {
            Piece::Element(Some(stored.task), json::encode(&WireMessage::new(stored, &links)))
        };
        let is_wanted = |stored: &&StoredMessage| only.is_none_or(|task| task == stored.task);
        let page = view.read_history(&mut history)?;
        Ok(page.map(|page| page.iter().filter(is_wanted).map(element).collect()))
    })
}
