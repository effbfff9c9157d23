// Previews, steps, edits and limits, as a customer, staff and an operator see them.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { DAY, paid, payOut, payout } from "../money/fixture.ts";
import { type Chat, type Person, STAFF, toolCalls, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import { inspect, linkFor, press, say, shows, startConsoleApp, visit } from "../support/console.ts";

const app = await startConsoleApp({ moreTools: true, limits: { graceMs: 1 } });
const browser = await startBrowser();

/** Gives the chat's payouts a preview, whose facts the test may change. */
function previewed(chat: Chat): Record<string, string> {
  const facts = { Balance: "$80.00", To: "Visa ending 4242" };
  chat.preview = ({ cents }) => ({ title: `Pay out ${cents}`, facts });
  return facts;
}

/** Asks in the console for a payout. */
async function ask(chat: Chat, cents: number): Promise<Page> {
  chat.script.reply(toolCalls(payout(cents)));
  chat.script.otherwise(() => "Noted.");
  const page = await visit(browser, linkFor(chat.owner, "chat"));
  await say(page, "Pay me");
  return page;
}

const inboxOf = (person: Person) => visit(browser, linkFor(person, "inbox"));
const prompt = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const item = (page: Page, name: string) => page.getByRole("article", { name, exact: true });
const changes = (card: Locator) => card.locator(".changes li").allInnerTexts();

test("a customer reads the preview first, and is shown a fact that has changed", async () => {
  const chat = app.tenant().customer("caller");
  const facts = previewed(chat);
  const page = await ask(chat, 500);
  const card = prompt(page, "Pay out 500");
  assert.match(await card.innerText(), /Balance\s+\$80.00\s+To\s+Visa ending 4242/);
  assert.doesNotMatch(await card.innerText(), /cents/);
  await inspect(page, "prompt-preview");
  await card.getByText("Exact arguments").click();
  assert.deepEqual(JSON.parse(await card.locator("pre").innerText()), payout(500).args);

  facts.To = "Visa ending 1111";
  await press(card, "Approve");
  await shows(card, "The terms have changed");
  assert.deepEqual(await changes(card), ["To: Visa ending 4242 → Visa ending 1111"]);
  assert.deepEqual(paid(chat), []);
  await press(card, "Approve");
  await shows(page, "Noted.");
  assert.deepEqual(paid(chat), [500]);
});

test("a customer's edit stays a number, and a refusal loses nothing", async () => {
  const chat = app.tenant().customer("caller");
  chat.rule = ({ cents }) => (cents > 900 ? { deny: "That is more than was paid." } : "caller");
  const page = await ask(chat, 500);
  const card = prompt(page, "Pay out 500");
  const field = card.getByLabel("cents");
  await press(card, "Edit");
  assert(await field.evaluate((it) => it.matches(":focus")));
  for (const typed of ["", "1,5", "0x10", "9007199254740993"]) {
    await field.fill(typed);
    await shows(card, /Enter a number|too large/);
    assert(await card.getByRole("button", { name: "Approve as edited" }).isDisabled(), typed);
  }
  await field.fill("901");
  await press(card, "Approve as edited");
  await shows(card.getByRole("alert"), "That is more than was paid.");
  assert.equal(await field.inputValue(), "901");
  await inspect(page, "prompt-refused");

  await field.fill(" 300 ");
  await press(card, "Approve as edited");
  await shows(page, 'You edited the call: {"cents":300}. This is approved. The call was sent.');
  await shows(page, "Noted.");
  await shows(page, 'Edited: {"cents":300}');
  assert.deepEqual(paid(chat), [300]);
  // A message of its own after the result would read as a new request.
  const { role, content } = chat.sent.at(-1);
  assert.equal(role, "tool");
  assert.match(content, /^<note>An approver changed .*: \{"cents":300\}<\/note>\n\S/);
  await inspect(page, "prompt-edited");
});

test("staff edit, the customer is asked again after the turn, and the audit has each step", async () => {
  const { id, staff, operator, customer } = app.tenant();
  const chat = customer(["caller", { ...STAFF, count: 2 }], [], "ann");
  previewed(chat);
  const own = await ask(chat, 9000);
  await press(own, "Approve");
  await shows(own, "Noted.");
  await shows(own, "This waits on staff");

  const inbox = await inboxOf(staff);
  const first = item(inbox, "Pay out 9000");
  await shows(first, "Step 2 of 2 needs 2 more approvals. Approved by ann.");
  await press(first, "Edit");
  await first.getByLabel("cents").fill("2000000");
  await first.getByLabel("Reason").fill("Less shipping");
  await press(first, "Approve as edited");
  await shows(first.getByRole("alert"), /cents/);
  assert.equal(await first.getByLabel("cents").inputValue(), "2000000");
  await inspect(inbox, "inbox-refused");
  await first.getByLabel("cents").fill("7500");
  await inspect(inbox, "inbox-editing");
  await press(first, "Approve as edited");
  await shows(first, "Your approval counts for the new terms");

  const again = prompt(own, "Pay out 7500");
  await again.waitFor();
  const changed = ["Pay out 9000 → Pay out 7500", "cents: 9000 → 7500"];
  assert.deepEqual(await changes(again), changed);
  assert.equal(await own.getByText("This waits on staff").count(), 0);
  await inspect(own, "prompt-again");
  await press(again, "Approve");

  const sue = app.person(id, "sue", ["staff"]);
  const { id: itemId, preparedHash, progress } = await sue.item();
  assert.deepEqual(progress.approvedBy, ["ann", "sam"]);
  assert.deepEqual(paid(chat), []);
  await app.as(sue.caller).decide(itemId, { preparedHash, approved: true });
  await shows(own.locator(".call"), "Confirmed");
  assert.deepEqual(paid(chat), [7500]);
  await inspect(own, "chat-edited");

  await operator.audited("confirmed");
  const audit = await visit(browser, linkFor(operator, "audit"));
  await audit.locator("summary", { hasText: "Pay out 7500" }).click();
  const lines = await audit.locator(".history > li > div").allInnerTexts();
  assert.deepEqual(
    lines.map((line) =>
      line
        .replace(/ · terms \w{8}/, "")
        .replace(/\s+/g, " ")
        .trim(),
    ),
    [
      "Asked for by ann",
      "Approved by ann as the caller · via http",
      `Edited by sam Less shipping as staff · via http ${changed.join(" ")}`,
      "Approved by ann as the caller · via http",
      "Approved by sue as staff · via host",
      "Sent",
      "Confirmed",
    ],
  );
  await inspect(audit, "audit-steps");
});

test("an item shows its escalation and its quota, and each decision says what came of it", async () => {
  const { id, staff, customer } = app.tenant();
  const escalate = { afterMs: 1, role: "manager" };
  const chat = customer({ ...STAFF, count: 2, escalate });
  const facts = previewed(chat);
  chat.quotas = ({ cents }) => [
    { key: "payouts", amount: cents, max: 1000, windowMs: DAY, over: STAFF },
  ];
  await payOut(chat, 1500);
  const [sam, max] = await Promise.all([staff, app.person(id, "max", ["manager"])].map(inboxOf));
  const card = (page: Page) => item(page, "Pay out 1500");
  await shows(card(max), "Escalated to manager");
  await shows(card(max), /quota payouts. It adds 1,500 to the 0 used.*1,000 in 24 hours/);

  await press(card(sam), "Approve");
  await shows(card(sam), "Your approval counts. The call needs someone else's too.");
  await shows(card(max), "needs one more approval. Approved by sam.");
  await inspect(max, "inbox-steps");

  facts.Balance = "$20.00";
  await press(card(max), "Approve");
  await shows(max, "The terms changed, so your approval does not count.");
  await shows(sam, "1 waiting");
  await press(sam, "Next");
  await shows(card(sam), "The terms have changed");
  assert.deepEqual(await changes(card(sam)), ["Balance: $80.00 → $20.00"]);
  await inspect(sam, "inbox-changed");
  assert.deepEqual(paid(chat), []);
});

test("a discarded edit is not sent, and a quota that filled meanwhile is not called a success", async () => {
  const { staff, customer } = app.tenant();
  const chats = [customer(STAFF), customer(STAFF)];
  for (const [index, chat] of chats.entries()) {
    chat.quotas = () => [{ key: "payouts", amount: 1, max: 1, windowMs: DAY }];
    await payOut(chat, index + 1, `${index}`);
  }
  const page = await inboxOf(staff);
  const [first, second] = [item(page, "Pay out 1"), item(page, "Pay out 2")];
  await press(first, "Edit");
  await first.getByLabel("cents").fill("99");
  await press(first, "Discard edits");
  await press(first, "Approve");
  await shows(first, "the call succeeded.");
  await press(first, "Next");
  await press(second, "Approve");
  await shows(second, /the call never ran.*it would pass a limit/);
  assert.deepEqual(chats.map(paid), [[1], []]);
});

test("each edited argument keeps its type, and only those that differ are sent", async () => {
  const { staff, customer } = app.tenant();
  await payOut(customer(STAFF), 5);
  // The fixture's tool has only a number to edit.
  const toolArgs = { cents: 5, order: "1001", note: "a\r\nb", urgent: false, tags: ["a"] };
  const editable = [...Object.keys(toolArgs), "by"];
  const json = { ...(await staff.item()), toolArgs, editable, messages: [] };
  const page = await visit(browser, `${app.server.url}/health`);
  await page.route("**/inbox/*?*", (route) => route.fulfill({ json }));
  await page.goto(linkFor(staff, "inbox"));
  await press(page, "Edit");
  const field = (name: string) => page.getByLabel(name, { exact: true });
  await field("cents").fill("5.0");
  await field("order").fill("10\u200b02");
  await shows(page, String.raw`"1001" → "10\u200b02"`);
  await field("urgent").check();
  await field("tags").fill('["a", "b"');
  await shows(page, "Enter JSON");
  await inspect(page, "inbox-fields");
  await field("tags").fill('["a", "b"]');
  const sent = page.waitForRequest((request) => request.method() === "POST");
  await press(page, "Approve as edited");
  const input = { order: "10\u200b02", urgent: true, tags: ["a", "b"] };
  assert.deepEqual((await sent).postDataJSON().input, input);
});

test("a preview is text, with nothing invisible, and cannot fold away arguments that hide some", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  const facts = { "To\u200b": "<img src=x>\u202e", Long: "w".repeat(300) };
  chat.preview = () => ({ title: "<b>Pay</b>\u202e", facts });
  await payOut(chat, 5, "10\u200b01");
  const page = await inboxOf(staff);
  await shows(page, "These arguments hold invisible characters.");
  facts["To\u200b"] = "<img src=y>\u2066";
  await press(page, "Approve");
  await shows(page, "your approval does not count");
  await shows(page, "1 waiting");
  await press(page, "Next");
  const card = page.getByRole("article");
  await shows(card, "The terms have changed");
  assert.equal(await card.getByRole("heading").innerText(), String.raw`<b>Pay</b>\u202e`);
  assert.deepEqual(await changes(card), [
    String.raw`To\u200b: <img src=x>\u202e → <img src=y>\u2066`,
  ]);
  assert.deepEqual(await card.locator(".preview mark").allInnerTexts(), ["\\u200b", "\\u2066"]);
  await inspect(page, "inbox-hostile");
});

test("the audit tells each way of never running from a denial", async () => {
  const { staff, operator, customer } = app.tenant();
  await payOut(customer({ ...STAFF, expiresMs: 1 }), 1, "a");
  await payOut(customer("caller"), 2, "b");
  await operator.listed("/audit", 2);
  await payOut(customer(STAFF), 3, "c");
  await payOut(customer(), 4, "c");
  await staff.decide(await staff.item(), false);

  const unstable = customer("caller");
  unstable.preview = ({ cents }) => ({ title: `Pay out ${cents}`, facts: { At: Math.random() } });
  const stream = await unstable.begin([payout(5, "d")], { receivePrompts: true });
  await until(async () => {
    for (const { event } of await unstable.prompts())
      await unstable.answer(event.id, { result: true });
    return !(await unstable.executing());
  });
  await stream.all();

  const limited = customer();
  limited.quotas = () => [{ key: "payouts", amount: 2, max: 1, windowMs: DAY }];
  await shows((await ask(limited, 6)).locator(".call .why"), "it would pass a limit");

  await until(
    async () => (await operator.list("/audit")).filter((it) => it.rejection).length === 6,
  );
  const page = await visit(browser, linkFor(operator, "audit"));
  await shows(page.locator(".audit"), "Over quota");
  const badges = await page.locator(".audit .badge").allInnerTexts();
  assert.deepEqual(badges.reverse(), [
    "Expired",
    "Withdrawn",
    "Denied",
    "Held",
    "Void",
    "Over quota",
  ]);
  for (const name of ["Expired", "Over quota"])
    await page.locator("summary", { hasText: name }).click();
  await shows(page, "Expired while it waited on staff");
  await shows(page, "Would exceed the quota payouts");
  await inspect(page, "audit-rejections");
});
