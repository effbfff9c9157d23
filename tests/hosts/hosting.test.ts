// What the host's own code sees: `agent.as`, `onEvent` and the log.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertRefused,
  hold,
  httpError,
  type Json,
  STAFF,
  startApp,
  toolCalls,
  until,
  usage,
} from "../support/app.ts";

const app = await startApp({ hooks: ["onEvent"], basePath: "/agent", limits: { hostQueue: 1 } });

test("agent.as submits, queues, repeats nothing, and reads the task", async () => {
  const gate = hold();
  const chat = app.chat([gate, "First."], "Second.");
  const host = app.as(chat.owner.caller);
  const message = {
    prompt: "One",
    session: chat.script.id,
    idempotencyKey: "k",
    context: { page: "/cart" },
  };
  const first = await host.submit(message);
  await gate.reached;
  assert.match(chat.sent.at(-1).content, /\/cart/);
  assert.deepEqual(await host.submit(message), first);
  const { taskId } = await host.submit({ prompt: "Two", session: chat.script.id });
  assert.equal((await host.task(taskId)).state, "queued");
  await assert.rejects(host.submit({ prompt: "Three", session: chat.script.id }), { status: 409 });
  gate.release();
  await chat.owner.reaches(taskId, "completed");
  assert.deepEqual(await host.task(taskId), (await chat.owner.get(`/tasks/${taskId}`)).body);
  assert.deepEqual(
    (await chat.messages()).map(({ content }) => content),
    ["One", "First.", "Two", "Second."],
  );

  chat.script.reply("Third.");
  await chat.owner.reaches((await host.submit({ prompt: "Three" })).taskId, "completed");
  assert.equal((await chat.owner.messages()).length, 2);

  const stranger = app.as(app.tenant().operator.caller);
  for (const [refused, status] of [
    [() => stranger.task(taskId), 404],
    [() => host.task(""), 404],
    [() => host.task(`${taskId}/events`), 404],
    [() => host.submit({ ...message, prompt: "Other" }), 422],
    [() => host.submit({ prompt: "" }), 400],
    [() => host.submit({ prompt: "Hi", session: "s".repeat(513) }), 400],
    [() => host.submit({ prompt: "p".repeat(1 << 20) }), 413],
    [() => host.submit({ prompt: "Hi", context: "c".repeat(1 << 20) }), 413],
  ] as const) {
    await assert.rejects(refused, { name: "StaylineError", status }, `${refused}`);
  }
});

test("agent.as decides by the rules of the routes, and its fetch heeds only its own caller", async () => {
  const { staff, operator, customer } = app.tenant();
  const chat = customer(STAFF, ["staff"]);
  chat.act = () => ({ crash: "lost" });
  await chat.call("pay", { cents: 5 });
  const item = await staff.item();
  const inbox = ({ caller }: typeof staff) =>
    app
      .as(caller)
      .fetch(`${staff.url}/inbox`, { headers: { authorization: `Bearer ${staff.access.token}` } });
  assert.deepEqual(await inbox(staff), { status: 200, body: { items: [item] } });
  assert.deepEqual(await inbox(chat.owner), { status: 200, body: { items: [] } });

  const approval = { preparedHash: item.preparedHash, approved: true };
  const { decide } = app.as(staff.caller);
  await assert.rejects(app.as(chat.owner.caller).decide(item.id, approval), { status: 404 });
  await assert.rejects(decide(item.id, { ...approval, preparedHash: "0" }), { status: 409 });
  await decide(item.id, approval);
  await app
    .as(operator.caller)
    .decide((await operator.item()).id, { outcome: "confirmed", result: [7] });
  assert.partialDeepStrictEqual(await operator.audited("confirmed"), {
    decidedBy: "sam",
    result: "[7]",
  });
});

test("agent.as refuses a malformed caller", async () => {
  for (const caller of [
    null,
    {},
    { tenantId: "", actorId: "a" },
    { tenantId: "t", actorId: "a", roles: "staff" },
  ]) {
    await assert.rejects(app.as(caller as Json).erase(), /caller|unauthorized/);
  }
  await assert.rejects(app.backstage("eraseTenant"), /tenantId/);
});

test("onEvent hears of each change in the inbox, in order, and again under one id if it fails", async () => {
  const { id, staff, operator, customer } = app.tenant();
  const heard: Json[] = [];
  let down = true;
  app.hooks.onEvent = ({ event }) => {
    if (event.tenantId !== id) return;
    heard.push(event);
    if (down) throw new Error("down");
  };
  const chat = customer();
  await chat.call("note", { text: "Nothing waits here" });
  chat.rule = () => STAFF;
  chat.act = () => ({ crash: "lost" });
  const { taskId } = await chat.call("pay", { cents: 5 });
  const approval = await staff.item();
  await until(() => heard.length >= 2);
  await app.deploy();
  await staff.decide(approval, true);
  const unknown = await operator.item();
  await chat.owner.reaches(taskId, "completed");
  down = false;
  await operator.post(`/inbox/${unknown.id}`, { outcome: "confirmed" });
  await until(() => heard.at(-1).type === "outcome.settled");

  assert.deepEqual(heard[1], heard[0]);
  const events = [...new Map(heard.map((event) => [event.id, event])).values()];
  assert.deepEqual(
    events.map((event) => [event.type, event.taskId, event.item, event.outcome]),
    [
      ["approval.opened", taskId, approval, undefined],
      ["approval.closed", taskId, approval, "approved"],
      ["outcome.unknown", taskId, unknown, undefined],
      ["task.ended", taskId, undefined, "completed"],
      ["outcome.settled", taskId, unknown, "confirmed"],
    ],
  );
});

test("the log has a line for each ending and failure, and nothing that anyone wrote", async () => {
  const app = await startApp({ tap: true, hooks: ["onEvent", "authorize", "limit"] });
  const { id, operator, customer } = app.tenant();
  const chat = customer();
  const fail = (where: string) => () => Promise.reject(new Error(`SECRET ${where}\n    at SECRET`));
  chat.act = fail("tool");
  app.hooks.onEvent = fail("hook");
  chat.script.reply(
    [
      toolCalls({ name: "note", args: { text: "SECRET" } }, { name: "SECRET" }),
      usage({ prompt: 100, completion: 10 }),
    ],
    ["SECRET answer", usage({ prompt: 200, completion: 20 })],
    httpError(401, { error: { message: "SECRET provider" } }),
  );
  const taskIds = [];
  for (const prompt of ["SECRET one", "SECRET two"]) {
    const stream = await chat.submit(prompt);
    await stream.all();
    taskIds.push(stream.taskId);
  }
  await operator.item();
  app.hooks.directory = fail("directory");
  assertRefused(await operator.get("/inbox"), 503);
  app.hooks.authorize = fail("authorize");
  assertRefused(await chat.owner.get(`/tasks/${taskIds[0]}`), 404);
  app.hooks.limit = fail("limit");
  assertRefused(await operator.get("/inbox"), 500);
  for (const where of ["tool", "hook", "provider", "directory", "authorize", "limit"]) {
    await app.reported(new RegExp(`Reported: .*SECRET ${where}`));
  }

  // The other lines are the runtime's, and those of this agent's `onStreamFailure`.
  const text = app.server.logs.match(/^\{.*\}$/gm) ?? [];
  assert.deepEqual(
    text.filter((line) => /SECRET/.test(line)),
    [],
  );
  const lines: Json[] = text.map((line) => JSON.parse(line));
  const about = (name: string) => lines.filter(({ event }) => event === name);
  const ended = about("task.ended");
  assert.partialDeepStrictEqual(ended, [
    {
      tenantId: id,
      taskId: taskIds[0],
      state: "completed",
      modelCalls: 2,
      inputTokens: 300,
      outputTokens: 30,
    },
    { tenantId: id, taskId: taskIds[1], state: "failed", cause: "credentials" },
  ]);
  assert.deepEqual(
    ended.map(({ durationMs }) => typeof durationMs),
    ["number", "number"],
  );
  const action = { taskId: taskIds[0], actionId: chat.runs[0].actionId, toolName: "note" };
  assert.partialDeepStrictEqual(about("tool.threw"), [action]);
  assert.partialDeepStrictEqual(about("action.unknown"), [action]);
  for (const name of ["onEvent.failed", "request.failed", "authorize.threw", "callback.threw"]) {
    assert.notDeepEqual(about(name), [], name);
  }
});
