//! Durable AI agent sessions and tasks behind one `fetch(Request) -> Response`.
//!
//! The [`engine`] decides and the host acts. [`store`] keeps the engine's log in SQLite, [`model`]
//! speaks to providers and [`protocol`] to clients; none of the three does any I/O of its own.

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

pub mod directory;
pub mod engine;
mod host;
pub mod json;
pub mod limits;
pub mod model;
pub mod protocol;
pub mod store;
mod text;
