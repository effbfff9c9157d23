// docs/start.md, with the files that it prints.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { answerOf, Client } from "./support/client.ts";
import { checkTypes, projectFrom } from "./support/manual.ts";
import { shop } from "./support/model/shop.ts";
import { startModel } from "./support/model.ts";
import { assertConsole } from "./support/mounted.ts";
import { wranglerDev } from "./support/wrangler.ts";

const project = projectFrom("docs/start.md");

test("its files pass a strict type check", () => checkTypes(project));

test("under wrangler dev, a refund is asked about and made, and the console is served", async () => {
  const model = await startModel(shop);
  after(() => model.stop());
  const vars = { MODEL_URL: model.url, MODEL: "scripted", TOKEN: "secret" };
  const server = await wranglerDev({ config: join(project, "wrangler.toml"), vars });
  after(() => server.stop());

  const client = new Client(server.url, { token: "secret" });
  const stream = await client.submit("Refund $5 of order 1001", { receivePrompts: true });
  const { data } = await stream.until("permission_request");
  assert.deepEqual(data.toolArgs, { order: "1001", cents: 500 });
  await client.post(`/prompts/${data.id}`, { result: true });
  assert.match(answerOf(await stream.all()), /Refunded 500 cents of order 1001/);
  await assertConsole(`${server.url}/console`);
});
