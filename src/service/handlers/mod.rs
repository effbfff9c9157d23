//! What a session's object does with each call that the gateway sends it.

mod a2a;
mod chat;
mod commands;
mod rest;
mod tasks;

use std::any::Any;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use self::rest::NamedSession;
pub use self::tasks::{TaskCall, given};
use super::agent::Service;
use super::platform::{Class, Object};
use super::remote::{self, Envelope};
use super::session::{CallerSession, Driver, Resumption};
use crate::domain::{
    ActionId, Address, Caller, Decision, Depth, Entry, FileId, ItemId, RequestKey, TaskId,
};
use crate::engine::{self, CallerCommand, HandoffCommand, NewPost, Page, SessionView, Submit};
use crate::json;
use crate::protocol::a2a::TaskStream;
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::rest::sessions::EventStream;
use crate::protocol::rest::tasks::TimelineStream;
use crate::protocol::rest::{inbox, sessions};
use crate::protocol::{
    self,
    files::{Links, Ticket},
    pages::{Pages, Piece},
};

/// Built from the parsed request, so nothing that a client sent reaches the object unvalidated.
#[derive(Serialize, Deserialize)]
pub enum SessionCall {
    Session {
        name: String,
        operation: sessions::Operation,
    },
    Chat {
        name: String,
        operation: protocol::chat::Operation,
    },
    /// A message from the application, with no stream for its answer.
    Enqueue {
        name: String,
        message: sessions::NewMessage,
    },
    /// Posts from the application, to the session with this name.
    Append(String, Vec<NewPost>, Option<RequestKey>),
    Resume(Resumption),
    Overview,
    Rename(Option<String>),
    Grants,
    Revoke(String),
    /// A support role's reading of this actor's session.
    Support(String, Box<SessionCall>),
    Task(TaskCall),
    A2a(protocol::a2a::Binding, Box<protocol::a2a::Operation>),
    Item(ItemId, Page),
    Sequel(ItemId),
    Handoff(ActionId, HandoffCommand),
    /// Does `authorize` let the caller see a directory's rows about this actor's task?
    MayRead(TaskId, String),
    Decide(ItemId, Decision),
    Settle(ActionId, Result<String, String>),
    /// Begins an upload of this many bytes to the session with this name.
    Upload(String, u64),
    Download(FileId),
    /// It comes with no caller.
    Link(Ticket),
    Delete(Depth),
    Export,
    /// Links to all the files, for an export.
    Files,
    /// The messages of the session with this name, for an export.
    Messages(String),
}

impl SessionCall {
    /// The tenant always comes from the caller, so no address can reach another tenant.
    pub async fn send(
        self,
        service: &Service,
        caller: &Caller,
        to: Address,
    ) -> Result<Response, Refusal> {
        let (name, is_idempotent) = (to.object_name(&caller.tenant_id), self.is_idempotent());
        let Service { site, surface, traceparent, .. } = service;
        let message = json::encode::<Envelope<_, _>>(&(
            caller,
            self,
            site.clone(),
            surface.clone(),
            traceparent.clone(),
        ));
        service.platform.call(Class::Session, &name, message, is_idempotent).await
    }

    /// The protocol over which an answer or a decision in this call came.
    fn surface(&self) -> &'static str {
        match self {
            Self::Chat { .. } => "chat",
            Self::A2a(..) => "a2a",
            Self::Task(_) => "mcp",
            _ => "http",
        }
    }

    /// False where the application may pass a caller saved long ago, or one with no roles.
    fn has_fresh_roles(&self) -> bool {
        !matches!(
            self,
            Self::Settle(..)
                | Self::Append(..)
                | Self::Resume(_)
                | Self::Overview
                | Self::Delete(_)
                | Self::Export
                | Self::Files
                | Self::Messages(_)
        )
    }

    fn is_for_support(&self) -> bool {
        matches!(
            self,
            Self::Session { operation: sessions::Operation::Messages(_), .. }
                | Self::Task(TaskCall::Status(_) | TaskCall::Events(..))
        )
    }

    /// Whether the call is safe to retry.
    fn is_idempotent(&self) -> bool {
        match self {
            Self::Session { operation, .. } => operation.is_idempotent(),
            Self::Chat { operation, .. } => operation.is_idempotent(),
            Self::Enqueue { message, .. } => message.key.is_some(),
            Self::Append(.., key) | Self::Handoff(_, HandoffCommand::Say(_, key)) => key.is_some(),
            _ => true,
        }
    }
}

/// The inside of a session's object.
pub struct SessionObject(pub Rc<Driver>);

impl SessionObject {
    pub fn new(service: Service, object: Rc<dyn Object>) -> Self {
        Self(Rc::new(Driver::new(service, object)))
    }

    /// Serves a [`SessionCall`] and its caller.
    pub async fn receive(&self, message: String) -> Result<Response, Refusal> {
        let (caller, call, site, surface, traceparent): Envelope<_, SessionCall> =
            remote::parse(&message)?;
        drop(message);
        if let SessionCall::Link(ticket) = &call {
            return self.0.follow_link(ticket);
        }
        let surface = surface.as_deref().unwrap_or(call.surface()).into();
        let mut session = CallerSession::new(&self.0, Rc::new(caller), site, surface);
        session.traceparent = traceparent;
        let call = match call {
            SessionCall::Support(actor_id, call) if call.is_for_support() => {
                session.read_for(actor_id).map(|()| *call)?
            }
            call => call,
        };
        serve(&session, call).await
    }

    /// Holds the socket of a parked stream.
    pub fn watch(&self, message: &str) -> Result<Response, Refusal> {
        self.0.watchers.receive(message)
    }

    /// Takes the bytes that follow a [`SessionCall::Upload`].
    pub async fn receive_file(&self, message: &str, body: &dyn Any) -> Result<Response, Refusal> {
        self.0.receive_file(message, body).await
    }

    pub fn alarm(&self) {
        self.0.alarm();
    }
}

async fn serve(session: &CallerSession, call: SessionCall) -> Result<Response, Refusal> {
    if call.has_fresh_roles()
        && let Err(refusal) = session.handle(CallerCommand::UpdateRoles).await
    {
        let SessionCall::A2a(binding, _) = call else { return Err(refusal) };
        session.service().note("request.failed", &refusal);
        return Ok(binding.reply(Err(refusal.into())));
    }
    let command = match call {
        SessionCall::Decide(item, decision) => {
            return session.decide(item, decision).await.map(inbox::decided);
        }
        SessionCall::Settle(action, result) => CallerCommand::Settle(action, result),
        SessionCall::Append(name, posts, key) => {
            CallerCommand::Append(session.origin(&name)?, posts, key)
        }
        SessionCall::Rename(title) => CallerCommand::Rename(title),
        SessionCall::Revoke(tool) => CallerCommand::Revoke(tool),
        SessionCall::Overview => return Ok(Response::json(&session.overview()?)),
        SessionCall::Grants => return Ok(sessions::grants(&session.grants()?)),
        SessionCall::Resume(resumption) => return resume(session, resumption).await,
        SessionCall::Sequel(id) => return Ok(inbox::sequel(session.sequel(id).await?)),
        SessionCall::Handoff(id, command) => {
            return Ok(session
                .hand(id, command)
                .await?
                .map_or_else(Response::ok, |it| Response::json(&it)));
        }
        SessionCall::Delete(Depth::Messages) => CallerCommand::Delete(Depth::Messages),
        SessionCall::Delete(depth) => return session.erase(depth).await.map(|()| Response::ok()),
        SessionCall::Session { name, operation } => {
            return sessions::serve(&NamedSession { session, name }, operation).await;
        }
        SessionCall::Messages(name) => {
            let all = sessions::Operation::Messages(Page::default());
            return sessions::serve(&NamedSession { session, name }, all).await;
        }
        SessionCall::Chat { name, operation } => {
            return chat::serve(session, &name, operation).await;
        }
        SessionCall::Enqueue { name, message } => {
            let submit = Submit { is_from_host: true, ..message.into_submit() };
            let admitted = session.submit(session.origin(&name)?, submit).await?;
            return Ok(Response::field("taskId", &admitted.task));
        }
        SessionCall::Task(call) => return tasks::serve(session, call).await,
        SessionCall::Upload(name, bytes) => {
            return Ok(Response::json(&session.begin_upload(&name, bytes).await?));
        }
        SessionCall::Download(id) => return session.download(id).await,
        // Served in `receive`.
        SessionCall::Link(_) | SessionCall::Support(..) => return Err(Refusal::not_found()),
        SessionCall::A2a(mut binding, operation) => {
            binding.links = session.links();
            let patience_ms = session.service().limits().stream_ms;
            return Ok(protocol::a2a::serve(session, binding, *operation, patience_ms).await);
        }
        SessionCall::Item(id, page) => {
            let detail =
                session.item(id, page, |item| inbox::detail(item, session.links())).await?;
            return Ok(Response::new(200, detail));
        }
        SessionCall::MayRead(task, actor_id) => {
            return Ok(Response::json(&session.may_see_rows(task, &actor_id).await?));
        }
        SessionCall::Export => {
            let log = session.pages(|view| log(view, session.links())).await?;
            return Ok(Response::new(200, log));
        }
        SessionCall::Files => {
            let files = session.pages(|view| files(view, &session.links())).await?;
            return Ok(Response::new(200, files));
        }
    };
    session.handle(command).await?;
    session.await_directories().await;
    Ok(Response::ok())
}

async fn resume(session: &CallerSession, resumption: Resumption) -> Result<Response, Refusal> {
    /// What each fold's `bookmark` writes.
    #[derive(Deserialize)]
    enum Bookmark {
        Events(EventStream),
        Timeline(TimelineStream),
        A2a(TaskStream),
    }

    let Resumption { bookmark, attached, ends_at } = resumption;
    let reader = match remote::parse(bookmark.text())? {
        Bookmark::Events(events) => session.events(|_| Ok(events), attached, Some(ends_at)).await?,
        Bookmark::Timeline(timeline) => {
            session.resume(timeline.task, Box::new(timeline), ends_at).await?
        }
        Bookmark::A2a(mut task) => {
            task.connect(session.links());
            session.resume(task.task, Box::new(task), ends_at).await?
        }
    };
    Ok(Response::new(200, Body::Events(reader)))
}

/// The whole log. The application's export of its owner's data is not narrowed by `authorize`.
fn log(view: SessionView, links: Links) -> engine::Result<Pages> {
    let mut history = view.history(Page::default())?;
    Ok(Pages::array(move |view: SessionView| {
        let element = |entry: &Entry| Piece::Element(None, links.exported(entry));
        Ok(view.export(&mut history)?.map(|page| page.iter().map(element).collect()))
    }))
}

fn files(view: SessionView, links: &Links) -> engine::Result<Pages> {
    let mut links = links.all(&view.files_and_uploads()?).into_iter();
    Ok(Pages::array(move |_: SessionView| {
        Ok(links.next().map(|link| vec![Piece::Element(None, json::encode(&link))]))
    }))
}
