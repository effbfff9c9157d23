//! A turn's events as a UI message stream, in the chunks that both `ai` 6 and 7 know.

use std::rc::Rc;

use super::action::ActionView;
use super::parts::{self, State, Step, Style};
use super::turn::{TurnEvent, TurnReader};
use crate::domain::{Ending, Finish, Message, OpenPrompt, Outcome, PromptId};
use crate::engine::{self, Event, SessionView, TurnSummary};
use crate::json::{self, Object};
use crate::protocol::stream::{Fold, Stopped, Wrote};

const RESUME: &str = "the answer goes on in another stream; resume it or reload";

/// Tells `stayline/chat` that the error which follows is [`RESUME`]. An error chunk has no field
/// for a code, and the AI SDK skips comments.
const RESUME_COMMENT: &str = ": resume\n\n";

pub struct Chunks {
    reader: TurnReader,
    /// None once `start` has been sent.
    message_id: Option<String>,
    step: Step,
    /// The kind of part that takes deltas now. One is open at a time, so its kind is its id too.
    open: Option<&'static str>,
    /// In the order of their calls.
    shown: Vec<Rc<ActionView>>,
    /// The approvals that the client has in its message.
    asked: Vec<PromptId>,
    style: Style,
}

fn chunk(kind: &str) -> Object {
    json::object().with("type", kind)
}

fn send(chunk: Object, out: &mut String) {
    line(chunk.done().text(), out);
}

/// JSON that a tool or a model wrote may have line breaks between its tokens.
fn line(json: &str, out: &mut String) {
    out.push_str("data: ");
    out.extend(json.split(['\n', '\r']));
    out.push_str("\n\n");
}

impl Fold for Chunks {
    fn next(&mut self, view: SessionView, out: &mut String) -> engine::Result<Option<Wrote>> {
        let Some(event) = self.reader.next(view)? else { return Ok(None) };
        // A message to staff has no answer, and `start` would leave an empty one on the page.
        if !matches!(&event, TurnEvent::Plain(Event::TurnEnded(it)) if it.ending == Ending::Completed)
        {
            self.start(out);
        }
        match &event {
            TurnEvent::Plain(Event::Text(delta)) => self.delta("text", delta, out),
            TurnEvent::Plain(Event::Reasoning(delta)) => self.delta("reasoning", delta, out),
            TurnEvent::Plain(Event::ReasoningEnded) => self.close(out),
            TurnEvent::Plain(Event::Superseded) => self.stop(Stopped::Cut, out),
            TurnEvent::Plain(Event::TurnEnded(summary)) => {
                if let Some(output) = &summary.output {
                    self.close(out);
                    send(parts::output(output), out);
                }
                self.end(last_chunk(summary), out)
            }
            TurnEvent::Plain(_) => {}
            TurnEvent::Action { view: action, is_new } => {
                self.action(view, action, *is_new, out)?
            }
            TurnEvent::Paused => self.pause(out),
        }
        let is_delta = matches!(event, TurnEvent::Plain(Event::Text(_) | Event::Reasoning(_)));
        Ok(Some(if is_delta { Wrote::Delta } else { Wrote::Other }))
    }

    fn is_finished(&self) -> bool {
        self.reader.finished
    }

    fn stop(&mut self, why: Stopped, out: &mut String) {
        match why {
            Stopped::Cut => out.push_str(RESUME_COMMENT),
            Stopped::Failed => self.start(out),
        }
        self.end(error(if why == Stopped::Cut { RESUME } else { "internal error" }), out);
    }
}

impl Chunks {
    /// `answered` are the prompts that the client has just answered, and so has in its message.
    pub fn new(reader: TurnReader, answered: Vec<PromptId>, style: Style) -> Self {
        Self {
            message_id: Some(parts::message_id(reader.task, reader.turn)),
            step: reader.resumed_in.map_or(Step::Before, |reply| Step::Calls { reply }),
            open: None,
            shown: Vec::new(),
            asked: answered,
            style,
            reader,
        }
    }

    fn start(&mut self, out: &mut String) {
        if let Some(id) = self.message_id.take() {
            send(chunk("start").with("messageId", &id), out);
        }
    }

    fn enter(&mut self, step: Step, out: &mut String) {
        let was_in_step = self.step != Step::Before;
        if self.step.enter(step) {
            if was_in_step {
                send(chunk("finish-step"), out);
            }
            send(chunk("start-step"), out);
        }
    }

    fn delta(&mut self, kind: &'static str, delta: &str, out: &mut String) {
        if self.open != Some(kind) {
            self.close(out);
            self.enter(Step::Words, out);
            self.open = Some(kind);
            send(chunk(&format!("{kind}-start")).with("id", kind), out);
        }
        let delta = json::encode(delta);
        out.extend(["data: {\"type\":\"", kind, "-delta\",\"id\":\"", kind, "\",\"delta\":"]);
        out.extend([&delta, "}\n\n"]);
    }

    fn close(&mut self, out: &mut String) {
        if let Some(kind) = self.open.take() {
            send(chunk(&format!("{kind}-end")).with("id", kind), out);
        }
    }

    fn action(
        &mut self,
        session: SessionView,
        view: &Rc<ActionView>,
        is_new: bool,
        out: &mut String,
    ) -> engine::Result<()> {
        let own_step = Step::Calls { reply: view.reply };
        if is_new {
            self.close(out);
            self.enter(own_step, out);
        }
        let order = |it: &Rc<ActionView>| (it.id.task.seq, it.id.index);
        let place = self.shown.partition_point(|it| order(it) < order(view));
        let old = match self.shown.get_mut(place).filter(|it| it.id == view.id) {
            Some(old) => Some(std::mem::replace(old, view.clone())),
            None => {
                self.shown.insert(place, view.clone());
                None
            }
        };
        if old.as_ref() == Some(view) {
            return Ok(());
        }
        let view = &view.whole(session)?;
        let state = State::of(view, false, self.style.depth);
        // A file part has no id by which to replace it, so it is sent only once.
        let has_files = self.reader.ended.contains(&view.id)
            || old.as_ref().is_some_and(|old| !parts::files(old, &self.style).is_empty());
        // `tool-input-available` also takes a part out of `approval-responded`, which the client
        // would keep resending. In a later step the chunk would add a second part.
        let has_new_input = old.is_none_or(|old| old.input != view.input);
        if self.step == own_step && (has_new_input || matches!(state, State::Running)) {
            let input = parts::value(view.input.text(), self.style.depth);
            let call = parts::about(view, chunk("tool-input-available"));
            let call = call.with("toolName", &view.tool).with("input", &input);
            let metadata = parts::on_client(view).map(parts::prompt_metadata);
            send(call.maybe("providerMetadata", metadata.as_ref()), out);
        }
        self.state(view, state, out);
        let files = if has_files { Vec::new() } else { parts::files(view, &self.style) };
        parts::data(view).iter().chain(&files).for_each(|part| line(part.text(), out));
        Ok(())
    }

    fn state(&mut self, view: &ActionView, state: State, out: &mut String) {
        let about = |kind| parts::about(view, chunk(kind));
        if let State::Asking(OpenPrompt { id, hash, .. })
        | State::Denied(OpenPrompt { id, hash, .. }) = state
            && !self.asked.contains(id)
        {
            self.asked.push(*id);
            send(
                about("tool-approval-request").with("approvalId", id).with("signature", hash),
                out,
            );
        }
        match state {
            State::Running | State::Asking(_) => {}
            State::Denied(_) => send(about("tool-output-denied"), out),
            State::Output(output) => {
                send(about("tool-output-available").with("output", &output), out)
            }
            State::Error(text) => send(about("tool-output-error").with("errorText", &text), out),
        }
    }

    fn pause(&mut self, out: &mut String) {
        for view in std::mem::take(&mut self.shown) {
            let waits = view.result.as_ref().is_some_and(|it| it.outcome == Outcome::Waiting);
            if (waits || view.is_blocked) && self.step == (Step::Calls { reply: view.reply }) {
                self.state(&view, State::of(&view, true, self.style.depth), out);
            }
        }
        self.end(finish("tool-calls"), out);
    }

    fn end(&mut self, last: Object, out: &mut String) {
        self.close(out);
        if self.step != Step::Before {
            send(chunk("finish-step"), out);
        }
        send(last, out);
        line("[DONE]", out);
    }
}

fn finish(reason: &str) -> Object {
    chunk("finish").with("finishReason", reason)
}

fn error(text: &str) -> Object {
    chunk("error").with("errorText", text)
}

fn last_chunk(TurnSummary { ending, messages, .. }: &TurnSummary) -> Object {
    match (ending.failure(), messages.last().map(|stored| &stored.message)) {
        (Some(why), _) => error(&why),
        _ if *ending == Ending::Canceled => chunk("abort"),
        (_, Some(Message::Assistant(reply))) if reply.finish == Finish::Length => finish("length"),
        _ => finish("stop"),
    }
}
