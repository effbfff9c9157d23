//! Questions as input requests, and input responses as answers.

use crate::domain::{Answer, Ask, GrantScope, InputKind, PromptId, Question};
use crate::json::{self, Json, Object, Raw};
use crate::protocol::exact;
use crate::protocol::rpc::Fields;
use crate::protocol::task::Prompt;

/// A key unique within the task. An approval's has its hash, so it approves nothing else.
pub fn key(prompt: &Prompt) -> String {
    let place =
        prompt.id.parse().map_or_else(|_| prompt.id.clone(), |id: PromptId| id.index.to_string());
    match prompt.question.key() {
        Some(key) => format!("{key}_{place}"),
        None => format!("approve_{place}_{}", prompt.hash),
    }
}

pub fn for_prompt(prompt: &Prompt) -> Json {
    request(&prompt.question).unwrap_or_else(|| {
        let approved = json::object().with("type", "boolean").with("title", "Approve").done();
        form(&prompt.wording(), json::object().with("approved", &approved), &["approved"])
    })
}

/// A tool's own question.
pub fn request(question: &Question) -> Option<Json> {
    match question {
        Question::Ask { ask, .. } => Some(ask_form(ask)),
        Question::Request { kind, params, .. } => {
            Some(json::object().with("method", method(*kind)).with("params", params).done())
        }
        Question::Permission | Question::Approval { .. } => None,
    }
}

fn method(kind: InputKind) -> &'static str {
    match kind {
        InputKind::Form => "elicitation/create",
        InputKind::Sampling => "sampling/createMessage",
        InputKind::Roots => "roots/list",
        InputKind::Tool => "tools/call",
    }
}

fn form(message: &str, properties: Object, required: &[&str]) -> Json {
    let schema = json::object()
        .with("type", "object")
        .with("properties", &properties)
        .with("required", required);
    let params = json::object()
        .with("mode", "form")
        .with("message", message)
        .with("requestedSchema", &schema);
    json::object().with("method", method(InputKind::Form)).with("params", &params).done()
}

fn ask_form(ask: &Ask) -> Json {
    let options = ask
        .options
        .iter()
        .map(|it| json::object().with("const", &it.value).with("title", &it.label).done());
    let options: Vec<Json> = options.collect();
    let (min, max) = ask.bounds();
    let may_skip = min == 0 || ask.allow_empty == Some(true);
    let min = if ask.takes_text() || may_skip && min == 1 { 0 } else { min };
    let choice = (!options.is_empty()).then(|| match max {
        ..=1 => json::object().with("type", "string").with("oneOf", &options).done(),
        _ => {
            let items = json::object().with("anyOf", &options).done();
            json::object()
                .with("type", "array")
                .with("items", &items)
                .with("minItems", &min)
                .with("maxItems", &max)
                .done()
        }
    });
    let text = ask.takes_text().then(|| {
        let least = (choice.is_none() && !may_skip).then_some(&1);
        json::object()
            .with("type", "string")
            .maybe("minLength", least)
            .maybe("description", ask.placeholder.as_ref())
            .done()
    });
    let required: &[&str] = match (&choice, &text) {
        _ if may_skip => &[],
        (Some(_), None) => &["choice"],
        (None, _) => &["text"],
        _ => &[],
    };
    let message = [Some(ask.title.as_str()), ask.description.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n");
    form(
        &message,
        json::object().maybe("choice", choice.as_ref()).maybe("text", text.as_ref()),
        required,
    )
}

/// The answer that `response` gives to `question`, or what is wrong with it.
pub fn answer(question: &Question, response: Raw) -> Result<Answer, String> {
    let fields = Fields::of(response.get()).ok_or("it must be an object")?;
    let accepted = match fields.get::<String>("action").as_deref() {
        _ if question.kind() != InputKind::Form => true,
        Some("accept") => true,
        Some("decline" | "cancel") => false,
        _ => return Err(r#"action must be "accept", "decline" or "cancel""#.into()),
    };
    let answer = match question {
        Question::Request { .. } => Answer::Response(response.into()),
        _ if !accepted => question.refusal(),
        Question::Ask { .. } => {
            let content = filled_in(&fields, &["choice", "text"])?;
            let values = match content.get("choice") {
                Some(one) => Some(vec![one]),
                None => exact::optional(&content, "choice", "a string or a list of strings")?,
            };
            let text = exact::optional(&content, "text", "a string")?;
            Answer::Given { values: values.unwrap_or_default(), text }
        }
        _ => match filled_in(&fields, &["approved"])?.get("approved") {
            Some(true) => Answer::Allow(GrantScope::Once),
            Some(false) => Answer::Deny,
            None => return Err("content.approved must be a boolean".into()),
        },
    };
    question.check(&answer).map(|()| answer)
}

/// The content of an accepted form, which may have only the `known` fields.
fn filled_in<'a>(response: &Fields<'a>, known: &[&str]) -> Result<Fields<'a>, String> {
    // MCP allows `_meta` and `resultType` on any result.
    exact::only("a response", response, &["action", "content", "_meta", "resultType"])?;
    let content =
        response.raw("content").map_or(Some(Fields::default()), |it| Fields::of(it.get()));
    let content = content.ok_or("content must be an object")?;
    exact::only("content", &content, known).map(|()| content)
}
