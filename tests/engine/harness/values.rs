//! The callers, messages and terms that tests are made of.

use std::fmt;
use std::rc::Rc;

use super::*;

pub const START: Millis = 1_800_000_000_000;
pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;
pub const DAY: u64 = 24 * 60 * MINUTE;

/// An action or a prompt: its task, and its index there.
#[derive(Clone, Copy)]
pub struct Place(pub usize, pub usize);

pub const A: usize = 0;
pub const B: usize = 1;
pub const A0: Place = Place(A, 0);
pub const A1: Place = Place(A, 1);
pub const A2: Place = Place(A, 2);
pub const B0: Place = Place(B, 0);
pub const C0: Place = Place(2, 0);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", notation::letter(self.0), self.1)
    }
}

/// Calls, as a model writes them.
pub const LOOK: &str = "look {}";
pub const PAY: &str = r#"pay {"cents":100}"#;
pub const PAY_MORE: &str = r#"pay {"cents":200}"#;

pub const ALLOW: Answer = Answer::Allow(GrantScope::Once);
pub const GRANTED: Hold = Hold::Granted { inherited_key: None };

pub fn person(actor: &str, roles: &[&str]) -> Caller {
    let roles = roles.iter().copied().map(String::from).collect();
    Caller { tenant_id: "shop".into(), actor_id: actor.into(), roles }
}

/// The session's owner.
pub fn ada() -> Caller {
    person("ada", &[])
}

pub fn sam() -> Caller {
    person("sam", &["staff", OPERATOR])
}

pub fn sue() -> Caller {
    person("sue", &["staff"])
}

pub fn max() -> Caller {
    person("max", &["manager"])
}

pub fn json(text: &str) -> Json {
    Json::parse(text).unwrap()
}

pub fn text(text: &str) -> Vec<Part> {
    vec![Part::Text(text.into())]
}

/// `word`, padded to so many tokens.
pub fn long(word: &str, tokens: usize) -> String {
    format!("{word} {}", "x".repeat(tokens * 4 - word.len() - 1))
}

pub fn input(words: &str) -> Input {
    Input::new(text(words), None)
}

pub fn message(words: &str) -> Submit {
    Submit::new(NewWork::Message(input(words)))
}

pub fn queued(words: &str) -> Submit {
    Submit { queue: true, ..message(words) }
}

pub fn key(key: &str, fingerprint: &str) -> RequestKey {
    RequestKey { key: key.into(), fingerprint: fingerprint.into() }
}

pub fn message_ref(id: &str) -> MessageRef {
    MessageRef { key: key(id, ""), task: None }
}

/// A message with an id of its client's, by which it can be edited.
pub fn named(id: &str, words: &str) -> Submit {
    let dedupe = Dedupe::MessageId { id: message_ref(id), edits: None, regenerate: false };
    Submit { dedupe, ..queued(words) }
}

pub fn indexed(words: &str) -> Submit {
    Submit { options: TaskOptions { indexed: true, ..TaskOptions::default() }, ..queued(words) }
}

/// `work` as a standalone task, which a request with the same `signature` repeats.
pub fn standalone(work: NewWork, signature: &str) -> Submit {
    let arguments = Fingerprint { sent: signature.into(), validated: signature.into() };
    let signature = Signature { arguments, subject: None };
    let options = TaskOptions { standalone: true, ..TaskOptions::default() };
    Submit { dedupe: Dedupe::Signature { signature, has_key: false }, options, ..Submit::new(work) }
}

pub fn direct_call(call: &str) -> DirectCall {
    DirectCall { call: Rc::new(tool_call("", call)), context: None, answers: vec![], state: None }
}

pub fn direct(call: &str) -> Submit {
    standalone(NewWork::Call(direct_call(call)), call)
}

pub fn tool_call(id: &str, call: &str) -> ToolCall {
    let (tool, arguments) = call.split_once(' ').unwrap();
    ToolCall { id: id.into(), tool: tool.into(), arguments: arguments.into(), opaque: None }
}

pub fn completion(calls: &[&str]) -> Completion {
    let calls = calls.iter().zip(0..).map(|(call, id)| tool_call(&format!("c{id}"), call));
    Completion { calls: calls.collect(), ..Completion::new(Finish::Stop) }
}

pub fn tokens(input: u64, output: u64) -> Usage {
    Usage { input, output, ..Usage::default() }
}

pub fn read() -> Terms {
    Terms { input: json("{}"), effect: ToolEffect::Read, subject: None, ..write() }
}

/// The terms of `PAY`.
pub fn write() -> Terms {
    let terms = Terms::new(json(r#"{"cents":100}"#), ToolEffect::Write);
    Terms { subject: Some("order:1".into()), ..terms }
}

/// The terms of `PAY_MORE`, on the same subject.
pub fn other_write() -> Terms {
    Terms { input: json(r#"{"cents":200}"#), ..write() }
}

pub fn owner_write() -> Terms {
    Terms { approver: Approver::Caller, ..write() }
}

pub fn staff_write() -> Terms {
    Terms { approver: Approver::Role("staff".into()), ..write() }
}

pub fn in_steps(steps: &[Step]) -> Terms {
    Terms { approver: Approver::Steps(steps.to_vec()), ..write() }
}

pub fn staff(count: usize) -> Step {
    Step { count, ..Step::role("staff") }
}

/// `terms`, with a preview that names a card.
pub fn to_card(card: &str, terms: Terms) -> Terms {
    Terms { preview: Some(Rc::new(Preview::new("Pay").fact("To", card))), ..terms }
}

pub fn ask(key: &str) -> Question {
    Question::Ask { key: key.into(), ask: Ask::default() }
}

pub fn masked(key: &str) -> Question {
    Question::Ask { key: key.into(), ask: Ask { masked: Some(true), ..Ask::default() } }
}

pub fn typed(text: &str) -> Answer {
    Answer::Given { values: Vec::new(), text: Some(text.into()) }
}

pub fn needs(questions: &[Question]) -> ToolOutcome {
    ToolOutcome::NeedsInput { questions: questions.to_vec(), state: None }
}

pub fn returned(words: &str) -> ToolOutcome {
    ToolOutcome::Returned(text(words))
}

pub fn to_staff() -> ToolOutcome {
    ToolOutcome::HandOff(HandOff { role: "staff".into(), summary: Some("Upset".into()) })
}

pub fn confirmed() -> ReconcileResult {
    ReconcileResult::Confirmed("Found".into())
}

pub fn webhook(id: &str) -> Webhook {
    let (url, token) = ("http://127.0.0.1/".into(), Some("hunter2".into()));
    Webhook { id: id.into(), url, token, scheme: None, credentials: None, site: String::new() }
}

/// Gives the tool `pay` a `reconcile`.
pub fn reconciles(policy: &mut Policy) {
    policy.tools.push(ToolPolicy { name: "pay".into(), reconciles: true, ..ToolPolicy::default() });
}
