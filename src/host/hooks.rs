//! [`Hooks`] over an agent that is written in TypeScript. Data crosses as JSON, beside `env` and
//! one of the runtime's objects.

use std::any::Any;
use std::rc::Rc;

use async_trait::async_trait;
use js_sys::Promise;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use web_sys::{AbortController, AbortSignal};

use super::bucket;
use super::bytes;
use super::js;
use crate::domain::{Budget, File, HookEvent, Media};
use crate::engine::LogRecord;
use crate::hooks::{
    self, Authorization, Block, Bucket, CheckCall, Checked, CommandCall, Context, Files, Hook,
    Hooks, Identified, Reconciled, ResolvedModel, Returned, RunCall, Signal, Thrown, ToolRuntime,
    Validated, Within,
};
use crate::json::{self, Json, encode};
use crate::model::bridge;
use crate::protocol::admission::Admission;
use crate::protocol::files::Upload;
use crate::protocol::http::Bytes;
use crate::protocol::mcp::Resource;
use crate::protocol::rest::sessions::CommandResult;

/// The message for a hook that takes no data.
const NOTHING: &str = "null";

#[wasm_bindgen]
extern "C" {
    /// The other side of this is `js/ffi/dispatcher.ts`.
    #[derive(Clone)]
    pub type Dispatcher;

    #[wasm_bindgen(method, catch)]
    fn call(
        this: &Dispatcher,
        name: &str,
        message: &str,
        env: &JsValue,
        object: &JsValue,
    ) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn log(this: &Dispatcher, line: &str, env: &JsValue, error: &JsValue) -> Result<(), JsValue>;

    /// The answer of `model`, since JSON cannot carry a handle.
    type ModelAnswer;

    #[wasm_bindgen(method, getter)]
    fn json(this: &ModelAnswer) -> JsValue;

    #[wasm_bindgen(method, getter)]
    fn handle(this: &ModelAnswer) -> JsValue;

    /// A [`ToolRuntime`].
    type JsRuntime;

    #[wasm_bindgen(method, setter)]
    fn set_signal(this: &JsRuntime, signal: &JsValue);

    #[wasm_bindgen(method, setter)]
    fn set_progress(this: &JsRuntime, report: &JsValue);

    #[wasm_bindgen(method, setter)]
    fn set_messages(this: &JsRuntime, read: &JsValue);
    #[wasm_bindgen(method, setter)]
    fn set_files(this: &JsRuntime, read: &JsValue);
    /// The bytes of the answer's new files, in order.
    #[wasm_bindgen(method, getter)]
    fn blobs(this: &JsRuntime) -> Option<js_sys::Array>;
}

/// A [`Signal`] that JavaScript can listen to.
pub struct Abort {
    controller: AbortController,
    pub signal: AbortSignal,
}

impl Abort {
    pub fn new() -> Result<Self, JsValue> {
        let controller = AbortController::new()?;
        Ok(Self { signal: controller.signal(), controller })
    }

    /// The runtime's signal behind `signal`.
    pub fn signal_of(signal: &dyn Signal) -> Option<&AbortSignal> {
        (signal as &dyn Any).downcast_ref().map(|abort: &Self| &abort.signal)
    }
}

impl Signal for Abort {
    fn abort(&self) {
        self.controller.abort();
    }

    fn is_aborted(&self) -> bool {
        self.signal.aborted()
    }
}

impl From<JsValue> for Thrown {
    fn from(error: JsValue) -> Self {
        Self::Opaque(Box::new(error))
    }
}

impl From<&JsValue> for Thrown {
    fn from(error: &JsValue) -> Self {
        error.clone().into()
    }
}

impl From<Thrown> for JsValue {
    fn from(thrown: Thrown) -> Self {
        match thrown {
            Thrown::Text(text) => js::error(&text),
            Thrown::Opaque(error) => error.downcast().map_or(Self::NULL, |error| *error),
        }
    }
}

pub struct JsHooks {
    pub dispatcher: Dispatcher,
    pub env: JsValue,
}

impl JsHooks {
    /// Runs the callback `name`, which is a hook or a callback of supplied tasks.
    pub async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        message: &str,
        object: Option<&JsValue>,
    ) -> hooks::Result<T> {
        read(name, &self.exchange(name, message, object).await?)
    }

    /// A callback that answers at once costs no promise.
    async fn exchange(
        &self,
        name: &str,
        message: &str,
        object: Option<&JsValue>,
    ) -> Result<JsValue, JsValue> {
        let undefined = JsValue::UNDEFINED;
        let answer =
            self.dispatcher.call(name, message, &self.env, object.unwrap_or(&undefined))?;
        match answer.dyn_into::<Promise>() {
            Ok(promise) => js::settled(Ok(promise)).await,
            Err(answer) => Ok(answer),
        }
    }

    async fn call_tool(
        &self,
        hook: Hook,
        message: &str,
        ToolRuntime { signal, progress, messages, files }: ToolRuntime<'_>,
    ) -> Result<(JsValue, JsRuntime), JsValue> {
        let runtime: JsRuntime = js_sys::Object::new().unchecked_into();
        js_signal(signal).inspect(|signal| runtime.set_signal(signal));
        if let Some(progress) = progress {
            let report = move |report: String| drop(Json::parse(&report).map(&progress));
            // Left to the garbage collector, since a tool may keep it past its run.
            runtime.set_progress(&Closure::<dyn Fn(String)>::new(report).into_js_value());
        }
        let messages = messages.map(|read| {
            Closure::<dyn Fn() -> Option<String>>::new(move || Some(bridge::transcript(&read()?)))
        });
        messages.iter().for_each(|read| runtime.set_messages(read.as_ref()));
        let files = files.map(|files| FileReader::new(move |id| Ok(read_files(&files, id)?)));
        files.iter().for_each(|read| runtime.set_files(read.as_ref()));
        let answer = self.exchange(hook.name(), message, Some(&runtime)).await;
        // The tool may keep its context for longer than the closures live.
        messages.iter().for_each(|_| runtime.set_messages(&JsValue::UNDEFINED));
        files.iter().for_each(|_| runtime.set_files(&JsValue::UNDEFINED));
        Ok((answer?, runtime))
    }
}

#[async_trait(?Send)]
impl Hooks for JsHooks {
    async fn admission(&self) -> hooks::Result<Option<Admission>> {
        self.call(Hook::Admission.name(), NOTHING, None).await
    }

    async fn authenticate(&self, request: &dyn Any) -> hooks::Result<Identified> {
        self.call(Hook::Authenticate.name(), NOTHING, js_request(request)).await
    }

    async fn limit(&self, context: &Context<'_>, request: &dyn Any) -> hooks::Result<bool> {
        self.call(Hook::Limit.name(), &encode(context), js_request(request)).await
    }

    async fn context(
        &self,
        context: &Context<'_>,
        request: &dyn Any,
    ) -> hooks::Result<Option<Json>> {
        self.call(Hook::Context.name(), &encode(context), js_request(request)).await
    }

    async fn resource(&self) -> hooks::Result<Option<Resource>> {
        self.call(Hook::Resource.name(), NOTHING, None).await
    }

    async fn secret(&self) -> hooks::Result<Option<String>> {
        self.call(Hook::Secret.name(), NOTHING, None).await
    }

    async fn extended_card(&self, context: &Context<'_>) -> hooks::Result<Option<Json>> {
        self.call(Hook::ExtendedCard.name(), &encode(context), None).await
    }

    async fn authorize(&self, authorization: &Authorization<'_>) -> hooks::Result<bool> {
        self.call(Hook::Authorize.name(), &encode(authorization), None).await
    }

    async fn command(&self, call: &CommandCall<'_>) -> hooks::Result<CommandResult> {
        self.call(Hook::Command.name(), &encode(call), None).await
    }

    async fn model(
        &self,
        context: &Context<'_>,
        signal: Option<&dyn Signal>,
    ) -> hooks::Result<ResolvedModel> {
        let name = Hook::Model.name();
        let answer = self.exchange(name, &encode(context), signal.and_then(js_signal)).await?;
        let answer: ModelAnswer = answer.unchecked_into();
        let model = read_exact(name, &answer.json())?;
        Ok(ResolvedModel { model, handle: Some(Box::new(answer.handle())) })
    }

    async fn system(&self, context: &Context<'_>, signal: &dyn Signal) -> hooks::Result<String> {
        self.call(Hook::System.name(), &encode(context), js_signal(signal)).await
    }

    async fn hidden(
        &self,
        context: &Context<'_>,
        signal: &dyn Signal,
    ) -> hooks::Result<Vec<String>> {
        self.call(Hook::Hidden.name(), &encode(context), js_signal(signal)).await
    }

    async fn before_model(
        &self,
        call: &Within<'_>,
        runtime: ToolRuntime<'_>,
    ) -> hooks::Result<Option<String>> {
        let (answer, _) = self.call_tool(Hook::BeforeModel, &encode(call), runtime).await?;
        read(Hook::BeforeModel.name(), &answer)
    }

    async fn output(&self, answer: &str) -> hooks::Result<Validated> {
        self.call(Hook::Output.name(), &encode(answer), None).await
    }

    async fn redact(&self, texts: &Within<'_>) -> hooks::Result<Vec<String>> {
        self.call(Hook::Redact.name(), &encode(texts), None).await
    }

    async fn trace(&self, trace: &Within<'_>) -> hooks::Result<()> {
        self.exchange(Hook::Trace.name(), &encode(trace), None).await?;
        Ok(())
    }

    async fn budgets(
        &self,
        context: &Context<'_>,
        signal: &dyn Signal,
    ) -> hooks::Result<Vec<Budget>> {
        self.call(Hook::Budgets.name(), &encode(context), js_signal(signal)).await
    }

    async fn bucket(&self) -> hooks::Result<Box<dyn Bucket>> {
        Ok(bucket::of(self.exchange(Hook::Bucket.name(), NOTHING, None).await?))
    }

    async fn event(&self, event: &HookEvent, signal: &dyn Signal) -> hooks::Result<()> {
        self.exchange(Hook::Event.name(), &encode(event), js_signal(signal)).await?;
        Ok(())
    }

    async fn check(
        &self,
        call: &CheckCall<'_>,
        runtime: ToolRuntime<'_>,
    ) -> hooks::Result<Checked> {
        read(Hook::Check.name(), &self.call_tool(Hook::Check, &encode(call), runtime).await?.0)
    }

    async fn run(&self, call: &RunCall<'_>, runtime: ToolRuntime<'_>) -> hooks::Result<Returned> {
        let (answer, runtime) = self.call_tool(Hook::Run, &encode(call), runtime).await?;
        let mut returned = read_exact(Hook::Run.name(), &answer)?;
        if let (Returned::Result(blocks), Some(blobs)) = (&mut returned, runtime.blobs()) {
            for block in blocks {
                if let Block::File { bytes, .. } = block {
                    let blob: web_sys::Blob = blobs.shift().unchecked_into();
                    *bytes = Some(Bytes {
                        length: blob.size() as u64,
                        body: Box::new(JsValue::from(blob)),
                    });
                }
            }
        }
        Ok(returned)
    }

    async fn reconcile(
        &self,
        call: &RunCall<'_>,
        runtime: ToolRuntime<'_>,
    ) -> hooks::Result<Reconciled<String>> {
        let (answer, _) = self.call_tool(Hook::Reconcile, &encode(call), runtime).await?;
        read(Hook::Reconcile.name(), &answer)
    }

    fn log(&self, record: &LogRecord, error: Option<Thrown>) {
        let error = error.map_or(JsValue::UNDEFINED, JsValue::from);
        // If logging itself throws, there is no one left to tell.
        let _ = self.dispatcher.log(&encode(record), &self.env, &error);
    }
}

type FileReader = Closure<dyn Fn(Option<String>) -> Result<JsValue, JsValue>>;

/// With an `id`, that file's stream. Without, the JSON of each file and its text's encoding.
fn read_files(files: &Rc<dyn Files>, id: Option<String>) -> hooks::Result<JsValue> {
    if let Some(id) = id {
        let id = id.parse().map_err(|_| "there is no such file".to_owned())?;
        return Ok(bytes::stream_of(&*files.open(id)?)?.into());
    }
    let listed = |file: &Rc<File>| {
        let encoding = if let Media::Text(it, _) = file.media { Some(it.label()) } else { None };
        (Upload::from(&**file), encoding)
    };
    Ok(encode(&Vec::from_iter(files.list()?.iter().map(listed))).into())
}

fn read<T: DeserializeOwned>(name: &str, answer: &JsValue) -> hooks::Result<T> {
    json::parse(answer.as_string().as_deref().unwrap_or(NOTHING))
        .map_err(|error| malformed(name, &error))
}

/// For an answer that holds a user's own options, in which a misspelt name must not be ignored.
fn read_exact<T: DeserializeOwned>(name: &str, answer: &JsValue) -> hooks::Result<T> {
    json::parse_exact(answer.as_string().as_deref().unwrap_or(NOTHING))
        .map_err(|error| malformed(name, &error))
}

fn malformed(name: &str, error: &json::Malformed) -> Thrown {
    format!("{name} gave a malformed value: {error}").into()
}

fn js_request(request: &dyn Any) -> Option<&JsValue> {
    request.downcast_ref::<web_sys::Request>().map(AsRef::as_ref)
}

fn js_signal(signal: &dyn Signal) -> Option<&JsValue> {
    Abort::signal_of(signal).map(AsRef::as_ref)
}
