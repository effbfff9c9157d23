// A scripted model on loopback, which speaks each provider's format.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { anthropic } from "./model/anthropic.ts";
import { chat } from "./model/chat.ts";
import { Completion, type Wire } from "./model/completion.ts";
import { responses } from "./model/responses.ts";
import { type ChatRequest, check } from "./model/rules.ts";
import { type Step, text } from "./model/steps.ts";
import { workersAI } from "./model/workers-ai.ts";

export { REDACTED } from "./model/anthropic.ts";
export { type Media, mediaOf } from "./model/media.ts";
export { type ChatMessage, type ChatRequest, textOf } from "./model/rules.ts";
export * from "./model/steps.ts";

const FORMATS = [chat, anthropic, responses, workersAI];

/** The answer to one model call. A string stands for `text(string)`. */
export type Reply = string | Step | (string | Step)[];

export type Responder = (request: ChatRequest) => Reply;

export interface Received {
  path: string;
  headers: IncomingHttpHeaders;
  /** As chat completions would put it, whatever its format. */
  body: ChatRequest;
  /** As it came. */
  wire: Wire;
  /** What has been written in answer. */
  sent: (string | Uint8Array)[];
  /** Milliseconds since the epoch. */
  at: number;
  /** Whether the client left before the reply ended. */
  hungUp: boolean;
}

/**
 * One test's share of the server. A request belongs to it when `id` appears anywhere in it: in a
 * prompt, say, or as the model's name. If several ids appear, the newest wins.
 */
export class Conversation {
  readonly id: string = randomUUID();
  readonly requests: Received[] = [];
  readonly refusals: string[] = [];
  readonly #replies: Reply[] = [];
  #otherwise: Responder | undefined;

  /** Queues one reply for each coming model call. */
  reply(...replies: Reply[]): this {
    this.#replies.push(...replies);
    return this;
  }

  /** Answers whenever the queue is empty. Without it, such a call is refused. */
  otherwise(responder: Responder): this {
    this.#otherwise = responder;
    return this;
  }

  next(request: ChatRequest): Reply | undefined {
    return this.#replies.shift() ?? this.#otherwise?.(request);
  }
}

export interface Model {
  /** The base URL, ending in `/v1`. */
  url: string;
  /** Why each refused request was refused, across all conversations. */
  refusals: string[];
  script(...replies: Reply[]): Conversation;
  stop(): Promise<void>;
}

/** Starts the server. `fallback` answers requests of no conversation, which are not recorded. */
export async function startModel(fallback?: Responder): Promise<Model> {
  const conversations: Conversation[] = [];
  const refusals: string[] = [];

  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const path = request.url ?? "";
    const json = await readText(request).catch(() => undefined);
    if (json === undefined) return; // The client died while sending.
    const { method, headers } = request;
    const all = `${path} ${headers["cf-consn-model-id"]} ${json}`;
    const conversation = conversations.findLast(({ id }) => all.includes(id));
    const format = FORMATS.find((format) => format.path.test(path));
    try {
      const [wire, at] = [JSON.parse(json), Date.now()];
      const received: Received = { path, headers, body: wire, wire, sent: [], at, hungUp: false };
      conversation?.requests.push(received);
      if (method !== "POST" || !format) throw new Error(`no route for ${method} ${path}`);
      const body = format.read(wire, headers);
      received.body = body;
      check(body);
      const reply = conversation ? conversation.next(body) : fallback?.(body);
      if (reply === undefined) throw new Error("no reply is scripted for this request");
      void play(
        reply,
        received,
        new Completion(body, response, (it) => format.writer(it, wire, headers)),
      );
    } catch (error) {
      const { message } = error as Error;
      refusals.push(message);
      conversation?.refusals.push(message);
      response.writeHead(400, { "content-type": "application/json" });
      response.end(JSON.stringify((format ?? chat).refusal(message)));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    refusals,
    script(...replies) {
      const conversation = new Conversation().reply(...replies);
      conversations.push(conversation);
      return conversation;
    },
    async stop() {
      if (!server.listening) return;
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

async function play(reply: Reply, received: Received, completion: Completion): Promise<void> {
  const { response } = completion;
  received.sent = completion.sent;
  response.once("close", () => {
    received.hungUp = !response.writableEnded && !completion.cut;
  });
  try {
    for (const step of [reply].flat()) {
      await (typeof step === "string" ? text(step) : step)(completion);
      if (completion.closed.aborted) return;
    }
    completion.end();
  } catch (error) {
    // A closed connection interrupts a pause. Anything else is a broken script: fail the test.
    if (!completion.closed.aborted) throw error;
  }
}
