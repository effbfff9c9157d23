// The console as `scripts/dev` serves it: the example shop, from its own wrangler.toml.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import type { Page, Response } from "playwright-core";
import { Client, startModel } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import { follow, inspect, press, say, shows, visit } from "../support/console.ts";
import { tempFolder } from "../support/exit.ts";
import { shop } from "../support/model/shop.ts";
import { assertConsole, startScript } from "../support/mounted.ts";
import { wranglerDev } from "../support/wrangler.ts";

const ROOT = join(import.meta.dirname, "../..");

const model = await startModel(shop);
after(() => model.stop());
const tokens = { TOKEN: "c+SECRET/1=", STAFF_TOKEN: "s-SECRET", OPERATOR_TOKEN: "o-SECRET" };
const options = {
  config: join(ROOT, "wrangler.toml"),
  vars: { MODEL_URL: model.url, MODEL: "scripted", ...tokens },
  persist: tempFolder(),
};
const starting = wranglerDev(options);
const browser = await startBrowser();
let server = await starting;
after(() => server.stop());

const open = (route: string, token: string): Promise<Page> =>
  visit(browser, `${server.url}/console/#/${route}?token=${token}`);
const desk = new Client(server.url, { token: tokens.OPERATOR_TOKEN });
const ledger = async () => (await desk.get("/payments")).body.ledger;

test("a large refund outlives a restart, and an operator settles a payment that hangs", async () => {
  const customer = await open("chat", tokens.TOKEN);
  await say(customer, "Refund $120 of order 1002");
  await shows(customer.getByRole("region", { name: "Refund $120.00 of order 1002" }), "Visa");
  await press(customer, "Approve");
  await shows(customer, "This waits on staff");
  await shows(customer, "Do not call it again.");
  await customer.getByRole("button", { name: "Send" }).waitFor();

  await server.stop();
  await shows(customer, "Reconnecting…");
  server = await wranglerDev({ ...options, port: Number(new URL(server.url).port) });

  const staff = await open("inbox", tokens.STAFF_TOKEN);
  const request = staff.getByRole("article", { name: "Refund $120.00 of order 1002" });
  await request.getByText("Exact arguments").click();
  assert.deepEqual(JSON.parse(await request.locator(".arguments").innerText()), {
    order: "1002",
    cents: 12_000,
  });
  assert.match(await request.innerText(), /2[34] h \d+ min left.*Asked by\s+customer/s);
  await inspect(staff, "shop-inbox");
  assert.deepEqual(await ledger(), []);
  await press(request, "Approve");
  await shows(request, "This is approved, and the call succeeded.");
  await shows(customer.getByRole("log"), /I have news.*12000/);
  await shows(customer.locator(".call"), "Confirmed");
  assert.equal(await customer.getByText("Reconnecting…").count(), 0);

  await desk.post("/payments/lose");
  const operator = await open("inbox", tokens.OPERATOR_TOKEN);
  await shows(operator, "Nothing waits on you");
  await say(customer, "Refund $5 of order 1001");
  await press(customer, "Approve");
  await shows(customer, "This may have happened.");
  await shows(operator, "no answer came");
  await inspect(operator, "shop-unknown");
  await press(operator, "It did not happen");
  await shows(operator.getByRole("alert"), /\d+ s/);
  await press(operator, "Back");
  await operator.getByLabel("Reason").fill("It is in the ledger");
  await press(operator, "It happened");
  await shows(customer.locator(".call").last(), "Confirmed");
  assert.equal((await ledger()).length, 2);
  await inspect(customer, "shop-chat");

  await follow(operator, "Audit");
  for (const order of ["1001", "1002"])
    await operator.locator("summary", { hasText: order }).click();
  await shows(operator, /Confirmed, settled by operator It is in the ledger/);
  await shows(operator, "Approved by staff");
  await inspect(operator, "shop-audit");

  await follow(operator, "Usage");
  await shows(operator, "Quota: 12,500 of 40,000 in 24 hours");
  await shows(operator, /Budget: \$[\d.]+ of \$20.00 in 24 hours/);
  await shows(operator.getByRole("region", { name: "By caller" }), "customer");
  await inspect(operator, "shop-usage");
});

test("each snippet works as it stands, and none shows the token", async () => {
  const page = await open("connect", tokens.TOKEN);
  const code = (name: string) => page.getByRole("region", { name }).locator("pre").innerText();
  const env = { ...process.env, TOKEN: tokens.TOKEN };
  const run = async (command: string, ...args: string[]) =>
    (await promisify(execFile)(command, args, { cwd: ROOT, env })).stdout;

  const script = (source: string) => run(process.execPath, "--input-type=module", "-e", source);
  const [curl, mcp, a2a] = await Promise.all([
    run("sh", "-c", await code("curl")),
    script(await code("MCP")),
    run("sh", "-c", await code("A2A")),
    script(`${await code("useChat")}
      import { createElement } from "react";
      import { renderToString } from "react-dom/server";
      let chat;
      renderToString(createElement(() => void (chat = useAgent(process.env.TOKEN))));
      await chat.sendMessage({ text: "Where is order 1001?" });`),
  ]);
  assert.match(curl, /event: complete/);
  assert.match(mcp, /lookUpOrder/);
  assert.equal(JSON.parse(a2a).task.status.state, "TASK_STATE_COMPLETED");
  const support = new Client(server.url, { token: tokens.TOKEN, session: "support" });
  assert.match((await support.messages()).at(-1).content, /Friday/);

  assert.doesNotMatch(page.url() + (await page.content()), /SECRET/);
  await inspect(page, "connect");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await press(page, "Copy my token");
  await shows(page, "Copied");
  assert.equal(await page.evaluate("navigator.clipboard.readText()"), tokens.TOKEN);
});

test("the first load is under 150 KiB gzipped, under a strict policy", async (t) => {
  await assertConsole(`${server.url}/console`);
  const page = await visit(browser, `${server.url}/health`);
  const responses: Response[] = [];
  page.on("response", (response) => responses.push(response));
  await page.goto(`${server.url}/console/#token=${tokens.STAFF_TOKEN}`);
  await shows(page, "Nothing waits on you");
  const loaded = responses.filter((response) => response.url().includes("/console/"));
  assert(loaded.length >= 3);
  let bytes = 0;
  for (const response of loaded) bytes += gzipSync(await response.body()).length;
  t.diagnostic(`${(bytes / 1024).toFixed(1)} KiB`);
  assert(bytes < 150 * 1024);
});

test("it cannot be framed, even by its own origin", async () => {
  const page = await browser.newPage();
  after(() => page.close());
  await page.goto(`${server.url}/health`);
  const refusal = page.waitForEvent("console", (line) => /frame-ancestors/.test(line.text()));
  await page.setContent('<iframe src="/console/"></iframe>');
  await refusal;
  assert.doesNotMatch(await page.frames()[1].content(), /Stayline/);
});

test("the Node host serves it under the agent's basePath, to a single user", async () => {
  const origin = await startScript([process.execPath, "hono.ts"], join(ROOT, "examples/hosts"));
  const page = await visit(browser, `${origin}/agent/console#token=example`);
  await say(page, "Refund $5 of order 1002");
  await press(page, "Approve");
  await shows(page, /says: Refunded 500 cents/);
  await follow(page, "Audit");
  await shows(page, "Confirmed");
});
