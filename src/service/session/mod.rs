//! One session at work: its engine, its effects, its readers, and who may use it.

mod access;
mod blobs;
mod delivery;
mod driver;
mod effects;
mod files;
mod holds;
mod model;
mod notify;
mod pages;
mod reader;

pub use self::access::CallerSession;
pub use self::blobs::Transfer;
pub use self::driver::Driver;
pub use self::notify::Notify;
pub use self::reader::Resumption;
