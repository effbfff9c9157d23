// The files that a tool reads, returns, and is approved for.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { type Chat, dataOf, type Json, results, STAFF, startApp, until } from "../support/app.ts";
import { dataUrl, gif, jpeg, pdf, png } from "../support/media.ts";
import {
  ARCHIVE,
  assertGives,
  assertSees,
  attach,
  base64,
  blob,
  chatIn,
  follow,
  STORES,
  sha256,
  toldTo,
  unlinked,
  upload,
} from "./fixture.ts";

const look = (chat: Chat) => chat.call("look", { order: "1" });
const named = (files: Json[]) => files.map(({ name, mediaType }) => [name, mediaType]);

const app = await startApp({ snap: true, limits: { fileBytes: 4_000_000 } });

for (const [store, bucket] of Object.entries(STORES)) {
  describe(`with files in ${store}, a tool`, { concurrency: 4 }, async () => {
    const own = bucket ? await startApp({ bucket }) : app;

    test("reads its conversation's files in every way, oldest first", async () => {
      const chat = chatIn(own);
      const all = [png({ bytes: 700_000 }), ARCHIVE, Buffer.from("\ufeffGrüße", "utf16le")];
      const last = await upload(chat, all[2], "uploaded first");
      const files = [...(await attach(chat, all[0], all[1])), last];
      await chat.turn("And this", { files: [last.id] });
      await upload(chat, png(), "unused");
      chat.act = () => ({ digests: true });
      await look(chat);

      assert.deepEqual(chat.runs[0].files, files);
      const read = JSON.parse(chat.sent.at(-1).content);
      assert.deepEqual(
        read.map(({ type, hashes }: Json) => [type, ...hashes]),
        all.map((bytes, at) => [files[at].mediaType, ...Array(3).fill(sha256(bytes))]),
      );
      assert.equal(read[2].text, "Grüße");
      await chat.call("look", { order: "1" }, chat.owner.session("another"));
      assert.equal(chat.runs[1].files, undefined);
    });

    test("returns files to the model, the stream, the history and later tools", async () => {
      const chat = chatIn(own);
      const [photo, bill, block] = [png(), pdf({ bytes: 3_000_000 }), jpeg()];
      const [given] = await attach(chat, photo);
      const image = { type: "image", data: base64(block), mimeType: "image/jpeg" };
      chat.act = () => ({ content: ["Printed", blob(bill, "bill.pdf", "text/html"), 0, image] });
      const [{ result, files }] = dataOf((await look(chat)).events, "tool_end");

      assert.equal(result, "success");
      assert.deepEqual(named(files).slice(0, 2), [
        ["bill.pdf", "application/pdf"],
        [given.name, "image/png"],
      ]);
      assert.deepEqual([files[1].id, files[2].mediaType], [given.id, "image/jpeg"]);
      for (const [at, bytes] of [bill, photo, block].entries()) {
        await assertGives(follow(own, files[at].url), bytes);
        await assertGives(chat.fetch(`/files/${files[at].id}`), bytes);
        assert(toldTo(chat).includes(files[at].id));
      }
      assertSees(chat, photo, bill, photo, block);
      assert.match(toldTo(chat), /Printed/);
      const stored = (await chat.messages()).slice(1).flatMap((message) => message.files ?? []);
      assert.deepEqual(unlinked(stored), unlinked(files));

      chat.act = () => ({ result: "done" });
      await look(chat);
      assert.deepEqual(chat.runs[1].files, [given, ...unlinked([files[0], files[2]])]);
    });
  });
}

describe("a tool's files", { concurrency: 4 }, () => {
  const photo = gif();
  const [data, mediaType] = [base64(photo), "image/gif"];
  const OUTPUTS = {
    "5's media": { type: "media", data, mediaType },
    "6's image-data": { type: "image-data", data, mediaType },
    "6's file-data": { type: "file-data", data, mediaType, filename: "a.gif" },
    "7's file": { type: "file", data: { type: "data", data }, mediaType, filename: "a.gif" },
    "7's file with a data URL": {
      type: "file",
      data: { type: "url", url: dataUrl(mediaType, photo) },
      mediaType,
    },
  };
  for (const [name, part] of Object.entries(OUTPUTS)) {
    test(`may come from toModelOutput, as ai ${name}`, async () => {
      const chat = chatIn(app);
      const value = [{ type: "text", text: "Snapped" }, part];
      chat.act = () => ({ result: { type: "content", value } });
      const [{ files }] = dataOf((await chat.call("snap", {})).events, "tool_end");
      assertSees(chat, photo);
      assert.match(toldTo(chat), /Snapped/);
      await assertGives(follow(app, files[0].url), photo);
    });
  }

  test("do not make a write look failed when they cannot be stored", async () => {
    const chat = chatIn(app);
    const files = [blob(pdf({ bytes: 4_000_001 }), "huge.pdf"), blob("", "empty.txt")];
    chat.act = () => ({ content: ["Paid", ...files] });
    const { events } = await chat.call("pay", { cents: 5 });
    assert.deepEqual([results(events), chat.runs.length], [["success"], 1]);
    assert.match(toldTo(chat), /Paid.*huge\.pdf/s);
  });

  test("reach the model and the history from a write that staff approve later", async () => {
    const { staff, customer } = app.tenant();
    const [chat, receipt] = [customer(STAFF), pdf()];
    chat.act = () => ({ content: ["Refunded", blob(receipt, "receipt.pdf")] });
    const { taskId } = await chat.call("refund", { order: "1", cents: 5 });
    await staff.decide(await staff.item(), true);
    await chat.owner.reaches(taskId, "completed");
    await until(() => toldTo(chat).includes("Refunded"));
    assertSees(chat, receipt);
    const files = (await chat.messages()).flatMap((message) => message.files ?? []);
    assert.deepEqual(named(files), [["receipt.pdf", "application/pdf"]]);
    await assertGives(follow(app, files[0].url), receipt);
  });
});

describe("an inbox item", { concurrency: 4 }, () => {
  test("shows staff the files that its arguments name, and those of its messages", async () => {
    const { staff, customer } = app.tenant();
    const [chat, photos] = [customer(STAFF), [png(), jpeg()]];
    const files = [await upload(chat, photos[0]), await upload(chat, photos[1])];
    const unused = await upload(chat, png());
    const args = { order: `See ${files[1].id} and ${unused.id}`, cents: 5 };
    const ids = files.map(({ id }) => id);
    await (await chat.begin([{ name: "refund", args }], { files: ids })).all();

    const { body } = await staff.get(`/inbox/${(await staff.item()).id}`);
    assert.deepEqual(unlinked(body.files), [files[1]]);
    await assertGives(follow(app, body.files[0].url), photos[1]);
    const shown = body.messages.flatMap((message: Json) => message.files ?? []);
    assert.deepEqual(unlinked(shown), files);
    await assertGives(follow(app, shown[0].url), photos[0]);
  });

  test("has the digests of those files in its preparedHash", async () => {
    const { staff, customer } = app.tenant();
    const [chat, photo] = [customer(STAFF), png()];
    chat.script.reply("Noted.");
    const [{ id }] = await attach(chat, photo);
    await chat.call("refund", { order: id, cents: 5 });
    const { actionId, preparedHash } = await staff.item();
    const { actorId, tenantId } = chat.owner.caller;
    const bound = {
      actionId,
      approver: STAFF,
      arguments: { cents: 5, order: id },
      caller: { actorId, roles: [], tenantId },
      files: [sha256(photo)],
      tool: "refund",
      version: null,
    };
    assert.equal(preparedHash, sha256(JSON.stringify(bound)));
  });
});
