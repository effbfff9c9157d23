//! One attempt at a model call: over HTTP, a binding, or the bridge to the AI SDK.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;

use js_sys::{JSON, Promise, Reflect};
use wasm_bindgen::prelude::*;
use web_sys::{AbortSignal, ReadableStream, Response};

use super::js::{self, PostError};
use super::prompt::{Outgoing, Prompt};
use crate::domain::{Cause, File, Message};
use crate::engine::{Completion, Failure, Quote, TokenBudget};
use crate::hooks::{Context, ResolvedModel, Signal};
use crate::model::{
    Conversation, Decoder, Exchange, Model, Rejection, Replay, Route, ToolSpec, blames_replay,
    bridge, format, workers_ai,
};
use crate::service::{Attempt, ModelOutcome, Service, Shape};
use crate::text;

#[wasm_bindgen]
extern "C" {
    /// `js_sys` would have the text pass through wasm.
    #[wasm_bindgen(js_namespace = JSON, js_name = parse, catch)]
    fn parse_json(text: &JsValue) -> Result<JsValue, JsValue>;

    /// The object through which a model is reached, where that is not HTTP.
    pub type Handle;

    /// A method of the Workers AI binding.
    #[wasm_bindgen(method, catch)]
    fn run(
        this: &Handle,
        model: &str,
        input: &JsValue,
        options: &JsValue,
    ) -> Result<Promise, JsValue>;

    /// A method of the bridge in `js/models/bridge.ts`.
    #[wasm_bindgen(method, catch)]
    fn relay(
        this: &Handle,
        options: &JsValue,
        signal: &AbortSignal,
        each: &Closure<dyn FnMut(String) -> bool>,
    ) -> Result<Promise, JsValue>;
}

pub struct ModelCall<'a> {
    pub service: &'a Service,
    pub attempt: Rc<dyn Attempt>,
    pub context: Context<'a>,
    pub abort: &'a dyn Signal,
    /// The runtime's signal behind `abort`.
    pub signal: &'a AbortSignal,
}

impl ModelCall<'_> {
    pub async fn make(&self) -> ModelOutcome<Completion> {
        let resolved = self.service.hooks.model(&self.context, Some(self.abort)).await;
        let ResolvedModel { mut model, handle } = resolved.map_err(setup)?;
        let (meters, price) = (self.attempt.meters(), model.options.price);
        let output_tokens = (!meters.is_empty()).then(|| model.cap_output());
        let handle = handle.and_then(|handle| handle.downcast::<JsValue>().ok());
        let handle: Handle = handle.map(|handle| *handle).unwrap_or_default().unchecked_into();
        let Shape { output, is_repair, .. } = self.attempt.shape();
        let keeps_tools = !is_repair || model.formats_beside_tools();
        let tools = if keeps_tools { &self.attempt.shape().tools[..] } else { &[] };
        let can_format = tools.is_empty() || model.formats_beside_tools();
        let mut formatted =
            output.as_ref().filter(|_| can_format).map(|it| model.formatted(it, *is_repair));
        let mut replay = Replay::Own;
        loop {
            let model = formatted.as_ref().unwrap_or(&model);
            let mut system =
                self.service.hooks.system(&self.context, self.abort).await.map_err(setup)?;
            system.extend(output.as_ref().map(format::instructions));
            let (holder, bytes) = (self.context.caller.into(), self.attempt.expected_bytes());
            let prompt = Prompt::reserve(self.service, holder, bytes).await?;
            let Some((exchange, files)) = self.prepare(model, system, tools, replay)? else {
                return Ok(None);
            };
            self.attempt.draft(|draft| (draft.model, draft.price) = (Some(model.name()), price));
            if let Some(output_tokens) = output_tokens {
                let bytes = model.most_input(&exchange.body, &files);
                if !self
                    .attempt
                    .afford(Quote { meters: meters.to_vec(), bytes, output_tokens, price })
                    .await?
                {
                    return Ok(None);
                }
            }
            let failure = match self.send(exchange, &files, &prompt, &handle).await {
                Ok(completion) => return Ok(completion),
                Err(failure) => prompt.explain(failure),
            };
            let is_silent = || self.attempt.draft(|draft| draft.bytes()) == Some(0);
            if replay == Replay::Own && blames_replay(&failure) && is_silent() {
                replay = Replay::None;
            } else if formatted.is_some() && failure.cause == Cause::Rejected && is_silent() {
                // Many models take no format. The answer is validated all the same.
                formatted = None;
            } else {
                return Err(Failure { quote: model.redact(&failure.quote), ..failure });
            }
        }
    }

    /// The request, and the files whose places it marks.
    fn prepare(
        &self,
        model: &Model,
        system: String,
        tools: &[ToolSpec],
        replay: Replay,
    ) -> ModelOutcome<(Exchange, Vec<Rc<File>>)> {
        let agent = &self.service.agent;
        let tool_tokens = match tools.len() == agent.tools.len() {
            true => agent.tool_tokens,
            false => tools.iter().map(ToolSpec::tokens).sum(),
        };
        let budget = TokenBudget {
            window: model.window(),
            overhead: text::tokens(&system) + tool_tokens,
            media: model.media_rules(),
        };
        let Some(request) = self.attempt.request(budget)? else { return Ok(None) };
        let (system, tools) = match request.instructions {
            Some(instructions) => (instructions, [].as_slice()),
            None => (system.as_str(), tools),
        };
        let conversation = Conversation { system, tools, messages: &request.messages };
        let exchange = model.exchange(conversation, replay, &agent.policy.limits)?;
        Ok(Some((exchange, request.messages.iter().flat_map(Message::files).collect())))
    }

    async fn send(
        &self,
        exchange: Exchange,
        files: &[Rc<File>],
        prompt: &Prompt<'_>,
        handle: &Handle,
    ) -> ModelOutcome<Completion> {
        let Exchange { route, body, decoder } = exchange;
        let needs_text = !matches!(route, Route::Post { .. });
        let Outgoing(body, length) = prompt.body(body, files, &*self.attempt, needs_text).await?;
        let release = prompt.releaser();
        let listener = Listener { attempt: self.attempt.clone(), decoder, failure: None };
        let listener = Rc::new(RefCell::new(listener));
        match route {
            Route::Post { url, mut headers } => {
                match length {
                    Some(length) => headers.push(("content-length".into(), length.to_string())),
                    None => release(),
                }
                let response = js::post(&url, &headers, body, self.signal).await;
                read(&response.map_err(unsent)?, &listener).await?;
            }
            Route::Binding(model) => {
                let answer = self.run(handle, &model, body).await?;
                release();
                take(answer, &listener).await?
            }
            Route::Bridge => {
                self.relay(handle, body, !files.is_empty(), release, &listener).await?
            }
        }
        let Listener { decoder, failure, .. } = &mut *listener.borrow_mut();
        match failure.take() {
            Some(failure) => Err(failure),
            None => self.attempt.draft(|draft| decoder.finish(draft)).transpose(),
        }
    }

    /// This never asks for the raw response. The binding keeps its latest options in one field, so
    /// the agent's own calls at the same time would get raw responses too.
    async fn run(&self, binding: &Handle, model: &str, body: JsValue) -> Result<JsValue, Failure> {
        let options = js_sys::Object::new();
        let running = Reflect::set(&options, &"signal".into(), self.signal)
            .and_then(move |_| binding.run(model, &parse_json(&body)?, &options));
        js::settled(running).await.map_err(threw)
    }

    /// `release` is called once the model has begun to answer.
    async fn relay(
        &self,
        bridge: &Handle,
        body: JsValue,
        has_files: bool,
        release: impl Fn() + 'static,
        listener: &Shared,
    ) -> Result<(), Failure> {
        let listener = listener.clone();
        let each = Closure::new(move |event: String| {
            release();
            listener.borrow_mut().feed(event.as_bytes()).is_continue()
        });
        let relayed = bridge.relay(&body, self.signal, &each);
        drop(body);
        let thrown = js::settled(relayed).await.map_err(setup)?;
        thrown
            .as_string()
            .map_or(Ok(()), |thrown| Err(bridge::failure(&thrown, has_files, js::now())))
    }
}

/// Reads what Workers AI's binding gave.
async fn take(answer: JsValue, listener: &Shared) -> Result<(), Failure> {
    if let Some(response) = answer.dyn_ref() {
        return read(response, listener).await;
    }
    match answer.dyn_into() {
        Ok(stream) => listen(Some(stream), listener).await,
        Err(whole) => {
            let whole = JSON::stringify(&whole).map_err(threw)?.as_string().unwrap_or_default();
            let _ = listener.borrow_mut().feed(workers_ai::as_stream(&whole).as_bytes());
        }
    }
    Ok(())
}

fn threw(error: JsValue) -> Failure {
    workers_ai::failure(&js::describe(&error))
}

async fn read(response: &Response, listener: &Shared) -> Result<(), Failure> {
    let header = |name: &str| response.headers().get(name).ok().flatten();
    let is_document = |kind: String| kind.contains("application/json") || kind.contains("html");
    if response.ok() && !header("content-type").is_some_and(is_document) {
        listen(response.body(), listener).await;
        return Ok(());
    }
    let body = js::read_body(response.body(), Rejection::BODY_BYTES).await.unwrap_or_default();
    let rejection = Rejection { status: response.status(), header: &header, body: &body };
    Err(rejection.into_failure(js::now()))
}

async fn listen(stream: Option<ReadableStream>, listener: &Shared) {
    // A broken connection is an early end, and the decoder knows whether it came too early.
    let _ =
        js::drain(stream, true, listener, |listener, chunk| listener.feed(&chunk.to_vec())).await;
}

type Shared = Rc<RefCell<Listener>>;

struct Listener {
    attempt: Rc<dyn Attempt>,
    decoder: Decoder,
    failure: Option<Failure>,
}

impl Listener {
    fn feed(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        match self.attempt.draft(|draft| self.decoder.feed(bytes, draft)) {
            Some(Ok(false)) => return ControlFlow::Continue(()),
            Some(Err(failure)) => self.failure = Some(failure),
            Some(Ok(true)) | None => {}
        }
        ControlFlow::Break(())
    }
}

fn unsent(error: PostError) -> Failure {
    match error {
        PostError::Header(name) => Failure::new(
            Cause::Setup,
            format!("the {name} header holds a character that HTTP does not allow"),
        ),
        PostError::Network(error) => {
            Failure { quote: js::describe(&error), ..Failure::new(Cause::Outage, "no connection") }
        }
    }
}

fn setup(error: impl Into<JsValue>) -> Failure {
    let detail = "the model or system callback threw, or gave a malformed value";
    Failure { quote: js::describe(&error.into()), ..Failure::new(Cause::Setup, detail) }
}
