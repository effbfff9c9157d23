import { createAgent, openai, ToolError, tool } from "stayline";
import { z } from "zod";
import type { Orders } from "./orders.ts";

interface Env {
  TOKEN: string;
  MODEL_URL: string;
  MODEL_KEY?: string;
  MODEL: string;
  ORDERS: DurableObjectNamespace<Orders>;
}

const order = z.string().describe("The order's number, such as 1001");

const agent = createAgent<Env>({
  name: "shop",
  system: "You help customers with their orders. Look an order up before you refund it. Be brief.",
  model: ({ env }) => openai({ baseUrl: env.MODEL_URL, apiKey: env.MODEL_KEY, model: env.MODEL }),
  admission: ({ env }) => ({ token: env.TOKEN }),
  tools: {
    lookUpOrder: tool({
      description: "Look up an order: its item, status, price and refunds",
      inputSchema: z.object({ order }),
      effect: "read",
      async execute({ order }, { env }) {
        const found = await env.ORDERS.getByName("shop").find(order);
        if (!found) throw new ToolError(`There is no order ${order}.`);
        return found;
      },
    }),
    refund: tool({
      description: "Refund some or all of an order",
      inputSchema: z.object({ order, cents: z.number().int().positive() }),
      effect: "write",
      approval: "caller",
      async execute({ order, cents }, { env, idempotencyKey }) {
        const refused = await env.ORDERS.getByName("shop").refund(order, cents, idempotencyKey);
        if (refused) throw new ToolError(refused);
        return { order, refundedCents: cents };
      },
    }),
  },
});

export { Orders } from "./orders.ts";
export const { Session } = agent;
export default { fetch: agent.fetch };
