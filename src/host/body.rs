//! Reads a request's body within its limit and the memory budget, with its files lifted out.

use js_sys::Uint8Array;
use wasm_bindgen::JsValue;

use super::bytes::{self, ChunkReader, JsSpool};
use super::incoming::Incoming;
use super::js;
use crate::engine;
use crate::protocol::http::{Bytes, Refusal};
use crate::protocol::inline::{self, Form, Lifted, Lifter, Spool, Unlifted};
use crate::service::gateway::Attachments;
use crate::service::memory::{Holder, PATIENCE_MS, Pool, Reservation, SMALL_BYTES};

pub struct Received {
    pub body: Vec<u8>,
    pub attachments: Attachments,
    /// Keep this until the request is answered.
    pub held: Reservation,
}

/// What a route's body may hold.
#[derive(Clone, Copy)]
pub enum Content {
    Json,
    Chat,
    A2a,
    File,
}

struct Bounds {
    form: Option<&'static Form>,
    /// For what is left once the files are out.
    text: u64,
    total: u64,
}

impl Incoming<'_> {
    pub async fn receive(&self, content: Content, holder: Holder) -> Result<Received, Refusal> {
        let held = Reservation::new(self.service, Pool::Bodies, holder);
        let mut received = Received { body: Vec::new(), attachments: Attachments::default(), held };
        if self.method != "POST" {
            return Ok(received);
        }
        if self.request.body_used() {
            return Err(Refusal::misconfigured(
                "the request's body has already been read; read request.clone() instead",
            ));
        }
        let declared = self.header("content-length").and_then(|length| length.parse().ok());
        if let (Content::File, Some(length)) = (content, declared) {
            let body = Box::new(JsValue::from(self.request.body()));
            received.attachments = Attachments::of_upload(Bytes { length, body });
            return Ok(received);
        }
        let Lifter { text, files, .. } = self.lift(content, declared, &mut received.held).await?;
        match content {
            Content::File => received.attachments = Attachments::of_upload(text.into_bytes()),
            _ => received.body = text.into_vec(),
        }
        if !files.is_empty() {
            received.attachments.held = Some(received.held.split_off(received.body.len()));
        }
        for Lifted { marker, bytes } in files {
            let bytes = bytes.map(JsSpool::into_bytes).map_err(|why| self.unlifted(why));
            received.attachments.files.push((marker, bytes));
        }
        Ok(received)
    }

    async fn lift(
        &self,
        content: Content,
        declared: Option<u64>,
        held: &mut Reservation,
    ) -> Result<Lifter<JsSpool>, Refusal> {
        let Bounds { form, text, total } = self.bounds(content);
        let mut lifter = Lifter::<JsSpool>::new(form, self.service.limits().file_bytes);
        if declared.is_some_and(|length| length > total) {
            return Err(self.too_large(content));
        }
        // HTTP enforces the declared length, so a small body needs no streaming to bound it.
        if declared.is_some_and(|length| length <= text.min(SMALL_BYTES as u64)) {
            let buffer = js::settled(self.request.array_buffer()).await;
            let buffer = Uint8Array::new(&buffer.map_err(|_| bytes::cut_off())?);
            if u64::from(buffer.length()) > text {
                return Err(self.too_large(content));
            }
            lifter.feed(&buffer.to_vec());
            return Ok(lifter);
        }
        let Some(body) = self.request.body() else { return Ok(lifter) };
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        held.take(size(declared.unwrap_or(0)), PATIENCE_MS).await?;
        let reader = ChunkReader::new(&body).map_err(|_| bytes::cut_off())?;
        let (mut read, mut is_held) = (0, declared.is_some_and(|it| it > SMALL_BYTES as u64));
        let refusal = loop {
            // One byte past the limit is refused, however slow the rest is in coming.
            let wanted = if read <= text { text + 1 - read } else { u64::MAX };
            let Some(chunk) = reader.read(wanted).await? else { return Ok(lifter) };
            read += chunk.len() as u64;
            lifter.feed(&chunk);
            drop(chunk);
            if lifter.text.bytes() > text || read > total {
                break self.too_large(content);
            }
            if read > SMALL_BYTES as u64
                && !std::mem::replace(&mut is_held, true)
                && let Err(refusal) = held.take(size(total), PATIENCE_MS).await
            {
                break refusal;
            }
            held.renew();
        };
        drop(lifter);
        held.set(0);
        drop(js::settled(Ok(reader.discard())).await);
        Err(refusal)
    }

    /// Drains a body that was refused unread, since a client that is cut off may miss its answer.
    pub async fn discard_body(&self, refusal: Refusal) -> Refusal {
        let reader = self.request.body().and_then(|body| ChunkReader::new(&body).ok());
        if let Some(reader) = reader {
            drop(js::settled(Ok(reader.discard())).await);
        }
        refusal
    }

    /// Base64 with every `/` escaped takes under twice its bytes.
    fn bounds(&self, content: Content) -> Bounds {
        let limits = self.service.limits();
        let (form, text, files) = match content {
            Content::Json => (None, limits.body_bytes as u64, 0),
            Content::File => (None, limits.file_bytes, 0),
            Content::Chat => {
                (Some(&inline::CHAT), limits.chat_bytes as u64, limits.session_file_bytes)
            }
            Content::A2a => (Some(&inline::A2A), limits.body_bytes as u64, limits.file_bytes),
        };
        Bounds { form, text, total: text + 2 * files }
    }

    fn too_large(&self, content: Content) -> Refusal {
        let limits = self.service.limits();
        match content {
            Content::Json | Content::A2a => Refusal::too_large(("bodyBytes", limits.body_bytes)),
            Content::Chat => Refusal::too_large(("chatBytes", limits.chat_bytes)),
            Content::File => engine::Error::FileTooLarge(limits.file_bytes).into(),
        }
    }

    fn unlifted(&self, why: Unlifted) -> Refusal {
        let limit = self.service.limits().file_bytes;
        match why {
            Unlifted::NotBase64 => Refusal::invalid("a file's data is not Base64"),
            Unlifted::TooLarge => Refusal::new(
                413,
                "file_too_large",
                format!("the message's files together pass the fileBytes limit of {limit} bytes"),
            ),
        }
    }
}
