// What a page or the host sends beside a message, and where failures are reported.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type Chat,
  hold,
  httpError,
  type Json,
  startApp,
  textOf,
  toolCalls,
  until,
} from "../support/app.ts";
import { followedPage, history, SDKS, stockPage, userMessage } from "../support/chat.ts";

const failures: Json[] = [];
const app = await startApp({ hooks: ["context", "onStreamFailure"] });
app.hooks.failure = (told) => failures.push(told);

const PAGES = {
  "the SDK's transport": (chat: Chat) => stockPage(SDKS["ai 7"], chat),
  chatTransport: (chat: Chat) => followedPage(SDKS["ai 7"], chat).page,
};

for (const [name, open] of Object.entries(PAGES)) {
  test(`context reads the fields that useChat adds, and metadata is kept, with ${name}`, async () => {
    const chat = app.chat(toolCalls({ name: "look", args: { order: "1" } }), "Seen.");
    const page = await open(chat);
    const [body, metadata] = [{ cart: [1, 2], page: "/é" }, { sentAt: 5 }];
    await page.sendMessage({ text: "Hi", metadata }, { body });
    assert.deepEqual(chat.runs[0].context, { body, metadata });
    await app.deploy();
    assert.deepEqual((await history(chat))[0].metadata, metadata);
  });
}

test("metadata cannot name an author or an error, and has a limit", async () => {
  const chat = app.chat("One.", "Two.");
  const post = (id: string, metadata: unknown) =>
    chat.owner.fetch("/chat", {
      method: "POST",
      body: JSON.stringify({ id: chat.script.id, message: { ...userMessage(id, "Hi"), metadata } }),
    });
  await (await post("m1", { author: { type: "staff" }, error: "No", mine: 1 })).text();
  await (await post("m2", "plain")).text();
  const refused = await post("m3", "x".repeat(64 * 1024));
  assert.match(`${refused.status} ${await refused.text()}`, /^413 .*metadata may be 64 KiB/);
  assert.deepEqual(
    (await history(chat)).map(({ metadata }) => metadata),
    [{ mine: 1 }, undefined, "plain", undefined],
  );
});

test("a burst from the host queues past a client's limit, and is answered in order", async () => {
  const held = hold();
  const chat = app.chat([held, "First."]);
  chat.script.otherwise(() => "Next.");
  const [as, session] = [app.as(chat.owner.caller), chat.script.id];
  const mails = Array.from({ length: 101 }, (_, n) => `Mail ${n}`);
  let taskId = "";
  for (const prompt of mails) ({ taskId } = await as.submit({ prompt, session }));
  await assert.rejects(as.submit({ prompt: "One too many", session }), /limits\.hostQueue is 100/);
  held.release();
  assert.equal((await as.result(taskId)).text, "Next.");
  assert.deepEqual(chat.sent.filter(({ role }) => role === "user").map(textOf), mails);
});

test("onStreamFailure is told the caller, session, task and tool", async () => {
  const chat = app.chat(toolCalls({ name: "look", args: { order: "1" } }), httpError(401));
  chat.act = () => ({ crash: "The database is down" });
  const stream = await chat.submit("Look");
  await stream.all();
  const { tenantId, actorId } = chat.owner.caller;
  const where = { caller: { tenantId, actorId }, session: chat.script.id, taskId: stream.taskId };
  const told = (pattern: RegExp) => until(() => failures.find(({ error }) => pattern.test(error)));
  assert.deepEqual((await told(/database is down/)).where, { ...where, toolName: "look" });
  assert.deepEqual((await told(/model call failed/)).where, where);
});
