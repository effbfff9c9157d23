//! A caller's export, a page at a time.
//!
//! The caller's directory gathers each page. A page then costs the Worker one of its limited
//! subrequests, and not several for each session.

use crate::directory::{AuditFilter, Key, Listed, Paging, Place};
use crate::domain::{Address, Caller};
use crate::json::{self, Json};
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::rpc::Fields;
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;
use crate::service::remote;

const SESSIONS_IN_PAGE: usize = 25;
const ROWS_IN_PAGE: usize = 200;
/// In the order that they are read.
const LISTS: [&str; 3] = ["sessions", "mcpLogs", "audit"];

pub async fn page(
    service: &Service,
    caller: &Caller,
    cursor: Option<String>,
) -> Result<Response, Refusal> {
    service.platform.pause().await;
    let call = DirectoryCall::Export(caller.clone(), cursor.unwrap_or_else(|| "sessions:".into()));
    Directories::of(service, caller).send(Place::Caller(&caller.actor_id), call).await
}

/// A cursor is the name of a list, a colon, and a place in that list unless it is the start.
pub async fn gather(service: &Service, caller: &Caller, cursor: &str) -> Result<Response, Refusal> {
    let malformed = || Refusal::invalid("the cursor is not the next of an export's page");
    let (list, place) = cursor.split_once(':').ok_or_else(malformed)?;
    let place =
        (!place.is_empty()).then(|| place.parse::<Key>()).transpose().map_err(|()| malformed())?;
    let (directories, paging) =
        (Directories::of(service, caller), |limit| Paging { limit, cursor: place.clone() });
    let Listed { items, next } = match list {
        "sessions" => directories.own(DirectoryCall::Sessions(paging(SESSIONS_IN_PAGE))).await?,
        "mcpLogs" => {
            directories.own(DirectoryCall::StandaloneSessions(paging(SESSIONS_IN_PAGE))).await?
        }
        "audit" => {
            let own =
                AuditFilter { requested_by: Some(caller.actor_id.clone()), ..Default::default() };
            directories.tenant(DirectoryCall::Audit(own, paging(ROWS_IN_PAGE))).await?
        }
        _ => return Err(malformed()),
    };
    let next = match next {
        Some(key) => Some(format!("{list}:{}", json::encode(&key).trim_matches('"'))),
        None => LISTS.iter().skip_while(|it| **it != list).nth(1).map(|list| format!("{list}:")),
    };
    let grants = if next.is_none() { directories.grants().await? } else { Vec::new() };
    let others = LISTS
        .iter()
        .filter(|it| **it != list)
        .fold(json::object(), |page, list| page.with(list, &[(); 0]));
    let others = others.with("grants", &grants).maybe("next", next.as_ref()).done();

    let mut page =
        Page { service, caller, body: Body::Json(format!(r#"{},"{list}":["#, unclosed(&others))) };
    for (index, item) in items.iter().enumerate() {
        page.text(if index > 0 { "," } else { "" }).await?;
        match list {
            "sessions" => page.session(item).await?,
            "mcpLogs" => page.ask(remote::parse(item.text())?, SessionCall::Export).await?,
            _ => page.text(item.text()).await?,
        }
    }
    page.text("]}").await?;
    Ok(Response::new(200, page.body))
}

/// A page's JSON so far. Sessions' responses are appended unparsed, since they may be large.
struct Page<'a> {
    service: &'a Service,
    caller: &'a Caller,
    body: Body,
}

impl Page<'_> {
    /// Adds a session's listing, with its contents.
    async fn session(&mut self, listing: &Json) -> Result<(), Refusal> {
        let name = Fields::of(listing.text()).and_then(|fields| fields.get::<String>("name"));
        let name = name.ok_or_else(Refusal::internal)?;
        let address = Address::of_session(&self.caller.actor_id, &name);
        self.service.platform.pause().await;
        let overview = super::overview(self.service, self.caller, address).await?;
        let listing = overview.as_ref().map_or(listing, |overview| &overview.item);
        self.text(&format!(r#"{},"messages":"#, unclosed(listing))).await?;
        self.ask(address, SessionCall::Messages(name)).await?;
        self.text(r#","files":"#).await?;
        self.ask(address, SessionCall::Files).await?;
        self.text(r#","log":"#).await?;
        self.ask(address, SessionCall::Export).await?;
        self.text("}").await
    }

    async fn ask(&mut self, address: Address, call: SessionCall) -> Result<(), Refusal> {
        self.service.platform.pause().await;
        let response = call.send(self.service, self.caller, address).await?;
        self.add(remote::body(self.service, response).await?).await
    }

    async fn text(&mut self, text: &str) -> Result<(), Refusal> {
        self.add(Body::Json(text.into())).await
    }

    async fn add(&mut self, more: Body) -> Result<(), Refusal> {
        let body = std::mem::replace(&mut self.body, Body::Empty);
        self.body = self.service.platform.concat(body, more).await?;
        Ok(())
    }
}

/// An object without its closing brace, so that fields can be added.
fn unclosed(object: &Json) -> &str {
    object.text().strip_suffix('}').unwrap_or_default()
}
