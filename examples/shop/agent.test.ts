// Run with `node --test examples/shop/agent.test.ts`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, crashEverywhere, type Step, script, testAgent } from "stayline/testing";
import { createShop } from "./agent.ts";
import type { Refund } from "./payments.ts";

const agent = createShop();

/** The shop, with a payment service in memory. */
async function open(...steps: Step[]) {
  const paid = new Map<string, Refund>();
  const service = {
    refund: (refund: Refund, key: string) => paid.set(key, refund) && refund,
    find: (key: string) => paid.get(key),
    refundedSoFar: () => [...paid.values()].reduce((sum, { cents }) => sum + cents, 0),
    isLost: () => false,
    bill() {},
  };
  const env = { PAYMENTS: { getByName: () => service } };
  const t = await testAgent(agent, { model: script(steps), env });
  const as = (actorId: string, ...roles: string[]) => t.as({ tenantId: "shop", actorId, roles });
  return {
    t,
    paid,
    customer: as("customer"),
    sam: as("sam", "staff"),
    operator: as("olga", "operator"),
  };
}

test("a small refund needs only its customer", async () => {
  const { t, customer } = await open(call("refund", { order: "1001", cents: 1200 }), "Done.");
  const { taskId } = await customer.say("The lamp is broken.");
  assert.equal(t.writes.length, 0);
  await customer.approve();
  assert.deepEqual(t.writes[0].input, { order: "1001", cents: 1200 });
  assert.equal((await customer.result(taskId)).text, "Done.");
});

test("a refund that staff leave for a day is not paid", async () => {
  const refund = call("refund", { order: "1002", cents: 9000 });
  const { t, customer, sam } = await open(refund, "Staff will look.", "It has expired.");
  await customer.say("The desk wobbles.");
  await customer.approve();
  assert.equal((await sam.inbox()).length, 1);
  await t.crash();
  await t.advance({ hours: 25 });
  assert.deepEqual([t.writes, await sam.inbox()], [[], []]);
  assert.equal((await customer.messages()).at(-1)?.content, "It has expired.");
});

test("wherever the server dies, the audit says what the payment service did", () =>
  crashEverywhere(async () => {
    const refund = call("refund", { order: "1002", cents: 9000 });
    const { paid, customer, sam, operator } = await open(refund, "Staff will look.", "Done.");
    await customer.say("The desk wobbles.");
    await customer.approve();
    await sam.approve();
    const { items } = await operator.request<{ items: { outcome: string }[] }>("/audit");
    assert.deepEqual(
      items.map(({ outcome }) => outcome),
      [paid.size === 1 ? "confirmed" : "absent"],
    );
  }).then((points) => assert(points.includes("after refund ran"))));
