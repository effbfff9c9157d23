import { createAgent, openai } from "stayline";
import { SYSTEM } from "./common.js";

const agent = createAgent({
  name: "bench",
  system: SYSTEM,
  model: ({ env }) => openai({ baseUrl: env.MODEL_URL, apiKey: env.MODEL_KEY, model: env.MODEL }),
  admission: ({ env }) => ({ token: env.TOKEN }),
  a2a: { description: SYSTEM },
  // The bundler defines this, and shortens the default only while rows are counted.
  limits: LIMITS,
});

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
