//! A request's result, and a tool's, as MCP writes them.

use serde::Serialize;

use super::envelope::{Era, MISSING_CAPABILITY};
use crate::domain::Part;
use crate::json::{self, Json, Object};
use crate::protocol::files;
use crate::protocol::rpc::{Fault, INTERNAL_ERROR};
use crate::protocol::task::Output;

/// The result of a successful request.
pub enum Reply {
    Complete(Object),
    InputRequired(Object),
    Task(Object),
}

impl Reply {
    /// With the `resultType` that only the modern era has.
    pub fn written_for(self, era: Era) -> Object {
        let (kind, fields) = match self {
            Self::Complete(fields) => ("complete", fields),
            Self::InputRequired(fields) => ("input_required", fields),
            Self::Task(fields) => ("task", fields),
        };
        fields.maybe("resultType", (era == Era::Modern).then_some(kind))
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Block<'a> {
    Text {
        text: &'a str,
    },
    #[serde(untagged)]
    Other(&'a Json),
}

/// `notice` is a line of our own, which goes after the tool's content.
pub fn of(
    Output { parts, is_error }: &Output,
    era: Era,
    notice: Option<&str>,
) -> Result<Reply, Fault> {
    let mut content = Vec::new();
    for part in parts {
        match part {
            Part::Text(it) => content.push(text(it)),
            Part::Content(block) => content.push(Block::Other(block)),
            Part::Fault(fault) => return Err(self::fault(fault)),
            Part::Data(data) => content.push(text(data.text())),
            // The gateway has made a block of each file.
            Part::Reasoning(_) | Part::Call(_) | Part::File(_) | Part::Elided(_) => {}
        }
    }
    content.extend(notice.map(text));
    let structured = match parts.as_slice() {
        [Part::Text(text)] if !is_error && text.starts_with('{') => Json::parse(text).ok(),
        [.., Part::Data(data)] => Some(data.clone()),
        _ => None,
    };
    let structured = match notice {
        Some(notice) => structured.and_then(|data| with_notice(&data, notice)),
        // A 2025 client refuses the whole result for anything but an object.
        None => structured.filter(|data| era == Era::Modern || data.is_object()),
    };
    Ok(Reply::Complete(
        json::object()
            .with("content", &content)
            .maybe("structuredContent", structured.as_ref())
            .maybe("isError", is_error.then_some(&true)),
    ))
}

/// Copies the notice into an object, since some clients show only `structuredContent`.
pub fn with_notice(data: &Json, notice: &str) -> Option<Json> {
    data.is_object().then(|| json::object().with("_notice", notice).merge(data).done())
}

/// The content block for a file whose Base64 is `data`.
pub fn file_block(name: &str, media_type: &str, data: &str) -> Json {
    let typed = json::object().with("mimeType", media_type);
    let block = match media_type.split_once('/') {
        Some((kind @ ("image" | "audio"), _)) => typed.with("type", kind).with("data", data),
        _ => {
            let resource = typed.with("uri", &format!("file:///{}", files::encoded(name)));
            json::object().with("type", "resource").with("resource", &resource.with("blob", data))
        }
    };
    block.with("_meta", &json::object().with("filename", name)).done()
}

pub fn error(why: &str) -> Reply {
    Reply::Complete(json::object().with("content", &[text(why)]).with("isError", &true))
}

pub fn text(text: &str) -> Block<'_> {
    Block::Text { text }
}

fn fault(thrown: &Json) -> Fault {
    match json::parse::<Fault>(thrown.text()) {
        Ok(fault) if fault.code == MISSING_CAPABILITY => fault.under(400),
        Ok(fault) => fault,
        Err(_) => Fault::new(INTERNAL_ERROR, "internal error"),
    }
}
