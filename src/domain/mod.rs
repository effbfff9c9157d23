//! The stored types: ids, facts, messages and reports to directories.
//!
//! Field names are the stored format, so a `rename` here keeps the name that is on disk.

mod approval;
mod audit;
mod author;
mod checkpoint;
mod ending;
mod event;
mod fact;
mod file;
mod fingerprint;
mod handoff;
mod hold;
mod ids;
mod inbox;
mod log;
pub mod markup;
mod message;
mod meter;
mod outbox;
mod question;
mod task;
mod terms;
mod usage;

pub use self::approval::*;
pub use self::audit::*;
pub use self::author::*;
pub use self::checkpoint::*;
pub use self::ending::*;
pub use self::event::*;
pub use self::fact::*;
pub use self::file::*;
pub use self::fingerprint::*;
pub use self::handoff::*;
pub use self::hold::*;
pub use self::ids::*;
pub use self::inbox::*;
pub use self::log::*;
pub use self::message::*;
pub use self::meter::*;
pub use self::outbox::*;
pub use self::question::*;
pub use self::task::*;
pub use self::terms::*;
pub use self::usage::*;
