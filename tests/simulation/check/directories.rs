//! Once every outbox is empty, the inbox, the audit and the lists say what the logs say.

use stayline::domain::{
    ActionId, Answer, AuditRow, Caller, Fact, InboxItem, ItemId, Millis, Outcome, Question, Seq,
};

use crate::erasure::Whose;
use crate::evidence::{Case, Evidence};
use crate::survey::{Stored, Survey};
use crate::task_log::{Prompt, TaskLog};
use crate::trace::Observation;

/// One session at the moment of a survey.
struct Surveyed<'a> {
    evidence: &'a Evidence,
    stored: &'a Stored,
    now: Millis,
    caller_erased_at: Option<Millis>,
    tenant_erased_at: Option<Millis>,
}

pub fn check(case: &Case) {
    for (moment, survey) in case.surveys() {
        let sessions = sessions(case, survey, moment);
        for Surveyed { evidence, stored, .. } in &sessions {
            let (seat, times) = (evidence.seat, stored.times_listed);
            // Only erasure and export read the list of standalone sessions, where a stale row does no harm.
            let due = usize::from(stored.has_name);
            let is_right = times == due || (seat.is_standalone() && times > due);
            assert!(is_right, "{seat:?} is listed {times} times");
        }
        for (caller, items) in &survey.inboxes {
            assert!(items.is_sorted_by_key(|item| item.created_at), "the inbox is out of order");
            let shown = items.iter().map(|item| item.id);
            let due = sessions.iter().flat_map(|session| session.items_for(caller, items));
            assert_eq!(sorted(shown), sorted(due), "the inbox of {caller:?} is wrong");
            items.iter().for_each(|item| sessions.iter().for_each(|it| it.check_item(item)));
        }
        for (tenant, rows) in &survey.audits {
            assert!(rows.iter().rev().is_sorted_by_key(|row| row.requested_at));
            let sessions = sessions.iter().filter(|it| it.evidence.seat.tenant == *tenant);
            let matched: usize = sessions.map(|session| session.check_audit(rows)).sum();
            assert_eq!(matched, rows.len(), "the audit of {tenant} has a stray row");
        }
    }
}

fn sessions<'a>(case: &'a Case, survey: &'a Survey, moment: &Observation) -> Vec<Surveyed<'a>> {
    let surveyed = |stored: &'a Stored| {
        let evidence = case.session(stored.seat);
        let tenant = evidence.seat.tenant;
        let erased_at = |actor| case.erased_at(Whose { tenant, actor }, moment);
        let (caller_erased_at, tenant_erased_at) =
            (erased_at(Some(evidence.seat.actor)), erased_at(None));
        Surveyed { evidence, stored, now: moment.at, caller_erased_at, tenant_erased_at }
    };
    survey.sessions.iter().map(surveyed).collect()
}

fn sorted(ids: impl Iterator<Item = ItemId>) -> Vec<String> {
    let mut ids = Vec::from_iter(ids.map(|id| id.to_string()));
    ids.sort();
    ids
}

impl Surveyed<'_> {
    fn items_for(&self, caller: &Caller, shown: &[InboxItem]) -> Vec<ItemId> {
        let mut items = Vec::new();
        for task in &self.stored.tasks {
            let approvals = task.prompts().filter(|prompt| {
                task.is_for_inbox(prompt)
                    && self.evidence.may_decide(caller, task, prompt.id, Seq::MAX)
                    && !is_spared(task, prompt, caller, shown)
                    && prompt.expires_at > self.now
                    && task.resolutions(prompt.id).next().is_none()
            });
            items.extend(approvals.map(|prompt| ItemId::Approval(prompt.id)));
            // A single user is their own staff.
            let own = self.evidence.policy.single_user.then_some(self.evidence.seat.actor);
            let handoffs = task.handoffs().filter(|it| {
                let deadline = task.about(it.id).rev().find_map(|record| match record.fact {
                    Fact::Handoff { deadline, .. } => Some(deadline),
                    _ => None,
                });
                it.closed.is_none()
                    && deadline > Some(self.now)
                    && self.evidence.is_staff(caller)
                    && it.holder_at(Seq::MAX).or(own).is_none_or(|holder| holder == caller.actor_id)
            });
            items.extend(handoffs.map(|handoff| ItemId::Handoff(handoff.id)));
            let actions = task.actions().filter(|_| self.evidence.is_operator(caller));
            let unknown = actions.filter(|(id, ..)| task.outcome(*id) == Some(Outcome::Unknown));
            items.extend(unknown.map(|(id, ..)| ItemId::Unknown(id)));
        }
        items
    }

    fn check_item(&self, item: &InboxItem) {
        let Some(task) = self.evidence.tasks.iter().find(|task| task.id() == item.task_id) else {
            return;
        };
        let (terms, hash) = match item.id {
            ItemId::Approval(id) => (task.prompt(id).terms, task.prompt(id).hash),
            ItemId::Unknown(id) | ItemId::Handoff(id) => task.terms(id).unwrap(),
        };
        let (_, call, _) = task.actions().nth(item.action_id.index).unwrap();
        assert_eq!((&item.tool_name, &*item.prepared_hash), (&call.tool, hash));
        let is_stripped = item.tool_args.is_none() && self.may_be_stripped(task);
        let shown = (item.tool_args.as_ref(), &item.preview);
        assert!(is_stripped || shown == (Some(&terms.input), &terms.preview), "{item:?}");
        if let ItemId::Handoff(id) = item.id {
            let (handoff, seq) = (task.handoff(id).unwrap(), self.stored.archived);
            let shown = (item.claimed_by.as_deref(), item.unanswered.unwrap_or(0) as usize);
            let due = (handoff.holder_at(seq), self.evidence.unanswered_at(handoff, seq));
            assert_eq!(shown, due, "{id} has the wrong holder or count");
        }
    }

    /// Says how many of `rows` are this session's.
    fn check_audit(&self, rows: &[AuditRow]) -> usize {
        let mut matched = 0;
        for task in &self.evidence.tasks {
            let Some(task) = task.as_of(self.stored.archived) else { continue };
            let is_on_disk = self.stored.tasks.iter().any(|it| it.id() == task.id());
            let is_dropped = Some(self.evidence.asked_at(&task)) <= self.tenant_erased_at;
            let is_audited = |id| task.is_write(id) && !task.is_repeat(id);
            let may_be_dropped = !is_on_disk && self.tenant_erased_at.is_some();
            for (id, ..) in task.actions().filter(|(id, ..)| is_audited(*id) && !is_dropped) {
                let Some(row) = rows.iter().find(|row| row.id == id) else {
                    let is_due = has_begun(&task, id) || !is_on_disk;
                    assert!(!is_due || may_be_dropped, "{id} is not in the audit");
                    continue;
                };
                matched += 1;
                self.check_row(&task, row);
                check_outcome(&task, row, is_on_disk);
            }
        }
        matched
    }

    fn check_row(&self, task: &TaskLog, row: &AuditRow) {
        let (id, (_, call, _)) = (row.id, task.actions().nth(row.id.index).unwrap());
        let (terms, hash) = task.terms(id).unwrap();
        assert_eq!((&row.tool_name, &*row.requested_by), (&call.tool, self.evidence.seat.actor));
        let is_stripped = row.tool_args.is_none() && self.may_be_stripped(task);
        assert!(is_stripped || row.tool_args.as_ref() == Some(&terms.input), "{row:?}");
        assert_eq!(row.dispatched_at, task.dispatches(id).next().map(|record| record.at));
        if has_begun(task, id) {
            let prompts = task.prompts().filter(|prompt| prompt.action == id);
            let asked = prompts.filter(|it| !matches!(it.question, Question::Ask { .. })).last();
            let decision = asked.and_then(|prompt| task.resolutions(prompt.id).next());
            let approved = decision.is_some_and(|it| *it.answer != Answer::Deny);
            assert_eq!(
                (&*row.prepared_hash, row.decided_by.as_deref(), row.approved == Some(true)),
                (hash, decision.and_then(|it| it.by), approved),
                "the audit is wrong about who agreed to {id}"
            );
        }
    }

    fn may_be_stripped(&self, task: &TaskLog) -> bool {
        let erased_at = self.caller_erased_at.max(self.tenant_erased_at);
        erased_at.is_some_and(|at| self.evidence.asked_at(task) <= at || task.deleted.is_some())
    }
}

/// Someone who has approved these terms is not asked again. They may be if they did not know of a
/// quota, or if their edit came to more than they asked for.
fn is_spared(task: &TaskLog, prompt: &Prompt, caller: &Caller, shown: &[InboxItem]) -> bool {
    let may_not_count = task.about(prompt.action).any(|it| match &it.fact {
        Fact::Edited(_, edit) => edit.consent.is_none(),
        fact => matches!(fact, Fact::OverQuota(..)),
    });
    let is_asked_again = may_not_count
        && task.seconders(prompt.id).all(|it| it.by != Some(&caller.actor_id))
        && shown.iter().any(|item| item.id == ItemId::Approval(prompt.id));
    prompt.question.role().is_some()
        && task.has_approved(prompt.action, &caller.actor_id, Seq::MAX)
        && !is_asked_again
}

/// Whether an action has reached a point that the audit is told of, and rests there.
fn has_begun(task: &TaskLog, id: ActionId) -> bool {
    let mut approvals = task.prompts().filter(|it| it.action == id && task.is_for_inbox(it));
    task.outcome(id).is_some()
        || task.dispatches(id).next().is_some()
        || approvals.any(|prompt| task.resolutions(prompt.id).next().is_none())
}

fn check_outcome(task: &TaskLog, row: &AuditRow, is_on_disk: bool) {
    let audited = Vec::from_iter(row.settlements.iter().map(|it| (it.outcome, it.at)));
    let logged = Vec::from_iter(task.settlements(row.id).map(|it| (it.result.outcome, it.at)));
    let last = audited.last().map(|(outcome, _)| *outcome);
    let is_right = if is_on_disk {
        audited == logged
    } else {
        // The commit that closes a deleted task is never stored, and the audit alone tells of it.
        audited.starts_with(&logged) && last.is_some_and(|it| it != Outcome::Unknown)
    };
    let names = match last {
        Some(outcome) => vec![outcome.name()],
        None if row.dispatched_at.is_some() => vec!["executing"],
        None => vec!["prepared", "awaiting_approval"],
    };
    assert!(is_right && names.contains(&row.outcome.as_str()), "{row:?} is not {logged:?}");
}
