// What a long session costs to open. `scripts/bench-console` measures how long that takes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type Chat, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import { linkFor, press, quiet, startConsoleApp, visit } from "../support/console.ts";
import { sessionsOf } from "../support/long-session.ts";

const app = await startConsoleApp();
const browser = await startBrowser();
const [short, long] = await sessionsOf(app, 50, 5000);

const rowsRead = async (): Promise<number> =>
  (await fetch(`${app.server.url}/rows-read`)).json() as Promise<number>;

async function costOfOpening(chat: Chat) {
  await rowsRead();
  const page = await visit(browser, linkFor(chat.owner, `chat/${chat.script.id}`));
  await page.getByRole("meter").waitFor();
  await quiet(page);
  const sizes = await page.evaluate(() =>
    performance
      .getEntriesByType("resource")
      .filter(({ name }) => name.includes("/sessions/"))
      .map((entry) => entry.toJSON().decodedBodySize as number),
  );
  return {
    requests: sizes.length,
    bytes: sizes.reduce((sum, size) => sum + size, 0),
    rows: await rowsRead(),
    elements: await page.locator("main *").count(),
  };
}

test("5,000 messages cost the browser and the object about what 50 do", async (t) => {
  const [few, many] = [await costOfOpening(short), await costOfOpening(long)];
  t.diagnostic(JSON.stringify({ few, many }));
  for (const measure of ["requests", "bytes", "rows", "elements"] as const) {
    assert(few[measure] > 0 && many[measure] < 2 * few[measure], measure);
  }
  assert.equal((await long.messages()).length, 5000);
});

test("it opens at its end, and earlier messages come without moving the reader", async () => {
  const page = await visit(browser, linkFor(long.owner, `chat/${long.script.id}`));
  const said = page.locator(".said");
  await said.nth(49).waitFor();
  const { y = -1 } = (await said.last().boundingBox()) ?? {};
  assert(y > 0 && y < 720, `the last message is at ${y}`);

  await page.getByRole("button", { name: "Show earlier messages" }).scrollIntoViewIfNeeded();
  const place = await said.first().boundingBox();
  await press(page, "Show earlier messages");
  await until(async () => (await said.count()) === 100);
  assert(Math.abs(((await said.nth(50).boundingBox())?.y ?? 0) - (place?.y ?? -9)) < 2);
});
