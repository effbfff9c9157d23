//! The agent that is deployed: its limits, its model's size and its tools' rules.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use stayline::engine::{Approver, Millis, Policy, Room, ToolEffect};
use stayline::limits::Limits;

pub const TOOLS: [&str; 4] = ["look_up", "refund", "mail", "survey"];
pub const WINDOWS: [u64; 4] = [400, 600, 1500, 100_000];

pub struct Agent {
    pub policy: Rc<Policy>,
    pub room: Room,
    /// The provider's tokens for each hundred that we would guess.
    pub density: u64,
    /// How often the model and the tools misbehave, in percent.
    pub trouble: u32,
    pub tools: BTreeMap<&'static str, Tool>,
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub effect: ToolEffect,
    /// Absent when the rule denies every call.
    pub approver: Option<Approver>,
    pub version: Option<String>,
    pub timeout_ms: Option<Millis>,
}

impl Agent {
    pub fn new(rng: &mut Rng) -> Self {
        let limits = Limits {
            attempts: rng.u32(1..=4),
            model_calls: rng.choice([5, 8, 25]).unwrap(),
            task_tokens: rng.choice([2500, 2_000_000, 2_000_000]).unwrap(),
            tool_result_bytes: 3000,
            tool_result_view_bytes: 2000,
            ask_rounds: 2,
            queue: rng.usize(1..=2),
            silence_ms: 5000,
            retry_after_ms: 10_000,
            tool_timeout_ms: 3000,
            prompt_ms: rng.choice([8000, 600_000]).unwrap(),
            watchdog_ms: rng.choice([1000, 30_000]).unwrap(),
            ..Limits::default()
        };
        let tool = |effect, approver, timeout_ms| Tool {
            effect,
            approver: Some(approver),
            version: None,
            timeout_ms,
        };
        let tools = [
            tool(ToolEffect::Read, Approver::Nobody, None),
            tool(ToolEffect::Write, Approver::Caller, Some(4000)),
            tool(ToolEffect::Write, Approver::Nobody, None),
            tool(ToolEffect::Read, Approver::Nobody, Some(1000)),
        ];
        Self {
            policy: Rc::new(Policy { limits, single_user: true, ..Policy::default() }),
            room: Room { window: rng.choice(WINDOWS).unwrap(), overhead: 40 },
            density: rng.choice([100, 100, 150]).unwrap(),
            trouble: rng.choice([10, 25, 45]).unwrap(),
            tools: TOOLS.into_iter().zip(tools).collect(),
        }
    }

    /// Changes one thing, as a deploy would.
    pub fn change(&mut self, rng: &mut Rng) {
        let name = if rng.bool() { "refund" } else { rng.choice(TOOLS).unwrap() };
        let Some(tool) = self.tools.get_mut(name) else { return };
        match rng.u32(..12) {
            0..4 => tool.version = Some(rng.u32(..3).to_string()),
            4..7 if tool.effect == ToolEffect::Read => tool.effect = ToolEffect::Write,
            4..7 => tool.effect = ToolEffect::Read,
            7..10 => {
                let rules = [Approver::Nobody, Approver::Caller, Approver::Role("staff".into())];
                tool.approver = rules.get(rng.usize(..=rules.len())).cloned();
            }
            10 => self.room.window = rng.choice(WINDOWS).unwrap(),
            _ => drop(self.tools.remove(name)),
        }
    }
}
