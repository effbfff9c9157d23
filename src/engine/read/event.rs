//! Derives events from a task's facts and draft, one at a time from a cursor.

use std::rc::Rc;

use super::cursor::Cursor;
use super::history;
use super::history::StoredMessage;
use super::task::TaskView;
use crate::domain::{
    ActionId, ContextState, Ending, Fact, Millis, OpenPrompt, Part, PromptId, Seq, ToolCall,
    ToolResult, Usage, Work, text_of,
};
use crate::engine::state::{Phase, Record, Task};
use crate::json::Json;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Text(String),
    ReasoningBegan,
    Reasoning(String),
    ReasoningEnded,
    ToolBegan(ActionId, Rc<ToolCall>),
    ToolEnded(ActionId, Rc<ToolCall>, Rc<ToolResult>),
    /// The action waits on `role`, or else on an outside job, and the turn goes on without it.
    Waiting {
        action: ActionId,
        tool: String,
        role: Option<String>,
        expires_at: Millis,
        is_handoff: bool,
    },
    /// A post, which has a turn to itself.
    Posted(StoredMessage),
    Prompted(OpenPrompt),
    Resolved {
        prompt: PromptId,
        by: Option<String>,
    },
    /// The attempt that the reader was following failed, so its output must be discarded.
    Superseded,
    TurnEnded(TurnSummary),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TurnSummary {
    pub ending: Ending,
    pub context: ContextState,
    /// This turn's messages only.
    pub messages: Vec<StoredMessage>,
    /// The total for all attempts, including failed ones and summaries.
    pub usage: Usage,
    pub output: Option<Json>,
}

/// What came of an attempt.
pub enum Output<'a> {
    Live(&'a [Part]),
    Stored(&'a [Part]),
    Dead,
}

pub fn next_event(
    task: &Task,
    cursor: &mut Cursor,
    with_prompts: bool,
    context: ContextState,
) -> Option<Event> {
    loop {
        if with_prompts && let Some(prompt) = missed_prompt(task, cursor) {
            return Some(Event::Prompted(prompt));
        }
        let index = cursor.fact;
        let fact = &task.journal.get(index)?.fact;
        let event = if fact.begins_reply() {
            attempt_event(task, cursor)
        } else {
            cursor.fact += 1;
            fact_event(task, index, fact, cursor, with_prompts, context)
        };
        if event.is_some() || cursor.fact == index || left_turn_at(task, cursor).is_some() {
            return event;
        }
    }
}

/// A prompt that is still open, and that the reader passed on a stream which left prompts out.
fn missed_prompt(task: &Task, cursor: &mut Cursor) -> Option<OpenPrompt> {
    if cursor.prompts >= task.prompts.len() {
        return None;
    }
    let passed = prompts_before(task, cursor.fact);
    let missed = task.open_prompts().find(|(index, prompt)| {
        (cursor.prompts..passed).contains(index) && prompt.question.role().is_none()
    });
    cursor.prompts = missed.map_or(passed.max(cursor.prompts), |(index, _)| index + 1);
    TaskView::from(task).owner_prompt(missed?.0)
}

fn prompts_before(task: &Task, fact: usize) -> usize {
    let passed = task.journal.iter().take(fact);
    passed.filter(|record| matches!(record.fact, Fact::Prompted { .. })).count()
}

fn fact_event(
    task: &Task,
    index: usize,
    fact: &Fact,
    cursor: &mut Cursor,
    with_prompts: bool,
    context: ContextState,
) -> Option<Event> {
    match fact {
        Fact::Prompted { .. } if with_prompts => {
            cursor.prompts = prompts_before(task, index) + 1;
            TaskView::from(task).owner_prompt(cursor.prompts - 1).map(Event::Prompted)
        }
        Fact::Resolved { prompt, by, .. } if with_prompts => TaskView::from(task)
            .owner_prompt(*prompt)
            .map(|prompt| Event::Resolved { prompt: prompt.id, by: by.clone() }),
        Fact::Settled { action, result, .. } | Fact::SettledLate { action, result, .. } => {
            tool_ended(task, *action, result)
        }
        Fact::Reported { action } => {
            tool_ended(task, *action, settled_between_turns(task, *action, index)?)
        }
        Fact::Relayed(place) => {
            let late = task.late_results.get(*place)?;
            Some(Event::ToolEnded(late.action, late.call.clone(), late.result.clone()))
        }
        Fact::TurnEnded { ending, context } => last_event(task, index, *ending, *context),
        // Readers stop at `TurnEnded`, so this task was canceled before its turn began.
        Fact::Ended(ending) => last_event(task, index, *ending, context),
        Fact::Deferred { action, result, role, expires_at } => Some(Event::Waiting {
            action: task.action_id(*action),
            tool: result.tool.clone(),
            role: role.clone(),
            expires_at: *expires_at,
            is_handoff: task.actions.get(*action)?.handoff.is_some(),
        }),
        _ if fact.post().is_some() => {
            let past = task.journal.get(..=index)?;
            let entry = past.chunk_by(|a, b| a.seq == b.seq).next_back()?;
            history::messages_in(task.id(), entry).pop().map(Event::Posted)
        }
        _ => None,
    }
}

fn tool_ended(task: &Task, action: usize, result: &Rc<ToolResult>) -> Option<Event> {
    let call = task.actions.get(action)?.call.clone();
    Some(Event::ToolEnded(task.action_id(action), call, result.clone()))
}

/// An action's last result before `place`. None if it came during a turn, whose readers saw it.
fn settled_between_turns(task: &Task, action: usize, place: usize) -> Option<&Rc<ToolResult>> {
    let mut past = task.journal.iter().take(place).rev().map(|record| &record.fact);
    let result = past.find_map(|fact| fact.result().filter(|_| fact.action() == Some(action)));
    let edge = past.find(|fact| matches!(fact, Fact::TurnBegan | Fact::TurnEnded { .. }));
    result.filter(|_| !matches!(edge, Some(Fact::TurnBegan)))
}

fn last_event(task: &Task, index: usize, ending: Ending, context: ContextState) -> Option<Event> {
    let past = task.journal.get(..index)?;
    let began =
        past.iter().rfind(|record| record.fact.begins_turn()).map_or(0, |record| record.seq);
    let turn = past.get(past.partition_point(|record| record.seq < began)..)?;
    let mut usage = Usage::default();
    turn.iter().filter_map(|record| record.fact.spent()).for_each(|(it, _)| usage += it);
    let output = turn.iter().find_map(|record| record.fact.output()).cloned();
    let messages = history::messages_in(task.id(), turn);
    let summary = TurnSummary { ending, context, messages, usage, output };
    (task.accepted.work == Work::Message).then_some(Event::TurnEnded(summary))
}

/// The next event of the attempt at `cursor`. The cursor leaves the attempt when it is over.
fn attempt_event(task: &Task, cursor: &mut Cursor) -> Option<Event> {
    let output = output_of(task, cursor.fact);
    let parts = match output {
        Output::Live(parts) | Output::Stored(parts) => parts,
        Output::Dead => &[],
    };
    let live = matches!(output, Output::Live(_));
    while let Some(part) = parts.get(cursor.part) {
        let growing = live && cursor.part + 1 == parts.len();
        match part {
            Part::Text(text) if cursor.offset < text.len() => {
                return take_rest(text, cursor).map(Event::Text);
            }
            Part::Reasoning(_) if !cursor.thinking && cursor.offset == 0 => {
                cursor.thinking = true;
                return Some(Event::ReasoningBegan);
            }
            Part::Reasoning(text) if cursor.offset < text.len() => {
                return take_rest(text, cursor).map(Event::Reasoning);
            }
            _ if growing => return None,
            _ => (cursor.part, cursor.offset) = (cursor.part + 1, 0),
        }
        if std::mem::take(&mut cursor.thinking) {
            return Some(Event::ReasoningEnded);
        }
        if let Part::Call(call) = part {
            let index = task.actions.iter().position(|action| Rc::ptr_eq(&action.call, call))?;
            return Some(Event::ToolBegan(task.action_id(index), call.clone()));
        }
    }
    if live {
        return None;
    }
    if std::mem::take(&mut cursor.thinking) {
        // The attempt died. `ReasoningBegan` counts as output, so `Superseded` must follow.
        cursor.offset = cursor.offset.max(1);
        return Some(Event::ReasoningEnded);
    }
    let saw_some = (cursor.part, cursor.offset) != (0, 0);
    *cursor = Cursor { fact: cursor.fact + 1, part: 0, offset: 0, ..*cursor };
    (saw_some && matches!(output, Output::Dead)).then_some(Event::Superseded)
}

pub fn output_of(task: &Task, attempt: usize) -> Output<'_> {
    for Record { fact, .. } in task.journal.iter().skip(attempt + 1) {
        match fact {
            Fact::Replied(reply) => return Output::Stored(&reply.parts),
            Fact::AttemptFailed { .. }
            | Fact::AttemptEnded(_)
            | Fact::Restarted
            | Fact::Compacting(_)
            | Fact::Trying(_)
            | Fact::Checkpointed { .. }
            | Fact::TurnEnded { .. } => return Output::Dead,
            _ => {}
        }
    }
    match &task.phase {
        Phase::Calling(Some(calling)) => Output::Live(calling.draft.parts()),
        _ => Output::Dead,
    }
}

fn take_rest(text: &str, cursor: &mut Cursor) -> Option<String> {
    text.get(std::mem::replace(&mut cursor.offset, text.len())..).map(str::to_owned)
}

/// The entry that ended the task's turn, if `cursor` is just past that end.
pub fn left_turn_at(task: &Task, cursor: &Cursor) -> Option<Seq> {
    let last = task.journal.get(cursor.fact.checked_sub(1)?)?;
    matches!(last.fact, Fact::TurnEnded { .. } | Fact::Ended(_)).then_some(last.seq)
}

/// All that a task has said to its owner, with a blank line between replies. Includes posts and the
/// reply that is streaming, but not failed attempts.
pub fn answer(task: &Task) -> String {
    answer_from(task, 0)
}

/// The part of [`answer`] from `place` in the journal onwards.
pub fn answer_from(task: &Task, place: usize) -> String {
    let records = task.journal.iter().enumerate().skip(place);
    let replies = records.filter_map(|(index, Record { fact, .. })| {
        match fact.begins_reply().then(|| output_of(task, index)) {
            Some(Output::Live(parts) | Output::Stored(parts)) => Some(text_of(parts)),
            Some(Output::Dead) => None,
            None => fact.post().filter(|post| post.is_to_owner()).map(|post| post.text()),
        }
    });
    Vec::from_iter(replies.filter(|text| !text.is_empty())).join("\n\n")
}
