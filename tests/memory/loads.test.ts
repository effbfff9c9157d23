// Each load runs under the default limits and a cap on memory, at one size and at ten times it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { userMessage } from "../support/chat.ts";
import { jpeg } from "../support/media.ts";
import { type ChatRequest, mediaOf, type Reply, textOf, toolCalls } from "../support/model.ts";
import { type Capped, gathering, MIB, skim, startCapped, times } from "./fixture.ts";

const words = (bytes: number): string => "word ".repeat(bytes / 5);
const dumps = (count: number, bytes: number): Reply =>
  toolCalls(...times(count, () => ({ name: "dump", args: { bytes } })));

/** Answers "Dump 8 500" with 8 calls for 500 bytes each, and all else with `last`. */
const dumping =
  (last: Reply = "Done.") =>
  ({ messages }: ChatRequest): Reply => {
    const [, count, bytes] = /^Dump (\d+) (\d+)$/.exec(textOf(messages.at(-1))) ?? [];
    return count ? dumps(Number(count), Number(bytes)) : last;
  };

/** 7 MB of history, and a new message. */
const HISTORY = Buffer.from(
  times(14, (at) => JSON.stringify(userMessage(`old${at}`, words(500_000)))).join(),
);

async function postHistory({ caller, persist }: Capped, name: string): Promise<void> {
  const end = `,${JSON.stringify(userMessage("new", "Hi"))}]}`;
  const pieces = [Buffer.from(`{"id":"${name}","messages":[`), HISTORY, Buffer.from(end)];
  const headers = { "content-length": `${pieces.reduce((sum, it) => sum + it.length, 0)}` };
  const response = await persist(() => {
    const body = ReadableStream.from(pieces);
    return caller(name).fetch("/chat", { method: "POST", headers, body, duplex: "half" });
  });
  await skim(response);
}

/** Asks for a history, and takes none of it. */
async function stall({ server }: Capped, actorId: string): Promise<Socket> {
  const { hostname, port } = new URL(server.url);
  const socket = connect(Number(port), hostname).on("error", () => {});
  await once(socket, "connect");
  const token = JSON.stringify({ tenantId: "busy", actorId });
  const head = `GET /sessions/s/messages HTTP/1.1\r\nhost: ${hostname}`;
  socket.write(`${head}\r\nauthorization: Bearer ${token}\r\n\r\n`);
  return socket;
}

/** Three messages that come to 74% of the window. */
async function fillWindow({ caller, turn }: Capped, name: string): Promise<void> {
  for (const nth of ["First", "Second", "Third"]) {
    await turn(caller(name, "s"), `${nth} ${words(985_000)}`);
  }
}

async function showPhoto({ caller, persist, turn }: Capped, name: string, body: Uint8Array) {
  const session = caller(name, "s");
  const stored = await persist(() => session.fetch("/files", { method: "POST", body }));
  await turn(session, "Look", { files: [Object(await stored.json()).id] });
}

for (const scale of [1, 10]) {
  describe(`at ${scale} times`, () => {
    test(`${30 * scale} tasks, each with 8 results of 500 KB`, async (t) => {
      const together = gathering(30 * scale);
      const app = await startCapped(t, dumping([together, "Done."]));
      const run = async (name: number) =>
        assert((await app.turn(app.caller(name, "s"), "Dump 8 500000")) > 4_000_000);
      await app.bear(() => Promise.all(times(30 * scale, run)));
      t.diagnostic(`${together.most} tasks were open at once`);
      assert(together.most >= 30);
    });

    test(`reloading a chat whose task has ${24 * scale} MB of results`, async (t) => {
      let steps = 2;
      const app = await startCapped(t, () =>
        steps-- > 0 ? dumps(12 * scale, 1_000_000) : "Done.",
      );
      await app.bear(async () => {
        await app.turn(app.caller("bob", "s"), "Go");
        for (let reload = 0; reload < 3; reload++) {
          const bytes = await skim(await app.caller("bob").fetch("/chat/s/messages"));
          assert(bytes > 24_000_000 * scale, `${bytes} bytes`);
        }
      });
    });

    test(`${20 * scale} posts of 7 MB to /chat at once`, async (t) => {
      const app = await startCapped(t, () => "Done.");
      await app.bear(() => Promise.all(times(20 * scale, (at) => postHistory(app, `c${at}`))));
    });

    test(`${30 * scale} model calls at 74% of a window of 1M tokens`, async (t) => {
      const together = gathering(30 * scale);
      let full = 0;
      const app = await startCapped(t, ({ messages }) => {
        if (messages.filter((it) => textOf(it).length > 985_000).length < 3) return "Done.";
        full++;
        return [together, "Done."];
      });
      await app.bear(() => Promise.all(times(30 * scale, (at) => fillWindow(app, `c${at}`))));
      t.diagnostic(`${together.most} calls were open at once`);
      assert(full === 30 * scale && together.most >= 30);
    });

    test(`${60 * scale} stalled readers of histories of 10 MB`, async (t) => {
      const app = await startCapped(t, dumping());
      // A session takes 32 readers.
      const owners = times(2 * scale, (at) => `c${at}`);
      for (const name of owners) await app.turn(app.caller(name, "s"), "Dump 10 1000000");
      await app.bear(async () => {
        const sockets = await Promise.all(owners.flatMap((it) => times(30, () => stall(app, it))));
        await sleep(4000);
        const { outside } = await app.measure();
        for (const socket of sockets) socket.destroy();
        if (outside) t.diagnostic(`${(outside / MIB).toFixed(1)} MiB outside the heap`);
        assert(!outside || outside <= 64 * MIB, `${outside} bytes outside the heap`);
        const again = await app.persist(() => app.caller("c0", "s").fetch("/messages"));
        assert((await skim(again)) > 10_000_000);
      });
    });
  });
}

test("all of those loads at once, with photos", async (t) => {
  const app = await startCapped(t, dumping());
  const photo = jpeg({ bytes: 15 * MIB });
  await app.turn(app.caller("reader", "s"), "Dump 24 1000000");
  await app.bear(async () => {
    const sockets = await Promise.all(times(30, () => stall(app, "reader")));
    await Promise.all([
      ...times(30, (at) => app.turn(app.caller(`a${at}`, "s"), "Dump 8 500000")),
      ...times(20, (at) => postHistory(app, `b${at}`)),
      ...times(30, (at) => fillWindow(app, `c${at}`)),
      ...times(10, (at) => showPhoto(app, `d${at}`, photo)),
    ]);
    for (const socket of sockets) socket.destroy();
  });
});

test("one caller's load leaves room for another's large request", async (t) => {
  const app = await startCapped(t, () => "Done.");
  await app.bear(async () => {
    let ended = 0;
    const post = () => postHistory(app, "greedy").finally(() => ended++);
    const greedy = Promise.allSettled(times(40, post));
    await postHistory(app, "modest");
    assert(ended < 20, `it waited for ${ended} of the other's posts`);
    await greedy;
  });
});

test("a photo of 20 MiB and its model call add under 4 MiB of wasm", async (t) => {
  const photo = jpeg({ bytes: 20 * MIB });
  const seen: Buffer[] = [];
  const app = await startCapped(t, ({ messages }) => {
    seen.push(...mediaOf(...messages).map(({ data }) => data));
    return "Done.";
  });
  await app.turn(app.caller("bob", "warm"), "Hi");
  const before = await app.measure();
  await showPhoto(app, "bob", photo);
  const added = (await app.measure()).wasm - before.wasm;
  t.diagnostic(`${(added / MIB).toFixed(2)} MiB`);
  assert(seen.length === 1 && seen[0].equals(photo), "the model did not get the photo");
  assert(added < 4 * MIB, `${added} bytes`);
});
