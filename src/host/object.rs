//! A session's Durable Object: it runs the engine's commands, then acts on what they decided.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::future_to_promise;
use web_sys::{AbortController, AbortSignal};
use worker::worker_sys::{DurableObjectState, DurableObjectStorage};

use super::agent::Agent;
use super::reader::Bells;
use super::sql::{self, ObjectSql};
use super::{js, model, tools};
use crate::engine::{self, Draft, Effect, Engine, Job, Millis, Step};
use crate::protocol::session::News;
use crate::store::SqlLog;

pub struct Object {
    pub agent: Rc<Agent>,
    pub env: JsValue,
    pub bells: Bells,
    state: DurableObjectState,
    storage: DurableObjectStorage,
    /// Borrowed only within synchronous calls that run none of the user's code.
    engine: RefCell<Engine>,
    jobs: RefCell<BTreeMap<Job, AbortController>>,
    /// When the alarm that this instance set will ring.
    alarm: Cell<Option<Millis>>,
    /// How many of the engine's commits are known to be durable.
    synced: Cell<u64>,
}

impl Object {
    pub fn new(agent: Rc<Agent>, state: DurableObjectState, env: JsValue) -> Result<Self, JsValue> {
        let storage = state.storage()?;
        let log = SqlLog(ObjectSql::new(JsValue::clone(&storage).unchecked_into()));
        Ok(Self {
            engine: RefCell::new(Engine::new(Box::new(log), agent.policy.clone())),
            agent,
            env,
            bells: Bells::default(),
            state,
            storage,
            jobs: RefCell::default(),
            alarm: Cell::new(None),
            synced: Cell::new(0),
        })
    }

    pub fn run<T>(
        self: &Rc<Self>,
        command: impl FnOnce(&mut Step) -> engine::Result<T>,
    ) -> engine::Result<T> {
        let (now, commits) = (js::now(), self.commits());
        let result = self.engine.borrow_mut().run(now, command);
        self.act(now, self.commits() > commits);
        result
    }

    /// [`run`](Self::run), for a command that no client waits on.
    pub fn tell(self: &Rc<Self>, command: impl FnOnce(&mut Step) -> engine::Result<()>) {
        if let Err(error) = self.run(command) {
            self.agent.report(&js::error(&error.to_string()));
        }
    }

    /// Starts what is due, re-arms and returns. It never throws, since the runtime retries a
    /// failed alarm only a few times.
    pub fn alarm(self: &Rc<Self>) {
        self.alarm.set(None);
        self.tell(|_| Ok(()));
        self.arm(js::now());
    }

    /// Lets `write` add to the reply that `job` is streaming, unless that call was abandoned.
    pub fn draft<T>(&self, job: Job, write: impl FnOnce(&mut Draft) -> T) -> Option<T> {
        let result = self.engine.borrow_mut().draft(job, js::now(), write);
        self.bells.ring(News::Any);
        result
    }

    pub fn is_durable(&self) -> bool {
        self.synced.get() == self.commits()
    }

    /// Waits until all that has been committed is on disk. The runtime's own gate holds back
    /// neither a JavaScript stream nor a tool's code.
    pub async fn sync(&self) -> engine::Result<()> {
        let commits = self.commits();
        if self.synced.get() < commits {
            js::settled(self.storage.sync()).await.map_err(|error| sql::failed(&error))?;
            self.synced.set(self.synced.get().max(commits));
        }
        Ok(())
    }

    /// Frees what only readers need, if there are none.
    pub fn rest(&self) {
        if self.bells.count() == 0 {
            self.engine.borrow_mut().rest();
        }
    }

    fn commits(&self) -> u64 {
        self.engine.borrow().commits()
    }

    fn act(self: &Rc<Self>, now: Millis, committed: bool) {
        if committed {
            // No await lies between the commit and this, so the alarm is stored with the facts.
            self.arm(now);
            self.bells.ring(News::Stored);
        }
        let effects = self.engine.borrow_mut().take_effects();
        for effect in effects {
            if let Err(error) = self.start(effect) {
                // The job's deadline ends it.
                self.agent.report(&error);
            }
        }
        self.rest();
    }

    /// The alarm only ever moves earlier. Ringing for nothing is cheaper than a billed row to move
    /// or delete it.
    fn arm(&self, now: Millis) {
        let deadline = self.engine.borrow().deadline(now);
        let Some(at) = deadline.filter(|at| self.alarm.get().is_none_or(|set| *at < set)) else {
            return;
        };
        match self.storage.set_alarm(js_sys::Date::new(&(at as f64).into()), js_sys::Object::new())
        {
            Ok(_) => self.alarm.set(Some(at)),
            Err(error) => self.agent.report(&error),
        }
    }

    fn start(self: &Rc<Self>, effect: Effect) -> Result<(), JsValue> {
        let job = effect.job();
        if matches!(effect, Effect::Stop(_)) {
            self.stop(job);
            return Ok(());
        }
        let controller = AbortController::new()?;
        let (object, signal) = (self.clone(), controller.signal());
        self.jobs.borrow_mut().insert(job, controller);
        self.state.wait_until(&future_to_promise(async move {
            object.perform(effect, &signal).await;
            object.jobs.borrow_mut().remove(&job);
            Ok(JsValue::UNDEFINED)
        }))
    }

    async fn perform(self: &Rc<Self>, effect: Effect, signal: &AbortSignal) {
        match effect {
            Effect::CallModel(job, scope) => model::call(self, job, &scope, signal).await,
            Effect::Check(job, scope, check) => {
                tools::check(self, job, &scope, &check, signal).await
            }
            Effect::Run(job, scope, run) => tools::run(self, job, &scope, run, signal).await,
            Effect::Stop(_) => {}
        }
    }

    pub fn stop(&self, job: Job) {
        let controller = self.jobs.borrow_mut().remove(&job);
        controller.inspect(AbortController::abort);
    }
}
