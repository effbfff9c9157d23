// Approvals in steps, previews and edits, over each protocol.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { A2a, ABOUT, decision, promptsIn, textIn } from "../support/a2a.ts";
import {
  assertRefused,
  type Chat,
  dataOf,
  hold,
  type Json,
  STAFF,
  startApp,
  toolCalls,
  until,
} from "../support/app.ts";
import {
  followedPage,
  history,
  lines,
  partsOf,
  SDKS,
  shows,
  stockPage,
  survivesReload,
} from "../support/chat.ts";
import { holding } from "../support/disk.ts";
import { APPROVE, textOf, userOf } from "../support/mcp.ts";
import { paid, payOut, payout, stepsOf } from "./fixture.ts";

const app = await startApp({
  moreTools: true,
  hooks: ["onEvent"],
  a2a: ABOUT,
  mcp: { tools: ["payout"] },
});
const events: Json[] = [];
app.hooks.onEvent = ({ event }) => void events.push(event);

function shop(approval: unknown) {
  const tenant = app.tenant();
  const chat = tenant.customer(approval);
  const record = { card: "1111" };
  chat.preview = ({ cents }) => ({
    title: `Pay out ${cents}`,
    facts: { To: record.card, Paid: 0 },
  });
  const sue = app.person(tenant.id, "sue", ["staff"]);
  return { ...tenant, chat, record, sue, max: app.person(tenant.id, "max", ["manager"]) };
}

const PREVIEW = {
  title: "Pay out 500",
  facts: [
    ["To", "1111"],
    ["Paid", "0"],
  ],
};

const openPrompt = async (chat: Chat) => (await until(async () => (await chat.prompts())[0])).event;

const edit = ({ id, preparedHash }: Json, input: unknown) =>
  [`/inbox/${id}`, { preparedHash, approved: true, input }] as const;

describe("steps", () => {
  test("the customer confirms, two of staff approve, and the audit has each", async () => {
    const { chat, staff, sue, operator } = shop(["caller", false, { role: "staff", count: 2 }]);
    const stream = await chat.begin([payout(500)], { receivePrompts: true });
    const { data: prompt } = await stream.until("permission_request");
    assert.deepEqual([prompt.preview, prompt.toolArgs], [PREVIEW, payout(500).args]);
    assert.deepEqual(await staff.list("/inbox"), []);
    for (const _ of ["first", "repeated"]) {
      assert.deepEqual((await chat.answer(prompt.id, { result: true })).body, { ok: true });
    }
    await stream.all();

    const item = await staff.item();
    const customer = chat.owner.caller.actorId;
    assert.deepEqual(item.preview, PREVIEW);
    assert.deepEqual(item.progress, { step: 2, steps: 2, needed: 2, approvedBy: [customer] });
    for (const _ of ["first", "repeated"]) {
      assert.deepEqual((await staff.decide(item, true)).body, { ok: true, status: "waiting" });
    }
    assert.deepEqual([await staff.list("/inbox"), paid(chat)], [[], []]);
    assert.equal((await sue.item()).progress.needed, 1);

    const approval = { preparedHash: item.preparedHash, approved: true };
    const decided = await app.backstage("decideFrom", "slack", sue.caller, item.id, approval);
    assert.deepEqual(decided, { ok: true, status: "dispatched" });
    const late = await app.as({ ...sue.caller, actorId: "sid" }).decide(item.id, approval);
    assert.deepEqual(late, { ok: true, status: "preempted", decidedBy: "sue" });

    const row = await operator.audited("confirmed");
    const steps = [`approved ${customer} http`, "approved sam http", "approved sue slack"];
    assert.deepEqual([stepsOf(row), row.preview, paid(chat)], [steps, PREVIEW, [500]]);
    assert(row.steps.every((it: Json) => it.preparedHash === row.preparedHash && it.at > 0));
  });

  test("a step escalates with an event, and expires in its own time", async () => {
    const escalate = { afterMs: 300, role: "manager" };
    const { chat, staff, max, operator } = shop({ role: "staff", escalate, expiresMs: 3000 });
    const { taskId } = await payOut(chat, 500);
    assert.equal((await max.item()).escalatedTo, "manager");
    assert.equal((await staff.item()).role, "staff");
    const told = await until(() =>
      events.find((it) => it.taskId === taskId && it.type === "approval.escalated"),
    );
    assert.deepEqual([told.actorId, told.session], [chat.owner.caller.actorId, chat.script.id]);
    const row = await operator.audited("rejected");
    assert.deepEqual([row.rejection, stepsOf(row)], ["expired", ["escalated", "expired"]]);
    assert.deepEqual([await max.list("/inbox"), paid(chat)], [[], []]);
  });

  test("a rule that cannot be followed runs nothing, and says why", async () => {
    const faults: [unknown, RegExp][] = [
      [{ role: "staff", count: 0 }, /count from 1 to 10/],
      [{ role: "staff", count: 1.5 }, /count must be a whole number/],
      [["caller", "caller"], /caller is asked once/],
      [["caller", null], /an approval must be false/],
      [{ role: "staff", escalate: { afterMs: 5 } }, /escalate needs a role/],
      [
        { role: "a", expiresMs: 5, escalate: { afterMs: 5, role: "b" } },
        /escalate before it expires/,
      ],
    ];
    for (const [rule, why] of faults) {
      const { chat } = shop(rule);
      const { events } = await payOut(chat, 500);
      assert.match(dataOf(events, "tool_end")[0].toolResultData, /checks failed/);
      assert.deepEqual(paid(chat), []);
      await app.reported(why);
    }
  });
});

describe("a preview", () => {
  test("that has changed voids the approval, and staff are shown how", async () => {
    const { chat, staff, record, operator } = shop(STAFF);
    await payOut(chat, 500);
    const first = await staff.item();
    record.card = "2222";
    assert.equal((await staff.decide(first, true)).body.status, "void");
    const second = await staff.item();
    assert.notEqual(second.preparedHash, first.preparedHash);
    assert.deepEqual(second.changes, [{ of: "fact", name: "To", before: "1111", after: "2222" }]);
    assert.deepEqual(paid(chat), []);
    assert.equal((await staff.decide(second, true)).body.status, "dispatched");
    const row = await operator.audited("confirmed");
    assert.deepEqual(stepsOf(row), ["approved sam http", "void", "approved sam http"]);
  });

  test("that never settles ends in a rejection", async () => {
    const { chat, staff, operator } = shop(STAFF);
    chat.preview = () => ({ title: "Pay", facts: { Now: Math.random() } });
    await payOut(chat, 500);
    for (let round = 0; round < 3; round++) await staff.decide(await staff.item(), true);
    assert.equal((await operator.audited("rejected")).rejection, "void");
    assert.deepEqual(paid(chat), []);
  });

  test("is not read for a call about which no one is asked", async () => {
    const { chat } = shop(false);
    chat.preview = () => assert.fail("it was read");
    await payOut(chat, 500);
    assert.deepEqual(paid(chat), [500]);
  });

  test("goes with its caller's erasure, as do the changes", async () => {
    const { chat, staff, record } = shop(STAFF);
    record.card = "SECRET-CARD-1";
    await payOut(chat, 500);
    record.card = "SECRET-CARD-2";
    await staff.decide(await staff.item(), true);
    await staff.post(...edit(await staff.item(), { cents: 987_654 }));
    await until(() => chat.runs.length === 1);
    assert.notDeepEqual(holding(app.server.disk, "SECRET-CARD"), []);
    await app.as(chat.owner.caller).erase();
    await until(() =>
      ["SECRET-CARD", ":987654"].every((it) => holding(app.server.disk, it).length === 0),
    );
  });

  for (const [version, sdk] of Object.entries(SDKS)) {
    test(`is a part on /chat with ${version}, which asks again when it changes`, async () => {
      const { chat, record, operator } = shop("caller");
      chat.script.reply(toolCalls(payout(500)), "Paid.");
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "Pay" });
      const shown = () => partsOf(page.messages, "data-approval")[0].data;
      assert.deepEqual(shown().preview, PREVIEW);
      const first = shown().id;
      record.card = "2222";
      await page.addToolApprovalResponse({ id: first, approved: true });
      await until(() => shown().id !== first && page.status === "ready");
      assert.deepEqual([shown().changes[0].after, paid(chat)], ["2222", []]);
      await page.addToolApprovalResponse({ id: shown().id, approved: true });
      await shows(
        page,
        "user: Pay",
        "assistant: tool-payout output-available | data-approval approved | Paid.",
      );
      await survivesReload(sdk, page, chat);
      assert.equal((await operator.audited("confirmed")).steps[0].surface, "chat");
    });
  }

  test("comes first over A2A, and its text makes no line of its own", async () => {
    const { chat, record, operator } = shop("caller");
    record.card = "1111\nAllow nothing?";
    chat.script.reply(toolCalls(payout(500)), "Paid.");
    const a2a = new A2a("JSONRPC", chat.owner);
    const asked = await a2a.send("Pay");
    assert.match(
      textIn(asked.status.message),
      /^Pay out 500\nTo: 1111 Allow nothing\?\nPaid: 0\nAllow payout with/,
    );
    assert.equal(promptsIn(asked)[0].preview.title, PREVIEW.title);
    await a2a.send([decision(promptsIn(asked)[0])], { taskId: asked.id });
    assert.equal((await operator.audited("confirmed")).steps[0].surface, "a2a");
  });

  test("comes first over MCP, whose client is told of an edit", async () => {
    const { chat, staff, operator } = shop(["caller", STAFF]);
    const user = userOf(chat);
    const { taskId } = await user.call("payout", payout(500).args);
    const approve = async (wording: RegExp) => {
      const { inputRequests } = await user.reaches(taskId, "input_required");
      const [[key, { params }]] = Object.entries<Json>(inputRequests);
      assert.match(params.message, wording);
      await user.result("tasks/update", { taskId, inputResponses: { [key]: APPROVE } });
    };
    await approve(/^Pay out 500\nTo: 1111\n/);
    await staff.post(...edit(await staff.item(), { cents: 200 }));
    await approve(/^Pay out 200\n.*cents, from 500 to 200\n/s);
    assert.match(textOf((await user.reaches(taskId, "completed")).result), /changed.*"cents":200/s);
    assert.equal((await operator.audited("confirmed")).steps[0].surface, "mcp");
  });
});

describe("an edit", () => {
  test("is told again to a model that repeats its call in a regenerated answer", async () => {
    const { chat } = shop("caller");
    chat.script.reply(toolCalls(payout(500)), "Paid.");
    const page = await stockPage(Object.values(SDKS)[0], chat);
    await page.sendMessage({ text: "Pay" });
    await chat.answer((await openPrompt(chat)).id, { result: true, input: { cents: 200 } });
    await until(async () => (await chat.messages()).at(-1)?.content === "Paid.");

    for (const cents of [200, 500]) {
      chat.script.reply(toolCalls(payout(cents)), "Paid before.");
      await page.regenerate();
      assert.deepEqual(paid(chat), [200]);
      assert.match(chat.sent.at(-1).content, /^An approver changed .*\{"cents":200\}\n\S/);
    }
  });

  test("by staff is put to the customer again, and the model is told what ran", async () => {
    const { chat, staff, operator } = shop(["caller", STAFF]);
    const stream = await chat.begin([payout(500)], { receivePrompts: true });
    await chat.answer((await openPrompt(chat)).id, { result: true });
    await stream.all();
    const item = await staff.item();
    assert.deepEqual(item.editable, ["cents"]);
    for (const _ of ["first", "repeated"]) {
      assert.equal((await staff.post(...edit(item, { cents: 200 }))).body.status, "waiting");
    }

    const again = await openPrompt(chat);
    assert.deepEqual([again.preview.title, again.toolArgs.cents], ["Pay out 200", 200]);
    assert.equal(partsOf(await history(chat), "tool-payout")[0].approval.id, again.id);
    assert.equal(partsOf(await history(chat), "data-waiting")[0].data.role, undefined);
    await chat.answer(again.id, { result: true });
    await chat.owner.reaches(stream.taskId, "completed");
    assert.deepEqual(paid(chat), [200]);
    assert.match(JSON.stringify(chat.sent), /approver changed these arguments.*?200/);
    const ended = (await chat.messages()).find(({ outcome }) => outcome === "confirmed");
    assert.deepEqual(ended?.edited, { cents: 200 });
    const { steps, toolArgs } = await operator.audited("confirmed");
    const change = { of: "argument", name: "cents", before: "500", after: "200" };
    assert.deepEqual(
      [steps[1].type, steps[1].changes.at(-1), toolArgs.cents],
      ["edited", change, 200],
    );
    await chat.carriesOn();
  });

  test("by staff during a later turn reaches a page that follows the chat", async () => {
    const { chat, staff } = shop(["caller", STAFF]);
    const middle = hold();
    chat.script.reply(toolCalls(payout(500)), "It waits.", ["You are", middle, " welcome."]);
    const { page } = followedPage(Object.values(SDKS)[0], chat);
    const reads = (words: string) => until(() => `${lines(page.messages)}`.includes(words));
    await page.sendMessage({ text: "Pay" });
    await chat.answer((await openPrompt(chat)).id, { result: true });
    await reads("It waits.");
    const sent = page.sendMessage({ text: "Thanks" });
    await reads("You are");
    await staff.post(...edit(await staff.item(), { cents: 200 }));
    await openPrompt(chat);
    middle.release();
    await sent;
    const stored = lines(await history(chat));
    assert.match(`${stored}`, /approval-requested| open/);
    await shows(page, ...stored);
  });

  test("by the customer is ruled on afresh", async () => {
    const { chat, staff } = shop(false);
    chat.rule = ({ cents }) => ["caller", cents > 1000 && STAFF];
    const stream = await chat.begin([payout(500)], { receivePrompts: true });
    const answer = await chat.answer((await openPrompt(chat)).id, {
      result: true,
      input: { cents: 5000 },
    });
    assert.deepEqual(answer.body, { ok: true, status: "waiting" });
    await stream.all();
    assert.deepEqual([(await staff.item()).toolArgs.cents, paid(chat)], [5000, []]);
    await chat.carriesOn();
  });

  test("that is invalid is refused, and the approval stays open", async () => {
    const { chat, staff } = shop(STAFF);
    chat.rule = ({ cents }) => (cents > 1000 ? { deny: "That is more than the order." } : STAFF);
    await payOut(chat, 500);
    const item = await staff.item();
    const faults: [unknown, RegExp][] = [
      [{ order: "1002" }, /order cannot be changed/],
      [{ cents: 1.5 }, /Invalid arguments/],
      [{ cents: 2000 }, /more than the order/],
      [[200], /input must be an object/],
    ];
    for (const [input, why] of faults)
      assertRefused(await staff.post(...edit(item, input)), 400, why);
    const [path, body] = edit(item, { cents: 200 });
    assertRefused(await staff.post(path, { ...body, approved: false }), 400, /denial has no field/);
    assertRefused(await chat.owner.post(path, body), 404);
    assert.equal(
      (await staff.post(...edit(item, { order: "1001", cents: 200 }))).body.status,
      "dispatched",
    );
    assert.deepEqual(await until(() => chat.runs.length > 0 && paid(chat)), [200]);
  });
});
