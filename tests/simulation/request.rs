//! Requests from outside, which go through the gateway to a session's object.
//!
//! A response may come well after its request took effect, since the object waits for `authorize`
//! and for its directories. So each [`Call`] keeps the moments at which the object worked on it,
//! and what its sender was told is seen at the one that it tells of.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;

use futures::future::{Either, select};
use futures::{FutureExt, TryStreamExt};
use serde_json::Value;
use stayline::domain::{Address, Answer, Caller, Millis, Nonce, PromptId, Seq, TaskId};
use stayline::engine::Admitted;
use stayline::hooks::Access;
use stayline::json;
use stayline::protocol::http::{self, Body, Refusal, Request};
use stayline::protocol::stream::{Reader, Wake};
use stayline::service::gateway::application::{self, Act};
use stayline::service::gateway::{self, Site};
use stayline::service::{Class, Envelope, Service, SessionCall};

use crate::erasure::Marks;
use crate::people::Seat;
use crate::runtime::{Place, Runtime};
use crate::trace::{Refused, Response, Seen, Target};
use crate::world::{Moment, Owner, Sim, World};

/// How long a client listens to a stream before it hangs up.
const LISTEN_MS: Millis = 12_000;

/// Someone who makes requests.
#[derive(Clone)]
pub struct Sender {
    pub sim: Sim,
    pub caller: Caller,
    role: Role,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    /// It sends nothing that has an erased mark in it, which would bring that back.
    #[default]
    Client,
    Staff,
    /// It stays when the others have left.
    Application,
}

#[derive(Default)]
pub struct Http {
    pub method: &'static str,
    /// With its query.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// The agent's `context` makes something else of it than of the caller's other requests.
    pub has_other_context: bool,
}

/// One request, while the gateway works on it.
pub struct Exchange {
    sender: Sender,
    calls: RefCell<Vec<(Seat, Rc<RefCell<Call>>)>>,
    /// False once the gateway has had a tool turn its arguments back.
    pub has_passed_check: Cell<bool>,
}

/// One call to a session's object.
#[derive(Default)]
pub struct Call {
    role: Role,
    pub message: String,
    /// Each stretch in which the object worked on it: the last entry before that, and its end.
    pub steps: Vec<(Seq, Moment)>,
    /// The step that follows the last thing that a command waits for, and so carries it out.
    decisive: usize,
    /// The last step that set a timer.
    timed: usize,
    /// A task that it began has this.
    pub nonce: Option<Nonce>,
    /// What `authorize` was asked, about which task, and whether it agreed.
    pub asked: Vec<(Access, String, bool)>,
    pub is_authorizing: bool,
    /// The object's status and its JSON, unless the connection broke.
    pub answer: Option<(u16, String)>,
}

/// A call that reached its session, and is over.
pub struct Served {
    sim: Sim,
    pub seat: Seat,
    pub call: Call,
}

pub struct Reply {
    pub response: http::Response,
    pub served: Vec<Served>,
    pub has_passed_check: bool,
}

/// The answers that a client means to give. They are what the log is held to, whatever the
/// protocol makes of the request.
#[derive(Clone, Default)]
pub struct Intent(pub Vec<(PromptId, Answer)>);

impl Sender {
    pub fn new(sim: &Sim, caller: Caller, role: Role) -> Self {
        Self { sim: sim.clone(), caller, role }
    }

    pub fn owner(sim: &Sim, seat: Seat) -> Self {
        Self::new(sim, seat.owner(), Role::Client)
    }

    pub async fn get(&self, path: String) -> Reply {
        self.send(Http { method: "GET", path, ..Http::default() }).await
    }

    pub async fn post(&self, path: String, body: &Value) -> Reply {
        self.send(Http { method: "POST", path, body: body.to_string(), ..Http::default() }).await
    }

    pub async fn delete(&self, path: String) -> Reply {
        self.send(Http { method: "DELETE", path, ..Http::default() }).await
    }

    pub async fn send(
        &self,
        Http { method, path, headers, body, has_other_context }: Http,
    ) -> Reply {
        let (path, query) = path.split_once('?').unwrap_or((&path, ""));
        let header = |name: &str| {
            headers.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, it)| it.clone())
        };
        self.exchange(async |service| {
            let (body, limits) = (body.as_bytes(), service.limits());
            let request = Request { method, query, header: &header, body, limits };
            let site = Site { public_origin: "", base_path: &[], a2a_url: &String::new };
            let (caller, original) = (self.caller.clone(), Rc::new(has_other_context));
            let routed = gateway::route(service, &caller, &http::segments(path), &request)?;
            gateway::serve(service, site, caller, (routed, Default::default()), &request, original)
                .await
        })
        .await
    }

    pub async fn perform(&self, act: Act) -> Reply {
        self.exchange(async |service| {
            application::perform(service, &self.caller, act, Default::default()).await
        })
        .await
    }

    /// Reaches the object of `seat` whoever this is, as no route would let it.
    pub async fn trespass(&self, seat: Seat, call: SessionCall) -> Reply {
        let name = self.sim.world().session(seat).address.object_name(seat.tenant);
        let message = json::encode::<Envelope<_, _>>(&(&self.caller, &call, "".into(), None, None));
        self.exchange(async |service| {
            service.platform.call(Class::Session, &name, message, false).await
        })
        .await
    }

    async fn exchange(
        &self,
        serve: impl AsyncFnOnce(&Service) -> Result<http::Response, Refusal>,
    ) -> Reply {
        let (sim, calls, has_passed_check) = (&self.sim, RefCell::default(), Cell::new(true));
        let exchange = Rc::new(Exchange { sender: self.clone(), calls, has_passed_check });
        let response =
            serve(&Runtime::new(sim, Place::Gateway(exchange.clone())).into_service()).await;
        let response = response.unwrap_or_else(|refusal| sim.world().see_refusal(refusal));
        // The gateway may have given up on a call that the object is still working on.
        let ended = exchange.calls.take().into_iter().filter_map(|(seat, call)| {
            Some(Served { sim: sim.clone(), seat, call: Rc::into_inner(call)?.into_inner() })
        });
        let served = ended.filter(|it| !it.call.steps.is_empty()).collect();
        Reply { response, served, has_passed_check: exchange.has_passed_check.get() }
    }
}

impl Exchange {
    /// Calls the session's object that has this name. It arrives at once.
    pub async fn call(&self, name: &str, message: &str) -> Result<http::Response, Refusal> {
        let Sender { sim, caller, role } = &self.sender;
        let call = Call { role: *role, message: message.into(), ..Call::default() };
        let is_away = sim.world().away.is_some();
        if call.is_unwanted(is_away, &sim.world().marks) {
            return Err(Refusal::unavailable());
        }
        let (address, tenant) = name.split_once(':').unwrap();
        let address: Address = address.parse().unwrap();
        let found = sim.world().seat_at(tenant, address);
        let seat = found.unwrap_or_else(|| sim.world().add_standalone(tenant, address, caller));
        let (call, generation) =
            (Rc::new(RefCell::new(call)), sim.world().session(seat).generation);
        self.calls.borrow_mut().push((seat, call.clone()));
        let (object, message) = (sim.object(seat), message.to_owned());
        let serve = async move {
            let mut response = object.receive(message).await?;
            if let Body::Pieces(pieces) = response.body {
                response.body = Body::Json(String::from_utf8(pieces.try_concat().await?).unwrap());
            }
            Ok(response)
        };
        let response = sim.run_in(Owner::Request(seat, call.clone()), serve).await;
        let world = &mut *sim.world();
        let response = response.filter(|_| world.session(seat).generation == generation);
        let response = response.ok_or_else(Refusal::unavailable)?;
        let response = response.unwrap_or_else(|refusal| world.see_refusal(refusal));
        let text = if let Body::Json(text) = &response.body { text.clone() } else { String::new() };
        call.borrow_mut().answer = Some((response.status, text));
        Ok(response)
    }
}

impl World {
    /// Breaks the connections of those who have left, and of those who were signed out for an
    /// erasure while `authorize` had yet to let them in.
    pub fn disconnect(&mut self) {
        let (is_away, marks) = (self.away.is_some(), &self.marks);
        self.executor.kill(|owner| match owner {
            Owner::Request(_, call) => {
                let call = &*call.borrow();
                (is_away || call.is_authorizing) && call.is_unwanted(is_away, marks)
            }
            Owner::Stream(_) => is_away,
            _ => false,
        });
    }
}

impl Call {
    fn is_unwanted(&self, is_away: bool, marks: &Marks) -> bool {
        match self.role {
            Role::Client => is_away || marks.is_erased_in(&self.message),
            Role::Staff => is_away,
            Role::Application => false,
        }
    }

    pub fn is_for_history(&self) -> bool {
        self.message.contains(r#""Messages""#) || self.message.contains(r#""Item""#)
    }

    pub fn is_for_edit(&self) -> bool {
        self.message.contains(r#""Amend""#)
    }

    pub fn note_timer(&mut self) {
        self.timed = self.steps.len();
    }

    pub fn note_decisive(&mut self) {
        self.decisive = self.steps.len();
    }

    /// Access to read is also asked for after a command, to show what came of it.
    pub fn note_authorized(&mut self, access: Access) {
        self.is_authorizing = false;
        if access != Access::Read {
            self.note_decisive();
        }
    }
}

impl Served {
    /// When its command was carried out or refused.
    pub fn decisive(&self) -> Moment {
        self.call.steps[self.call.decisive].1
    }

    pub fn last(&self) -> Moment {
        self.call.steps.last().unwrap().1
    }

    /// When it began its last wait, which for an A2A task comes straight after reading that.
    pub fn last_wait(&self) -> Moment {
        self.call.steps[self.call.timed].1
    }

    fn step_that_stored(&self, seq: Seq) -> Option<Moment> {
        let mut steps = self.call.steps.iter();
        steps.find(|(before, end)| *before < seq && seq <= end.stored).map(|(_, end)| *end)
    }

    /// Whether the object went on working on it after its command.
    pub fn went_on(&self) -> bool {
        self.call.decisive + 1 < self.call.steps.len()
    }

    pub fn was_denied(&self) -> bool {
        self.call.asked.iter().any(|(access, _, allowed)| !allowed && *access != Access::Submit)
    }

    /// The object's JSON, or its refusal.
    pub fn answer(&self) -> Response<&str> {
        match &self.call.answer {
            Some((..300, text)) => Response::Ok(text),
            Some((..500, text)) => match json::parse::<Refusal>(text).unwrap() {
                // A grant could not be stored, or no one knows that it was.
                refusal if refusal.code == "not_taken" => Response::InDoubt,
                refusal => Response::Refused(Refused::of(&refusal)),
            },
            _ => Response::InDoubt,
        }
    }

    /// What came of its command. A refusal that came later is of showing a task that has gone.
    pub fn outcome(&self) -> Response<()> {
        match self.answer() {
            Response::Refused(_) if self.went_on() => Response::InDoubt,
            answer => answer.map(drop),
        }
    }

    pub fn see_at(&self, moment: Moment, seen: Seen) {
        self.sim.world().see_at(self.seat, moment, seen);
    }

    /// Sees what came of its command. One that `authorize` kept out is not seen at all, so that
    /// nothing would account for any trace of it in the log.
    pub fn see_outcome(&self, seen: impl FnOnce(Response<()>) -> Seen) {
        if !self.was_denied() {
            self.see_at(self.decisive(), seen(self.outcome()));
        }
    }

    /// It succeeded in something for which `authorize` should have given it `access` to `task`.
    pub fn see_used(&self, access: Access, task: TaskId) {
        let was_allowed = self.call.asked.contains(&(access, task.to_string(), true));
        self.sim.world().see_beyond(Seen::Used { access, task, was_allowed });
    }

    /// Sees that its cancel of `tasks` was acknowledged.
    pub fn see_canceled(&self, target: Target, tasks: Vec<TaskId>) {
        for task in &tasks {
            // A task that was deleted first is not there to be cancelled.
            let stored = self.decisive().stored;
            let was_gone = self.sim.world().session(self.seat).task(*task).is_deleted_by(stored);
            if !was_gone {
                self.see_used(Access::Cancel, *task);
            }
        }
        self.see_at(self.last(), Seen::Canceled { target, tasks });
    }

    /// The task that it began, if that was stored.
    pub fn begun(&self) -> Option<TaskId> {
        let world = &mut *self.sim.world();
        let mut tasks = world.session(self.seat).archive.tasks.iter().map(|task| task.id());
        tasks.rfind(|task| Some(task.nonce) == self.call.nonce)
    }

    /// How it came to `task`, which it was told of.
    pub fn admitted(&self, task: TaskId) -> Admitted {
        let repeated = Some(task.nonce) != self.call.nonce;
        if repeated {
            self.see_used(Access::Read, task);
        }
        let queued =
            self.sim.world().session(self.seat).task(task).is_queued_at(self.decisive().stored);
        Admitted { task, queued, repeated }
    }

    /// The data of each event of a stream, and the moment of the last. Nothing, if it was cut.
    pub async fn listen(&self, response: http::Response) -> Option<(Vec<Value>, Moment)> {
        let Body::Events(reader) = response.body else { return None };
        let (sim, seat) = (&self.sim, self.seat);
        if sim.world().away.is_some() || !reader.is_current() {
            return None;
        }
        let (read, patience) = (read_all(sim.clone(), seat, reader), sim.sleep(LISTEN_MS));
        let read = select(read.boxed_local(), patience.boxed_local());
        let Either::Left((read, _)) = sim.run_in(Owner::Stream(seat), read).await? else {
            return None;
        };
        let (text, moment) = read?;
        let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
        let data = data.filter(|data| *data != "[DONE]");
        Some((data.map(|data| serde_json::from_str(data).unwrap()).collect(), moment))
    }
}

impl Reply {
    /// The last call that it led to.
    pub fn last(&self) -> Option<&Served> {
        self.served.last()
    }

    pub fn is_ok(&self) -> bool {
        self.response.status < 300
    }

    /// Null, if the body is something else.
    pub fn json(&self) -> Value {
        let Body::Json(text) = &self.response.body else { return Value::Null };
        serde_json::from_str(text).unwrap()
    }

    pub fn task_header(&self) -> TaskId {
        let header = self.response.headers.iter().find(|(name, _)| *name == "x-task-id");
        header.unwrap().1.parse().unwrap()
    }
}

/// Takes a stream's events at a slow client's pace.
async fn read_all(sim: Sim, seat: Seat, mut reader: Box<dyn Reader>) -> Option<(String, Moment)> {
    let mut text = String::new();
    loop {
        let (sent, mut is_last) = (text.len(), reader.read(&mut text).ok()?);
        // All its batches are taken in one step, so that the text is true as of one moment.
        while !is_last && poll_fn(|cx| reader.poll_wake(cx, Wake::Stored)).now_or_never().is_some()
        {
            is_last = reader.read(&mut text).ok()?;
        }
        let moment = sim.world().moment(seat);
        let written = sim.world().session(seat).process.written;
        if text.len() > sent {
            if let Some(durable) = reader.durable() {
                durable.await.ok()?;
            }
            sim.world().see_leave(seat, "an event of a stream", written);
        }
        if is_last {
            return Some((text, moment));
        }
        poll_fn(|cx| reader.poll_wake(cx, Wake::Any)).await;
        sim.pause(800).await;
    }
}

impl Intent {
    /// Sees each answer that the session stored while it worked on `served`.
    pub fn see_given(&self, served: &Served, response: &Response<()>) {
        for (id, answer) in &self.0 {
            let (prompt, resolved) = {
                let world = &mut *served.sim.world();
                let session = world.session(served.seat);
                let resolved = session.task(id.task).resolutions(*id).find(|it| it.by.is_some());
                (session.prompt(*id), resolved.map(|it| it.seq))
            };
            let Some(step) = resolved.and_then(|seq| served.step_that_stored(seq)) else {
                continue;
            };
            let (answer, response) = (answer.clone(), response.clone());
            served.see_used(Access::Input, id.task);
            served.see_at(step, Seen::Answered { prompt, answer, fits: true, response });
        }
    }

    /// Sees that the client was told that its answers were taken.
    pub fn see_taken(&self, served: &Served) {
        if !self.0.is_empty() && !served.was_denied() {
            let prompts = self.0.iter().map(|(prompt, _)| *prompt).collect();
            served.see_at(served.last(), Seen::AnswersTaken(prompts));
        }
    }
}
