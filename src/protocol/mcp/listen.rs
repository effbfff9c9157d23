//! `subscriptions/listen`, for tasks.

use std::future::ready;
use std::rc::Rc;

use futures::future::join_all;
use futures::{Stream, StreamExt, stream};

use super::envelope::{Client, Envelope};
use super::result::Reply;
use super::{Backend, Server, tasks};
use crate::engine::Snapshot;
use crate::json::{self, Json, Object};
use crate::protocol::http::Lazy;
use crate::protocol::rpc::{self, Fault};
use crate::protocol::task::Wait;

/// Each task costs a request to its object every so often, and a Worker has a limited number.
const MOST_TASKS: usize = 32;
const WATCH_MS: u64 = 60_000;

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

pub async fn listen<B: Backend + 'static>(
    server: Rc<Server<B>>,
    id: &Json,
    envelope: &Envelope<'_>,
) -> Result<Lazy<String>, Fault> {
    let wanted = envelope
        .params
        .object("notifications")
        .ok_or_else(|| Fault::invalid_params("notifications must be an object"))?;
    let mut found: Vec<Snapshot> = Vec::new();
    if wanted.raw("taskIds").is_some() {
        envelope.client.need_tasks()?;
        let ids = wanted.get::<Vec<String>>("taskIds").filter(|ids| ids.len() <= MOST_TASKS);
        let ids = ids.ok_or_else(|| {
            Fault::invalid_params(format!("taskIds must be a list of at most {MOST_TASKS} strings"))
        })?;
        for snapshot in
            join_all(ids.iter().map(|id| server.backend.tasks().snapshot(id, Wait::No))).await
        {
            match snapshot {
                Err(refusal) if refusal.status == 404 => {}
                Ok(again) if found.iter().any(|it| it.status.id == again.status.id) => {}
                snapshot => found.push(snapshot?),
            }
        }
    }
    let accepted: Vec<_> = found.iter().map(|snapshot| &snapshot.status.id).collect();
    let accepted = json::object().maybe("taskIds", wanted.raw("taskIds").map(|_| &accepted));
    let meta = json::object().with(SUBSCRIPTION, id);
    let last = Reply::Complete(json::object())
        .written_for(envelope.client.era)
        .with("_meta", &server.catalog.meta().with(SUBSCRIPTION, id));
    let notify =
        move |method, params: Object| rpc::notification(method, &params.with("_meta", &meta));

    let first = notify(
        "notifications/subscriptions/acknowledged",
        json::object().with("notifications", &accepted),
    );
    let changes = found
        .into_iter()
        .map(|snapshot| changes(server.clone(), snapshot, envelope.client.clone()).boxed_local());
    let changes = stream::select_all(changes).map(move |task| notify("notifications/tasks", task));
    let messages = stream::iter([first])
        .chain(changes)
        .chain(stream::iter([rpc::answer(Some(id), &Ok(last))]));
    Ok(messages.map(|message| Ok(rpc::event(&message))).boxed_local())
}

/// The task now, and again each time that it looks different, until it ends or cannot be read.
fn changes<B: Backend>(
    server: Rc<Server<B>>,
    first: Snapshot,
    client: Client,
) -> impl Stream<Item = Object> {
    let later = stream::unfold(first.status.clone(), move |status| {
        let server = server.clone();
        async move {
            if status.state.is_final() {
                return None;
            }
            let next = server
                .backend
                .tasks()
                .snapshot(&status.id, Wait::Change(status.revision, WATCH_MS))
                .await
                .ok()?;
            let status = next.status.clone();
            Some((next, status))
        }
    });
    let mut shown = None;
    let news = stream::iter([first]).chain(later).filter(move |it| {
        let look = Some((
            it.status.state,
            it.prompts.iter().map(|prompt| prompt.id.clone()).collect::<Vec<_>>(),
        ));
        ready(std::mem::replace(&mut shown, look.clone()) != look)
    });
    news.map(move |snapshot| tasks::detailed(&snapshot, &client))
}
