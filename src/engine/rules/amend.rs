//! An approver's edit of a call's arguments.
//!
//! The tool's schema and rules see the edit before it is stored, so one that they refuse loses
//! nothing: the approval stays open.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::approval::NOT_PREPARED;
use super::change::{Change, change};
use super::{check, decide, files, prompt};
use crate::domain::{
    ActionId, Answer, Approver, Caller, Decision, Edit, Fact, GrantScope, ItemId, Ruling, Terms,
};
use crate::engine::command::Amendment;
use crate::engine::commit::TaskScope;
use crate::engine::error::{Error, Result};
use crate::engine::read::SessionView;
use crate::engine::state::prepared::is_same;
use crate::engine::state::{Action, Task};
use crate::json::{self, Json};
use crate::text;

/// Each edit keeps its terms in the task, and its changes in one audit row.
const MOST_EDITS: usize = 8;

/// An edit that is to be put to its tool.
pub struct Proposal {
    pub scope: TaskScope,
    pub action: ActionId,
    pub tool: String,
    /// The validated arguments as they stand.
    pub current: Json,
    /// The model's own arguments with every edit, since a validator runs only once on a value.
    pub raw: Json,
    fields: Json,
}

/// None unless `decision` changes the arguments of an approval that is open.
pub fn propose(
    view: SessionView,
    caller: &Caller,
    id: ItemId,
    decision: &Decision,
) -> Result<Option<Proposal>> {
    let (ItemId::Approval(prompt), Ruling::Approval { hash, approved: true }, Some(input)) =
        (id, &decision.ruling, &decision.input)
    else {
        return Ok(None);
    };
    let (task, index) = view.decidable(caller, id)?;
    let action = task.action(index)?;
    let terms = action.terms().ok_or(NOT_PREPARED)?;
    let changed = changed(&terms.input, input);
    if decide::is_decided(&task, prompt.index, caller, hash, true)? || changed.fields().is_empty() {
        return Ok(None);
    }
    if let Some((name, _)) =
        changed.fields().iter().find(|it| terms.editable.iter().all(|ok| *ok != it.0))
    {
        let (name, editable) = (text::brief(name, 80), json::encode(&terms.editable));
        return Err(Error::Unfit(format!("{name} cannot be changed: editable is {editable}")));
    }
    if action.edits.len() >= MOST_EDITS {
        return Err(Error::Unfit(format!("a call can be edited at most {MOST_EDITS} times")));
    }
    let fields = edited(action).overlaid(&changed);
    let raw = action.call.input().overlaid(&fields);
    check::screen(raw.text(), view.limits()).map_err(Error::Unfit)?;
    let (tool, current) = (action.call.tool.clone(), terms.input.clone());
    Ok(Some(Proposal {
        scope: TaskScope::of(&task),
        action: task.action_id(index),
        tool,
        current,
        raw,
        fields,
    }))
}

/// Those of `fields` that `input` has otherwise.
fn changed(input: &Json, fields: &Json) -> Json {
    let spelt =
        |(name, value)| json::canonical_digest(&(name, Json::from(value))).unwrap_or_default();
    let mut old = BTreeSet::<String>::new();
    old.extend(input.fields().into_iter().map(spelt));
    let changed = fields.fields().into_iter().filter(|field| !old.contains(&spelt(field.clone())));
    changed.fold(json::object(), |all, (name, value)| all.with(&name, &value)).done()
}

fn edited(action: &Action) -> Json {
    action.edits.last().map_or_else(Json::empty_object, |edit| edit.fields.clone())
}

/// A decision that is not stored as an edit must not seem to have made one.
pub fn check_unchanged(task: &Task, prompt: usize, input: &Json) -> Result<()> {
    let action = task.action(task.prompt(prompt)?.action)?;
    let is_in = |all: &Json| is_same(&all.overlaid(input), all);
    let is_kept = is_in(&action.input()) || is_in(&action.input().overlaid(&edited(action)));
    is_kept.then_some(()).ok_or(Error::Conflict("this approval was decided with other arguments"))
}

pub fn amend<'a>(
    view: SessionView,
    caller: &'a Caller,
    id: ItemId,
    decision: Decision,
    Amendment { mut before, mut after }: Amendment,
) -> Result<Change<'a>> {
    let (ItemId::Approval(asked), Some(Proposal { action: action_id, current, fields, .. })) =
        (id, propose(view, caller, id, &decision)?)
    else {
        return decide::decide(view, caller, id, decision);
    };
    if let Approver::Refused(why) = after.approver {
        return Err(Error::Unfit(why));
    }
    let (task, index) = (view.any_task(asked.task)?, action_id.index);
    let hash = |terms: &mut Terms| {
        terms.files = files::named_in(view, terms.input.text())?;
        check::hash(&task, index, task.action(index)?, terms).map_err(Error::Unfit)
    };
    let (old_hash, hash) = (hash(&mut before).ok(), hash(&mut after)?.into());
    let prompt = task.prompt(asked.index)?;
    // The editor approves what they saw with what they changed, and nothing else.
    let is_as_seen = prompt.prepared.as_ref().map(|it| &*it.hash) == old_hash.as_deref()
        && decision.input.as_ref().is_some_and(|it| is_same(&current.overlaid(it), &after.input));
    let consent = is_as_seen.then(|| prompt.consent(&caller.actor_id, 0));
    let decider = decide::decider(&task, caller, &decision);
    change(move |session| {
        let (tx, task) = session.task(asked.task)?;
        prompt::resolve(tx, task, asked.index, Answer::Allow(GrantScope::Once), Some(decider), "")?;
        tx.record(task, Fact::Edited(index, Rc::new(Edit { fields, consent })));
        tx.record(task, Fact::Prepared { action: index, terms: Rc::new(after), hash });
        Ok(())
    })
}
