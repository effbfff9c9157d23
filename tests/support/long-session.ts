// Long sessions, made by copying one real turn's rows. Thousands of real turns would take minutes.

import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import type { App, Chat } from "./app.ts";
import { holding } from "./disk.ts";

/** A row's id is its entry's number times this. */
const PIECES = 1000;

const ANSWER = "It **shipped** on Monday, and should arrive by Friday.\n\n- Desk lamp\n- Two bulbs";

/** A session of each of these many messages. The server is restarted, so none is in memory. */
export async function sessionsOf(app: App, ...lengths: number[]): Promise<Chat[]> {
  const chats = lengths.map(() => app.chat(ANSWER));
  for (const chat of chats) await chat.turn(`Where is order ${chat.script.id}?`);
  await app.server.kill();
  for (const [index, chat] of chats.entries()) {
    const [file] = holding(app.server.disk, `Where is order ${chat.script.id}?`);
    repeatTurn(join(app.server.disk, file), lengths[index] / 2);
  }
  await app.server.restart();
  return chats;
}

function repeatTurn(file: string, turns: number): void {
  const database = new DatabaseSync(file);
  const { rows, last } =
    database.prepare("SELECT count(*) rows, max(id) last FROM log").get() ?? {};
  assert.equal(last, Number(rows) * PIECES);
  const copy = database.prepare(`
    INSERT INTO log
    SELECT id + :by * ${PIECES}, task + :by, at, json_set(head, '$.last', id / ${PIECES} + :by),
      replace(facts, '_1"', '_' || (1 + :by) || '"')
    FROM log WHERE id <= ${last}`);
  database.exec("BEGIN");
  for (let turn = 1; turn < turns; turn++) copy.run({ by: BigInt(turn * Number(rows)) });
  database.exec("COMMIT");
  database.close();
}
