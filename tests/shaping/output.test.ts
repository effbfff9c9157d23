// `output`: a task's last answer as a validated object.

import assert from "node:assert/strict";
import { test } from "node:test";
import { A2a, ABOUT } from "../support/a2a.ts";
import {
  type Chat,
  httpError,
  type Json,
  startApp,
  textOf,
  toolCalls,
  until,
} from "../support/app.ts";
import { partsOf, SDKS, stockPage, survivesReload } from "../support/chat.ts";
import { userOf } from "../support/mcp.ts";

const events: Json[] = [];
const app = await startApp({
  hasOutput: true,
  a2a: ABOUT,
  mcp: { ask: true },
  hooks: ["onEvent"],
  events: ["turn.ended"],
});
app.hooks.onEvent = ({ event }) => events.push(event);

const GOOD = '{"status":"refunded","cents":500,"due":"2027-02-01"}';
const OUTPUT = { status: "refunded", cents: 500, due: "2027-02-01T00:00:00.000Z" };
const REFUND = { name: "refund", args: { order: "1", cents: 500 } };

const wires = (chat: Chat): Json[] => chat.script.requests.map(({ wire }) => wire);
const outputOf = async (chat: Chat): Promise<Json> =>
  (await chat.turn("Refund it")).at(-1)?.data.output;

test("the validator's object is in complete, in turn.ended and in result", async () => {
  const chat = app.chat(toolCalls(REFUND), GOOD);
  const stream = await chat.submit("Refund it");
  assert.deepEqual((await stream.all()).at(-1)?.data.output, OUTPUT);
  const { taskId } = stream;
  assert.deepEqual(
    (await until(() => events.find((it) => it.taskId === taskId))).turn.output,
    OUTPUT,
  );
  await app.deploy();
  assert.deepEqual(await app.as(chat.owner.caller).result(taskId), {
    taskId,
    state: "completed",
    text: GOOD,
    output: OUTPUT,
  });
  assert.match(textOf(chat.sent[0]), /^You are under test\.\n\n.*JSON Schema.*"refunded"/);
});

for (const [name, sdk] of Object.entries(SDKS)) {
  test(`${name}: it is a data part, also after a reload`, async () => {
    const chat = app.chat(GOOD);
    const page = await stockPage(sdk, chat);
    await page.sendMessage({ text: "Refund it" });
    assert.deepEqual(
      partsOf(page.messages, "data-output").map(({ data }) => data),
      [OUTPUT],
    );
    await survivesReload(sdk, page, chat);
  });
}

test("it is structuredContent over MCP, and a data part over A2A", async () => {
  const chat = app.chat(GOOD, GOOD, GOOD);
  const asked = await Object.assign(userOf(chat), { capabilities: {} }).call("ask", {
    message: "Refund it",
  });
  assert.deepEqual(
    [asked.structuredContent, asked.content],
    [OUTPUT, [{ type: "text", text: JSON.stringify(OUTPUT) }]],
  );
  const a2a = new A2a("JSONRPC", chat.owner);
  for (const task of [await a2a.send("Refund it"), await (await a2a.stream("Again")).end()]) {
    assert.deepEqual(task.artifacts[0].parts.at(-1), { data: OUTPUT });
  }
});

test("a code fence, and null for a field that is left out, need no repair", async () => {
  const chat = app.chat('```json\n{"status":"refused","cents":null,"due":null}\n```\n');
  assert.deepEqual(await outputOf(chat), { status: "refused" });
});

test("a misfit is repaired with the schema's complaint, a format and no tools", async () => {
  const chat = app.chat("It is refunded!", '{"status":"paid"}', GOOD);
  assert.deepEqual(await outputOf(chat), OUTPUT);
  assert.match(textOf(chat.sent.at(-1)), /Answer again.*status: Invalid option/s);
  assert.deepEqual(
    wires(chat).map((it) => [it.tools !== undefined, it.response_format?.type]),
    [
      [true, undefined],
      [false, "json_schema"],
      [false, "json_schema"],
    ],
  );
  const { schema, strict } = wires(chat)[1].response_format.json_schema;
  assert.deepEqual(
    [strict, schema.required, schema.additionalProperties],
    [true, ["status", "cents", "due"], false],
  );
});

test("a repair runs no tool, even if its model calls one", async () => {
  const chat = app.chat("Sure.", [GOOD, toolCalls(REFUND)]);
  assert.deepEqual([await outputOf(chat), chat.runs], [OUTPUT, []]);
});

test("after two repairs the task fails, and the next turn has its tools again", async () => {
  const chat = app.chat("No.", "No.", "No.", toolCalls(REFUND), GOOD);
  const stream = await chat.submit("Refund it");
  assert.match((await stream.all()).at(-1)?.data.message, /did not fit the output schema/);
  const { state, output, error } = await app.as(chat.owner.caller).result(stream.taskId);
  assert.deepEqual(
    [state, output, error],
    ["failed", undefined, "the model's answer did not fit the output schema"],
  );
  assert.deepEqual([await outputOf(chat), chat.runs.length], [OUTPUT, 1]);
});

test("a server that refuses the format is asked without it, and nothing is forgotten", async () => {
  const chat = app.chat(
    "Sure.",
    httpError(400, { error: { message: "Unknown field response_format" } }),
    GOOD,
  );
  assert.deepEqual(await outputOf(chat), OUTPUT);
  assert.deepEqual(
    [wires(chat)[2].response_format, wires(chat)[2].messages],
    [undefined, wires(chat)[1].messages],
  );
});

test("each provider gets the format in its own form", async () => {
  const forms: [object, (wire: Json) => unknown, unknown][] = [
    [
      { provider: "anthropic", body: { output_config: { effort: "low" } } },
      (it) => [
        it.output_config.effort,
        it.output_config.format.type,
        it.output_config.format.schema.required,
        it.tool_choice,
      ],
      ["low", "json_schema", ["status"], { type: "none" }],
    ],
    [
      { provider: "openaiResponses" },
      (it) => [it.text.format.type, it.text.format.name, it.text.format.strict],
      ["json_schema", "answer", true],
    ],
  ];
  for (const [model, read, expected] of forms) {
    const chat = Object.assign(app.chat("Sure.", GOOD), { model });
    assert.deepEqual(await outputOf(chat), OUTPUT);
    assert.deepEqual(read(wires(chat)[1]), expected);
  }
});

test("only the turn that ends a task gives the object, and result waits for it through a restart", async () => {
  const tenant = app.tenant();
  const chat = tenant.customer({ role: "staff" });
  chat.script.reply(toolCalls(REFUND), "Staff will look.", GOOD);
  const as = app.as(chat.owner.caller);
  const { taskId } = await as.submit({ prompt: "Refund it" });
  await chat.owner.reaches(taskId, "awaiting_approval");
  assert.deepEqual(await as.result(taskId, { wait: false }), {
    taskId,
    state: "awaiting_approval",
    text: "Staff will look.",
  });
  assert.doesNotMatch(textOf(chat.sent[0]), /JSON Schema/);
  await app.deploy();
  const result = as.result(taskId);
  await tenant.staff.decide(await tenant.staff.item(), true);
  assert.deepEqual((await result).output, OUTPUT);
  await assert.rejects(app.as(tenant.staff.caller).result(taskId), { status: 404 });
});
