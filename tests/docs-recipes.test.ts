// The Stripe and Slack code of docs/recipes.md, on workerd, against stand-ins for both services.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { bundle } from "./support/bundle.ts";
import { type Json, until } from "./support/client.ts";
import { checkTypes, projectFrom } from "./support/manual.ts";
import { startModel, toolCalls } from "./support/model.ts";
import { Person } from "./support/person.ts";
import { Workerd } from "./support/workerd.ts";

const SECRET = "signing secret";

const refunds: Json[] = [];
const posts: Json[] = [];
const replies: string[] = [];

/** A payment's id says how its refund goes. */
function stripe(url: URL, form: URLSearchParams, idempotencyKey: unknown): [number, object] {
  const listed = url.searchParams.get("payment_intent");
  if (listed) {
    const data = refunds.filter(({ payment }) => payment === listed);
    return [200, { object: "list", data, has_more: false }];
  }
  const payment = form.get("payment_intent") ?? "";
  if (payment.endsWith("refused")) {
    return [400, { error: { type: "invalid_request_error", message: "Already refunded." } }];
  }
  const metadata = { key: form.get("metadata[key]") };
  const amount = Number(form.get("amount"));
  refunds.push({ id: "re_1", status: "succeeded", payment, amount, metadata, idempotencyKey });
  return payment.endsWith("lost") ? [500, { error: { type: "api_error" } }] : [200, refunds.at(-1)];
}

const services = createServer(async (request, response) => {
  const url = new URL(request.url ?? "", "http://127.0.0.1");
  const body = await text(request);
  if (url.pathname === "/v1/refunds") {
    const key = request.headers["idempotency-key"];
    const [status, answer] = stripe(url, new URLSearchParams(body), key);
    response.writeHead(status, { "stripe-should-retry": "false" }).end(JSON.stringify(answer));
    return;
  }
  if (url.pathname === "/webhook") posts.push(JSON.parse(body));
  else replies.push(JSON.parse(body).text);
  response.end("ok");
});
await once(services.listen(0, "127.0.0.1"), "listening");
const { port } = services.address() as AddressInfo;

const project = projectFrom("docs/recipes.md", "tests/recipes");
const model = await startModel();
const server = await Workerd.start({
  entry: await bundle(join(project, "worker.ts"), {
    alias: { stripe: join(project, "local-stripe.js") },
  }),
  objects: { SESSION: "Session", DIRECTORY: "Directory" },
  vars: {
    MODEL_URL: model.url,
    STRIPE_KEY: "sk_test",
    STRIPE_PORT: `${port}`,
    SLACK_WEBHOOK: `http://127.0.0.1:${port}/webhook`,
    SLACK_SIGNING_SECRET: SECRET,
  },
});
after(async () => {
  await Promise.all([server.stop(), model.stop()]);
  services.close().closeAllConnections();
});

function person(tenantId: string, actorId: string, roles?: string[]): Person {
  const caller = { tenantId, actorId, roles };
  return new Person(server.url, caller, { token: JSON.stringify(caller) });
}

/** Ann asks for a refund, in a tenant of its own. */
async function ask(payment: string) {
  const script = model.script(toolCalls({ name: "refund", args: { payment, cents: 1250 } }));
  script.otherwise(() => "Noted.");
  const count = posts.length;
  await person(script.id, "ann").turn(script.id);
  return {
    operator: person(script.id, "olga", ["operator"]),
    blocks: async (): Promise<Json[]> => (await until(() => posts[count])).blocks,
  };
}

/** Sends what Slack would, and gives what the person was told, or the status of a refusal. */
async function click(button: Json, { user = "U_STAFF", secret = SECRET, age = 0 } = {}) {
  const payload = JSON.stringify({
    type: "block_actions",
    user: { id: user },
    actions: [button],
    response_url: `http://127.0.0.1:${port}/reply`,
  });
  const body = new URLSearchParams({ payload }).toString();
  const sentAt = `${Math.floor(Date.now() / 1000) - age}`;
  const signature = createHmac("sha256", secret).update(`v0:${sentAt}:${body}`).digest("hex");
  const headers = { "x-slack-request-timestamp": sentAt, "x-slack-signature": `v0=${signature}` };
  const { status } = await fetch(`${server.url}/slack`, { method: "POST", headers, body });
  return status === 200 ? replies.pop() : status;
}

test("the files pass a strict type check", () => checkTypes(project));

test("only a signed, recent click by staff approves, and Stripe is sent one refund", async () => {
  const { operator, blocks } = await ask("pi_ann_\u202e1");
  const [section, { elements }] = await blocks();
  const [approve, deny] = elements;
  assert.equal(
    section.text.text,
    'ann asks for refund {"payment":"pi_ann_%E2%80%AE1","cents":1250}',
  );
  assert.equal(await click(approve, { secret: "another" }), 401);
  assert.equal(await click(approve, { age: 400 }), 401);
  assert.equal(await click(approve, { user: "U_STRANGER" }), "You have no account here.");
  assert.equal(await click(approve, { user: "U_GUEST" }), "This is not yours to decide.");
  assert.equal(refunds.length, 0);

  assert.equal(await click(approve), "Approved.");
  assert.equal(await click(approve), "Approved.");
  assert.equal(await click(deny), "Not taken: this approval was decided otherwise.");
  const { decidedBy, idempotencyKey } = await operator.audited("confirmed");
  assert.deepEqual(
    [decidedBy, refunds.map((it) => [it.amount, it.idempotencyKey])],
    ["U_STAFF", [[1250, idempotencyKey]]],
  );
});

test("Stripe's refusal fails the refund, and its 500 is unknown until the refund is found", async () => {
  for (const [payment, outcomes] of [
    ["pi_ann_refused", ["failed"]],
    ["pi_ann_lost", ["unknown", "confirmed"]],
  ] as const) {
    const { operator, blocks } = await ask(payment);
    await click((await blocks())[1].elements[0]);
    const { settlements } = await operator.audited(outcomes[outcomes.length - 1]);
    assert.deepEqual(
      settlements.map(({ outcome }: Json) => outcome),
      outcomes,
    );
  }
});

test("another's payment is rejected", async () => {
  const { operator } = await ask("pi_bob_1");
  assert.match((await operator.audited("rejected")).result, /not your payment/);
});

test("a request that is too long for Slack gets no buttons", async () => {
  const { blocks } = await ask(`pi_ann_${"1".repeat(3000)}`);
  assert.deepEqual(
    (await blocks()).map((block) => block.text?.text),
    ["A long refund request waits in the inbox."],
  );
});
