import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertRefused, STAFF, startApp, until } from "../support/app.ts";
import { holding } from "../support/disk.ts";
import { clientOf, collect } from "../support/typed.ts";
import { spoken } from "./fixture.ts";

const app = await startApp({ supportRoles: ["support"] });
const pay = { name: "pay", args: { cents: 1 } };

describe("an inbox item", { concurrency: true }, () => {
  test("shows its whole conversation up to now, in pages, until it is decided", async () => {
    const { staff, customer } = app.tenant();
    const chat = customer(STAFF);
    const earlier = Array.from({ length: 60 }, (_, n) => ({
      author: "user",
      text: `Complaint ${n}`,
    }));
    await app.as(chat.owner.caller).append(chat.script.id, earlier);
    await chat.call(pay.name, pay.args);
    await chat.turn("Never mind");
    const [item, { inbox }] = [await staff.item(), clientOf(staff)];
    const { messages: newest } = await inbox.get(item.id);
    const { messages: rest } = await inbox.get(item.id, { before: newest[0].id });
    assert.equal(newest.length, 50);
    assert.deepEqual([...rest, ...newest], await chat.messages());
    await staff.decide(item, false);
    await assert.rejects(inbox.get(item.id), { status: 404 });
  });

  test("tells its decider that the payment failed, or that a deploy voided it", async () => {
    const app = await startApp();
    const { id, staff, customer } = app.tenant();
    const [chat, { inbox }] = [customer(STAFF), clientOf(staff)];
    const approve = async (before: () => unknown) => {
      await chat.idle();
      await chat.call(pay.name, pay.args);
      const item = await staff.item();
      await before();
      await staff.decide(item, true);
      const other = app.person(id, "sue", ["staff"]);
      assertRefused(await other.get(`/inbox/${item.id}/outcome`), 404);
      return inbox.outcome(item.id);
    };
    chat.act = () => ({ refuse: "The card is closed." });
    assert.deepEqual(await approve(() => {}), {
      status: "dispatched",
      outcome: "failed",
      result: "The card is closed.",
    });
    assert.deepEqual(await approve(() => app.deploy({ payVersion: "2" })), { status: "void" });
  });
});

describe("support", { concurrency: true }, () => {
  test("finds a caller and reads their conversation and timeline, all in the audit", async () => {
    const { id, operator, customer } = app.tenant();
    const chats = ["ann", "anna", "bob"].map((name) => customer(false, [], `${name}@${id}`));
    const tasks = await Promise.all(chats.map((chat) => chat.call(pay.name, pay.args)));
    const [actorId, name] = [chats[0].owner.caller.actorId, chats[0].script.id];
    const support = clientOf(app.person(id, "sid", ["support"]));
    assert.equal((await support.me()).isSupport, true);
    assert.deepEqual(await collect(support.callers.find("ann").all({ limit: 1 })), [
      { actorId },
      { actorId: `anna@${id}` },
    ]);
    assert.deepEqual(
      (await support.callers.sessions(actorId).page()).items,
      await chats[0].owner.list("/sessions"),
    );
    assert.deepEqual(await support.callers.messages(actorId, name), await chats[0].messages());
    assert.equal((await support.callers.task(actorId, tasks[0].taskId)).state, "completed");
    await assert.rejects(support.callers.task(actorId, tasks[1].taskId), { status: 404 });

    const readings = await collect(clientOf(operator).audit.readings.all({ limit: 2 }));
    assert.deepEqual(
      readings.map((it) => [it.by, it.what, it.actorId, it.session ?? it.taskId]).sort(),
      [
        ["sid", "callers", "ann", undefined],
        ["sid", "callers", "ann", undefined],
        ["sid", "messages", actorId, name],
        ["sid", "sessions", actorId, undefined],
        ["sid", "task", actorId, tasks[0].taskId],
        ["sid", "task", actorId, tasks[1].taskId],
      ].sort(),
    );
    assert.deepEqual(
      await collect(support.callers.events(actorId, tasks[0].taskId)),
      await collect(clientOf(chats[0].owner).tasks.events(tasks[0].taskId)),
    );
    await app.as(chats[0].owner.caller).erase();
    assert.doesNotMatch(JSON.stringify(await operator.list("/audit/readings")), new RegExp(name));
  });

  test("is no one, unless the agent names a role", async () => {
    const plain = await startApp();
    const chat = plain.chat("Hello.");
    await chat.turn("Hi");
    const boss = plain.person("acme", "boss", ["support", "staff", "operator"]);
    const { id } = chat.script;
    for (const path of ["", `/${id}/sessions`, `/${id}/sessions/${id}/messages`]) {
      assertRefused(await boss.get(`/callers${path}`), 403, /supportRoles/);
    }
  });

  test("is served nothing while its reading cannot be written down", async () => {
    const app = await startApp({ supportRoles: ["support"], tap: true });
    const chat = app.chat("SECRET");
    await chat.turn("Hi");
    app.hooks.directory = ({ call }) => assert.doesNotMatch(call, /^{"Note"/);
    const { id } = chat.script;
    const support = app.person("acme", "sid", ["support"]);
    assertRefused(await support.get(`/callers/${id}/sessions/${id}/messages`), 503);
  });
});

describe("a list of sessions", { concurrency: true }, () => {
  test("has titles and who waits, and is by last activity", async () => {
    const chat = app.tenant().customer("caller");
    const client = clientOf(chat.owner);
    const listed = async () =>
      (await collect(client.sessions.all({ limit: 2 }))).map(
        (it) => it.title + (it.awaitsOwner ? "!" : ""),
      );
    chat.script.otherwise(() => "Noted.");
    for (const name of ["a", "b", "c"]) await chat.owner.session(name).turn(` About\n ${name}`);
    await chat.owner.listed("/sessions", 3);
    assert.deepEqual(await listed(), ["About c", "About b", "About a"]);

    const asking = await chat.begin([pay], { receivePrompts: true }, chat.owner.session("a"));
    const { id } = (await asking.until("permission_request")).data;
    await client.session("b").rename("<b>Chairs</b>");
    assert.deepEqual(await listed(), ["About a!", "About c", "<b>Chairs</b>"]);
    await client.session("a").answer(id, "allow-session");
    await asking.all();
    await client.session("b").rename(" ");
    await client.session("c").delete();
    assert.deepEqual(await listed(), ["About a", "About b"]);
    await assert.rejects(client.session("c").get(), { status: 404 });
    await assert.rejects(client.session("c").rename("Back"), { status: 404 });

    const { grants } = client.session("a");
    assert.deepEqual((await grants.page()).items, [{ toolName: "pay", version: "1" }]);
    await grants.revoke("pay");
    assert.deepEqual((await grants.page()).items, []);
    const again = await chat.begin([pay], { receivePrompts: true }, chat.owner.session("a"));
    await again.until("permission_request");
    await again.drop();
  });

  test("bills a turn no row, in a conversation that is active", async () => {
    const app = await startApp({ tap: true });
    const chat = app.chat();
    chat.script.otherwise(() => "Noted.");
    await chat.turn("One");
    const [before] = await chat.owner.listed("/sessions", 1);
    const calls: string[] = [];
    app.hooks.directory = ({ call }) => calls.push(call);
    await chat.turn("Two");
    await chat.turn("Three");
    assert.deepEqual(calls, []);
    assert((await chat.owner.list("/sessions"))[0].updatedAt > before.updatedAt);
  });

  test("loses an idle conversation after sessionMs, but none that waits", async () => {
    const app = await startApp({ limits: { sessionMs: 1000 } });
    const { staff, customer } = app.tenant();
    const chat = customer(STAFF);
    await chat.call(pay.name, pay.args);
    await chat.owner.session("idle").turn("FORGET-ME");
    await until(() => holding(app.server.disk, "FORGET-ME").length === 0);
    assert.equal((await chat.owner.listed("/sessions", 1))[0].name, chat.script.id);
    assert.deepEqual(spoken(await chat.messages()), ["assistant: Noted."]);
    await staff.decide(await staff.item(), false);
    await chat.owner.listed("/sessions", 0);
  });
});
