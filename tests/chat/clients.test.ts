// `/chat` as the chat classes of both versions of the AI SDK see it.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import {
  type Chat,
  cut,
  finish,
  hold,
  httpError,
  reasoning,
  STAFF,
  startApp,
  text,
  textOf,
  toolCalls,
  until,
} from "../support/app.ts";
import {
  followedPage,
  history,
  lines,
  type Page,
  partsOf,
  SDKS,
  shows,
  stockPage,
  survivesReload,
} from "../support/chat.ts";

const app = await startApp();

const pay = (cents: number) => ({ name: "pay", args: { cents } });
const refund = { name: "refund", args: { order: "7", cents: 9000 } };
const said = (chat: Chat) => chat.sent.map(textOf).join("\n");
const reads = (page: Page, words: string) =>
  until(() => lines(page.messages).at(-1)?.includes(words));

function decide(page: Page, approved: boolean, reason?: string) {
  const open = partsOf(page.messages, "tool-pay").find((it) => it.state === "approval-requested");
  return page.addToolApprovalResponse({ id: open.approval.id, approved, reason });
}

/** A customer whose next message leads to a payment that they must approve. */
function payer(...then: string[]): Chat {
  const chat = app.tenant().customer("caller");
  chat.script.reply(["Paying.", toolCalls(pay(500))], ...then);
  return chat;
}

for (const [version, sdk] of Object.entries(SDKS)) {
  describe(`the stock transport of ${version}`, () => {
    test("streams reasoning, text and tool parts, and a reload shows the same", async () => {
      const look = { name: "look", args: '{\n  "order": "7"\n}' };
      const chat = app.chat(
        [reasoning("Hm."), "Let me look.", toolCalls(look, look)],
        "It shipped.",
      );
      chat.act = () => ({ result: { status: "shipped" } });
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Where is 7?" });

      await shows(
        page,
        "user: Where is 7?",
        "assistant: (Hm.) | Let me look. | tool-look output-available | tool-look output-available | It shipped.",
      );
      const [{ input, output }] = partsOf(page.messages, "tool-look");
      assert.deepEqual([input, output], [{ order: "7" }, { status: "shipped" }]);
      assert.equal(partsOf(page.messages, "step-start").length, 2);
      await survivesReload(sdk, page, chat);
    });

    test("a reload in the middle finishes the answer, with nothing twice", async () => {
      const middle = hold();
      const chat = app.chat(["One two", middle, " three."]);
      const first = await stockPage(sdk, chat);
      void first.sendMessage({ text: "Count." });
      await reads(first, "One two");
      await first.stop();

      const page = await stockPage(sdk, chat);
      assert.deepEqual(lines(page.messages), ["user: Count.", "assistant: "]);
      const resumed = Promise.all([page.resumeStream(), first.resumeStream()]);
      await reads(page, "One two");
      await until(() => first.status === "streaming");
      middle.release();
      await resumed;
      for (const it of [page, first]) await shows(it, "user: Count.", "assistant: One two three.");
      await survivesReload(sdk, page, chat);

      await page.resumeStream();
      await shows(page, "user: Count.", "assistant: One two three.");
    });

    test("an approval shows the prepared arguments, and the answer continues its message", async () => {
      const chat = payer("Paid.");
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Pay." });
      await shows(page, "user: Pay.", "assistant: Paying. | tool-pay approval-requested");
      assert.deepEqual(partsOf(page.messages, "tool-pay")[0].input, {
        cents: 500,
        currency: "EUR",
      });
      await survivesReload(sdk, page, chat);
      assert.equal(chat.runs.length, 0);

      await decide(page, true);
      await shows(page, "user: Pay.", "assistant: Paying. | tool-pay output-available | Paid.");
      assert.equal(chat.runs.length, 1);
      await survivesReload(sdk, page, chat);
    });

    test("an approval outlives a restart and a reload, and a denial's reason reaches the model", async () => {
      const chat = payer("Not paid.");
      await (await stockPage(sdk, chat)).sendMessage({ text: "Pay." });
      await app.deploy();

      const page = await stockPage(sdk, chat);
      await page.resumeStream();
      await shows(page, "user: Pay.", "assistant: Paying. | tool-pay approval-requested");
      await decide(page, false, "Too much");
      await shows(page, "user: Pay.", "assistant: Paying. | tool-pay output-denied | Not paid.");
      assert.match(said(chat), /The user denied this\. Too much/);
      assert.equal(chat.runs.length, 0);
      await survivesReload(sdk, page, chat);
    });

    test("two approvals beside a call that waits on staff are sent together", async () => {
      const chat = app.tenant().customer();
      chat.rule = ({ order }) => (order ? STAFF : "caller");
      chat.script.reply(toolCalls(pay(1), refund, pay(2)), "Done.");
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "All three." });
      await survivesReload(sdk, page, chat);

      await decide(page, true);
      await decide(page, false);
      await shows(
        page,
        "user: All three.",
        "assistant: tool-pay output-available | tool-refund input-available | tool-pay output-denied | data-waiting waiting | Done.",
      );
      assert.deepEqual(
        chat.runs.map(({ input }) => input.cents),
        [1],
      );
    });

    test("a new message denies the open approval, and a late click runs nothing", async () => {
      const chat = payer("Not paid.", "Hello.");
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Pay." });
      await page.sendMessage({ text: "Never mind." });
      assert.equal(lines(page.messages).at(-1), "assistant: Hello.");

      await decide(page, true);
      await page.sendMessage();
      await shows(
        page,
        "user: Pay.",
        "assistant: Paying. | tool-pay output-denied | Not paid.",
        "user: Never mind.",
        "assistant: Hello.",
      );
      assert.equal(chat.runs.length, 0);
    });

    test("an ask is a data part, and is answered in the body", async () => {
      const chat = app.chat(toolCalls({ name: "look", args: { order: "7" } }), "Thanks.");
      chat.act = ({ answers }) =>
        answers.why ? { result: answers.why.text } : { asks: { why: { title: "Why?" } } };
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Look." });
      await shows(page, "user: Look.", "assistant: tool-look input-available | data-ask open");
      const [{ data }] = partsOf(page.messages, "data-ask");
      assert.equal(data.request.title, "Why?");
      await survivesReload(sdk, page, chat);

      const answers = { [data.id]: { type: "answer", text: "Late" } };
      await page.sendMessage(undefined, { body: { answers } });
      await shows(
        page,
        "user: Look.",
        "assistant: tool-look output-available | data-ask answered | Thanks.",
      );
      assert.equal(partsOf(page.messages, "tool-look")[0].output, "Late");
      await survivesReload(sdk, page, chat);
    });

    test("stop ends the stream and keeps the words so far", async () => {
      const chat = app.chat(["One two", hold()]);
      const page = await stockPage(sdk, chat);
      void page.sendMessage({ text: "Count." });
      await reads(page, "One two");
      await chat.owner.post(`/chat/${chat.script.id}/stop`);
      await shows(page, "user: Count.", "assistant: One two");
      await survivesReload(sdk, page, chat);
      await chat.carriesOn();
    });

    test("regenerating and editing replace what followed, and restate its write", async () => {
      const chat = app.chat("Hi.", toolCalls(pay(500)), "Paid.", "Paid before.", "Hi again.");
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Hello." });
      await page.sendMessage({ text: "Pay." });
      await page.regenerate();
      const paid = "assistant: tool-pay output-available";
      await shows(page, "user: Hello.", "assistant: Hi.", "user: Pay.", `${paid} | Paid before.`);
      assert.match(said(chat), /already made.*\n- pay\(.*500.*succeeded.*Hello\.\nHi\.\nPay\.$/s);
      await survivesReload(sdk, page, chat);

      await page.sendMessage({ text: "Hey.", messageId: page.messages[0].id });
      await shows(page, "user: Hey.", `${paid} | Hi again.`);
      assert.equal(said(chat).match(/pay\(/g)?.length, 1);
      assert.doesNotMatch(said(chat), /Hello|Hi\.|Paid/);
      await survivesReload(sdk, page, chat);
      assert.equal(chat.runs.length, 1);
    });

    test("an attempt that dies after its first words is an error, and resuming drops them", async () => {
      const [dying, retried] = [hold(), hold()];
      const chat = app.chat(["Wrong", dying, cut()], ["Right", retried, "."]);
      const page = await stockPage(sdk, chat);
      const sent = page.sendMessage({ text: "Go." });
      await reads(page, "Wrong");
      dying.release();
      await sent;
      assert.match(page.error?.message ?? "", /resume/);

      void page.resumeStream();
      await reads(page, "Right");
      retried.release();
      await shows(page, "user: Go.", "assistant: Right.");
    });

    test("a failed turn is an error with its cause, and regenerate tries again", async () => {
      const chat = app.chat(httpError(401), [text("Cut"), finish("length")]);
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Go." });
      assert.match(page.error?.message ?? "", /refused the agent's credentials/);
      await page.regenerate();
      await shows(page, "user: Go.", "assistant: Cut");
      await survivesReload(sdk, page, chat);
    });

    test("output that the client could not parse or post back comes as text", async () => {
      const outputs = ['{"__proto__":{}}', `${"[".repeat(65)}${"]".repeat(65)}`, "[1", "7"];
      const deepest = `${"[".repeat(64)}${"]".repeat(64)}`;
      const all = [...outputs, deepest];
      const looks = all.map((_, order) => ({ name: "look", args: { order: `${order}` } }));
      const chat = app.chat(toolCalls(...looks), "Odd.", "Yes.");
      chat.act = ({ input }) => ({ result: all[input.order] });
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Look." });
      const shown = partsOf(page.messages, "tool-look").map(({ output }) => output);
      assert.deepEqual(shown, [...outputs, JSON.parse(deepest)]);
      await page.sendMessage({ text: "Still there?" });
      assert.equal(lines(page.messages).at(-1), "assistant: Yes.");
    });
  });

  describe(`our transport under ${version}`, () => {
    test("sees a refund finish after staff approve it, as a message of its own", async () => {
      const { customer, staff } = app.tenant();
      const chat = customer(STAFF);
      chat.script.reply(toolCalls(refund), "Staff will look.", "Hello.", "It went through.");
      const { page } = followedPage(sdk, chat);
      await page.sendMessage({ text: "Refund." });
      await page.sendMessage({ text: "Hi." });
      const between = ["user: Hi.", "assistant: Hello."];
      await shows(
        page,
        "user: Refund.",
        "assistant: tool-refund input-available | data-waiting waiting | Staff will look.",
        ...between,
      );
      const [item, [{ data }]] = [await staff.item(), partsOf(page.messages, "data-waiting")];
      assert.deepEqual([data.taskId, data.role], [item.taskId, "staff"]);

      await staff.decide(item, true);
      await shows(
        page,
        "user: Refund.",
        "assistant: tool-refund output-available | data-waiting ended | Staff will look.",
        ...between,
        "assistant: It went through.",
      );
      assert.equal(chat.runs.length, 1);
    });

    test("rides out a restart in the middle of an answer, with no error and no dead text", async () => {
      const chat = app.chat(["Wrong", hold()], "Right.");
      const { page } = followedPage(sdk, chat);
      void page.sendMessage({ text: "Go." });
      await reads(page, "Wrong");
      await app.deploy();
      await shows(page, "user: Go.", "assistant: Right.");
    });

    test("resumes by itself when an attempt dies after its first words", async () => {
      const dying = hold();
      const { page } = followedPage(sdk, app.chat(["Wrong", dying, cut()], "Right."));
      void page.sendMessage({ text: "Go." });
      await reads(page, "Wrong");
      dying.release();
      await shows(page, "user: Go.", "assistant: Right.");
    });

    test("catches up after an outage that outlasts its retries", async () => {
      const chat = app.chat(["Wrong", hold()], "Right.");
      const { page } = followedPage(sdk, chat, 1);
      void page.sendMessage({ text: "Go." });
      await reads(page, "Wrong");
      await app.server.kill();
      await until(() => page.error);
      await app.deploy();
      await reads(page, "Right.");
    });

    test("loads the history, resumes, and posts only what is new", async () => {
      const middle = hold();
      const chat = app.chat(["One", middle, " two."], toolCalls(pay(500)), "Paid.");
      chat.rule = () => "caller";
      await chat.submit("Count.", { detach: true });
      const { page, posted } = followedPage(sdk, chat);
      await reads(page, "One");
      middle.release();
      await shows(page, "user: Count.", "assistant: One two.");

      await page.sendMessage({ text: "Pay." });
      await decide(page, true);
      await reads(page, "Paid.");
      assert.equal(posted.length, 2);
      assert.doesNotMatch(JSON.stringify(posted), /Count|One/);
      assert.deepEqual(JSON.stringify(posted).match(/"cents":\d+/g), ['"cents":500']);
      assert.doesNotMatch(JSON.stringify(posted[1]), /Pay\./);
    });

    test("stops a turn that waits on an approval, and shows what moving on did", async () => {
      const chat = payer();
      const { page, transport } = followedPage(sdk, chat);
      await page.sendMessage({ text: "Pay." });
      await transport.stop();
      const stopped = ["user: Pay.", "assistant: Paying. | tool-pay output-denied"];
      await shows(page, ...stopped);

      chat.script.reply(toolCalls(pay(1)), "Not paid.", "Bye.");
      await page.sendMessage({ text: "Less." });
      await page.sendMessage({ text: "No." });
      const movedOn = ["user: Less.", "assistant: tool-pay output-denied | Not paid."];
      await shows(page, ...stopped, ...movedOn, "user: No.", "assistant: Bye.");
      assert.deepEqual(lines(await history(chat)), lines(page.messages));
    });

    test("shows a stop that comes while an older history is on its way", async () => {
      const { page, transport, network } = followedPage(sdk, payer());
      await page.sendMessage({ text: "Pay." });
      await shows(page, "user: Pay.", "assistant: Paying. | tool-pay approval-requested");
      network.deliverHistory = () => {
        network.deliverHistory = () => undefined;
        return transport.stop();
      };
      after(transport.follow(page));
      await shows(page, "user: Pay.", "assistant: Paying. | tool-pay output-denied");
    });

    test("a refusal reaches the page in words", async () => {
      const { page } = followedPage(sdk, app.chat());
      const file = { type: "file" as const, mediaType: "image/png", url: "data:," };
      await page.sendMessage({ text: "See.", files: [file] });
      assert.equal(
        page.error?.message,
        "a file part's url must be a Base64 data URL or one of this session's links; no other is fetched",
      );
    });
  });
}
