//! A tool runs only on the facts that its approvers saw, and that were read again since. When the
//! facts change, whoever is asked next is shown how.

use stayline::domain::{Fact, HoldKind, ItemId, Preview, ToolEffect};

use super::steps;
use crate::consent::{Called, Yes};
use crate::evidence::{Case, Evidence};
use crate::trace::Seen;

pub fn check(case: &Case) {
    for evidence in &case.sessions {
        for call in evidence.calls().filter(|call| call.tool.guards.has_preview) {
            runs_on_what_was_seen(case, call);
        }
        shows_what_differs(evidence);
    }
}

fn runs_on_what_was_seen(case: &Case, call: Called) {
    let Called { evidence, task, run, tool, moment } = call;
    let (id, steps) = (run.action, steps::due(case, call));
    if steps.is_empty() {
        return;
    }
    let reading = evidence.trace.iter().rev().find_map(|it| match &it.seen {
        Seen::Previewed(action, preview) if *action == id && it.order < moment.order => {
            Some((it.stored, preview))
        }
        _ => None,
    });
    let (read, preview) = reading.expect("a preview was never read");
    let yeses = call.yeses();
    let informed = Vec::from_iter(yeses.iter().filter(|yes| has_seen(yes, preview)));
    assert!(evidence.satisfy(&steps, &informed), "{id} ran on {preview:?}, which was not approved");

    let prompts = task.prompts().filter(|it| it.action == id && it.question.key().is_none());
    let answers = prompts.flat_map(|prompt| task.resolutions(prompt.id)).map(|it| it.seq);
    let approved = answers.filter(|seq| *seq <= moment.stored).max();
    assert!(Some(read) >= approved, "{id} was not read again after its approval");
    // Until it has its subject, another write may change the facts.
    let claim =
        call.records(|it| matches!(it, Fact::Claiming { kind: HoldKind::Subject, .. })).last();
    let held = call.records(|it| matches!(it, Fact::Claimed { .. }));
    let held = held.map(|(seq, _)| seq).find(|seq| claim.is_some_and(|(claim, _)| *seq > claim));
    let is_fresh = tool.effect == ToolEffect::Read || Some(read) >= held;
    assert!(is_fresh, "{id} was not read again once it had its subject");
}

/// An editor saw the title of the old arguments.
fn has_seen(yes: &Yes, preview: &Preview) -> bool {
    yes.preview.is_some_and(|it| it.facts == preview.facts && (yes.is_edit || it == preview))
}

fn shows_what_differs(evidence: &Evidence) {
    for seen in evidence.seen() {
        let Seen::Decided { item: ItemId::Approval(id), particulars, .. } = seen else { continue };
        let (task, shown) = (evidence.task(id.task), &particulars.shown);
        let action = task.prompt(*id).action;
        let last = task.prompts().take(id.index).filter(|it| it.action == action).last();
        let last = last.filter(|it| it.question.key().is_none());
        let Some((old, new)) =
            last.and_then(|it| it.terms.preview.as_ref()).zip(shown.preview.as_ref())
        else {
            continue;
        };
        for ((label, before), (_, after)) in old.facts.iter().zip(&new.facts) {
            let is_shown = shown.changes.iter().any(|it| {
                (&it.name, it.before.as_ref(), it.after.as_ref())
                    == (label, Some(before), Some(after))
            });
            assert!(is_shown || before == after, "{id} hid a change of {label}");
        }
    }
}
