import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, bearer, Client, results, startApp, toolCalls } from "../support/app.ts";
import { storedObjects } from "../support/disk.ts";

const READS = ["/messages", "/context", "/executing", "/pending", "/prompts", "/events"];
const WRITES = ["/submit", "/command", "/abort", "/cancel-queue", "/prompts/1"];
const SITE = "https://shop.example";

const app = await startApp({ allowedOrigins: [`${SITE}/`], publicUrl: "https://agent.example" });

async function assertEveryRouteRefuses(client: Client, status: number, why: RegExp) {
  for (const path of READS) assertRefused(await client.get(path), status, why);
  const body = { prompt: "Hi", name: "clear", result: true };
  for (const path of WRITES) assertRefused(await client.post(path, body), status, why);
}

test("admission refuses all but its token, before any object wakes", async () => {
  const { server } = await startApp({ admission: { token: "let-me-in\n" } });
  const using = (authorization: string) => new Client(server.url, { headers: { authorization } });
  for (const wrong of [
    "",
    "Bearer",
    "let-me-in",
    "Basic let-me-in",
    "Bearer let-me-i",
    "Bearer let-me-in2",
    "Bearer LET-ME-IN",
    "Bearer \xe9",
  ]) {
    await assertEveryRouteRefuses(using(wrong), 401, /^unauthorized$/);
  }
  assertRefused(await using("").get("/nope"), 401);
  assert.equal((await new Client(server.url).get("/health")).status, 200);
  assert.deepEqual(storedObjects(server.disk), {});

  for (const scheme of ["Bearer", "bearer", "BEARER "]) {
    assert.equal(await using(`${scheme} let-me-in`).executing(), false);
  }
});

test("authenticate refuses no one, a throw and a malformed caller, before any object wakes", async () => {
  const { server, reported } = await startApp();
  for (const token of [
    undefined,
    "false",
    "not JSON",
    "{}",
    '{"tenantId":1,"actorId":2}',
    bearer("", "a"),
    bearer("t", "a".repeat(513)),
    bearer("t", "\ud800"),
  ]) {
    await assertEveryRouteRefuses(new Client(server.url, { token }), 401, /^unauthorized$/);
  }
  await reported(/Reported: SyntaxError/);
  assert.deepEqual(storedObjects(server.disk), {});
});

test("an admission that cannot work serves nothing, and names the remedy", async () => {
  const { server, deploy } = await startApp({ admission: { open: true, openReason: "a demo" } });
  assert.equal(await new Client(server.url).executing(), false);
  for (const [admission, remedy] of [
    [{}, /secret put/],
    [{ token: " \n" }, /secret put/],
    [{ open: true, openReason: " " }, /openReason/],
    [{ open: true, openReason: "a demo", token: "undefined" }, /remove one/],
  ] as const) {
    await deploy({ admission });
    await assertEveryRouteRefuses(new Client(server.url, { token: "undefined" }), 500, remedy);
  }
});

test("the single user keeps their sessions when the token changes, and holds every role", async () => {
  const single = await startApp({ admission: { token: "old" } });
  const chat = single.chat(toolCalls({ name: "pay", args: { cents: 5 } }), "Paid.");
  chat.rule = () => ({ role: "staff" });
  const stream = await chat.submit("Pay", { receivePrompts: true });
  await chat.answer((await stream.until("permission_request")).data.id, { result: true });
  assert.deepEqual(results(await stream.all()), ["success"]);

  await single.deploy({ admission: { token: "new" } });
  assertRefused(await chat.get("/messages"), 401);
  assert.equal((await chat.get("/messages", { authorization: "Bearer new" })).body.length, 4);
});

test("a session that was never used reads as empty, and stores nothing", async () => {
  const fresh = await startApp();
  const chat = fresh.chat();
  assert.deepEqual(await Promise.all(READS.map(async (path) => (await chat.get(path)).body)), [
    [],
    { maxTokens: 128_000, usedTokens: 0, usedPercentage: 0, remainingPercentage: 100 },
    { executing: false },
    { pending: null },
    { prompts: [] },
    undefined,
  ]);
  for (const path of ["/abort", "/cancel-queue"])
    assert.deepEqual((await chat.post(path)).body, { ok: true });
  for (const name of ["help", "clear", "compact", "context", "echo"]) {
    assert.equal((await chat.command(name)).success, true);
  }
  assertRefused(await chat.post("/command", { name: "nope" }), 404);
  const tables = () => Object.values(storedObjects(fresh.server.disk)).flatMap(Object.keys);
  assert.deepEqual(tables(), []);

  await chat.carriesOn();
  assert.notDeepEqual(tables(), []);
});

test("another caller's session, prompt, task and cursor look nonexistent", async () => {
  const chat = app.chat(toolCalls({ name: "pay", args: { cents: 5 } }), "Paid.");
  chat.rule = () => "caller";
  const { id: owner } = chat.script;
  const key = { "idempotency-key": "shared" };
  const stream = await chat.submit("Pay", { receivePrompts: true }, key);
  const prompt = (await stream.until("permission_request")).data.id;
  await chat.post("/submit", { prompt: "Queued", queue: true });

  for (const [token, session] of [
    [bearer("acme", "neighbour", ["staff", "operator"]), owner],
    [bearer("rival", owner), owner],
    [bearer("acme", owner), "another session"],
    [bearer("acm", `e${owner}`), owner],
    [bearer("acme", owner + owner.slice(0, 1)), owner.slice(1)],
  ]) {
    const other = new Client(app.server.url, { token, session });
    const assertBlind = async () => {
      assert.deepEqual([await other.executing(), await other.prompts()], [false, []]);
      assert.deepEqual((await other.get("/pending")).body, { pending: null });
      assertRefused(await other.answer(prompt, { result: true }), 404);
      for (const cursor of [stream.lastId, stream.taskId])
        assertRefused(await other.get(`/events?after=${cursor}`), 409);
      for (const path of ["/abort", "/cancel-queue"]) await other.post(path);
    };
    await assertBlind();
    assert.deepEqual(await other.messages(), []);
    const script = app.model.script("Yours.");
    const own = await (
      await other.submit(script.id, { tenantId: "acme", actorId: owner }, key)
    ).all();
    assert.equal(own.at(-1)?.data.response, "Yours.");
    assert.equal(script.requests[0]?.body.messages.length, 2);
    await assertBlind();
  }

  assert.deepEqual([chat.runs, (await chat.get("/pending")).body], [[], { pending: "Queued" }]);
  await chat.post("/cancel-queue");
  await chat.answer(prompt, { result: true });
  assert.deepEqual(results(await stream.all()), ["success"]);
});

test("a foreign Origin gets 403 on every route", async () => {
  const token = bearer("acme", "browser");
  for (const origin of [
    "https://other.example",
    "null",
    `${SITE}.other.example`,
    "http://shop.example",
  ]) {
    const client = new Client(app.server.url, { token, headers: { origin } });
    await assertEveryRouteRefuses(client, 403, /allowedOrigins/);
    assertRefused(await client.get("/health"), 403);
    const headers = { "access-control-request-method": "POST" };
    const preflight = await client.fetch("/submit", { method: "OPTIONS", headers });
    assert.deepEqual(
      [preflight.status, preflight.headers.get("access-control-allow-origin")],
      [403, null],
    );
  }
  for (const origin of [app.server.url, "https://agent.example"]) {
    assert.equal(
      await new Client(app.server.url, { token, headers: { origin } }).executing(),
      false,
    );
  }
});

test("an allowed Origin may preflight, stream and read refusals", async () => {
  const chat = app.chat("Hello.");
  const origin = { origin: SITE };
  const page = new Client(app.server.url, { headers: origin });
  const asked = "authorization,content-type,idempotency-key,last-event-id";
  const preflight = await page.fetch("/submit", {
    method: "OPTIONS",
    headers: { "access-control-request-method": "POST", "access-control-request-headers": asked },
  });
  assert.equal(preflight.status, 204);
  assert.equal(preflight.headers.get("access-control-allow-headers"), asked);
  assert.match(preflight.headers.get("access-control-allow-methods") ?? "", /POST/);

  const stream = await chat.submit("Hi", {}, origin);
  assert.equal((await stream.all()).at(-1)?.event, "complete");
  assert.match(
    stream.response.headers.get("access-control-expose-headers") ?? "",
    /x-task-id.*retry-after/i,
  );
  for (const { headers } of [
    preflight,
    stream.response,
    await page.get("/messages"),
    await chat.get("/events", origin),
  ]) {
    assert.equal(headers.get("access-control-allow-origin"), SITE);
    assert.match(headers.get("vary") ?? "", /origin/i);
  }
});

test("basePath moves every route, and bindings renames the object", async () => {
  const moved = await startApp({ basePath: "/api/café/", bindings: { session: "CHATS" } });
  await moved.chat().carriesOn();
  const client = new Client(moved.server.url, { token: bearer("acme", "a") });
  for (const path of ["/api/café/health", "/api/café/messages"])
    assert.equal((await client.get(path)).status, 200);
  for (const path of ["/health", "/messages", "/api/messages", "/api/cafés/messages", "/"]) {
    assertRefused(await client.get(path), 404);
  }

  await moved.deploy({ bindings: { session: "UNBOUND" } });
  assertRefused(await client.get("/api/café/messages"), 500, /UNBOUND.*durable_objects/);
});
