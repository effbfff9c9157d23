//! An action is one tool call. [`ActionState::after`] is its whole lifecycle.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use super::handoff::Handoff;
use super::prepared::Prepared;
use crate::domain::{
    Answer, Edit, Fact, Fingerprint, HandoffStep, HoldKind, Millis, Outcome, Reservation, Settler,
    Terms, ToolCall, ToolResult,
};
use crate::json::Json;

/// Names one effect while it runs, so that a report from an abandoned one is ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EffectId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ActionState {
    /// The tool's rules are running, or holds are being claimed. Every dispatch follows directly.
    Checking,
    /// A prompt is open: an approval, or a question from the tool.
    AwaitingAnswer,
    /// Waits for an earlier write in the same message, on the same subject.
    Blocked {
        behind: usize,
    },
    /// The tool is running.
    Dispatched {
        deadline: Millis,
    },
    /// The tool started an outside job, or handed the conversation to staff.
    Pending {
        deadline: Millis,
    },
    /// A write that may or may not have happened.
    Unknown {
        since: Millis,
        /// The deadline of the dispatch or the outside job.
        deadline: Millis,
        /// When `reconcile` was last called, and when it will next be.
        reconciled: Option<(Millis, Option<Millis>)>,
    },
    Settled(Outcome),
}

/// What can happen to an action.
#[derive(Clone, Copy, Debug)]
pub enum Transition<'a> {
    Fact(&'a Fact),
    /// The action's last open prompt was resolved.
    Answered,
    /// The write that the action was blocked behind has an outcome.
    Unblocked,
    /// A restart interrupted a check or a running read.
    Restarted,
}

impl ActionState {
    /// The state that follows `transition`, and whether the lifecycle allows it. A stored fact is
    /// followed either way, since it is what happened.
    pub fn after(self, transition: Transition, at: Millis, has_written: bool) -> (Self, bool) {
        use ActionState::*;
        let (is_checking, is_running) = (self == Checking, matches!(self, Dispatched { .. }));
        let fact = match transition {
            Transition::Answered => return (Checking, self == AwaitingAnswer),
            Transition::Unblocked => return (Checking, matches!(self, Blocked { .. })),
            Transition::Restarted => return (Checking, is_checking || is_running && !has_written),
            Transition::Fact(fact) => fact,
        };
        match *fact {
            Fact::Prepared { .. }
            | Fact::Edited(..)
            | Fact::Claiming { .. }
            | Fact::Claimed { .. }
            | Fact::Reserving(..)
            | Fact::OverQuota(..) => (self, is_checking),
            Fact::Blocked { behind, .. } => (Blocked { behind }, is_checking),
            Fact::Prompted { .. } => (AwaitingAnswer, is_checking || self == AwaitingAnswer),
            // The central promise: a write is dispatched at most once.
            Fact::Dispatched { deadline, .. } => {
                (Dispatched { deadline }, is_checking && !has_written)
            }
            Fact::Paused { .. } => (Checking, is_running && !has_written),
            Fact::Pending { deadline, .. } => (Pending { deadline }, is_running),
            Fact::Handoff { step: HandoffStep::Opened(_), deadline, .. } => {
                (Pending { deadline }, is_running)
            }
            Fact::Handoff { deadline, .. } => {
                (Pending { deadline }, matches!(self, Pending { .. }))
            }
            Fact::Deferred { .. } => {
                (self, matches!(self, AwaitingAnswer | Blocked { .. } | Pending { .. }))
            }
            Fact::Reconciling { next_at, .. } => match self {
                Unknown { since, deadline, .. } => {
                    (Unknown { since, deadline, reconciled: Some((at, next_at)) }, true)
                }
                _ => (self, false),
            },
            Fact::Settled { ref result, .. } | Fact::SettledLate { ref result, .. } => {
                let unknown = |deadline| Unknown { since: at, deadline, reconciled: None };
                match (self, result.outcome) {
                    (Dispatched { deadline } | Pending { deadline }, Outcome::Unknown) => {
                        (unknown(deadline), has_written)
                    }
                    (_, Outcome::Unknown) => (unknown(at), false),
                    (Unknown { .. }, Outcome::Absent) => (Settled(Outcome::Absent), true),
                    (_, outcome @ (Outcome::Absent | Outcome::Waiting)) => {
                        (Settled(outcome), false)
                    }
                    // Only "absent" is a guess, which the tool's own late result may overturn.
                    (Settled(old), outcome) => (Settled(outcome), old == Outcome::Absent),
                    (_, outcome @ (Outcome::Confirmed | Outcome::Failed)) => {
                        (Settled(outcome), true)
                    }
                    (_, outcome) => (Settled(outcome), !has_written),
                }
            }
            _ => (self, true),
        }
    }
}

#[derive(Debug)]
pub struct Action {
    pub call: Rc<ToolCall>,
    /// The reply that made the call, as an index into the task's journal.
    pub reply: usize,
    pub created_at: Millis,
    state: ActionState,
    pub prepared: Option<Prepared>,
    /// One for each directory asked, oldest first.
    pub claims: Vec<Claim>,
    /// Each try at reserving its quotas. Only the last can have been spent.
    pub reservations: Vec<Rc<Reservation>>,
    pub edits: Vec<Rc<Edit>>,
    /// The last edit has yet to be followed by its terms.
    is_being_edited: bool,
    /// How often its terms changed by themselves after someone had approved them.
    pub voids: u32,
    pub was_dispatched: bool,
    pub was_blocked: bool,
    pub was_unknown: bool,
    /// The last result given to the model. The turn waits while this is None.
    pub last_result: Option<Rc<ToolResult>>,
    pub deferred: Option<Deferred>,
    pub handoff: Option<Handoff>,
    /// The action never ran, and was given the result of a write that its task inherited.
    pub is_repeat: bool,
    /// The state that the tool saved with its last round of questions.
    pub saved: Option<Json>,
    /// Answers that had no prompt: given before the task began, or refused as unanswerable.
    pub given: Vec<(String, Answer)>,
    pub rounds: u32,
    pub restarts: u32,
    /// The effect in flight, and when it times out. Not stored.
    pub effect: Option<(EffectId, Millis)>,
    /// A failed claim is not tried again before this. Not stored.
    pub retry_at: Option<Millis>,
    /// Not stored.
    pub clearance: Clearance,
    /// A reconcile is due, but waits for room under `parallelCalls`. Not stored.
    pub is_queued: bool,
    fingerprint: CachedFingerprint,
}

/// What has been found since an action's last check.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clearance {
    /// Its caller has a grant for all sessions.
    pub is_granted: bool,
    /// Its quotas had room.
    pub is_peeked: bool,
    pub is_reserved: bool,
}

/// A wait on staff or on a job, during which the turn goes on without the action.
#[derive(Debug)]
pub struct Deferred {
    /// An index into the task's journal.
    pub place: usize,
    pub role: Option<String>,
    pub expires_at: Millis,
}

/// An action's attempts to take one hold.
#[derive(Clone, Debug)]
pub struct Claim {
    pub kind: HoldKind,
    pub subject: Rc<str>,
    pub tries: u32,
    /// No try can be granted after this.
    pub not_after: Millis,
    pub granted: bool,
    /// The key of an earlier action with the same arguments that turned out absent.
    pub inherited_key: Option<String>,
}

/// Computed lazily and cached, since every pair of calls in a message is compared.
#[derive(Default)]
struct CachedFingerprint(OnceCell<Option<Fingerprint>>);

/// Hides the cache, which is not part of an action's state.
impl fmt::Debug for CachedFingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Action {
    pub fn new(call: Rc<ToolCall>, reply: usize, created_at: Millis) -> Self {
        Self {
            call,
            reply,
            created_at,
            state: ActionState::Checking,
            prepared: None,
            claims: Vec::new(),
            reservations: Vec::new(),
            edits: Vec::new(),
            is_being_edited: false,
            voids: 0,
            clearance: Clearance::default(),
            was_dispatched: false,
            was_blocked: false,
            was_unknown: false,
            last_result: None,
            deferred: None,
            handoff: None,
            is_repeat: false,
            saved: None,
            given: Vec::new(),
            rounds: 0,
            restarts: 0,
            effect: None,
            retry_at: None,
            is_queued: false,
            fingerprint: CachedFingerprint::default(),
        }
    }

    /// The only way that `state` changes. Returns whether the lifecycle allows the transition.
    pub(super) fn advance(&mut self, transition: Transition, at: Millis) -> bool {
        let is_allowed;
        (self.state, is_allowed) = self.state.after(transition, at, self.is_dispatched_write());
        if self.state != ActionState::Checking {
            self.clearance = Clearance::default();
        }
        is_allowed
    }

    /// Applies the fact at `place` in the task's journal. Returns whether the lifecycle allows it.
    pub(super) fn apply(&mut self, fact: &Fact, at: Millis, place: usize) -> bool {
        let is_allowed = self.advance(Transition::Fact(fact), at);
        match fact {
            Fact::Prepared { terms, hash, .. } => self.prepare(terms.clone(), hash.clone()),
            Fact::Edited(_, edit) => {
                self.edits.push(edit.clone());
                self.is_being_edited = true;
                self.fingerprint = CachedFingerprint::default();
                // A subject keeps idempotency keys by arguments, so it is claimed for the new ones.
                for claim in self.claims.iter_mut().filter(|it| it.kind == HoldKind::Subject) {
                    (claim.tries, claim.granted, claim.inherited_key) = (0, false, None);
                }
            }
            Fact::Reserving(_, reservation) => self.reservations.push(reservation.clone()),
            Fact::OverQuota(_, found) => {
                self.prepared.iter_mut().for_each(|it| it.excesses.extend_from_slice(found))
            }
            Fact::Blocked { .. } => self.was_blocked = true,
            Fact::Claiming { kind, subject, not_after, .. } => {
                let earlier = self.claims.extract_if(.., |claim| claim.subject == *subject);
                let tries = earlier.map(|claim| claim.tries).sum::<u32>() + 1;
                self.claims.push(Claim {
                    kind: *kind,
                    subject: subject.clone(),
                    tries,
                    not_after: *not_after,
                    granted: false,
                    inherited_key: None,
                });
            }
            Fact::Claimed { inherited_key, .. } => {
                if let Some(claim) = self.claims.last_mut() {
                    (claim.granted, claim.inherited_key) = (true, inherited_key.clone());
                }
            }
            Fact::Dispatched { .. } => self.was_dispatched = true,
            Fact::Paused { state, unanswerable, .. } => {
                self.given.extend_from_slice(unanswerable);
                self.saved.clone_from(state);
                self.rounds += 1;
            }
            Fact::Handoff { step, deadline, .. } => {
                Handoff::apply(&mut self.handoff, step, at, *deadline)
            }
            Fact::Deferred { result, role, expires_at, .. } => {
                self.last_result = Some(result.clone());
                self.deferred =
                    Some(Deferred { place, role: role.clone(), expires_at: *expires_at });
            }
            Fact::Settled { result, by, .. } | Fact::SettledLate { result, by, .. } => {
                self.is_repeat = matches!(by, Settler::Repeat(_));
                self.was_unknown |= result.outcome == Outcome::Unknown;
                self.last_result = Some(result.clone());
            }
            _ => {}
        }
        is_allowed
    }

    /// Approvals last only as long as the hash does.
    fn prepare(&mut self, terms: Rc<Terms>, hash: Rc<str>) {
        let is_edited = std::mem::take(&mut self.is_being_edited);
        let (consents, excesses) = match self.prepared.take() {
            _ if let Some(edit) = self.edits.last().filter(|_| is_edited) => {
                (Vec::from_iter(edit.consent.clone()), Vec::new())
            }
            Some(old) if old.hash == hash => (old.consents, old.excesses),
            old => {
                self.voids += u32::from(old.is_some_and(|old| !old.consents.is_empty()));
                Default::default()
            }
        };
        self.prepared = Some(Prepared { terms, hash, consents, excesses });
    }

    pub fn state(&self) -> ActionState {
        self.state
    }

    pub fn terms(&self) -> Option<&Rc<Terms>> {
        self.prepared.as_ref().map(|prepared| &prepared.terms)
    }

    /// The validated input, or the model's arguments until the check has run.
    pub fn input(&self) -> Json {
        self.terms().map_or_else(|| self.call.input(), |terms| terms.input.clone())
    }

    /// The tool's name, once the check has shown that the model did not make it up.
    pub fn tool_name(&self) -> Option<&str> {
        self.prepared.as_ref().map(|_| self.call.tool.as_str())
    }

    pub fn outcome(&self) -> Option<Outcome> {
        match self.state {
            ActionState::Unknown { .. } => Some(Outcome::Unknown),
            ActionState::Settled(outcome) => Some(outcome),
            _ => None,
        }
    }

    /// Whether the action has been dispatched, or has claimed a hold.
    pub fn has_begun(&self) -> bool {
        self.was_dispatched || !self.claims.is_empty()
    }

    /// Whether the model has a result for the call, though the action is not settled.
    pub fn is_waiting(&self) -> bool {
        self.last_result.is_some() && self.is_unsettled()
    }

    pub fn is_in_flight(&self) -> bool {
        self.state == ActionState::Checking || self.is_running()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, ActionState::Dispatched { .. })
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.state, ActionState::Blocked { .. })
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.state, ActionState::Unknown { .. })
    }

    /// Whether the action may still take effect, or has an unknown outcome.
    pub fn is_unsettled(&self) -> bool {
        !matches!(self.state, ActionState::Settled(_))
    }

    pub fn open_handoff(&self) -> Option<&Handoff> {
        self.handoff.as_ref().filter(|_| self.is_unsettled())
    }

    pub fn takes_late_result(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::Unknown | Outcome::Absent))
    }

    pub fn is_write(&self) -> bool {
        self.terms().is_some_and(|terms| terms.writes())
    }

    pub fn is_dispatched_write(&self) -> bool {
        self.was_dispatched && self.is_write()
    }

    pub fn subject(&self) -> Option<&str> {
        self.terms()?.subject.as_deref()
    }

    /// None until the action has been checked.
    fn fingerprint(&self) -> Option<&Fingerprint> {
        let terms = self.terms()?;
        let make = || Fingerprint::new(&self.call.tool, &self.call.input(), &terms.input).ok();
        self.fingerprint.0.get_or_init(make).as_ref()
    }

    pub fn is_identical(&self, other: &Self) -> bool {
        self.call.tool == other.call.tool
            && self.fingerprint().zip(other.fingerprint()).is_some_and(|(a, b)| a.matches(b))
    }
}
