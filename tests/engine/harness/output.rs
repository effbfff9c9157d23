//! All that came of one command.

use std::panic::Location;
use std::rc::Rc;

use super::*;

const KINDS: [&str; 3] = ["facts", "outbox", "effects"];

/// When it is dropped, it fails the test for any fact, outbox message, effect or error that the
/// test has not named.
pub struct Output {
    pub(super) reply: Result<Handled>,
    pub(super) has_written: bool,
    pub entries: Vec<Entry>,
    pub messages: Vec<Rc<OutboxMessage>>,
    pub records: Vec<LogRecord>,
    /// One list for each of `KINDS`.
    pub(super) unclaimed: [String; 3],
    pub(super) at: &'static Location<'static>,
}

impl Output {
    #[track_caller]
    fn claim(mut self, kind: usize, expected: &str) -> Self {
        assert_eq!(std::mem::take(&mut self.unclaimed[kind]), expected, "{}", KINDS[kind]);
        self
    }

    #[track_caller]
    pub fn facts(self, expected: &str) -> Self {
        self.claim(0, expected)
    }

    #[track_caller]
    pub fn outbox(self, expected: &str) -> Self {
        self.claim(1, expected)
    }

    #[track_caller]
    pub fn effects(self, expected: &str) -> Self {
        self.claim(2, expected)
    }

    /// It stored no row at all.
    #[track_caller]
    pub fn nothing(self) -> Self {
        let output = self.facts("").outbox("").effects("");
        assert!(!output.has_written, "it wrote to the database");
        output
    }

    #[track_caller]
    pub fn refused(self, expected: Error) {
        assert_eq!(format!("{:?}", self.nothing().error()), format!("{expected:?}"));
    }

    #[track_caller]
    pub fn error(mut self) -> Error {
        std::mem::replace(&mut self.reply, Ok(Handled::Done)).unwrap_err()
    }

    /// For a step on the way to the rule that is being tested. It must still succeed.
    pub fn skip(mut self) -> Self {
        self.unclaimed = Default::default();
        self
    }

    /// The last result that it stored for the model has `words` in it.
    #[track_caller]
    pub fn tells(self, words: &str) -> Self {
        let told = text_of(&self.result().parts).into_owned();
        assert!(told.contains(words), "the model is told {told:?}");
        self
    }

    #[track_caller]
    pub fn logs(self, event: &str) -> Self {
        assert!(self.records.iter().any(|it| it.event == event), "{:?}", self.records);
        self
    }

    pub fn stored(&self) -> impl DoubleEndedIterator<Item = &Fact> {
        self.entries.iter().flat_map(|entry| &entry.facts)
    }

    pub fn result(&self) -> &ToolResult {
        let result = self.stored().rev().find_map(|fact| match fact {
            Fact::Settled { result, .. }
            | Fact::SettledLate { result, .. }
            | Fact::Deferred { result, .. } => Some(result),
            _ => None,
        });
        result.expect("it stored no result")
    }

    /// The last report that it sent to the tenant's directory.
    pub fn report(&self) -> &ActionReport {
        let report = self.messages.iter().rev().find_map(|message| match &**message {
            OutboxMessage::Action(report) => Some(report),
            _ => None,
        });
        report.expect("it sent no report")
    }

    /// The steps of that report's audit row, each as its type and its person.
    pub fn audited(&self) -> String {
        let row = self.report().audit.as_ref().unwrap();
        let step = |it: &AuditStep| format!("{} {}", it.kind, it.by.as_deref().unwrap_or("-"));
        Vec::from_iter(row.steps.iter().map(step)).join(", ")
    }

    pub fn rejection(&self) -> Option<Rejection> {
        self.report().audit.as_ref().unwrap().rejection
    }

    pub fn handled(&self) -> &Handled {
        self.reply.as_ref().unwrap()
    }

    /// What the attempt that it ended cost.
    pub fn usage(&self) -> Usage {
        self.stored().find_map(Fact::spent).expect("it ended no attempt").0
    }

    #[track_caller]
    pub fn admitted(&self) -> Admitted {
        let Ok(Handled::Task(admitted)) = self.reply else { panic!("{:?}", self.reply) };
        admitted
    }

    /// It started nothing, and gave this earlier task.
    #[track_caller]
    pub fn repeats(self, task: TaskId) {
        let admitted = self.nothing().admitted();
        assert_eq!((admitted.task, admitted.repeated), (task, true));
    }

    /// The start of each message in the request that it gave, with `|` between them.
    #[track_caller]
    pub fn request(&self) -> String {
        let text = |message: &Message| match message {
            Message::User(input) => notation::start(&input.text()),
            Message::Assistant(reply) => notation::parts(&reply.parts),
            Message::Tool(result) => result.outcome.name().into(),
            Message::Note(..) => "note".into(),
        };
        Vec::from_iter(self.model_request().messages.iter().map(text)).join(" | ")
    }

    #[track_caller]
    pub fn model_request(&self) -> &ModelRequest {
        let Ok(Handled::ModelRequest(it)) = &self.reply else { panic!("{:?}", self.reply) };
        it
    }

    /// Our own words to the model, at the start of that request.
    #[track_caller]
    pub fn note(&self) -> String {
        let Message::Note(note, _) = &self.model_request().messages[0] else { panic!("no note") };
        note.clone()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        assert!(self.reply.is_ok(), "{}: {:?}", self.at, self.reply);
        for (kind, rest) in KINDS.iter().zip(&self.unclaimed) {
            assert!(rest.is_empty(), "{}: unexpected {kind}: {rest}", self.at);
        }
    }
}
