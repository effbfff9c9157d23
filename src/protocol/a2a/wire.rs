//! A task, as A2A writes it.

use std::rc::Rc;

use super::binding::MEDIA_TYPE;
use super::operation::Shape;
use super::task::{HistoryMessage, Status, Task};
use crate::directory::ListedTask;
use crate::domain::{File, Millis, Part, Push, Question, TaskStage, Webhook};
use crate::json::{self, Json, Object};
use crate::protocol::files::Links;
use crate::protocol::http::timestamp;
use crate::protocol::task::{Output, Prompt};

/// In the order of their numbers.
pub const STATES: [&str; 9] = [
    "UNSPECIFIED",
    "SUBMITTED",
    "WORKING",
    "COMPLETED",
    "FAILED",
    "CANCELED",
    "INPUT_REQUIRED",
    "REJECTED",
    "AUTH_REQUIRED",
];

const STAGES: [(TaskStage, usize); 7] = [
    (TaskStage::Queued, 1),
    (TaskStage::Working, 2),
    (TaskStage::Completed, 3),
    (TaskStage::Failed, 4),
    (TaskStage::Canceled, 5),
    (TaskStage::AwaitsOwner, 6),
    (TaskStage::AwaitsRole, 8),
];

pub fn stage(state: usize) -> Option<TaskStage> {
    STAGES.into_iter().find_map(|(stage, number)| (number == state).then_some(stage))
}

fn bare_status(stage: TaskStage, since: Millis) -> Object {
    let name =
        STAGES.into_iter().find(|(it, _)| *it == stage).and_then(|(_, number)| STATES.get(number));
    json::object()
        .with("state", &format!("TASK_STATE_{}", name.unwrap_or(&"")))
        .with("timestamp", &timestamp(since))
}

pub fn listed_task(ListedTask { task, session, stage, since }: &ListedTask) -> Json {
    json::object()
        .with("id", task)
        .with("contextId", session)
        .with("status", &bare_status(*stage, *since))
        .done()
}

pub fn task(Task { status, artifact, files, history }: &Task, shape: Shape, links: &Links) -> Json {
    let shown =
        history.iter().skip(shape.history.map_or(0, |length| history.len().saturating_sub(length)));
    let files = files.iter().map(|file| file_artifact(file, links));
    let artifacts = Vec::from_iter(artifact.iter().map(output).chain(files));
    let history: Vec<Json> = shown.map(|it| message(status, it, links)).collect();
    json::object()
        .with("id", &status.task)
        .with("contextId", &status.context)
        .with("status", &self::status(status))
        .maybe("artifacts", Some(&artifacts).filter(|it| shape.artifacts && !it.is_empty()))
        .maybe("history", Some(&history).filter(|history| !history.is_empty()))
        .done()
}

pub fn artifact(parts: &[Part]) -> Object {
    json::object().with("artifactId", "answer").with("parts", &content(parts, &Links::default()))
}

pub fn file_artifact(file: &Rc<File>, links: &Links) -> Json {
    let artifact = json::object().with("artifactId", &file.id).with("name", &file.name);
    artifact.with("parts", &content(&[Part::File(file.clone())], links)).done()
}

fn output(Output { parts, is_error }: &Output) -> Json {
    let metadata = is_error.then(|| json::object().with("isError", &true).done());
    // An artifact needs a part.
    let parts = if parts.is_empty() { &[Part::Text(String::new())][..] } else { parts };
    artifact(parts).maybe("metadata", metadata.as_ref()).done()
}

pub fn status(status: &Status) -> Json {
    let parts: Vec<Part> = match (status.stage, &status.role) {
        (TaskStage::AwaitsOwner, _) => status.prompts.iter().flat_map(question).collect(),
        (TaskStage::AwaitsRole, Some(role)) => vec![Part::Text(format!(
            "This waits for someone with the role {role} to approve it in their inbox."
        ))],
        _ => Vec::from_iter(status.failure.clone().map(Part::Text)),
    };
    // The id counts the prompts: they can close within one state, and a client may dedupe by id.
    let id = format!("{}_status_{}_{}", status.task, status.since, status.prompts.len());
    let explanation = (!parts.is_empty()).then(|| {
        message(
            status,
            &HistoryMessage { id, by_caller: false, author: None, parts },
            &Links::default(),
        )
    });
    bare_status(status.stage, status.since).maybe("message", explanation.as_ref()).done()
}

/// A prompt in words, and then as the data that an answer needs.
pub fn question(prompt: &Prompt) -> [Part; 2] {
    let (words, data) = match &*prompt.question {
        Question::Ask { ask, .. } => {
            let options = ask.options.iter().map(|option| format!("\n- {}", option.label));
            let data = json::object().merge(&Json::of(ask));
            (
                format!("{}{}", ask.title, options.collect::<String>()),
                data.with("askId", &prompt.id),
            )
        }
        _ => {
            let words = format!(
                "{} Answer with a data part {{approvalId, preparedHash, approved}}.",
                prompt.wording()
            );
            let data =
                json::object().with("approvalId", &prompt.id).with("preparedHash", &prompt.hash);
            let (tool, input) = prompt.call.as_ref().map(|(tool, input)| (tool, input)).unzip();
            // An answer over A2A cannot edit.
            let briefing = Json::of(&prompt.briefing).without("editable");
            (words, data.maybe("toolName", tool).maybe("toolArgs", input).merge(&briefing))
        }
    };
    [Part::Text(words), Part::Data(data.with("expiresAt", &timestamp(prompt.expires_at)).done())]
}

fn content(parts: &[Part], links: &Links) -> Vec<Json> {
    let parts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(json::object().with("text", text).done()),
        Part::Data(data) => Some(json::object().with("data", data).done()),
        Part::File(file) => {
            let part = json::object().with("url", &links.url(file)).with("filename", &file.name);
            Some(part.with("mediaType", &file.media_type).done())
        }
        _ => None,
    });
    parts.collect()
}

fn message(
    status: &Status,
    HistoryMessage { id, by_caller, author, parts }: &HistoryMessage,
    links: &Links,
) -> Json {
    json::object()
        .with("messageId", id)
        .with("contextId", &status.context)
        .with("taskId", &status.task)
        .with("role", if *by_caller { "ROLE_USER" } else { "ROLE_AGENT" })
        .with("parts", &content(parts, links))
        .maybe("metadata", author.as_ref().map(|it| json::object().with("author", it)).as_ref())
        .done()
}

/// Without its token and credentials, which are never shown again.
pub fn webhook(task: &str, webhook: &Webhook) -> Json {
    let authentication =
        webhook.scheme.as_ref().map(|scheme| json::object().with("scheme", scheme).done());
    json::object()
        .with("id", &webhook.id)
        .with("taskId", task)
        .with("url", &webhook.url)
        .maybe("authentication", authentication.as_ref())
        .done()
}

/// A push's headers and body. Each has the whole task, so a duplicate or lost push is harmless.
pub fn push_request(
    Push { webhook, update, .. }: &Push,
    links: &Links,
) -> (Vec<(String, String)>, Json) {
    let authorization = webhook
        .scheme
        .as_ref()
        .zip(webhook.credentials.as_ref())
        .map(|(scheme, it)| format!("{scheme} {it}"));
    let headers = [
        ("content-type", Some(MEDIA_TYPE.to_owned())),
        ("authorization", authorization),
        ("x-a2a-notification-token", webhook.token.clone()),
    ];
    let headers = headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    (
        headers.collect(),
        json::object().with("task", &task(&update.clone().into(), Shape::WHOLE, links)).done(),
    )
}
