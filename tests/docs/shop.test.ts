// The example as `scripts/dev` serves it, from its own wrangler.toml.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  answerOf,
  assertRefused,
  Client,
  dataOf,
  Person,
  results,
  startModel,
  until,
} from "../support/app.ts";
import { shop } from "../support/model/shop.ts";
import { wranglerDev } from "../support/wrangler.ts";

const model = await startModel(shop);
after(() => model.stop());
const server = await wranglerDev({
  config: join(import.meta.dirname, "../../wrangler.toml"),
  vars: {
    MODEL_URL: model.url,
    MODEL: "scripted",
    TOKEN: "customer",
    STAFF_TOKEN: "staff",
    COLLEAGUE_TOKEN: "colleague",
    MANAGER_TOKEN: "manager",
    OPERATOR_TOKEN: "operator",
  },
});
after(() => server.stop());

const PEOPLE = ["customer", "staff", "colleague", "manager", "operator"];
const [customer, staff, colleague, manager, operator] = PEOPLE.map(
  (actorId) => new Person(server.url, { tenantId: "shop", actorId }, { token: actorId }),
);
const ledger = async (order: string) =>
  (await operator.get("/payments")).body.ledger.filter(
    (it: { order: string }) => it.order === order,
  );

/** Asks for a refund, and gives the customer's word. */
async function confirm(session: Client, prompt: string) {
  const stream = await session.submit(prompt, { receivePrompts: true });
  await session.answer((await stream.until("permission_request")).data.id, { result: true });
  return stream.all();
}

test("only the shop's people get in, and only the operator to the payment service", async () => {
  assertRefused(await new Client(server.url, { token: "stranger" }).get("/messages"), 401);
  for (const person of [customer, staff]) {
    assert.equal((await person.post("/payments/hang")).status, 401);
    assertRefused(await person.get("/audit"), 403);
  }
});

test("someone else's order cannot be seen, refunded or held", async () => {
  for (const prompt of ["Where is order 1002?", "Refund $120 of order 1002"]) {
    assert.match(answerOf(await operator.turn(prompt)), /You have no order 1002/);
  }
  assert.deepEqual(await staff.list("/inbox"), []);
});

test("a large refund waits for staff, is paid once, and the customer is told", async () => {
  const [{ taskId }] = dataOf(await confirm(customer, "Refund $120 of order 1002"), "waiting");
  const item = await staff.item();
  assert.deepEqual(item.preview, {
    title: "Refund $120.00 of order 1002",
    facts: [
      ["Item", "Standing desk"],
      ["Paid", "$489.00"],
      ["Refunded so far", "$0.00"],
      ["To", "Visa ending 4242"],
    ],
  });
  assertRefused(await customer.decide(item, true), 404);
  assert.match(answerOf(await customer.turn("Where is order 1001?")), /Friday/);
  assert.deepEqual(await ledger("1002"), []);

  await staff.decide(item, true);
  await customer.reaches(taskId, "completed");
  assert.match((await customer.messages()).at(-1).content, /^I have news.*12000/);
  assert.deepEqual(await ledger("1002"), [{ order: "1002", cents: 12_000 }]);
  assert.equal((await operator.audited("confirmed")).decidedBy, "staff");
  assert.match(answerOf(await customer.turn("Refund $400 of order 1002")), /more than was paid/);
});

test("a payment that hangs is unknown, is not made twice, and is reconciled", async () => {
  await operator.post("/payments/hang");
  const hanging = confirm(customer.session("first"), "Refund $5 of order 1001");
  await until(async () => (await ledger("1001")).length);
  assert.deepEqual(results(await confirm(customer.session("second"), "Refund $6 of order 1001")), [
    "denied",
  ]);
  // Its answer takes about as long as the first reconcile, whose result may follow.
  assert.equal(results(await hanging)[0], "unknown");

  await until(
    async () =>
      (await operator.list("/audit")).some((row) => row.settlements.at(-1)?.source === "reconcile"),
    { everyMs: 100 },
  );
  assert.deepEqual(
    [await ledger("1001"), await operator.list("/inbox")],
    [[{ order: "1001", cents: 500 }], []],
  );
});

test("the customer lowers a refund, and only that is paid", async () => {
  const stream = await customer.submit("Refund $9 of order 1001", { receivePrompts: true });
  const { id } = (await stream.until("permission_request")).data;
  await customer.post(`/prompts/${id}`, { result: true, input: { cents: 200 } });
  assert.match(answerOf(await stream.all()), /shop says.*200/);
  assert.equal((await ledger("1001")).length, 2);
});

test("a larger refund needs two of the staff, and a manager once it passes the day's quota", async () => {
  const [{ taskId }] = dataOf(await confirm(customer, "Refund $300 of order 1002"), "waiting");
  const { id, preparedHash } = await staff.item();
  const tooMuch = { preparedHash, approved: true, input: { cents: 40_000 } };
  assertRefused(await staff.post(`/inbox/${id}`, tooMuch), 400, /more than was paid/);
  for (const person of [staff, colleague]) {
    assert.equal((await person.decide(await person.item(), true)).body.status, "waiting");
  }
  const item = await manager.item();
  assert.partialDeepStrictEqual(item.overQuota, [
    { quota: { key: "refunds:customer" }, used: 12_700 },
  ]);
  assert.equal((await ledger("1002")).length, 1);
  assert.equal((await manager.decide(item, true)).body.status, "dispatched");
  await customer.reaches(taskId, "completed");
  assert.equal((await ledger("1002")).length, 2);
});

test("the bills add up to the day's usage, and each quota and budget is in use", async () => {
  const cost = (rows: { microdollars: number }[]) =>
    rows.reduce((sum, { microdollars }) => sum + microdollars, 0);
  await until(
    async () => {
      const billed = cost((await operator.get("/payments")).body.bills);
      return billed > 0 && billed === cost(await operator.list("/usage"));
    },
    { everyMs: 100 },
  );
  assert.deepEqual((await operator.list("/meters")).map(({ key }) => key).sort(), [
    "chat",
    "chat:customer",
    "chat:operator",
    "refunds",
    "refunds:customer",
  ]);
});

test("one person's flood is limited, and no one else is", async () => {
  // Twice the limit, since its period may turn over on the way.
  let refused: Awaited<ReturnType<Client["get"]>> | undefined;
  for (let sent = 0; !refused && sent < 1250; sent += 10) {
    const answers = await Promise.all(Array.from({ length: 10 }, () => staff.get("/tasks/none")));
    refused = answers.find(({ status }) => status !== 404);
  }
  assert.partialDeepStrictEqual(refused, { status: 429, body: { code: "rate_limited" } });
  assert.equal(await customer.executing(), false);
});
