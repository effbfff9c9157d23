//! The directories' objects, and the calls that leave an object: lost, repeated, delayed, and so
//! reordered.

use std::collections::BTreeMap;
use std::future::pending;
use std::rc::Rc;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{Either, LocalBoxFuture, select};
use stayline::directory::Place as Directory;
use stayline::domain::{Hold, Millis};
use stayline::engine::{LogError, LogResult};
use stayline::hooks::Thrown;
use stayline::json;
use stayline::protocol::http::{Body, Refusal, Response};
use stayline::service::{DirectoryCall, DirectoryObject, Object};
use stayline::store::{Row, Sql, Value};

use crate::agent::Hook;
use crate::disk::Disk;
use crate::faults::Mishap;
use crate::people::{SEATS, Seat};
use crate::runtime::{Place, Runtime};
use crate::session::ALARM_RETRY_MS;
use crate::trace::Seen;
use crate::world::{Event, Owner, Sim, World};

/// How long `onEvent` and a push wait for their receivers.
const PATIENCE_MS: Millis = 10_000;

/// An outage takes every object whose name begins with one of these.
const OUTAGES: [&str; 5] = ["caller", "tenant", "subject", "subject", ""];

/// What a packet is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Claim,
    Meters,
    Directory,
    Hook,
    Push,
}

#[derive(Default)]
pub struct Directories {
    /// By object name.
    pub disks: BTreeMap<String, Disk>,
    /// The meters that are in memory, where they keep their sums.
    pub awake: BTreeMap<String, Rc<DirectoryObject>>,
    outage: Option<(&'static str, Millis)>,
}

/// A directory's storage and alarm.
struct Storage {
    sim: Sim,
    name: String,
    disk: Disk,
}

/// Sends a packet, which does `arrive` each time that it does. If it or its answer is lost, this
/// never ends.
async fn transmit<T: 'static>(
    sim: &Sim,
    route: Route,
    arrive: impl Fn() -> LocalBoxFuture<'static, T> + 'static,
) -> T {
    let (arrive, lossiness) = (Rc::new(arrive), sim.world().agent.trouble / 6);
    let strikes = |mishap, percent| sim.world().strikes(mishap, percent);
    let launch = |longest, answer: Option<oneshot::Sender<T>>| {
        let (arrive, flight) = (arrive.clone(), sim.pause(longest));
        sim.spawn(async move {
            flight.await;
            let output = arrive().await;
            answer.map(|answer| answer.send(output));
        });
    };
    if strikes(Mishap::Repeated(route), lossiness * 2) {
        // A try that the runtime gave up on, and that arrives all the same.
        launch(sim.pick(&[2000, 9000, 40_000]).unwrap(), None);
    }
    let (answer, answered) = oneshot::channel();
    if !strikes(Mishap::Lost(route), lossiness / 2) {
        let answer = (!strikes(Mishap::AnswerLost(route), lossiness / 2)).then_some(answer);
        launch(if strikes(Mishap::Late(route), lossiness) { 15_000 } else { 30 }, answer);
    }
    let Ok(output) = answered.await else { return pending().await };
    sim.pause(30).await;
    output
}

/// Calls `onEvent`, or a receiver of pushes, and says whether that is known to have gone well.
pub async fn call_out(
    sim: &Sim,
    from: Seat,
    route: Route,
    taken: impl Fn() -> Seen + 'static,
) -> bool {
    let receiver = sim.clone();
    let arrive = move || {
        let world = &mut *receiver.world();
        let throws = world.agent.hook == Hook::Broken || world.chance(world.agent.trouble);
        std::future::ready((!throws).then(|| world.see(from, taken())).is_some()).boxed_local()
    };
    let answer =
        select(transmit(sim, route, arrive).boxed_local(), sim.sleep(PATIENCE_MS).boxed_local());
    matches!(answer.await, Either::Left((true, _)))
}

/// Calls a directory from a session or, with no seat, from another directory.
pub async fn send(
    sim: &Sim,
    from: Option<Seat>,
    name: &str,
    message: &str,
) -> Result<Response, Refusal> {
    let is = |variant| is_call(message, variant);
    // A check has no effect outside, so it may look up the grants before its facts are durable.
    if !is("Grants") {
        sim.world().see_effect_leave("a call to a directory");
    }
    let route = match () {
        () if is("Claim") => Route::Claim,
        () if is("Reserve") || is("Corrections") => Route::Meters,
        () => Route::Directory,
    };
    let packet = Rc::new((sim.clone(), name.to_owned(), message.to_owned()));
    let deliver = move || {
        let packet = packet.clone();
        async move { arrive(&packet.0, from, &packet.1, &packet.2).await }.boxed_local()
    };
    let response = transmit(sim, route, deliver).await?;
    let world = &mut *sim.world();
    if let Owner::Request(_, call) = &world.current {
        call.borrow_mut().note_decisive();
    }
    if let Some((seat, answer)) = from.zip(answer_in(&response)) {
        if ["Listings", "Reports", "Releases", "Corrections"].into_iter().any(is) {
            world.see(seat, Seen::Ack(json::parse(answer).unwrap()));
        }
        let is_undecided = json::parse(answer).is_ok_and(|it: Hold| it == Hold::Undecided);
        world.session(seat).process.has_stumbled |= is_undecided;
    }
    Ok(response)
}

/// A call reaches a directory. With no answer, it may have been carried out or not.
pub async fn arrive(
    sim: &Sim,
    from: Option<Seat>,
    name: &str,
    message: &str,
) -> Result<Response, Refusal> {
    let object = sim.directory(name).ok_or_else(Refusal::unavailable)?;
    let (inside, name, message) = (sim.clone(), name.to_owned(), message.to_owned());
    let serve = async move {
        let response = object.receive(&message).await;
        let world = &mut *inside.world();
        let response = response.unwrap_or_else(|refusal| world.see_refusal(refusal));
        world.see_served(from, &name, &message, answer_in(&response));
        let has_died = world.conclude_directory();
        world.directories.awake.retain(|it, _| !has_died || *it != name);
        (!has_died).then_some(response)
    };
    sim.run_in(Owner::Directory, serve).await.flatten().ok_or_else(Refusal::unavailable)
}

/// Whether `message` is this variant of [`DirectoryCall`].
fn is_call(message: &str, variant: &str) -> bool {
    message.split('"').nth(1) == Some(variant)
}

pub fn is_meters(object: &str) -> bool {
    object.starts_with("meters")
}

fn answer_in(response: &Response) -> Option<&str> {
    match &response.body {
        Body::Json(text) if response.status == 200 => Some(text),
        _ => None,
    }
}

impl Sim {
    /// Nothing, while it is down.
    fn directory(&self, name: &str) -> Option<Rc<DirectoryObject>> {
        let disk = {
            let world = &mut *self.world();
            let Directories { disks, awake, outage } = &mut world.directories;
            if outage.is_some_and(|(prefix, end)| name.starts_with(prefix) && world.clock.now < end)
            {
                world.strike(Mishap::DirectoryDown);
                return None;
            }
            if let Some(object) = awake.get(name) {
                return Some(object.clone());
            }
            disks.entry(name.into()).or_insert_with(|| Disk::new(name, &world.hazard)).clone()
        };
        let storage = Storage { sim: self.clone(), name: name.into(), disk };
        let service = Runtime::new(self, Place::Directory).into_service();
        let object = Rc::new(DirectoryObject::new(service, Rc::new(storage)));
        if is_meters(name) {
            self.world().directories.awake.insert(name.into(), object.clone());
        }
        Some(object)
    }

    pub fn ring_directory_alarm(&self, name: String) {
        let went_well = self.directory(&name).is_some_and(|object| object.alarm().is_ok());
        let world = &mut *self.world();
        if world.conclude_directory() || !went_well {
            world.clock.after(ALARM_RETRY_MS, Event::DirectoryAlarm(name));
        }
    }
}

impl World {
    pub fn begin_outage(&mut self) {
        let longest = self.pick(&[3000, 15_000, 200_000]).unwrap();
        let until = self.clock.now + self.rng.u64(..longest);
        let is_of_meters = self.agent.controls.has_meters() && self.chance(40);
        let prefix = if is_of_meters { Some("meters") } else { self.pick(&OUTAGES) };
        self.directories.outage = prefix.map(|prefix| (prefix, until));
    }

    pub fn end_outage(&mut self) {
        self.directories.outage = None;
    }

    /// Sees the faults of one step in a directory, and says whether its process died.
    pub fn conclude_directory(&mut self) -> bool {
        let is_fatal = self.hazard.is_fatal();
        for fault in self.hazard.take_struck() {
            self.see_beyond(Seen::DirectoryFault(fault));
        }
        is_fatal
    }

    /// What an object answers with when it refuses. No fault here is cause for an internal error.
    pub fn see_refusal(&mut self, refusal: Refusal) -> Response {
        if refusal.status == 500 {
            self.see_beyond(Seen::Broken(format!("{refusal:?}")));
        }
        refusal.into()
    }

    /// Sees what the checkers must know of a call, whether or not its sender hears the answer.
    fn see_served(&mut self, from: Option<Seat>, name: &str, message: &str, answer: Option<&str>) {
        if !["Claim", "Grant", "BeginErasure"].iter().any(|variant| is_call(message, variant)) {
            return;
        }
        match (json::parse(message).unwrap(), from, answer) {
            (DirectoryCall::Claim(claim), Some(seat), Some(hold)) => {
                let hold = json::parse(hold).unwrap();
                self.see(seat, Seen::Claimed { action: claim.action, hold });
            }
            (DirectoryCall::Grant(tool), Some(seat), _) => {
                self.see_beyond(Seen::Granted { seat, tool });
            }
            (DirectoryCall::BeginErasure(_), _, Some(_)) => {
                let owns = |it: &Seat| Directory::Caller(it.actor).object_name(it.tenant) == name;
                let seat = SEATS.into_iter().find(owns).unwrap();
                self.see_beyond(Seen::Revoked { seat, tool: None });
            }
            _ => {}
        }
    }
}

impl Sql for Storage {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        self.disk.run(statement, parameters)
    }

    fn transaction(&self, body: &mut dyn FnMut() -> LogResult) -> LogResult {
        self.disk.transaction(body)
    }

    fn erase(&self) -> LogResult {
        let result = self.disk.erase();
        if self.disk.take_changes().erased {
            self.clear_alarm();
        }
        result
    }
}

impl Storage {
    fn clear_alarm(&self) {
        let is_its = |event: &Event| matches!(event, Event::DirectoryAlarm(of) if *of == self.name);
        self.sim.world().clock.cancel(is_its);
    }
}

impl Object for Storage {
    fn set_alarm(&self, at: Millis) -> LogResult {
        self.clear_alarm();
        let clock = &mut self.sim.world().clock;
        clock.after(at.saturating_sub(clock.now), Event::DirectoryAlarm(self.name.clone()));
        Ok(())
    }

    fn sync(&self) -> LocalBoxFuture<'_, LogResult> {
        std::future::ready(Ok(())).boxed_local()
    }

    fn is_current(&self) -> bool {
        true
    }

    fn spawn(&self, _: LocalBoxFuture<'static, ()>) -> Result<(), Thrown> {
        panic!("a directory has no work of its own")
    }
}
