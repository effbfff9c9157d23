//! One attempt at a model call, over HTTP.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{Either, select};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{AbortSignal, Headers, RequestInit, RequestRedirect, Response};
use worker::Delay;

use super::agent::Context;
use super::js;
use super::object::Object;
use crate::engine::{Cause, Completion, Failure, Job, Room, Scope};
use crate::model::{Conversation, Decoder, Exchange, Model, Rejection};
use crate::text;

/// How long a server has to end its response after its last event. Hanging up sooner would cost
/// the connection, and the next call a handshake.
const LINGER: Duration = Duration::from_secs(1);

pub async fn resolve(
    object: &Object,
    context: &Context<'_>,
    signal: &JsValue,
) -> Result<Model, Failure> {
    object.agent.call("model", context, &object.env, signal).await.map_err(|error| setup(&error))
}

pub async fn call(object: &Rc<Object>, job: Job, scope: &Scope, signal: &AbortSignal) {
    let context = scope.into();
    let (model, failed) = match resolve(object, &context, signal).await {
        Ok(model) => {
            let attempt = Attempt { object: object.clone(), job, model: Rc::new(model) };
            (Some(attempt.model.clone()), attempt.make(&context, signal).await.err())
        }
        Err(failure) => (None, Some(failure)),
    };
    if let Some(failure) = failed.filter(|_| !signal.aborted()) {
        report(object, job, model.as_deref(), Err(failure));
    }
}

fn report(
    object: &Rc<Object>,
    job: Job,
    model: Option<&Model>,
    result: Result<Completion, Failure>,
) {
    if let Err(Failure { detail, .. }) = &result {
        let detail = model.map_or_else(|| detail.clone(), |model| model.redact(detail));
        object.agent.report(&js::error(&format!("The model call failed: {detail}")));
    }
    object.tell(|step| step.replied(job, result));
}

struct Attempt {
    object: Rc<Object>,
    job: Job,
    model: Rc<Model>,
}

impl Attempt {
    async fn make(&self, context: &Context<'_>, signal: &AbortSignal) -> Result<(), Failure> {
        let Some(Exchange { url, headers, body, decoder }) = self.exchange(context, signal).await?
        else {
            return Ok(());
        };
        let init = RequestInit::new();
        init.set_method("POST");
        init.set_headers(&JsValue::from(to_headers(&headers)?));
        init.set_body(&JsValue::from(body));
        init.set_signal(Some(signal));
        // Following a redirect would hand the key to whoever it names.
        init.set_redirect(RequestRedirect::Manual);
        let response: Response = js::settled(js::fetch(&url, &init))
            .await
            .map_err(|error| outage(&error))?
            .unchecked_into();
        let header = |name| response.headers().get(name).ok().flatten();
        let is_document = header("content-type")
            .is_some_and(|kind| kind.contains("application/json") || kind.contains("html"));
        if response.ok() && !is_document {
            return self.stream(&response, decoder).await;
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

    /// Nothing, if the engine has other plans: the call was abandoned, or must wait for compaction.
    async fn exchange(
        &self,
        context: &Context<'_>,
        signal: &AbortSignal,
    ) -> Result<Option<Exchange>, Failure> {
        let Self { object, job, model } = self;
        let system: String = object
            .agent
            .call("system", context, &object.env, signal)
            .await
            .map_err(|error| setup(&error))?;
        let room = Room {
            window: model.window(),
            overhead: text::tokens(&system) + object.agent.tool_tokens,
        };
        let request = object.run(|step| step.request(*job, room));
        let Some(request) =
            request.map_err(|error| Failure::new(Cause::Outage, error.to_string()))?
        else {
            return Ok(None);
        };
        let (system, tools) = match request.instructions {
            Some(instructions) => (instructions, [].as_slice()),
            None => (system.as_str(), object.agent.tools.as_slice()),
        };
        model
            .exchange(
                Conversation { system, tools, messages: &request.messages },
                object.agent.limits(),
            )
            .map(Some)
    }

    async fn stream(&self, response: &Response, decoder: Box<dyn Decoder>) -> Result<(), Failure> {
        let Self { object, job, model } = self;
        let decoder = Rc::new(RefCell::new(decoder));
        let (tell, last_event) = oneshot::channel();
        let state = (object.clone(), *job, decoder.clone(), Some(tell));
        let drained =
            pin!(js::drain(response.body(), state, |(object, job, decoder, tell), chunk| {
                let fed =
                    object.draft(*job, |draft| decoder.borrow_mut().feed(&chunk.to_vec(), draft));
                match (fed, tell.is_some()) {
                    (Some(Ok(false)), true) => return ControlFlow::Continue(()),
                    (Some(fed), true) => drop(tell.take().map(|tell| tell.send(fed.map(drop)))),
                    _ => return ControlFlow::Break(()),
                }
                ControlFlow::Continue(())
            }));
        let (decoded, rest) = match select(last_event, drained).await {
            Either::Left((decoded, rest)) => (decoded.unwrap_or(Ok(())), Some(rest)),
            Either::Right(_) => (Ok(()), None),
        };
        let finish = || object.draft(*job, |draft| decoder.borrow_mut().finish(draft));
        if let Some(result) = decoded.map_or_else(|failure| Some(Err(failure)), |()| finish()) {
            report(object, *job, Some(model), result);
        }
        if let Some(rest) = rest
            && let Either::Right((_, rest)) = select(rest, Delay::from(LINGER)).await
        {
            object.stop(*job);
            drop(rest.await);
        }
        Ok(())
    }
}

fn to_headers(pairs: &[(String, String)]) -> Result<Headers, Failure> {
    let headers = Headers::new().map_err(|error| setup(&error))?;
    for (name, value) in pairs {
        // The runtime's own message would quote the value, which may be a secret.
        let unfit = |_| {
            Failure::new(
                Cause::Setup,
                format!("the {name} header holds a character that HTTP does not allow"),
            )
        };
        headers.set(name, value).map_err(unfit)?;
    }
    Ok(headers)
}

fn setup(error: &JsValue) -> Failure {
    Failure::new(Cause::Setup, js::describe(error))
}

fn outage(error: &JsValue) -> Failure {
    Failure::new(Cause::Outage, js::describe(error))
}
