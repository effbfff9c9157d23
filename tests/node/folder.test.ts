// What the Node host keeps in its folder, and when it opens it.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { assertRefused, hang, results, toolCalls, until } from "../support/app.ts";
import type { Runtime } from "../support/runtime.ts";
import { NEEDS_PROC, openObjects, startHosted } from "./app.ts";

const PAY = { name: "pay", args: { cents: 5 } };

const filesOf = ({ disk }: Runtime, kind: string): string[] => readdirSync(join(disk, kind));

describe("the folder", { concurrency: true }, () => {
  test("has no file for an object that was only read, or that was erased", async () => {
    const { server, tenant } = await startHosted();
    const { customer, staff } = tenant();
    const chat = customer();
    assert.deepEqual(
      [await chat.messages(), await chat.owner.list("/sessions"), await staff.list("/inbox")],
      [[], [], []],
    );
    assert.deepEqual([filesOf(server, "Session"), filesOf(server, "Directory")], [[], []]);
    assert.equal(statSync(server.disk).mode & 0o077, 0);

    await chat.carriesOn();
    assert.notDeepEqual(filesOf(server, "Session"), []);
    await chat.delete();
    await until(() => filesOf(server, "Session").length === 0);
    await chat.carriesOn();
  });

  test("is refused to a second process, until the first is killed", async () => {
    const [first, second] = await Promise.all([startHosted(), startHosted()]);
    const takeOver = () => second.server.restart({ dataDir: first.server.disk });
    const chat = first.chat("Kept.");
    await chat.turn("Remember");
    await assert.rejects(takeOver(), /in use by another host/);
    const history = await chat.messages();

    await first.server.kill();
    await takeOver();
    const owner = second.person("acme", chat.script.id);
    assert.deepEqual(await owner.session(chat.script.id).messages(), history);
  });

  test("is not searched on waking: only what is due is opened", NEEDS_PROC, async () => {
    const app = await startHosted({ limits: { watchdogMs: 600_000 } });
    const resting = app.chat();
    resting.script.otherwise(() => "Done.");
    for (const name of "abcdefgh") await resting.owner.session(name).turn("Go");
    await app.deploy({ limits: { watchdogMs: 1000 } });
    const working = app.chat(["Lost", hang()], "Again.");
    await (await working.submit("Go")).until("text_delta");

    await app.server.restart();
    await until(() => working.script.requests.length === 2);
    assert.equal(openObjects(app.server).filter((path) => path.includes("/Session/")).length, 1);
  });

  test("is let go by idle objects, even one whose stream waits", NEEDS_PROC, async () => {
    const app = await startHosted({ limits: { watchdogMs: 600_000 } });
    const [idle, read] = [app.chat("Hello."), app.chat(toolCalls(PAY), "Paid.")];
    read.rule = () => "caller";
    const stream = await read.submit("Pay", { receivePrompts: true });
    const { data } = await stream.until("permission_request");
    await idle.turn("Hello");

    await until(() => openObjects(app.server).length === 0, { timeoutMs: 20_000, everyMs: 200 });
    await read.answer(data.id, { result: true });
    assert.deepEqual(results(await stream.all()), ["success"]);
    assert.equal((await idle.messages()).length, 2);
  });

  test("that is full acknowledges nothing, and loses nothing that it had", async () => {
    const app = await startHosted();
    const chat = app.chat("Kept.");
    await chat.turn("Remember");
    const history = await chat.messages();
    await app.server.restart({ ulimit: "-f 512" });

    const refused = await chat.post("/submit", { prompt: "x".repeat(900_000) });
    assertRefused(refused, 503);
    assert.deepEqual([await chat.messages(), chat.script.requests.length], [history, 1]);
    await chat.carriesOn();
  });
});
