//! Runs the engine's commands, then acts on what they decided: the alarm, the log, the effects.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;

use futures::FutureExt;

use super::effects;
use super::notify::Waiters;
use crate::domain::{Caller, Cause, Millis, Owner, TaskId};
use crate::engine::{
    self, Alarm, CallerCommand, Command, Draft, Effect, EffectId, Engine, Failure, Handled, Report,
    SessionView, Target,
};
use crate::hooks::{Signal, Thrown};
use crate::protocol::http::Refusal;
use crate::protocol::stream::Wake;
use crate::service::agent::Service;
use crate::service::memory::{Pool, Reservation, SMALL_BYTES};
use crate::service::platform::Object;
use crate::service::watchers::Watchers;
use crate::store::SqlLog;

/// How long a response waits for its changes to reach the directories.
const DIRECTORY_PATIENCE_MS: u64 = 2000;

pub struct Driver {
    pub(super) service: Service,
    pub(super) object: Rc<dyn Object>,
    pub(super) waiters: Waiters,
    pub(super) readers: Cell<usize>,
    pub(in crate::service) watchers: Watchers,
    /// The requests and effects that are using the session.
    pub(super) visitors: Cell<usize>,
    /// The memory of the loaded tasks, while the session is in use.
    held: RefCell<Option<Reservation>>,
    /// Borrowed only within synchronous calls that run none of the application's code.
    engine: RefCell<Engine>,
    effects: RefCell<Vec<(EffectId, Rc<dyn Signal>)>>,
    /// The alarm that this instance set.
    alarm: Cell<Option<Alarm>>,
    /// How many of the engine's commits are known to be durable.
    synced: Cell<u64>,
}

impl Driver {
    pub fn new(service: Service, object: Rc<dyn Object>) -> Self {
        let engine = Engine::new(Box::new(SqlLog(object.clone())), service.agent.policy.clone());
        let (waiters, readers, visitors, held, effects, alarm, synced) = Default::default();
        Self {
            watchers: Watchers::new(service.clone(), object.clone()),
            service,
            object,
            waiters,
            readers,
            visitors,
            held,
            engine: engine.into(),
            effects,
            alarm,
            synced,
        }
    }

    pub(super) fn handle(self: &Rc<Self>, command: Command) -> engine::Result<Handled> {
        let (now, commits) = (self.service.now(), self.commits());
        let reply = self.engine.borrow_mut().handle(now, command);
        if self.commits() > commits {
            self.moved(now);
            self.watchers.wake(None);
        }
        let (records, effects) = {
            let mut engine = self.engine.borrow_mut();
            if let Some(Owner { tenant_id, actor_id, name, listed, .. }) = engine.owner() {
                self.service.attribute(tenant_id, actor_id, name.as_deref().filter(|_| *listed));
            }
            (engine.take_log_records(), engine.take_effects())
        };
        records.into_iter().for_each(|record| self.service.log(record, None));
        for effect in effects {
            if let Err(error) = self.start(effect) {
                // The effect will time out at its deadline.
                self.service.report("effect.failed", error);
            }
        }
        self.trim();
        reply
    }

    /// [`handle`](Self::handle), with no one waiting for the reply. Always re-arms the alarm, since
    /// a deadline can move without a commit.
    pub(super) fn tell(self: &Rc<Self>, command: Command) {
        if let Err(error) = self.handle(command) {
            self.service.storage_failed(error);
        }
        self.moved(self.service.now());
    }

    /// Starts what is due, re-arms and returns. It never throws, since the runtime retries a
    /// failed alarm only a few times.
    pub fn alarm(self: &Rc<Self>) {
        self.alarm.set(None);
        self.tell(Command::Tick);
    }

    /// Aborts the turn of a task whose client has closed the stream that it is attached to.
    pub fn hang_up(self: &Rc<Self>, task: TaskId) {
        match self.read(|view| Ok(view.running().map(|running| running.caller.clone()))) {
            Ok(Some(owner)) => {
                self.tell(Command::Caller(&owner, CallerCommand::Cancel(Target::TurnOf(task))))
            }
            Ok(None) => {}
            Err(error) => self.service.storage_failed(error),
        }
    }

    /// Reads the session, once all that is due by now is done.
    pub(super) fn read<T>(
        self: &Rc<Self>,
        read: impl FnOnce(SessionView) -> engine::Result<T>,
    ) -> engine::Result<T> {
        // As a visitor, or the tick's own trim could unload what it has just loaded.
        self.visitors.update(|visitors| visitors + 1);
        let result = self.catch_up().and_then(|now| self.engine.borrow().read(now).and_then(read));
        self.visitors.update(|visitors| visitors - 1);
        self.trim();
        result
    }

    /// [`read`](Self::read), with the engine's next deadline and no access check. It is for the
    /// simulation, whose checkers need more than any route shows.
    #[doc(hidden)]
    pub fn peek<T>(
        self: &Rc<Self>,
        look: impl FnOnce(SessionView, Option<Millis>) -> engine::Result<T>,
    ) -> engine::Result<T> {
        self.read(|view| look(view, self.engine.borrow().deadline(self.service.now())))
    }

    fn catch_up(self: &Rc<Self>) -> engine::Result<Millis> {
        let now = self.service.now();
        if self.engine.borrow().is_due(now) {
            self.handle(Command::Tick)?;
        }
        Ok(now)
    }

    /// Waits until `is_over` is true, for at most `patience_ms`.
    pub(super) async fn wait(
        self: &Rc<Self>,
        patience_ms: Option<u64>,
        is_over: &dyn Fn(SessionView) -> engine::Result<bool>,
    ) {
        let waiter = self.waiters.add();
        let over = async {
            while !self.read(is_over).unwrap_or(true) {
                waiter.reset();
                poll_fn(|cx| waiter.poll(cx, Wake::Stored)).await;
            }
        };
        match patience_ms {
            Some(patience_ms) => drop(self.service.within(patience_ms, over).await),
            None => over.await,
        }
    }

    /// Waits briefly for deliveries to directories. Slower ones go on in the background.
    pub(super) async fn await_directories(self: &Rc<Self>) {
        self.wait(Some(DIRECTORY_PATIENCE_MS), &|view| Ok(!view.is_updating_directories())).await;
    }

    /// Lets `write` add to the reply that `effect` is streaming, unless that call was abandoned.
    pub(super) fn draft(self: &Rc<Self>, effect: EffectId, write: &mut dyn FnMut(&mut Draft)) {
        let has_grown = self.engine.borrow_mut().draft(effect, self.service.now(), |draft| {
            let before = draft.bytes() / SMALL_BYTES;
            write(draft);
            draft.bytes() / SMALL_BYTES > before
        });
        self.waiters.notify(Wake::Any);
        if has_grown == Some(true) {
            self.trim();
            if self.held.borrow().as_ref().is_some_and(Reservation::is_crowded_out) {
                let failure = Failure::new(Cause::Memory, "the reply outgrew the memory budget");
                self.tell(Command::Report(effect, Report::Replied(Err(failure))));
            }
        }
    }

    /// Whether the memory budget lets `caller` give this session more to do.
    pub(super) fn admit(&self, caller: &Caller) -> Result<(), Refusal> {
        match &*self.held.borrow() {
            Some(held) => held.admit(),
            None => Reservation::new(&self.service, Pool::Sessions, caller.into()).admit(),
        }
    }

    /// An empty reservation for the session's owner.
    pub(super) fn reservation(self: &Rc<Self>, pool: Pool) -> engine::Result<Reservation> {
        let holder = self.read(|view| Ok(view.owner().map(Into::into)))?;
        Ok(Reservation::new(&self.service, pool, holder.unwrap_or_default()))
    }

    /// Whether the next event of a loaded task may be large.
    pub(super) fn is_large(&self) -> bool {
        self.engine.borrow().footprint().is_some_and(|it| it.is_large)
    }

    pub(super) fn is_durable(&self) -> bool {
        self.synced.get() == self.commits()
    }

    /// Waits until all that has been committed is on disk. The runtime's output gate holds back
    /// neither a JavaScript stream nor a tool's code.
    pub(super) async fn sync(&self) -> engine::Result<()> {
        let commits = self.commits();
        if self.synced.get() < commits {
            self.object.sync().await?;
            self.synced.set(self.synced.get().max(commits));
        }
        Ok(())
    }

    /// Frees what only readers and requests need, if there are none, and accounts for the rest.
    pub(super) fn trim(&self) {
        let (mut engine, mut held) = (self.engine.borrow_mut(), self.held.borrow_mut());
        let is_used = self.readers.get() + self.visitors.get() > 0;
        if !is_used {
            engine.trim();
            engine.unload(self.service.now());
        }
        match engine.footprint().filter(|it| is_used || !it.is_at_rest) {
            Some(it) => held
                .get_or_insert_with(|| {
                    Reservation::new(&self.service, Pool::Sessions, it.owner.into())
                })
                .set(it.bytes),
            None => *held = None,
        }
    }

    fn commits(&self) -> u64 {
        self.engine.borrow().commits()
    }

    /// Re-arms and notifies. With no await since the commit, the alarm is stored with the facts.
    fn moved(&self, now: Millis) {
        let alarm = self.engine.borrow().alarm(now, self.alarm.get());
        match alarm.map(|alarm| self.object.set_alarm(alarm.at)) {
            Some(Ok(())) => self.alarm.set(alarm),
            Some(Err(error)) => self.service.storage_failed(error),
            None => {}
        }
        self.waiters.notify(Wake::Stored);
    }

    fn start(self: &Rc<Self>, effect: Effect) -> Result<(), Thrown> {
        let id = effect.id();
        if matches!(effect, Effect::Stop(_)) {
            self.forget(id).inspect(|signal| signal.abort());
            return Ok(());
        }
        let (driver, signal) = (self.clone(), self.service.platform.signal()?);
        self.effects.borrow_mut().push((id, signal.clone()));
        let work = async move {
            if let Some(report) = effects::perform(&driver, effect, &*signal).await {
                driver.tell(Command::Report(id, report));
            }
            driver.forget(id);
        };
        self.object.spawn(work.boxed_local())
    }

    fn forget(&self, id: EffectId) -> Option<Rc<dyn Signal>> {
        let mut effects = self.effects.borrow_mut();
        let index = effects.iter().position(|(running, _)| *running == id)?;
        Some(effects.swap_remove(index).1)
    }
}
