//! The engine's session, behind the trait that protocols speak to.

use std::rc::Rc;

use wasm_bindgen::JsValue;

use super::envelope::Envelope;
use super::object::Object;
use super::reader::FeedReader;
use super::{commands, js, model, response};
use crate::engine::{
    self, Answer, Caller, ContextState, OpenPrompt, Origin, Page, PromptId, Resume, Step,
    Submission, text_of,
};
use crate::protocol::http::Refusal;
use crate::protocol::session::{CommandResult, Listener, Messages, Reader, Session, Submitted};
use crate::protocol::sessions;

pub async fn fetch(
    object: &Rc<Object>,
    request: &web_sys::Request,
) -> Result<web_sys::Response, JsValue> {
    let served = async {
        let Envelope { caller, session: name, operation } = Envelope::receive(request).await?;
        sessions::serve(&DurableSession { object, caller, name }, operation).await
    };
    match served.await {
        Ok(response) => response::build(&object.agent, response),
        Err(refusal) => response::refuse(&object.agent, refusal),
    }
}

/// A session, as one caller may use it.
pub struct DurableSession<'a> {
    pub object: &'a Rc<Object>,
    pub caller: Caller,
    name: String,
}

impl DurableSession<'_> {
    /// Runs `command` if the caller owns this session.
    pub fn run<T>(
        &self,
        command: impl FnOnce(&mut Step) -> engine::Result<T>,
    ) -> Result<T, Refusal> {
        Ok(self.object.run(|step| step.check_owner(&self.caller).and_then(|()| command(step)))?)
    }

    fn with<T>(&self, command: impl FnOnce(&mut Step) -> T) -> Result<T, Refusal> {
        self.run(|step| Ok(command(step)))
    }

    pub fn origin(&self) -> Result<Origin<'_>, Refusal> {
        let nonce = js::nonce().map_err(|error| Refusal::internal().because(error.to_string()))?;
        Ok(Origin { caller: &self.caller, session: &self.name, nonce })
    }

    fn check_readers(&self) -> Result<(), Refusal> {
        let limit = self.object.agent.limits().readers;
        if self.object.bells.count() < limit {
            return Ok(());
        }
        Err(Refusal::new(
            429,
            "too_many_readers",
            format!("this session is at its readers limit of {limit}"),
        ))
    }
}

impl Session for DurableSession<'_> {
    fn submit(&self, submission: Submission, listener: Listener) -> Result<Submitted, Refusal> {
        // A busy session refuses or queues a new message, and neither needs a reader.
        if submission.key.is_some() || !self.is_executing()? {
            self.check_readers()?;
        }
        let origin = self.origin()?;
        let (admitted, feed) = self.run(|step| {
            let admitted = step.submit(origin, submission)?;
            Ok((admitted, step.feed(admitted.task, listener.with_prompts)))
        })?;
        let attached = listener.attached.then_some(admitted.task);
        let reader = (!admitted.queued).then(|| FeedReader::open(self.object, feed, attached));
        Ok(Submitted { task: admitted.task, reader })
    }

    async fn command(&self, name: &str, args: &str) -> Result<Option<CommandResult>, Refusal> {
        self.with(|_| ())?;
        commands::run(self, name, args).await
    }

    fn abort(&self) -> Result<(), Refusal> {
        self.with(|step| step.abort())
    }

    fn cancel_queue(&self) -> Result<(), Refusal> {
        self.with(|step| step.cancel_queue())
    }

    fn messages(&self, page: Page) -> Result<Messages, Refusal> {
        let (object, mut history) = (self.object.clone(), self.run(|step| step.history(page))?);
        Ok(Box::new(std::iter::from_fn(move || {
            object.run(|step| step.read_history(&mut history)).transpose()
        })))
    }

    async fn context(&self) -> Result<ContextState, Refusal> {
        let model = model::resolve(self.object, &(&self.caller).into(), &JsValue::UNDEFINED).await;
        let window = model.map_err(|failure| Refusal::internal().because(failure.detail))?.window();
        self.with(|step| ContextState { window, ..step.context() })
    }

    fn is_executing(&self) -> Result<bool, Refusal> {
        self.with(|step| step.is_executing())
    }

    fn pending(&self) -> Result<Option<String>, Refusal> {
        self.with(|step| step.queue().next().map(|input| text_of(&input.parts).into()))
    }

    fn prompts(&self) -> Result<Vec<OpenPrompt>, Refusal> {
        self.with(|step| step.prompts())
    }

    fn answer(&self, prompt: PromptId, answer: Answer) -> Result<(), Refusal> {
        self.run(|step| step.answer(&self.caller, prompt, answer))
    }

    fn follow(&self, resume: Option<Resume>) -> Result<Option<Box<dyn Reader>>, Refusal> {
        let feed = self.run(|step| step.follow(resume))?;
        if feed.is_finished() {
            return Ok(None);
        }
        self.check_readers()?;
        Ok(Some(FeedReader::open(self.object, feed, None)))
    }
}
