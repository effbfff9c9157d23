//! The agent that is deployed: its limits, its model's size and its tools' rules.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use serde_json::json;
use stayline::domain::{Approver, Cause, Millis, ToolEffect};
use stayline::engine::{TokenBudget, ToolPolicy};
use stayline::hooks::{Config, Implemented};
use stayline::limits::Limits;
use stayline::{json, service};

use crate::controls::{Controls, Guards};
use crate::desk;
use crate::faults::{Faults, Poison};

pub const TOOLS: [&str; 7] = ["look_up", "survey", "refund", "mail", "pay_out", "credit", "ship"];
pub const WINDOWS: [u64; 4] = [400, 700, 1500, 100_000];

const RECONCILERS: [&str; 3] = ["refund", "mail", "ship"];
const CARD: &str = r#"{"about":{},"extensions":[],"hasExtended":false,"pushOrigins":["receiver"]}"#;

pub struct Agent {
    limits: Limits,
    pub has: Implemented,
    /// Its tools say that they have subjects, so a claim looks for holds from format 1 too.
    declares_subjects: bool,
    pub budget: TokenBudget,
    /// The provider's tokens for each hundred that we would guess.
    pub density: u64,
    /// How the provider refuses a request that is too long, and one that holds the taboo word.
    pub overflow: Cause,
    pub taboo: Cause,
    /// How often the model and the tools misbehave, in percent. The network and the hook follow it.
    pub trouble: u32,
    pub hook: Hook,
    /// No `reconcile` ever finds out.
    pub is_clueless: bool,
    pub tools: BTreeMap<&'static str, Tool>,
    pub controls: Controls,
    /// Its tools hand conversations to staff.
    pub has_desk: bool,
    deployed: OnceCell<Rc<service::Agent>>,
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub effect: ToolEffect,
    pub approver: Approver,
    /// Its subject is the order.
    pub has_subject: bool,
    pub version: Option<String>,
    pub timeout_ms: Option<Millis>,
    pub guards: Guards,
}

/// The agent's `onEvent`. Where it is broken, so are the receivers of pushes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hook {
    Absent,
    Flaky,
    Broken,
}

/// What a deploy changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Version,
    Effect,
    Approver,
    Window,
    Removal,
}

impl Agent {
    pub fn new(seed: u64, rng: &mut Rng, faults: Faults) -> Self {
        let limits = Limits {
            attempts: rng.u32(1..=4),
            model_calls: rng.choice([5, 8, 25]).unwrap(),
            task_tokens: rng.choice([2500, 2_000_000, 2_000_000]).unwrap(),
            tool_result_bytes: 3000,
            tool_result_view_bytes: 2000,
            ask_rounds: 2,
            queue: rng.usize(1..=2),
            silence_ms: 5000,
            thinking_ms: 12_000,
            retry_after_ms: 10_000,
            tool_timeout_ms: 3000,
            grace_ms: 4000,
            waiting_actions: rng.choice([1, 3, 100, 100]).unwrap(),
            parallel_calls: rng.choice([1, 2, 6, 6]).unwrap(),
            prompt_ms: rng.choice([8000, 600_000]).unwrap(),
            watchdog_ms: rng.choice([1000, 30_000]).unwrap(),
            repeat_ms: rng.choice([500, 3000, 600_000]).unwrap(),
            retention_ms: rng.choice([6000, 20_000, 3_000_000_000]).unwrap(),
            blocking_ms: 3000,
            stream_ms: 8000,
            readers: 1024,
            ..Limits::default()
        };
        let limits = Limits { repeat_ms: limits.repeat_ms.min(limits.retention_ms), ..limits };
        let tool = |effect, approver, has_subject, timeout_ms| Tool {
            effect,
            approver,
            has_subject,
            version: None,
            timeout_ms,
            guards: Guards::default(),
        };
        let mut tools = [
            tool(ToolEffect::Read, Approver::Nobody, false, None),
            tool(ToolEffect::Read, Approver::Nobody, false, Some(1000)),
            tool(ToolEffect::Write, Approver::Caller, true, Some(4000)),
            tool(ToolEffect::Write, Approver::Nobody, false, None),
            tool(ToolEffect::Write, Approver::Role("staff".into()), true, None),
            tool(ToolEffect::Write, Approver::Role("finance".into()), false, Some(2000)),
            tool(ToolEffect::Write, Approver::Nobody, true, None),
        ];
        let controls =
            Controls::new(seed, tools.iter_mut().filter(|it| it.effect == ToolEffect::Write));
        let hook = match rng.u32(..50) {
            _ if faults == Faults::CrashLoop(Poison::Hook) => Hook::Broken,
            0 => Hook::Broken,
            1..25 => Hook::Flaky,
            _ => Hook::Absent,
        };
        let has = Implemented {
            admission: rng.u32(..10) == 0,
            context: true,
            authorize: rng.u32(..10) < 6,
            event: hook != Hook::Absent,
            budgets: controls.has_budgets(),
            ..Implemented::default()
        };
        let desk = desk::limits(seed, &limits);
        Self {
            has_desk: desk.is_some(),
            limits: desk.unwrap_or(limits),
            has,
            declares_subjects: rng.u32(..10) == 0,
            hook,
            is_clueless: rng.u32(..10) == 0,
            budget: TokenBudget {
                window: rng.choice(WINDOWS).unwrap(),
                overhead: 40,
                ..TokenBudget::default()
            },
            density: rng.choice([100, 100, 150, 200]).unwrap(),
            overflow: rng.choice([Cause::Context, Cause::Rejected]).unwrap(),
            taboo: rng.choice([Cause::Rejected, Cause::Rejected, Cause::Filtered]).unwrap(),
            // An approval in steps is seldom finished amid the most.
            trouble: rng.choice([10, 25, if controls.are_on { 10 } else { 45 }]).unwrap(),
            tools: TOOLS.into_iter().zip(tools).collect(),
            controls,
            deployed: OnceCell::new(),
        }
    }

    /// The agent as the library has it.
    pub fn deployed(&self) -> Rc<service::Agent> {
        self.deployed.get_or_init(|| Rc::new(service::Agent::new(self.config()).unwrap())).clone()
    }

    /// MCP serves every tool. Of the reads, only `survey` is always a task.
    fn config(&self) -> Config {
        let expose = |(name, tool): (&&str, &Tool)| {
            let task = (*name == "survey").then_some("optional");
            json!({
                "name": name, "effect": tool.effect, "task": task,
                "description": "", "inputSchema": {}, "headers": [],
            })
        };
        let exposed = Vec::from_iter(self.tools.iter().map(expose));
        let catalog = json!({ "name": "shop", "version": "1", "tools": exposed, "ask": true });
        let spec = |name| format!(r#"{{"name":"{name}","description":"","parameters":{{}}}}"#);
        let policy = |name: &str| ToolPolicy {
            name: name.into(),
            version: None,
            has_subject: self.declares_subjects && name == "refund",
            has_preview: self.tools.get(name).is_some_and(|tool| tool.guards.has_preview),
            reconciles: true,
        };
        Config {
            has: self.has,
            limits: self.limits.clone(),
            tools: self.tools.keys().map(|name| json::parse(&spec(name)).unwrap()).collect(),
            policies: RECONCILERS.map(policy).into(),
            mcp: Some(json::parse(&catalog.to_string()).unwrap()),
            a2a: Some(json::parse(CARD).unwrap()),
            ..Config::default()
        }
    }

    /// Changes one thing, as a deploy would.
    pub fn change(&mut self, rng: &mut Rng, name: &str) -> Option<Change> {
        use Change::*;
        self.deployed.take();
        let tool = self.tools.get_mut(name)?;
        let weighted =
            [Version, Version, Version, Effect, Effect, Approver, Approver, Window, Removal];
        let change = rng.choice(weighted)?;
        match change {
            Version => tool.version = Some(rng.u32(..3).to_string()),
            Effect if tool.effect == ToolEffect::Read => tool.effect = ToolEffect::Write,
            Effect => tool.effect = ToolEffect::Read,
            Approver => tool.approver = any_approver(rng),
            Window => self.budget.window = rng.choice(WINDOWS)?,
            Removal => drop(self.tools.remove(name)),
        }
        Some(change)
    }
}

fn any_approver(rng: &mut Rng) -> Approver {
    let (staff, no) = (Approver::Role("staff".into()), Approver::Refused("No.".into()));
    rng.choice([Approver::Nobody, Approver::Caller, staff, no]).unwrap()
}
