import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { promptTokens } from "./media.ts";
import type { ChatRequest } from "./rules.ts";

// biome-ignore lint/suspicious/noExplicitAny: each format checks what it reads
export type Wire = any;

/** One provider's API. Scripts are written in the terms of chat completions, whatever the format. */
export interface Format {
  path: RegExp;
  /** The request as chat completions would put it. Throws the reason if it must be refused. */
  read(wire: Wire, headers: IncomingHttpHeaders): ChatRequest;
  refusal(message: string): object;
  writer(completion: Completion, wire: Wire, headers: IncomingHttpHeaders): Writer;
}

export interface Delta {
  content?: string;
  reasoning?: string;
  reasoning_content?: string;
  tool_calls?: { index: number; id?: string; function: { name?: string; arguments: string } }[];
}

export interface Writer {
  /** Whether the fragments of parallel calls may take turns. */
  interleaves?: boolean;
  /** The body of an HTTP error, where the format has only one form for it. */
  error?(status: number, body: string): string;
  begin(): void;
  delta(delta: Delta): void;
  end(): void;
}

/** One streamed reply on its way out. Steps write to it; `end` adds what they left out. */
export class Completion {
  readonly request: ChatRequest;
  readonly response: ServerResponse;
  readonly writer: Writer;
  /** Fires when the connection closes, from either side. */
  readonly closed: AbortSignal;
  /** All that has been written. */
  readonly sent: (string | Uint8Array)[] = [];
  finishReason = "stop";
  usage: { prompt_tokens: number; completion_tokens: number } | null;
  /** Set by a step that takes over the ending. */
  verbatim = false;
  /** Set when the script, and not the client, broke the connection. */
  cut = false;

  constructor(request: ChatRequest, response: ServerResponse, writer: (it: Completion) => Writer) {
    const closing = new AbortController();
    response.once("close", () => closing.abort());
    this.request = request;
    this.response = response;
    this.closed = closing.signal;
    this.usage = { prompt_tokens: promptTokens(request.messages), completion_tokens: 0 };
    this.writer = writer(this);
  }

  write(bytes: string | Uint8Array): void {
    if (!this.response.headersSent) {
      this.response.writeHead(200, { "content-type": "text/event-stream" });
    }
    this.sent.push(bytes);
    this.response.write(bytes);
  }

  /** Writes an event, which is named if it has a `type`. */
  event(data: { type?: string; [field: string]: unknown }): void {
    this.write(`${data.type ? `event: ${data.type}\n` : ""}data: ${JSON.stringify(data)}\n\n`);
  }

  delta(delta: object): void {
    if (!this.response.headersSent) this.writer.begin();
    this.writer.delta(delta);
    if (this.usage) this.usage.completion_tokens += 1;
  }

  end(): void {
    if (!this.verbatim) {
      if (!this.response.headersSent) this.writer.begin();
      this.writer.end();
    }
    this.response.end();
  }
}
