// How long the console takes to show a session's messages, and a message that staff send.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { claim, handedOff, say } from "../tests/desk/fixture.ts";
import { startBrowser } from "../tests/support/browser.ts";
import { linkFor, shows, startConsoleApp, visit } from "../tests/support/console.ts";
import { sessionsOf } from "../tests/support/long-session.ts";
import { median, show } from "./report.ts";

const LENGTHS = [50, 5000];
const ROUNDS = 9;

const STOPWATCH = `globalThis.shownAt = new Promise(function look(resolve) {
  requestAnimationFrame(() => document.querySelector(".said") ? resolve(performance.now()) : look(resolve));
})`;

/** The time of the first frame with this many messages from staff, on the machine's clock. */
const frameWith = (
  count: number,
): string => `void (globalThis.shownAt = new Promise(function look(resolve) {
  requestAnimationFrame(() => document.querySelectorAll(".person").length < ${count} ? look(resolve) : resolve(Date.now()));
}))`;

/** workerd evicts an object after 10 s with nothing to do. */
const PAUSES = [
  { state: "awake", ms: 250, rounds: 41 },
  { state: "asleep", ms: 12_000, rounds: 5 },
];

const summary = (times: number[]): string =>
  `${show(median(times))} ms (${show(Math.min(...times))}–${show(Math.max(...times))})`;

// The fixtures end with the test that starts them.
test("5,000 messages open within twice the time of 50", async () => {
  const [app, browser] = [await startConsoleApp(), await startBrowser()];
  const chats = await sessionsOf(app, ...LENGTHS);
  const samples = chats.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, chat] of chats.entries()) {
      // The session is asleep, and the browser's cache is empty.
      await app.server.restart();
      const page = await visit(browser, `${app.server.url}/health`);
      await page.addInitScript(STOPWATCH);
      await page.goto(linkFor(chat.owner, `chat/${chat.script.id}`));
      samples[index].push(await page.evaluate<number>("shownAt"));
      await page.close();
    }
  }
  for (const [index, times] of samples.entries()) {
    console.log(`${LENGTHS[index]} messages: ${summary(times)}`);
  }
  const ratio = median(samples[1]) / median(samples[0]);
  console.log(`ratio: ${show(ratio)}`);
  assert(ratio <= 2);
});

test("a staff message reaches an open page within 100 ms", async () => {
  const [app, browser] = [await startConsoleApp(), await startBrowser()];
  const { chat, sam, item } = await handedOff(app);
  await claim(sam, item, "Sam");
  const page = await visit(browser, linkFor(chat.owner, "chat"));
  await shows(page, "Sam joined");
  let sent = 0;
  for (const { state, ms, rounds } of PAUSES) {
    const times: number[] = [];
    while (times.length < rounds) {
      await setTimeout(ms);
      await page.evaluate(frameWith(++sent));
      const sentAt = Date.now();
      await say(sam, item, `Message ${sent}`);
      times.push((await page.evaluate<number>("shownAt")) - sentAt);
    }
    console.log(`a staff message, with the session ${state}: ${summary(times)}`);
    assert(median(times) <= 100);
  }
});
