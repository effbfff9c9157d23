import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertRefused,
  type Chat,
  dataOf,
  results,
  STAFF,
  startApp,
  toolCalls,
  until,
} from "../support/app.ts";

const REFUND = { order: "A1", cents: 500 };
const app = await startApp({ limits: { graceMs: 0 } });

/** Asserts that a call is rejected because of a hold, and is not dispatched. */
async function assertHeld(chat: Chat, ...call: Parameters<Chat["call"]>) {
  const before = chat.runs.length;
  const { events } = await chat.call(...call);
  assert.match(dataOf(events, "tool_end")[0].toolResultData, /not settled/);
  assert.equal(chat.runs.length, before);
}

for (const [tool, args, reworded] of [
  ["hasty_refund", REFUND, { ...REFUND, cents: 499 }],
  ["hasty_pay", { cents: 500 }, { cents: 500, currency: "eur" }],
] as const) {
  test(`${tool} takes the money and hangs, and nothing pays again`, async () => {
    const { operator, staff, customer } = app.tenant();
    const chat = customer();
    const tools = chat.holdTools();
    chat.script.reply(
      toolCalls({ name: tool, args }),
      toolCalls({ name: tool, args: reworded }),
      "Sorry.",
    );
    assert.deepEqual(results(await chat.turn("Pay me back")), ["unknown", "denied"]);
    await tools.reached();

    // With no subject, another session is stopped only by the same arguments.
    const again = tool === "hasty_refund" ? reworded : args;
    await assertHeld(chat, tool, again, chat.owner.session("new"));
    assert.equal((await chat.command("clear")).success, true);
    await assertHeld(chat, tool, reworded);
    assert.match(JSON.stringify(chat.sent[1]), /unknown|not known/);
    assert.equal(chat.runs.length, 1);

    const item = await operator.item();
    const [{ actionId, idempotencyKey }] = chat.runs;
    assert.partialDeepStrictEqual(item, { id: actionId, kind: "unknown", idempotencyKey });
    const ruling = { outcome: "confirmed", result: { receipt: 77 }, reason: "Seen in the ledger" };
    for (const other of [staff, chat.owner, app.tenant().operator]) {
      assertRefused(await other.post(`/inbox/${item.id}`, ruling), 404);
    }
    for (const _ of ["once", "again"]) {
      assert.deepEqual((await operator.post(`/inbox/${item.id}`, ruling)).body, {
        ok: true,
        status: "settled",
      });
    }
    assertRefused(await operator.post(`/inbox/${item.id}`, { outcome: "absent" }), 409);
    assert.deepEqual(await operator.list("/inbox"), []);
    assert.partialDeepStrictEqual((await operator.audited("confirmed")).settlements, [
      { outcome: "unknown" },
      { outcome: "confirmed", source: "operator", by: "olga", reason: ruling.reason },
    ]);
    await chat.carriesOn();
    assert.match(JSON.stringify(chat.sent), /receipt/);

    await chat.call(tool, args, chat.owner.session("new"));
    await tools.reached(2);
    assert.notEqual(chat.runs[1].idempotencyKey, idempotencyKey);
  });
}

test("reconcile is asked again after it throws, and settles the action", async () => {
  const { operator, customer } = app.tenant();
  const chat = customer();
  const asked: object[] = [];
  chat.act = () => ({ crash: "connection reset" });
  chat.reconcile = ({ input, idempotencyKey }) =>
    asked.push({ input, idempotencyKey }) === 1
      ? { crash: "down" }
      : { outcome: "confirmed", result: "receipt 77" };
  assert.deepEqual(results((await chat.call("refund", REFUND)).events), ["unknown"]);

  const row = await operator.audited("confirmed");
  assert.deepEqual([row.result, row.settlements.at(-1).source], ["receipt 77", "reconcile"]);
  const expected = { input: REFUND, idempotencyKey: chat.runs[0].idempotencyKey };
  assert.deepEqual(asked, [expected, expected]);
  assert.deepEqual([await operator.list("/inbox"), chat.runs.length], [[], 1]);
});

test("absent is not accepted from anyone within the grace period", async () => {
  const { operator, customer } = (await startApp()).tenant();
  const chat = customer();
  let asked = 0;
  chat.holdTools();
  chat.reconcile = () => ({ outcome: "absent", asked: asked++ });
  await chat.call("hasty_refund", REFUND);
  const item = await operator.item();
  const { status, body } = await operator.post(`/inbox/${item.id}`, { outcome: "absent" });
  assert.deepEqual([status, body.code], [409, "too_soon"]);
  await until(() => asked === 2);
  assert.deepEqual(await operator.list("/inbox"), [item]);
  await assertHeld(chat, "hasty_refund", REFUND);
  await chat.delete();
  await assertHeld(chat, "hasty_refund", REFUND);
});

for (const [who, cents, sameKey] of [
  ["reconcile", 500, true],
  ["an operator", 500, true],
  ["an operator", 499, false],
] as const) {
  test(`after ${who} finds it absent, a try for ${cents} is approved anew, with ${sameKey ? "the same" : "another"} key`, async () => {
    const { staff, operator, customer } = app.tenant();
    const chat = customer();
    const tools = chat.holdTools();
    if (who === "reconcile") chat.reconcile = () => ({ outcome: "absent" });
    await chat.call("hasty_refund", REFUND);
    if (who !== "reconcile") {
      await operator.post(`/inbox/${(await operator.item()).id}`, { outcome: "absent" });
    }
    await operator.audited("absent");
    await chat.idle();

    chat.rule = () => STAFF;
    const session = who === "reconcile" ? chat : chat.owner.session("new");
    await chat.call("hasty_refund", { ...REFUND, cents }, session);
    await staff.decide(await staff.item(), true);
    await tools.reached(2);
    const [first, second] = chat.runs;
    assert.notEqual(first.actionId, second.actionId);
    assert.equal(first.idempotencyKey === second.idempotencyKey, sameKey);
  });
}

for (const before of [["unknown"], ["unknown", "absent"]]) {
  test(`a late result overrides ${before.at(-1)}, and is audited`, async () => {
    const { operator, customer } = app.tenant();
    const chat = customer();
    const tools = chat.holdTools({ result: "receipt 77" });
    await chat.call("hasty_pay", { cents: 5 });
    const { id } = await operator.item();
    if (before.includes("absent")) await operator.post(`/inbox/${id}`, { outcome: "absent" });
    tools.release();

    const { settlements, result } = await operator.audited("confirmed");
    assert.deepEqual(
      settlements.map(({ outcome }: { outcome: string }) => outcome),
      [...before, "confirmed"],
    );
    assert.deepEqual([result, await operator.list("/inbox")], ["receipt 77", []]);
    await chat.carriesOn();
    assert.match(JSON.stringify(chat.sent), /receipt 77/);
  });
}

test("closing the stream during a healthy payment leaves it confirmed", async () => {
  const { operator, customer } = (await startApp({ limits: { heartbeatMs: 20 } })).tenant();
  const chat = customer();
  const tools = chat.holdTools();
  const stream = await chat.begin([{ name: "refund", args: REFUND }]);
  await tools.reached();
  await stream.drop();
  await chat.owner.reaches(stream.taskId, "cancel_requested");
  tools.release();
  await chat.owner.reaches(stream.taskId, "canceled");
  assert.equal((await operator.audited("confirmed")).settlements.length, 1);
  assert.deepEqual([chat.signalled, await operator.list("/inbox")], [[], []]);
});

test("a subject is held across the tenant from when it goes to staff until it is settled", async () => {
  const { staff, customer } = app.tenant();
  const [first, second, foreign] = [customer(STAFF), customer(), app.tenant().customer()];
  await first.call("refund", REFUND);
  await assertHeld(second, "refund", { ...REFUND, cents: 1 });
  assert(!JSON.stringify(second.sent).includes(first.owner.caller.actorId));

  const succeeds = async (chat: Chat, args: object) =>
    assert.deepEqual(results((await chat.call("refund", args)).events), ["success"]);
  await succeeds(second, { ...REFUND, order: "B2" });
  await succeeds(foreign, REFUND);
  await staff.decide(await staff.item(), false);
  await succeeds(second, REFUND);
});

test("with no subject, a hold stops neither another caller nor other arguments elsewhere", async () => {
  const { customer } = app.tenant();
  const [first, second] = [customer(STAFF), customer()];
  await first.call("pay", { cents: 5 });
  first.rule = () => false;
  const elsewhere = first.owner.session("other");
  await assertHeld(first, "pay", { currency: "EUR", cents: 5 }, elsewhere);
  assert.deepEqual(results((await first.call("pay", { cents: 6 }, elsewhere)).events), ["success"]);
  assert.deepEqual(results((await second.call("pay", { cents: 5 })).events), ["success"]);
});

test("of ten callers who race for one subject, one is dispatched", async () => {
  const chats = Array.from({ length: 10 }, app.tenant().customer.bind(null, false, []));
  for (const chat of chats) chat.act = () => ({ crash: "lost" });
  const turns = await Promise.all(chats.map((chat) => chat.call("refund", REFUND)));
  assert.equal(chats.flatMap(({ runs }) => runs).length, 1);
  assert.deepEqual(turns.flatMap(({ events }) => results(events)).sort(), [
    ...Array(9).fill("denied"),
    "unknown",
  ]);
});
