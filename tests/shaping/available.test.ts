// `available`, which hides a tool and refuses it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type Chat, type Json, startApp, textOf } from "../support/app.ts";
import { assertToolError, userOf } from "../support/mcp.ts";

const app = await startApp({ shapedTools: true, mcp: { tools: ["look", "peek", "waive"] } });
const verdicts = new Map<string, (context: Json) => unknown>();
app.hooks.available = ({ caller, context }) => verdicts.get(caller.actorId)?.(context);

const ORDER = { order: "1001", cents: 500 };
const allow = (chat: Chat, verdict: (context: Json) => unknown) =>
  verdicts.set(chat.owner.caller.actorId, verdict);
const offered = (chat: Chat): string[] =>
  chat.script.requests.at(-1)?.wire.tools.map((it: Json) => it.function.name);

test("the model is offered a tool only while it is available, by the request's context", async () => {
  const chat = app.chat("One.", "Two.", "Three.");
  allow(chat, (context) => context?.plan);
  for (const [plan, isOffered] of [
    [true, true],
    [false, false],
    ["truthy", false],
  ]) {
    await (await chat.submit("Hi", {}, { "x-context": JSON.stringify({ plan }) })).all();
    assert.deepEqual(
      ["waive", "look"].map((name) => offered(chat).includes(name)),
      [isOffered, true],
    );
  }
});

test("a model that calls a hidden tool is told what it is told of one that does not exist", async () => {
  const chat = app.tenant().customer();
  await chat.call("waive", ORDER);
  assert.equal(textOf(chat.sent.at(-1)), "There is no tool named waive.");
  assert.deepEqual(chat.runs, []);
});

test("it is asked again before dispatch, so an approval does not outlast it", async () => {
  for (const [isStill, outcome] of [
    [true, "confirmed"],
    [false, "rejected"],
  ] as const) {
    const tenant = app.tenant();
    const chat = tenant.customer({ role: "staff" });
    allow(chat, () => true);
    await chat.call("waive", ORDER);
    allow(chat, () => isStill);
    await tenant.staff.decide(await tenant.staff.item(), true);
    await tenant.operator.audited(outcome);
    assert.equal(chat.runs.length, Number(isStill));
  }
});

test("one that throws fails the turn, and no model is called", async () => {
  const chat = app.chat();
  allow(chat, () => assert.fail("The plans are down"));
  assert.match((await chat.run("Hi")).at(-1)?.data.message, /not set up correctly/);
  assert.deepEqual(chat.script.requests, []);
  await app.reported(/The plans are down/);
});

test("MCP lists and runs it only for those who have it, and lets no client keep the list", async () => {
  const chat = app.tenant().customer();
  const user = userOf(chat);
  const names = ({ tools }: Json) => tools.map(({ name }: Json) => name).slice(0, -2);
  const list = await user.result("tools/list");
  assert.deepEqual([names(list), list.ttlMs], [["look"], 0]);
  const batch = await chat.owner.post("/mcp", [{ jsonrpc: "2.0", id: 1, method: "tools/list" }]);
  assert.deepEqual(names(batch.body[0].result), ["look"]);
  assertToolError(await user.call("peek", { order: "1" }), /no tool named peek/);
  assertToolError(await user.call("waive", ORDER), /no tool named waive/);
  assert.deepEqual(chat.runs, []);

  allow(chat, () => true);
  assert.deepEqual(names(await user.result("tools/list")), ["look", "peek", "waive"]);
  await user.call("peek", { order: "1" });
  assert.equal(chat.runs.length, 1);
});

test("an MCP retry of a write that ran gets its result, though the tool has gone", async () => {
  const chat = app.tenant().customer();
  const user = Object.assign(userOf(chat), { capabilities: {} });
  allow(chat, () => true);
  await user.call("waive", ORDER);
  allow(chat, () => false);
  assert.equal((await user.call("waive", ORDER)).content[0].text, "done");
  assert.equal(chat.runs.length, 1);
});
