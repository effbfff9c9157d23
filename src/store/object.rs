//! What every object's database begins with: its format, and one small JSON state.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sql::{Row, Sql, Value};
use crate::engine::LogError;
use crate::json;

/// The version of every table, and of the JSON in them.
pub const FORMAT: u64 = 2;

/// The object's state. None if it was never written.
pub fn load<T: DeserializeOwned>(sql: &dyn Sql) -> Result<Option<T>, LogError> {
    if sql.run("SELECT 1 FROM sqlite_master WHERE name = 'object' LIMIT 1", &[])?.is_empty() {
        return Ok(None);
    }
    match only(&sql.run("SELECT * FROM object", &[])?) {
        [Value::Integer(FORMAT), Value::Text(state)] => decode(state).map(Some),
        [Value::Integer(format), ..] if *format > FORMAT => Err(LogError::Newer(*format)),
        [Value::Integer(format @ 1..FORMAT), ..] => Err(LogError::Older(*format)),
        _ => Err(damaged("object")),
    }
}

/// Creates the tables. Until then the object has no database, and costs nothing.
pub fn create(sql: &dyn Sql, schema: &[&'static str]) -> Result<(), LogError> {
    let own = "CREATE TABLE object (format INTEGER NOT NULL, state TEXT NOT NULL)";
    [&own].into_iter().chain(schema).try_for_each(|statement| sql.run(statement, &[]).map(drop))
}

pub fn save(sql: &dyn Sql, state: &impl Serialize) -> Result<(), LogError> {
    let statement = "INSERT OR REPLACE INTO object (rowid, format, state) VALUES (1, ?, ?)";
    sql.run(statement, &[FORMAT.into(), json::encode(state).into()]).map(drop)
}

/// The columns of a query's first row. Empty if there are no rows.
pub fn only(rows: &[Row]) -> &[Value<'static>] {
    rows.first().map_or(&[], Vec::as_slice)
}

/// The first column of each row, where it is text.
pub fn texts(rows: Vec<Row>) -> Vec<String> {
    let text = |row: Row| match row.into_iter().next()? {
        Value::Text(text) => Some(text.into_owned()),
        _ => None,
    };
    rows.into_iter().filter_map(text).collect()
}

pub fn decode<T: DeserializeOwned>(text: &str) -> Result<T, LogError> {
    // Only the offset is reported, since the parser's message may quote a user's text.
    json::parse(text)
        .map_err(|error| LogError::Damaged(format!("unreadable JSON at byte {}", error.at())))
}

pub fn damaged(table: &str) -> LogError {
    LogError::Damaged(format!("a row of the {table} table has the wrong shape"))
}
