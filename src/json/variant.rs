//! Hands an enum its variant, written as `"name"` or as `{ "name": content }`.
//!
//! The form is checked once, in [`Variant::close`], and not in the code for each variant.

use serde::de::value::U32Deserializer;
use serde::de::{DeserializeSeed, EnumAccess, Error as _, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::read::{Malformed, Reader, Result, expected};

pub(super) struct Variant<'r, 'de> {
    reader: &'r mut Reader<'de>,
    place: u32,
    /// The text after a name that stood alone. The reader has none meanwhile, so no content is read.
    after_bare: Option<&'de [u8]>,
    is_unit: bool,
}

impl<'r, 'de> Variant<'r, 'de> {
    pub fn new(reader: &'r mut Reader<'de>) -> Self {
        Self { reader, place: 0, after_bare: None, is_unit: false }
    }

    #[inline(never)]
    pub fn open(&mut self, names: &'static [&'static str]) -> Result<()> {
        let reader = &mut *self.reader;
        let is_bare = !reader.eat(b'{');
        reader.name = reader.name()?;
        if !is_bare {
            reader.expect(b':')?;
        }
        let place = names.iter().position(|name| *name == reader.name);
        self.place = place.ok_or_else(|| Malformed::unknown_variant(&reader.name, names))? as u32;
        self.after_bare = is_bare.then(|| std::mem::take(&mut reader.rest));
        Ok(())
    }

    #[inline(never)]
    pub fn close(&mut self) -> Result<()> {
        if let Some(rest) = self.after_bare {
            self.reader.rest = rest;
            return if self.is_unit { Ok(()) } else { Err(expected("an object")) };
        }
        if self.is_unit {
            <()>::deserialize(&mut *self.reader)?;
        }
        self.reader.expect(b'}')
    }

    #[inline(never)]
    pub fn explain(&mut self, error: Malformed) -> Malformed {
        self.after_bare.and_then(|_| self.close().err()).unwrap_or(error)
    }
}

impl<'de> EnumAccess<'de> for &mut Variant<'_, 'de> {
    type Error = Malformed;
    type Variant = Self;

    #[inline(always)]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(U32Deserializer::new(self.place))?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Variant<'_, 'de> {
    type Error = Malformed;

    fn unit_variant(self) -> Result<()> {
        self.is_unit = true;
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        self.reader.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.reader.deserialize_struct("", names, visitor)
    }
}
