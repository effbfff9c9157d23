//! A model request's body on its way out: with its files in it, and counted against the memory
//! budget until it has left.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, stream};
use js_sys::JsString;
use wasm_bindgen::prelude::*;
use web_sys::{ReadableStream, Response};

use super::{bytes, js};
use crate::domain::{Cause, File, Media, markup};
use crate::engine::{self, Failure};
use crate::json;
use crate::protocol::http::Lazy;
use crate::service::memory::{Holder, Pool, Reservation};
use crate::service::splice::{Insert, splice};
use crate::service::{Attempt, Service};

/// A smaller body is handed to the runtime whole, which costs less than a stream.
const STREAMED_BYTES: usize = 256 * 1024;
/// About what a streamed file holds at any moment.
const FILE_BYTES: usize = 768 * 1024;

pub struct Prompt<'a> {
    service: &'a Service,
    holder: Holder,
    /// The stream takes these from here, so that they go when the call ends even if it is unread.
    unsent: Rc<RefCell<Unsent>>,
    /// A file's bytes are no longer in their store.
    has_lost_file: Rc<Cell<bool>>,
}

#[derive(Default)]
struct Unsent {
    held: Vec<Reservation>,
    pieces: Option<Lazy<Vec<u8>>>,
}

/// A body, and its length if it is a stream.
pub struct Outgoing(pub JsValue, pub Option<u64>);

impl<'a> Prompt<'a> {
    /// Waits for the room to build a request of about `bytes`.
    pub async fn reserve(
        service: &'a Service,
        holder: Holder,
        bytes: usize,
    ) -> Result<Self, Failure> {
        let (unsent, has_lost_file) = Default::default();
        let prompt = Self { service, holder, unsent, has_lost_file };
        prompt.hold(Pool::Prompts, bytes).await.map(|()| prompt)
    }

    async fn hold(&self, pool: Pool, bytes: usize) -> Result<(), Failure> {
        let mut held = Reservation::new(self.service, pool, self.holder);
        let taken = held.take(bytes, self.service.limits().silence_ms / 2).await;
        taken.map_err(|refusal| Failure::new(Cause::Memory, &*refusal.message))?;
        self.unsent.borrow_mut().held.push(held);
        Ok(())
    }

    /// The body for `fetch`, or as one string if the model `needs_text`.
    pub async fn body(
        &self,
        mut text: String,
        files: &[Rc<File>],
        attempt: &dyn Attempt,
        needs_text: bool,
    ) -> Result<Outgoing, Failure> {
        let mut inserts = Vec::new();
        for file in files {
            let bytes = attempt.open(file);
            if let Media::Text(encoding, _) = file.media {
                let bytes = bytes.try_concat().await.map_err(|it| unread(&it))?;
                let words = bytes::decode(&bytes, encoding.label()).map_err(|it| unmade(&it))?;
                let quoted = json::encode(&markup::escape(words.into()));
                let escaped = quoted.get(1..quoted.len() - 1).unwrap_or_default();
                text = text.replacen(&*file.secret, escaped, 1);
            } else {
                inserts.push(Insert { marker: file.secret.clone(), length: file.bytes, bytes });
            }
        }
        if inserts.is_empty() && (needs_text || text.len() < STREAMED_BYTES) {
            return Ok(Outgoing(text.into(), None));
        }
        let media: u64 = inserts.iter().map(|insert| insert.length).sum();
        self.hold(
            Pool::Files,
            (media as usize).min(if needs_text { usize::MAX } else { FILE_BYTES }),
        )
        .await?;
        text.shrink_to_fit();
        let (length, pieces) = splice(text, &mut inserts);
        let stream = self.stream(pieces, needs_text).map_err(|it| unmade(&it))?;
        if !needs_text {
            let sized = bytes::sized(&stream, length as f64).map_err(|it| unmade(&it))?;
            return Ok(Outgoing(sized.into(), Some(length)));
        }
        let whole = Response::new_with_opt_readable_stream(Some(&stream)).and_then(|it| it.text());
        let whole = js::settled(whole).await.map_err(|it| self.explain(unmade(&it)))?;
        Ok(Outgoing(whole.unchecked_into::<JsString>().into(), None))
    }

    fn stream(&self, pieces: Lazy<Vec<u8>>, is_copied: bool) -> Result<ReadableStream, JsValue> {
        let (unsent, has_lost_file) = (self.unsent.clone(), self.has_lost_file.clone());
        unsent.borrow_mut().pieces = Some(pieces);
        let pieces = stream::poll_fn(move |cx| {
            let Unsent { held, pieces } = &mut *unsent.borrow_mut();
            let Some(unread) = pieces else { return None.into() };
            let piece = std::task::ready!(unread.poll_next_unpin(cx));
            has_lost_file.set(matches!(piece, Some(Err(engine::Error::NotFound))));
            held.retain(|_| piece.is_some() || is_copied);
            held.iter_mut().for_each(Reservation::renew);
            piece.into()
        });
        super::stream::pieces(self.service.clone(), pieces.boxed_local(), "", u64::MAX)
    }

    /// Gives a function that ends the reservations, for when the model has taken its request.
    pub fn releaser(&self) -> impl Fn() + use<> {
        let unsent = self.unsent.clone();
        move || unsent.borrow_mut().held.clear()
    }

    /// A lost file breaks the request on every try, so it counts as refused and is left out.
    pub fn explain(&self, failure: Failure) -> Failure {
        if self.has_lost_file.get() { unread(&engine::Error::NotFound) } else { failure }
    }
}

impl Drop for Prompt<'_> {
    fn drop(&mut self) {
        self.unsent.take();
    }
}

fn unread(error: &engine::Error) -> Failure {
    match error {
        engine::Error::NotFound => {
            Failure::new(Cause::Rejected, "a file is missing from its store")
        }
        _ => Failure::new(Cause::Outage, "a file could not be read"),
    }
}

fn unmade(error: &JsValue) -> Failure {
    Failure {
        quote: js::describe(error),
        ..Failure::new(Cause::Outage, "a file could not be sent")
    }
}
