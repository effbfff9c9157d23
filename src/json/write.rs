//! Writes our own types as JSON, byte for byte as serde_json would.
//!
//! serde_json's serializer can fail at every bracket and field, and each type gets the code for
//! that. No step here fails, so a derived `Serialize` compiles to one call for each field.

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

/// The name by which a `RawValue` asks to be written as it is.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

type Written<T = ()> = Result<T, Refused>;

/// A value's own `Serialize` failed, which none of ours does.
#[derive(Debug, thiserror::Error)]
#[error("refused")]
pub struct Refused;

impl ser::Error for Refused {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

/// JSON that is being written.
pub struct Writer {
    text: Vec<u8>,
    /// A `RawValue` is being written, which poses as a struct that holds one string.
    is_raw: bool,
}

impl Writer {
    #[inline(never)]
    pub(super) fn new() -> Self {
        Self { text: Vec::with_capacity(128), is_raw: false }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.text
    }

    #[inline(never)]
    pub(super) fn into_text(self) -> String {
        String::from_utf8(self.text).unwrap_or_default()
    }

    #[inline(never)]
    pub(super) fn push(&mut self, byte: u8) {
        self.text.push(byte);
    }

    #[inline(never)]
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        self.text.extend_from_slice(bytes);
    }

    /// Goes before each item of a list or an object.
    #[inline(never)]
    pub(super) fn separate(&mut self) {
        if !matches!(self.text.last(), Some(b'[' | b'{')) {
            self.push(b',');
        }
    }

    #[inline(never)]
    pub(super) fn name(&mut self, name: &str) {
        if !self.is_raw {
            self.separate();
            self.string(name);
            self.push(b':');
        }
    }

    /// A value that fails leaves text that is not JSON.
    pub(super) fn value<T: Serialize + ?Sized>(&mut self, value: &T) {
        if value.serialize(&mut *self).is_err() {
            self.push(b'!');
        }
    }

    #[inline(never)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        self.name(name);
        self.value(value);
    }

    #[inline(never)]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) {
        self.separate();
        self.value(value);
    }

    #[inline(never)]
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) {
        self.separate();
        let start = self.text.len();
        self.value(key);
        if matches!(self.text.get(start), Some(b'-' | b'0'..=b'9' | b't' | b'f')) {
            self.text.insert(start, b'"');
            self.push(b'"');
        }
        self.push(b':');
    }

    #[inline(never)]
    fn string(&mut self, text: &str) {
        if self.is_raw { self.extend(text.as_bytes()) } else { self.leaf(text) }
    }

    #[inline(never)]
    fn leaf(&mut self, value: impl Serialize) {
        // Writing a string or a number to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.text, &value);
    }

    #[inline(never)]
    fn begin_variant(&mut self, name: &str) {
        self.push(b'{');
        self.name(name);
    }

    #[inline(never)]
    fn end_struct(&mut self) {
        if !std::mem::take(&mut self.is_raw) {
            self.push(b'}');
        }
    }
}

/// Methods that do one thing to the writer, and succeed.
macro_rules! steps {
    ($($method:ident $(<$T:ident>)? ($($argument:tt: $type:ty),*) |$out:ident| $step:expr;)+) => {$(
        #[inline(always)]
        fn $method $(<$T: Serialize + ?Sized>)? (self, $($argument: $type),*) -> Written {
            let $out = self;
            $step;
            Ok(())
        }
    )+};
}

/// Methods that open a list or an object.
macro_rules! openings {
    ($($method:ident ($($argument:tt: $type:ty),*) |$out:ident| $step:expr;)+) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Written<Self> {
            let $out = self;
            $step;
            Ok($out)
        }
    )+};
}

type Name = &'static str;

impl Serializer for &mut Writer {
    type Ok = ();
    type Error = Refused;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    steps! {
        serialize_bool(value: bool) |out| out.leaf(value);
        serialize_i8(value: i8) |out| out.leaf(i64::from(value));
        serialize_i16(value: i16) |out| out.leaf(i64::from(value));
        serialize_i32(value: i32) |out| out.leaf(i64::from(value));
        serialize_i64(value: i64) |out| out.leaf(value);
        serialize_i128(value: i128) |out| out.leaf(value);
        serialize_u8(value: u8) |out| out.leaf(u64::from(value));
        serialize_u16(value: u16) |out| out.leaf(u64::from(value));
        serialize_u32(value: u32) |out| out.leaf(u64::from(value));
        serialize_u64(value: u64) |out| out.leaf(value);
        serialize_u128(value: u128) |out| out.leaf(value);
        serialize_f32(value: f32) |out| out.leaf(value);
        serialize_f64(value: f64) |out| out.leaf(value);
        serialize_char(value: char) |out| out.leaf(value);
        serialize_str(value: &str) |out| out.string(value);
        serialize_bytes(value: &[u8]) |out| out.value(value);
        serialize_none() |out| out.leaf(());
        serialize_some<T>(value: &T) |out| out.value(value);
        serialize_unit() |out| out.leaf(());
        serialize_unit_struct(_: Name) |out| out.leaf(());
        serialize_unit_variant(_: Name, _: u32, variant: Name) |out| out.string(variant);
        serialize_newtype_struct<T>(_: Name, value: &T) |out| out.value(value);
        serialize_newtype_variant<T>(_: Name, _: u32, variant: Name, value: &T) |out| {
            out.push(b'{');
            out.field(variant, value);
            out.push(b'}');
        };
    }

    openings! {
        serialize_seq(_: Option<usize>) |out| out.push(b'[');
        serialize_tuple(_: usize) |out| out.push(b'[');
        serialize_tuple_struct(_: Name, _: usize) |out| out.push(b'[');
        serialize_tuple_variant(_: Name, _: u32, variant: Name, _: usize) |out| {
            out.begin_variant(variant);
            out.push(b'[');
        };
        serialize_map(_: Option<usize>) |out| out.push(b'{');
        serialize_struct(name: Name, _: usize) |out| match name {
            // The second is a `Number`, if a dependent turns on `arbitrary_precision`.
            RAW_VALUE | "$serde_json::private::Number" => out.is_raw = true,
            _ => out.push(b'{'),
        };
        serialize_struct_variant(_: Name, _: u32, variant: Name, _: usize) |out| {
            out.begin_variant(variant);
            out.push(b'{');
        };
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Written {
        self.push(b'[');
        for item in items {
            self.separate();
            self.value(&item);
        }
        self.push(b']');
        Ok(())
    }
}

/// What each kind of list or object does with its parts, and how it ends.
macro_rules! compounds {
    ($($kind:ident { $($method:ident($($argument:ident: $type:ty),*) => $step:ident;)+ }
        $end:ident($($closing:literal)?);)+) => {$(
        impl ser::$kind for &mut Writer {
            type Ok = ();
            type Error = Refused;

            $(
                #[inline(always)]
                fn $method<T: Serialize + ?Sized>(&mut self, $($argument: $type),*) -> Written {
                    self.$step($($argument),*);
                    Ok(())
                }
            )+

            steps! { end() |out| out.$end($($closing)?); }
        }
    )+};
}

compounds! {
    SerializeSeq { serialize_element(value: &T) => item; } push(b']');
    SerializeTuple { serialize_element(value: &T) => item; } push(b']');
    SerializeTupleStruct { serialize_field(value: &T) => item; } push(b']');
    SerializeTupleVariant { serialize_field(value: &T) => item; } extend(b"]}");
    SerializeMap { serialize_key(key: &T) => key; serialize_value(value: &T) => value; } push(b'}');
    SerializeStruct { serialize_field(name: Name, value: &T) => field; } end_struct();
    SerializeStructVariant { serialize_field(name: Name, value: &T) => field; } extend(b"}}");
}
