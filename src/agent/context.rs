//! What an agent's own code is told when it is called.

use worker::{AbortSignal, Env};

use crate::Caller;

/// On whose behalf a callback runs, and with which bindings.
#[derive(Debug)]
#[non_exhaustive]
pub struct Context {
    /// The Worker's bindings.
    pub env: Env,
    /// Whose task this is.
    pub caller: Caller,
}

/// One call of a tool.
#[derive(Debug)]
#[non_exhaustive]
pub struct Action {
    /// The Worker's bindings.
    pub env: Env,
    /// Whose task this is.
    pub caller: Caller,
    /// The task that made the call.
    pub task_id: String,
    /// Its id in events, the inbox and the audit.
    pub id: String,
    /// Pass this to the service that you call, and look for it there to reconcile.
    pub idempotency_key: String,
    /// Fires when the result is no longer wanted. For a write, only its time-out does that.
    pub signal: AbortSignal,
}
