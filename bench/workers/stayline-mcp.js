// Apart from `stayline.js`, so that the chat rows send no tools to the model.

import { createAgent, openai, tool } from "stayline";
import { description, lookUp, newSchema } from "./orders.js";

const inputSchema = newSchema();

const agent = createAgent({
  name: "bench",
  model: ({ env }) => openai({ baseUrl: env.MODEL_URL, apiKey: env.MODEL_KEY, model: env.MODEL }),
  admission: ({ env }) => ({ token: env.TOKEN }),
  tools: {
    look: tool({ description, inputSchema, effect: "read", execute: lookUp }),
    report: tool({ description, inputSchema, effect: "read", task: true, execute: lookUp }),
    ship: tool({ description: "Ship an order", inputSchema, effect: "write", execute: lookUp }),
  },
  mcp: { tools: ["look", "report", "ship"] },
  limits: LIMITS,
});

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
