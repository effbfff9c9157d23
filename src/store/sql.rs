//! The little that the store needs from SQLite.

use std::borrow::Cow;
use std::ops::Deref;

use crate::engine::LogError;

/// Integers stay below 2^53, because a Durable Object passes them through JavaScript.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(u64),
    Text(Cow<'a, str>),
    Blob(Cow<'a, [u8]>),
}

pub type Row = Vec<Value<'static>>;

/// A synchronous SQLite connection.
pub trait Sql {
    /// Runs one statement.
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError>;

    /// Runs `body`, and undoes its statements if it fails.
    fn transaction(&self, body: &mut dyn FnMut() -> Result<(), LogError>) -> Result<(), LogError>;

    /// Drops every table, and the object's alarm. It cannot be part of a transaction.
    fn erase(&self) -> Result<(), LogError>;
}

impl<P: Deref<Target: Sql>> Sql for P {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        (**self).run(statement, parameters)
    }

    fn transaction(&self, body: &mut dyn FnMut() -> Result<(), LogError>) -> Result<(), LogError> {
        (**self).transaction(body)
    }

    fn erase(&self) -> Result<(), LogError> {
        (**self).erase()
    }
}

impl From<u64> for Value<'_> {
    fn from(integer: u64) -> Self {
        Self::Integer(integer)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}
