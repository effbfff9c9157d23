//! Adapts the history for one model, whichever models wrote it.
//!
//! A reply's opaque fields carry a *source*: a hash of the server and model that made them, then,
//! where the model binds its signatures, a hash of all that it had been sent.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use super::Conversation;
use crate::domain::{Finish, Message, Opaque, Part, Reply, ToolResult, Usage, markup, text_of};
use crate::json;

/// Suffixed to the source of a reply whose request replayed no opaque fields. Earlier fields stay
/// out from then on, so that a provider refuses them only once.
pub(super) const AFRESH: char = '!';

/// Which opaque fields a request carries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replay {
    /// The fields that this model made, and that are still valid.
    Own,
    None,
}

/// The model that a history is for.
#[derive(Default)]
pub(super) struct Reader<'a> {
    pub server: &'a str,
    pub model: &'a str,
    /// A signature is void once the system prompt, the tools or an earlier message has changed.
    pub binds: bool,
}

impl Reader<'_> {
    /// The messages with only the ids and opaque fields that this model accepts, and the source
    /// for its next reply.
    pub fn adapt(&self, conversation: Conversation, replay: Replay) -> (Vec<Message>, String) {
        // `DefaultHasher` is fast. If a new compiler changes it, some reasoning is dropped once.
        let mut prefix = DefaultHasher::new();
        (self.server, self.model).hash(&mut prefix);
        let origin = format!("{:016x}", prefix.finish());
        let source = |prefix: &DefaultHasher| match self.binds {
            true => format!("{origin}{:016x}", prefix.finish()),
            false => origin.clone(),
        };
        if self.binds {
            hash_head(conversation, &mut prefix);
        }
        let mut messages = conversation.messages.to_vec();
        let (mut valid, mut strangers) = (Vec::new(), 0);
        for (place, message) in messages.iter_mut().enumerate() {
            match message {
                Message::Assistant(reply) => {
                    let made = reply.opaque.as_ref().map_or("", |opaque| &opaque.source);
                    if made.starts_with(&source(&prefix)) {
                        if made.ends_with(AFRESH) {
                            valid.clear();
                        }
                        valid.push(place);
                    }
                    strangers = if made.starts_with(&origin) { 0 } else { rename(reply, place) };
                }
                // Results follow their reply, in the order of its calls.
                Message::Tool(result) if strangers > 0 => {
                    strangers -= 1;
                    Rc::make_mut(result).call_id = portable_id(place);
                }
                _ => {}
            }
            if self.binds {
                hash(message, &mut prefix);
            }
        }
        let mut source = source(&prefix);
        if replay == Replay::None {
            valid.clear();
            source.push(AFRESH);
        }
        for (place, message) in messages.iter_mut().enumerate() {
            if let (Message::Assistant(reply), Err(_)) = (message, valid.binary_search(&place)) {
                strip(reply);
            }
        }
        // Mistral, Mixtral, Devstral and the rest of that family.
        let is_mistral =
            ["stral", "xtral"].iter().any(|it| self.model.to_ascii_lowercase().contains(it));
        (if is_mistral { acknowledge_results(messages) } else { messages }, source)
    }

    /// From version 3, Gemini refuses a reply whose first call has no signature. Google names a
    /// placeholder for calls that another model made, which goes in `field`.
    pub fn excuse(&self, messages: &mut [Message], field: &str) {
        let version = self.model.rsplit_once("gemini-").map(|(_, version)| version);
        if version.is_none_or(|version| version.starts_with("1.") || version.starts_with("2.")) {
            return;
        }
        let signature = json::object().with(field, "skip_thought_signature_validator");
        let fields = json::object().with("google", &signature).done();
        for message in messages {
            if let Message::Assistant(reply) = message
                && reply.opaque.is_none()
                && let Some(first) = reply.parts.iter().position(|it| matches!(it, Part::Call(_)))
                && let Some(Part::Call(call)) = Rc::make_mut(reply).parts.get_mut(first)
            {
                let opaque = Opaque { source: String::new(), fields: fields.clone() };
                Rc::make_mut(call).opaque = Some(opaque);
            }
        }
    }
}

/// Inserts a placeholder reply, for a model that refuses a user message right after a tool result.
fn acknowledge_results(messages: Vec<Message>) -> Vec<Message> {
    let mut all = Vec::with_capacity(messages.len());
    for message in messages {
        if let (Some(Message::Tool(_)), Message::User(_) | Message::Note(..)) =
            (all.last(), &message)
        {
            let parts = vec![Part::Text("(no reply)".into())];
            let reply = Reply {
                parts,
                finish: Finish::Stop,
                usage: Usage::default(),
                model: None,
                opaque: None,
            };
            all.push(Message::Assistant(Rc::new(reply)));
        }
        all.push(message);
    }
    all
}

fn hash_head(Conversation { system, tools, .. }: Conversation, state: &mut DefaultHasher) {
    system.hash(state);
    for tool in tools {
        (&tool.name, &tool.description, tool.parameters.text(), tool.strict).hash(state);
        let more = tool.examples.iter().flatten().chain(&tool.provider_options);
        more.for_each(|json| json.text().hash(state));
    }
}

fn hash(message: &Message, state: &mut DefaultHasher) {
    words(message).hash(state);
    message.files().iter().for_each(|file| file.sha256.hash(state));
    match message {
        Message::Assistant(reply) => {
            reply.calls().for_each(|call| (&call.id, &call.tool, &call.arguments).hash(state));
        }
        Message::Tool(result) => is_error(result).hash(state),
        Message::User(_) | Message::Note(..) => {}
    }
}

/// Gives each call an id made from the place of its result, and returns the number of calls.
fn rename(reply: &mut Rc<Reply>, place: usize) -> usize {
    let mut count = 0;
    if reply.calls().next().is_some() {
        for part in &mut Rc::make_mut(reply).parts {
            let Part::Call(call) = part else { continue };
            count += 1;
            Rc::make_mut(call).id = portable_id(place + count);
        }
    }
    count
}

/// Nine letters and digits, which is the strictest form that a provider asks for.
fn portable_id(place: usize) -> String {
    format!("p{place:08}")
}

fn strip(reply: &mut Rc<Reply>) {
    if reply.opaque.is_none() {
        return;
    }
    let reply = Rc::make_mut(reply);
    reply.opaque = None;
    for part in &mut reply.parts {
        if let Part::Call(call) = part {
            Rc::make_mut(call).opaque = None;
        }
    }
}

/// A message's text, as a model reads it. Only a reply's can be blank.
pub(super) fn words(message: &Message) -> Cow<'_, str> {
    let (text, otherwise) = match message {
        Message::User(input) => (input.for_model(), "(no text)"),
        Message::Note(note, _) => return markup::note(note).into(),
        Message::Assistant(reply) => (text_of(&reply.parts), ""),
        Message::Tool(result) => (markup::escape(text_of(&result.parts)), "(no output)"),
    };
    let text = if text.trim().is_empty() { otherwise.into() } else { text };
    match message {
        Message::Tool(result) if let Some(edit) = result.edit_note() => {
            format!("{}\n{text}", markup::note(&edit)).into()
        }
        _ => text,
    }
}

/// An unknown write is not an error, since a model takes an error as permission to retry.
pub(super) fn is_error(result: &ToolResult) -> bool {
    result.outcome.did_nothing()
}
