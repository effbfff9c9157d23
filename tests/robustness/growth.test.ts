// A session's bill grows neither with what it has stored, nor with the time that it waits.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { A2a, ABOUT } from "../support/a2a.ts";
import { type Chat, STAFF, startApp, until } from "../support/app.ts";
import { userMessage } from "../support/chat.ts";

// No alarm rings while rows are counted.
const app = await startApp({ tap: true, a2a: ABOUT, limits: { watchdogMs: 3_600_000 } });

async function say({ owner, script }: Chat, id: string, fields?: object): Promise<void> {
  const body = JSON.stringify({ id: script.id, message: userMessage(id, "Hi"), ...fields });
  assert.match(await (await owner.fetch("/chat", { method: "POST", body })).text(), /Noted/);
}

async function grown(rounds: number) {
  const chat = app.chat();
  chat.script.otherwise(() => "Noted.");
  const a2a = new A2a("JSONRPC", chat.owner);
  const send = () => a2a.send("Hi", { contextId: chat.script.id });
  const first = await send();
  for (let round = 0; round < rounds; round++) {
    await chat.turn("Hi");
    await say(chat, `m${round}`);
    // What the model is sent is read for each call, and is not the subject here.
    if (round % 10 === 9) await chat.command("clear");
  }
  const cursor = (await chat.turn("Hi"))[0].id;
  const { owner, script } = chat;
  const works: Record<string, () => Promise<unknown>> = {
    waking: () => chat.executing(),
    status: () => Promise.all([chat.prompts(), chat.get("/context"), chat.get("/pending")]),
    resuming: async () => (await chat.events(cursor)).all(),
    "a page": () => chat.get("/messages?limit=4"),
    "the first task": () => Promise.all([owner.state(first.id), owner.replay(first.id)]),
    "the first task, over A2A": () => a2a.get(first.id),
    "resuming /chat": () => owner.get(`/chat/${script.id}/stream`),
    "a turn": async () => (await chat.submit("Hi", {}, { "idempotency-key": "k" })).all(),
    "a turn over A2A": send,
    "a turn over /chat": () => say(chat, "last"),
    regenerating: () => say(chat, "last", { trigger: "regenerate-message" }),
  };
  return works;
}

test("waking, status and a turn read as many rows after 300 turns as after 20", async () => {
  const sessions = await Promise.all([grown(10), grown(150)]);
  await app.deploy();
  const costs: Record<string, number>[] = [];
  for (const works of sessions) {
    const rows: Record<string, number> = {};
    for (const [name, work] of Object.entries(works)) {
      const before = await app.backstage("rowsRead", "Session");
      await work();
      rows[name] = (await app.backstage("rowsRead", "Session")) - before;
    }
    costs.push(rows);
  }
  assert(costs[0].waking > 0 && costs[0]["a turn"] > 0, "nothing was counted");
  assert.deepEqual(costs[1], costs[0]);
});

test("idle and parked sessions stop ringing their alarms", async () => {
  const { backstage, tenant } = await startApp({ tap: true, limits: { watchdogMs: 50 } });
  const { staff, customer } = tenant();
  const [idle, asked, waiting] = [false, "caller", STAFF].map((approval) => customer(approval));
  await idle.call("pay", { cents: 5 });
  await waiting.call("pay", { cents: 5 });
  await staff.item();
  const { taskId } = await asked.begin([{ name: "pay", args: { cents: 5 } }], { detach: true });
  await asked.owner.reaches(taskId, "awaiting_approval");

  await until(async () => {
    const rung = await backstage("alarmsRung");
    await sleep(1000);
    return rung > 0 && rung === (await backstage("alarmsRung"));
  });
});
