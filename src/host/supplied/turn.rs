//! One turn of a supplied session: its claim, its listeners, and the events not yet sent.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};

use futures::channel::oneshot;
use js_sys::{JsString, Promise};
use wasm_bindgen::prelude::*;

use super::session::SuppliedSession;
use crate::engine::{self, Event};
use crate::host::foreign::{self, Foreign};
use crate::host::js;
use crate::json::Json;
use crate::protocol::rest::sessions::{
    Encoder, LAST_EVENTS, PROMPT_EVENTS, SuppliedPrompt, TURN_EVENTS,
};
use crate::protocol::stream::{Reader, Stopped, Wake};
use crate::service::Notify;

/// The session cannot be made to wait, so a client that falls this far behind loses its turn.
const BACKLOG_BYTES: usize = 16 << 20;

/// How long an aborted turn has to emit its last event.
const WIND_DOWN_MS: u64 = 5000;

/// The turns that have claimed a session.
#[derive(Default)]
pub struct Turns {
    held: RefCell<Vec<Rc<Turn>>>,
    pub stopped: Cell<bool>,
}

pub struct Turn {
    session: SuppliedSession,
    listeners: RefCell<Vec<(&'static str, JsValue)>>,
    prompts: RefCell<Vec<SuppliedPrompt>>,
    backlog: RefCell<VecDeque<Item>>,
    backlog_bytes: Cell<usize>,
    waiter: Notify,
    /// The first half of a character that the session has split between two deltas.
    half: Cell<Option<JsString>>,
    /// The client's stream has had its last event.
    ended: Cell<bool>,
    /// Dropped once the session has finished a turn that was abandoned.
    winding_down: Cell<Option<oneshot::Sender<()>>>,
}

enum Item {
    Ours(Event),
    Theirs(&'static str, Json),
    Failed(Option<String>),
}

impl Turns {
    pub fn of(&self, session: &str) -> Option<Rc<Turn>> {
        self.held.borrow().iter().find(|turn| turn.session.id == session).cloned()
    }

    pub fn stop(&self) {
        self.stopped.set(true);
        for turn in self.held.take() {
            turn.abandon(Item::Failed(Some("the server is stopping".into())));
        }
    }
}

impl Turn {
    /// Claims the session, subscribes, and only then submits.
    pub fn begin(
        session: SuppliedSession,
        prompt: &str,
        with_prompts: bool,
    ) -> Result<Box<dyn Reader>, JsValue> {
        let (listeners, prompts, backlog, backlog_bytes, waiter, half, ended, winding_down) =
            Default::default();
        let turn = Rc::new(Self {
            session,
            listeners,
            prompts,
            backlog,
            backlog_bytes,
            waiter,
            half,
            ended,
            winding_down,
        });
        turn.session.turns.held.borrow_mut().push(turn.clone());
        // A session denies a prompt at once when no one listens for it.
        let mut names = TURN_EVENTS.iter().chain(PROMPT_EVENTS.iter().filter(|_| with_prompts));
        if let Err(error) = names.try_for_each(|name| turn.listen(name)) {
            turn.end(Item::Failed(None));
            return Err(error);
        }
        let SuppliedSession { object, attribution, .. } = &turn.session;
        let submitted = object.call(
            "submit",
            &[&prompt.into(), &JsValue::UNDEFINED, &JsValue::UNDEFINED, attribution],
        );
        let (weak, service) = (Rc::downgrade(&turn), turn.session.service.clone());
        js::spawn(async move {
            if let Err(error) = js::settled(submitted.map(|result| Promise::resolve(&result))).await
            {
                service.report("session.threw", &error);
                weak.upgrade().inspect(|turn| turn.end(Item::Failed(None)));
            }
        });
        Ok(Box::new(TurnReader(turn, false)))
    }

    pub fn prompts(&self) -> Vec<SuppliedPrompt> {
        self.prompts.borrow().clone()
    }

    fn listen(self: &Rc<Self>, name: &'static str) -> Result<(), JsValue> {
        let weak: Weak<Self> = Rc::downgrade(self);
        let hear = move |data: JsValue| {
            let Some(turn) = weak.upgrade() else { return };
            let handled = if turn.ended.get() { Ok(()) } else { turn.hear(name, &data) };
            if let Err(error) = &handled {
                turn.session.service.report("session.threw", error);
            }
            if LAST_EVENTS.contains(&name) {
                turn.end(Item::Failed(None));
            } else if handled.is_err() {
                turn.abandon(Item::Failed(None));
            }
        };
        // Left to the garbage collector, since the session may keep it whatever `off` says.
        let listener = Closure::<dyn Fn(JsValue)>::new(hear).into_js_value();
        self.listeners.borrow_mut().push((name, listener.clone()));
        self.session.object.call_sync("on", &[&name.into(), &listener]).map(drop)
    }

    fn hear(&self, name: &'static str, data: &JsValue) -> Result<(), JsValue> {
        let nonsense = || js::error(&format!("the {name} event has the wrong kind of data"));
        let json = || {
            foreign::read::<Json>(name, data)
                .and_then(|json| json.is_object().then_some(json).ok_or_else(nonsense))
        };
        match name {
            "text_delta" => {
                return self.push(Item::Ours(Event::Text(self.whole(data).ok_or_else(nonsense)?)));
            }
            "thinking" if data.as_bool().ok_or_else(nonsense)? => {
                return self.push(Item::Ours(Event::ReasoningBegan));
            }
            "thinking" => return self.push(Item::Ours(Event::ReasoningEnded)),
            "complete" | "interrupted" => self.end(Item::Theirs(name, json()?)),
            "error" => self.end(Item::Failed(Some(
                Foreign(data.clone()).get("message")?.as_string().ok_or_else(nonsense)?,
            ))),
            _ => {
                let json = json()?;
                if PROMPT_EVENTS.contains(&name) {
                    let prompt = SuppliedPrompt::new(name, json.clone()).ok_or_else(nonsense)?;
                    let mut open = self.prompts.borrow_mut();
                    open.retain(|other| other.id != prompt.id);
                    open.extend(prompt.is_question().then_some(prompt));
                }
                return self.push(Item::Theirs(name, json));
            }
        }
        Ok(())
    }

    /// A delta's whole characters.
    fn whole(&self, delta: &JsValue) -> Option<String> {
        let delta: &JsString = delta.dyn_ref()?;
        let delta = self.half.take().map_or_else(|| delta.clone(), |half| half.concat(delta));
        let mut text = delta.as_string()?;
        if text.ends_with(char::REPLACEMENT_CHARACTER) {
            let last = delta.length().saturating_sub(1);
            if (0xD800..0xDC00).contains(&(delta.char_code_at(last) as u32)) {
                text.pop();
                self.half.set(Some(delta.char_at(last)));
            }
        }
        Some(text)
    }

    fn push(&self, item: Item) -> Result<(), JsValue> {
        let (wake, bytes) = match &item {
            Item::Ours(Event::Text(text)) => (Wake::Any, text.len()),
            Item::Theirs(_, json) => (Wake::Stored, json.text().len()),
            _ => (Wake::Stored, size_of::<Item>()),
        };
        self.backlog_bytes.update(|total| total + bytes);
        let mut backlog = self.backlog.borrow_mut();
        match (backlog.back_mut(), item) {
            (Some(Item::Ours(Event::Text(text))), Item::Ours(Event::Text(more))) => {
                text.push_str(&more)
            }
            (_, item) => backlog.push_back(item),
        }
        self.waiter.notify(wake);
        let keeps_up = self.backlog_bytes.get() <= BACKLOG_BYTES;
        keeps_up.then_some(()).ok_or_else(|| js::error("the client is not reading its stream"))
    }

    /// Stops a turn whose client is gone, and refuses its prompts. The turn keeps its claim until
    /// its last event, which would otherwise end the next turn or be an unhandled `error`.
    fn abandon(self: &Rc<Self>, last: Item) {
        if self.ended.get() {
            return;
        }
        let (open, turn, (winding_down, finished)) =
            (self.prompts(), self.clone(), oneshot::channel());
        self.close(last);
        self.unlisten(|name| !LAST_EVENTS.contains(&name));
        self.winding_down.set(Some(winding_down));
        js::spawn(async move {
            turn.session.service.within(WIND_DOWN_MS, finished).await;
            turn.end(Item::Failed(None));
        });
        let refusals = open.iter().map(|prompt| self.session.resolve(prompt, &prompt.refusal()));
        for result in
            refusals.collect::<Vec<_>>().into_iter().chain([self.session.object.call("abort", &[])])
        {
            let service = self.session.service.clone();
            js::spawn(async move {
                if let Err(error) =
                    js::settled(result.map(|result| Promise::resolve(&result))).await
                {
                    service.report("session.threw", &error);
                }
            });
        }
    }

    /// Ends the stream, releases the claim and removes the listeners.
    fn end(&self, last: Item) {
        self.close(last);
        self.winding_down.take();
        self.session.turns.held.borrow_mut().retain(|turn| !std::ptr::eq(&**turn, self));
        self.unlisten(|_| true);
    }

    /// Ends the stream with `last`, unless it has ended.
    fn close(&self, last: Item) {
        if !self.ended.replace(true) {
            self.backlog.borrow_mut().push_back(last);
            self.waiter.notify(Wake::Stored);
            self.prompts.take();
        }
    }

    fn unlisten(&self, to: fn(&str) -> bool) {
        let going: Vec<_> =
            self.listeners.borrow_mut().extract_if(.., |(name, _)| to(name)).collect();
        for (name, listener) in going {
            if let Err(error) = self.session.object.call_sync("off", &[&name.into(), &listener]) {
                self.session.service.report("session.threw", &error);
            }
        }
    }
}

/// The flag is whether the last event was a delta.
struct TurnReader(Rc<Turn>, bool);

impl Reader for TurnReader {
    fn poll_wake(&mut self, cx: &mut Context, wake: Wake) -> Poll<()> {
        self.0.waiter.poll(cx, wake)
    }

    fn read(&mut self, out: &mut String) -> engine::Result<bool> {
        self.0.waiter.reset();
        self.0.backlog_bytes.set(0);
        let mut encoder = Encoder::default();
        for item in &self.0.backlog.take() {
            self.1 = matches!(item, Item::Ours(Event::Text(_)));
            match item {
                Item::Ours(event) => encoder.event(None, event, out),
                Item::Theirs(name, data) => encoder.write(name, data.text(), out),
                Item::Failed(message) => encoder.error(message.as_deref(), out),
            }
        }
        Ok(self.0.ended.get())
    }

    fn is_mid_reply(&self) -> bool {
        self.1
    }

    fn stop(&mut self, why: Stopped, out: &mut String) {
        if why == Stopped::Failed {
            Encoder::default().error(None, out);
        }
    }
}

/// With no cursors, a stream that ends for any reason is lost, and so its turn is aborted.
impl Drop for TurnReader {
    fn drop(&mut self) {
        self.0.abandon(Item::Failed(None));
    }
}
