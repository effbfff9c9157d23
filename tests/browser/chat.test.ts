// The console's Chat and Task screens.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  type Chat,
  hang,
  hold,
  httpError,
  reasoning,
  STAFF,
  toolCalls,
  until,
  usage,
} from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  agree,
  assertIdle,
  follow,
  freeze,
  inspect,
  linkFor,
  press,
  refuseOnce,
  say,
  shows,
  startConsoleApp,
  tabTo,
  visit,
} from "../support/console.ts";

const app = await startConsoleApp({ limits: { queue: 2 } });
const browser = await startBrowser();

const open = (chat: Chat): Promise<Page> =>
  visit(browser, linkFor(chat.owner, `chat/${chat.script.id}`));
const replies = async (page: Page): Promise<string[]> =>
  (await page.locator(".markdown").allInnerTexts()).map((text) => text.trim());
const idle = (page: Page): Promise<void> => page.getByRole("button", { name: "Send" }).waitFor();

test("a turn is streamed as Markdown, with its tool calls, all by keyboard", async () => {
  const chat = app.tenant().customer("caller");
  const answer = `## Refunded\nThe money is **on its way**, as \`re_81\`. See [our policy](https://shop.example/refunds).

| Item | Amount |\n|---|--:|\n| Desk lamp | $42.00 |\n\n1. Pack it up\n2. Post it &amp; relax`;
  chat.act = ({ tool }) => ({ result: tool === "look" ? { item: "Desk lamp" } : "re_81" });
  chat.script.reply(
    ["Let me look.", toolCalls({ name: "look", args: { order: "1001" } })],
    toolCalls({ name: "ask_user", args: { question: "Why?", options: ["Broken", "Too late"] } }),
    toolCalls({ name: "refund", args: { order: "1001", cents: 4200 } }),
    [answer, usage({ prompt: 31_000, completion: 1000 })],
  );
  const page = await open(chat);
  const { keyboard } = page;
  await shows(page, "No messages yet");
  await inspect(page, "chat-empty");

  await tabTo(page.getByRole("textbox", { name: "Message" }));
  await keyboard.type("Please refund order 1001");
  await keyboard.press("Enter");
  await tabTo(page.getByRole("radio", { name: "Broken" }));
  await keyboard.press("ArrowDown");
  await inspect(page, "chat-ask");
  await keyboard.press("Enter");
  await tabTo(page.getByRole("button", { name: "Approve" }));
  await inspect(page, "chat-approval");
  assert.equal(chat.sent.at(-1).content, "Too late");
  assert.equal(chat.runs.length, 1);
  await keyboard.press("Enter");

  await shows(page, "25% of context");
  await idle(page);
  assert.equal((await replies(page)).length, 2);
  await page.getByRole("cell", { name: "$42.00" }).waitFor();
  await shows(page.getByRole("listitem"), "Post it & relax");
  await tabTo(page.locator("summary").first());
  await keyboard.press("Enter");
  await shows(page.locator("pre"), '{"item":"Desk lamp"}');
  await inspect(page, "chat");
});

test("a reload, and then a restart, resume in place with no gap and no repeat", async () => {
  const [thought, first, second] = [hold(), hold(), hold()];
  const chat = app.chat(
    ["Looking.", toolCalls({ name: "look", args: { order: "1" } })],
    [reasoning("Hm."), thought, "One two", first, " three", second],
    "Begun again.",
  );
  const page = await open(chat);
  await say(page, "Count");
  await shows(page, "Thinking…");
  thought.release();
  await shows(page, "One two");
  await page.getByRole("textbox").fill("Half a thought");
  await page.reload();
  await shows(page, "One two");
  first.release();
  await shows(page, "One two three");
  assert.deepEqual(await replies(page), ["Looking.", "One two three"]);
  assert.equal(await page.getByRole("textbox").inputValue(), "Half a thought");

  await app.server.kill();
  await shows(page, "Connection lost. Reconnecting…");
  await inspect(page, "chat-reconnecting");
  await app.server.restart();
  await shows(page.getByRole("log"), "Begun again.");
  await idle(page);
  assert.deepEqual(await replies(page), ["Looking.", "Begun again."]);
  await page.getByText("Reconnecting…").waitFor({ state: "detached" });

  await follow(page, "Timeline");
  await shows(page, "Completed");
  assert.deepEqual(await page.locator(".timeline b").allInnerTexts(), [
    "Model call 1",
    "Ran look",
    "Model call 2",
    "The server restarted",
    "Model call 3",
  ]);
  await inspect(page, "task-restarted");
});

test("messages queue from any tab, are withdrawn, and run when the turn is stopped", async () => {
  const chat = app.chat(["So far", hang()], "The next.", "The last.");
  const page = await open(chat);
  await shows(page, "No messages yet");
  // This tab hears nothing of the turn before it sends.
  const tab = await page.context().newPage();
  const deaf = Promise.withResolvers<void>();
  await tab.route("**/events?*", (route) => deaf.promise.then(() => route.continue()));
  await tab.goto(linkFor(chat.owner, `chat/${chat.script.id}`));
  await shows(tab, "No messages yet");
  await say(page, "First");
  await shows(page, "So far");
  await say(tab, "Mistake");
  await shows(tab, "Next: Mistake");
  deaf.resolve();
  await shows(tab, "So far");
  await say(tab, "Another");
  await shows(tab, "Then: Another");
  await say(tab, "One too many");
  await shows(tab.getByRole("alert"), "Too many messages are waiting.");
  assert.equal(await tab.getByRole("textbox").inputValue(), "One too many");
  await inspect(tab, "chat-queued");
  await press(tab, "Withdraw all");
  await tab.getByText("Next:").waitFor({ state: "detached" });
  await tab.getByRole("alert").waitFor({ state: "detached" });

  await say(page, "Second");
  await shows(page, "Next: Second");
  await say(page, "Third");
  await shows(page, "Then: Third");
  await press(page, "Stop");
  for (const each of [page, tab]) {
    await shows(each.getByRole("log"), "The last.");
    await idle(each);
    await until(async () => (await replies(each)).length === 3);
    assert.deepEqual(await replies(each), ["So far", "The next.", "The last."]);
    await shows(each, "Stopped before the end");
    assert.equal(await each.getByText("Next:").count(), 0);
  }
});

test("news of a refund comes however long ago it was asked for, and an idle page asks nothing", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  await chat.call("refund", { order: "1002", cents: 12_000 });
  for (let asked = 0; asked < 26; asked++) await chat.turn("Any news?");
  const page = await visit(browser, `${app.server.url}/health`);
  await page.clock.install();
  await page.goto(linkFor(chat.owner, "chat"));
  await page.getByRole("meter").waitFor();
  assert.equal(await page.locator(".call").count(), 0);
  await assertIdle(page);

  chat.script.reply("Your refund is on its way.");
  await staff.decide(await staff.item(), true);
  await shows(page.getByRole("log"), "Your refund is on its way.");
  await shows(page.locator(".late"), "Confirmed");
});

test("a refund that waits for staff is withdrawn by Stop or by its button, and says so", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  const refund = (order: string) => toolCalls({ name: "refund", args: { order, cents: 1 } });
  chat.script.reply(refund("A"), ["Staff will", hang()], refund("B"), "Staff will look.");
  const page = await open(chat);
  const why = "You withdrew this, or stopped the answer that asked for it.";
  await say(page, "Refund A");
  await shows(page, "Staff will");
  await press(page, "Stop");
  await shows(page.locator(".call"), why);

  await say(page, "Refund B");
  await shows(page, "Staff will look.");
  await staff.item();
  await inspect(page, "chat-withdraw");
  agree(page);
  await press(page.locator(".call").last(), "Withdraw");
  await shows(page.locator(".call").last(), why);
  await staff.listed("/inbox", 0);
  await page.reload();
  await shows(page, why);
  assert.deepEqual(await page.locator(".call .badge").allInnerTexts(), ["Withdrawn", "Withdrawn"]);
  assert.deepEqual([chat.runs, await page.getByRole("alert").count()], [[], 0]);
});

test("a tool that is always allowed is shown, and asks again once that is revoked", async () => {
  const chat = app.tenant().customer("caller");
  const pay = toolCalls({ name: "pay", args: { cents: 1 } });
  chat.script.reply(pay, "Paid.", pay);
  const page = await open(chat);
  const grant = page.getByText("pay is always allowed in this session.");
  await say(page, "Pay");
  await press(page, "Always allow in this session");
  await Promise.all([grant.waitFor(), shows(page.getByRole("log"), "Paid.")]);
  await page.reload();
  await grant.waitFor();
  await inspect(page, "chat-grant");
  await press(page, "Revoke pay");
  await grant.waitFor({ state: "detached" });
  await say(page, "Again");
  await shows(page, "Allow pay?");
  await shows(page.getByRole("navigation", { name: "Sessions" }), "Waits on you");
  assert.equal(chat.runs.length, 1);
});

test("a failed turn says why and what to do, and still says so after a reload", async () => {
  const look = toolCalls({ name: "look", args: { order: "1" } });
  const page = await open(app.chat(httpError(401), look, httpError(401)));
  await say(page, "Hello");
  await shows(page.getByRole("alert"), /credentials.*Send another/);
  await inspect(page, "chat-failed");
  await page.reload();
  await shows(page.getByRole("alert"), /credentials.*Send another/);
  await say(page, "Look");
  await shows(page.getByRole("alert"), "credentials");
  await page.reload();
  await shows(page.getByRole("alert"), /credentials.*Send another/);

  await freeze(page);
  await refuseOnce(page, "**/executing", 500);
  await page.reload();
  await press(page, "Try again");
  await page.getByText("Something broke.").waitFor({ state: "detached" });
  await follow(page, "see what happened");
  await shows(page, "The model's provider refused the agent's credentials.");
});

test("commands are offered and run, and sessions are titled, renamed, ordered and deleted", async () => {
  const chat = app.chat("A file.", "Hm.", "Hm.", "Hm.", "Hm.", ["Hello", hang()]);
  const page = await open(chat);
  await page.getByRole("textbox").fill("/");
  await shows(page, "List the commands");
  await inspect(page, "chat-commands");
  await page.getByRole("button", { name: "Say it back" }).click();
  await page.keyboard.type("two words\n");
  await shows(page.getByRole("status"), "two words");
  await say(page, "/nonsense");
  await shows(page.getByRole("alert"), "Unknown command: nonsense");
  await say(page, "/etc/hosts is what?");
  await shows(page, "A file.");

  const list = page.getByRole("navigation", { name: "Sessions" });
  const titles = () => list.locator("a > .gist").allInnerTexts();
  const lists = (...wanted: string[]) => until(async () => `${await titles()}` === `${wanted}`);
  for (const first of ["Lamp", "Chair", "Desk", "Sofa"]) {
    await press(page, "New session");
    await shows(page, "No messages yet");
    await say(page, first);
    await shows(page.getByRole("log"), "Hm.");
  }
  await lists("Sofa", "Desk", "Chair", "Lamp", "/etc/hosts is what?");
  await press(page, "Rename");
  await page.keyboard.type("<b>Couch</b>");
  await inspect(page, "chat-rename");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "<b>Couch</b>" }).waitFor();

  await list.getByRole("link", { name: "Chair" }).click();
  await page.getByRole("heading", { name: "Chair" }).waitFor();
  await say(page, "Hi");
  await shows(page, "Hello");
  await lists("Chair", "<b>Couch</b>", "Desk", "Lamp", "/etc/hosts is what?");
  agree(page);
  await press(page, "Delete");
  await page.getByRole("heading", { name: "Couch" }).waitFor();
  const left = ["<b>Couch</b>", "Desk", "Lamp", "/etc/hosts is what?"];
  assert.deepEqual(await titles(), left);
  await chat.owner.listed("/sessions", 4);
  await page.reload();
  await lists(...left);

  await page.setViewportSize({ width: 360, height: 740 });
  await press(page, "Sessions");
  await inspect(page, "chat-sessions");
  await list.getByRole("link", { name: "/etc/hosts" }).click();
  await shows(page, "A file.");
  await follow(page, "Timeline");
  await follow(page, "Chat");
  await shows(page, "A file.");
});

test("an ask with several choices, and a masked one, take only answers that fit", async () => {
  const chat = app.chat(toolCalls({ name: "look", args: { order: "1" } }), "Thanks.");
  const options = ["a", "b", "c"].map((value) => ({ value, label: `Size ${value}` }));
  const asks = {
    sizes: { title: "Which sizes?", options, minSelect: 2 },
    pin: { title: "Your PIN?", masked: true },
  };
  chat.act = ({ answers }) => (answers.pin ? { result: "ok" } : { asks });
  const page = await open(chat);
  await say(page, "Go");
  const [sizes, pin] = ["Which sizes?", "Your PIN?"].map((name) =>
    page.getByRole("region", { name }),
  );
  for (const [name, isFit] of [
    ["a", false],
    ["c", true],
    ["b", false],
  ] as const) {
    await sizes.getByLabel(`Size ${name}`).check();
    assert.equal(await sizes.getByRole("button", { name: "Answer" }).isEnabled(), isFit);
  }
  await sizes.getByLabel("Size b").uncheck();

  // The first answer is acknowledged while the second is being typed.
  const typing = Promise.withResolvers<void>();
  await page.route("**/prompts/*", (route) => typing.promise.then(() => route.continue()));
  await press(sizes, "Answer");
  await pin.locator("[type=password]").pressSequentially("12");
  const answered = page.waitForResponse("**/prompts/*");
  typing.resolve();
  await Promise.all([answered, sizes.waitFor({ state: "detached" })]);
  await page.keyboard.type("34");
  assert.equal(await page.getByRole("textbox", { name: "Message" }).inputValue(), "");
  await press(pin, "Answer");
  await shows(page, "Thanks.");
  await page.locator("textarea:focus").waitFor();
  assert.deepEqual(chat.runs[1].answers, {
    sizes: { type: "answer", values: ["a", "c"] },
    pin: { type: "answer", values: [], text: "1234" },
  });
});

test("no click meant for one call approves another that takes its place", async () => {
  const chat = app.tenant().customer("caller");
  const pay = (cents: number) => ({ name: "pay", args: { cents } });
  chat.script.reply(toolCalls(pay(1), pay(2)), toolCalls(pay(3)), "Done.");
  const page = await open(chat);
  await say(page, "Pay thrice");
  const card = (cents: number) => page.locator(".prompt", { hasText: `"cents": ${cents}` });
  const approve = (cents: number) => card(cents).getByRole("button", { name: "Approve" });
  async function clickAtOnce(cents: number, clickCount = 1): Promise<void> {
    await approve(cents).hover({ force: true });
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
  }
  await approve(1).hover();
  await freeze(page);

  // A longer message shrinks the thread, and the cards move up.
  const field = page.getByRole("textbox");
  await page.setViewportSize({ width: 1100, height: 500 });
  await field.fill("\n\n\n");
  await clickAtOnce(2);
  await page.clock.runFor(500);
  await press(card(2), "Deny");
  await card(2).waitFor({ state: "detached" });
  await clickAtOnce(1);
  await page.clock.runFor(500);
  await press(card(1), "Deny");
  await clickAtOnce(3);
  await page.clock.runFor(1000);
  await clickAtOnce(3, 2);
  await press(card(3), "Deny");
  await page.clock.resume();
  await shows(page, "Done.");
  assert.deepEqual(chat.runs, []);
});

test("a late outcome goes to its own call, and a turn that fails after it says so", async () => {
  const { operator, customer } = app.tenant();
  const chat = customer();
  chat.act = () => ({ crash: "no answer" });
  const refund = (order: string) =>
    toolCalls({ name: "refund", args: { order, cents: 1 }, id: "call_0" });
  chat.script.reply(refund("A"), refund("B"), httpError(401));
  await chat.run("Refund both");
  const second = (await operator.listed("/inbox", 2)).find((it) => it.toolArgs.order === "B");
  await operator.post(`/inbox/${second.id}`, { outcome: "confirmed" });
  const page = await open(chat);
  await shows(page.locator(".late"), "Confirmed");
  assert.deepEqual(await page.locator(".call .badge").allInnerTexts(), ["Unknown", "Confirmed"]);
  await shows(page.getByRole("alert"), /provider.*Send another/);
});

test("a waiting task shows its approval, times and tokens, and can be canceled", async () => {
  const chat = app.tenant().customer(STAFF);
  chat.script.reply(
    [toolCalls({ name: "pay", args: { cents: 1 } }), usage({ prompt: 1200, completion: 30 })],
    ["Staff will look.", usage({ prompt: 1300, completion: 4 })],
  );
  const { taskId } = await chat.submit("Pay", { detach: true });
  const page = await visit(browser, linkFor(chat.owner, "task/task_none"));
  await shows(page, "You have no such task");
  await inspect(page, "task-none");
  await page.getByLabel("Task id").fill(` ${taskId} `);
  await press(page, "Open");
  await shows(page, "Awaiting approval");
  assert.match(
    await page.getByRole("main").innerText(),
    /Tokens in\s+2,500\s+Tokens out\s+34.*1,200 tokens in, 30 out\s+[\d.]+ m?s\s+Asked a person about pay\s+Waiting/s,
  );
  await inspect(page, "task-waiting");
  agree(page);
  await press(page, "Cancel task");
  await shows(page.locator(".figures"), "Canceled");
  assert.equal(await chat.owner.state(taskId), "canceled");
});

test("a timeline has a row for each wait, adds up, and says why a call failed", async () => {
  const first = hold();
  const look = toolCalls({ name: "look", args: { order: "1" } });
  const chat = app.chat(["One", first], httpError(429, {}, { "retry-after": "1" }), look, "Sorry.");
  chat.act = () => ({ refuse: "The card is closed." });
  const page = await open(chat);
  await say(page, "First");
  await shows(page, "One");
  await say(page, "Second");
  await shows(page, "Next: Second");
  first.release();
  await shows(page.getByRole("log"), "Sorry.");
  await shows(page.locator(".call .why"), "The card is closed.");

  await follow(page, "Timeline");
  await shows(page, "Ended, with 1 failed call");
  await shows(page.locator("li", { hasText: "Ran look" }), "The card is closed.");
  await shows(page, "The model's provider had too many requests.");
  assert.deepEqual(await page.locator(".timeline b").allInnerTexts(), [
    "Waited in the queue",
    "Model call 1",
    "Waited to try again",
    "Model call 2",
    "Ran look",
    "Model call 3",
  ]);
  const [total, ...rows] = await page
    .locator("data")
    .evaluateAll((all) => all.map(({ value }) => Number(value)));
  const { taskId } = (await chat.messages()).at(-1);
  const { createdAt, updatedAt } = (await chat.owner.get(`/tasks/${taskId}`)).body;
  const sum = rows.reduce((sum, ms) => sum + ms);
  assert.deepEqual([total, sum], [updatedAt - createdAt, updatedAt - createdAt]);
  await inspect(page, "task-waterfall");
});

test("text from users, models and tools stays text", async () => {
  const { url } = app.server;
  const html = `<img src="${url}/fetched" onerror="document.title='run'"><script>document.title='run'</script>`;
  const markdown = [
    html,
    "[one](javascript:document.title='run') [two](JaVa&#83;cript:x) <javascript:x> [three](data:text/html,x)",
    `[four](#token=other) [five](//elsewhere.invalid) ![a cat](${url}/fetched) ![dog][ref]`,
    `[ref]: ${url}/fetched`,
    `[six](${url}/console/#token=other) <${url.toUpperCase()}/console#/inbox?token=other>`,
    "[fine](https://shop.example/a)",
    `${"*".repeat(4000)}deep${"*".repeat(4000)}`,
    `${">".repeat(50)} quoted`,
  ].join("\n\n");
  const chat = app.tenant().customer("caller");
  chat.act = () => ({ result: html });
  chat.script.reply(
    toolCalls({ name: "look", args: { order: html } }),
    toolCalls({ name: "ask_user", args: { question: html, options: [html] } }),
    markdown,
  );
  const page = await open(chat);
  const requested: string[] = [];
  page.on("request", (request) => requested.push(request.url()));
  await say(page, html);
  await page.getByRole("radio", { name: html }).click();
  await page.getByRole("heading", { name: html }).waitFor();
  await press(page, "Answer");
  await shows(page.getByRole("log"), "[image: a cat]");
  await shows(page, "deep");

  for (const part of [".user p", ".call pre", ".markdown p"]) {
    assert((await page.locator(part).allTextContents()).includes(html), part);
  }
  assert.equal(await page.locator("main :is(img, script, [onerror])").count(), 0);
  const link = page.locator(".markdown a");
  assert.deepEqual(
    [await link.getAttribute("href"), await link.getAttribute("rel"), await page.title()],
    ["https://shop.example/a", "noreferrer", "Chat · Stayline"],
  );
  assert(!requested.some((it) => it.includes("fetched")));
});
