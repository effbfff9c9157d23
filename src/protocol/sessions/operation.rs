//! From a request to what it asks for. All of this happens before any object wakes.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::wire::AskResponse;
use crate::engine::{self, Answer, Page, PromptId, Reach, RequestKey, Resume};
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::protocol::http::{Refusal, Request, decode_segment};

/// A path and method that we serve.
pub struct Route {
    pub session: String,
    pub has_body: bool,
    prompt: String,
    parse: Parse,
}

type Parse = fn(&Route, &Request) -> Result<Operation, Refusal>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Operation {
    Submit(Submit),
    Command { name: String, args: String },
    Abort,
    CancelQueue,
    Messages(Page),
    Context,
    Executing,
    Pending,
    Prompts,
    Answer { prompt: PromptId, answer: Answer },
    Events(Option<Resume>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Submit {
    pub prompt: String,
    /// Filled in by the host; never by the client.
    pub context: Option<Json>,
    pub receive_prompts: bool,
    pub detach: bool,
    pub queue: bool,
    pub key: Option<RequestKey>,
}

impl Route {
    pub fn find(method: &str, path: &[&str], limits: &Limits) -> Result<Self, Refusal> {
        let (session, path) = match path {
            ["sessions", name, path @ ..] => {
                (decode_segment("the session name", name, limits)?, path)
            }
            _ => ("default".to_owned(), path),
        };
        let (allowed, has_body, parse): (_, _, Parse) = match path {
            ["submit"] => ("POST", true, submit),
            ["command"] => ("POST", true, command),
            ["abort"] => ("POST", false, |_, _| Ok(Operation::Abort)),
            ["cancel-queue"] => ("POST", false, |_, _| Ok(Operation::CancelQueue)),
            ["messages"] => ("GET", false, messages),
            ["context"] => ("GET", false, |_, _| Ok(Operation::Context)),
            ["executing"] => ("GET", false, |_, _| Ok(Operation::Executing)),
            ["pending"] => ("GET", false, |_, _| Ok(Operation::Pending)),
            ["prompts"] => ("GET", false, |_, _| Ok(Operation::Prompts)),
            ["prompts", _] => ("POST", true, answer),
            ["events"] => ("GET", false, events),
            _ => return Err(Refusal::not_found()),
        };
        if method != allowed {
            return Err(Refusal::wrong_method(allowed));
        }
        let prompt = decode_segment("the prompt id", path.get(1).unwrap_or(&""), limits)?;
        Ok(Self { session, has_body, prompt, parse })
    }

    pub fn parse(&self, request: &Request) -> Result<Operation, Refusal> {
        (self.parse)(self, request)
    }
}

impl Operation {
    /// Whether sending it twice is the same as sending it once.
    pub fn is_idempotent(&self) -> bool {
        match self {
            Self::Submit(submit) => submit.key.is_some(),
            Self::Command { .. } | Self::Abort | Self::CancelQueue | Self::Answer { .. } => false,
            _ => true,
        }
    }
}

/// Fields are read one by one, so that each refusal can name its own.
type Field<'a> = Option<&'a RawValue>;

fn field<T: DeserializeOwned>(raw: Field, problem: &'static str) -> Result<Option<T>, Refusal> {
    raw.map(|raw| serde_json::from_str(raw.get())).transpose().map_err(|error| {
        // The body has been parsed once, so the only faults of syntax left are a number out of
        // range and half a character.
        let halved = error.is_syntax() && raw.is_some_and(|raw| raw.get().contains("\\u"));
        let half = "a string in the body holds half of a surrogate pair";
        Refusal::invalid(if halved { half } else { problem })
    })
}

fn required_text(raw: Field, problem: &'static str) -> Result<String, Refusal> {
    let text: Option<String> = field(raw, problem)?;
    text.filter(|text| !text.trim().is_empty()).ok_or_else(|| Refusal::invalid(problem))
}

fn submit(_: &Route, request: &Request) -> Result<Operation, Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", bound = "'de: 'a")]
    struct Body<'a> {
        prompt: Field<'a>,
        receive_prompts: Field<'a>,
        detach: Field<'a>,
        queue: Field<'a>,
    }

    let body: Body = request.json()?;
    let flag = |raw, problem| field(raw, problem).map(Option::unwrap_or_default);
    let mut submit = Submit {
        prompt: required_text(body.prompt, "prompt is required")?,
        context: None,
        receive_prompts: flag(body.receive_prompts, "receivePrompts must be a boolean")?,
        detach: flag(body.detach, "detach must be a boolean")?,
        queue: flag(body.queue, "queue must be a boolean")?,
        key: None,
    };
    if let Some(key) = request.header("idempotency-key") {
        if key.len() > request.limits.id_bytes {
            return Err(Refusal::too_long("Idempotency-Key", request.limits));
        }
        let Submit { prompt, receive_prompts, detach, queue, .. } = &submit;
        let fingerprint = json::digest(&format!("{receive_prompts} {detach} {queue} {prompt}"));
        submit.key = Some(RequestKey { key, fingerprint });
    }
    Ok(Operation::Submit(submit))
}

fn command(_: &Route, request: &Request) -> Result<Operation, Refusal> {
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

fn answer(route: &Route, request: &Request) -> Result<Operation, Refusal> {
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Body<'a> {
        result: Field<'a>,
        response: Field<'a>,
    }

    const RESULT: &str = r#"result must be true, false or "allow-session""#;
    const RESPONSE: &str =
        r#"response must be {"type":"answer","values":[…],"text":…} or {"type":"cancelled"}"#;
    let prompt = route.prompt.parse().or(Err(engine::Error::NotOpen))?;
    let body: Body = request.json()?;
    let answer =
        match (body.result.map(RawValue::get), field::<AskResponse>(body.response, RESPONSE)?) {
            (Some("true"), None) => Answer::Allow(Reach::Once),
            (Some("false"), None) => Answer::Deny,
            (Some(r#""allow-session""#), None) => Answer::Allow(Reach::Session),
            (Some(_), None) => return Err(Refusal::invalid(RESULT)),
            (None, Some(response)) => response.into(),
            _ => {
                return Err(Refusal::invalid(
                    "send either result, for a permission, or response, for an ask",
                ));
            }
        };
    Ok(Operation::Answer { prompt, answer })
}

fn messages(_: &Route, request: &Request) -> Result<Operation, Refusal> {
    let limit = request.parameter("limit").map(|limit| limit.parse()).transpose();
    let before = request.parameter("before").map(|before| before.parse()).transpose();
    Ok(Operation::Messages(Page {
        limit: limit.map_err(|_| Refusal::invalid("limit must be a whole number"))?,
        before: before.map_err(|_| Refusal::invalid("before must be the id of a message"))?,
    }))
}

fn events(_: &Route, request: &Request) -> Result<Operation, Refusal> {
    // An EventSource reconnects to its first URL, so the header is the newer of the two.
    let cursor =
        request.header("last-event-id").or_else(|| request.parameter("after").map(String::from));
    let resume = cursor.map(|cursor| cursor.trim().parse()).transpose();
    resume
        .map(Operation::Events)
        .map_err(|_| Refusal::invalid("the cursor must be the id of an event or of a task"))
}
