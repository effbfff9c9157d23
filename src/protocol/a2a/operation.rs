//! Parses a method and its parameters into an operation, before any object wakes.

use serde::{Deserialize, Serialize};

use super::card::Card;
use super::error::{Error, Kind};
use super::proto::Proto;
use super::wire::{self, STATES};
use crate::directory::{Paging, TaskFilter};
use crate::domain::{Address, Caller, Input, Part, RequestKey, TaskId, Webhook};
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::protocol::files::{self, FileRef};

const WEBHOOK_FIELD_BYTES: usize = 8192;

pub enum Call {
    /// For one context's object.
    Context(Box<Operation>),
    List(Listing),
    ExtendedCard,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Operation {
    Send {
        to: To,
        message: Message,
        webhook: Option<Box<Webhook>>,
        shape: Shape,
        streams: bool,
        blocks: bool,
    },
    Get(String, Shape),
    Cancel(String),
    Subscribe(String),
    Attach(String, Webhook),
    Webhook(String, String),
    Webhooks(String),
    Detach(String, String),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum To {
    Context(String),
    /// A task's id, and the context id that the client claims for it.
    Task(String, Option<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub input: Input,
    pub files: Vec<FileRef>,
    /// The dedupe key: a hash of the message's id, task and content.
    pub key: RequestKey,
}

/// How much of a task to show.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shape {
    pub history: Option<usize>,
    pub artifacts: bool,
}

impl Shape {
    pub const WHOLE: Self = Self { history: None, artifacts: true };

    /// Whether a directory knows enough to show this much.
    pub fn is_bare(self) -> bool {
        !self.artifacts && self.history == Some(0)
    }
}

impl Call {
    /// The operation alone, for an agent with no directory to list its tasks from.
    pub fn operation(self) -> Result<Operation, Error> {
        match self {
            Self::Context(operation) => Ok(*operation),
            _ => Err(Kind::UnsupportedOperation.because("this agent does not list its tasks")),
        }
    }
}

impl Operation {
    /// The address of the context's session. None if the task id is malformed.
    pub fn address(&self, caller: &Caller) -> Option<Address> {
        match self {
            Self::Send { to: To::Context(name), .. } => {
                Some(Address::of_session(&caller.actor_id, name))
            }
            Self::Send { to: To::Task(task, _), .. }
            | Self::Get(task, _)
            | Self::Cancel(task)
            | Self::Subscribe(task)
            | Self::Attach(task, _)
            | Self::Webhook(task, _)
            | Self::Webhooks(task)
            | Self::Detach(task, _) => task.parse().ok().map(|task: TaskId| task.address),
        }
    }
}

pub struct Listing {
    /// None when filtering by a state that our tasks never have.
    pub filter: Option<TaskFilter>,
    pub paging: Paging,
    pub shape: Shape,
}

pub(super) struct Parser<'a> {
    pub card: &'a Card,
    pub caller: &'a Caller,
    pub limits: &'a Limits,
    pub may_push: &'a dyn Fn(&str) -> bool,
}

impl Parser<'_> {
    pub fn call(&self, method: &str, params: &Proto) -> Result<Call, Error> {
        let about = |field, operation: &dyn Fn(String) -> Result<Operation, Error>| {
            Ok(Call::Context(Box::new(operation(params.need(field, Proto::text)?)?)))
        };
        let config = || params.need("id", Proto::text);
        let pushing = |operation: &dyn Fn(String) -> Result<Operation, Error>| {
            self.need_push().and_then(|()| about("taskId", operation))
        };
        match method {
            "SendMessage" => self.send(params, false),
            "SendStreamingMessage" => self.send(params, true),
            "GetTask" => {
                let shape = shape(params)?;
                about("id", &|task| Ok(Operation::Get(task, shape)))
            }
            "ListTasks" => self.listing(params).map(Call::List),
            "CancelTask" => {
                params.message("metadata")?;
                about("id", &|task| Ok(Operation::Cancel(task)))
            }
            "SubscribeToTask" => about("id", &|task| Ok(Operation::Subscribe(task))),
            "CreateTaskPushNotificationConfig" => {
                pushing(&|task| Ok(Operation::Attach(task, self.webhook(params)?)))
            }
            "GetTaskPushNotificationConfig" => {
                pushing(&|task| Ok(Operation::Webhook(task, config()?)))
            }
            "ListTaskPushNotificationConfigs" => pushing(&|task| Ok(Operation::Webhooks(task))),
            "DeleteTaskPushNotificationConfig" => {
                pushing(&|task| Ok(Operation::Detach(task, config()?)))
            }
            "GetExtendedAgentCard" if self.card.has_extended => Ok(Call::ExtendedCard),
            "GetExtendedAgentCard" => {
                Err(Kind::UnsupportedOperation.because("this agent has no extended card"))
            }
            _ => Err(Kind::UnknownMethod.because("no such method")),
        }
    }

    fn send(&self, params: &Proto, streams: bool) -> Result<Call, Error> {
        let (sent, configuration) = (
            params.need("message", Proto::message)?,
            params.message("configuration")?.unwrap_or_default(),
        );
        params.message("metadata")?;
        let (message, context) = (self.message(&sent)?, self.id(&sent, "contextId")?);
        let (shape, blocks) = (shape(&configuration)?, !configuration.flag("returnImmediately")?);
        let webhook = configuration
            .message("taskPushNotificationConfig")?
            .map(|config| self.need_push().and_then(|()| self.webhook(&config)))
            .transpose()?;
        let to = match sent.text("taskId")? {
            Some(_) if !message.files.is_empty() => {
                return Err(sent.invalid(
                    "parts",
                    "cannot hold a file in an answer; leave out taskId to send one",
                ));
            }
            Some(task) => To::Task(task, context),
            None if self.card.supplied && context.is_some() => {
                return Err(sent.invalid(
                    "contextId",
                    "needs a taskId, since each task here is a context of its own",
                ));
            }
            // Derived, so that a retry with no context reaches the same session.
            None => To::Context(context.unwrap_or_else(|| self.context_for(&message))),
        };
        Ok(Call::Context(Box::new(Operation::Send {
            to,
            message,
            webhook: webhook.map(Box::new),
            shape,
            streams,
            blocks,
        })))
    }

    fn context_for(&self, message: &Message) -> String {
        let Caller { tenant_id, actor_id, .. } = self.caller;
        json::digest(&json::encode(&[tenant_id, actor_id, &message.key.fingerprint]))
            .chars()
            .take(32)
            .collect()
    }

    fn message(&self, sent: &Proto) -> Result<Message, Error> {
        let id = sent.need("messageId", |sent, name| self.id(sent, name))?;
        if sent.need("role", |sent, name| {
            sent.choice(name, "ROLE_", &["UNSPECIFIED", "USER", "AGENT"])
        })? != 1
        {
            return Err(sent.invalid("role", "must be ROLE_USER"));
        }
        sent.message("metadata")?;
        let (mut parts, mut files) = (Vec::new(), Vec::new());
        for sent in sent.need("parts", Proto::messages)? {
            match part(&sent)? {
                Some(part) => parts.push(part),
                None => files.push(self.file(&sent)?),
            }
        }
        files::check_count(files.len())?;
        if files.is_empty()
            && parts.iter().all(|part| matches!(part, Part::Text(text) if text.trim().is_empty()))
        {
            return Err(sent.invalid("parts", "must hold some text, data or file"));
        }
        // A retry may write the same data with its keys in another order.
        let task = sent.text("taskId")?;
        let with_files = (!files.is_empty()).then(|| format!("{id}\n{}", json::encode(&files)));
        let fingerprint =
            json::canonical_digest(&(with_files.as_ref().unwrap_or(&id), task, &parts))
                .map_err(|error| sent.invalid("parts", &format!("cannot be read: {error}")))?;
        let key = RequestKey { key: format!("a2a {fingerprint}"), fingerprint };
        Ok(Message { id, input: Input::new(parts, None), files, key })
    }

    fn file(&self, part: &Proto) -> Result<FileRef, Error> {
        let unsupported = |why| Err(Kind::ContentTypeNotSupported.because(why));
        if self.card.supplied {
            return unsupported("this agent takes text and data parts, and no files");
        }
        match (part.text("raw")?, part.text("url")?.as_deref().and_then(FileRef::of_url)) {
            (Some(marker), _) => Ok(FileRef::inline(&marker, part.text("filename")?.as_deref())),
            (_, Some(file)) => Ok(file),
            _ => unsupported("this agent fetches no URL; send the file's bytes as raw"),
        }
    }

    fn id(&self, message: &Proto, name: &str) -> Result<Option<String>, Error> {
        match message.text(name)? {
            Some(id) if id.len() > self.limits.id_bytes => Err(message.invalid(
                name,
                &format!("is longer than the idBytes limit of {} bytes", self.limits.id_bytes),
            )),
            id => Ok(id),
        }
    }

    fn need_push(&self) -> Result<(), Error> {
        if self.card.push_origins.is_empty() {
            Err(Kind::PushNotSupported.because("this agent sends no push notifications"))
        } else {
            Ok(())
        }
    }

    fn webhook(&self, config: &Proto) -> Result<Webhook, Error> {
        let url = config.need("url", Proto::text)?;
        if url.len() > WEBHOOK_FIELD_BYTES || !(self.may_push)(&url) {
            return Err(config.invalid(
                "url",
                "must be at an origin that this agent may call, with no user or password",
            ));
        }
        let (scheme, credentials) = match config.message("authentication")? {
            Some(it) => (Some(it.need("scheme", header_text)?), header_text(&it, "credentials")?),
            None => (None, None),
        };
        // Derived from the URL, so that a retry is idempotent.
        let id =
            self.id(config, "id")?.unwrap_or_else(|| json::digest(&url).chars().take(32).collect());
        Ok(Webhook {
            id,
            url,
            token: header_text(config, "token")?,
            scheme,
            credentials,
            site: String::new(),
        })
    }

    fn listing(&self, params: &Proto) -> Result<Listing, Error> {
        let session =
            params.text("contextId")?.map(|name| Address::of_session(&self.caller.actor_id, &name));
        let since =
            params.text("statusTimestampAfter")?.map(|text| millis(&text).ok_or(())).transpose();
        let since = since.map_err(|()| {
            params.invalid("statusTimestampAfter", "must be an RFC 3339 timestamp")
        })?;
        let filter = match params.choice("status", "TASK_STATE_", &STATES)?.map(wire::stage) {
            Some(None) => None,
            stage => Some(TaskFilter { session, stage: stage.flatten(), since }),
        };
        let cursor = params.text("pageToken")?.map(|token| token.parse()).transpose();
        let cursor = cursor.map_err(|()| {
            params.invalid("pageToken", "must be the nextPageToken of an earlier page")
        })?;
        Ok(Listing {
            filter,
            paging: Paging { limit: params.count("pageSize", 1..=100)?.unwrap_or(50), cursor },
            shape: Shape {
                history: shape(params)?.history.or(Some(0)),
                artifacts: params.flag("includeArtifacts")?,
            },
        })
    }
}

/// None for a file.
fn part(part: &Proto) -> Result<Option<Part>, Error> {
    part.message("metadata")?;
    let files = ["raw", "url"].into_iter().filter(|name| part.raw(name).is_some()).count();
    match (part.typed("text", "a string")?, part.value("data"), files) {
        (Some(text), None, 0) => Ok(Some(Part::Text(text))),
        (None, Some(data), 0) => Ok(Some(Part::Data(Json::from(data)))),
        (None, None, 1) => Ok(None),
        _ => Err(part.invalid("content", "must be exactly one of text, raw, url and data")),
    }
}

fn shape(params: &Proto) -> Result<Shape, Error> {
    Ok(Shape {
        history: params.count("historyLength", 0..=i32::MAX.cast_unsigned())?,
        artifacts: true,
    })
}

/// Text that is going into a header.
fn header_text(message: &Proto, name: &str) -> Result<Option<String>, Error> {
    match message.text(name)?.map(|text| text.trim().to_owned()) {
        Some(text)
            if text.len() > WEBHOOK_FIELD_BYTES
                || !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) =>
        {
            Err(message.invalid(
                name,
                &format!("must be at most {WEBHOOK_FIELD_BYTES} characters of printable ASCII"),
            ))
        }
        text => Ok(text.filter(|text| !text.is_empty())),
    }
}

/// Rounded up, since our own times are whole milliseconds.
fn millis(timestamp: &str) -> Option<u64> {
    let time = chrono::DateTime::parse_from_rfc3339(timestamp).ok()?;
    let beyond = time.timestamp_subsec_nanos() % 1_000_000 > 0;
    Some(time.timestamp_millis().max(0).cast_unsigned() + u64::from(beyond))
}
