//! Tools that return, refuse, throw, hang, report late and ask.

use serde_json::{Value, json};
use stayline::engine::{
    ActionId, Approver, Ask, Check, Choice, Hold, Job, Part, Ran, Receipt, Run, Terms, ToolEffect,
    Verdict,
};
use stayline::json::Json;

use crate::agent::Tool;
use crate::faults::Poison;
use crate::trace::Seen;
use crate::world::{Event, World};

/// Long enough to pass any tool's time-out, more often than not.
const SLOW_MS: u64 = 12_000;

pub enum ToolCall {
    Check(Job, Check),
    Run(Job, Run),
    Report(Job, ActionId, Ran),
    Claim(Job, ActionId),
    Deliver(Job),
}

impl ToolCall {
    /// No tool heeds its signal, as is a tool's right.
    pub fn step(self, world: &mut World) {
        match self {
            Self::Check(job, check) => {
                if !world.chance(world.agent.trouble / 15) {
                    let verdict = verdict(world.agent.tools.get(check.tool.as_str()), &check);
                    world.object.jobs.remove(&job);
                    world.send(|step| {
                        step.checked(job, check.action, verdict);
                        Ok(())
                    });
                }
            }
            Self::Claim(job, action) => {
                world.object.jobs.remove(&job);
                world.send(|step| {
                    step.claimed(job, action, Hold::Granted { inherited_key: None });
                    Ok(())
                });
            }
            Self::Deliver(job) => {
                world.object.jobs.remove(&job);
                world.send(|step| {
                    step.delivered(job, Receipt::Taken);
                    Ok(())
                });
            }
            Self::Run(job, run) => execute(world, job, run),
            Self::Report(job, action, ran) => {
                world.object.jobs.remove(&job);
                let response = world.send(|step| step.ran(job, action, ran.clone()));
                world.see(Seen::ToolReported { action, ran, response });
            }
        }
    }
}

/// The validator. It transforms, so it refuses its own output.
pub fn validate(arguments: &str) -> Option<Json> {
    let order = serde_json::from_str::<Value>(arguments).ok()?.get("order")?.as_u64()?;
    Json::of(&json!({ "order": format!("#{order}") })).ok()
}

fn verdict(tool: Option<&Tool>, check: &Check) -> Verdict {
    let input =
        if check.validated { Some(check.input.clone()) } else { validate(check.input.text()) };
    match (tool.cloned(), input) {
        (None, _) => Verdict::Invalid("There is no such tool.".into()),
        (_, None) => Verdict::Invalid("order must be a number".into()),
        (Some(Tool { approver, effect, version, timeout_ms }), Some(input)) => {
            let approver = approver.unwrap_or(Approver::Refused("Not today.".into()));
            let (subject, summary) = (Some(input.text().into()), None);
            let terms = Terms { input, effect, approver, subject, summary, version, timeout_ms };
            Verdict::Ready { terms, granted: false }
        }
    }
}

fn execute(world: &mut World, job: Job, run: Run) {
    let (action, tool) = (run.action, world.agent.tools[run.tool.as_str()].clone());
    let ran = behave(world, &tool, &run);
    world.see(Seen::ToolCalled { job, run, tool });
    if !world.dies_of(Poison::Tool)
        && let Some(ran) = ran
    {
        let longest = if world.chance(world.agent.trouble) { SLOW_MS } else { 800 };
        world.within(longest, Event::Tool(ToolCall::Report(job, action, ran)));
    }
}

/// Nothing, for a tool that hangs.
fn behave(world: &mut World, tool: &Tool, run: &Run) -> Option<Ran> {
    if world.chance(world.agent.trouble) {
        let asks = ask(world);
        return world.pick(&[
            None,
            Some(Ran::Threw),
            Some(Ran::Refused("No.".into())),
            Some(asks),
        ])?;
    }
    if run.tool == "survey" && tool.effect == ToolEffect::Read && run.answers.is_empty() {
        return Some(ask(world));
    }
    let padding = world.pick(&[0, 0, 5, 60, 60, 800]).unwrap();
    let text = format!("receipt {}{}", world.rng.u32(..), " ok…".repeat(padding));
    Some(Ran::Returned(vec![Part::Text(text)]))
}

fn ask(world: &mut World) -> Ran {
    let choice =
        |value: &str| Choice { value: value.into(), label: value.into(), description: None };
    let ask =
        Ask { title: "Which?".into(), options: vec![choice("a"), choice("b")], ..Ask::default() };
    let asks = (0..world.rng.u32(1..=2)).map(|key| (key.to_string(), ask.clone())).collect();
    Ran::NeedsInput { asks, state: Json::of(&world.rng.u32(..)).ok() }
}
