//! Passing what people write through the agent's `redact`, before it is stored.

use super::agent::Service;
use crate::domain::{Answer, Caller, Input, Part, PromptId, ReconcileResult, Ruling};
use crate::engine::{CallerCommand, GivenAnswer, HandoffCommand, NewWork};
use crate::hooks::{Hook, Within};
use crate::json::Json;
use crate::protocol::http::Refusal;

/// A place that holds someone's words.
pub enum Words<'a> {
    Text(&'a mut String),
    Data(&'a mut Json),
}

pub async fn redact(
    service: &Service,
    caller: &Caller,
    all: Vec<Words<'_>>,
) -> Result<(), Refusal> {
    if !service.agent.has.redact || all.is_empty() {
        return Ok(());
    }
    let texts = all.iter().map(|words| match words {
        Words::Text(text) => text.as_str(),
        Words::Data(data) => data.text(),
    });
    let (context, data) = (&service.in_session(caller.into()), &Json::of(&Vec::from_iter(texts)));
    let redacted = service.hooks.redact(&Within { context, data }).await;
    let mut redacted = redacted.map_err(|error| service.threw(Hook::Redact, error))?.into_iter();
    for words in all {
        let kept = redacted.next().unwrap_or_default();
        match words {
            Words::Text(text) => *text = kept,
            Words::Data(data) => *data = Json::parse(&kept).unwrap_or_else(|_| Json::of(&kept)),
        }
    }
    Ok(())
}

/// A call's arguments are left out, since they are its terms. So is an answer to a `masked` prompt,
/// which only its tool sees.
pub fn words_in<'a>(command: &'a mut CallerCommand, masked: &[PromptId]) -> Vec<Words<'a>> {
    let mut found = Found(Vec::new());
    match command {
        CallerCommand::Submit(_, submit) => {
            if let NewWork::Message(input) = &mut submit.work {
                found.input(input);
            }
            found.answers(&mut submit.answers, masked);
        }
        CallerCommand::Answer(given) => {
            let has_secret = given.answers.iter().any(|it| masked.contains(&it.prompt));
            if let Some(message) = given.follow_up.as_mut().filter(|_| !has_secret) {
                found.input(&mut message.input);
            }
            found.answers(&mut given.answers, masked);
        }
        CallerCommand::Append(_, posts, _) => {
            posts.iter_mut().for_each(|it| found.input(&mut it.input))
        }
        CallerCommand::Handoff(_, HandoffCommand::Say(post, _)) => found.input(&mut post.input),
        CallerCommand::Rename(title) => found.text(title.as_mut()),
        CallerCommand::Decide(_, decision) | CallerCommand::Amend(_, decision, _) => {
            found.text(decision.reason.as_mut());
            if let Ruling::Outcome(ReconcileResult::Confirmed(result)) = &mut decision.ruling {
                found.text(Some(result));
            }
        }
        CallerCommand::Settle(_, Ok(result) | Err(result)) => found.text(Some(result)),
        // Each is listed, so that a new command must be considered here.
        CallerCommand::Handoff(
            _,
            HandoffCommand::Claim(_) | HandoffCommand::Upload(_) | HandoffCommand::Release,
        )
        | CallerCommand::Upload(..)
        | CallerCommand::Revoke(_)
        | CallerCommand::Cancel(_)
        | CallerCommand::Clear(_)
        | CallerCommand::Compact(_)
        | CallerCommand::Subscribe(..)
        | CallerCommand::Unsubscribe(..)
        | CallerCommand::UpdateRoles
        | CallerCommand::Delete(_) => {}
    }
    found.0
}

struct Found<'a>(Vec<Words<'a>>);

impl<'a> Found<'a> {
    fn text(&mut self, text: Option<&'a mut String>) {
        if let Some(text) = text {
            self.0.push(Words::Text(text));
        }
    }

    fn input(&mut self, Input { parts, metadata, .. }: &'a mut Input) {
        for part in parts {
            match part {
                Part::Text(text) => self.text(Some(text)),
                Part::Data(data) => self.0.push(Words::Data(data)),
                _ => {}
            }
        }
        if let Some(metadata) = metadata {
            self.0.push(Words::Data(metadata));
        }
    }

    fn answers(&mut self, answers: &'a mut [GivenAnswer], masked: &[PromptId]) {
        for GivenAnswer { prompt, answer, reason, .. } in answers {
            self.text(reason.as_mut());
            match answer {
                Answer::Given { text, .. } if !masked.contains(prompt) => self.text(text.as_mut()),
                Answer::Response(response) => self.0.push(Words::Data(response)),
                _ => {}
            }
        }
    }
}
