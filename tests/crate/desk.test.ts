// Asks, jobs, MCP, A2A and the optional hooks of an agent in Rust, under `wrangler dev`.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as sdk from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createClient } from "stayline/client";
import { answerIn, message, promptsIn, stateOf } from "../support/a2a.ts";
import { dataOf, type Json, results, startModel, toolCalls, until } from "../support/app.ts";
import { textOf } from "../support/mcp.ts";
import { collect, reach } from "../support/typed.ts";
import { wranglerDev } from "../support/wrangler.ts";
import { build, install } from "./build.ts";

const ENTRY = `
import { shipped } from "./dist/desk.js";

export default {
  async fetch(request, env) {
    if (new URL(request.url).pathname !== "/shipped") return desk.fetch(request, env);
    const { actor, actionId, error } = await request.json();
    return new Response(await shipped(env, actor, actionId, error));
  },
};`;

const config = build(install("desk", "desk.rs", ENTRY));
const model = await startModel();
after(() => model.stop());
const server = await wranglerDev({ config, vars: { MODEL_URL: model.url } });
after(() => server.stop());

const as = (token: string, headers = {}) => createClient({ url: server.url, token, headers });

/** A prompt that has the model call a tool, and then say "Noted." */
function calling(name: string, item: string) {
  const script = model.script(toolCalls({ name, args: { name: item } }));
  script.otherwise(() => "Noted.");
  return script;
}

async function shipped(actor: string, actionId: string, error?: string): Promise<string> {
  const body = JSON.stringify({ actor, actionId, error });
  return (await fetch(`${server.url}/shipped`, { method: "POST", body })).text();
}

const auditRow = (actor: string, outcome: string) =>
  until(async () =>
    (await as("staff").audit.page()).items.find(
      (row) => row.requestedBy === actor && row.outcome === outcome,
    ),
  );

test("a read asks twice, and gets its answers, its state and the request's context", async () => {
  const session = as("ann", { "x-locale": "nb" }).session();
  const script = calling("fit", "hat");
  const { events } = await session.submit(script.id);
  const first = await reach(events, "ask_request");
  assert.equal(first.data.request.title, "Who is it for?");
  await session.answer(first.data.id, { type: "answer", text: "Bo" });
  const { data } = await reach(events, "ask_request");
  assert.deepEqual(data.request.options?.[1], { value: "l", label: "Large" });
  await session.answer(data.id, { type: "answer", values: ["l"] });
  const [{ toolResultData }] = dataOf(await collect(events), "tool_end");
  assert.equal(toolResultData, 'hat l for Bo, quote 7, in "nb"');
  assert.match(JSON.stringify(script.requests[0].body.messages), /<context>.*nb/);
});

test("a cancelled ask reaches the tool, and a write that asks is unknown", async () => {
  const session = as("ann").session("cancelled");
  const { events } = await session.submit(calling("fit", "hat").id);
  await session.answer((await reach(events, "ask_request")).data.id, { type: "cancelled" });
  assert.equal(dataOf(await collect(events), "tool_end")[0].toolResultData, "No one answered.");
  const write = await session.submit(calling("ship", "riddle").id);
  assert.deepEqual(results(await collect(write.events)), ["unknown"]);
});

test("a job is settled by its owner, once", async () => {
  const client = as("bo");
  const { events, taskId } = await client.session().submit(calling("ship", "hat").id);
  await collect(events);
  const { id } = await auditRow("bo", "executing");
  assert.equal(await shipped("ann", id), "404 not_found");
  assert.equal(await shipped("bo", "nonsense"), "404 not_found");
  assert.deepEqual([await shipped("bo", id), await shipped("bo", id)], ["200", "200"]);
  assert.equal(await shipped("bo", id, "Lost."), "409 conflict");
  assert.equal((await auditRow("bo", "confirmed")).result, "Shipped.");
  await until(async () => (await client.tasks.get(taskId)).state === "completed");
});

test("on_event hears of an approval, and a job can fail", async () => {
  const [session, staff] = [as("cy").session(), as("staff")];
  await collect((await session.submit(calling("ship", "gold").id)).events);
  const { id, actionId, preparedHash } = await until(async () =>
    (await staff.inbox.page()).items.find(({ kind }) => kind === "approval"),
  );
  await staff.inbox.decide(id, { preparedHash, approved: true });
  await auditRow("cy", "executing");
  assert.equal(await shipped("cy", actionId, "Out of gold."), "200");
  await auditRow("cy", "failed");
  const heard = await until(async () => {
    const lines = (await session.command("events", "Approval")).message.split("\n");
    return lines.length === 2 && lines;
  });
  assert.equal(heard[0], 'ApprovalOpened None ship {"name":"gold"}');
  assert.match(heard[1], /^ApprovalClosed Some\("approved"\)/);
});

test("authorize and rate_limit refuse", async () => {
  await assert.rejects(as("banned").session().submit("Hi"), { status: 403 });
  const { events } = await as("frozen").session().submit(calling("ship", "hat").id);
  assert.deepEqual(results(await collect(events)), ["denied"]);
  const { taskId } = await as("broken").session().submit(model.script("Hi.").id);
  await assert.rejects(as("broken").tasks.get(taskId), { status: 404 });
  const headers = { authorization: "Bearer greedy" };
  assert.equal((await fetch(`${server.url}/inbox`, { headers })).status, 429);
});

test("the official MCP client lists, answers a read, starts a job and asks the agent", async () => {
  const client = new Client(
    { name: "test", version: "1.0.0" },
    { versionNegotiation: { mode: "auto" }, capabilities: { elicitation: {} } },
  );
  client.setRequestHandler("elicitation/create", ({ params }): Json => {
    const content = /size/.test(params.message) ? { choice: "s" } : { text: "Di" };
    return { action: "accept", content };
  });
  const authProvider = { token: async () => "di" };
  const url = new URL("/mcp", server.url);
  await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));
  after(() => client.close());
  const call = (name: string, args: Json) => client.callTool({ name, arguments: args });

  assert.equal(client.getInstructions(), "Fit, then ship.");
  const [fit, ship, ask] = (await client.listTools()).tools;
  assert.deepEqual([fit.name, ship.name, ask.name], ["fit", "ship", "ask"]);
  assert.deepEqual([fit.annotations?.readOnlyHint, ship.annotations?.readOnlyHint], [true, false]);
  assert.equal(textOf(await call("fit", { name: "hat" })), "hat s for Di, quote 7, in null");
  assert.equal((await call("fit", { name: 1 })).isError, true);
  assert.equal(textOf(await call("ask", { message: model.script("Hello.").id })), "Hello.");

  const shipping = call("ship", { name: "hat" });
  assert.equal(await shipped("di", (await auditRow("di", "executing")).id), "200");
  assert.equal(textOf(await shipping), "Shipped.");
});

test("an MCP client without a token is told where to get one", async () => {
  const response = await fetch(`${server.url}/.well-known/oauth-protected-resource/mcp`);
  assert.partialDeepStrictEqual(await response.json(), {
    authorization_servers: ["https://issuer.example"],
  });
});

test("the official A2A client reads the card, and answers a tool's asks", async () => {
  const fetchImpl: typeof fetch = (url, init) => {
    const request = new Request(url, init);
    request.headers.set("authorization", "Bearer ed");
    return fetch(request);
  };
  const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] });
  const client = await factory.createFromUrl(server.url);
  const send = async (text: string, fields?: object): Promise<Json> => {
    const request = sdk.SendMessageRequest.fromJSON({ message: message(text, fields) });
    return sdk.Task.toJSON((await client.sendMessage(request)) as sdk.Task);
  };

  assert.partialDeepStrictEqual(await client.getAgentCard(), {
    name: "desk",
    skills: [{ id: "fit", tags: ["sizes"] }],
  });
  const script = calling("fit", "hat");
  const asked = await send(script.id);
  assert.deepEqual(
    [stateOf(asked), promptsIn(asked)[0].title],
    ["INPUT_REQUIRED", "Who is it for?"],
  );
  await send("Ed", { taskId: asked.id });
  const done = await send("Large", { taskId: asked.id });
  assert.deepEqual([stateOf(done), answerIn(done)], ["COMPLETED", "Noted."]);
  assert.match(JSON.stringify(script.requests[1].body.messages), /hat l for Ed/);
});

test("a write has steps, a preview, an edit and a quota, and a caller has a budget", async () => {
  const [session, staff] = [as("cy").session("credit"), as("staff")];
  const credit = (cents: number) =>
    model.script(toolCalls({ name: "credit", args: { cents } })).otherwise(() => "Noted.").id;
  const { taskId, events } = await session.submit(credit(90));
  const { data } = await reach(events, "permission_request");
  assert.deepEqual(data.preview, { title: "Credit 90", facts: [["Session", "credit"]] });
  assert.equal((await session.amend(data.id, { cents: 80 })).status, "waiting");
  await collect(events);
  const { id, preparedHash } = await until(async () =>
    (await staff.inbox.page()).items.find((it) => it.taskId === taskId),
  );
  assert.equal(
    (await staff.inbox.decide(id, { preparedHash, approved: true })).status,
    "dispatched",
  );
  assert.equal((await auditRow("cy", "confirmed")).result, "80");
  await collect((await as("cy").session().submit(credit(21))).events);
  assert.equal((await auditRow("cy", "rejected")).rejection, "over_quota");

  const stopped = await collect((await as("poor").session().submit("Hi")).events);
  assert.match(dataOf(stopped, "error")[0].message, /usage limit/);
  assert(Number((await staff.usage().page()).items[0].microdollars) > 0);
});
