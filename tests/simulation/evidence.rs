//! All that a run leaves behind: what the world saw, and the log, sorted by task.

use std::fmt;
use std::rc::Rc;

use stayline::engine::{
    Accepted, ActionId, Answer, Call, Ending, Entry, Fact, PromptId, Record, Seq, TaskId,
    ToolResult, text_of,
};
use stayline::limits::Limits;

use crate::faults::Faults;
use crate::trace::{Observation, Seen};

#[derive(Debug)]
pub struct Evidence {
    pub faults: Faults,
    pub limits: Limits,
    pub trace: Vec<Observation>,
    pub tasks: Vec<TaskLog>,
    /// How many writes were tried while faults could strike.
    pub writes: u64,
}

/// One task's facts. The checkers read them for themselves, and share no logic with the engine.
#[derive(Debug)]
pub struct TaskLog {
    pub accepted: Rc<Accepted>,
    pub records: Vec<Record>,
}

impl Evidence {
    pub fn new(
        faults: Faults,
        limits: Limits,
        trace: Vec<Observation>,
        log: Vec<Entry>,
        writes: u64,
    ) -> Self {
        let mut tasks: Vec<TaskLog> = Vec::new();
        for (Entry { seq, task, at, facts }, expected) in log.into_iter().zip(1..) {
            assert_eq!(seq, expected, "the log has a gap");
            if let Some(Fact::Accepted(accepted)) = facts.first() {
                tasks.push(TaskLog { accepted: accepted.clone(), records: Vec::new() });
            }
            let task = tasks.iter_mut().find(|it| it.id().seq == task).expect("a stray entry");
            task.records.extend(facts.into_iter().map(|fact| Record { seq, at, fact }));
        }
        Self { faults, limits, trace, tasks, writes }
    }

    pub fn seen(&self) -> impl DoubleEndedIterator<Item = &Seen> {
        self.trace.iter().map(|observation| &observation.seen)
    }

    pub fn task(&self, id: TaskId) -> &TaskLog {
        let task = self.tasks.iter().find(|task| task.id() == id);
        task.unwrap_or_else(|| panic!("{id} was seen outside, and is not in the log"))
    }

    /// The tasks that held the conversation, in the order that they did.
    pub fn turns(&self) -> Vec<&TaskLog> {
        let mut turns: Vec<_> = self.tasks.iter().filter(|task| task.began().is_some()).collect();
        turns.sort_by_key(|task| task.began());
        turns
    }
}

impl TaskLog {
    pub fn id(&self) -> TaskId {
        self.accepted.id
    }

    pub fn facts(&self) -> impl DoubleEndedIterator<Item = &Fact> {
        self.records.iter().map(|record| &record.fact)
    }

    /// The entry of the first fact that passes `test`.
    pub fn when(&self, test: impl Fn(&Fact) -> bool) -> Option<Seq> {
        self.records.iter().find(|record| test(&record.fact)).map(|record| record.seq)
    }

    pub fn began(&self) -> Option<Seq> {
        self.when(|fact| *fact == Fact::TurnBegan)
    }

    pub fn has_ended_by(&self, seq: Seq) -> bool {
        self.when(|fact| matches!(fact, Fact::Ended(_))).is_some_and(|ended| ended <= seq)
    }

    pub fn holds_turn_at(&self, seq: Seq) -> bool {
        self.began().is_some_and(|began| began <= seq) && !self.has_ended_by(seq)
    }

    pub fn ending(&self) -> Option<Ending> {
        self.facts().find_map(|fact| match fact {
            Fact::Ended(ending) => Some(*ending),
            _ => None,
        })
    }

    /// The caller's message.
    pub fn text(&self) -> Option<String> {
        self.facts().find_map(|fact| match fact {
            Fact::Queued(input) | Fact::Heard(input) => Some(text_of(&input.parts).into()),
            _ => None,
        })
    }

    /// Each action, with the model's call for it.
    pub fn actions(&self) -> impl Iterator<Item = (ActionId, &Rc<Call>)> {
        let replies = self.facts().filter_map(|fact| match fact {
            Fact::Replied(reply) => Some(reply),
            _ => None,
        });
        let calls = replies.flat_map(|reply| reply.calls()).enumerate();
        calls.map(|(index, call)| (ActionId { task: self.id(), index }, call))
    }

    /// Each result that an action was given, and its entry.
    pub fn results(&self, id: ActionId) -> impl Iterator<Item = (Seq, &Rc<ToolResult>)> {
        self.records.iter().filter_map(move |record| match &record.fact {
            Fact::Settled { action, result, .. } | Fact::SettledLate { action, result, .. } => {
                (*action == id.index).then_some((record.seq, result))
            }
            _ => None,
        })
    }

    /// Each prompt, with the place of its fact in `records`.
    pub fn prompts(&self) -> impl Iterator<Item = (PromptId, usize)> {
        let opened = self.facts().enumerate().filter(|(_, it)| matches!(it, Fact::Prompted { .. }));
        opened.enumerate().map(|(index, (place, _))| (PromptId { task: self.id(), index }, place))
    }

    /// Each answer that a prompt was given, and whether a person gave it.
    pub fn answers(&self, id: PromptId) -> impl Iterator<Item = (&Record, &Answer, bool)> {
        self.records.iter().filter_map(move |record| match &record.fact {
            Fact::Resolved { prompt, answer, by, .. } if *prompt == id.index => {
                Some((record, answer, by.is_some()))
            }
            _ => None,
        })
    }
}

/// The log and the trace, interleaved as they happened.
impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for task in &self.tasks {
            for Record { seq, at, fact } in &task.records {
                lines.push((*seq, *at, format!("entry {seq}, task {}: {fact:?}", task.id().seq)));
            }
        }
        for Observation { at, stored, seen } in &self.trace {
            lines.push((*stored, *at, format!("    {seen:?}")));
        }
        lines.sort_by_key(|(seq, ..)| *seq);
        writeln!(f, "{:?}", self.limits)?;
        lines.iter().try_for_each(|(_, at, line)| writeln!(f, "{at:>8} {line}"))
    }
}
