// Calls that store nothing: their results, their progress and their rounds of input.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { storedObjects } from "../support/disk.ts";
import {
  type Act,
  assertFault,
  assertToolError,
  type Json,
  REFUND,
  startMcp,
  textOf,
  until,
} from "../support/mcp.ts";

const app = await startMcp({ limits: { toolResultBytes: 2000, askRounds: 3, heartbeatMs: 100 } });

const OPTIONS = [
  { value: "s", label: "Small" },
  { value: "l", label: "Large" },
];
const SIZE = { title: "Which size?", options: OPTIONS };
const accept = (content: object) => ({ action: "accept", content });

function doing(act: Act) {
  return Object.assign(app.user(), { act: () => act });
}

/** A user whose tools ask once, and then give back what they were told. */
function asking(asks: object, user = app.user()) {
  user.act = ({ answers, responses, state }) =>
    state ? { result: { answers, responses, state } } : { asks, state: "asked" };
  return user;
}

// First, while no other test has woken an object.
test("reads and their rounds of input wake no object, and a bad write stores nothing", async () => {
  const user = asking({ size: SIZE });
  const { requestState } = await user.call("look");
  const inputResponses = { size: accept({ choice: "s" }) };
  await user.call("look", {}, { requestState, inputResponses });
  await user.call("guarded_look");

  assertToolError(await user.call("ask", { message: " " }), /message/);
  assert.deepEqual(
    user.runs.map(({ tool, taskId }) => [tool, taskId]),
    ["look", "look", "guarded_look"].map((tool) => [tool, undefined]),
  );
  assert.deepEqual(storedObjects(app.server.disk), {});
  assertToolError(await user.call("refund", { order: 4 }), /order: .*\ncents: /);
  // Its caller's directory and one session were asked whether it repeats a call that ran.
  assert.deepEqual(Object.values(storedObjects(app.server.disk)), [{}, {}]);
});

describe("results", () => {
  test("a tool is given its caller, the request's context and the client's capabilities", async () => {
    const user = app.user({ capabilities: { roots: {} } });
    await user.call("look", { order: "1", extra: 2 }, {}, { "x-locale": "fr" });
    const [{ input, caller, context, clientCapabilities }] = user.runs;
    assert.deepEqual(
      [input, caller, context, clientCapabilities],
      [{ order: "1" }, { ...user.caller, roles: [] }, { locale: "fr" }, { roots: {} }],
    );
  });

  test("an object is structured content, repeated as text", async () => {
    const { resultType, content, structuredContent } = await doing({ result: REFUND }).call("look");
    assert.deepEqual(
      [resultType, content, structuredContent],
      ["complete", [{ type: "text", text: JSON.stringify(REFUND) }], REFUND],
    );
  });

  test("every kind of content arrives as it was given, from a read or a task", async () => {
    const blocks: Json[] = [
      { type: "text", text: "Look:\n" },
      { type: "image", data: "AAAA", mimeType: "image/png" },
      { type: "audio", data: "BBBB", mimeType: "audio/wav" },
      { type: "resource", resource: { uri: "shop://1", blob: "CCCC" } },
      { type: "resource_link", uri: "shop://2", name: "two" },
    ];
    const user = doing({ blocks });
    assert.deepEqual((await user.call("look")).content, blocks);
    const { taskId } = await user.call("report");
    assert.deepEqual((await user.reaches(taskId, "completed")).result.content, blocks);
  });

  test("a result past toolResultBytes is cut and marked", async () => {
    for (const act of [
      { result: "é".repeat(3000) },
      { refuse: "é".repeat(3000) },
      { blocks: [{ type: "text", text: "é".repeat(3000) } as const] },
    ]) {
      const text = textOf(await doing(act).call("look"));
      assert.match(text, /\[cut/);
      assert(Buffer.byteLength(text) < 2200);
    }
  });

  test("a failure is a result, and only a ToolError's message is shown", async () => {
    assertToolError(await doing({ refuse: "No such order." }).call("look"), /^No such order\.$/);
    assertToolError(await doing({ crash: "SECRET" }).call("look"), /failed/);
    assertToolError(await doing({ pending: 1000 }).call("look"), /task/);
    const denied = app.user();
    denied.approval = { deny: "Not yours." };
    assertToolError(await denied.call("guarded_look"), /Not yours/);
    denied.approval = "nonsense";
    assertToolError(await denied.call("guarded_look"), /not run/);
    assertToolError(await denied.call("look", { steps: [2 ** 60] }), /too large/);
    assert.deepEqual(denied.runs, []);
  });

  test("a ProtocolError is a JSON-RPC error", async () => {
    const user = doing({ fault: { code: 4001, message: "Closed.", data: { opens: 9 } } });
    const answer = await user.send("tools/call", { name: "look" });
    assert.deepEqual(assertFault(answer, 200, 4001), { opens: 9 });
  });

  test("a read that times out is signalled", async () => {
    const user = app.user();
    user.holdTools();
    assertToolError(await user.call("hasty_look"), /timed out/);
    await until(() => app.signalled(user));
  });
});

describe("progress", () => {
  const params = { name: "look", arguments: { steps: [1, 5] }, _meta: { progressToken: "p" } };

  test("is streamed while the tool runs, and the result comes last", async () => {
    const user = app.user();
    const { release } = user.holdTools();
    const stream = await user.stream("tools/call", params);
    for (const progress of [1, 5]) {
      assert.deepEqual((await stream.next())?.data, {
        jsonrpc: "2.0",
        method: "notifications/progress",
        params: { progressToken: "p", progress, total: 10, message: "Looking" },
      });
    }
    release();
    const [last, ...more] = (await stream.all()).slice(2);
    assert.deepEqual([last.data.id, textOf(last.data.result), more], [7, "done", []]);
  });

  test("outlasts streamMs, since its client cannot resume", async () => {
    const user = (await startMcp({ limits: { streamMs: 50, heartbeatMs: 100 } })).user();
    const { release } = user.holdTools();
    const stream = await user.stream("tools/call", params);
    const reading = stream.all();
    await until(() => stream.comments.length > 1);
    release();
    assert.equal(textOf((await reading).at(-1)?.data.result), "done");
  });

  test("that comes faster than it is sent keeps its order and its latest report", async () => {
    const steps = Array.from({ length: 500 }, (_, step) => step);
    const stream = await app.user().stream("tools/call", { ...params, arguments: { steps } });
    const sent = (await stream.all()).slice(0, -1).map(({ data }) => data.params.progress);
    assert.deepEqual([sent, sent.at(-1)], [steps.filter((step) => sent.includes(step)), 499]);
  });

  test("stops with its read when the client goes", async () => {
    const user = app.user();
    const { reached } = user.holdTools();
    const stream = await user.stream("tools/call", params);
    await reached();
    await stream.drop();
    await until(() => app.signalled(user));
  });

  test("is left out without a token, or for a client that takes only JSON", async () => {
    const user = app.user();
    assert.equal(textOf(await user.call("look", params.arguments)), "done");
    const json = { accept: "application/json" };
    assert.equal(textOf(await user.result("tools/call", params, json)), "done");
  });
});

describe("rounds of input", () => {
  test("asks become forms, and their answers reach the tool with its state", async () => {
    const asks = { size: SIZE, sizes: { ...SIZE, maxSelect: 2 }, name: { title: "Who?" } };
    const user = asking(asks);
    const { resultType, inputRequests, requestState } = await user.call("look");
    assert.equal(resultType, "input_required");
    const oneOf = OPTIONS.map(({ value, label }) => ({ const: value, title: label }));
    assert.deepEqual(inputRequests.size, {
      method: "elicitation/create",
      params: {
        mode: "form",
        message: "Which size?",
        requestedSchema: {
          type: "object",
          properties: { choice: { type: "string", oneOf } },
          required: ["choice"],
        },
      },
    });
    const inputResponses = {
      size: accept({ choice: "l" }),
      sizes: accept({ choice: ["s", "l"] }),
      name: { action: "decline" },
      extra: 4,
    };
    const { structuredContent } = await user.call("look", {}, { requestState, inputResponses });
    assert.deepEqual(structuredContent, {
      answers: {
        size: { type: "answer", values: ["l"] },
        sizes: { type: "answer", values: ["s", "l"] },
        name: { type: "cancelled" },
      },
      responses: {},
      state: "asked",
    });
  });

  test("what is missing or does not fit is asked for again, without running the tool", async () => {
    const user = asking({ size: SIZE, name: { title: "Who?" }, roots: { method: "roots/list" } });
    user.capabilities = { elicitation: { form: {} }, roots: {} };
    const answer = ({ requestState }: Json, inputResponses: object) =>
      user.call("look", {}, { requestState, inputResponses });
    const partial = { size: accept({ choice: "xl" }), name: accept({ text: "Ada" }) };
    const second = await answer(await user.call("look"), partial);
    assert.deepEqual([Object.keys(second.inputRequests), user.runs.length], [["size", "roots"], 1]);
    const last = await answer(second, { size: accept({ choice: "s" }), roots: { roots: [] } });
    const { answers, responses } = last.structuredContent;
    assert.deepEqual([answers.name.text, responses], ["Ada", { roots: { roots: [] } }]);
  });

  test("a form demands what its ask does", async () => {
    const sizes = { ...SIZE, maxSelect: 2 };
    const cases: [ask: object, least: number | undefined, required: string[]][] = [
      [sizes, 1, ["choice"]],
      [{ ...sizes, allowEmpty: true }, 0, []],
      [{ ...sizes, allowEmpty: true, minSelect: 2 }, 2, []],
      [{ ...sizes, allowFreeText: true }, 0, []],
      [{ ...SIZE, minSelect: 0 }, undefined, []],
      [{ title: "Who?" }, 1, ["text"]],
      [{ title: "Who?", allowEmpty: true }, undefined, []],
    ];
    for (const [it, ...demands] of cases) {
      const { inputRequests } = await asking({ it }).call("look");
      const { properties, required } = inputRequests.it.params.requestedSchema;
      const least = properties.choice?.minItems ?? properties.text?.minLength;
      assert.deepEqual([least, required], demands, JSON.stringify(it));
    }
  });

  test("a client that has only forms is never sent a URL", async () => {
    const params = { mode: "url", message: "Pay", url: "https://example.com/pay" };
    const user = asking({ pay: { method: "elicitation/create", params } });
    assertToolError(await user.call("look"), /failed unexpectedly/);
  });

  test("a client is asked only for what it declared", async () => {
    const asks = { size: SIZE, guess: { method: "sampling/createMessage" } };
    for (const [capabilities, requiredCapabilities] of [
      [{}, { elicitation: {}, sampling: {} }],
      [{ sampling: {}, elicitation: { url: {} } }, { elicitation: {} }],
    ]) {
      const answer = await asking(asks, app.user({ capabilities })).send("tools/call", {
        name: "look",
      });
      assert.deepEqual(assertFault(answer, 400, -32021), { requiredCapabilities });
    }
  });

  test("a secret is never asked for in a form, and a 2025 client is asked nothing", async () => {
    for (const user of [
      asking({ it: { title: "PIN?", masked: true } }),
      asking({ it: SIZE }, app.user({ version: "2025-11-25" })),
    ]) {
      const { answers } = (await user.call("look")).structuredContent;
      assert.deepEqual(answers, { it: { type: "cancelled" } });
    }
  });

  test("a tool that never stops asking meets askRounds", async () => {
    const user = doing({ asks: { size: SIZE } });
    const inputResponses = { size: accept({ choice: "s" }) };
    let result = await user.call("look");
    for (let round = 0; round < 3; round++) {
      assert.equal(result.resultType, "input_required");
      result = await user.call("look", {}, { requestState: result.requestState, inputResponses });
    }
    assertToolError(result, /askRounds/);
  });

  test("an altered requestState, or one from another call or caller, has no effect", async () => {
    const [user, other] = [asking({ size: SIZE }), app.user()];
    const { requestState } = await user.call("look", { order: "1" });
    const inputResponses = { size: accept({ choice: "s" }) };
    const call = { name: "look", arguments: { order: "1" }, requestState, inputResponses };
    const flipped = (at: number) =>
      requestState.slice(0, at) +
      (requestState[at] === "A" ? "B" : "A") +
      requestState.slice(at + 1);
    const altered = [flipped(9), flipped(requestState.length - 9), requestState.slice(0, -1), ""];
    for (const change of [
      ...altered.map((requestState) => ({ requestState })),
      { arguments: { order: "2" } },
      { name: "hasty_look" },
      { name: "report" },
      { name: "refund", arguments: REFUND },
      { name: "ask", arguments: { message: "Hi" } },
    ]) {
      assertFault(await user.send("tools/call", { ...call, ...change }), 200, -32602);
    }
    for (const caller of [other, app.user({}, { ...user.caller, tenantId: "other" })]) {
      assertFault(await caller.send("tools/call", call), 200, -32602);
    }
    assert.deepEqual([user.runs.length, other.runs.length], [1, 0]);
  });

  test("a requestState can be replayed to read again, until the secret changes", async () => {
    const own = await startMcp();
    const user = asking({ size: SIZE }, own.user());
    const { requestState } = await user.call("look");
    const call = { name: "look", requestState, inputResponses: { size: accept({ choice: "s" }) } };
    const first = await user.result("tools/call", call);
    await own.deploy();
    assert.deepEqual([await user.result("tools/call", call), user.runs.length], [first, 3]);
    await own.deploy({ mcp: { secret: "t".repeat(32) } });
    assertFault(await user.send("tools/call", call), 200, -32602);
    await own.deploy({ mcp: { secret: null as Json } });
    const answer = await user.send("tools/call", { name: "look" });
    assertFault(answer, 200, -32603);
    assert.match(answer.body.error.message, /mcp\.secret/);
  });

  test("needsTask carries the answers and the state into a task", async () => {
    const user = app.user();
    user.act = ({ taskId, answers, state }) => {
      if (taskId) return { result: `${answers.size.values} ${state}` };
      return answers.size ? { needsTask: true, state: "kept" } : { asks: { size: SIZE } };
    };
    const { requestState } = await user.call("look");
    const inputResponses = { size: accept({ choice: "l" }) };
    const task = await user.call("look", {}, { requestState, inputResponses });
    assert.deepEqual([task.resultType, task.requestState], ["task", undefined]);
    assert.equal(textOf((await user.reaches(task.taskId, "completed")).result), "l kept");
  });
});
