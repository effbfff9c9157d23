//! Digests of text, and of JSON however it is spaced and ordered.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer, ser};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{Json, items, nests_deeper, parse};

/// How deep a recursion over JSON may go. It is serde_json's own bound.
const DEEPEST: usize = 128;

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// SHA-256 over canonical JSON (RFC 8785), in hex.
pub fn canonical_digest(value: &impl Serialize) -> serde_json::Result<String> {
    digest_of(&Json::of(value))
}

#[inline(never)]
fn digest_of(json: &Json) -> serde_json::Result<String> {
    if nests_deeper(json.text(), DEEPEST) {
        return Err(ser::Error::custom("it nests too deeply"));
    }
    serde_json_canonicalizer::to_string(&Unfolding(&json.0)).map(|text| digest(&text))
}

/// JSON that is parsed a level at a time as it is written out. A whole tree of `Value`s can take a
/// hundred times the room of its text, so that one request would fill the isolate.
struct Unfolding<'a>(&'a RawValue);

impl Serialize for Unfolding<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let text = self.0.get();
        if text.starts_with('[') {
            out.collect_seq(items(self.0).map(Self))
        } else if text.starts_with('{') {
            let fields: BTreeMap<String, &RawValue> = parse(text).map_err(ser::Error::custom)?;
            out.collect_map(fields.into_iter().map(|(name, value)| (name, Self(value))))
        } else {
            // serde_json's errors say which number or escape is at fault.
            let leaf = serde_json::from_slice::<Value>(text.as_bytes());
            leaf.map_err(ser::Error::custom)?.serialize(out)
        }
    }
}
