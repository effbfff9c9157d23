import { createAgent, openai } from "stayline";

// No tools, since Ollama refuses them for this model.
const agent = createAgent({
  name: "real",
  system: "You are a helpful assistant.",
  model: ({ env }) =>
    openai({
      baseUrl: env.MODEL_URL,
      model: env.MODEL,
      contextWindow: 4096,
      body: { temperature: 0, seed: 1, max_tokens: 200 },
    }),
  admission: ({ env }) => ({ token: env.TOKEN }),
});

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
