// An agent with the default limits, whose read makes a result of any size.

import { env } from "cloudflare:workers";
import { createAgent, openai, tool } from "stayline";
import { z } from "zod";
import { wasmBytes } from "./memory.ts";

let payments = 0;

const agent = createAgent({
  name: "heavy",
  model: openai({ baseUrl: env.MODEL_URL, apiKey: "key", model: "m", contextWindow: 1_000_000 }),
  authenticate: ({ headers }) => JSON.parse(`${headers.get("authorization")}`.slice(7)),
  tools: {
    dump: tool({
      description: "Give this many bytes",
      inputSchema: z.object({ bytes: z.number() }),
      effect: "read",
      execute: ({ bytes }) => "word ".repeat(bytes / 5),
    }),
    pay: tool({
      description: "Pay",
      inputSchema: z.object({ order: z.string() }),
      effect: "write",
      subject: ({ order }) => order,
      execute: () => `Payment ${++payments}`,
    }),
  },
});

/** What JavaScript holds outside its heap, where the runtime tells. It includes wasm's memory. */
function outsideBytes(): number | undefined {
  const { gc, process } = Object(globalThis);
  if (!gc || !process?.memoryUsage) return undefined;
  // The second frees the buffers that the first found dead.
  gc();
  gc();
  return process.memoryUsage().external;
}

export const { Session, Directory } = agent;
export default {
  fetch: (request: Request, env: never) =>
    request.url.endsWith("/measure")
      ? Response.json({ wasm: wasmBytes(), outside: outsideBytes(), payments })
      : agent.fetch(request, env),
};
