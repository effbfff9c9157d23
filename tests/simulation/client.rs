//! A session's owner, who does all that the routes allow, at any moment.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::FutureExt;
use futures::future::join;
use serde_json::{Value, json};
use stayline::domain::{Answer, GrantScope, ItemId, PromptId, Ruling, TaskId};
use stayline::engine::{Feed, Page, SessionView, Task};
use stayline::hooks::Access;
use stayline::json;
use stayline::protocol::http::Body;
use stayline::protocol::rest::sessions::Operation;
use stayline::protocol::task::Replay;
use stayline::service::SessionCall;

use crate::decision::{Particulars, Shown};
use crate::model;
use crate::people::Seat;
use crate::reader::Reader;
use crate::request::{Http, Reply, Role, Sender};
use crate::trace::{Response, Seen, ShownPrompt, Target};
use crate::world::Sim;

pub struct Client {
    sim: Sim,
    seat: Seat,
    sender: Sender,
    readers: Cell<usize>,
    messages: Cell<u32>,
    /// Each message that was sent with a key.
    keyed: RefCell<Vec<Message>>,
    tasks: RefCell<Vec<TaskId>>,
    /// Every prompt that it was shown, open or not, and whether that is an ask.
    prompts: RefCell<Vec<(ShownPrompt, bool)>>,
}

#[derive(Clone)]
struct Message {
    text: String,
    key: Option<String>,
    with_prompts: bool,
    detach: bool,
    queue: bool,
}

impl Client {
    pub fn new(sim: &Sim, seat: Seat) -> Self {
        let (readers, messages, keyed, tasks, prompts) = Default::default();
        let (sim, sender) = (sim.clone(), Sender::owner(sim, seat));
        Self { sim, seat, sender, readers, messages, keyed, tasks, prompts }
    }

    pub async fn act(self: Rc<Self>) {
        let choice = self.sim.world().rng.u32(..100);
        match choice {
            0..30 => self.say_something().await,
            30..35 => self.repeat().await,
            35..60 => self.answer_open_prompts(20).await,
            60..63 => self.answer_old_prompt().await,
            63..69 => self.cancel().await,
            69..72 => self.clear().await,
            72..74 => self.compact().await,
            74..79 => self.follow().await,
            79..90 => self.poll().await,
            90..96 => self.evict(),
            96..98 => self.revoke().await,
            _ => self.be_impersonated().await,
        }
    }

    /// Sends a short message that nothing should stop.
    pub async fn come_back(self: Rc<Self>) {
        self.poll().await;
        self.evict();
        self.submit(self.message("<hello>".into(), None)).await;
    }

    pub async fn delete(self: Rc<Self>) {
        let reply = self.sender.delete(format!("sessions/{}", self.seat.name())).await;
        if let Some(served) = reply.last().filter(|_| reply.is_ok()) {
            served.see_at(served.decisive(), Seen::Deleted);
        }
    }

    fn path(&self, route: &str) -> String {
        format!("sessions/{}/{route}", self.seat.name())
    }

    fn message(&self, text: String, key: Option<String>) -> Message {
        let [with_prompts, detach, queue] = [60, 75, 50].map(|percent| self.sim.chance(percent));
        Message { text, key, with_prompts, detach, queue }
    }

    fn next_number(&self) -> u32 {
        self.messages.update(|messages| messages + 1);
        self.messages.get()
    }

    async fn say_something(&self) {
        let (text, key) = {
            let (world, number) = (&mut *self.sim.world(), self.next_number());
            let padding = if world.chance(4) { 2000 } else { world.rng.usize(..25) };
            let (mark, taboo) = (world.marks.of(self.seat), model::maybe_taboo(world));
            let text = format!("<message {number}>{mark}{taboo}{}", " più".repeat(padding));
            (text, world.chance(50).then(|| format!("key {number}")))
        };
        let message = self.message(text, key);
        self.keyed.borrow_mut().extend(message.key.is_some().then(|| message.clone()));
        self.submit(message).await;
    }

    async fn repeat(&self) {
        let Some(mut message) = self.sim.pick(last(&self.keyed.borrow(), 2)) else { return };
        if self.sim.chance(20) {
            message.text = format!("<message {}>", self.next_number());
        }
        self.submit(message).await;
    }

    async fn submit(&self, message: Message) {
        let mut reply = self.try_submit(&message).await;
        while message.key.is_some() && reply.response.status >= 500 && self.sim.chance(50) {
            reply = self.try_submit(&message).await;
        }
        if !reply.is_ok() {
            return;
        }
        let (task, Message { with_prompts, detach, key, .. }) = (reply.task_header(), message);
        self.tasks.borrow_mut().push(task);
        let open = |view: SessionView, _| {
            view.task(task).map(|_| Feed::of_turn(view, task, 0, with_prompts))
        };
        self.read(self.sim.peek(self.seat, open).ok().cloned(), Some(task), with_prompts);
        if !detach && key.is_none() && self.sim.chance(25) {
            self.hang_up(reply, task).await;
        }
    }

    async fn try_submit(&self, message: &Message) -> Reply {
        let Message { text, key, with_prompts, detach, queue } = message.clone();
        let body = json!({ "prompt": text, "receivePrompts": with_prompts, "detach": detach, "queue": queue });
        let headers = Vec::from_iter(key.clone().map(|key| ("idempotency-key", key)));
        let (path, body) = (self.path("submit"), body.to_string());
        let reply =
            self.sender.send(Http { method: "POST", path, headers, body, ..Http::default() }).await;
        if let Some(served) = reply.last() {
            served.see_outcome(|response| {
                let response = response.map(|()| served.admitted(reply.task_header()));
                Seen::Submitted { text, key, response }
            });
        }
        reply
    }

    /// Closes the stream of a turn that is attached to it, which aborts that turn.
    async fn hang_up(&self, reply: Reply, task: TaskId) {
        let Body::Events(mut stream) = reply.response.body else { return };
        self.sim.pause(1500).await;
        if self.sim.world().is_deserted || !stream.is_current() {
            return;
        }
        let running = self.sim.peek(self.seat, |view, _| Ok(view.running().map(Task::id)));
        let Response::Ok(running) = running else { return };
        if self.sim.enter(self.seat, |_| stream.hang_up()).ok().is_some() {
            let tasks = Vec::from_iter(running.filter(|running| *running == task));
            self.sim.see(self.seat, Seen::Canceled { target: Target::Turn, tasks });
        }
    }

    async fn follow(&self) {
        if self.sender.get(self.path("events")).await.is_ok()
            && let Response::Ok(feed) =
                self.sim.peek(self.seat, |view, _| Feed::of_session(view, None))
        {
            self.read(Some(feed), None, true);
        }
    }

    fn read(&self, feed: Option<Feed>, task: Option<TaskId>, with_prompts: bool) {
        let id = self.readers.replace(self.readers.get() + 1);
        Reader::begin(&self.sender, self.seat, id, feed, task, with_prompts);
    }

    /// A deploy comes before so many answers in a hundred.
    pub async fn answer_open_prompts(&self, deploys: u32) {
        let listed = self.sender.get(self.path("prompts")).await.json();
        for shown in listed["prompts"].as_array().into_iter().flatten() {
            let (event, is_ask) = (&shown["event"], shown["type"] == "ask_request");
            let id = event["id"].as_str().unwrap().parse().unwrap();
            // An ask does not name its tool.
            let logged = self.sim.world().session(self.seat).prompt(id);
            let tool = event["toolName"].as_str().map_or(logged.tool, String::from);
            let prompt = ShownPrompt { id, tool, expires_at: event["expiresAt"].as_u64().unwrap() };
            self.prompts.borrow_mut().push((prompt.clone(), is_ask));
            // The approval is then for a tool that is no longer the one deployed.
            if self.sim.chance(deploys) && !self.sim.world().is_deserted {
                self.sim.world().deploy(&prompt.tool);
            }
            let edit = Shown::of(event).maybe_edit(&mut self.sim.world());
            if let Some(edit) = edit {
                self.amend(id, event, edit).await;
            } else if self.sim.chance(80) {
                self.answer(prompt, is_ask).await;
            }
        }
    }

    /// Approves the call that `event` asks about, with other arguments.
    async fn amend(&self, id: PromptId, event: &Value, edit: Value) {
        let body = json!({ "result": true, "input": edit });
        let reply = self.sender.post(self.path(&format!("prompts/{id}")), &body).await;
        let Some(served) = reply.last() else { return };
        if reply.is_ok() {
            served.see_used(Access::Input, id.task);
        }
        let hash = event["preparedHash"].as_str().unwrap().into();
        let (by, item) = (self.seat.owner(), ItemId::Approval(id));
        let ruling = Ruling::Approval { hash, approved: true };
        let particulars = Particulars::new(Shown::of(event), Some(edit), &reply, served);
        served.see_outcome(|response| Seen::Decided { by, item, ruling, response, particulars });
    }

    async fn answer_old_prompt(&self) {
        let old = self.sim.pick(&self.prompts.borrow());
        if let Some((prompt, is_ask)) = old {
            self.answer(prompt, is_ask).await;
        }
    }

    async fn answer(&self, prompt: ShownPrompt, is_ask: bool) {
        use GrantScope::*;
        let given = |value: &str| Answer::Given { values: vec![value.into()], text: None };
        let allow = Answer::Allow(Once);
        let grant = Answer::Allow(self.sim.pick(&[Session, Project, Project]).unwrap());
        let (right, wrong) = match is_ask {
            false => (
                [allow.clone(), allow, grant.clone(), grant, Answer::Deny],
                [given("a"), Answer::Cancelled],
            ),
            true => (
                [given("a"), given("a"), given("b"), given("b"), Answer::Cancelled],
                [given("neither"), allow],
            ),
        };
        let fits = self.sim.chance(88);
        let answer = self.sim.pick(if fits { &right[..] } else { &wrong[..] }).unwrap();
        let path = self.path(&format!("prompts/{}", prompt.id));
        let reply = self.sender.post(path, &body_of(&answer)).await;
        let Some(served) = reply.last() else { return };
        if reply.is_ok() {
            served.see_used(Access::Input, prompt.id.task);
        }
        served.see_outcome(|response| Seen::Answered { prompt, answer, fits, response });
    }

    async fn revoke(&self) {
        if self.sender.delete("grants/refund".into()).await.is_ok() {
            self.sim.world().see_beyond(Seen::Revoked { seat: self.seat, tool: Some("refund") });
        }
    }

    /// Someone else reaches this object, as no route would let them.
    async fn be_impersonated(&self) {
        let Self { sim, seat, .. } = self;
        let open = sim.peek(*seat, |view, _| Ok(view.prompts().first().map(|prompt| prompt.id)));
        let Response::Ok(open) = open else { return };
        let operation = match open {
            Some(id) => Operation::Answer {
                prompt: id.to_string(),
                answer: Answer::Allow(GrantScope::Session),
            },
            None => Operation::Command { name: "clear".into(), args: String::new() },
        };
        let stranger = sim.world().pick_stranger(*seat);
        let is_owned = sim.world().session(*seat).on_disk().is_some();
        let call = SessionCall::Session { name: seat.name().into(), operation };
        let reply = Sender::new(sim, stranger, Role::Client).trespass(*seat, call).await;
        if let Some(served) = reply.last() {
            let is_answer = open.is_some();
            served.see_outcome(|response| Seen::Impersonated { is_owned, is_answer, response });
        }
    }

    async fn cancel(&self) {
        let task = self.sim.pick(&self.recent_tasks()).map_or(Target::Turn, Target::Task);
        let target = self.sim.pick(&[Target::Turn, Target::Queue, task, task]).unwrap();
        // The cancel's response waits for the directories, and the poll does not wait for that.
        let poll = self.sim.pause(30).then(|()| self.poll());
        join(cancel(&self.sender, self.seat, target), poll).await;
    }

    async fn clear(&self) {
        let reply = self.sender.post(self.path("command"), &json!({ "name": "clear" })).await;
        if let Some(served) = reply.last().filter(|_| reply.json()["success"] == true) {
            served.see_at(served.decisive(), Seen::Cleared);
        }
    }

    async fn compact(&self) {
        let reply = self.sender.post(self.path("command"), &json!({ "name": "compact" })).await;
        self.tasks.borrow_mut().extend(reply.last().and_then(|served| served.begun()));
    }

    /// Reads each recent task's status and timeline. They are compared only if nothing came between.
    async fn poll(&self) {
        for task in self.recent_tasks() {
            let status = self.sender.get(format!("tasks/{task}")).await;
            let events = self.sender.get(format!("tasks/{task}/events")).await;
            let Some((status, events)) = status.last().zip(events.last()) else { continue };
            let response = match (status.answer(), events.answer()) {
                _ if status.last().stored != events.last().stored => continue,
                (Response::Ok(text), Response::Ok(replay)) => {
                    [status, events].iter().for_each(|it| it.see_used(Access::Read, task));
                    let Ok(Replay::Events(timeline)) = json::parse(replay) else {
                        panic!("{replay}")
                    };
                    Response::Ok((json::parse(text).unwrap(), timeline))
                }
                (Response::Refused(why), _) | (_, Response::Refused(why)) => Response::Refused(why),
                _ => Response::InDoubt,
            };
            events.see_at(events.last(), Seen::Polled { task, response });
        }
    }

    fn recent_tasks(&self) -> Vec<TaskId> {
        last(&self.tasks.borrow(), 3).to_vec()
    }

    /// Lets a session with no work in flight leave memory, and looks at it before and after.
    pub fn evict(&self) {
        let is_idle = || self.sim.world().session(self.seat).process.is_idle();
        let Some(before) = is_idle().then(|| self.look()).flatten().filter(|_| is_idle()) else {
            return;
        };
        let is_all_stored = {
            let world = &mut *self.sim.world();
            // How long to wait before another try is not stored, and is meant to be lost.
            let session = world.session(self.seat);
            let is_all_stored = !session.process.has_stumbled && !session.has_outbox();
            world.restart(self.seat);
            is_all_stored
        };
        if is_all_stored && let Some(after) = self.look() {
            self.sim.see(self.seat, Seen::Evicted { before, after });
        }
    }

    fn look(&self) -> Option<String> {
        let tasks = {
            let world = &mut *self.sim.world();
            Vec::from_iter(
                last(&world.session(self.seat).archive.tasks, 2).iter().map(|it| it.id()),
            )
        };
        let shown = self.sim.peek(self.seat, |view, deadline| {
            let queue = Vec::from_iter(view.queue().map(|task| (task.id(), task.queued())));
            let page = view.history(Page { limit: Some(3), before: None })?;
            let running = view.running().map(Task::id);
            let status = (running, queue, view.prompts(), view.context(), page, deadline);
            let mut shown = format!("{status:?}");
            for task in tasks {
                shown += &format!("\n{:?}", view.task_at(task.seq)?.as_deref());
            }
            Ok(shown)
        });
        shown.ok().cloned()
    }
}

fn last<T>(all: &[T], count: usize) -> &[T] {
    &all[all.len().saturating_sub(count)..]
}

fn body_of(answer: &Answer) -> Value {
    match answer {
        Answer::Allow(GrantScope::Once) => json!({ "result": true }),
        Answer::Allow(GrantScope::Session) => json!({ "result": "allow-session" }),
        Answer::Allow(GrantScope::Project) => json!({ "result": "allow-project" }),
        Answer::Deny => json!({ "result": false }),
        Answer::Given { values, .. } => {
            json!({ "response": { "type": "answer", "values": values } })
        }
        Answer::Cancelled | Answer::Response(_) => json!({ "response": { "type": "cancelled" } }),
    }
}

/// Cancels as the owner of `seat`, having looked at what that should stop.
pub async fn cancel(owner: &Sender, seat: Seat, target: Target) {
    let look = |has_turn: bool, has_queue: bool| {
        owner.sim.peek(seat, |view, _| {
            let (running, queue) =
                (view.running().filter(|_| has_turn), view.queue().filter(|_| has_queue));
            Ok(Vec::from_iter(queue.chain(running).map(Task::id)))
        })
    };
    let (tasks, path) = match target {
        Target::Task(task) => (Response::Ok(vec![task]), format!("tasks/{task}/cancel")),
        Target::Turn => (look(true, false), format!("sessions/{}/abort", seat.name())),
        Target::Queue => (look(false, true), format!("sessions/{}/cancel-queue", seat.name())),
        Target::Chat => (look(true, true), format!("chat/{}/stop", seat.name())),
    };
    let Response::Ok(tasks) = tasks else { return };
    let reply = owner.post(path, &json!({})).await;
    if let Some(served) = reply.last().filter(|_| reply.is_ok()) {
        served.see_canceled(target, tasks);
    }
}
