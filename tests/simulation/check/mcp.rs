//! What MCP shows of a task is what its log says, and never hides a write.

use stayline::domain::{Ending, Fact, Outcome, Seq, text_of};

use crate::evidence::Evidence;
use crate::task_log::TaskLog;
use crate::tools;
use crate::trace::{Glimpse, Observation, Seen};

pub fn check(evidence: &Evidence) {
    for Observation { at, stored, seen, .. } in &evidence.trace {
        let Seen::ShownOverMcp(id, glimpse) = seen else { continue };
        let task = evidence.task(*id);
        assert!(task.may_be_read(glimpse.is_some(), *stored, *at), "{id} is {glimpse:?}");
        let Some(glimpse) = glimpse else { continue };
        let is_right = match (glimpse.state.as_str(), task.ending_by(*stored)) {
            ("working", None) => true,
            ("input_required", None) => {
                task.open_prompts_at(*stored).any(|prompt| prompt.question.role().is_none())
            }
            ("cancelled", Some(Ending::Canceled)) => task.dispatched_writes().next().is_none(),
            ("completed", Some(ending)) => has_its_result(task, ending, glimpse, *stored),
            _ => false,
        };
        assert!(is_right, "{id} was shown as {glimpse:?}");
    }
}

fn has_its_result(task: &TaskLog, ending: Ending, glimpse: &Glimpse, stored: Seq) -> bool {
    let Glimpse { text: Some(text), is_error, .. } = glimpse else { return true };
    if task.is_call() {
        let settlements = task.settlements(task.action_id(0)).filter(|it| it.seq <= stored);
        let result = settlements.last().unwrap().result;
        *text == text_of(&result.parts) && *is_error == (result.outcome != Outcome::Confirmed)
    } else if ending == Ending::Completed && !task.is_cut_off() {
        let ended = task.when(|fact| matches!(fact, Fact::Ended(_))).unwrap();
        let settlements = task.actions().flat_map(|(id, ..)| task.settlements(id));
        let later = settlements.filter(|it| ended < it.seq && it.seq <= stored).count();
        let (answer, since) = text.split_once("\nSettled since then:").unwrap_or((text, ""));
        // A message to staff has none.
        let last_reply = task.replies_by(stored).last().map(|reply| text_of(&reply.parts));
        !is_error
            && answer == last_reply.unwrap_or_default()
            && since.matches("\n- ").count() == later
    } else {
        let is_listed = |id| text.contains(tools::order_in(task.terms(id).unwrap().0.input.text()));
        *is_error && task.dispatched_writes().all(is_listed)
    }
}
