//! Our own scans of JSON text, held to what serde_json makes of it.

use std::borrow::Cow;

use serde_json::{Map, Value};
use stayline::json::{
    Json, Raw, canonical, canonical_digest, digest, entries, inexact_number, nests_deeper, object,
};

use crate::{fuzz, mutate};

const SAMPLE: &str = r#"{"a":[1,{"b":"[[\"{\\","c":[[[-25,"\\\"]"]],{}]}],"é\n":true,"n":1e3}"#;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn has_unsafe_integer(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_unsafe_integer),
        Value::Object(fields) => fields.values().any(has_unsafe_integer),
        _ => value.as_number().and_then(|it| it.as_i128()).is_some_and(|it| it.abs() >= 1 << 53),
    }
}

#[test]
fn depth_numbers_fields_and_digests_agree_with_a_parser() {
    fuzz(20_000, |rng| {
        let text = String::from_utf8_lossy(&mutate::any(rng, SAMPLE)).into_owned();
        let (too_deep, inexact) = (nests_deeper(&text, 4), inexact_number(&text));
        let fields = entries(&text);
        let Ok(value) = serde_json::from_str::<Value>(&text) else { return false };

        // A repeated name hides its first value from the parser, so only our scan may find more.
        assert!(too_deep || depth(&value) <= 4, "{text}");
        assert!(inexact.is_some() || !has_unsafe_integer(&value), "{text}");
        let canonical = serde_json_canonicalizer::to_string(&value).unwrap();
        let hash = canonical_digest(&Json::parse(&text).unwrap()).ok();
        assert_eq!(hash, Some(digest(&canonical)), "{text}");
        let tidy = value.to_string();
        let limit = rng.usize(..8);
        assert_eq!(nests_deeper(&tidy, limit), depth(&value) > limit, "{tidy}");
        match inexact_number(&tidy) {
            Some(number) => {
                assert!(number.parse::<f64>().unwrap().abs() >= 2_f64.powi(53), "{tidy}")
            }
            None => assert!(!has_unsafe_integer(&value), "{tidy}"),
        }

        let parsed = |(name, raw): (Cow<str>, Raw)| {
            (name.into_owned(), serde_json::from_str(raw.get()).unwrap_or_default())
        };
        let fields = fields.map(|fields| Map::from_iter(fields.into_iter().map(parsed)));
        assert_eq!(fields.as_ref(), value.as_object(), "{text}");
        if value.is_object() {
            assert_eq!(object().merge(&Json::parse(&tidy).unwrap()).done().text(), tidy);
        }
        true
    });
}

#[test]
fn canonical_json_is_the_reference_crates() {
    let sample = r#"{"\uff21":[-0.0,1e21,1e-7,9007199254740993,-5],"😀":"\u007f\/\u001f[","a":1,"a":{"b":[],"":{}}}"#;
    fuzz(5000, |rng| {
        let Ok(text) = String::from_utf8(mutate::any(rng, sample)) else { return false };
        let Ok(value) = serde_json::from_str::<Value>(&text) else { return false };
        assert_eq!(
            canonical(&text).ok(),
            serde_json_canonicalizer::to_string(&value).ok(),
            "{text}"
        );
        true
    });
}
