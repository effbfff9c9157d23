//! The effects that run an action's tool, and report back to the engine.

use std::rc::Rc;

use wasm_bindgen::JsValue;
use web_sys::AbortSignal;

use super::agent::Context;
use super::directories::Directories;
use super::object::Object;
use super::tools::Toolbox;
use crate::engine::{ActionId, Approver, Check, Job, Run, Scope, Verdict};

pub struct ActionJob<'a> {
    pub object: &'a Rc<Object>,
    pub job: Job,
    pub scope: &'a Scope,
    pub signal: &'a AbortSignal,
}

impl ActionJob<'_> {
    pub async fn check(&self, Check { action, tool, input, validated, wants_grant }: &Check) {
        let mut verdict = self.toolbox(*action).check(tool, input, *validated, true).await;
        if let Verdict::Ready { terms, granted } = &mut verdict {
            *granted =
                *wants_grant && terms.approver == Approver::Caller && self.is_granted(tool).await;
        }
        self.object.tell(|step| {
            step.checked(self.job, *action, verdict);
            Ok(())
        });
    }

    pub async fn run(&self, run: &Run) {
        let ran = self.toolbox(run.action).run(run.into()).await;
        self.object.tell(|step| step.ran(self.job, run.action, ran));
    }

    pub async fn reconcile(&self, run: &Run) {
        let finding = self.toolbox(run.action).reconcile(run.into()).await;
        self.object.tell(|step| {
            step.reconciled(self.job, run.action, finding);
            Ok(())
        });
    }

    /// If the grant cannot be checked, the person is asked.
    async fn is_granted(&self, tool: &str) -> bool {
        let host = &self.object.host;
        let grants = Directories::of(host, &self.scope.task.caller).grants().await;
        let grants = grants.inspect_err(|refusal| host.note("directory.failed", refusal));
        grants.is_ok_and(|grants| grants.iter().any(|grant| grant.tool_name == tool))
    }

    fn toolbox(&self, action: ActionId) -> Toolbox<'_> {
        let context = Context { action_id: Some(action), ..self.scope.into() };
        Toolbox {
            host: &self.object.host,
            context,
            signal: self.signal,
            progress: JsValue::UNDEFINED,
            action: Some((self.object, action)),
        }
    }
}
