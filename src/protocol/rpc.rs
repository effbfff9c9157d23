//! JSON-RPC 2.0.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::http::{Refusal, Request};
use crate::json::{self, Json, Object, Raw, Writable};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;

pub struct Message<'a> {
    /// None for a notification.
    pub id: Option<Json>,
    pub method: String,
    params: Option<Raw<'a>>,
}

/// A refusal comes with the message's id, where that could be read.
pub type Parsed<'a> = Result<Message<'a>, (Option<Json>, Fault)>;

/// An error, with the HTTP status that carries it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fault {
    #[serde(skip, default = "ok")]
    pub status: u16,
    pub code: i64,
    pub message: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

fn ok() -> u16 {
    200
}

impl Fault {
    pub fn new(code: i64, message: impl Into<Cow<'static, str>>) -> Self {
        Self { status: ok(), code, message: message.into(), data: None }
    }

    pub fn invalid_params(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn under(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn with(self, data: Json) -> Self {
        Self { data: Some(data), ..self }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let is_final = refusal.status < 500 && refusal.code != "memory_share";
        Self::new(if is_final { INVALID_PARAMS } else { INTERNAL_ERROR }, refusal.message.clone())
    }
}

impl<'a> Message<'a> {
    pub fn parse(request: &Request<'a>) -> Parsed<'a> {
        let unparsable =
            |refusal: Refusal| (None, Fault::new(PARSE_ERROR, refusal.message.clone()));
        Self::of(request.entries().map_err(unparsable)?.map(Fields))
    }

    /// The messages of a body that is an array, within the limits on any body.
    pub fn batch(request: &Request<'a>) -> Option<impl Iterator<Item = Parsed<'a>>> {
        let body = request.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(request.body);
        if !body.trim_ascii_start().starts_with(b"[") || request.entries().is_err() {
            return None;
        }
        let array: &RawValue = json::parse_bytes(body).ok()?;
        Some(json::items(array).map(|item| Self::of(Fields::of(item.get()))))
    }

    fn of(fields: Option<Fields<'a>>) -> Parsed<'a> {
        let invalid = |id, why: &'static str| (id, Fault::new(INVALID_REQUEST, why));
        let fields =
            fields.ok_or_else(|| invalid(None, "send one JSON-RPC message, as an object"))?;
        let is_id =
            |raw: &Raw| raw.get().starts_with('"') || json::whole_number(raw.get()).is_some();
        let id = fields.raw("id").filter(is_id).map(Json::from);
        if id.is_none() && fields.has("id") {
            return Err(invalid(None, "id must be a string or an integer"));
        }
        match (fields.get::<String>("jsonrpc").as_deref(), fields.get("method")) {
            (Some("2.0"), Some(method)) => Ok(Self { id, method, params: fields.raw("params") }),
            _ => Err(invalid(id, r#"a message needs "jsonrpc": "2.0" and a method"#)),
        }
    }

    pub fn raw_params(&self) -> Option<Raw<'a>> {
        self.params
    }

    /// None if the params are present but not an object.
    pub fn params(&self) -> Option<Fields<'a>> {
        self.params.map_or(Some(Fields::default()), |params| Fields::of(params.get()))
    }
}

/// An object's fields, each left as text until it is asked for.
#[derive(Clone, Default)]
pub struct Fields<'a>(json::Entries<'a>);

impl<'a> From<json::Entries<'a>> for Fields<'a> {
    fn from(entries: json::Entries<'a>) -> Self {
        Self(entries)
    }
}

impl<'a> Fields<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        json::entries(text).map(Self)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    /// Null counts as absent. Of duplicate names the last wins, as in JavaScript.
    pub fn raw(&self, name: &str) -> Option<Raw<'a>> {
        self.0
            .iter()
            .rfind(|(key, _)| key == name)
            .map(|(_, raw)| *raw)
            .filter(|raw| raw.get() != "null")
    }

    /// None if the field is absent or of another type.
    pub fn get<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        json::parse(self.raw(name)?.get()).ok()
    }

    pub fn object(&self, name: &str) -> Option<Self> {
        Self::of(self.raw(name)?.get())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Raw<'a>)> {
        self.0.iter().map(|(key, raw)| (key.as_ref(), *raw))
    }
}

pub fn answer(id: Option<&Json>, outcome: &Result<impl Writable, Fault>) -> String {
    let envelope = json::object().with("jsonrpc", "2.0").maybe("id", id);
    match outcome {
        Ok(result) => envelope.with("result", result),
        Err(fault) => envelope.with("error", fault),
    }
    .into_text()
}

pub fn notification(method: &str, params: &Object) -> String {
    json::object().with("jsonrpc", "2.0").with("method", method).with("params", params).into_text()
}

/// One message as a server-sent event. JSON that was carried through may hold line breaks.
pub fn event(message: &str) -> String {
    format!("data: {}\n\n", message.replace(['\r', '\n'], " "))
}
