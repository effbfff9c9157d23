//! Our reader of JSON, held to serde_json's.

use std::collections::BTreeMap;

use serde::Deserialize;
use stayline::json::{self, Json};

use crate::{fuzz, mutate};

const SAMPLE: &str = r#" {"name":"é\n\ud83d\ude00","n\u0061p":[[1,-2],[3,4]] , "skipped":{"a":[1e999,"]"]},
    "shapes":["Dot",{"Dot":null},{"Round":2.5e-1},{"Pair":[true,null]},{"Box":{"sides":[]}},null],
    "raw":{"k": [ 1 ]},"map":{"":{"Box":{"sides":[255]}},"\t":"Dot"}}"#;

#[derive(Debug, PartialEq, Deserialize)]
struct Whole {
    name: String,
    #[serde(default)]
    nap: Vec<(u32, i64)>,
    shapes: Option<Vec<Option<Shape>>>,
    raw: Option<Json>,
    map: Option<BTreeMap<String, Shape>>,
}

#[derive(Debug, PartialEq, Deserialize)]
enum Shape {
    Dot,
    Round(f64),
    Pair(bool, ()),
    Box { sides: Vec<u8> },
    Void {},
}

#[test]
fn it_reads_and_refuses_what_serde_json_does() {
    assert!(json::parse::<Whole>(SAMPLE).is_ok());
    fuzz(40_000, |rng| {
        let bytes = mutate::any(rng, SAMPLE);
        let text = String::from_utf8_lossy(&bytes);
        let (ours, theirs) = (json::parse_bytes(&bytes), serde_json::from_slice::<Whole>(&bytes));
        // Only serde_json also takes a list for a struct.
        if ours.as_ref().is_err_and(|it| it.to_string().starts_with("expected an object")) {
            let listed = text.trim_start().starts_with('[') || text.contains(r#""Box":["#);
            assert!(theirs.is_err() || listed, "{text}");
            return false;
        }
        assert_eq!(ours.as_ref().ok(), theirs.as_ref().ok(), "{text}");
        ours.is_ok()
    });
}

#[test]
fn it_says_what_is_wrong_and_where() {
    let problem = |text| json::parse::<Whole>(text).unwrap_err().to_string();
    assert_eq!(problem(r#"{"name":7}"#), "expected a string, near `name`");
    assert_eq!(problem(r#"{"name":"","nap":[[1,2,3]]}"#), "expected fewer values, near `nap`");
    assert_eq!(problem(r#"{"name":"","shapes":["Box"]}"#), "expected an object, near `Box`");
    assert_eq!(
        problem(r#"{"name":"\ud83d"}"#),
        "a string holds half of a surrogate pair, near `name`"
    );
    assert_eq!(problem("{\n\"name\":\"a\" 1}"), "expected `,` or `}` at line 2 column 12");
    assert_eq!(problem(r#"{"name":"a"} x"#), "trailing characters at line 1 column 14");
    assert_eq!(problem(r#"{"raw":1,"nap":7,"name":""}"#), "expected a list, near `nap`");
    assert_eq!(problem(r#"{"name":"","shapes":[{"Dot":1}]}"#), "expected null, near `Dot`");
    assert_eq!(problem(r#"{"name":"","shapes":[{"Box":{}}]}"#), "missing field `sides`");
    assert_eq!(problem(r#"{"name":"","shapes":[{"Void":7}]}"#), "expected an object, near `Void`");
    assert_eq!(
        problem(r#"{"name":"","shapes":[{"Void":{"a":1}}],"nap":7}"#),
        "expected a list, near `nap`"
    );
    assert_eq!(problem(r#"{"a":1}"#), "missing field `name`");
}

#[test]
fn fields_come_in_any_order_and_only_an_exact_reading_refuses_a_stranger() {
    let whole: Whole = json::parse_exact(r#"{"raw":null,"nap":[[1,2]],"name":"a"}"#).unwrap();
    assert_eq!((&*whole.name, whole.nap, whole.raw), ("a", vec![(1, 2)], None));
    for text in [r#"{"nap":[],"nap":[],"name":""}"#, r#"{"name":"","nap":[],"nap":[]}"#] {
        let problem = json::parse::<Whole>(text).unwrap_err().to_string();
        assert!(problem.starts_with("duplicate field `nap`"), "{problem}");
    }
    let misspelt = r#"{"name":"a","shapes":[{"Box":{"sides":[],"side":1}}]}"#;
    assert!(json::parse::<Whole>(misspelt).is_ok());
    let problem = json::parse_exact::<Whole>(misspelt).unwrap_err().to_string();
    assert!(problem.starts_with("unknown field `side`, expected `sides`"), "{problem}");
}
