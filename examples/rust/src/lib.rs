//! A shop's agent, in Rust.

mod orders;
mod people;
mod refund;

use stayline::{Agent, Context, Limits, Model, worker};
use wasm_bindgen::prelude::*;

/// `index.js` serves what this gives.
#[wasm_bindgen]
pub fn agent() -> Result<JsValue, JsValue> {
    Agent::new(model)
        .system("You help customers with their orders.")
        .authenticate(people::who_is)
        .tool(orders::LookUpOrder)
        .tool(refund::Refund)
        .limits(Limits { model_calls: 10, ..Limits::default() })
        .build()
}

async fn model(Context { env, .. }: &Context) -> worker::Result<Model> {
    let var = |name| env.var(name).map(|value| value.to_string());
    Ok(Model::openai(var("MODEL")?)
        .base_url(var("MODEL_URL")?)
        .api_key(var("MODEL_KEY").unwrap_or_default()))
}
