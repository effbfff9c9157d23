// A file outlives a kill, and does not outlive its session.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { ABOUT, BINDINGS } from "../support/a2a.ts";
import {
  type App,
  assertRefused,
  type Chat,
  hang,
  type Json,
  startApp,
  until,
} from "../support/app.ts";
import { SDKS, stockPage } from "../support/chat.ts";
import { holdingBytes, storedObjects } from "../support/disk.ts";
import { HOST, onlyOnWorkerd } from "../support/hosts.ts";
import { userOf } from "../support/mcp.ts";
import { jpeg, png } from "../support/media.ts";
import {
  assertGives,
  assertSees,
  attach,
  blob,
  chatIn,
  follow,
  gone,
  holders,
  MCP,
  post,
  STORES,
  sessionsHolding,
  statusOf,
  unlinked,
  upload,
} from "./fixture.ts";
import { a2aClient, filePart, rawPart } from "./protocols.ts";

/** Each sends a photo and does not wait for the turn's end. */
const WAYS: Record<string, (chat: Chat, photo: Buffer, app: App) => Promise<unknown>> = {
  "/submit": async (chat, photo) =>
    chat.submit("Look", { files: [(await upload(chat, photo)).id], detach: true }),
  "agent.as": ({ owner, script }, photo, app) =>
    app.as(owner.caller).submit({ session: script.id, files: [blob(photo)] }),
  "/chat": async (chat, photo) => {
    void (await stockPage(SDKS["ai 7"], chat)).sendMessage({ files: [filePart(photo)] });
  },
  ...Object.fromEntries(
    BINDINGS.map((binding) => [
      `A2A's ${binding}`,
      async (chat: Chat, photo: Buffer) => {
        (await a2aClient(chat, binding)).send([rawPart(photo)]).catch(() => {});
      },
    ]),
  ),
};

const ENDS: Record<string, (chat: Chat, app: App) => Promise<unknown>> = {
  "erase()": ({ owner }, app) => app.as(owner.caller).erase(),
  DELETE: async (chat) => assert.match(`${(await chat.delete()).status}`, /^20/),
};

function marked(bytes = 600_000) {
  const mark = randomUUID();
  return { mark, photo: jpeg({ bytes, mark }) };
}

/** An upload that sends some rows' worth of its bytes, and then waits. */
function stall(chat: Chat, photo: Buffer, withLength: boolean) {
  const stopped = Promise.withResolvers<void>();
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(photo.subarray(0, -1000)),
    pull: (controller) => stopped.promise.then(() => controller.error(new Error("Stopped"))),
  });
  const headers = withLength ? { "content-length": `${photo.length}` } : undefined;
  post(chat, body, "stalled", headers).catch(() => {});
  return stopped.resolve;
}

for (const [store, bucket] of Object.entries(STORES)) {
  describe(`in ${store}`, { concurrency: true }, () => {
    async function assertGone(app: App, marks: string[]): Promise<void> {
      if (bucket) assert.deepEqual(await app.bucketKeys(), []);
      // The R2 simulator removes an object's file a moment after the object.
      for (const mark of marks) {
        if (bucket) await gone(app, mark);
        else assert.deepEqual(holders(app, mark), []);
        if (HOST !== "workerd") assert.deepEqual(holdingBytes(app.server.disk, mark), []);
      }
    }

    for (const [end, run] of Object.entries(ENDS)) {
      test(`a photo from each protocol survives a kill, reaches the model, and is gone after ${end}`, async () => {
        const app = await startApp({ bucket, a2a: ABOUT, limits: { watchdogMs: 200 } });
        const sent = [];
        for (const [way, send] of Object.entries(WAYS)) {
          const [chat, { mark, photo }] = [chatIn(app, hang()), marked()];
          await send(chat, photo, app);
          await until(() => chat.script.requests.length === 1);
          sent.push({ way, chat, mark, photo, unused: marked(), url: "" });
        }
        for (const { chat, unused } of sent) await upload(chat, unused.photo);
        await app.deploy();

        for (const it of sent) {
          const { way, chat, mark, photo } = it;
          await until(() => chat.script.requests.length === 2);
          await chat.idle();
          assertSees(chat, photo);
          it.url = (await chat.messages())[0].files[0].url;
          await assertGives(follow(app, it.url), photo);
          const places = holders(app, mark).map((file) => file.split("/")[0]);
          assert.deepEqual([way, ...new Set(places)], [way, bucket ? "bucket" : "Session"]);
        }
        for (const { chat } of sent) await run(chat, app);
        await assertGone(
          app,
          sent.flatMap(({ mark, unused }) => [mark, unused.mark]),
        );
        for (const { url } of sent) assert.equal(await statusOf(follow(app, url)), 404);
      });
    }

    test("the files of tools, over MCP too, and of sessions with only uploads are erased", async () => {
      const app = await startApp({ bucket, mcp: MCP });
      const [chat, all] = [chatIn(app), [marked(), marked(), marked()]];
      chat.act = () => ({ content: [blob(all[chat.runs.length - 1].photo, "label.jpg")] });
      await chat.call("look", { order: "1" });
      const user = userOf(chat);
      await user.reaches((await user.call("refund", { order: "1", cents: 1 })).taskId, "completed");
      await upload(chat.owner.session("only uploads"), all[2].photo);
      for (const { mark } of all) assert.notDeepEqual(holders(app, mark), []);
      await app.as(chat.owner.caller).erase();
      await assertGone(
        app,
        all.map(({ mark }) => mark),
      );
    });

    test("deleting one session leaves the same file in another, and in its successor", async () => {
      const app = await startApp({ bucket });
      const [chat, other, photo] = [chatIn(app), chatIn(app), png()];
      const [{ id }] = await attach(chat, photo);
      await attach(other, photo);
      await chat.delete();
      assertRefused(await chat.get(`/files/${id}`), 404);
      await attach(chat, photo);
      await app.deploy();
      for (const it of [chat, other]) await assertGives(it.fetch(`/files/${id}`), photo);
      if (bucket) assert.equal((await app.bucketKeys()).length, 2);
    });

    test("an unused upload expires with no request, and takes a session that it made", async () => {
      const app = await startApp({ bucket, limits: { uploadMs: 2500 } });
      const [chat, lonely, used, ...unused] = [
        chatIn(app),
        chatIn(app),
        marked(),
        marked(),
        marked(),
      ];
      const [kept] = await attach(chat, used.photo);
      const { id } = await upload(chat, unused[0].photo);
      await upload(lonely, unused[1].photo);
      assert.equal(sessionsHolding(app, lonely.script.id).length, 1);
      await app.deploy();

      for (const { mark } of unused) await gone(app, mark);
      await until(() => sessionsHolding(app, lonely.script.id).length === 0);
      await lonely.owner.listed("/sessions", 0);
      assert.equal((await chat.post("/submit", { files: [id] })).body.code, "unknown_file");
      await assertGives(chat.fetch(`/files/${kept.id}`), used.photo);
      if (bucket) assert.equal((await app.bucketKeys()).length, 1);
    });

    test("an MCP task's file goes with it at retentionMs", async () => {
      const app = await startApp({ bucket, mcp: MCP, limits: { retentionMs: 2000, repeatMs: 0 } });
      const [chat, { mark, photo }] = [chatIn(app), marked()];
      chat.act = () => ({ content: [blob(photo, "label.jpg")] });
      await userOf(chat).call("refund", { order: "1", cents: 1 });
      await until(() => holders(app, mark).length > 0, { everyMs: 50 });
      await gone(app, mark);
    });

    test("a kill in mid-upload strands nothing", async () => {
      const app = await startApp({ bucket, limits: { streamMs: 2000 } });
      const stalled = [true, false].map((withLength) => {
        const [chat, { mark, photo }] = [chatIn(app), marked(2_000_000)];
        return { chat, mark, stop: stall(chat, photo, withLength) };
      });
      await until(() => holders(app, stalled[0].mark).length > 0, { everyMs: 50 });
      await app.deploy();
      for (const { chat, mark, stop } of stalled) {
        stop();
        await until(() => sessionsHolding(app, chat.script.id).length === 0, {
          timeoutMs: 15_000,
          everyMs: 200,
        });
        // A put that the kill cut short is a file of the R2 simulator's, but no object.
        assert.deepEqual(
          holders(app, mark).filter((it) => HOST !== "workerd" || !it.startsWith("bucket")),
          [],
        );
      }
      if (bucket) assert.deepEqual(await app.bucketKeys(), []);
    });

    test("an upload that its client gives up leaves nothing, and is never a short file", async () => {
      const app = await startApp({ bucket });
      const [chat, { mark, photo }] = [chatIn(app), marked(2_000_000)];
      await chat.turn("Hello");
      const stop = stall(chat, photo, true);
      await until(() => holders(app, mark).length > 0, { everyMs: 50 });
      stop();
      await until(() => holders(app, mark).every((it) => it.startsWith("bucket")), {
        everyMs: 100,
      });
      if (bucket) assert.deepEqual(await app.bucketKeys(), []);
      assert.deepEqual((await app.as(chat.owner.caller).export()).sessions[0].files ?? [], []);
    });
  });
}

test("an export has links to a session's files, used or not", async () => {
  const app = await startApp();
  const [chat, photos] = [chatIn(app), [png(), jpeg()]];
  const files = [...(await attach(chat, photos[0])), await upload(chat, photos[1])];
  const [session] = (await app.as(chat.owner.caller).export()).sessions;
  assert.deepEqual(unlinked(session.files), files);
  for (const [at, photo] of photos.entries())
    await assertGives(follow(app, session.files[at].url), photo);
});

test("an export's logs have a link to each file, and nothing that could sign another", async () => {
  const app = await startApp();
  const [chat, photo] = [chatIn(app), png()];
  const [{ id }] = await attach(chat, photo);
  chat.act = () => ({ content: [0] });
  await chat.call("refund", { order: id, cents: 1 });
  const log = JSON.stringify((await app.as(chat.owner.caller).export()).sessions[0].log);
  const links = [...log.matchAll(/"url":"(.*?)"/g)].map(([, url]) => url);
  assert.doesNotMatch(log, /secret/);
  // In the message, the terms and the result.
  assert.equal(links.length, 3);
  for (const url of links) await assertGives(follow(app, url), photo);
});

test("an erasure fails until the bucket has deleted the files", async () => {
  const [app, mark] = [await startApp({ bucket: true }), randomUUID()];
  const chat = chatIn(app);
  await attach(chat, png({ mark }));
  const erase = () => app.as(chat.owner.caller).erase();
  await app.deploy({ bucket: false });
  await assert.rejects(erase(), { code: "bucket_failed" });
  await assert.rejects(erase(), { code: "bucket_failed" });
  await app.deploy();
  await until(
    () =>
      erase().then(
        () => true,
        () => false,
      ),
    { everyMs: 200 },
  );
  assert.deepEqual(holders(app, mark), []);
});

const COUNTS_ROWS = onlyOnWorkerd("only workerd counts rows");

test(
  "a session with 200 photos wakes reading as many rows as one with none",
  COUNTS_ROWS,
  async (t) => {
    const app = await startApp({ tap: true, limits: { watchdogMs: 3_600_000 } });
    const [plain, rich] = [chatIn(app), chatIn(app)];
    for (let turn = 0; turn < 10; turn++) {
      await plain.turn("Look at this");
      const files = await Promise.all(Array.from({ length: 20 }, () => upload(rich, png())));
      await rich.turn("Look at this", { files: files.map(({ id }: Json) => id) });
    }
    await app.deploy();
    const rowsReadBy = async (work: () => Promise<unknown>): Promise<number> => {
      const before = await app.backstage("rowsRead", "Session");
      await work();
      return (await app.backstage("rowsRead", "Session")) - before;
    };
    for (const [name, work] of Object.entries({
      waking: (chat: Chat) => chat.executing(),
      "its last answer": (chat: Chat) => chat.get("/messages?limit=1"),
    })) {
      const rows = [await rowsReadBy(() => work(plain)), await rowsReadBy(() => work(rich))];
      t.diagnostic(`${name}: ${rows[0]} rows with no photo, and ${rows[1]} with 200`);
      assert(rows[0] > 0);
      assert.equal(rows[1], rows[0], name);
    }
  },
);

test(
  "a turn with no file writes no row for files, whether or not its session has any",
  COUNTS_ROWS,
  async (t) => {
    const app = await startApp({ tap: true, limits: { watchdogMs: 3_600_000 } });
    const [plain, rich] = [chatIn(app), chatIn(app)];
    await plain.turn("Look at this");
    await attach(rich, png());
    const rows = [];
    for (const chat of [plain, rich]) {
      const before = await app.backstage("rowsWritten");
      await chat.turn("And now?");
      rows.push((await app.backstage("rowsWritten")) - before);
    }
    t.diagnostic(`${rows} rows`);
    // The message, and the answer.
    assert.deepEqual(rows, [2, 2]);
    const withTables = Object.values(storedObjects(app.server.disk)).filter((it) => "files" in it);
    assert.equal(withTables.length, 1);
  },
);
