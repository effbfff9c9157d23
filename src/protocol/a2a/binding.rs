//! The two HTTP bindings: how each names a method and its parameters, and wraps the answer.

use serde::{Deserialize, Serialize};

use super::card::Card;
use super::error::{Error, Kind};
use super::operation::{Call, Parser};
use super::proto::Proto;
use crate::domain::Caller;
use crate::json::{self, Json, Raw};
use crate::protocol::files::Links;
use crate::protocol::http::{Body, Request, Response, decode_segment};
use crate::protocol::rpc::{self, Fields};

pub const MEDIA_TYPE: &str = "application/a2a+json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Binding {
    /// For JSON-RPC, the request's id as JSON text.
    id: Option<String>,
    /// The extensions that the client asked for and the card declares.
    extensions: Vec<String>,
    /// The session that answers sets these.
    #[serde(skip)]
    pub links: Links,
}

impl Binding {
    /// `path` begins after `/a2a`. `may_push` says whether a webhook's URL is allowed.
    pub fn parse(
        card: &Card,
        caller: &Caller,
        path: &[&str],
        request: &Request,
        may_push: &dyn Fn(&str) -> bool,
    ) -> (Self, Result<Call, Error>) {
        let mut binding =
            Self { id: None, extensions: card.activated(request), links: Links::default() };
        let named =
            if path.is_empty() { binding.json_rpc(request) } else { http_json(path, request) };
        let call = named.and_then(|(method, params)| {
            check_version(request)?;
            card.check_required(&binding.extensions)?;
            let fields =
                Fields::of(&params).ok_or_else(|| Error::invalid("params", "must be an object"))?;
            Parser { card, caller, limits: request.limits, may_push }
                .call(&method, &Proto::new(fields))
        });
        (binding, call)
    }

    fn json_rpc(&mut self, request: &Request) -> Result<(String, String), Error> {
        let parsed = rpc::Message::parse(request);
        let id = match &parsed {
            Ok(rpc::Message { id, .. }) | Err((id, _)) => id,
        };
        self.id = Some(id.as_ref().map_or("null", Json::text).to_owned());
        match parsed {
            Ok(message) if message.id.is_none() => {
                Err(Kind::BadEnvelope.because("a request needs an id"))
            }
            Ok(message) => {
                Ok((message.method.clone(), message.raw_params().map_or("{}", Raw::get).to_owned()))
            }
            Err((_, fault)) if fault.code == rpc::PARSE_ERROR => {
                Err(Kind::Unparsable.because(fault.message))
            }
            Err((_, fault)) => Err(Kind::BadEnvelope.because(fault.message)),
        }
    }

    pub fn reply(&self, outcome: Result<Json, Error>) -> Response {
        let (status, body) = self.wrap(outcome);
        let mut response = Response::new(status, Body::Json(body));
        response.headers.extend(self.id.is_none().then(|| ("content-type", MEDIA_TYPE.to_owned())));
        self.with_headers(response)
    }

    pub(super) fn with_headers(&self, mut response: Response) -> Response {
        response.headers.extend(
            (!self.extensions.is_empty()).then(|| ("a2a-extensions", self.extensions.join(", "))),
        );
        response
    }

    pub(super) fn wrap(&self, outcome: Result<impl json::Writable, Error>) -> (u16, String) {
        match &self.id {
            Some(id) => (
                200,
                rpc::answer(Json::parse(id).ok().as_ref(), &outcome.map_err(Error::into_fault)),
            ),
            None => outcome.map_or_else(Error::into_status, |value| (200, json::encode(&value))),
        }
    }
}

/// Path parameters take precedence over the body's, and the body's over the query's.
fn http_json(path: &[&str], request: &Request) -> Result<(String, String), Error> {
    let path: Vec<String> = path
        .iter()
        .map(|segment| decode_segment("an id", segment, request.limits))
        .collect::<Result<_, _>>()?;
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let of_task = |task| json::object().with("taskId", task);
    const CONFIGS: &str = "pushNotificationConfigs";
    let (method, named) = match (request.method, path.as_slice()) {
        ("POST", ["message:send"]) => ("SendMessage", json::object()),
        ("POST", ["message:stream"]) => ("SendStreamingMessage", json::object()),
        ("GET", ["tasks"]) => ("ListTasks", json::object()),
        ("GET", ["extendedAgentCard"]) => ("GetExtendedAgentCard", json::object()),
        ("POST", ["tasks", it]) if let Some(id) = it.strip_suffix(":cancel") => {
            ("CancelTask", json::object().with("id", id))
        }
        ("GET" | "POST", ["tasks", it]) if let Some(id) = it.strip_suffix(":subscribe") => {
            ("SubscribeToTask", json::object().with("id", id))
        }
        ("GET", ["tasks", id]) => ("GetTask", json::object().with("id", id)),
        ("POST", ["tasks", task, CONFIGS]) => ("CreateTaskPushNotificationConfig", of_task(task)),
        ("GET", ["tasks", task, CONFIGS]) => ("ListTaskPushNotificationConfigs", of_task(task)),
        ("GET", ["tasks", task, CONFIGS, id]) => {
            ("GetTaskPushNotificationConfig", of_task(task).with("id", id))
        }
        ("DELETE", ["tasks", task, CONFIGS, id]) => {
            ("DeleteTaskPushNotificationConfig", of_task(task).with("id", id))
        }
        _ => return Err(Kind::UnknownMethod.because("no such method at this path")),
    };
    let query =
        form_urlencoded::parse(request.query.as_bytes()).filter(|(_, value)| !value.is_empty());
    let params = named
        .merge(&request.json()?)
        .merge(&query.fold(json::object(), |all, (name, value)| all.with(&name, &value)).done());
    Ok((method.to_owned(), params.into_text()))
}

fn check_version(request: &Request) -> Result<(), Error> {
    let version = request
        .header("a2a-version")
        .or_else(|| request.parameter("A2A-Version").map(String::from));
    if version.is_some_and(|version| version.trim().split('.').take(2).eq(["1", "0"])) {
        return Ok(());
    }
    Err(Kind::VersionNotSupported
        .because("this agent speaks A2A 1.0 only; send the header A2A-Version: 1.0"))
}
