//! An owner's answers to its prompts.

use std::rc::Rc;

use super::change::{Change, change, unchanged};
use super::{index, prompt};
use crate::domain::{Answer, Caller, Decider, Fact, GrantScope, OpenPrompt, ToolVersion};
use crate::engine::command::{Answers, FollowUp, GivenAnswer, Handled};
use crate::engine::commit::SessionWriter;
use crate::engine::error::{Error, LogResult, Result};
use crate::engine::read::{SessionView, TaskView};
use crate::engine::state::prepared::is_same;

pub fn answer<'a>(view: SessionView, caller: &'a Caller, given: Answers) -> Result<Change<'a>> {
    let Answers { task, mut answers, skip_closed, follow_up } = given;
    if let Some(task) = task {
        view.task(task)?;
        let given = answers.len();
        answers.retain(|given| given.prompt.task == task);
        if !skip_closed && answers.len() < given {
            return Err(Error::NotOpen);
        }
    }
    let follow_up = task.zip(follow_up);
    if let Some((task, message)) = &follow_up {
        if view.requested(&message.key)?.is_some() {
            return unchanged(Handled::Done);
        }
        message.webhook.iter().try_for_each(|it| index::check_webhook(view, *task, it))?;
    }
    if !skip_closed {
        answers.retain(|given| !is_repeat(view, given));
    }
    let answers = check(view, answers, skip_closed)?;
    let is_answered = |prompt: &OpenPrompt| answers.iter().any(|given| given.prompt == prompt.id);
    let has_secret = view.prompts().iter().any(|it| it.question.is_masked() && is_answered(it));
    change(move |session| {
        if let Some((task, message)) = follow_up {
            let FollowUp { message_id, input, key, webhook } = *message;
            webhook.map(|webhook| index::subscribe(session, task, webhook)).transpose()?;
            session.tx.changes.request = Some((key, task.seq));
            let (tx, task) = session.task(task)?;
            // A repeat of its answers may come after the task has ended.
            if !has_secret && task.ending().is_none() {
                tx.record(task, Fact::FollowedUp { message_id, input: Rc::new(input) });
            }
        }
        give(session, caller, answers)
    })
}

/// Whether the owner has already given this answer. A masked one is forgotten, so any will do.
fn is_repeat(view: SessionView, GivenAnswer { prompt: id, answer, .. }: &GivenAnswer) -> bool {
    let Ok(task) = view.task(id.task) else { return false };
    let prompt = task.prompts.get(id.index).filter(|it| it.question.role().is_none());
    let Some((prompt, first)) = prompt.and_then(|it| Some((it, it.resolution.as_ref()?))) else {
        return false;
    };
    let is_given = |answer: &Answer| matches!(answer, Answer::Given { .. });
    let is_masked = prompt.question.is_masked() && is_given(answer) && is_given(&first.answer);
    first.by.is_some() && (first.answer == *answer || is_masked)
}

/// Validates answers against the open prompts. One bad answer refuses them all.
pub fn check(
    view: SessionView,
    answers: Vec<GivenAnswer>,
    skip_closed: bool,
) -> Result<Vec<GivenAnswer>> {
    let prompts = if answers.is_empty() { Vec::new() } else { view.prompts() };
    let mut fitting: Vec<GivenAnswer> = Vec::new();
    for given in answers {
        let prompt = match prompts.iter().find(|prompt| prompt.id == given.prompt) {
            None if skip_closed => continue,
            prompt => prompt.ok_or(Error::NotOpen)?,
        };
        prompt.question.check(&given.answer).map_err(Error::Unfit)?;
        if given.hash.as_ref().is_some_and(|hash| **hash != *prompt.hash) {
            return Err(Error::Conflict("the approval's signature is not the one that was sent"));
        }
        if given.input.as_ref().is_some_and(|input| !is_same(input, &prompt.input)) {
            return Err(Error::Conflict("an approval cannot change its call's input"));
        }
        if fitting.iter().any(|earlier| earlier.prompt == given.prompt) {
            return Err(Error::Unfit("each answer must be to a different prompt".into()));
        }
        fitting.push(given);
    }
    Ok(fitting)
}

/// The tool that this answer would grant, if the answer is valid. None for a repeat, which must not
/// bring back a grant that has been revoked since.
pub fn grantable(view: SessionView, given: &GivenAnswer) -> Result<Option<ToolVersion>> {
    if is_repeat(view, given) {
        return Ok(None);
    }
    check(view, vec![given.clone()], false)?;
    Ok(view.any_task(given.prompt.task)?.asked_about(given.prompt.index))
}

/// Records validated answers, skipping any prompt that the same command has closed since.
pub fn give(session: &mut SessionWriter, caller: &Caller, answers: Vec<GivenAnswer>) -> LogResult {
    for GivenAnswer { prompt: id, answer, reason, surface, .. } in answers {
        let (tx, task) = session.task(id.task)?;
        if task.prompt(id.index)?.resolution.is_some() {
            continue;
        }
        if answer == Answer::Allow(GrantScope::Session)
            && let Some(tool) = TaskView::from(&*task).asked_about(id.index)
        {
            tx.head.grant(tool);
        }
        prompt::answer(
            tx,
            task,
            id.index,
            answer,
            Decider { by: caller.actor_id.clone(), reason, surface },
        )?;
    }
    Ok(())
}
