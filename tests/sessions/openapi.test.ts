import assert from "node:assert/strict";
import { test } from "node:test";
import { Validator } from "@seriousme/openapi-schema-validator";
import {
  assertRefused,
  Client,
  cut,
  hang,
  httpError,
  type Json,
  reasoning,
  STAFF,
  startApp,
  toolCalls,
  until,
} from "../support/app.ts";
import { Contract } from "../support/contract.ts";
import { clientOf, collect, reach } from "../support/typed.ts";

const app = await startApp({
  hooks: ["onEvent"],
  moreTools: true,
  usage: true,
  supportRoles: ["staff"],
  limits: { streamMs: 1000 },
});
const reader = app.person("acme", "reader");
const { body: document } = await reader.get("/openapi.json");

test("the document is valid OpenAPI 3.1, with no dangling reference", async () => {
  const validator = new Validator();
  assert.deepEqual(await validator.validate(structuredClone(document)), { valid: true });
  assert.equal(validator.version, "3.1");
  assert.doesNotThrow(() => validator.resolveRefs());
});

test("it needs credentials, and takes only GET", async () => {
  assertRefused(await new Client(app.server.url).get("/openapi.json"), 401);
  assertRefused(await reader.post("/openapi.json"), 405);
});

test("its server follows basePath and publicUrl", async () => {
  assert.deepEqual(document.servers, [{ url: "/" }]);
  const moved = await startApp({ basePath: "/api/agent" });
  const servers = async (): Promise<Json> =>
    (await moved.person("acme", "reader").get("/openapi.json")).body.servers;
  assert.deepEqual(await servers(), [{ url: "/api/agent" }]);
  await moved.deploy({ publicUrl: "https://shop.example" });
  assert.deepEqual(await servers(), [{ url: "https://shop.example/api/agent" }]);
});

test("a missing, extra or mistyped field does not fit", () => {
  const [contract, grant] = [new Contract(document), { $ref: "#/components/schemas/Grant" }];
  const sound = { toolName: "pay", createdAt: 1 };
  contract.assertFits(grant, sound);
  for (const wrong of [{ toolName: "pay" }, { ...sound, more: 1 }, { ...sound, createdAt: "1" }]) {
    assert.throws(() => contract.assertFits(grant, wrong), /does not fit/);
  }
});

test("every response and event that it describes comes from workerd, and fits", async () => {
  const contract = new Contract(document);
  const { fetch } = contract;
  const hooked: Json[] = [];
  app.hooks.onEvent = ({ event }) => hooked.push(event);
  const tenant = app.tenant();
  const chat = tenant.customer("caller");
  const [client, staff, operator] = [chat.owner, tenant.staff, tenant.operator].map((person) =>
    clientOf(person, { fetch }),
  );
  const session = client.session("tour");
  const pay = (cents: number) => toolCalls({ name: "pay", args: { cents } });
  await fetch(`${app.server.url}/health`);
  await client.me();

  const ask = toolCalls({ name: "ask_user", args: { question: "Which?", options: ["a"] } });
  chat.script.reply([reasoning("Hm."), "Half", cut()], ask, pay(1), "Paid.");
  const file = await session.upload(new File(["A note"], "note.txt"));
  await session.download(file.id);
  const first = await session.submit("Pay", { follow: true, files: [file] });
  const asked = await reach(first.events, "ask_request");
  await session.prompts();
  await session.answer(asked.data.id, { type: "answer", values: ["a"] });
  const permission = await reach(first.events, "permission_request");
  await session.prompts();
  await session.answer(permission.data.id, "allow-project");
  await collect(first.events);
  await collect(session.events({ after: first.taskId }));
  assert.equal((await client.grants.page()).items.length, 1);
  await client.grants.revoke("pay");

  chat.rule = () => ({ ...STAFF, summary: "A large one" });
  chat.act = () => ({ crash: "lost" });
  chat.script.reply(pay(2)).otherwise(() => "Noted.");
  const second = await session.submit("Pay more", { follow: true });
  const { id, preparedHash } = await until(async () => (await staff.inbox.page()).items[0]);
  await staff.inbox.get(id);
  await staff.inbox.decide(id, { preparedHash, approved: true, reason: "Fine" });
  await staff.inbox.outcome(id);
  const unknown = await until(async () => (await operator.inbox.page()).items[0]);
  await operator.inbox.decide(unknown.id, { outcome: "confirmed", result: { paid: 2 } });
  await collect(second.events);
  await until(async () => (await operator.audit.page({ limit: 1 })).items[0]?.settlements[1]);
  await assert.rejects(staff.audit.page(), { status: 403 });
  await chat.idle();

  chat.rule = () => ["caller", { role: "staff", count: 2 }];
  chat.quotas = () => [{ key: "all", amount: 2, max: 1, windowMs: 60_000, over: STAFF }];
  chat.script.reply(
    toolCalls({ name: "payout", args: { order: "9", cents: 2 } }),
    "Staff will look.",
  );
  const third = await session.submit("Pay out");
  await session.amend((await reach(third.events, "permission_request")).data.id, { cents: 1 });
  await collect(third.events);
  const step = await until(async () => (await staff.inbox.page()).items[0]);
  for (const actorId of ["sam", "sue"]) {
    const approver = clientOf(app.person(chat.owner.caller.tenantId, actorId, ["staff"]), {
      fetch,
    });
    chat.script.otherwise(() => "Done.");
    await approver.inbox.decide(step.id, { preparedHash: step.preparedHash, approved: true });
  }
  assert.equal((await operator.meters.page()).items.length, 1);
  assert.equal((await operator.usage({ by: "caller" }).page()).items.length, 1);
  await Promise.all([operator.usage().page(), operator.audit.page()]);
  await chat.owner.reaches(third.taskId, "completed");

  const other = client.session("other");
  chat.script.reply(httpError(401), ["So", hang()]);
  await collect((await other.submit("Fail")).events);
  const running = await other.submit("Hang");
  const queued = await other.submit("Next", { queue: true });
  await Promise.all([other.pending(), other.executing(), client.tasks.get(queued.taskId)]);
  await client.tasks.cancel(queued.taskId);
  await other.cancelQueue();
  await other.abort();
  await collect(running.events);
  await Promise.all([session.messages({ limit: 50 }), other.messages(), other.pending()]);
  await Promise.all([session.context(), session.command("help"), client.sessions.page()]);
  await other.delete();

  const desk = client.session("desk");
  chat.rule = () => "caller";
  chat.act = () => ({ handOff: { ...STAFF, summary: "Help" } });
  chat.script.reply(pay(3));
  const handed = await desk.submit("A person, please");
  await desk.answer((await reach(handed.events, "permission_request")).data.id, "allow-session");
  await collect(handed.events);
  const { id: handoff } = await until(async () => (await staff.inbox.page()).items[0]);
  const [following, changes] = [
    desk.events({ follow: true, deltas: false }),
    staff.inbox.changes(),
  ];
  await Promise.all([following.next(), changes.next()]);
  await staff.inbox.claim(handoff, { name: "Sam" });
  await staff.inbox.say(handoff, "Hello", { files: [new Blob(["A note"])] });
  await Promise.all([reach(following, "message"), staff.inbox.get(handoff, { limit: 5 })]);
  await Promise.all([desk.get(), desk.rename("Help"), desk.grants.page(), client.sessions.page()]);
  await Promise.all([desk.grants.revoke("pay"), staff.inbox.release(handoff)]);

  const { actorId } = chat.owner.caller;
  await Promise.all([staff.callers.find(actorId).page(), staff.callers.sessions(actorId).page()]);
  await staff.callers.messages(actorId, "desk", { limit: 5 });
  await staff.callers.task(actorId, handed.taskId);
  await collect(staff.callers.events(actorId, handed.taskId));
  await Promise.all([operator.audit.readings.page(), operator.audit.where({ tool: "pay" }).csv()]);
  for (const [prefix, { access }] of [
    ["", chat.owner],
    [`/callers/${actorId}`, tenant.staff],
  ] as const) {
    await fetch(`${app.server.url}${prefix}/tasks/${first.taskId}/events?after=9999`, {
      headers: { authorization: `Bearer ${access.token}` },
    });
  }

  await contract.held();
  const events = document.components.schemas.SessionEvent.oneOf.map(
    ({ properties }: Json) => properties.event.const,
  );
  const unseen = [...contract.responses, ...events].filter((name) => !contract.seen.has(name));
  assert.deepEqual(unseen, []);
  await until(() => new Set(hooked.map(({ type }) => type)).size === 8);
  for (const event of hooked) contract.assertFits(document.components.schemas.AgentEvent, event);
});
