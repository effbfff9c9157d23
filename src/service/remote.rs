//! Waiting for other objects, and reading what they sent.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::try_join_all;
use serde::de::DeserializeOwned;

use super::agent::Service;
use crate::json;
use crate::protocol::http::{Body, Refusal, Response};

/// What a session's object is sent: the caller, the call, the site, the surface and the
/// `traceparent`.
pub type Envelope<Caller, Call> = (Caller, Call, Rc<str>, Option<Rc<str>>, Option<Rc<str>>);

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Refusal> {
    // During a deploy, the two ends may be of different versions.
    json::parse(text).map_err(|_| {
        Refusal::unavailable().because("a message between objects is of another version".into())
    })
}

/// The body of an object's response, or its refusal.
pub async fn body(
    service: &Service,
    Response { status, body, .. }: Response,
) -> Result<Body, Refusal> {
    if status < 300 {
        return Ok(body);
    }
    Err(parse::<Refusal>(&service.platform.text(body).await?)?.under(status))
}

/// The value that an object answered with, or its refusal.
pub async fn answer<T: DeserializeOwned>(
    service: &Service,
    response: Response,
) -> Result<T, Refusal> {
    parse(&service.platform.text(body(service, response).await?).await?)
}

/// Makes `calls` at once, and gives their results in order.
pub async fn all<T>(
    calls: impl ExactSizeIterator<Item = impl Future<Output = Result<T, Refusal>>>,
) -> Result<Vec<T>, Refusal> {
    let (mut results, mut boxed) = (Vec::new(), Vec::new());
    results.resize_with(calls.len(), || None);
    // Boxed and with no output, so that the bundle has one copy of `try_join_all`.
    for (call, result) in calls.zip(&mut results) {
        boxed.push(call.map(|done| done.map(|value| *result = Some(value))).boxed_local());
    }
    try_join_all(boxed).await?;
    Ok(results.into_iter().flatten().collect())
}
