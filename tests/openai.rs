//! Seeded properties of the chat completions decoder. A failure names its seed.

use fastrand::Rng;
use serde_json::{Value, json};
use stayline::engine::{Call, Draft, Failure, Finish, Opaque, Part, Usage};
use stayline::limits::Limits;
use stayline::model::{Conversation, Model, Rejection};

const SEEDS: u64 = 2000;
const ALPHABET: [char; 12] =
    ['a', ' ', '"', '\\', '\n', '\r', '\0', ':', 'é', '漢', '💸', '\u{feff}'];

/// All that a stream decodes to.
#[derive(Debug, PartialEq)]
struct Decoded {
    parts: Vec<Part>,
    end: Result<End, Failure>,
}

#[derive(Debug, PartialEq)]
struct End {
    calls: Vec<Call>,
    finish: Finish,
    usage: Option<Usage>,
    opaque: Option<Opaque>,
}

/// Feeds the decoder as a host does: until it fails, or says that the last event has come.
fn decode<'a>(chunks: impl IntoIterator<Item = &'a [u8]>, limits: &Limits) -> Decoded {
    let model = r#"{"openai":{"baseUrl":"http://127.0.0.1/v1","model":"m"}}"#;
    let model: Model = serde_json::from_str(model).unwrap();
    let conversation = Conversation { system: "", tools: &[], messages: &[] };
    let mut decoder = model.exchange(conversation, limits).unwrap().decoder;
    let mut draft = Draft::default();
    let last = chunks
        .into_iter()
        .map(|chunk| decoder.feed(chunk, &mut draft))
        .find(|fed| *fed != Ok(false));
    let end = last.unwrap_or(Ok(true)).and_then(|_| decoder.finish(&mut draft));
    let end = end.map(|it| End {
        calls: it.calls,
        finish: it.finish,
        usage: it.usage,
        opaque: it.opaque,
    });
    Decoded { parts: draft.parts().to_vec(), end }
}

/// Pieces of random length, some of them empty.
fn split<'a, T>(rng: &mut Rng, mut rest: &'a [T]) -> Vec<&'a [T]> {
    let (longest, mut pieces) = (rng.usize(1..40), Vec::new());
    while !rest.is_empty() {
        pieces.extend(rest.split_off(..rng.usize(..=longest.min(rest.len()))));
    }
    pieces
}

fn words(rng: &mut Rng) -> String {
    (0..rng.usize(1..30)).filter_map(|_| rng.choice(ALPHABET)).collect()
}

/// `text` as JSON strings that are cut anywhere, even between the halves of a surrogate pair.
fn fragments(rng: &mut Rng, text: &str) -> Vec<String> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let quote = |units: &[u16]| match String::from_utf16(units) {
        Ok(text) => json!(text).to_string(),
        Err(_) => {
            let escapes: Vec<_> = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            format!("\"{}\"", escapes.concat())
        }
    };
    split(rng, &units).into_iter().map(quote).collect()
}

/// A reply, and one of the many streams that a server could send it as.
struct Sample {
    reasoning: String,
    text: String,
    arguments: Vec<String>,
    stream: Vec<u8>,
}

fn sample(rng: &mut Rng) -> Sample {
    let (reasoning, text) = (words(rng), words(rng));
    let arguments: Vec<_> =
        (0..rng.usize(..4)).map(|_| json!({ "a": words(rng) }).to_string()).collect();

    let mut deltas = Vec::new();
    for piece in fragments(rng, &reasoning) {
        let detail = format!(r#"{{"type":"reasoning.text","index":0,"text":{piece}}}"#);
        deltas.push(format!(r#""reasoning":{piece},"reasoning_details":[{detail}]"#));
    }
    deltas.extend(fragments(rng, &text).iter().map(|piece| format!(r#""content":{piece}"#)));
    for (index, arguments) in arguments.iter().enumerate() {
        let index = if rng.bool() { json!(index) } else { Value::Null };
        let id = format!("call{}", deltas.len());
        let first = json!({ "index": index, "id": id, "function": { "name": "look" } });
        let rest = fragments(rng, arguments)
            .into_iter()
            .map(|piece| format!(r#"{{"index":{index},"function":{{"arguments":{piece}}}}}"#));
        deltas.extend(
            [first.to_string()].into_iter().chain(rest).map(|it| format!(r#""tool_calls":[{it}]"#)),
        );
    }

    let chunks = deltas.iter().map(|delta| format!(r#"{{"choices":[{{"delta":{{{delta}}}}}]}}"#));
    let ending = [
        r#"{"choices":[{"finish_reason":"stop"}]}"#,
        r#"{"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3}}"#,
        "[DONE]",
    ];
    let mut stream = String::from(if rng.bool() { "\u{feff}" } else { "" });
    for data in chunks.chain(ending.map(String::from)) {
        let noise =
            rng.choice(["", "", ": alive\n", "event: ping\ndata: ?\n\n", "id: 1\n"]).unwrap();
        let data = if rng.bool() { data.replacen(':', ":\ndata:", 1) } else { data };
        stream += &format!("{noise}data: {data}\n\n");
    }
    let stream = stream.replace('\n', rng.choice(["\n", "\r\n", "\r"]).unwrap()).into_bytes();
    Sample { reasoning, text, arguments, stream }
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    const TOKENS: [&[u8]; 12] = [
        b"null",
        b"-1",
        b"1e999",
        b"18446744073709551616",
        b"\\ud83d",
        b"\\udcb8",
        b"\xed\xa0",
        b"\n\n",
        b"[[[[",
        b"\"",
        b"\"error\":{},",
        b"data: [DONE]\n\n",
    ];
    let start = rng.usize(..=bytes.len());
    let end = bytes.len().min(start + rng.usize(..8));
    let insert = match rng.u8(..5) {
        0 => return bytes.truncate(start),
        1 => Vec::new(),
        2 => vec![rng.u8(..)],
        3 => bytes[rng.usize(..=start)..end].repeat(2),
        _ => rng.choice(TOKENS).unwrap().to_vec(),
    };
    bytes.splice(start..if rng.bool() { start } else { end }, insert);
}

#[test]
fn a_stream_gives_its_reply_however_its_bytes_are_split() {
    let limits = Limits::default();
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let Sample { reasoning, text, arguments, stream } = sample(rng);
        let whole = decode([&stream[..]], &limits);
        assert_eq!(decode(stream.chunks(1), &limits), whole, "seed {seed}");
        assert_eq!(decode(split(rng, &stream), &limits), whole, "seed {seed}");

        let End { calls, usage, opaque, .. } =
            whole.end.unwrap_or_else(|failure| panic!("seed {seed}: {failure:?}"));
        let replayed: Value = serde_json::from_str(opaque.unwrap().fields.text()).unwrap();
        let block = json!({ "type": "reasoning.text", "index": 0, "text": reasoning });
        assert_eq!(replayed["reasoning_details"], json!([block]), "seed {seed}");
        assert_eq!(whole.parts, [Part::Reasoning(reasoning), Part::Text(text)], "seed {seed}");
        assert_eq!(
            Vec::from_iter(calls.into_iter().map(|call| call.arguments)),
            arguments,
            "seed {seed}"
        );
        assert_eq!(usage, Some(Usage { input: 7, output: 3 }), "seed {seed}");
    }
}

#[test]
fn a_stream_that_is_cut_before_its_finish_reason_is_no_reply() {
    for seed in 0..20 {
        let Sample { stream, .. } = sample(&mut Rng::with_seed(seed));
        let finish = memchr::memmem::find(&stream, b"finish_reason").unwrap();
        for end in 0..finish {
            let cut = decode([&stream[..end]], &Limits::default());
            assert!(cut.end.is_err(), "seed {seed}, cut at {end}");
        }
    }
}

#[test]
fn a_damaged_stream_never_panics_and_decodes_alike_however_it_is_split() {
    let tight = Limits { reply_bytes: 150, tool_calls: 2, ..Limits::default() };
    let mut replies = 0;
    for seed in 0..10 * SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let Sample { mut stream, .. } = sample(rng);
        (0..rng.usize(1..4)).for_each(|_| mutate(rng, &mut stream));
        let limits = if seed % 4 == 0 { &tight } else { &Limits::default() };
        let whole = decode([&stream[..]], limits);
        assert_eq!(decode(split(rng, &stream), limits), whole, "seed {seed}");
        replies += u64::from(whole.end.is_ok());
    }
    // Damage that always failed at once would leave most of the decoder untried.
    assert!((SEEDS..9 * SEEDS).contains(&replies), "{replies} replies");
}

#[test]
fn a_damaged_error_never_panics_and_keeps_its_status_for_the_log() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let message = words(rng).repeat(rng.usize(..200));
        let error = json!([{ "error": { "code": rng.i64(-1..700), "message": message } }]);
        let [body, wait] =
            [error.to_string(), "Sun, 06 Nov 2094 08:49:37 GMT".into()].map(|text| {
                let mut bytes = text.into_bytes();
                mutate(rng, &mut bytes);
                bytes
            });
        let (status, wait) = (rng.u16(200..600), String::from_utf8_lossy(&wait));
        let retry_after_ms = rng.choice([None, Some("NaN"), Some("inf"), Some("-1")]).flatten();
        let rejection = Rejection { status, retry_after_ms, retry_after: Some(&wait), body: &body };
        let Failure { detail, .. } = rejection.into_failure(rng.u64(..));
        assert!(detail.contains(&status.to_string()) && detail.len() < 4096, "seed {seed}");
    }
}
