//! Over MCP, a repeat of a write finds the first and starts nothing, and only a read that needs no
//! approval runs outside the ledger.

use stayline::engine::{Approver, Error, Millis, Seq, ToolEffect};

use crate::evidence::{Case, Evidence};
use crate::mcp::ToolRequest;
use crate::task_log::TaskLog;
use crate::trace::{Observation, Response, Seen};

/// A task, and the call that began it.
struct Begun<'a> {
    session: &'a Evidence,
    task: &'a TaskLog,
    request: &'a ToolRequest,
    writes: bool,
}

pub fn check(case: &Case) {
    for Observation { seen, .. } in &case.trace {
        if let Seen::RanInFront(tool) = seen {
            let is_plain = (tool.effect, &tool.approver) == (ToolEffect::Read, &Approver::Nobody);
            assert!(is_plain, "{tool:?} ran outside the ledger");
        }
    }
    let mut begun: Vec<Begun> = Vec::new();
    for (session, Observation { at, stored, seen, .. }) in case.interleaved() {
        let Seen::Admitted { request, writes, nonce, response } = seen else { continue };
        let first = begun.iter().rfind(|it| {
            let is_alike = request.key.is_some() || (it.request == request && it.writes && *writes);
            it.session.seat.has_owner_of(session.seat) && it.request.key == request.key && is_alike
        });
        let first = first.filter(|first| first.still_stands(session, *at, *stored));
        let new = session.tasks.iter().find(|task| task.id().nonce == *nonce);
        let is_right = match (first, response) {
            (Some(_), _) if new.is_some() => false,
            (_, Response::InDoubt) => true,
            (Some(first), Response::Ok(it)) => {
                it.task == first.task.id() && first.request == request
            }
            (Some(first), Response::Refused(Error::KeyReused)) => first.request != request,
            // It expired just after it was found.
            (None, Response::Ok(it)) if it.repeated => {
                session.task(it.task).deleted_at == Some(*at)
            }
            (None, Response::Ok(it)) => new.is_some_and(|new| new.id() == it.task),
            // Its check failed, so it was only looking for an earlier call.
            (None, Response::Refused(Error::NotFound)) => true,
            _ => false,
        };
        let first = first.map(|first| first.task.id());
        assert!(is_right, "{request:?} got {response:?}, and the call before it was {first:?}");
        begun.extend(new.map(|task| Begun { session, task, request, writes: *writes }));
    }
}

impl Begun<'_> {
    /// Whether the same call, reaching `session` at this time and entry, is a repeat.
    fn still_stands(&self, session: &Evidence, now: Millis, stored: Seq) -> bool {
        // Entries are numbered for each session, so another's is judged by all that it ever stored.
        let stored = if session.seat == self.session.seat { stored } else { Seq::MAX };
        let last = self.task.records.iter().rfind(|it| it.seq <= stored).unwrap();
        let is_recent = now < last.at + session.policy.limits.repeat_ms;
        let is_gone =
            self.task.deleted_at.is_some_and(|at| at <= now) && self.task.is_deleted_by(stored);
        !is_gone && (self.request.key.is_some() || is_recent || !self.task.is_closed_by(stored))
    }
}
