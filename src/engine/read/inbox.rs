//! What the inbox shows of an action, and who may decide it.

use std::rc::Rc;

use super::SessionView;
use super::history::{History, Page};
use super::task::TaskView;
use crate::domain::{
    Answer, Briefing, Caller, File, InboxItem, ItemId, ItemKind, OPERATOR, Progress, PromptId,
    Question, Rejection, Settler, TaskId, ToolResult, Verdict,
};
use crate::engine::error::{Error, Result};
use crate::engine::state::{ActionState, Handoff, Prompt, Task};

pub struct ItemView {
    pub item: InboxItem,
    /// The files that the call's arguments name.
    pub files: Vec<Rc<File>>,
    pub conversation: History,
    /// A standalone task is part of no conversation, so only its own messages are shown.
    pub only: Option<TaskId>,
}

/// What followed a decision.
pub struct Sequel {
    pub verdict: Verdict,
    pub is_in_flight: bool,
    pub result: Option<Rc<ToolResult>>,
}

impl<'a> SessionView<'a> {
    /// An open item that `caller` may decide, with a page of its conversation.
    pub fn item(self, caller: &Caller, id: ItemId, mut page: Page) -> Result<ItemView> {
        let (task, index) = self.decidable(caller, id)?;
        let is_theirs =
            |it: &InboxItem| it.claimed_by.as_ref().is_none_or(|by| *by == caller.actor_id);
        let item = item(&task, index).filter(|it| it.id == id && is_theirs(it));
        let mut files = task.action(index)?.terms().map(|it| it.files.clone()).unwrap_or_default();
        // The name of a deleted session may be another conversation's by now.
        if !self.log.is_current(task.id().seq) {
            (files, page.limit) = (Vec::new(), Some(0));
        }
        let only = task.accepted.options.standalone.then(|| task.id());
        Ok(ItemView {
            item: item.ok_or(Error::NotFound)?,
            files,
            conversation: self.history(page)?,
            only,
        })
    }

    /// An item's task and action index, if `caller` may decide the item or could while it was open.
    pub fn decidable(self, caller: &Caller, id: ItemId) -> Result<(TaskView<'a>, usize)> {
        let task = self.any_task(id.task())?;
        let owner = &task.accepted.caller;
        let action = match id {
            ItemId::Approval(id) => {
                let prompt = task.prompts.get(id.index);
                prompt.filter(|it| may_approve(caller, owner, it)).map(|it| it.action)
            }
            ItemId::Unknown(id) => {
                let was_unknown = task.actions.get(id.index).is_some_and(|it| it.was_unknown);
                (was_unknown && self.policy.is_operator_for(caller, owner)).then_some(id.index)
            }
            ItemId::Handoff(id) => {
                let handoff = task.actions.get(id.index).and_then(|it| it.handoff.as_ref());
                let is_staff = caller.tenant_id == owner.tenant_id
                    && (self.policy.single_user || !owner.is(caller));
                let fits =
                    |it: &&Handoff| is_staff && self.policy.has_role(caller, &it.request.role);
                handoff.filter(fits).map(|_| id.index)
            }
        };
        Ok((task, action.ok_or(Error::NotFound)?))
    }
}

impl SessionView<'_> {
    /// What has become of `caller`'s decision on an item, and who else decided it, if anyone.
    pub fn verdict(self, caller: &Caller, id: ItemId) -> Result<(Verdict, Option<String>)> {
        let (task, index) = self.decidable(caller, id)?;
        let (action, actor_id) = (task.action(index)?, &caller.actor_id);
        let ItemId::Approval(PromptId { index: prompt, .. }) = id else {
            return Ok(match task.settlements(index).last() {
                Some((.., Settler::Operator { actor, .. })) if actor == actor_id => {
                    (Verdict::Settled, None)
                }
                Some((.., Settler::Operator { actor, .. } | Settler::Host { actor })) => {
                    (Verdict::Preempted, Some(actor.clone()))
                }
                _ => (Verdict::Preempted, None),
            });
        };
        let prompt = task.prompt(prompt)?;
        let own = prompt.resolution.as_ref().filter(|it| it.by.as_ref() == Some(actor_id));
        let mut consents = action.prepared.iter().flat_map(|it| &it.consents);
        let verdict = match action.state() {
            _ if own.is_none() && !prompt.seconders.contains(actor_id) => {
                return Ok((
                    Verdict::Preempted,
                    prompt.resolution.as_ref().and_then(|it| it.by.clone()),
                ));
            }
            _ if own.is_some_and(|it| it.answer == Answer::Deny) => Verdict::Denied,
            ActionState::Checking if !action.was_dispatched => Verdict::Checking,
            ActionState::Settled(_) if task.rejection(index) == Some(Rejection::Refused) => {
                Verdict::Rejected
            }
            _ if !consents.any(|it| it.by == *actor_id) => Verdict::Void,
            _ if action.was_dispatched => Verdict::Dispatched,
            ActionState::Settled(_) => Verdict::Rejected,
            _ => Verdict::Waiting,
        };
        Ok((verdict, None))
    }

    /// For one whose decision counted: its verdict, whether the tool is running, and its result.
    pub fn sequel(self, caller: &Caller, id: ItemId) -> Result<Sequel> {
        let (verdict, _) = self.verdict(caller, id)?;
        if verdict == Verdict::Preempted || matches!(id, ItemId::Handoff(_)) {
            return Err(Error::NotFound);
        }
        let (task, index) = self.decidable(caller, id)?;
        let action = task.action(index)?;
        let has_result = action.outcome().is_some() && verdict != Verdict::Void;
        let result = action.last_result.clone().filter(|_| has_result);
        Ok(Sequel { verdict, is_in_flight: action.is_in_flight(), result })
    }
}

fn may_approve(caller: &Caller, owner: &Caller, prompt: &Prompt) -> bool {
    match &*prompt.question {
        Question::Permission => owner.is(caller),
        Question::Approval { role } => {
            let fits = |it: &String| it == role || Some(&**it) == prompt.escalated_to();
            caller.tenant_id == owner.tenant_id
                && caller.roles.iter().any(fits)
                && !owner.is(caller)
        }
        Question::Ask { .. } | Question::Request { .. } => false,
    }
}

/// How far the approval that an open prompt is a step of has come.
pub fn progress(task: &Task, prompt: usize) -> Option<Progress> {
    let prompt = task.prompts.get(prompt)?;
    let (place, steps) =
        (prompt.step.as_ref()?.0, task.actions.get(prompt.action)?.prepared.as_ref()?.steps());
    let (step, approvers) = steps.get(place)?;
    Some(Progress {
        step: place + 1,
        steps: steps.len(),
        needed: step.count.saturating_sub(approvers.len()),
        approved_by: steps.iter().flat_map(|(_, by)| by).map(|it| (*it).to_owned()).collect(),
    })
}

/// What the inbox shows for an action now.
pub fn item(task: &Task, index: usize) -> Option<InboxItem> {
    let action = task.actions.get(index)?;
    let prepared = action.prepared.as_ref()?;
    let (mut asked, handoff) = (None, action.open_handoff());
    let (id, kind, role, created_at, expires_at) = match action.state() {
        _ if let Some(Handoff { request, opened_at, deadline, .. }) = handoff => {
            let id = ItemId::Handoff(task.action_id(index));
            (id, ItemKind::Handoff, Some(&*request.role), *opened_at, Some(*deadline))
        }
        ActionState::Unknown { since, .. } => {
            (ItemId::Unknown(task.action_id(index)), ItemKind::Unknown, Some(OPERATOR), since, None)
        }
        _ => {
            let (number, prompt) = task.open_prompts().find(|(_, it)| it.action == index)?;
            let is_item = match *prompt.question {
                Question::Approval { .. } => true,
                Question::Permission => task.accepted.options.approvals_in_inbox,
                Question::Ask { .. } | Question::Request { .. } => false,
            };
            let id = is_item.then(|| ItemId::Approval(task.prompt_id(number)))?;
            asked = Some((number, prompt));
            let Prompt { question, opened_at, expires_at, .. } = prompt;
            (id, ItemKind::Approval, question.role(), *opened_at, Some(*expires_at))
        }
    };
    let briefing = asked.and_then(|(number, _)| task.briefing(number));
    let Briefing { changes, editable, .. } = briefing.unwrap_or_default();
    let step = asked.and_then(|(_, prompt)| prompt.step.as_ref());
    let is_plain = |it: &Progress| (it.steps, it.needed, it.approved_by.len()) == (1, 1, 0);
    let mut item = InboxItem {
        preview: prepared.terms.preview.clone(),
        changes,
        editable,
        // A tenant's totals are not for its customers.
        over_quota: if role.is_some() { prepared.excesses.clone() } else { Vec::new() },
        progress: asked.and_then(|(number, _)| progress(task, number)).filter(|it| !is_plain(it)),
        escalated_to: asked.and_then(|(_, prompt)| prompt.escalated_to()).map(String::from),
        id,
        kind,
        task_id: task.id(),
        action_id: task.action_id(index),
        requested_by: task.accepted.caller.actor_id.clone(),
        tool_name: action.call.tool.clone(),
        tool_args: Some(prepared.terms.input.clone()),
        summary: match handoff {
            Some(handoff) => handoff.request.summary.clone(),
            None => step.and_then(|(_, it)| it.summary.clone()).or(prepared.terms.summary.clone()),
        },
        claimed_by: handoff.and_then(|it| it.holder.as_ref()?.id.clone()),
        unanswered: handoff.map(|it| it.unanswered),
        role: role.map(String::from),
        prepared_hash: prepared.hash.clone(),
        idempotency_key: action.is_unknown().then(|| task.idempotency_key(index)),
        created_at,
        expires_at,
    };
    if task.erased {
        item.strip();
    }
    Some(item)
}
