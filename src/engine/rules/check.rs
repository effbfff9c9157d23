//! Checking a tool call: its arguments, and the terms on which it would run.

use std::rc::Rc;

use serde::Serialize;
use serde::de::IgnoredAny;

use super::{approval, edit, files, hold, outcome, siblings};
use crate::domain::{
    ActionId, Approver, Caller, Fact, Finish, Outcome, Preview, Rejection, Settler, Terms,
};
use crate::engine::commit::{
    Check, CheckResult, Effect, NO_TASK, SessionWriter, TaskScope, Transaction,
};
use crate::engine::error::{LogResult, Result};
use crate::engine::state::{Action, Clearance, Task};
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::text;

pub const CHECKS_FAILED: &str = "The tool's checks failed, so it was not run.";

/// Terms that change at every reading would have people approve for ever.
const MOST_VOIDS: u32 = 3;
const UNSTABLE: &str = "This was not run: what it would do changed each time that it was approved.";

/// Rejects arguments that must not reach any tool.
pub fn screen(arguments: &str, limits: &Limits) -> Result<(), String> {
    if arguments.trim().is_empty() {
        return Ok(());
    }
    json::parse::<IgnoredAny>(arguments)
        .map_err(|error| format!("The arguments are not JSON: {error}."))?;
    let arguments = &*json::unquoted(arguments);
    if !arguments.trim_start().starts_with('{') {
        return Err("The arguments must be a JSON object.".into());
    }
    if json::nests_deeper(arguments, limits.json_depth) {
        return Err(format!(
            "The arguments nest deeper than the jsonDepth limit of {}.",
            limits.json_depth
        ));
    }
    match json::inexact_number(arguments) {
        Some(number) => {
            Err(format!("The number {} is too large to be exact.", text::brief(&number, 40)))
        }
        None => Ok(()),
    }
}

/// Settles as invalid each call from `first` on whose arguments fail `screen`.
pub fn screen_calls(
    tx: &mut Transaction,
    task: &mut Task,
    first: usize,
    finish: Finish,
) -> LogResult {
    for index in first..task.actions.len() {
        // Suspect even if it parses: some providers send `{}` for arguments that were cut off.
        let may_be_cut = finish == Finish::Length && index + 1 == task.actions.len();
        let problem = match screen(&task.action(index)?.call.arguments, tx.limits) {
            _ if may_be_cut => "The arguments were cut off by the output token limit.".into(),
            Ok(()) => continue,
            Err(problem) => problem,
        };
        outcome::settle(tx, task, index, Outcome::Invalid, &problem)?;
    }
    Ok(())
}

/// Starts an action's check, unless restarts have used up its attempts. Returns whether it did.
pub fn start(tx: &mut Transaction, task: &mut Task, index: usize) -> LogResult<bool> {
    let action = task.action(index)?;
    if action.restarts >= tx.limits.attempts {
        outcome::lose(tx, task, index, "The server restarted each time that this was tried.")?;
        return Ok(false);
    }
    let check = Check {
        action: task.action_id(index),
        tool: action.call.tool.clone(),
        input: action.input(),
        validated: action.prepared.is_some(),
        approved: action.prepared.iter().flat_map(|it| &it.consents).any(|it| it.role.is_none()),
        session_grant: tx.head.grants.iter().find(|it| it.tool == action.call.tool).cloned(),
    };
    let effect = tx.start(|id| Effect::Check(id, TaskScope::of(task), check));
    task.action_mut(index)?.effect = Some((effect, tx.now + tx.limits.tool_timeout_ms));
    Ok(true)
}

pub fn checked(session: &mut SessionWriter, id: ActionId, mut result: CheckResult) -> LogResult {
    if let CheckResult::Ready { terms, .. } = &mut result {
        terms.files = files::named_in(session.view(), terms.input.text())?;
    }
    let (tx, task) = session.task(id.task)?;
    let (outcome, why) = match result {
        CheckResult::Invalid(why) => (Outcome::Invalid, why),
        CheckResult::Broken => (Outcome::Rejected, CHECKS_FAILED.into()),
        CheckResult::Ready { terms, granted } => {
            match hash(task, id.index, task.action(id.index)?, &terms) {
                Ok(hash) => {
                    let approver = terms.approver.clone();
                    if task.action(id.index)?.terms().is_none_or(|old| **old != *terms) {
                        let (terms, hash) = (Rc::new(*terms), hash.into());
                        tx.record(task, Fact::Prepared { action: id.index, terms, hash });
                    }
                    task.action_mut(id.index)?.clearance =
                        Clearance { is_granted: granted, ..Clearance::default() };
                    return admit(session, id, approver);
                }
                Err(why) => (Outcome::Rejected, why),
            }
        }
    };
    outcome::settle(tx, task, id.index, outcome, &why)
}

/// The hash that binds an approval to all that its approver agreed to, or why the action must
/// not run on these terms.
pub fn hash(task: &Task, index: usize, action: &Action, terms: &Terms) -> Result<String, String> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Bound<'a> {
        action_id: ActionId,
        tool: &'a str,
        version: &'a Option<String>,
        arguments: &'a Json,
        caller: &'a Caller,
        approver: &'a Approver,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        files: Vec<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        preview: &'a Option<Rc<Preview>>,
    }

    let began = action.has_begun();
    // A write that was prompted for may be in the audit, so it must not turn into a read.
    let asked = task.prompts.iter().any(|prompt| prompt.action == index);
    if action.terms().is_some_and(|old| {
        (began || asked) && old.effect != terms.effect || began && old.subject != terms.subject
    }) {
        return Err("The tool changed while this was under way.".into());
    }
    terms.check_size()?;
    // A summary is only a description, which may differ each time that the rule runs.
    let mut approver = terms.approver.clone();
    if let Approver::Steps(steps) = &mut approver {
        steps.iter_mut().for_each(|step| step.summary = None);
    }
    let bound = Bound {
        preview: &terms.preview,
        action_id: task.action_id(index),
        tool: &action.call.tool,
        version: &terms.version,
        arguments: &terms.input,
        caller: &task.accepted.caller,
        approver: &approver,
        files: terms.files.iter().map(|file| file.sha256.as_str()).collect(),
    };
    json::canonical_digest(&bound).map_err(|_| "The arguments nest too deeply.".into())
}

/// Lets a prepared action go on, unless it repeats another or its rule refused it.
fn admit(session: &mut SessionWriter, id: ActionId, approver: Approver) -> LogResult {
    let (view, index) = (session.view(), id.index);
    let task = view.tasks.iter().find(|task| task.id() == id.task).ok_or(NO_TASK)?;
    let repeated = edit::repeated(view, task, task.action(index)?)?;
    let may_be_reworded = hold::may_be_reworded(view.tasks, id.task, task.action(index)?);
    let (tx, task) = session.task(id.task)?;
    let (rejection, why) = match (repeated, &approver) {
        // A repeat wins over a refusal: the rule may refuse just because the first write ran.
        (Some((first, outcome, parts)), _) => {
            return outcome::settle_as(tx, task, index, outcome, parts, Settler::Repeat(first));
        }
        (_, Approver::Refused(why)) => (Rejection::Refused, why.as_str()),
        _ if may_be_reworded => (Rejection::Held, hold::UNSETTLED),
        _ if task.action(index)?.voids >= MOST_VOIDS => (Rejection::Void, UNSTABLE),
        // The action is checked again once its earlier siblings have been.
        _ if siblings::awaits_check(task, index) => return Ok(()),
        _ if siblings::is_duplicate(task, index) => {
            return outcome::settle(tx, task, index, Outcome::Rejected, siblings::DUPLICATE);
        }
        _ => return approval::proceed(tx, task, index),
    };
    outcome::reject(tx, task, index, rejection, why)
}
