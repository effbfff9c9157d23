// The console's Inbox: approvals and unknown outcomes.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Locator, Page, Route } from "playwright-core";
import { type Person, STAFF, toolCalls, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  DECISION,
  follow,
  freeze,
  inspect,
  isInView,
  linkFor,
  press,
  refuseOnce,
  rowsOf,
  say,
  shows,
  startConsoleApp,
  tabTo,
  visit,
} from "../support/console.ts";

const app = await startConsoleApp({ limits: { graceMs: 1 } });
const browser = await startBrowser();

const inboxOf = (person: Person): Promise<Page> => visit(browser, linkFor(person, "inbox"));
const opened = (page: Page): Locator => page.getByRole("article");

test("a request arrives by itself with its conversation, and is denied with a reason, by keyboard", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer({ ...STAFF, summary: "Pay 90.00 to a supplier" });
  const pay = toolCalls({ name: "pay", args: { cents: 9000 } });
  chat.script.reply("Shall I pay?", pay, "Staff will look.", "I see.", "No.");
  const page = await visit(browser, linkFor(staff, "chat"));
  await tabTo(page.getByRole("link", { name: "Inbox" }));
  await page.keyboard.press("Enter");
  await shows(page, "Nothing waits on you");
  await chat.turn("The lamp maker is unpaid");
  await chat.turn("Yes please");

  await shows(page.getByRole("log"), "The lamp maker is unpaid");
  await tabTo(page.getByLabel("Reason"));
  await page.keyboard.type("We paid last week\n");
  await inspect(page, "inbox");
  await chat.turn("Never mind");
  await tabTo(page.getByRole("button", { name: "Approve" }));
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "the caller has written again: “Never mind”");
  await tabTo(page.getByRole("button", { name: "Back" }));
  await page.keyboard.press("Enter");
  await tabTo(page.getByRole("button", { name: "Deny" }));
  await page.keyboard.press("Enter");
  await page.locator("button:focus", { hasText: "Next" }).waitFor();
  await page.keyboard.press("Enter");
  await shows(page, "Nothing waits on you");
  await until(() => /Staff denied this. We paid last week/.test(JSON.stringify(chat.sent)));
  assert.deepEqual(chat.runs, []);
});

test("a hundred items are counted, searched and worked through, by keyboard and on a phone", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer();
  chat.rule = ({ order }) => ({ ...STAFF, summary: `Refund order ${order}` });
  const refund = (_: unknown, at: number) => ({
    name: "refund",
    args: { order: `A${1000 + at}`, cents: 1 },
  });
  await (await chat.begin(Array.from({ length: 100 }, refund))).all();
  await staff.listed("/inbox", 100);
  const page = await inboxOf(staff);
  const { keyboard } = page;
  const opens = (name: string) => page.getByRole("article", { name, exact: true }).waitFor();
  const reason = page.getByLabel("Reason");
  await shows(page, "100 waiting");
  const titles = await rowsOf(page).locator("> .gist").allInnerTexts();
  await opens(titles[0]);
  await press(page, "Show earlier messages");
  await until(async () => (await page.locator(".call").count()) === 99);
  await keyboard.press("j");
  await opens(titles[1]);
  await reason.fill("Half a rea");
  await rowsOf(page).nth(1).press("ArrowDown");
  await opens(titles[2]);
  assert.equal(await reason.inputValue(), "");
  await keyboard.press("k");
  await opens(titles[1]);
  await page.reload();
  await opens(titles[1]);
  assert.equal(await reason.inputValue(), "Half a rea");

  await page.getByRole("button", { name: "Deny" }).press("Enter");
  await shows(page, "This is denied.");
  await keyboard.press("Enter");
  await opens(titles[2]);
  await shows(page, "99 waiting");
  assert.equal(await rowsOf(page).count(), 99);

  await rowsOf(page).last().click();
  await opens(titles[99]);
  await refuseOnce(page, "**/inbox?*", 429);
  await staff.decide(
    (await staff.list("/inbox")).find((it) => it.summary === titles[0]),
    false,
  );
  await shows(page.getByRole("alert"), "Too many requests.");
  assert(await isInView(page.getByRole("alert")));
  await press(page, "Try again");
  await shows(page, "98 waiting");
  await keyboard.press("/");
  await keyboard.type(titles[50].slice(-5).toLowerCase());
  await shows(page, "1 of 98 waiting");
  await keyboard.press("Enter");
  await opens(titles[50]);

  const phone = await visit(browser, linkFor(staff, "inbox"), "phone");
  await shows(phone, "98 waiting");
  await rowsOf(phone).first().tap();
  await press(phone, "Deny");
  await press(phone, "Next");
  await phone.getByRole("article", { name: titles[3] }).waitFor();
  await until(() => isInView(phone.getByRole("button", { name: "Approve" })));
  await follow(phone, "All items");
  await shows(phone, "97 waiting");
  await inspect(phone, "inbox-hundred");
});

test("an approval says what followed: a payment, a failure, or terms that a deploy changed", async () => {
  const { staff, customer } = app.tenant();
  const chats = [1, 2, 3, 4].map(() => customer(STAFF));
  chats[1].act = () => ({ refuse: "The card is closed." });
  const slow = chats[2].holdTools({ refuse: "The bank said no." });
  for (const [cents, chat] of chats.entries()) await chat.call("pay", { cents });
  await staff.listed("/inbox", 4);
  const page = await inboxOf(staff);
  async function approve(tone: string, words: string): Promise<void> {
    await page.getByRole("button", { name: "Approve" }).press("Enter");
    await shows(opened(page).locator(`.notice.${tone}`), words);
  }
  await approve("good", "This is approved, and the call succeeded.");
  await press(page, "Next");
  await approve("bad", "You approved, but the call failed. The card is closed.");
  await inspect(page, "inbox-failed");
  await press(page, "Next");

  // This one fails after its approver has moved on.
  await approve("live", "The call was sent.");
  await press(page, "Next");
  await shows(page.locator(".arguments"), '"cents": 3');
  slow.release();
  await rowsOf(page).filter({ hasText: "Went wrong" }).click();
  await shows(opened(page), "The bank said no.");
  await press(page, "Next");

  await app.deploy({ payVersion: "2" });
  await approve("warn", "The terms changed, so your approval does not count.");
  assert.deepEqual(
    chats.map(({ runs }) => runs.length),
    [1, 1, 1, 0],
  );
});

test("it says when someone else decided first, and no notice moves the buttons", async () => {
  const { id, staff, customer } = app.tenant();
  const other = app.person(id, "sue", ["staff"]);
  for (const cents of [1, 2, 3, 4]) await customer(STAFF).call("pay", { cents });
  const items = (await other.listed("/inbox", 4)).sort((a, b) => a.createdAt - b.createdAt);
  const page = await inboxOf(staff);
  const deny = page.locator("button", { hasText: "Deny" });
  const placeOfDeny = () => deny.evaluate((it) => it.getBoundingClientRect().toJSON());
  const place = await placeOfDeny();
  await refuseOnce(page, DECISION, 500);
  await press(page, "Approve");
  await shows(page.getByRole("alert"), "Something broke.");
  assert.deepEqual(await placeOfDeny(), place);

  await other.decide(items[0], true);
  // A decision that got a 500 may still have been stored.
  await shows(page, "This is closed, perhaps by your earlier try");
  assert.equal(await page.getByRole("alert").count(), 0);
  assert.deepEqual(await placeOfDeny(), place);

  await press(page, "Next");
  await shows(page.getByRole("log"), '"cents":2');
  await other.decide(items[1], true);
  await shows(page, "Someone else decided this first, or it expired");
  await shows(page, "2 waiting");

  // With its list held up, the page learns only by trying.
  await page.route("**/inbox?*", () => {});
  for (const [index, approved, ending] of [
    [2, true, "sue decided the same first."],
    [3, false, "Someone else decided this first"],
  ] as const) {
    await page.goto(`${app.server.url}/console/#/inbox/${items[index].id}`);
    await shows(page.getByRole("log"), `"cents":${index + 1}`);
    await other.decide(items[index], approved);
    await press(page, "Approve");
    await shows(opened(page), ending);
  }
  await inspect(page, "inbox-decided");
});

test("of two who approve at once, the second is told who was first", async () => {
  const { id, staff, operator, customer } = app.tenant();
  await customer(STAFF).call("pay", { cents: 1 });
  const people = [staff, app.person(id, "sue", ["staff"])];
  const pages = await Promise.all(people.map(inboxOf));
  const held: Route[] = [];
  for (const page of pages) {
    await page.route(DECISION, (route) => held.push(route));
    await press(page, "Approve");
    await until(() => held.length > pages.indexOf(page));
  }
  for (const [index, page] of pages.entries()) {
    await held[index].continue();
    const ending = opened(page).locator(".notice span");
    await shows(ending, index === 0 ? "the call succeeded." : "sam decided the same first.");
  }
  assert.equal((await operator.audited("confirmed")).decidedBy, "sam");
});

test("in an outage an approval can be canceled, and ends with its screen or sign-in", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  await chat.call("pay", { cents: 1 });
  const { id } = await staff.item();
  const page = await inboxOf(staff);
  await opened(page).waitFor();
  await freeze(page);
  let tries = 0;
  await page.route(DECISION, (route) => {
    tries++;
    return route.abort();
  });
  async function lookAt(name: string): Promise<void> {
    await page.goto(`${app.server.url}/console/#/inbox/${id}`);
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
    },
    async () => {
      await press(page, "Sign out");
      await page.getByLabel("Token").fill(staff.access.token ?? "");
      await press(page, "Sign in");
      await shows(page, "1 waiting");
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
  await page.unroute(DECISION);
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
  const inbox = await inboxOf(staff);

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
  const page = await inboxOf(operator);
  await shows(page, chat.runs[0].idempotencyKey);
  await press(page, "It did not happen");
  await shows(page, "This is settled: it did not happen.");
  assert.equal((await operator.audited("absent")).settlements.at(-1).by, "olga");
});
