//! A session's files: for a client that sends or fetches one, and for a tool.

use std::any::Any;
use std::rc::Rc;

use async_trait::async_trait;

use super::blobs::{self, Transfer};
use super::driver::Driver;
use super::pages;
use crate::domain::{Blob, Caller, File, FileId, Part};
use crate::engine::{
    CallerCommand, Command, Error, Handled, NewUpload, Origin, SessionView, TaskScope,
};
use crate::hooks::{Files, Thrown};
use crate::protocol::files::{self, Ticket};
use crate::protocol::http::{Bytes, Refusal, Response};
use crate::service::memory::{PATIENCE_MS, Pool};
use crate::service::remote;
use crate::service::tools::Keeper;

impl Driver {
    /// Takes the bytes of an upload that a caller has begun.
    pub async fn receive_file(
        self: &Rc<Self>,
        message: &str,
        body: &dyn Any,
    ) -> Result<Response, Refusal> {
        let file =
            blobs::write(self, remote::parse(message)?, self.service.platform.read(body)).await?;
        self.await_directories().await;
        Ok(Response::json(&file))
    }

    /// Serves a link. Whoever was given it had been allowed to read its file.
    pub fn follow_link(self: &Rc<Self>, ticket: &Ticket) -> Result<Response, Refusal> {
        let found = self.read(|view| Ok(view.file(ticket.id)?))?;
        let (file, _) = found
            .filter(|(file, _)| ticket.opens(file, self.service.now()))
            .ok_or(Error::NotFound)?;
        download(self, &file)
    }
}

pub fn download(driver: &Rc<Driver>, file: &File) -> Result<Response, Refusal> {
    let (held, bytes) = (driver.reservation(Pool::Responses)?, blobs::read(driver, file));
    Ok(files::download(file, pages::paced(held, Vec::new(), bytes)))
}

/// Waits for the bytes of a deleted session's files to leave their store.
pub async fn await_deletion(driver: &Rc<Driver>) -> Result<(), Refusal> {
    let is_over =
        |view: SessionView| Ok(!view.is_deleting_files() || !view.is_updating_directories());
    driver.wait(Some(PATIENCE_MS), &is_over).await;
    let why = "the bucket has not yet deleted the files; erase again";
    match driver.read(|view| Ok(view.is_deleting_files()))? {
        true => Err(Refusal::new(503, "bucket_failed", why)),
        false => Ok(()),
    }
}

pub fn begin_upload(
    driver: &Rc<Driver>,
    caller: &Caller,
    origin: Origin,
    bytes: u64,
) -> Result<Blob, Refusal> {
    let upload = NewUpload { bytes, in_bucket: driver.service.agent.has.bucket };
    match driver.handle(Command::Caller(caller, CallerCommand::Upload(origin, upload)))? {
        Handled::Upload(blob) => Ok(blob),
        _ => Err(Refusal::internal()),
    }
}

/// The files of one task's conversation. Once the task is deleted, there are none.
pub struct TaskFiles {
    pub driver: Rc<Driver>,
    pub scope: TaskScope,
}

impl TaskFiles {
    fn file(&self, id: FileId) -> Result<Rc<File>, Error> {
        self.driver.read(|view| {
            view.task(self.scope.task.id)?;
            Ok(view.file(id)?.ok_or(Error::UnknownFile(id))?.0)
        })
    }
}

impl Files for TaskFiles {
    fn list(&self) -> Result<Vec<Rc<File>>, Thrown> {
        let files = self.driver.read(|view| match view.task(self.scope.task.id) {
            Err(Error::NotFound) => Ok(Vec::new()),
            task => task.and_then(|_| Ok(view.files()?)),
        });
        Ok(files.map_err(|error| error.to_string())?)
    }

    fn open(&self, id: FileId) -> Result<Box<dyn Any>, Thrown> {
        let (file, service) = (self.file(id).map_err(|it| it.to_string())?, &self.driver.service);
        service.platform.stream(service, blobs::read(&self.driver, &file))
    }
}

#[async_trait(?Send)]
impl Keeper for TaskFiles {
    async fn keep(&self, name: String, Bytes { length, body }: Bytes) -> Result<Part, Refusal> {
        let Self { driver, scope } = self;
        driver.read(|view| view.task(scope.task.id).map(drop))?;
        // The session exists, so its origin is not used.
        let origin = Origin { session: String::new(), nonce: scope.task.id.nonce, may_start: true };
        let transfer =
            Transfer { blob: begin_upload(driver, &scope.caller, origin, length)?, name, length };
        blobs::write(driver, transfer, driver.service.platform.read(&*body)).await.map(Part::File)
    }

    fn find(&self, id: FileId) -> Result<Part, Refusal> {
        Ok(Part::File(self.file(id)?))
    }
}
