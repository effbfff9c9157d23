// Calls a language model of the AI SDK. `src/model/bridge` writes its prompt and reads its parts.

import { assert, refuseUnknown } from "../shared/assert.ts";
import type { Json } from "../shared/context.ts";

const VERSIONS = ["v2", "v3", "v4"] as const;

/** What we use of a language model, in any specification that `ai` 6 or 7 takes. */
export interface LanguageModel {
  readonly specificationVersion: (typeof VERSIONS)[number];
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: unknown }>;
}

/** As `streamText` takes them. */
export interface CallSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  stopSequences?: string[];
  seed?: number;
  reasoning?: string;
  headers?: Record<string, string | undefined>;
  providerOptions?: Record<string, Record<string, Json | undefined>>;
}

const SETTINGS: (keyof CallSettings)[] = [
  "maxOutputTokens",
  "temperature",
  "topP",
  "topK",
  "presencePenalty",
  "frequencyPenalty",
  "stopSequences",
  "seed",
  "reasoning",
  "headers",
  "providerOptions",
];

/** The parts that make a reply. Others hold files, sources, or what the provider ran itself. */
const RELAYED = /^((text|reasoning|tool-input)-(start|delta|end)|tool-call|custom)$/;

/** How long a model has, after an error, to report its token usage. */
const COUNT_MS = 250;

/** A token count: a number in specification 2, and a total with a breakdown in later ones. */
type Count =
  | number
  | { total?: number; cacheRead?: number; cacheWrite?: number; reasoning?: number }
  | undefined;

interface Part {
  type: string;
  error?: unknown;
  finishReason?: string | { unified: string; raw?: string };
  usage?: {
    inputTokens: Count;
    outputTokens: Count;
    totalTokens?: number;
    cachedInputTokens?: number;
    reasoningTokens?: number;
  };
  providerMetadata?: { anthropic?: { cacheCreationInputTokens?: number } };
}

export function isLanguageModel(model: unknown): model is LanguageModel {
  return typeof (model as LanguageModel | undefined)?.doStream === "function";
}

export class Bridge {
  readonly #model: LanguageModel;
  readonly #settings: CallSettings;

  constructor(model: LanguageModel, settings: CallSettings) {
    assert(
      isLanguageModel(model) && VERSIONS.includes(model.specificationVersion),
      `An AI SDK model must be a language model of specification ${VERSIONS.join(", ")}`,
    );
    refuseUnknown(settings, SETTINGS);
    this.#model = model;
    this.#settings = settings;
  }

  /** Gives `each` every part as an event, until it returns false. Resolves to the error, if any. */
  async relay(
    options: string,
    abortSignal: AbortSignal,
    each: (event: string) => boolean,
  ): Promise<string | undefined> {
    let reader: ReadableStreamDefaultReader<Part> | undefined;
    let failure: string | undefined;
    let timer: ReturnType<typeof setTimeout> | undefined;
    // Not every model heeds its signal.
    const cancel = () => void reader?.cancel().catch(() => {});
    abortSignal.addEventListener("abort", cancel);
    try {
      const call = { ...this.#settings, ...JSON.parse(options), abortSignal };
      if (this.#model.specificationVersion === "v4") tagFiles(call.prompt);
      const { stream } = await this.#model.doStream(call as never);
      reader = (stream as ReadableStream<Part>).getReader();
      while (!abortSignal.aborted) {
        const { done, value: part } = await reader.read();
        if (done) break;
        if (part.type === "error") {
          failure ??= describe(part.error);
          timer ??= setTimeout(cancel, COUNT_MS);
        }
        const relayed =
          part.type === "finish" ? ending(part) : !failure && RELAYED.test(part.type) && part;
        if (relayed && !each(`data:${JSON.stringify(relayed)}\n\n`)) break;
      }
      return failure;
    } catch (error) {
      return failure ?? describe(error);
    } finally {
      if (timer) clearTimeout(timer);
      abortSignal.removeEventListener("abort", cancel);
      cancel();
    }
  }
}

/** Specification 4 says what kind of `data` a file has. */
function tagFiles(prompt: { role: string; content: { type: string; data?: unknown }[] }[]): void {
  for (const { role, content } of prompt) {
    for (const part of role === "user" ? content : []) {
      if (part.type === "file") part.data = { type: "data", data: part.data };
    }
  }
}

/** Many models send `finish` even for a cut stream. Only its missing reason gives that away. */
function ending(part: Part): object {
  const { type, finishReason: given } = part;
  const { unified, raw } = typeof given === "object" ? given : { unified: given, raw: undefined };
  const cut = typeof given === "object" ? unified === "other" && !raw : unified === "unknown";
  return { type, reason: cut ? undefined : unified, raw, usage: counts(part) };
}

/** Token usage, in the shape of OpenAI's Responses API. */
function counts({ usage, providerMetadata }: Part): object {
  const parts = (count: Count) => (typeof count === "object" && count) || { total: Number(count) };
  const [input, output] = [parts(usage?.inputTokens), parts(usage?.outputTokens)];
  // In specification 2, Anthropic's input leaves the cache out.
  const apart = typeof usage?.inputTokens === "number" ? providerMetadata?.anthropic : undefined;
  const cached = tokens(input.cacheRead ?? usage?.cachedInputTokens);
  const written = tokens(input.cacheWrite ?? apart?.cacheCreationInputTokens);
  return {
    input_tokens: tokens(input.total) + (apart ? cached + written : 0),
    input_tokens_details: { cached_tokens: cached, cache_write_tokens: written },
    output_tokens: tokens(output.total),
    reasoning_tokens: tokens(output.reasoning ?? usage?.reasoningTokens),
    total_tokens: tokens(usage?.totalTokens),
  };
}

function tokens(count = 0): number {
  return Number.isSafeInteger(count) && count >= 0 ? count : 0;
}

/** Takes only these fields, since the SDK's errors also hold the URL and the whole request. */
function describe(error: unknown): string {
  const { name, message = error, type, code, statusCode, cause, ...own } = Object(error);
  // The gateway's errors wrap the one that has the response.
  const { responseHeaders, responseBody } = { ...cause, ...own };
  const refused = Number.isInteger(statusCode) && statusCode >= 300 && statusCode < 600;
  const headers = Object.entries(responseHeaders ?? {})
    .filter(([key]) => /retry-after|ratelimit/i.test(key))
    .map(([key, value]) => [key.toLowerCase(), String(value)]);
  const body = (refused && responseBody) || JSON.stringify({ error: { message, type, code } });
  return JSON.stringify({
    name: String(name),
    status: refused ? statusCode : undefined,
    headers: Object.fromEntries(headers),
    body: String(body).toWellFormed(),
  });
}
