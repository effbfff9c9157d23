// What an MCP client does. Each throws unless the tool's answer arrived.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../tests/support/client.ts";
import type { Subject } from "./subject.ts";

const VERSION = "2026-07-28";
const META = {
  "io.modelcontextprotocol/protocolVersion": VERSION,
  "io.modelcontextprotocol/clientCapabilities": {
    extensions: { "io.modelcontextprotocol/tasks": {} },
  },
};

/** Long enough that one poll usually finds the task finished. */
const POLL_MS = 500;

type Fields = Record<string, string>;
type Post = (subject: Subject, path: string, body: Json, headers: Fields) => Promise<Json>;

const lightly: Post = (subject, ...request) => subject.post(...request);
const byFetch: Post = async ({ client }, ...request) => (await client.post(...request)).body;

async function send(subject: Subject, method: string, params: Json, post = lightly): Promise<Json> {
  const body = await post(
    subject,
    "/mcp",
    { jsonrpc: "2.0", id: 1, method, params: { ...params, _meta: META } },
    {
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": VERSION,
      "mcp-method": method,
      "mcp-name": params.name ?? params.taskId,
    },
  );
  assert(body.result, `${subject.peer.name} answered ${JSON.stringify(body)}`);
  return body.result;
}

function assertShipped({ content }: Json, order: string): void {
  assert.deepEqual(content, [{ type: "text", text: `Order ${order} has shipped.` }]);
}

export async function read(subject: Subject, post = lightly): Promise<void> {
  const order = randomUUID();
  const call = { name: "look", arguments: { order } };
  assertShipped(await send(subject, "tools/call", call, post), order);
}

export const readByFetch = (subject: Subject): Promise<void> => read(subject, byFetch);

/** Creates a task, and polls it to its end. */
export const task = (name: "report" | "ship") => async (subject: Subject) => {
  const order = randomUUID();
  const { taskId } = await send(subject, "tools/call", { name, arguments: { order } });
  for (let polls = 0; polls < 60; polls++) {
    await sleep(POLL_MS);
    const { result } = await send(subject, "tasks/get", { taskId });
    if (result) return assertShipped(result, order);
  }
  assert.fail("the task did not finish");
};
