//! Alarms come to an end, and an idle or parked session sets none that recurs.

use stayline::domain::{Fact, Seq};

use crate::evidence::{Case, Evidence};
use crate::trace::Seen;

/// The watchdog of the last turn, and the first guess at when an MCP task is to be erased.
const RINGS_FOR_NOTHING: usize = 2;

pub fn check(case: &Case) {
    for session in &case.sessions {
        let (seat, mut in_a_row, mut stored) = (session.seat, 0, 0);
        for observation in &session.trace {
            if std::mem::replace(&mut stored, observation.stored) != stored {
                in_a_row = 0;
            }
            match observation.seen {
                Seen::Rang { for_nothing: true } => in_a_row += 1,
                Seen::Restarted => {}
                _ => in_a_row = 0,
            }
            let is_right = in_a_row <= RINGS_FOR_NOTHING || is_claiming(session, stored);
            assert!(is_right, "{seat:?} keeps waking for nothing");
        }
    }
    let never_rested = case.trace.iter().any(|it| matches!(it.seen, Seen::NeverRested));
    assert!(!never_rested, "the world never comes to rest");
}

/// Between its tries at a hold or a quota, an action is still in flight, and the watchdog goes on.
fn is_claiming(session: &Evidence, stored: Seq) -> bool {
    session.tasks.iter().filter(|task| !task.is_deleted_by(stored)).any(|task| {
        task.actions().any(|(id, ..)| {
            let last = task.about(id).rfind(|record| record.seq <= stored);
            last.is_some_and(|record| {
                matches!(record.fact, Fact::Claiming { .. } | Fact::Reserving(..))
            })
        })
    })
}
