// Quotas: what counts, what is given back, and what concurrent callers can get.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, type Chat, dataOf, STAFF, startApp, until } from "../support/app.ts";
import { holding } from "../support/disk.ts";
import { onlyOnWorkerd } from "../support/hosts.ts";
import { DAY, paid, payOut, payout, steady, stepsOf } from "./fixture.ts";

const app = await startApp({ moreTools: true, limits: { graceMs: 0 } });

function limited(chat: Chat, ...quotas: object[]): Chat {
  chat.quotas = ({ cents }) =>
    quotas.map((it) => ({ key: "all", amount: cents, windowMs: DAY, ...it }));
  return chat;
}

test("a write takes all its keys or none, and no one is asked about one that has no room", async () => {
  const { customer, operator, staff } = app.tenant();
  const [ann, bob] = ["ann", "bob"].map((key) =>
    limited(customer(), { key, max: 600 }, { max: 1000 }),
  );
  await payOut(ann, 600);
  await payOut(ann, 1);
  bob.rule = () => STAFF;
  const { events } = await payOut(bob, 500);
  assert.match(dataOf(events, "tool_end")[0].toolResultData, /would pass a limit/);
  assert.deepEqual([paid(ann), paid(bob), await staff.list("/inbox")], [[600], [], []]);
  const meter = { unit: "amount", windowMs: DAY, used: 600 };
  assert.deepEqual(await operator.list("/meters"), [
    { ...meter, key: "ann", max: 600 },
    { ...meter, key: "all", max: 1000 },
  ]);
  assertRefused(await staff.get("/meters"), 403, /operator/);
  const [row] = await operator.listed("/audit", 3);
  assert.deepEqual([row.rejection, row.steps[0].reason], ["over_quota", "all"]);

  const elsewhere = limited(app.tenant().customer(), { max: 1000 });
  await payOut(elsewhere, 1000);
  assert.deepEqual(paid(elsewhere), [1000]);
});

test("an unknown write counts, and a failed, absent or denied one does not", async () => {
  const { customer, operator, staff } = app.tenant();
  const chat = limited(customer(), { max: 100 });
  const used = async () => (await operator.list("/meters"))[0]?.used ?? 0;
  chat.act = () => ({ refuse: "No funds" });
  await payOut(chat, 100, "a");
  chat.rule = () => STAFF;
  const { taskId } = await payOut(chat, 100, "b");
  await staff.decide(await staff.item(), false);
  await chat.owner.reaches(taskId, "completed");
  chat.rule = () => false;
  chat.act = () => ({ pending: 1 });
  await chat.owner.reaches((await payOut(chat, 100, "c")).taskId, "completed");
  await payOut(chat, 1, "d");
  assert.deepEqual([paid(chat), await used()], [[100, 100], 100]);
  await operator.post(`/inbox/${(await operator.item()).id}`, { outcome: "absent" });
  await until(async () => (await used()) === 0);
});

test("past its max a write goes to its role, who is shown by how much", async () => {
  const { id, customer, operator } = app.tenant();
  const max = app.person(id, "max", ["manager"]);
  const chat = limited(customer(), { key: "SECRET-KEY", max: 100, over: { role: "manager" } });
  await payOut(chat, 80, "a");
  await payOut(chat, 80, "b");
  const item = await max.item();
  assert.deepEqual(
    [item.overQuota[0].used, item.preview.title, paid(chat)],
    [80, "Pay out 80", [80]],
  );
  assert.equal((await max.decide(item, true)).body.status, "dispatched");
  assert.equal((await operator.list("/meters"))[0].used, 160);
  assert.deepEqual(stepsOf((await operator.list("/audit"))[0]), [
    "over_quota",
    "approved max http",
  ]);

  await app.backstage("eraseTenant", id);
  await until(() => holding(app.server.disk, "SECRET-KEY").length === 0);
});

test("the window rolls", async () => {
  const { customer, operator } = app.tenant();
  const chat = limited(customer(), { max: 1, windowMs: 1 });
  await payOut(chat, 1, "a");
  await payOut(chat, 1, "b");
  assert.deepEqual(paid(chat), [1]);
  // A window runs from the last moment at which its write could have been dispatched.
  await until(async () => (await operator.list("/meters")).length === 0, {
    timeoutMs: 15_000,
    everyMs: 500,
  });
  await payOut(chat, 1, "c");
  assert.deepEqual(paid(chat), [1, 1]);
});

test("a quota that is not sound runs nothing, and says why", async () => {
  const faults: [object[], RegExp][] = [
    [[{ amount: -5, max: 9 }], /amount must be a whole number that is not negative/],
    [[{ max: 0.5 }], /max must be a whole number/],
    [[{ max: 9, windowMs: 0 }], /windowMs must be from 1 ms/],
    [[{ max: 9 }, { max: 8 }], /another has the same key/],
    [[{ max: 9, over: "manager" }], /over must be \{ role \}/],
  ];
  for (const [quotas, why] of faults) {
    const chat = limited(app.tenant().customer(), ...quotas);
    await payOut(chat, 1);
    assert.deepEqual(paid(chat), []);
    await app.reported(why);
  }
});

test("200 callers race for a quota of 10, with hangs and kills", async (t) => {
  const app = await startApp({
    moreTools: true,
    tap: true,
    limits: { watchdogMs: 1000, toolTimeoutMs: 15_000, graceMs: 0 },
  });
  const { customer, operator } = app.tenant();
  const ledger: string[] = [];
  const callers = Array.from({ length: 200 }, () => limited(customer(), { max: 10 }));
  const never = new Promise<never>(() => {});
  for (const chat of callers) {
    chat.act = ({ idempotencyKey }) =>
      ledger.push(idempotencyKey) % 3 ? { result: "paid" } : never;
    chat.reconcile = ({ idempotencyKey }) => ({
      outcome: ledger.includes(idempotencyKey) ? "confirmed" : "unknown",
    });
  }
  let [claims, kills] = [0, 0];
  let restart: Promise<unknown> = Promise.resolve();
  app.hooks.directory = ({ call }) => {
    if (!call.startsWith('{"Reserve"')) return;
    if ([4, 9, 60].includes(++claims))
      restart = restart.then(() => app.deploy()).then(() => kills++);
    return claims % 7 === 0 && claims < 60 ? never : undefined;
  };
  const race = (chat: Chat, order: string) =>
    until(
      async () => {
        await restart;
        const stream = chat.begin([payout(1, order)], { detach: true, queue: true });
        return stream.then(
          (it) => it.drop().then(() => true),
          () => false,
        );
      },
      { timeoutMs: 90_000, everyMs: 200 },
    );
  const rest = (chat: Chat) =>
    until(
      () =>
        chat.executing().then(
          (it) => !it,
          () => false,
        ),
      { timeoutMs: 90_000, everyMs: 300 },
    );
  await Promise.all(callers.map((chat, index) => race(chat, `order ${index}`)));
  await until(() => kills === 3, { timeoutMs: 90_000 });
  await app.deploy();
  for (const chat of callers) await rest(chat);

  // A kill between a dispatch's commit and its request leaves an unknown write that never left.
  const unsent = await until(
    async () => {
      const rows = await operator.list("/audit");
      const dispatched = rows.filter(({ dispatchedAt }) => dispatchedAt);
      const [{ used }] = await operator.list("/meters");
      const isOver = rows.length >= 200 && used === dispatched.length;
      return isOver && dispatched.filter(({ idempotencyKey }) => !ledger.includes(idempotencyKey));
    },
    { timeoutMs: 30_000, everyMs: 300 },
  );
  assert(ledger.length + unsent.length <= 10, `${ledger.length} were paid`);
  t.diagnostic(
    `${ledger.length} paid and ${unsent.length} unsent in the race, with ${claims} claims`,
  );

  // Nothing is stranded: once those are settled, all that the ledger lacks can still be had.
  for (const { id } of unsent) {
    await until(
      async () => (await operator.post(`/inbox/${id}`, { outcome: "absent" })).status === 200,
      { timeoutMs: 30_000, everyMs: 300 },
    );
  }
  const late = Array.from({ length: 15 }, () => limited(customer(), { max: 10 }));
  for (const chat of late)
    chat.act = ({ idempotencyKey }) => ({ result: ledger.push(idempotencyKey) });
  await Promise.all(late.map((chat, index) => payOut(chat, 1, `late ${index}`)));
  assert.deepEqual([ledger.length, new Set(ledger).size], [10, 10]);
});

test("a quota adds at most 3 rows to a write", onlyOnWorkerd("only it bills rows"), async (t) => {
  const app = await startApp({ moreTools: true, tap: true, limits: { watchdogMs: 3_600_000 } });
  const rows = [];
  for (const quotas of [[], [{ max: 100 }], [{ max: 100 }, { key: "own", max: 100 }]]) {
    const { customer, operator } = app.tenant();
    const chat = limited(customer(), ...quotas);
    const written = async (count: number) => {
      await payOut(chat, 1, `${count}`);
      await until(
        async () =>
          (await operator.list("/audit")).filter((it) => it.outcome === "confirmed").length ===
          count,
      );
      return steady(() => app.backstage("rowsWritten"));
    };
    const before = await written(1);
    rows.push((await written(2)) - before);
  }
  t.diagnostic(`${rows} rows with no quota, one and two`);
  // The sweep deletes each key's row, which is billed too.
  assert(rows[1] + 1 - rows[0] <= 3 && rows[2] - rows[1] === 1, `${rows}`);
});
