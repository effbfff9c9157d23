// The two ways in which the Node host ends an instance: `close`, and a trap.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { answerOf, assertRefused, hang, results, toolCalls, until } from "../support/app.ts";
import { startHosted } from "./app.ts";

const pay = toolCalls({ name: "pay", args: { cents: 5 } });

describe("close", { concurrency: true }, () => {
  test("refuses new requests, lets a turn finish, and lets the process end", async () => {
    const app = await startHosted();
    const chat = app.chat(pay, "Paid.");
    const tools = chat.holdTools();
    const stream = await chat.submit("Pay");
    await tools.reached();

    const closed = app.server.control("close", { timeoutMs: 60_000 });
    await until(async () => (await chat.get("/executing")).status !== 200);
    assertRefused(await chat.get("/executing"), 503);
    tools.release();
    const events = await stream.all();
    assert.deepEqual([results(events), answerOf(events)], [["success"], "Paid."]);
    await closed;
    assert.deepEqual(await app.server.ended, [0, null]);
  });

  test("does not wait for a person, whose prompt is still open after a restart", async () => {
    const app = await startHosted();
    const chat = app.chat(pay, "Paid.");
    chat.rule = () => "caller";
    const stream = await chat.submit("Pay", { receivePrompts: true });
    const { data } = await stream.until("permission_request");
    await app.server.control("close", { timeoutMs: 60_000 });

    await app.server.restart();
    await chat.answer(data.id, { result: true });
    assert.equal(answerOf(await (await chat.events(stream.lastId)).all()), "Paid.");
  });

  test("gives up at its time-out, and the turn goes on after a restart", async () => {
    const app = await startHosted();
    const chat = app.chat(["Lost", hang()], "Whole.");
    const stream = await chat.submit("Go");
    await stream.until("text_delta");
    await app.server.control("close", { timeoutMs: 200 });
    assert.deepEqual(await app.server.ended, [0, null]);

    await app.server.restart();
    assert.equal(answerOf(await (await chat.events(stream.lastId)).all()), "Whole.");
  });
});

test("a trapped instance is replaced, and its sessions recover as after a crash", async () => {
  const app = await startHosted({ limits: { watchdogMs: 1000 } });
  const [talking, paying] = [app.chat(["Lost", hang()], "Whole."), app.chat(pay, "Over.")];
  const tools = paying.holdTools();
  const [talk, payment] = [await talking.submit("Go"), await paying.submit("Pay")];
  await Promise.all([talk.until("text_delta"), tools.reached()]);
  const { pid } = app.server;

  // No request is made, so the trap comes inside a callback or an alarm.
  await app.server.control("corrupt");
  tools.release();
  await until(() => talking.script.requests.length === 2 && paying.script.requests.length === 2);
  assert(talking.script.requests[0].hungUp);
  // Not every runtime's server tells a broken body from a short one.
  await talk.all().catch(() => {});
  assert.equal(answerOf(await (await talking.events(talk.lastId)).all()), "Whole.");
  assert.deepEqual(results(await (await paying.events(payment.taskId)).all()), ["unknown"]);
  assert.equal(paying.runs.length, 1);

  await app.server.control("corrupt");
  await until(async () => (await talking.get("/executing")).status === 200);
  await talking.carriesOn();
  assert.equal(app.server.pid, pid);
  assert.equal(app.server.logs.match(/"instance\.trapped".*RuntimeError/g)?.length, 2);
  // The fixture takes any trap in the log for a fault.
  app.server.logs = "";
});
