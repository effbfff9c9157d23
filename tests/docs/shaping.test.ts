// The pages on testing, shaping and tracing, with their code run as printed.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { DefaultChatTransport } from "ai";
import { type AgentTest, call, script, testAgent } from "stayline/testing";
import { until } from "../support/client.ts";
import { decode, startCollector } from "../support/collector.ts";
import { blocksOf, projectFrom, runTests } from "../support/manual.ts";

const collector = await startCollector();
const shaping = projectFrom("docs/shaping.md");

const transportTo = (t: AgentTest) =>
  new DefaultChatTransport({
    api: "http://localhost/chat",
    headers: { authorization: "Bearer secret" },
    fetch: (url, init) => t.fetch(new Request(url, init)),
  });

for (const page of ["docs/testing.md", "docs/shaping.md"]) {
  test(`the tests of ${page} pass`, () => {
    const files = blocksOf(page).flatMap(({ file }) => (file?.endsWith(".test.ts") ? [file] : []));
    assert(files.length > 1);
    const report = runTests(projectFrom(page), ...files);
    assert.match(report, new RegExp(`pass ${files.length}\\b.*fail 0\\b`, "s"));
  });
}

test("the page answers the tool that runs on it", async () => {
  const { agent } = await import(join(shaping, "locating.ts"));
  const { openChat } = await import(join(shaping, "page.ts"));
  const model = script([call("timeZone"), "It is noon."]);
  const chat = openChat(
    "a",
    transportTo(await testAgent(agent, { model, env: { TOKEN: "secret" } })),
  );
  await chat.sendMessage({ text: "What time is it?" });
  await until(() => chat.lastMessage.parts.at(-1).text === "It is noon.");
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  assert(JSON.stringify(model.sent[1].messages.at(-1)).includes(timeZone));
  assert.equal(model.sent.length, 2);
});

test("a tool gets the cart that the page sent", async () => {
  const { agent } = await import(join(shaping, "cart.ts"));
  const { openChat } = await import(join(shaping, "page.ts"));
  const found: unknown[] = [];
  const env = { TOKEN: "secret", CARTS: { find: (_: unknown, cart: string) => found.push(cart) } };
  const t = await testAgent(agent, { model: script([call("showCart"), "One chair."]), env });
  await openChat("a", transportTo(t)).sendMessage({ text: "Show it" }, { body: { cart: "c_81" } });
  assert.deepEqual(found, ["c_81"]);
});

test("the traced agent sends its spans, and its tool passes the trace on", async () => {
  const { agent } = await import(join(projectFrom("docs/tracing.md"), "agent.ts"));
  const passed: string[] = [];
  const count = (_: string, { traceparent }: { traceparent: string }) => passed.push(traceparent);
  const t = await testAgent(agent, {
    model: script([call("stock", { item: "chair" }), "One."]),
    env: { OTLP_URL: collector.url, OTLP_KEY: "key", WAREHOUSE: { count } },
  });
  const { taskId } = await t.as({ tenantId: "shop", actorId: "ann" }).say("Any chairs?");
  const { spans, parents } = decode(await collector.bodies(taskId), passed);
  const { trace, id } = spans.find(({ name }) => name === "execute_tool stock");
  assert.deepEqual(parents, [{ trace, id }]);
  assert.equal(collector.posts[0].headers.authorization, "Bearer key");
});
