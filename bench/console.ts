// The time from asking for the console's page to the frame that shows a session's messages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser } from "../tests/support/browser.ts";
import { linkFor, startConsoleApp, visit } from "../tests/support/console.ts";
import { sessionsOf } from "../tests/support/long-session.ts";
import { median, show } from "./report.ts";

const LENGTHS = [50, 5000];
const ROUNDS = 9;

const STOPWATCH = `globalThis.shownAt = new Promise(function look(resolve) {
  requestAnimationFrame(() => document.querySelector(".said") ? resolve(performance.now()) : look(resolve));
})`;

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
    const range = `${show(Math.min(...times))}–${show(Math.max(...times))}`;
    console.log(`${LENGTHS[index]} messages: ${show(median(times))} ms (${range})`);
  }
  const ratio = median(samples[1]) / median(samples[0]);
  console.log(`ratio: ${show(ratio)}`);
  assert(ratio <= 2);
});
