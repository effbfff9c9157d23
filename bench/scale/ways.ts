// The interfaces through which a client can have a turn, and watch one.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { Client, Json } from "../../tests/support/client.ts";
import { type Order, promptFor, tokensOf } from "./script.ts";

export interface Way {
  /** The response is a stream of the answer. */
  ask(client: Client, session: string, prompt: string): Promise<Response>;
  /** Joins the running turn, whose first event was `first`. */
  join?(client: Client, session: string, first: Json): Promise<Response>;
  textOf(event: EventSourceMessage): string;
}

const post = (client: Client, path: string, body: object, headers?: Record<string, string>) =>
  client.fetch(path, { method: "POST", headers, body: JSON.stringify(body) });

export const rpc = (client: Client, path: string, method: string, params: object) =>
  post(
    client,
    path,
    { jsonrpc: "2.0", id: 1, method, params },
    { "a2a-version": "1.0", "idempotency-key": randomUUID() },
  );

const textIn = (parts: Json[] = []): string => parts.map(({ text }) => text).join("");

const deltaOf: Way["textOf"] = ({ event, data }) =>
  event === "text_delta" ? JSON.parse(data).delta : "";

export const WAYS = {
  submit: {
    ask: (client, session, prompt) => post(client, `/sessions/${session}/submit`, { prompt }),
    join: (client, session) => client.fetch(`/sessions/${session}/events`),
    textOf: deltaOf,
  },
  // As `stayline/client` sends it. Such a stream may park, so it passes through the relay.
  client: {
    ask: (client, session, prompt) =>
      post(client, `/sessions/${session}/submit`, { prompt, detach: true, receivePrompts: true }),
    textOf: deltaOf,
  },
  chat: {
    ask: (client, id, text) =>
      post(client, "/chat", {
        id,
        message: { id: randomUUID(), role: "user", parts: [{ type: "text", text }] },
      }),
    join: (client, session) => client.fetch(`/chat/${session}/stream`),
    textOf: ({ data }) => (data.startsWith('{"type":"text-delta"') ? JSON.parse(data).delta : ""),
  },
  a2a: {
    ask: (client, contextId, text) =>
      rpc(client, "/a2a", "SendStreamingMessage", {
        message: { messageId: randomUUID(), role: "ROLE_USER", contextId, parts: [{ text }] },
      }),
    join: (client, _, { result }) => rpc(client, "/a2a", "SubscribeToTask", { id: result.task.id }),
    textOf({ data }) {
      const { task, artifactUpdate } = JSON.parse(data).result;
      return textIn((artifactUpdate?.artifact ?? task?.artifacts?.[0])?.parts);
    },
  },
  // It keeps no conversation, and its answer comes whole.
  mcp: {
    async ask(client, _, message) {
      const params = { name: "ask", arguments: { message } };
      const response = await rpc(client, "/mcp", "tools/call", params);
      return new Response(`data: ${await response.text()}\n\n`);
    },
    textOf: ({ data }) => textIn(JSON.parse(data).result.content),
  },
} satisfies Record<string, Way>;

/** Hands each event to `onEvent` as it arrives. */
export async function read(response: Response, onEvent: (event: EventSourceMessage) => void) {
  assert(response.ok && response.body, `${response.url} answered ${response.status}`);
  const [parser, decoder] = [createParser({ onEvent }), new TextDecoder()];
  for await (const bytes of response.body) parser.feed(decoder.decode(bytes, { stream: true }));
}

/** Runs a turn with this many readers, and throws unless each got the whole answer. */
export async function turn(way: Way, client: Client, session: string, order: Order, readers = 1) {
  const joined: Promise<void>[] = [];
  async function follow(response: Response, onEvent?: (data: string) => void): Promise<void> {
    let answer = "";
    await read(response, (event) => {
      onEvent?.(event.data);
      answer += way.textOf(event);
    });
    assert(answer === tokensOf(order).join(""), `The answer was ${answer.slice(0, 200)}`);
  }
  await follow(await way.ask(client, session, promptFor(order)), (data) => {
    while (way.join && joined.length < readers - 1) {
      joined.push(way.join(client, session, JSON.parse(data)).then((it) => follow(it)));
    }
  });
  await Promise.all(joined);
}
