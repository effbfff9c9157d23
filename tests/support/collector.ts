// Stands in for an OTLP collector. What it takes is decoded by `tests/python/otlp.py`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { type Json, until } from "./client.ts";

export interface Decoded {
  spans: Json[];
  /** The trace and span of each `traceparent` that was given. */
  parents: { trace: string; id: string }[];
  /** Every attribute of the GenAI conventions. */
  names: string[];
}

export function decode(bodies: string[], traceparents: string[] = []): Decoded {
  const input = JSON.stringify([bodies, traceparents]);
  return JSON.parse(
    execFileSync("python", [join(import.meta.dirname, "../python/otlp.py")], {
      input,
      encoding: "utf8",
    }),
  );
}

export async function startCollector() {
  const posts: { headers: IncomingHttpHeaders; body: string }[] = [];
  const state: { answer: number | "never" } = { answer: 200 };
  const server = createServer(async (request, response) => {
    assert.equal(request.url, "/v1/traces");
    posts.push({ headers: request.headers, body: await text(request) });
    if (state.answer !== "never") response.writeHead(state.answer).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  after(() => server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    posts,
    state,
    /** The posts that name a task, once one of them has a span of this name. */
    async bodies(taskId: string, last = "invoke_agent"): Promise<string[]> {
      const own = () => posts.map(({ body }) => body).filter((body) => body.includes(taskId));
      await until(() => own().some((body) => body.includes(`"name":"${last}`)));
      return own();
    },
  };
}
