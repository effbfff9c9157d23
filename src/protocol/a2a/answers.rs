//! Reading a follow-up message as answers to a task's open prompts.

use super::error::Error;
use super::proto::Proto;
use super::wire;
use crate::domain::{Answer, Ask, GrantScope, Part, Question};
use crate::json::{Json, Raw, canonical_digest};
use crate::protocol::exact;
use crate::protocol::rpc::Fields;
use crate::protocol::task::{Prompt, Responses};

const APPROVAL: &str =
    "must answer an approval with a data part {approvalId, preparedHash, approved}";

/// Data parts answer the prompts that they name, and text answers the oldest remaining ask.
pub fn read(parts: &[Part], open: &[Prompt]) -> Result<Responses, Error> {
    let (mut answers, mut lines, mut has_data): (Responses, _, _) = (Vec::new(), Vec::new(), false);
    for part in parts {
        match part {
            Part::Data(data) => {
                match Fields::of(data.text()).filter(|it| it.has("approvalId") || it.has("askId")) {
                    Some(fields) => {
                        let (prompt, answer) = named(&fields, open)?;
                        if answers.iter().any(|(earlier, _)| earlier.id == prompt.id) {
                            return Err(invalid("answer one prompt twice"));
                        }
                        answers.push((prompt, answer));
                    }
                    None => {
                        has_data = true;
                        lines.push(data.text());
                    }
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
            // Text beside an approval is kept in the history. Text alone approves nothing.
            None if answers.is_empty() => return Err(invalid(APPROVAL)),
            None if has_data => return Err(invalid("hold a data part that answers no prompt")),
            None => {}
        }
    }
    Ok(answers)
}

fn named(fields: &Fields, open: &[Prompt]) -> Result<(Prompt, Answer), Error> {
    let id: Option<String> = fields.get("approvalId").or_else(|| fields.get("askId"));
    let prompt = open
        .iter()
        .find(|prompt| Some(&prompt.id) == id.as_ref())
        .ok_or_else(|| invalid("name a prompt that is not open"))?;
    if ask_of(prompt).is_some() {
        check_fields(fields, prompt, &["values", "text"])?;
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
            check_fields(fields, prompt, &["approved"])?;
            Ok((
                prompt.clone(),
                if approved { Answer::Allow(GrantScope::Once) } else { Answer::Deny },
            ))
        }
        _ => Err(invalid(APPROVAL)),
    }
}

/// Beside its `own` fields, an answer may repeat those of the prompt's data part, unchanged.
fn check_fields(fields: &Fields, prompt: &Prompt, own: &[&str]) -> Result<(), Error> {
    let [_, Part::Data(sent)] = wire::question(prompt) else { return Err(invalid(APPROVAL)) };
    let sent = Fields::of(sent.text()).unwrap_or_default();
    let known = Vec::from_iter(own.iter().copied().chain(sent.iter().map(|(name, _)| name)));
    exact::only("an answer", fields, &known)
        .map_err(|why| invalid(&format!("do not fit: {why}")))?;
    let digest = |raw: Raw| canonical_digest(&Json::from(raw)).ok();
    for (name, value) in sent.iter() {
        if fields.raw(name).is_some_and(|given| digest(given) != digest(value)) {
            return Err(invalid(&format!("change the prompt's {name}, which an answer cannot")));
        }
    }
    Ok(())
}

fn ask_of(prompt: &Prompt) -> Option<&Ask> {
    match &*prompt.question {
        Question::Ask { ask, .. } => Some(ask),
        _ => None,
    }
}

/// Text that matches an option's value or label selects that option.
fn spoken(ask: &Ask, text: &str) -> Answer {
    let named = |same: fn(&str, &str) -> bool| {
        let said = text.trim();
        ask.options.iter().find(|it| same(&it.value, said) || same(&it.label, said))
    };
    // Try an exact match first, since two options may differ only in case.
    match named(str::eq).or_else(|| named(unicase::eq)) {
        Some(option) => Answer::Given { values: vec![option.value.clone()], text: None },
        None => Answer::Given { values: Vec::new(), text: Some(text.to_owned()) },
    }
}

fn invalid(problem: &str) -> Error {
    Error::invalid("message.parts", problem)
}
