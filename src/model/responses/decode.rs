//! The events of a Responses stream.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::domain::{Finish, ToolCall};
use crate::engine::{Draft, Failure};
use crate::json::{self, Json};
use crate::model::blocks::{Blocks, Kind};
use crate::model::decoder::{self, Ending, Format};
use crate::model::stitch::{Fragment, Stitcher};
use crate::model::{counts, failure, finish};

#[derive(Deserialize)]
struct Named<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Cow<'a, str>>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Event<'a> {
    output_index: Option<u64>,
    delta: Option<Fragment<'a>>,
    item: Option<Item<'a>>,
    response: Option<Response<'a>>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Item<'a> {
    #[serde(rename = "type")]
    kind: String,
    call_id: Option<String>,
    name: Option<String>,
    arguments: Option<Fragment<'a>>,
    content: Option<Vec<Content<'a>>>,
    phase: Option<Json>,
    summary: Option<Json>,
    encrypted_content: Option<Json>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Content<'a> {
    text: Option<Fragment<'a>>,
    refusal: Option<Fragment<'a>>,
}

#[derive(Default, Deserialize)]
struct Response<'a> {
    status: Option<String>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    incomplete_details: Option<Incomplete>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

/// What an event means to us.
enum Meaning {
    Delta(Kind),
    Paragraph,
    Item {
        done: bool,
    },
    /// Holds the status that the event stands for.
    End(&'static str),
}

#[derive(Default)]
pub struct Responses(Blocks);

impl Format for Responses {
    fn event(
        &mut self,
        name: &[u8],
        data: &[u8],
        draft: &mut Draft,
        ending: &mut Ending,
    ) -> Result<(), Failure> {
        // Several events repeat the whole answer, and their names spare us the parsing.
        let named = match name {
            b"" | b"message" if data != b"[DONE]" => {
                json::parse_bytes::<Named>(data).map_err(decoder::malformed)?.kind
            }
            _ => None,
        };
        let meaning = match named.as_deref().map_or(name, str::as_bytes) {
            b"response.output_text.delta" | b"response.refusal.delta" => Meaning::Delta(Kind::Text),
            b"response.reasoning_summary_text.delta" | b"response.reasoning_text.delta" => {
                Meaning::Delta(Kind::Reasoning)
            }
            b"response.function_call_arguments.delta" => Meaning::Delta(Kind::Call),
            b"response.reasoning_summary_part.added" => Meaning::Paragraph,
            b"response.output_item.added" => Meaning::Item { done: false },
            b"response.output_item.done" => Meaning::Item { done: true },
            b"response.completed" => Meaning::End("completed"),
            b"response.incomplete" => Meaning::End("incomplete"),
            b"response.failed" => Meaning::End("failed"),
            b"error" => return Err(failure::in_stream(data)),
            _ => return Ok(()),
        };
        let event: Event = json::parse_bytes(data).map_err(decoder::malformed)?;
        let index = event.output_index.unwrap_or_default();
        match meaning {
            Meaning::Delta(kind) => {
                self.0.push((kind, index), &event.delta.unwrap_or_default().0, draft);
            }
            Meaning::Paragraph if self.0.is_empty((Kind::Reasoning, index), draft) => {}
            Meaning::Paragraph => self.0.push((Kind::Reasoning, index), b"\n\n", draft),
            Meaning::Item { done } => {
                event.item.into_iter().for_each(|item| self.item(index, item, done, draft));
            }
            Meaning::End(named) => {
                let Response { status, usage, incomplete_details } =
                    event.response.unwrap_or_default();
                counts::read(usage, draft);
                // Some servers end every stream with `response.completed`, whatever its status.
                let is_final = |status: &&str| named == "completed" && *status != "in_progress";
                let reason =
                    incomplete_details.and_then(|it| it.reason).filter(|it| !it.is_empty());
                let finish = match (status.as_deref().filter(is_final).unwrap_or(named), reason) {
                    ("failed", _) => return Err(failure::in_stream(data)),
                    (_, Some(reason)) => finish::read(&reason, None).map(|_| Finish::Length)?,
                    ("incomplete", None) => Finish::Length,
                    (status, None) => finish::read(status, None)?,
                };
                ending.conclude(Ok(finish));
                ending.done = true;
            }
        }
        Ok(())
    }

    fn calls(&self) -> usize {
        self.0.calls()
    }

    fn finish(&mut self, source: &str, draft: &mut Draft) -> (Vec<ToolCall>, Option<Json>) {
        self.0.finish(source, draft)
    }
}

impl Responses {
    fn item(&mut self, index: u64, item: Item, done: bool, draft: &mut Draft) {
        let kind = match item.kind.as_str() {
            "message" => Kind::Text,
            "reasoning" => Kind::Reasoning,
            "function_call" => Kind::Call,
            _ => return,
        };
        let (blocks, key) = (&mut self.0, (kind, index));
        if !done {
            blocks.open(key, draft);
        }
        match kind {
            Kind::Call => {
                let call = ToolCall {
                    id: item.call_id.unwrap_or_default(),
                    tool: item.name.unwrap_or_default(),
                    arguments: Stitcher::default()
                        .push(&item.arguments.unwrap_or_default().0)
                        .into(),
                    opaque: None,
                };
                blocks.name(index, call, draft);
            }
            // Until an item is done, its encrypted content may be only a part.
            _ if !done => {}
            Kind::Text => {
                if blocks.is_empty(key, draft) {
                    let texts = item
                        .content
                        .into_iter()
                        .flatten()
                        .filter_map(|part| part.text.or(part.refusal));
                    texts.for_each(|Fragment(text)| blocks.push(key, &text, draft));
                }
                item.phase.into_iter().for_each(|phase| blocks.attach(key, phase, draft));
            }
            _ => {
                let Some(encrypted) = item.encrypted_content else {
                    return blocks.close(key, draft);
                };
                let replayed = json::object()
                    .with("type", "reasoning")
                    .with("summary", &item.summary.unwrap_or_else(|| Json::of(&[(); 0])))
                    .with("encrypted_content", &encrypted);
                blocks.attach(key, replayed.done(), draft);
            }
        }
        if done {
            blocks.close(key, draft);
        }
    }
}
