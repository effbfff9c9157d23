import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type App,
  assertRefused,
  Client,
  dataOf,
  EventStream,
  type Json,
  STAFF,
  startApp,
  until,
} from "../support/app.ts";
import { storedObjects } from "../support/disk.ts";

/** A caller with a grant, an unknown outcome, a staff approval, a prompt, a queue and a handoff. */
async function busyCaller(app: App) {
  const tenant = app.tenant();
  const chat = tenant.customer("caller");
  const ask = async (name: string, args: object) => {
    const stream = await chat.begin([{ name, args }], { receivePrompts: true, detach: true });
    return { stream, prompt: (await stream.until("permission_request")).data.id };
  };
  chat.act = () => ({ crash: "lost" });
  const granting = await ask("pay", { cents: 1 });
  await chat.answer(granting.prompt, { result: "allow-project" });
  await granting.stream.all();
  chat.act = () => ({ result: "done" });
  const allowing = await ask("hasty_pay", { cents: 1 });
  await chat.answer(allowing.prompt, { result: "allow-session" });
  await allowing.stream.all();
  chat.rule = () => STAFF;
  await chat.call("refund", { order: "A1", cents: 2 });
  chat.rule = () => "caller";
  const { stream, prompt } = await ask("refund", { order: "B2", cents: 3 });
  await stream.drop();
  await chat.post("/submit", { prompt: "Next", queue: true });
  await chat.owner.listed("/sessions", 1);
  const { id: approval, preparedHash } = await tenant.staff.item();
  const { id: unknown } = await tenant.operator.item();
  chat.act = () => ({ handOff: STAFF });
  await chat.call("look", { order: "A1" }, chat.owner.session("desk"));
  const [, { id: handoff }] = await tenant.staff.listed("/inbox", 2);
  await chat.owner.listed("/sessions", 2);
  const ids = { name: chat.script.id, task: stream.taskId, prompt, approval, unknown, handoff };
  return { ...tenant, chat, ids, preparedHash, support: app.person(tenant.id, "sid", ["support"]) };
}

type Scene = Awaited<ReturnType<typeof busyCaller>>;

/** Each route, who it is for, and its status for them when they are sent in this order. */
const routes = (
  { name, task, prompt, approval, unknown, handoff }: Scene["ids"],
  preparedHash: string,
) =>
  [
    ["owner", `GET /tasks/${task}`, 200],
    ["owner", `GET /tasks/${task}/events`, 200],
    ["owner", `GET /sessions/${name}/messages`, 200],
    ["owner", `GET /sessions/${name}/context`, 200],
    ["owner", `GET /sessions/${name}/executing`, 200],
    ["owner", `GET /sessions/${name}/pending`, 200],
    ["owner", `GET /sessions/${name}/prompts`, 200],
    ["owner", `GET /sessions/${name}`, 200],
    ["owner", `GET /sessions/${name}/grants`, 200],
    ["owner", `GET /sessions/${name}/events?follow=true`, 200],
    ["owner", `GET /tasks/${task}/events?follow=true`, 200],
    ["owner", "GET /sessions", 200],
    ["owner", "GET /grants", 200],
    ["staff", "GET /inbox", 200],
    ["staff", `GET /inbox/${approval}`, 200],
    ["operator", `GET /inbox/${unknown}`, 200],
    ["operator", "GET /audit", 200],
    ["operator", "GET /audit?tool=refund&search=A1", 200],
    ["operator", "GET /audit?format=csv", 200],
    ["support", "GET /callers", 200],
    ["support", `GET /callers/${name}/sessions`, 200],
    ["support", `GET /callers/${name}/sessions/${name}/messages`, 200],
    ["support", `GET /callers/${name}/tasks/${task}`, 200],
    ["support", `GET /callers/${name}/tasks/${task}/events`, 200],
    ["operator", "GET /audit/readings", 200],
    ["staff", "GET /inbox/events", 200],
    ["staff", `GET /inbox/${handoff}`, 200],
    ["staff", `POST /inbox/${handoff}/claim`, 200, {}],
    ["staff", `POST /inbox/${handoff}/files`, 200, { any: "bytes" }],
    ["staff", `POST /inbox/${handoff}/messages`, 200, { text: "Hello" }],
    ["staff", `POST /inbox/${handoff}/release`, 200],
    ["owner", `POST /sessions/${name}/rename`, 200, { title: "Mine" }],
    ["owner", `DELETE /sessions/${name}/grants/hasty_pay`, 200],
    ["owner", `POST /sessions/${name}/command`, 200, { name: "context" }],
    ["owner", `POST /sessions/${name}/submit`, 400, {}],
    ["owner", `POST /sessions/${name}/cancel-queue`, 200],
    ["owner", `POST /sessions/${name}/prompts/${prompt}`, 200, { result: false }],
    ["owner", `GET /sessions/${name}/events?after=${task}`, 200],
    ["owner", `POST /tasks/${task}/cancel`, 202],
    ["owner", `POST /sessions/${name}/abort`, 200],
    ["staff", `POST /inbox/${approval}`, 200, { preparedHash, approved: false }],
    ["staff", `GET /inbox/${approval}/outcome`, 200],
    ["operator", `POST /inbox/${unknown}`, 200, { outcome: "confirmed" }],
    ["owner", "DELETE /grants/pay", 200],
    ["owner", `DELETE /sessions/${name}`, 200],
  ] as const;

async function send(client: Client, route: string, body?: object) {
  const [method, path] = route.split(" ");
  const response = await client.fetch(path, { method, body: JSON.stringify(body) });
  const type = response.headers.get("content-type");
  if (response.ok && /follow=|inbox\/events/.test(path)) {
    const stream = new EventStream(response);
    const first = await stream.next().finally(() => stream.drop());
    return { status: response.status, type, body: first };
  }
  const text = await response.text();
  return { status: response.status, type, body: type?.includes("json") ? JSON.parse(text) : text };
}

/** Every row of ours. The runtime keeps an empty file for an object that was only asked. */
function rows(app: App) {
  return Object.entries(storedObjects(app.server.disk)).flatMap(([file, tables]) =>
    Object.entries(tables)
      .filter(([table]) => !/^_+(cf|miniflare)_/.test(table))
      .map((table) => [file, ...table]),
  );
}

/** The rows, once the outbox has emptied. */
const settledRows = (app: App) =>
  until(() => {
    const all = rows(app);
    return all.every(([, table, held]) => table !== "outbox" || held.length === 0) && all;
  });

test("every route serves whom it is for, and to others looks as it would for no such thing", async () => {
  const settings = { supportRoles: ["support"] };
  const app = await startApp(settings);
  // The ids of a scene on another server are well formed, and name nothing on this one.
  const [scene, absent] = await Promise.all([busyCaller(app), startApp().then(busyCaller)]);
  const { chat, staff, operator, support, ids, preparedHash } = scene;
  const table = routes(ids, preparedHash);
  const control = routes(absent.ids, preparedHash);
  const before = await settledRows(app);

  const strangers = {
    "another actor": app.person(scene.id, "eve"),
    "another tenant": app.person("other", chat.owner.caller.actorId, ["staff", "operator"]),
  };
  for (const [index, [who, route, , body]] of table.entries()) {
    assertRefused(await send(new Client(app.server.url), route, body), 401, /^unauthorized$/);
    // No role opens an owner's routes, and owning a conversation opens no inbox item.
    const roles = who === "owner" ? ["staff", "operator", "support"] : ["staff", "operator"];
    const boss = app.person(scene.id, "boss", roles);
    const insiders = who === "owner" || who === "support" ? { boss } : { support };
    const owner = who === "owner" ? {} : { owner: chat.owner };
    for (const [name, stranger] of Object.entries({ ...strangers, ...insiders, ...owner })) {
      const answer = await send(stranger, route, body);
      assert.deepEqual(answer, await send(stranger, control[index][1], body), `${name}: ${route}`);
      if (/ \/(tasks|inbox)\/(?!events)|prompts\//.test(route)) assertRefused(answer, 404);
      if (who === "support") assertRefused(answer, 403);
      assert.deepEqual(answer.body.items ?? [], [], `${name}: ${route}`);
    }
  }
  assert.deepEqual(rows(app), before);

  const foreign = app.person("other", "sid", ["support"]);
  for (const [index, [who, route]] of table.entries()) {
    if (who !== "support") continue;
    const answer = await send(foreign, route);
    assert.deepEqual(answer, await send(foreign, control[index][1]), route);
    assert.doesNotMatch(JSON.stringify(answer), new RegExp(ids.name));
  }

  for (const [who, route, status, body] of table) {
    const answer = await send({ owner: chat.owner, staff, operator, support }[who], route, body);
    assert.equal(answer.status, status, route);
    assert.notDeepEqual(answer.body.items ?? answer.body, [], route);
  }
});

test("authorize is asked on every route that shows or moves a task, and can only narrow", async () => {
  const app = await startApp({ hooks: ["authorize"], supportRoles: ["support"] });
  const { id, chat, staff, operator, support, ids, preparedHash } = await busyCaller(app);
  const { name, task, prompt, approval, unknown, handoff } = ids;
  const { owner } = chat;
  assertRefused(await app.person(id, "eve").get(`/tasks/${task}`), 404);
  const before = await settledRows(app);

  const table: [Client, string, string, Json, object?][] = [
    [owner, `GET /tasks/${task}`, "read", 404],
    [owner, `GET /tasks/${task}/events`, "read", 404],
    [owner, `POST /tasks/${task}/cancel`, "cancel", 404],
    [chat, "GET /messages", "read", []],
    [chat, "GET /pending", "read", { pending: null }],
    [chat, "GET /prompts", "input", { prompts: [] }],
    [chat, "GET /events", "read", 404],
    [chat, `GET /events?after=${task}`, "read", 404],
    [chat, `POST /prompts/${prompt}`, "input", 404, { result: true }],
    [chat, "POST /abort", "cancel", 404],
    [chat, "POST /cancel-queue", "cancel", 404],
    [owner, `DELETE /sessions/${name}`, "cancel", 404],
    [staff, "GET /inbox", "read", { items: [] }],
    [staff, `GET /inbox/${approval}`, "read", 404],
    [staff, `POST /inbox/${approval}`, "input", 404, { preparedHash, approved: true }],
    [operator, `POST /inbox/${unknown}`, "input", 404, { outcome: "confirmed" }],
    [operator, "GET /audit", "read", { items: [] }],
    [owner, `GET /tasks/${task}/events?follow=true`, "read", 404],
    [staff, `GET /inbox/${approval}/outcome`, "read", 404],
    [staff, `GET /inbox/${handoff}`, "read", 404],
    [staff, `POST /inbox/${handoff}/claim`, "input", 404, {}],
    [staff, `POST /inbox/${handoff}/files`, "input", 404, { any: "bytes" }],
    [staff, `POST /inbox/${handoff}/messages`, "input", 404, { text: "Hello" }],
    [staff, `POST /inbox/${handoff}/release`, "input", 404],
  ];
  for (const refuse of [() => false, () => "yes", () => Promise.reject(new Error("down"))]) {
    for (const [client, route, refused, expected, body] of table) {
      app.hooks.authorize = ({ operation }) => operation !== refused || refuse();
      const answer = await send(client, route, body);
      assert.deepEqual(answer.status === 200 ? answer.body : answer.status, expected, route);
    }
    app.hooks.authorize = ({ operation }) => operation !== "wake" || refuse();
    await assert.rejects(app.as(owner.caller).settle(unknown, { result: 1 }), { status: 404 });
  }
  assert.deepEqual(rows(app), before);

  app.hooks.authorize = ({ operation }) => operation !== "read";
  assert.deepEqual((await support.get(`/callers/${name}/sessions/${name}/messages`)).body, []);
  assertRefused(await support.get(`/callers/${name}/tasks/${task}`), 404);
  assert.doesNotMatch((await send(operator, "GET /audit?format=csv")).body, /refund/);
  for (const listed of [owner.list("/sessions"), support.list(`/callers/${name}/sessions`)]) {
    assert.deepEqual(
      (await listed).map(({ title }) => title),
      ["", ""],
    );
  }

  const asked: object[] = [];
  app.hooks.authorize = (question) => asked.push(question) > 0;
  const { taskId, ...status } = (await owner.get(`/tasks/${task}`)).body;
  assert.partialDeepStrictEqual(asked, [
    {
      caller: { tenantId: id, actorId: name },
      task: { id: taskId, identity: { tenantId: id, actorId: name }, ...status },
    },
  ]);
});

test("authorize hides one task of a session, from a repeat and from a stream that reaches it", async () => {
  const app = await startApp({ hooks: ["authorize"] });
  const chat = app.chat("First.", "SECRET", "Third.");
  const first = await chat.submit("One");
  await first.all();
  const key = { "idempotency-key": "k" };
  const hidden = await chat.submit("SECRET", {}, key);
  await hidden.all();
  await chat.turn("Three");
  app.hooks.authorize = ({ task }) => task.id !== hidden.taskId;

  assert.deepEqual(
    (await chat.messages()).map(({ content }) => content),
    ["One", "First.", "Three", "Third."],
  );
  const events = await (await chat.events(first.taskId)).all();
  assert.deepEqual(
    dataOf(events, "complete").map(({ response }) => response),
    ["First."],
  );
  assertRefused(await chat.get("/events", { "last-event-id": `${events.at(-1)?.id}` }), 404);
  assertRefused(await chat.post("/submit", { prompt: "SECRET" }, key), 404);
});

test("limit refuses every route before an object wakes, and is never asked about no one", async () => {
  const app = await startApp({ hooks: ["limit"] });
  const { operator } = app.tenant();
  const ids = { name: "n", task: "t", prompt: "p", approval: "a", unknown: "u", handoff: "h" };
  for (const [limit, status] of [
    [() => false, 429],
    [() => ({ success: false }), 429],
    [() => undefined, 500],
    [() => Promise.reject(new Error("down")), 500],
  ] as const) {
    app.hooks.limit = limit;
    for (const [, route, , body] of routes(ids, "")) {
      assertRefused(await send(operator, route, body), status);
    }
  }
  assert.deepEqual(storedObjects(app.server.disk), {});

  const asked: object[] = [];
  app.hooks.limit = (question) => ({ success: asked.push(question) > 0 });
  assertRefused(await new Client(app.server.url).get("/inbox"), 401);
  assert.equal((await operator.get("/health")).status, 200);
  assert.equal((await operator.get("/inbox")).status, 200);
  assert.deepEqual(asked, [{ caller: operator.caller, url: `${app.server.url}/inbox` }]);
});
