import type { Json } from "./context.ts";

export interface OpenAIOptions {
  /** The URL that `/chat/completions` follows. Leave it out for OpenAI's own. */
  baseUrl?: string;
  apiKey?: string | undefined;
  model: string;
  /** In tokens; 128,000 unless you say. A session compacts as it nears this. */
  contextWindow?: number | undefined;
  headers?: Record<string, string> | undefined;
  /** More fields for each request, such as `temperature`. `null` removes `stream_options`. */
  body?: Record<string, Json> | undefined;
}

/** What `openai()` returns. */
export interface Model {
  readonly openai: OpenAIOptions;
}

/** A model behind OpenAI's chat completions API, or any server that is compatible with it. */
export function openai(options: OpenAIOptions): Model {
  // A `baseUrl` that is named but undefined stays so, and is refused: a variable that someone
  // forgot to set must not send their key and their users' words to OpenAI.
  return { openai: { baseUrl: "https://api.openai.com/v1", ...options } };
}
