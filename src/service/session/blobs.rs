//! A session's blob store: rows of its own database, or objects in the agent's bucket.

use std::cell::RefCell;
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::driver::Driver;
use crate::domain::{Blob, Discard, Discarded, File};
use crate::engine::{self, Command, Error, Handled, LogError};
use crate::hooks::{Bucket, Thrown};
use crate::json;
use crate::protocol::http::{Bytes, Lazy, Refusal};
use crate::service::agent::Service;
use crate::service::inspect::Inspector;
use crate::service::memory::{PATIENCE_MS, Pool};
use crate::store::{CHUNK_BYTES, Chunks};

/// An upload that the engine has made room for.
#[derive(Serialize, Deserialize)]
pub struct Transfer {
    pub blob: Blob,
    pub name: String,
    pub length: u64,
}

/// Writes an upload's bytes, and tells the engine how that ended.
pub async fn write(
    driver: &Rc<Driver>,
    Transfer { blob, name, length }: Transfer,
    chunks: Lazy<Vec<u8>>,
) -> Result<Rc<File>, Refusal> {
    let (service, inspector) = (&driver.service, Rc::<RefCell<Inspector>>::default());
    let written =
        service.within(service.limits().stream_ms, copy(driver, blob, length, chunks, &inspector));
    let written = written.await.unwrap_or_else(|| Err(cut_off().into()));
    let file = written.and_then(|()| {
        let secret = hex::encode(service.platform.nonce()?);
        Ok(Rc::new(inspector.take().finish(name, blob, secret)))
    });
    match driver.handle(Command::Uploaded(blob, file.as_ref().ok().cloned()))? {
        Handled::File(file) => Ok(file),
        _ => file.and(Err(Error::Conflict("the session was deleted during the upload").into())),
    }
}

async fn copy(
    driver: &Rc<Driver>,
    blob: Blob,
    length: u64,
    chunks: Lazy<Vec<u8>>,
    inspector: &Rc<RefCell<Inspector>>,
) -> Result<(), Refusal> {
    let (service, mut held) = (&driver.service, driver.reservation(Pool::Files)?);
    held.take(length.min(2 * CHUNK_BYTES as u64) as usize, PATIENCE_MS).await?;
    // The message that will delete these bytes must be durable before they are.
    driver.sync().await?;
    let (session, seen) = (driver.clone(), inspector.clone());
    let mut chunks = exactly(length, cut_off(), chunks).map(move |chunk| {
        held.renew();
        let is_live = session.read(|view| Ok(view.is_uploading(blob)))?;
        let chunk = chunk.and_then(|it| is_live.then_some(it).ok_or_else(cut_off))?;
        seen.borrow_mut().update(&chunk);
        engine::Result::Ok(chunk)
    });
    if blob.in_bucket {
        let body =
            service.platform.stream(service, chunks.boxed_local()).map_err(failed(service))?;
        let stored = bucket(service).await?.put(&key(driver, blob)?, Bytes { length, body }).await;
        return match stored {
            Err(_) if inspector.borrow().bytes < length => Err(cut_off().into()),
            stored => Ok(stored.map_err(failed(service))?),
        };
    }
    let (mut row, mut index) = (Vec::new(), 0);
    while let Some(chunk) = chunks.try_next().await? {
        row.extend(chunk);
        if row.len() >= CHUNK_BYTES || inspector.borrow().bytes == length {
            Chunks(&*driver.object, blob.number).write(index, &row).map_err(Error::from)?;
            (row, index) = (Vec::new(), index + 1);
            // Otherwise the runtime would hold all that a fast client sent.
            driver.object.sync().await.map_err(Error::from)?;
        }
    }
    Ok(())
}

/// A file's bytes. They end with `NotFound` if the store has lost any.
pub fn read(driver: &Rc<Driver>, &File { blob, bytes, .. }: &File) -> Lazy<Vec<u8>> {
    let driver = driver.clone();
    let chunks = if blob.in_bucket {
        let open = async move {
            let service = &driver.service;
            let found = bucket(service).await?.get(&key(&driver, blob)?).await;
            let body = found.map_err(failed(service))?.ok_or(Error::NotFound)?;
            Ok::<_, Error>(service.platform.read(&*body))
        };
        stream::once(open).try_flatten().boxed_local()
    } else {
        let read = move |index| Chunks(&*driver.object, blob.number).read(index).transpose();
        stream::iter((0..).map_while(read)).map_err(Error::from).boxed_local()
    };
    exactly(bytes, Error::NotFound, chunks)
}

pub async fn discard(
    driver: &Rc<Driver>,
    tenant_id: &str,
    Discard { blob, what }: Discard,
) -> engine::Result<()> {
    let is_all = what == Discarded::Generation;
    if is_all || !blob.in_bucket {
        Chunks(&*driver.object, blob.number).delete_from(if is_all { 0 } else { blob.number })?;
    }
    if blob.in_bucket {
        let (bucket, folder) = (bucket(&driver.service).await?, folder(tenant_id, blob));
        let deleted = match is_all {
            true => bucket.delete_all(&folder).await,
            false => bucket.delete(&format!("{folder}{}", blob.number)).await,
        };
        deleted.map_err(failed(&driver.service))?;
    }
    Ok(())
}

/// `chunks`, which fail with `error` unless they have `length` bytes in all.
fn exactly(length: u64, error: Error, chunks: Lazy<Vec<u8>>) -> Lazy<Vec<u8>> {
    let next = async |(mut chunks, left, error): (Lazy<Vec<u8>>, u64, Error)| {
        if left == 0 {
            return Ok(None);
        }
        let chunk = chunks.try_next().await?.ok_or_else(|| error.clone())?;
        let left = left.checked_sub(chunk.len() as u64).ok_or_else(|| error.clone())?;
        Ok(Some((chunk, (chunks, left, error))))
    };
    stream::try_unfold((chunks, length, error), next).boxed_local()
}

/// Where one generation's objects are in the bucket. It names no tenant or caller.
fn folder(tenant_id: &str, Blob { address, epoch, .. }: Blob) -> String {
    format!("stayline/{}/", json::digest(&format!("{epoch}:{}", address.object_name(tenant_id))))
}

fn key(driver: &Rc<Driver>, blob: Blob) -> engine::Result<String> {
    let folder = driver.read(|view| Ok(view.owner().map(|it| folder(&it.tenant_id, blob))))?;
    Ok(format!("{}{}", folder.ok_or(Error::NotFound)?, blob.number))
}

async fn bucket(service: &Service) -> engine::Result<Box<dyn Bucket>> {
    service.hooks.bucket().await.map_err(failed(service))
}

fn failed(service: &Service) -> impl Fn(Thrown) -> Error {
    |error| {
        service.report("bucket.failed", error);
        LogError::Storage("the bucket failed".into()).into()
    }
}

fn cut_off() -> Error {
    Error::Unfit("the upload was cut off, or its length is not the one declared".into())
}
