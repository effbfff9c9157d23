//! `tools/call`. A plain read runs here and stores nothing; any other call becomes a task.

use std::rc::Rc;

use futures::TryFutureExt;

use super::catalog::{Catalog, Exposed, Target, TaskSupport};
use super::envelope::{self, Client, Envelope, Era};
use super::result::Reply;
use super::rounds::{self, Seal};
use super::{Backend, Progress, Server, input, result, tasks};
use crate::domain::{
    Approver, DirectCall, Fingerprint, Input, Part, Question, Signature, Terms, ToolCall,
    ToolEffect,
};
use crate::engine::{self, CheckResult, NewWork, ReadEnd, UnstoredRead};
use crate::json::{self, Json};
use crate::protocol::http::Request;
use crate::protocol::rpc::{Fault, Fields, INTERNAL_ERROR};
use crate::protocol::task::{NewTask, Output, Wait};
use crate::text;

pub struct Call {
    pub client: Client,
    name: String,
    target: Target,
    arguments: Json,
    responses: Option<Json>,
    request_state: Option<String>,
    key: Option<String>,
}

impl Call {
    pub fn read(
        catalog: &Catalog,
        Envelope { params, client, .. }: &Envelope,
        request: &Request,
    ) -> Result<Self, Fault> {
        let name: String =
            params.get("name").ok_or_else(|| Fault::invalid_params("name must be a string"))?;
        let target = catalog.find(&name).ok_or_else(|| {
            Fault::invalid_params(format!("unknown tool: {}", text::brief(&name, 80)))
        })?;
        let object = |key: &str| match params.raw(key) {
            Some(raw) if !raw.get().starts_with('{') => {
                Err(Fault::invalid_params(format!("{key} must be an object")))
            }
            raw => Ok(raw.map(Json::from)),
        };
        let (arguments, responses) =
            (object("arguments")?.unwrap_or_else(Json::empty_object), object("inputResponses")?);
        let request_state =
            params.raw("requestState").map(|_| params.get("requestState").unwrap_or_default());
        let key = request.idempotency_key()?;
        if let Target::Tool(tool) = &target {
            if client.era == Era::Modern {
                mirrored(tool, &arguments, request)?;
            }
            if tool.task == Some(TaskSupport::Required) && client.era == Era::Modern {
                client.need_tasks()?;
            }
        }
        // Only a plain read is ever given a `requestState`.
        if request_state.is_some() && !matches!(&target, Target::Tool(tool) if !tool.is_task()) {
            return Err(rounds::refused());
        }
        Ok(Self { client: client.clone(), name, target, arguments, responses, request_state, key })
    }

    pub async fn make<B: Backend>(
        &self,
        server: &Server<B>,
        progress: Option<Progress>,
    ) -> Result<Reply, Fault> {
        let Server { backend, limits, .. } = server;
        if let Err(problem) = engine::screen(self.arguments.text(), limits) {
            return Ok(result::error(&problem));
        }
        let text = |name| {
            let text = Fields::of(self.arguments.text()).and_then(|fields| fields.get(name));
            text.filter(|text: &String| !text.trim().is_empty())
        };
        let lacks =
            |name| Ok(result::error(&format!("{name} must be a string that is not empty.")));
        match &self.target {
            Target::Tool(tool) => self.call_tool(server, tool, progress).await,
            Target::Ask => {
                let Some(message) = text("message") else { return lacks("message") };
                let input = Input::new(vec![Part::Text(message)], backend.context().await?);
                self.start(server, self.new_task(NewWork::Message(input), None, true)?).await
            }
            Target::Status => {
                let Some(id) = text("taskId") else { return lacks("taskId") };
                tasks::report(
                    backend.tasks().snapshot(&id, Wait::Rest(limits.blocking_ms)).await,
                    self.client.era,
                )
            }
            Target::Cancel => {
                let Some(id) = text("taskId") else { return lacks("taskId") };
                let cancelled = backend.tasks().cancel(&id);
                tasks::report(
                    cancelled.and_then(|_| backend.tasks().snapshot(&id, Wait::No)).await,
                    self.client.era,
                )
            }
        }
    }

    async fn call_tool<B: Backend>(
        &self,
        server: &Server<B>,
        tool: &Exposed,
        progress: Option<Progress>,
    ) -> Result<Reply, Fault> {
        let call = ToolCall {
            tool: self.name.clone(),
            arguments: self.arguments.text().into(),
            ..Default::default()
        };
        let direct = DirectCall {
            call: Rc::new(call),
            context: server.backend.context().await?,
            answers: Vec::new(),
            state: None,
        };
        let read = match &self.request_state {
            Some(sealed) => self.seal(server).await?.open(sealed, server.backend.now())?,
            None => UnstoredRead::default(),
        };
        let (writes, is_task) = (tool.effect == ToolEffect::Write, tool.is_task());
        // Bad arguments are rejected here, so that they leave nothing stored.
        match server.backend.check(&direct, &self.client, !is_task).await {
            CheckResult::Invalid(why) => self.turn_back(server, direct, writes, &why).await,
            CheckResult::Broken => {
                self.turn_back(server, direct, writes, engine::CHECKS_FAILED).await
            }
            CheckResult::Ready { terms, .. } => match &terms.approver {
                Approver::Refused(why) => Ok(result::error(why)),
                Approver::Nobody if !is_task => {
                    self.run_read(server, direct, &terms, read, progress).await
                }
                _ => match terms.check_size() {
                    Ok(()) => {
                        let task = self.new_task(NewWork::Call(direct), Some(&terms), writes)?;
                        self.start(server, task).await
                    }
                    Err(why) => Ok(result::error(&why)),
                },
            },
        }
    }

    /// Runs a read, in as many rounds as this request has the answers for.
    async fn run_read<B: Backend>(
        &self,
        server: &Server<B>,
        mut direct: DirectCall,
        terms: &Terms,
        mut read: UnstoredRead,
        progress: Option<Progress>,
    ) -> Result<Reply, Fault> {
        let mut responses = self.responses.as_ref().and_then(|it| Fields::of(it.text()));
        loop {
            if let Some(responses) = responses.take_if(|_| !read.open.is_empty()) {
                rounds::absorb(&mut read, &responses);
            }
            if !read.open.is_empty() {
                return self.ask(server, read).await;
            }
            (direct.answers, direct.state) = (read.answers.clone(), read.state.take());
            let ran = server.backend.read(&direct, terms, &self.client, progress.clone());
            match read.take(ran.await, self.client.askable(), &server.limits) {
                Some(ReadEnd::Result { parts, is_error }) => {
                    return result::of(&Output { parts, is_error }, self.client.era, None);
                }
                Some(ReadEnd::NeedsTask) => {
                    let call = NewWork::Call(DirectCall { state: read.state, ..direct });
                    return self.start(server, self.new_task(call, Some(terms), false)?).await;
                }
                None => {}
            }
        }
    }

    async fn ask<B: Backend>(
        &self,
        server: &Server<B>,
        read: UnstoredRead,
    ) -> Result<Reply, Fault> {
        self.client.need(read.open.iter().map(Question::kind))?;
        let requests = read.open.iter().fold(json::object(), |all, question| {
            all.maybe(question.key().unwrap_or_default(), input::request(question).as_ref())
        });
        let state = self.seal(server).await?.close(read, server.backend.now());
        Ok(Reply::InputRequired(
            json::object().with("inputRequests", &requests).with("requestState", &state),
        ))
    }

    async fn seal<B: Backend>(
        &self,
        Server { caller, backend, .. }: &Server<B>,
    ) -> Result<Seal, Fault> {
        let binding = json::encode(&[
            &caller.tenant_id,
            &caller.actor_id,
            &self.signature(None)?.arguments.sent,
        ]);
        Seal::new(&backend.secret().await?, &binding)
            .ok_or_else(|| Fault::new(INTERNAL_ERROR, "internal error"))
    }

    /// `terms` is None if the arguments failed their check.
    fn signature(&self, terms: Option<&Terms>) -> Result<Signature, Fault> {
        let validated = terms.map_or(&self.arguments, |terms| &terms.input);
        let arguments =
            Fingerprint::new(&self.name, &self.arguments, validated).map_err(|error| {
                Fault::invalid_params(format!("the arguments cannot be read: {error}"))
            })?;
        let subject = terms.and_then(|terms| terms.subject.as_deref()).map(json::digest);
        Ok(Signature { arguments, subject })
    }

    async fn start<B: Backend>(
        &self,
        server: &Server<B>,
        mut task: NewTask,
    ) -> Result<Reply, Fault> {
        task.options.traceparent = server.backend.trace(&self.client);
        let started = server.backend.tasks().start(task, self.wait(server)).await?;
        tasks::created(&started, &self.client, server.limits.repeat_ms)
    }

    /// Rejects a call, unless it retries a write that passed its check earlier and may have run.
    async fn turn_back<B: Backend>(
        &self,
        server: &Server<B>,
        direct: DirectCall,
        writes: bool,
        why: &str,
    ) -> Result<Reply, Fault> {
        if writes {
            // Drop the arguments: the search needs only their hash, and they may be far too large.
            let direct = DirectCall { call: Rc::default(), ..direct };
            let task =
                NewTask { repeat_only: true, ..self.new_task(NewWork::Call(direct), None, true)? };
            match server.backend.tasks().start(task, self.wait(server)).await {
                Err(refusal) if refusal.status == 404 => {}
                first => return tasks::created(&first?, &self.client, server.limits.repeat_ms),
            }
        }
        Ok(result::error(why))
    }

    fn new_task(
        &self,
        work: NewWork,
        terms: Option<&Terms>,
        writes: bool,
    ) -> Result<NewTask, Fault> {
        let (options, signature, key) =
            (self.client.task_options(), self.signature(terms)?, self.key.clone());
        Ok(NewTask { work, options, signature, key, writes, repeat_only: false })
    }

    fn wait<B>(&self, server: &Server<B>) -> Wait {
        if self.client.has_tasks { Wait::No } else { Wait::Rest(server.limits.blocking_ms) }
    }
}

/// Checks each `Mcp-Param-` header against its argument, since a proxy may have routed on it.
fn mirrored(tool: &Exposed, arguments: &Json, request: &Request) -> Result<(), Fault> {
    for (suffix, path) in &tool.headers {
        let name = format!("Mcp-Param-{suffix}");
        let argument = path
            .iter()
            .try_fold(arguments.text(), |text, key| Some(Fields::of(text)?.raw(key)?.get()));
        let same = match (envelope::decoded(request, &name)?, argument) {
            (Some(header), Some(json)) => match json::parse::<String>(json) {
                Ok(text) => header == text,
                Err(_) => {
                    header == json
                        || json::number(&header)
                            .is_some_and(|number| json::number(json) == Some(number))
                }
            },
            (header, argument) => header.is_none() && argument.is_none(),
        };
        if !same {
            return Err(envelope::mismatch(&name));
        }
    }
    Ok(())
}
