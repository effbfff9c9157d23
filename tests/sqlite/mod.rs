//! Real SQLite in memory, with a Durable Object's bound on the size of a row.

use std::cell::Cell;
use std::rc::Rc;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, StatementStatus, params_from_iter};
use stayline::engine::LogError;
use stayline::store::{Row, Sql, Value};

const ROW_BYTES: usize = 2_000_000;

/// Clones share one database, which outlives the engines that use it.
#[derive(Clone)]
pub struct Sqlite {
    connection: Rc<Connection>,
    pub cost: Rc<Cell<Cost>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub rows_returned: usize,
    /// Instructions that SQLite ran, which also show the rows that a query only passed over.
    pub steps: i64,
}

impl Sqlite {
    pub fn new() -> Self {
        let connection = Connection::open_in_memory().unwrap();
        // Each statement is compiled once, and not again for each new set of parameters.
        connection.set_prepared_statement_cache_capacity(64);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).unwrap();
        Self { connection: Rc::new(connection), cost: Rc::default() }
    }

    pub fn tables(&self) -> Vec<String> {
        let names = self.query("SELECT name FROM sqlite_master WHERE type = 'table'", &[]).unwrap();
        let text = |name| if let Value::Text(name) = name { Some(name.into()) } else { None };
        names.into_iter().flatten().filter_map(text).collect()
    }

    pub fn query(&self, statement: &str, parameters: &[Value]) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(statement)?;
        let rows: Vec<Row> = statement
            .query_map(params_from_iter(parameters.iter().map(to_sql)), |row| {
                // A cached statement learns of a new column only once it runs.
                let columns = row.as_ref().column_count();
                (0..columns).map(|column| row.get_ref(column).map(from_sql)).collect()
            })?
            .collect::<Result<_, _>>()?;
        self.cost.update(|cost| Cost {
            rows_returned: cost.rows_returned + rows.len(),
            steps: cost.steps + i64::from(statement.reset_status(StatementStatus::VmStep)),
        });
        Ok(rows)
    }
}

impl Sql for Sqlite {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        let size = |value: &Value| if let Value::Text(text) = value { text.len() } else { 8 };
        if parameters.iter().map(size).sum::<usize>() > ROW_BYTES {
            return Err(LogError::Storage("string or blob too big".into()));
        }
        self.query(statement, parameters).map_err(|error| LogError::Storage(error.to_string()))
    }

    fn transaction(&self, body: &mut dyn FnMut() -> Result<(), LogError>) -> Result<(), LogError> {
        self.run("BEGIN", &[])?;
        let outcome = body();
        self.run(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }, &[])?;
        outcome
    }

    fn erase(&self) -> Result<(), LogError> {
        for table in self.tables() {
            self.query(&format!("DROP TABLE {table}"), &[]).unwrap();
        }
        Ok(())
    }
}

fn to_sql<'a>(value: &'a Value) -> ValueRef<'a> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Integer(integer) => ValueRef::Integer((*integer).try_into().unwrap()),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

fn from_sql(value: ValueRef) -> Value<'static> {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer.try_into().unwrap()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec().into()),
        text => Value::Text(text.as_str().unwrap().to_owned().into()),
    }
}
