//! What a stream and a stored message agree on: ids, steps, and the parts of an action.

use super::action::ActionView;
use crate::domain::{
    Briefing, File, OpenPrompt, Outcome, PromptId, Question, TaskId, files_of, text_of,
};
use crate::json::{self, Json, Object};
use crate::protocol::files::Links;
use crate::protocol::rest::sessions::WirePrompt;
use crate::protocol::rpc::Fields;

/// How one response writes parts.
#[derive(Clone)]
pub struct Style {
    /// The deepest JSON that the client may post back.
    pub depth: usize,
    pub links: Links,
}

pub fn message_id(task: TaskId, turn: usize) -> String {
    if turn == 0 { task.to_string() } else { format!("{task}_turn_{turn}") }
}

/// A step is one reply of the model: its words, then its calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Before,
    Words,
    Calls { reply: usize },
}

impl Step {
    /// Moves on to `next`, and returns whether that begins another step.
    pub fn enter(&mut self, next: Self) -> bool {
        let last = std::mem::replace(self, next);
        last != next && last != Self::Words
    }
}

/// The state of a tool part.
pub enum State<'a> {
    Running,
    Asking(&'a OpenPrompt),
    Denied(&'a OpenPrompt),
    Output(Json),
    Error(String),
}

impl<'a> State<'a> {
    /// The stock client sends an approval only once every other call in its step has ended. So when
    /// the step `is_paused`, a call that waits on staff or on another call is shown as an error.
    pub fn of(view: &'a ActionView, is_paused: bool, depth: usize) -> Self {
        match (approval(view), view.result.as_deref()) {
            (Some((prompt, None)), _) => Self::Asking(prompt),
            (Some((prompt, Some(false))), _) => Self::Denied(prompt),
            (_, None) if is_paused && view.is_blocked => {
                Self::Error("This has not run yet: it waits for an earlier call to end.".into())
            }
            (_, None) => Self::Running,
            (_, Some(result)) => match result.outcome {
                Outcome::Waiting if !is_paused => Self::Running,
                Outcome::Confirmed => Self::Output(value(&text_of(&result.parts), depth)),
                _ => Self::Error(text_of(&result.parts).into()),
            },
        }
    }
}

/// The last approval that the owner was asked for, and their answer.
pub fn approval(view: &ActionView) -> Option<(&OpenPrompt, Option<bool>)> {
    let last = view.prompts.iter().rfind(|(it, _)| *it.question == Question::Permission);
    last.map(|(prompt, agreed)| (prompt, *agreed))
}

/// The open prompt that asks the client to run this call.
pub fn on_client(view: &ActionView) -> Option<PromptId> {
    let (prompt, agreed) = view.prompts.last()?;
    (prompt.question.is_tool() && agreed.is_none()).then_some(prompt.id)
}

/// The client runs each call that is not `providerExecuted`.
pub fn about(view: &ActionView, object: Object) -> Object {
    object.with("toolCallId", &view.id).with("providerExecuted", &on_client(view).is_none())
}

/// Metadata of a call, which the client sends back with its result.
pub fn prompt_metadata(prompt: PromptId) -> Object {
    json::object().with("stayline", &json::object().with("promptId", &prompt))
}

pub fn prompt_in(metadata: &str) -> Option<PromptId> {
    Fields::of(metadata)?.object("stayline")?.get("promptId")
}

/// The part for a task's answer as an object. It also serves as a stream chunk.
pub fn output(output: &Json) -> Object {
    json::object().with("type", "data-output").with("id", "output").with("data", output)
}

/// An object or array as JSON, and anything else as a string. JSON that the client's parser would
/// refuse, or that is too deep for the client to post back, is also a string.
pub fn value(text: &str, depth: usize) -> Json {
    let has = |key| text.contains(key);
    let is_refused = has(r#""__proto__""#) || has(r#""constructor""#) && has(r#""prototype""#);
    let fits = text.starts_with(['{', '[']) && !is_refused && !json::nests_deeper(text, depth);
    fits.then(|| Json::parse(text).ok()).flatten().unwrap_or_else(|| Json::of(text))
}

pub fn file(file: &File, Style { links, .. }: &Style) -> Object {
    let part = json::object().with("type", "file").with("url", &links.url(file));
    part.with("mediaType", &file.media_type).with("filename", &file.name)
}

/// The parts for the files that an action returned. Each also serves as a stream chunk.
pub fn files(view: &ActionView, style: &Style) -> Vec<Json> {
    let files = view.result.iter().flat_map(|result| files_of(&result.parts));
    files.map(|it| file(it, style).done()).collect()
}

/// The data parts for an action's asks, preview, deferral and unknown outcome. Each also serves as a stream
/// chunk, and replaces the part with the same type and id.
pub fn data(view: &ActionView) -> Vec<Json> {
    let part = |kind, id: String, data: Object, state| {
        let data = data.with("toolCallId", &view.id).with("state", state).done();
        json::object().with("type", kind).with("id", &id).with("data", &data).done()
    };
    let asks = view.prompts.iter().filter(|(it, _)| matches!(*it.question, Question::Ask { .. }));
    let asks = asks.map(|(prompt, agreed)| {
        let ask = json::object().merge(&Json::of(&WirePrompt::from(prompt).event));
        let state = agreed.map_or("open", |agreed| if agreed { "answered" } else { "cancelled" });
        part("data-ask", prompt.id.to_string(), ask, state)
    });
    let briefed = approval(view).filter(|(prompt, _)| prompt.briefing != Briefing::default());
    let briefed = briefed.map(|(prompt, agreed)| {
        let data = json::object().with("id", &prompt.id).merge(&Json::of(&prompt.briefing));
        let state = agreed.map_or("open", |agreed| if agreed { "approved" } else { "denied" });
        part("data-approval", view.id.to_string(), data, state)
    });
    let of_task = || json::object().with("taskId", &view.id.task).with("toolName", &view.tool);
    let wait = view.wait.as_ref().map(|wait| {
        let data = of_task().maybe("role", wait.role.as_ref()).with("expiresAt", &wait.expires_at);
        let data = data.maybe("handoff", wait.is_handoff.then_some(&true));
        let state = if wait.is_over { "ended" } else { "waiting" };
        part("data-waiting", view.id.to_string(), data, state)
    });
    let unknown = view.result.as_ref().filter(|_| view.was_unknown).map(|result| {
        let state = if result.outcome == Outcome::Unknown { "unknown" } else { "settled" };
        part("data-unknown", view.id.to_string(), of_task(), state)
    });
    asks.chain(briefed).chain(wait).chain(unknown).collect()
}
