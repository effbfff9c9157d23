// The limits of docs/limits.md, at their edge and far past it, on a workerd that has no more memory
// than a deployed isolate. Edges that the contract tests try are not repeated here.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { A2a, ABOUT, message } from "../support/a2a.ts";
import {
  assertFailed,
  assertRefused,
  assertTooLarge,
  type Chat,
  dataOf,
  delta,
  finish,
  hang,
  httpError,
  type Json,
  type Reply,
  raw,
  reasoning,
  results,
  STAFF,
  startApp,
  text,
  toolCalls,
  until,
} from "../support/app.ts";
import { userMessage } from "../support/chat.ts";
import { assertToolError, userOf } from "../support/mcp.ts";
import { Workerd } from "../support/workerd.ts";
import type { Settings } from "../workers/agent.ts";

const MIB = 1024 * 1024;
const CAPPED = { timeout: 120_000 };

/** Going past either of these ends the isolate, which fails the test. They add up to 128 MiB. */
const V8_FLAGS = [`--wasm-max-mem-pages=${(64 * MIB) / 65_536}`, "--max-old-space-size=64"];

async function startCapped(limits?: Settings["limits"]) {
  const app = await startApp({ limits, a2a: ABOUT, mcp: { tools: ["look", "note"] } });
  assert(app.server instanceof Workerd);
  await app.server.restart({ v8Flags: V8_FLAGS });
  return app;
}

const app = await startCapped();
const many = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
const nested = (depth: number): string => "[".repeat(depth) + "]".repeat(depth);

/** Calls that come whole in one chunk, since a large one in fragments would only slow the test. */
const wholeCalls = (name: string, args: string[]): Reply => [
  delta({
    tool_calls: args.map((json, index) => ({
      index,
      id: `call_${index}`,
      function: { name, arguments: json },
    })),
  }),
  finish("tool_calls"),
];

function roomy(...replies: Reply[]): Chat {
  const chat = app.chat(...replies);
  chat.model = { contextWindow: 10_000_000 };
  return chat;
}

describe("bodyBytes", CAPPED, () => {
  const ROOM = MIB - 500;
  // The bodies that take the most memory for their size.
  const FILLINGS: [string, Json][] = [
    ["one text", "é".repeat(ROOM / 2)],
    ["numbers", many(ROOM / 2, () => 0)],
    ["empty lists", many(Math.floor(ROOM / 3), () => [])],
    ["small objects", many(Math.floor(ROOM / 7), () => ({ "": 0 }))],
  ];
  for (const [what, filling] of FILLINGS) {
    test(`is filled with ${what}, over MCP and A2A`, async () => {
      const chat = roomy("Read.");
      const called = await userOf(chat).call("note", { text: "a", filling });
      await chat.owner.reaches(called.taskId, "completed");
      assert.equal(JSON.stringify(chat.runs[0].input.filling), JSON.stringify(filling));
      const task = await new A2a("JSONRPC", chat.owner).send([{ data: filling }]);
      assert.equal(task.status.state, "TASK_STATE_COMPLETED");
    });
  }

  test("is filled with A2A parts", async () => {
    const parts = many(Math.floor(ROOM / 13), () => ({ text: "a" }));
    const task = await new A2a("HTTP+JSON", roomy("Read.").owner).send(parts);
    assert.equal(task.history[0].parts.length, parts.length);
  });

  test("refuses 16 MiB on every route that takes a body", async () => {
    const { owner } = app.chat();
    const body = { prompt: "a".repeat(16 * MIB) };
    for (const path of [
      "/command",
      "/prompts/a",
      "/inbox/a",
      "/mcp",
      "/a2a",
      "/a2a/message:send",
    ]) {
      await assertTooLarge(() => owner.post(path, body));
    }
  });
});

describe("chatBytes", CAPPED, () => {
  const filled = (unit: Json) =>
    many(Math.floor((8 * MIB - 500) / (JSON.stringify(unit).length + 1)), () => unit);
  const HISTORIES: [string, () => Json[]][] = [
    ["one text", () => [userMessage("m0", "a".repeat(8 * MIB - 500))]],
    ["messages", () => filled({ id: "a", role: "user", parts: [0] })],
    ["parts", () => [{ id: "m0", role: "user", parts: filled(0) }]],
  ];
  for (const [what, earlier] of HISTORIES) {
    test(`is filled with ${what}`, async () => {
      const { owner, script } = app.chat("Read.");
      const body = JSON.stringify({
        id: script.id,
        messages: [...earlier(), userMessage("m1", "Hi")],
      });
      assert.match(await (await owner.fetch("/chat", { method: "POST", body })).text(), /Read\./);
    });
  }

  test("leaves the new message and the answers to bodyBytes", async () => {
    const { owner, script } = app.chat();
    const answers = `{${'"":0,'.repeat(1.5 * MIB)}"":0}`;
    for (const fields of [
      `"message":{"id":"m1","role":"user","parts":${JSON.stringify(filled(0))}}`,
      `"message":${JSON.stringify(userMessage("m1", "Hi"))},"answers":${answers}`,
    ]) {
      const body = `{"id":"${script.id}",${fields}}`;
      const response = await owner.fetch("/chat", { method: "POST", body });
      assertRefused({ status: response.status, body: await response.json() }, 413, /bodyBytes/);
    }
  });
});

describe("jsonDepth", CAPPED, () => {
  const deep = (depth: number) => `{"text":"a","x":${nested(depth - 1)}}`;

  test("lets a tool's arguments nest 64 deep, and no more", async () => {
    const chat = roomy(wholeCalls("note", [64, 65, 400_000].map(deep)), "Done.");
    await chat.turn("Go");
    const told = chat.sent.slice(-3).map(({ content }) => /jsonDepth.*64/.test(content));
    assert.deepEqual([told, chat.runs.length], [[false, true, true], 1]);
  });

  test("holds over MCP and A2A", async () => {
    const { owner } = app.chat();
    for (const path of ["/mcp", "/a2a", "/a2a/message:send"]) {
      for (const depth of [64, 65, 400_000]) {
        const response = await owner.fetch(path, { method: "POST", body: deep(depth) });
        assert.equal(/jsonDepth limit of 64/.test(await response.text()), depth > 64);
      }
    }
  });
});

describe("idBytes", CAPPED, () => {
  test("takes a caller's ids of 512 bytes, and no more", async () => {
    for (const [bytes, status] of [
      [512, 200],
      [513, 401],
      [12_000, 401],
    ]) {
      const id = "c".repeat(bytes);
      for (const caller of [app.person(id, "ada"), app.person("acme", id)]) {
        assert.equal((await caller.get("/sessions")).status, status);
      }
    }
  });

  test("takes A2A ids of 512 bytes, and no more", async () => {
    for (const field of ["messageId", "contextId"]) {
      const a2a = new A2a("JSONRPC", app.chat("Hello.").owner);
      await a2a.send("Hi", { [field]: "i".repeat(512) });
      for (const bytes of [513, MIB - 500]) {
        const params = { message: message("Hi", { [field]: "i".repeat(bytes) }) };
        assert.match((await a2a.refuses("invalid", "SendMessage", params)).message, /idBytes/);
      }
    }
  });
});

describe("a crowd", CAPPED, () => {
  test("of 200 queued messages has ten taken", async () => {
    const chat = app.chat(hang(), ...many(10, () => "Next."));
    await chat.submit("Go", { detach: true });
    const sent = await Promise.all(
      many(200, () => chat.post("/submit", { prompt: "a", queue: true })),
    );
    const refused = sent.filter(({ status }) => status !== 202);
    assert.equal(refused.length, 190);
    for (const response of refused) assertRefused(response, 409, /queue/);
    await chat.post("/abort");
    await chat.carriesOn();
  });

  test("of 200 readers has 32 served, each with the whole of a 1 MiB answer", async () => {
    const tools = roomy(
      toolCalls({ name: "look", args: { order: "A1" } }),
      text(["a".repeat(MIB)]),
    );
    const held = tools.holdTools();
    const first = await tools.submit("Go", { detach: true });
    const readers = await Promise.all(many(199, () => tools.fetch("/events")));
    held.release();
    const bodies = await Promise.all(readers.map((response) => response.text()));
    assert.equal(bodies.filter((body) => /readers.*32/.test(body.slice(0, 200))).length, 168);
    assert.equal(bodies.filter((body) => body.includes("event: complete")).length, 31);
    assert.equal((await first.all()).at(-1)?.data.response.length, MIB);
  });
});

describe("replyBytes", CAPPED, () => {
  test("takes an answer of 1 MiB that is all escapes", async () => {
    const answer = "\u0001".repeat(MIB);
    const chat = (await startCapped()).chat(text([answer]));
    assert((await chat.turn("Go")).at(-1)?.data.response === answer);
  });

  const PIECES = many(256, () => "a".repeat(MIB / 4));
  const fragment = (fields: object) => delta({ tool_calls: [{ index: 0, function: fields }] });
  const ENDLESS: [string, Reply][] = [
    ["text", text(PIECES, { everyMs: 1 })],
    ["reasoning", reasoning(PIECES, { everyMs: 1 })],
    ["arguments", PIECES.slice(0, 80).map((piece) => fragment({ name: "note", arguments: piece }))],
    ["one event", raw(`data: ${"a".repeat(MIB)}\n`.repeat(32), { split: MIB })],
  ];
  for (const [what, reply] of ENDLESS) {
    test(`stops far too much ${what}`, async () => {
      const chat = roomy([reply, hang()].flat());
      assertFailed(await chat.run("Go"), /replyBytes/);
      await chat.carriesOn();
    });
  }
});

describe("toolCalls", CAPPED, () => {
  const looks = (count: number) =>
    wholeCalls(
      "look",
      many(count, (at) => `{"order":"${at}"}`),
    );

  test("runs 128 calls of one message", async () => {
    const chat = roomy(looks(128), "Done.");
    assert.deepEqual(
      results(await chat.turn("Go")),
      many(128, () => "success"),
    );
  });

  test("runs none of 20,000", async () => {
    const chat = roomy(looks(20_000));
    assertFailed(await chat.run("Go"), /toolCalls/);
    assert.deepEqual(chat.runs, []);
  });
});

describe("toolResultBytes", CAPPED, () => {
  const look = { name: "look", args: { order: "A1" } };

  test("cuts a result of 24 MiB", async () => {
    const chat = roomy(toolCalls(look), "Done.");
    chat.act = () => ({ result: "a".repeat(24 * MIB) });
    await chat.turn("Go");
    assert.match((await chat.messages())[2].content.slice(MIB), /^\n\[cut/);
  });

  test("takes eight results of 1 MiB in one task", async () => {
    const chat = roomy(...many(8, () => toolCalls(look)), "Done.");
    chat.act = () => ({ result: "a".repeat(MIB) });
    assert.deepEqual(
      results(await chat.turn("Go")),
      many(8, () => "success"),
    );
    await chat.carriesOn();
  });
});

test("waitingActions lets 100 actions wait, and rejects more until one ends", CAPPED, async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  const refund = (order: number) => ({ name: "refund", args: { order: `${order}`, cents: 1 } });
  assert.equal(dataOf(await (await chat.begin(many(100, refund))).all(), "waiting").length, 100);
  const events = await (await chat.begin(many(128, (at) => refund(100 + at)))).all();
  const rejected = dataOf(events, "tool_end").map(({ toolResultData }) => toolResultData);
  assert.deepEqual(
    rejected,
    many(128, () => "This session is at its waitingActions limit of 100."),
  );

  const [item] = await staff.listed("/inbox", 100);
  await staff.decide(item, false);
  await chat.idle();
  const { events: later } = await chat.call("refund", refund(300).args);
  assert.equal(dataOf(later, "waiting").length, 1);
});

test("toolTimeoutMs ends a read, a write and an approval rule that never do", CAPPED, async () => {
  const chat = (await startCapped({ toolTimeoutMs: 1000 })).chat();
  chat.holdTools();
  chat.rule = () => new Promise(() => {});
  const calls = [
    { name: "look", args: { order: "A1" } },
    { name: "note", args: { text: "a" } },
    { name: "pay", args: { cents: 5 } },
  ];
  const ends = dataOf(await (await chat.begin(calls)).all(), "tool_end");
  assert.deepEqual(Object.fromEntries(ends.map(({ toolName, result }) => [toolName, result])), {
    look: "error",
    note: "unknown",
    pay: "error",
  });
  await until(() => chat.signalled.length === 2);
});

test("retryAfterMs waits out ten minutes, and no more", CAPPED, async () => {
  const wait = (ms: number) => app.chat(httpError(429, "wait", { "retry-after-ms": `${ms}` }));
  assertFailed(await wait(600_001).run("Go"), /rate/);
  const chat = wait(600_000);
  const { taskId } = await chat.submit("Go", { detach: true });
  await until(async () => (await chat.owner.replay(taskId)).at(-1)?.data.type === "attempt.failed");
  assert.equal(await chat.owner.state(taskId), "running");
});

describe("the fixed limits", CAPPED, () => {
  test("validated arguments are at most 1 MiB", async () => {
    const chat = (await startCapped({ bodyBytes: 4 * MIB })).chat();
    const note = (bytes: number) => userOf(chat).call("note", { text: "a".repeat(bytes - 11) });
    const results = [];
    for (const bytes of [MIB, MIB + 1, 4 * MIB - 500]) {
      const { taskId, ...refused } = await note(bytes);
      results.push(taskId ? (await userOf(chat).reaches(taskId, "completed")).result : refused);
    }
    assert.deepEqual([results[0].isError ?? false, chat.runs.length], [false, 1]);
    for (const result of results.slice(1)) assertToolError(result, /larger than 1048576/);
  });

  test("a reason is at most 4 KiB, and the audit keeps that much of a result", async () => {
    const { staff, operator, customer } = app.tenant();
    const chat = customer(STAFF);
    chat.act = () => ({ result: "r".repeat(MIB) });
    await chat.call("pay", { cents: 5 });
    const item = await staff.item();
    for (const bytes of [4097, MIB - 500]) {
      assertRefused(await staff.decide(item, true, "w".repeat(bytes)), 400, /reason.*4096/);
    }
    await staff.decide(item, true, "w".repeat(4096));
    const { reason, result } = await operator.audited("confirmed");
    assert.equal(reason.length, 4096);
    assert.match(result, /^r{4096}\n\[cut/);
  });
});
