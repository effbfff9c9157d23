import { env } from "cloudflare:workers";
import type { HttpModelOptions, Model } from "stayline";
import { anthropic, openai, openaiResponses, workersAI } from "stayline";

export type Provider =
  "openai" | "anthropic" | "openaiResponses" | "workersAI" | "aiSdkAnthropic" | "aiSdkCompatible";

/** Each way to reach the scripted model. `ai-sdk.ts` adds those that need the AI SDK. */
export const PROVIDERS: Partial<Record<Provider, (options: HttpModelOptions) => Model>> = {
  openai,
  anthropic,
  openaiResponses,
  workersAI: ({ baseUrl: _, apiKey: __, ...options }) =>
    workersAI({ binding: env.AI as never, ...options }),
};
