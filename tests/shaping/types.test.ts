// What TypeScript infers for an agent. `tsc -p tests` fails if an expected error is missing.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type AgentEvent, createAgent, openai, tool } from "stayline";
import { call, script, testAgent } from "stayline/testing";
import { z } from "zod";

const base = {
  name: "shop",
  model: () => openai({ model: "none" }),
  admission: { token: "secret" },
};
const ANN = { tenantId: "shop", actorId: "ann" };

test("context and output are typed from their options, as they are stored", async () => {
  const agent = createAgent({
    ...base,
    context: async () => ({ plan: "gold", since: new Date(0) }),
    output: z.object({ due: z.coerce.date() }),
    system: ({ context }) => `Since ${context?.since.slice(0, 4)}`,
    tools: {
      plan: tool({
        inputSchema: z.object({}),
        effect: "read",
        // @ts-expect-error: the context has no such field
        available: ({ context }) => context?.tier === undefined,
        execute: (_, { context }) => context?.plan.toUpperCase(),
      }),
    },
  });
  const model = script([call("plan"), '{"due":"2027-02-01"}']);
  const ann = (await testAgent(agent, { model })).as(ANN);
  const context = { plan: "gold", since: "1970-01-01" };
  const { output } = await ann.say("Hi", { context });
  assert.equal(output?.due.slice(0, 10), "2027-02-01");
  // @ts-expect-error: the output has no such field
  assert.equal(output?.paid, undefined);
  assert.match(JSON.stringify(model.sent[1]), /Since 1970.*GOLD/);
});

test("a tool with no type for its context fits an agent with any", async () => {
  const echo = tool({
    inputSchema: z.object({}),
    effect: "read",
    execute: (_, { context }) => context,
  });
  const tools = { echo };
  createAgent({ ...base, tools, context: (): { found: unknown } => ({ found: 1 }) });
  createAgent({ ...base, tools, context: (): { tags: readonly string[] } => ({ tags: [] }) });
  const agent = createAgent({
    ...base,
    tools,
    context: ({ headers }) => ({ url: { from: headers.get("referer") ?? undefined } }),
  });
  const model = script([call("echo"), "Seen."]);
  await (await testAgent(agent, { model })).as(ANN).say("Hi", { context: { from: "mail" } });
  assert.match(JSON.stringify(model.sent[1].messages.at(-1)), /mail/);
});

test("a tool on its own has a typed env, which its agent then has too", async () => {
  const stock = tool<{ STOCK: number[] }>()({
    inputSchema: z.object({ shelf: z.number() }),
    effect: "read",
    // @ts-expect-error: the env has no such binding
    available: ({ env }) => !env.STOK,
    execute: ({ shelf }, { env }) => env.STOCK[shelf].toFixed(1),
  });
  const agent = createAgent({ ...base, tools: { stock } });
  const model = script([call("stock", { shelf: 0 }), "Seven."]);
  const t = await testAgent(agent, { model, env: { STOCK: [7] } });
  await t.as(ANN).say("Count them");
  assert.match(JSON.stringify(model.sent[1]), /7\.0/);
  // @ts-expect-error: the agent's env has no such binding
  assert.equal(t.env.STOK, undefined);
});

test("an event's type says which fields it has", async () => {
  const heard: unknown[] = [];
  const onEvent = (event: AgentEvent) => {
    if (event.type === "turn.ended") heard.push(event.turn.answer);
    // @ts-expect-error: the end of a task has no item
    if (event.type === "task.ended") heard.push(event.item?.id);
  };
  const agent = createAgent({ ...base, events: ["turn.ended"], onEvent });
  await (await testAgent(agent, { model: script(["Hello."]) })).as(ANN).say("Hi");
  assert.equal(heard[0], "Hello.");
});

test("a tool with no effect is refused, in words that say so", () => {
  // @ts-expect-error: it has no effect
  const pay = tool({ inputSchema: z.object({}), execute: () => "Paid." });
  assert.throws(() => createAgent({ ...base, tools: { pay } }), /pay.*needs an effect/);
});
