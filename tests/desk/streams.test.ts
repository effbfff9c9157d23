import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { A2a, ABOUT, stateOf } from "../support/a2a.ts";
import {
  assertRefused,
  type Client,
  dataOf,
  EventStream,
  names,
  STAFF,
  startApp,
  until,
} from "../support/app.ts";
import { followedPage, SDKS, shows } from "../support/chat.ts";
import { clientOf, reach } from "../support/typed.ts";
import { claim, handedOff, say } from "./fixture.ts";

const app = await startApp();
const pay = { name: "pay", args: { cents: 1 } };

/** workerd and the Node host both drop an object that has been idle for 10 s. */
const EVICTION_MS = 12_500;

async function open(client: Client, path: string, lastId?: string): Promise<EventStream> {
  const response = await client.fetch(path, { headers: lastId ? { "last-event-id": lastId } : {} });
  assert.equal(response.status, 200);
  return new EventStream(response);
}

describe("a stream that waits", { concurrency: true }, () => {
  test("lets its object be evicted, and still gets the next event", async () => {
    const app = await startApp({ tap: true, a2a: ABOUT, limits: { heartbeatMs: 1000 } });
    const { id, chat, sam, item } = await handedOff(app);
    await claim(sam, item);
    const { id: other, staff, customer } = app.tenant();
    const [asked, parked, remote] = [customer("caller"), customer(STAFF), customer(STAFF)];

    const following = await open(chat, "/events?follow=true");
    await following.until("changed");
    const inbox = await open(sam, "/inbox/events");
    await inbox.until("changed");
    const turn = await asked.begin([pay], { receivePrompts: true });
    const prompt = (await turn.until("permission_request")).data.id;
    const { taskId } = await parked.call(pay.name, pay.args);
    const timeline = await open(parked.owner, `/tasks/${taskId}/events?follow=true`);
    await remote.call("look", { order: "A1" });
    const calls = `<calls>${JSON.stringify([pay])}</calls>`;
    const updates = await new A2a("JSONRPC", remote.owner).stream(calls, {
      contextId: remote.script.id,
    });
    const approvals = await staff.listed("/inbox", 2);

    const loaded: string[] = [
      ...(await app.backstage("loaded", id)),
      ...(await app.backstage("loaded", other)),
    ];
    const objects = loaded.filter((name) => /^(tenant|[0-9a-f]{32}):/.test(name));
    const loads = () => Promise.all(objects.map((name) => app.backstage("loads", name)));
    assert.deepEqual(await loads(), Array(6).fill(1), `${objects}`);
    await sleep(EVICTION_MS);

    await say(sam, item, "Still there?");
    assert.equal((await following.until("message")).data.message.content, "Still there?");
    await inbox.until("changed");
    await asked.answer(prompt, { result: true });
    await turn.until("complete");
    for (const approval of approvals) await staff.decide(approval, true);
    assert.equal((await timeline.all()).at(-1)?.data.data.state, "completed");
    assert.equal(stateOf(await updates.end()), "COMPLETED");
    assert.deepEqual(await loads(), Array(6).fill(2), `${objects}`);
    assert(following.comments.filter((it) => it === "").length >= 10, "heartbeats went on");
    await Promise.all([following.drop(), inbox.drop()]);
  });

  test("follows a session from before its first turn, through a deletion and a kill", async () => {
    const app = await startApp();
    const chat = app.chat("One.", "Two.", "Three.");
    const stop = new AbortController();
    const events = clientOf(chat.owner)
      .session(chat.script.id)
      .events({ follow: true, signal: stop.signal });
    assert.deepEqual((await reach(events, "changed")).data, { prompts: [] });
    await chat.turn("First");
    assert.equal((await reach(events, "complete")).data.response, "One.");
    await app.deploy();
    await chat.turn("Second");
    assert.equal((await reach(events, "complete")).data.response, "Two.");
    await chat.delete();
    await chat.turn("Third");
    assert.equal((await reach(events, "complete")).data.response, "Three.");
    stop.abort();
  });

  test("resumes from any of its events with none lost or repeated", async () => {
    const chat = app.tenant().customer();
    const all = await open(chat, "/events?follow=true&deltas=false");
    await all.until("changed");
    await chat.call(pay.name, pay.args);
    await app.as(chat.owner.caller).append(chat.script.id, [{ author: "host", text: "Shipped" }]);
    await all.until("message");
    const events = all.seen.filter(({ event }) => event !== "changed");
    assert.deepEqual(names(events), ["tool_start", "tool_end", "complete", "message"]);
    for (const [at, { id }] of events.slice(0, -1).entries()) {
      const rest = await open(chat, "/events?follow=true&deltas=false", id);
      await rest.until("message");
      assert.deepEqual(
        rest.seen.filter(({ event }) => event !== "changed"),
        events.slice(at + 1),
      );
      await rest.drop();
    }
    await all.drop();
    assertRefused(await chat.get("/events?follow=maybe"), 400, /follow must be/);
  });

  test("counts against readers until it is closed, and ends at streamMs", async () => {
    const app = await startApp({ limits: { readers: 2, streamMs: 3000, heartbeatMs: 50 } });
    const { chat, sam } = await handedOff(app);
    for (const [client, path] of [
      [chat, "/events?follow=true"],
      [sam, "/inbox/events"],
    ] as const) {
      const streams = [await open(client, path), await open(client, path)];
      const status = async () => {
        const response = await client.fetch(path);
        await response.body?.cancel();
        return response.status;
      };
      await Promise.all(streams.map((it) => it.until("changed")));
      await until(async () => (await status()) === 429);
      await streams[0].drop();
      await until(async () => (await status()) === 200, { timeoutMs: 2000 });
      await streams[1].all();
    }
  });

  test("skips the turns that authorize hides", async () => {
    const app = await startApp({ hooks: ["authorize"] });
    const chat = app.chat("First.", "SECRET", "Third.");
    const first = await chat.submit("One");
    await first.all();
    const hidden = await chat.submit("SECRET");
    await hidden.all();
    app.hooks.authorize = ({ task }) => task.id !== hidden.taskId;
    const stream = await open(chat, "/events?follow=true", first.taskId);
    await stream.until("changed");
    await chat.turn("Three");
    await stream.until("complete");
    assert.deepEqual(
      dataOf(stream.seen, "complete").map(({ response }) => response),
      ["First.", "Third."],
    );
    assert.doesNotMatch(
      JSON.stringify([stream.seen, stream.comments]),
      new RegExp(`SECRET|${hidden.taskId}`),
    );
    await stream.drop();
  });

  test("tells an inbox of its own queues alone", async () => {
    const { id, staff, customer } = app.tenant();
    const manager = await open(app.person(id, "max", ["manager"]), "/inbox/events");
    const stop = new AbortController();
    const changes = clientOf(staff).inbox.changes({ signal: stop.signal });
    await Promise.all([changes.next(), manager.next()]);
    await customer(STAFF).call(pay.name, pay.args);
    await changes.next();
    assert.equal((await staff.list("/inbox")).length, 1);
    const next = manager.next();
    assert.equal(await Promise.race([next, sleep(300, "quiet")]), "quiet");
    await customer({ role: "manager" }).call(pay.name, pay.args);
    assert.equal((await next)?.event, "changed");
    stop.abort();
    await manager.drop();
  });

  test("keeps a chat's page current, and asks nothing while idle or for its own turn", async () => {
    const chat = app.chat("One.", "Two.", "Three.");
    const { page, network } = followedPage(SDKS["ai 7"], chat);
    let loads = 0;
    network.deliverHistory = () => loads++;
    await chat.turn("Elsewhere");
    await shows(page, "user: Elsewhere", "assistant: One.");
    await sleep(500);
    loads = 0;
    await page.sendMessage({ text: "Here" });
    await sleep(2500);
    assert.equal(loads, 0);
  });
});

test("a hidden tab closes its streams, and misses nothing", async (t) => {
  const tab = Object.assign(new EventTarget(), { hidden: false });
  const show = (isShown: boolean) => {
    tab.hidden = !isShown;
    tab.dispatchEvent(new Event("visibilitychange"));
  };
  Object.assign(globalThis, { document: tab });
  t.after(() => Reflect.deleteProperty(globalThis, "document"));
  const chat = app.chat("One.");
  const signals: AbortSignal[] = [];
  const client = clientOf(chat.owner, {
    fetch(url, init) {
      signals.push(init.signal as AbortSignal);
      return fetch(url, init);
    },
  });
  const stop = new AbortController();
  const events = client.session(chat.script.id).events({ follow: true, signal: stop.signal });
  await reach(events, "changed");
  const next = reach(events, "complete");
  show(false);
  await chat.turn("While away");
  assert.deepEqual(
    signals.map(({ aborted }) => aborted),
    [true],
  );
  show(true);
  assert.equal((await next).data.response, "One.");
  show(false);
  stop.abort(new Error("enough"));
  await assert.rejects(reach(events, "complete"), /enough/);
});
