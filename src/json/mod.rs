//! JSON that is carried rather than understood.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// How deep a recursion over JSON may go. It is serde_json's own bound.
const DEEPEST: usize = 128;

/// A JSON value kept as its text, so that it is stored and replayed unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Rc<RawValue>);

impl Json {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(|raw| Self(raw.into()))
    }

    pub fn string(text: &str) -> Self {
        Self(serde_json::value::to_raw_value(text).unwrap_or_default().into())
    }

    pub fn empty_object() -> Self {
        object().done()
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl From<&RawValue> for Json {
    fn from(raw: &RawValue) -> Self {
        Self(raw.to_owned().into())
    }
}

/// An object that is written field by field, for shapes that depend on much.
#[derive(Default)]
pub struct Object {
    names: BTreeSet<String>,
    fields: String,
}

pub fn object() -> Object {
    Object::default()
}

impl Object {
    pub fn with<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Self {
        self.push(name, &encode(value))
    }

    pub fn maybe<T: Serialize + ?Sized>(self, name: &str, value: Option<&T>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// Adds a field unless it is there already.
    pub fn or<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Self {
        if self.names.contains(name) { self } else { self.with(name, value) }
    }

    /// Adds the fields of `other`.
    pub fn merge(self, other: &Json) -> Self {
        entries(other.text())
            .into_iter()
            .flatten()
            .fold(self, |all, (name, value)| all.or(&name, value))
    }

    pub fn done(self) -> Json {
        // Each field was written by serde, so the whole parses.
        Json(RawValue::from_string(self.into_text()).unwrap_or_default().into())
    }

    pub fn into_text(self) -> String {
        format!("{{{}}}", self.fields)
    }

    fn push(mut self, name: &str, value: &str) -> Self {
        self.fields.extend([
            if self.names.is_empty() { "" } else { "," },
            &encode(name),
            ":",
            value,
        ]);
        self.names.insert(name.to_owned());
        self
    }
}

/// An object's fields in the order that they were written; nothing, if `text` is not an object.
pub fn entries(text: &str) -> Option<Vec<(String, &RawValue)>> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(String, &'de RawValue)>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    serde_json::Deserializer::from_str(text).deserialize_map(Entries).ok()
}

/// An array's items, one at a time, since a list of them can be several times the size of its text.
/// Anything else has none.
pub fn items(array: &RawValue) -> impl Iterator<Item = &RawValue> {
    let mut rest = array.get().strip_prefix('[').unwrap_or_default();
    std::iter::from_fn(move || {
        let item = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?;
        // A comma follows it, or the closing bracket.
        rest = rest.trim_start().strip_prefix(item.get())?.trim_start().get(1..)?;
        Some(item)
    })
}

/// Serialises one of our own types.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> String {
    // Writing to a string fails only for a map with keys that are not strings, and we have none.
    serde_json::to_string(value).unwrap_or_default()
}

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// SHA-256 over canonical JSON (RFC 8785), in hex.
pub fn canonical_digest(value: &impl Serialize) -> serde_json::Result<String> {
    let json = Json::of(value)?;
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
        let (text, failed) = (self.0.get(), ser::Error::custom);
        if text.starts_with('[') {
            out.collect_seq(items(self.0).map(Self))
        } else if text.starts_with('{') {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(failed)?;
            out.collect_map(fields.into_iter().map(|(name, value)| (name, Self(value))))
        } else {
            serde_json::from_str::<Value>(text).map_err(failed)?.serialize(out)
        }
    }
}

/// The bytes of a JSON text, with each string emptied to its opening quote.
fn structure(text: &str) -> impl Iterator<Item = u8> {
    let mut bytes = text.bytes();
    std::iter::from_fn(move || {
        let byte = bytes.next()?;
        while byte == b'"' && bytes.find(|inner| matches!(inner, b'"' | b'\\'))? == b'\\' {
            bytes.next();
        }
        Some(byte)
    })
}

/// Whether `text` nests deeper than `limit`, found without building anything.
pub fn nests_deeper(text: &str, limit: usize) -> bool {
    let mut depth = 0_usize;
    structure(text).any(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}

/// The first number in `text` that JavaScript would silently turn into another whole number, or
/// into infinity.
pub fn inexact_number(text: &str) -> Option<String> {
    let structure: String = structure(text).map(char::from).collect();
    structure
        .split(|c: char| !c.is_ascii_alphanumeric() && !".+-".contains(c))
        .find(|token| {
            let whole = token.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            token.parse::<f64>().is_ok_and(|number| {
                number.is_infinite() || whole && number.abs() >= (1_u64 << 53) as f64
            })
        })
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_inside_strings_do_not_nest() {
        assert!(!nests_deeper(r#"{"a":"[[[\"[[[\\","b":[1]}"#, 2));
        assert!(nests_deeper(r#"{"a":"\\","b":[[1]]}"#, 2));
    }

    #[test]
    fn finds_numbers_that_would_be_rounded() {
        let exact = r#"{"a":9007199254740991,"b":"9007199254740993","c":1.5e300,"d":true}"#;
        assert_eq!(inexact_number(exact), None);
        assert_eq!(inexact_number("[1,-9007199254740993]").as_deref(), Some("-9007199254740993"));
        assert_eq!(inexact_number(r#"{"a":1e999}"#).as_deref(), Some("1e999"));
    }
}
