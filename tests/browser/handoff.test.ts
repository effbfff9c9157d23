// A conversation that goes to staff and back, and the streams that keep each page current.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page, Request } from "playwright-core";
import {
  claim,
  deskIn,
  handedOff,
  LOOK,
  modelCalls,
  release,
  say as tell,
} from "../desk/fixture.ts";
import { toolCalls, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  assertIdle,
  inspect,
  linkFor,
  press,
  rowsOf,
  say,
  setHidden,
  shows,
  startConsoleApp,
  visit,
} from "../support/console.ts";
import { png } from "../support/media.ts";
import { mediaOf } from "../support/model/media.ts";
import { choose, drawn, given } from "./attach.ts";

const app = await startConsoleApp();
const browser = await startBrowser();

const hears = (page: Page, text: string): Promise<void> => shows(page.getByRole("log"), text);

async function sendPhoto(page: Page, text: string, name: string, bytes: Buffer): Promise<void> {
  await choose(page, () => press(page, "Attach files"), given(name, "image/png", bytes));
  await say(page, text);
}

for (const device of ["desktop", "phone"] as const) {
  test(`on a ${device}, a customer and two staff go through a handoff, with photos and a kill`, async () => {
    const { chat, sam, sue } = deskIn(app);
    chat.script.reply(toolCalls(LOOK), "On Friday.");
    // `inspect` tries both widths, so once is enough.
    const look = async (page: Page, name: string) => device === "phone" && inspect(page, name);
    const [own, first, second] = await Promise.all([
      visit(browser, linkFor(chat.owner, "chat"), device),
      visit(browser, linkFor(sam, "inbox"), device),
      visit(browser, linkFor(sue, "inbox"), device),
    ]);
    await say(own, "I want a person");
    await shows(own, "Waiting for a person");
    for (const page of [first, second]) {
      await rowsOf(page).filter({ hasText: "A broken chair" }).click();
      await hears(page, "I want a person");
    }
    const chair = png({ width: 300, height: 200, colour: [150, 110, 70] });
    await sendPhoto(own, "This leg <b>broke</b>", "chair.png", chair);
    for (const page of [first, second]) {
      await hears(page, "This leg <b>broke</b>");
      assert.deepEqual(await drawn(page, "chair.png"), [300, 200]);
    }
    await look(own, "handoff-waiting");
    await look(first, "handoff-unclaimed");

    // The second claim is on its way when the first lands.
    const claimed = Promise.withResolvers<void>();
    await second.route("**/claim", (route) => claimed.promise.then(() => route.continue()));
    const refusal = second.waitForResponse("**/claim");
    await press(second, "Claim");
    await shows(second, "Claiming…");
    await first.getByLabel("Your name").fill("Sam");
    await press(first, "Claim");
    await shows(own, "Sam joined the conversation.");
    claimed.resolve();
    assert.equal((await refusal).status(), 409);
    await shows(second, "Someone else has claimed this conversation, or");
    assert.equal(await second.getByRole("textbox").count(), 0);
    await look(second, "handoff-lost");
    await press(second, "Next");
    await shows(second, "Nothing waits on you");

    await say(first, "I am sorry about that.");
    await hears(own, "I am sorry about that.");
    await app.server.kill();
    await sendPhoto(first, "Use this label.", "label.png", png({ width: 90, height: 60 }));
    await Promise.all([shows(first, "Sending…"), shows(own, "Reconnecting…")]);
    await app.server.restart();
    await hears(own, "Use this label.");
    assert.deepEqual(await drawn(own, "label.png"), [90, 60]);
    await say(own, "When is it collected?");
    await hears(first, "When is it collected?");
    for (const page of [own, first]) {
      assert.deepEqual(await page.locator(".said > p").allInnerTexts(), [
        "I want a person",
        "This leg <b>broke</b>",
        "I am sorry about that.",
        "Use this label.",
        "When is it collected?",
      ]);
    }
    assert.deepEqual(await own.locator(".person b").allInnerTexts(), ["Sam", "Sam"]);
    assert.equal(modelCalls(chat), 1);
    await look(own, "handoff-chat");
    await look(first, "handoff-claimed");

    await press(first, "Give back to the agent");
    await shows(first, "The conversation is back with the agent.");
    await hears(own, "On Friday.");
    await own.getByText("Sam joined").waitFor({ state: "detached" });
    assert.deepEqual(mediaOf(...chat.sent)[0].data, chair);
    await Promise.all([own, first, second].map((page) => page.close()));
  });
}

test("a customer who stops waiting goes back to the agent, and staff are told", async () => {
  const { chat, sam } = await handedOff(app);
  const own = await visit(browser, linkFor(chat.owner, "chat"));
  const desk = await visit(browser, linkFor(sam, "inbox"));
  await desk.getByRole("button", { name: "Claim" }).waitFor();
  await press(own, "Back to the agent");
  await shows(desk, "it is back with the agent");
  await say(own, "You will do");
  await hears(own, "Noted.");
});

test("an idle page asks for nothing, and a hidden tab closes its streams and misses nothing", async () => {
  const { chat, sam, item, taskId } = await handedOff(app);
  await claim(sam, item);
  for (const [person, route, before, change, after] of [
    [chat.owner, "chat", "Staff joined", () => tell(sam, item, "Hello there"), "Hello there"],
    [sam, "inbox", "Hello there", () => chat.turn("Good day"), "Good day"],
    [chat.owner, `task/${taskId}`, "With staff", () => release(sam, item), "Completed"],
  ] as const) {
    const page = await visit(browser, `${app.server.url}/health`);
    await page.clock.install();
    const open = new Set<Request>();
    page.on("request", (request) => open.add(request));
    page.on("requestfinished", (request) => open.delete(request));
    page.on("requestfailed", (request) => open.delete(request));
    await page.goto(linkFor(person, route));
    await shows(page, before);
    await assertIdle(page);
    assert.match([...open].map((it) => it.url()).join(" "), /^\S+\/events\b\S*$/, "one stream");

    await setHidden(page, true);
    await until(() => open.size === 0);
    await change();
    await assertIdle(page);
    assert.deepEqual([open.size, await page.getByText(after).count()], [0, 0]);
    await setHidden(page, false);
    await shows(page, after);
  }
});
