//! The session's side of a model call: its request, its budgets and its draft.

use std::rc::Rc;

use async_trait::async_trait;

use super::blobs;
use super::driver::Driver;
use crate::domain::{Budget, Caller, Cause, Charge, File, Finish, Goal, Unit, text_of};
use crate::engine::{
    Command, Completion, Draft, EffectId, Failure, Handled, LogRecord, ModelRequest, Quote, Report,
    TaskScope, TokenBudget,
};
use crate::hooks::{Context, Hook, Signal, Thrown, ToolRuntime, Validated, Within};
use crate::json::Json;
use crate::protocol::http::Lazy;
use crate::service::agent::Service;
use crate::service::directories::Directories;
use crate::service::platform::{Attempt, ModelOutcome, Shape};

struct ModelCall {
    driver: Rc<Driver>,
    effect: EffectId,
    caller: Rc<Caller>,
    meters: Vec<Charge>,
    shape: Shape,
}

impl ModelCall {
    fn report(&self, report: Report) -> Result<Handled, Failure> {
        let handled = self.driver.handle(Command::Report(self.effect, report));
        handled.map_err(|error| Failure::new(Cause::Outage, error.to_string()))
    }
}

#[async_trait(?Send)]
impl Attempt for ModelCall {
    fn shape(&self) -> &Shape {
        &self.shape
    }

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
    let result = attempt(driver, effect, scope, signal).await;
    let result = result.transpose().filter(|_| !signal.is_aborted())?;
    if let Err(Failure { cause, detail, quote, .. }) = &result {
        let about = LogRecord::about(&scope.task, "model.failed");
        let record = LogRecord { cause: Some(*cause), detail: Some(detail.clone()), ..about };
        service.log(record, Some(format!("The model call failed: {detail}. {quote}").into()));
    }
    Some(result)
}

async fn attempt(
    driver: &Rc<Driver>,
    effect: EffectId,
    scope: &TaskScope,
    signal: &dyn Signal,
) -> ModelOutcome<Completion> {
    let (service, agent) = (&driver.service, &driver.service.agent);
    let context = service.in_session(scope.into());
    let state = driver.read(|view| {
        let task = view.running().filter(|task| task.id() == scope.task.id);
        Ok(task.map(|it| (it.goal(), it.model_calls, it.is_concluding(), it.repairs > 0)))
    });
    let Ok(Some((goal, calls, is_concluding, is_repair))) = state else { return Ok(None) };
    if agent.has.before_model
        && goal == Goal::Reply
        && let Some(words) = stop(driver, &context, calls, signal).await?
    {
        driver.draft(effect, &mut |draft| draft.push_text(&words));
        return Ok(Some(Completion::new(Finish::Supplied)));
    }
    let mut tools = agent.tools.clone();
    if agent.has.hidden && goal == Goal::Reply {
        let hidden = service.hooks.hidden(&context, signal).await;
        let hidden = hidden.map_err(|error| broken(service, &context, Hook::Hidden, error))?;
        if !hidden.is_empty() {
            Rc::make_mut(&mut tools).retain(|tool| !hidden.contains(&tool.name));
        }
    }
    let shape = Shape { tools, output: agent.output.clone().filter(|_| is_concluding), is_repair };
    let (meters, caller) = (meters(service, &context, signal).await?, scope.caller.clone());
    let call: Rc<dyn Attempt> =
        Rc::new(ModelCall { driver: driver.clone(), effect, caller, meters, shape });
    let mut made =
        service.platform.call_model(service, call.clone(), context.clone(), signal).await?;
    if let Some(completion) = made.as_mut().filter(|it| it.calls.is_empty() || is_repair)
        && call.shape().output.is_some()
        && let Some(answer) = call.draft(|draft| text_of(draft.parts()).into_owned())
    {
        let output = service.hooks.output(&answer).await;
        completion.output =
            Some(match output.map_err(|error| broken(service, &context, Hook::Output, error))? {
                Validated::Output(output) => Ok(output),
                Validated::Problems(problems) => Err(problems),
            });
    }
    Ok(made)
}

/// The words with which `beforeModel` ends the turn, if it does.
async fn stop(
    driver: &Rc<Driver>,
    context: &Context<'_>,
    calls: u32,
    signal: &dyn Signal,
) -> Result<Option<String>, Failure> {
    let (service, reader) = (&driver.service, driver.clone());
    let messages = Box::new(move || reader.read(|view| view.messages()).ok());
    let runtime = ToolRuntime { signal, progress: None, messages: Some(messages), files: None };
    let words =
        service.hooks.before_model(&Within { context, data: &Json::of(&calls) }, runtime).await;
    words.map_err(|error| broken(service, context, Hook::BeforeModel, error))
}

/// Logs what a hook threw, and fails the attempt.
fn broken(service: &Service, context: &Context<'_>, hook: Hook, error: Thrown) -> Failure {
    let record = LogRecord::new("callback.threw", format!("in {}", hook.name()));
    service.log(LogRecord { task_id: context.task_id, ..record }, Some(error));
    Failure::new(Cause::Setup, format!("{} threw, or gave a malformed value", hook.name()))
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
    let budgets = service.hooks.budgets(context, signal).await;
    let budgets = budgets.map_err(|error| broken(service, context, Hook::Budgets, error))?;
    Budget::meters(&budgets).map_err(|problem| Failure::new(Cause::Setup, problem))
}
