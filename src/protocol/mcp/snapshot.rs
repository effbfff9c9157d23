//! One of the engine's tasks, as MCP shows it.

use std::fmt::Display;
use std::rc::Rc;

use crate::domain::{Cause, Ending, Fact, Outcome, Part, ToolResult, Work, text_of};
use crate::engine::{self, RESTATED_RESULT_BYTES, SessionView, Task, TaskView};
use crate::json;
use crate::protocol::task::{Output, Prompt, Snapshot};

pub fn snapshot(view: SessionView, task: &TaskView) -> engine::Result<Snapshot> {
    let call = task.actions.first().filter(|_| task.accepted.work == Work::Call);
    let result = call.and_then(|it| it.last_result.as_ref()).filter(|_| task.ending().is_some());
    let result = result.map(|it| view.whole_result(it)).transpose()?;
    let edit = result.as_ref().and_then(|it| it.edit_note());
    let mut output = task.ending().and_then(|ending| output(task, ending, result));
    if let (Some(output), None) = (&mut output, call) {
        output.parts.extend(task.files().into_iter().map(Part::File));
        output.parts.extend(task.output().cloned().map(Part::Data));
    }
    if let (Some(output), Some(edit)) = (&mut output, edit) {
        let note = json::object().with("type", "text").with("text", &edit);
        output.parts.push(Part::Content(note.done()));
    }
    Ok(Snapshot {
        id: task.id().to_string(),
        status: task.status(),
        is_closed: !task.is_open(),
        ttl_ms: task.accepted.options.standalone.then_some(view.limits().retention_ms),
        poll_ms: None,
        prompts: task.owner_prompts().into_iter().map(Prompt::from).collect(),
        role: task.awaited_role().map(String::from),
        output,
    })
}

/// `result` is that of a direct call.
fn output(task: &Task, ending: Ending, result: Option<Rc<ToolResult>>) -> Option<Output> {
    let said = |text: String, is_error| Some(Output { parts: vec![Part::Text(text)], is_error });
    // However the task ended, a write that ran must not be hidden.
    let writes = task.actions.iter().filter(|action| action.is_dispatched_write());
    let item = |result: &Rc<ToolResult>| format!("\n- {}", result.restated(RESTATED_RESULT_BYTES));
    let writes: String =
        writes.filter_map(|action| action.last_result.as_ref()).map(item).collect();
    let cut_short = |why: &dyn Display| {
        said(
            if writes.is_empty() {
                why.to_string()
            } else {
                format!("{why}\nThese had already been dispatched:{writes}")
            },
            true,
        )
    };
    match ending {
        Ending::Canceled if writes.is_empty() => None,
        // An unknown outcome that is settled later shows as what it turned out to be.
        _ if task.accepted.work == Work::Call => result.map(|result| Output {
            parts: result.parts.clone(),
            is_error: result.outcome != Outcome::Confirmed,
        }),
        Ending::Canceled => cut_short(&"The task was cancelled."),
        Ending::Failed(cause) => cut_short(&cause),
        Ending::Stopped(budget) => cut_short(&budget),
        Ending::Completed if task.is_cut_off() => {
            let start = task.last_reply().map(|reply| text_of(&reply.parts));
            cut_short(&format_args!("{}\n[{}]", start.unwrap_or_default(), Cause::Length))
        }
        Ending::Completed => {
            let last = task.last_reply().filter(|_| task.output().is_none());
            let last = last.map(|reply| text_of(&reply.parts));
            let since: String = settled_since_end(task).map(item).collect();
            let heading = if since.is_empty() { "" } else { "\nSettled since then:" };
            let mut output = said(format!("{}{heading}{since}", last.unwrap_or_default()), false)?;
            // An object is its own text.
            output.parts.retain(|_| task.output().is_none() || !since.is_empty());
            Some(output)
        }
    }
}

fn settled_since_end(task: &Task) -> impl Iterator<Item = &Rc<ToolResult>> {
    let facts = task.journal.iter().map(|record| &record.fact);
    facts.skip_while(|fact| !matches!(fact, Fact::Ended(_))).filter_map(|fact| match fact {
        Fact::SettledLate { result, .. } => Some(result),
        _ => None,
    })
}
