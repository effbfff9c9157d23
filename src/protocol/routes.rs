//! Every route that needs a caller, from its path to what it asks for.

use super::chat;
use super::files;
use super::http::{Refusal, Request, decode_segment};
use super::rest::{audit, inbox, posts, sessions, tasks, usage};
use crate::directory::{AuditFilter, Paging, UsageFilter};
use crate::domain::{ActionId, Decision, FileId, Input, ItemId};
use crate::engine::{HandoffCommand, Page};
use crate::json::Json;

const PAGE: usize = 50;
const LONGEST_PAGE: usize = 200;

pub enum Route {
    Session {
        name: String,
        operation: sessions::Operation,
    },
    Chat {
        name: String,
        operation: chat::Operation,
    },
    Setting {
        name: String,
        setting: Setting,
    },
    DeleteSession(String),
    Upload {
        session: String,
        name: String,
    },
    Download {
        session: String,
        id: FileId,
    },
    Task(tasks::Operation),
    Item(ItemId, Page),
    Sequel(ItemId),
    Decide(ItemId, Decision),
    Handoff(ActionId, HandoffCommand),
    StaffUpload {
        handoff: ActionId,
        name: String,
    },
    /// A support role's request about the caller with this id.
    Support(String, Lookup),
    Directory(Query),
    Me,
    OpenApi,
}

/// What an owner reads or sets about a whole session.
pub enum Setting {
    Overview,
    Rename(Option<String>),
    Grants,
    Revoke(String),
}

pub enum Lookup {
    /// Here the id is only the start of one.
    Callers(Paging),
    Sessions(Paging),
    Messages(String, Page),
    Task(tasks::Operation),
}

/// What a directory answers.
pub enum Query {
    Sessions(Paging),
    Inbox(Paging),
    InboxEvents,
    Audit(AuditFilter, Paging),
    AuditCsv(AuditFilter),
    Readings(Paging),
    Meters,
    Usage(UsageFilter, Paging),
    Grants,
    Revoke(String),
}

/// Where a message's context goes, and what the `context` hook may pick it from.
pub struct ContextSlot<'a> {
    pub context: &'a mut Option<Json>,
    pub body: Option<Json>,
    pub metadata: Option<&'a Json>,
}

impl Route {
    pub fn parse(path: &[&str], request: &Request) -> Result<Self, Refusal> {
        let named = |what, segment| decode_segment(what, segment, request.limits);
        let session = |name, path| Self::in_session(name, path, request);
        let setting = |method, name, setting: &dyn Fn() -> Result<Setting, Refusal>| {
            request.expect(method)?;
            Ok(Self::Setting { name: named("the session name", name)?, setting: setting()? })
        };
        match path {
            ["sessions"] => paging(request).map(Query::Sessions).map(Self::Directory),
            ["sessions", name] if request.method == "DELETE" => {
                named("the session name", name).map(Self::DeleteSession)
            }
            ["sessions", name] => setting("GET, DELETE", name, &|| Ok(Setting::Overview)),
            ["sessions", name, "rename"] => {
                setting("POST", name, &|| posts::title(request).map(Setting::Rename))
            }
            ["sessions", name, "grants"] => setting("GET", name, &|| Ok(Setting::Grants)),
            ["sessions", name, "grants", tool] => {
                setting("DELETE", name, &|| named("the tool's name", tool).map(Setting::Revoke))
            }
            ["sessions", name, path @ ..] => session(named("the session name", name)?, path),
            ["chat", path @ ..] => chat::Operation::parse(path, request)
                .map(|(name, operation)| Self::Chat { name, operation }),
            ["tasks", path @ ..] => tasks::Operation::parse(path, request).map(Self::Task),
            ["inbox"] => paging(request).map(Query::Inbox).map(Self::Directory),
            ["inbox", "events"] => {
                request.expect("GET").map(|()| Self::Directory(Query::InboxEvents))
            }
            ["inbox", id, path @ ..] => Self::item(&named("the item's id", id)?, path, request),
            ["audit"] => {
                let (paging, filter) = (paging(request)?, audit::filter(request)?);
                Ok(Self::Directory(match audit::wants_csv(request)? {
                    true => Query::AuditCsv(filter),
                    false => Query::Audit(filter, paging),
                }))
            }
            ["audit", "readings"] => paging(request).map(Query::Readings).map(Self::Directory),
            ["callers"] => {
                let start = request.parameter("search").unwrap_or_default();
                if start.len() > request.limits.id_bytes {
                    return Err(Refusal::too_long("search", request.limits));
                }
                Ok(Self::Support(start.trim().into(), Lookup::Callers(paging(request)?)))
            }
            ["callers", actor_id, path @ ..] => {
                request.expect("GET")?;
                let lookup = match path {
                    ["sessions"] => Lookup::Sessions(paging(request)?),
                    ["sessions", name, "messages"] => {
                        Lookup::Messages(named("the session name", name)?, sessions::page(request)?)
                    }
                    ["tasks", path @ ..] => Lookup::Task(tasks::Operation::parse(path, request)?),
                    _ => return Err(Refusal::not_found()),
                };
                Ok(Self::Support(named("the caller's id", actor_id)?, lookup))
            }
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
        matches!(path, ["files"] | ["sessions" | "inbox", _, "files"])
    }

    fn in_session(session: String, path: &[&str], request: &Request) -> Result<Self, Refusal> {
        Ok(match path {
            ["files"] => Self::Upload { session, name: file_name(request)? },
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
            Self::Session { name, .. }
            | Self::Chat { name, .. }
            | Self::Setting { name, .. }
            | Self::DeleteSession(name) => Some(name),
            Self::Upload { session, .. } | Self::Download { session, .. } => Some(session),
            _ => None,
        }
    }

    /// The slot for the `context` hook's result, if this route carries a message.
    pub fn context(&mut self) -> Option<ContextSlot<'_>> {
        match self {
            Self::Session { operation: sessions::Operation::Submit(submit), .. } => {
                Some(ContextSlot { context: &mut submit.context, body: None, metadata: None })
            }
            Self::Chat { operation: chat::Operation::Submit(message, _), .. } => {
                let (body, Input { context, metadata, .. }) =
                    (message.body.take(), &mut message.input);
                Some(ContextSlot { context, body, metadata: metadata.as_ref() })
            }
            _ => None,
        }
    }

    /// The body is validated before the id, so that the response does not reveal whose id this is.
    fn item(id: &str, path: &[&str], request: &Request) -> Result<Self, Refusal> {
        let id = || id.parse().map_err(|_| Refusal::not_found());
        let handoff = || match id()? {
            ItemId::Handoff(action) => Ok(action),
            _ => Err(Refusal::not_found()),
        };
        let command = match (path, request.method) {
            ([], "POST") => {
                return inbox::decision(request).and_then(|it| Ok(Self::Decide(id()?, it)));
            }
            ([], _) => {
                let Page { limit, before } =
                    request.expect("GET, POST").and(sessions::page(request))?;
                return Ok(Self::Item(id()?, Page { limit: limit.or(Some(PAGE)), before }));
            }
            (["outcome"], _) => return request.expect("GET").and(id()).map(Self::Sequel),
            (["files"], _) => {
                return Ok(Self::StaffUpload { name: file_name(request)?, handoff: handoff()? });
            }
            (["claim"], _) => request.expect("POST").and(posts::claim(request))?,
            (["messages"], _) => request.expect("POST").and(posts::say(request))?,
            (["release"], _) => request.expect("POST").map(|()| HandoffCommand::Release)?,
            _ => return Err(Refusal::not_found()),
        };
        Ok(Self::Handoff(handoff()?, command))
    }
}

fn file_name(request: &Request) -> Result<String, Refusal> {
    request
        .expect("POST")
        .map(|()| files::clean_name(&request.parameter("name").unwrap_or_default()))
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
