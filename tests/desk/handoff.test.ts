import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertGives, assertSees, blob, follow } from "../files/fixture.ts";
import { A2a, ABOUT, answerIn, stateOf, textIn } from "../support/a2a.ts";
import {
  assertRefused,
  dataOf,
  type Json,
  names,
  results,
  STAFF,
  startApp,
  toolCalls,
  until,
} from "../support/app.ts";
import { followedPage, history, SDKS, shows, survivesReload } from "../support/chat.ts";
import { holding } from "../support/disk.ts";
import { assertToolError, userOf } from "../support/mcp.ts";
import { png } from "../support/media.ts";
import { clientOf } from "../support/typed.ts";
import {
  claim,
  deskIn,
  handedOff,
  LOOK,
  modelCalls,
  release,
  say,
  spoken,
  TO_STAFF,
} from "./fixture.ts";

const app = await startApp({ a2a: ABOUT, mcp: { tools: ["look"] } });

describe("a handoff", { concurrency: true }, () => {
  test("goes through a claim, a photo, two kills and a release, and calls no model", async () => {
    const app = await startApp({ hooks: ["onEvent"], events: ["turn.ended"] });
    const told = new Map<string, Json>();
    app.hooks.onEvent = ({ event }) => told.set(event.id, event);
    const { chat, sam, sue, item, taskId, events } = await handedOff(app);
    assert.deepEqual(names(events), ["tool_start", "waiting", "complete"]);
    assert.partialDeepStrictEqual(dataOf(events, "waiting"), [{ role: "staff", handoff: true }]);
    assert.partialDeepStrictEqual(item, { kind: "handoff", taskId, ...TO_STAFF.handOff });
    assert.equal(item.expiresAt - item.createdAt, 30 * 60_000);
    await chat.turn("Anyone there?");
    await app.deploy();

    assertRefused(await say(sam, item, "Hello"), 409, /claim/);
    assert.equal((await claim(sam, item, " Sam\n T. ")).status, 200);
    assertRefused(await claim(sue, item), 409, /someone else/);
    assertRefused(await say(sue, item, "Mine"), 409);
    assertRefused(await release(sue, item), 409);
    assertRefused(await sue.get(`/inbox/${item.id}`), 404);
    assert.deepEqual(await sue.list("/inbox"), []);
    assert.partialDeepStrictEqual(await sam.item(), { claimedBy: "sam", unanswered: 1 });

    const photo = png();
    const files = [new File([photo], "label.png")];
    await clientOf(sam).inbox.say(item.id, "Use this label", { files });
    assert.equal((await say(sam, item, "Sorry!", "k")).status, 200);
    await app.deploy();
    assert.equal((await say(sam, item, "Sorry!", "k")).status, 200);
    assertRefused(await say(sam, item, "Other words", "k"), 422);
    await chat.turn("Thanks. When is it collected?");
    const messages = await chat.messages();
    assert.deepEqual(spoken(messages), [
      "user: Anyone there?",
      "Sam T.: Use this label",
      "Sam T.: Sorry!",
      "user: Thanks. When is it collected?",
    ]);
    const post = messages.find(({ author }) => author);
    assert.partialDeepStrictEqual(post, {
      role: "assistant",
      author: { type: "staff", id: "sam" },
    });
    await assertGives(follow(app, post.files[0].url), photo);
    assert.deepEqual(spoken((await sam.get(`/inbox/${item.id}`)).body.messages), spoken(messages));
    assert.equal(modelCalls(chat), 1);

    assert.equal((await release(sam, item)).status, 200);
    assert.equal((await release(sam, item)).status, 200);
    await chat.owner.reaches(taskId, "completed");
    assert.equal(modelCalls(chat), 2);
    assert.match(
      JSON.stringify(chat.sent),
      /staff \(\\"Sam T\.\\"\) wrote to the user: \\"Sorry!.*When is it/,
    );
    assertSees(chat, photo);
    assertRefused(await say(sam, item, "One more thing"), 409, /back with the agent/);
    assert.deepEqual(await sam.list("/inbox"), []);
    await chat.carriesOn();

    await until(() => [...told.values()].some(({ type }) => type === "task.ended"));
    const all = [...told.values()];
    assert.deepEqual(
      all.filter(({ type }) => type.startsWith("handoff.")).map((it) => it.outcome ?? it.type),
      ["handoff.opened", "handoff.message", "handoff.claimed", "handoff.message", "released"],
    );
    assert.deepEqual(
      all.filter(({ turn }) => turn?.author).map(({ turn }) => turn.answer),
      ["Use this label", "Sorry!"],
    );
  });

  test("is given to one of twenty who claim it at once", async () => {
    const { id, item } = await handedOff(app);
    const staff = Array.from({ length: 20 }, (_, n) => app.person(id, `s${n}`, ["staff"]));
    const answers = await Promise.all(staff.map((it) => claim(it, item)));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [200, ...Array(19).fill(409)]);
  });

  test("that staff answered last ends with no word from the agent, through agent.as", async () => {
    const { chat, sam, item, taskId } = await handedOff(app);
    const host = app.as(sam.caller);
    await host.claim(item.id, { name: "Sam" });
    await host.say(item.id, { text: "", files: [blob(png(), "a.png")] });
    await host.say(item.id, { text: "Bye", idempotencyKey: "k" });
    await host.say(item.id, { text: "Bye", idempotencyKey: "k" });
    await host.release(item.id);
    await chat.owner.reaches(taskId, "completed");
    assert.deepEqual([spoken(await chat.messages()), modelCalls(chat)], [["Sam: Bye"], 1]);
    await chat.carriesOn();
  });

  test("whose holder goes quiet returns to the inbox, and at last to the agent", async () => {
    const app = await startApp({ limits: { claimMs: 3000, quietMs: 500 } });
    const { chat, sam, sue, item, taskId } = await handedOff(app);
    await claim(sam, item);
    assert.equal((await sue.item()).claimedBy, undefined);
    assertRefused(await say(sam, item, "Late"), 409);
    // No request wakes the session for this.
    await until(() => modelCalls(chat) === 2);
    assert.match(JSON.stringify(chat.sent.at(-1)), /No one from the staff is available.*Say so/);
    await chat.owner.reaches(taskId, "completed");
    await sue.listed("/inbox", 0);
  });

  test("lets an approval and its write go on, and the agent tells of it afterwards", async () => {
    const { chat, sam, sue } = deskIn(app);
    chat.rule = () => STAFF;
    const refund = await chat.call("refund", { order: "A1", cents: 9000 });
    await chat.call(LOOK.name, LOOK.args);
    const [approval, item] = await sam.listed("/inbox", 2);
    await claim(sam, item);
    const calls = modelCalls(chat);
    chat.act = () => ({ result: "receipt 7" });
    assert.equal((await sue.decide(approval, true)).status, 200);
    assert.deepEqual(await clientOf(sue).inbox.outcome(approval.id), {
      status: "dispatched",
      outcome: "confirmed",
      result: "receipt 7",
    });
    await say(sam, item, "It is paid");
    assert.equal(modelCalls(chat), calls);
    await release(sam, item);
    await chat.owner.reaches(refund.taskId, "completed");
    assert.match(JSON.stringify(chat.sent.at(-1)), /receipt 7/);
  });

  test("keeps its conversation from being changed, until its owner takes it back", async () => {
    const { chat, sam, item, taskId } = await handedOff(app);
    await claim(sam, item, "Sam");
    assert.deepEqual((await chat.get("")).body.handoff, {
      taskId,
      role: "staff",
      holder: { type: "staff", id: "sam", name: "Sam" },
    });
    for (const name of ["clear", "compact"]) {
      assertRefused(await chat.post("/command", { name }), 409, /a person has this/);
    }
    const [first] = await history(chat);
    const again = { id: chat.script.id, messages: [first], trigger: "regenerate-message" };
    assertRefused(await chat.owner.post("/chat", again), 409, /a person has this/);
    await chat.owner.post(`/tasks/${taskId}/cancel`);
    await sam.listed("/inbox", 0);
    assert.equal((await chat.get("")).body.handoff, undefined);
    await chat.carriesOn();
  });

  test("leaves the inbox and the disk with its caller's erasure", async () => {
    const { chat, sam, item } = await handedOff(app);
    await claim(sam, item);
    await say(sam, item, `STAFF-${item.id}`);
    await app.as(chat.owner.caller).erase();
    await sam.listed("/inbox", 0);
    assertRefused(await say(sam, item, "Hello?"), 404);
    await until(() => holding(app.server.disk, `STAFF-${item.id}`).length === 0);
  });

  test("is not its owner's to claim, and takes only what fits", async () => {
    const { id, chat, sam, item } = await handedOff(app);
    const owner = app.person(id, chat.owner.caller.actorId, ["staff"]);
    assert.deepEqual(await owner.list("/inbox"), []);
    assertRefused(await claim(owner, item), 404);
    assertRefused(await sam.decide(item, true), 400, /handoff/);
    assertRefused(await claim(sam, item, "x".repeat(201)), 400, /name/);
    assert.equal((await sam.post(`/inbox/${item.id}/claim`)).status, 200);
    const path = `/inbox/${item.id}/messages`;
    assertRefused(await say(sam, item, " "), 400, /text is required/);
    assertRefused(await say(sam, item, "x".repeat(16 * 1024 + 1)), 400, /longer/);
    assertRefused(await sam.post(path, { text: "a", author: "agent" }), 400, /author/);
    assertRefused(await sam.post(path, { text: "a", files: ["nope"] }), 400, /files/);
    assert.deepEqual(spoken(await chat.messages()), []);
  });

  test("opens once when two calls ask for it, and never with a mistaken request", async () => {
    const { chat, sam } = deskIn(app);
    chat.act = () => ({ handOff: { roles: "staff" } });
    assert.deepEqual(results((await chat.call(LOOK.name, LOOK.args)).events), ["error"]);
    await app.reported(/handOff\(\).*roles/);
    chat.act = () => TO_STAFF;
    const events = await (await chat.begin([LOOK, { ...LOOK, args: { order: "B2" } }])).all();
    assert.deepEqual(
      dataOf(events, "tool_end").map((it) => it.toolResultData),
      ["The conversation is with staff already."],
    );
    await release(sam, await sam.item());
    await chat.carriesOn();
  });

  for (const [name, sdk] of Object.entries(SDKS)) {
    test(`shows on a page of ${name} as it happens`, async () => {
      const { chat, sam } = deskIn(app);
      chat.script.reply(toolCalls(LOOK), "Me again.");
      const { page } = followedPage(sdk, chat);
      await page.sendMessage({ text: "A person, please" });
      const item = await sam.item();
      await page.sendMessage({ text: "Hello?" });
      await claim(sam, item, "Sam");
      await say(sam, item, "I am here");
      await shows(
        page,
        "user: A person, please",
        "assistant: tool-look input-available | data-waiting waiting",
        "user: Hello?",
        "assistant: I am here",
      );
      const author = { type: "staff", id: "sam", name: "Sam" };
      assert.deepEqual(page.messages.at(-1)?.metadata, { author });
      await page.sendMessage({ text: "Bye" });
      await release(sam, item);
      await until(
        () => JSON.stringify(page.messages.at(-1)).includes("Me again.") && page.status === "ready",
      );
      await until(() =>
        survivesReload(sdk, page, chat).then(
          () => true,
          () => false,
        ),
      );
    });
  }

  test("streams staff's words over A2A, whose history has their author", async () => {
    const { chat, sam } = deskIn(app);
    chat.script.reply(toolCalls(LOOK));
    const a2a = new A2a("JSONRPC", chat.owner);
    const updates = await a2a.stream("A person, please");
    const item = await sam.item();
    await claim(sam, item);
    await say(sam, item, "I am here");
    await release(sam, item);
    const task = await updates.end();
    assert.deepEqual([stateOf(task), answerIn(task)], ["COMPLETED", "I am here"]);
    const last = (await a2a.get(task.id)).history.at(-1);
    assert.deepEqual(
      [textIn(last), last.metadata],
      ["I am here", { author: { type: "staff", id: "sam" } }],
    );
  });

  test("fails a call over MCP, which has no conversation", async () => {
    const { chat, sam } = deskIn(app);
    assertToolError(await userOf(chat).call(LOOK.name, LOOK.args), /no conversation/);
    assert.deepEqual(await sam.list("/inbox"), []);
  });
});
