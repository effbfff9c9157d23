//! Takes the files that came with a request to their session, and puts a session's into a response.

use std::cell::RefCell;
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::domain::{Address, Caller, File, Part};
use crate::engine::{self, LogError};
use crate::json;
use crate::protocol::files::{FileRef, Ticket};
use crate::protocol::http::{Body, Bytes, Lazy, Refusal, Response};
use crate::protocol::mcp;
use crate::service::agent::Service;
use crate::service::handlers::SessionCall;
use crate::service::inspect::Inspector;
use crate::service::memory::Reservation;
use crate::service::platform::Class;
use crate::service::redaction::{self, Words};
use crate::service::remote;
use crate::service::session::Transfer;
use crate::service::splice::{Insert, splice};

/// The files of a request by their markers, or why each cannot be had. An upload's marker is empty.
#[derive(Default)]
pub struct Attachments {
    pub files: Vec<(String, Result<Bytes, Refusal>)>,
    /// Their memory, which is free once they are stored.
    pub held: Option<Reservation>,
}

impl Attachments {
    pub fn of_upload(bytes: Bytes) -> Self {
        Self { files: vec![(String::new(), Ok(bytes))], held: None }
    }

    pub fn take(&mut self, marker: &str) -> Result<Bytes, Refusal> {
        let place = self.files.iter().position(|(it, _)| it == marker);
        self.files.swap_remove(place.ok_or_else(|| Refusal::invalid("a file has no bytes"))?).1
    }
}

pub async fn upload(
    service: &Service,
    caller: &Caller,
    session: &str,
    name: String,
    bytes: Bytes,
) -> Result<Rc<File>, Refusal> {
    service.platform.check_binding(Class::Directory)?;
    let address = Address::of_session(&caller.actor_id, session);
    transfer(
        service,
        caller,
        address,
        SessionCall::Upload(session.into(), bytes.length),
        name,
        bytes,
    )
    .await
}

/// Sends `begin`, which gives a blob, and then the bytes for it.
pub async fn transfer(
    service: &Service,
    caller: &Caller,
    address: Address,
    begin: SessionCall,
    mut name: String,
    bytes: Bytes,
) -> Result<Rc<File>, Refusal> {
    redaction::redact(service, caller, vec![Words::Text(&mut name)]).await?;
    let (begun, length) = (begin.send(service, caller, address).await?, bytes.length);
    let transfer = Transfer { blob: remote::answer(service, begun).await?, name, length };
    let object = address.object_name(&caller.tenant_id);
    let stored = service.platform.upload(&object, &json::encode(&transfer), bytes).await?;
    remote::answer(service, stored).await
}

/// Uploads those of a message's `files` that came inline.
pub async fn store_inline(
    service: &Service,
    caller: &Caller,
    session: &str,
    files: &mut [FileRef],
    mut attachments: Attachments,
) -> Result<(), Refusal> {
    // All are found first, so that a bad one leaves nothing stored.
    let mut inline = Vec::new();
    for file in files {
        if let FileRef::Inline { marker, name } = file {
            inline.push((attachments.take(marker)?, std::mem::take(name), file));
        }
    }
    for (bytes, name, file) in inline {
        *file = FileRef::Stored(upload(service, caller, session, name, bytes).await?.id);
    }
    Ok(())
}

/// Serves a link, which is its own credential.
pub async fn follow(service: &Service, ticket: Ticket) -> Result<Response, Refusal> {
    let (tenant_id, address) = (ticket.tenant_id.clone(), ticket.address);
    let nobody = Caller { tenant_id, actor_id: String::new(), roles: Vec::new() };
    SessionCall::Link(ticket).send(service, &nobody, address).await
}

/// The files of an MCP response. Its content blocks have markers until it is sent.
#[derive(Clone, Default)]
pub struct Inlined(Rc<RefCell<Vec<Insert>>>);

impl Inlined {
    /// Turns the stored files among `parts` into content blocks.
    pub fn stored(&self, service: &Service, caller: &Caller, parts: &mut [Part]) {
        for part in parts {
            let Part::File(file) = part else { continue };
            let (service, caller, id, address) =
                (service.clone(), caller.clone(), file.id, file.blob.address);
            let open = async move {
                let response = SessionCall::Download(id).send(&service, &caller, address).await;
                match response {
                    Ok(Response { status: 200, body: Body::Foreign(body), .. }) => {
                        Ok(service.platform.read(&*body))
                    }
                    _ => Err(engine::Error::from(LogError::Storage("a file is missing".into()))),
                }
            };
            let bytes = stream::once(open).try_flatten().boxed_local();
            let insert = Insert { marker: file.secret.clone(), length: file.bytes, bytes };
            *part = self.block(&file.name, &file.media_type, insert);
        }
    }

    /// A content block for the file of a read that has no session.
    pub async fn unstored(
        &self,
        service: &Service,
        name: &str,
        Bytes { length, body }: Bytes,
    ) -> Result<Part, Refusal> {
        let limit = service.limits().file_bytes;
        if length > limit {
            return Err(engine::Error::FileTooLarge(limit).into());
        }
        let (mut rest, mut inspector) = (service.platform.read(&*body), Inspector::default());
        let first = rest.try_next().await?.unwrap_or_default();
        inspector.update(&first);
        let bytes = stream::iter([Ok(first)]).chain(rest).boxed_local();
        let insert = Insert { marker: hex::encode(service.platform.nonce()?), length, bytes };
        Ok(self.block(name, inspector.identify().1, insert))
    }

    fn block(&self, name: &str, media_type: &str, insert: Insert) -> Part {
        let block = mcp::file_block(name, media_type, &insert.marker);
        self.0.borrow_mut().push(insert);
        Part::Content(block)
    }

    pub fn into_response(self, response: Response) -> Response {
        let is_empty = self.0.borrow().is_empty();
        let spliced = move |text| splice(text, &mut self.0.borrow_mut()).1;
        let body = match response.body {
            Body::Json(text) if !is_empty => Body::Pieces(spliced(text)),
            Body::EventBatch(text) if !is_empty => Body::Progress(spliced(text)),
            Body::Pieces(answers) => Body::Pieces(each(answers, Box::new(spliced))),
            Body::Messages(events) => Body::Messages(each(events, Box::new(spliced))),
            Body::Progress(events) => Body::Progress(each(events, Box::new(spliced))),
            body => body,
        };
        Response { body, ..response }
    }
}

fn each(events: Lazy<Vec<u8>>, spliced: Box<dyn Fn(String) -> Lazy<Vec<u8>>>) -> Lazy<Vec<u8>> {
    let spliced = move |event| spliced(String::from_utf8(event).unwrap_or_default());
    events.map_ok(spliced).try_flatten().boxed_local()
}
