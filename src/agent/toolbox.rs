//! A [`Tool`], behind the hooks that check, run and reconcile it.

use std::time::Duration;

use async_trait::async_trait;
use schemars::generate::SchemaSettings;
use serde::Serialize;

use super::finite::is_finite;
use super::{Action, Approval, Ask, Context, Effect, Reconciled, Tool, ToolError};
use crate::domain::HandOff;
use crate::hooks::{Block, CheckCall, Checked, Prepared, Result, Returned, ToolQuestion};
use crate::json::Json;
use crate::model::ToolSpec;
use crate::text;

const NOT_FINITE: &str = "a number is NaN or infinite, which JSON cannot hold";
const LINE_BYTES: usize = 2000;
const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_hours(24);

/// The spec of `T` for the model, or what is wrong with `T`.
pub fn spec<T: Tool>() -> std::result::Result<ToolSpec, &'static str> {
    // Some providers refuse `$schema` and `$ref`.
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let parameters = settings.into_generator().into_root_schema_for::<T::Input>().to_value();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !(1..=64).contains(&T::NAME.len()) || !T::NAME.chars().all(is_allowed) {
        return Err("its NAME must be 1 to 64 letters, digits, _ or -");
    }
    if parameters.get("type").is_none_or(|kind| kind != "object") {
        return Err("its Input must be a struct with named fields");
    }
    if T::TIMEOUT.is_some_and(|timeout| !TIMEOUTS.contains(&timeout)) {
        return Err("its TIMEOUT must be from a millisecond to a day");
    }
    Ok(ToolSpec {
        name: T::NAME.into(),
        description: T::DESCRIPTION.into(),
        parameters: Json::of(&parameters),
        strict: None,
        examples: None,
        provider_options: None,
    })
}

/// A [`Tool`] whose input and output are JSON, so that tools of different types fit in one map.
#[async_trait(?Send)]
pub trait AnyTool {
    async fn check(&self, call: &CheckCall<'_>, context: &Context) -> Result<Checked>;

    async fn run(&self, input: &Json, action: &Action) -> Result<Returned>;

    async fn reconcile(&self, input: &Json, action: &Action) -> Result<Reconciled<String>>;
}

#[async_trait(?Send)]
impl<T: Tool> AnyTool for T {
    async fn check(&self, call: &CheckCall<'_>, context: &Context) -> Result<Checked> {
        let invalid = |why: &str| Ok(Checked::Invalid(line(&format!("Invalid arguments: {why}"))));
        let stored = match serde_json::from_str::<T::Input>(call.input.text()) {
            Ok(_) if call.validated => call.input.clone(),
            Ok(parsed) if !is_finite(&parsed) => return invalid(&format!("{NOT_FINITE}.")),
            Ok(parsed) => to_json(&parsed).map_err(|error| error.to_string())?,
            Err(error) => return invalid(&error.to_string()),
        };
        // The rule judges what `execute` will get, which is read back from what is stored.
        let input = read::<T>(&stored)?;
        let approval = match call.with_rule {
            true => bounded(self.approval(&input, context).await?)?,
            false => Approval::Nobody,
        };
        let is_ruled = call.with_rule && !matches!(approval, Approval::Deny(_));
        let quotas = if is_ruled { self.quotas(&input, context).await? } else { Vec::new() };
        let may_ask = approval != Approval::Nobody || quotas.iter().any(|it| it.over.is_some());
        let preview = if is_ruled && may_ask { self.preview(&input, context).await? } else { None };
        Ok(Checked::Ready(Box::new(Prepared {
            preview,
            editable: T::EDITABLE.iter().copied().map(String::from).collect(),
            quotas,
            input: stored,
            effect: T::EFFECT,
            approval,
            subject: if T::EFFECT == Effect::Write { self.subject(&input) } else { None },
            version: T::VERSION.map(String::from),
            timeout_ms: T::TIMEOUT.map(|timeout| timeout.as_millis() as u64),
        })))
    }

    async fn run(&self, input: &Json, action: &Action) -> Result<Returned> {
        match self.execute(read::<T>(input)?, action).await {
            Ok(output) => Ok(Returned::Result(vec![Block::Text(render(&output))])),
            Err(ToolError::Failed(why)) => Ok(Returned::Refused(Block::Text(why))),
            Err(ToolError::Unexpected(error)) => Err(error.to_string().into()),
            Err(ToolError::NeedsInput { .. }) if T::EFFECT == Effect::Write => {
                Err("a write cannot ask; take all that it needs as arguments".to_owned().into())
            }
            Err(ToolError::NeedsInput { asks, state }) => Ok(Returned::NeedsInput {
                questions: asks.into_iter().map(question).collect(),
                state: (!state.is_null()).then(|| Json::of(&state)),
            }),
            Err(ToolError::HandOff { role, .. }) if role.is_empty() => {
                Err("a role is empty".to_owned().into())
            }
            Err(ToolError::HandOff { role, summary }) => {
                Ok(Returned::HandOff(HandOff { role, summary }))
            }
            Err(ToolError::Pending(timeout)) => {
                Ok(Returned::Pending(timeout.as_millis().try_into().unwrap_or(u64::MAX)))
            }
        }
    }

    async fn reconcile(&self, input: &Json, action: &Action) -> Result<Reconciled<String>> {
        Ok(match Tool::reconcile(self, read::<T>(input)?, action).await? {
            Reconciled::Confirmed(output) => Reconciled::Confirmed(render(&output)),
            Reconciled::Absent => Reconciled::Absent,
            Reconciled::Unknown => Reconciled::Unknown,
        })
    }
}

fn question((key, Ask(ask)): (String, Ask)) -> ToolQuestion {
    ToolQuestion::Ask { key, ask }
}

fn read<T: Tool>(stored: &Json) -> Result<T::Input> {
    Ok(serde_json::from_str(stored.text()).map_err(|error| error.to_string())?)
}

/// Unlike [`Json::of`], this is for the application's types, which may fail to serialize.
pub fn to_json(value: &impl Serialize) -> serde_json::Result<Json> {
    Ok(Json::from(&*serde_json::value::to_raw_value(value)?))
}

fn bounded(approval: Approval) -> Result<Approval> {
    Ok(match approval {
        Approval::Role { role, .. } if role.is_empty() => Err("a role is empty".to_owned())?,
        Approval::Role { role, summary } => {
            Approval::Role { role, summary: summary.as_deref().map(line) }
        }
        Approval::Steps(mut steps) => {
            steps.iter_mut().for_each(|step| step.summary = step.summary.as_deref().map(line));
            Approval::Steps(steps)
        }
        Approval::Deny(reason) => Approval::Deny(line(&reason)),
        Approval::Nobody | Approval::Caller => approval,
    })
}

/// The tool has returned, so a result that cannot be written must not make it look failed.
pub fn render(output: &impl Serialize) -> String {
    match serde_json::to_string(output) {
        Ok(json) if !is_finite(output) => format!("{json}\nWhere {NOT_FINITE}, this has null."),
        Ok(json) => serde_json::from_str(&json).unwrap_or(json),
        Err(_) => "The tool succeeded, but its result cannot be written as JSON.".into(),
    }
}

fn line(words: &str) -> String {
    text::brief(words, LINE_BYTES).into()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Serialize)]
    enum Quote {
        Rates { by_day: BTreeMap<&'static str, Vec<Option<(u8, f32)>>> },
    }

    #[test]
    fn a_result_says_when_null_stands_for_a_number() {
        let quote = |rate| Quote::Rates { by_day: [("mon", vec![None, Some((1, rate))])].into() };
        assert_eq!(render(&quote(0.5)), r#"{"Rates":{"by_day":{"mon":[null,[1,0.5]]}}}"#);
        for rate in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            assert!(
                render(&quote(rate)).contains("[1,null]]}}}\nWhere a number is NaN or infinite")
            );
        }
    }
}
