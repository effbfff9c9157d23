// `stayline/client`, on the routes that do not stream.

import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient, StaylineError } from "stayline/client";
import { dataOf, hang, names, results, STAFF, startApp, toolCalls, until } from "../support/app.ts";
import { bundle } from "../support/bundle.ts";
import { cutAt, lost, network, replaced } from "../support/network.ts";
import { clientOf, collect, reach } from "../support/typed.ts";

const app = await startApp({ basePath: "/agent" });
const pay = (cents: number) => ({ name: "pay", args: { cents } });

test("it bundles for a browser, with no wasm and no Node", async () => {
  const entry = new URL(import.meta.resolve("stayline/client"));
  const modules = await bundle(entry, { conditions: ["browser"], external: [], minify: true });
  assert.deepEqual(
    modules.map(({ name }) => name),
    ["worker.js"],
  );
  const code = Buffer.from(modules[0].contents).toString();
  assert.doesNotMatch(code, /WebAssembly|wasm|\bprocess\.|\bBuffer\b/);
  assert(code.length < 22_000, `${code.length} bytes`);
});

test("an answer that stalls part-way is asked for again", async () => {
  const { fetch, requests } = network(cutAt(1, "stall"));
  const client = clientOf(app.chat().owner, {
    // Only the body may go silent: a slow server must not cost a try.
    fetch: (url, init) => fetch(url, { ...init, signal: null }),
    retry: { silenceMs: 500 },
  });
  assert.deepEqual(await client.session().messages(), []);
  assert.equal(requests.length, 2);
});

test("permissions and asks are answered, and grants are listed and revoked", async () => {
  const chat = app.tenant().customer("caller");
  const ask = { name: "ask_user", args: { question: "Why?" } };
  chat.script.reply(toolCalls(pay(1)), toolCalls(ask), toolCalls(pay(2)), "Done.");
  const client = clientOf(chat.owner);
  const session = client.session();
  const { events } = await session.submit("Pay");
  const { data } = await reach(events, "permission_request");
  assert.deepEqual(await session.prompts(), [{ type: "permission_request", event: data }]);
  await session.answer(data.id, false);
  await assert.rejects(session.answer(data.id, true), { status: 404, code: "prompt_not_open" });
  const asked = await reach(events, "ask_request");
  await session.answer(asked.data.id, { type: "answer", text: "Because" });
  assert.equal((await reach(events, "tool_end")).data.toolResultData, "Because");
  await session.answer((await reach(events, "permission_request")).data.id, "allow-project");
  assert.deepEqual(results(await collect(events)), ["success"]);
  assert.deepEqual(
    chat.runs.map(({ input }) => input.cents),
    [2],
  );

  assert.equal((await client.grants.page()).items[0].toolName, "pay");
  await client.grants.revoke("pay");
  assert.deepEqual(await collect(client.grants.all()), []);
});

test("a session is read, commanded, stopped and deleted, whatever its name", async () => {
  const client = clientOf(app.chat("Hello.", hang()).owner);
  const session = client.session("a/b ?#é");
  const { taskId, events } = await session.submit("Hi", { idempotencyKey: "mine" });
  await collect(events);
  assert.equal((await session.submit("Hi", { idempotencyKey: "mine" })).taskId, taskId);
  const [last] = await session.messages({ limit: 1 });
  const [first] = await session.messages({ before: last.id });
  assert.deepEqual([first.content, last.content], ["Hi", "Hello."]);
  assert.equal((await session.context()).maxTokens, 128_000);
  assert.equal((await session.command("echo", "back")).message, "back");
  assert.equal((await collect(client.tasks.events(taskId))).at(-1)?.data.state, "completed");

  const running = await session.submit("Hang");
  const queued = await session.submit("Next", { queue: true, follow: true });
  assert.deepEqual([await session.executing(), await session.pending()], [true, "Next"]);
  await session.cancelQueue();
  assert.deepEqual(names(await collect(queued.events)), ["interrupted"]);
  await session.abort();
  assert.equal(dataOf(await collect(running.events), "interrupted").length, 1);

  assert.equal(
    (await until(async () => (await client.sessions.page()).items[0])).name,
    session.name,
  );
  await session.delete();
  assert.deepEqual(await session.messages(), []);
  await assert.rejects(collect(session.follow(taskId)), { status: 409, code: "unknown_cursor" });
});

test("a name that a URL would drop is refused before any request", async () => {
  const { fetch, requests } = network();
  const client = clientOf(app.chat().owner, { fetch });
  for (const name of ["", ".", ".."]) await assert.rejects(client.session(name).abort(), TypeError);
  assert.deepEqual(requests, []);
});

test("the inbox and the audit are worked page by page", async () => {
  const tenant = app.tenant();
  const chat = tenant.customer(STAFF);
  chat.script.reply(toolCalls(...[1, 2, 3, 4, 5].map(pay))).otherwise(() => "Noted.");
  await collect((await clientOf(chat.owner).session().submit("Pay all")).events);
  await tenant.staff.listed("/inbox", 5);
  const { inbox } = clientOf(tenant.staff);
  const items = await collect(inbox.all({ limit: 2 }));
  const { next } = await inbox.page({ limit: 2 });
  assert.deepEqual((await inbox.page({ cursor: next })).items, items.slice(2));
  assert.equal((await inbox.get(items[0].id)).messages[0].content, "Pay all");
  const stale = inbox.decide(items[0].id, { preparedHash: "stale", approved: true });
  await assert.rejects(stale, { status: 409, code: "conflict" });

  for await (const { id, preparedHash } of inbox.all({ limit: 2 })) {
    await inbox.decide(id, { preparedHash, approved: true });
  }
  await until(async () => {
    const rows = await collect(clientOf(tenant.operator).audit.all({ limit: 2 }));
    return rows.filter(({ outcome }) => outcome === "confirmed").length === 5;
  });
  assert.equal(chat.runs.length, 5);
});

test("a refusal is an error with its status and code, and is not retried", async () => {
  const { fetch, requests } = network();
  const stranger = createClient({ url: `${app.server.url}/agent/`, fetch });
  const error = await stranger
    .session()
    .submit("Hi")
    .catch((thrown) => thrown);
  assert(error instanceof StaylineError);
  assert.deepEqual([error.status, error.code, requests.length], [401, "unauthorized", 1]);
});

test("a page that is not the agent's is an error too", async () => {
  const page = (status: number) => replaced("<h1>Sign in</h1>", status);
  const { fetch } = network(page(200), page(200), page(200), page(403));
  const session = clientOf(app.chat("Hello.").owner, { fetch }).session();
  const unexpected = { status: 200, code: "unexpected_response" };
  await assert.rejects(session.messages(), unexpected);
  await assert.rejects(collect(session.events()), unexpected);
  await assert.rejects(session.submit("Hi"), unexpected);
  await assert.rejects(session.messages(), { ...unexpected, status: 403 });
});

test("a read is retried, and what could happen twice is not", async () => {
  const { fetch, requests } = network(lost, lost);
  const session = clientOf(app.chat().owner, { fetch }).session();
  await assert.rejects(session.abort(), { status: 0, code: "network" });
  assert.deepEqual([await session.executing(), requests.length], [false, 3]);
});

test("a token is asked for on each try, and a cookie needs none", async () => {
  const { owner } = app.chat();
  const tokens = [owner.access.token, "expired"];
  const renewing = clientOf(owner, { token: async () => tokens.pop(), fetch: network(lost).fetch });
  assert.deepEqual([await renewing.session().executing(), tokens], [false, []]);

  const { fetch, requests } = network();
  const browser = createClient({ url: owner.url, credentials: "include", fetch });
  await assert.rejects(browser.session().executing(), { status: 401 });
  const [{ credentials, headers }] = requests;
  assert.deepEqual([credentials, new Headers(headers).has("authorization")], ["include", false]);
});

test("a caller learns who it is, and anyone where the routes are", async () => {
  const { id: tenantId, staff, operator } = app.tenant();
  const served = { isSupport: false, servesMcp: false, servesA2a: false, hasUsage: false };
  assert.deepEqual(await Promise.all([staff, operator].map((it) => clientOf(it).me())), [
    { tenantId, actorId: "sam", roles: ["staff"], isOperator: false, ...served },
    { tenantId, actorId: "olga", roles: ["operator"], isOperator: true, ...served },
  ]);
  await assert.rejects(createClient({ url: staff.url }).me(), { status: 401 });
  const told = await fetch(`${app.server.url}/.well-known/stayline`);
  assert.deepEqual(await told.json(), { basePath: "/agent" });
});

test("an outcome that is settled late shows in the history and the timeline", async () => {
  const { customer, operator } = app.tenant();
  const chat = customer();
  chat.act = () => ({ crash: "lost" });
  chat.script.reply(toolCalls({ ...pay(1), id: "c1" })).otherwise(() => "Noted.");
  const client = clientOf(chat.owner);
  const session = client.session();
  const taskIds: string[] = [];
  // Enough that the late outcome is read apart from the start of its task.
  for (let turn = 0; turn < 20; turn++) {
    const { taskId, events } = await session.submit("Pay");
    await collect(events);
    taskIds.push(taskId);
  }
  const { id, actionId } = await operator.item();
  await clientOf(operator).inbox.decide(id, { outcome: "confirmed" });
  await until(async () => !(await session.executing()));

  const messages = await session.messages();
  const asked = messages.filter(({ role }) => role === "user");
  assert.deepEqual(
    asked.map(({ taskId }) => taskId),
    taskIds,
  );
  const call = { taskId: taskIds[0], toolCallId: "c1", actionId, name: "pay" };
  assert.partialDeepStrictEqual(messages[2], { role: "tool", outcome: "unknown", ...call });
  assert.partialDeepStrictEqual(await session.messages({ limit: 2 }), [
    { role: "system", outcome: "confirmed", ...call },
    { role: "assistant", content: "Noted." },
  ]);
  const timeline = await collect(client.tasks.events(taskIds[0]));
  assert.deepEqual(
    timeline.flatMap(({ data }) => data.outcome ?? []),
    ["unknown", "confirmed"],
  );
});
