import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { answerOf } from "../support/app.ts";
import { HOST } from "../support/hosts.ts";
import { startHosted } from "./app.ts";

const AT_ONCE = 32;
/** The runtimes differ only in how they close a file, and a leak there shows within hundreds. */
const SESSIONS = HOST === "node" ? 10_000 : 1000;
/** A busy machine takes many times as long as an idle one. */
const SLOW = { timeout: 900_000 };

test(`${SESSIONS} sessions fit in 256 open files and bounded memory`, SLOW, async (t) => {
  const app = await startHosted();
  await app.server.restart({ ulimit: "-n 256" });
  const { script, owner } = app.chat();
  script.otherwise(() => "Hello.");

  let next = 0;
  async function wasmBytesAfter(count: number): Promise<number> {
    const visitors = Array.from({ length: AT_ONCE }, async () => {
      while (next < count) {
        assert.equal(answerOf(await owner.session(`s${next++}`).turn("Hi")), "Hello.");
      }
    });
    await Promise.all(visitors);
    return (await app.server.control("wasmBytes")) as number;
  }
  const [early, late] = [await wasmBytesAfter(500), await wasmBytesAfter(SESSIONS)];
  t.diagnostic(`Wasm memory: ${early} bytes after 500 sessions, ${late} after ${SESSIONS}`);

  assert(late < early + 2 ** 21);
  assert.doesNotMatch(app.server.logs, /failed|broken/);
  const files = readdirSync(join(app.server.disk, "Session"));
  assert.equal(files.filter((name) => name.endsWith(".sqlite")).length, SESSIONS);
  assert.equal((await owner.session("s0").messages()).length, 2);
});
