//! The crate of `desk.test.ts`: asks, jobs, MCP, A2A and the optional hooks.

use std::cell::RefCell;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stayline::worker::{Env, Request, Result};
use stayline::{
    A2a, Access, Action, Agent, Approval, Ask, Budget, Caller, Context, Effect, EventKind, Mcp,
    Model, Preview, Price, Quota, Step, Tool, ToolError,
};
use wasm_bindgen::prelude::*;

thread_local! {
    static EVENTS: RefCell<Vec<String>> = RefCell::default();
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Item {
    name: String,
}

/// Asks twice, the second time with state.
struct Fit;

impl Tool for Fit {
    const NAME: &str = "fit";
    const DESCRIPTION: &str = "Find the size that fits";
    const EFFECT: Effect = Effect::Read;
    type Input = Item;
    type Output = String;

    async fn execute(&self, item: Item, action: &Action) -> Result<String, ToolError> {
        let name = action.ask("name", Ask::new("Who is it for?"))?;
        let Some(name) = name.value() else { return Ok("No one answered.".into()) };
        let Some(size) = action.answers.get("size") else {
            let ask = Ask::new("Which size?").option("s", "Small").option("l", "Large");
            return Err(ToolError::NeedsInput {
                asks: vec![("size".into(), ask)],
                state: 7.into(),
            });
        };
        let size = size.value().unwrap_or("none");
        Ok(format!(
            "{} {size} for {name}, quote {}, in {}",
            item.name, action.state, action.context
        ))
    }
}

/// Starts a job, once staff have approved it if it is for gold.
struct Ship;

impl Tool for Ship {
    const NAME: &str = "ship";
    const DESCRIPTION: &str = "Ship an item";
    const EFFECT: Effect = Effect::Write;
    type Input = Item;
    type Output = String;

    async fn approval(&self, item: &Item, _: &Context) -> Result<Approval> {
        Ok(if item.name == "gold" { Approval::role("staff") } else { Approval::Nobody })
    }

    async fn execute(&self, item: Item, action: &Action) -> Result<String, ToolError> {
        if item.name == "riddle" {
            action.ask("why", Ask::new("Why?"))?;
        }
        Err(ToolError::Pending(Duration::from_secs(600)))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Amount {
    cents: u64,
}

/// Has all the money controls.
struct Credit;

impl Tool for Credit {
    const NAME: &str = "credit";
    const DESCRIPTION: &str = "Give store credit";
    const EFFECT: Effect = Effect::Write;
    const EDITABLE: &[&str] = &["cents"];
    type Input = Amount;
    type Output = u64;

    async fn approval(&self, _: &Amount, _: &Context) -> Result<Approval> {
        Ok(Approval::Steps(vec![Step::caller(), Step::role("staff")]))
    }

    async fn preview(&self, amount: &Amount, context: &Context) -> Result<Option<Preview>> {
        let session = context.session.as_deref().unwrap_or_default();
        Ok(Some(Preview::new(format!("Credit {}", amount.cents)).fact("Session", session)))
    }

    async fn quotas(&self, amount: &Amount, _: &Context) -> Result<Vec<Quota>> {
        Ok(vec![Quota::new("credit", amount.cents, 100, Duration::from_secs(3600))])
    }

    async fn execute(&self, amount: Amount, _: &Action) -> Result<u64, ToolError> {
        Ok(amount.cents)
    }
}

fn caller(name: &str) -> Caller {
    let roles = if name == "staff" { vec!["staff".into(), "operator".into()] } else { Vec::new() };
    Caller { tenant_id: "desk".into(), actor_id: name.into(), roles }
}

async fn who_is(request: &Request, _: &Env) -> Result<Option<Caller>> {
    let header = request.headers().get("authorization")?.unwrap_or_default();
    Ok(header.strip_prefix("Bearer ").map(caller))
}

#[wasm_bindgen]
pub fn agent() -> Result<JsValue, JsValue> {
    let mcp = Mcp::new("desk")
        .tool::<Fit>()
        .tool::<Ship>()
        .ask()
        .instructions("Fit, then ship.")
        .authorization_server("https://issuer.example")
        .secret(async |_| Ok("s".repeat(32)));
    Agent::new(async |context| {
        let price = Price { input: 1.0, output: 2.0, cache_read: None, cache_write: None };
        Ok(Model::openai("scripted")
            .base_url(context.env.var("MODEL_URL")?.to_string())
            .price(price))
    })
    .authenticate(who_is)
    .authorize(async |_, task, access| match (task.actor_id.as_str(), access) {
        ("banned", Access::Submit) | ("frozen", Access::Dispatch) => Ok(false),
        ("broken", Access::Read) => Err("no list of readers".into()),
        _ => Ok(true),
    })
    .rate_limit(async |_, context| Ok(context.caller.actor_id != "greedy"))
    .context(async |request, _| request.headers().get("x-locale"))
    .on_event(async |event, _| {
        let tool = event.item.as_ref().map(|it| format!("{} {}", it.tool_name, it.tool_args));
        if event.kind != EventKind::TaskEnded {
            let line = format!("{:?} {:?} {}", event.kind, event.outcome, tool.unwrap_or_default());
            EVENTS.with_borrow_mut(|all| all.push(line));
        }
        Ok(())
    })
    .command("events", "List what on_event heard", async |word, _| {
        let all = EVENTS.with_borrow(Vec::clone);
        Ok(all.into_iter().filter(|it| it.contains(word)).collect::<Vec<_>>().join("\n"))
    })
    .tool(Fit)
    .tool(Ship)
    .tool(Credit)
    .budgets(async |context| {
        let budget = Budget {
            key: "poor".into(),
            max_dollars: Some(0.001),
            window_ms: 60_000,
            ..Budget::default()
        };
        Ok(Vec::from_iter((context.caller.actor_id == "poor").then_some(budget)))
    })
    .usage()
    .mcp(mcp)
    .a2a(A2a::new("desk", "Fits and ships").skill("fit", "Fit", "Finds a size", &["sizes"]))
    .build()
}

/// The webhook of the jobs. It gives a status, and the refusal's code if there was one.
#[wasm_bindgen(wasm_bindgen_futures = stayline::worker::wasm_bindgen_futures)]
pub async fn shipped(env: Env, actor: String, action_id: String, error: Option<String>) -> String {
    let outcome = error.map_or(Ok("Shipped."), Err);
    match stayline::settle(&env, &caller(&actor), &action_id, outcome).await {
        Ok(()) => "200".into(),
        Err(refusal) => format!("{} {}", refusal.status, refusal.code),
    }
}
