//! The situations that the runs must reach between them, so that no check passes for want of a case.

use std::fmt;

use stayline::domain::{
    Ack, Answer, Approver, Cause, Ending, Fact, Finish, GrantScope, HandoffStep, Hold, ItemId,
    ItemKind, Message, Outcome, Question, ReconcileResult, Rejection, Ruling, Settler, StopCause,
    TaskState, ToolEffect, Work, text_of,
};
use stayline::engine::{Event, ToolOutcome};
use stayline::hooks::Access;

use crate::agent::{Change, Hook};
use crate::consent::{Called, Yes};
use crate::desk::Move;
use crate::erasure::Whose;
use crate::evidence::{Case, Evidence};
use crate::faults::{Mishap, Poison, WriteFault};
use crate::handoff_log::Handoff;
use crate::network::Route;
use crate::survey;
use crate::task_log::TaskLog;
use crate::trace::{Glimpse, Refused, Response, Seen, Target};

type Situation = (&'static str, fn(&Case) -> bool);

/// The world saw this.
macro_rules! seen {
    ($($pattern:tt)*) => {
        (stringify!($($pattern)*), |run| run.seen().any(|seen| matches!(seen, $($pattern)*)))
    };
}

/// One task stored each of these, in this order.
macro_rules! stored {
    ($($pattern:pat $(if $guard:expr)?),+) => {
        (stringify!($($pattern $(if $guard)?),+), |run| run.tasks().any(|task| {
            let mut facts = task.facts();
            $(facts.any(|fact| matches!(fact, $pattern $(if $guard)?)))&&+
        }))
    };
}

macro_rules! struck {
    ($($mishap:tt)*) => {
        seen!(Seen::Struck(Mishap::$($mishap)*))
    };
}

/// A decision was answered with this status.
macro_rules! told {
    ($status:literal) => {
        seen!(Seen::Decided { particulars, .. } if particulars.status() == Some($status))
    };
}

/// A protocol showed a task in this state.
macro_rules! shown {
    ($protocol:ident, $state:literal) => {
        seen!(Seen::$protocol(_, Some(it)) if it.state == $state)
    };
}

const SITUATIONS: [&[Situation]; 7] =
    [FAULTS, OVER_MCP, OVER_A2A, IN_CHAT, IN_THE_ENGINE, UNDER_CONTROLS, AT_THE_DESK];

const FAULTS: &[Situation] = &[
    seen!(Seen::Fault(WriteFault::CrashBefore)),
    seen!(Seen::Fault(WriteFault::CrashAfter)),
    seen!(Seen::Fault(WriteFault::Lost)),
    seen!(Seen::Fault(WriteFault::InDoubt)),
    seen!(Seen::Fault(WriteFault::Full)),
    seen!(Seen::DirectoryFault(WriteFault::CrashBefore)),
    seen!(Seen::DirectoryFault(WriteFault::CrashAfter)),
    seen!(Seen::DirectoryFault(WriteFault::Lost)),
    seen!(Seen::DirectoryFault(WriteFault::InDoubt)),
    seen!(Seen::DirectoryFault(WriteFault::Full)),
    struck!(Kill),
    struck!(Poisoned(Poison::Model)),
    struck!(Poisoned(Poison::Check)),
    struck!(Poisoned(Poison::Tool)),
    struck!(Poisoned(Poison::Reconcile)),
    struck!(Poisoned(Poison::Hook)),
    struck!(LateAlarm),
    struck!(RepeatedAlarm),
    struck!(SyncFails),
    struck!(AccessDenied),
    struck!(DirectoryDown),
    struck!(Lost(Route::Claim)),
    struck!(Lost(Route::Directory)),
    struck!(Lost(Route::Hook)),
    struck!(Lost(Route::Push)),
    struck!(AnswerLost(Route::Claim)),
    struck!(AnswerLost(Route::Directory)),
    struck!(AnswerLost(Route::Hook)),
    struck!(AnswerLost(Route::Push)),
    struck!(Repeated(Route::Claim)),
    struck!(Repeated(Route::Directory)),
    struck!(Repeated(Route::Hook)),
    struck!(Repeated(Route::Push)),
    struck!(Late(Route::Claim)),
    struck!(Late(Route::Directory)),
    struck!(Late(Route::Hook)),
    struck!(Late(Route::Push)),
    struck!(Deployed(Change::Version)),
    struck!(Deployed(Change::Effect)),
    struck!(Deployed(Change::Approver)),
    struck!(Deployed(Change::Window)),
    struck!(Deployed(Change::Removal)),
    struck!(ModelStalls),
    struck!(ModelDies),
    struck!(ModelGarblesArguments),
    struck!(ModelInventsTool),
    struck!(ModelLiesAboutUsage),
    struck!(ModelSaysNothing),
    struck!(WindowIsSmaller),
    struck!(TabooRefused),
    struck!(SummaryFails),
    struck!(CheckHangs),
    struck!(CheckThrows),
    struck!(ToolHangs),
    struck!(ToolThrows),
    struck!(ToolLies),
    struck!(ReconcileHangs),
    struck!(ReconcileLies),
    ("a disk is still full when the clients have left", |run| any_session(run, stays_full)),
    ("a crash loop uses up a read's attempts", |run| {
        run.tasks().flat_map(TaskLog::facts).any(|fact| {
            matches!(fact, Fact::Settled { result, .. } if text_of(&result.parts).contains("each time"))
        })
    }),
    seen!(Seen::Rang { for_nothing: true }),
];

const OVER_MCP: &[Situation] = &[
    shown!(ShownOverMcp, "working"),
    shown!(ShownOverMcp, "input_required"),
    shown!(ShownOverMcp, "cancelled"),
    seen!(Seen::ShownOverMcp(_, None)),
    seen!(Seen::ShownOverMcp(_, Some(Glimpse { text: Some(_), is_error: false, .. }))),
    seen!(Seen::ShownOverMcp(_, Some(Glimpse { text: Some(it), .. })) if it.contains("outcome is unknown")),
    seen!(Seen::ShownOverMcp(_, Some(Glimpse { text: Some(it), .. })) if it.contains("already been dispatched")),
    seen!(Seen::Pried(told) if told == "unknown task"),
    seen!(Seen::RanInGateway(_)),
    seen!(Seen::Admitted { request, response: Response::Ok(it), .. } if it.repeated && request.key.is_none()),
    seen!(Seen::Admitted { request, response: Response::Ok(it), .. } if it.repeated && request.key.is_some()),
    seen!(Seen::Admitted { response: Response::Refused(Refused::KeyReused), .. }),
    seen!(Seen::Admitted { response: Response::Refused(Refused::NotFound), .. }),
    seen!(Seen::Admitted { response: Response::Refused(Refused::OtherContext(_)), .. }),
    seen!(Seen::Admitted { request, response: Response::Ok(it), .. } if it.repeated && request.is_padded),
    seen!(Seen::Admitted { response: Response::InDoubt, .. }),
    seen!(Seen::Surveyed(it) if it.inboxes.iter().flat_map(|(_, all)| all).any(|it| it.role.is_none())),
    stored!(Fact::Called(direct) if direct.state.is_some(), Fact::Dispatched { .. }),
    stored!(
        Fact::Called(_),
        Fact::Resolved { answer: Answer::Allow(_), .. },
        Fact::Dispatched { .. }
    ),
    stored!(Fact::Called(_), Fact::Resolved { answer: Answer::Given { .. }, .. }),
    stored!(Fact::Called(_), Fact::Resolved { answer: Answer::Response(_), by: Some(_), .. }),
    stored!(Fact::Called(_), Fact::Paused { unanswerable, .. } if !unanswerable.is_empty()),
    stored!(Fact::Called(_), Fact::CancelRequested, Fact::Ended(Ending::Completed)),
    stored!(Fact::Called(_), Fact::Ended(Ending::Stopped(_)), Fact::SettledLate { .. }),
    stored!(Fact::Called(_), Fact::Erased),
    stored!(Fact::Accepted(it) if it.options.standalone, Fact::Checkpointed { .. }, Fact::UserMessage(_)),
    ("the first of two identical calls expires alone", |run| any_session(run, expires_alone)),
];

const OVER_A2A: &[Situation] = &[
    shown!(ShownOverA2a, "SUBMITTED"),
    shown!(ShownOverA2a, "WORKING"),
    shown!(ShownOverA2a, "INPUT_REQUIRED"),
    shown!(ShownOverA2a, "AUTH_REQUIRED"),
    shown!(ShownOverA2a, "COMPLETED"),
    shown!(ShownOverA2a, "FAILED"),
    shown!(ShownOverA2a, "CANCELED"),
    seen!(Seen::ShownOverA2a(_, None)),
    seen!(Seen::Pried(told) if told == "no such task"),
    seen!(Seen::Submitted { text, response: Response::Ok(it), .. } if it.repeated && text.contains("A2A")),
    seen!(Seen::Configured { token: None, is_in_doubt: false, .. }),
    seen!(Seen::Configured { is_in_doubt: true, .. }),
    seen!(Seen::PushTaken(it) if it.glimpse.state == "INPUT_REQUIRED"),
    seen!(Seen::PushTaken(it) if it.glimpse.state == "COMPLETED"),
    seen!(Seen::Surveyed(it) if it.lists.iter().any(|lists| lists.tasks.len() > survey::PAGE)),
    seen!(Seen::Surveyed(it) if it.lists.iter().flat_map(|it| &it.tasks).any(|it| !it.stage.is_final())),
    stored!(
        Fact::FollowedUp { .. },
        Fact::Resolved { answer: Answer::Allow(_), .. },
        Fact::Dispatched { .. }
    ),
    stored!(Fact::FollowedUp { .. }, Fact::Resolved { answer: Answer::Given { .. }, .. }),
    stored!(Fact::Unattended, Fact::Resolved { answer: Answer::Deny, by: None, .. }),
];

const IN_CHAT: &[Situation] = &[
    seen!(Seen::Said { response: Response::Ok(it), .. } if it.repeated),
    seen!(Seen::Said { response: Response::Refused(Refused::QueueFull), .. }),
    seen!(Seen::Said { sent, response: Response::InDoubt, .. } if sent.edits.is_some()),
    seen!(Seen::Said { sent, response: Response::Ok(it), .. } if sent.regenerate && it.queued),
    seen!(Seen::ShownInChat { glimpse, .. } if glimpse.state == "stop"),
    seen!(Seen::ShownInChat { glimpse, .. } if glimpse.state == "abort"),
    seen!(Seen::ShownInChat { glimpse, .. } if glimpse.state == "error"),
    seen!(Seen::ShownInChat { glimpse, .. } if glimpse.state == "cut"),
    seen!(Seen::ShownInChat { glimpse, .. } if glimpse.state == "tool-calls"),
    seen!(Seen::ShownInChat { turn: 1.., .. }),
    seen!(Seen::Transcript(messages, _) if messages.len() > 3),
    stored!(Fact::Accepted(it) if it.options.exclusive, Fact::Resolved { answer: Answer::Allow(_), .. }),
    stored!(Fact::Accepted(it) if it.options.exclusive, Fact::Prompted { .. }, Fact::Unattended, Fact::Resolved { answer: Answer::Deny, by: None, .. }),
    stored!(Fact::Checkpointed { checkpoint: it, .. } if !it.discarded.is_empty() && !it.writes.is_empty(), Fact::UserMessage(_)),
    stored!(Fact::Checkpointed { checkpoint: it, .. } if !it.discarded.is_empty() && it.summary.is_some(), Fact::UserMessage(_)),
];

const IN_THE_ENGINE: &[Situation] = &[
    seen!(Seen::Submitted { response: Response::Refused(Refused::Forbidden), .. }),
    stored!(Fact::Resolved { answer: Answer::Allow(_), .. }, Fact::Prepared { terms, .. } if terms.approver == Approver::Refused("The user may not do this.".into())),
    stored!(Fact::Reporting(_), Fact::Relayed(0), Fact::Replied(_)),
    stored!(Fact::Inherited(_), Fact::Settled { by: Settler::Repeat(_), .. }),
    stored!(Fact::Settled { result, .. } if text_of(&result.parts).contains("is identical")),
    stored!(Fact::Settled { result, .. } if text_of(&result.parts).contains("approvals that wait")),
    stored!(Fact::Blocked { action: 1, .. }, Fact::Dispatched { action: 1, .. }),
    stored!(Fact::Blocked { action: 1, .. }, Fact::Deferred { action: 1, .. }),
    seen!(Seen::Submitted { response: Response::Refused(Refused::Busy), .. }),
    seen!(Seen::Submitted { response: Response::Refused(Refused::QueueFull), .. }),
    seen!(Seen::Submitted { response: Response::Refused(Refused::KeyReused), .. }),
    seen!(Seen::Answered { response: Response::Refused(Refused::Unfit), .. }),
    seen!(Seen::Answered { response: Response::Refused(Refused::NotOpen), .. }),
    seen!(Seen::Answered { answer: Answer::Allow(_), response: Response::InDoubt, .. }),
    seen!(Seen::Canceled { target: Target::Queue, tasks } if !tasks.is_empty()),
    seen!(Seen::Polled { response: Response::Ok((it, _)), .. } if it.state == TaskState::Completed),
    seen!(Seen::Polled { response: Response::Ok((it, _)), .. } if it.state == TaskState::AwaitingApproval),
    seen!(Seen::Polled { response: Response::Ok((it, _)), .. } if it.state == TaskState::CancelRequested),
    seen!(Seen::Polled { response: Response::Refused(Refused::NotFound), .. }),
    seen!(Seen::Impersonated {
        is_answer: true,
        response: Response::Refused(Refused::NotFound),
        ..
    }),
    seen!(Seen::Impersonated {
        is_answer: false,
        response: Response::Refused(Refused::NotFound),
        ..
    }),
    seen!(Seen::Evicted { before, .. } if before.contains("OpenPrompt")),
    seen!(Seen::Evicted { before, .. } if before.contains("BackingOff")),
    seen!(Seen::ModelAsked { request, .. } if matches!(&request.messages[0], Message::Note(note, _) if note.contains("already made"))),
    seen!(Seen::ToolCalled { tool, .. } if tool.effect == ToolEffect::Write && matches!(tool.approver, Approver::Role(_))),
    seen!(Seen::ToolCalled { run, .. } if run.answers.iter().any(|(_, it)| matches!(it, Answer::Given { .. }))),
    seen!(Seen::Read { event: Event::Superseded, .. }),
    seen!(Seen::Read { event: Event::Prompted(_), .. }),
    seen!(Seen::ReaderResumed { response: Response::Ok(()), .. }),
    seen!(Seen::ReaderResumed { response: Response::Refused(_), .. }),
    seen!(Seen::Read { event: Event::Waiting { .. }, .. }),
    seen!(Seen::Decided {
        ruling: Ruling::Approval { approved: false, .. },
        response: Response::Ok(()),
        ..
    }),
    seen!(Seen::Decided { ruling: Ruling::Approval { .. }, response: Response::InDoubt, .. }),
    seen!(Seen::Decided {
        item: ItemId::Approval(_),
        response: Response::Refused(Refused::NotFound),
        ..
    }),
    seen!(Seen::Decided {
        item: ItemId::Unknown(_),
        response: Response::Refused(Refused::NotFound),
        ..
    }),
    seen!(Seen::Decided { response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("preparedHash")),
    seen!(Seen::Decided { response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("expired")),
    seen!(Seen::Decided { response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("decided otherwise")),
    seen!(Seen::Decided { response: Response::Refused(Refused::TooSoon), .. }),
    seen!(Seen::Decided { response: Response::Refused(Refused::Unfit), .. }),
    seen!(Seen::JobSettled { response: Response::Refused(Refused::NotFound), .. }),
    seen!(Seen::JobSettled { response: Response::Refused(Refused::Conflict(_)), .. }),
    seen!(Seen::Claimed { hold: Hold::Taken, .. }),
    seen!(Seen::Claimed { hold: Hold::Undecided, .. }),
    seen!(Seen::Used { access: Access::Read, was_allowed: true, .. }),
    seen!(Seen::Used { access: Access::Cancel, was_allowed: true, .. }),
    seen!(Seen::Used { access: Access::Input, was_allowed: true, .. }),
    seen!(Seen::Used { access: Access::Wake, was_allowed: true, .. }),
    seen!(Seen::Ack(Ack::Failed)),
    seen!(Seen::Ack(Ack::Erased { .. })),
    seen!(Seen::Hooked(event) if event.kind == "outcome.settled" && event.item.is_none()),
    seen!(Seen::Revoked { tool: Some(_), .. }),
    seen!(Seen::ErasureEnded(Whose { actor: None, .. }, _)),
    seen!(Seen::ErasureEnded(Whose { actor: Some(_), .. }, remnants) if !remnants.is_empty()),
    seen!(Seen::Surveyed(it) if it.inboxes.iter().flat_map(|(_, all)| all).any(|it| it.kind == ItemKind::Approval)),
    seen!(Seen::Surveyed(it) if it.inboxes.iter().flat_map(|(_, all)| all).any(|it| it.tool_args.is_none())),
    seen!(Seen::Surveyed(it) if it.sessions.iter().any(|it| it.archived > 0 && !it.has_tables)),
    seen!(Seen::Surveyed(it) if it.sessions.iter().any(|it| it.has_name && it.tasks[0].deleted.is_some())),
    stored!(Fact::Queued(_), Fact::TurnBegan, Fact::Ended(Ending::Completed)),
    stored!(Fact::Restarted, Fact::Ended(Ending::Completed)),
    stored!(Fact::Ended(Ending::Failed(Cause::Restarts))),
    stored!(Fact::Ended(Ending::Failed(Cause::Context))),
    stored!(Fact::Ended(Ending::Failed(Cause::Silence))),
    stored!(Fact::NotCompacted(_), Fact::Ended(Ending::Completed)),
    stored!(Fact::Trying(_), Fact::Ended(Ending::Failed(Cause::Rejected))),
    stored!(Fact::Trying(it) if it.omissions > 0, Fact::Ended(Ending::Completed)),
    stored!(Fact::Checkpointed { .. }, Fact::Ended(Ending::Failed(Cause::Filtered))),
    stored!(
        Fact::AttemptFailed { cause: Cause::Rejected, .. },
        Fact::Compacting(_),
        Fact::Ended(Ending::Completed)
    ),
    stored!(Fact::Ended(Ending::Stopped(StopCause::ModelCalls))),
    stored!(Fact::Ended(Ending::Stopped(StopCause::Tokens))),
    stored!(Fact::AttemptFailed { .. }, Fact::Ended(Ending::Completed)),
    stored!(Fact::Replied(reply) if reply.finish == Finish::Interrupted, Fact::CancelRequested),
    stored!(
        Fact::UserMessage(_),
        Fact::Compacting(_),
        Fact::Restarted,
        Fact::Ended(Ending::Completed)
    ),
    stored!(Fact::Accepted(it) if it.work == Work::Compact, Fact::Ended(Ending::Completed)),
    stored!(Fact::Accepted(it) if it.work == Work::Clear),
    stored!(Fact::Resolved { answer: Answer::Allow(GrantScope::Session), .. }),
    stored!(
        Fact::Resolved { answer: Answer::Allow(_), .. },
        Fact::Restarted,
        Fact::Dispatched { .. }
    ),
    stored!(Fact::Settled { result, .. } if result.outcome == Outcome::Invalid),
    stored!(Fact::Settled { result, .. } if result.outcome == Outcome::Failed && result.wrote.is_some()),
    stored!(Fact::Restarted, Fact::Settled { result, .. } if result.outcome == Outcome::Unknown),
    stored!(Fact::CancelRequested, Fact::Settled { result, .. } if result.outcome == Outcome::Confirmed),
    stored!(Fact::Ended(_), Fact::SettledLate { .. }),
    stored!(Fact::Resolved { answer: Answer::Allow(GrantScope::Project), .. }),
    stored!(
        Fact::Deferred { role: Some(_), .. },
        Fact::Dispatched { .. },
        Fact::Resumed(_),
        Fact::Ended(Ending::Completed)
    ),
    stored!(Fact::Deferred { .. }, Fact::TurnEnded { .. }, Fact::CancelRequested),
    stored!(Fact::Resumed(_), Fact::Restarted),
    stored!(Fact::Resumed(_), Fact::Resumed(_)),
    stored!(Fact::Claimed { inherited_key: Some(_), .. }, Fact::Dispatched { .. }),
    stored!(Fact::Settled { result, .. } if text_of(&result.parts).contains("waitingActions")),
    stored!(Fact::Settled { result, .. } if text_of(&result.parts).contains("could not make sure")),
    stored!(Fact::Settled { by: Settler::Host { .. }, .. }),
    stored!(Fact::Pending { .. }, Fact::SettledLate { by: Settler::Host { .. }, .. }),
    stored!(Fact::Pending { .. }, Fact::SettledLate { result, .. } if result.outcome == Outcome::Unknown),
    stored!(Fact::SettledLate { result, by: Settler::Reconcile, .. } if result.outcome == Outcome::Confirmed),
    stored!(Fact::SettledLate { result, by: Settler::Reconcile, .. } if result.outcome == Outcome::Absent),
    stored!(Fact::SettledLate { result, by: Settler::Operator { .. }, .. } if result.outcome == Outcome::Confirmed),
    stored!(Fact::SettledLate { result, by: Settler::Operator { .. }, .. } if result.outcome == Outcome::Absent),
    stored!(Fact::Reconciling { next_at: None, .. }),
    stored!(Fact::Erased),
    ("a late result overturns an absent outcome", |run| run.tasks().any(has_overturned_outcome)),
    ("a deploy voids a role's approval", |run| run.tasks().any(|task| is_asked_twice(task, true))),
    ("reconcile finds nothing within the grace period", |run| any_session(run, absent_too_soon)),
    ("a job is settled before its tool returns", |run| any_session(run, job_outruns_its_tool)),
    ("a job is settled twice", |run| any_session(run, job_is_settled_twice)),
    ("a claim arrives after its action was settled", |run| any_session(run, claim_comes_late)),
    ("a grant for all sessions spares a prompt", |run| any_session(run, grant_spares_prompt)),
    ("a write ends after its session was deleted", |run| any_session(run, write_outlives_session)),
    ("onEvent hears the same thing twice", |run| any_session(run, event_is_repeated)),
    ("onEvent is given up on", |run| any_session(run, hook_never_answers)),
    ("a retried key finds the task of a request that was never answered", |run| {
        any_session(run, retried_in_doubt)
    }),
    ("a message is canceled in the queue", |run| run.tasks().any(is_canceled_in_queue)),
    ("a prompt expires", |run| run.tasks().any(has_expired_prompt)),
    ("a deploy voids an approval", |run| run.tasks().any(|task| is_asked_twice(task, false))),
    ("a read runs again after a crash", |run| any_session(run, read_runs_again)),
    ("the alarm alone recovers a turn", |run| any_session(run, alarm_recovers)),
];

const UNDER_CONTROLS: &[Situation] = &[
    struck!(Lost(Route::Meters)),
    struck!(AnswerLost(Route::Meters)),
    struck!(Repeated(Route::Meters)),
    struck!(Late(Route::Meters)),
    told!("checking"),
    told!("waiting"),
    told!("dispatched"),
    told!("denied"),
    told!("void"),
    told!("rejected"),
    told!("settled"),
    told!("preempted"),
    seen!(Seen::Decided { response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("someone else")),
    seen!(Seen::Decided { response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("other arguments")),
    seen!(Seen::Decided { response: Response::Refused(Refused::Unfit), particulars, .. } if particulars.edit.is_some()),
    seen!(Seen::Decided { response: Response::InDoubt, particulars, .. } if particulars.edit.is_some()),
    seen!(Seen::Decided { particulars, .. } if particulars.shown.changes.iter().any(|it| it.of == "fact")),
    seen!(Seen::Decided { particulars, .. } if particulars.shown.changes.iter().any(|it| it.of == "argument")),
    seen!(Seen::Hooked(event) if event.kind == "approval.escalated"),
    seen!(Seen::ModelAsked { request, .. } if request.messages.iter().any(|it| matches!(it, Message::Note(note, _) if note.contains("An approver changed")))),
    seen!(Seen::Surveyed(it) if it.meters.iter().any(|row| row.unit == "amount" && row.amount > 0)),
    seen!(Seen::Surveyed(it) if it.meters.iter().any(|row| row.unit == "amount" && row.amount == 0)),
    seen!(Seen::Surveyed(it) if it.meters.iter().any(|row| row.unit == "microdollars")),
    stored!(Fact::Seconded(..), Fact::Resolved { answer: Answer::Deny, by: Some(_), .. }),
    stored!(Fact::Seconded(..), Fact::CancelRequested),
    stored!(
        Fact::Prompted { step: 1.., .. },
        Fact::SettledLate { by: Settler::Rule(Rejection::Expired), .. }
    ),
    stored!(Fact::Edited(_, edit) if edit.consent.is_none()),
    stored!(Fact::Edited(..), Fact::Restarted, Fact::Dispatched { .. }),
    stored!(
        Fact::Settled { by: Settler::Rule(Rejection::Void), .. }
            | Fact::SettledLate { by: Settler::Rule(Rejection::Void), .. }
    ),
    stored!(Fact::Settled { by: Settler::Rule(Rejection::OverQuota), .. }),
    stored!(Fact::Reserving(..), Fact::OverQuota(..), Fact::Prompted { .. }),
    stored!(Fact::Reserving(..), Fact::Restarted, Fact::Reserving(..), Fact::Dispatched { .. }),
    stored!(
        Fact::Reserving(..),
        Fact::CancelRequested,
        Fact::Settled { by: Settler::Rule(_), .. } | Fact::SettledLate { by: Settler::Rule(_), .. }
    ),
    stored!(Fact::Reserving(..), Fact::SettledLate { result, .. } if result.outcome == Outcome::Absent),
    stored!(Fact::Ended(Ending::Stopped(StopCause::Budget))),
    stored!(Fact::Compacting(_), Fact::Ended(Ending::Stopped(StopCause::Budget))),
    stored!(Fact::AttemptFailed { cause: Cause::Meters, .. }, Fact::Replied(_)),
    ("the caller and then a role approve a write", |run| {
        any_call(run, |call| {
            is_approved(call, |yes| yes.prompt.step == 0 && yes.prompt.question.role().is_none())
                && is_approved(call, |yes| yes.prompt.step == 1)
        })
    }),
    ("a write runs on two approvals of one step", |run| {
        any_call(run, |call| {
            is_approved(call, |yes| call.task.seconders(yes.prompt.id).count() > 0)
        })
    }),
    ("a second role approves a write", |run| {
        any_call(run, |call| {
            is_approved(call, |yes| {
                yes.by.actor_id == "olga"
                    && yes.prompt.question.role() == Some("staff")
                    && call.task.escalation(yes.prompt.id).is_some()
            })
        })
    }),
    ("a write runs as staff edited it", |run| {
        any_call(run, |call| {
            is_approved(call, |yes| yes.is_edit && yes.prompt.question.role().is_some())
        })
    }),
    ("a write runs as its caller edited it", |run| {
        any_call(run, |call| {
            is_approved(call, |yes| yes.is_edit && yes.prompt.question.role().is_none())
        })
    }),
    ("a write runs after its facts have changed", |run| {
        any_call(run, |call| {
            let facts = Vec::from_iter(
                call.yeses().into_iter().filter_map(|yes| Some(&yes.preview?.facts)),
            );
            facts.first() != facts.last()
        })
    }),
    ("a role approves a write past its quota", |run| {
        any_call(run, |call| is_approved(call, |yes| !yes.over_quota.is_empty()))
    }),
];

const AT_THE_DESK: &[Situation] = &[
    seen!(Seen::Handled { sent: Move::Claim, response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("someone else")),
    seen!(Seen::Handled { sent: Move::Say(_), response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("someone else")),
    seen!(Seen::Handled { sent: Move::Say(_), response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("claim this")),
    seen!(Seen::Handled { sent: Move::Say(_), response: Response::Refused(Refused::Conflict(why)), .. } if why.contains("back with the agent")),
    seen!(Seen::Handled { sent: Move::Say(_), response: Response::Refused(Refused::Busy), .. }),
    seen!(Seen::Handled { response: Response::Refused(Refused::NotFound), .. }),
    seen!(Seen::Handled { sent: Move::Claim, response: Response::InDoubt, .. }),
    seen!(Seen::Handled { sent: Move::Say(_), response: Response::InDoubt, .. }),
    seen!(Seen::Handled { sent: Move::Release, response: Response::InDoubt, .. }),
    seen!(Seen::Briefed { shown, .. } if shown.iter().any(|(_, author)| author.is_some())),
    seen!(Seen::Appended { response: Response::InDoubt, .. }),
    seen!(Seen::Appended { response: Response::Refused(Refused::Forbidden), .. }),
    seen!(Seen::Said { response: Response::Refused(Refused::Conflict(_)), .. }),
    seen!(Seen::Read { event: Event::Posted(_), .. }),
    seen!(Seen::Hooked(event) if event.kind == "handoff.message"),
    seen!(Seen::Surveyed(it) if it.inboxes.iter().flat_map(|(_, all)| all).any(|it| it.claimed_by.is_some())),
    seen!(Seen::Surveyed(it) if it.inboxes.iter().flat_map(|(_, all)| all).any(|it| it.unanswered > Some(0))),
    stored!(Fact::Queued(it) if it.byline.is_some(), Fact::Ended(Ending::Completed)),
    stored!(
        Fact::Handoff { step: HandoffStep::Returned, .. },
        Fact::Handoff { step: HandoffStep::Claimed(_), .. }
    ),
    stored!(Fact::Handoff { step: HandoffStep::Claimed(_), .. }, Fact::CancelRequested),
    stored!(
        Fact::Deferred { .. },
        Fact::Dispatched { .. },
        Fact::Handoff { step: HandoffStep::Opened(_), .. }
    ),
    stored!(Fact::Settled { result, .. } if text_of(&result.parts).contains("with staff already")),
    stored!(Fact::Settled { result, .. } if text_of(&result.parts).contains("no conversation")),
    stored!(Fact::Settled { result, .. } if text_of(&result.parts).contains("too late to hand off")),
    stored!(Fact::Deferred { result, .. } if text_of(&result.parts).contains("waits for the user")),
    ("staff have the last word", |run| any_handoff(run, Evidence::is_dealt_with)),
    ("staff leave a message unanswered", |run| {
        any_handoff(run, |session, it| {
            it.releaser().is_some() && it.task.posts().count() > 0 && !session.is_dealt_with(it)
        })
    }),
    ("a handoff lapses after staff have spoken", |run| {
        any_handoff(run, |_, it| it.has_lapsed() && it.task.posts().count() > 0)
    }),
    ("a session is deleted while staff have it", |run| {
        any_handoff(run, |_, it| it.closed.is_none() && it.holder_at(u64::MAX).is_some())
    }),
    ("a write is approved and runs while staff have the conversation", |run| {
        any_handoff(run, |session, it| {
            session.during(it).iter().any(|(task, record)| {
                matches!(record.fact, Fact::Dispatched { action, .. }
                    if task.is_write(task.action_id(action))
                        && task.prompts().any(|it| it.action.index == action))
            })
        })
    }),
    ("a process dies while staff have the conversation", |run| {
        any_handoff(run, |session, handoff| {
            let mut crashes = session.trace.iter().filter(|it| matches!(it.seen, Seen::Crashed));
            crashes
                .any(|it| handoff.is_open_at(it.stored) && handoff.holder_at(it.stored).is_some())
        })
    }),
    ("staff repeat a message that was stored", |run| {
        repeats(run.seen().filter_map(|seen| match seen {
            Seen::Handled { sent: Move::Say(text), response: Response::Ok(()), .. } => Some(text),
            _ => None,
        }))
    }),
    ("the application repeats what it has appended", |run| {
        repeats(run.seen().filter_map(|seen| match seen {
            Seen::Appended { batch, response: Response::Ok(()), .. } => Some(&batch.posts),
            _ => None,
        }))
    }),
];

/// A situation that fewer runs reach is at risk of being missed when a change reshuffles them.
const OFTEN: u32 = 5;

pub struct Coverage {
    /// The situations that have not been reached often, and how many runs have.
    rare: Vec<(Situation, u32)>,
    runs: usize,
    crashes: usize,
}

impl Coverage {
    pub fn new() -> Self {
        let rare = SITUATIONS.concat().into_iter().map(|situation| (situation, 0)).collect();
        Self { rare, runs: 0, crashes: 0 }
    }

    pub fn add(&mut self, run: &Case) {
        self.rare.retain_mut(|((_, is_reached), runs)| {
            *runs += u32::from(is_reached(run));
            *runs < OFTEN
        });
        self.runs += 1;
        let is_crash = |seen: &&Seen| {
            use WriteFault::{CrashAfter, CrashBefore};
            matches!(seen, Seen::Crashed | Seen::DirectoryFault(CrashBefore | CrashAfter))
        };
        self.crashes += run.seen().filter(is_crash).count();
    }

    pub fn print_rare(&self) {
        for ((name, _), runs) in &self.rare {
            println!("reached by {runs} runs: {name}");
        }
    }

    pub fn assert_complete(&self) {
        self.print_rare();
        assert_eq!(self.unreached(), 0, "some situations were never reached");
    }

    fn unreached(&self) -> usize {
        self.rare.iter().filter(|(_, runs)| *runs == 0).count()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { runs, crashes, .. }, all) = (self, SITUATIONS.concat().len());
        write!(f, "{runs} runs, {crashes} crashes, {} of {all} situations", all - self.unreached())
    }
}

fn any_session(run: &Case, reached: fn(&Evidence) -> bool) -> bool {
    run.sessions.iter().any(reached)
}

fn any_call(run: &Case, reached: fn(Called) -> bool) -> bool {
    run.sessions.iter().flat_map(Evidence::calls).any(reached)
}

fn any_handoff(run: &Case, reached: fn(&Evidence, Handoff) -> bool) -> bool {
    run.sessions.iter().any(|session| session.handoffs().any(|it| reached(session, it)))
}

fn is_approved(call: Called, test: impl Fn(&Yes) -> bool) -> bool {
    call.yeses().iter().any(test)
}

fn stays_full(run: &Evidence) -> bool {
    let mut deserted = run.seen().skip_while(|seen| !matches!(seen, Seen::Deserted));
    deserted.any(|seen| matches!(seen, Seen::Fault(WriteFault::Full)))
}

fn expires_alone(run: &Evidence) -> bool {
    let overlap = |pair: &[TaskLog]| pair[0].deleted > Some(pair[1].first());
    run.seat.is_standalone()
        && run.tasks.windows(2).any(|it| overlap(it) && it[0].deleted < it[1].deleted)
}

fn retried_in_doubt(run: &Evidence) -> bool {
    run.trace.iter().any(|first| {
        let Seen::Submitted { text, response: Response::InDoubt, .. } = &first.seen else {
            return false;
        };
        run.trace.iter().any(|retry| {
            matches!(&retry.seen, Seen::Submitted { text: again, response: Response::Ok(it), .. }
                if again == text && retry.order > first.order && run.task(it.task).first() == first.stored)
        })
    })
}

fn is_canceled_in_queue(task: &TaskLog) -> bool {
    task.began().is_none() && task.ending() == Some(Ending::Canceled)
}

fn has_expired_prompt(task: &TaskLog) -> bool {
    task.prompts().any(|prompt| task.resolutions(prompt.id).any(|it| it.at >= prompt.expires_at))
}

fn is_asked_twice(task: &TaskLog, of_a_role: bool) -> bool {
    task.actions().any(|(id, ..)| {
        let questions = task.prompts().filter(|it| it.action == id).map(|it| it.question);
        let approvals = questions.filter(|question| !matches!(question, Question::Ask { .. }));
        approvals.filter(|question| question.role().is_some() == of_a_role).count() > 1
    })
}

fn has_overturned_outcome(task: &TaskLog) -> bool {
    task.actions().any(|(id, ..)| task.settlements(id).count() == 3)
}

fn absent_too_soon(run: &Evidence) -> bool {
    run.trace.iter().any(|it| {
        matches!(it.seen, Seen::Reconciled { action, result: ReconcileResult::Absent, .. }
            if run.task(action.task).outcome_by(action, it.stored) == Some(Outcome::Unknown))
    })
}

fn job_outruns_its_tool(run: &Evidence) -> bool {
    run.seen().any(|seen| {
        matches!(seen, Seen::ToolReported { action, ran: ToolOutcome::Pending { .. }, .. }
        if run.task(action.task).about(*action).any(|record| {
            matches!(record.fact, Fact::Settled { by: Settler::Host { .. }, .. })
        }))
    })
}

fn job_is_settled_twice(run: &Evidence) -> bool {
    repeats(run.seen().filter_map(|seen| match seen {
        Seen::JobSettled { action, response: Response::Ok(()), .. } => Some(action),
        _ => None,
    }))
}

fn claim_comes_late(run: &Evidence) -> bool {
    run.trace.iter().any(|it| {
        matches!(it.seen, Seen::Claimed { action, .. }
            if run.task(action.task).outcome_by(action, it.stored) == Some(Outcome::Confirmed))
    })
}

fn grant_spares_prompt(evidence: &Evidence) -> bool {
    let grants_here = |seen: &&Seen| {
        matches!(seen, Seen::Answered { answer: Answer::Allow(GrantScope::Session), .. })
    };
    evidence.seen().take_while(|seen| !grants_here(seen)).any(|seen| {
        matches!(seen, Seen::ToolCalled { run, tool, .. } if tool.approver == Approver::Caller
            && evidence.task(run.action.task).prompts().all(|it| it.action != run.action))
    })
}

fn write_outlives_session(run: &Evidence) -> bool {
    run.trace.iter().any(|it| {
        matches!(it.seen, Seen::ToolReported { action, ran: ToolOutcome::Returned(_), .. }
            if run.task(action.task).is_deleted_by(it.stored) && run.task(action.task).is_write(action))
    })
}

fn event_is_repeated(run: &Evidence) -> bool {
    repeats(run.seen().filter_map(|seen| match seen {
        Seen::Hooked(event) => Some(&event.id),
        _ => None,
    }))
}

fn hook_never_answers(run: &Evidence) -> bool {
    let waited = |task: &TaskLog| task.facts().any(|fact| matches!(fact, Fact::Deferred { .. }));
    run.hook == Hook::Broken && run.tasks.iter().any(waited)
}

/// Whether any item comes twice in a row.
fn repeats(items: impl Iterator<Item: PartialEq>) -> bool {
    Vec::from_iter(items).windows(2).any(|pair| pair[0] == pair[1])
}

fn read_runs_again(run: &Evidence) -> bool {
    let first_runs = run.seen().filter_map(|seen| match seen {
        Seen::ToolCalled { run, .. } if run.state.is_none() => Some(run.action),
        _ => None,
    });
    repeats(first_runs)
}

fn alarm_recovers(run: &Evidence) -> bool {
    let deserted = run.trace.iter().find(|it| matches!(it.seen, Seen::Deserted)).unwrap().stored;
    run.tasks.iter().any(|task| {
        task.when(|fact| *fact == Fact::Restarted).is_some_and(|seq| seq > deserted)
            && task.ending() == Some(Ending::Completed)
    })
}
