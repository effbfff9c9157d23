//! Large responses, read from a session no faster than their client and the memory budget allow.

use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, stream};

use super::access::CallerSession;
use super::driver::Driver;
use super::reader::ReaderSlot;
use crate::domain::Caller;
use crate::engine::{self, LogError, PAGE_BYTES, SessionView};
use crate::hooks::Access;
use crate::protocol::http::{Body, Lazy, Refusal};
use crate::protocol::pages::{Pages, Piece};
use crate::protocol::stream::SLICE_BYTES;
use crate::service::memory::{PATIENCE_MS, Pool, Reservation, SMALL_BYTES};

struct Pagination {
    driver: Rc<Driver>,
    caller: Rc<Caller>,
    pages: Pages,
    separator: &'static str,
    /// Whether the caller may read the element that is being written.
    is_allowed: bool,
    is_done: bool,
}

/// `pages` as a body, without the tasks that `caller` may not read. One that takes more than a page
/// counts as a reader.
pub async fn body(
    driver: &Rc<Driver>,
    caller: &Rc<Caller>,
    open: &dyn Fn(SessionView) -> engine::Result<Pages>,
) -> Result<Body, Refusal> {
    let mut held = Reservation::new(&driver.service, Pool::Responses, (&**caller).into());
    if held.try_take(PAGE_BYTES).is_err() {
        // A small body never waits.
        if let Some(whole) = Pagination::new(driver, caller, open)?.page(SMALL_BYTES).await? {
            return Ok(Body::Json(whole));
        }
        held.take(PAGE_BYTES, PATIENCE_MS).await?;
    }
    let mut it = Pagination::new(driver, caller, open)?;
    let first = it.next().await?;
    if it.is_done && first.len() <= SLICE_BYTES {
        return Ok(Body::Json(first));
    }
    let slot = ReaderSlot::take(&it.driver, &it.caller)?;
    let rest = stream::try_unfold((it, slot), async |(mut it, slot)| {
        Ok(if it.is_done { None } else { Some((it.next().await?.into_bytes(), (it, slot))) })
    });
    Ok(Body::Pieces(paced(held, first.into_bytes(), rest.boxed_local())))
}

impl Pagination {
    fn new(
        driver: &Rc<Driver>,
        caller: &Rc<Caller>,
        open: &dyn Fn(SessionView) -> engine::Result<Pages>,
    ) -> engine::Result<Self> {
        let (pages, driver, caller) = (driver.read(open)?, driver.clone(), caller.clone());
        Ok(Self { driver, caller, pages, separator: "", is_allowed: true, is_done: false })
    }

    async fn next(&mut self) -> engine::Result<String> {
        self.page(usize::MAX).await.map(Option::unwrap_or_default)
    }

    /// The next page, unless it passes `most_bytes`.
    async fn page(&mut self, most_bytes: usize) -> engine::Result<Option<String>> {
        // `authorize` is asked afresh for each page, since a download may be slow.
        let session = CallerSession::internal(&self.driver, self.caller.clone());
        let mut page = std::mem::take(&mut self.pages.start);
        while page.len() < PAGE_BYTES {
            let Some(pieces) = self.driver.read(|view| self.pages.pager.next(view))? else {
                self.is_done = true;
                return Ok(Some(page + self.pages.end));
            };
            if page.len() + pieces.iter().map(Piece::bytes).sum::<usize>() > most_bytes {
                return Ok(None);
            }
            for piece in pieces {
                let (separator, text) = match piece {
                    Piece::More(text) => ("", text),
                    Piece::Element(task, text) => {
                        self.is_allowed = match task {
                            Some(task) => session.may(task, Access::Read).await?,
                            None => true,
                        };
                        (self.separator, text)
                    }
                };
                if self.is_allowed {
                    page.extend([separator, &text]);
                    self.separator = ",";
                }
            }
        }
        Ok(Some(page).filter(|page| page.len() <= most_bytes))
    }
}

struct Pacer {
    held: Reservation,
    piece: Vec<u8>,
    sent: usize,
    rest: Lazy<Vec<u8>>,
}

/// `first` and then `rest`, in slices. Each piece waits for room, and counts until it is all taken.
pub fn paced(mut held: Reservation, mut first: Vec<u8>, rest: Lazy<Vec<u8>>) -> Lazy<Vec<u8>> {
    first.shrink_to_fit();
    held.set(first.len());
    let pacer = Pacer { held, piece: first, sent: 0, rest };
    stream::try_unfold(pacer, async |mut it| Ok(it.next().await?.zip(Some(it)))).boxed_local()
}

impl Pacer {
    async fn next(&mut self) -> engine::Result<Option<Vec<u8>>> {
        if self.sent == self.piece.len() {
            (self.piece, self.sent) = (Vec::new(), 0);
            // The stream's own lifetime ends this wait.
            let taken = self.held.take(PAGE_BYTES, u64::MAX).await;
            taken.map_err(|it| LogError::Storage(it.message.to_string()))?;
            let Some(piece) = self.rest.try_next().await? else { return Ok(None) };
            self.piece = piece;
            self.piece.shrink_to_fit();
        }
        self.held.set(self.piece.len());
        let from = self.sent;
        self.sent = self.piece.len().min(from + SLICE_BYTES);
        Ok(self.piece.get(from..self.sent).map(Vec::from))
    }
}
