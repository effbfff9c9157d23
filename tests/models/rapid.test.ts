// A model stream that comes faster than it is worth reading, which workerd reads in another way.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answerOf,
  assertFailed,
  cut,
  hold,
  type Json,
  startApp,
  text,
  until,
} from "../support/app.ts";

const app = await startApp({ limits: { attempts: 1, replyBytes: 100_000 } });

const TOKENS = Array.from({ length: 1000 }, (_, n) => ` é${n}`);
const WHOLE = TOKENS.join("");

async function heard(stream: Json): Promise<string> {
  let words = "";
  while (words.length < WHOLE.length) words += (await stream.until("text_delta")).data.delta;
  return words;
}

test("a stall holds none of it back, and what follows is whole", async () => {
  const stall = hold();
  const stream = await app
    .chat([text(TOKENS), stall, text(["!", "?"], { everyMs: 20 })])
    .submit("Go");
  assert.equal(await heard(stream), WHOLE);
  stall.release();
  assert.equal((await stream.all()).at(-1)?.data.response, `${WHOLE}!?`);
});

test("an abort closes its connection", async () => {
  const chat = app.chat([text(TOKENS), hold()]);
  await heard(await chat.submit("Go"));
  await chat.post("/abort");
  await until(() => chat.script.requests[0].hungUp);
});

test("a broken connection fails the attempt, and loses nothing that came", async () => {
  const events = await app.chat([text(TOKENS), cut()]).run("Go");
  assertFailed(events, /outage/);
  assert.equal(answerOf(events), WHOLE);
});

test("one that passes a limit is let go", async () => {
  const chat = app.chat([text(TOKENS.map((token) => token.repeat(30))), hold()]);
  assertFailed(await chat.run("Go"), /replyBytes/);
  await until(() => chat.script.requests[0].hungUp);
});
