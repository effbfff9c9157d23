//! The engine's errors: refusals and storage failures.

use crate::domain::{FileId, TaskId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The result of work that cannot be refused, though its storage can fail.
pub type LogResult<T = ()> = Result<T, LogError>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("a turn is running in this session")]
    Busy,
    #[error("the queue is full: limits.{0} is {1}")]
    QueueFull(&'static str, usize),
    #[error("this Idempotency-Key was first used with another body")]
    KeyReused,
    #[error(
        "this repeats task {0} with another context, so it was not run; to run it as a call of its own, send an Idempotency-Key header"
    )]
    OtherContext(TaskId),
    #[error("this caller may not start a task")]
    Forbidden,
    #[error("this task is not indexed, so it takes no webhook")]
    NotIndexed,
    #[error("no such prompt is open")]
    NotOpen,
    #[error("{0}")]
    Unfit(String),
    #[error("{0}")]
    Conflict(&'static str),
    #[error("the request may still be on its way; absent can be accepted in {0} s")]
    TooSoon(u64),
    #[error("the cursor is not from this session")]
    UnknownCursor,
    #[error("the file is larger than the fileBytes limit of {0} bytes")]
    FileTooLarge(u64),
    #[error("the session has no room for this file: it is at {0}")]
    SessionFull(String),
    #[error("this session has no file {0}; an upload that no message uses expires")]
    UnknownFile(FileId),
    #[error("not found")]
    NotFound,
    #[error(transparent)]
    Log(#[from] LogError),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum LogError {
    #[error("storage failed: {0}")]
    Storage(String),
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    #[error("this data is stored in format {0}, which needs a newer version of Stayline")]
    Newer(u64),
    #[error("this data is stored in format {0}, and has yet to be migrated")]
    Older(u64),
    /// A bug, or a log that contradicts itself. Nothing more of the transaction is stored.
    #[error("an invariant is broken: {0}")]
    Invariant(&'static str),
}
