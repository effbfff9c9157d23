//! An object that is written field by field, for shapes too dynamic to derive.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Json, Raw, entries, write};

pub struct Object {
    /// The JSON so far, without the closing brace.
    text: Vec<u8>,
}

/// What a field can hold. An object or a raw value goes in as it is, without being read again.
pub trait Writable {
    fn write(&self, out: &mut Vec<u8>);
}

impl<T: Serialize + ?Sized> Writable for T {
    fn write(&self, out: &mut Vec<u8>) {
        write(out, self);
    }
}

impl Writable for Object {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.text);
        out.push(b'}');
    }
}

impl Writable for Raw<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.get().as_bytes());
    }
}

pub fn object() -> Object {
    let mut text = Vec::with_capacity(128);
    text.push(b'{');
    Object { text }
}

impl Object {
    pub fn with<T: Writable + ?Sized>(mut self, name: &str, value: &T) -> Self {
        value.write(self.begin(name));
        self
    }

    pub fn maybe<T: Writable + ?Sized>(self, name: &str, value: Option<&T>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// Adds those fields of `other` that are not there already.
    pub fn merge(self, other: &Json) -> Self {
        let own = Self { text: self.text.clone() }.into_text();
        let fields = |text| entries(text).into_iter().flatten();
        let mut names = BTreeSet::<String>::new();
        names.extend(fields(&own).map(|(name, _)| name.into()));
        fields(other.text()).fold(self, |all, (name, value)| {
            all.maybe(&name, names.insert(name.as_ref().into()).then_some(&value))
        })
    }

    pub fn done(self) -> Json {
        Json::written(&self.into_text())
    }

    pub fn into_text(mut self) -> String {
        self.text.push(b'}');
        String::from_utf8(self.text).unwrap_or_default()
    }

    /// The JSON so far, and the start of an array called `name`. `]}` ends both.
    pub fn begin_array(mut self, name: &str) -> String {
        self.begin(name).push(b'[');
        String::from_utf8(self.text).unwrap_or_default()
    }

    fn begin(&mut self, name: &str) -> &mut Vec<u8> {
        if self.text.len() > 1 {
            self.text.push(b',');
        }
        write(&mut self.text, name);
        self.text.push(b':');
        &mut self.text
    }
}
