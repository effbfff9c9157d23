//! The bodies that put words in a conversation without a turn: staff's, the application's, and titles.

use std::rc::Rc;

use super::audit;
use super::sessions::content;
use crate::domain::{Author, AuthorKind, Byline, Input, Part, RequestKey, markup};
use crate::engine::{HandoffCommand, NewPost};
use crate::json::{self, Json};
use crate::protocol::exact;
use crate::protocol::http::{Field, Refusal, Request};
use crate::protocol::rpc::Fields;

const LABEL_BYTES: usize = 200;
const MOST_APPENDED: usize = 200;

pub fn claim(request: &Request) -> Result<HandoffCommand, Refusal> {
    label("name", &fields("a claim", request, &["name"])?).map(HandoffCommand::Claim)
}

/// None for a blank title.
pub fn title(request: &Request) -> Result<Option<String>, Refusal> {
    let fields = fields("a rename", request, &["title"])?;
    fields.raw("title").ok_or_else(|| Refusal::invalid("title is required"))?;
    label("title", &fields)
}

/// Staff share a session's keys with its owner and with each other, so the session prefixes this one.
pub fn say(request: &Request) -> Result<HandoffCommand, Refusal> {
    let post = post(&fields("a message", request, &["text", "files"])?, None)?;
    let fingerprint = json::digest(&json::encode(&post));
    Ok(HandoffCommand::Say(
        post,
        request.idempotency_key()?.map(|key| RequestKey { key, fingerprint }),
    ))
}

pub fn appended(messages: &[Json]) -> Result<Vec<NewPost>, Refusal> {
    if !(1..=MOST_APPENDED).contains(&messages.len()) {
        return Err(Refusal::invalid(format!("append takes 1 to {MOST_APPENDED} messages")));
    }
    let mut posts = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let numbered =
            |it: Refusal| Refusal::invalid(format!("message {}: {}", index + 1, it.message));
        posts
            .push(appended_one(&Fields::of(message.text()).unwrap_or_default()).map_err(numbered)?);
    }
    Ok(posts)
}

fn appended_one(fields: &Fields) -> Result<NewPost, Refusal> {
    const AUTHOR: &str = r#"author must be "user", "agent", "staff" or "host""#;
    const KNOWN: [&str; 6] = ["author", "text", "files", "at", "id", "name"];
    exact::only("it", fields, &KNOWN).map_err(Refusal::invalid)?;
    let kind: AuthorKind = fields.get("author").ok_or_else(|| Refusal::invalid(AUTHOR))?;
    let author = Author { kind, id: label("id", fields)?, name: label("name", fields)? };
    let time = |raw: json::Raw| fields.get("at").unwrap_or_else(|| raw.get().to_owned());
    let at = fields.raw("at").map(|raw| audit::time("at", &time(raw))).transpose()?;
    post(fields, Some(Rc::new(Byline { author, at: at.map(|(start, _)| start) })))
}

fn post(fields: &Fields, byline: Option<Rc<Byline>>) -> Result<NewPost, Refusal> {
    let problems = ["text is required", "text must be a string"];
    let (text, files) = content(raw(fields, "text"), raw(fields, "files"), problems)?;
    let parts = Vec::from_iter((!text.is_empty()).then_some(Part::Text(text)));
    Ok(NewPost { input: Input { byline, ..Input::new(parts, None) }, files })
}

fn fields<'a>(what: &str, request: &Request<'a>, known: &[&str]) -> Result<Fields<'a>, Refusal> {
    let body: &serde_json::value::RawValue = request.json()?;
    let fields = Fields::of(body.get()).unwrap_or_default();
    exact::only(what, &fields, known).map(|()| fields).map_err(Refusal::invalid)
}

fn raw<'a>(fields: &Fields<'a>, name: &str) -> Field<'a> {
    json::parse(fields.raw(name)?.get()).ok()
}

fn label(name: &str, fields: &Fields) -> Result<Option<String>, Refusal> {
    let text: Option<String> =
        exact::optional(fields, name, "a string").map_err(Refusal::invalid)?;
    match text.as_deref().map(markup::label).filter(|label| !label.is_empty()) {
        Some(label) if label.len() > LABEL_BYTES => {
            Err(Refusal::invalid(format!("{name} is longer than {LABEL_BYTES} bytes")))
        }
        label => Ok(label),
    }
}
