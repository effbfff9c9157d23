//! Who approved what, by the decisions that people sent, and whether that is enough for a rule.

use serde_json::{Map, Value};
use stayline::domain::{
    ActionId, Answer, Approver, Caller, Excess, Fact, ItemId, Millis, Preview, Ruling, Seq, Step,
};
use stayline::engine::Run;
use stayline::json::Json;

use crate::agent::Tool;
use crate::evidence::Evidence;
use crate::task_log::{Prompt, TaskLog};
use crate::trace::{Observation, Seen};

/// A call of a tool, as the tool saw it.
#[derive(Clone, Copy)]
pub struct Called<'a> {
    pub evidence: &'a Evidence,
    pub task: &'a TaskLog,
    pub run: &'a Run,
    pub tool: &'a Tool,
    pub moment: &'a Observation,
}

/// A yes that was sent, and may have been taken.
pub struct Yes<'a> {
    pub by: Caller,
    pub prompt: Prompt<'a>,
    pub at: Millis,
    /// The arguments that were shown, with the sender's own changes.
    pub input: Value,
    pub preview: Option<&'a Preview>,
    pub over_quota: &'a [Excess],
    pub is_edit: bool,
}

impl Evidence {
    pub fn calls(&self) -> impl Iterator<Item = Called<'_>> {
        self.trace.iter().filter_map(|moment| {
            let Seen::ToolCalled { run, tool, .. } = &moment.seen else { return None };
            Some(Called { evidence: self, task: self.task(run.action.task), run, tool, moment })
        })
    }

    /// Those for an action by entry `stored`, leaving out any that an edit has overtaken.
    pub fn yeses(&self, id: ActionId, stored: Seq) -> Vec<Yes<'_>> {
        let task = self.task(id.task);
        let edited = task.last_edit(id, stored);
        let stands = |yes: &Yes| {
            let is_the_edit = task.resolutions(yes.prompt.id).any(|it| Some(it.seq) == edited);
            yes.prompt.action == id
                && (Some(yes.prompt.opened) > edited || yes.is_edit && is_the_edit)
        };
        let sent = self.trace.iter().filter(|it| it.stored <= stored);
        sent.filter_map(|it| self.yes(task, it)).filter(stands).collect()
    }

    fn yes<'a>(&self, task: &'a TaskLog, observation: &'a Observation) -> Option<Yes<'a>> {
        let at = observation.at;
        match &observation.seen {
            // Every protocol takes these, and names the prompt and not its terms.
            Seen::Answered { prompt, answer: Answer::Allow(_), response, .. }
                if prompt.id.task == task.id() && response.may_have_happened() =>
            {
                let (by, prompt) = (self.seat.owner(), task.prompt(prompt.id));
                let (input, preview) =
                    (value(&prompt.terms.input), prompt.terms.preview.as_deref());
                Some(Yes { by, prompt, at, input, preview, over_quota: &[], is_edit: false })
            }
            Seen::Decided {
                by,
                item: ItemId::Approval(id),
                ruling: Ruling::Approval { hash, approved: true },
                response,
                particulars,
            } if id.task == task.id()
                && response.may_have_happened()
                && hash == task.prompt(*id).hash
                && particulars.status() != Some("preempted") =>
            {
                let (shown, edit) = (&particulars.shown, particulars.edit.as_ref());
                Some(Yes {
                    by: by.clone(),
                    prompt: task.prompt(*id),
                    at,
                    input: overlaid(value(shown.tool_args.as_ref()?), edit),
                    preview: shown.preview.as_deref(),
                    over_quota: &shown.over_quota,
                    is_edit: edit.is_some(),
                })
            }
            _ => None,
        }
    }

    /// Whether `yeses` give each step its count, with no one counted twice. A single user answers
    /// for all the steps at once.
    pub fn satisfy(&self, steps: &[Step], yeses: &[&Yes]) -> bool {
        if self.policy.single_user {
            return steps.is_empty() || yeses.iter().any(|yes| self.seat.is_owned_by(&yes.by));
        }
        let places = steps.iter().flat_map(|step| std::iter::repeat_n(step, step.count));
        self.fill(&Vec::from_iter(places), yeses, &[])
    }

    fn fill(&self, places: &[&Step], yeses: &[&Yes], counted: &[&str]) -> bool {
        let Some((step, rest)) = places.split_first() else { return true };
        yeses.iter().any(|yes| {
            let person = &*yes.by.actor_id;
            !counted.contains(&person)
                && self.fits(yes, step)
                && self.fill(rest, yeses, &[counted, &[person]].concat())
        })
    }

    fn fits(&self, yes: &Yes, Step { role, escalate, expires_ms, .. }: &Step) -> bool {
        let waited = yes.at - yes.prompt.opened_at;
        let second = escalate.as_ref().filter(|it| waited >= it.after_ms);
        yes.prompt.question.role() == role.as_deref()
            && waited < expires_ms.unwrap_or(self.policy.limits.prompt_ms)
            && (self.is_approver(&yes.by, role.as_deref())
                || second.is_some_and(|it| self.is_approver(&yes.by, Some(&it.role))))
    }
}

impl<'a> Called<'a> {
    /// The yeses to these arguments, under the version and the rule that are deployed.
    pub fn yeses(self) -> Vec<Yes<'a>> {
        let mut yeses = self.evidence.yeses(self.run.action, self.moment.stored);
        yeses.retain(|Yes { input, prompt: Prompt { terms, .. }, .. }| {
            *input == value(&self.run.input)
                && terms.version == self.tool.version
                && terms.approver == self.tool.rule(&terms.input)
        });
        yeses
    }

    pub fn records(self, test: fn(&Fact) -> bool) -> impl Iterator<Item = (Seq, Millis)> {
        let records = self.task.about(self.run.action).filter(move |it| test(&it.fact));
        records.filter(move |it| it.seq <= self.moment.stored).map(|it| (it.seq, it.at))
    }
}

pub fn steps_of(approver: &Approver) -> Vec<Step> {
    match approver {
        Approver::Nobody | Approver::Refused(_) => Vec::new(),
        Approver::Caller => vec![Step::caller()],
        Approver::Role(role) => vec![Step::role(role)],
        Approver::Steps(steps) => steps.clone(),
    }
}

pub fn value(json: &Json) -> Value {
    serde_json::from_str(json.text()).unwrap()
}

pub fn overlaid(mut arguments: Value, edit: Option<&Value>) -> Value {
    for (name, value) in edit.and_then(Value::as_object).unwrap_or(&Map::new()) {
        arguments[name] = value.clone();
    }
    arguments
}
