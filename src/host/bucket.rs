//! An R2 bucket, or anything with its four methods.

use std::any::Any;

use async_trait::async_trait;
use wasm_bindgen::prelude::*;

use super::foreign::Foreign;
use super::{bytes, js};
use crate::hooks::{Bucket, Result};
use crate::protocol::http::Bytes;

pub fn of(binding: JsValue) -> Box<dyn Bucket> {
    Box::new(Foreign(binding))
}

#[async_trait(?Send)]
impl Bucket for Foreign {
    async fn put(&self, key: &str, Bytes { length, body }: Bytes) -> Result<()> {
        let stream = bytes::sized(&bytes::stream_of(&*body)?, length as f64)?;
        // R2 ignores this, and S3 needs it.
        let options = js_sys::Object::new();
        js_sys::Reflect::set(&options, &"size".into(), &(length as f64).into())?;
        Ok(self.ask("put", &[&key.into(), &stream, &options]).await.map(drop)?)
    }

    async fn get(&self, key: &str) -> Result<Option<Box<dyn Any>>> {
        let object = self.ask("get", &[&key.into()]).await?;
        Ok(object.is_object().then(|| Box::new(object) as _))
    }

    async fn delete(&self, key: &str) -> Result<()> {
        Ok(self.ask("delete", &[&js_sys::Array::of1(&key.into())]).await.map(drop)?)
    }

    async fn delete_all(&self, prefix: &str) -> Result<()> {
        Ok(js::settled(Ok(bytes::delete_all(&self.0, prefix))).await.map(drop)?)
    }
}
