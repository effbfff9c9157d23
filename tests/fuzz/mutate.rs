//! Damage to bytes, and to JSON that stays JSON.

use fastrand::Rng;
use serde_json::{Value, json};

const NUMBERS: [&str; 11] = [
    "0",
    "-1",
    "+1",
    "0.5",
    "1e999",
    "4294967295",
    "4294967296",
    "9007199254740993",
    "9223372036854775807",
    "18446744073709551615",
    "18446744073709551616",
];

/// With a space between each two.
const TOKENS: &str = r#"null [ ] { } [[[[ " \ \" \\ \ud83d \udcb8 \u0000 , : . _ / % %ff é 💸"#;

pub fn pick<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

/// `sample`, after up to three small edits.
pub fn bytes(rng: &mut Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..4) {
        let mut start = rng.usize(..=bytes.len());
        let mut end = rng.usize(start..=bytes.len().min(start + 4));
        let replacement = match rng.u8(..8) {
            0 => {
                end = bytes.len();
                Vec::new()
            }
            1 => Vec::new(),
            2 => vec![rng.u8(..)],
            3 => vec![*pick(rng, b"\r\n\t \0")],
            4 => bytes[rng.usize(..=start)..end].to_vec(),
            5 => pick(rng, &Vec::from_iter(TOKENS.split(' '))).as_bytes().to_vec(),
            _ => {
                start += bytes[start..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                end = start + bytes[start..].iter().take_while(|it| it.is_ascii_digit()).count();
                pick(rng, &NUMBERS).as_bytes().to_vec()
            }
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

pub fn text(rng: &mut Rng, sample: &str) -> String {
    String::from_utf8_lossy(&bytes(rng, sample.as_bytes())).into()
}

/// `sample` with one value changed, so that the damage gets past the parser. What is not JSON is
/// damaged as text.
pub fn shape(rng: &mut Rng, sample: &str) -> String {
    let Ok(mut whole) = serde_json::from_str::<Value>(sample) else { return text(rng, sample) };
    let mut pointers = Vec::new();
    list(&whole, String::new(), &mut pointers);
    let other = whole.pointer(pick(rng, &pointers).as_str()).unwrap().clone();
    let value = whole.pointer_mut(pick(rng, &pointers).as_str()).unwrap();
    match value {
        _ if rng.u8(..5) == 0 => {
            *value = pick(rng, &[other, json!(null), json!([]), json!({}), json!("")]).clone();
        }
        Value::Array(items) if !items.is_empty() => {
            let item = items.remove(rng.usize(..items.len()));
            for _ in 0..rng.usize(..3) {
                items.insert(rng.usize(..=items.len()), item.clone());
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            let name = fields.keys().nth(rng.usize(..fields.len())).unwrap().clone();
            fields.remove(&name);
        }
        Value::String(string) => *string = text(rng, string),
        Value::Bool(flag) => *flag = !*flag,
        _ if rng.bool() => *value = rng.u8(..40).into(),
        _ => *value = pick(rng, &NUMBERS).parse().unwrap_or_default(),
    }
    whole.to_string()
}

/// Either kind of damage.
pub fn any(rng: &mut Rng, sample: &str) -> Vec<u8> {
    if rng.bool() { shape(rng, sample).into() } else { bytes(rng, sample.as_bytes()) }
}

/// Adds the JSON pointer of `value`, and of all that is in it.
fn list(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list(item, format!("{pointer}/{index}"), pointers);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        list(field, format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), pointers);
    }
    pointers.push(pointer);
}
