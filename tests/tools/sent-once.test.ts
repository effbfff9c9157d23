// A request that a write makes reaches the other side once, whatever the runtime would retry.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Client, type Json } from "../support/client.ts";
import { HOST } from "../support/hosts.ts";
import { startServerOf } from "../support/isolate.ts";
import { toolCalls } from "../support/model.ts";
import type { Way } from "../workers/bank.ts";

const received: Json[] = [];
const { server, model } = await startServerOf("bank", async (request, response) => {
  const { url: path, method, headers, socket } = request;
  const [key, type, chunked] = ["x-key", "content-type", "transfer-encoding"].map(
    (it) => headers[it],
  );
  received.push({ path, method, key, type, chunked, body: await text(request) });
  if (path === "/close") socket.destroy();
  else if (path === "/reset") socket.resetAndDestroy();
  else if (path === "/moved") response.writeHead(307, { location: "/ok" }).end();
  else if (path === "/created") response.writeHead(303, { location: "/ok" }).end();
  else response.writeHead(201, { "x-receipt": "r1" }).end("paid");
});

/** What the tool came to, and what the bank got. */
async function call(name: "pay" | "look", way: Way, path: string) {
  const { id } = model.script(toolCalls({ name, args: { way, path } }), "Noted.");
  const events = await new Client(server.url, { session: id }).turn(id);
  const { result, toolResultData } = events.find(({ event }) => event === "tool_end")?.data ?? {};
  return { result, toolResultData, requests: received.splice(0) };
}

const WAYS: Way[] = [
  ...(["text", "form", "bytes", "request", "kept", "later"] as const),
  ...(["empty", "delete", "get", "node:http"] as const),
];

for (const way of WAYS) {
  const isRepeated = HOST === "workerd" && (way === "get" || way === "delete");
  const skip = isRepeated && "workerd repeats an idempotent method with no body, and has no switch";
  test(`a write whose connection breaks is sent once, and is unknown: ${way}`, {
    skip,
  }, async () => {
    for (const path of ["/close", "/reset"]) {
      // Leaves a connection to reuse.
      await call("look", way, "/ok");
      const { result, requests } = await call("pay", way, path);
      assert.deepEqual([result, requests.length], ["unknown", 1]);
    }
  });

  test(`a write sends and gets the same as a read would: ${way}`, async () => {
    for (const path of ["/ok", "/moved", "/created"]) {
      const read = await call("look", way, path);
      assert.equal(read.result, "success");
      assert.deepEqual(await call("pay", way, path), read);
    }
  });
}

test("a read is left to the runtime", async () => {
  await call("look", "text", "/ok");
  const { requests } = await call("look", "text", "/close");
  assert.equal(requests.length, HOST === "deno" ? 2 : 1);
});
