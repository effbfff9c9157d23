//! The session routes, over the engine.

use async_trait::async_trait;

use super::commands;
use crate::domain::{Answer, Decision, ItemId, PromptId, Ruling};
use crate::engine::{
    self, Admitted, Answers, CallerCommand, Feed, GivenAnswer, Page, Resume, SessionView, Target,
};
use crate::json::Json;
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::rest::inbox;
use crate::protocol::rest::sessions::{
    self, CommandResult, EventStream, Follow, NewMessage, Session, Submitted, WireContext,
    WirePrompt,
};
use crate::protocol::stream::Reader;
use crate::service::session::CallerSession;

pub struct NamedSession<'a> {
    pub session: &'a CallerSession,
    pub name: String,
}

#[async_trait(?Send)]
impl Session for NamedSession<'_> {
    async fn submit(&self, message: NewMessage) -> Result<Submitted, Refusal> {
        let (session, with_prompts, is_attached) =
            (self.session, message.receive_prompts, message.is_attached());
        let is_brief = !with_prompts && !message.detach;
        session.expect_stream();
        let Admitted { task, queued, .. } =
            session.submit(session.origin(&self.name)?, message.into_submit()).await?;
        if queued {
            return Ok(Submitted { task: Some(task), reader: None });
        }
        let feed = session
            .read_task(task, |view, _| Ok(Feed::of_turn(view, task, 0, with_prompts)))
            .await?;
        let mut events = EventStream::new(feed, session.links());
        events.is_brief = is_brief;
        let reader = session.stream(task, Box::new(events), is_attached).await?;
        Ok(Submitted { task: Some(task), reader: Some(reader) })
    }

    async fn command(&self, name: &str, args: &str) -> Result<Option<CommandResult>, Refusal> {
        commands::run(self.session, &self.name, name, args).await
    }

    async fn abort(&self) -> Result<(), Refusal> {
        self.session.handle(CallerCommand::Cancel(Target::Turn)).await.map(drop)
    }

    async fn cancel_queue(&self) -> Result<(), Refusal> {
        self.session.handle(CallerCommand::Cancel(Target::Queue)).await.map(drop)
    }

    async fn messages(&self, page: Page) -> Result<Body, Refusal> {
        self.session
            .pages(|view| Ok(sessions::messages(view.history(page)?, None, self.session.links())))
            .await
    }

    async fn context(&self) -> Result<Json, Refusal> {
        Ok(Json::of(&WireContext::from(commands::context_state(self.session).await?)))
    }

    fn is_executing(&self) -> Result<bool, Refusal> {
        Ok(self.session.is_executing()?)
    }

    async fn pending(&self) -> Result<Option<String>, Refusal> {
        let next = |view: SessionView| {
            let Some((task, input)) = view.queue().find_map(|it| Some((it.id(), it.queued()?)))
            else {
                return Ok(None);
            };
            Ok(Some((task, view.whole_input(input)?.text().into())))
        };
        match self.session.find(next).await {
            Err(engine::Error::NotFound) => Ok(None),
            text => Ok(text?),
        }
    }

    async fn prompts(&self) -> Result<Json, Refusal> {
        Ok(Json::of(&Vec::from_iter(self.session.prompts().await?.iter().map(WirePrompt::from))))
    }

    async fn answer(&self, prompt: &str, answer: Answer) -> Result<(), Refusal> {
        let answers =
            vec![GivenAnswer::new(prompt.parse().or(Err(engine::Error::NotOpen))?, answer)];
        self.session
            .handle(CallerCommand::Answer(Answers { answers, ..Answers::default() }))
            .await
            .map(drop)
    }

    async fn amend(&self, prompt: &str, input: Json) -> Result<Response, Refusal> {
        let id: PromptId = prompt.parse().or(Err(engine::Error::NotOpen))?;
        let asked =
            self.session.read_task(id.task, |_, task| Ok(task.owner_prompt(id.index))).await;
        let hash = String::from(&*asked.ok().flatten().ok_or(engine::Error::NotOpen)?.hash);
        let decision =
            Decision { input: Some(input), ..Ruling::Approval { hash, approved: true }.into() };
        self.session.decide(ItemId::Approval(id), decision).await.map(inbox::decided)
    }

    async fn events(
        &self,
        resume: Option<Resume>,
        follow: Follow,
    ) -> Result<Option<Box<dyn Reader>>, Refusal> {
        if let Follow::Always { with_deltas } = follow {
            let open = |view: SessionView| {
                Ok(EventStream::following(Feed::endless(view, resume)?, with_deltas))
            };
            return self.session.events(open, None, None).await.map(Some);
        }
        let has_authorize = self.session.service().agent.has.authorize;
        let open = |view: SessionView| {
            let feed = Feed::of_session(view, resume)?;
            if feed.is_finished() {
                return Ok(None);
            }
            let first = view.task_at(feed.first_task())?.ok_or(engine::Error::NotFound)?.id();
            // Each task is authorised on a connection of its own.
            Ok(Some((first, (first, if has_authorize { feed.within_first_task() } else { feed }))))
        };
        let Some((task, feed)) = self.session.find(open).await? else { return Ok(None) };

        Ok(Some(
            self.session
                .stream(task, Box::new(EventStream::new(feed, self.session.links())), false)
                .await?,
        ))
    }
}
