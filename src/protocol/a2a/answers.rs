//! Reading a follow-up message as answers to a task's open prompts.

use super::error::Error;
use super::proto::Proto;
use crate::engine::{Answer, Ask, OpenPrompt, Part, Question, Reach};
use crate::protocol::rpc::Fields;
use crate::protocol::task::Answers;

const APPROVAL: &str =
    "must answer an approval with a data part {approvalId, preparedHash, approved}";

/// Data parts answer the prompts that they name, and the text answers the oldest other ask.
pub fn read(parts: &[Part], open: &[OpenPrompt<String>]) -> Result<Answers, Error> {
    let (mut answers, mut lines) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Data(data) => {
                match Fields::of(data.text()).filter(|it| it.has("approvalId") || it.has("askId")) {
                    Some(fields) => answers.push(named(&fields, open)?),
                    None => lines.push(data.text()),
                }
            }
            Part::Text(text) if !text.trim().is_empty() => lines.push(text),
            _ => {}
        }
    }
    if !lines.is_empty() {
        let unanswered =
            open.iter().filter(|prompt| answers.iter().all(|(it, _)| it.id != prompt.id));
        let ask = unanswered.filter_map(|prompt| Some((prompt.clone(), ask_of(prompt)?))).next();
        match ask {
            Some((prompt, ask)) => answers.push((prompt, spoken(ask, &lines.join("\n")))),
            // Words beside an approval are kept in the history. Alone, they approve nothing.
            None if answers.is_empty() => return Err(invalid(APPROVAL)),
            None => {}
        }
    }
    Ok(answers)
}

fn named(
    fields: &Fields,
    open: &[OpenPrompt<String>],
) -> Result<(OpenPrompt<String>, Answer), Error> {
    let id: Option<String> = fields.get("approvalId").or_else(|| fields.get("askId"));
    let prompt = open
        .iter()
        .find(|prompt| Some(&prompt.id) == id.as_ref())
        .ok_or_else(|| invalid("name a prompt that is not open"))?;
    if ask_of(prompt).is_some() {
        let answer = Proto::new(fields.clone());
        return Ok((
            prompt.clone(),
            Answer::Given {
                values: answer.typed("values", "a list of strings")?.unwrap_or_default(),
                text: answer.typed("text", "a string")?,
            },
        ));
    }
    match (fields.get::<String>("preparedHash"), fields.get("approved")) {
        (Some(hash), _) if *hash != *prompt.hash => {
            Err(invalid("hold a preparedHash that is not that of the approval"))
        }
        (Some(_), Some(approved)) => {
            Ok((prompt.clone(), if approved { Answer::Allow(Reach::Once) } else { Answer::Deny }))
        }
        _ => Err(invalid(APPROVAL)),
    }
}

fn ask_of(prompt: &OpenPrompt<String>) -> Option<&Ask> {
    match &*prompt.question {
        Question::Ask { ask, .. } => Some(ask),
        _ => None,
    }
}

/// Words that are an option's value or label choose it.
fn spoken(ask: &Ask, text: &str) -> Answer {
    let named = |fold: fn(&str) -> String| {
        let said = fold(text.trim());
        ask.options.iter().find(|it| fold(&it.value) == said || fold(&it.label) == said)
    };
    // Two options may differ only in case.
    match named(str::to_owned).or_else(|| named(str::to_uppercase)) {
        Some(option) => Answer::Given { values: vec![option.value.clone()], text: None },
        None => Answer::Given { values: Vec::new(), text: Some(text.to_owned()) },
    }
}

fn invalid(problem: &str) -> Error {
    Error::invalid("message.parts", problem)
}
