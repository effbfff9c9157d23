// The AI SDK's own chat route, in the Worker itself, storing nothing.

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { convertToModelMessages, streamText } from "ai";
import { refuseStranger, SYSTEM } from "./common.js";

let model;

export default {
  async fetch(request, env) {
    const refusal = refuseStranger(request, env);
    if (refusal) return refusal;
    model ??= createOpenAICompatible({
      name: "scripted",
      baseURL: env.MODEL_URL,
      apiKey: env.MODEL_KEY,
      includeUsage: true,
    }).chatModel(env.MODEL);
    const messages = await convertToModelMessages((await request.json()).messages);
    return streamText({ model, system: SYSTEM, messages }).toUIMessageStreamResponse();
  },
};
