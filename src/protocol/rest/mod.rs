//! Our own routes, as `docs/http.md` and `docs/tasks.md` describe them.

pub mod audit;
pub mod inbox;
pub mod me;
pub mod posts;
pub mod sessions;
pub mod tasks;
pub mod usage;
