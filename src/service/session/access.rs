//! One caller's handle on a session, and the one place where the agent's `authorize` is asked.
//!
//! A request's handler gets this and not the [`Driver`]. Every method that changes a session or
//! returns a task's content checks access first, so a new protocol cannot forget to.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::driver::Driver;
use super::reader::{Parking, ReaderSlot};
use super::{effects, files, pages};
use crate::directory::Overview;
use crate::domain::{
    Ack, ActionId, Answer, Blob, Caller, ContextState, Decision, Depth, File, FileId, GrantScope,
    ItemId, Millis, OpenPrompt, TaskId, TaskState, ToolVersion, Verdict,
};
use crate::engine::{
    self, Admitted, Answers, CallerCommand, Command, Dedupe, Error, GivenAnswer, Handled,
    HandoffCommand, ItemView, Origin, Page, Result, Sequel, SessionView, Submit, Target,
    TaskStatus, TaskView,
};
use crate::hooks::{Access, Authorization, Identity, TaskRecord};
use crate::protocol::files::Links;
use crate::protocol::http::{Body, Refusal, Response};
use crate::protocol::pages::Pages;
use crate::protocol::rest::sessions::{self, EventStream};
use crate::protocol::stream::{Fold, Reader};
use crate::service::agent::Service;
use crate::service::directories::{Directories, DirectoryCall};
use crate::service::redaction;

/// How long a decision's answer waits for its terms to be read again.
const VERDICT_PATIENCE_MS: u64 = 5000;

pub struct CallerSession {
    driver: Rc<Driver>,
    caller: Rc<Caller>,
    /// The URL that the agent's routes follow, for this caller.
    site: Rc<str>,
    /// Where the caller's decisions come from, for the audit.
    surface: String,
    /// The trace that the caller's new tasks continue.
    pub(in crate::service) traceparent: Option<Rc<str>>,
    /// Caches the last answer for each kind of access, so that one request does not ask twice.
    answers: RefCell<Vec<(Access, TaskId, bool)>>,
    expects_stream: Cell<bool>,
    slot: Cell<Option<ReaderSlot>>,
    /// For support: the actor whose session the caller may read as that actor could.
    reads_for: Option<String>,
}

impl CallerSession {
    pub fn new(driver: &Rc<Driver>, caller: Rc<Caller>, site: Rc<str>, surface: String) -> Self {
        driver.visitors.update(|visitors| visitors + 1);
        let (answers, expects_stream, slot, reads_for) = Default::default();
        Self {
            driver: driver.clone(),
            caller,
            site,
            surface,
            traceparent: None,
            answers,
            expects_stream,
            slot,
            reads_for,
        }
    }

    /// Lets a support role read the session of `actor_id`. The engine still takes no command of theirs.
    pub fn read_for(&mut self, actor_id: String) -> Result<()> {
        self.reads_for = self.service().agent.policy.is_support(&self.caller).then_some(actor_id);
        self.reads_for.as_ref().map(drop).ok_or(Error::NotFound)
    }

    /// For the session's own work on behalf of `caller`, with no request.
    pub(super) fn internal(driver: &Rc<Driver>, caller: Rc<Caller>) -> Self {
        Self::new(driver, caller, Rc::default(), String::new())
    }

    pub fn service(&self) -> &Service {
        &self.driver.service
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn links(&self) -> Links {
        let service = self.service();
        Links::new(self.site.clone(), &self.caller.tenant_id, service.now(), service.limits())
    }

    /// Where a new task begins, in the session that has this name.
    pub fn origin(&self, name: &str) -> Result<Origin, Refusal> {
        Ok(Origin {
            session: name.to_owned(),
            nonce: self.service().platform.nonce()?,
            may_start: true,
        })
    }

    /// Authorizes and runs `command`. Returns the task that it began or repeats, if any.
    pub async fn handle(&self, mut command: CallerCommand) -> Result<Option<Admitted>, Refusal> {
        self.redact(&mut command).await?;
        if let CallerCommand::Submit(_, submit) = &mut command {
            submit.options.traceparent =
                submit.options.traceparent.take().or(self.traceparent.clone());
        }
        if self.service().agent.has.authorize {
            self.authorize(&mut command).await?;
        }
        if matches!(command, CallerCommand::Submit(..) | CallerCommand::Append(..)) {
            self.driver.admit(&self.caller)?;
        }
        self.reserve_reader(&command)?;
        command.set_surface(&self.surface);
        if let CallerCommand::Answer(Answers { answers, .. }) = &command {
            self.store_grants(answers).await?;
        }
        let Handled::Task(admitted) = self.driver.handle(Command::Caller(&self.caller, command))?
        else {
            return Ok(None);
        };
        match admitted.repeated {
            true => self.require(admitted.task, Access::Read).await?,
            // Whoever may begin a task may read it for the rest of this request.
            false => self.remember(Access::Read, admitted.task, true),
        }
        Ok(Some(admitted))
    }

    async fn redact(&self, command: &mut CallerCommand) -> Result<(), Refusal> {
        if !self.service().agent.has.redact {
            return Ok(());
        }
        let prompts = self.driver.read(|view| Ok(view.prompts()))?;
        let masked =
            Vec::from_iter(prompts.iter().filter(|it| it.question.is_masked()).map(|it| it.id));
        redaction::redact(self.service(), &self.caller, redaction::words_in(command, &masked)).await
    }

    /// [`handle`](Self::handle), for a command that always returns a task.
    pub async fn submit(&self, origin: Origin, submit: Submit) -> Result<Admitted, Refusal> {
        self.handle(CallerCommand::Submit(origin, Box::new(submit)))
            .await?
            .ok_or_else(Refusal::internal)
    }

    /// Decides an item. Returns what became of that, and who decided it first if someone else did.
    pub async fn decide(
        &self,
        id: ItemId,
        decision: Decision,
    ) -> Result<(Verdict, Option<String>), Refusal> {
        // An edit runs the tool's rules.
        self.require(id.task(), Access::Input).await?;
        let command =
            match self.driver.read(|view| engine::propose(view, &self.caller, id, &decision))? {
                Some(it) => CallerCommand::Amend(
                    id,
                    decision,
                    Box::new(effects::amendment(&self.driver, it).await?),
                ),
                None => CallerCommand::Decide(id, decision),
            };
        self.handle(command).await?;
        let verdict = |view: SessionView| view.verdict(&self.caller, id);
        self.driver
            .wait(Some(VERDICT_PATIENCE_MS), &|view| Ok(verdict(view)?.0 != Verdict::Checking))
            .await;
        // A deleted session's task goes as soon as it is settled.
        let gone =
            if matches!(id, ItemId::Unknown(_)) { Verdict::Settled } else { Verdict::Checking };
        let verdict = self.driver.read(verdict).unwrap_or((gone, None));
        self.await_directories().await;
        Ok(verdict)
    }

    /// What followed the caller's decision, once its tool has run or `blockingMs` has passed.
    pub async fn sequel(&self, id: ItemId) -> Result<Sequel> {
        self.require(id.task(), Access::Read).await?;
        let sequel = |view: SessionView| view.sequel(&self.caller, id);
        let patience_ms = Some(self.service().limits().blocking_ms);
        self.driver.wait(patience_ms, &|view| Ok(!sequel(view)?.is_in_flight)).await;
        self.driver.read(sequel)
    }

    /// Acts on a handoff, as one of the staff. An upload gives where to write its bytes.
    pub async fn hand(
        &self,
        id: ActionId,
        mut command: HandoffCommand,
    ) -> Result<Option<Blob>, Refusal> {
        self.require(id.task, Access::Input).await?;
        if let HandoffCommand::Say(_, Some(request)) = &mut command {
            // No header holds a line break, so the owner's keys are apart from these.
            request.key = format!("staff\n{}\n{}", self.caller.actor_id, request.key);
        }
        let mut command = CallerCommand::Handoff(id, command);
        self.redact(&mut command).await?;
        if let Handled::Upload(blob) = self.driver.handle(Command::Caller(&self.caller, command))? {
            return Ok(Some(blob));
        }
        self.await_directories().await;
        Ok(None)
    }

    /// Refuses `command`, or takes out of it what the caller may not do. This can only narrow: the
    /// engine still applies its own rules.
    async fn authorize(&self, command: &mut CallerCommand) -> Result<()> {
        if command.is_for_owner() {
            self.read(|_| Ok(()))?;
        }
        let (tasks, access) = match command {
            CallerCommand::Submit(origin, submit) => {
                submit.answers = self.answerable(std::mem::take(&mut submit.answers)).await?;
                origin.may_start = origin.may_start && self.may_submit().await;
                for id in &submit.files {
                    self.file(*id).await?.ok_or(Error::UnknownFile(*id))?;
                }
                (self.read(|view| engine::displaced_by(view, submit))?, Access::Cancel)
            }
            CallerCommand::Clear(origin)
            | CallerCommand::Compact(origin)
            | CallerCommand::Append(origin, ..)
            | CallerCommand::Upload(origin, _) => {
                origin.may_start = origin.may_start && self.may_submit().await;
                return Ok(());
            }
            CallerCommand::Answer(Answers { task: Some(task), .. }) => (vec![*task], Access::Input),
            CallerCommand::Answer(Answers { answers, skip_closed, .. }) => {
                let given = answers.len();
                *answers = self.answerable(std::mem::take(answers)).await?;
                return (*skip_closed || answers.len() == given)
                    .then_some(())
                    .ok_or(Error::NotOpen);
            }
            CallerCommand::Cancel(Target::Tasks(tasks)) => (tasks.clone(), Access::Cancel),
            CallerCommand::Cancel(target) => {
                // Pin the targets, so that a task that begins while `authorize` runs is spared.
                let tasks = self.read(|view| Ok(view.targeted(target)))?;
                *target = Target::Tasks(tasks.clone());
                (tasks, Access::Cancel)
            }
            CallerCommand::Decide(item, _) | CallerCommand::Amend(item, ..) => {
                (vec![item.task()], Access::Input)
            }
            CallerCommand::Handoff(action, _) => (vec![action.task], Access::Input),
            // They are about no task.
            CallerCommand::Rename(_) | CallerCommand::Revoke(_) => return Ok(()),
            CallerCommand::Settle(action, _) => (vec![action.task], Access::Wake),
            CallerCommand::Subscribe(task, _) | CallerCommand::Unsubscribe(task, _) => {
                (vec![*task], Access::Read)
            }
            CallerCommand::Delete(Depth::Messages) => {
                (self.read(|view| Ok(view.targeted(&Target::All)))?, Access::Cancel)
            }
            // No route leads to these: the application erases, and roles come with the caller.
            CallerCommand::Delete(Depth::Caller | Depth::Tenant) | CallerCommand::UpdateRoles => {
                return Ok(());
            }
        };
        for task in tasks {
            match self.driver.read(|view| view.any_task(task).map(drop)) {
                // It was deleted while `authorize` ran, so there is nothing left to cancel.
                Err(Error::NotFound) if access == Access::Cancel => {}
                _ => self.require(task, access).await?,
            }
        }
        Ok(())
    }

    /// A grant for all sessions is stored before its answer, so that the very next call finds it.
    async fn store_grants(&self, answers: &[GivenAnswer]) -> Result<(), Refusal> {
        for given in answers.iter().filter(|it| it.answer == Answer::Allow(GrantScope::Project)) {
            let Some(tool) = self.read(|view| engine::grantable(view, given))? else { continue };
            let stored =
                Directories::of(self.service(), &self.caller).own(DirectoryCall::Grant(tool)).await;
            let why = "the grant could not be stored, and the prompt is still open";
            let _: Ack =
                stored.map_err(|cause| Refusal::new(409, "not_taken", why).caused_by(cause))?;
        }
        Ok(())
    }

    /// Makes room for a file. It is for a message, so the caller must be allowed to send one.
    pub async fn begin_upload(&self, session: &str, bytes: u64) -> Result<Blob, Refusal> {
        let may_start = !self.service().agent.has.authorize || self.may_submit().await;
        files::begin_upload(
            &self.driver,
            &self.caller,
            Origin { may_start, ..self.origin(session)? },
            bytes,
        )
    }

    pub async fn download(&self, id: FileId) -> Result<Response, Refusal> {
        files::download(&self.driver, &*self.file(id).await?.ok_or(Error::NotFound)?)
    }

    /// A file of the caller's, unless they may not read the task that last used it.
    async fn file(&self, id: FileId) -> Result<Option<Rc<File>>> {
        let Some((file, task)) = self.read(|view| Ok(view.file(id)?))? else { return Ok(None) };
        let Some(task) = task.filter(|_| self.service().agent.has.authorize) else {
            return Ok(Some(file));
        };
        let task = self.read(|view| Ok(view.task_at(task)?.ok_or(Error::NotFound)?.id()))?;
        Ok(self.may(task, Access::Read).await?.then_some(file))
    }

    /// Deletes the session for an erasure, which is not done while a file's bytes remain.
    pub async fn erase(&self, depth: Depth) -> Result<(), Refusal> {
        self.handle(CallerCommand::Delete(depth)).await?;
        self.await_directories().await;
        files::await_deletion(&self.driver).await
    }

    /// Cancels one task. Returns its status, which has no content and so needs no read access.
    pub async fn cancel(&self, task: TaskId) -> Result<TaskStatus, Refusal> {
        let status = || self.read(|view| Ok(view.task(task)?.status()));
        status()?;
        self.handle(CallerCommand::Cancel(Target::Tasks(vec![task]))).await?;
        self.await_directories().await;
        Ok(status()?)
    }

    /// Reads something about the task that `find` picks. Fails with `NotFound` if the caller may
    /// not read that task.
    pub async fn find<T>(
        &self,
        find: impl FnOnce(SessionView) -> Result<Option<(TaskId, T)>>,
    ) -> Result<Option<T>> {
        let Some((task, found)) = self.read(find)? else { return Ok(None) };
        self.require(task, Access::Read).await.map(|()| Some(found))
    }

    /// Reads one of the caller's own tasks.
    pub async fn read_task<T>(
        &self,
        id: TaskId,
        read: impl FnOnce(SessionView, &TaskView) -> Result<T>,
    ) -> Result<T> {
        self.require_own(id).await?;
        self.read(|view| read(view, &view.task(id)?))
    }

    /// Waits until `is_over` is true of a task, the task is gone, or `patience_ms` has passed.
    pub async fn wait(
        &self,
        id: TaskId,
        patience_ms: Option<u64>,
        is_over: &dyn Fn(&TaskView) -> bool,
    ) -> Result<()> {
        self.require_own(id).await?;
        if patience_ms != Some(0) {
            self.driver.wait(patience_ms, &|view| Ok(is_over(&view.task(id)?))).await;
        }
        Ok(())
    }

    /// The open prompts that the caller may read and answer.
    pub async fn prompts(&self) -> Result<Vec<OpenPrompt>> {
        let mut prompts = self.read(|view| Ok(view.prompts()))?;
        prompts.retain(|prompt| !prompt.question.is_tool());
        for access in [Access::Read, Access::Input] {
            prompts = self.permitted(prompts, access, |prompt| prompt.id.task).await?;
        }
        Ok(prompts)
    }

    /// Leaves out the answers that the caller may not give.
    pub async fn answerable(&self, answers: Vec<GivenAnswer>) -> Result<Vec<GivenAnswer>> {
        self.permitted(answers, Access::Input, |given| given.prompt.task).await
    }

    /// Reads pages lazily, leaving out the tasks that the caller may not read.
    pub async fn pages(
        &self,
        open: impl Fn(SessionView) -> Result<Pages>,
    ) -> Result<Body, Refusal> {
        pages::body(&self.driver, &self.caller, &|view| open(self.own(view)?)).await
    }

    /// An inbox item that the caller may decide, in anyone's session.
    pub async fn item(
        &self,
        id: ItemId,
        page: Page,
        write: impl Fn(ItemView) -> Pages,
    ) -> Result<Body, Refusal> {
        self.require(id.task(), Access::Read).await?;
        let open = |view: SessionView| view.item(&self.caller, id, page).map(&write);
        pages::body(&self.driver, &self.caller, &open).await
    }

    /// Whether the caller may see a directory's rows about this actor's task. The audit outlives
    /// sessions, so `authorize` is asked even about a task that is gone.
    pub async fn may_see_rows(&self, id: TaskId, actor_id: &str) -> Result<bool> {
        match self.driver.read(|view| view.any_task(id).map(drop)) {
            Err(Error::NotFound) => {
                Ok(self.ask(self.unstored(id.to_string(), actor_id, None), Access::Read).await)
            }
            found => found.and(self.may(id, Access::Read).await),
        }
    }

    pub fn is_executing(&self) -> Result<bool> {
        self.read(|view| Ok(view.running().is_some()))
    }

    /// Its title is still to be [authorized](Overview::titled_by) for whoever will see it.
    pub fn overview(&self) -> Result<Option<Overview>> {
        self.read(sessions::overview)
    }

    pub fn grants(&self) -> Result<Vec<ToolVersion>> {
        self.read(|view| Ok(view.grants().to_vec()))
    }

    pub fn context(&self) -> Result<ContextState> {
        self.read(|view| Ok(view.context()))
    }

    /// Says that the next command's response is to be a stream. It is then refused, before it
    /// changes anything, if the session has no room for another reader.
    pub fn expect_stream(&self) {
        self.expects_stream.set(true);
    }

    fn reserve_reader(&self, command: &CallerCommand) -> Result<(), Refusal> {
        // A busy session refuses or queues a message that is surely new, and sends no stream.
        let is_new =
            matches!(command, CallerCommand::Submit(_, it) if matches!(it.dedupe, Dedupe::Never));
        if self.expects_stream.take() && !(is_new && self.is_executing()?) {
            self.slot.set(Some(ReaderSlot::take(&self.driver, &self.caller)?));
        }
        Ok(())
    }

    /// A stream about `task`. If it `is_attached`, hanging up aborts that task's turn.
    pub async fn stream(
        &self,
        task: TaskId,
        fold: Box<dyn Fold>,
        is_attached: bool,
    ) -> Result<Box<dyn Reader>, Refusal> {
        self.require(task, Access::Read).await?;
        // With no tools, nothing waits for long.
        let ends_at = (!self.service().agent.tools.is_empty()).then(|| self.stream_end());
        self.open(fold, is_attached.then_some(task), ends_at)
    }

    /// Goes on with a parked stream about `task`, which may have been deleted since.
    pub async fn resume(
        &self,
        task: TaskId,
        fold: Box<dyn Fold>,
        ends_at: Millis,
    ) -> Result<Box<dyn Reader>, Refusal> {
        if self.read(|view| Ok(view.task(task).is_ok()))? {
            self.require(task, Access::Read).await?;
        }
        self.open(fold, None, Some(ends_at))
    }

    /// A stream that may go from task to task. It parks before each, for `authorize` to be asked.
    pub async fn events(
        &self,
        open: impl FnOnce(SessionView) -> Result<EventStream>,
        attached: Option<TaskId>,
        ends_at: Option<Millis>,
    ) -> Result<Box<dyn Reader>, Refusal> {
        let (mut events, mut gate) = (self.read(open)?, None);
        if self.service().agent.has.authorize {
            gate = Some(match self.read(|view| events.next_task(view))? {
                Some(task) => (task.seq, self.may(task, Access::Read).await?),
                None => (0, false),
            });
        }
        events.connect(self.links(), gate);
        self.open(Box::new(events), attached, ends_at.or(Some(self.stream_end())))
    }

    fn stream_end(&self) -> Millis {
        self.service().now() + self.service().limits().stream_ms
    }

    /// With `ends_at`, the stream parks if it can.
    fn open(
        &self,
        fold: Box<dyn Fold>,
        attached: Option<TaskId>,
        ends_at: Option<Millis>,
    ) -> Result<Box<dyn Reader>, Refusal> {
        let slot =
            self.slot.take().map_or_else(|| ReaderSlot::take(&self.driver, &self.caller), Ok)?;
        let parking = ends_at
            .filter(|_| self.driver.object.sockets().is_some() && fold.bookmark().is_some())
            .map(|ends_at| Parking {
                caller: self.caller.clone(),
                site: self.site.clone(),
                ends_at,
            });
        Ok(slot.open(fold, &self.caller, attached, parking))
    }

    /// Waits briefly for the outbox, so that listings agree with the response about to be sent.
    pub async fn await_directories(&self) {
        self.driver.await_directories().await;
    }

    /// Reads the session, if the caller owns it.
    fn read<T>(&self, read: impl FnOnce(SessionView) -> Result<T>) -> Result<T> {
        self.driver.read(|view| read(self.own(view)?))
    }

    fn own<'a>(&self, view: SessionView<'a>) -> Result<SessionView<'a>> {
        let Some(actor_id) = self.reads_for.clone() else {
            return view.check_owner(&self.caller).map(|()| view);
        };
        view.check_owner(&Caller { actor_id, ..(*self.caller).clone() }).map(|()| view)
    }

    /// Leaves out the items whose tasks `authorize` refuses.
    async fn permitted<T>(
        &self,
        items: Vec<T>,
        access: Access,
        task_of: fn(&T) -> TaskId,
    ) -> Result<Vec<T>> {
        let mut permitted = Vec::new();
        for item in items {
            permitted.extend(self.may(task_of(&item), access).await?.then_some(item));
        }
        Ok(permitted)
    }

    async fn require_own(&self, id: TaskId) -> Result<()> {
        // `authorize` is never asked about a task that is not the caller's.
        let has_authorize = self.service().agent.has.authorize;
        self.read(|view| if has_authorize { view.task(id).map(drop) } else { Ok(()) })?;
        self.require(id, Access::Read).await
    }

    /// Makes a task look nonexistent if `authorize` says no.
    async fn require(&self, task: TaskId, access: Access) -> Result<()> {
        self.may(task, access).await?.then_some(()).ok_or(Error::NotFound)
    }

    pub(super) async fn may(&self, id: TaskId, access: Access) -> Result<bool> {
        if !self.service().agent.has.authorize {
            return Ok(true);
        }
        let known = self.answers.borrow().iter().find(|it| (it.0, it.1) == (access, id)).copied();
        if let Some((.., is_allowed)) = known {
            return Ok(is_allowed);
        }
        let task =
            self.driver.read(|view| view.any_task(id).map(|it| (it.status(), it.caller.clone())));
        let (TaskStatus { state, revision, created_at, updated_at }, owner) = match task {
            Err(Error::NotFound) => return Ok(false),
            task => task?,
        };
        let identity = Identity { tenant_id: &owner.tenant_id, actor_id: &owner.actor_id };
        let record = TaskRecord {
            id: id.to_string(),
            identity,
            state: Some(state),
            revision,
            created_at,
            updated_at,
        };
        let is_allowed = self.ask(record, access).await;
        self.remember(access, id, is_allowed);
        Ok(is_allowed)
    }

    async fn may_submit(&self) -> bool {
        let task = self.unstored(String::new(), &self.caller.actor_id, Some(TaskState::Queued));
        self.ask(task, Access::Submit).await
    }

    fn remember(&self, access: Access, task: TaskId, is_allowed: bool) {
        let mut answers = self.answers.borrow_mut();
        answers.retain(|(other, ..)| *other != access);
        answers.push((access, task, is_allowed));
    }

    /// The record of a task that is not in the log.
    fn unstored<'a>(
        &'a self,
        id: String,
        actor_id: &'a str,
        state: Option<TaskState>,
    ) -> TaskRecord<'a> {
        let identity = Identity { tenant_id: &self.caller.tenant_id, actor_id };
        TaskRecord { id, identity, state, revision: 0, created_at: 0, updated_at: 0 }
    }

    async fn ask(&self, task: TaskRecord<'_>, operation: Access) -> bool {
        let service = self.service();
        let allowed = service
            .hooks
            .authorize(&Authorization {
                caller: &self.caller,
                task,
                operation,
                session: service.session(),
            })
            .await;
        allowed.map_err(|error| service.report("authorize.threw", error)).unwrap_or(false)
    }
}

impl Drop for CallerSession {
    fn drop(&mut self) {
        self.driver.visitors.update(|visitors| visitors - 1);
        self.driver.trim();
    }
}
