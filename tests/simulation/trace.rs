//! What the world outside the session saw, in order.

use stayline::engine::{
    ActionId, Admitted, Answer, Cause, Ending, Error, Event, Job, Millis, OpenPrompt, Ran, Request,
    Room, Run, Seq, TaskId,
};

use crate::agent::Tool;
use crate::faults::WriteFault;

#[derive(Debug)]
pub struct Observation {
    pub at: Millis,
    /// The last entry that was on disk by then.
    pub stored: Seq,
    pub seen: Seen,
}

#[derive(Debug)]
pub enum Seen {
    Submitted {
        text: String,
        key: Option<String>,
        response: Response<Admitted>,
    },
    Answered {
        prompt: OpenPrompt,
        answer: Answer,
        fits: bool,
        response: Response<()>,
    },
    /// A cancel was acknowledged. It was sent when `sent` was the last entry.
    Canceled {
        target: Target,
        sent: Seq,
    },
    Cleared,
    Status {
        task: TaskId,
        ending: Option<Ending>,
    },
    /// All that the session showed before it left memory, and after it came back.
    Evicted {
        before: String,
        after: String,
    },

    ModelAsked {
        task: TaskId,
        request: Request,
        room: Room,
    },
    /// The session was told that a reply was whole.
    ModelAnswered {
        task: TaskId,
        text: String,
    },
    ModelFailed {
        task: TaskId,
        cause: Cause,
    },

    /// `tool` is the tool as it was then deployed.
    ToolCalled {
        job: Job,
        run: Run,
        tool: Tool,
    },
    ToolReported {
        action: ActionId,
        ran: Ran,
        response: Response<()>,
    },
    Signalled(Job),

    /// With no task, the reader asked for whichever turn was running.
    ReaderBegan {
        reader: usize,
        task: Option<TaskId>,
        with_prompts: bool,
    },
    Read {
        reader: usize,
        cursor: String,
        event: Event,
    },
    ReaderResumed {
        reader: usize,
        response: Response<()>,
    },
    ReaderFinished {
        reader: usize,
    },

    Fault(WriteFault),
    Crashed,
    /// The object left memory, by a crash or in peace. Its jobs are numbered afresh.
    Restarted,
    /// The clients have left and the disk is well. Only the alarm can wake the session now.
    Deserted,
    /// Nothing more is set to happen, not even an alarm.
    Quiet,
}

/// What the sender of a command heard back.
#[derive(Debug)]
pub enum Response<T> {
    Ok(T),
    Refused(Error),
    /// The process died or storage failed, so the command may have been carried out or not.
    InDoubt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Turn,
    Queue,
    Task(TaskId),
}

impl<T> Response<T> {
    pub fn ok(&self) -> Option<&T> {
        match self {
            Self::Ok(value) => Some(value),
            _ => None,
        }
    }
}
