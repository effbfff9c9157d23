//! Bytes that JavaScript holds, and that cross into wasm only a chunk at a time.

use std::any::Any;

use futures::{StreamExt, stream};
use js_sys::{Array, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::ReadableStream;

use super::js;
use crate::engine;
use crate::protocol::http::{Bytes, Lazy};
use crate::protocol::inline::Spool;
use crate::service::memory::PATIENCE_MS;

/// A spool keeps this much in wasm, so that a small body never leaves it.
const BUFFER_BYTES: usize = 64 * 1024;

#[wasm_bindgen(module = "/src/host/bytes.js")]
extern "C" {
    #[wasm_bindgen(js_name = streamOf, catch)]
    fn stream_of_source(source: &JsValue) -> Result<ReadableStream, JsValue>;
    #[wasm_bindgen(catch)]
    pub fn sized(stream: &ReadableStream, length: f64) -> Result<ReadableStream, JsValue>;
    #[wasm_bindgen(catch)]
    pub fn decode(bytes: &[u8], encoding: &str) -> Result<String, JsValue>;
    #[wasm_bindgen(js_name = deleteAll)]
    pub fn delete_all(bucket: &JsValue, prefix: &str) -> Promise;

    pub type ChunkReader;
    #[wasm_bindgen(constructor, catch)]
    pub fn new(source: &JsValue) -> Result<ChunkReader, JsValue>;
    #[wasm_bindgen(method)]
    fn next(this: &ChunkReader, patience_ms: f64, most_bytes: f64) -> Promise;
    #[wasm_bindgen(method, catch)]
    fn cancel(this: &ChunkReader) -> Result<(), JsValue>;
    #[wasm_bindgen(method)]
    pub fn discard(this: &ChunkReader) -> Promise;
}

impl ChunkReader {
    /// None at the end.
    pub async fn read(&self, most_bytes: u64) -> engine::Result<Option<Vec<u8>>> {
        let chunk = self.next(PATIENCE_MS as f64, most_bytes as f64);
        let chunk = js::settled(Ok(chunk)).await.map_err(|_| cut_off())?;
        Ok(Some(chunk.unchecked_into::<Uint8Array>().to_vec()).filter(|it| !it.is_empty()))
    }
}

struct Cancelling(ChunkReader);

impl Drop for Cancelling {
    fn drop(&mut self) {
        let _ = self.0.cancel();
    }
}

pub fn cut_off() -> engine::Error {
    engine::Error::Unfit("the body was cut off".into())
}

/// A stream, a `Response`, a `Blob` or a list of chunks, as a stream.
pub fn stream_of(body: &dyn Any) -> Result<ReadableStream, JsValue> {
    let response = body.downcast_ref::<web_sys::Response>().map(AsRef::as_ref);
    stream_of_source(body.downcast_ref().or(response).unwrap_or(&JsValue::NULL))
}

pub fn chunks(body: &dyn Any) -> Lazy<Vec<u8>> {
    let reader = stream_of(body).and_then(|it| ChunkReader::new(&it)).ok().map(Cancelling);
    let next = async |reader: Option<Cancelling>| {
        Ok(reader.as_ref().ok_or_else(cut_off)?.0.read(u64::MAX).await?.zip(Some(reader)))
    };
    stream::try_unfold(reader, next).boxed_local()
}

#[derive(Default)]
pub struct JsSpool {
    spilled: Option<Array>,
    buffer: Vec<u8>,
    length: u64,
}

impl Spool for JsSpool {
    fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.buffer.extend(bytes);
        if self.buffer.len() >= BUFFER_BYTES {
            self.spill();
        }
    }

    fn bytes(&self) -> u64 {
        self.length
    }
}

impl JsSpool {
    fn spill(&mut self) {
        let buffer = std::mem::take(&mut self.buffer);
        self.spilled.get_or_insert_default().push(&Uint8Array::from(&*buffer));
    }

    pub fn into_vec(self) -> Vec<u8> {
        let Some(spilled) = self.spilled else { return self.buffer };
        let mut all = Vec::with_capacity(self.length as usize);
        spilled.iter().for_each(|it| all.extend(it.unchecked_into::<Uint8Array>().to_vec()));
        all.extend(self.buffer);
        all
    }

    pub fn into_bytes(mut self) -> Bytes {
        self.spill();
        Bytes { length: self.length, body: Box::new(JsValue::from(self.spilled)) }
    }
}
