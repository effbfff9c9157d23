//! Journals that many tests start from. Each takes the running turn further, or else begins one.

use super::*;

impl Session {
    /// The first action of the newest task.
    fn newest(&self) -> Place {
        Place(self.notation.tasks.len() - 1, 0)
    }

    pub fn after(mut self, command: impl FnOnce(&mut Self) -> Output) -> Self {
        command(&mut self).skip();
        self
    }

    pub fn submitted(self, submit: Submit) -> Self {
        self.after(|s| s.submit(submit))
    }

    /// A whole turn, which takes two entries.
    pub fn turn(self, words: &str, reply: &str) -> Self {
        self.submitted(message(words)).replied(reply)
    }

    pub fn replied(self, words: &str) -> Self {
        self.after(|s| s.reply(words))
    }

    /// The model is being called.
    pub fn calling(self) -> Self {
        let is_running = self.engine.read(self.now).is_ok_and(|view| view.running().is_some());
        if is_running { self } else { self.submitted(message("Hi")) }
    }

    pub fn checking(self, calls: &[&str]) -> Self {
        self.calling().after(|s| s.call(calls))
    }

    pub fn prepared(self, terms: Terms) -> Self {
        self.after(|s| s.checked(s.newest(), terms))
    }

    pub fn granted(self) -> Self {
        self.after(|s| s.claimed(s.newest(), GRANTED))
    }

    pub fn finished(self, outcome: ToolOutcome) -> Self {
        self.after(|s| s.ran(s.newest(), outcome))
    }

    /// `LOOK` is running.
    pub fn reading(self) -> Self {
        self.checking(&[LOOK]).prepared(read())
    }

    pub fn asking(self, questions: &[Question]) -> Self {
        self.reading().finished(needs(questions))
    }

    /// `LOOK` has handed the conversation to staff, and its turn has ended.
    pub fn handed_off(self) -> Self {
        self.reading().finished(to_staff())
    }

    /// `PAY` is running.
    pub fn writing(self) -> Self {
        self.checking(&[PAY]).prepared(write()).granted()
    }

    pub fn awaiting_owner(self) -> Self {
        self.checking(&[PAY]).prepared(owner_write())
    }

    /// `PAY` is in the inbox, and its turn has ended.
    pub fn awaiting_staff(self) -> Self {
        self.checking(&[PAY]).prepared(staff_write()).granted().granted().replied("Wait")
    }

    /// `PAY` has started a job of a day, and its turn has ended.
    pub fn awaiting_job(self) -> Self {
        self.writing().finished(ToolOutcome::Pending { timeout_ms: DAY }).replied("Wait")
    }

    /// `PAY` threw, and its task has ended.
    pub fn unknown(self) -> Self {
        self.writing().finished(ToolOutcome::Threw).replied("Unclear")
    }

    /// A standalone `PAY` is running.
    pub fn writing_directly(self) -> Self {
        self.submitted(direct(PAY)).prepared(write()).granted()
    }
}
