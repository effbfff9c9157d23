//! No second write starts on a subject while the first is unsettled, whichever tools they are. The
//! ledger here is the tools' own: a write is unsettled from when it is called until someone outside
//! says how it ended.

use stayline::domain::{ActionId, ItemId, ReconcileResult, Ruling, Seq, ToolEffect};
use stayline::engine::{Run, ToolOutcome};

use crate::evidence::{Case, Evidence};
use crate::task_log::TaskLog;
use crate::tools;
use crate::trace::Seen;

struct Write<'a> {
    session: &'a Evidence,
    run: &'a Run,
    has_subject: bool,
}

pub fn check(case: &Case) {
    let mut unsettled: Vec<Write> = Vec::new();
    for (session, observation) in case.interleaved() {
        if let Some(id) = settled_by(&observation.seen) {
            unsettled.retain(|write| write.run.action != id);
        }
        let Seen::ToolCalled { run, tool, .. } = &observation.seen else { continue };
        if tool.effect == ToolEffect::Write {
            let second = Write { session, run, has_subject: tool.has_subject };
            for first in unsettled.iter().filter(|first| first.bars(&second)) {
                // Erasing a tenant drops its ledger, since no one is left to settle it.
                let was_dropped = first.task().deleted.is_some()
                    && case.began_erasing(session.seat.tenant, observation);
                assert!(was_dropped, "{} ran with {} unsettled", run.action, first.run.action);
            }
            unsettled.push(second);
        }
    }
}

fn settled_by(seen: &Seen) -> Option<ActionId> {
    match seen {
        Seen::ToolReported {
            action,
            ran: ToolOutcome::Returned(_) | ToolOutcome::Refused(_) | ToolOutcome::HandOff(_),
            ..
        }
        | Seen::Reconciled {
            action,
            result: ReconcileResult::Confirmed(_) | ReconcileResult::Absent,
            ..
        } => Some(*action),
        Seen::JobSettled { action, response, .. }
        | Seen::Decided {
            item: ItemId::Unknown(action),
            ruling: Ruling::Outcome(_),
            response,
            ..
        } => response.may_have_happened().then_some(*action),
        _ => None,
    }
}

impl Write<'_> {
    fn bars(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.session.seat, other.session.seat);
        let same_thing = if self.has_subject && other.has_subject {
            tools::order_in(self.run.input.text()) == tools::order_in(other.run.input.text())
        } else {
            let may_be_reworded = ours == theirs && self.reply() != other.reply();
            let is_same = ours.actor == theirs.actor && self.run.input == other.run.input;
            self.run.tool == other.run.tool && (may_be_reworded || is_same)
        };
        ours.tenant == theirs.tenant && same_thing
    }

    fn task(&self) -> &TaskLog {
        self.session.task(self.run.action.task)
    }

    /// The entry of the model's message that asked for it.
    fn reply(&self) -> Seq {
        self.task().actions().nth(self.run.action.index).unwrap().2.seq
    }
}
