//! One task's facts. The checkers read them for themselves, and share no logic with the engine.

use std::rc::Rc;

use stayline::domain::{
    Accepted, ActionId, Answer, Ending, Fact, Finish, GrantScope, Input, LateResult, Millis,
    Outcome, Part, PromptId, Question, Reply, Seq, Settler, Step, TaskId, Terms, ToolCall,
    ToolEffect, ToolResult, Usage, Work, text_of,
};

use crate::consent::steps_of;

#[derive(Clone, Debug)]
pub struct TaskLog {
    pub accepted: Rc<Accepted>,
    pub records: Vec<Record>,
    /// The entry by which its session was deleted. What it stored from then on is emptied of text,
    /// and the commit that closed it was never stored at all.
    pub deleted: Option<Seq>,
    pub deleted_at: Option<Millis>,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub seq: Seq,
    pub at: Millis,
    pub fact: Fact,
}

/// A stretch in which a task held the conversation.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub task: &'a TaskLog,
    /// From its beginning to its end, or as far as it got.
    pub records: &'a [Record],
}

/// A question, and what the action was when it was put.
pub struct Prompt<'a> {
    pub id: PromptId,
    pub action: ActionId,
    pub question: &'a Question,
    pub terms: &'a Terms,
    pub hash: &'a str,
    /// For an approval: its place among the steps.
    pub step: usize,
    pub opened: Seq,
    pub opened_at: Millis,
    pub expires_at: Millis,
}

/// An answer to a prompt.
#[derive(Clone, Copy, Debug)]
pub struct Resolution<'a> {
    pub seq: Seq,
    pub at: Millis,
    pub answer: &'a Answer,
    pub by: Option<&'a str>,
}

/// An outcome that an action was given.
#[derive(Clone, Copy, Debug)]
pub struct Settlement<'a> {
    pub seq: Seq,
    pub at: Millis,
    pub result: &'a ToolResult,
    pub by: &'a Settler,
}

impl TaskLog {
    pub fn new(accepted: Rc<Accepted>) -> Self {
        Self { accepted, records: Vec::new(), deleted: None, deleted_at: None }
    }

    pub fn id(&self) -> TaskId {
        self.accepted.id
    }

    pub fn is_call(&self) -> bool {
        self.accepted.work == Work::Call
    }

    pub fn is_over_mcp(&self) -> bool {
        self.accepted.options.standalone
    }

    /// The id that its message had in `/chat`.
    pub fn chat_id(&self) -> Option<&str> {
        self.message_id("chat")
    }

    /// The id that its message had, if it came over `protocol`.
    pub fn message_id(&self, protocol: &str) -> Option<&str> {
        // It is `{"protocol":"id"}`, and no client here has an id that needs escaping.
        let mut strings =
            self.accepted.options.source.as_ref()?.text().split('"').skip(1).step_by(2);
        (strings.next()? == protocol).then(|| strings.next())?
    }

    pub fn is_over_a2a(&self) -> bool {
        self.accepted.options.indexed
    }

    /// The task as it stood at entry `seq`, if it had begun.
    pub fn as_of(&self, seq: Seq) -> Option<Self> {
        let records = self.records.iter().take_while(|it| it.seq <= seq).cloned().collect();
        let (accepted, deleted) = (self.accepted.clone(), self.deleted.filter(|at| *at <= seq));
        let deleted_at = deleted.and(self.deleted_at);
        (self.first() <= seq).then_some(Self { accepted, records, deleted, deleted_at })
    }

    /// Its first entry.
    pub fn first(&self) -> Seq {
        self.records[0].seq
    }

    pub fn accepted_at(&self) -> Millis {
        self.records[0].at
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

    pub fn is_queued_at(&self, seq: Seq) -> bool {
        let has_left = self.began().is_some_and(|began| began <= seq) || self.has_ended_by(seq);
        self.first() <= seq && !has_left && !self.is_deleted_by(seq)
    }

    /// Whether a read that was answered at this entry and time could find it, or fail to. It may
    /// expire just after the read, in the same pass.
    pub fn may_be_read(&self, was_found: bool, seq: Seq, at: Millis) -> bool {
        was_found != self.is_deleted_by(seq) || (was_found && self.deleted_at == Some(at))
    }

    pub fn is_deleted_by(&self, seq: Seq) -> bool {
        self.deleted.is_some_and(|deleted| deleted <= seq)
    }

    pub fn ending(&self) -> Option<Ending> {
        self.facts().find_map(|fact| match fact {
            Fact::Ended(ending) => Some(*ending),
            _ => None,
        })
    }

    pub fn ending_by(&self, seq: Seq) -> Option<Ending> {
        self.ending().filter(|_| self.has_ended_by(seq))
    }

    /// Whether it had ended by entry `seq`, with no outcome unknown.
    pub fn is_closed_by(&self, seq: Seq) -> bool {
        let is_unknown = |id| self.outcome_by(id, seq) == Some(Outcome::Unknown);
        self.has_ended_by(seq) && !self.actions().any(|(id, ..)| is_unknown(id))
    }

    pub fn replies_by(&self, seq: Seq) -> impl Iterator<Item = &Reply> {
        self.records.iter().filter_map(move |record| match &record.fact {
            Fact::Replied(reply) if record.seq <= seq => Some(&**reply),
            _ => None,
        })
    }

    /// Whether the model's output limit ended its last reply.
    pub fn is_cut_off(&self) -> bool {
        self.replies_by(Seq::MAX).last().is_some_and(|reply| reply.finish == Finish::Length)
    }

    /// The caller's message.
    pub fn text(&self) -> Option<String> {
        self.facts().find_map(|fact| match fact {
            Fact::Queued(input) | Fact::UserMessage(input) if input.byline.is_none() => {
                Some(text_of(&input.parts).into())
            }
            _ => None,
        })
    }

    /// The application's message, if it is a task for one.
    pub fn appended(&self) -> Option<&Input> {
        match self.facts().skip(1).find(|fact| **fact != Fact::TurnBegan)? {
            Fact::Queued(input) | Fact::UserMessage(input) if input.byline.is_some() => Some(input),
            _ => None,
        }
    }

    pub fn has_message(&self) -> bool {
        self.text().is_some() || self.appended().is_some()
    }

    /// The messages of staff or the application that have joined the conversation.
    pub fn posts(&self) -> impl Iterator<Item = (&Record, &Input)> {
        self.records.iter().filter_map(|record| Some((record, &**record.fact.post()?)))
    }

    /// What it was made to tell of another task's writes.
    pub fn late_results(&self) -> impl Iterator<Item = &LateResult> {
        self.facts().filter_map(|fact| match fact {
            Fact::Reporting(late) => Some(&**late),
            _ => None,
        })
    }

    pub fn turns(&self) -> impl Iterator<Item = Turn<'_>> {
        let stretches =
            self.records.split_inclusive(|record| matches!(record.fact, Fact::TurnEnded { .. }));
        stretches.filter_map(|records| {
            let start = records.iter().position(|record| record.fact == Fact::TurnBegan)?;
            Some(Turn { task: self, records: &records[start..] })
        })
    }

    /// Each action, with its call and the reply or the request that this came in.
    pub fn actions(&self) -> impl Iterator<Item = (ActionId, &Rc<ToolCall>, &Record)> {
        let calls = self.records.iter().flat_map(|record| {
            let (parts, direct) = match &record.fact {
                Fact::Replied(reply) => (&reply.parts[..], None),
                Fact::Called(direct) => (&[][..], Some(&direct.call)),
                _ => (&[][..], None),
            };
            let calls = parts.iter().filter_map(|part| match part {
                Part::Call(call) => Some(call),
                _ => None,
            });
            calls.chain(direct).map(move |call| (call, record))
        });
        calls.enumerate().map(|(index, (call, reply))| (self.action_id(index), call, reply))
    }

    pub fn action_id(&self, index: usize) -> ActionId {
        ActionId { task: self.id(), index }
    }

    pub fn about(&self, id: ActionId) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.iter().filter(move |record| record.fact.action() == Some(id.index))
    }

    /// An action's last terms, and their hash.
    pub fn terms(&self, id: ActionId) -> Option<(&Terms, &str)> {
        last_terms(&self.records, id.index)
    }

    pub fn is_write(&self, id: ActionId) -> bool {
        self.terms(id).is_some_and(|(terms, _)| terms.effect == ToolEffect::Write)
    }

    /// Whether it was given the result of a discarded answer's write.
    pub fn is_repeat(&self, id: ActionId) -> bool {
        self.settlements(id).any(|it| matches!(it.by, Settler::Repeat(_)))
    }

    pub fn dispatches(&self, id: ActionId) -> impl Iterator<Item = &Record> {
        self.about(id).filter(|record| matches!(record.fact, Fact::Dispatched { .. }))
    }

    pub fn dispatched_writes(&self) -> impl Iterator<Item = ActionId> {
        let actions = self.actions().map(|(id, ..)| id);
        actions.filter(|id| self.is_write(*id) && self.dispatches(*id).next().is_some())
    }

    pub fn settlements(&self, id: ActionId) -> impl Iterator<Item = Settlement<'_>> {
        self.about(id).filter_map(|Record { seq, at, fact }| match fact {
            Fact::Settled { result, by, .. } | Fact::SettledLate { result, by, .. } => {
                Some(Settlement { seq: *seq, at: *at, result, by })
            }
            _ => None,
        })
    }

    pub fn outcome_by(&self, id: ActionId, seq: Seq) -> Option<Outcome> {
        self.settlements(id).filter(|it| it.seq <= seq).last().map(|it| it.result.outcome)
    }

    pub fn outcome(&self, id: ActionId) -> Option<Outcome> {
        self.outcome_by(id, Seq::MAX)
    }

    pub fn is_unsettled(&self, id: ActionId) -> bool {
        self.outcome(id).is_none_or(|outcome| outcome == Outcome::Unknown)
    }

    pub fn prompts(&self) -> impl Iterator<Item = Prompt<'_>> {
        let mut numbers = 0..;
        self.records.iter().enumerate().filter_map(move |(place, record)| {
            let Fact::Prompted { action, question, expires_at, step } = &record.fact else {
                return None;
            };
            let (terms, hash) = last_terms(&self.records[..place], *action).expect("no terms");
            Some(Prompt {
                id: PromptId { task: self.id(), index: numbers.next()? },
                action: self.action_id(*action),
                question,
                terms,
                hash,
                step: *step,
                opened: record.seq,
                opened_at: record.at,
                expires_at: *expires_at,
            })
        })
    }

    pub fn open_prompts_at(&self, seq: Seq) -> impl Iterator<Item = Prompt<'_>> {
        let is_open = move |id| self.resolutions(id).all(|it| it.seq > seq);
        self.prompts().filter(move |prompt| prompt.opened <= seq && is_open(prompt.id))
    }

    /// Whether the inbox shows a prompt: a role's, or its owner's where there is no conversation.
    pub fn is_for_inbox(&self, prompt: &Prompt) -> bool {
        prompt.question.role().is_some()
            || (*prompt.question == Question::Permission && self.is_over_mcp())
    }

    pub fn prompt(&self, id: PromptId) -> Prompt<'_> {
        self.prompts().nth(id.index).unwrap_or_else(|| panic!("{id} was never opened"))
    }

    pub fn resolutions(&self, id: PromptId) -> impl Iterator<Item = Resolution<'_>> {
        self.records.iter().filter_map(move |Record { seq, at, fact }| match fact {
            Fact::Resolved { prompt, answer, by, .. } if *prompt == id.index => {
                Some(Resolution { seq: *seq, at: *at, answer, by: by.as_deref() })
            }
            _ => None,
        })
    }

    /// The approvals that left a prompt open for more.
    pub fn seconders(&self, id: PromptId) -> impl Iterator<Item = Resolution<'_>> {
        let answer = &Answer::Allow(GrantScope::Once);
        self.records.iter().filter_map(move |Record { seq, at, fact }| match fact {
            Fact::Seconded(prompt, decider) if *prompt == id.index => {
                Some(Resolution { seq: *seq, at: *at, answer, by: Some(&decider.by) })
            }
            _ => None,
        })
    }

    /// Whether this person had approved, or made, the terms that an action had at entry `seq`.
    pub fn has_approved(&self, id: ActionId, actor_id: &str, seq: Seq) -> bool {
        let mut prepared = Vec::from_iter(self.about(id).filter_map(|it| match &it.fact {
            Fact::Prepared { hash, .. } if it.seq <= seq => Some((it.seq, hash)),
            _ => None,
        }));
        prepared.dedup_by_key(|(_, hash)| *hash);
        let since = prepared.last().map_or(0, |(seq, _)| *seq);
        let prompts = self.prompts().filter(|prompt| prompt.action == id);
        let mut answers =
            prompts.flat_map(|it| self.resolutions(it.id).chain(self.seconders(it.id)));
        answers.any(|it| it.by == Some(actor_id) && (since..=seq).contains(&it.seq))
    }

    pub fn escalation(&self, id: PromptId) -> Option<&Record> {
        self.records.iter().find(|record| record.fact == Fact::Escalated(id.index))
    }

    /// The second role of a prompt that had been escalated by entry `seq`.
    pub fn escalated_to(&self, id: PromptId, seq: Seq) -> Option<String> {
        self.escalation(id).filter(|record| record.seq <= seq)?;
        Some(self.prompt(id).rule()?.escalate?.role)
    }

    /// The entry of an approver's last edit of an action, by entry `seq`.
    pub fn last_edit(&self, id: ActionId, seq: Seq) -> Option<Seq> {
        let is_edit = |it: &&Record| it.seq <= seq && matches!(it.fact, Fact::Edited(..));
        self.about(id).rfind(is_edit).map(|record| record.seq)
    }
}

impl Prompt<'_> {
    /// Its step, unless a quota added that.
    pub fn rule(&self) -> Option<Step> {
        steps_of(&self.terms.approver).into_iter().nth(self.step)
    }
}

fn last_terms(records: &[Record], index: usize) -> Option<(&Terms, &str)> {
    records.iter().rev().find_map(|record| match &record.fact {
        Fact::Prepared { action, terms, hash } if *action == index => Some((&**terms, &**hash)),
        _ => None,
    })
}

impl<'a> Turn<'a> {
    pub fn began(self) -> Seq {
        self.records[0].seq
    }

    pub fn facts(self) -> impl Iterator<Item = &'a Fact> {
        self.records.iter().map(|record| &record.fact)
    }

    pub fn end(self) -> Option<(Seq, Ending)> {
        self.records.last().and_then(|record| match record.fact {
            Fact::TurnEnded { ending, .. } => Some((record.seq, ending)),
            _ => None,
        })
    }

    pub fn is_over_by(self, seq: Seq) -> bool {
        self.end().is_some_and(|(ended, _)| ended <= seq) || self.task.is_deleted_by(seq)
    }

    /// What the model is to answer: the caller's message, or our request to report a long wait.
    pub fn opening(self) -> Option<String> {
        self.facts().find_map(|fact| match fact {
            Fact::UserMessage(input) => Some(text_of(&input.parts).into()),
            Fact::Resumed(request) => Some(request.clone()),
            _ => None,
        })
    }
}

/// What the attempts that `facts` end have cost.
pub fn tokens<'a>(facts: impl Iterator<Item = &'a Fact>) -> u64 {
    facts.filter_map(usage).fold(0, |sum, usage| sum.saturating_add(usage.total()))
}

/// What an attempt cost, if this fact ends one.
pub fn usage(fact: &Fact) -> Option<Usage> {
    match fact {
        Fact::Replied(reply) => Some(reply.usage),
        Fact::AttemptEnded(spend) | Fact::AttemptFailed { spend, .. } => Some(spend.usage),
        _ => None,
    }
}
