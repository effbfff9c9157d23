//! Digests, and the canonical form (RFC 8785) that makes equal JSON hash alike.
//!
//! The crates for that form build a tree, which can take a hundred times the room of its text, so that
//! one request would fill the isolate. This reads a level at a time, and is fuzzed against one of them.

use std::collections::BinaryHeap;

use serde::Serialize;
use serde::de::Error;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::read::Result;
use super::{Malformed, encode, entries, items, nests_deeper, parse};

/// How deep a recursion over JSON may go. It is serde_json's own bound.
const DEEPEST: usize = 128;

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub fn canonical_digest(value: &impl Serialize) -> Result<String> {
    canonical(&encode(value)).map(|text| digest(&text))
}

pub fn canonical(text: &str) -> Result<String> {
    if nests_deeper(text, DEEPEST) {
        return Err(Malformed::custom("it nests too deeply"));
    }
    let mut out = String::new();
    write(text.trim(), &mut out).map(|()| out)
}

fn write(text: &str, out: &mut String) -> Result<()> {
    let separate = |out: &mut String| out.extend((!out.ends_with(['[', '{'])).then_some(','));
    match text.bytes().next() {
        Some(b'[') => {
            out.push('[');
            for item in items(parse::<&RawValue>(text)?) {
                separate(out);
                write(item.get(), out)?;
            }
            out.push(']');
        }
        Some(b'{') => {
            let fields =
                entries(text).ok_or_else(|| Malformed::custom("an object cannot be read"))?;
            let keys = fields.iter().enumerate();
            let keys = keys.map(|(place, (name, _))| (Vec::from_iter(name.encode_utf16()), place));
            let keys = BinaryHeap::from_iter(keys).into_sorted_vec();
            out.push('{');
            // Of a repeated name, the last counts.
            for repeats in keys.chunk_by(|a, b| a.0 == b.0) {
                let Some((name, value)) = repeats.last().and_then(|it| fields.get(it.1)) else {
                    continue;
                };
                separate(out);
                out.extend([&encode(&**name), ":"]);
                write(value.get(), out)?;
            }
            out.push('}');
        }
        Some(b'"') => out.push_str(&encode(&parse::<String>(text)?)),
        _ if matches!(text, "true" | "false" | "null") => out.push_str(text),
        _ => out.push_str(ryu_js::Buffer::new().format(parse::<f64>(text)?)),
    }
    Ok(())
}
