//! Checking, running and reconciling tools that are written in TypeScript.

use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use web_sys::AbortSignal;

use super::agent::Context;
use super::directories::Directories;
use super::object::Object;
use crate::engine::{
    ActionId, Approver, Ask, Check, Finding, Job, Notice, Part, Ran, Run, Scope, Terms, Verdict,
};
use crate::json::Json;
use crate::protocol::sessions::AskResponse;
use crate::text;

/// What `js/callbacks.ts` is given for any of a tool's functions.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    tool: &'a str,
    input: &'a Json,
    context: Context<'a>,
    validated: bool,
    idempotency_key: Option<&'a str>,
    answers: Vec<(&'a str, AskResponse)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a Json>,
    /// More than this would be cut anyway, and wasm memory never shrinks.
    max_length: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Checked {
    Invalid(String),
    Ready(Terms),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Returned {
    Text(String),
    Refused(String),
    NeedsInput { asks: Vec<(String, Ask)>, state: Option<Json> },
    Pending(u64),
}

/// One effect on one action.
pub struct Errand<'a> {
    pub object: &'a Rc<Object>,
    pub job: Job,
    pub scope: &'a Scope,
    pub signal: &'a AbortSignal,
}

impl<'a> Errand<'a> {
    pub async fn check(&self, Check { action, tool, input, validated, wants_grant }: &'a Check) {
        let checked = if self.object.host.agent.tools.iter().any(|spec| spec.name == *tool) {
            self.call(
                "check",
                Message { validated: *validated, ..self.message(*action, tool, input) },
            )
            .await
        } else {
            Some(Checked::Invalid(format!("There is no tool named {}.", text::brief(tool, 80))))
        };
        let verdict = match checked {
            Some(Checked::Invalid(why)) => Verdict::Invalid(why),
            Some(Checked::Ready(terms)) => {
                let granted = *wants_grant
                    && terms.approver == Approver::Caller
                    && self.is_granted(tool).await;
                Verdict::Ready { terms, granted }
            }
            None => Verdict::Broken,
        };
        self.object.tell(|step| {
            step.checked(self.job, *action, verdict);
            Ok(())
        });
    }

    /// If the grant cannot be checked, the person is asked.
    async fn is_granted(&self, tool: &str) -> bool {
        let host = &self.object.host;
        let grants = Directories::of(host, &self.scope.task.caller).grants().await;
        let grants = grants.inspect_err(|refusal| host.note("directory.failed", refusal));
        grants.is_ok_and(|grants| grants.iter().any(|grant| grant.tool_name == tool))
    }

    pub async fn run(&self, run: &'a Run) {
        let ran = match self.call("run", self.run_message(run)).await {
            Some(Returned::Text(text)) => Ran::Returned(vec![Part::Text(text)]),
            Some(Returned::Refused(why)) => Ran::Refused(why),
            Some(Returned::NeedsInput { asks, state }) => Ran::NeedsInput { asks, state },
            Some(Returned::Pending(timeout_ms)) => Ran::Pending { timeout_ms },
            None => Ran::Threw,
        };
        self.object.tell(|step| step.ran(self.job, run.action, ran));
    }

    pub async fn reconcile(&self, run: &'a Run) {
        let finding =
            self.call("reconcile", self.run_message(run)).await.unwrap_or(Finding::Unknown);
        self.object.tell(|step| {
            step.reconciled(self.job, run.action, finding);
            Ok(())
        });
    }

    fn message(&self, action: ActionId, tool: &'a str, input: &'a Json) -> Message<'a> {
        Message {
            tool,
            input,
            context: Context { action_id: Some(action), ..self.scope.into() },
            validated: true,
            idempotency_key: None,
            answers: Vec::new(),
            state: None,
            max_length: self.object.host.limits().tool_result_bytes + 1,
        }
    }

    fn run_message(&self, run: &'a Run) -> Message<'a> {
        Message {
            idempotency_key: Some(&run.idempotency_key),
            answers: run
                .answers
                .iter()
                .map(|(key, answer)| (key.as_str(), answer.clone().into()))
                .collect(),
            state: run.state.as_ref(),
            ..self.message(run.action, &run.tool, &run.input)
        }
    }

    /// Nothing, if the tool's function threw.
    async fn call<T: DeserializeOwned>(&self, name: &str, message: Message<'_>) -> Option<T> {
        let host = &self.object.host;
        let called = host.call(name, &message, self.signal).await;
        if let (Err(error), false) = (&called, self.signal.aborted()) {
            let (action_id, tool_name) = (message.context.action_id, Some(message.tool.to_owned()));
            host.log(
                &Notice {
                    action_id,
                    tool_name,
                    detail: Some(format!("in {name}")),
                    ..self.scope.notice("tool.threw")
                },
                error,
            );
        }
        called.ok()
    }
}
