// The committed databases of tests/stored, opened by the product as it is today.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, test } from "node:test";
import type { Notes, Reading, StoredObject } from "../stored/stored.ts";
import { cast, FOLDER, fileOf, read, SETTINGS, storedSql } from "../stored/stored.ts";
import { A2a } from "../support/a2a.ts";
import {
  answerOf,
  assertRefused,
  dataOf,
  type Json,
  type Person,
  results,
  startApp,
  until,
} from "../support/app.ts";
import { storedObjects } from "../support/disk.ts";
import { APPROVE, userOf } from "../support/mcp.ts";

const { tasks, job, readings }: Notes = JSON.parse(
  readFileSync(join(FOLDER, "notes.json"), "utf8"),
);

/** Starts on the committed databases. Those that `isNewer` picks say that they are in format 99. */
async function open(isNewer: (object: StoredObject) => boolean = () => false) {
  const app = await startApp({ ...SETTINGS, moreTools: true });
  const newer: string[] = [];
  for (const object of storedSql()) {
    const file = await fileOf(app, object);
    mkdirSync(dirname(file), { recursive: true });
    const database = new DatabaseSync(file);
    database.exec(`PRAGMA journal_mode = WAL; BEGIN; ${object.sql} COMMIT`);
    if (isNewer(object)) {
      database.exec("UPDATE object SET format = 99, state = 'not JSON'");
      newer.push(file);
    }
    database.close();
  }
  const people = cast(app);
  people.chat.script.otherwise(() => "Noted.");
  return { app, newer, ...people, orders: people.ada.session("orders") };
}

async function readsAsBefore(people: Record<Reading["as"], Person>): Promise<void> {
  for (const { as, path, answer } of readings) {
    const now: Json = await read(people[as], path);
    // Format 1 listed sessions by their creation.
    if (path === "/sessions") now.items.sort((a: Json, b: Json) => b.createdAt - a.createdAt);
    assert.partialDeepStrictEqual([path, now], [path, answer]);
  }
}

describe("format 1", async () => {
  const { app, chat, orders, ...people } = await open();
  const { ada, staff, operator } = people;

  test("every route answers as it did when the databases were stored", () => readsAsBefore(people));

  test("its sessions have titles, and are listed by their last activity", async () => {
    assert.deepEqual(
      (await ada.list("/sessions")).map(({ title, awaitsOwner }) => [title, awaitsOwner]),
      [
        ["Où est A1 ?", false],
        ["Hello", false],
        ["Is C3 in stock?", true],
        ["Post it", false],
      ],
    );
  });

  test("a request key replays its turn, and calls no model", async () => {
    const again = await orders.submit("Où est A1 ?", {}, { "idempotency-key": "first" });
    const answer = answerOf(await again.all());
    assert.deepEqual([again.taskId, answer], [tasks.keyed, "It's on its way: 📦"]);
    assert.deepEqual(chat.script.requests, []);
  });

  test("the holds still stand", async () => {
    const other = app.tenant("shop").customer();
    for (const order of ["A1", "B2"]) {
      for (const tool of ["refund", "store_credit"]) {
        const { events } = await other.call(tool, { order, cents: 1 });
        assert.match(dataOf(events, "tool_end")[0].toolResultData, /not settled/);
      }
    }
    assert.deepEqual(other.runs, []);
  });

  test("the parked approval is given, its write runs once, and the model is told", async () => {
    assert.equal((await staff.decide(await staff.item(), true)).status, 200);
    await ada.reaches(tasks.parked, "completed");
    assert.deepEqual(
      chat.runs.map(({ tool, input }) => [tool, input]),
      [["refund", { order: "A1", cents: 9000 }]],
    );
    assert.match(JSON.stringify(chat.sent), /Ada asked about order A1.*Refund A1.*succeeded/);
  });

  test("the grant still covers its tool", async () => {
    const { events } = await chat.call("pay", { cents: 1 });
    assert.deepEqual(results(events), ["success"]);
  });

  test("the ask, the outside job, the MCP task and the unknown outcome are settled", async () => {
    const questions = ada.session("questions");
    const [{ event }] = await questions.prompts();
    await questions.answer(event.id, { response: { type: "answer", values: [], text: "L" } });
    await app.as(ada.caller).settle(job, { result: "posted" });
    const user = userOf(chat);
    const [key] = Object.keys((await user.get(tasks.mcp)).inputRequests);
    await user.update(tasks.mcp, { [key]: APPROVE });
    const [{ id }] = await operator.list("/inbox");
    assert.equal((await operator.post(`/inbox/${id}`, { outcome: "confirmed" })).status, 200);

    for (const task of [tasks.asking, tasks.job, tasks.mcp]) await ada.reaches(task, "completed");
    const ran = (name: string) => chat.runs.findLast(({ tool }) => tool === name);
    assert.partialDeepStrictEqual(ran("look"), { state: "kept", answers: { size: { text: "L" } } });
    assert.deepEqual(ran("pay")?.input, { cents: 700, currency: "EUR" });
    await operator.listed("/inbox", 0);
    assert.deepEqual(chat.script.refusals, []);
  });
});

test("format 1 opens whole though its migration is killed at each write", async () => {
  const { app, chat, ...people } = await open();
  const { server } = app;
  const formats = () =>
    Object.values(storedObjects(server.disk)).flatMap(({ object = [] }) =>
      object.map((it: Json) => it.format),
    );
  const stillOld = () => formats().filter((format) => format === 1n).length;
  const subjects = storedSql().filter(({ name }) => name.startsWith("subject"));
  // Each start is let one write further into the first object that is still old.
  let [freezeAfter, old, kills] = [1, stillOld(), 0];
  for (; old > 0; kills++) {
    await app.deploy({ freezeAfter });
    const from = server.logs.length;
    const touchAll = async () => {
      await readsAsBefore(people);
      for (const { name } of subjects) await app.backstage("replay", name, ['{"Releases":[]}']);
    };
    const frozen = until(() => server.logs.includes("Frozen", from) || stillOld() === 0);
    const used = touchAll();
    await Promise.race([used, frozen]);
    await server.kill();
    await Promise.all([
      frozen,
      used.catch((error) => assert.notEqual(error.code, "ERR_ASSERTION", error)),
    ]);
    [freezeAfter, old] = stillOld() < old ? [1, stillOld()] : [freezeAfter + 1, old];
  }
  assert(kills > 2 * storedSql().length, `it was killed only ${kills} times`);

  await app.deploy();
  await readsAsBefore(people);
  const { events } = await app
    .tenant("shop")
    .customer()
    .call("store_credit", { order: "B2", cents: 1 });
  assert.match(dataOf(events, "tool_end")[0].toolResultData, /not settled/);
  await people.staff.decide(await people.staff.item(), true);
  await people.ada.reaches(tasks.parked, "completed");
  assert.equal(chat.runs.length, 1);
});

describe("a newer format is refused, and left byte for byte", { concurrency: 2 }, () => {
  const NEWER = /stored in format 99, which needs a newer version of Stayline/;

  /** SQLite may make an empty write-ahead log beside a database that it only reads. */
  const bytesOf = (files: string[]) =>
    files
      .flatMap((file) => [file, `${file}-wal`])
      .map((file) => (existsSync(file) ? readFileSync(file, "base64") : ""));

  function assertNewer(response: Parameters<typeof assertRefused>[0]): void {
    assertRefused(response, 500, NEWER);
    assert.equal(response.body.code, "newer_format");
  }

  test("in a session", async () => {
    const { app, newer, chat, ada, staff, orders } = await open(({ kind }) => kind === "Session");
    const before = bytesOf(newer);
    const a2a = new A2a("JSONRPC", ada);
    for (const path of ["/executing", "/messages", "/events"]) assertNewer(await orders.get(path));
    assertNewer(await orders.post("/submit", { prompt: "Hi" }));
    assertNewer(await orders.post("/abort"));
    assertNewer(await orders.delete());
    assertNewer(await ada.post(`/tasks/${tasks.parked}/cancel`));
    assertNewer(await staff.decide(await staff.item(), true));
    assert.match((await a2a.refuses("internal", "GetTask", { id: tasks.job })).message, NEWER);
    const { body } = await userOf(chat).send("tasks/get", { taskId: tasks.mcp });
    assert.match(body.error.message, NEWER);
    await assert.rejects(app.as(ada.caller).export(), NEWER);

    await app.server.kill();
    assert.deepEqual(bytesOf(newer), before);
    assert.deepEqual([chat.runs, chat.script.requests], [[], []]);
  });

  test("in a directory", async () => {
    const { app, newer, ada, staff, operator } = await open(({ kind }) => kind === "Directory");
    const before = bytesOf(newer);
    for (const path of ["/sessions", "/grants"]) assertNewer(await ada.get(path));
    assertNewer(await ada.delete("/grants/pay"));
    assertNewer(await staff.get("/inbox"));
    assertNewer(await operator.get("/audit"));
    assert.match((await new A2a("JSONRPC", ada).refuses("internal", "ListTasks")).message, NEWER);
    await assert.rejects(app.backstage("eraseTenant", "shop"), NEWER);
    // A chat goes on, and its letters wait in its outbox.
    await ada.session("new").turn("Hi");
    await app.reported(/delivery\.failed/);

    await app.server.kill();
    assert.deepEqual(bytesOf(newer), before);
  });
});
