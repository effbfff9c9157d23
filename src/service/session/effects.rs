//! Carrying out the engine's effects.

use std::rc::Rc;

use super::access::CallerSession;
use super::driver::Driver;
use super::files::TaskFiles;
use super::{blobs, delivery, holds};
use crate::domain::{ActionId, Approver, Cause, File, Terms, Work};
use crate::engine::{
    Check, CheckResult, Command, Completion, Draft, Effect, EffectId, Failure, Handled, LogRecord,
    ModelRequest, Report, TaskScope, TokenBudget,
};
use crate::hooks::{Access, Context, Signal};
use crate::protocol::http::Lazy;
use crate::service::agent::Service;
use crate::service::directories::Directories;
use crate::service::platform::{Attempt, ModelOutcome};
use crate::service::tools::Toolbox;

/// Runs one effect, and returns its report, if it has one.
pub async fn perform(driver: &Rc<Driver>, effect: Effect, signal: &dyn Signal) -> Option<Report> {
    // Facts must be durable first, or a crash could make the effect run twice.
    if !matches!(effect, Effect::Check(..))
        && let Err(error) = driver.sync().await
    {
        driver.service.storage_failed(error);
        return None;
    }
    let files = |scope| Rc::new(TaskFiles { driver: driver.clone(), scope });
    Some(match effect {
        Effect::CallModel(id, scope) => {
            Report::Replied(call_model(driver, id, &scope, signal).await?)
        }
        Effect::Check(_, scope, it) => {
            Report::Checked(it.action, check(&files(scope), &it, signal).await)
        }
        Effect::Claim(_, scope, claim) => Report::Claimed(
            claim.action,
            holds::claim(&driver.service, &scope.task.caller, claim).await,
        ),
        Effect::Run(_, scope, run) => Report::Ran(
            run.action,
            toolbox(&files(scope), run.action, signal).run((&run).into()).await,
        ),
        Effect::Reconcile(_, scope, run) => Report::Reconciled(
            run.action,
            toolbox(&files(scope), run.action, signal).reconcile((&run).into()).await,
        ),
        Effect::Deliver(_, it) => Report::Delivered(delivery::deliver(driver, it, signal).await),
        Effect::Stop(_) => return None,
    })
}

struct ModelCall {
    driver: Rc<Driver>,
    effect: EffectId,
}

impl Attempt for ModelCall {
    fn expected_bytes(&self) -> usize {
        let tokens = self.driver.read(|view| Ok(view.context().used)).unwrap_or(0);
        usize::try_from(tokens.saturating_mul(4)).unwrap_or(usize::MAX)
    }

    fn open(&self, file: &File) -> Lazy<Vec<u8>> {
        blobs::read(&self.driver, file)
    }

    fn request(&self, budget: TokenBudget) -> ModelOutcome<ModelRequest> {
        match self.driver.handle(Command::Report(self.effect, Report::ModelReady(budget))) {
            Ok(Handled::ModelRequest(request)) => Ok(Some(request)),
            Ok(_) => Ok(None),
            Err(error) => Err(Failure::new(Cause::Outage, error.to_string())),
        }
    }

    fn write(&self, write: &mut dyn FnMut(&mut Draft)) {
        self.driver.draft(self.effect, write);
    }
}

async fn call_model(
    driver: &Rc<Driver>,
    effect: EffectId,
    scope: &TaskScope,
    signal: &dyn Signal,
) -> Option<Result<Completion, Failure>> {
    let (service, attempt) =
        (&driver.service, Rc::new(ModelCall { driver: driver.clone(), effect }));
    let result = service.platform.call_model(service, attempt, scope.into(), signal).await;
    let result = result.transpose().filter(|_| !signal.is_aborted())?;
    if let Err(Failure { cause, detail, quote, .. }) = &result {
        let about = LogRecord::about(&scope.task, "model.failed");
        let record = LogRecord { cause: Some(*cause), detail: Some(detail.clone()), ..about };
        service
            .hooks
            .log(&record, Some(format!("The model call failed: {detail}. {quote}").into()));
    }
    Some(result)
}

async fn check(files: &Rc<TaskFiles>, check: &Check, signal: &dyn Signal) -> CheckResult {
    let TaskFiles { driver, scope } = &**files;
    let Check { action, tool, input, validated, .. } = check;
    let mut result = toolbox(files, *action, signal).check(tool, input, *validated, true).await;
    if let CheckResult::Ready { terms, granted } = &mut result {
        *granted =
            check.wants_grant(terms) && is_granted(&driver.service, scope, tool, terms).await;
        // Authorized last, since the dispatch may follow at once.
        let owner = CallerSession::new(driver, scope.caller.clone(), Rc::default());
        if terms.writes() && !owner.may(scope.task.id, Access::Dispatch).await.unwrap_or(false) {
            terms.approver = Approver::Refused("The user may not do this.".into());
        }
    }
    result
}

/// If the grant cannot be checked, the person is asked.
async fn is_granted(service: &Service, scope: &TaskScope, tool: &str, terms: &Terms) -> bool {
    let grants = Directories::of(service, &scope.task.caller).grants().await;
    let grants = grants.inspect_err(|refusal| service.note("directory.failed", refusal));
    grants.is_ok_and(|grants| grants.iter().any(|grant| grant.covers(tool, terms)))
}

fn toolbox<'a>(files: &'a Rc<TaskFiles>, action: ActionId, signal: &'a dyn Signal) -> Toolbox<'a> {
    let TaskFiles { driver, scope } = &**files;
    let (has_files, reader) = (driver.read(|view| Ok(view.has_files())), driver.clone());
    Toolbox {
        service: &driver.service,
        context: Context { action_id: Some(action), ..scope.into() },
        signal,
        progress: None,
        messages: Some(Rc::new(move || reader.read(|view| view.messages_before(action)).ok())),
        files: has_files.unwrap_or(true).then(|| files.clone() as _),
        keeper: &**files,
        is_direct: scope.task.work == Work::Call,
    }
}
