//! Reads JSON into our own types.
//!
//! serde_json's deserializer is compiled afresh into each type that it reads, twice over for a
//! struct. This one walks the brackets once for all of them, and leaves strings, numbers
//! and whatever is skipped or carried to serde_json.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::value::StrDeserializer;
use serde::de::{
    self, DeserializeSeed, Expected, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor,
};
use serde::{Deserialize, Deserializer};
use serde_json::de::SliceRead;
use serde_json::value::RawValue;

use super::fields::{Absent, Fields};
use super::variant::Variant;
use crate::text;

pub(super) type Result<T> = std::result::Result<T, Malformed>;

const ANOTHER_KIND: &str = "another kind of value";
const HALF_CHARACTER: &str = "a string holds half of a surrogate pair";

/// Why some text is not the JSON that was expected.
#[derive(Debug, thiserror::Error)]
#[error("{}{}", .0.problem, .0.place)]
pub struct Malformed(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    problem: String,
    place: String,
    at: usize,
}

impl Malformed {
    /// The byte offset of the error. Unlike the message, it quotes nothing.
    pub fn at(&self) -> usize {
        self.0.at
    }

    pub fn is_half_character(&self) -> bool {
        self.0.problem == HALF_CHARACTER
    }

    fn new(problem: String) -> Self {
        Self(Box::new(Details { problem, ..Details::default() }))
    }
}

impl de::Error for Malformed {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem.to_string())
    }

    // These leave out serde's sentence for each type, which names only Rust's words for it.
    fn invalid_length(_: usize, _: &dyn Expected) -> Self {
        expected("more values")
    }

    fn invalid_type(_: Unexpected, _: &dyn Expected) -> Self {
        expected(ANOTHER_KIND)
    }

    fn invalid_value(_: Unexpected, _: &dyn Expected) -> Self {
        expected("a value in range")
    }
}

pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    parse_bytes(text.as_bytes())
}

/// [`parse`], for text that need not be UTF-8 where `T` asks for bytes.
pub fn parse_bytes<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    whole(bytes, false)
}

/// [`parse`], refusing any field that its struct lacks.
pub fn parse_exact<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    whole(text.as_bytes(), true)
}

#[inline(never)]
fn whole<'a, T: Deserialize<'a>>(bytes: &'a [u8], is_exact: bool) -> Result<T> {
    let mut reader = Reader::new(bytes);
    reader.is_exact = is_exact;
    match T::deserialize(&mut reader) {
        Ok(value) => reader.finish().map(|()| value),
        Err(error) => Err(reader.explain(error)),
    }
}

/// A value within some text that has been read, and so is known to be JSON.
#[derive(Clone, Copy, Debug)]
pub struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub fn get(self) -> &'a str {
        self.0
    }
}

/// An object's fields, in the order that they were written.
pub type Entries<'a> = Vec<(Cow<'a, str>, Raw<'a>)>;

/// None if `text` is not an object.
pub fn entries(text: &str) -> Option<Entries<'_>> {
    let (mut reader, mut entries) = (Reader::new(text.as_bytes()), Vec::new());
    let at = |reader: &Reader| text.len() - reader.rest.len();
    reader.open(b'{').ok()?;
    while reader.next_field().ok()? {
        reader.peek();
        let start = at(&reader);
        // A `RawValue` would scan the value twice.
        reader.skip().ok()?;
        entries.push((std::mem::take(&mut reader.name), Raw(text.get(start..at(&reader))?)));
    }
    reader.end().ok().map(|()| entries)
}

/// An array's items, one at a time, since a list of them can be several times the size of its text.
/// Anything else has none.
pub fn items(array: &RawValue) -> impl Iterator<Item = &RawValue> {
    let mut reader = Reader::new(array.get().as_bytes());
    let is_array = reader.open(b'[').is_ok();
    std::iter::from_fn(move || is_array.then(|| reader.next_element().ok()?)?)
}

#[derive(Default)]
pub(super) struct Reader<'a> {
    all: &'a [u8],
    pub rest: &'a [u8],
    /// A bracket has just opened, so no comma is due.
    opened: bool,
    /// The name of the field or variant that is being read.
    pub name: Cow<'a, str>,
    /// A field that its struct lacks is refused.
    pub is_exact: bool,
    /// The fields that came before their turn in each open struct: the place of each, and the text
    /// from its value on.
    pub early: Vec<(usize, &'a [u8])>,
    /// What went wrong in the innermost open struct.
    pub failure: Option<Malformed>,
}

impl<'a> Reader<'a> {
    #[inline(never)]
    fn new(all: &'a [u8]) -> Self {
        Self { all, rest: all, ..Self::default() }
    }

    pub fn skip(&mut self) -> Result<()> {
        self.leaf().map(|IgnoredAny| ())
    }

    fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.rest.split_off_first().is_some()
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        let what = match byte {
            _ if self.eat(byte) => return Ok(()),
            b'{' => "an object",
            b'[' => "a list",
            _ => "fewer values",
        };
        Err(expected(what))
    }

    pub fn open(&mut self, bracket: u8) -> Result<()> {
        self.opened = true;
        self.expect(bracket)
    }

    /// Steps to the next value, or else past the closing bracket.
    fn more(&mut self, closing: u8) -> Result<bool> {
        match std::mem::take(&mut self.opened) {
            _ if self.eat(closing) => Ok(false),
            true => Ok(true),
            false => self.expect(b',').map(|()| true),
        }
    }

    pub fn next_field(&mut self) -> Result<bool> {
        if !self.more(b'}')? {
            self.name = Cow::default();
            return Ok(false);
        }
        self.name = self.name()?;
        self.expect(b':').map(|()| true)
    }

    #[inline(never)]
    fn null(&mut self) -> bool {
        self.peek();
        self.rest.strip_prefix(b"null").map(|rest| self.rest = rest).is_some()
    }

    /// A fast path for [`string`](Self::string), for names, which seldom have escapes.
    pub fn name(&mut self) -> Result<Cow<'a, str>> {
        if let [b'"', inside @ ..] = self.rest
            && let Some(end) = inside.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
            && let Some((name, [b'"', rest @ ..])) = inside.split_at_checked(end)
            && let Ok(name) = str::from_utf8(name)
        {
            self.rest = rest;
            return Ok(name.into());
        }
        self.string()
    }

    fn string(&mut self) -> Result<Cow<'a, str>> {
        #[derive(Deserialize)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

        if self.peek() != Some(b'"') {
            return Err(expected("a string"));
        }
        // Any other error is a syntax error, which `explain` reports instead.
        self.leaf().map(|Text(text)| text).map_err(|_| Malformed::new(HALF_CHARACTER.into()))
    }

    #[inline(never)]
    fn scalar<T: Deserialize<'a>>(&mut self, what: &str) -> Result<T> {
        self.leaf().map_err(|_| expected(what))
    }

    fn leaf<T: Deserialize<'a>>(&mut self) -> Result<T> {
        self.hand_over(|json| T::deserialize(json))
    }

    /// Has serde_json read the next value.
    fn hand_over<T>(
        &mut self,
        read: impl FnOnce(&mut serde_json::Deserializer<SliceRead<'a>>) -> serde_json::Result<T>,
    ) -> Result<T> {
        let mut json = serde_json::Deserializer::from_slice(self.rest);
        let value = read(&mut json).map_err(|_| expected(ANOTHER_KIND))?;
        let length = json.into_iter::<IgnoredAny>().byte_offset();
        self.rest = self.rest.get(length..).unwrap_or_default();
        Ok(value)
    }

    fn end(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(expected("nothing more")))
    }

    #[inline(never)]
    fn finish(&mut self) -> Result<()> {
        self.end().map_err(|error| self.explain(error))
    }

    /// Adds the position to an error. For a syntax error, uses serde_json's message instead.
    fn explain(&self, Malformed(mut details): Malformed) -> Malformed {
        details.at = self.all.len().saturating_sub(self.rest.len());
        match serde_json::from_slice::<IgnoredAny>(self.all) {
            Err(syntax) => details.problem = syntax.to_string(),
            Ok(_) if self.name.is_empty() => {}
            Ok(_) => details.place = format!(", near `{}`", text::brief(&self.name, 80)),
        }
        Malformed(details)
    }
}

pub(super) fn expected(what: &str) -> Malformed {
    Malformed::new(format!("expected {what}"))
}

macro_rules! scalars {
    ($($($method:ident)+ => $visit:ident, $what:literal;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.scalar($what)?)
        }
    )+)+};
}

/// A method that is inlined has one caller for each type, which would otherwise copy its result.
impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Malformed;

    scalars! {
        deserialize_bool => visit_bool, "true or false";
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
            => visit_u64, "a whole number that is not negative";
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
            => visit_i64, "a whole number";
        deserialize_f32 deserialize_f64 => visit_f64, "a number";
    }

    serde::forward_to_deserialize_any! { char byte_buf unit_struct identifier }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.hand_over(|json| json.deserialize_any(visitor))
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.hand_over(|json| json.deserialize_bytes(visitor))
    }

    /// This is how a `RawValue` asks for its text.
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.hand_over(|json| json.deserialize_newtype_struct(name, visitor))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.string()? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.null() { visitor.visit_unit() } else { Err(expected("null")) }
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline(always)]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.open(b'[')?;
        visitor.visit_seq(self)
    }

    /// A tuple's visitor stops short of the closing bracket.
    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        let tuple = self.deserialize_seq(visitor)?;
        self.expect(b']').map(|()| tuple)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.open(b'{')?;
        visitor.visit_map(self)
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut fields = Fields::new(self, names);
        if names.is_empty() {
            fields.close_if_done().map_err(|Absent| fields.explain())?;
        }
        visitor.visit_seq(&mut fields).map_err(|Absent| fields.explain())
    }

    #[inline(always)]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut variant = Variant::new(self);
        variant.open(names)?;
        match visitor.visit_enum(&mut variant) {
            Ok(value) => variant.close().map(|()| value),
            Err(error) => Err(variant.explain(error)),
        }
    }
}

impl<'de> SeqAccess<'de> for Reader<'de> {
    type Error = Malformed;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.more(b']')? { seed.deserialize(self).map(Some) } else { Ok(None) }
    }
}

impl<'de> MapAccess<'de> for Reader<'de> {
    type Error = Malformed;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.next_field()? {
            return Ok(None);
        }
        seed.deserialize(StrDeserializer::new(&self.name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }
}
