// Files through `stayline/client` and `stayline/chat`, away from a browser.

import assert from "node:assert/strict";
import { openAsBlob } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Attachments, type ClientOptions, type Connection, type Upload } from "stayline/client";
import { type Chat, startApp, until } from "../support/app.ts";
import { followedPage, partsOf, SDKS } from "../support/chat.ts";
import { tempFolder } from "../support/exit.ts";
import { dataUrl, pdf, png } from "../support/media.ts";
import { mediaOf } from "../support/model/media.ts";
import { cutAt, type Fault, lost, network } from "../support/network.ts";
import { clientOf, collect } from "../support/typed.ts";

const app = await startApp({ basePath: "/agent", limits: { fileBytes: 2_000_000 } });

const sessionOf = (chat: Chat, options?: Partial<ClientOptions>) =>
  clientOf(chat.owner, options).session(chat.script.id);
const seen = (chat: Chat) => mediaOf(...chat.sent).map(({ data }) => data);
const bytesOf = async (blob: Blob | Response) => Buffer.from(await blob.arrayBuffer());

const shortOfMemory = (): Response =>
  Response.json(
    { code: "memory_share", error: "no room" },
    { status: 429, headers: { "retry-after": "0.05" } },
  );

test("a message takes ids, uploads and blobs, and needs no text", async () => {
  const chat = app.chat("Seen.");
  const session = sessionOf(chat);
  const [first, second, third] = [png(), pdf(), png()];
  const progress: unknown[] = [];
  const upload = await session.upload(new File([first], "ignored", { type: "text/html" }), {
    name: "chair & ü#?.png",
    onProgress: (it) => progress.push(it),
  });
  const { id, ...about } = upload;
  assert.deepEqual(about, { name: "chair & ü#?.png", mediaType: "image/png", bytes: 2000 });
  assert.deepEqual(progress, [{ sent: 2000, total: 2000 }]);

  const receipt = await session.upload(new File([second], "receipt.pdf"));
  const { events } = await session.submit("", { files: [id, receipt, new Blob([third]), upload] });
  await collect(events);
  assert.deepEqual(seen(chat), [first, second, third]);

  const [{ files = [] }] = await session.messages();
  assert.equal(files[1].name, "receipt.pdf");
  assert.deepEqual(await bytesOf(await fetch(files[2].url)), third);
  const blob = await session.download(id);
  assert.deepEqual([blob.type, await bytesOf(blob)], ["image/png", first]);
});

test("a refusal is thrown at once, and starts no turn", async () => {
  const { fetch, requests } = network();
  const session = sessionOf(app.chat(), { fetch });
  const large = new Blob([new Uint8Array(2_000_001)]);
  await assert.rejects(session.submit("Look", { files: [large] }), { code: "file_too_large" });
  await assert.rejects(session.upload(new Blob([])), { status: 400 });
  const { id } = await sessionOf(app.chat()).upload(new Blob(["another's"]));
  await assert.rejects(session.submit("Look", { files: [id] }), { code: "unknown_file" });
  await assert.rejects(session.download(id), { status: 404 });
  assert.equal(requests.length, 4);
  assert.deepEqual(await session.messages(), []);
});

test("an upload and a download are tried again, after the wait that the agent asks for", async () => {
  const passes: Fault = (response) => response;
  const { fetch } = network(lost, shortOfMemory, passes, cutAt(10, "break"));
  const session = sessionOf(app.chat(), { fetch });
  const waits: Connection[] = [];
  const photo = png();
  const { id } = await session.upload(new Blob([photo]), { onConnection: (it) => waits.push(it) });
  assert.deepEqual(
    waits.map((it) => it.state === "reconnecting" && [it.error.code, it.delayMs >= 50]),
    [["network", false], ["memory_share", true], false],
  );
  assert.deepEqual(await bytesOf(await session.download(id)), photo);
});

test("a file that changed on disk is not tried for ever", async () => {
  const path = join(tempFolder(), "note.txt");
  await writeFile(path, "before");
  const blob = await openAsBlob(path);
  await writeFile(path, "and after");
  await assert.rejects(sessionOf(app.chat()).upload(blob), /cannot be read/);
});

test("where progress cannot be seen, a larger body is given longer", async () => {
  const slow: ClientOptions["fetch"] = async (url, init) => {
    await sleep(300, undefined, { signal: init.signal ?? undefined });
    return fetch(url, { ...init, signal: null });
  };
  const session = sessionOf(app.chat(), { fetch: slow, retry: { silenceMs: 150, attempts: 1 } });
  await assert.rejects(session.upload(new Blob(["small"])), { code: "network" });
  await session.upload(new Blob([png({ bytes: 1_000_000 })]));
});

test("attachments go two at a time, and are kept until their message is stored", async () => {
  const chat = app.chat("Seen.");
  const session = sessionOf(chat);
  const attachments = new Attachments((file, options) => session.upload(file, options));
  const states = () => attachments.view().items.map(({ state }) => state);
  const submit = (files: Upload[]) => session.submit("Look", { files });
  const photos = [png(), png()];

  attachments.add(Array(21).fill(new File(["x"], "x")));
  assert.match(`${attachments.view().error}`, /at most 20 files/);
  attachments.add([photos[0], "", photos[1]].map((it) => new File([it], "photo.png")));
  assert.deepEqual(states(), ["uploading", "uploading", "waiting"]);
  await assert.rejects(attachments.send(submit), /not uploaded/);
  await until(() => `${states()}` === "ready,failed,ready");
  attachments.remove(attachments.view().items[1].key);
  await assert.rejects(attachments.send(() => assert.fail("refused")));

  // The uploads go with their session, as they would after a day.
  await session.delete();
  await collect((await attachments.send(submit)).events);
  assert.deepEqual([seen(chat), states()], [photos, []]);
});

for (const [version, sdk] of Object.entries(SDKS)) {
  test(`${version}: file parts survive a regeneration, a reload and an edit`, async () => {
    const chat = app.chat("One.", "Two.", "Three.", "Four.");
    const { page, transport, posted } = followedPage(sdk, chat);
    const [photo, receipt] = [png({ bytes: 100_000 }), pdf()];
    const uploaded = await transport.upload(new File([photo], "chair.png"));
    assert.deepEqual(await bytesOf(await fetch(uploaded.url)), photo);
    const mediaType = "application/pdf";
    const inline = { type: "file", mediaType, url: dataUrl(mediaType, receipt) } as const;
    const answered = (words: string, ...files: Buffer[]) => {
      assert.equal(partsOf(open.messages, "text").at(-1).text, words, `${open.error}`);
      assert.deepEqual(seen(chat), files);
    };

    let open = page;
    await page.sendMessage({ text: "Look", files: [uploaded, inline] });
    answered("One.", photo, receipt);
    await page.regenerate();
    answered("Two.", photo, receipt);
    assert(JSON.stringify(posted).length < 10_000, "the photo was posted inline");

    open = followedPage(sdk, chat).page;
    await until(() => open.messages.length === 2);
    await sdk.validateUIMessages({ messages: open.messages });
    const [link] = partsOf(open.messages, "file");
    assert.deepEqual([link.filename, await bytesOf(await fetch(link.url))], ["chair.png", photo]);
    await open.regenerate();
    answered("Three.", photo, receipt);
    // The text is the same, so only the missing receipt makes this an edit.
    await open.sendMessage({ text: "Look", files: [link], messageId: open.messages[0].id });
    answered("Four.", photo);
  });
}

test("a chat's page gets new links before its own expire", async (t) => {
  const chat = app.chat("Seen.");
  await collect((await sessionOf(chat).submit("Look", { files: [new Blob([png()])] })).events);
  const timers = t.mock.method(globalThis, "setTimeout");
  const { page } = followedPage(SDKS["ai 7"], chat);
  await until(() => page.messages.length === 2);
  // It loads at once, and again when its stream has opened.
  await sleep(500);
  const { messages } = page;
  await sleep(100);
  assert.equal(page.messages, messages);

  const wait = timers.mock.calls.findLast((call) => Number(call.arguments[1]) > 60_000);
  const [ring, ms = 0] = wait?.arguments ?? [];
  clearTimeout(wait?.result);
  assert(ms <= 30 * 60_000);
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + ms);
  ring?.();
  await until(() => page.messages !== messages);
});
