//! The tenant's rows about tasks, as far as `authorize` lets a caller see them.

use futures::{StreamExt, stream};
use serde::Deserialize;

use crate::directory::{AuditFilter, Key, Listed, Paging};
use crate::domain::{Caller, TaskId};
use crate::engine::LogError;
use crate::json::{self, Json};
use crate::protocol::http::{Refusal, Response};
use crate::protocol::rest::audit;
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::handlers::SessionCall;
use crate::service::remote;

/// Each page of an export is a subrequest, of which a Worker has a limited number.
const EXPORTED_ROWS: usize = 1000;
/// With `authorize`, so is each row.
const AUTHORIZED_ROWS: usize = 100;

pub async fn page(
    service: &Service,
    caller: &Caller,
    filter: AuditFilter,
    paging: Paging,
) -> Result<Listed, Refusal> {
    let listed =
        Directories::of(service, caller).tenant(DirectoryCall::Audit(filter, paging)).await?;
    authorized(service, caller, listed).await
}

/// Every row that passes `filter`. A failure after the first page breaks the body.
pub async fn csv(
    service: &Service,
    caller: &Caller,
    filter: AuditFilter,
) -> Result<Response, Refusal> {
    let export = Export { service: service.clone(), caller: caller.clone(), filter };
    let (first, next) = export.lines(None).await?;
    let rest = stream::try_unfold((export, next), async |(export, cursor)| {
        let Some(cursor) = cursor else { return Ok(None) };
        let lines = export.lines(Some(cursor)).await;
        let (lines, next) = lines.map_err(|it| LogError::Storage(it.message.to_string()))?;
        Ok(Some((lines, (export, next))))
    });
    Ok(audit::csv(stream::iter([Ok(first)]).chain(rest).boxed_local()))
}

struct Export {
    service: Service,
    caller: Caller,
    filter: AuditFilter,
}

impl Export {
    async fn lines(&self, cursor: Option<Key>) -> Result<(Vec<u8>, Option<Key>), Refusal> {
        let mut lines = String::from(if cursor.is_none() { audit::CSV_HEADER } else { "" });
        let limit = if self.service.agent.has.authorize { AUTHORIZED_ROWS } else { EXPORTED_ROWS };
        let listed =
            page(&self.service, &self.caller, self.filter.clone(), Paging { limit, cursor })
                .await?;
        for row in listed.items {
            audit::csv_line(&remote::parse(row.text())?, &mut lines);
        }
        Ok((lines.into_bytes(), listed.next))
    }
}

/// Leaves out the items whose tasks `authorize` keeps from this caller.
pub async fn authorized(
    service: &Service,
    caller: &Caller,
    listed: Listed,
) -> Result<Listed, Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Item {
        task_id: TaskId,
        requested_by: String,
    }

    if !service.agent.has.authorize {
        return Ok(listed);
    }
    let check = async |item: Json| {
        let Item { task_id, requested_by } =
            json::parse(item.text()).map_err(|_| Refusal::internal())?;
        may_read(service, caller, task_id, &requested_by)
            .await
            .map(|allowed| allowed.then_some(item))
    };
    let items = remote::all(listed.items.into_iter().map(check)).await?;
    Ok(Listed { items: items.into_iter().flatten().collect(), ..listed })
}

/// Whether `authorize` lets the caller see a directory's rows about this actor's task.
pub async fn may_read(
    service: &Service,
    caller: &Caller,
    task: TaskId,
    actor_id: &str,
) -> Result<bool, Refusal> {
    let call = SessionCall::MayRead(task, actor_id.to_owned());
    remote::answer(service, call.send(service, caller, task.address).await?).await
}
