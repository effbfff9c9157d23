//! An action's current terms, and who has agreed to them.

use std::rc::Rc;

use crate::domain::{Change, Consent, Excess, Step, Terms};
use crate::json::{self, Json};
use crate::text;

/// How much of a changed value is shown, and how many changes.
const VALUE_BYTES: usize = 200;
const MOST_CHANGES: usize = 40;

#[derive(Clone, Debug)]
pub struct Prepared {
    pub terms: Rc<Terms>,
    pub hash: Rc<str>,
    pub consents: Vec<Consent>,
    /// The quotas that these terms would pass, in the order that this was found.
    pub excesses: Vec<Excess>,
}

impl Prepared {
    /// The rule's steps, then one for each other role that a quota sends the call to. Each comes
    /// with those whose approvals count for it.
    pub fn steps(&self) -> Vec<(Step, Vec<&str>)> {
        let mut steps = self.terms.steps();
        for role in self.excesses.iter().filter_map(|it| it.quota.over.as_ref()) {
            if steps.iter().all(|step| step.role.as_ref() != Some(role)) {
                steps.push(Step::role(role));
            }
        }
        let mut counted: Vec<(Step, Vec<&str>)> = Vec::new();
        for step in steps {
            // An approval past a quota must have been given in the knowledge of it.
            let is_its = |it: &Excess| it.quota.over.is_some() && it.quota.over == step.role;
            let known = self.excesses.iter().rposition(is_its).map_or(0, |place| place + 1);
            let mut approvers = Vec::new();
            for Consent { by, role, excesses } in &self.consents {
                let earlier = counted.iter().flat_map(|(_, by)| by).chain(&approvers);
                let is_spent = role.is_some() && earlier.into_iter().any(|it| *it == by);
                if *role == step.role
                    && *excesses >= known
                    && !is_spent
                    && approvers.len() < step.count
                {
                    approvers.push(by.as_str());
                }
            }
            counted.push((step, approvers));
        }
        counted
    }

    /// Whether this person's approval already counts for some step.
    pub fn counts(&self, actor_id: &str) -> bool {
        self.steps().iter().any(|(_, approvers)| approvers.contains(&actor_id))
    }
}

/// What a person would see differ between two sets of terms.
pub fn changes(old: &Terms, new: &Terms) -> Vec<Change> {
    let (old, new) = (shown(old), shown(new));
    let value_in = |all: &[Shown], of: &str, name: &str| {
        all.iter().find(|it| it.0 == of && it.1 == name).map(|it| it.2.clone())
    };
    let brief = |value: &str| text::brief(value, VALUE_BYTES).into_owned();
    let mut changes: Vec<Change> = Vec::new();
    for (of, name, _) in new.iter().chain(&old) {
        let (before, after) = (value_in(&old, of, name), value_in(&new, of, name));
        let (of, name) = ((*of).to_owned(), brief(name));
        if before != after && changes.iter().all(|it| (&it.of, &it.name) != (&of, &name)) {
            let (before, after) = (before.as_deref().map(brief), after.as_deref().map(brief));
            changes.push(Change { of, name, before, after });
        }
    }
    changes.truncate(MOST_CHANGES);
    changes
}

/// A kind of thing, its name and its value.
type Shown = (&'static str, String, String);

/// Arguments change only by an edit, so only the editable ones are compared.
fn shown(Terms { input, preview, editable, .. }: &Terms) -> Vec<Shown> {
    let mut shown = Vec::new();
    if let Some(preview) = preview {
        shown.push(("title", String::new(), preview.title.clone()));
        for (label, value) in &preview.facts {
            shown.push(("fact", label.clone(), value.clone()));
        }
    }
    for (name, value) in input.fields() {
        if editable.iter().any(|it| *it == name) {
            shown.push(("argument", name.into(), value.get().into()));
        }
    }
    shown
}

/// Whether two values are the same, however they are written.
pub fn is_same(a: &Json, b: &Json) -> bool {
    json::canonical_digest(a).ok() == json::canonical_digest(b).ok()
}
