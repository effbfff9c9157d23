//! Our writer of JSON, held to serde_json's.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::{Serialize, Serializer, ser};
use stayline::json::{self, Json};

use crate::fuzz;

#[derive(Serialize)]
enum Shape {
    Dot,
    #[serde(rename = "a\"b\n")]
    Boxed(Option<Box<Shape>>),
    Pair(bool, ()),
    NoItems(),
    NoFields {},
    Small(u8, u16, u32, i8, i16, i32, f32, char),
    Large(u64, i64, u128, i128, f64),
    Structs(Unit, Newtype, Tuple, (u8, String), [u8; 0]),
    Bytes(#[serde(serialize_with = "bytes")] Vec<u8>),
    Maps(BTreeMap<String, Shape>, BTreeMap<i8, u8>, BTreeMap<bool, Json>),
    Whole(Whole),
    #[serde(untagged)]
    List(Vec<Shape>),
}

#[derive(Serialize)]
struct Unit;
#[derive(Serialize)]
struct Newtype(String);
#[derive(Serialize)]
struct Tuple(Json, String);

#[derive(Serialize)]
struct Whole {
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<String>,
    raw: Json,
    #[serde(flatten)]
    flat: Option<Tagged>,
    adjacent: Adjacent,
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Tagged {
    Bare,
    Fields { raw: Json, text: String },
    Map(BTreeMap<String, String>),
}

#[derive(Serialize)]
#[serde(tag = "role", content = "content")]
enum Adjacent {
    Bare,
    Tagged(Tagged),
}

fn bytes<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bytes(bytes)
}

fn several<T, All: FromIterator<T>>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> All {
    (0..rng.usize(..4)).map(|_| make(rng)).collect()
}

fn text(rng: &mut Rng) -> String {
    several(rng, |rng| rng.choice("{[]},:\"\\\n\0t1é😀".chars().collect::<Vec<_>>()).unwrap())
}

fn raw(rng: &mut Rng) -> Json {
    Json::parse(rng.choice(["{}", "[ ]", r#""\u0061{""#, "1e999", r#"{"a": [1]}"#]).unwrap())
        .unwrap()
}

fn tagged(rng: &mut Rng) -> Tagged {
    match rng.u8(..3) {
        0 => Tagged::Bare,
        1 => Tagged::Fields { raw: raw(rng), text: text(rng) },
        _ => Tagged::Map(several(rng, |rng| (text(rng), text(rng)))),
    }
}

fn shape(rng: &mut Rng) -> Shape {
    let n = rng.u128(..) >> rng.u32(..128);
    match rng.u8(..12) {
        0 => Shape::Dot,
        1 => Shape::Boxed(rng.bool().then(|| shape(rng).into())),
        2 => Shape::Pair(rng.bool(), ()),
        3 => Shape::NoItems(),
        4 => Shape::NoFields {},
        5 => {
            let (float, letter) = (f32::from_bits(n as _), rng.char(..));
            Shape::Small(n as _, n as _, n as _, n as _, n as _, n as _, float, letter)
        }
        6 => Shape::Large(n as _, n as _, n, !n as _, f64::from_bits(n as _)),
        7 => {
            Shape::Structs(Unit, Newtype(text(rng)), Tuple(raw(rng), text(rng)), (1, text(rng)), [])
        }
        8 => Shape::Bytes(text(rng).into()),
        9 => Shape::Maps(
            several(rng, |rng| (text(rng), shape(rng))),
            several(rng, |rng| (rng.i8(..), 0)),
            several(rng, |rng| (rng.bool(), raw(rng))),
        ),
        10 => Shape::Whole(Whole {
            first: rng.bool().then(|| text(rng)),
            raw: raw(rng),
            flat: rng.bool().then(|| tagged(rng)),
            adjacent: if rng.bool() { Adjacent::Bare } else { Adjacent::Tagged(tagged(rng)) },
        }),
        _ => Shape::List(several(rng, shape)),
    }
}

#[test]
fn it_writes_what_serde_json_does() {
    fuzz(20_000, |rng| {
        let shape = shape(rng);
        let theirs = serde_json::to_string(&shape).unwrap();
        assert_eq!(json::encode(&shape), theirs);
        let object = json::object().with("a", &json::object()).with("b", &shape);
        assert_eq!(object.into_text(), format!(r#"{{"a":{{}},"b":{theirs}}}"#));
        theirs.starts_with('{')
    });
}

#[test]
fn a_value_that_cannot_be_written_makes_the_whole_null() {
    struct Failing;
    impl Serialize for Failing {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(ser::Error::custom("no"))
        }
    }
    assert_eq!(Json::of(&[Failing]).text(), "null");
    assert_eq!(Json::of(&BTreeMap::from([([1], 2)])).text(), "null");
}
