//! A Durable Object's SQLite, alarm and lifetime.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use worker::worker_sys::{DurableObjectState, DurableObjectStorage, SqlStorage};

use super::js;
use crate::domain::Millis;
use crate::engine::LogError;
use crate::hooks::Thrown;
use crate::service::{Object, Sockets};
use crate::store::{Row, Sql, Value};

#[wasm_bindgen]
extern "C" {
    type Measured;

    #[wasm_bindgen(method, getter, js_name = databaseSize, catch)]
    fn size(this: &Measured) -> Result<JsValue, JsValue>;
}

pub struct DurableObject {
    state: DurableObjectState,
    storage: DurableObjectStorage,
    sql: SqlStorage,
}

impl DurableObject {
    pub fn new(state: DurableObjectState) -> Result<Self, JsValue> {
        let storage = state.storage()?;
        Ok(Self { state, sql: storage.sql(), storage })
    }

    fn rows(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>, JsValue> {
        let cursor = self.sql.exec(statement, parameters.iter().map(to_js).collect())?;
        // Of the ways to read a cursor, only `raw` returns its errors instead of throwing them.
        let rows = cursor.raw().into_iter();
        rows.map(|row| Ok(row?.unchecked_into::<Array>().iter().map(from_js).collect())).collect()
    }
}

impl Object for DurableObject {
    fn set_alarm(&self, at: Millis) -> Result<(), LogError> {
        let set =
            self.storage.set_alarm(js_sys::Date::new(&(at as f64).into()), js_sys::Object::new());
        set.map(drop).map_err(|error| failed(&error))
    }

    fn sync(&self) -> LocalBoxFuture<'_, Result<(), LogError>> {
        js::settled(self.storage.sync())
            .map(|it| it.map(drop).map_err(|error| failed(&error)))
            .boxed_local()
    }

    /// An object that has been replaced finds out only by touching its storage. This reads the
    /// database's header, and no billed row.
    fn is_current(&self) -> bool {
        self.sql.unchecked_ref::<Measured>().size().is_ok()
    }

    fn spawn(&self, work: LocalBoxFuture<'static, ()>) -> Result<(), Thrown> {
        Ok(self.state.wait_until(&js::promise(work.map(|()| Ok(JsValue::UNDEFINED))))?)
    }

    fn sockets(&self) -> Option<&dyn Sockets> {
        Some(&self.state)
    }
}

impl Sql for DurableObject {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        self.rows(statement, parameters).map_err(|error| failed(&error))
    }

    fn transaction(&self, body: &mut dyn FnMut() -> Result<(), LogError>) -> Result<(), LogError> {
        let mut outcome = Ok(());
        let committed = self.storage.transaction_sync(&mut || {
            outcome = body();
            // Throwing is what rolls the transaction back.
            if outcome.is_ok() { Ok(JsValue::UNDEFINED) } else { Err(JsValue::NULL) }
        });
        outcome.and(committed.map(drop).map_err(|error| failed(&error)))
    }

    fn erase(&self) -> Result<(), LogError> {
        // With SQLite storage this takes effect at once; the promise only applies back-pressure.
        self.storage.delete_all().map(drop).map_err(|error| failed(&error))
    }
}

fn failed(error: &JsValue) -> LogError {
    LogError::Storage(js::describe(error))
}

fn to_js(value: &Value) -> JsValue {
    match value {
        Value::Null => JsValue::NULL,
        Value::Integer(integer) => (*integer as f64).into(),
        Value::Text(text) => text.as_ref().into(),
        Value::Blob(bytes) => Uint8Array::from(&**bytes).into(),
    }
}

fn from_js(value: JsValue) -> Value<'static> {
    match value.as_f64() {
        Some(number) => Value::Integer(number as u64),
        None if value.is_object() => Value::Blob(Uint8Array::new(&value).to_vec().into()),
        None => value.as_string().map_or(Value::Null, |text| Value::Text(text.into())),
    }
}
