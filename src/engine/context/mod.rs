//! What the model is sent: the log, seen through a checkpoint.

pub mod checkpoint;
pub mod media;
pub mod summary;
mod view;

pub use self::view::{ModelView, percent};
