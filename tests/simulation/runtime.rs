//! The platform and the agent's own code, as the service layer calls them.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use stayline::domain::{Ack, Budget, HookEvent, Millis, Nonce};
use stayline::engine::{Completion, LogRecord};
use stayline::hooks::{
    self, Access, Authorization, CheckCall, Checked, Context, Hooks, Reconciled, Returned, RunCall,
    Signal, Thrown, ToolRuntime,
};
use stayline::json::Json;
use stayline::protocol::http::{Body, Bytes, Lazy, Refusal, Response};
use stayline::service::{Attempt, Class, ModelOutcome, Platform, Service};

use crate::faults::{Mishap, Poison};
use crate::network::{self, Route};
use crate::people::Seat;
use crate::request::Exchange;
use crate::trace::Seen;
use crate::world::{Owner, Sim};
use crate::{a2a, model, tools};

pub struct Runtime {
    sim: Sim,
    place: Place,
}

/// Where the service layer is running.
pub enum Place {
    /// In a Worker, for one request.
    Gateway(Rc<Exchange>),
    Session(Seat),
    Directory,
}

/// A signal. No tool heeds it, as is a tool's right.
pub struct Abort {
    sim: Sim,
    /// Its session, and its number within this generation of that.
    effect: Option<(Seat, usize)>,
    is_aborted: Cell<bool>,
}

impl Abort {
    pub fn number(signal: &dyn Signal) -> usize {
        (signal as &dyn Any).downcast_ref::<Self>().unwrap().effect.unwrap().1
    }
}

impl Signal for Abort {
    fn abort(&self) {
        self.is_aborted.set(true);
        if let Some((seat, number)) = self.effect {
            self.sim.see(seat, Seen::Signalled(number));
        }
    }

    fn is_aborted(&self) -> bool {
        self.is_aborted.get()
    }
}

impl Runtime {
    pub fn new(sim: &Sim, place: Place) -> Self {
        Self { sim: sim.clone(), place }
    }

    /// With the agent as it is deployed now.
    pub fn into_service(self) -> Service {
        let agent = self.sim.world().agent.deployed();
        let runtime = Rc::new(self);
        Service::new(agent, runtime.clone(), runtime, Rc::default())
    }

    fn seat(&self) -> Seat {
        let Place::Session(seat) = self.place else { panic!("only a session does this") };
        seat
    }

    /// What `authorize` will answer, and how long it may take over that.
    fn rule(
        &self,
        Authorization { caller, task, operation, .. }: &Authorization,
    ) -> (bool, Millis) {
        let world = &mut *self.sim.world();
        let is_suspended = world.suspended.is_some_and(|seat| seat.is_owned_by(caller));
        let allowed = match operation {
            Access::Submit | Access::Dispatch => !is_suspended,
            Access::Read => true,
            _ => !world.strikes(Mishap::AccessDenied, world.agent.trouble / 10),
        };
        let mut longest = world.pick(&[0, 0, 0, 20, 20, 100, 400]).unwrap();
        match world.current.clone() {
            Owner::Request(_, call) => {
                let call = &mut *call.borrow_mut();
                call.asked.push((*operation, task.id.clone(), allowed));
                if *operation == Access::Submit {
                    world.see_beyond(Seen::MaySubmit { nonce: call.nonce.unwrap(), allowed });
                }
                // An edit of a prompt has waited for leave to read before this.
                if *operation == Access::Input && call.is_for_edit() {
                    call.note_decisive();
                }
                // A history is read a page at a time, and can be judged only if no time passes.
                longest *= Millis::from(*operation != Access::Read || !call.is_for_history());
            }
            Owner::Effect(seat, effect) if *operation == Access::Dispatch => {
                world
                    .see(seat, Seen::MayDispatch { action: effect.action.get().unwrap(), allowed });
            }
            _ => {}
        }
        (allowed, longest)
    }
}

#[async_trait(?Send)]
impl Platform for Runtime {
    fn now(&self) -> Millis {
        self.sim.now_if_free().unwrap_or_default()
    }

    fn nonce(&self) -> Result<Nonce, Refusal> {
        let world = &mut *self.sim.world();
        let nonce = std::array::from_fn(|_| world.rng.u8(..));
        if let Owner::Request(_, call) = &world.current {
            call.borrow_mut().nonce = Some(nonce);
        }
        Ok(nonce)
    }

    fn sleep(&self, ms: u64) -> LocalBoxFuture<'static, ()> {
        if let Owner::Request(_, call) = &self.sim.world().current {
            call.borrow_mut().note_timer();
        }
        self.sim.sleep(ms).boxed_local()
    }

    async fn pause(&self) {
        self.sim.pause(200).await;
    }

    fn signal(&self) -> Result<Rc<dyn Signal>, Thrown> {
        let new =
            |effect| Rc::new(Abort { sim: self.sim.clone(), effect, is_aborted: false.into() });
        let Place::Session(seat) = self.place else { return Ok(new(None)) };
        let world = &mut *self.sim.world();
        let signals = &mut world.session(seat).process.signals;
        let signal = new(Some((seat, signals.len())));
        signals.push(Rc::downgrade(&signal));
        Ok(signal)
    }

    async fn call(
        &self,
        class: Class,
        name: &str,
        message: String,
        _: bool,
    ) -> Result<Response, Refusal> {
        let (sim, message) = (&self.sim, message.as_str());
        match (&self.place, class) {
            (Place::Gateway(exchange), Class::Session) => exchange.call(name, message).await,
            (Place::Gateway(_), Class::Directory) => {
                network::arrive(sim, None, name, message).await
            }
            (Place::Session(seat), Class::Directory) => {
                network::send(sim, Some(*seat), name, message).await
            }
            (Place::Directory, Class::Directory) => network::send(sim, None, name, message).await,
            (_, Class::Session) => panic!("only an export calls a session from an object"),
        }
    }

    async fn upload(&self, _: &str, _: &str, _: Bytes) -> Result<Response, Refusal> {
        panic!("no client uploads")
    }

    fn read(&self, body: &dyn Any) -> Lazy<Vec<u8>> {
        let bytes: &Vec<u8> = body.downcast_ref().unwrap();
        futures::StreamExt::boxed_local(futures::stream::iter([Ok(bytes.clone())]))
    }

    fn stream(&self, _: &Service, _: Lazy<Vec<u8>>) -> Result<Box<dyn Any>, Thrown> {
        panic!("no tool reads a file")
    }

    async fn text(&self, body: Body) -> Result<String, Refusal> {
        let Body::Json(text) = body else { panic!("an object's answer is not JSON") };
        Ok(text)
    }

    fn may_push(&self, _: &str) -> bool {
        true
    }

    async fn push(
        &self,
        url: &str,
        headers: &[(String, String)],
        body: &str,
        _: &dyn Signal,
    ) -> bool {
        let (sim, seat, push) = (&self.sim, self.seat(), a2a::read_push(url, headers, body));
        let Owner::Effect(_, effect) = sim.world().current.clone() else { panic!("a stray push") };
        // From then on it was out of the engine's hands.
        sim.world().see_at(seat, effect.began, Seen::PushSent(push.clone()));
        sim.world().see_effect_leave("a push");
        network::call_out(sim, seat, Route::Push, move || Seen::PushTaken(push.clone())).await
    }

    async fn call_model(
        &self,
        _: &Service,
        attempt: Rc<dyn Attempt>,
        context: Context<'_>,
        signal: &dyn Signal,
    ) -> ModelOutcome<Completion> {
        model::call(&self.sim, self.seat(), &*attempt, context, signal).await
    }
}

#[async_trait(?Send)]
impl Hooks for Runtime {
    async fn context(
        &self,
        context: &Context<'_>,
        request: &dyn Any,
    ) -> hooks::Result<Option<Json>> {
        let mark = self.sim.world().marks.of_caller(context.caller);
        let has_other_context = *request.downcast_ref::<bool>().unwrap();
        Ok(Some(if has_other_context { Json::of(&[mark]) } else { Json::of(&mark) }))
    }

    async fn authorize(&self, authorization: &Authorization<'_>) -> hooks::Result<bool> {
        let (allowed, longest) = self.rule(authorization);
        if longest > 0 {
            let wait = self.sim.pause(longest);
            let owner = self.sim.world().current.clone();
            match owner {
                Owner::Request(_, call) => {
                    call.borrow_mut().is_authorizing = true;
                    wait.await;
                    call.borrow_mut().note_authorized(authorization.operation);
                }
                _ => wait.await,
            }
        }
        // One that throws has refused.
        if !allowed && self.sim.chance(20) { Err(tools::thrown()) } else { Ok(allowed) }
    }

    async fn budgets(&self, context: &Context<'_>, _: &dyn Signal) -> hooks::Result<Vec<Budget>> {
        Ok(self.sim.world().agent.controls.budgets_of(context.caller))
    }

    async fn event(&self, event: &HookEvent, _: &dyn Signal) -> hooks::Result<()> {
        let (sim, seat, event) = (&self.sim, self.seat(), Box::new(event.clone()));
        sim.world().see_effect_leave("an event");
        sim.risk(seat, Poison::Hook).await;
        let is_taken =
            network::call_out(sim, seat, Route::Hook, move || Seen::Hooked(event.clone()));
        is_taken.await.then_some(()).ok_or_else(tools::thrown)
    }

    async fn check(
        &self,
        call: &CheckCall<'_>,
        runtime: ToolRuntime<'_>,
    ) -> hooks::Result<Checked> {
        let Place::Gateway(exchange) = &self.place else {
            return tools::check(&self.sim, self.seat(), call, runtime.signal).await;
        };
        let checked = tools::judge(&mut self.sim.world(), call);
        exchange.has_passed_check.set(matches!(checked, Ok(Checked::Ready(_))));
        checked
    }

    async fn run(&self, call: &RunCall<'_>, runtime: ToolRuntime<'_>) -> hooks::Result<Returned> {
        match self.place {
            Place::Session(seat) => {
                tools::run(&self.sim, seat, call, Abort::number(runtime.signal)).await
            }
            _ => Ok(tools::run_in_gateway(&mut self.sim.world(), call)),
        }
    }

    async fn reconcile(
        &self,
        call: &RunCall<'_>,
        _: ToolRuntime<'_>,
    ) -> hooks::Result<Reconciled<String>> {
        Ok(tools::reconcile(&self.sim, self.seat(), call).await)
    }

    fn log(&self, record: &LogRecord, _: Option<Thrown>) {
        let world = &mut *self.sim.world();
        match record.event {
            LogRecord::BROKEN_INVARIANT => world.see_beyond(Seen::Broken(format!("{record:?}"))),
            "claim.failed" => world.session(self.seat()).process.has_stumbled = true,
            "delivery.failed" => world.see(self.seat(), Seen::Ack(Ack::Failed)),
            _ => {}
        }
    }
}
