import type { Model as Resolved } from "../ffi/contract.ts";
import { assert } from "../shared/assert.ts";
import type { Json } from "../shared/context.ts";
import { storable } from "../shared/json.ts";
import { Bridge, type CallSettings, isLanguageModel, type LanguageModel } from "./bridge.ts";

/** Dollars for a million tokens. */
export interface Price {
  /** For input that no cache has a part in. */
  input: number;
  /** For output, reasoning included. */
  output: number;
  /** For input that is read from the provider's cache. `input` unless you say. */
  cacheRead?: number | undefined;
  /** For input that is written to that cache. `input` unless you say. */
  cacheWrite?: number | undefined;
}

interface ModelOptions {
  model: string;
  /** In tokens. A session compacts as it nears this. */
  contextWindow?: number | undefined;
  /** What its tokens cost, for events, totals and budgets in dollars. */
  price?: Price | undefined;
  /** More fields for each request, such as `temperature`. `null` removes one of our defaults. */
  body?: Record<string, Json> | undefined;
}

export interface HttpModelOptions extends ModelOptions {
  /** The URL that the API's path follows. Leave it out for the provider's own. */
  baseUrl?: string;
  apiKey?: string | undefined;
  headers?: Record<string, string> | undefined;
}

export interface WorkersAIOptions extends ModelOptions {
  /** Such as `env.AI`. */
  binding: { run(model: never, input: never, options: never): Promise<unknown> };
  /** More options for the binding's `run`, such as `gateway`. */
  options?: Record<string, unknown> | undefined;
}

export interface AiSdkOptions extends CallSettings {
  /** In tokens; 128,000 unless you say. A session compacts as it nears this. */
  contextWindow?: number | undefined;
  /** What its tokens cost, for events, totals and budgets in dollars. */
  price?: Price | undefined;
}

/** A provider and its options. */
export interface ProviderModel {
  readonly provider: Resolved["provider"];
  readonly options: ModelOptions;
  /** The object through which it is reached, where that is not HTTP. */
  readonly handle?: object;
}

export type Model = ProviderModel | LanguageModel;

const OPENAI = "https://api.openai.com/v1";

/** A model behind OpenAI's chat completions API, or any server that is compatible with it. */
export function openai(options: HttpModelOptions): ProviderModel {
  return overHttp("openai", OPENAI, options);
}

/** A model behind OpenAI's Responses API, which current models need to reason and call tools. */
export function openaiResponses(options: HttpModelOptions): ProviderModel {
  return overHttp("openaiResponses", OPENAI, options);
}

/** A model behind Anthropic's Messages API. */
export function anthropic(options: HttpModelOptions): ProviderModel {
  return overHttp("anthropic", "https://api.anthropic.com/v1", options);
}

/** A model on Workers AI. It needs no key. */
export function workersAI({ binding, options: more, ...options }: WorkersAIOptions): ProviderModel {
  assert(
    typeof binding?.run === "function",
    'workersAI() needs a binding, such as env.AI with [ai] binding = "AI" in wrangler.toml',
  );
  const run = (model: never, input: never, own: object) =>
    binding.run(model, input, { ...more, ...own } as never);
  return { provider: "workersAI", options, handle: { run } };
}

/** A language model of the AI SDK, with settings. One that needs none can be given as it is. */
export function aiSdk(
  model: LanguageModel,
  { contextWindow, price, ...settings }: AiSdkOptions = {},
): ProviderModel {
  const handle = new Bridge(model, settings);
  const { maxOutputTokens } = settings;
  const body = maxOutputTokens === undefined ? undefined : { maxOutputTokens };
  const options = { model: `${model.provider} ${model.modelId}`, contextWindow, price, body };
  return { provider: "aiSdk", options, handle };
}

/** Throws unless `model` is one. */
export function providerOf(model: Model): ProviderModel {
  if (isLanguageModel(model)) return aiSdk(model);
  assert(
    typeof model?.provider === "string" && typeof model.options === "object",
    "An agent needs a model, such as openai({ apiKey, model }), or a language model of the AI " +
      'SDK. In place of the name "vendor/model", pass its gateway("vendor/model").',
  );
  storable("price", model.options.price);
  return model;
}

function overHttp(
  provider: ProviderModel["provider"],
  baseUrl: string,
  given: HttpModelOptions,
): ProviderModel {
  // A `baseUrl` that is named but undefined stays so, and is refused: a variable that someone
  // forgot to set must not send their key and their users' words to the provider's own server.
  const options = { baseUrl, ...given };
  return { provider, options };
}
