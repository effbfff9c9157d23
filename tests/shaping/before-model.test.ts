// `beforeModel`, which may end a turn with no model call.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ABOUT, answerIn, caller } from "../support/a2a.ts";
import { answerOf, type Chat, type Json, startApp, textOf, toolCalls } from "../support/app.ts";
import { SDKS, shows, stockPage, survivesReload } from "../support/chat.ts";
import { userOf } from "../support/mcp.ts";

const app = await startApp({ hooks: ["beforeModel"], a2a: ABOUT, mcp: { ask: true } });
const rules = new Map<string, (asked: Json) => unknown>();
app.hooks.beforeModel = (asked) => rules.get(asked.caller.actorId)?.(asked);

const CLOSED = { stop: "Back tomorrow." };
const rule = (chat: Chat, given: (asked: Json) => unknown) =>
  rules.set(chat.owner.caller.actorId, given);

test("stop ends the turn with its words and no call, and the model later sees them", async () => {
  const chat = app.chat("Good morning.");
  rule(chat, () => CLOSED);
  const events = await chat.turn("Hello?");
  assert.deepEqual([answerOf(events), events.at(-1)?.data.usage.totalTokens], [CLOSED.stop, 0]);
  assert.deepEqual(chat.script.requests, []);

  rule(chat, () => undefined);
  await chat.turn("And now?");
  assert.deepEqual(chat.sent.slice(1).map(textOf), ["Hello?", CLOSED.stop, "And now?"]);
});

test("it runs before each call, with their count and the messages", async () => {
  const chat = app.chat(toolCalls({ name: "look", args: { order: "1" } }));
  const asked: Json[] = [];
  rule(chat, (it) => (asked.push(it) > 1 ? { stop: "Enough." } : {}));
  assert.equal(answerOf(await chat.turn("Look")), "Enough.");
  assert.deepEqual(
    asked.map(({ modelCalls, messages }) => [modelCalls, messages.map(({ role }: Json) => role)]),
    [
      [0, ["user"]],
      [1, ["user", "assistant", "tool"]],
    ],
  );
});

test("its words reach useChat, A2A and MCP", async () => {
  const { chat, a2a } = caller(app, "JSONRPC");
  rule(chat, () => CLOSED);
  const page = await stockPage(SDKS["ai 7"], chat);
  await page.sendMessage({ text: "Hi" });
  await shows(page, "user: Hi", `assistant: ${CLOSED.stop}`);
  await survivesReload(SDKS["ai 7"], page, chat);
  assert.equal(answerIn(await a2a.send("Hi")), CLOSED.stop);
  const user = Object.assign(userOf(chat), { capabilities: {} });
  assert.equal((await user.call("ask", { message: "Hi" })).content[0].text, CLOSED.stop);
});

test("it is not asked about a summary, which its words must not become", async () => {
  const chat = app.chat("Hello.", "They said hello.", "Yes.");
  await chat.turn("Hi");
  rule(chat, () => CLOSED);
  await chat.command("compact");
  rule(chat, () => undefined);
  await chat.turn("Still there?");
  assert.match(JSON.stringify(chat.sent), /They said hello/);
});

test("anything that it does not understand fails the turn, and calls no model", async () => {
  for (const [verdict, why] of [
    [{ stopp: "Closed." }, /has no field "stopp"/],
    [{ stop: " " }, /stop must be the words/],
    [{ stop: true }, /stop must be the words/],
    [false, /must give \{ stop \}/],
  ] as const) {
    const chat = app.chat();
    rule(chat, () => verdict);
    assert.equal((await chat.run("Hi")).at(-1)?.event, "error");
    assert.deepEqual(chat.script.requests, []);
    await app.reported(why);
  }
});
