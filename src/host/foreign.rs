//! An object from the application, which may throw, reject or return anything at any call.

use js_sys::{Array, Function, JSON, Promise, Reflect};
use serde::de::DeserializeOwned;
use wasm_bindgen::{JsCast, JsValue};

use crate::host::js;
use crate::json;

#[derive(Clone)]
pub struct Foreign(pub JsValue);

impl Foreign {
    pub fn get(&self, name: &str) -> Result<JsValue, JsValue> {
        Reflect::get(&self.0, &name.into())
    }

    pub fn call(&self, method: &str, arguments: &[&JsValue]) -> Result<JsValue, JsValue> {
        let function = self.get(method)?.dyn_into::<Function>();
        let function = function.map_err(|_| js::error(&format!("{method} is not a function")))?;
        function.apply(&self.0, &arguments.iter().collect::<Array>())
    }

    /// [`call`](Self::call), for a method that must be synchronous.
    pub fn call_sync(&self, method: &str, arguments: &[&JsValue]) -> Result<JsValue, JsValue> {
        match self.call(method, arguments)?.dyn_into::<Promise>() {
            Ok(promise) => {
                // A rejection that no one handles ends a Node process.
                js::spawn(async { drop(js::settled(Ok(promise)).await) });
                Err(js::error(&format!("{method} must not be async")))
            }
            Err(answer) => Ok(answer),
        }
    }

    /// [`call`](Self::call), for a method that may be async.
    pub async fn ask(&self, method: &str, arguments: &[&JsValue]) -> Result<JsValue, JsValue> {
        let answer = self.call(method, arguments)?;
        if answer.is_object() {
            js::settled(Ok(Promise::resolve(&answer))).await
        } else {
            Ok(answer)
        }
    }
}

/// Converts what `source` returned to `T`, by way of JSON.
pub fn read<T: DeserializeOwned>(source: &str, value: &JsValue) -> Result<T, JsValue> {
    let text = JSON::stringify(value)?.as_string().unwrap_or_else(|| "null".into());
    json::parse(&text)
        .map_err(|error| js::error(&format!("{source} gave a malformed value: {error}")))
}
