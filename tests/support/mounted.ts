// Tries the agent of examples/hosts, wherever it is mounted.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { answerOf, Client } from "./client.ts";
import { startDaemon } from "./daemon.ts";
import { tempFolder } from "./exit.ts";
import { shop } from "./model/shop.ts";
import { startModel } from "./model.ts";
import { QUIET } from "./runtime.ts";

const TOKEN = "example";

/** Starts a model, and gives the agent's `env`. */
export async function mountedVars(): Promise<Record<string, string>> {
  const model = await startModel(shop);
  after(() => model.stop());
  return { MODEL_URL: model.url, MODEL: "scripted", TOKEN };
}

/** Starts a server, and gives the first loopback URL that it prints. */
export async function startScript([command, ...args]: string[], cwd: string): Promise<string> {
  const vars = { ...QUIET, ...(await mountedVars()), PORT: "0", DATA_DIR: tempFolder() };
  const env = { ...process.env, ...vars };
  const { child, stop } = startDaemon(command, args, {
    cwd,
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  after(stop);
  assert(child.stdout);
  for await (const line of createInterface(child.stdout)) {
    const url = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0];
    if (url) return url;
  }
  throw new Error(`${command} ended before it listened`);
}

/** The prompt has to arrive while its stream is open, so this also shows that nothing buffers. */
export async function assertApprovedTurn(origin: string): Promise<void> {
  assert.equal((await new Client(`${origin}/agent`).get("/messages")).status, 401);
  const session = new Client(`${origin}/agent`, { token: TOKEN, session: "s" });
  const stream = await session.submit("Refund $5 of order 1002", { receivePrompts: true });
  const { data } = await stream.until("permission_request");
  assert.equal((await session.answer(data.id, { result: true })).status, 200);
  const events = await stream.all();
  assert.equal(events.at(-1)?.event, "complete");
  assert.match(answerOf(events), /Refunded 500 cents of order 1002/);
}

/** Fetches the console's page and each file that it names, with no credentials. */
export async function assertConsole(folder: string): Promise<void> {
  const page = await fetch(folder);
  assert.equal(page.url, `${folder}/`);
  const policy = page.headers.get("content-security-policy") ?? "";
  assert.match(policy, /^default-src 'none'; script-src 'self';.*; frame-ancestors 'none'$/);
  assert.doesNotMatch(policy, /unsafe|\*/);
  assert.doesNotMatch(page.headers.get("cache-control") ?? "", /immutable/);

  const types = [];
  for (const [, name] of (await page.text()).matchAll(/(?:src|href)="(.*?)"/g)) {
    const file = await fetch(new URL(name, page.url));
    assert(file.ok && (await file.text()), name);
    assert.match(file.headers.get("cache-control") ?? "", /immutable/);
    types.push(file.headers.get("content-type")?.split(";")[0]);
  }
  assert.deepEqual(types, ["image/svg+xml", "text/javascript", "text/css"]);
}
