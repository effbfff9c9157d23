//! Each of these sends exactly one command. A report goes to the latest effect of its kind.

use super::*;

impl Session {
    #[track_caller]
    pub fn send(&mut self, command: CallerCommand) -> Output {
        self.send_as(&self.caller.clone(), command)
    }

    #[track_caller]
    pub fn send_as(&mut self, caller: &Caller, command: CallerCommand) -> Output {
        self.handle(Command::Caller(caller, command))
    }

    pub fn origin(&self) -> Origin {
        let nonce = [128 + self.notation.tasks.len() as u8; 12];
        Origin { session: "default".into(), nonce, may_start: self.may_start }
    }

    #[track_caller]
    pub fn submit(&mut self, submit: Submit) -> Output {
        self.send(CallerCommand::Submit(self.origin(), Box::new(submit)))
    }

    #[track_caller]
    pub fn say(&mut self, words: &str) -> Output {
        self.submit(message(words))
    }

    #[track_caller]
    pub fn clear(&mut self) -> Output {
        self.send(CallerCommand::Clear(self.origin()))
    }

    #[track_caller]
    pub fn compact(&mut self) -> Output {
        self.send(CallerCommand::Compact(self.origin()))
    }

    #[track_caller]
    pub fn cancel(&mut self, task: usize) -> Output {
        self.send(CallerCommand::Cancel(Target::Tasks(vec![self.task(task)])))
    }

    #[track_caller]
    pub fn delete(&mut self, depth: Depth) -> Output {
        self.send(CallerCommand::Delete(depth))
    }

    pub fn given(&self, prompt: Place, answer: Answer) -> GivenAnswer {
        GivenAnswer::new(self.prompt(prompt), answer)
    }

    #[track_caller]
    pub fn answer(&mut self, prompt: Place, answer: Answer) -> Output {
        self.answer_all(vec![self.given(prompt, answer)])
    }

    #[track_caller]
    pub fn answer_all(&mut self, answers: Vec<GivenAnswer>) -> Output {
        self.send(CallerCommand::Answer(Answers { answers, ..Answers::default() }))
    }

    #[track_caller]
    pub fn decide(&mut self, by: &Caller, item: ItemId, ruling: Ruling) -> Output {
        let decision = Decision { reason: Some("Because".into()), ..ruling.into() };
        self.send_as(by, CallerCommand::Decide(item, decision))
    }

    /// Sam decides an approval.
    #[track_caller]
    pub fn approve(&mut self, prompt: Place, approved: bool) -> Output {
        self.approve_as(&sam(), prompt, approved)
    }

    #[track_caller]
    pub fn approve_as(&mut self, by: &Caller, prompt: Place, approved: bool) -> Output {
        let ruling = Ruling::Approval { hash: self.hash(prompt), approved };
        self.decide(by, ItemId::Approval(self.prompt(prompt)), ruling)
    }

    /// Someone acts on the handoff that `A0` opened.
    #[track_caller]
    pub fn staff(&mut self, by: &Caller, command: HandoffCommand) -> Output {
        self.send_as(by, CallerCommand::Handoff(self.action(A0), command))
    }

    /// Sam says what became of an unknown write.
    #[track_caller]
    pub fn rule(&mut self, action: Place, result: ReconcileResult) -> Output {
        self.decide(&sam(), ItemId::Unknown(self.action(action)), Ruling::Outcome(result))
    }

    #[track_caller]
    pub fn settle(&mut self, action: Place, result: Result<&str, &str>) -> Output {
        let result = result.map(Into::into).map_err(Into::into);
        self.send(CallerCommand::Settle(self.action(action), result))
    }

    #[track_caller]
    pub fn report(&mut self, effect: &str, report: Report) -> Output {
        self.handle(Command::Report(self.effect(effect).id(), report))
    }

    /// The model is chosen, and has a window of so many tokens.
    #[track_caller]
    pub fn ready(&mut self, window: u64) -> Output {
        self.report(
            "model",
            Report::ModelReady(TokenBudget { window, overhead: 0, ..TokenBudget::default() }),
        )
    }

    /// Streams into the model's reply. This is no command, and stores nothing.
    pub fn draft(&mut self, write: impl FnOnce(&mut Draft)) {
        self.engine.draft(self.effect("model").id(), self.now, write).expect("no call is open");
    }

    #[track_caller]
    pub fn complete(&mut self, completion: Completion) -> Output {
        self.report("model", Report::Replied(Ok(completion)))
    }

    #[track_caller]
    pub fn reply(&mut self, words: &str) -> Output {
        self.draft(|draft| draft.push_text(words));
        self.complete(completion(&[]))
    }

    #[track_caller]
    pub fn call(&mut self, calls: &[&str]) -> Output {
        self.complete(completion(calls))
    }

    #[track_caller]
    pub fn fail(&mut self, cause: Cause) -> Output {
        self.report("model", Report::Replied(Err(Failure::new(cause, ""))))
    }

    #[track_caller]
    pub fn check_gives(&mut self, action: Place, result: CheckResult) -> Output {
        self.report(&format!("check({action})"), Report::Checked(self.action(action), result))
    }

    #[track_caller]
    pub fn checked(&mut self, action: Place, terms: Terms) -> Output {
        self.check_gives(action, CheckResult::Ready { terms: Box::new(terms), granted: false })
    }

    #[track_caller]
    pub fn claimed(&mut self, action: Place, hold: Hold) -> Output {
        self.report(&format!("claim({action} "), Report::Claimed(self.action(action), hold))
    }

    #[track_caller]
    pub fn reserved(&mut self, action: Place, answer: Reserved) -> Output {
        let report =
            Report::Reserved(self.action(action), self.meter_claim(action).clone(), answer);
        self.report(&format!("reserve({action} "), report)
    }

    #[track_caller]
    pub fn ran(&mut self, action: Place, outcome: ToolOutcome) -> Output {
        self.report(&format!("run({action})"), Report::Ran(self.action(action), outcome))
    }

    #[track_caller]
    pub fn reconciled(&mut self, action: Place, result: ReconcileResult) -> Output {
        let report = Report::Reconciled(self.action(action), result);
        self.report(&format!("reconcile({action})"), report)
    }

    #[track_caller]
    pub fn ack(&mut self, destination: &str, ack: Ack) -> Output {
        self.report(&format!("deliver({destination}"), Report::Delivered(ack))
    }
}
