//! An agent's settings, hooks and platform.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;

use futures::future::{Either, select};

use super::memory::Memory;
use super::platform::Platform;
use crate::domain::{Caller, Millis};
use crate::engine::{self, LogRecord, Policy};
use crate::hooks::{Config, Context, Hook, Hooks, Implemented, Thrown};
use crate::json::{self, Json};
use crate::limits::Limits;
use crate::model::ToolSpec;
use crate::protocol::a2a::Card;
use crate::protocol::http::Refusal;
use crate::protocol::mcp::Catalog;

/// Names and descriptions.
pub const BUILT_IN_COMMANDS: [(&str, &str); 4] = [
    ("help", "List the commands"),
    ("clear", "Start afresh: the model stops seeing earlier messages"),
    ("compact", "Replace earlier messages with a summary, for the model"),
    ("context", "Show how full the model's context window is"),
];

const OPTIONAL_EVENTS: [&str; 2] = ["turn.ended", "prompt.opened"];

pub struct Agent {
    pub policy: Rc<Policy>,
    pub has: Implemented,
    pub mcp: Option<Rc<Catalog>>,
    pub a2a: Option<Card>,
    pub tools: Rc<Vec<ToolSpec>>,
    pub tool_tokens: u64,
    /// The schema that a task's last answer must fit.
    pub output: Option<Json>,
    /// The agent's own commands, and what each does.
    pub commands: BTreeMap<String, String>,
    /// The host gives all the agents of an isolate the same one.
    pub memory: Rc<Memory>,
    /// A cache of whether each tenant dates from format 1, which never changes.
    pub(super) old_tenants: RefCell<BTreeMap<String, bool>>,
}

/// An agent, bound to the `env` of one request or object.
#[derive(Clone)]
pub struct Service {
    pub agent: Rc<Agent>,
    pub hooks: Rc<dyn Hooks>,
    pub platform: Rc<dyn Platform>,
    /// The URL that the agent's routes follow, as far as this request or object knows it.
    pub site: Rc<str>,
    /// Where the application says that its caller is, for the audit.
    pub surface: Option<Rc<str>>,
    /// The request's W3C trace context, if the agent traces.
    pub traceparent: Option<Rc<str>>,
    attribution: Rc<RefCell<Attribution>>,
}

/// Whose request or session a [`Service`] works for, once that is known.
#[derive(Default)]
struct Attribution {
    tenant_id: Option<String>,
    actor_id: Option<String>,
    session: Option<Rc<str>>,
}

impl Agent {
    /// Validates `config`.
    pub fn new(config: Config) -> Result<Self, String> {
        let Config { has, limits, tools, policies, mcp, a2a, commands, events, .. } = config;
        limits.check()?;
        if let Some((name, _)) =
            BUILT_IN_COMMANDS.iter().find(|(name, _)| commands.contains_key(*name))
        {
            return Err(format!("the command {name} is built in; give yours another name"));
        }
        if events.iter().any(|it| !OPTIONAL_EVENTS.contains(&it.as_str())) {
            return Err(format!("events may list only {}", OPTIONAL_EVENTS.join(" and ")));
        }
        if !events.is_empty() && !has.event {
            return Err("events needs an onEvent to send them to".into());
        }
        mcp.iter().try_for_each(|catalog| catalog.check())?;
        let policy = Policy {
            limits,
            single_user: has.admission,
            tools: policies,
            has_hook: has.event,
            events,
            keeps_usage: config.usage,
            support_roles: config.support_roles,
            tracing: config.tracing,
        };
        let (tool_tokens, old_tenants) =
            (tools.iter().map(ToolSpec::tokens).sum(), RefCell::default());
        Ok(Self {
            policy: Rc::new(policy),
            has,
            mcp,
            a2a,
            tools: Rc::new(tools),
            tool_tokens,
            output: config.output,
            commands,
            memory: Rc::default(),
            old_tenants,
        })
    }
}

impl Service {
    pub fn new(
        agent: Rc<Agent>,
        hooks: Rc<dyn Hooks>,
        platform: Rc<dyn Platform>,
        site: Rc<str>,
    ) -> Self {
        let (surface, traceparent, attribution) = Default::default();
        Self { agent, hooks, platform, site, surface, traceparent, attribution }
    }

    /// What is kept of a `traceparent`. A later version of the header may go on past these fields.
    pub fn traced(&self, traceparent: Option<&str>) -> Option<Rc<str>> {
        self.agent.policy.tracing.and(traceparent?.trim().get(..55)).map(Rc::from)
    }

    /// Names the actor and the session in all later log lines and contexts.
    pub fn attribute(&self, tenant_id: &str, actor_id: &str, session: Option<&str>) {
        let mut known = self.attribution.borrow_mut();
        if (known.actor_id.as_deref(), known.session.as_deref()) != (Some(actor_id), session) {
            let (tenant_id, actor_id) = (Some(tenant_id.into()), Some(actor_id.into()));
            *known = Attribution { tenant_id, actor_id, session: session.map(Rc::from) };
        }
    }

    pub fn session(&self) -> Option<Rc<str>> {
        self.attribution.borrow().session.clone()
    }

    /// `context`, with the session's name.
    pub fn in_session<'a>(&self, context: Context<'a>) -> Context<'a> {
        Context { session: self.session(), ..context }
    }

    /// Writes one line to the log. An `error` may hold secrets, so it stays out of that line.
    pub fn log(&self, mut record: LogRecord, error: Option<Thrown>) {
        {
            let Attribution { tenant_id, actor_id, session } = &*self.attribution.borrow();
            record.tenant_id = record.tenant_id.or(tenant_id.clone());
            (record.actor_id, record.session) =
                (actor_id.clone(), session.as_deref().map(String::from));
        }
        self.hooks.log(&record, error);
    }

    pub fn limits(&self) -> &Limits {
        &self.agent.policy.limits
    }

    pub fn now(&self) -> Millis {
        self.platform.now()
    }

    /// None if `future` takes longer than `patience_ms`.
    pub async fn within<T>(&self, patience_ms: u64, future: impl Future<Output = T>) -> Option<T> {
        match select(pin!(future), self.platform.sleep(patience_ms)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    /// What the agent's `context` option picks from the runtime's `request`.
    pub async fn context(
        &self,
        given: Context<'_>,
        request: &dyn Any,
    ) -> Result<Option<Json>, Refusal> {
        if !self.agent.has.context {
            return Ok(None);
        }
        let picked = self.hooks.context(&self.in_session(given), request).await;
        picked.map_err(|error| self.threw(Hook::Context, error))
    }

    /// A caller that the application's own code vouches for.
    pub fn vouched(&self, caller: &str) -> Result<Caller, Refusal> {
        let caller = json::parse(caller).ok().filter(|caller| self.is_sound(caller));
        caller.ok_or_else(|| {
            Refusal::unauthorized().because("agent.as was given a malformed caller".into())
        })
    }

    pub fn is_sound(&self, caller: &Caller) -> bool {
        [&caller.tenant_id, &caller.actor_id]
            .iter()
            .all(|id| (1..=self.limits().id_bytes).contains(&id.len()))
    }

    /// Logs that `hook` failed, and returns the refusal for the client.
    pub fn threw(&self, hook: Hook, error: Thrown) -> Refusal {
        self.log(LogRecord::new("callback.threw", format!("in {}", hook.name())), Some(error));
        Refusal::internal()
    }

    pub fn report(&self, event: &'static str, error: impl Into<Thrown>) {
        self.log(LogRecord { event, ..LogRecord::default() }, Some(error.into()));
    }

    /// Reports `error`, and returns the refusal for the client.
    pub fn failed(&self, event: &'static str, error: impl Into<Thrown>) -> Refusal {
        self.report(event, error);
        Refusal::internal()
    }

    pub fn storage_failed(&self, error: impl Into<engine::Error>) {
        self.note("storage.failed", &error.into().into());
    }

    /// Reports a refusal, if it was a failure on our side.
    pub fn note(&self, event: &'static str, refusal: &Refusal) {
        let detail = match &refusal.detail {
            Some(detail) => detail.clone(),
            None if refusal.status >= 500 && refusal.code != "internal" => {
                refusal.message.to_string()
            }
            None => return,
        };
        let error = match &refusal.quote {
            Some(quote) => format!("{detail}: {quote}"),
            None => detail.clone(),
        };
        let record = LogRecord { event, detail: Some(detail), ..LogRecord::default() };
        self.log(record, Some(error.into()));
    }
}
