import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createParser } from "eventsource-parser";
import { anthropic, createAgent, openai, openaiResponses, workersAI } from "stayline";
import { callModel, SYSTEM } from "./common.js";

const server = (env) => ({ baseUrl: env.MODEL_URL, apiKey: env.MODEL_KEY, model: env.MODEL });

/** The least that a language model can do, so that what is left is the bridge's own cost. */
const bare = (env) => ({
  specificationVersion: "v4",
  provider: "bare",
  modelId: env.MODEL,
  async doStream({ prompt }) {
    const reader = (await callModel(env, prompt.at(-1).content[0].text)).body.getReader();
    const [decoder, parts] = [new TextDecoder(), []];
    const parser = createParser({
      onEvent({ data }) {
        if (data === "[DONE]") parts.push({ type: "finish", finishReason: { unified: "stop" } });
        const delta = data !== "[DONE]" && JSON.parse(data).choices[0]?.delta.content;
        if (delta) parts.push({ type: "text-delta", id: "0", delta });
      },
    });
    async function pull(controller) {
      while (parts.length === 0) {
        const { done, value } = await reader.read();
        if (done) return controller.close();
        parser.feed(decoder.decode(value, { stream: true }));
      }
      for (const part of parts.splice(0)) controller.enqueue(part);
    }
    return { stream: new ReadableStream({ pull }) };
  },
});

const MODELS = {
  openai: (env) => openai(server(env)),
  anthropic: (env) => anthropic(server(env)),
  responses: (env) => openaiResponses(server(env)),
  "workers-ai": (env) => workersAI({ binding: env.AI, model: env.MODEL }),
  bridge: ({ MODEL_URL: baseURL, MODEL_KEY: apiKey, MODEL }) =>
    createOpenAICompatible({ name: "scripted", baseURL, apiKey, includeUsage: true })(MODEL),
  "bare-bridge": bare,
};

const agent = createAgent({
  name: "bench",
  system: SYSTEM,
  // The bundler defines this.
  model: ({ env }) => MODELS[PROVIDER](env),
  admission: ({ env }) => ({ token: env.TOKEN }),
});

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
