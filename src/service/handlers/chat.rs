//! `/chat`, over the engine.

use crate::domain::PromptId;
use crate::engine::{self, Answers, CallerCommand, GivenAnswer, Target};
use crate::protocol::chat::{self, Chunks, Operation, Style, Transcript, TurnReader};
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::pages::Pages;
use crate::service::session::CallerSession;

pub async fn serve(
    session: &CallerSession,
    name: &str,
    operation: Operation,
) -> Result<Response, Refusal> {
    let style = Style { depth: session.service().limits().json_depth, links: session.links() };
    let (reader, answered) = match operation {
        Operation::Submit(message, answers) => {
            session.expect_stream();
            let task =
                session.submit(session.origin(name)?, message.into_submit(answers)).await?.task;
            (
                session.read_task(task, |view, task| Ok(TurnReader::at(view, task, 0))).await?,
                Vec::new(),
            )
        }
        Operation::Answer(answers) => answer(session, answers).await?,
        Operation::Resume => {
            let running =
                session.find(|view| Ok(TurnReader::running(view).map(|it| (it.task, it))));
            let Some(reader) = running.await? else { return Ok(Response::new(204, Body::Empty)) };
            (reader, Vec::new())
        }
        Operation::Messages => {
            let turns = session
                .pages(|view| Transcript::new(view, style.clone()).map(Pages::array))
                .await?;
            return Ok(Response::new(200, turns));
        }
        Operation::Stop => {
            return session
                .handle(CallerCommand::Cancel(Target::TurnAndQueue))
                .await
                .map(|_| Response::ok());
        }
    };
    let task = reader.task;
    let chunks = Chunks::new(reader, answered, style);
    Ok(chat::stream(session.stream(task, Box::new(chunks), false).await?, task))
}

/// Answers prompts. Returns a reader for the rest of that turn, and its task's answered prompts.
async fn answer(
    session: &CallerSession,
    answers: Vec<GivenAnswer>,
) -> Result<(TurnReader, Vec<PromptId>), Refusal> {
    let answers = session.answerable(answers).await?;
    // The first answer is from the message that the client continues. Later ones may not be.
    let task = answers.first().ok_or(engine::Error::NotOpen)?.prompt.task;
    let prompts = Vec::from_iter(answers.iter().map(|it| it.prompt).filter(|it| it.task == task));
    let reader = match session
        .read_task(task, |view, task| Ok(TurnReader::after(view, task, &prompts)))
        .await
    {
        Err(engine::Error::NotFound) => None,
        reader => reader?,
    };
    let reader = reader.ok_or(engine::Error::NotOpen)?;
    session.expect_stream();
    session
        .handle(CallerCommand::Answer(Answers { answers, skip_closed: true, ..Answers::default() }))
        .await?;
    Ok((reader, prompts))
}
