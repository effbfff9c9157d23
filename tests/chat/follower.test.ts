// When `stayline/chat` resumes a stream, and how long it waits if that keeps breaking.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { chatTransport } from "stayline/chat";
import { collect } from "../support/typed.ts";

test("the waits double to their ceiling, less their jitter", async ({ mock }) => {
  mock.method(Math, "random", () => 0.5);
  const timers = mock.method(globalThis, "setTimeout");
  const unanswered = [{ id: "answer", role: "assistant", parts: [] }];
  const transport = chatTransport({
    id: "support",
    url: "http://127.0.0.1",
    retry: { minMs: 4, maxMs: 32 },
    async fetch(url, { signal }) {
      if (url.endsWith("/messages")) return Response.json(unanswered);
      // The session's own events never come.
      if (url.includes("follow=true")) await once(signal as AbortSignal, "abort");
      return new Response("", { headers: { "content-type": "text/event-stream" } });
    },
  });

  const done = Promise.withResolvers<void>();
  let streams = 0;
  const stop = transport.follow(
    {
      messages: [],
      async resumeStream() {
        await collect((await transport.reconnectToStream({})) as ReadableStream);
        if (++streams === 5) done.resolve(stop());
      },
    },
    { onError: done.reject },
  );
  await done.promise;
  const waits = timers.mock.calls.map(({ arguments: [, ms] }) => Number(ms));
  assert.deepEqual(
    waits.filter((ms) => ms < 1000),
    [6, 12, 24, 24],
  );
});

test("an error means resume by the comment before it, and never by its words", async () => {
  async function read(before: string, errorText: string): Promise<unknown[]> {
    const body = `${before}data: ${JSON.stringify({ type: "error", errorText })}\n\n`;
    const transport = chatTransport({
      id: "support",
      url: "http://127.0.0.1",
      fetch: async () => new Response(body, { headers: { "content-type": "text/event-stream" } }),
    });
    return collect((await transport.reconnectToStream({})) as ReadableStream);
  }
  // With no `follow` to resume it, a cut stream is a lost connection.
  await assert.rejects(read(": resume\n\n", "in other words"), { code: "network" });
  const errorText = "the answer goes on in another stream; resume it or reload";
  assert.deepEqual(await read(":\n\n", errorText), [{ type: "error", errorText }]);
});
