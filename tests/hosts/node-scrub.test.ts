// The bytes of deleted rows, in the Node host's files.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { Folder } from "../../dist/node/folder.js";
import { Objects } from "../../dist/node/objects.js";
import type { Storage } from "../../dist/node/storage.js";
import { holdingBytes } from "../support/disk.ts";
import { tempFolder } from "../support/exit.ts";
import { until } from "../support/until.ts";

type Statement = [sql: string, ...values: (string | number)[]];

/** An object that runs the statements that it is sent. */
class Plain {
  readonly #storage: Storage;

  constructor(state: unknown) {
    this.#storage = (state as { storage: Storage }).storage;
  }

  async fetch(request: Request): Promise<Response> {
    const statements = (await request.json()) as Statement[];
    return Response.json(statements.map((it) => [...this.#storage.sql.exec(...it).raw()]).at(-1));
  }

  alarm(): void {}
  webSocketClose(): void {}
  free(): void {}
}

function open(t: { after(close: () => void): void }, folder = tempFolder()) {
  const disk = new Folder(folder);
  const objects = new Objects(disk, { Session: Plain, Directory: Plain }, {});
  t.after(() => {
    objects.close();
    disk.close();
  });
  const stub = objects.namespace("Session").getByName("only");
  const run = async (...statements: Statement[]) =>
    (
      await stub.fetch("http://object/", { method: "POST", body: JSON.stringify(statements) })
    ).json();
  return { folder, files: disk.files, run };
}

const SCHEMA: Statement[] = [
  ["CREATE TABLE numbered (id INTEGER PRIMARY KEY, who, text)"],
  ["CREATE TABLE keyed (id TEXT PRIMARY KEY, who, text) WITHOUT ROWID"],
];
const TABLES = ["numbered", "keyed"];
const mark = (who: number): string => `<secret of ${who}>`;
const forget = (who: number) =>
  TABLES.map((table): Statement => [`DELETE FROM ${table} WHERE who = ?`, who]);
const rowsOf = (table: string) => `SELECT * FROM ${table} ORDER BY id`;

/** Rows of ten people, which grow, shrink and move between pages. Some need overflow pages. */
function churn(seed: number, length = 3000): Statement[] {
  const rows = Array.from({ length }, (_, at) => {
    const drawn = createHash("sha256").update(`${seed} ${at}`).digest();
    return [drawn.readUInt16BE() % 1000, drawn[2] % 41];
  });
  return rows.flatMap(([id, size]) =>
    TABLES.map((table): Statement => {
      const text = mark(id % 10).repeat(size === 40 ? 700 : size + 1);
      return [`INSERT OR REPLACE INTO ${table} VALUES (?, ?, ?)`, id, id % 10, text];
    }),
  );
}

function apply(database: DatabaseSync, statements: Statement[]): void {
  database.exec("BEGIN");
  for (const [sql, ...values] of statements) database.prepare(sql).run(...values);
  database.exec("COMMIT");
}

test("a scrub leaves no copy of a deleted row, and changes no other", async (t) => {
  const { folder, files, run } = open(t);
  const reference = new DatabaseSync(":memory:");
  for (let who = 0; who < 6; who++) {
    for (const statements of [who === 0 ? SCHEMA : churn(who), churn(who + 10), forget(who)]) {
      await run(...statements);
      apply(reference, statements);
      await files.scrub("all");
    }
    assert.deepEqual(holdingBytes(folder, mark(who)), []);
  }
  assert.deepEqual(await run(["SELECT * FROM pragma_integrity_check"]), [["ok"]]);
  for (const table of TABLES) {
    const expected = reference.prepare(rowsOf(table)).all();
    assert.deepEqual(await run([rowsOf(table)]), expected.map(Object.values));
  }
});

test("a row that is rewritten leaves the files of an object that stays busy", async (t) => {
  const { folder, run } = open(t);
  await run(...SCHEMA, ["INSERT INTO numbered VALUES (1, 1, ?)", mark(1)]);
  await run(["DELETE FROM numbered"], ["INSERT INTO numbered VALUES (1, 1, 'masked')"]);
  assert.notDeepEqual(holdingBytes(folder, mark(1)), []);
  const isGone = async () => {
    await run(["INSERT INTO numbered (text) VALUES ('more')"]);
    return holdingBytes(folder, mark(1)).length === 0;
  };
  await until(isGone, { timeoutMs: 30_000, everyMs: 200 });
});

test("what a crash left unscrubbed is scrubbed at the next start", async (t) => {
  const { folder, run } = open(t);
  await run(...SCHEMA, ...churn(1, 100));
  await run(...forget(1));
  const crashed = tempFolder();
  cpSync(folder, crashed, { recursive: true });
  assert.notDeepEqual(holdingBytes(crashed, mark(1)), []);
  open(t, crashed);
  assert.deepEqual(holdingBytes(crashed, mark(1)), []);
  assert.notDeepEqual(holdingBytes(crashed, mark(2)), []);
});

test("a file that was written without secure_delete loses its old rows too", async (t) => {
  const folder = tempFolder();
  mkdirSync(join(folder, "Session"));
  const name = createHash("sha256").update("only").digest("hex");
  const old = new DatabaseSync(join(folder, "Session", `${name}.sqlite`));
  old.exec("PRAGMA secure_delete = OFF");
  apply(old, [...SCHEMA, ...churn(1), ...forget(1)]);
  old.close();
  assert.notDeepEqual(holdingBytes(folder, mark(1)), []);

  const { files, run } = open(t, folder);
  await run(...forget(2));
  await files.scrub("all");
  assert.deepEqual(
    [1, 2].flatMap((who) => holdingBytes(folder, mark(who))),
    [],
  );
  assert.deepEqual(await run(["SELECT * FROM pragma_integrity_check"]), [["ok"]]);
});
