//! The shapes of an inbox item's routes.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::sessions::{self, WireMessage};
use crate::domain::{Decision, InboxItem, Outcome, ReconcileResult, Ruling, Verdict, text_of};
use crate::engine::{ItemView, RESTATED_RESULT_BYTES, Sequel};
use crate::json::{self, Json};
use crate::protocol::exact;
use crate::protocol::files::{FileLink, Links};
use crate::protocol::http::{Body, Field, Refusal, Request, Response, field};
use crate::protocol::pages::Pages;
use crate::protocol::stream::MAY_PARK;
use crate::text;

/// A reason is copied into the audit, beside arguments that may fill most of a row.
const REASON_BYTES: usize = 4096;

/// An item, with the newest messages of its conversation, so that staff see what was asked.
#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "InboxDetail"))]
pub(in crate::protocol) struct Detail<'a> {
    #[serde(flatten)]
    item: &'a InboxItem,
    /// The files that the arguments name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileLink>,
    messages: Vec<WireMessage<'a>>,
}

pub fn detail(ItemView { item, files, conversation, only }: ItemView, links: Links) -> Pages {
    const END: &str = "]}";
    let mut start =
        json::encode(&Detail { item: &item, files: links.all(&files), messages: Vec::new() });
    start.truncate(start.len().saturating_sub(END.len()));
    Pages { start, end: END, ..sessions::messages(conversation, only, links) }
}

/// One event of the inbox's stream, which then parks.
pub fn changed(trailer: &str) -> Response {
    let event = format!("event: changed\ndata: {{}}\n\n{trailer}").into_bytes();
    Response::new(MAY_PARK, Body::Messages(stream::iter([Ok(event)]).boxed_local()))
}

pub fn decision(request: &Request) -> Result<Decision, Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", bound = "'de: 'a")]
    struct Body<'a> {
        prepared_hash: Field<'a>,
        approved: Field<'a>,
        outcome: Field<'a>,
        result: Field<'a>,
        reason: Field<'a>,
        input: Field<'a>,
    }

    const OUTCOME: &str = r#"outcome must be "confirmed" or "absent""#;
    let body: Body = request.json()?;
    let (ruling, what, known): (_, _, &[&str]) = match (
        field(body.approved, "approved must be a boolean")?,
        field::<String>(body.outcome, OUTCOME)?.as_deref(),
    ) {
        (Some(approved), None) => {
            let hash = field(body.prepared_hash, "preparedHash must be a string")?;
            let hash = hash.ok_or_else(|| Refusal::invalid("preparedHash is required"))?;
            let known: &[&str] = &["preparedHash", "approved", "reason", "input"];
            let (what, known) = if approved {
                ("an approval", known)
            } else {
                ("a denial", &["preparedHash", "approved", "reason"][..])
            };
            (Ruling::Approval { hash, approved }, what, known)
        }
        (None, Some("confirmed")) => {
            let result = body.result.map_or_else(|| "An operator confirmed it.".into(), text);
            let known = &["outcome", "result", "reason"];
            (Ruling::Outcome(ReconcileResult::Confirmed(result)), "a confirmed outcome", known)
        }
        (None, Some("absent")) => {
            (Ruling::Outcome(ReconcileResult::Absent), "an absent outcome", &["outcome", "reason"])
        }
        (None, Some(_)) => return Err(Refusal::invalid(OUTCOME)),
        _ => return Err(Refusal::invalid("send either preparedHash and approved, or outcome")),
    };
    exact::body(what, request, known)?;
    Ok(Decision { reason: reason(body.reason)?, input: edit(body.input)?, ..ruling.into() })
}

/// New values for some of a call's arguments.
pub(in crate::protocol) fn edit(raw: Field) -> Result<Option<Json>, Refusal> {
    let Some(input) = raw.map(Json::from) else { return Ok(None) };
    let mut names = BTreeSet::<String>::new();
    let is_sound = json::entries(input.text())
        .is_some_and(|all| all.iter().all(|it| names.insert(it.0.as_ref().into())));
    is_sound
        .then_some(Some(input))
        .ok_or_else(|| Refusal::invalid("input must be an object, with each argument once"))
}

/// What became of a decision.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub(in crate::protocol) struct Decided {
    #[cfg_attr(feature = "openapi", schemars(extend("const" = true)))]
    ok: bool,
    status: Verdict,
    /// Who decided first, if the status is `preempted` and that was a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    decided_by: Option<String>,
}

pub fn decided((status, decided_by): (Verdict, Option<String>)) -> Response {
    Response::json(&Decided { ok: true, status, decided_by })
}

/// What followed a decision.
#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "Sequel"))]
pub(in crate::protocol) struct WireSequel {
    status: Verdict,
    /// Absent until the call has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    /// The start of what the model was told.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<String>,
}

pub fn sequel(Sequel { verdict, result, .. }: Sequel) -> Response {
    Response::json(&WireSequel {
        status: verdict,
        outcome: result.as_ref().map(|it| it.outcome),
        result: result.map(|it| text::brief(&text_of(&it.parts), RESTATED_RESULT_BYTES).into()),
    })
}

pub(in crate::protocol) fn reason(raw: Field) -> Result<Option<String>, Refusal> {
    let reason: Option<String> = field(raw, "reason must be a string")?;
    if reason.as_ref().is_some_and(|reason| reason.len() > REASON_BYTES) {
        return Err(Refusal::invalid(format!("reason is longer than {REASON_BYTES} bytes")));
    }
    Ok(reason.filter(|reason| !reason.trim().is_empty()))
}

/// A string as it is, and anything else as JSON, as with a tool's own result.
fn text(result: &RawValue) -> String {
    json::parse(result.get()).unwrap_or_else(|_| result.get().to_owned())
}
