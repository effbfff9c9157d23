//! A model provider that streams, stalls, fails and garbles its tool calls.

use std::future::pending;
use std::rc::Rc;

use stayline::domain::{Cause, Finish, Message, Part, TaskId, ToolCall, Usage, text_of};
use stayline::engine::{Completion, Failure, ModelRequest, Quote, TokenBudget};
use stayline::hooks::{Context, Signal};
use stayline::service::{Attempt, ModelOutcome};

use crate::agent::TOOLS;
use crate::bill::{Bill, MOST_OUTPUT};
use crate::controls::PRICE;
use crate::faults::{Mishap, Poison};
use crate::people::Seat;
use crate::trace::Seen;
use crate::world::{Event, Sim, World};

const WORDS: [&str; 6] =
    ["Your ", "order ", "注文は", "🦀", " ", "is on its way, and should come soon. "];

/// Few, so that writes meet on them.
pub const POPULAR_ORDERS: [u32; 2] = [111_111, 222_222];

/// The provider refuses any request that holds this, however well all else is.
const TABOO: &str = "☂";

const CAUSES: [Cause; 13] = [
    Cause::Garbled,
    Cause::Outage,
    Cause::Outage,
    Cause::Outage,
    Cause::Rate,
    Cause::Rate,
    Cause::Context,
    Cause::Credentials,
    Cause::Quota,
    Cause::Rejected,
    Cause::Filtered,
    Cause::Oversize,
    Cause::Setup,
];

/// The provider bills nothing for a request that it turns away for one of these.
const FREE: [Cause; 6] =
    [Cause::Rate, Cause::Context, Cause::Credentials, Cause::Quota, Cause::Rejected, Cause::Setup];

/// What goes around each message of a request.
const FRAME_BYTES: u64 = 30;

const BROKEN_ARGUMENTS: [&str; 6] =
    ["", r#"{"order":"#, "[1]", "null", r#"{"order":9007199254740993}"#, r#"{"order":"one"}"#];

/// What the provider will do with a request.
struct Plan {
    /// In tokens, by its own count.
    input: u64,
    chunks: u32,
    /// It may end without a word.
    is_mute: bool,
    /// Absent when the provider will go silent.
    end: Option<Result<Completion, Failure>>,
}

/// One attempt, from its request to its last chunk.
pub async fn call(
    sim: &Sim,
    seat: Seat,
    attempt: &(dyn Attempt + 'static),
    context: Context<'_>,
    signal: &dyn Signal,
) -> ModelOutcome<Completion> {
    // The caller's mark, which the model repeats in its words and its arguments.
    let mark = context.context.map_or("", |mark| mark.text().trim_matches('"'));
    let (task, budget) = (context.task_id.unwrap(), sim.world().agent.budget);
    let Some(request) = attempt.request(budget)? else { return Ok(None) };
    if sim.world().hazard.is_fatal() {
        return pending().await;
    }
    let (meters, bytes) = (attempt.meters().to_vec(), bytes(&request, budget));
    let has_budgets = !meters.is_empty();
    if has_budgets {
        attempt.draft(|draft| draft.price = Some(PRICE));
        let quote = Quote { meters, bytes, output_tokens: MOST_OUTPUT, price: Some(PRICE) };
        if !attempt.afford(quote).await? {
            return Ok(None);
        }
        if sim.world().hazard.is_fatal() {
            return pending().await;
        }
    }
    let Plan { input, chunks, is_mute, end } = plan(&mut sim.world(), &request, mark);
    let is_free = chunks == 0 && matches!(&end, Some(Err(it)) if FREE.contains(&it.cause));
    let budgets = sim.world().agent.controls.budgets_of(context.caller);
    let bill = Rc::new(Bill::new(task, budgets, bytes, if is_free { 0 } else { input }));
    if has_budgets {
        sim.see(seat, Seen::Billed(bill.clone()));
    }
    // It bills for no output that comes after the session has hung up.
    let bill_output = |tokens| {
        attempt.draft(|_| ()).inspect(|()| bill.add_output(tokens, sim.world().clock.now)).is_some()
    };
    sim.world().see_effect_leave("a model call");
    sim.see(seat, Seen::ModelAsked { task, request, budget });
    sim.risk(seat, Poison::Model).await;
    let (mut text, mut longest) = (String::new(), 300);
    for left in (0..=chunks).rev() {
        sim.pause(longest).await;
        // A signal does not always arrive in time to stop a call.
        if signal.is_aborted() && sim.chance(50) {
            return Ok(None);
        }
        if left == 0 {
            break;
        }
        let word = if sim.chance(10) { mark } else { sim.pick(&WORDS).unwrap() };
        let must_speak = left == 1 && !is_mute;
        let (word, reasoning) = if must_speak { ("So. ", false) } else { (word, sim.chance(25)) };
        attempt.draft(|it| if reasoning { it.push_reasoning(word) } else { it.push_text(word) });
        if has_budgets {
            bill_output(word.len() as u64 / 4);
        }
        if !reasoning {
            text += word;
        }
        let trouble = sim.world().agent.trouble;
        longest = if sim.chance(trouble / 10) { 8000 } else { 150 };
    }
    let Some(mut end) = end else {
        sim.world().strike(Mishap::ModelStalls);
        return pending().await;
    };
    // No budget can hold a provider that hides or misstates its count.
    if let Ok(completion) = &mut end
        && has_budgets
        && bill_output(20)
    {
        completion.usage = Some(bill.report());
    }
    see_end(&mut sim.world(), seat, task, text, &end);
    end.map(Some)
}

fn see_end(
    world: &mut World,
    seat: Seat,
    task: TaskId,
    text: String,
    end: &Result<Completion, Failure>,
) {
    let Err(Failure { cause, .. }) = end else {
        return world.see(seat, Seen::ModelAnswered { task, text });
    };
    if !text.is_empty() {
        world.strike(Mishap::ModelDies);
    }
    if !seat.is_standalone() && !world.is_deserted && world.chance(50) {
        world.within(300, Event::Evict(seat));
    }
    world.see(seat, Seen::ModelFailed { task, cause: *cause });
}

/// The size of a request, at four bytes to a token.
pub fn tokens(request: &ModelRequest) -> u64 {
    request.messages.iter().map(|message| content(message).len() as u64).sum::<u64>() / 4
}

/// The size of a request as it is sent.
fn bytes(request: &ModelRequest, budget: TokenBudget) -> u64 {
    let framed = |message| content(message).len() as u64 + FRAME_BYTES;
    request.messages.iter().map(framed).sum::<u64>() + 4 * budget.overhead
}

/// All that a provider reads of a message.
pub fn content(message: &Message) -> String {
    match message {
        Message::User(input) => input.for_model().into(),
        Message::Assistant(reply) => {
            let text = |part: &Part| match part {
                Part::Text(text) => text.clone(),
                Part::Call(call) => call.arguments.clone(),
                _ => String::new(),
            };
            reply.parts.iter().map(text).collect()
        }
        Message::Tool(result) => text_of(&result.parts).into(),
        Message::Note(note, _) => note.clone(),
    }
}

fn plan(world: &mut World, request: &ModelRequest, mark: &str) -> Plan {
    let input = (tokens(request) + world.agent.budget.overhead) * world.agent.density / 100;
    let trouble = world.agent.trouble;
    let (chunks, end) = if input > world.agent.budget.window {
        world.strike(Mishap::WindowIsSmaller);
        (0, Some(Err(Failure::new(world.agent.overflow, "too long"))))
    } else if request.messages.iter().any(|message| content(message).contains(TABOO)) {
        world.strike(Mishap::TabooRefused);
        (0, Some(Err(Failure::new(world.agent.taboo, "taboo"))))
    } else if world.chance(trouble / 2)
        || request.instructions.is_some() && world.strikes(Mishap::SummaryFails, trouble)
    {
        (world.rng.u32(..4), world.chance(80).then(|| Err(failure(world))))
    } else {
        (world.rng.u32(1..7), Some(Ok(completion(world, request, mark, input))))
    };
    let has_calls = matches!(&end, Some(Ok(completion)) if !completion.calls.is_empty());
    let is_mute = has_calls || world.strikes(Mishap::ModelSaysNothing, trouble / 5);
    let chunks = if is_mute { chunks.saturating_sub(1) } else { chunks };
    Plan { input, chunks, is_mute, end }
}

/// Now and then, the word that the provider refuses.
pub fn maybe_taboo(world: &mut World) -> &'static str {
    if world.chance(world.agent.trouble / 8) { TABOO } else { "" }
}

fn failure(world: &mut World) -> Failure {
    let cause = world.pick(&CAUSES).unwrap();
    let retry_after = world.pick(&[None, None, None, Some(0), Some(4000), Some(u64::MAX)]).unwrap();
    Failure { retry_after, ..Failure::new(cause, "simulated") }
}

fn completion(world: &mut World, request: &ModelRequest, mark: &str, input: u64) -> Completion {
    let answered = matches!(request.messages.last(), Some(Message::Tool(_) | Message::Note(..)));
    let eagerness = match world.agent.trouble {
        0 => 0,
        _ if answered => 30,
        _ => 80,
    };
    let wants_tools = request.instructions.is_none() && world.chance(eagerness);
    let count = if wants_tools { world.rng.u32(1..=3) } else { 0 };
    let lies = world.strikes(Mishap::ModelLiesAboutUsage, world.agent.trouble / 10);
    let input = if lies { world.pick(&[0, 1 << 30, u64::MAX]).unwrap() } else { input };
    let mut calls = Vec::from_iter((0..count).map(|_| tool_call(world, mark)));
    // Asked again after an edit, a model may well make a write that it is told was made.
    if let Some(first) = calls.first_mut()
        && let Some(made) = made_before(request, mark).filter(|_| world.chance(50))
    {
        *first = made;
    }
    let again = world.pick(&calls).filter(|_| world.chance(15));
    calls.extend(
        again.map(|call| ToolCall { arguments: call.arguments.replace(": ", ":"), ..call }),
    );
    Completion {
        output: None,
        calls,
        finish: if world.chance(5) { Finish::Length } else { Finish::Stop },
        usage: (lies || world.chance(70)).then_some(Usage {
            input,
            output: 20,
            ..Usage::default()
        }),
        opaque: None,
    }
}

/// The newest write that the request restates.
fn made_before(request: &ModelRequest, mark: &str) -> Option<ToolCall> {
    let Some(Message::Note(note, _)) = request.messages.first() else { return None };
    let (tool, rest) = note.rsplit_once("\n- ")?.1.split_once('(')?;
    let order = rest.split(['#', '"']).nth(4)?;
    let arguments = format!(r#"{{ "order": {order}, "tag": "{mark}" }}"#);
    Some(ToolCall { tool: tool.into(), arguments, ..ToolCall::default() })
}

fn tool_call(world: &mut World, mark: &str) -> ToolCall {
    let rare = world.rng.u32(100_000..1_000_000);
    let order = if world.chance(65) { world.pick(&POPULAR_ORDERS).unwrap() } else { rare };
    let mut call = ToolCall {
        id: world
            .pick(&["", "call_0", "call_0", "c00000001", &format!("id{order}")])
            .unwrap()
            .into(),
        // It needs its caller's approval, so a grant is put to use only if it is called again.
        tool: if world.chance(15) { "refund" } else { world.pick(&TOOLS).unwrap() }.into(),
        arguments: format!(r#"{{ "order": {order}, "tag": "{mark}" }}"#),
        opaque: None,
    };
    if world.agent.controls.are_on && world.chance(30) {
        call.tool = world.pick(&["pay_out", "credit"]).unwrap().into();
    }
    if world.strikes(Mishap::ModelGarblesArguments, world.agent.trouble / 3) {
        call.arguments = world.pick(&BROKEN_ARGUMENTS).unwrap().into();
    } else if world.strikes(Mishap::ModelInventsTool, world.agent.trouble / 6) {
        call.tool = world.pick(&["", "no such tool!", "返金"]).unwrap().into();
    }
    call
}

pub fn is_refusal(cause: Cause) -> bool {
    matches!(cause, Cause::Context | Cause::Rejected | Cause::Filtered)
}
