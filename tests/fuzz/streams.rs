//! Each provider's stream, through the interface that the host uses.

use stayline::engine::Draft;
use stayline::limits::Limits;
use stayline::model::{Conversation, Model};

use crate::{fuzz, mutate};

/// A model's options, and a whole stream of its with reasoning, text and tool calls.
const PROVIDERS: &[(&str, &str)] = &[(
    r#"{"openai":{"baseUrl":"http://127.0.0.1/v1","model":"m"}}"#,
    include_str!("streams/openai.sse"),
)];

/// All that `stream` decodes to in pieces of `size` bytes, and whether that is a reply.
fn decode(model: &Model, limits: &Limits, stream: &[u8], size: usize) -> (String, bool) {
    let conversation = Conversation { system: "", tools: &[], messages: &[] };
    let mut decoder = model.exchange(conversation, limits).unwrap().decoder;
    let mut draft = Draft::default();
    let mut fed = stream.chunks(size).map(|piece| decoder.feed(piece, &mut draft));
    let last = fed.find(|fed| *fed != Ok(false)).unwrap_or(Ok(true));
    let end = last.and_then(|_| decoder.finish(&mut draft));
    if let Ok(completion) = &end {
        assert!(draft.bytes() <= limits.reply_bytes && completion.calls.len() <= limits.tool_calls);
    }
    (format!("{:?} {end:?}", draft.parts()), end.is_ok())
}

#[test]
fn a_damaged_stream_keeps_to_the_limits_and_decodes_alike_however_it_is_split() {
    for (options, sample) in PROVIDERS {
        let model: Model = serde_json::from_str(options).unwrap();
        assert!(decode(&model, &Limits::default(), sample.as_bytes(), 1).1, "{options}");
        fuzz(4000, |rng| {
            let mut events: Vec<Vec<u8>> = sample.split_inclusive("\n\n").map(Vec::from).collect();
            for _ in 0..rng.usize(1..4) {
                let (at, other) = (rng.usize(..events.len()), rng.usize(..events.len()));
                let event = String::from_utf8_lossy(&events[at]).into_owned();
                match (rng.u8(..6), event.split_once("data: ")) {
                    (0, _) => events.swap(at, other),
                    (1, _) => events[at] = events[other].clone(),
                    (2, _) | (_, None) => events[at] = mutate::bytes(rng, &events[at]),
                    (_, Some((head, data))) => {
                        events[at] = format!("{head}data: {}\n\n", mutate::shape(rng, data)).into();
                    }
                }
            }
            let (stream, mut limits) = (events.concat(), Limits::default());
            if rng.u8(..4) == 0 {
                (limits.reply_bytes, limits.tool_calls) = (rng.usize(1..300), rng.usize(1..3));
            }
            let whole = decode(&model, &limits, &stream, usize::MAX);
            assert_eq!(decode(&model, &limits, &stream, rng.usize(1..50)), whole);
            whole.1
        });
    }
}
