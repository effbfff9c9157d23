//! No task is stored, and no write runs, that `authorize` has not just allowed. Nothing is read,
//! answered, cancelled or settled without its word.

use stayline::domain::{Answer, ToolEffect};

use crate::evidence::{Case, Evidence};
use crate::task_log::TaskLog;
use crate::trace::Seen;

pub fn check(case: &Case) {
    if !case.has_authorize {
        return;
    }
    // A report is the engine's own doing, and `posts` judges what was appended.
    let is_own =
        |task: &&TaskLog| task.late_results().next().is_none() && task.appended().is_none();
    for id in case.tasks().filter(is_own).map(TaskLog::id) {
        let allowed = case.may_submit(&id.nonce);
        assert!(allowed == Some(true), "{id} was stored, and authorize said {allowed:?}");
    }
    for observation in &case.trace {
        if let Seen::Used { access, task, was_allowed } = observation.seen {
            assert!(was_allowed, "a request had {access:?} of {task}, which authorize never gave");
        }
    }
    case.sessions.iter().for_each(asks_before_each_write);
}

/// A yes from before an approval will not do, since that may have taken a day.
fn asks_before_each_write(evidence: &Evidence) {
    for (place, observation) in evidence.trace.iter().enumerate() {
        let Seen::ToolCalled { run, tool, .. } = &observation.seen else { continue };
        if tool.effect != ToolEffect::Write {
            continue;
        }
        let (id, task) = (run.action, evidence.task(run.action.task));
        let last_word = evidence.trace[..place].iter().rev().find_map(|it| match it.seen {
            Seen::MayDispatch { action, allowed } if action == id => Some((allowed, it.stored)),
            _ => None,
        });
        let prompts = task.prompts().filter(|prompt| prompt.action == id);
        let answers = prompts.flat_map(|prompt| task.resolutions(prompt.id));
        let approved =
            answers.filter(|it| matches!(it.answer, Answer::Allow(_))).map(|it| it.seq).max();
        let is_right = last_word.is_some_and(|(allowed, asked)| allowed && Some(asked) >= approved);
        assert!(is_right, "{id} ran, and authorize last said {last_word:?}");
    }
}
