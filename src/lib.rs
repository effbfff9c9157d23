//! Durable AI agent sessions and tasks behind one `fetch(Request) -> Response`.
//!
//! Implement [`Tool`] for each thing that the model may do, and give the tools to an [`Agent`]. It
//! runs on Cloudflare Durable Objects, with the same routes and guarantees as the npm package.

#![deny(missing_docs)]
// A panic takes down every session in the isolate.
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::string_slice,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]

#[cfg(feature = "agent")]
mod agent;
// The hidden modules are public only for the native tests, and may change in any release.
#[doc(hidden)]
pub mod directory;
#[doc(hidden)]
pub mod domain;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod hooks;
mod host;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod service;
#[doc(hidden)]
pub mod store;
mod text;

/// The version of `worker` whose types appear in this API.
#[cfg(feature = "agent")]
pub use worker;

#[cfg(feature = "agent")]
pub use self::agent::{
    A2a, Access, Action, Agent, Answer, Approval, Ask, Context, Effect, Event, EventKind,
    InboxItem, Mcp, Model, Reconciled, Refusal, Task, Tool, ToolError, settle,
};
#[doc(inline)]
pub use self::{
    domain::{Budget, Caller, Escalation, Preview, Price, Quota, Step},
    limits::Limits,
};
