//! Hands an object's fields to a struct in the order that it declares them.
//!
//! A derived `Deserialize` has code to read a struct by name and code to read it in order. The
//! second is half the size, and using only that keeps the first out of the bundle. So no struct may
//! use `alias`, and [`parse_exact`](super::parse_exact) stands in for `deny_unknown_fields`.

use std::fmt::Display;

use serde::de::{self, DeserializeSeed, Error as _, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::read::{Malformed, Reader};

pub struct Fields<'r, 'de> {
    reader: &'r mut Reader<'de>,
    names: &'static [&'static str],
    /// How many of them have been asked for.
    asked: usize,
    /// The fields that came before their turn, each with the text from its value on.
    early: Vec<(usize, &'de [u8])>,
    /// Where to go on from, after going back for one of those.
    resume: Option<&'de [u8]>,
    is_closed: bool,
    was_absent: bool,
}

impl<'r, 'de> Fields<'r, 'de> {
    pub fn open(
        reader: &'r mut Reader<'de>,
        names: &'static [&'static str],
    ) -> Result<Self, Malformed> {
        reader.open(b'{')?;
        let (asked, early, resume, is_closed, was_absent) = Default::default();
        Ok(Self { reader, names, asked, early, resume, is_closed, was_absent })
    }

    /// Points the reader at the next field's value. Returns whether the object has one.
    fn seek(&mut self) -> Result<bool, Malformed> {
        let wanted = self.asked;
        (self.asked, self.was_absent) = (wanted + 1, false);
        if let Some((_, value)) = self.early.iter().find(|(place, _)| *place == wanted) {
            self.resume.get_or_insert(self.reader.rest);
            self.reader.rest = value;
            self.reader.name = self.names.get(wanted).copied().unwrap_or_default().into();
            return Ok(true);
        }
        self.reader.rest = self.resume.take().unwrap_or(self.reader.rest);
        self.was_absent = !self.scan(wanted)?;
        Ok(!self.was_absent)
    }

    fn scan(&mut self, wanted: usize) -> Result<bool, Malformed> {
        while !self.is_closed && self.reader.next_field()? {
            let name = &*self.reader.name;
            match self.names.iter().position(|known| *known == name) {
                Some(place) if place == wanted => return Ok(true),
                Some(place) if place < wanted || self.early.iter().any(|it| it.0 == place) => {
                    return Err(Malformed::custom(format_args!("duplicate field `{name}`")));
                }
                Some(place) => self.early.push((place, self.reader.rest)),
                None if self.reader.is_exact => {
                    return Err(Malformed::unknown_field(name, self.names));
                }
                None => {}
            }
            self.reader.skip()?;
        }
        self.is_closed = true;
        Ok(false)
    }

    /// Reads past the end of the object, once the struct has all its fields.
    pub fn close(&mut self) -> Result<(), Malformed> {
        self.seek().map(drop)
    }

    /// A struct says only that it was given too few values.
    pub fn explain(&self, error: Malformed) -> Malformed {
        let last = self.asked.checked_sub(1).and_then(|place| self.names.get(place));
        last.filter(|_| self.was_absent).map_or(error, |name| Malformed::missing_field(name))
    }
}

impl<'de> SeqAccess<'de> for Fields<'_, 'de> {
    type Error = Malformed;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Malformed> {
        if self.seek()? {
            seed.deserialize(&mut *self.reader).map(Some)
        } else {
            Ok(seed.deserialize(Absent).ok())
        }
    }
}

/// Reads as `None`, and fails as anything else, so that the field's default is used.
#[derive(Debug, thiserror::Error)]
#[error("absent")]
struct Absent;

impl de::Error for Absent {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

impl<'de> Deserializer<'de> for Absent {
    type Error = Self;

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self> {
        Err(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self> {
        visitor.visit_none()
    }
}
