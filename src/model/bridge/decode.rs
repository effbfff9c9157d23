//! The parts of a language model's stream, each relayed as one event.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hasher};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::domain::ToolCall;
use crate::engine::{Draft, Failure};
use crate::json::{self, Json};
use crate::model::blocks::{Blocks, Kind};
use crate::model::decoder::{self, Ending, Format};
use crate::model::stitch::{Fragment, Stitcher};
use crate::model::{counts, finish};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    id: Option<Fragment<'a>>,
    delta: Option<Fragment<'a>>,
    tool_call_id: Option<Fragment<'a>>,
    input: Option<Fragment<'a>>,
    provider_metadata: Option<Json>,
    tool_name: Option<String>,
    provider_executed: Option<bool>,
    /// Which custom part this is.
    kind: Option<Json>,
    reason: Option<String>,
    /// The provider's own finish reason.
    raw: Option<String>,
    usage: Option<&'a RawValue>,
}

#[derive(Default)]
pub struct Parts(Blocks);

impl Format for Parts {
    fn event(
        &mut self,
        _: &[u8],
        data: &[u8],
        draft: &mut Draft,
        ending: &mut Ending,
    ) -> Result<(), Failure> {
        let part: Part = json::parse_bytes(data).map_err(decoder::malformed)?;
        let (Fragment(id), Fragment(delta)) = (
            part.id.or(part.tool_call_id).unwrap_or_default(),
            part.delta.or(part.input).unwrap_or_default(),
        );
        let mut hasher = DefaultHasher::new();
        hasher.write(&id);
        let (blocks, index) = (&mut self.0, hasher.finish());
        let (kind, step) = match part.r#type.rsplit_once('-').unwrap_or(("", &part.r#type)) {
            ("text", step) => (Kind::Text, step),
            ("reasoning", step) => (Kind::Reasoning, step),
            ("tool-input", step @ ("start" | "delta")) => (Kind::Call, step),
            ("tool", "call") if part.provider_executed != Some(true) => {
                let text = |bytes| Stitcher::default().push(bytes).into_owned();
                let tool = part.tool_name.unwrap_or_default();
                let call = ToolCall { id: text(&id), tool, arguments: text(&delta), opaque: None };
                blocks.name(index, call, draft);
                (Kind::Call, "end")
            }
            ("", "custom") => {
                let custom = json::object()
                    .with("type", "custom")
                    .maybe("kind", part.kind.as_ref())
                    .maybe("providerOptions", part.provider_metadata.as_ref());
                blocks.open((Kind::Other, index), draft);
                blocks.attach((Kind::Other, index), custom.done(), draft);
                return Ok(());
            }
            ("", "finish") => {
                counts::read(part.usage, draft);
                let reason = part.reason.ok_or_else(decoder::truncated)?;
                ending.conclude(finish::read(&reason, part.raw.as_deref()));
                ending.done = true;
                return Ok(());
            }
            _ => return Ok(()),
        };
        let key = (kind, index);
        match step {
            "start" => blocks.open(key, draft),
            "delta" => blocks.push(key, &delta, draft),
            _ => {}
        }
        part.provider_metadata.into_iter().for_each(|fields| blocks.attach(key, fields, draft));
        if step == "end" {
            blocks.close(key, draft);
        }
        Ok(())
    }

    fn calls(&self) -> usize {
        self.0.calls()
    }

    /// The AI SDK makes up 16 letters and digits for an id that is missing or repeated.
    fn is_servers_id(&self, id: &str) -> bool {
        !matches!(id.len(), 0 | 16) || !id.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }

    fn finish(&mut self, source: &str, draft: &mut Draft) -> (Vec<ToolCall>, Option<Json>) {
        self.0.finish(source, draft)
    }
}
