//! Stands in for your own sign-in: one token for a customer, and one for staff.

use stayline::Caller;
use stayline::worker::{Env, Request, Result};
use subtle::ConstantTimeEq;

const PEOPLE: [(&str, &str, &[&str]); 2] =
    [("TOKEN", "customer", &[]), ("STAFF_TOKEN", "staff", &["staff", "operator"])];

pub async fn who_is(request: &Request, env: &Env) -> Result<Option<Caller>> {
    let header = request.headers().get("authorization")?.unwrap_or_default();
    let Some(token) = header.strip_prefix("Bearer ") else { return Ok(None) };
    let is_theirs = |name| {
        env.secret(name).is_ok_and(|it| it.to_string().as_bytes().ct_eq(token.as_bytes()).into())
    };
    Ok(PEOPLE.into_iter().find(|(name, ..)| is_theirs(name)).map(|(_, actor, roles)| Caller {
        tenant_id: "shop".into(),
        actor_id: actor.into(),
        roles: roles.iter().map(ToString::to_string).collect(),
    }))
}
