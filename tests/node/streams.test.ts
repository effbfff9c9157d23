import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { answerOf, hang, text } from "../support/app.ts";
import { startHosted } from "./app.ts";

test("a stream's headers do not wait for its first event or heartbeat", async () => {
  const app = await startHosted({ limits: { heartbeatMs: 600_000 } });
  const stream = await app.chat(hang()).submit("Go");
  assert.match(stream.taskId, /^task_/);
  await stream.drop();
});

test("a stream that opens with an event of many writes has it whole", async () => {
  const answer = "long ".repeat(150_000);
  const chat = (await startHosted()).chat(text([answer]));
  const first = await chat.submit("Go");
  await first.all();
  assert(answerOf(await (await chat.events(first.taskId)).all()) === answer);
});

test("a reader of history that takes nothing is cut off, and sees a broken body", async () => {
  const chat = (await startHosted({ limits: { heartbeatMs: 100 } })).chat();
  chat.model = { contextWindow: 2_000_000 };
  // More than the sockets between the two sides can hold.
  chat.act = () => ({ result: "x".repeat(1_000_000) });
  const calls = Array.from({ length: 8 }, (_, at) => ({
    name: "look",
    args: { order: `${at}` },
  }));
  for (let turn = 0; turn < 3; turn++) await (await chat.begin(calls)).all();

  const path = `/chat/${chat.script.id}/messages`;
  // Deno would compress it to nothing.
  const stalled = await chat.owner.fetch(path, { headers: { "accept-encoding": "identity" } });
  await sleep(1500);
  await assert.rejects(stalled.text(), { name: "TypeError" });
  assert.equal((await chat.owner.get(path)).body.length, 6);
});
