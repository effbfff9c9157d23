// Uploading, downloading, and attaching to a message over the session routes.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { assertRefused, Client, hold, STAFF, startApp } from "../support/app.ts";
import { jpeg, pdf, png } from "../support/media.ts";
import {
  ARCHIVE,
  assertGives,
  assertSees,
  attach,
  blob,
  chatIn,
  follow,
  MAKERS,
  post,
  STORES,
  sha256,
  statusOf,
  streamOf,
  toldTo,
  unlinked,
  upload,
} from "./fixture.ts";

const MIB = 2 ** 20;
const app = await startApp();

for (const [store, bucket] of Object.entries(STORES)) {
  describe(`in ${store}`, async () => {
    const own = bucket ? await startApp({ bucket }) : app;

    test("a file of 20 MiB comes back whole, with or without its length, and one byte more is 413", async () => {
      const chat = chatIn(own);
      const bytes = pdf({ bytes: 20 * MIB });
      for (const [name, body] of Object.entries({ sized: bytes, chunked: streamOf(bytes) })) {
        const file = await upload(chat, body, name);
        assert.deepEqual(file, {
          id: file.id,
          name,
          mediaType: "application/pdf",
          bytes: 20 * MIB,
        });
        await assertGives(chat.fetch(`/files/${file.id}`), bytes);
      }
      const longer = Buffer.concat([bytes, Buffer.from("\n")]);
      assertRefused(await post(chat, streamOf(longer)), 413, /fileBytes/);
    });

    test("uploads at once, of every length around a row's, keep their own bytes", async () => {
      const chat = chatIn(own);
      const lengths = [1000, MIB / 4 - 1, MIB / 4, MIB / 4 + 1, MIB / 2, MIB + 7];
      const check = async (bytes: Uint8Array, body: Uint8Array | ReadableStream) => {
        const file = await upload(chat, body);
        await assertGives(chat.fetch(`/files/${file.id}`), bytes);
      };
      await Promise.all(
        lengths.flatMap((bytes) => {
          const [sized, chunked] = [png({ bytes }), jpeg({ bytes })];
          return [check(sized, sized), check(chunked, streamOf(chunked))];
        }),
      );
    });
  });
}

describe("an upload", { concurrency: 4 }, () => {
  test("has an id that comes from its bytes and its name", async () => {
    const [chat, photo] = [chatIn(app), png()];
    const first = await upload(chat, photo, "chair.png");
    assert.deepEqual(await upload(chat, streamOf(photo), "chair.png"), first);
    assert.notEqual((await upload(chat, photo, "table.png")).id, first.id);
    assert.notEqual((await upload(chat, png(), "chair.png")).id, first.id);
    await assertGives(chat.fetch(`/files/${first.id}`), photo);
  });

  test("is typed by its bytes, whatever its name and header say", async () => {
    const chat = chatIn(app);
    const typeOf = async (bytes: Uint8Array | string, name: string, type: string) =>
      (await upload(chat, bytes, name, { "content-type": type })).mediaType;
    for (const [type, make] of Object.entries(MAKERS)) {
      assert.equal(await typeOf(make(), "page.html", "text/html"), type);
    }
    const texts = [
      "<!doctype html><script>alert(1)</script>",
      '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>',
      "Grüße, 世界",
      Buffer.from("\ufeffGrüße", "utf16le"),
      Buffer.from("\ufeffGrüße", "utf16le").swap16(),
      Buffer.from("Gr\xfc\xdfe, 5 \x80", "latin1"),
    ];
    for (const text of texts) assert.equal(await typeOf(text, "a.png", "image/png"), "text/plain");
    assert.doesNotMatch(await typeOf(ARCHIVE, "a.png", "image/png"), /^(image|text)\//);
  });

  test("that is empty is 400, and one with no credentials 401", async () => {
    const chat = chatIn(app);
    assertRefused(await post(chat, ""), 400, /empty/);
    assertRefused(await post(chat, streamOf(new Uint8Array())), 400, /empty/);
    assertRefused(await post(new Client(app.server.url, { session: "s" }), png()), 401);
  });

  test("is refused past fileBytes and sessionFileBytes, and takes no room then", async () => {
    const chat = chatIn(await startApp({ limits: { fileBytes: 5000, sessionFileBytes: 12_000 } }));
    for (const send of [(it: Uint8Array) => it, streamOf]) {
      assertRefused(await post(chat, send(png({ bytes: 5001 }))), 413, /fileBytes/);
    }
    await attach(chat, png({ bytes: 5000 }));
    await upload(chat, png({ bytes: 5000 }));
    for (const send of [(it: Uint8Array) => it, streamOf]) {
      assertRefused(await post(chat, send(png({ bytes: 2001 }))), 413, /sessionFileBytes/);
    }
    await upload(chat, streamOf(png({ bytes: 2000 })));
    await upload(chat.owner.session("another"), png({ bytes: 5000 }));
  });

  test("is refused while 100 are unused, until a message uses one", async () => {
    const chat = chatIn(app);
    const files = [];
    while (files.length < 100) files.push(await upload(chat, `Note ${files.length}`));
    assertRefused(await post(chat, "One more"), 413, /100/);
    await chat.turn("Read it", { files: [files[0].id] });
    await upload(chat, "One more");
  });

  test("is taken while a turn runs", async () => {
    const gate = hold();
    const [chat, photo] = [chatIn(app, [gate, "Done."]), png()];
    const running = await chat.submit("Go");
    await gate.reached;
    const { id } = await upload(chat, photo);
    gate.release();
    await running.all();
    await chat.turn("And this", { files: [id] });
    assertSees(chat, photo);
  });
});

describe("a download", { concurrency: 4 }, () => {
  test("cannot run as a page, by its id or by its link", async () => {
    const chat = chatIn(app);
    const page = "<!doctype html><script>alert(1)</script>";
    const { id } = await upload(chat, page, 'é";\r\nx-forged: 1\\.html');
    await chat.turn("Look", { files: [id] });
    const [{ url }] = (await chat.messages())[0].files;
    for (const response of [chat.fetch(`/files/${id}`), follow(app, url)]) {
      const headers = await assertGives(response, page);
      assert.match(headers.get("content-type") ?? "", /^text\/plain/);
      assert.match(headers.get("content-disposition") ?? "", /^attachment\b/);
      assert.match(headers.get("content-security-policy") ?? "", /\bsandbox\b(?! allow)/);
      assert.deepEqual(
        [headers.get("x-content-type-options"), headers.get("x-forged")],
        ["nosniff", null],
      );
      assert.doesNotMatch(headers.get("cache-control") ?? "public", /public/);
    }
  });

  test("is 404 to any other caller, and in any other session", async () => {
    const chat = chatIn(app);
    const [used] = await attach(chat, png());
    const unused = await upload(chat, png());
    const { tenantId, actorId } = chat.owner.caller;
    const others = [
      app.person(tenantId, "eve"),
      app.person(tenantId, "olga", ["operator", "staff"]),
      app.person("other", actorId),
    ].map((it) => it.session(chat.script.id));
    for (const session of [...others, chat.owner.session("another")]) {
      for (const { id } of [used, unused]) {
        assertRefused(await session.get(`/files/${id}`), 404);
        assertRefused(await session.post("/submit", { prompt: "Look", files: [id] }), 400);
      }
    }
    for (const id of [`file_${"0".repeat(32)}`, "x"])
      assertRefused(await chat.get(`/files/${id}`), 404);
  });
});

describe("a message", { concurrency: 4 }, () => {
  test("has its files in order, with links, and needs no prompt", async () => {
    const chat = chatIn(app);
    const all = [png(), jpeg(), pdf()];
    const files = await Promise.all(all.map((bytes, at) => upload(chat, bytes, `${at}`)));
    const events = await chat.turn(undefined as never, { files: files.map(({ id }) => id) });
    assert.equal(events.at(-1)?.data.response, "Noted.");
    assertSees(chat, ...all);
    const [message, answer] = await chat.messages();
    assert.deepEqual([unlinked(message.files), answer.files], [files, undefined]);
    for (const [at, { url }] of message.files.entries())
      await assertGives(follow(app, url), all[at]);
  });

  test("takes 20 files and not 21, and none that is unknown", async () => {
    const chat = chatIn(app);
    const files = [];
    while (files.length < 21) files.push((await upload(chat, png())).id);
    const refused = (files: unknown) => chat.post("/submit", { prompt: "Look", files });
    assertRefused(await refused(files), 400, /20/);
    const { status, body } = await refused([files[0], `file_${"0".repeat(32)}`]);
    assert.deepEqual([status, body.code], [400, "unknown_file"]);
    for (const wrong of [files[0], [7], ["x"], [{ id: files[0] }]])
      assertRefused(await refused(wrong), 400);
    assertRefused(await chat.post("/submit", { files: [] }), 400);
    assert.deepEqual(await chat.messages(), []);
    await chat.turn("Look", { files: files.slice(1) });
  });

  test("with the same key and files is a repeat, and with other files a conflict", async () => {
    const chat = chatIn(app);
    const [first, second] = [await upload(chat, png()), await upload(chat, png())];
    const key = { "idempotency-key": randomUUID() };
    for (const _ of [1, 2]) await (await chat.submit("Look", { files: [first.id] }, key)).all();
    const other = await chat.post("/submit", { prompt: "Look", files: [second.id] }, key);
    assert.match(`${other.status}`, /409|422/);
    assert.equal(chat.script.requests.length, 1);
  });
});

describe("a link", { concurrency: 4 }, () => {
  test("is 404 once any part of it is altered", async () => {
    const [chat, photo] = [chatIn(app), png()];
    await attach(chat, photo);
    const { pathname, search } = new URL((await chat.messages())[0].files[0].url, app.server.url);
    const link = pathname + search;
    await assertGives(follow(app, link), photo);
    const altered = [link.slice(0, -1), `${link}0`];
    // With no ticket at all it would be a request that needs credentials.
    for (const { 0: field, index } of link.matchAll(/(?<=files\/|ticket=)[^?&]+/g)) {
      for (let at = index; at < index + field.length; at++) {
        altered.push(`${link.slice(0, at)}${link[at] === "1" ? "2" : "1"}${link.slice(at + 1)}`);
      }
    }
    assert(altered.length > 100);
    for (const url of altered) assert.equal(await statusOf(follow(app, url)), 404, url);
  });

  test("lasts at most linkMs, and history then has a new one", async () => {
    const brief = await startApp({ limits: { linkMs: 2000 } });
    const [chat, photo] = [chatIn(brief), png()];
    await attach(chat, photo);
    const link = async () => (await chat.messages())[0].files[0].url;
    const first = await link();
    await new Promise((resolve) => setTimeout(resolve, 2050));
    assert.equal(await statusOf(follow(brief, first)), 404);
    await assertGives(follow(brief, await link()), photo);
  });

  test("dies with its session, though the same file is sent again", async () => {
    const [chat, photo] = [chatIn(app), png()];
    await attach(chat, photo);
    const [{ url }] = (await chat.messages())[0].files;
    await chat.delete();
    assert.equal(await statusOf(follow(app, url)), 404);
    await attach(chat, photo);
    assert.equal(await statusOf(follow(app, url)), 404);
  });

  test("works while its session is too large to stay loaded", async () => {
    const chat = app.tenant().customer(STAFF);
    const photo = png();
    chat.script.otherwise(() => "Noted.");
    await attach(chat, photo);
    await chat.call("refund", { order: "x".repeat(20_000), cents: 1 });
    const [{ files }] = await chat.messages();
    await assertGives(follow(app, files[0].url), photo);
  });

  test("is under basePath", async () => {
    const mounted = await startApp({ basePath: "/agent" });
    const [chat, photo] = [chatIn(mounted), png()];
    await attach(chat, photo);
    const [{ url }] = (await chat.messages())[0].files;
    assert.match(new URL(url, mounted.server.url).pathname, /^\/agent\//);
    await assertGives(follow(mounted, url), photo);
  });
});

describe("agent.as", { concurrency: 4 }, () => {
  test("uploads, downloads, and submits ids and blobs", async () => {
    const chat = chatIn(app);
    const [host, session] = [app.as(chat.owner.caller), chat.script.id];
    const [photo, scan, bare] = [png(), pdf(), jpeg()];
    const file = await host.upload(blob(photo), { session, name: "chair.png" });
    assert.deepEqual(file, await upload(chat, photo, "chair.png"));
    const { status, headers, sha256: hash } = await host.download(file.id, { session });
    assert.deepEqual([status, headers["content-type"], hash], [200, "image/png", sha256(photo)]);

    const files = [file.id, blob(scan, "bill.pdf"), blob(bare)];
    await chat.owner.reaches((await host.submit({ session, files })).taskId, "completed");
    assertSees(chat, photo, scan, bare);
    assert.match(toldTo(chat), /chair\.png.*bill\.pdf/s);
  });

  test("takes a repeat with the same blob for a repeat, and throws at an unknown id", async () => {
    const chat = chatIn(app);
    const host = app.as(chat.owner.caller);
    const message = { prompt: "Look", files: [blob(png(), "a.png")], idempotencyKey: "k" };
    assert.deepEqual(await host.submit(message), await host.submit(message));
    await assert.rejects(host.submit({ files: [`file_${"0".repeat(32)}`] }), {
      code: "unknown_file",
    });
  });
});
