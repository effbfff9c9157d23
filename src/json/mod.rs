//! JSON: reading and writing our own types, and carrying what we need not understand.

mod digest;
mod fields;
mod object;
mod read;
mod scan;
mod variant;
mod write;

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use self::digest::{canonical, canonical_digest, digest};
pub use self::object::{Object, Writable, object};
pub use self::read::{Entries, Malformed, Raw, entries, items, parse, parse_bytes, parse_exact};
pub use self::scan::{inexact_number, nests_deeper, unquoted};
pub use self::write::Writer;

/// A JSON value kept as its text, so that it is stored and replayed unchanged.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Json(Rc<RawValue>);

impl Json {
    pub fn parse(text: &str) -> Result<Self, Malformed> {
        parse(text)
    }

    /// One of our own types.
    pub fn of<T: Writable + ?Sized>(value: &T) -> Self {
        Self::encoded(encode(value))
    }

    pub fn empty_object() -> Self {
        object().done()
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn is_object(&self) -> bool {
        self.text().starts_with('{')
    }

    /// An object's fields, in order.
    pub fn fields(&self) -> Entries<'_> {
        entries(self.text()).unwrap_or_default()
    }

    /// An object with the fields of `other` in place of its own.
    pub fn overlaid(&self, other: &Self) -> Self {
        object().merge(other).merge(self).done()
    }

    pub fn without(&self, field: &str) -> Self {
        let rest = self.fields().into_iter().filter(|(name, _)| name != field);
        rest.fold(object(), |all, (name, value)| all.with(&name, &value)).done()
    }

    #[inline(never)]
    fn encoded(text: String) -> Self {
        Self::written(&text)
    }

    /// `text` was written or read by serde, so it parses.
    fn written(text: &str) -> Self {
        Self::parse(text).unwrap_or_else(|_| RawValue::NULL.into())
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Self::from)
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

impl From<Raw<'_>> for Json {
    fn from(raw: Raw) -> Self {
        Self::written(raw.get())
    }
}

/// Serialises one of our own types.
pub fn encode<T: Writable + ?Sized>(value: &T) -> String {
    let mut out = Writer::new();
    value.write(&mut out);
    out.into_text()
}

/// Parses a number from a header or a query. `f64::from_str` would add a second float parser to the
/// bundle.
pub fn number(text: &str) -> Option<f64> {
    text.parse::<u32>().map(f64::from).ok().or_else(|| parse(text).ok())
}

/// Also accepts `1.0`, as sent by clients whose numbers are all floats.
pub fn whole_number(text: &str) -> Option<f64> {
    number(text).filter(|number| number.fract() == 0.0)
}
