// Calls a language model of the AI SDK. `src/model/bridge` writes its prompt and reads its parts.

import type { Json } from "./context.ts";
import { demand, refuseUnknown } from "./demand.ts";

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

type Count = number | { total?: number } | undefined;

interface Part {
  type: string;
  error?: unknown;
  finishReason?: string | { unified: string; raw?: string };
  usage?: { inputTokens: Count; outputTokens: Count };
}

export function isLanguageModel(model: unknown): model is LanguageModel {
  return typeof (model as LanguageModel | undefined)?.doStream === "function";
}

export class Bridge {
  readonly #model: LanguageModel;
  readonly #settings: CallSettings;

  constructor(model: LanguageModel, settings: CallSettings) {
    demand(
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
    // Not every model heeds its signal.
    const cancel = () => void reader?.cancel().catch(() => {});
    abortSignal.addEventListener("abort", cancel);
    try {
      const call = { ...this.#settings, ...JSON.parse(options), abortSignal };
      const { stream } = await this.#model.doStream(call as never);
      reader = (stream as ReadableStream<Part>).getReader();
      while (!abortSignal.aborted) {
        const { done, value: part } = await reader.read();
        if (done) break;
        if (part.type === "error") return describe(part.error);
        const relayed = part.type === "finish" ? ending(part) : RELAYED.test(part.type) && part;
        if (relayed && !each(`data:${JSON.stringify(relayed)}\n\n`)) break;
      }
    } catch (error) {
      return describe(error);
    } finally {
      abortSignal.removeEventListener("abort", cancel);
      cancel();
    }
  }
}

/** Many models end a stream that was cut short as any other, but with no reason of its own. */
function ending({ type, finishReason: given, usage }: Part): object {
  const reason = typeof given === "object" ? given.unified : given;
  const cut = typeof given === "object" ? reason === "other" && !given.raw : reason === "unknown";
  return {
    type,
    reason: cut ? undefined : reason,
    inputTokens: total(usage?.inputTokens),
    outputTokens: total(usage?.outputTokens),
  };
}

function total(count: Count): number | undefined {
  const tokens = typeof count === "object" ? count?.total : count;
  return Number.isSafeInteger(tokens) && Number(tokens) >= 0 ? tokens : undefined;
}

/** Takes only these fields, since the SDK's errors also hold the URL and the whole request. */
function describe(error: unknown): string {
  const { name, message = error, type, code, statusCode, cause, ...own } = Object(error);
  // The gateway's errors wrap the one that has the response.
  const { responseHeaders, responseBody } = { ...cause, ...own };
  const refused = Number.isInteger(statusCode) && statusCode >= 300 && statusCode < 600;
  const headers = Object.entries(responseHeaders ?? {});
  const header = (wanted: string) =>
    headers.find(([key]) => key.toLowerCase() === wanted)?.[1]?.toString();
  const body = (refused && responseBody) || JSON.stringify({ error: { message, type, code } });
  return JSON.stringify({
    name: String(name),
    status: refused ? statusCode : undefined,
    retryAfterMs: header("retry-after-ms"),
    retryAfter: header("retry-after"),
    body: String(body).toWellFormed(),
  });
}
