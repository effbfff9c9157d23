//! The session's side of a model call: its request, its budgets and its draft.

use std::rc::Rc;

use async_trait::async_trait;

use super::blobs;
use super::driver::Driver;
use crate::domain::{Budget, Caller, Cause, Charge, File, Unit};
use crate::engine::{
    Command, Completion, Draft, EffectId, Failure, Handled, LogRecord, ModelRequest, Quote, Report,
    TaskScope, TokenBudget,
};
use crate::hooks::{Context, Hook, Signal};
use crate::protocol::http::Lazy;
use crate::service::agent::Service;
use crate::service::directories::Directories;
use crate::service::platform::{Attempt, ModelOutcome};

struct ModelCall {
    driver: Rc<Driver>,
    effect: EffectId,
    caller: Rc<Caller>,
    meters: Vec<Charge>,
}

impl ModelCall {
    fn report(&self, report: Report) -> Result<Handled, Failure> {
        let handled = self.driver.handle(Command::Report(self.effect, report));
        handled.map_err(|error| Failure::new(Cause::Outage, error.to_string()))
    }
}

#[async_trait(?Send)]
impl Attempt for ModelCall {
    fn expected_bytes(&self) -> usize {
        let tokens = self.driver.read(|view| Ok(view.context().used)).unwrap_or(0);
        usize::try_from(tokens.saturating_mul(4)).unwrap_or(usize::MAX)
    }

    fn open(&self, file: &File) -> Lazy<Vec<u8>> {
        blobs::read(&self.driver, file)
    }

    fn request(&self, budget: TokenBudget) -> ModelOutcome<ModelRequest> {
        match self.report(Report::ModelReady(budget))? {
            Handled::ModelRequest(request) => Ok(Some(request)),
            _ => Ok(None),
        }
    }

    fn meters(&self) -> &[Charge] {
        &self.meters
    }

    async fn afford(&self, quote: Quote) -> Result<bool, Failure> {
        if quote.price.is_none() && quote.meters.iter().any(|it| it.unit == Unit::Microdollars) {
            return Err(Failure::new(
                Cause::Setup,
                "a budget has maxDollars, so the model needs a price",
            ));
        }
        let quote = Rc::new(quote);
        let mut handled = self.report(Report::Quoted(quote.clone()))?;
        if let Handled::Claim(claim) = handled {
            let answer = Directories::of(&self.driver.service, &self.caller).reserve(&claim).await;
            handled = self.report(Report::Leased(quote, claim, answer))?;
        }
        Ok(matches!(handled, Handled::Cleared))
    }

    fn write(&self, write: &mut dyn FnMut(&mut Draft)) {
        self.driver.draft(self.effect, write);
    }
}

/// None if the call was abandoned.
pub async fn call(
    driver: &Rc<Driver>,
    effect: EffectId,
    scope: &TaskScope,
    signal: &dyn Signal,
) -> Option<Result<Completion, Failure>> {
    let service = &driver.service;
    let context = service.in_session(scope.into());
    let result = match meters(service, &context, signal).await {
        Ok(meters) => {
            let call =
                ModelCall { driver: driver.clone(), effect, caller: scope.caller.clone(), meters };
            service.platform.call_model(service, Rc::new(call), context, signal).await
        }
        Err(failure) => Err(failure),
    };
    let result = result.transpose().filter(|_| !signal.is_aborted())?;
    if let Err(Failure { cause, detail, quote, .. }) = &result {
        let about = LogRecord::about(&scope.task, "model.failed");
        let record = LogRecord { cause: Some(*cause), detail: Some(detail.clone()), ..about };
        service.log(record, Some(format!("The model call failed: {detail}. {quote}").into()));
    }
    Some(result)
}

/// The meters of the budgets that a call counts against.
async fn meters(
    service: &Service,
    context: &Context<'_>,
    signal: &dyn Signal,
) -> Result<Vec<Charge>, Failure> {
    if !service.agent.has.budgets {
        return Ok(Vec::new());
    }
    let budgets = service.hooks.budgets(context, signal).await.map_err(|error| {
        service.threw(Hook::Budgets, error);
        Failure::new(Cause::Setup, "budgets threw, or gave a malformed value")
    })?;
    Budget::meters(&budgets).map_err(|problem| Failure::new(Cause::Setup, problem))
}
