//! A tool is given the model's arguments with the last edit that an approver was told was taken,
//! and no edit reaches an argument that is not editable. The model's record says what ran.

use serde_json::Value;
use stayline::domain::{ItemId, ToolEffect};

use crate::consent::{Called, overlaid};
use crate::controls::SUM;
use crate::evidence::Evidence;
use crate::tools;
use crate::trace::{Response, Seen};

pub fn check(evidence: &Evidence) {
    for seen in evidence.seen() {
        if let Seen::Decided { item, response: Response::Ok(()), particulars, .. } = seen {
            let mut names = particulars.edit.iter().flat_map(|it| it.as_object().unwrap().keys());
            assert!(names.all(|name| name == SUM), "{item} took {:?}", particulars.edit);
        }
    }
    for call @ Called { task, run, tool, .. } in evidence.calls() {
        let (id, (_, asked, _)) = (run.action, task.actions().nth(run.action.index).unwrap());
        let arguments: Value = serde_json::from_str(&asked.arguments).unwrap();
        let gives_it = |edit: &Option<&Value>| {
            let edited = overlaid(arguments.clone(), *edit).to_string();
            tools::validate(&edited).as_ref() == Some(&run.input)
        };
        let edits = possible_edits(call);
        assert!(edits.iter().any(gives_it), "{id} ran with {:?}, after {edits:?}", run.input);
        if tool.effect == ToolEffect::Write && task.deleted.is_none() {
            let mut restated = task.settlements(id).map(|it| it.result.wrote.as_deref());
            assert!(restated.all(|it| it == Some(run.input.text())), "{id} is restated wrongly");
        }
    }
}

/// The last edit that was acknowledged, or none, and each one since whose answer was lost.
fn possible_edits(Called { evidence, task, run, moment, .. }: Called<'_>) -> Vec<Option<&Value>> {
    let mut edits = vec![None];
    for observation in evidence.trace.iter().take_while(|it| it.order < moment.order) {
        if let Seen::Decided { item: ItemId::Approval(id), response, particulars, .. } =
            &observation.seen
            && let Some(edit) = &particulars.edit
            && id.task == task.id()
            && task.prompt(*id).action == run.action
        {
            match response {
                Response::Ok(()) => edits = vec![Some(edit)],
                Response::InDoubt => edits.push(Some(edit)),
                Response::Refused(_) => {}
            }
        }
    }
    edits
}
