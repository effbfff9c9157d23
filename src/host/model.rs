//! One attempt at a model call, over HTTP.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;

use js_sys::Uint8Array;
use wasm_bindgen::JsValue;
use web_sys::{AbortSignal, Response};

use super::agent::{Context, Host};
use super::js::{self, PostError};
use super::object::Object;
use crate::engine::{Cause, Completion, Failure, Job, Notice, Room, Scope};
use crate::model::{Conversation, Decoder, Exchange, Model, Rejection};
use crate::text;

/// Nothing, when the engine has other plans: the call was abandoned, or must wait for compaction.
type Outcome<T> = Result<Option<T>, Failure>;

pub async fn resolve(
    host: &Host,
    context: &Context<'_>,
    signal: &JsValue,
) -> Result<Model, JsValue> {
    host.call("model", context, signal).await
}

pub async fn call(object: &Rc<Object>, job: Job, scope: &Scope, signal: &AbortSignal) {
    let attempt = Attempt { object, job, context: scope.into(), signal };
    let Some(result) = attempt.make().await.transpose().filter(|_| !signal.aborted()) else {
        return;
    };
    if let Err(Failure { cause, detail, quote, .. }) = &result {
        let notice = Notice {
            cause: Some(*cause),
            detail: Some(detail.clone()),
            ..scope.notice("model.failed")
        };
        object.host.log(&notice, &js::error(&format!("The model call failed: {detail}. {quote}")));
    }
    object.tell(|step| step.replied(job, result));
}

struct Attempt<'a> {
    object: &'a Rc<Object>,
    job: Job,
    context: Context<'a>,
    signal: &'a AbortSignal,
}

impl Attempt<'_> {
    async fn make(&self) -> Outcome<Completion> {
        let model = resolve(&self.object.host, &self.context, self.signal).await.map_err(setup)?;
        let Some(exchange) = self.prepare(&model).await? else { return Ok(None) };
        let outcome = self.send(exchange).await;
        outcome.map_err(|failure| Failure { quote: model.redact(&failure.quote), ..failure })
    }

    async fn prepare(&self, model: &Model) -> Outcome<Exchange> {
        let host @ Host { agent, .. } = &self.object.host;
        let system: String =
            host.call("system", &self.context, self.signal).await.map_err(setup)?;
        let room =
            Room { window: model.window(), overhead: text::tokens(&system) + agent.tool_tokens };
        let request = self.object.run(|step| step.request(self.job, room));
        let request = request.map_err(|error| Failure::new(Cause::Outage, error.to_string()))?;
        let Some(request) = request else { return Ok(None) };
        let (system, tools) = match request.instructions {
            Some(instructions) => (instructions, [].as_slice()),
            None => (system.as_str(), agent.tools.as_slice()),
        };
        let conversation = Conversation { system, tools, messages: &request.messages };
        model.exchange(conversation, host.limits()).map(Some)
    }

    async fn send(
        &self,
        Exchange { url, headers, body, decoder }: Exchange,
    ) -> Outcome<Completion> {
        let response =
            js::post(&url, &headers, &body, self.signal).await.map_err(|error| match error {
                PostError::Header(name) => Failure::new(
                    Cause::Setup,
                    format!("the {name} header holds a character that HTTP does not allow"),
                ),
                PostError::Network(error) => Failure {
                    quote: js::describe(&error),
                    ..Failure::new(Cause::Outage, "no connection")
                },
            })?;
        let header = |name| response.headers().get(name).ok().flatten();
        let is_document = |kind: String| kind.contains("application/json") || kind.contains("html");
        if response.ok() && !header("content-type").is_some_and(is_document) {
            return self.listen(&response, decoder).await;
        }
        let body = js::read_body(response.body(), Rejection::BODY_BYTES).await.unwrap_or_default();
        let (after_ms, after) = (header("retry-after-ms"), header("retry-after"));
        let rejection = Rejection {
            status: response.status(),
            retry_after_ms: after_ms.as_deref(),
            retry_after: after.as_deref(),
            body: &body,
        };
        Err(rejection.into_failure(js::now()))
    }

    async fn listen(&self, response: &Response, decoder: Box<dyn Decoder>) -> Outcome<Completion> {
        let listener =
            Listener { object: self.object.clone(), job: self.job, decoder, failure: None };
        let listener = Rc::new(RefCell::new(listener));
        // A broken connection is an early end, and the decoder knows whether it came too early.
        let _ = js::drain(response.body(), &listener, Listener::hear).await;
        let Listener { decoder, failure, .. } = &mut *listener.borrow_mut();
        match failure.take() {
            Some(failure) => Err(failure),
            None => self.object.draft(self.job, |draft| decoder.finish(draft)).transpose(),
        }
    }
}

struct Listener {
    object: Rc<Object>,
    job: Job,
    decoder: Box<dyn Decoder>,
    failure: Option<Failure>,
}

impl Listener {
    fn hear(&mut self, chunk: Uint8Array) -> ControlFlow<()> {
        match self.object.draft(self.job, |draft| self.decoder.feed(&chunk.to_vec(), draft)) {
            Some(Ok(false)) => return ControlFlow::Continue(()),
            Some(Err(failure)) => self.failure = Some(failure),
            Some(Ok(true)) | None => {}
        }
        ControlFlow::Break(())
    }
}

fn setup(error: JsValue) -> Failure {
    let detail = "the model or system callback threw, or gave a malformed value";
    Failure { quote: js::describe(&error), ..Failure::new(Cause::Setup, detail) }
}
