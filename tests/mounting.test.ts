// The examples in examples/hosts.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { assertApprovedTurn, mountedVars, startScript } from "./support/mounted.ts";
import { wranglerDev } from "./support/wrangler.ts";

const EXAMPLES = join(import.meta.dirname, "../examples/hosts");

async function assertMounted(origin: string): Promise<void> {
  assert.equal(await (await fetch(`${origin}/health`)).text(), "The app is up");
  await assertApprovedTurn(origin);
}

for (const framework of ["hono", "express"]) {
  test(`the agent runs inside an app of ${framework}`, async () => {
    await assertMounted(await startScript([process.execPath, `${framework}.ts`], EXAMPLES));
  });
}

test("the agent runs in a Worker of its own, behind a service binding", async () => {
  const config = ["front.toml", "worker.toml"].map((name) => join(EXAMPLES, name));
  const server = await wranglerDev({ config, vars: await mountedVars() });
  after(() => server.stop());
  await assertMounted(server.url);
});
