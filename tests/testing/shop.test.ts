// The shop's own tests, on a copy of it with a fault planted in `reconcile`.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { projectOf, runTests } from "../support/manual.ts";

test("crashEverywhere catches a reconcile that looks the refund up by the wrong key", () => {
  const project = projectOf("examples/shop");
  const source = readFileSync(join(project, "tools.ts"), "utf8");
  const planted = source.replace(".find(idempotencyKey)", ".find(_.order)");
  assert.notEqual(planted, source);
  writeFileSync(join(project, "tools.ts"), planted);
  const report = runTests(project, "agent.test.ts");
  assert.match(report, /With a crash after refund ran: The reconcile of refund gave "absent"/);
  assert.match(report, /pass 2\b.*fail 1\b/s);
});
