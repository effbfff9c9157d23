//! What the inbox shows of an action, and who may decide it.

use std::rc::Rc;

use super::history::StoredMessage;
use super::task::TaskView;
use super::{SessionView, history};
use crate::domain::{Caller, File, InboxItem, ItemId, ItemKind, OPERATOR, Question};
use crate::engine::error::{Error, Result};
use crate::engine::state::{ActionState, Prompt, Task};

pub struct ItemView {
    pub item: InboxItem,
    /// The files that the call's arguments name.
    pub files: Vec<Rc<File>>,
    /// The messages of the item's task, which may not be [whole](SessionView::whole_message).
    pub messages: Vec<StoredMessage>,
}

impl<'a> SessionView<'a> {
    /// An open item that `caller` may decide, with what led to it.
    pub fn item(self, caller: &Caller, id: ItemId) -> Result<ItemView> {
        let (task, index) = self.decidable(caller, id)?;
        let item = item(&task, index).filter(|item| item.id == id).ok_or(Error::NotFound)?;
        if !self.log.is_current(task.id().seq) {
            return Ok(ItemView { item, files: Vec::new(), messages: Vec::new() });
        }
        let files = task.action(index)?.terms().map(|it| it.files.clone()).unwrap_or_default();
        Ok(ItemView { item, files, messages: history::messages_in(task.id(), &task.journal) })
    }

    /// An item's task and action index, if `caller` may decide the item or could while it was open.
    pub fn decidable(self, caller: &Caller, id: ItemId) -> Result<(TaskView<'a>, usize)> {
        let task = self.any_task(id.task())?;
        let owner = &task.accepted.caller;
        let action = match id {
            ItemId::Approval(id) => {
                let prompt = task.prompts.get(id.index);
                prompt.filter(|it| may_approve(caller, owner, &it.question)).map(|it| it.action)
            }
            ItemId::Unknown(id) => {
                let was_unknown = task.actions.get(id.index).is_some_and(|it| it.was_unknown);
                (was_unknown && self.policy.is_operator_for(caller, owner)).then_some(id.index)
            }
        };
        Ok((task, action.ok_or(Error::NotFound)?))
    }
}

fn may_approve(caller: &Caller, owner: &Caller, question: &Question) -> bool {
    match question {
        Question::Permission => owner.is(caller),
        Question::Approval { role } => {
            caller.tenant_id == owner.tenant_id && caller.roles.contains(role) && !owner.is(caller)
        }
        Question::Ask { .. } | Question::Request { .. } => false,
    }
}

/// What the inbox shows for an action now.
pub fn item(task: &Task, index: usize) -> Option<InboxItem> {
    let action = task.actions.get(index)?;
    let prepared = action.prepared.as_ref()?;
    let (id, kind, role, created_at, expires_at) = match action.state() {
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
            let Prompt { question, opened_at, expires_at, .. } = prompt;
            (id, ItemKind::Approval, question.role(), *opened_at, Some(*expires_at))
        }
    };
    Some(InboxItem {
        id,
        kind,
        task_id: task.id(),
        action_id: task.action_id(index),
        requested_by: task.accepted.caller.actor_id.clone(),
        tool_name: action.call.tool.clone(),
        tool_args: (!task.erased).then(|| prepared.terms.input.clone()),
        summary: prepared.terms.summary.clone(),
        role: role.map(String::from),
        prepared_hash: prepared.hash.clone(),
        idempotency_key: action.is_unknown().then(|| task.idempotency_key(index)),
        created_at,
        expires_at,
    })
}
