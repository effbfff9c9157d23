// How `stayline/client` keeps a stream whole.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Connection, SessionEvent } from "stayline/client";
import {
  answerOf,
  dataOf,
  hang,
  hold,
  type Json,
  names,
  pause,
  results,
  STAFF,
  startApp,
  text,
  toolCalls,
  until,
} from "../support/app.ts";
import { cutAt, type Fault, lost, network, replaced } from "../support/network.ts";
import { clientOf, collect, reach } from "../support/typed.ts";

const app = await startApp();
const STORY = Array.from({ length: 40 }, (_, index) => `wörd${index}🙂`).join(" ");

function assertWhole(events: SessionEvent[], answer: string): void {
  assert.deepEqual(names(events), ["text_delta", "complete"]);
  assert.equal(answerOf(events), answer);
}

for (const how of ["break", "end", "stall"] as const) {
  test(`streams that ${how} part-way leave no gap and no repeat`, async () => {
    const chat = app.chat(text(STORY, { everyMs: 15 }));
    const { fetch, requests } = network(...[0, 7, 90, 41, 130, 201].map((at) => cutAt(at, how)));
    const client = clientOf(chat.owner, { fetch, retry: { silenceMs: 500 } });
    assertWhole(await collect((await client.session().submit("Tell")).events), STORY);
    assert(requests.length >= 7, `${requests.length} requests`);
    assert.equal(chat.script.requests.length, 1);
  });
}

test("a cut at any byte of a turn loses and repeats nothing", async () => {
  const chat = app.chat(toolCalls({ name: "look", args: { order: "é" } }), "Found 🙂");
  const { taskId, events } = await clientOf(chat.owner).session().submit("Look");
  await collect(events);
  const read = (...faults: Fault[]): Promise<SessionEvent[]> => {
    const client = clientOf(chat.owner, { fetch: network(...faults).fetch, retry: { minMs: 0 } });
    return collect(client.session().events({ after: taskId }));
  };
  const whole = await read();
  const replay = await (await chat.owner.fetch(`/events?after=${taskId}`)).text();
  const bytes = Buffer.from(replay).indexOf("event: complete") + 40;
  for (let at = 0; at < bytes; at++) assert.deepEqual(await read(cutAt(at, "end")), whole);
});

test("a submit whose answer is lost is sent again, and runs once", async () => {
  const chat = app.chat("Once.");
  const { fetch, requests } = network(lost, replaced("Bad gateway", 502));
  const session = clientOf(chat.owner, { fetch }).session();
  assertWhole(await collect((await session.submit("Go")).events), "Once.");
  assert.deepEqual([requests.length, (await session.messages()).length], [3, 2]);
});

test("a stream's own failure is not taken for the turn's end", async () => {
  const chat = app.chat("Fine.");
  const failure = 'event: error\ndata: {"message":"internal error"}\n\n';
  const { fetch } = network(cutAt(0, "break"), replaced(failure, 200, "text/event-stream"));
  const { events } = await clientOf(chat.owner, { fetch }).session().submit("Go");
  assertWhole(await collect(events), "Fine.");
});

test("the end of a stream's lifetime is passed over in silence", async () => {
  const brief = await startApp({ limits: { streamMs: 60 } });
  const held = hold();
  const chat = brief.chat(["One", held, " two"]);
  const [{ fetch, requests }, heard] = [network(), [] as Connection[]];
  const session = clientOf(chat.owner, { fetch, retry: { attempts: 1 } }).session();
  const { events } = await session.submit("Go", { onConnection: (it) => heard.push(it) });
  const reading = collect(events);
  await until(() => requests.length > 2);
  held.release();
  assertWhole(await reading, "One two");
  assert.deepEqual(heard, []);
});

test("heartbeats keep a quiet stream open", async () => {
  const beating = await startApp({ limits: { heartbeatMs: 50 } });
  const chat = beating.chat(["One", pause(6000), " two"]);
  const client = clientOf(chat.owner, { retry: { attempts: 1, silenceMs: 4500 } });
  assertWhole(await collect((await client.session().submit("Go")).events), "One two");
});

test("a restart is ridden out, and a UI hears of it", async () => {
  const chat = app.chat(["Doomed", hang()], "Recovered.");
  const heard: string[] = [];
  const { events } = await clientOf(chat.owner)
    .session()
    .submit("Go", { onConnection: ({ state }) => heard.push(state) });
  await reach(events, "text_delta");
  const [rest] = await Promise.all([collect(events), app.deploy()]);
  assert.deepEqual(names(rest), ["superseded", "text_delta", "complete"]);
  assert.equal(answerOf(rest), "Recovered.");
  assert.deepEqual([heard[0], heard.at(-1)], ["reconnecting", "connected"]);
});

test("waits double up to a bound, and the last failure is thrown", async () => {
  const { fetch, requests } = network(...Array(9).fill(lost));
  const client = clientOf(app.chat().owner, { fetch, retry: { attempts: 5, minMs: 8, maxMs: 32 } });
  const waits: number[] = [];
  const events = client.session().events({
    onConnection: (it) => it.state === "reconnecting" && waits.push(it.delayMs),
  });
  await assert.rejects(collect(events), { name: "StaylineError", status: 0, code: "network" });
  assert.equal(requests.length, 5);
  for (const [index, most] of [8, 16, 32, 32].entries()) {
    assert(waits[index] >= most / 2 && waits[index] <= most, `${waits}`);
  }
});

test("a signal stops the reading, and the turn goes on", async () => {
  const held = hold();
  const chat = app.chat(["One", held, " two"]);
  const [session, controller] = [clientOf(chat.owner).session(), new AbortController()];
  const { events } = await session.submit("Go", { signal: controller.signal });
  const { id } = await reach(events, "text_delta");
  const reading = events.next();
  controller.abort(new Error("left the page"));
  await assert.rejects(reading, /left the page/);
  held.release();
  assertWhole(await collect(session.events({ after: id })), " two");
});

test("a signal also stops a wait to reconnect", async () => {
  const retry = { minMs: 600_000, maxMs: 600_000 };
  const client = clientOf(app.chat().owner, { fetch: network(lost).fetch, retry });
  const controller = new AbortController();
  const onConnection = (): unknown => setTimeout(() => controller.abort(), 10);
  const events = client.session().events({ signal: controller.signal, onConnection });
  await assert.rejects(collect(events), { name: "AbortError" });
});

test("a queued message streams its own turn, and no other", async () => {
  const held = hold();
  const session = clientOf(app.chat(["First", held], "Second", "Third").owner).session();
  const first = await session.submit("1");
  await assert.rejects(session.submit("2"), { status: 409, code: "busy" });
  const second = await session.submit("2", { queue: true });
  const reading = collect(second.events);
  held.release();
  assertWhole(await collect(first.events), "First");
  assertWhole(await reading, "Second");
});

test("a task that waits is followed into its later turn, past another's", async () => {
  const tenant = app.tenant();
  const chat = tenant.customer(STAFF);
  chat.script.reply(toolCalls({ name: "pay", args: { cents: 1 } }), "Asked.", "Aside.", "Paid.");
  const session = clientOf(chat.owner).session();
  const { taskId, events } = await session.submit("Pay", { follow: true });
  await reach(events, "waiting");
  await reach(events, "complete");
  const reading = collect(events);
  await collect((await session.submit("Meanwhile")).events);
  await tenant.staff.decide(await tenant.staff.item(), true);
  const later = await reading;
  assert.deepEqual([results(later), answerOf(later)], [["success"], "Paid."]);

  // A later turn that never ends does not keep a replay from ending.
  chat.script.reply(hang());
  await session.submit("Hang");
  const replies = dataOf(await collect(session.follow(taskId)), "complete");
  assert.deepEqual(
    [replies[0].response, replies[1].response, replies.length],
    ["Asked.", "Paid.", 2],
  );
  await session.abort();
});

test("following ends when a waiting task is canceled", async () => {
  const chat = app.tenant().customer(STAFF);
  chat.script.reply(toolCalls({ name: "pay", args: { cents: 1 } }), "Asked.");
  const client = clientOf(chat.owner);
  const { taskId, events } = await client.session().submit("Pay", { follow: true });
  await reach(events, "complete");
  await client.tasks.cancel(taskId);
  await collect(events);
  assert.deepEqual([(await client.tasks.get(taskId)).state, chat.runs], ["canceled", []]);
});

test("a task is followed past another's turn, whatever form the events' ids have", async () => {
  const tenant = app.tenant();
  const chat = tenant.customer(STAFF);
  chat.script.reply(toolCalls({ name: "pay", args: { cents: 1 } }), "Asked.", "Aside.", "Paid.");
  const session = clientOf(chat.owner).session();
  const { taskId, events } = await session.submit("Pay", { follow: true });
  await reach(events, "complete");
  await collect((await session.submit("Meanwhile")).events);
  await tenant.staff.decide(await tenant.staff.item(), true);
  await collect(events);

  // Each response is one event with its id in hex, so the client also reconnects after each.
  const disguised = async (url: string, init: RequestInit): Promise<Response> => {
    if (url.includes("/tasks/")) return fetch(url, init);
    const real = url.replace(/hex(\w+)$/, (_, id) => Buffer.from(id, "hex").toString());
    const response = await fetch(real, init);
    const [, head, id] = (await response.text()).match(/^(.*?\nid: )(\S+)/s) ?? [];
    return new Response(head && `${head}hex${Buffer.from(id).toString("hex")}\n\n`, response);
  };
  const client = clientOf(chat.owner, { fetch: disguised });
  const followed = await collect(client.session().follow(taskId));
  assert(followed.every(({ id }) => id?.startsWith("hex")));
  const replies = dataOf(followed, "complete").map(({ response }) => response);
  assert.deepEqual([replies, answerOf(followed)], [["Asked.", "Paid."], "Asked.Paid."]);
});

test("a stream that names its task and then fails still runs out of tries", async () => {
  const failure = ': task 1\n\nevent: error\ndata: {"message":"internal error"}\n\n';
  const { fetch, requests } = network(
    ...Array(9).fill(replaced(failure, 200, "text/event-stream")),
  );
  const client = clientOf(app.chat().owner, { fetch, retry: { attempts: 3 } });
  await assert.rejects(collect(client.session().events()), { status: 503 });
  assert.equal(requests.length, 3);
});

test("a turn whose session is deleted ends as interrupted", async () => {
  const session = clientOf(app.chat(["One", hang()]).owner).session();
  const { events } = await session.submit("Go");
  await reach(events, "text_delta");
  await session.delete();
  assert.deepEqual(names(await collect(events)), ["interrupted"]);
});

test("following a task that has no events gives none of the next task's", async () => {
  const chat = app.chat("One.", "A summary.", "Two.");
  const session = clientOf(chat.owner).session();
  await collect((await session.submit("Go")).events);
  await session.command("compact");
  await collect((await session.submit("Again")).events);
  const { sessions } = await app.as(chat.owner.caller).export();
  const facts = sessions[0].log.flatMap(({ facts }: Json) => facts);
  const compaction = facts.find(({ accepted }: Json) => accepted?.work === "compact").accepted.id;
  assert.deepEqual(await collect(session.follow(compaction)), []);
});
