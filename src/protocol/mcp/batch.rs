//! Several messages in one request, which only 2025-03-26 allows.

use std::future::ready;
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt, stream};

use super::call::Call;
use super::envelope::{Envelope, OLDEST};
use super::{Backend, Server, about, finish, list, reply};
use crate::json::{Json, Object};
use crate::protocol::http::{Body, Request, Response};
use crate::protocol::rpc::{self, Fault, INVALID_REQUEST, Message, Parsed};

/// The agent's `limit` counts a batch as one request.
const MESSAGES: usize = 32;

type Answer = LocalBoxFuture<'static, String>;

/// Streams answers as they are ready, so that at most `parallelCalls` results are in memory.
pub fn serve<'a, B: Backend + 'static>(
    server: &Rc<Server<B>>,
    messages: &mut dyn Iterator<Item = Parsed<'a>>,
    request: &Request,
) -> Response {
    let refuse = |why: String| reply(None, &Err(Fault::new(INVALID_REQUEST, why).under(400)));
    let messages = Vec::from_iter(messages.take(MESSAGES + 1));
    if request.header("mcp-protocol-version").is_some_and(|version| version != OLDEST) {
        return refuse(format!("send one JSON-RPC message: only {OLDEST} has batches"));
    }
    if !(1..=MESSAGES).contains(&messages.len()) {
        return refuse(format!("a batch holds 1 to {MESSAGES} messages"));
    }
    if messages.len() > 1 && request.header("idempotency-key").is_some() {
        return refuse("an Idempotency-Key names one call, so send that call alone".into());
    }
    let answers = Vec::from_iter(messages.into_iter().filter_map(|it| answer(server, it, request)));
    if answers.is_empty() {
        return Response::new(202, Body::Empty);
    }
    let answers = stream::iter(answers).buffered(server.limits.parallel_calls);
    let mut separator = "[";
    let answers =
        answers.map(move |answer| [std::mem::replace(&mut separator, ","), &answer].concat());
    let pieces = answers.chain(stream::iter(["]".into()])).map(|piece| Ok(piece.into_bytes()));
    Response::new(200, Body::Pieces(pieces.boxed_local()))
}

/// None for a notification.
fn answer<B: Backend + 'static>(
    server: &Rc<Server<B>>,
    message: Parsed,
    request: &Request,
) -> Option<Answer> {
    let now = |id: Option<&Json>, outcome: Result<Object, Fault>| {
        Some(ready(rpc::answer(id, &outcome)).boxed_local())
    };
    let message = match message {
        Ok(message) => message,
        Err((id, fault)) => return now(id.as_ref(), Err(fault)),
    };
    let id = message.id.clone()?;
    let envelope = match open(&message, request) {
        Ok(envelope) => envelope,
        Err(fault) => return now(Some(&id), Err(fault)),
    };
    let catalog = &server.catalog;
    let call = match &*message.method {
        "tools/list" => None,
        "tools/call" => match Call::read(catalog, &envelope, request) {
            Ok(call) => Some(call),
            Err(fault) => return now(Some(&id), Err(fault)),
        },
        method => {
            let result = about(catalog, method, &envelope);
            return now(Some(&id), finish(catalog, &envelope.client, result));
        }
    };
    let (server, has_cursor, client) = (server.clone(), envelope.has_cursor(), envelope.client);
    let answer = async move {
        let result = match call {
            Some(call) => call.make(&server, None).await,
            None => list(&server, client.era, has_cursor).await,
        };
        rpc::answer(Some(&id), &finish(&server.catalog, &client, result))
    };
    Some(answer.boxed_local())
}

fn open<'a>(message: &Message<'a>, request: &Request) -> Result<Envelope<'a>, Fault> {
    if message.method == "initialize" {
        return Err(Fault::new(INVALID_REQUEST, "initialize may not be part of a batch"));
    }
    Envelope::open(message, request)
}
