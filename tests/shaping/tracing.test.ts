// `tracing`. Python is on PATH after `source scripts/setup && need_python`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { steady } from "../money/fixture.ts";
import { ABOUT, caller } from "../support/a2a.ts";
import {
  answerOf,
  hang,
  httpError,
  type Json,
  startApp,
  toolCalls,
  until,
} from "../support/app.ts";
import { decode, startCollector } from "../support/collector.ts";
import { onlyOnWorkerd } from "../support/hosts.ts";
import { userOf } from "../support/mcp.ts";

const collector = await startCollector();
const tracing = { url: collector.url, headers: { "x-key": "k" } };
const app = await startApp({ tracing, a2a: ABOUT, mcp: { tools: ["look", "note"] } });

const [TRACE, PARENT] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const TRACEPARENT = `00-${TRACE}-${PARENT}-01`;
const REFUND = { name: "refund", args: { order: "PRIVATE", cents: 5 } };

const named = (spans: Json[], start: string): Json[] =>
  spans.filter(({ name }) => name.startsWith(start));

test("one trace covers a crash and an approval, continues the request's, and has no content", async () => {
  const tenant = app.tenant();
  const chat = tenant.customer({ role: "staff" });
  chat.script.reply(hang(), toolCalls(REFUND), "PRIVATE wait.", "PRIVATE done.");
  chat.act = () => ({ result: "PRIVATE" });
  const { taskId } = await chat.submit("PRIVATE", { detach: true }, { traceparent: TRACEPARENT });
  await until(() => chat.script.requests.length === 1);
  await app.deploy();
  await chat.owner.reaches(taskId, "awaiting_approval");
  await collector.bodies(taskId, "chat");
  await app.deploy();
  const approvedAt = Date.now();
  await tenant.staff.decide(await tenant.staff.item(), true);

  const bodies = await collector.bodies(taskId);
  const { spans, parents, names } = decode(bodies, [chat.runs[0].traceparent]);
  const model = `chat ${chat.script.id}`;
  assert.deepEqual(
    spans.map(({ name, kind, attributes }) => [name, kind.slice(10), attributes["error.type"]]),
    [
      ["chat", "CLIENT", "restarts"],
      [model, "CLIENT", undefined],
      [model, "CLIENT", undefined],
      ["tool_approval refund", "INTERNAL", undefined],
      ["execute_tool refund", "INTERNAL", undefined],
      [model, "CLIENT", undefined],
      ["invoke_agent contract", "INTERNAL", undefined],
    ],
  );
  const [lost, first, , approval, tool, , root] = spans;
  assert.equal(new Set(spans.map(({ id }) => id)).size, spans.length);
  for (const span of spans) {
    assert.deepEqual(
      [span.trace, span.parent, span.isError],
      [TRACE, span === root ? PARENT : root.id, span === lost],
    );
    assert(root.from <= span.from && span.from <= span.to && span.to <= root.to);
    assert.equal(span.attributes["gen_ai.conversation.id"], chat.script.id);
    assert.equal(span.attributes["service.name"], "contract");
    const unknown = Object.keys(span.attributes).filter(
      (key) => key.startsWith("gen_ai.") && !names.includes(key),
    );
    assert.deepEqual(unknown, []);
  }
  assert(approval.from < approvedAt && approval.to >= approvedAt - 50);
  assert.deepEqual(parents, [{ trace: TRACE, id: tool.id }]);
  assert.equal(
    tool.attributes["gen_ai.tool.call.id"],
    chat.sent.find((it) => it.tool_calls).tool_calls[0].id,
  );
  assert.deepEqual(
    [first.attributes["gen_ai.provider.name"], first.attributes["gen_ai.response.finish_reasons"]],
    ["openai", ["tool_call"]],
  );
  assert(first.attributes["gen_ai.usage.input_tokens"] > 0);
  assert.doesNotMatch(bodies.join(), /PRIVATE/);
  assert.equal(collector.posts[0].headers["x-key"], "k");
});

test("a failure marks its spans, and a write that is settled after its task joins the trace", async () => {
  const chat = app.tenant().customer();
  chat.script
    .reply(toolCalls({ ...REFUND, name: "hasty_refund" }), httpError(401))
    .otherwise(() => "It was paid.");
  chat.act = () => ({ crash: "Lost" });
  chat.reconcile = () => ({ outcome: "confirmed" });
  const stream = await chat.submit("Refund it", {}, { traceparent: "00-not-a-trace" });
  await stream.all();
  const { spans } = decode(await collector.bodies(stream.taskId, "settle_tool"));
  const errors = spans
    .slice(1)
    .map(({ name, attributes }) => [name.split(" ")[0], attributes["error.type"]]);
  assert.deepEqual(errors.sort(), [
    ["chat", "credentials"],
    ["execute_tool", "unknown"],
    ["invoke_agent", "credentials"],
    ["settle_tool", undefined],
  ]);
  assert.deepEqual(
    [new Set(spans.map(({ trace }) => trace)).size, named(spans, "invoke")[0].parent],
    [1, ""],
  );
});

test("A2A's header and MCP's _meta are continued, and a plain read passes its own on", async () => {
  const { chat, a2a } = caller(app, "JSONRPC");
  chat.rule = () => false;
  const headers = { "a2a-version": "1.0", traceparent: TRACEPARENT };
  const message = { messageId: "m", role: "ROLE_USER", parts: [{ text: "Hi" }] };
  const { task } = await a2a.call("SendMessage", { message }, headers);
  const user = Object.assign(userOf(chat), { capabilities: {} });
  await user.call("note", { text: "x" }, { _meta: { traceparent: TRACEPARENT } });
  await user.call("look", { order: "1" }, { _meta: { traceparent: TRACEPARENT } });
  for (const taskId of [task.id, chat.runs[0].taskId]) {
    const [root] = named(decode(await collector.bodies(taskId)).spans, "invoke_agent");
    assert.deepEqual([root.trace, root.parent], [TRACE, PARENT]);
  }
  assert.equal(chat.runs[1].traceparent, TRACEPARENT);
});

test("content is sent when it is asked for", async () => {
  await app.deploy({ tracing: { url: `${collector.url}/v1/traces/`, content: true } });
  const chat = app.chat(toolCalls(REFUND), "Refunded.");
  const stream = await chat.submit("Refund it");
  const { spans } = decode(await collector.bodies(stream.taskId));
  const [[{ attributes: tool }], [{ attributes: root }]] = [
    named(spans, "execute"),
    named(spans, "invoke"),
  ];
  assert.deepEqual(
    [JSON.parse(tool["gen_ai.tool.call.arguments"]), tool["gen_ai.tool.call.result"]],
    [REFUND.args, "done"],
  );
  const said = ["input", "output"].map(
    (it) => JSON.parse(root[`gen_ai.${it}.messages`])[0].parts[0].content,
  );
  assert.deepEqual(said, ["Refund it", "Refunded."]);
});

test("a collector that fails or hangs costs no turn and no row, and is reported", async () => {
  const rows = [];
  for (const answer of [undefined, 503, "never"] as const) {
    collector.state.answer = answer ?? 200;
    await app.deploy({ tracing: answer && tracing });
    const chat = app.chat(toolCalls(REFUND), "Done.", "Again.");
    const posted = collector.posts.length;
    assert.deepEqual(
      [answerOf(await chat.turn("Refund it")), answerOf(await chat.turn("More"))],
      ["Done.", "Again."],
    );
    await until(() => collector.posts.length === posted + (answer ? 2 : 0));
    rows.push((await app.as(chat.owner.caller).export()).sessions[0].log.length);
    assert.equal(typeof chat.runs[0].traceparent, answer ? "string" : "undefined");
    if (answer === 503) await app.reported(/The collector answered 503/);
  }
  assert.deepEqual(rows, [rows[0], rows[0], rows[0]]);
});

const BILLED = onlyOnWorkerd("only it bills rows");

test("a write bills as many rows with tracing, though its collector is down", BILLED, async (t) => {
  const rows = [];
  for (const answer of [undefined, 200, 503]) {
    collector.state.answer = answer ?? 200;
    const limits = { watchdogMs: 3_600_000 };
    const billed = await startApp({ tap: true, limits, ...(answer && { tracing }) });
    const chat = billed.tenant().customer();
    const written = async () => {
      await chat.call(REFUND.name, REFUND.args);
      return steady(() => billed.backstage("rowsWritten"));
    };
    const [posted, before] = [collector.posts.length, await written()];
    rows.push((await written()) - before);
    await until(() => collector.posts.length === posted + (answer ? 2 : 0));
  }
  t.diagnostic(`${rows} rows without tracing, with it, and with its collector down`);
  assert(rows[0] > 0);
  assert.deepEqual(rows, [rows[0], rows[0], rows[0]]);
});
