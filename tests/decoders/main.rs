//! Seeded properties of every provider's decoder. A failure names its provider and seed.

mod samples;

use fastrand::Rng;
use serde_json::{Value, json};
use stayline::engine::{Call, Draft, Failure, Finish, Opaque, Part, Usage};
use stayline::limits::Limits;
use stayline::model::{Conversation, Model, Rejection, Replay};

use self::samples::{PROVIDERS, Provider, Reply, Sample, split, words};

const SEEDS: u64 = 1000;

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
fn decode<'a>(
    provider: &Provider,
    chunks: impl IntoIterator<Item = &'a [u8]>,
    limits: &Limits,
) -> Decoded {
    let options = r#"{"baseUrl":"http://127.0.0.1/v1","model":"m"}"#;
    let model = format!(r#"{{"provider":"{}","options":{options}}}"#, provider.name);
    let model: Model = serde_json::from_str(&model).unwrap();
    let conversation = Conversation { system: "", tools: &[], messages: &[] };
    let mut decoder = model.exchange(conversation, Replay::Own, limits).unwrap().decoder;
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
    for provider @ Provider { name, .. } in &PROVIDERS {
        for seed in 0..SEEDS {
            let (rng, case) = (&mut Rng::with_seed(seed), format!("{name}, seed {seed}"));
            let Sample { reply, opaque, stream } = provider.sample(rng);
            let whole = decode(provider, [&stream[..]], &limits);
            assert_eq!(decode(provider, stream.chunks(1), &limits), whole, "{case}");
            assert_eq!(decode(provider, split(rng, &stream), &limits), whole, "{case}");

            let end = whole.end.unwrap_or_else(|failure| panic!("{case}: {failure:?}"));
            let Reply { reasoning, text, arguments } = reply;
            let fields =
                end.opaque.map(|it| serde_json::from_str::<Value>(it.fields.text()).unwrap());
            let calls = Vec::from_iter(end.calls.into_iter().map(|call| call.arguments));
            assert_eq!(whole.parts, [Part::Reasoning(reasoning), Part::Text(text)], "{case}");
            assert_eq!((fields, calls), (opaque, arguments), "{case}");
            assert_eq!(end.usage, Some(Usage { input: 7, output: 3 }), "{case}");
        }
    }
}

#[test]
fn a_stream_that_is_cut_before_its_ending_is_no_reply() {
    for provider @ Provider { name, ending, .. } in &PROVIDERS {
        for seed in 0..6 {
            let Sample { stream, .. } = provider.sample(&mut Rng::with_seed(seed));
            for end in 0..memchr::memmem::find(&stream, ending.as_bytes()).unwrap() {
                let cut = decode(provider, [&stream[..end]], &Limits::default());
                assert!(cut.end.is_err(), "{name}, seed {seed}, cut at {end}");
            }
        }
    }
}

#[test]
fn a_damaged_stream_never_panics_and_decodes_alike_however_it_is_split() {
    let tight = Limits { reply_bytes: 300, tool_calls: 2, ..Limits::default() };
    for provider @ Provider { name, .. } in &PROVIDERS {
        let mut replies = 0;
        for seed in 0..5 * SEEDS {
            let rng = &mut Rng::with_seed(seed);
            let Sample { mut stream, .. } = provider.sample(rng);
            (0..rng.usize(1..4)).for_each(|_| mutate(rng, &mut stream));
            let limits = if seed % 4 == 0 { &tight } else { &Limits::default() };
            let whole = decode(provider, [&stream[..]], limits);
            assert_eq!(decode(provider, split(rng, &stream), limits), whole, "{name}, seed {seed}");
            replies += u64::from(whole.end.is_ok());
        }
        // Damage that always failed at once would leave most of the decoder untried.
        assert!((SEEDS / 2..4 * SEEDS).contains(&replies), "{name}: {replies} replies");
    }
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
