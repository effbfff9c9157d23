import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertRefused,
  type Chat,
  hang,
  hold,
  httpError,
  type Person,
  STAFF,
  startApp,
  toolCalls,
} from "../support/app.ts";

const app = await startApp({ limits: { modelCalls: 2 } });
const look = toolCalls({ name: "look", args: { order: "SECRET" } });

/** The states in a task's replay, having checked that each change follows from the last. */
async function statesOf(owner: Person, taskId: string): Promise<string[]> {
  const replay = await owner.replay(taskId);
  assert.doesNotMatch(JSON.stringify(replay), /SECRET/);
  const states = ["queued"];
  for (const { data } of replay.filter(({ data }) => data.type === "task.state")) {
    assert.equal(data.data.before, states.at(-1));
    states.push(data.data.state);
  }
  assert.equal(await owner.state(taskId), states.at(-1));
  return states.slice(1);
}

const cancel = (chat: Chat, taskId: string) => chat.owner.post(`/tasks/${taskId}/cancel`);

for (const [state, replies] of [
  ["completed", [look, "SECRET answer"]],
  ["failed", [httpError(401, { error: { message: "SECRET failure" } })]],
  ["stopped", [look, look]],
] as const) {
  test(`a task that is ${state} stays so, and shows none of its content`, async () => {
    const chat = app.chat(...replies);
    const began = Date.now();
    const stream = await chat.submit("SECRET prompt");
    await stream.all();
    const { taskId } = stream;
    const { body, headers } = await chat.owner.get(`/tasks/${taskId}`);
    const { revision, createdAt, updatedAt } = body;
    assert.deepEqual(body, { taskId, state, revision, createdAt, updatedAt });
    assert(createdAt >= began && createdAt <= updatedAt);
    assert(Number.isInteger(revision) && updatedAt >= began && updatedAt <= Date.now());
    assert.equal(headers.get("cache-control"), "no-store");

    const canceled = await cancel(chat, taskId);
    assert.deepEqual([canceled.status, canceled.body], [202, { ...body, deliveryPending: false }]);
    assert.deepEqual(await statesOf(chat.owner, taskId), ["running", state]);
  });
}

test("a cancel ends a queued task and a running one, each on its own", async () => {
  const chat = app.chat(["Partial", hang()]);
  const stream = await chat.submit("One");
  await stream.until("text_delta");
  const { taskId } = (await chat.post("/submit", { prompt: "Two", queue: true })).body;
  assert.equal(await chat.owner.state(taskId), "queued");
  assert.equal((await cancel(chat, taskId)).body.state, "canceled");
  const running = (await chat.owner.get(`/tasks/${stream.taskId}`)).body;
  assert.equal(running.state, "running");

  assert((await cancel(chat, stream.taskId)).body.revision > running.revision);
  assert.equal((await stream.all()).at(-1)?.event, "interrupted");
  assert.deepEqual(await statesOf(chat.owner, taskId), ["canceled"]);
  assert.equal((await statesOf(chat.owner, stream.taskId)).at(-1), "canceled");
  await chat.carriesOn();
});

test("a cancel waits for a dispatched write, and never signals it", async () => {
  const { staff, operator, customer } = app.tenant();
  const chat = customer(STAFF);
  const tools = chat.holdTools();
  const { taskId } = await chat.call("refund", { order: "SECRET", cents: 5 });
  await staff.decide(await staff.item(), true, "SECRET reason");
  await tools.reached();
  assert.equal((await cancel(chat, taskId)).body.state, "cancel_requested");
  tools.release();
  await operator.audited("confirmed");
  assert.deepEqual(await statesOf(chat.owner, taskId), [
    "running",
    "awaiting_approval",
    "running",
    "cancel_requested",
    "canceled",
  ]);
  assert.deepEqual(chat.signalled, []);
});

test("cancelling a task that waits on staff leaves another's turn running", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  const { taskId } = await chat.call("pay", { cents: 5 });
  const item = await staff.item();
  const gate = hold();
  chat.script.reply([gate, "Hello."]);
  const stream = await chat.submit("Meanwhile");
  await gate.reached;
  assert.equal((await cancel(chat, taskId)).body.state, "canceled");
  assert.deepEqual(await staff.list("/inbox"), []);
  assertRefused(await staff.decide(item, true), 409);
  gate.release();
  assert.equal((await stream.all()).at(-1)?.data.response, "Hello.");
  await chat.carriesOn();
});

test("a replay closes while its task runs, and only ever grows at the end", async () => {
  const gate = hold();
  const chat = app.chat([gate, "Done."]);
  const stream = await chat.submit("Go");
  await gate.reached;
  const response = await chat.owner.fetch(`/tasks/${stream.taskId}/events`);
  assert.equal(response.headers.get("cache-control"), "no-store");
  assert.match(response.headers.get("content-type") ?? "", /^text\/event-stream/);
  assert.match(
    await response.text(),
    /^retry: 1000\n\n(id: \d+\nevent: durable\.event\ndata: .+\n\n)+$/,
  );
  const early = await chat.owner.replay(stream.taskId);
  gate.release();
  await stream.all();
  const rest = await chat.owner.replay(stream.taskId, early.length);
  await app.deploy();
  assert.deepEqual([...early, ...rest], await chat.owner.replay(stream.taskId));
});

test("a long replay comes 256 events at a time, and refuses cursors that it never gave", async () => {
  const calls = Array.from({ length: 100 }, () => ({ name: "look", args: { order: "A1" } }));
  const chat = app.chat();
  const stream = await chat.begin(calls);
  await stream.all();
  const { taskId } = stream;
  const first = await chat.owner.replay(taskId);
  const all = [...first, ...(await chat.owner.replay(taskId, 256))];
  assert.equal(first.length, 256);
  assert.deepEqual(
    all.map(({ id, data }) => [id, data.sequence, typeof data.at]),
    all.map((_, index) => [`${index + 1}`, index + 1, "number"]),
  );
  assert.deepEqual(all.at(-1)?.data.data, { before: "running", state: "completed" });
  assert.deepEqual(await chat.owner.replay(taskId, all.length), []);

  const from = (cursor: string) =>
    chat.owner.get(`/tasks/${taskId}/events`, { "last-event-id": cursor });
  for (const cursor of [`${all.length + 1}`, "9".repeat(30)]) {
    const gap = await from(cursor);
    assertRefused(gap, 409);
    assert.partialDeepStrictEqual(gap.body, { earliest: 1, latest: all.length });
  }
  for (const cursor of ["-1", "+1", "1.5", "1e2", "0x1", "one", "1 2"]) {
    assertRefused(await from(cursor), 400, /cursor/);
  }
});

test("malformed requests to the task routes and the lists are refused", async () => {
  const { operator } = app.tenant();
  for (const [route, status] of [
    [`GET /tasks/${"a".repeat(513)}`, 400],
    [`GET /tasks/${"a".repeat(512)}`, 404],
    [`POST /tasks/${"a".repeat(513)}/cancel`, 400],
    [`GET /inbox/${"a".repeat(513)}`, 400],
    ["GET /tasks", 404],
    ["GET /tasks/a/b", 404],
    ["GET /tasks/a/cancel", 405],
    ["DELETE /tasks/a", 405],
    ["POST /inbox", 405],
    ["DELETE /audit", 405],
    ["GET /grants/pay", 405],
    ["GET /inbox?limit=0", 400],
    ["GET /audit?limit=many", 400],
    ["GET /sessions?cursor=nonsense", 400],
  ] as const) {
    const [method, path] = route.split(" ");
    const response = await operator.fetch(path, { method });
    assertRefused({ status: response.status, body: await response.json() }, status);
    assert.equal(response.headers.get("cache-control"), "no-store");
  }
});
