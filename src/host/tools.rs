//! Checking and running tools that are written in TypeScript.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use web_sys::AbortSignal;

use super::agent::Context;
use super::js;
use super::object::Object;
use crate::engine::{ActionId, Ask, Check, Job, Part, Ran, Run, Scope, Terms, Verdict};
use crate::json::Json;
use crate::protocol::sessions::AskResponse;
use crate::text;

#[derive(Serialize)]
struct CheckMessage<'a> {
    tool: &'a str,
    input: &'a Json,
    validated: bool,
    context: Context<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Checked {
    Invalid(String),
    Denied(String),
    Ready(Terms),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunMessage<'a> {
    tool: &'a str,
    input: &'a Json,
    context: Context<'a>,
    idempotency_key: &'a str,
    answers: BTreeMap<String, AskResponse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a Json>,
    /// More than this would be cut anyway, and wasm memory never shrinks.
    max_length: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Returned {
    Text(String),
    Refused(String),
    NeedsInput { asks: Vec<(String, Ask)>, state: Option<Json> },
}

fn context(scope: &Scope, action: ActionId) -> Context<'_> {
    Context { action_id: Some(action), ..scope.into() }
}

pub async fn check(
    object: &Rc<Object>,
    job: Job,
    scope: &Scope,
    check: &Check,
    signal: &AbortSignal,
) {
    let Check { action, tool, input, validated } = check;
    let message =
        CheckMessage { tool, input, validated: *validated, context: context(scope, *action) };
    let checked = if object.agent.tools.iter().any(|spec| spec.name == *tool) {
        object.agent.call("check", &message, &object.env, signal).await
    } else {
        Ok(Checked::Invalid(format!("There is no tool named {}.", text::brief(tool, 80))))
    };
    let verdict = match checked {
        Ok(Checked::Invalid(why)) => Verdict::Invalid(why),
        Ok(Checked::Denied(why)) => Verdict::Denied(why),
        Ok(Checked::Ready(terms)) => Verdict::Ready(terms),
        Err(error) => {
            object.agent.report(&error);
            Verdict::Denied("The tool's checks failed, so it was not run.".into())
        }
    };
    object.tell(|step| {
        step.checked(job, *action, verdict);
        Ok(())
    });
}

pub async fn run(object: &Rc<Object>, job: Job, scope: &Scope, run: Run, signal: &AbortSignal) {
    // If the dispatch were lost after the tool began, it would be dispatched again.
    if let Err(error) = object.sync().await {
        return object.agent.report(&js::error(&error.to_string()));
    }
    let message = RunMessage {
        tool: &run.tool,
        input: &run.input,
        context: context(scope, run.action),
        idempotency_key: &run.idempotency_key,
        answers: run.answers.into_iter().map(|(key, answer)| (key, answer.into())).collect(),
        state: run.state.as_ref(),
        max_length: object.agent.limits().tool_result_bytes + 1,
    };
    let ran = match object.agent.call("run", &message, &object.env, signal).await {
        Ok(Returned::Text(text)) => Ran::Returned(vec![Part::Text(text)]),
        Ok(Returned::Refused(why)) => Ran::Refused(why),
        Ok(Returned::NeedsInput { asks, state }) => Ran::NeedsInput { asks, state },
        Err(error) => {
            if !signal.aborted() {
                object.agent.report(&error);
            }
            Ran::Threw
        }
    };
    object.tell(|step| {
        step.ran(job, run.action, ran);
        Ok(())
    });
}
