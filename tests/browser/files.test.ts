// Files in the console, and the parts of `stayline/client` that need a browser.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { type Chat, type Json, STAFF, toolCalls, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import { bundle } from "../support/bundle.ts";
import {
  follow,
  inspect,
  linkFor,
  press,
  refuseOnce,
  say,
  shows,
  startConsoleApp,
  tabTo,
  visit,
} from "../support/console.ts";
import { jpeg, pdf, png } from "../support/media.ts";
import { mediaOf } from "../support/model/media.ts";
import { clientOf, collect } from "../support/typed.ts";
import { choose, drawn, fire, type Given, given, throttle } from "./attach.ts";

const app = await startConsoleApp({ limits: { fileBytes: 1_000_000 } });
const browser = await startBrowser();
const [client] = await bundle(new URL(import.meta.resolve("stayline/client")), {
  format: "iife",
  globalName: "stayline",
});

const open = (chat: Chat): Promise<Page> =>
  visit(browser, linkFor(chat.owner, `chat/${chat.script.id}`));
const attach = (page: Page, ...files: Given[]) =>
  choose(page, () => press(page, "Attach files"), ...files);
const attached = (page: Page): Locator =>
  page.getByRole("list", { name: "Attachments" }).getByRole("listitem");
const field = (page: Page): Locator => page.getByRole("textbox", { name: "Message" });

async function download(link: Locator): Promise<[string, Buffer]> {
  const [saved] = await Promise.all([link.page().waitForEvent("download"), link.click()]);
  return [saved.suggestedFilename(), await readFile(await saved.path())];
}

/** Runs `code` as an async function's body, in a page that has the client as `stayline`. */
async function run(page: Page, code: string): Promise<Json> {
  return page.evaluate(`${Buffer.from(client.contents)}; (async () => { ${code} })()`);
}

test("files are chosen, pasted and dropped, sent by keyboard, and shown", async () => {
  const chat = app.chat(toolCalls({ name: "look", args: { order: "1001" } }), "Here is a label.");
  const [receipt, label] = [pdf(), png({ width: 90, height: 60, colour: [20, 20, 220] })];
  chat.act = () => ({ content: [{ name: "label.png", base64: label.toString("base64") }] });
  const page = await open(chat);
  const markup = "<img src=x onerror=alert(1)>\u202egnp.html";

  await tabTo(page.getByRole("button", { name: "Attach files" }));
  await choose(
    page,
    () => page.keyboard.press("Enter"),
    given("chair.jpg", "image/jpeg", jpeg({ width: 4032, height: 3024, bytes: 4_000_000 })),
    given("wrong.png", "image/png", png()),
  );
  const copied = { "text/plain": "A1", "text/html": "<td>A1</td>" };
  assert.equal(await fire(page, "paste", given("cell.png", "image/png", png()), copied), false);
  assert(await fire(page, "paste", given("receipt.pdf", "application/pdf", receipt)));
  const dropped = given(markup, "text/html", "<script>alert(1)</script>");
  assert(await fire(page, "dragover", dropped));
  await page.getByPlaceholder("Drop to attach").waitFor();
  assert(await fire(page, "drop", dropped));
  await page.getByText("4 of 4 attached").waitFor();
  assert.equal(await attached(page).locator("img").count(), 2);
  await inspect(page, "files-attached");

  await follow(page, "Connect");
  await follow(page, "Chat");
  await tabTo(page.getByRole("button", { name: "Remove wrong.png" }));
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await shows(page, "Here is a label.");
  assert.equal(await attached(page).count(), 0);
  const [photo, document] = mediaOf(...chat.sent);
  assert.deepEqual([photo.width, photo.height, document.data], [2000, 1500, receipt]);

  await page.reload();
  assert.deepEqual(await drawn(page, "chair.jpg"), [2000, 1500]);
  assert.deepEqual(await drawn(page, "label.png"), [90, 60]);
  await shows(page, "onerror=alert(1)>");
  const link = page.getByRole("link", { name: /receipt\.pdf/ });
  assert.deepEqual(await download(link), ["receipt.pdf", receipt]);
  await inspect(page, "files-sent");

  const thumbnail = page.getByRole("button", { name: "chair.jpg" });
  await tabTo(thumbnail);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog", { name: "chair.jpg" }).waitFor();
  await inspect(page, "files-viewer");
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert(await thumbnail.evaluate((it) => it.matches(":focus")));
});

test("a failure loses neither the text nor the other files", async () => {
  const chat = app.chat("Seen.");
  const page = await open(chat);
  const [first, second] = [png(), png()];
  await refuseOnce(page, "**/files?name=second.png", 500);
  await attach(
    page,
    given("first.png", "image/png", first),
    given("film.mov", "video/quicktime", Buffer.alloc(1_000_001)),
    given("second.png", "image/png", second),
  );
  await shows(attached(page).nth(1), /fileBytes/);
  await shows(attached(page).nth(2), "Something broke.");
  await say(page, "Both legs");
  await shows(page, "A file was not uploaded");
  await inspect(page, "files-failed");

  await press(page, "Remove film.mov");
  await press(page, "Retry second.png");
  await refuseOnce(page, "**/submit", 429);
  await press(page, "Send");
  await shows(page, "Too many requests.");
  assert.deepEqual(
    [await field(page).inputValue(), await attached(page).count()],
    ["Both legs", 2],
  );
  await press(page, "Send");
  await shows(page, "Seen.");
  assert.deepEqual(
    mediaOf(...chat.sent).map(({ data }) => data),
    [first, second],
  );
});

test("a slow upload shows its progress, and its message waits for it", async () => {
  const chat = app.chat("Seen.");
  const page = await open(chat);
  const limit = await throttle(page);
  await limit(100_000);
  await attach(page, given("manual.pdf", "application/pdf", pdf({ bytes: 900_000 })));
  const bar = page.getByRole("progressbar", { name: "Uploading manual.pdf" });
  await until(() => bar.evaluate((it) => it.value > 0 && it.value < 1));
  await say(page, "Page 3");
  await shows(page, "Sending…");
  await inspect(page, "files-uploading");
  await limit(-1);
  await shows(page, "Seen.");
  assert.equal(mediaOf(...chat.sent)[0].data.length, 900_000);
});

test("staff see the files of what they decide, even on a page that was left open", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  const session = clientOf(chat.owner).session(chat.script.id);
  const receipt = pdf();
  const files = [
    await session.upload(new File([png({ width: 300, height: 400 })], "chair.png")),
    await session.upload(new File([receipt], "receipt.pdf")),
  ];
  chat.script.reply(toolCalls({ name: "refund", args: { order: files[0].id, cents: 1 } }), "Wait.");
  await collect((await session.submit("It broke", { files })).events);

  const page = await visit(browser, linkFor(staff, "inbox"));
  assert.deepEqual(await drawn(page, "chair.png"), [300, 400]);
  const request = page.getByRole("region", { name: "Request" });
  await request.getByRole("img", { name: "chair.png" }).waitFor();
  assert.equal(await request.getByText("receipt.pdf").count(), 0);
  await shows(page.getByRole("log"), "receipt.pdf");
  await inspect(page, "files-inbox");

  for (const [open, reading] of [
    [page, "**/inbox/*"],
    [await visit(browser, linkFor(chat.owner, `chat/${chat.script.id}`)), "**/messages?*before*"],
  ] as const) {
    const link = open.getByRole("link", { name: /receipt\.pdf/ });
    await link.waitFor();
    await open.clock.setFixedTime(Date.now() + 3_600_000);
    const [, saved] = await Promise.all([open.waitForRequest(reading), download(link)]);
    assert.deepEqual(saved, ["receipt.pdf", receipt]);
  }
});

test("an upload outlasts the silence time-out while it moves, and only then", async () => {
  const chat = app.chat();
  const page = await open(chat);
  const limit = await throttle(page);
  const options = { url: "/", token: chat.owner.access.token };
  const upload = (silenceMs: number) =>
    run(
      page,
      `const retry = { silenceMs: ${silenceMs}, attempts: 1 };
      const session = stayline.createClient({ ...${JSON.stringify(options)}, retry }).session();
      const [began, sent] = [Date.now(), []];
      const { bytes, code } = await session
        .upload(new Blob([new Uint8Array(100_000)]), { onProgress: (it) => sent.push(it.sent) })
        .catch((error) => error);
      return { bytes, code, sent, ms: Date.now() - began };`,
    );
  await limit(40_000);
  const { bytes, sent, ms } = await upload(1500);
  assert.deepEqual([bytes, sent[0], sent.at(-1)], [100_000, 0, 100_000]);
  assert(sent.length > 4 && ms > 2100, `${sent} in ${ms} ms`);
  await limit(1);
  assert.equal((await upload(200)).code, "network");
});

test("shrinking keeps a photo upright and a logo transparent, and leaves the rest alone", async () => {
  const results = await run(
    await open(app.chat()),
    `const paint = (width, height, type, draw) => {
      const canvas = new OffscreenCanvas(width, height);
      draw(canvas.getContext("2d"));
      return canvas.convertToBlob({ type });
    };
    const leftHalf = (it) => {
      it.fillStyle = "white";
      it.fillRect(0, 0, it.canvas.width / 2, it.canvas.height);
    };
    const noise = (alpha) => (it) => {
      const image = it.createImageData(it.canvas.width, it.canvas.height);
      image.data.forEach((_, at) => (image.data[at] = at % 4 === 3 ? alpha : Math.random() * 256));
      it.putImageData(image, 0, 0);
    };
    // EXIF orientation 6: turn a quarter clockwise, which takes the left half to the top.
    const exif = Uint8Array.fromHex(
      "ffd8ffe10022457869660000" + "4d4d002a000000080001011200030000000100060000" + "00000000");
    const sideways = (await paint(3000, 1500, "image/jpeg", leftHalf)).slice(2);
    const files = [
      ["phone.jpeg", "image/jpeg", exif, sideways],
      ["logo.png", "image/png", await paint(3000, 300, "image/png", leftHalf)],
      ["scan.png", "image/png", await paint(1200, 1200, "image/png", noise(255))],
      ["veil.png", "image/png", await paint(1200, 1200, "image/png", noise(200))],
      ["small.png", "image/png", await paint(2000, 100, "image/png", leftHalf)],
      ["phone.heic", "image/heic", "ftypheic"],
      ["cut.jpg", "image/jpeg", exif],
    ].map(([name, type, ...parts]) => new File(parts, name, { type }));

    const results = [];
    for (const file of files) {
      const shrunk = await stayline.shrinkImage(file);
      if (shrunk === file) continue;
      const image = await createImageBitmap(shrunk);
      const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
      canvas.drawImage(image, 0, 0);
      const [red, , , alpha] = canvas.getImageData(image.width - 9, 9, 1, 1).data;
      const { name, type, size } = shrunk;
      results.push({ is: [name, type, image.width, image.height, alpha], size, red });
    }
    return results;`,
  );
  assert.deepEqual(
    results.map(({ is }: Json) => is),
    [
      ["phone.jpeg", "image/jpeg", 1000, 2000, 255],
      ["logo.png", "image/png", 2000, 200, 0],
      ["scan.jpg", "image/jpeg", 1200, 1200, 255],
      ["veil.png", "image/png", 900, 900, 200],
    ],
  );
  assert(results[0].red > 250, "the top right of the photo is its white half");
  assert(results.every(({ size }: Json) => size <= 3_750_000));
});
