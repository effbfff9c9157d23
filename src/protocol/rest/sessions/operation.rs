//! Parses a request into an operation, before any object wakes.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::domain::{Answer, FileId, GrantScope, Input, Part, RequestKey};
use crate::engine::{Dedupe, NewWork, Page, Resume, Submit};
use crate::json::{self, Json};
use crate::protocol::exact;
use crate::protocol::files;
use crate::protocol::http::{Field, Refusal, Request, decode_segment, field, required_text};
use crate::protocol::rest::inbox;

#[derive(Debug, Serialize, Deserialize)]
pub enum Operation {
    Submit(NewMessage),
    Command {
        name: String,
        args: String,
    },
    Abort,
    CancelQueue,
    Messages(Page),
    Context,
    Executing,
    Pending,
    Prompts,
    Answer {
        prompt: String,
        answer: Answer,
    },
    /// Approves a call with some arguments changed.
    Amend {
        prompt: String,
        input: Json,
    },
    Events(Option<Resume>, Follow),
}

/// How far a stream of events goes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Follow {
    /// Until no turn is running.
    No,
    Always {
        with_deltas: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewMessage {
    /// It may be empty if there are files.
    pub text: String,
    pub files: Vec<FileId>,
    /// What the agent's `context` option picked. It never comes from the client.
    pub context: Option<Json>,
    pub receive_prompts: bool,
    pub detach: bool,
    pub queue: bool,
    pub key: Option<RequestKey>,
}

impl NewMessage {
    /// Whether hanging up aborts the turn.
    pub fn is_attached(&self) -> bool {
        !self.detach && self.key.is_none()
    }

    pub fn into_submit(self) -> Submit {
        let text = (!self.text.is_empty()).then_some(Part::Text(self.text));
        let input = Input::new(Vec::from_iter(text), self.context);
        Submit {
            dedupe: self.key.map_or(Dedupe::Never, Dedupe::Key),
            files: self.files,
            queue: self.queue,
            attended: self.receive_prompts || self.detach,
            ..Submit::new(NewWork::Message(input))
        }
    }
}

impl Operation {
    /// `path` begins after the session's name.
    pub fn parse(path: &[&str], request: &Request) -> Result<Self, Refusal> {
        let (get, post) = (request.expect("GET"), request.expect("POST"));
        match path {
            ["submit"] => post.and_then(|()| submit(request)),
            ["command"] => post.and_then(|()| command(request)),
            ["abort"] => post.map(|()| Self::Abort),
            ["cancel-queue"] => post.map(|()| Self::CancelQueue),
            ["messages"] => get.and_then(|()| page(request)).map(Self::Messages),
            ["context"] => get.map(|()| Self::Context),
            ["executing"] => get.map(|()| Self::Executing),
            ["pending"] => get.map(|()| Self::Pending),
            ["prompts"] => get.map(|()| Self::Prompts),
            ["prompts", id] => post.and_then(|()| answer(id, request)),
            ["events"] => get.and_then(|()| events(request)),
            _ => Err(Refusal::not_found()),
        }
    }

    /// Whether the operation is safe to retry.
    pub fn is_idempotent(&self) -> bool {
        match self {
            Self::Submit(submit) => submit.key.is_some(),
            Self::Command { .. } | Self::Abort | Self::CancelQueue => false,
            _ => true,
        }
    }
}

fn submit(request: &Request) -> Result<Operation, Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", bound = "'de: 'a")]
    struct Body<'a> {
        prompt: Field<'a>,
        files: Field<'a>,
        receive_prompts: Field<'a>,
        detach: Field<'a>,
        queue: Field<'a>,
    }

    let body: Body = request.json()?;
    let flag = |raw, problem| field(raw, problem).map(Option::unwrap_or_default);
    let (text, files) =
        content(body.prompt, body.files, ["prompt is required", "prompt must be a string"])?;
    let mut submit = NewMessage {
        text,
        files,
        context: None,
        receive_prompts: flag(body.receive_prompts, "receivePrompts must be a boolean")?,
        detach: flag(body.detach, "detach must be a boolean")?,
        queue: flag(body.queue, "queue must be a boolean")?,
        key: None,
    };
    if let Some(key) = request.idempotency_key()? {
        let NewMessage { text, files, receive_prompts, detach, queue, .. } = &submit;
        let files: String = files.iter().map(|id| format!("{id} ")).collect();
        let fingerprint =
            json::digest(&format!("{files}{receive_prompts} {detach} {queue} {text}"));
        submit.key = Some(RequestKey { key, fingerprint });
    }
    Ok(Operation::Submit(submit))
}

/// A message's text and files. The text may be empty only if there are files.
pub fn content(
    text: Field,
    files: Field,
    [missing, mistyped]: [&'static str; 2],
) -> Result<(String, Vec<FileId>), Refusal> {
    let files: Vec<FileId> =
        field(files, "files must be a list of the ids that uploads gave")?.unwrap_or_default();
    files::check_count(files.len())?;
    let text = match files.is_empty() {
        true => required_text(text, missing)?,
        false => {
            field::<String>(text, mistyped)?.filter(|it| !it.trim().is_empty()).unwrap_or_default()
        }
    };
    Ok((text, files))
}

fn command(request: &Request) -> Result<Operation, Refusal> {
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Body<'a> {
        name: Field<'a>,
        args: Field<'a>,
    }

    let body: Body = request.json()?;
    // People type commands with their slash.
    let name =
        required_text(body.name, "name is required")?.trim().trim_start_matches('/').to_owned();
    Ok(Operation::Command {
        name,
        args: field(body.args, "args must be a string")?.unwrap_or_default(),
    })
}

fn answer(id: &str, request: &Request) -> Result<Operation, Refusal> {
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Body<'a> {
        result: Field<'a>,
        response: Field<'a>,
        input: Field<'a>,
    }

    const RESULT: &str = r#"result must be true, false, "allow-session" or "allow-project""#;
    let id = decode_segment("the prompt id", id, request.limits)?;
    let body: Body = request.json()?;
    let answer = match (body.result.map(RawValue::get), body.response) {
        (Some("true"), None) => Answer::Allow(GrantScope::Once),
        (Some("false"), None) => Answer::Deny,
        (Some(r#""allow-session""#), None) => Answer::Allow(GrantScope::Session),
        (Some(r#""allow-project""#), None) => Answer::Allow(GrantScope::Project),
        (Some(_), None) => return Err(Refusal::invalid(RESULT)),
        (None, Some(response)) => exact::ask_response(response.get())?,
        _ => {
            return Err(Refusal::invalid(
                "send either result, for a permission, or response, for an ask",
            ));
        }
    };
    // `driverId` is accepted but ignored, since the verified caller is used instead.
    exact::body("an answer", request, &["result", "response", "input", "driverId"])?;
    match (inbox::edit(body.input)?, answer) {
        (None, answer) => Ok(Operation::Answer { prompt: id, answer }),
        (Some(input), Answer::Allow(GrantScope::Once)) => {
            Ok(Operation::Amend { prompt: id, input })
        }
        _ => Err(Refusal::invalid("input goes only with a result of true")),
    }
}

pub fn page(request: &Request) -> Result<Page, Refusal> {
    let limit = request.parameter("limit").map(|limit| limit.parse()).transpose();
    let before = request.parameter("before").map(|before| before.parse()).transpose();
    Ok(Page {
        limit: limit.map_err(|_| Refusal::invalid("limit must be a whole number"))?,
        before: before.map_err(|_| Refusal::invalid("before must be the id of a message"))?,
    })
}

fn events(request: &Request) -> Result<Operation, Refusal> {
    let resume = request.cursor().map(|cursor| cursor.parse()).transpose();
    let resume = resume
        .map_err(|_| Refusal::invalid("the cursor must be the id of an event or of a task"))?;
    let always = Follow::Always { with_deltas: request.flag("deltas")?.unwrap_or(true) };
    Ok(Operation::Events(
        resume,
        if request.flag("follow")? == Some(true) { always } else { Follow::No },
    ))
}
