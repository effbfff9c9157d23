// `agent.ts` with the AI SDK's providers, which would slow every other test's start.

import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { aiSdk } from "stayline";
import { PROVIDERS } from "./providers.ts";

PROVIDERS.aiSdkAnthropic = ({ baseUrl: baseURL, apiKey, model, contextWindow }) =>
  aiSdk(createAnthropic({ baseURL, apiKey })(`claude-${model}`), { contextWindow });

PROVIDERS.aiSdkCompatible = ({ baseUrl: baseURL = "", apiKey, model }) =>
  createOpenAICompatible({ name: "scripted", baseURL, apiKey, includeUsage: true })(model);

export { Directory, default, Session } from "./agent.ts";
