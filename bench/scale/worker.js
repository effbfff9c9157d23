// An agent with every protocol, and as many tools as its environment says.

import "./memory.js";
import { env } from "cloudflare:workers";
import { createAgent, openai, tool } from "stayline";
import { z } from "zod";
import { SYSTEM } from "../workers/common.js";
import { wasmMiB } from "./memory.js";

const tools = Object.fromEntries(
  Array.from({ length: Number(env.TOOLS ?? 1) }, (_, index) => [
    `tool_${index}`,
    tool({
      description: `Fetch part ${index} of the catalogue, with its prices, stock and delivery times`,
      inputSchema: z.object({ bytes: z.number().int(), region: z.string().optional() }),
      effect: "read",
      execute: ({ bytes }) => "a".repeat(bytes),
    }),
  ]),
);

const LIMIT = { key: "all", windowMs: 86_400_000 };

if (env.MONEY) {
  tools.pay = tool({
    description: "Pay an order",
    inputSchema: z.object({ order: z.string() }),
    effect: "write",
    subject: ({ order }) => order,
    quotas: () => [env.MONEY === "limited" && { ...LIMIT, amount: 1, max: 1e9 }],
    execute: () => "Paid.",
  });
}

/** Reserves on the quota's key as a session would, with none of the rest of a write. */
function claim() {
  const charges = [{ unit: "amount", key: "all", window_ms: LIMIT.windowMs, max: 1e9, amount: 1 }];
  const reservation = {
    holder: crypto.randomUUID(),
    ends_at: Date.now() + 10_000,
    version: 0,
    charges,
  };
  const body = JSON.stringify({ Reserve: { reservation, mode: "Exact", after: [] } });
  return env.DIRECTORY.getByName("meters:default").fetch("http://object/", {
    method: "POST",
    body,
  });
}

const agent = createAgent({
  name: "scale",
  system: SYSTEM,
  model: () =>
    openai({ baseUrl: env.MODEL_URL, model: env.MODEL, contextWindow: Number(env.WINDOW ?? 1e6) }),
  admission: { token: env.TOKEN },
  tools,
  ...(env.MONEY === "limited" && { budgets: [{ ...LIMIT, maxTokens: 1e12 }] }),
  ...(env.COLLECTOR && { tracing: { url: env.COLLECTOR } }),
  mcp: { tools: Object.keys(tools), ask: true },
  a2a: { description: SYSTEM },
});

export const { Session, Directory } = agent;
export default {
  fetch(request, bindings) {
    if (request.url.endsWith("/claim")) return claim();
    return request.url.endsWith("/wasm")
      ? Response.json(wasmMiB())
      : agent.fetch(request, bindings);
  },
};
