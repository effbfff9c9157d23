// The Usage screen, and a budget's stop as its customer reads it.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { DAY, payOut } from "../money/fixture.ts";
import { until, usage } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  follow,
  inspect,
  linkFor,
  refocus,
  say,
  shows,
  startConsoleApp,
  visit,
} from "../support/console.ts";

const app = await startConsoleApp({ moreTools: true, usage: true, hooks: ["budgets"] });
const browser = await startBrowser();

const chart = (page: Page, by: string) => page.getByRole("region", { name: `By ${by}` });

async function legend(page: Page, by: string): Promise<string[]> {
  await chart(page, by).waitFor();
  const rows = await chart(page, by).locator("> table tbody tr").allInnerTexts();
  return rows.map((row) => row.replace(/\s+/g, " ").trim());
}

test("an operator sees totals by model and by caller, beside the quotas and budgets", async () => {
  const { staff, operator, customer } = app.tenant();
  const page = await visit(browser, linkFor(operator, "chat"));
  await follow(page, "Usage");
  await shows(page, "None is in use.");
  await shows(page, "No usage in these days");

  app.hooks.budgets = () => [{ key: "all\u202e", maxTokens: 1_000_000, windowMs: 7 * DAY }];
  const [ann, bob] = ["ann", "<b>bob</b>"].map((name) => customer(false, [], name));
  ann.model = { price: { input: 10, output: 100 } };
  ann.quotas = () => [{ key: "payouts", amount: 9, max: 10, windowMs: DAY }];
  ann.script.reply(["Hi.", usage({ prompt: 3000, completion: 500 })]);
  bob.script.reply(["Hi.", usage({ prompt: 4000, completion: 1000 })]);
  await Promise.all([ann.turn("Hello"), bob.turn("Hello")]);
  await operator.listed("/usage", 2);
  await refocus(page);
  assert.deepEqual(await legend(page, "caller"), [
    "<b>bob</b> 1 5,000 No price",
    "ann 1 3,500 $0.08",
  ]);
  assert.equal((await legend(page, "model"))[1], `${ann.script.id} (openai) 1 3,500 $0.08`);
  await shows(page, "Costs leave out models with no price.");
  const heights = () =>
    chart(page, "caller")
      .locator(".bars > :last-child span")
      .evaluateAll((bars) => bars.map((bar) => Math.round(Number.parseFloat(bar.style.height))));
  assert.deepEqual(await heights(), [50, 35]);
  await page.getByRole("radio", { name: "Dollars" }).check();
  await shows(chart(page, "caller"), "$0.04");
  assert.deepEqual(await heights(), [100]);

  await payOut(ann, 1);
  await refocus(page);
  const meters = page.getByRole("region", { name: "Quotas and budgets" });
  await shows(meters, "Quota: 9 of 10 in 24 hours");
  await shows(meters, /Budget: [\d,]+ of 1,000,000 tokens in 7 days/);
  await shows(meters, String.raw`all\u202e`);
  await inspect(page, "usage");

  const other = await visit(browser, linkFor(staff, "usage"));
  await shows(other, "Usage is for operators");
  assert.equal(await other.getByRole("link", { name: "Usage" }).count(), 0);
});

test("many days are read in pages, and the smaller callers are drawn as one", async () => {
  const page = await visit(browser, `${app.server.url}/health`);
  // The agent's clock cannot be turned back, so these totals are made up.
  const totals = Array.from({ length: 30 * 8 }, (_, index) => {
    const [ago, caller] = [Math.floor(index / 8), index % 8];
    const inputTokens = 10_000 * (8 - caller) * (1 + (ago % 5));
    const day = new Date(Date.now() - ago * DAY).toISOString().slice(0, 10);
    const counts = { turns: 2, inputTokens, cachedTokens: 0, outputTokens: 0 };
    return { day, caller, ...counts, microdollars: inputTokens };
  });
  await page.route("**/usage?*", (route) => {
    const query = Object.fromEntries(new URL(route.request().url()).searchParams);
    const all = totals
      .filter(({ day }) => day >= query.from)
      .map(({ caller, ...it }) =>
        query.by === "caller"
          ? { ...it, actorId: `caller-${caller}` }
          : { ...it, model: caller % 2 ? "small" : "large" },
      );
    const start = Number(query.cursor ?? 0);
    const end = start + Number(query.limit);
    const next = end < all.length ? `${end}` : undefined;
    return route.fulfill({ json: { items: all.slice(start, end), next } });
  });
  await page.goto(linkFor(app.tenant().operator, "usage"));
  const rows = await legend(page, "caller");
  assert.deepEqual(
    [rows.length, rows[0], rows[5]],
    [6, "caller-0 60 7,200,000 $7.20", "All others 180 5,400,000 $5.40"],
  );
  await inspect(page, "usage-month");

  await page.getByRole("radio", { name: "7 days" }).check();
  await until(async () => (await chart(page, "model").locator(".bars > div").count()) === 7);
  await chart(page, "model").getByText("Day by day").click();
  assert.equal(await chart(page, "model").locator("details tbody tr").count(), 14);
});

test("a customer whose budget is spent is told so, and is not urged to send again", async () => {
  app.hooks.budgets = () => [{ key: "all", maxTokens: 1, windowMs: DAY }];
  const page = await visit(browser, linkFor(app.tenant().customer().owner, "chat"));
  await say(page, "Hello");
  const words =
    "The usage limit has been reached for now; please try again later. " +
    "Your messages are kept, and approvals still work.";
  assert.equal(await page.getByRole("alert").innerText(), words);
  await page.reload();
  assert.equal(await page.getByRole("alert").innerText(), words);
  await inspect(page, "budget-stop");
});

test("an agent that keeps no totals says how to", async () => {
  await app.deploy({ usage: false });
  const page = await visit(browser, linkFor(app.tenant().operator, "usage"));
  await shows(page, "This agent keeps no daily totals");
  await shows(page, "Quotas and budgets");
});
