//! Calling the agent's tools, and logging what they throw.

use std::rc::Rc;

use async_trait::async_trait;

use super::agent::Service;
use crate::domain::{Answer, FileId, MOST_FILES, Message, Part, ReconcileResult};
use crate::engine::{CheckResult, LogRecord, Run, ToolOutcome};
use crate::hooks::{
    Block, CheckCall, Context, Files, Hook, Returned, RunCall, Signal, Thrown, ToolRuntime,
};
use crate::json::{self, Json};
use crate::protocol::files;
use crate::protocol::http::{Bytes, Refusal};
use crate::protocol::mcp::Progress;
use crate::text;

/// The agent's tools, on behalf of one action or one request.
pub struct Toolbox<'a> {
    pub service: &'a Service,
    pub context: Context<'a>,
    pub signal: &'a dyn Signal,
    /// Where progress goes, if anyone wants it.
    pub progress: Option<Progress>,
    /// Reads the messages that led to the call, if it has a session.
    pub messages: Option<Rc<dyn Fn() -> Option<Vec<Message>>>>,
    pub files: Option<Rc<dyn Files>>,
    pub keeper: &'a dyn Keeper,
    /// An MCP client made the call.
    pub is_direct: bool,
}

/// Where the files go that a tool returns.
#[async_trait(?Send)]
pub trait Keeper {
    async fn keep(&self, name: String, bytes: Bytes) -> Result<Part, Refusal>;

    /// A file that the conversation has already.
    fn find(&self, id: FileId) -> Result<Part, Refusal>;
}

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub tool: &'a str,
    pub input: &'a Json,
    pub idempotency_key: Option<&'a str>,
    pub answers: &'a [(String, Answer)],
    pub state: Option<&'a Json>,
}

impl<'a> From<&'a Run> for Invocation<'a> {
    fn from(Run { tool, input, idempotency_key, answers, state, .. }: &'a Run) -> Self {
        Self { tool, input, idempotency_key: Some(idempotency_key), answers, state: state.as_ref() }
    }
}

impl Toolbox<'_> {
    pub async fn check(
        &self,
        tool: &str,
        input: &Json,
        validated: bool,
        with_rule: bool,
    ) -> CheckResult {
        if !self.service.agent.tools.iter().any(|spec| spec.name == tool) {
            return CheckResult::Invalid(format!(
                "There is no tool named {}.",
                text::brief(tool, 80)
            ));
        }
        let (context, max_depth) = (self.context.clone(), self.service.limits().json_depth);
        let call = CheckCall { tool, input, context, validated, with_rule, max_depth };
        let checked = self.service.hooks.check(&call, self.runtime()).await;
        let checked = checked.and_then(|checked| Ok(CheckResult::try_from(checked)?));
        checked.map_err(|error| self.threw(Hook::Check, tool, error)).unwrap_or(CheckResult::Broken)
    }

    pub async fn run(&self, invocation: Invocation<'_>) -> ToolOutcome {
        let returned = self.service.hooks.run(&self.call(invocation), self.runtime()).await;
        let mut returned = returned.map_err(|error| self.threw(Hook::Run, invocation.tool, error));
        if let Ok(Returned::Result(blocks)) = &mut returned {
            self.keep_files(blocks).await;
        }
        returned.map_or(ToolOutcome::Threw, ToolOutcome::from)
    }

    /// The tool has returned, so a file that cannot be kept must not make it look failed.
    async fn keep_files(&self, blocks: &mut [Block]) {
        let files =
            blocks.iter_mut().filter(|it| matches!(it, Block::File { .. } | Block::Stored(_)));
        for (count, block) in files.enumerate() {
            let name = match block {
                Block::File { name, .. } if !name.is_empty() => {
                    json::encode(&files::clean_name(name))
                }
                _ => "A file".into(),
            };
            let kept = match block {
                _ if count >= MOST_FILES => {
                    Err(Refusal::invalid(format!("a result takes at most {MOST_FILES} files")))
                }
                Block::File { name, bytes } => {
                    let Some(bytes) = bytes.take() else { continue };
                    self.keeper.keep(files::clean_name(name), bytes).await
                }
                Block::Stored(id) => self.keeper.find(*id),
                _ => continue,
            };
            *block = Block::Kept(kept.unwrap_or_else(|refusal| {
                self.service.note("file.failed", &refusal);
                Part::Text(format!("\n[{name} of this result is lost: {}.]", refusal.message))
            }));
        }
    }

    pub async fn reconcile(&self, invocation: Invocation<'_>) -> ReconcileResult {
        let found = self.service.hooks.reconcile(&self.call(invocation), self.runtime()).await;
        let found = found.map_err(|error| self.threw(Hook::Reconcile, invocation.tool, error));
        found.map_or(ReconcileResult::Unknown, ReconcileResult::from)
    }

    fn call<'a>(&'a self, invocation: Invocation<'a>) -> RunCall<'a> {
        let Invocation { tool, input, idempotency_key, state, .. } = invocation;
        let (mut answers, mut responses) = (Vec::new(), Vec::new());
        for (key, answer) in invocation.answers {
            match answer {
                Answer::Response(response) => responses.push((key.as_str(), response)),
                _ => answers.push((key.as_str(), answer.clone().into())),
            }
        }
        let (context, max_length) =
            (self.context.clone(), self.service.limits().tool_result_bytes + 1);
        let is_direct = self.is_direct;
        RunCall {
            tool,
            input,
            context,
            idempotency_key,
            state,
            answers,
            responses,
            max_length,
            is_direct,
        }
    }

    fn runtime(&self) -> ToolRuntime<'_> {
        let mut runtime = ToolRuntime {
            signal: self.signal,
            progress: None,
            messages: None,
            files: self.files.clone(),
        };
        if let Some(progress) = self.progress.clone() {
            runtime.progress = Some(Box::new(move |report| progress.report(report)));
        }
        if let Some(messages) = self.messages.clone() {
            runtime.messages = Some(Box::new(move || messages()));
        }
        runtime
    }

    /// A tool that was told to stop may well throw, so that is not logged.
    fn threw(&self, hook: Hook, tool: &str, error: Thrown) {
        if self.signal.is_aborted() {
            return;
        }
        let Context { caller, task_id, action_id, .. } = self.context;
        let record = LogRecord {
            event: "tool.threw",
            tenant_id: Some(caller.tenant_id.clone()),
            task_id,
            action_id,
            tool_name: Some(tool.to_owned()),
            detail: Some(format!("in {}", hook.name())),
            ..LogRecord::default()
        };
        self.service.log(record, Some(error));
    }
}
