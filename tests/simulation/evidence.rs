//! All that a run leaves behind: what the world saw, and each session's log, sorted by task.

use std::fmt;
use std::rc::Rc;

use stayline::domain::{Caller, Millis, Nonce, OPERATOR, PromptId, Seq, TaskId, Work};
use stayline::engine::Policy;

use crate::agent::Hook;
use crate::erasure::Whose;
use crate::people::Seat;
use crate::survey::Survey;
use crate::task_log::{Record, TaskLog, Turn};
use crate::trace::{Observation, Seen};

/// One run.
#[derive(Debug)]
pub struct Case {
    pub sessions: Vec<Evidence>,
    /// What was seen beyond any one session.
    pub trace: Vec<Observation>,
    /// How many writes were tried while faults could strike.
    pub writes: u64,
    pub has_authorize: bool,
}

/// One session's part in it.
#[derive(Debug)]
pub struct Evidence {
    pub seat: Seat,
    /// Its alarms were never late.
    pub is_punctual: bool,
    pub policy: Rc<Policy>,
    pub hook: Hook,
    pub trace: Vec<Observation>,
    pub tasks: Vec<TaskLog>,
}

impl Case {
    pub fn seen(&self) -> impl Iterator<Item = &Seen> {
        let traces = self.sessions.iter().map(|session| &session.trace).chain([&self.trace]);
        traces.flatten().map(|observation| &observation.seen)
    }

    pub fn surveys(&self) -> impl Iterator<Item = (&Observation, &Survey)> {
        self.trace.iter().filter_map(|it| match &it.seen {
            Seen::Surveyed(survey) => Some((it, survey)),
            _ => None,
        })
    }

    pub fn session(&self, seat: Seat) -> &Evidence {
        self.sessions.iter().find(|session| session.seat == seat).unwrap()
    }

    pub fn tasks(&self) -> impl Iterator<Item = &TaskLog> {
        self.sessions.iter().flat_map(|session| &session.tasks)
    }

    /// What was seen at each session, in the order that it happened.
    pub fn interleaved(&self) -> Vec<(&Evidence, &Observation)> {
        let sessions = self.sessions.iter();
        let mut all: Vec<_> =
            sessions.flat_map(|it| it.trace.iter().map(move |seen| (it, seen))).collect();
        all.sort_by_key(|(_, observation)| observation.order);
        all
    }

    /// What `authorize` said of the request that had this nonce, if it was asked.
    pub fn may_submit(&self, nonce: &Nonce) -> Option<bool> {
        self.trace.iter().find_map(|it| match &it.seen {
            Seen::MaySubmit { nonce: asked, allowed } if asked == nonce => Some(*allowed),
            _ => None,
        })
    }

    /// Whether the erasure of a tenant had begun before `moment`.
    pub fn began_erasing(&self, tenant: &str, moment: &Observation) -> bool {
        self.before(moment).any(|it| {
            matches!(it.seen, Seen::ErasureBegan(Whose { tenant: erased, actor: None })
                if erased == tenant)
        })
    }

    /// Whether an erasure of a tenant, which empties its meters, may have come between `since` and
    /// `moment`.
    pub fn may_have_lost_meters(
        &self,
        tenant: &'static str,
        since: Millis,
        moment: &Observation,
    ) -> bool {
        let whose = Whose { tenant, actor: None };
        self.before(moment).fold(false, |may_have, it| match it.seen {
            Seen::ErasureBegan(of) if of == whose => true,
            Seen::ErasureEnded(of, _) if of == whose => it.at >= since,
            _ => may_have,
        })
    }

    /// When the last erasure of exactly `whose` data ended, before `moment`.
    pub fn erased_at(&self, whose: Whose, moment: &Observation) -> Option<Millis> {
        let ended = |it: &&Observation| matches!(it.seen, Seen::ErasureEnded(of, _) if of == whose);
        self.before(moment).filter(ended).map(|it| it.at).last()
    }

    pub fn before(&self, moment: &Observation) -> impl Iterator<Item = &Observation> {
        self.trace.iter().take_while(|it| it.order < moment.order)
    }
}

impl Evidence {
    pub fn seen(&self) -> impl DoubleEndedIterator<Item = &Seen> {
        self.trace.iter().map(|observation| &observation.seen)
    }

    pub fn task(&self, id: TaskId) -> &TaskLog {
        let task = self.tasks.iter().find(|task| task.id() == id);
        task.unwrap_or_else(|| panic!("{id} was seen outside, and is not in the log"))
    }

    /// When a task was accepted or, for a report, the one that it tells of.
    pub fn asked_at(&self, task: &TaskLog) -> Millis {
        let first = task.late_results().next().map(|late| self.task(late.action.task));
        first.map_or(task.accepted_at(), |first| self.asked_at(first))
    }

    /// The tasks whose logs are whole, since their session was not deleted.
    pub fn kept_tasks(&self) -> impl Iterator<Item = &TaskLog> {
        self.tasks.iter().filter(|task| task.deleted.is_none())
    }

    /// Every turn, in the order that they began.
    pub fn turns(&self) -> Vec<Turn<'_>> {
        let mut turns: Vec<_> = self.tasks.iter().flat_map(TaskLog::turns).collect();
        turns.sort_by_key(|turn| turn.began());
        turns
    }

    pub fn turn_at(&self, seq: Seq) -> Option<Turn<'_>> {
        let mut turns = self.tasks.iter().flat_map(TaskLog::turns);
        turns.find(|turn| turn.began() <= seq && !turn.is_over_by(seq))
    }

    /// The tasks that have had a turn by entry `seq`, but for those that edits have discarded. An
    /// edit goes back to the conversation as it was when the message that it replaces was heard.
    pub fn conversation_at(&self, seq: Seq) -> Vec<&TaskLog> {
        let (mut conversation, mut earlier) = (Vec::new(), Vec::<(TaskId, Vec<_>)>::new());
        let mut tasks = Vec::from_iter(self.tasks.iter().filter(|task| !task.is_deleted_by(seq)));
        tasks.sort_by_key(|task| task.began());
        for task in tasks {
            if task.began().is_none_or(|began| began > seq) {
                continue;
            }
            if let Some(replaced) = self.replaced_by(task) {
                conversation
                    .clone_from(&earlier.iter().find(|it| it.0 == replaced.id()).unwrap().1);
            }
            earlier.push((task.id(), conversation.clone()));
            conversation.push(task);
        }
        conversation
    }

    /// Those of them that came after the last `clear`, which was seen at entry `cleared`.
    pub fn remembered_at(&self, seq: Seq, cleared: Seq) -> impl Iterator<Item = &TaskLog> {
        let conversation = self.conversation_at(seq);
        let clears = self.tasks.iter().filter(|task| task.accepted.work == Work::Clear);
        let last_clear = clears.filter_map(TaskLog::began).rfind(|began| *began <= seq);
        // A `clear` that found nothing to hide stores nothing, so a later edit may go back past it.
        let mut since = conversation.iter().filter(|task| task.began() > Some(cleared));
        let is_undone = since.any(|task| self.replaced_by(task).is_some());
        let cleared = last_clear.max((!is_undone).then_some(cleared));
        conversation.into_iter().filter(move |task| task.began() > cleared)
    }

    /// The task whose turn an edit takes the place of.
    pub fn replaced_by(&self, task: &TaskLog) -> Option<&TaskLog> {
        let (id, nonce) = (task.chat_id()?, &task.id().nonce);
        let edits = self.seen().find_map(|seen| match seen {
            Seen::Said { sent, nonce: of, .. } if of == nonce => Some(sent.edits.as_deref()),
            _ => None,
        });
        let named = |id| self.named(id, nonce, task.first());
        let old = named(id).or_else(|| named(edits.expect("no one sent this message")?))?;
        if old.began().is_some() {
            return Some(old);
        }
        // A message that was stopped in the queue has left nothing but those after it.
        let between =
            self.tasks.iter().filter(|it| (old.first()..task.first()).contains(&it.first()));
        let was_heard =
            |it: &&TaskLog| it.has_message() && it.began().is_some_and(|at| at < task.first());
        self.replaced_by(old).or_else(|| between.filter(was_heard).min_by_key(|it| it.began()))
    }

    /// The task that had this id in `/chat`, when a message with this nonce came at entry `seq`.
    pub fn named(&self, id: &str, nonce: &Nonce, seq: Seq) -> Option<&TaskLog> {
        let mut earlier =
            self.tasks.iter().filter(|it| it.first() <= seq && it.id().nonce != *nonce);
        earlier.rfind(|task| task.chat_id() == Some(id) && !task.is_deleted_by(seq))
    }

    pub fn is_operator(&self, caller: &Caller) -> bool {
        let has_role = self.policy.single_user || caller.roles.iter().any(|role| role == OPERATOR);
        caller.tenant_id == self.seat.tenant && has_role
    }

    /// Whether `caller` may decide a prompt of `task` at entry `seq`.
    pub fn may_decide(&self, caller: &Caller, task: &TaskLog, id: PromptId, seq: Seq) -> bool {
        self.is_approver(caller, task.prompt(id).question.role())
            || task.escalated_to(id, seq).is_some_and(|role| self.is_approver(caller, Some(&role)))
    }

    /// Whether `caller` may decide what this session asks of `role`, or with none, of its owner.
    pub fn is_approver(&self, caller: &Caller, role: Option<&str>) -> bool {
        let Some(role) = role else { return self.seat.is_owned_by(caller) };
        caller.tenant_id == self.seat.tenant
            && caller.actor_id != self.seat.actor
            && caller.roles.iter().any(|held| held == role)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sessions.iter().try_for_each(|session| session.fmt(f))?;
        writeln!(f, "Beyond the sessions")?;
        self.trace.iter().try_for_each(|it| writeln!(f, "{:>8}     {:?}", it.at, it.seen))
    }
}

/// The log and the trace, interleaved as they happened.
impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for task in &self.tasks {
            for Record { seq, at, fact } in &task.records {
                lines.push((*seq, *at, format!("entry {seq}, task {}: {fact:?}", task.id().seq)));
            }
        }
        for Observation { at, stored, seen, .. } in &self.trace {
            lines.push((*stored, *at, format!("    {seen:?}")));
        }
        lines.sort_by_key(|(seq, ..)| *seq);
        writeln!(f, "{:?} under {:?}", self.seat, self.policy)?;
        lines.iter().try_for_each(|(_, at, line)| writeln!(f, "{at:>8} {line}"))
    }
}
