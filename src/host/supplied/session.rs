//! A session that the application supplies, behind the [`Session`] trait.

use std::rc::Rc;

use async_trait::async_trait;
use js_sys::{Array, JSON};
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

use super::turn::{Turn, Turns};
use crate::domain::Answer;
use crate::engine::{self, Page};
use crate::host::foreign::{self, Foreign};
use crate::host::js;
use crate::json::Json;
use crate::protocol::http::{Body, Refusal};
use crate::protocol::rest::sessions::{
    CommandResult, NewMessage, Session, Submitted, SuppliedPrompt,
};
use crate::service::Service;

#[derive(Clone)]
pub struct SuppliedSession {
    pub(super) service: Service,
    pub(super) object: Foreign,
    /// Factories may give a new wrapper each time, so this is what tells sessions apart.
    pub(super) id: String,
    pub(super) attribution: JsValue,
    pub(super) turns: Rc<Turns>,
}

impl SuppliedSession {
    pub async fn open(
        service: &Service,
        options: &Foreign,
        source: JsValue,
        turns: Rc<Turns>,
    ) -> Result<Self, Refusal> {
        let opened = async {
            let object = Foreign(options.ask("sessionFactory", &[&source]).await?);
            if object.get("whenInitialized")?.is_function() {
                object.ask("whenInitialized", &[]).await?;
            }
            let id =
                Foreign(object.call_sync("getSession", &[])?).call_sync("getSessionId", &[])?;
            let id = id
                .as_string()
                .filter(|id| !id.is_empty())
                .ok_or_else(|| js::error("getSessionId must give a string"))?;
            Ok(Self {
                service: service.clone(),
                object,
                id,
                attribution: options.get("attribution")?,
                turns,
            })
        };
        opened.await.map_err(|error| service.failed("session.threw", &error))
    }

    pub(super) fn driver_id(&self) -> JsValue {
        Foreign(self.attribution.clone()).get("driverId").unwrap_or_default()
    }

    /// Gives the session an answer to one of its prompts.
    pub(super) fn resolve(
        &self,
        prompt: &SuppliedPrompt,
        answer: &Answer,
    ) -> Result<JsValue, JsValue> {
        let (method, answer) = prompt.resolution(answer).map_err(|problem| js::error(&problem))?;
        self.object.call(
            method,
            &[&prompt.id.as_str().into(), &JSON::parse(answer.text())?, &self.driver_id()],
        )
    }

    fn failed(&self, error: JsValue) -> Refusal {
        self.service.failed("session.threw", &error)
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: &[&JsValue],
    ) -> Result<T, Refusal> {
        let answer = self.object.ask(method, arguments).await;
        answer.and_then(|answer| foreign::read(method, &answer)).map_err(|error| self.failed(error))
    }

    async fn tell(&self, method: &str) -> Result<(), Refusal> {
        self.object.ask(method, &[]).await.map(drop).map_err(|error| self.failed(error))
    }

    /// What `method` returns, as JSON to pass on unchanged. Fails unless `fits` accepts it.
    async fn show(&self, method: &str, fits: fn(&JsValue) -> bool) -> Result<Json, Refusal> {
        let shown = self.object.ask(method, &[]).await.and_then(|value| match fits(&value) {
            true => foreign::read::<Json>(method, &value),
            false => Err(js::error(&format!("{method} gave the wrong kind of value"))),
        });
        shown.map_err(|error| self.failed(error))
    }
}

#[async_trait(?Send)]
impl Session for SuppliedSession {
    async fn submit(&self, message: NewMessage) -> Result<Submitted, Refusal> {
        if message.queue || !message.is_attached() {
            return Err(unsupported("detach, queue or Idempotency-Key"));
        }
        if !message.files.is_empty() {
            return Err(unsupported("files"));
        }
        // Nothing is awaited between this check and the claim.
        if self.is_executing()? {
            return Err(engine::Error::Busy.into());
        }
        let reader = Turn::begin(self.clone(), &message.text, message.receive_prompts)
            .map_err(|error| self.failed(error))?;
        Ok(Submitted { task: None, reader: Some(reader) })
    }

    async fn command(&self, name: &str, args: &str) -> Result<Option<CommandResult>, Refusal> {
        self.ask(
            "executeCommand",
            &[&name.into(), &args.into(), &"remote".into(), &self.driver_id()],
        )
        .await
    }

    async fn abort(&self) -> Result<(), Refusal> {
        self.tell("abort").await
    }

    async fn cancel_queue(&self) -> Result<(), Refusal> {
        self.tell("cancelQueue").await
    }

    async fn messages(&self, page: Page) -> Result<Body, Refusal> {
        if page.limit.is_some() || page.before.is_some() {
            return Err(unsupported("limit or before"));
        }
        self.show("getMessages", Array::is_array).await.map(|it| Body::Json(it.text().into()))
    }

    async fn context(&self) -> Result<Json, Refusal> {
        self.show("getContextState", JsValue::is_object).await
    }

    fn is_executing(&self) -> Result<bool, Refusal> {
        let busy = self
            .object
            .call_sync("isExecuting", &[])
            .and_then(|busy| foreign::read("isExecuting", &busy));
        Ok(busy.map_err(|error| self.failed(error))? || self.turns.of(&self.id).is_some())
    }

    async fn pending(&self) -> Result<Option<String>, Refusal> {
        self.ask("getPendingPrompt", &[]).await
    }

    async fn prompts(&self) -> Result<Json, Refusal> {
        let open = self.turns.of(&self.id).map(|turn| turn.prompts()).unwrap_or_default();
        Ok(Json::of(&open))
    }

    async fn answer(&self, id: &str, answer: Answer) -> Result<(), Refusal> {
        let turn = self.turns.of(&self.id).ok_or(engine::Error::NotOpen)?;
        let prompt = turn
            .prompts()
            .into_iter()
            .find(|prompt| prompt.id == id)
            .ok_or(engine::Error::NotOpen)?;
        prompt.resolution(&answer).map_err(Refusal::invalid)?;
        let resolving =
            self.resolve(&prompt, &answer).map(|result| js_sys::Promise::resolve(&result));
        js::settled(resolving).await.map_err(|error| self.failed(error))?;
        if turn.prompts().iter().any(|prompt| prompt.id == id) {
            return Err(Refusal::new(409, "not_taken", "the session did not take this answer"));
        }
        Ok(())
    }
}

fn unsupported(what: &str) -> Refusal {
    Refusal::new(400, "unsupported", format!("this session does not take {what}"))
}
