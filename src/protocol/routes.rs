//! Every route that needs a caller, from its path to what it asks for.

use super::chat;
use super::files;
use super::http::{Refusal, Request, decode_segment};
use super::rest::{inbox, sessions, tasks, usage};
use crate::directory::{Paging, UsageFilter};
use crate::domain::{Decision, FileId, ItemId};
use crate::json::Json;

const PAGE: usize = 50;
const LONGEST_PAGE: usize = 200;

pub enum Route {
    Session { name: String, operation: sessions::Operation },
    Chat { name: String, operation: chat::Operation },
    DeleteSession(String),
    Upload { session: String, name: String },
    Download { session: String, id: FileId },
    Task(tasks::Operation),
    Item(ItemId),
    Decide(ItemId, Decision),
    Directory(Query),
    Me,
    OpenApi,
}

/// What a directory answers.
pub enum Query {
    Sessions(Paging),
    Inbox(Paging),
    Audit(Paging),
    Meters,
    Usage(UsageFilter, Paging),
    Grants,
    Revoke(String),
}

impl Route {
    pub fn parse(path: &[&str], request: &Request) -> Result<Self, Refusal> {
        let named = |what, segment| decode_segment(what, segment, request.limits);
        let session = |name, path| Self::in_session(name, path, request);
        match path {
            ["sessions"] => paging(request).map(Query::Sessions).map(Self::Directory),
            ["sessions", name] => request
                .expect("DELETE")
                .and_then(|()| named("the session name", name))
                .map(Self::DeleteSession),
            ["sessions", name, path @ ..] => session(named("the session name", name)?, path),
            ["chat", path @ ..] => chat::Operation::parse(path, request)
                .map(|(name, operation)| Self::Chat { name, operation }),
            ["tasks", path @ ..] => tasks::Operation::parse(path, request).map(Self::Task),
            ["inbox"] => paging(request).map(Query::Inbox).map(Self::Directory),
            ["inbox", id] => Self::item(&named("the item's id", id)?, request),
            ["audit"] => paging(request).map(Query::Audit).map(Self::Directory),
            ["meters"] => request.expect("GET").map(|()| Self::Directory(Query::Meters)),
            ["usage"] => paging(request).and_then(|paging| {
                Ok(Self::Directory(Query::Usage(usage::filter(request)?, paging)))
            }),
            ["grants"] => request.expect("GET").map(|()| Self::Directory(Query::Grants)),
            ["grants", tool] => request
                .expect("DELETE")
                .and_then(|()| named("the tool's name", tool))
                .map(Query::Revoke)
                .map(Self::Directory),
            ["me"] => request.expect("GET").map(|()| Self::Me),
            ["openapi.json"] => request.expect("GET").map(|()| Self::OpenApi),
            _ => session("default".to_owned(), path),
        }
    }

    /// Whether the body of a `POST` to `path` is a file.
    pub fn is_upload(path: &[&str]) -> bool {
        matches!(path, ["files"] | ["sessions", _, "files"])
    }

    fn in_session(session: String, path: &[&str], request: &Request) -> Result<Self, Refusal> {
        Ok(match path {
            ["files"] => {
                request.expect("POST")?;
                let name = files::clean_name(&request.parameter("name").unwrap_or_default());
                Self::Upload { session, name }
            }
            ["files", id] => {
                request.expect("GET")?;
                Self::Download { session, id: id.parse().map_err(|_| Refusal::not_found())? }
            }
            _ => Self::Session {
                name: session,
                operation: sessions::Operation::parse(path, request)?,
            },
        })
    }

    /// The name of the session that this route is in.
    pub fn session(&self) -> Option<&str> {
        match self {
            Self::Session { name, .. } | Self::Chat { name, .. } | Self::DeleteSession(name) => {
                Some(name)
            }
            Self::Upload { session, .. } | Self::Download { session, .. } => Some(session),
            _ => None,
        }
    }

    /// The slot for the `context` hook's result, if this route carries a message.
    pub fn context(&mut self) -> Option<&mut Option<Json>> {
        match self {
            Self::Session { operation: sessions::Operation::Submit(submit), .. } => {
                Some(&mut submit.context)
            }
            Self::Chat { operation: chat::Operation::Submit(message, _), .. } => {
                Some(&mut message.input.context)
            }
            _ => None,
        }
    }

    fn item(id: &str, request: &Request) -> Result<Self, Refusal> {
        request.expect("GET, POST")?;
        // The body is validated first, so that the response does not reveal whose id this is.
        let decision = (request.method == "POST").then(|| inbox::decision(request)).transpose()?;
        let id = id.parse().map_err(|_| Refusal::not_found())?;
        Ok(decision.map_or(Self::Item(id), |decision| Self::Decide(id, decision)))
    }
}

fn paging(request: &Request) -> Result<Paging, Refusal> {
    request.expect("GET")?;
    let limit = request.parameter("limit").map_or(Some(PAGE), |limit| limit.parse().ok());
    let limit = limit.filter(|limit| (1..=LONGEST_PAGE).contains(limit));
    let cursor = request.parameter("cursor").map(|cursor| cursor.parse()).transpose();
    Ok(Paging {
        limit: limit.ok_or_else(|| {
            Refusal::invalid(format!("limit must be a whole number from 1 to {LONGEST_PAGE}"))
        })?,
        cursor: cursor
            .map_err(|()| Refusal::invalid("cursor must be the next of an earlier page"))?,
    })
}
