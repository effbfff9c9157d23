//! What the world outside the sessions saw, in order.

use std::rc::Rc;

use stayline::domain::{
    Ack, ActionId, Answer, Author, Caller, Cause, Hold, HookEvent, ItemId, Millis, Nonce, Preview,
    PromptId, ReconcileResult, Ruling, Seq, TaskId, ToolVersion,
};
use stayline::engine::{
    Admitted, Event, ModelRequest, Run, TaskStatus, TimelineEvent, TokenBudget, ToolOutcome,
};
use stayline::hooks::Access;
use stayline::protocol::http::Refusal;

use crate::a2a::Pushed;
use crate::agent::Tool;
use crate::bill::Bill;
use crate::chat::Sent;
use crate::decision::Particulars;
use crate::desk::{Batch, Move};
use crate::erasure::{Remnant, Whose};
use crate::faults::{Mishap, WriteFault};
use crate::mcp::ToolRequest;
use crate::people::Seat;
use crate::survey::Survey;

#[derive(Debug)]
pub struct Observation {
    /// Its place among all of the run's observations.
    pub order: usize,
    pub at: Millis,
    /// The last entry that was on its session's disk by then.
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
        prompt: ShownPrompt,
        answer: Answer,
        fits: bool,
        response: Response<()>,
    },
    /// A cancel of these tasks was acknowledged.
    Canceled {
        target: Target,
        tasks: Vec<TaskId>,
    },
    Cleared,
    Deleted,
    Polled {
        task: TaskId,
        response: Response<(TaskStatus, Vec<TimelineEvent>)>,
    },
    Decided {
        by: Caller,
        item: ItemId,
        ruling: Ruling,
        response: Response<()>,
        particulars: Box<Particulars>,
    },
    /// Someone acted on a handoff.
    Handled {
        by: Caller,
        id: ActionId,
        sent: Move,
        response: Response<()>,
    },
    /// Someone opened a handoff's item, which showed these messages: each one's text and author.
    Briefed {
        by: Caller,
        id: ActionId,
        shown: Vec<(String, Option<Author>)>,
    },
    /// `authorize` knew the request by this nonce.
    Appended {
        batch: Batch,
        nonce: Option<Nonce>,
        response: Response<()>,
    },
    Impersonated {
        is_owned: bool,
        is_answer: bool,
        response: Response<()>,
    },
    /// All that the session showed before it left memory, and after it came back.
    Evicted {
        before: String,
        after: String,
    },

    /// An MCP call reached its session. A task that it began has this nonce.
    Admitted {
        request: ToolRequest,
        writes: bool,
        /// Its check passed. If not, it only looked for a call that was sent just so.
        is_valid: bool,
        nonce: Nonce,
        response: Response<Admitted>,
    },
    /// What an MCP client was shown of its own task, or nothing if it was told that there is none.
    ShownOverMcp(TaskId, Option<Glimpse>),
    ShownOverA2a(TaskId, Option<Glimpse>),
    /// MCP or A2A told a client that it had taken the answers to these.
    AnswersTaken(Vec<PromptId>),
    /// Someone else named a task over MCP or A2A, and was told this.
    Pried(String),
    /// A push config was set or, with no token, deleted.
    Configured {
        task: TaskId,
        id: String,
        token: Option<String>,
        is_in_doubt: bool,
    },
    PushSent(Pushed),
    PushTaken(Pushed),
    /// A message reached `/chat`. A task that it began has this nonce.
    Said {
        sent: Sent,
        nonce: Nonce,
        response: Response<Admitted>,
    },
    /// A stream of `/chat`, from the start of a turn.
    ShownInChat {
        task: TaskId,
        turn: usize,
        glimpse: Glimpse,
    },
    /// The history of `/chat`: the user's messages, and the actions that have a part.
    Transcript(Vec<String>, Vec<ActionId>),

    ModelAsked {
        task: TaskId,
        request: ModelRequest,
        budget: TokenBudget,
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

    /// A call under a budget reached the provider.
    Billed(Rc<Bill>),

    /// The engine's own check read this from the vendor's books.
    Previewed(ActionId, Preview),
    /// `authorize` was asked whether a write may be dispatched.
    MayDispatch {
        action: ActionId,
        allowed: bool,
    },
    /// `tool` is the tool as it was then deployed.
    ToolCalled {
        signal: usize,
        run: Run,
        tool: Tool,
    },
    ToolReported {
        action: ActionId,
        ran: ToolOutcome,
        response: Response<()>,
    },
    Signalled(usize),
    Reconciled {
        action: ActionId,
        result: ReconcileResult,
        looked_at: Millis,
    },
    JobSettled {
        by: Caller,
        action: ActionId,
        result: Result<String, String>,
        response: Response<()>,
    },

    /// A subject's directory answered, whether or not the session heard it.
    Claimed {
        action: ActionId,
        hold: Hold,
    },
    Ack(Ack),
    /// The agent's `onEvent` took this.
    Hooked(Box<HookEvent>),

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

    /// For nothing: no work was in flight, and the alarm neither stored nor started any.
    Rang {
        for_nothing: bool,
    },
    /// This left the process before a `sync` had covered the writes that led to it.
    LeftUnsynced(&'static str),
    Fault(WriteFault),
    /// A read or a write of its storage failed.
    Faltered,
    Crashed,
    /// The object left memory, by a crash or in peace. Its signals are numbered afresh.
    Restarted,
    /// The clients have left. Only the alarm can wake the session now.
    Deserted,

    // The rest are seen beyond any one session.
    /// A grant reached the directory of the seat's owner, and may have been stored.
    Granted {
        seat: Seat,
        tool: ToolVersion,
    },
    /// `authorize` was asked whether the request that had this nonce may begin a task.
    MaySubmit {
        nonce: Nonce,
        allowed: bool,
    },
    /// A request succeeded in something that takes this access.
    Used {
        access: Access,
        task: TaskId,
        was_allowed: bool,
    },
    /// The library logged a broken invariant, or answered with an internal error.
    Broken(String),
    /// One of the owner's grants was dropped, or all of them.
    Revoked {
        seat: Seat,
        tool: Option<&'static str>,
    },
    ErasureBegan(Whose),
    ErasureEnded(Whose, Vec<Remnant>),
    /// A plain MCP call ran outside any session, while its tool was this.
    RanInGateway(Tool),
    DirectoryFault(WriteFault),
    Struck(Mishap),
    /// A stage of the run had no end of events.
    NeverRested,
    /// The alarm of a tenant's meters rang.
    Swept,
    Surveyed(Survey),
}

/// A task, as it was read off the wire.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Glimpse {
    pub state: String,
    /// Its result or its answer, where that was sent.
    pub text: Option<String>,
    pub is_error: bool,
}

/// What the sender of a command heard back.
#[derive(Clone, Debug)]
pub enum Response<T> {
    Ok(T),
    Refused(Refused),
    /// The process died or storage failed, so the command may have been carried out or not.
    InDoubt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Turn,
    Queue,
    /// The turn and the queue, from `/chat`.
    Chat,
    Task(TaskId),
}

/// Why a request was refused, as it was read off the wire.
#[derive(Clone, Debug)]
pub enum Refused {
    Busy,
    QueueFull,
    KeyReused,
    OtherContext(TaskId),
    Forbidden,
    NotOpen,
    Unfit,
    Conflict(String),
    TooSoon,
    UnknownCursor,
    NotFound,
    /// A protocol's own error, which has no code of ours.
    Other,
}

/// What the checkers need of a prompt that was answered.
#[derive(Clone, Debug)]
pub struct ShownPrompt {
    pub id: PromptId,
    pub tool: String,
    pub expires_at: Millis,
}

impl Refused {
    pub fn of(refusal: &Refusal) -> Self {
        let task = refusal.message.split(' ').find_map(|word| word.parse().ok());
        match &*refusal.code {
            "busy" => Self::Busy,
            "queue_full" => Self::QueueFull,
            "idempotency_key_reused" => Self::KeyReused,
            "forbidden" => Self::Forbidden,
            "prompt_not_open" => Self::NotOpen,
            "invalid_request" => Self::Unfit,
            "conflict" => {
                task.map_or(Self::Conflict(refusal.message.to_string()), Self::OtherContext)
            }
            "too_soon" => Self::TooSoon,
            "unknown_cursor" => Self::UnknownCursor,
            "not_found" => Self::NotFound,
            _ => panic!("no client expects {refusal:?}"),
        }
    }
}

impl<T> Response<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Response<U> {
        match self {
            Self::Ok(value) => Response::Ok(change(value)),
            Self::Refused(why) => Response::Refused(why),
            Self::InDoubt => Response::InDoubt,
        }
    }

    pub fn ok(&self) -> Option<&T> {
        match self {
            Self::Ok(value) => Some(value),
            _ => None,
        }
    }

    pub fn may_have_happened(&self) -> bool {
        !matches!(self, Self::Refused(_))
    }
}

impl Seen {
    pub fn is_write_fault(&self) -> bool {
        matches!(self, Self::Fault(_) | Self::DirectoryFault(_))
    }
}
