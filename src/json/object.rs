//! An object that is written field by field, for shapes too dynamic to derive.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Json, Raw, Writer, encode, entries};

/// The JSON so far, without the closing brace. Boxed, since each call in a chain would otherwise
/// have code to copy it.
pub struct Object(Box<Writer>);

/// What a field can hold. An object or a raw value goes in as it is, without being read again.
pub trait Writable {
    fn write(&self, out: &mut Writer);
}

impl<T: Serialize + ?Sized> Writable for T {
    fn write(&self, out: &mut Writer) {
        out.value(self);
    }
}

impl Writable for Object {
    fn write(&self, out: &mut Writer) {
        out.extend(self.0.bytes());
        out.push(b'}');
    }
}

impl Writable for Raw<'_> {
    fn write(&self, out: &mut Writer) {
        out.extend(self.get().as_bytes());
    }
}

pub fn object() -> Object {
    let mut out = Box::new(Writer::new());
    out.push(b'{');
    Object(out)
}

impl Object {
    #[inline(never)]
    pub fn with<T: Writable + ?Sized>(mut self, name: &str, value: &T) -> Self {
        self.0.name(name);
        value.write(&mut self.0);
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
        let own = encode(&self);
        let fields = |text| entries(text).into_iter().flatten();
        let mut names = BTreeSet::<String>::new();
        names.extend(fields(&own).map(|(name, _)| name.into()));
        fields(other.text()).fold(self, |all, (name, value)| {
            all.maybe(&name, names.insert(name.as_ref().into()).then_some(&value))
        })
    }

    pub fn done(self) -> Json {
        Json::encoded(self.into_text())
    }

    pub fn into_text(mut self) -> String {
        self.0.push(b'}');
        self.0.into_text()
    }

    /// The JSON so far, and the start of an array called `name`. `]}` ends both.
    pub fn begin_array(mut self, name: &str) -> String {
        self.0.name(name);
        self.0.push(b'[');
        self.0.into_text()
    }
}
