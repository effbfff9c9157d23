//! Hands an object's fields to a struct in the order that it declares them.
//!
//! A derived `Deserialize` has code to read a struct by name and code to read it in order. The
//! second is half the size, and using only that keeps the first out of the bundle. So no struct may
//! use `alias`, and [`parse_exact`](super::parse_exact) stands in for `deny_unknown_fields`.
//!
//! The struct is told only that a field failed, and the error waits in the reader. Reading the last
//! field also reads past the object's end. So a struct has no code to carry an error or to undo itself.

use std::fmt::Display;

use serde::de::{self, DeserializeSeed, Error as _, Expected, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::read::{Malformed, Reader, expected};

/// It owns nothing, so that no struct has code to drop it.
pub(super) struct Fields<'r, 'de> {
    reader: &'r mut Reader<'de>,
    names: &'static [&'static str],
    /// How many of them have been asked for.
    asked: usize,
    /// How many of the reader's early fields belong to the objects around this one.
    outer: usize,
    /// Where to go on from, after going back for an early field.
    resume: Option<&'de [u8]>,
    is_closed: bool,
    was_absent: bool,
}

impl<'r, 'de> Fields<'r, 'de> {
    #[inline(never)]
    pub fn new(reader: &'r mut Reader<'de>, names: &'static [&'static str]) -> Self {
        let outer = reader.early.len();
        Self { reader, names, asked: 0, outer, resume: None, is_closed: false, was_absent: false }
    }

    /// Points the reader at the next field's value. Returns whether the object has one.
    #[inline(never)]
    fn seek(&mut self) -> Result<bool, Absent> {
        let wanted = self.asked;
        (self.asked, self.was_absent) = (wanted + 1, false);
        if let Some(value) = self.early(wanted) {
            self.resume.get_or_insert(self.reader.rest);
            self.reader.rest = value;
            self.reader.name = self.names.get(wanted).copied().unwrap_or_default().into();
            return Ok(true);
        }
        self.reader.rest = self.resume.take().unwrap_or(self.reader.rest);
        self.was_absent = !self.scan(wanted).map_err(|error| self.fail(error))?;
        if self.was_absent && self.asked >= self.names.len() {
            self.reader.early.truncate(self.outer);
        }
        Ok(!self.was_absent)
    }

    fn early(&self, place: usize) -> Option<&'de [u8]> {
        self.reader.early.get(self.outer..)?.iter().find(|it| it.0 == place).map(|it| it.1)
    }

    fn scan(&mut self, wanted: usize) -> Result<bool, Malformed> {
        if wanted == 0 {
            self.reader.open(b'{')?;
        }
        while !self.is_closed && self.reader.next_field()? {
            let name = &*self.reader.name;
            match self.names.iter().position(|known| *known == name) {
                Some(place) if place == wanted => return Ok(true),
                Some(place) if place < wanted || self.early(place).is_some() => {
                    return Err(Malformed::custom(format_args!("duplicate field `{name}`")));
                }
                Some(place) => self.reader.early.push((place, self.reader.rest)),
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

    #[inline(never)]
    fn fail(&mut self, error: Malformed) -> Absent {
        self.reader.failure = Some(error);
        Absent
    }

    /// Reads past the end of the object, if the struct has all its fields.
    #[inline(never)]
    pub fn close_if_done(&mut self) -> Result<(), Absent> {
        if self.asked == self.names.len() { self.seek().map(drop) } else { Ok(()) }
    }

    /// Why the struct gave up. It says only that it was given too few values.
    #[inline(never)]
    pub fn explain(&mut self) -> Malformed {
        self.reader.early.truncate(self.outer);
        let last = self.asked.checked_sub(1).and_then(|place| self.names.get(place));
        match (self.reader.failure.take(), last) {
            (Some(failure), _) => failure,
            (None, Some(name)) if self.was_absent => Malformed::missing_field(name),
            (None, _) => expected("a value in range"),
        }
    }
}

/// For a reference, since serde's own forwarding would be compiled for each type of field.
impl<'de> SeqAccess<'de> for &mut Fields<'_, 'de> {
    type Error = Absent;

    #[inline(never)]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Absent> {
        if !self.seek()? {
            return Ok(seed.deserialize(Absent).ok());
        }
        match seed.deserialize(&mut *self.reader) {
            Ok(value) => self.close_if_done().map(|()| Some(value)),
            Err(error) => Err(self.fail(error)),
        }
    }
}

/// Reads as `None`, and fails as anything else, so that the field's default is used.
#[derive(Debug, thiserror::Error)]
#[error("absent")]
pub(super) struct Absent;

impl de::Error for Absent {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }

    fn invalid_length(_: usize, _: &dyn Expected) -> Self {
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
