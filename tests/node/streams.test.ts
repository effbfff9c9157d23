import assert from "node:assert/strict";
import { test } from "node:test";
import { hang } from "../support/app.ts";
import { startHosted } from "./app.ts";

test("a stream's headers do not wait for its first event or heartbeat", async () => {
  const app = await startHosted({ limits: { heartbeatMs: 600_000 } });
  const stream = await app.chat(hang()).submit("Go");
  assert.match(stream.taskId, /^task_/);
  await stream.drop();
});
