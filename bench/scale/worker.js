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

const agent = createAgent({
  name: "scale",
  system: SYSTEM,
  model: () =>
    openai({ baseUrl: env.MODEL_URL, model: env.MODEL, contextWindow: Number(env.WINDOW ?? 1e6) }),
  admission: { token: env.TOKEN },
  tools,
  mcp: { tools: Object.keys(tools), ask: true },
  a2a: { description: SYSTEM },
});

export const { Session, Directory } = agent;
export default {
  fetch: (request, bindings) =>
    request.url.endsWith("/wasm") ? Response.json(wasmMiB()) : agent.fetch(request, bindings),
};
