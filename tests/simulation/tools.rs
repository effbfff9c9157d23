//! Tools that return, refuse, throw, hang, report late, ask, start jobs, hand off and reconcile.

use std::future::pending;

use serde_json::{Value, json};
use stayline::domain::{
    Answer, Approver, Ask, Choice, HandOff, Millis, Part, Preview, ReconcileResult, ToolEffect,
};
use stayline::engine::{Run, ToolOutcome};
use stayline::hooks::{
    self, Approval, Block, CheckCall, Checked, Effect, InputMethod, Prepared, Reconciled, Returned,
    RunCall, Signal, Thrown, ToolQuestion,
};
use stayline::json::Json;
use stayline::protocol::rest::sessions::AskResponse;

use crate::agent::Tool;
use crate::controls::{self, SUM};
use crate::erasure::{self, Whose};
use crate::faults::{Mishap, Poison};
use crate::people::Seat;
use crate::trace::Seen;
use crate::world::{Owner, Sim, World};
use crate::{desk, model, vendor};

/// Long enough to pass any tool's time-out and the grace period, now and then.
const SLOW_MS: u64 = 14_000;

/// What a tool will do.
#[derive(Clone)]
enum Behaviour {
    Return(String),
    Refuse(String),
    Ask,
    StartJob(Millis),
    HandOff,
    Throw,
    Hang,
}

pub fn thrown() -> Thrown {
    Thrown::Text("simulated".into())
}

/// The validator. It transforms, so it refuses its own output.
pub fn validate(arguments: &str) -> Option<Json> {
    let arguments = serde_json::from_str::<Value>(arguments).ok()?;
    let order = arguments.get("order")?.as_u64()?;
    let mut input = json!({ "order": format!("#{order}"), "tag": arguments.get("tag") });
    if let Some(sum) = arguments.get(SUM) {
        input[SUM] = sum.as_u64().or_else(|| sum.as_str()?.parse().ok())?.into();
    }
    Some(Json::of(&input))
}

/// How much a validator's output is for. Unless it says, that is the whole of its order.
pub fn sum_in(input: &Json) -> u64 {
    let given = input.text().split_once(r#""sum":"#).and_then(|(_, rest)| rest.split(',').next());
    match given {
        Some(sum) => sum.parse().unwrap(),
        None => order_in(input.text()).parse::<u64>().unwrap() % 3 + 2,
    }
}

/// The order that a validator's output is about.
pub fn order_in(input: &str) -> &str {
    input.split(['#', '"']).nth(4).unwrap()
}

/// What a tool's validator and rule make of a call.
pub fn judge(world: &mut World, call: &CheckCall) -> hooks::Result<Checked> {
    let tool = world.agent.tools[call.tool].clone();
    if world.strikes(Mishap::CheckThrows, world.agent.trouble / 10) {
        return Err(thrown());
    }
    let input = if call.validated { Some(call.input.clone()) } else { validate(call.input.text()) };
    let Some(input) = input else { return Ok(Checked::Invalid("order must be a number".into())) };
    let approval = match tool.rule(&input) {
        _ if !call.with_rule => Approval::Nobody,
        Approver::Nobody => Approval::Nobody,
        Approver::Caller => Approval::Caller,
        Approver::Role(role) => Approval::Role { role, summary: Some(input.text().into()) },
        Approver::Steps(steps) => Approval::Steps(steps),
        Approver::Refused(why) => Approval::Deny(why),
    };
    let prepared = Prepared {
        effect: if tool.effect == ToolEffect::Write { Effect::Write } else { Effect::Read },
        approval,
        subject: tool.has_subject.then(|| order_in(input.text()).into()),
        preview: (call.with_rule && tool.guards.has_preview).then(|| preview(world, &input)),
        editable: Vec::from_iter(tool.guards.is_editable.then(|| SUM.into())),
        quotas: tool.quotas(&input, &call.context.caller.actor_id),
        version: tool.version,
        timeout_ms: tool.timeout_ms,
        input,
    };
    Ok(Checked::Ready(Box::new(prepared)))
}

fn preview(world: &mut World, input: &Json) -> Preview {
    if world.agent.controls.churn == 100 {
        world.vendor.replace_card();
    }
    controls::preview(input, world.vendor.books(order_in(input.text()), world.clock.now))
}

pub async fn check(
    sim: &Sim,
    seat: Seat,
    call: &CheckCall<'_>,
    signal: &dyn Signal,
) -> hooks::Result<Checked> {
    if let Owner::Effect(_, effect) = &sim.world().current {
        effect.action.set(call.context.action_id);
    }
    // One call's rule may be much slower than the next one's.
    sim.pause(if sim.chance(15) { 900 } else { 10 }).await;
    sim.risk(seat, Poison::Check).await;
    let trouble = sim.world().agent.trouble;
    if sim.world().strikes(Mishap::CheckHangs, trouble / 15) {
        return pending().await;
    }
    let world = &mut *sim.world();
    let checked = judge(world, call);
    match (&world.current, &checked) {
        // An edit is stored straight after its last check.
        (Owner::Request(_, request), _) => request.borrow_mut().note_decisive(),
        (_, Ok(Checked::Ready(it)))
            if let Some(preview) = &it.preview
                && !signal.is_aborted() =>
        {
            world.see(seat, Seen::Previewed(call.context.action_id.unwrap(), preview.clone()));
        }
        _ => {}
    }
    checked
}

/// A plain MCP read, outside any session.
pub fn run_in_gateway(world: &mut World, call: &RunCall) -> Returned {
    world.see_beyond(Seen::RanInGateway(world.agent.tools[call.tool].clone()));
    match world.rng.bool() {
        true => Returned::Result(vec![Block::Text("found".into())]),
        false => Returned::NeedsTask(Some(call.input.clone())),
    }
}

/// `signal` is the number of its signal.
pub async fn run(
    sim: &Sim,
    seat: Seat,
    call: &RunCall<'_>,
    signal: usize,
) -> hooks::Result<Returned> {
    let (run, tool) = (given(call), sim.world().agent.tools[call.tool].clone());
    let (takes, behaviour) = begin(sim, seat, &tool, &run);
    let action = run.action;
    sim.world().see_effect_leave("a tool's call");
    sim.see(seat, Seen::ToolCalled { signal, run, tool });
    sim.risk(seat, Poison::Tool).await;
    sim.sleep(takes).await;
    let said = |text: &String| vec![Part::Text(text.clone())];
    let (ran, returned) = match behaviour {
        Behaviour::Return(text) => {
            (ToolOutcome::Returned(said(&text)), Ok(Returned::Result(vec![Block::Text(text)])))
        }
        Behaviour::Refuse(why) => {
            (ToolOutcome::Refused(said(&why)), Ok(Returned::Refused(Block::Text(why))))
        }
        Behaviour::Ask => {
            let asked = ToolOutcome::NeedsInput { questions: Vec::new(), state: None };
            (asked, Ok(ask(&mut sim.world(), call.input)))
        }
        Behaviour::StartJob(timeout_ms) => {
            (ToolOutcome::Pending { timeout_ms }, Ok(Returned::Pending(timeout_ms)))
        }
        Behaviour::HandOff => {
            let request =
                HandOff { role: desk::ROLE.into(), summary: Some(call.input.text().into()) };
            (ToolOutcome::HandOff(request.clone()), Ok(Returned::HandOff(request)))
        }
        Behaviour::Throw => (ToolOutcome::Threw, Err(thrown())),
        Behaviour::Hang => pending().await,
    };
    sim.world().see_reported(seat, move |response| Seen::ToolReported { action, ran, response });
    returned
}

/// What a tool was given. The answers to its asks come before the responses to its requests.
fn given(call: &RunCall) -> Run {
    let answers = call.answers.iter().map(|(key, response)| match response.clone() {
        AskResponse::Answer { values, text } => (*key, Answer::Given { values, text }),
        AskResponse::Cancelled => (*key, Answer::Cancelled),
    });
    let responses = call.responses.iter().map(|(key, it)| (*key, Answer::Response((*it).clone())));
    Run {
        action: call.context.action_id.unwrap(),
        tool: call.tool.into(),
        input: call.input.clone(),
        idempotency_key: call.idempotency_key.unwrap().into(),
        answers: answers.chain(responses).map(|(key, answer)| (key.into(), answer)).collect(),
        state: call.state.cloned(),
    }
}

/// Sends the vendor its request, if the tool gets that far. Gives how long it takes, and its end.
fn begin(sim: &Sim, seat: Seat, tool: &Tool, run: &Run) -> (Millis, Behaviour) {
    let mut world = sim.world();
    let trouble = world.agent.trouble;
    let longest = if world.chance(trouble) { SLOW_MS } else { 800 };
    let (takes, result) = (world.rng.u64(..=longest), result(&mut world, run));
    let behaviour = behave(&mut world, tool, run, &result);
    match behaviour {
        Behaviour::Hang => world.strike(Mishap::ToolHangs),
        Behaviour::Throw => world.strike(Mishap::ToolThrows),
        _ => {}
    }
    let takes_effect = match behaviour {
        Behaviour::Return(_) | Behaviour::HandOff => true,
        Behaviour::Refuse(_) => world.strikes(Mishap::ToolLies, 20),
        Behaviour::Hang | Behaviour::Throw | Behaviour::Ask => world.chance(40),
        Behaviour::StartJob(_) => false,
    };
    if takes_effect {
        let at = world.clock.now + takes;
        world.vendor.take(run, at, &result);
    }
    // Erasure has the most to get wrong while a write is under way.
    let erases = tool.effect == ToolEffect::Write
        && !world.is_deserted
        && !world.marks.is_erasing
        && world.chance(3);
    drop(world);
    if let Behaviour::StartJob(_) = behaviour {
        vendor::start_job(sim, seat, run, result);
    }
    if erases {
        erasure::begin(sim, Whose { tenant: seat.tenant, actor: Some(seat.actor) });
    }
    (takes, behaviour)
}

fn result(world: &mut World, run: &Run) -> String {
    let padding = world.pick(&[0, 0, 0, 5, 60, 800]).unwrap();
    let tag = run.input.text().rsplit('"').nth(1).unwrap();
    let taboo = model::maybe_taboo(world);
    format!("invoice {}{taboo} for {tag}{}", world.rng.u32(..), " ok…".repeat(padding))
}

fn behave(world: &mut World, tool: &Tool, run: &Run, result: &str) -> Behaviour {
    use Behaviour::*;
    let start_job = StartJob(world.pick(&[0, 2000, 6000, 6000]).unwrap());
    if world.chance(world.agent.trouble) {
        let refuse = Refuse(format!("No {}", run.input.text()));
        return world.pick(&[Hang, Throw, refuse, Ask, start_job]).unwrap();
    }
    let hands_off = if tool.effect == ToolEffect::Read { 50 } else { 15 };
    if world.agent.has_desk && world.chance(hands_off) {
        return HandOff;
    }
    match run.tool.as_str() {
        "survey" if tool.effect == ToolEffect::Read && run.answers.is_empty() => Ask,
        "ship" => start_job,
        _ => Return(result.into()),
    }
}

fn ask(world: &mut World, input: &Json) -> Returned {
    let choice =
        |value: &str| Choice { value: value.into(), label: value.into(), description: None };
    let (title, options) = (input.text().into(), vec![choice("a"), choice("b")]);
    let ask = Ask { title, options, ..Ask::default() };
    let question = |key: u32| ToolQuestion::Ask { key: key.to_string(), ask: ask.clone() };
    let mut questions = Vec::from_iter((0..world.rng.u32(1..=2)).map(question));
    if world.chance(30) {
        let (method, params) = (InputMethod::Form, input.clone());
        questions.push(ToolQuestion::Request { key: "own".into(), method, params });
    }
    Returned::NeedsInput { questions, state: Some(Json::of(&(world.rng.u32(..), input))) }
}

pub async fn reconcile(sim: &Sim, seat: Seat, call: &RunCall<'_>) -> Reconciled<String> {
    sim.world().see_effect_leave("a call of reconcile");
    sim.risk(seat, Poison::Reconcile).await;
    let (action, looked_at) = (call.context.action_id.unwrap(), sim.world().clock.now);
    let result = look_up(&mut sim.world(), call.idempotency_key.unwrap());
    let trouble = sim.world().agent.trouble;
    if sim.world().strikes(Mishap::ReconcileHangs, trouble / 5) {
        return pending().await;
    }
    sim.pause(if sim.chance(trouble) { 4000 } else { 300 }).await;
    let reconciled = match &result {
        ReconcileResult::Confirmed(text) => Reconciled::Confirmed(text.clone()),
        ReconcileResult::Absent => Reconciled::Absent,
        ReconcileResult::Unknown => Reconciled::Unknown,
    };
    sim.world().see_reported(seat, move |_| Seen::Reconciled { action, result, looked_at });
    reconciled
}

fn look_up(world: &mut World, key: &str) -> ReconcileResult {
    if world.agent.is_clueless || world.chance(world.agent.trouble) {
        return ReconcileResult::Unknown;
    }
    match world.vendor.look_up(key, world.clock.now) {
        truth if !world.strikes(Mishap::ReconcileLies, world.agent.trouble / 5) => truth,
        ReconcileResult::Absent => ReconcileResult::Confirmed("invoice".into()),
        _ => ReconcileResult::Absent,
    }
}
