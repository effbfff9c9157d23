//! What an exporter needs to make spans: a task's timeline, with the ids that tracing adds to it.
//!
//! A trace is due at the end of each turn, of the task, and of each write that outlasts the task.
//! Those are facts, so nothing is stored to remember what was sent.

use super::task::TaskView;
use super::timeline::TimelineEvent;
use crate::domain::{Fact, Seq, ShownSpend, text_of};
use crate::engine::policy::Tracing;
use crate::engine::state::Task;
use crate::json::{self, Json, Object};
use crate::text;

/// The most of any one text that a trace holds.
const CONTENT_BYTES: usize = 16 * 1024;

/// The trace that the entries from `first` on have made due, in the shape of `js/tracing/trace.ts`.
pub fn since(task: &Task, first: Seq, Tracing { content }: Tracing) -> Option<Json> {
    task.journal.last().filter(|last| last.seq >= first)?;
    let (mut sent, mut due, mut has_ended, mut ending) = (None, None, false, None);
    for (place, record) in task.journal.iter().enumerate() {
        match record.fact {
            Fact::Ended(it) => (has_ended, ending) = (true, (record.seq >= first).then_some(it)),
            Fact::TurnEnded { .. } => {}
            Fact::SettledLate { .. } if has_ended => {}
            _ => continue,
        }
        *(if record.seq < first { &mut sent } else { &mut due }) = Some((place, record.at));
    }
    let ((due, at), sent) = (due?, sent.map(|(place, _)| place));
    // A post calls no model and no tool.
    task.journal.iter().find(|it| matches!(it.fact, Fact::Attempted(_) | Fact::Called(_)))?;
    let mut steps = Vec::new();
    TaskView::from(task).walk(&mut |event, place| {
        if let Some(record) = place.filter(|it| *it <= due).and_then(|it| task.journal.get(it)) {
            let step = step(task, event, &record.fact, content);
            steps.push(step.with("isNew", &(place > sent)).done());
        }
    });
    let input = task.input().filter(|_| content).map(|input| input.text());
    let trace = json::object().with("startedAt", &task.journal.first()?.at).with("at", &at);
    let trace = trace.maybe("ending", ending.as_ref()).with("steps", &steps);
    Some(with_content(trace, "input", input.as_deref()).done())
}

fn step(task: &Task, event: TimelineEvent, fact: &Fact, content: bool) -> Object {
    let TimelineEvent { kind, at, attempt, details, .. } = event;
    let call = details.action_id.and_then(|id| task.actions.get(id.index)).map(|it| &it.call);
    let step = (json::object().with("kind", &*kind).with("at", &at))
        .maybe("attempt", attempt.as_ref())
        .maybe("callId", call.map(|call| &call.id))
        .merge(&Json::of(&details))
        .merge(&Json::of(&fact.spent().map(ShownSpend::from).unwrap_or_default()));
    let (step, said) = match fact {
        Fact::Replied(reply) => {
            let step = step.with("finish", &reply.finish);
            (step.with("hasCalls", &reply.calls().next().is_some()), Some(text_of(&reply.parts)))
        }
        Fact::Prepared { terms, .. } => (step, Some(terms.input.text().into())),
        Fact::Prompted { question, .. } => (
            step.with("isApproval", &question.key().is_none()).maybe("role", question.role()),
            None,
        ),
        _ => (step, fact.result().map(|result| text_of(&result.parts))),
    };
    with_content(step, "text", said.as_deref().filter(|_| content))
}

fn with_content(object: Object, name: &str, text: Option<&str>) -> Object {
    object.maybe(name, text.map(|text| text::brief(text, CONTENT_BYTES)).as_deref())
}
