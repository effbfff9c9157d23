//! The situations that the runs must reach between them, so that no check passes for want of a case.

use std::fmt;

use stayline::engine::{
    Answer, Approver, Budget, Cause, Ending, Error, Event, Fact, Finish, Message, Outcome,
    Question, Reach, ToolEffect, Work,
};

use crate::evidence::{Evidence, TaskLog};
use crate::faults::WriteFault;
use crate::trace::{Response, Seen, Target};

type Situation = (&'static str, fn(&Evidence) -> bool);

/// The world saw this.
macro_rules! seen {
    ($($pattern:tt)*) => {
        (stringify!($($pattern)*), |run| run.seen().any(|seen| matches!(seen, $($pattern)*)))
    };
}

/// One task stored each of these, in this order.
macro_rules! stored {
    ($($pattern:pat $(if $guard:expr)?),+) => {
        (stringify!($($pattern $(if $guard)?),+), |run| run.tasks.iter().any(|task| {
            let mut facts = task.facts();
            $(facts.any(|fact| matches!(fact, $pattern $(if $guard)?)))&&+
        }))
    };
}

const SITUATIONS: &[Situation] = &[
    seen!(Seen::Fault(WriteFault::CrashBefore)),
    seen!(Seen::Fault(WriteFault::CrashAfter)),
    seen!(Seen::Fault(WriteFault::Lost)),
    seen!(Seen::Fault(WriteFault::InDoubt)),
    seen!(Seen::Submitted { response: Response::Refused(Error::Busy), .. }),
    seen!(Seen::Submitted { response: Response::Refused(Error::QueueFull(_)), .. }),
    seen!(Seen::Submitted { response: Response::Refused(Error::KeyReused), .. }),
    seen!(Seen::Answered { response: Response::Refused(Error::Unfit(_)), .. }),
    seen!(Seen::Answered { response: Response::Refused(Error::NotOpen), .. }),
    seen!(Seen::Answered { answer: Answer::Allow(_), response: Response::InDoubt, .. }),
    seen!(Seen::Canceled { target: Target::Queue, .. }),
    seen!(Seen::Status { ending: Some(_), .. }),
    seen!(Seen::Evicted { before, .. } if before.contains("OpenPrompt")),
    seen!(Seen::Evicted { before, .. } if before.contains("BackingOff")),
    seen!(Seen::ModelAsked { request, .. } if matches!(&request.messages[0], Message::Note(note) if note.contains("already made"))),
    seen!(Seen::ToolCalled { tool, .. } if tool.effect == ToolEffect::Write && matches!(tool.approver, Some(Approver::Role(_)))),
    seen!(Seen::ToolCalled { run, .. } if run.answers.iter().any(|(_, it)| matches!(it, Answer::Given { .. }))),
    seen!(Seen::Read { event: Event::Superseded, .. }),
    seen!(Seen::Read { event: Event::Prompted(_), .. }),
    seen!(Seen::ReaderResumed { response: Response::Ok(()), .. }),
    stored!(Fact::Queued(_), Fact::TurnBegan, Fact::Ended(Ending::Completed)),
    stored!(Fact::Restarted, Fact::Ended(Ending::Completed)),
    stored!(Fact::Ended(Ending::Failed(Cause::Restarts))),
    stored!(Fact::Ended(Ending::Failed(Cause::Context))),
    stored!(Fact::Ended(Ending::Failed(Cause::Silence))),
    stored!(Fact::Ended(Ending::Stopped(Budget::ModelCalls))),
    stored!(Fact::Ended(Ending::Stopped(Budget::Tokens))),
    stored!(Fact::AttemptFailed { .. }, Fact::Ended(Ending::Completed)),
    stored!(Fact::Replied(reply) if reply.finish == Finish::Interrupted, Fact::CancelRequested),
    stored!(Fact::Heard(_), Fact::Compacting(_), Fact::Restarted, Fact::Ended(Ending::Completed)),
    stored!(Fact::Accepted(it) if it.work == Work::Compact, Fact::Ended(Ending::Completed)),
    stored!(Fact::Accepted(it) if it.work == Work::Clear),
    stored!(Fact::Resolved { answer: Answer::Allow(Reach::Session), .. }),
    stored!(
        Fact::Resolved { answer: Answer::Allow(_), .. },
        Fact::Restarted,
        Fact::Dispatched { .. }
    ),
    stored!(Fact::Settled { result, .. } if result.outcome == Outcome::Invalid),
    stored!(Fact::Settled { result, .. } if result.outcome == Outcome::Failed && result.wrote.is_some()),
    stored!(Fact::Restarted, Fact::Settled { result, .. } if result.outcome == Outcome::Unknown),
    stored!(Fact::CancelRequested, Fact::Settled { result, .. } if result.outcome == Outcome::Confirmed),
    stored!(Fact::Ended(_), Fact::SettledLate { .. }),
    ("a retried key finds the task of a request that was never answered", retried_in_doubt),
    ("a message is canceled in the queue", |run| run.tasks.iter().any(is_canceled_in_queue)),
    ("a prompt expires", |run| run.tasks.iter().any(has_expired_prompt)),
    ("a deploy voids an approval", |run| run.tasks.iter().any(has_void_approval)),
    ("a read runs again after a crash", read_runs_again),
    ("the alarm alone recovers a turn", alarm_recovers),
];

pub struct Coverage {
    unreached: Vec<Situation>,
    runs: usize,
    crashes: usize,
}

impl Coverage {
    pub fn new() -> Self {
        Self { unreached: SITUATIONS.to_vec(), runs: 0, crashes: 0 }
    }

    pub fn add(&mut self, run: &Evidence) {
        self.unreached.retain(|(_, reached)| !reached(run));
        self.runs += 1;
        self.crashes += run.seen().filter(|seen| matches!(seen, Seen::Crashed)).count();
    }

    pub fn assert_complete(&self) {
        let unreached: Vec<_> = self.unreached.iter().map(|(name, _)| name).collect();
        assert!(unreached.is_empty(), "no run reached these: {unreached:#?}");
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { unreached, runs, crashes } = self;
        let (all, reached) = (SITUATIONS.len(), SITUATIONS.len() - unreached.len());
        write!(f, "{runs} runs, {crashes} crashes, {reached} of {all} situations")
    }
}

fn retried_in_doubt(run: &Evidence) -> bool {
    run.trace.iter().any(|first| {
        let Seen::Submitted { text, response: Response::InDoubt, .. } = &first.seen else {
            return false;
        };
        run.trace.iter().any(|retry| {
            matches!(&retry.seen, Seen::Submitted { text: again, response: Response::Ok(it), .. }
                if again == text && retry.at > first.at && it.task.seq == first.stored)
        })
    })
}

fn is_canceled_in_queue(task: &TaskLog) -> bool {
    task.began().is_none() && task.ending() == Some(Ending::Canceled)
}

fn has_expired_prompt(task: &TaskLog) -> bool {
    task.prompts().any(|(id, place)| {
        matches!(task.records[place].fact, Fact::Prompted { expires_at, .. }
            if task.answers(id).any(|(record, ..)| record.at >= expires_at))
    })
}

fn has_void_approval(task: &TaskLog) -> bool {
    task.actions().any(|(id, _)| {
        let asks_permission = |fact: &&Fact| {
            matches!(fact, Fact::Prompted { action, question, .. }
                if *action == id.index && **question == Question::Permission)
        };
        task.facts().filter(asks_permission).count() > 1
    })
}

fn read_runs_again(run: &Evidence) -> bool {
    let first_runs = run.seen().filter_map(|seen| match seen {
        Seen::ToolCalled { run, .. } if run.state.is_none() => Some(run.action),
        _ => None,
    });
    Vec::from_iter(first_runs).windows(2).any(|pair| pair[0] == pair[1])
}

fn alarm_recovers(run: &Evidence) -> bool {
    let deserted = run.trace.iter().find(|it| matches!(it.seen, Seen::Deserted)).unwrap().stored;
    run.tasks.iter().any(|task| {
        task.when(|fact| *fact == Fact::Restarted).is_some_and(|seq| seq > deserted)
            && task.ending() == Some(Ending::Completed)
    })
}
