//! What is left of a deleted task while one of its writes is unsettled.

use std::rc::Rc;

use crate::domain::{
    Answer, Ask, DirectCall, Edit, Entry, Fact, HandoffStep, Input, LateResult, Part, Question,
    Reply, Settler, Terms, ToolCall, ToolResult,
};
use crate::engine::state::{Action, Task};
use crate::json::Json;

/// The task's entries, with each fact in place but stripped of all that settling does not need.
pub fn entries(task: &Task) -> Vec<Entry> {
    let (mut entries, mut actions) = (Vec::from_iter(task.to_entries()), 0);
    for fact in entries.iter_mut().flat_map(|entry| &mut entry.facts) {
        *fact = scrub(task, fact.clone(), actions);
        if let Fact::Replied(reply) = fact {
            actions += reply.calls().count();
        }
    }
    entries
}

fn scrub(task: &Task, mut fact: Fact, next_action: usize) -> Fact {
    // An action that may still get a result is reported again then, so it keeps its terms.
    let may_change = |action: &Action| action.is_unsettled() || action.takes_late_result();
    let needed = |index: usize| task.actions.get(index).is_some_and(may_change);
    let whole = !task.erased && task.action_of(&fact).is_none_or(needed);
    match &mut fact {
        Fact::Queued(input) | Fact::UserMessage(input) | Fact::FollowedUp { input, .. } => {
            let context = input.context.clone().filter(|_| whole);
            *input =
                Rc::new(Input { byline: input.byline.clone(), ..Input::new(Vec::new(), context) });
        }
        Fact::Replied(reply) => {
            let calls = reply.calls().zip(next_action..).map(|(call, index)| {
                let tool = if needed(index) { call.tool.clone() } else { String::new() };
                Part::Call(Rc::new(ToolCall { tool, ..ToolCall::default() }))
            });
            *reply = Rc::new(Reply { parts: calls.collect(), opaque: None, ..(**reply).clone() });
        }
        Fact::Called(direct) => {
            let call = Rc::new(ToolCall { tool: direct.call.tool.clone(), ..ToolCall::default() });
            let context = direct.context.clone().filter(|_| whole);
            *direct = Rc::new(DirectCall { call, context, answers: Vec::new(), state: None });
        }
        Fact::Reporting(late) => {
            let (call, result) = (Rc::default(), emptied(&late.result));
            let context = late.context.clone().filter(|_| whole);
            *late = Rc::new(LateResult { call, result, context, ..**late });
        }
        Fact::Resumed(note) | Fact::Repair(note) => note.clear(),
        Fact::Output(output) => *output = Json::empty_object(),
        Fact::Checkpointed { checkpoint, .. } | Fact::Trying(checkpoint) => {
            *checkpoint = Rc::default()
        }
        Fact::Prepared { terms, .. } if !whole => {
            *terms = Rc::new(Terms::new(Json::empty_object(), terms.effect));
        }
        Fact::Prepared { terms, .. } => Rc::make_mut(terms).files.clear(),
        Fact::Prompted { question, .. } if question.key().is_some() => {
            *question = Rc::new(Question::Ask { key: String::new(), ask: Ask::default() });
        }
        Fact::Resolved { answer, reason, .. } if !whole => {
            *reason = None;
            if matches!(answer, Answer::Given { .. } | Answer::Response(_)) {
                *answer = Answer::Cancelled;
            }
        }
        Fact::Seconded(_, decider) if !whole => Rc::make_mut(decider).reason = None,
        Fact::Edited(_, edit) => {
            let (fields, consent) = (Json::empty_object(), edit.consent.clone());
            *edit = Rc::new(Edit { fields, consent });
        }
        Fact::Handoff { step: HandoffStep::Opened(request), .. } => {
            Rc::make_mut(request).summary = None
        }
        Fact::Paused { state, .. } => *state = None,
        Fact::Deferred { result, .. } => *result = emptied(result),
        Fact::Settled { result, by, .. } | Fact::SettledLate { result, by, .. } => {
            *result = emptied(result);
            if let Settler::Operator { reason, .. } = by
                && !whole
            {
                *reason = None;
            }
        }
        _ => {}
    }
    fact
}

fn emptied(ToolResult { outcome, .. }: &ToolResult) -> Rc<ToolResult> {
    let (call_id, tool, parts, wrote, edited) = Default::default();
    Rc::new(ToolResult { call_id, tool, outcome: *outcome, parts, wrote, edited })
}
