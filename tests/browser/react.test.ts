// `examples/react` in Chromium, in front of the example shop.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { build, preview } from "vite";
import { claim, say } from "../desk/fixture.ts";
import { hang, hold, Person, startModel, textOf } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import { inspect, isInView } from "../support/console.ts";
import { tempFolder } from "../support/exit.ts";
import { jpeg, pdf } from "../support/media.ts";
import { mediaOf } from "../support/model/media.ts";
import { shop } from "../support/model/shop.ts";
import { wranglerDev } from "../support/wrangler.ts";
import { choose, drawn, fire, given } from "./attach.ts";

const ROOT = join(import.meta.dirname, "../..");

const middle = hold();
const model = await startModel((request) => {
  const media = mediaOf(...request.messages.slice(-1)).map(({ mediaType }) => mediaType);
  if (media.length > 0) return `I see ${media.join(" and ")}.`;
  const said = textOf(request.messages.at(-1));
  if (said === "Go on.") return ["A line.\n".repeat(80), "The last line.", hang()];
  return said === "Count." ? ["One two", middle, " three."] : shop(request);
});
after(() => model.stop());
const agent = await wranglerDev({
  config: join(ROOT, "wrangler.toml"),
  vars: {
    MODEL_URL: model.url,
    MODEL: "scripted",
    TOKEN: "customer",
    STAFF_TOKEN: "staff",
    OPERATOR_TOKEN: "operator",
  },
});
after(() => agent.stop());
const [staff, operator] = ["staff", "operator"].map(
  (actorId) => new Person(agent.url, { tenantId: "shop", actorId }, { token: actorId }),
);

process.env.AGENT_URL = agent.url;
const vite = {
  root: join(ROOT, "examples/react"),
  logLevel: "error",
  build: { outDir: tempFolder() },
  preview: { host: "127.0.0.1", port: 0 },
} as const;
await build(vite);
const site = await preview(vite);
after(() => site.close());

const page = await (await startBrowser()).newPage();
const thrown: Error[] = [];
page.on("pageerror", (error) => thrown.push(error));
await page.goto(site.resolvedUrls?.local[0] ?? "");

async function enter(text: string): Promise<void> {
  await page.getByRole("textbox").fill(text);
  await page.keyboard.press("Enter");
}
const button = (name: string) => page.getByRole("button", { name });
const ledger = async () => (await operator.get("/payments")).body.ledger;

test("a wrong token is explained, and signing out leads to another try", async () => {
  await enter("wrong");
  await page.getByRole("alert").getByText("does not know that token").waitFor();
  await button("Sign out").click();
  await enter("customer");
  await button("Send").waitFor();
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("an answer that is reloaded in the middle finishes, with nothing twice", async () => {
  await button("Send").waitFor();
  await enter("Count.");
  await page.getByText("One two").waitFor();
  await page.reload();
  await page.getByText("One two").waitFor();
  middle.release();
  await page.getByText("three.").waitFor();
  await button("Regenerate").waitFor();
  assert.deepEqual(await page.locator("article").allTextContents(), ["Count.", "One two three."]);
});

test("the customer approves a small refund", async () => {
  await enter("Refund $5 of order 1001");
  await button("Approve").waitFor();
  const call = page.getByRole("group", { name: "Refund $5.00 of order 1001" });
  assert.match(await call.innerText(), /Item\s+Desk lamp.*Refunded so far\s+\$0.00/s);
  assert.doesNotMatch(await call.innerText(), /cents/);
  await call.getByText("arguments").click();
  assert.match(await call.innerText(), /"cents":500/);
  await inspect(page, "react-preview");
  assert.deepEqual(await ledger(), []);
  await button("Approve").click();
  await page.getByText(/what the shop says.*500/).waitFor();
  await button("Regenerate").waitFor();
  assert.deepEqual(await ledger(), [{ order: "1001", cents: 500 }]);
});

test("the page sees a large refund finish once staff edit it and the customer agrees again", async () => {
  await enter("Refund $120 of order 1002");
  await button("Approve").click();
  await page.getByText("Waiting for staff").waitFor();
  const { id, preparedHash } = await staff.item();
  await page.getByText("Do not call it again.").waitFor();
  await enter("Thank you");
  await page.getByText("I am a scripted stand-in").waitFor();
  await staff.post(`/inbox/${id}`, { preparedHash, approved: true, input: { cents: 11_000 } });
  await page.getByText("cents changed: 12000 → 11000").waitFor();
  assert.equal(await page.getByText("Waiting for").count(), 0);
  await inspect(page, "react-changed");
  await button("Approve").click();
  await page.getByText(/news from the shop.*succeeded.*11000/).waitFor();

  assert.equal(await page.getByText("Waiting for staff").count(), 0);
  assert.equal(await page.getByText("Done", { exact: true }).count(), 2);
  assert.equal((await ledger()).length, 2);
  assert.deepEqual([thrown, await page.getByRole("alert").count()], [[], 0]);
});

test("files are attached in each way, and outlast a failure and a reload", async () => {
  const photo = given(
    "chair.jpg",
    "image/jpeg",
    jpeg({ width: 3000, height: 1500, bytes: 200_000 }),
  );
  await choose(page, () => button("Attach").click(), photo);
  await fire(page, "paste", given("receipt.pdf", "application/pdf", pdf()));
  await fire(page, "drop", given("empty.txt", "text/plain", ""));
  await page.getByRole("alert").waitFor();
  await enter("It broke");
  await inspect(page, "react-attached");
  await button("Remove empty.txt").click();
  await page.keyboard.press("Enter");

  const answer = page.getByText("I see image/jpeg and application/pdf.");
  await answer.waitFor();
  assert.deepEqual(await drawn(page, "chair.jpg"), [2000, 1000]);
  await page.reload();
  await answer.waitFor();
  assert.deepEqual(await drawn(page, "chair.jpg"), [2000, 1000]);
  assert.equal(await page.locator("article.user").last().textContent(), "receipt.pdfIt broke");
  await inspect(page, "react-sent");
  assert.deepEqual([thrown, await page.getByRole("alert").count()], [[], 0]);
});

test("the page follows a long answer, and Stop stays in view", async () => {
  await enter("Go on.");
  const answer = page.getByText("The last line.");
  const { y = 0, height = 0 } = (await answer.boundingBox()) ?? {};
  const pane = await page.getByRole("region", { name: "Conversation" }).boundingBox();
  assert(pane && height > pane.height, "the answer is longer than its pane");
  assert(y + height > pane.y && y + height <= pane.y + pane.height, "its end is in view");
  assert(await isInView(button("Stop")));
  await button("Stop").click();
  await button("Regenerate").waitFor();
});

test("staff's words reach the page under their name", async () => {
  await enter("I want a person");
  await page.getByText("This conversation is with our staff.").waitFor();
  const item = await staff.item();
  await claim(staff, item, "Sam");
  await say(staff, item, "How can I help?");
  const said = page.locator("article", { hasText: "How can I help?" });
  assert.equal(await said.locator("b").innerText(), "Sam");
  await inspect(page, "react-handoff");
});
