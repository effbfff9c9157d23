import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { aiSdk, anthropic, createAgent, type Model, openai, openaiResponses } from "stayline";

interface Server {
  baseUrl: string;
  model: string;
  contextWindow: number;
  maxTokens: number;
}

const MODELS: Record<string, (server: Server) => Model> = {
  openai: ({ maxTokens, ...server }) =>
    openai({ ...server, body: { temperature: 0, seed: 1, max_tokens: maxTokens } }),
  anthropic: ({ maxTokens, ...server }) =>
    anthropic({ ...server, body: { temperature: 0, max_tokens: maxTokens } }),
  openaiResponses: ({ maxTokens, ...server }) =>
    openaiResponses({ ...server, body: { temperature: 0, max_output_tokens: maxTokens } }),
  aiSdk({ baseUrl: baseURL, model, contextWindow, maxTokens }) {
    const ollama = createOpenAICompatible({ name: "ollama", baseURL, includeUsage: true });
    return aiSdk(ollama(model), { contextWindow, temperature: 0, maxOutputTokens: maxTokens });
  },
};

// No tools, since Ollama refuses them for this model.
const agent = createAgent({
  name: "real",
  system: "You are a helpful assistant.",
  // The caller's name says which provider to use.
  model: ({ env, caller }) =>
    MODELS[caller.actorId]({
      baseUrl: env.MODEL_URL,
      model: env.MODEL,
      contextWindow: 4096,
      maxTokens: Number(env.MAX_TOKENS ?? 200),
    }),
  authenticate: ({ headers }, { env }) =>
    headers.get("authorization") === `Bearer ${env.TOKEN}`
      ? { tenantId: "real", actorId: headers.get("x-provider") ?? "" }
      : null,
});

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
