//! Puts files into JSON as Base64 while it is sent, so that they are never in memory whole.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, stream};

use crate::protocol::http::Lazy;

/// The most text in one piece.
const PIECE_BYTES: usize = 64 * 1024;

/// Bytes that go where a text has `marker`, which no outside text can hold.
pub struct Insert {
    pub marker: String,
    pub length: u64,
    pub bytes: Lazy<Vec<u8>>,
}

struct Splicer {
    text: String,
    sent: usize,
    /// With their places in `text`, last first.
    inserts: Vec<(usize, Insert)>,
    /// The bytes of the current insert that do not yet make a group of three.
    carried: Vec<u8>,
}

/// `text` in pieces, and its length. It takes those of `inserts` whose markers it has.
pub fn splice(text: String, inserts: &mut Vec<Insert>) -> (u64, Lazy<Vec<u8>>) {
    let (mut length, mut placed) = (text.len() as u64, Vec::<(usize, Insert)>::new());
    for insert in std::mem::take(inserts) {
        let mut places = text.match_indices(&*insert.marker).map(|(at, _)| at);
        match places.find(|at| placed.iter().all(|(taken, _)| taken != at)) {
            Some(at) => {
                length = length - insert.marker.len() as u64 + insert.length.div_ceil(3) * 4;
                placed.insert(placed.partition_point(|(later, _)| *later > at), (at, insert));
            }
            None => inserts.push(insert),
        }
    }
    let splicer = Splicer { text, sent: 0, inserts: placed, carried: Vec::new() };
    let pieces = stream::try_unfold(splicer, async |mut it| Ok(it.next().await?.zip(Some(it))));
    (length, pieces.boxed_local())
}

impl Splicer {
    async fn next(&mut self) -> crate::engine::Result<Option<Vec<u8>>> {
        let (at, insert) = match self.inserts.last_mut() {
            Some((at, insert)) => (*at, Some(insert)),
            None => (self.text.len(), None),
        };
        if self.sent < at {
            let from = self.sent;
            self.sent = at.min(from + PIECE_BYTES);
            return Ok(self.text.as_bytes().get(from..self.sent).map(Vec::from));
        }
        let Some(insert) = insert else { return Ok(None) };
        let whole = match insert.bytes.next().await.transpose()? {
            Some(chunk) => {
                self.carried.extend(chunk);
                self.carried.len() / 3 * 3
            }
            None => {
                self.sent += insert.marker.len();
                self.inserts.pop();
                self.carried.len()
            }
        };
        Ok(Some(STANDARD.encode(self.carried.drain(..whole).as_slice()).into_bytes()))
    }
}
