//! Carrying out the engine's effects.

use std::rc::Rc;

use super::access::CallerSession;
use super::driver::Driver;
use super::files::TaskFiles;
use super::{delivery, holds, model};
use crate::domain::{ActionId, Approver, Terms, Work};
use crate::engine::{
    Amendment, Check, CheckResult, Effect, LogRecord, Proposal, Report, TaskScope,
};
use crate::hooks::{Access, Context, Signal, Within};
use crate::protocol::http::Refusal;
use crate::service::agent::Service;
use crate::service::directories::Directories;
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
            Report::Replied(model::call(driver, id, &scope, signal).await?)
        }
        Effect::Check(_, scope, it) => {
            Report::Checked(it.action, check(&files(scope), &it, signal).await)
        }
        Effect::Claim(_, scope, claim) => Report::Claimed(
            claim.action,
            holds::claim(&driver.service, &scope.task.caller, claim).await,
        ),
        Effect::Reserve(_, scope, action, claim) => {
            let answer = Directories::of(&driver.service, &scope.caller).reserve(&claim).await;
            Report::Reserved(action, claim, answer)
        }
        Effect::Run(_, scope, run) => Report::Ran(
            run.action,
            toolbox(&files(scope), run.action, signal).run((&run).into()).await,
        ),
        Effect::Reconcile(_, scope, run) => Report::Reconciled(
            run.action,
            toolbox(&files(scope), run.action, signal).reconcile((&run).into()).await,
        ),
        Effect::Deliver(_, it) => Report::Delivered(delivery::deliver(driver, it, signal).await),
        Effect::Trace(_, scope, data) => {
            let (service, data) = (&driver.service, &data);
            let context = &service.in_session((&scope).into());
            if let Err(error) = service.hooks.trace(&Within { context, data }).await {
                service.log(LogRecord::about(&scope.task, "trace.failed"), Some(error));
            }
            return None;
        }
        Effect::Stop(_) => return None,
    })
}

/// What a tool makes of an approver's edit.
pub async fn amendment(driver: &Rc<Driver>, proposal: Proposal) -> Result<Amendment, Refusal> {
    let (service, Proposal { scope, action, tool, current, raw, .. }) = (&driver.service, proposal);
    let signal =
        service.platform.signal().map_err(|error| service.failed("effect.failed", error))?;
    let files = Rc::new(TaskFiles { driver: driver.clone(), scope });
    let tools = toolbox(&files, action, &*signal);
    let terms = async |input, validated| {
        let checked = tools.check(&tool, input, validated, true);
        match service.within(service.limits().tool_timeout_ms, checked).await {
            Some(CheckResult::Ready { terms, .. }) => Ok(*terms),
            Some(CheckResult::Invalid(why)) => Err(Refusal::invalid(why)),
            Some(CheckResult::Broken) | None => {
                signal.abort();
                Err(Refusal::new(
                    409,
                    "not_taken",
                    "the tool's checks failed on this edit, and the approval is still open",
                ))
            }
        }
    };
    // The old terms are read last, so that a change between the two readings voids the approval.
    let after = terms(&raw, false).await?;
    Ok(Amendment { before: terms(&current, true).await?, after })
}

async fn check(files: &Rc<TaskFiles>, check: &Check, signal: &dyn Signal) -> CheckResult {
    let TaskFiles { driver, scope } = &**files;
    let Check { action, tool, input, validated, .. } = check;
    let mut result = toolbox(files, *action, signal).check(tool, input, *validated, true).await;
    if let CheckResult::Ready { terms, granted } = &mut result {
        *granted =
            check.wants_grant(terms) && is_granted(&driver.service, scope, tool, terms).await;
        // Authorized last, since the dispatch may follow at once.
        let owner = CallerSession::internal(driver, scope.caller.clone());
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
        context: Context { action_id: Some(action), ..driver.service.in_session(scope.into()) },
        signal,
        progress: None,
        messages: Some(Rc::new(move || reader.read(|view| view.messages_before(action)).ok())),
        files: has_files.unwrap_or(true).then(|| files.clone() as _),
        keeper: &**files,
        is_direct: scope.task.work == Work::Call,
    }
}
