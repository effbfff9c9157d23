// The console's sign-in, for an agent that has a basePath.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { type Person, STAFF } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  DECISION,
  follow,
  inspect,
  linkFor,
  press,
  refocus,
  requestsOf,
  say,
  shows,
  startConsoleApp,
  visit,
} from "../support/console.ts";

const app = await startConsoleApp({ basePath: "/api/agent" });
const browser = await startBrowser();
const CONSOLE = `${app.server.url}/console/`;

function giveCookie(page: Page, { access }: Person): Promise<void> {
  const value = encodeURIComponent(access.token ?? "");
  return page.context().addCookies([{ name: "caller", value, url: app.server.url }]);
}

test("a token is typed, refused, corrected, kept across a reload and forgotten", async () => {
  const { staff } = app.tenant("acme");
  const page = await visit(browser, `${CONSOLE}#/inbox`);
  const field = page.getByLabel("Token");
  for (const [typed, why] of [
    ["wrong", "does not know that token"],
    ["“quoted”", "Copy it again"],
  ]) {
    await field.fill(typed);
    await field.press("Enter");
    await shows(page.getByRole("alert"), why);
  }
  await inspect(page, "sign-in");
  await field.fill(` Bearer ${staff.access.token} `);
  await field.press("Enter");
  await shows(page, "sam at acme");
  await page.reload();
  await shows(page, "Nothing waits on you");
  await inspect(page, "inbox-empty");
  await press(page, "Sign out");
  await field.waitFor();
  assert.equal(await page.evaluate("sessionStorage.length + localStorage.length"), 0);
});

test("a link's token leaves the address at once, and displaces a caller only by consent", async () => {
  const { staff, operator } = app.tenant();
  const page = await visit(browser, `${app.server.url}/api/agent/health`);
  const addresses = new Set<string>();
  const inspected = Promise.withResolvers<void>();
  await page.route("**/.well-known/stayline", async (route) => {
    addresses.add(await page.evaluate("location.href"));
    await inspected.promise;
    await route.continue();
  });
  await page.goto(linkFor(staff, "audit"));
  await shows(page, "Signing in…");
  await inspect(page, "loading");
  inspected.resolve();
  await shows(page, "A link signed you in as sam");
  await shows(page, "The audit is for operators");

  const tab = await page.context().newPage();
  await tab.goto(linkFor(operator, "audit"));
  await shows(tab, "This link is for olga");
  await tab.close();

  await page.goto(linkFor(operator, "audit"));
  await shows(page, "This link is for olga");
  await inspect(page, "link");
  await press(page, "Ignore the link");
  await shows(page, "The audit is for operators");
  await page.goto(linkFor(operator, "audit"));
  await press(page, "Use the link");
  await shows(page, "No writes to show");
  assert.deepEqual([...addresses], [`${CONSOLE}#/audit`]);
  await page.goBack();
  assert.doesNotMatch(page.url(), /token/);
});

test("the host's cookie signs in, no link shadows it, and its change and end are noticed", async () => {
  const { staff, operator } = app.tenant();
  const page = await visit(browser, `${app.server.url}/api/agent/health`);
  await giveCookie(page, staff);
  await page.goto(linkFor(operator, "chat"));
  await press(page, "Ignore the link");
  await shows(page, "sam at");
  const field = page.getByRole("textbox", { name: "Message" });
  await field.fill("For my eyes only");
  await page.reload();
  assert.equal(await field.inputValue(), "For my eyes only");

  await giveCookie(page, operator);
  await refocus(page);
  await shows(page, "olga at");
  await follow(page, "Chat");
  assert.equal(await field.inputValue(), "");
  assert.doesNotMatch(await page.evaluate("JSON.stringify(sessionStorage)"), /my eyes/);

  await page.context().clearCookies();
  await refocus(page);
  await shows(page, "Your sign-in has ended.");
  await giveCookie(page, staff);
  await press(page, "Sign in");
  await follow(page, "Connect");
  await shows(page, `curl -N '${app.server.url}/api/agent/submit'`);
  await shows(page, "This agent does not serve MCP.");
});

test("after the cookie changes unseen, nothing is sent or shown as its new owner", async () => {
  const { id, staff, customer } = app.tenant();
  const sue = app.person(id, "sue", ["staff"]);
  await customer(STAFF).call("pay", { cents: 1 });
  await staff.item();
  const page = await visit(browser, `${app.server.url}/api/agent/health`);
  await page.clock.install();
  // A stream that reconnects would notice the change by itself, and a hidden tab has none.
  await page.addInitScript("Object.defineProperty(document, 'hidden', { value: true })");
  let writes = 0;
  page.on("request", (request) => {
    if (request.method() !== "GET") writes++;
  });
  const becomes = (name: string) => shows(page.getByRole("alert"), `now signed in as ${name}`);
  await giveCookie(page, staff);
  await page.goto(`${CONSOLE}#/inbox`);
  await shows(page, "Allow pay?");

  await giveCookie(page, sue);
  await press(page, "Approve");
  await becomes("sue");
  await inspect(page, "cookie-changed");

  await follow(page, "Chat");
  await shows(page, "No messages yet");
  const field = page.getByRole("textbox", { name: "Message" });
  await field.fill("From sue");
  await giveCookie(page, staff);
  await field.press("Enter");
  await becomes("sam");
  await follow(page, "Chat");
  assert.deepEqual([await field.inputValue(), writes], ["", 0]);

  // A second try is a second chance to be someone else.
  await follow(page, "Inbox");
  await page.route(DECISION, async (route) => {
    await giveCookie(page, sue);
    await route.abort();
  });
  await press(page, "Approve");
  await becomes("sue");
  assert.equal(writes, 1);

  await shows(page, "Allow pay?");
  await giveCookie(page, staff);
  await page.clock.fastForward(6000);
  await follow(page, "Chat");
  await becomes("sam");
  await staff.item();
});

test("after a sign-out, nothing carries over to the next person, and staff land on their inbox", async () => {
  const { staff, customer } = app.tenant();
  const { owner, script } = customer();
  script.reply("I am sorry.");
  const page = await visit(browser, linkFor(owner, "chat/my-divorce"));
  await say(page, "A private matter");
  await shows(page, "I am sorry.");
  await page.getByRole("textbox").fill("A private draft");
  await press(page, "Sign out");
  await page.getByLabel("Token").fill(staff.access.token ?? "");
  await press(page, "Sign in");
  await shows(page, "Nothing waits on you");

  const requests = requestsOf(page);
  await follow(page, "Chat");
  await shows(page, "No messages yet");
  assert.equal(await page.getByRole("textbox").inputValue(), "");
  const kept = await page.evaluate("JSON.stringify(sessionStorage)");
  assert.doesNotMatch(
    `${page.url()} ${requests} ${kept} ${await page.content()}`,
    /divorce|private/,
  );
});
