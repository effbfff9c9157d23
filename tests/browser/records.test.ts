// The console's Audit and Support screens.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { STAFF, toolCalls, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  follow,
  freeze,
  inspect,
  linkFor,
  press,
  refuseOnce,
  shows,
  startConsoleApp,
  visit,
} from "../support/console.ts";

const app = await startConsoleApp({ supportRoles: ["support"] });
const browser = await startBrowser();

const gists = (page: Page): Promise<string[]> => page.locator(".audit .gist").allInnerTexts();

test("the audit is paged in the order of its calls, and a page that fails can be tried again", async () => {
  const { operator, customer } = app.tenant();
  const calls = Array.from({ length: 23 }, (_, index) => ({
    name: "note",
    args: { text: `${index}` },
  }));
  await (await customer().begin(calls)).all();
  await operator.listed("/audit", 23);
  const page = await visit(browser, linkFor(operator, "audit"));
  const rows = async (number: number): Promise<string[]> => {
    await shows(page, `Page ${number}`);
    return gists(page);
  };
  const first = await rows(1);
  await freeze(page);
  await refuseOnce(page, "**/audit?*", 429);
  await press(page, "Next");
  await shows(page.getByRole("alert"), "Too many requests.");
  await press(page, "Try again");
  const second = await rows(2);
  await page.clock.resume();
  const newestFirst = calls.map(({ args }) => JSON.stringify(args)).reverse();
  assert.deepEqual([first, second], [newestFirst.slice(0, 20), newestFirst.slice(20)]);
  await inspect(page, "audit");
  await press(page, "Previous");
  assert.deepEqual(await rows(1), first);
});

test("one order is found among 300 rows with its approver, kept in the address, and exported", async () => {
  const { staff, operator, customer } = app.tenant();
  const args = { order: "=A-4711 & co?", cents: 1 };
  await customer(STAFF, [], "ann").call("refund", args);
  await staff.decide(await staff.item(), true);
  const notes = Array.from({ length: 23 }, (_, at) => ({ name: "note", args: { text: `${at}` } }));
  await Promise.all(Array.from({ length: 13 }, async () => (await customer().begin(notes)).all()));
  await operator.listed("/audit", 300);
  const page = await visit(browser, linkFor(operator, "audit"));
  const found = () => until(async () => `${await gists(page)}` === JSON.stringify(args));
  const search = page.getByLabel("Text in the arguments");
  await shows(page, "Page 1");
  await search.fill("a-4711 & co?");
  await search.press("Enter");
  await found();
  await page.reload();
  await found();
  assert.equal(await search.inputValue(), "a-4711 & co?");
  await shows(page, "asked by ann · approved by sam");

  await follow(page, "Clear the search");
  await shows(page, "Page 1");
  await page.getByText("Filters").click();
  await page.getByLabel("Decided by").fill("sam");
  await page.getByLabel("Outcome").selectOption("Confirmed");
  await page.getByLabel("From").fill(new Date().toLocaleDateString("en-CA"));
  await press(page, "Search");
  await found();
  await inspect(page, "audit-search");
  const [saved] = await Promise.all([page.waitForEvent("download"), press(page, "Download CSV")]);
  const [_heading, ...lines] = (await readFile(await saved.path(), "utf8")).trim().split("\r\n");
  assert.deepEqual([saved.suggestedFilename(), lines.length], ["audit.csv", 1]);
  assert.match(lines[0], /,"?'=A-4711 & co\?/);

  await page.getByLabel("Decided by").fill("sue");
  await press(page, "Search");
  await shows(page, "None matches.");
  await page.goBack();
  await found();
});

test("support finds a caller, reads a conversation and its timeline, and the audit says so", async () => {
  const { id, staff, customer } = app.tenant();
  const chat = customer(false, [], "ann/<b>");
  chat.act = () => ({ refuse: "The card is closed." });
  chat.script.reply(toolCalls({ name: "pay", args: { cents: 1 } }), "That did not work.");
  await chat.turn("Pay for my chair");
  await chat.owner.listed("/sessions", 1);
  const page = await visit(
    browser,
    linkFor(app.person(id, "sid", ["support", "operator"]), "chat"),
  );
  await follow(page, "Support");
  await page.getByLabel("Caller").fill("ann");
  await press(page, "Search");
  await shows(page, "ann/<b>");
  await inspect(page, "support-callers");
  await follow(page, "ann/<b>");
  await shows(page, "Pay for my chair");
  await inspect(page, "support-conversations");
  await page.getByRole("link", { name: "Pay for my chair" }).click();
  await shows(page.getByRole("log"), "That did not work.");
  assert.equal(await page.getByRole("textbox").count(), 0);
  await inspect(page, "support-reading");
  await follow(page, "Timeline");
  await shows(page.locator("li", { hasText: "Ran pay" }), "The card is closed.");
  await inspect(page, "support-timeline");

  await follow(page, "Audit");
  await follow(page, "Readings");
  for (const what of [
    "looked for callers starting with ann",
    "listed the conversations of ann/<b>",
    "read a conversation of ann/<b>",
    "read a timeline of ann/<b>",
  ]) {
    await shows(page, `sid ${what}`);
  }
  await inspect(page, "audit-readings");

  const other = await visit(browser, linkFor(staff, "support"));
  await shows(other, "This is for support");
  assert.equal(await other.getByRole("link", { name: "Support" }).count(), 0);
});
