//! What every request says of its version and its client, in its body and again in its headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::domain::{InputKind, TaskOptions};
use crate::json::{self, Json};
use crate::protocol::http::Request;
use crate::protocol::rpc::{Fault, Fields, Message};

pub const MODERN: &str = "2026-07-28";
/// This version has no version header, so it is assumed for a request without one.
pub const OLDEST: &str = "2025-03-26";
/// Newest first.
pub const LEGACY: [&str; 3] = ["2025-11-25", "2025-06-18", OLDEST];
pub const TASKS: &str = "io.modelcontextprotocol/tasks";

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

const KINDS: [InputKind; 3] = [InputKind::Form, InputKind::Sampling, InputKind::Roots];

const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

pub struct Envelope<'a> {
    pub params: Fields<'a>,
    pub client: Client,
    meta: Fields<'a>,
}

/// What a client can do, for this request only.
#[derive(Clone)]
pub struct Client {
    pub era: Era,
    pub capabilities: Json,
    pub has_tasks: bool,
    pub has_links: bool,
    pub answers: Vec<InputKind>,
    pub traceparent: Option<String>,
}

impl<'a> Envelope<'a> {
    pub fn open(message: &Message<'a>, request: &Request) -> Result<Self, Fault> {
        let params = message
            .params()
            .ok_or_else(|| Fault::invalid_params("params must be an object").under(400))?;
        let (meta, header) =
            (params.object("_meta").unwrap_or_default(), request.header("mcp-protocol-version"));
        let client = match header.as_deref() {
            _ if meta.has(VERSION) => Client::modern(&meta, header.as_deref())?,
            Some(MODERN) => return Err(missing(VERSION)),
            Some(version) if !LEGACY.contains(&version) => return Err(unsupported(version)),
            version => Client {
                era: Era::Legacy,
                capabilities: Json::empty_object(),
                has_tasks: false,
                has_links: version.is_some_and(|version| version != OLDEST),
                answers: Vec::new(),
                traceparent: meta.get("traceparent"),
            },
        };
        if client.era == Era::Modern {
            agree("Mcp-Method", request.header("mcp-method"), Some(&message.method))?;
            let named = match message.method.as_str() {
                "tools/call" => params.get::<String>("name"),
                "tasks/get" | "tasks/update" | "tasks/cancel" => params.get("taskId"),
                _ => None,
            };
            if named.is_some() {
                agree("Mcp-Name", decoded(request, "Mcp-Name")?, named.as_deref())?;
            }
        }
        Ok(Self { params, client, meta })
    }

    pub fn has_cursor(&self) -> bool {
        self.params.raw("cursor").is_some()
    }

    /// The token to report progress under, if the client wants that and can read a stream.
    pub fn progress_token(&self, request: &Request) -> Option<Json> {
        let token = self.meta.raw("progressToken")?;
        let streams =
            |accept: String| accept.contains("text/event-stream") || accept.contains("*/*");
        request.header("accept").is_none_or(streams).then(|| token.into())
    }
}

impl Client {
    fn modern(meta: &Fields, header: Option<&str>) -> Result<Self, Fault> {
        let version: String = meta.get(VERSION).ok_or_else(|| missing(VERSION))?;
        let (raw, capabilities) = meta
            .raw(CAPABILITIES)
            .zip(meta.object(CAPABILITIES))
            .ok_or_else(|| missing(CAPABILITIES))?;
        agree("MCP-Protocol-Version", header.map(String::from), Some(&version))?;
        if version != MODERN {
            return Err(unsupported(&version));
        }
        let declares = |kind: &InputKind| match capabilities.object(capability(*kind)) {
            // A client that names only the URL mode has no forms.
            Some(modes) if *kind == InputKind::Form => modes.has("form") || !modes.has("url"),
            declared => declared.is_some(),
        };
        Ok(Self {
            era: Era::Modern,
            capabilities: raw.into(),
            has_tasks: capabilities
                .object("extensions")
                .is_some_and(|extensions| extensions.raw(TASKS).is_some()),
            has_links: true,
            answers: KINDS.into_iter().filter(declares).collect(),
            traceparent: meta.get("traceparent"),
        })
    }

    pub fn need_tasks(&self) -> Result<(), Fault> {
        let extensions = json::object().with(TASKS, &Json::empty_object()).done();
        if self.has_tasks {
            Ok(())
        } else {
            Err(lacking(json::object().with("extensions", &extensions)))
        }
    }

    pub fn need(&self, kinds: impl Iterator<Item = InputKind>) -> Result<(), Fault> {
        let needed = Vec::from_iter(kinds);
        let mut lacked = KINDS
            .into_iter()
            .filter(|it| needed.contains(it) && !self.answers.contains(it))
            .peekable();
        if lacked.peek().is_none() {
            return Ok(());
        }
        Err(lacking(
            lacked.fold(json::object(), |all, kind| {
                all.with(capability(kind), &Json::empty_object())
            }),
        ))
    }

    /// The options for this client's tasks. Its user has no conversation to look in, and only a
    /// client with Tasks can answer a task's questions.
    pub fn task_options(&self) -> TaskOptions {
        TaskOptions {
            standalone: true,
            approvals_in_inbox: true,
            can_answer: Some(if self.has_tasks { self.answers.clone() } else { Vec::new() }),
            client: Some(self.capabilities.clone()),
            ..TaskOptions::default()
        }
    }

    /// What an unstored read may ask this client. An undeclared kind gives a capability error.
    pub fn askable(&self) -> &'static [InputKind] {
        if self.era == Era::Modern { &KINDS } else { &[] }
    }
}

fn capability(kind: InputKind) -> &'static str {
    match kind {
        InputKind::Form => "elicitation",
        InputKind::Sampling => "sampling",
        InputKind::Roots => "roots",
        InputKind::Tool => "tools",
    }
}

/// A header that may be wrapped in Base64.
pub fn decoded(request: &Request, name: &str) -> Result<Option<String>, Fault> {
    let value = (request.header)(name);
    let Some(encoded) =
        value.as_deref().and_then(|value| value.strip_prefix("=?base64?")?.strip_suffix("?="))
    else {
        return Ok(value);
    };
    let text = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(Some).ok_or_else(|| mismatch(name))
}

fn agree(name: &str, header: Option<String>, body: Option<&str>) -> Result<(), Fault> {
    if header.as_deref() == body { Ok(()) } else { Err(mismatch(name)) }
}

pub fn mismatch(name: &str) -> Fault {
    Fault::new(
        HEADER_MISMATCH,
        format!("the {name} header is missing, malformed, or differs from the body"),
    )
    .under(400)
}

fn missing(key: &str) -> Fault {
    Fault::invalid_params(format!("params._meta needs {key}")).under(400)
}

fn unsupported(version: &str) -> Fault {
    let data = json::object().with("supported", &supported()).with("requested", version);
    Fault::new(UNSUPPORTED_VERSION, "this protocol version is not supported")
        .with(data.done())
        .under(400)
}

fn lacking(capabilities: json::Object) -> Fault {
    let data = json::object().with("requiredCapabilities", &capabilities);
    Fault::new(MISSING_CAPABILITY, "the client did not declare a capability that this needs")
        .with(data.done())
        .under(400)
}

pub fn supported() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}
