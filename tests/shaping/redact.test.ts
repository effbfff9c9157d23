// `redact`, on every way in. The fixture's turns a card's number into `[card]`.

import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import { A2a, ABOUT, promptsIn } from "../support/a2a.ts";
import {
  type Act,
  type Chat,
  type Json,
  startApp,
  textOf,
  toolCalls,
  until,
} from "../support/app.ts";
import { history, userMessage } from "../support/chat.ts";
import { holdingBytes } from "../support/disk.ts";
import { userOf } from "../support/mcp.ts";

const app = await startApp({
  hooks: ["redact", "context"],
  a2a: ABOUT,
  mcp: { ask: true, tools: ["note"] },
});

const LOOK = { name: "look", args: { order: "1" } };
const ASK = { name: "ask_user", args: { question: "Which card?" } };
const ORDER = { order: "1", cents: 5 };

type Way = (chat: Chat, said: string, tenant: ReturnType<typeof app.tenant>) => Promise<unknown>;

const returning =
  (act: (said: string) => Act): Way =>
  (chat, said) => {
    chat.act = () => act(said);
    return chat.call(LOOK.name, LOOK.args);
  };

const WAYS: Record<string, Way> = {
  "/submit": (chat, said) => chat.turn(said),
  "/chat, its metadata, and the fields that context picks": async (chat, said) => {
    const message = { ...userMessage("m1", said), metadata: { said } };
    await (
      await chat.owner.fetch("/chat", {
        method: "POST",
        body: JSON.stringify({ id: chat.script.id, message, said }),
      })
    ).text();
  },
  "A2A text and data": (chat, said) =>
    new A2a("JSONRPC", chat.owner).send([
      { text: said },
      { data: { said: `\n${said.slice(-16)}`, number: Number(said.slice(-16)) } },
    ]),
  "an answer over A2A": async (chat, said) => {
    chat.script.reply(toolCalls(ASK));
    const a2a = new A2a("JSONRPC", chat.owner);
    const asked = await a2a.send("Pay");
    assert.equal(promptsIn(asked).length, 1);
    await a2a.send(said, { taskId: asked.id });
  },
  "MCP's ask": (chat, message) =>
    Object.assign(userOf(chat), { capabilities: {} }).call("ask", { message }),
  submit: async (chat, prompt) => {
    const as = app.as(chat.owner.caller);
    await as.result((await as.submit({ prompt })).taskId);
  },
  append: (chat, text) => app.as(chat.owner.caller).append("old", [{ author: "user", text }]),
  "an answer": async (chat, text) => {
    const stream = await chat.begin([ASK], { receivePrompts: true });
    const { data } = await stream.until("ask_request");
    await chat.answer(data.id, { response: { type: "answer", values: [], text } });
    await stream.all();
  },
  "a title": async (chat, title) => {
    await chat.turn("Hi");
    await chat.post("/rename", { title });
  },
  "a file's name": (chat, said) =>
    chat.fetch(`/files?name=${encodeURIComponent(said)}`, { method: "POST", body: "x" }),
  "a denial's reason": async (chat, said, { staff }) => {
    chat.rule = () => ({ role: "staff" });
    await chat.call("refund", ORDER);
    await staff.decide(await staff.item(), false, said);
  },
  "a handoff's summary, and staff's words": async (chat, text, { staff }) => {
    await returning((summary) => ({ handOff: { role: "staff", summary } }))(
      chat,
      text,
      undefined as never,
    );
    const { id } = await staff.item();
    await staff.post(`/inbox/${id}/claim`);
    assert.equal((await staff.post(`/inbox/${id}/messages`, { text })).status, 200);
  },
  "a job's result": async (chat, result) => {
    await returning(() => ({ pending: 60_000 }))(chat, result, undefined as never);
    await app.as(chat.owner.caller).settle(chat.runs[0].actionId, { result });
  },
  "a tool's result": returning((said) => ({ result: { lines: `Card:\n${said.slice(-16)}` } })),
  "a tool's content": returning((said) => ({ content: [said, { type: "text", text: said }] })),
  "a tool's refusal": returning((refuse) => ({ refuse })),
  "a tool's question": async (chat, title) => {
    chat.act = () => ({ asks: { which: { title } } });
    await (await chat.begin([LOOK], { receivePrompts: true })).until("ask_request");
  },
  "a write's result over MCP": (chat, result) => {
    chat.act = () => ({ result });
    return Object.assign(userOf(chat), { capabilities: {} }).call("note", { text: "x" });
  },
  "what reconcile finds": async (chat, result, { operator }) => {
    chat.act = () => ({ crash: "Lost" });
    chat.reconcile = () => ({ outcome: "confirmed", result });
    await chat.call("hasty_refund", ORDER);
    await operator.audited("confirmed");
  },
};

for (const [name, way] of Object.entries(WAYS)) {
  test(`nothing of a card is stored or sent to the model from ${name}`, async () => {
    const [tenant, card] = [app.tenant(), `4${randomInt(1e7, 1e8 - 1)}${randomInt(1e6, 1e7 - 1)}`];
    const chat = tenant.customer();
    chat.script.otherwise(() => "Noted.");
    await way(chat, `Mine is ${card}`, tenant);
    assert.match(JSON.stringify(await app.as(chat.owner.caller).export()), /\[card\]/);
    assert.deepEqual(holdingBytes(app.server.disk, card), []);
    assert(!JSON.stringify(chat.script.requests.map(({ wire }) => wire)).includes(card));
  });
}

test("a call's arguments and a masked answer are left as they are", async () => {
  const [chat, card] = [app.tenant().customer(), "4000000000000002"];
  chat.script.reply(toolCalls({ name: "look", args: { order: card } }), "Noted.");
  chat.act = ({ answers }) =>
    answers.card ? { result: "ok" } : { asks: { card: { title: "Card?", masked: true } } };
  const stream = await chat.submit("Pay", { receivePrompts: true });
  const { data } = await stream.until("ask_request");
  await chat.answer(data.id, { response: { type: "answer", values: [], text: card } });
  await stream.all();
  assert.deepEqual([chat.runs[1].input.order, chat.runs[1].answers.card.text], [card, card]);
});

test("JSON stays JSON, with the rest of it untouched", async () => {
  const chat = app.tenant().customer();
  chat.act = () => ({
    result: '{"card": 4000000000000010, "id": 12345678901234567890, "a": "\\"é"}',
  });
  await chat.call(LOOK.name, LOOK.args);
  assert.equal(
    textOf(chat.sent.at(-1)),
    '{"card": "[card]", "id": 12345678901234567890, "a": "\\"é"}',
  );
});

test("a message that useChat sends again is a repeat, and not an edit", async () => {
  const chat = app.chat("Noted.");
  const body = JSON.stringify({
    id: chat.script.id,
    message: userMessage("m1", "4000000000000028"),
  });
  for (const _ of [1, 2]) await (await chat.owner.fetch("/chat", { method: "POST", body })).text();
  assert.deepEqual(
    (await history(chat)).map(({ parts }: Json) => parts.at(-1).text),
    ["[card]", "Noted."],
  );
  assert.equal(chat.script.requests.length, 1);
});

test("if it throws, a message is refused, and a write that ran is still confirmed", async () => {
  const tenant = app.tenant();
  const chat = tenant.customer();
  assert.equal((await chat.post("/submit", { prompt: "UNREDACTABLE" })).status, 500);
  assert.deepEqual(await chat.messages(), []);
  chat.act = () => ({ result: "UNREDACTABLE" });
  await chat.call("refund", ORDER);
  assert.match(textOf(chat.sent.at(-1)), /withheld/);
  await tenant.operator.audited("confirmed");
  await until(() => app.server.logs.match(/Reported: Error: The scanner is down/g)?.length === 2);
  assert.deepEqual(holdingBytes(app.server.disk, "UNREDACTABLE"), []);
});
