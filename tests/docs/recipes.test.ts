// The code of docs/recipes.md, on workerd, against stand-ins for Stripe, Slack and the token issuers.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { bundle } from "../support/bundle.ts";
import { Client, type Json, until } from "../support/client.ts";
import { checkTypes, projectFrom } from "../support/manual.ts";
import { startModel, toolCalls } from "../support/model.ts";
import { Person } from "../support/person.ts";
import { Workerd } from "../support/workerd.ts";

const SECRET = "signing secret";

const AGENT_URL = "https://agent.example.com";
const ACCESS_AUD = "32eafc7626e974616deaf0dc3ce63d7bcbed58a2731e84d06bc3cdf1b53c4228";
const KEY_SETS = [
  "/auth0/.well-known/jwks.json",
  "/clerk/.well-known/jwks.json",
  "/access/cdn-cgi/access/certs",
];

const { publicKey, privateKey } = await generateKeyPair("RS256");
const keys = [{ ...(await exportJWK(publicKey)), kid: "1" }];

const refunds: Json[] = [];
/** The payments whose refunds were listed, once for each time. */
const listings: string[] = [];
const posts: Json[] = [];
const replies: string[] = [];

/** A payment's id says how its refund goes. */
function stripe(url: URL, form: URLSearchParams, idempotencyKey: unknown): [number, object] {
  const listed = url.searchParams.get("payment_intent");
  if (listed) {
    listings.push(listed);
    const data = refunds.filter(({ payment, isDelayed }) => payment === listed && !isDelayed);
    return [200, { object: "list", data, has_more: false }];
  }
  const payment = form.get("payment_intent") ?? "";
  if (payment.endsWith("refused")) {
    return [400, { error: { type: "invalid_request_error", message: "Already refunded." } }];
  }
  const metadata = { key: form.get("metadata[key]") };
  const amount = Number(form.get("amount"));
  const isDelayed = payment.endsWith("delayed");
  refunds.push({
    id: "re_1",
    status: "succeeded",
    payment,
    amount,
    metadata,
    idempotencyKey,
    isDelayed,
  });
  return isDelayed || payment.endsWith("lost")
    ? [500, { error: { type: "api_error" } }]
    : [200, refunds.at(-1)];
}

const services = createServer(async (request, response) => {
  const url = new URL(request.url ?? "", "http://127.0.0.1");
  const body = await text(request);
  if (KEY_SETS.includes(url.pathname)) return void response.end(JSON.stringify({ keys }));
  if (url.pathname.startsWith("/v1/payment_intents/")) {
    return void response.end(
      JSON.stringify({ currency: url.pathname.endsWith("yen") ? "jpy" : "usd" }),
    );
  }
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

const ISSUERS = {
  auth0: `http://127.0.0.1:${port}/auth0/`,
  clerk: `http://127.0.0.1:${port}/clerk`,
  access: `http://127.0.0.1:${port}/access`,
};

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
    AUTH0_ISSUER: ISSUERS.auth0,
    CLERK_ISSUER: ISSUERS.clerk,
    ACCESS_TEAM: ISSUERS.access,
    ACCESS_AUD,
    AGENT_URL,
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
async function ask(payment: string, changes?: object, name = "refund") {
  const args = { payment, amount: 12.5, currency: "usd", ...changes };
  const script = model.script(toolCalls({ name, args }));
  script.otherwise(() => "Noted.");
  const count = posts.length;
  await person(script.id, "ann").turn(script.id);
  return {
    operator: person(script.id, "olga", ["operator"]),
    staff: person(script.id, "sam", ["staff"]),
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
    'ann asks for refund {"payment":"pi_ann_%E2%80%AE1","amount":12.5,"currency":"usd"}',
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

test("a refund that Stripe completes long after its 500 is never called absent", async () => {
  const payment = "pi_ann_delayed";
  const { operator, blocks } = await ask(payment, {}, "hasty_refund");
  await click((await blocks())[1].elements[0]);
  // The second look comes after the tool's time-out and the grace, when `absent` would be taken.
  await until(() => listings.filter((it) => it === payment).length >= 2);
  refunds.find((it) => it.payment === payment).isDelayed = false;
  const { settlements } = await operator.audited("confirmed");
  assert.deepEqual(
    settlements.map(({ outcome }: Json) => outcome),
    ["unknown", "confirmed"],
  );
});

for (const [payment, amount, currency, shown, sent] of [
  ["pi_ann_yen", 50_000, "jpy", "50000 JPY", 50_000],
  ["pi_ann_dollars", 19.99, "usd", "19.99 USD", 1999],
] as const) {
  test(`staff approve ${shown}, and that is what leaves`, async () => {
    const { operator, staff, blocks } = await ask(payment, { amount, currency });
    assert.equal((await staff.item()).summary, `Refund ${shown} of ${payment}`);
    await click((await blocks())[1].elements[0]);
    await operator.audited("confirmed");
    assert.equal(refunds.find((it) => it.payment === payment).amount, sent);
  });
}

for (const [what, payment, changes, why] of [
  ["another's payment", "pi_bob_1", {}, /not your payment/],
  ["another currency than the payment's", "pi_ann_other_yen", {}, /was in jpy/],
  ["half a yen", "pi_ann_half_yen", { currency: "jpy" }, /too many decimals/],
] as const) {
  test(`${what} is rejected, and no one is asked`, async () => {
    const { operator, staff } = await ask(payment, changes);
    assert.match((await operator.audited("rejected")).result, why);
    assert.deepEqual(await staff.list("/inbox"), []);
  });
}

test("Slack shows a preview first, the audit names Slack, and the turn has its price", async () => {
  const { operator, blocks } = await ask("pi_ann_shown", {}, "shown_refund");
  const [section, { elements }] = await blocks();
  assert.match(section.text.text, /^Refund\nTo: Visa%0A1111\nann asks for shown_refund/);
  await click(elements[0]);
  assert.equal((await operator.audited("confirmed")).steps[0].surface, "slack");
  const [{ inputTokens, outputTokens, microdollars }] = await operator.listed("/usage", 1);
  assert.equal(microdollars, 2 * inputTokens + 10 * outputTokens);
});

test("a request that is too long for Slack gets no buttons", async () => {
  const { blocks } = await ask(`pi_ann_${"1".repeat(3000)}`);
  assert.deepEqual(
    (await blocks()).map((block) => block.text?.text),
    ["A long refund request waits in the inbox."],
  );
});

/** Who the issuer's agent takes a token with these claims for, or the status of its refusal. */
async function whoIs(issuer: keyof typeof ISSUERS, claims: object): Promise<Json> {
  const token = await new SignJWT({ ...claims })
    .setProtectedHeader({ alg: "RS256", kid: "1", typ: "JWT" })
    .setIssuer(ISSUERS[issuer])
    .setIssuedAt()
    .setExpirationTime("10m")
    .sign(privateKey);
  const access =
    issuer === "access" ? { headers: { "cf-access-jwt-assertion": token } } : { token };
  const { status, body } = await new Client(`${server.url}/${issuer}`, access).get("/me");
  return status === 200 ? [body.tenantId, body.actorId, body.roles] : status;
}

test("Auth0's token for an MCP client gives its caller", async () => {
  const claims = {
    sub: "auth0|6553da60a54af58e29493993",
    aud: [`${AGENT_URL}/mcp`, `${ISSUERS.auth0}userinfo`],
    azp: "K1AUPhZq8mRi0Q0pjhkfu1D7y6KjDQja",
    scope: "openid profile",
    org_id: "org_9ybsU1dN2dKfDkBi",
    permissions: ["staff"],
  };
  assert.deepEqual(await whoIs("auth0", claims), [claims.org_id, claims.sub, ["staff"]]);
  assert.equal(await whoIs("auth0", { ...claims, org_id: undefined }), 401);
  assert.equal(await whoIs("auth0", { ...claims, aud: "https://other.example.com/mcp" }), 401);
});

test("Clerk's session token gives its caller, once the session is active", async () => {
  const claims = {
    v: 2,
    sub: "user_123",
    sid: "sess_123",
    sts: "active",
    azp: "https://example.com",
    aud: AGENT_URL,
    fva: [7, -1],
    fea: "o:orders",
    o: { id: "org_123", slg: "acme", rol: "staff", per: "manage,read", fpm: "3" },
  };
  assert.deepEqual(await whoIs("clerk", claims), ["org_123", "user_123", ["staff"]]);
  for (const changes of [{ sts: "pending" }, { o: undefined }, { aud: undefined }]) {
    assert.equal(await whoIs("clerk", { ...claims, ...changes }), 401);
  }
});

test("Access's tokens give a person or a service", async () => {
  const common = { type: "app", aud: [ACCESS_AUD] };
  const sub = "7335d417-61da-459d-899c-0a01c76a2f94";
  const person = {
    ...common,
    sub,
    email: "sam@example.com",
    identity_nonce: "6ei6",
    country: "US",
  };
  const service = { ...common, sub: "", common_name: "e367826f93b8d71185e03fe518aff3b4.access" };
  assert.deepEqual(await whoIs("access", person), ["company", sub, ["staff"]]);
  assert.deepEqual(await whoIs("access", service), ["company", service.common_name, []]);
  assert.equal(await whoIs("access", { ...common, sub: "" }), 401);
  assert.equal(await whoIs("access", { ...person, aud: ["another application"] }), 401);
});
