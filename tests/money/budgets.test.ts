// Budgets, prices, the events that a host bills by, and daily totals.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  assertFailed,
  assertRefused,
  httpError,
  type Json,
  pause,
  type Step,
  startApp,
  until,
  usage,
} from "../support/app.ts";
import { holding } from "../support/disk.ts";
import { onlyOnWorkerd } from "../support/hosts.ts";
import { DAY, payout, steady } from "./fixture.ts";

const app = await startApp({
  moreTools: true,
  hooks: ["budgets", "onEvent"],
  events: ["turn.ended", "prompt.opened"],
  usage: true,
});
const events: Json[] = [];
const budgets = new Map<string, object[]>();
app.hooks.onEvent = ({ event }) => void events.push(event);
app.hooks.budgets = ({ caller }) => budgets.get(caller.tenantId) ?? [];

function shop(...bounds: object[]) {
  const tenant = app.tenant();
  budgets.set(
    tenant.id,
    bounds.map((it) => ({ key: "all", windowMs: DAY, ...it })),
  );
  return tenant;
}

const PRICE = { input: 2, output: 10 };
const SPENT = /the usage limit has been reached/;
const eventOf = (type: string, taskId: string) =>
  until(() => events.find((it) => it.type === type && it.taskId === taskId));

describe("a budget", () => {
  test("stops a task in words for the customer, whose history and inbox still work", async () => {
    const { customer, staff, operator } = shop({ maxTokens: 20_000 });
    const chat = customer({ role: "staff" });
    const { taskId } = await chat.call("payout", payout(5).args);
    chat.script.reply(["Long.", usage({ prompt: 9000, completion: 8000 })]);
    await chat.turn("Go on");
    const asked = chat.script.requests.length;
    const stream = await chat.submit("And on");
    assertFailed(await stream.all(), SPENT);
    assert.equal(await chat.owner.state(stream.taskId), "stopped");
    assert.equal((await chat.messages()).at(-1).content, "And on");
    assert.equal((await staff.decide(await staff.item(), true)).body.status, "dispatched");
    await chat.owner.reaches(taskId, "stopped");
    assert.deepEqual([chat.script.requests.length, chat.runs.length], [asked, 1]);
    const [meter] = await operator.list("/meters");
    assert(meter.unit === "tokens" && meter.used >= 17_000 && meter.used < 18_500, `${meter.used}`);
  });

  test("gives each provider an output limit, unless it has one", async () => {
    const limits = {
      openai: "max_tokens",
      openaiResponses: "max_output_tokens",
      anthropic: "max_tokens",
    };
    for (const [provider, field] of Object.entries(limits)) {
      const chat = shop({ maxTokens: 1_000_000 }).customer();
      chat.script.otherwise(() => "Hello.");
      for (const body of [{}, { [field]: 77 }]) {
        chat.model = { provider, body };
        await chat.turn("Hi");
      }
      const [given, own] = chat.script.requests.map(({ wire }) => wire[field]);
      assert(given >= 4096 && own === 77, `${provider}: ${given}, ${own}`);
    }
    const free = shop().customer();
    free.model = { provider: "openai" };
    free.script.reply("Hello.");
    await free.turn("Hi");
    assert.equal(free.script.requests[0].wire.max_tokens, undefined);
  });

  test("in dollars calls no model that has no price, and nor does one that is not sound", async () => {
    const faults: [object, RegExp][] = [
      [{ maxDollars: 5 }, /has maxDollars, so the model needs a price/],
      [{}, /needs maxTokens/],
      [{ maxDollars: -1 }, /needs maxTokens, or a maxDollars that is not negative/],
      [{ maxDollars: null, maxTokens: 1e6 }, /maxDollars must be a number/],
      [{ maxToken: 5 }, /no field "maxToken"/],
    ];
    for (const [budget, why] of faults) {
      const chat = shop(budget).customer();
      assertFailed(await chat.run("Hi"), /not set up correctly/);
      assert.deepEqual(chat.script.requests, []);
      await app.reported(why);
      await app.reported(new RegExp(`It was in ${chat.script.id} of ${chat.owner.caller.actorId}`));
    }
  });

  test("counts failed attempts and summaries", async () => {
    const { customer, operator } = shop({ maxTokens: 1_000_000 });
    const chat = customer();
    const counted = (words: string) => [words, usage({ prompt: 100, completion: 10 })];
    chat.script.reply(httpError(500), counted("Hello."), counted("A summary."));
    await chat.turn("Hi");
    assert((await chat.command("compact")).success);
    await chat.delete();
    const failed = JSON.stringify(chat.script.requests[0].wire).length;
    const [{ used }] = await operator.list("/meters");
    assert(used >= 220 + failed && used < 220 + failed + 1500, `${used} for ${failed} bytes`);
  });
});

// A kill forfeits the leases of the calls that it cuts off.
for (const [how, killAt, share] of [
  ["with no fault", 0, 0.3],
  ["through a kill", 10, 0.1],
] as const) {
  test(`200 sessions race for a budget ${how}, and the model's own count stays within it`, async (t) => {
    const app = await startApp({ hooks: ["budgets"], limits: { watchdogMs: 1000 } });
    const [maxTokens, maxDollars] = [200_000, 0.5];
    app.hooks.budgets = ({ caller }) => [
      { key: caller.actorId, maxTokens, windowMs: DAY },
      { key: "all", maxDollars, windowMs: DAY },
    ];
    const chat = app.tenant().customer();
    chat.model = { provider: "openai", price: PRICE, body: { max_tokens: 500 } };
    const count = { calls: 0, tokens: 0, dollars: 0 };
    let restart: Promise<unknown> | undefined;
    // The dearest that a model could be: a token for each byte, and all the output that it may give.
    const greedy: Step = (completion) => {
      const prompt = JSON.stringify(completion.request).length;
      count.tokens += prompt + 500;
      count.dollars += (prompt * PRICE.input + 500 * PRICE.output) / 1e6;
      if (++count.calls === killAt) restart = app.deploy();
      return usage({ prompt, completion: 500 })(completion);
    };
    chat.script.otherwise(() => [
      greedy,
      pause(50),
      (it) => it.writer.begin(),
      (it) => it.writer.delta({ content: "Hello." }),
    ]);
    const sessions = Array.from({ length: 200 }, (_, index) => chat.owner.session(`s${index}`));
    await Promise.all(
      sessions.map((session) =>
        until(
          async () => {
            await restart;
            const events = await session
              .submit("Hi")
              .then((it) => it.all())
              .catch(() => []);
            return SPENT.test(events.at(-1)?.data.message);
          },
          { timeoutMs: 100_000, everyMs: 100 },
        ),
      ),
    );
    t.diagnostic(JSON.stringify(count));
    assert(count.tokens <= maxTokens && count.dollars <= maxDollars, JSON.stringify(count));
    assert(count.tokens >= share * maxTokens, JSON.stringify(count));
  });
}

test(
  "a budget averages at most a row for each of 20 turns",
  onlyOnWorkerd("only it bills rows"),
  async (t) => {
    const app = await startApp({
      hooks: ["budgets"],
      tap: true,
      limits: { watchdogMs: 3_600_000 },
    });
    const rows = [];
    for (const budgets of [[], [{ key: "all", maxTokens: 500_000, windowMs: DAY }]]) {
      app.hooks.budgets = () => budgets;
      const chat = app.tenant().customer();
      chat.script.otherwise(() =>
        "That order left our warehouse on Monday, and should be with you soon. ".repeat(5),
      );
      const before = await steady(() => app.backstage("rowsWritten"));
      for (let turn = 0; turn < 20; turn++)
        await chat.turn("Where is the order that I placed last week?");
      // This gives back the lease, as its expiry would.
      await chat.delete();
      rows.push((await steady(() => app.backstage("rowsWritten"))) - before);
    }
    t.diagnostic(`${rows} rows without and with a budget`);
    assert(rows[1] > rows[0] && rows[1] - rows[0] <= 20, `${rows}`);
  },
);

test("turn.ended and the totals have what a host bills by", async () => {
  const { id, customer, operator, staff } = shop();
  const [ann, bob] = [customer(), customer()];
  for (const chat of [ann, ann, bob]) {
    chat.model = { provider: "openai", price: PRICE };
    chat.script.reply(["Hello there.", usage({ prompt: 100, completion: 7 })]);
    const stream = await chat.submit("Hi");
    await stream.all();
    const { id: _, ...event } = await eventOf("turn.ended", stream.taskId);
    const spend = { provider: "openai", model: chat.script.id, inputTokens: 100, outputTokens: 7 };
    assert.deepEqual(event, {
      type: "turn.ended",
      ...{ tenantId: id, actorId: chat.owner.caller.actorId, session: chat.script.id },
      taskId: stream.taskId,
      outcome: "completed",
      turn: { answer: "Hello there.", usage: spend, microdollars: 270 },
    });
    const lines = app.server.logs.split("\n").filter((it) => it.includes(stream.taskId));
    assert(lines.length > 0 && lines.every((it) => it.includes(`"session":"${chat.script.id}"`)));
  }

  const day = new Date().toISOString().slice(0, 10);
  const totals = async (query: string) => (await operator.get(`/usage?${query}`)).body.items;
  await until(async () => (await totals("")).length === 2);
  const byCaller = await totals(`by=caller&from=${day}&to=${day}`);
  const { actorId } = ann.owner.caller;
  assert.deepEqual(
    byCaller.find((it: Json) => it.actorId === actorId),
    {
      ...{ day, actorId, turns: 2, inputTokens: 200, outputTokens: 14 },
      ...{ cachedTokens: 0, cacheWriteTokens: 0, microdollars: 540 },
    },
  );
  assert.deepEqual(await operator.list("/usage", 1), await totals("by=model"));
  assert.deepEqual(await totals("to=2020-1-1"), []);
  assertRefused(await staff.get("/usage"), 403, /operator/);
  assertRefused(await operator.get("/usage?from=2027-02-30"), 400, /from must be a day/);
  assertRefused(await operator.get("/usage?by=tool"), 400, /model or caller/);

  await app.backstage("eraseTenant", id);
  assert.deepEqual(await totals(""), []);
  await until(() => holding(app.server.disk, "Hello there.").length === 0);
});

test("prompt.opened has what a host needs to ask by mail", async () => {
  const chat = shop().customer("caller");
  const stream = await chat.begin([payout(5)], { detach: true });
  const { prompt, session } = await eventOf("prompt.opened", stream.taskId);
  assert.deepEqual([prompt.preview.title, prompt.toolArgs], ["Pay out 5", payout(5).args]);
  await chat.owner.session(session).answer(prompt.id, { result: true });
  await stream.all();
  assert.equal(chat.runs.length, 1);
});

test("an agent that opts in to nothing has no totals, and tells of no turn", async () => {
  const plain = await startApp({ hooks: ["onEvent"] });
  const told: string[] = [];
  plain.hooks.onEvent = ({ event }) => void told.push(event.type);
  const { customer, operator } = plain.tenant();
  const chat = customer({ role: "staff" });
  chat.script.reply("Hello.");
  await chat.turn("Hi");
  await chat.call("pay", { cents: 5 });
  await until(() => told.length > 0);
  assert.deepEqual(told, ["approval.opened"]);
  assertRefused(await operator.get("/usage"), 404, /usage: true/);
});
