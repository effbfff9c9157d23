import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { EventSource } from "eventsource";
import {
  answerOf,
  assertRefused,
  type Chat,
  dataOf,
  type EventStream,
  hold,
  joined,
  names,
  reasoning,
  type SessionEvent,
  startApp,
  text,
  toolCalls,
  truncate,
  until,
} from "../support/app.ts";

const app = await startApp({ limits: { heartbeatMs: 100, readers: 100 } });
const brief = await startApp({ limits: { streamMs: 100 } });
const ANSWER = "Grüße aus 東京, 👩‍👩‍👧 and\r\n\r\nid: 1 more words to follow.";
// Slower than a frame, so that words come as events of their own.
const paced = (content: string) => text(content, { everyMs: 35 });

/** A turn with every kind of event, which waits at `gate` before its last words. */
function eventful(gate = hold()) {
  const calls = toolCalls(
    { name: "look", args: { order: "A1" } },
    { name: "pay", args: { cents: 5 } },
  );
  const chat = app.chat(
    [reasoning("Let me see"), paced("One moment, please."), calls],
    [reasoning("So"), paced(ANSWER), gate, paced(" The end.")],
  );
  chat.rule = () => "caller";
  return { chat, gate };
}

async function approve(chat: Chat, event?: SessionEvent): Promise<void> {
  if (event?.event === "permission_request") await chat.answer(event.data.id, { result: true });
}

/** Resumes whenever the stream ends, until the server says that there is no more. */
async function readOn(chat: Chat, stream: EventStream): Promise<SessionEvent[]> {
  const events = [...(await stream.all())];
  for (;;) {
    const next = await chat.eventsWhenFree(events.at(-1)?.id ?? stream.taskId);
    if (next.response.status === 204) return events;
    events.push(...(await next.all()));
  }
}

describe("a detached stream", { concurrency: true }, () => {
  test("adds up when resumed from any event, before or after the turn ends", async () => {
    const { chat, gate } = eventful();
    const stream = await chat.submit("Go", { detach: true, receivePrompts: true });
    while (!answerOf(stream.seen).endsWith(ANSWER)) await approve(chat, await stream.next());
    const resumeEach = () => Promise.all(stream.seen.map(({ id }) => chat.events(id)));
    const before = await resumeEach();
    gate.release();
    const events = await stream.all();

    const stored = (await chat.messages()).filter(({ role }) => role === "assistant");
    assert.equal(answerOf(events), stored.map(({ content }) => content).join(""));
    assert.equal(stored[1].content, `${ANSWER} The end.`);
    for (const resumed of [before, await resumeEach()]) {
      for (const [index, rest] of resumed.entries()) {
        assert.deepEqual(
          joined([...events.slice(0, index + 1), ...(await rest.all())]),
          joined(events),
        );
      }
    }
  });

  test("adds up when it is dropped after every event", async () => {
    const { chat, gate } = eventful();
    gate.release();
    const events: SessionEvent[] = [];
    const first = await chat.submit("Go", { detach: true, receivePrompts: true });
    for (let stream = first; await stream.next(); stream = await chat.events(stream.lastId)) {
      await stream.drop();
      events.push(...stream.seen);
      await approve(chat, events.at(-1));
    }
    assert.equal(answerOf(events), `One moment, please.${ANSWER} The end.`);
    assert.deepEqual(joined(events), joined(await (await chat.events(first.taskId)).all()));
  });

  test("says superseded to just those who saw some of the dead attempt", async () => {
    const gate = hold();
    const chat = app.chat(
      toolCalls({ name: "look", args: { order: "A1" } }),
      [reasoning("Hmm"), paced("Wrong words here"), gate, truncate()],
      "Right.",
    );
    const stream = await chat.submit("Go", { detach: true });
    while (!answerOf(stream.seen).endsWith("here")) await stream.next();
    gate.release();
    const events = await stream.all();

    const [born, died] = ["thinking", "superseded"].map((name) =>
      events.findIndex(({ event }) => event === name),
    ) as [number, number];
    for (const [index, { id }] of events.entries()) {
      const rest = await (await chat.events(id)).all();
      const whole = [...events.slice(0, index + 1), ...rest];
      assert.equal(answerOf(whole), "Right.");
      assert.equal(
        dataOf(rest, "superseded").length,
        index >= born && index < died ? 1 : 0,
        `after ${index}`,
      );
      assert.notEqual(dataOf(whole, "thinking").at(-1)?.isThinking, true);
    }
  });

  test("goes on into later turns, and Last-Event-ID outranks ?after=", async () => {
    const chat = app.chat("One.", "Two.", "Three.");
    const [first, second] = [await chat.turn("1"), await chat.turn("2"), await chat.turn("3")];
    const read = async (headers?: Record<string, string>) =>
      (await chat.fetch(`/events?after=${first.at(-1)?.id}`, { headers })).text();
    assert.match(await read(), /Two\..*Three\./s);
    assert.doesNotMatch(await read(), /One\./);
    assert.doesNotMatch(await read({ "last-event-id": `${second.at(-1)?.id}` }), /Two\./);
  });

  test("survives any change to a cursor's numbers", async () => {
    const chat = app.chat([reasoning("Hmm"), "漢字"]);
    const cursor = (await chat.turn("Go")).find(({ event }) => event === "text_delta")?.id ?? "";
    for (const { index, 0: digits } of cursor.matchAll(/\d+/g)) {
      for (const number of [0, 1, 2, 99, 2 ** 32 - 1, 2n ** 63n, 2n ** 64n - 1n]) {
        const changed = cursor.slice(0, index) + number + cursor.slice(index + digits.length);
        const response = await chat.fetch(`/events?after=${changed}`);
        assert([200, 204, 400, 409].includes(response.status), `${changed}: ${response.status}`);
        assert.doesNotMatch(await response.text(), /event: error/, changed);
      }
    }
    await chat.carriesOn();
  });

  test("has heartbeats while it is quiet", async () => {
    const gate = hold();
    const stream = await app.chat([gate, "Done."]).submit("Go", { detach: true });
    const events = stream.all();
    await until(() => stream.comments.length >= 3);
    gate.release();
    assert.deepEqual(names(await events), ["text_delta", "complete"]);
  });
});

describe("a stream's lifetime", { concurrency: true }, () => {
  test("ends the stream but not the turn, though it was not detached", async () => {
    const gate = hold();
    const chat = brief.chat([paced(ANSWER), gate, " The end."]);
    const stream = await chat.submit("Go");
    assert.notEqual((await stream.all()).at(-1)?.event, "complete");
    gate.release();
    const events = await readOn(chat, stream);
    assert.deepEqual([answerOf(events), events.at(-1)?.event], [`${ANSWER} The end.`, "complete"]);
  });

  test("is bridged by an EventSource, which stops at the end", async (t) => {
    const gate = hold();
    const chat = brief.chat([paced(ANSWER), gate, paced(" The end.")]);
    const { taskId } = await chat.submit("Go", { detach: true });
    let connections = 0;
    const source = new EventSource(`${chat.url}/events?after=${taskId}`, {
      async fetch(url, { headers, signal }) {
        if (++connections === 3) gate.release();
        const response = await chat.fetch(`${url}`.slice(chat.url.length), {
          headers,
          signal: signal as AbortSignal,
        });
        // Its own wait before it reconnects is three seconds.
        const hurry = new TransformStream({
          start: (out) => out.enqueue(Buffer.from("retry: 10\n\n")),
        });
        return new Response(response.body?.pipeThrough(hurry), response);
      },
    });
    t.after(() => source.close());
    const heard: string[] = [];
    source.addEventListener("text_delta", ({ data }) => heard.push(JSON.parse(data).delta));
    source.addEventListener("complete", () => heard.push("|"));
    await until(() => source.readyState === source.CLOSED);
    assert.equal(heard.join(""), `${ANSWER} The end.|`);
  });
});

describe("readers", () => {
  test("are refused past 32, until one leaves", async () => {
    const gate = hold();
    const chat = (await startApp({ limits: { heartbeatMs: 50 } })).chat(["One", gate, " two"]);
    const streams = [await chat.submit("Go", { detach: true })];
    while (streams.length < 32) streams.push(await chat.events());
    assertRefused(await chat.get("/events"), 429, /readers.*32/);
    assertRefused(await chat.post("/submit", { prompt: "Busy" }), 409);
    await streams.pop()?.drop();
    streams.push(await chat.eventsWhenFree());
    gate.release();
    for (const stream of streams) assert.equal(answerOf(await stream.all()), "One two");
  });

  test("are cut off when they take nothing, and lose nothing by it", async () => {
    const limits = {
      heartbeatMs: 100,
      readers: 1,
      replyBytes: 16 * 1024 * 1024,
      taskTokens: 2 ** 30,
    };
    // More than the sockets between the two sides can hold.
    const pieces = Array.from({ length: 56 }, (_, index) => `${index}`.padEnd(256 * 1024, "."));
    const gate = hold();
    const chat = (await startApp({ limits })).chat([text(pieces, { everyMs: 10 }), gate]);
    const slow = await chat.submit("Go");
    // There is room for another reader only once the slow one has been cut off.
    await (await chat.eventsWhenFree()).drop();
    gate.release();
    const events = await readOn(chat, slow);
    assert(answerOf(events) === pieces.join(""));
    assert.equal(events.at(-1)?.event, "complete");
  });
});
