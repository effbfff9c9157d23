//! Everything between a parsed request and the engine: access, the session driver, effects, and the
//! calls between objects. It reaches the runtime only through [`Platform`] and [`Object`], which
//! the host and the simulation each implement.

mod activity;
mod agent;
mod directories;
mod directory_object;
pub mod gateway;
mod handlers;
mod inspect;
pub mod memory;
mod platform;
mod redaction;
mod remote;
mod session;
pub mod splice;
mod tools;
mod watchers;

pub use self::agent::{Agent, Service};
pub use self::directories::DirectoryCall;
pub use self::directory_object::DirectoryObject;
pub use self::handlers::{SessionCall, SessionObject, TaskCall};
pub use self::inspect::Inspector;
pub use self::platform::{Attempt, Class, ModelOutcome, Object, Platform, Shape, Sockets};
pub use self::remote::Envelope;
pub use self::session::{Driver, Notify};
