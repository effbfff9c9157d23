import type { ServerResponse } from "node:http";
import type { ChatRequest } from "./rules.ts";

/** One streamed chat completion on its way out. Steps write to it; `end` adds what they left out. */
export class Completion {
  readonly response: ServerResponse;
  /** Fires when the connection closes, from either side. */
  readonly closed: AbortSignal;
  finishReason = "stop";
  usage: { prompt_tokens: number; completion_tokens: number } | null;
  /** Set by a step that takes over the ending. */
  verbatim = false;
  /** Set when the script, and not the client, broke the connection. */
  cut = false;
  readonly #request: ChatRequest;

  constructor(request: ChatRequest, response: ServerResponse) {
    const closing = new AbortController();
    response.once("close", () => closing.abort());
    this.response = response;
    this.closed = closing.signal;
    this.usage = {
      prompt_tokens: Math.ceil(JSON.stringify(request.messages).length / 4),
      completion_tokens: 0,
    };
    this.#request = request;
  }

  write(bytes: string | Uint8Array): void {
    if (!this.response.headersSent) {
      this.response.writeHead(200, { "content-type": "text/event-stream" });
    }
    this.response.write(bytes);
  }

  delta(delta: object): void {
    if (!this.response.headersSent) this.#choice({ role: "assistant", content: "" }, null);
    this.#choice(delta, null);
    if (this.usage) this.usage.completion_tokens += 1;
  }

  end(): void {
    if (!this.verbatim) {
      this.#choice({}, this.finishReason);
      if (this.usage && this.#request.stream_options?.include_usage) {
        const total_tokens = this.usage.prompt_tokens + this.usage.completion_tokens;
        this.#chunk({ choices: [], usage: { ...this.usage, total_tokens } });
      }
      this.write("data: [DONE]\n\n");
    }
    this.response.end();
  }

  #choice(delta: object, finish_reason: string | null): void {
    this.#chunk({ choices: [{ index: 0, delta, finish_reason }] });
  }

  #chunk(fields: object): void {
    const chunk = {
      id: "chatcmpl-scripted",
      object: "chat.completion.chunk",
      created: Math.floor(Date.now() / 1000),
      model: this.#request.model,
      ...fields,
    };
    this.write(`data: ${JSON.stringify(chunk)}\n\n`);
  }
}
