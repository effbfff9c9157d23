// examples/rust, under `wrangler dev`.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createClient } from "stayline/client";
import { answerOf, dataOf, results, startModel, toolCalls, until } from "../support/app.ts";
import { shop } from "../support/model/shop.ts";
import { collect, reach } from "../support/typed.ts";
import { wranglerDev } from "../support/wrangler.ts";
import { build, EXAMPLE } from "./build.ts";

const config = build(EXAMPLE);
const model = await startModel(shop);
after(() => model.stop());
const vars = { MODEL_URL: model.url, MODEL: "scripted", TOKEN: "customer", STAFF_TOKEN: "staff" };
const server = await wranglerDev({ config, vars });
after(() => server.stop());

const [customer, staff, stranger] = ["customer", "staff", "stranger"].map((token) =>
  createClient({ url: server.url, token }),
);

test("a turn streams, with the caller's approval", async () => {
  const session = customer.session("small");
  const { events } = await session.submit("Refund $5 of order 1001");
  const { data } = await reach(events, "permission_request");
  assert.deepEqual(data.toolArgs, { order: "1001", cents: 500 });
  await session.answer(data.id, true);
  const rest = await collect(events);
  assert.deepEqual([results(rest), rest.at(-1)?.event], [["success"], "complete"]);
  assert.match(answerOf(rest), /: Refunded 500 cents of order 1001\.$/);
});

test("someone else's order cannot be seen, refunded or held", async () => {
  for (const prompt of ["Where is order 1002?", "Refund $120 of order 1002"]) {
    const { events } = await staff.session().submit(prompt);
    assert.match(answerOf(await collect(events)), /You have no such order/);
  }
});

test("a large refund waits on staff, and holds its order meanwhile", async () => {
  const options = { follow: true };
  const { events } = await customer.session("large").submit("Refund $120 of order 1002", options);
  await reach(events, "complete");
  const { id, preparedHash } = await until(async () => (await staff.inbox.page()).items[0]);
  const again = await customer.session("again").submit("Refund $99 of order 1002");
  assert.deepEqual(results(await collect(again.events)), ["denied"]);
  await staff.inbox.decide(id, { preparedHash, approved: true });
  assert.deepEqual(results(await collect(events)), ["success"]);
});

test("the model gets each schema, and hears how each call came out", async () => {
  const script = model.script(
    toolCalls(
      { name: "lookUpOrder", args: { order: "1001" } },
      { name: "lookUpOrder", args: { order: "9" } },
      { name: "refund", args: { order: "1001", cents: 0 } },
      { name: "refund", args: { order: "1001", cents: 9999 } },
    ),
    "Noted.",
  );
  const events = await collect((await customer.session("calls").submit(script.id)).events);
  assert.deepEqual(results(events).sort(), ["denied", "error", "error", "success"]);
  const told = dataOf(events, "tool_end").map(({ toolResultData }) => toolResultData);
  for (const words of [/"status":"shipped"/, /no such order/, /nonzero/, /more than was paid/]) {
    assert.match(told.join("\n"), words);
  }
  const { messages, tools } = script.requests[0].body;
  assert.equal(messages[0].content, "You help customers with their orders.");
  assert.match(JSON.stringify(tools), /The order's number.*"required":\["order","cents"\]/);
});

test("a stranger is refused", async () => {
  await assert.rejects(stranger.session().submit("Hi"), { status: 401 });
});
