import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, dataOf, names, results, STAFF, startApp, until } from "../support/app.ts";

const LARGE = { order: "A1", cents: 9000 };
const app = await startApp();

test("a large refund waits for staff through a chat and a kill, and runs once", async () => {
  const app = await startApp();
  const { id, staff, operator, customer } = app.tenant();
  // The requester holds the role, and still may not decide.
  const chat = customer({ ...STAFF, summary: "Refund 90.00" }, ["staff"]);
  chat.act = () => ({ result: "receipt 77" });
  const { taskId, events } = await chat.call("refund", LARGE);
  assert.deepEqual(names(events), ["tool_start", "waiting", "text_delta", "complete"]);
  assert.equal(await chat.owner.state(taskId), "awaiting_approval");
  assert.deepEqual([await chat.executing(), await chat.prompts()], [false, []]);
  await chat.turn("Meanwhile, hello");
  await app.deploy();

  const item = await staff.item();
  const { actionId, expiresAt, preparedHash } = item;
  assert.deepEqual(dataOf(events, "waiting"), [
    { taskId, actionId, toolName: "refund", role: "staff", expiresAt },
  ]);
  assert.partialDeepStrictEqual(item, {
    kind: "approval",
    taskId,
    requestedBy: chat.owner.caller.actorId,
    toolName: "refund",
    toolArgs: LARGE,
    summary: "Refund 90.00",
    expiresAt: item.createdAt + 86_400_000,
  });
  assert.match(preparedHash, /^[0-9a-f]{64}$/);
  const { messages, ...detail } = (await staff.get(`/inbox/${item.id}`)).body;
  assert.deepEqual(detail, item);
  assert.match(messages[0].content, /9000/);
  assert.deepEqual(messages, await chat.messages());

  for (const other of [chat.owner, operator, app.person(id, "nobody"), app.tenant().staff]) {
    assert.deepEqual(await other.list("/inbox"), []);
    assertRefused(await other.get(`/inbox/${item.id}`), 404);
    assertRefused(await other.decide(item, true), 404);
  }
  assertRefused(await chat.answer(item.id, { result: true }), 404);
  assert.deepEqual(chat.runs, []);

  assert.deepEqual((await staff.decide(item, true, "Damaged")).body, {
    ok: true,
    status: "dispatched",
  });
  assert.deepEqual(await staff.list("/inbox"), []);
  await chat.owner.reaches(taskId, "completed");
  assert.deepEqual((await staff.decide(item, true)).body, { ok: true, status: "dispatched" });
  assertRefused(await staff.decide(item, false), 409);
  assert.deepEqual(
    chat.runs.map(({ input }) => input),
    [LARGE],
  );

  assert.match(chat.sent.at(-1).content, /receipt 77/);
  const later = await (await chat.events(events.at(-1)?.id)).all();
  assert.deepEqual([results(later), dataOf(later, "complete").length], [["success"], 2]);
  assert.match(JSON.stringify(await chat.messages()), /receipt 77/);
  const row = await operator.audited("confirmed");
  assert.partialDeepStrictEqual(row, {
    taskId,
    toolArgs: LARGE,
    preparedHash,
    requestedBy: item.requestedBy,
    approved: true,
    decidedBy: "sam",
    reason: "Damaged",
    result: "receipt 77",
  });
  assert(row.requestedAt <= row.decidedAt && row.decidedAt <= row.dispatchedAt);
  assertRefused(await staff.get("/audit"), 403, /operator/);
  await chat.carriesOn();
});

const RACERS = ["approval", "denial", "cancel"];

for (const [first, leader] of RACERS.entries()) {
  test(`fifty approvals, denials and cancels give one decision, with the ${leader} sent first`, async () => {
    const { id, staff, operator, customer } = app.tenant();
    const chat = customer(STAFF);
    const { taskId } = await chat.call("refund", LARGE);
    const item = await staff.item();
    const answers = await Promise.all(
      Array.from({ length: 50 }, async (_, index) => {
        const kind = RACERS[(index + first) % 3];
        const { status } = await (kind === "cancel"
          ? chat.owner.post(`/tasks/${taskId}/cancel`)
          : app.person(id, `staff ${index}`, ["staff"]).decide(item, kind === "approval"));
        return `${kind} ${status}`;
      }),
    );
    await until(async () => /^(canceled|completed)$/.test(await chat.owner.state(taskId)));

    // No one decided if a cancel came first.
    const [{ approved, decidedBy }] = await operator.listed("/audit", 1);
    const status = (decision: boolean) => (decidedBy && approved === decision ? 200 : 409);
    assert.deepEqual(
      new Set(answers),
      new Set([`approval ${status(true)}`, `denial ${status(false)}`, "cancel 202"]),
    );
    const replay = await chat.owner.replay(taskId);
    assert.equal(replay.filter(({ data }) => data.type === "prompt.resolved").length, 1);
    assert(chat.runs.length <= (approved ? 1 : 0));
    assert.deepEqual(await staff.list("/inbox"), []);
    await chat.carriesOn();
  });
}

test("a wrong hash or a malformed decision dispatches nothing, and leaves the item open", async () => {
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  await chat.call("refund", LARGE);
  await chat.call("refund", { ...LARGE, order: "B2" });
  const items = await staff.listed("/inbox", 2);
  const [{ id, preparedHash }, other] = items;
  for (const [body, status] of [
    [{ preparedHash: "0".repeat(64), approved: true }, 409],
    [{ preparedHash: other.preparedHash, approved: true }, 409],
    [{ preparedHash: "", approved: false }, 409],
    [{ approved: true }, 400],
    [{ preparedHash }, 400],
    [{ preparedHash, approved: "true" }, 400],
    [{ preparedHash, approved: true, reason: 1 }, 400],
    [{ preparedHash, approved: true, outcome: "absent" }, 400],
    [{ outcome: "confirmed" }, 400],
  ] as const) {
    assertRefused(await staff.post(`/inbox/${id}`, body), status);
  }
  assert.deepEqual([await staff.list("/inbox"), chat.runs], [items, []]);
});

test("an expired approval is denied with no client, and dispatches nothing", async () => {
  const app = await startApp({ limits: { promptMs: 300 }, hooks: ["onEvent"] });
  const told: Record<string, { item: object }> = {};
  app.hooks.onEvent = ({ event }) => Object.assign(told, { [event.type]: event });
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  await chat.call("refund", LARGE);
  await until(() => told["task.ended"]);
  assertRefused(await staff.decide(told["approval.opened"].item, true), 409, /expired/);
  assert.deepEqual([await staff.list("/inbox"), chat.runs], [[], []]);
  await chat.carriesOn();
});

test("an approval from before a deploy that changed the tool is void, and asked again", async () => {
  const app = await startApp();
  const { staff, customer } = app.tenant();
  const chat = customer(STAFF);
  const { taskId } = await chat.call("pay", { cents: 9000 });
  const stale = await staff.item();

  // The rule runs again before dispatch, which holds the approved call until the kill.
  const rechecking = Promise.withResolvers<void>();
  chat.rule = () => new Promise(() => rechecking.resolve());
  assert.equal((await staff.decide(stale, true)).status, 200);
  await rechecking.promise;
  chat.rule = () => STAFF;
  await app.deploy({ payVersion: "2" });
  await chat.owner.reaches(taskId, "awaiting_approval");

  const fresh = await staff.item();
  assert.notEqual(fresh.preparedHash, stale.preparedHash);
  assertRefused(await staff.decide({ ...stale, id: fresh.id }, true), 409);
  await staff.decide(stale, true);
  assert.deepEqual([await staff.list("/inbox"), chat.runs], [[fresh], []]);
  await staff.decide(fresh, true);
  await chat.owner.reaches(taskId, "completed");
  assert.equal(chat.runs.length, 1);
});

test("an approval does not carry over to a rule that now denies, or names another role", async () => {
  const { id, staff, customer } = app.tenant();
  const chat = customer(STAFF);
  const { taskId } = await chat.call("refund", LARGE);
  chat.rule = () => ({ role: "manager" });
  await staff.decide(await staff.item(), true);
  const manager = app.person(id, "mia", ["manager"]);
  const item = await manager.item();
  chat.rule = () => ({ deny: "Already refunded." });
  await manager.decide(item, true);
  await chat.owner.reaches(taskId, "completed");
  assert.match(chat.sent.at(-1).content, /Already refunded/);
  assert.deepEqual(chat.runs, []);
});

const ORDERS = ["paid", "denied", "refused"];

for (const sequence of ["012", "021", "102", "120", "201", "210"]) {
  for (const approval of [STAFF, "caller"]) {
    const who = approval === STAFF ? "staff" : "the caller";
    test(`three approvals of one message, answered by ${who} in the order ${sequence}`, async () => {
      const { staff, operator, customer } = app.tenant();
      const chat = customer(approval);
      chat.act = ({ input }) => (input.order === "paid" ? { result: "ok" } : { refuse: "No." });
      const calls = ORDERS.map((order) => ({ name: "refund", args: { order, cents: 1 } }));
      const stream = await chat.begin(calls, { receivePrompts: true });
      const items = await until(async () => {
        const prompts = (await chat.prompts()).map(({ event }) => event);
        const open = approval === STAFF ? await staff.list("/inbox") : prompts;
        return open.length === 3 && open;
      });
      for (const order of Array.from(sequence, (digit) => ORDERS[Number(digit)])) {
        const item = items.find(({ toolArgs }) => toolArgs.order === order);
        const { status } = await (approval === STAFF
          ? staff.decide(item, order !== "denied")
          : chat.answer(item.id, { result: order !== "denied" }));
        assert.equal(status, 200);
      }
      await stream.all();
      await chat.owner.reaches(stream.taskId, "completed");

      assert.deepEqual(chat.runs.map(({ input }) => input.order).sort(), ["paid", "refused"]);
      for (const [index, outcome] of ["confirmed", "rejected", "failed"].entries()) {
        assert.equal((await operator.audited(outcome)).toolArgs.order, ORDERS[index]);
      }
      await chat.carriesOn();
    });
  }
}

test("under admission, a role's approval is the caller's own, and so are unknown outcomes", async () => {
  const chat = (await startApp({ admission: { token: "let-me-in" } })).chat();
  chat.rule = () => STAFF;
  chat.act = () => ({ crash: "lost" });
  const stream = await chat.begin([{ name: "pay", args: { cents: 5 } }], { receivePrompts: true });
  const { data } = await stream.until("permission_request");
  assert.deepEqual(await chat.owner.list("/inbox"), []);
  await chat.answer(data.id, { result: true });
  assert.deepEqual(results(await stream.all()), ["unknown"]);

  const item = await chat.owner.item();
  assert.partialDeepStrictEqual(item, { kind: "unknown", requestedBy: "default" });
  assert.equal((await chat.owner.post(`/inbox/${item.id}`, { outcome: "confirmed" })).status, 200);
  assert.equal((await chat.owner.audited("confirmed")).decidedBy, "default");
  assert.deepEqual(await chat.owner.list("/inbox"), []);
});

test("allow-project covers a caller's sessions until it is revoked, and never a role", async () => {
  const { staff, customer } = app.tenant();
  const [chat, neighbour] = [customer("caller"), customer("caller")];
  const stream = await chat.begin([{ name: "pay", args: { cents: 1 } }], { receivePrompts: true });
  await chat.answer((await stream.until("permission_request")).data.id, {
    result: "allow-project",
  });
  assert.deepEqual(results(await stream.all()), ["success"]);
  const granted = async () => (await chat.owner.list("/grants")).map(({ toolName }) => toolName);
  assert.deepEqual([await granted(), await neighbour.owner.list("/grants")], [["pay"], []]);

  // With no one listening, a call that needs its caller is denied at once.
  const elsewhere = async (name: string, args: object) =>
    results((await chat.call(name, args, chat.owner.session("other"))).events);
  assert.deepEqual(await elsewhere("pay", { cents: 2 }), ["success"]);
  assert.deepEqual(await elsewhere("refund", LARGE), ["denied"]);
  assert.deepEqual(results((await neighbour.call("pay", { cents: 2 })).events), ["denied"]);
  chat.rule = () => STAFF;
  await chat.call("pay", { cents: 3 });
  assert.equal((await staff.item()).toolArgs.cents, 3);

  chat.rule = () => "caller";
  await neighbour.owner.delete("/grants/pay");
  assert.deepEqual(await granted(), ["pay"]);
  assert.deepEqual((await chat.owner.delete("/grants/pay")).body, { ok: true });
  assert.deepEqual([await granted(), await elsewhere("pay", { cents: 4 })], [[], ["denied"]]);
  assert.equal(chat.runs.length, 2);
});
