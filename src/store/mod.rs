//! Sessions and directories in SQL. `docs/storage.md` describes the format.

mod files;
mod log;
pub mod migrate;
pub(crate) mod object;
mod sql;

pub use self::files::{CHUNK_BYTES, Chunks};
pub use self::log::SqlLog;
pub use self::object::FORMAT;
pub use self::sql::{Row, Sql, Value};
