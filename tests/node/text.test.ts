import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/until.ts";
import { startHosted } from "./app.ts";

test("callers whose ids differ only in characters that SQLite's drivers drop stay apart", async () => {
  const app = await startHosted();
  const { id: tenantId, customer, operator } = app.tenant();
  const { script } = customer();
  script.otherwise(() => "Hello.");
  const ids = ["a", "a\0b", "a\x010b", "\ufeffa", "\ufffea", "\ufefe1a", "\ufffd1a"];
  const callers = ids.map((actorId) => app.as({ tenantId, actorId }));
  const sessions = () =>
    Promise.all(callers.map(async (it) => (await it.fetch(`${operator.url}/sessions`)).body.items));
  for (const it of callers) await it.submit({ prompt: script.id, context: { chat: script.id } });
  await until(async () => (await sessions()).every(({ length }) => length === 1));

  // It finds them by the ids that it reads back from the tenant's directory.
  await app.backstage("eraseTenant", tenantId);
  assert.deepEqual((await sessions()).flat(), []);
});
