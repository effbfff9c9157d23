//! A read may ask questions, and is then called again with the answers: each time is a round.

use serde::{Deserialize, Serialize};

use super::handoff;
use crate::domain::{Answer, InputKind, Part, Question, bounded};
use crate::engine::commit::ToolOutcome;
use crate::engine::error::Result;
use crate::json::Json;
use crate::limits::Limits;

/// Splits a round's questions into those to ask and refusals for those that the client cannot
/// answer. `rounds` counts the earlier rounds, and `can_answer` and `runs_tools` are a task's options.
pub fn sort_questions(
    questions: Vec<Question>,
    rounds: u32,
    (can_answer, runs_tools): (Option<&[InputKind]>, bool),
    limits: &Limits,
) -> Result<Round, &'static str> {
    if rounds >= limits.ask_rounds {
        return Err("The tool passed the askRounds limit.");
    }
    let (open, others): (_, Vec<_>) = questions.into_iter().partition(|it| match can_answer {
        _ if it.is_tool() => runs_tools,
        Some(kinds) => it.key().is_some() && kinds.contains(&it.kind()) && !it.is_masked(),
        None => matches!(it, Question::Ask { .. }),
    });
    let refused = others.iter().filter_map(|it| Some((it.key()?.to_owned(), it.refusal())));
    Ok(Round { open, refused: refused.collect() })
}

pub struct Round {
    pub open: Vec<Question>,
    pub refused: Vec<(String, Answer)>,
}

/// A read that runs outside any task. Nothing is stored: the client carries this state.
#[derive(Default, Serialize, Deserialize)]
pub struct UnstoredRead {
    rounds: u32,
    pub open: Vec<Question>,
    pub answers: Vec<(String, Answer)>,
    pub state: Option<Json>,
}

/// How an unstored read ends, when it has no more questions.
pub enum ReadEnd {
    Result {
        parts: Vec<Part>,
        is_error: bool,
    },
    /// The tool asks to continue as a task.
    NeedsTask,
}

impl UnstoredRead {
    /// Applies a run's outcome. None means that the tool runs again once `open` is answered.
    pub fn take(
        &mut self,
        ran: ToolOutcome,
        can_answer: &[InputKind],
        limits: &Limits,
    ) -> Option<ReadEnd> {
        let failed = |why: &str| (vec![Part::Text(why.into())], true);
        let (parts, is_error) = match ran {
            ToolOutcome::Returned(parts) => (bounded(parts, limits), false),
            ToolOutcome::Refused(parts) => (bounded(parts, limits), true),
            ToolOutcome::Threw => failed("The tool failed unexpectedly, or timed out."),
            ToolOutcome::Pending { .. } => {
                failed("The tool started an outside job, but is not declared as a task.")
            }
            ToolOutcome::HandOff(_) => failed(handoff::NO_CONVERSATION),
            ToolOutcome::NeedsTask(state) => {
                self.state = state;
                return Some(ReadEnd::NeedsTask);
            }
            ToolOutcome::NeedsInput { questions, state } => {
                match sort_questions(questions, self.rounds, (Some(can_answer), false), limits) {
                    Ok(Round { open, refused }) => {
                        (self.rounds, self.open, self.state) = (self.rounds + 1, open, state);
                        self.answers.extend(refused);
                        return None;
                    }
                    Err(why) => failed(why),
                }
            }
        };
        Some(ReadEnd::Result { parts, is_error })
    }
}
