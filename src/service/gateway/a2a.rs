//! A2A, outside any object: parsing, listing, and forwarding the rest.

use std::any::Any;

use super::audit;
use super::files::{self, Attachments};
use crate::directory::{ListedTask, Paging, TaskFilter, TaskPage};
use crate::domain::Caller;
use crate::hooks::Hook;
use crate::json::{self, Json};
use crate::protocol::a2a::{self, Binding, Call, Card, Error, Listing, Operation, Shape, To};
use crate::protocol::http::{Refusal, Response};
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;
use crate::service::platform::Class;
use crate::service::remote;

/// Under `authorize`, each task that is counted takes a subrequest, and a Worker may have 1,000.
const COUNTED: usize = 500;

/// The A2A endpoint, for one request.
pub struct Endpoint<'a> {
    pub service: &'a Service,
    pub card: &'a Card,
    pub caller: &'a Caller,
    pub url: String,
    pub original: &'a dyn Any,
}

impl Endpoint<'_> {
    pub async fn serve(
        &self,
        binding: Binding,
        call: Result<Call, Error>,
        attachments: Attachments,
    ) -> Response {
        let outcome = match call {
            Ok(Call::Context(operation)) => {
                match self.forward(&binding, *operation, attachments).await {
                    Ok(response) => return response,
                    Err(refusal) => Err(self.logged(refusal)),
                }
            }
            Ok(Call::List(listing)) => {
                self.list(listing).await.map_err(|refusal| self.logged(refusal))
            }
            Ok(Call::ExtendedCard) => {
                match self.service.hooks.extended_card(&self.caller.into()).await {
                    Ok(changes) => self.card.extended(&self.url, changes),
                    Err(error) => Err(self.service.threw(Hook::ExtendedCard, error).into()),
                }
            }
            Err(error) => Err(error),
        };
        binding.reply(outcome)
    }

    fn logged(&self, refusal: Refusal) -> Error {
        self.service.note("request.failed", &refusal);
        refusal.into()
    }

    async fn forward(
        &self,
        binding: &Binding,
        mut operation: Operation,
        attachments: Attachments,
    ) -> Result<Response, Refusal> {
        let to = operation.address(self.caller).ok_or_else(Refusal::not_found)?;
        if let Operation::Send { to, message, .. } = &mut operation {
            self.service.platform.check_binding(Class::Directory)?;
            message.input.context = self.service.context(self.caller.into(), self.original).await?;
            if let To::Context(session) = to {
                files::store_inline(
                    self.service,
                    self.caller,
                    session,
                    &mut message.files,
                    attachments,
                )
                .await?;
            }
        }
        SessionCall::A2a(binding.clone(), Box::new(operation))
            .send(self.service, self.caller, to)
            .await
    }

    async fn list(&self, Listing { filter, paging, shape }: Listing) -> Result<Json, Refusal> {
        let size = paging.limit;
        let TaskPage { listed, total } = match filter {
            Some(filter) if self.service.agent.has.authorize => TaskPage {
                total: self.count_readable(&filter).await?,
                ..self.page(filter, paging).await?
            },
            Some(filter) => self.page(filter, paging).await?,
            None => TaskPage::default(),
        };
        let tasks = remote::all(listed.items.iter().map(|item| self.show(item, shape))).await?;
        let page = json::object().with("tasks", &tasks.into_iter().flatten().collect::<Vec<_>>());
        let page = match &listed.next {
            Some(next) => page.with("nextPageToken", next),
            None => page.with("nextPageToken", ""),
        };
        Ok(page.with("pageSize", &size).with("totalSize", &total).done())
    }

    async fn page(&self, filter: TaskFilter, paging: Paging) -> Result<TaskPage, Refusal> {
        Directories::of(self.service, self.caller).own(DirectoryCall::Tasks(filter, paging)).await
    }

    /// Counts the tasks that `authorize` lets the caller read, among the newest matching `filter`.
    async fn count_readable(&self, filter: &TaskFilter) -> Result<u64, Refusal> {
        let newest = self.page(filter.clone(), Paging { limit: COUNTED, cursor: None }).await?;
        let may_read = async |item: &Json| {
            let ListedTask { task, .. } =
                json::parse(item.text()).map_err(|_| Refusal::internal())?;
            audit::may_read(self.service, self.caller, task, &self.caller.actor_id).await
        };
        let verdicts = remote::all(newest.listed.items.iter().map(may_read)).await?;
        Ok(verdicts.into_iter().map(u64::from).sum())
    }

    /// Asks the task's own object only when the directory's listing is not enough.
    async fn show(&self, item: &Json, shape: Shape) -> Result<Option<Json>, Refusal> {
        let listed: ListedTask = json::parse(item.text()).map_err(|_| Refusal::internal())?;
        if shape.is_bare() && !self.service.agent.has.authorize {
            return Ok(Some(a2a::listed_task(&listed)));
        }
        let response = self
            .forward(
                &Binding::default(),
                Operation::Get(listed.task.to_string(), shape),
                Attachments::default(),
            )
            .await?;
        match response.status {
            200 => remote::answer(self.service, response).await.map(Some),
            404 => Ok(None),
            _ => Err(Refusal::unavailable()),
        }
    }
}
