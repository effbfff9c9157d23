// The console's sign-in, Inbox and Audit, for an agent that has a basePath.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page, Route } from "playwright-core";
import { type Person, STAFF, toolCalls, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  follow,
  freeze,
  inspect,
  linkFor,
  press,
  refocus,
  refuseOnce,
  refusePoll,
  say,
  shows,
  startConsoleApp,
  tabTo,
  visit,
} from "../support/console.ts";

const app = await startConsoleApp({ basePath: "/api/agent", limits: { graceMs: 1 } });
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
  // A poll would notice the change by itself, and a hidden tab makes none.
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
  assert.deepEqual([await field.inputValue(), writes], ["", 0]);

  // A second try is a second chance to be someone else.
  await follow(page, "Inbox");
  await page.route("**/inbox/*", async (route) => {
    if (route.request().method() === "GET") return route.continue();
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

test("a hidden tab stops asking, and catches up when it is shown without guessing", async () => {
  const { staff, customer } = app.tenant();
  const page = await visit(browser, `${app.server.url}/api/agent/health`);
  await page.clock.install();
  await page.addInitScript(
    "Object.defineProperty(document, 'hidden', { value: true, writable: true })",
  );
  let asked = 0;
  page.on("request", (request) => {
    if (request.url().includes("/inbox?")) asked++;
  });
  await page.goto(linkFor(staff, "inbox"));
  await shows(page, "Nothing waits on you");
  await page.clock.runFor(60_000);
  await customer(STAFF).call("pay", { cents: 1 });
  const item = await staff.item();
  assert.equal(asked, 1);
  const reveal = "document.hidden = false; document.dispatchEvent(new Event('visibilitychange'))";
  await page.evaluate(reveal);
  await shows(page, "Allow pay?");

  await page.evaluate("document.hidden = true");
  await page.clock.setSystemTime(item.expiresAt + 1000);
  await staff.decide(item, true);
  await staff.listed("/inbox", 0);
  await page.evaluate(reveal);
  await shows(page, "Someone else decided this first, or it expired");
  assert.doesNotMatch(await page.getByRole("article").innerText(), /denied/);
});

test("a request arrives by itself, and is denied with a reason, by keyboard", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer({ ...STAFF, summary: "Pay 90.00 to a supplier" });
  chat.script.reply(toolCalls({ name: "pay", args: { cents: 9000 } }), "Staff will look.", "No.");
  const page = await visit(browser, linkFor(staff, "chat"));
  await tabTo(page.getByRole("link", { name: "Inbox" }));
  await page.keyboard.press("Enter");
  await shows(page, "Nothing waits on you");
  await chat.turn("Pay the lamp maker");

  await tabTo(page.locator("summary", { hasText: "What was said" }));
  await page.keyboard.press("Enter");
  await shows(page, "Pay the lamp maker");
  await tabTo(page.getByLabel("Reason"));
  await page.keyboard.type("We paid last week\n");
  await inspect(page, "inbox");
  await tabTo(page.getByRole("button", { name: "Deny" }));
  await page.keyboard.press("Enter");
  await tabTo(page.getByRole("button", { name: "Dismiss" }));
  await page.keyboard.press("Enter");
  await shows(page, "Nothing waits on you");
  await until(() => /Staff denied this. We paid last week/.test(JSON.stringify(chat.sent)));
  assert.deepEqual(chat.runs, []);
});

test("it says when someone else decided first, and no card moves under the pointer", async () => {
  const { id, staff, customer } = app.tenant();
  const other = app.person(id, "sue", ["staff"]);
  for (const cents of [1, 2, 3]) await customer(STAFF).call("pay", { cents });
  const items = await other.listed("/inbox", 3);
  const page = await visit(browser, `${app.server.url}/api/agent/health`);
  // A timer that was set before the freeze would still fire.
  await freeze(page);
  await page.goto(linkFor(staff, "inbox"));
  const cards = await until(async () => {
    const all = await page.getByRole("article").all();
    return all.length === 3 && all;
  });
  const place = await cards[2].boundingBox();
  await page.clock.runFor(500);
  await refuseOnce(page, "**/inbox/*", 500);
  await press(cards[0], "Approve");
  await shows(cards[0].getByRole("alert"), "Something broke.");
  await refusePoll(page, "**/inbox?*", 429);
  await shows(page.getByRole("alert"), "Too many requests.");
  assert.deepEqual(await cards[2].boundingBox(), place);

  await other.decide(items[0], true);
  await other.listed("/inbox", 2);
  await page.clock.runFor(5000);
  await page.clock.resume();
  // A decision that got a 500 may still have been stored.
  await shows(cards[0], "This is closed, perhaps by your earlier try");
  assert.equal(await page.getByRole("alert").count(), 0);
  assert.deepEqual(await cards[2].boundingBox(), place);

  // With its refreshing held up, the page learns only by trying.
  await page.route("**/inbox?*", () => {});
  for (const [index, approved, ending] of [
    [1, true, "sue decided the same first."],
    [2, false, "Someone else decided this first"],
  ] as const) {
    await other.decide(items[index], approved);
    await press(cards[index], "Approve");
    await shows(cards[index], ending);
  }
  await inspect(page, "inbox-decided");
});

test("of two who approve at once, the second is told who was first", async () => {
  const { id, staff, operator, customer } = app.tenant();
  await customer(STAFF).call("pay", { cents: 1 });
  const people = [staff, app.person(id, "sue", ["staff"])];
  const pages = await Promise.all(people.map((it) => visit(browser, linkFor(it, "inbox"))));
  const held: Route[] = [];
  for (const page of pages) {
    await page.route("**/inbox/*", (route) =>
      route.request().method() === "POST" ? held.push(route) : route.continue(),
    );
    await press(page, "Approve");
    await until(() => held.length > pages.indexOf(page));
  }
  for (const [index, page] of pages.entries()) {
    await held[index].continue();
    const ending = page.getByRole("article").locator(".notice span");
    await shows(ending, index === 0 ? "The call was sent." : "sam decided the same first.");
  }
  assert.equal((await operator.audited("confirmed")).decidedBy, "sam");
});

test("in an outage an approval can be canceled, and ends with its screen or sign-in", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  await chat.call("pay", { cents: 1 });
  await staff.item();
  const page = await visit(browser, linkFor(staff, "inbox"));
  await shows(page, "Allow pay?");
  await freeze(page);
  let tries = 0;
  await page.route("**/inbox/*", (route) => {
    tries++;
    return route.abort();
  });
  async function lookAt(name: string): Promise<void> {
    await page.getByRole("button", { name }).waitFor();
    await page.mouse.move(0, 0);
    await page.clock.runFor(500);
  }
  const ways = [
    async () => {
      await press(page, "Cancel");
      await shows(page.getByRole("alert"), "You canceled that.");
      await press(page, "Back");
    },
    async () => {
      await follow(page, "Connect");
      await follow(page, "Inbox");
    },
    async () => {
      await press(page, "Sign out");
      await page.getByLabel("Token").fill(staff.access.token ?? "");
      await press(page, "Sign in");
    },
  ];
  for (const giveUp of ways) {
    await lookAt("Approve");
    await press(page, "Approve");
    await shows(page, "Approving…");
    await shows(page, "Reconnecting…");
    await giveUp();
    await page.getByText("Reconnecting…").waitFor({ state: "detached" });
    await page.clock.runFor(3000);
  }
  await page.unroute("**/inbox/*");
  await lookAt("Deny");
  await press(page, "Deny");
  await shows(page, "This is denied.");
  assert.deepEqual([tries, chat.runs], [ways.length, []]);
});

test("both kinds of approval show the exact arguments, with nothing invisible", async () => {
  const order = "1001\u202e9\u200b\u00a0\u{e0041}\u2066\ufe0f\u3164\u0085 \\u202e <b>é😀שלום</b>";
  const shown = String.raw`{
  "order": "1001\u202e9\u200b\u00a0\udb40\udc41\u2066\ufe0f\u3164\u0085 \\u202e <b>é😀שלום</b>",
  "cents": 5
}`;
  assert.deepEqual(JSON.parse(shown), { order, cents: 5 });
  const { staff, customer } = app.tenant();
  const chat = customer("caller");
  chat.script.reply(toolCalls({ name: "refund", args: { order, cents: 5 } }));
  const own = await visit(browser, linkFor(chat.owner, "chat"));
  await say(own, "Refund it");
  await customer({ ...STAFF, summary: "Refund\u202e 5" }).call("refund", { order, cents: 5 });
  const inbox = await visit(browser, linkFor(staff, "inbox"));

  for (const page of [own, inbox]) {
    assert.equal(await page.locator(".arguments").innerText(), shown);
    assert.equal(await page.locator(".arguments mark").count(), 2);
    await shows(page, "These arguments hold invisible characters.");
  }
  await inbox.getByRole("heading", { name: /^Refund.*\\u202e.*5$/ }).waitFor();
  await inspect(inbox, "inbox-invisible");
});

test("an operator finds that a write did not happen", async () => {
  const { operator, customer } = app.tenant();
  const chat = customer();
  chat.holdTools();
  await chat.call("hasty_pay", { cents: 1 });
  const page = await visit(browser, linkFor(operator, "inbox"));
  await shows(page, chat.runs[0].idempotencyKey);
  await press(page, "It did not happen");
  await shows(page, "This is settled: it did not happen.");
  assert.equal((await operator.audited("absent")).settlements.at(-1).by, "olga");
});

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
    return page.locator(".audit .gist").allInnerTexts();
  };
  const first = await rows(1);
  await freeze(page);
  await refuseOnce(page, "**/audit?*", 429);
  await press(page, "Older");
  await shows(page.getByRole("alert"), "Too many requests.");
  await press(page, "Try again");
  const second = await rows(2);
  await page.clock.resume();
  const newestFirst = calls.map(({ args }) => JSON.stringify(args)).reverse();
  assert.deepEqual([first, second], [newestFirst.slice(0, 20), newestFirst.slice(20)]);
  await inspect(page, "audit");
  await press(page, "Newer");
  assert.deepEqual(await rows(1), first);
});
