import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, type Person, results, STAFF, startApp, until } from "../support/app.ts";
import { onlyOnWorkerd } from "../support/hosts.ts";

const app = await startApp({ tap: true, limits: { watchdogMs: 200 } });

/** Fails each call to the directories whose names begin so, until `end`. */
function outage(prefix: string) {
  const state = { failed: 0, end: () => Object.assign(app.hooks, { directory() {} }) };
  app.hooks.directory = ({ name }) => {
    if (!name.startsWith(prefix)) return;
    state.failed++;
    throw new Error("down");
  };
  return state;
}

/** Records what sessions send to a tenant's directories from now on. */
function capture(tenantId: string) {
  const deliveries: { name: string; call: string }[] = [];
  app.hooks.directory = (it) => it.name.endsWith(tenantId) && deliveries.push(it);
  return deliveries;
}

test("a tenant's directory that is down, even across a kill, stops no chat and ends up right", async () => {
  const { staff, operator, customer } = app.tenant();
  const chat = customer(STAFF);
  const down = outage("tenant:");
  const withdrawn = await chat.call("refund", { order: "A1", cents: 1 });
  await chat.owner.post(`/tasks/${withdrawn.taskId}/cancel`);
  const { taskId } = await chat.call("refund", { order: "B2", cents: 2 });
  await chat.carriesOn();
  assertRefused(await staff.get("/inbox"), 503);
  await app.deploy();
  down.end();

  await operator.listed("/audit", 2);
  await operator.audited("canceled");
  assert.equal((await staff.item()).taskId, taskId);
  assert.equal((await chat.owner.listed("/sessions", 1))[0].name, chat.script.id);
});

test("a caller's directory that is down holds up no other, and its grants are not assumed", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer("caller");
  const down = outage("caller:");
  const stream = await chat.begin([{ name: "pay", args: { cents: 1 } }], { receivePrompts: true });
  const { id } = (await stream.until("permission_request")).data;
  assertRefused(await chat.answer(id, { result: "allow-project" }), 409);
  assert.equal((await chat.answer(id, { result: true })).status, 200);
  assert.deepEqual(results(await stream.all()), ["success"]);

  chat.rule = () => STAFF;
  await chat.call("pay", { cents: 2 });
  assert.equal((await staff.item()).toolArgs.cents, 2);
  down.end();
  await chat.owner.listed("/sessions", 1);
  assert.deepEqual(await chat.owner.list("/grants"), []);
});

test("a write waits for its subject's directory, and a release is not lost", async () => {
  const { customer } = app.tenant();
  const [chat, next] = [customer(), customer()];
  const args = { order: "A1", cents: 1 };
  const tools = chat.holdTools();
  let down = outage("subject:");
  const turn = chat.call("refund", args);
  await until(() => down.failed);
  assert.deepEqual(chat.runs, []);
  down.end();
  await tools.reached();

  down = outage("subject:");
  tools.release();
  assert.deepEqual(results((await turn).events), ["success"]);
  await until(() => down.failed);
  down.end();
  await until(async () => results((await next.call("refund", args)).events)[0] === "success", {
    everyMs: 200,
  });
  assert.deepEqual([chat.runs.length, next.runs.length], [1, 1]);
});

test("a plain later turn touches no directory", async () => {
  const { id, customer } = app.tenant();
  const chat = customer();
  await chat.call("look", { order: "A1" });
  await chat.owner.listed("/sessions", 1);
  const deliveries = capture(id);
  await chat.call("look", { order: "A1" });
  assert.deepEqual(deliveries, []);
});

test("deliveries that come twice, or in any order, give the same lists", async () => {
  const { id, staff, operator, customer } = app.tenant();
  const chat = customer(STAFF);
  const deliveries = capture(id);
  for (const [order, approved] of [
    ["paid", true],
    ["denied", false],
  ] as const) {
    const { taskId } = await chat.call("refund", { order, cents: 1 });
    await staff.decide(await staff.item(), approved);
    await chat.owner.reaches(taskId, "completed");
  }
  await chat.call("refund", { order: "open", cents: 1 });
  await chat.call("look", { order: "A1" }, chat.owner.session("gone"));
  await chat.owner.listed("/sessions", 2);
  await chat.owner.session("gone").delete();
  await Promise.all([operator.audited("confirmed"), staff.item()]);
  const sent = deliveries.splice(0).filter(({ name }) => !name.startsWith("subject:"));

  const lists = (tenantId: string) => {
    const boss = app.person(tenantId, "boss", ["staff", "operator"]);
    // `/sessions` also asks each session, and the other tenants have none.
    const own = sent.find(({ name }) => name.startsWith("caller:"))?.name.replace(id, tenantId);
    const listed = app.backstage("replay", own, ['{"Sessions":{"limit":50}}']);
    const sessions = listed.then(([{ items }]) => items);
    return Promise.all([boss.list("/inbox"), boss.list("/audit", 1), sessions]);
  };
  const expected = await lists(id);
  assert.deepEqual(
    expected.map(({ length }) => length),
    [1, 3, 1],
  );
  assert.deepEqual(
    expected[1].map(({ toolArgs }) => toolArgs.order),
    ["open", "denied", "paid"],
  );

  // A tenant that has heard nothing yet takes the place of a directory that heard them so.
  const odd = (_: unknown, index: number) => index % 2;
  for (const [tenantId, order] of [
    [id, sent.toReversed()],
    ["twice", sent.flatMap((it) => [it, it])],
    ["backwards", sent.toReversed()],
    ["shuffled", [...sent.filter(odd), ...sent.filter((it, index) => !odd(it, index))]],
  ] as const) {
    for (const { name, call } of order) {
      await app.backstage("replay", name.replace(id, tenantId), [call.replaceAll(id, tenantId)]);
    }
    assert.deepEqual(await lists(tenantId), expected, tenantId);
  }
});

test("an inbox of 10,000 items pages at a flat cost, and hides no role's items", async (t) => {
  const { id, staff, operator, customer } = app.tenant();
  const chat = customer(STAFF, ["staff"]);
  const deliveries = capture(id);
  const { taskId } = await chat.call("refund", { order: "A1", cents: 1 });
  await staff.item();
  const template = deliveries.find(({ call }) => call.includes(taskId) && call.includes("staff"));
  assert(template);

  const key = taskId.split("_")[1];
  let size = 1;
  async function growTo(target: number) {
    while (size < target) {
      const calls = Array.from({ length: Math.min(500, target - size) }, () =>
        template?.call.replaceAll(key, key.slice(0, -8) + `${size++}`.padStart(8, "0")),
      );
      await app.backstage("replay", template?.name, calls);
    }
  }
  async function cost(person: Person, path: string, count: number) {
    const rowsRead = () => app.backstage("rowsRead", "Directory", template?.name);
    const before = await rowsRead();
    const { body } = await person.get(path);
    assert.equal(body.items.length, count);
    return (await rowsRead()) - before;
  }
  const manager = app.person(id, "mia", ["manager"]);
  const costs = async () => {
    let cursor = "";
    for (let seen = 200; seen < size - 50; seen += 200) {
      cursor = (await staff.get(`/inbox?limit=200&cursor=${cursor}`)).body.next;
    }
    return {
      first: await cost(staff, "/inbox?limit=50", 50),
      deep: await cost(staff, `/inbox?limit=50&cursor=${cursor}`, 50),
      otherRole: await cost(manager, "/inbox?limit=50", 1),
      requester: await cost(chat.owner, "/inbox?limit=50", 0),
      audit: await cost(operator, "/audit?limit=50", 50),
    };
  };

  await customer({ role: "manager" }).call("refund", { order: "B2", cents: 1 });
  await manager.item();
  await growTo(2000);
  const small = await costs();
  await growTo(10_000);
  const large = await costs();

  const all = await app.person(id, "boss", ["staff", "manager"]).list("/inbox");
  assert.deepEqual([new Set(all.map((item) => item.id)).size, all.length], [10_001, 10_001]);
  assert.equal(all.at(-1).role, "manager");
  // The requester may decide none of its own 10,000, and still gets to the one behind them.
  const { actorId } = chat.owner.caller;
  assert.deepEqual(await app.person(id, actorId, ["staff", "manager"]).list("/inbox"), [
    all.at(-1),
  ]);
  await t.test("the rows read", onlyOnWorkerd("only workerd counts them"), () => {
    t.diagnostic(
      `Rows read at 2,000 items: ${JSON.stringify(small)}; at 10,000: ${JSON.stringify(large)}`,
    );
    assert(small.first >= 50);
    assert.deepEqual(large, small);
  });
});
